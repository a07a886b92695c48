"""NumPy's and PyTorch's files, and what all formats must do when damaged."""

import argparse
import collections
import io
import pickle
import random
import struct
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from tests.oracles import DTYPES, check, pairs

pytestmark = pytest.mark.usefixtures("backend")


def written(write, name=""):
    file = io.BytesIO()
    file.name = name
    write(file)
    return file.getvalue()


def npy(values, **options):
    return written(lambda file: np.lib.format.write_array(file, values, **options))


def pt(value, **options):
    return written(lambda file: torch.save(value, file, **options))


def zipped(members, method=zipfile.ZIP_STORED):
    def write(file):
        with zipfile.ZipFile(file, "w", method) as archive:
            for name, data in members.items():
                archive.writestr(name, data)

    return written(write)


def members_of(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


@given(pairs(), st.sampled_from("CF"), st.sampled_from("<>"), st.sampled_from([(1, 0), (2, 0), (3, 0)]))
def test_npy_in_both_directions(pair, order, byte_order, version):
    x, values = pair
    stored = values.astype(values.dtype.newbyteorder(byte_order), order=order)
    check(sg.load(npy(stored, version=version)), values, rtol=0)
    np.testing.assert_array_equal(np.load(io.BytesIO(written(lambda f: sg.save(x, f), "x.npy"))), values, strict=True)


def npy_by_hand(header, data):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


@pytest.mark.filterwarnings("ignore:.*Python 2")
@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 3L), }",
        "{u'descr': u'>i2', u'fortran_order': True, u'shape': (2,3,)}",
        '{"shape":(6,\t),\r\n"fortran_order":False,"descr":"u2"}',
        "{'descr': 'float32', 'fortran_order': False, 'shape': (3,)}",
        "{'descr': '>e', 'fortran_order': False, 'shape': (6,)}",
        "{'descr': '=b', 'fortran_order': False, 'shape': (12,)}",
    ],
)
def test_npy_headers_of_other_writers(header):
    data = npy_by_hand(header + "\n", bytes(range(12)))
    values = np.load(io.BytesIO(data))
    check(sg.load(data), values.astype(values.dtype.newbyteorder("=")), rtol=0)


def test_npy_is_written_as_numpy_writes_it():
    values = np.arange(6.0).reshape(2, 3)
    x = sg.asarray(values)
    for ours, theirs in ((x, values), (x.T, values.T), (x[:, ::2], values[:, ::2])):
        assert written(lambda file, x=ours: sg.save(x, file), "x.npy") == npy(theirs)


def test_zip64_records_and_listed_folders(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    data = written(lambda file: sg.save({"a": sg.arange(3), "b": sg.ones(1)}, file), "x.npz")
    assert b"PK\6\6" in data
    assert sg.load(data)["a"].tolist() == np.load(io.BytesIO(data))["a"].tolist() == [0, 1, 2]
    assert list(sg.load(zipped({"folder/": b"", "folder/a.npy": npy(np.ones(1))}))) == ["folder/a"]


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_npz_in_both_directions(tmp_path, savez):
    arrays = {f"layer/{name}": np.arange(6).reshape(2, 3).T.astype(name) for name in DTYPES}
    loaded = sg.load(written(lambda file: savez(file, **arrays)))
    assert list(loaded) == list(arrays)
    sg.save(loaded, tmp_path / "again.npz")
    with np.load(tmp_path / "again.npz") as again:
        for name, values in arrays.items():
            check(loaded[name], values)
            np.testing.assert_array_equal(again[name], values, strict=True)
    assert sg.load(written(savez)) == {}


def test_content_decides_the_format_and_npy_is_not_mapped(tmp_path):
    path = tmp_path / "misnamed.safetensors"
    path.write_bytes(npy(np.arange(3)))
    x = sg.load(path)
    path.write_bytes(b"")
    assert x.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("tensors", "name", "metadata", "message"),
    [
        ({"w": sg.ones(1)}, "x.npy", None, "holds one tensor"),
        (sg.ones(1, dtype=sg.bfloat16), "x.npy", None, "NumPy has no bfloat16"),
        ({}, "x.npz", {"a": "b"}, "cannot hold metadata"),
        ({"a" * 70_000: sg.ones(1)}, "x.npz", None, "cannot be the name"),
        ({"\ud800": sg.ones(1)}, "x.safetensors", None, "surrogates"),
        (sg.nn.Linear(1, 1), "x.safetensors", None, "save its state_dict"),
        ({"model": {}}, "x.safetensors", None, "save_checkpoint"),
        ({"a\0b": sg.ones(1)}, "x.npz", None, "cannot be the name"),
    ],
)
def test_what_numpy_files_cannot_hold(tmp_path, tensors, name, metadata, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sg.save(tensors, tmp_path / name, metadata)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_training_checkpoint(protocol):
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.arange(12.0).reshape(4, 3)).square().sum().backward()
    optimizer.step()
    extras = [None, True, 2**70, -1.5, 1j, "é", b"\xff", b"", {1, (2, 3)}, collections.Counter([4]), torch.Size([2])]
    saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "extras": extras}
    loaded = sg.load(pt({**saved, "on": (torch.device("cuda:1"), torch.float16)}, pickle_protocol=protocol))
    assert list(loaded["model"]) == list(saved["model"])
    for name, values in saved["model"].items():
        check(loaded["model"][name], values, rtol=0)
    check(loaded["optimizer"]["state"][0]["exp_avg"], saved["optimizer"]["state"][0]["exp_avg"], rtol=0)
    assert loaded["optimizer"]["param_groups"] == saved["optimizer"]["param_groups"]
    assert (loaded["extras"], loaded["on"]) == (extras, ("cuda:1", sg.float16))


@pytest.mark.parametrize("name", [*DTYPES, "bfloat16"])
def test_pytorch_views_of_every_dtype(name):
    base = torch.arange(24).reshape(2, 3, 4).to(getattr(torch, name))
    views = [base, base.mT, base[1, 1:, ::2], base[1, 2, 3], base[:, :0], base[0, 0].expand(2, 4), base[:0].clone()]
    loaded = sg.load(pt(views))
    for x, view in zip(loaded, views, strict=True):
        assert (x.dtype.name, x.shape, x.tolist()) == (name, view.shape, view.tolist())
    loaded[0][1, 2, 3] = False
    assert not loaded[3].item()  # still tied


def test_parameters_and_deferred_conjugates():
    z = torch.tensor([1 + 2j])
    loaded = sg.load(pt([torch.nn.Parameter(torch.ones(1)), z, z.conj(), z.clone().conj().imag]))
    assert [x.tolist() for x in loaded] == [[1], [1 + 2j], [1 - 2j], [-2]]


@pytest.mark.parametrize("protocol", [2, 5])
def test_the_rarer_things_that_pytorch_saves(protocol):
    empty = torch.zeros(0)
    saved = [torch.nn.Buffer(torch.ones(1)), empty, empty.view(torch.int32), bytearray(b"a"), -(2**3000)]
    buffer, floats, integers, *rest = sg.load(pt(saved, pickle_protocol=protocol))
    assert (buffer.tolist(), floats.dtype, integers.dtype, rest) == ([1], sg.float32, sg.int32, saved[3:])


def test_big_endian_checkpoints_and_odd_bools():
    members = members_of(pt([torch.zeros(1), torch.zeros(1, dtype=torch.uint16), torch.zeros(2, dtype=torch.bool)]))
    changes = {"byteorder": b"big", "data/0": struct.pack(">f", 1.5), "data/1": b"\1\2", "data/2": b"\0\7"}
    single, short, bools = sg.load(zipped({**members, **{"archive/" + name: data for name, data in changes.items()}}))
    assert (single.item(), short.item(), bools.numpy().tobytes()) == (1.5, 258, b"\0\1")


def test_checkpoints_without_checksums():
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        assert sg.load(pt(torch.ones(2))).tolist() == [1, 1]


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_pickle_of_many_frames_with_long_values_between_them(protocol):
    value = [list(range(50_000)), "é" * 100_000, b"x" * 70_000, [str(number) for number in range(20_000)]]
    assert sg.load(pt(value, pickle_protocol=protocol)) == value


def test_no_code_is_run(tmp_path):
    marker = tmp_path / "created"
    with pytest.raises(ValueError, match=r"refers to '_?io.open', but only tensors and plain containers"):
        sg.load(pt({"w": Call(open, str(marker), "w")}))
    with pytest.raises(ValueError, match="pickled Python objects"):
        sg.load(npy(np.array([Call(open, str(marker), "w")])))
    assert not marker.exists()


def view_of_six(offset, shape, strides):
    storage = torch.zeros(6)._typed_storage()
    return pt(Call(torch._utils._rebuild_tensor_v2, storage, offset, shape, strides, False, {}))


def bare_pickle(opcodes):
    return zipped({"archive/data.pkl": b"\x80\x02" + opcodes + b"."})


def frame(length):
    return pickle.FRAME + struct.pack("<Q", length)


def overstated(data):
    """The archive, with its first member's size raised to 2 GB."""
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", 2**31) + data[at + 4 :]


LONG = list(range(2000))
FAULTS = {
    "unsupported dtype '<U1'": lambda: npy(np.array(["a"])),
    r"unsupported dtype \[": lambda: npy(np.zeros(1, dtype=[("a", "f4")])),
    "truncated: an array of shape": lambda: npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }"),
    "cannot be parsed": lambda: npy(np.zeros(12)).replace(b"(12,)", b"(1 2)"),
    "has the keys": lambda: npy_by_hand("{'descr': '<f4', 'shape': ()}", bytes(4)),
    "of version 1, 2 or 3": lambda: npy(np.zeros(1)).replace(b"\1\0", b"\1\1", 1),
    "the same name but for": lambda: zipped({"a": npy(np.zeros(1)), "a.npy": npy(np.ones(1))}),
    "disagrees with the directory": lambda: zipped({"a.npy": npy(np.zeros(1))}).replace(b"a.npy", b"b.npy", 1),
    "neither little nor big": lambda: zipped({**members_of(pt(1)), "archive/byteorder": b"BIG"}),
    "a class or a function": lambda: pt([collections.OrderedDict]),
    "where a tensor should be": lambda: pt(Call(torch._utils._rebuild_parameter, 1, False, {})),
    "a key has no value": lambda: bare_pickle(b"}(Nu"),
    "1 bytes follow": lambda: npy(np.zeros(1)) + b"\0",
    "the limit is 10000": lambda: b"\x93NUMPY\2\0" + struct.pack("<I", 2**31),
    "member 'o.npy': .*pickled": lambda: zipped({"o.npy": npy(np.array([None]))}),
    "member 'notes.txt': not a .npy": lambda: zipped({"notes.txt": b"some other archive"}),
    "claims 2147483648 bytes": lambda: overstated(zipped({"a.npy": npy(np.zeros(1))}, zipfile.ZIP_DEFLATED)),
    "other than by deflate": lambda: zipped({"a.npy": npy(np.zeros(1))}, zipfile.ZIP_BZIP2),
    "Bad CRC": lambda: pt(torch.ones(1)).replace(struct.pack("<f", 1), struct.pack("<f", 2)),
    "before version 1.6": lambda: pt(torch.ones(1), _use_new_zipfile_serialization=False),
    "TorchScript": lambda: zipped({"m/data.pkl": b"", "m/constants.pkl": b""}),
    "refers to 'argparse.Namespace'": lambda: pt(argparse.Namespace()),
    "has 4 bytes, but 2 of float32": lambda: zipped({**members_of(pt(torch.ones(2))), "archive/data/0": bytes(4)}),
    "data/0' is missing": lambda: zipped({"archive/data.pkl": members_of(pt(torch.ones(2)))["archive/data.pkl"]}),
    "offset 1, overruns": lambda: view_of_six(1, (2, 3), (3, 1)),
    r"strides \(4, 1\) and offset 0, overruns": lambda: view_of_six(0, (2, 3), (4, 1)),
    "offset 0, overruns": lambda: view_of_six(0, (2,), (2**61,)),
    "the offset of": lambda: view_of_six(-1, (2,), (1,)),
    "the strides of": lambda: view_of_six(0, (2,), (-1,)),
    "but strides": lambda: view_of_six(0, (2, 3), (1,)),
    "not described by a storage": lambda: pt(Call(torch._utils._rebuild_tensor_v2, torch.ones(1), 0, (), (), 0, {})),
    "nested more than 100": lambda: bare_pickle(b")" + b"\x85" * 5000),
    "containers are nested": lambda: bare_pickle(b"]q\0h\0a"),  # a list that holds itself
    "a key is neither": lambda: bare_pickle(b"})" + b"\x85" * 5000 + b"Ns"),
    "not of a function on a tuple": lambda: bare_pickle(b"ccollections\nOrderedDict\n]R"),
    "opcode BUILD": lambda: bare_pickle(b"ccollections\nOrderedDict\n}b"),
    "a frame ends within an opcode": lambda: bare_pickle(frame(2) + b"M\1\2"),
    "a frame overruns the next": lambda: bare_pickle(frame(10) + frame(1) + b"N"),
    "a frame overruns .* the end": lambda: bare_pickle(frame(3) + b"N"),
    "expands to more items": lambda: bare_pickle(pickle.dumps([Call(set, LONG) for _ in range(500)], 2)[2:-1]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_name_the_file(tmp_path, fault):
    (tmp_path / "weights").write_bytes(FAULTS[fault]())
    with pytest.raises(ValueError, match=f"load: .*weights: .*{fault}"):
        sg.load(tmp_path / "weights")


FILES = {
    "safetensors": lambda: written(lambda file: sg.save({"a": sg.ones(2, 2), "b": sg.arange(2)}, file, {"k": "v"})),
    "npy": lambda: npy(np.ones((2, 2))),
    "npz": lambda: written(lambda file: np.savez_compressed(file, a=np.ones((2, 2)))),
    "pt": lambda: pt({"a": torch.ones(2, 2).T, "b": [torch.ones(1, dtype=torch.uint16)]}),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_truncation_is_refused(kind):
    data = FILES[kind]()
    for length in range(len(data)):
        with pytest.raises(ValueError, match="load: <bytes>: "):
            sg.load(data[:length])


@pytest.mark.parametrize("kind", [*FILES, "pickle"])
def test_damage_is_only_ever_a_value_error(kind):
    members = members_of(FILES["pt"]())
    data = members["archive/data.pkl"] if kind == "pickle" else FILES[kind]()
    chance, refusals = random.Random(0), []
    for _ in range(600):
        damaged = bytearray(data)
        damaged[chance.randrange(len(data))] = chance.choice([chance.randrange(256), *chance.choices(data), 255])
        try:
            repr(sg.load(zipped({**members, "archive/data.pkl": damaged}) if kind == "pickle" else bytes(damaged)))
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 100
    assert [message for message in refusals if not message.startswith("load: <bytes>: ")] == []
