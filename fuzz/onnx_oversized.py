"""ONNX files that ask for far more than they hold. They are encoded by hand, so that the makers need little memory."""

FLOAT, INT32, INT64, BOOL = 1, 6, 7, 9
# Their external data, which TOLERATED needs this large. The benchmark gives each file this name, so it is its own.
NEIGHBOUR, NEIGHBOUR_BYTES = "refused", 1 << 26


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, value, wire=None):
    """A varint, some text or some bytes; or bytes of the given wire type."""
    if wire is not None:
        return varint(number << 3 | wire) + value
    if isinstance(value, int):
        return field(number, varint(value), 0)
    data = value.encode() if isinstance(value, str) else value
    return field(number, varint(len(data)) + data, 2)


def _each(number, values):
    return b"".join(field(number, value) for value in values)


def _node(kind, inputs="x", output="y", **attributes):
    named = [field(1, name) + value for name, value in attributes.items()]
    domain = "own" if kind[0] == "F" else ""
    return _each(1, inputs.split()) + field(2, output) + field(4, kind) + _each(5, named) + field(7, domain)


def _graph(*nodes, outputs=("y",)):
    return _each(1, nodes) + _each(12, [field(1, name) for name in outputs])


def _model(graph, *bodies):
    """The bodies are those of the functions F0, F1 and so on."""
    functions = [field(1, f"F{i}") + field(10, "own") + _each(7, nodes) for i, nodes in enumerate(bodies)]
    signature, opset = field(4, "x") + field(5, "y"), field(8, field(2, 21))
    return field(7, graph + field(11, field(1, "x"))) + opset + _each(25, [each + signature for each in functions])


def _tensor(kind, shape, contents, name="y"):
    return field(8, name) + field(2, kind) + _each(1, shape) + contents


def _sparse(size):
    one = _tensor(INT64, [1], field(7, 1))
    return field(22, field(1, one) + field(2, one) + field(3, size))


def _storing(*tensors):
    return _model(_graph() + _each(5, tensors))


def _doubling(count, *leaf):
    calls = [[_node(f"F{i + 1}", "x", "t"), _node(f"F{i + 1}", "t")] for i in range(count)]
    return _model(_graph(_node("F0")), *calls, leaf or [_node("Neg")])


def doubling_through_attributes(count):
    """Each function passes on a graph that holds two copies of the one that it was given."""
    twice = _node("If", then_branch=field(21, "g"), else_branch=field(21, "g"))
    calls = [[_node(f"F{i + 1}", g=field(6, _graph(twice)))] for i in range(count)]
    return _model(_graph(_node("F0", g=field(6, _graph(_node("Neg"))))), *calls, [twice])


def _sparse_constants(count, size, kind):
    nodes = [_node("Constant", "", f"c{i}", sparse_value=_sparse(size)) for i in range(count)]
    nodes += [_node(kind, f"x c{i}", f"y{i}") for i in range(count)]
    return _model(_graph(*nodes, outputs=[f"y{i}" for i in range(count)]))


def _stored_outside(location, size=1, count=1):
    places = [
        _each(13, [field(1, "location") + field(2, location), field(1, "offset") + field(2, str(i))])
        for i in range(count)
    ]
    return _storing(*[_tensor(BOOL, [size], field(14, 1) + place, "y" * (i + 1)) for i, place in enumerate(places)])


def _declaring(declared, sequences=0):
    for _ in range(sequences):
        declared = field(4, field(1, declared))
    return _model(field(11, field(1, "z") + field(2, declared)))


def _repeated_constant():
    value = field(5, _tensor(INT32, [2**18], field(5, b"\1" * 2**18)))
    return _doubling(11, _node("Constant", "", "c", value=value), _node("Add", "x c"))


# By name: what makes the file, and a part of the error.
FILES = {
    "nodes": (lambda: _model(field(1, _node("Neg")) * 500_001), "more than 500000 nodes"),
    "doubling functions": (lambda: _doubling(30), "more than 500000 nodes"),
    "doubling attributes": (lambda: doubling_through_attributes(25), "more than 500000 nodes"),
    "wide functions": (lambda: _doubling(14, _node("Sum", "x " * 5000)), "more than 500000 nodes"),
    "nested functions": (lambda: _doubling(40), "nested more than 32 deep"),
    "nested types": (lambda: _declaring(b"", 60), "nested more than 100 deep"),
    "rank of a tensor": (lambda: _storing(_tensor(FLOAT, [], field(1, b"\1" * 80_000_000))), "the limit is 64"),
    "rank of an input": (lambda: _declaring(field(1, field(2, field(1, b"") * 65))), "the limit is 64"),
    "declared size": (lambda: _storing(_tensor(FLOAT, [2**30], field(4, bytes(4)))), "has 4 bytes, but"),
    "sparse tensors": (lambda: _sparse_constants(3, 2**27, "Add"), "the limit for all is 2147483648"),
    "steering constants": (lambda: _sparse_constants(200, 2**20, "Reshape"), "more than 2097152 numbers"),
    "attribute": (lambda: _model(_graph(_node("ConstantOfShape", value=_sparse(2**27)))), "more than 64 elements"),
    "long path": (lambda: _stored_outside("a/" * 500_000), "a path of 1 to 1024 characters"),
    "external range": (lambda: _stored_outside(NEIGHBOUR, 2**40), "is truncated"),
}
# These are within the limits, and would each take gigabytes if all that they name were made at once.
TOLERATED = {
    "one constant in many calls": _repeated_constant,
    "overlapping bools": lambda: _stored_outside(NEIGHBOUR, NEIGHBOUR_BYTES // 2, 100),
    "a sparse tensor": lambda: _sparse_constants(1, 2**28, "Add"),
}
