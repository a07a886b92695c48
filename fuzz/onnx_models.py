"""Small valid ONNX models, and changes to them that keep the wire format whole."""

import contextlib
import warnings

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from .onnx_oversized import doubling_through_attributes

MAX_SEED_BYTES = 4000
INTEGERS = (*range(-3, 6), *range(3), 7, 64, 65, -100, 2**15, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63))
FLOATS = (0.0, 0.25, 0.5, 1.0, -1.0, 1.5, 2.0, 3.0, 1e-30, 1e9, 3e38, np.inf, -np.inf, np.nan)


def _standard_models():
    """One of the standard's node tests for each use of an operator, with all inputs but the first stored in it."""
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in load_model_tests(kind="node") if "expanded" not in case.name]
    uses = {}
    for case in cases:
        model, node = case.model, case.model.graph.node[-1]
        for port, value in list(zip(model.graph.input, case.data_sets[0][0], strict=True))[:0:-1]:
            if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
                model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
                model.graph.input.remove(port)
        if model.ByteSize() <= MAX_SEED_BYTES:
            uses.setdefault((node.op_type, len(node.input), len(node.attribute)), model)
    return uses.values()


def _own_models():
    from benchmarks.onnx_shapes import SHAPES
    from tests import test_onnx_encoding, test_onnx_files, test_onnx_graphs, test_onnx_operators
    from tests.onnx_models import model, one_node
    from tests.test_onnx_quantized import WINDOWS, decoded_conv

    yield from (test_onnx_files.dense(), test_onnx_files.doubling(2), test_onnx_graphs.convnet())
    yield from (model(test_onnx_files.nested(2)), onnx.load_from_string(doubling_through_attributes(1)))
    yield from (test_onnx_encoding.sparse([1]), test_onnx_encoding.sparse([[1, 2]]))
    yield from (decoded_conv(*window)[0] for window in WINDOWS)
    yield from (onnx.load_from_string(make(5)) for name, make in SHAPES.items() if name != "long names")
    for case in test_onnx_operators.STANDARD + test_onnx_operators.FUSED:
        kind, opset, arrays, attrs = case.values
        yield one_node(kind, opset, *arrays, **attrs)[0]


def seeds():
    for model in [*_standard_models(), *_own_models()]:
        yield _undeclared(model).SerializeToString()


def _undeclared(model):
    """The checker wants a type and a shape for each output, and ONNX Runtime that they are right or left open."""
    with contextlib.suppress(onnx.shape_inference.InferenceError):
        model = onnx.shape_inference.infer_shapes(model)
    del model.graph.value_info[:]
    for port in model.graph.output:
        for axis in port.type.tensor_type.shape.dim:
            axis.Clear()
    return model


def _fields(message):
    """Each field that is set, at any depth, with its message."""
    for field, value in message.ListFields():
        yield message, field
        for inner in (value if field.is_repeated else [value]) if field.message_type else ():
            yield from _fields(inner)


def _change_field(model, chance):
    fields = list(_fields(model))
    message, field = chance.choice(fields)
    value = getattr(message, field.name)
    if field.is_repeated and chance.random() < 0.5:
        position = chance.randrange(len(value))
        value.pop(position) if chance.random() < 0.5 else value.append(value[position])
    elif field.message_type or chance.random() < 0.1:
        message.ClearField(field.name)
    else:
        _set(message, field, chance, [getattr(owner, each.name) for owner, each in fields if each.type == field.type])


def _set(message, field, chance, others):
    if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
        choices = [text for each in others for text in ([each] if isinstance(each, str | bytes) else each)]
    else:
        choices = FLOATS if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE) else INTEGERS
    if field.is_repeated:
        values = getattr(message, field.name)
        values[chance.randrange(len(values))] = chance.choice(choices)
    else:
        setattr(message, field.name, chance.choice(choices))


def _change_attribute(model, chance):
    """Sets any attribute that the operator has, mostly to a value of the right type."""
    node = chance.choice(model.graph.node)
    present = {each.name: each.type for each in node.attribute}
    types = dict(present)
    if onnx.defs.has(node.op_type):
        types |= {name: int(each.type) for name, each in onnx.defs.get_schema(node.op_type).attributes.items()}
    name = chance.choice(sorted(types))
    kinds = onnx.AttributeProto
    kind = types[name] if chance.random() < 0.9 else chance.choice([kinds.INT, kinds.INTS, kinds.FLOAT, kinds.STRING])
    numbers = chance.choices(FLOATS if kind in (kinds.FLOAT, kinds.FLOATS) else INTEGERS, k=chance.randint(1, 4))
    old = node.attribute[list(present).index(name)] if name in present else node.attribute.add()
    if kind == kinds.INTS and old.ints and chance.random() < 0.8:
        old.ints[chance.randrange(len(old.ints))] = numbers[0]
    else:
        value = "word" if kind == kinds.STRING else numbers if kind in (kinds.INTS, kinds.FLOATS) else numbers[0]
        old.CopyFrom(helper.make_attribute(name, value))


def _change_input(model, chance):
    axis = chance.choice(chance.choice(model.graph.input).type.tensor_type.shape.dim)
    if chance.random() < 0.3:
        axis.dim_param = "n"
    else:
        axis.dim_value = chance.choice((0, 1, 1, 2, 3, 5, 17))


def _change_initializer(model, chance):
    tensor = chance.choice(model.graph.initializer)
    if tensor.data_location or np.prod([size or 1 for size in tensor.dims], dtype=float) > MAX_SEED_BYTES:
        return
    values = numpy_helper.to_array(tensor).copy()
    if values.size and chance.random() < 0.7:
        number = chance.choice(FLOATS if values.dtype.kind == "f" else INTEGERS)
        values.flat[chance.randrange(values.size)] = np.asarray(number).astype(values.dtype)
    else:
        shape = [size if chance.random() < 0.6 else chance.randrange(4) for size in values.shape]
        values = np.resize(values, chance.choice([shape, shape, shape[1:], [1, *shape]]))
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def _change_opset(model, chance):
    model.opset_import[0].version = chance.randint(7, 25)


CHANGES = (_change_field, _change_attribute, _change_attribute, _change_input, _change_initializer, _change_opset)


def mutate(data, chance, scramble):
    try:
        model = onnx.load_from_string(data)
    except DecodeError:
        return scramble(data)
    for change in chance.choices(CHANGES, k=chance.randint(1, 3)):
        # The model may have nothing of the kind to change, or be too broken for it.
        with contextlib.suppress(LookupError, ValueError, TypeError), np.errstate(all="ignore"):
            change(model, chance)
    return model.SerializeToString()
