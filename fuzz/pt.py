"""`load` of PyTorch's checkpoints. What it accepts is read again by `pickle`, with NumPy in the place of PyTorch."""

import collections
import io
import pickle
import pickletools
import struct

import numpy as np

import singe as sg

from . import files

ADDRESS_SPACE = files.ADDRESS_SPACE
STORAGES = {"Float": "f4", "Bool": "u1", "Long": "i8", "Half": "f2", "ComplexFloat": "c8", "Int": "i4", "Byte": "u1"}


def seeds():
    import torch

    base, z = torch.arange(12.0).reshape(3, 4), torch.tensor([1 + 2j])
    values = [torch.from_numpy(values) for values in files.ARRAYS]
    values += [
        {"a": base.T, "b": [base[1:, ::2], base[0].expand(2, 4)]},
        torch.nn.Linear(2, 1).state_dict(keep_vars=True),
        (z.conj(), z.clone().conj().imag, torch.nn.Buffer(torch.ones(1))),
        [None, True, 2**70, -1.5, 1j, "é", b"\xff", {1, (2, 3)}, {(1, 2.0): bytearray(b"a")}, collections.Counter([4])],
        [torch.Size([2]), torch.device("cuda:1"), torch.float16],
    ]
    for value in values:
        for protocol in (2, 5):
            members = files.members_of(files.written(lambda file: torch.save(value, file, pickle_protocol=protocol)))  # noqa: B023
            yield files.zipped({name: data for name, data in members.items() if "/." not in name})
    yield files.written(lambda file: torch.save(base, file))


def mutate_pickle(data, chance, scramble):
    """Moves, drops or replaces whole opcodes, where it can tell them apart."""
    starts = files.opinion(lambda: [position for _, _, position in pickletools.genops(data)])
    if not starts or chance.random() < 0.3:
        return scramble(data)
    opcodes = [data[start:end] for start, end in zip(starts, [*starts[1:], len(data)])]
    numbers = [at for at, opcode in enumerate(opcodes) if opcode[:1] in b"KMJ\x8a"]
    if numbers and chance.random() < 0.4:
        opcodes[chance.choice(numbers)] = struct.pack("BB", 0x8A, 9) + chance.choice(files.EDGES).to_bytes(
            9, "little", signed=True
        )
    else:
        at, source = chance.randrange(len(opcodes)), chance.randrange(len(opcodes))
        recall = [b"h%c" % chance.randrange(24)]
        opcodes[at : at + chance.randrange(3)] = chance.choice(
            [[], recall, opcodes[source : source + chance.randint(1, 4)]]
        )
    return b"".join(opcodes)


def mutate(data, chance, scramble):
    return files.mutate_archive(data, chance, scramble, mutate_pickle, "data.pkl")


def view(flat, start, shape, strides, requires_grad, hooks):
    return np.ndarray(shape, flat.dtype, flat, start * flat.itemsize, [step * flat.itemsize for step in strides])


class Oracle(pickle.Unpickler):
    """Knows only the commonest names, and has no opinion of a file with others."""

    def __init__(self, data):
        self.members = {name.partition("/")[2]: member for name, member in files.members_of(data).items()}
        self.order = ">" if self.members.get("byteorder") == b"big" else "<"
        super().__init__(io.BytesIO(self.members["data.pkl"]), encoding="utf-8")

    def find_class(self, module, name):
        if module == "torch":
            return name.removesuffix("Storage"), STORAGES[name.removesuffix("Storage")]
        known = {"OrderedDict": collections.OrderedDict, "set": set, "complex": complex, "_rebuild_tensor_v2": view}
        return (known | {"_rebuild_parameter": lambda x, *_: x})[name]

    def persistent_load(self, reference):
        _, (kind, typestr), key, _, _ = reference
        flat = np.frombuffer(self.members["data/" + key], self.order + typestr)
        return flat != 0 if kind == "Bool" else flat


def assert_same(ours, theirs):
    if isinstance(ours, sg.Tensor):
        files.assert_same(ours, theirs)
    elif isinstance(ours, dict):
        assert repr(list(ours)) == repr(list(theirs))
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(ours, (list, tuple)):
        assert type(ours) is type(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(ours, set):
        assert sorted(map(repr, ours)) == sorted(map(repr, theirs))
    elif not isinstance(ours, type(sg.float32)):
        assert repr(ours) == repr(theirs)


def check(data):
    ours, fault = files.outcome(data)
    theirs = None if fault else files.opinion(lambda: Oracle(data).load())
    if theirs is not None:
        assert_same(ours, theirs)
