"""safetensors against the reference package, damaged files, and how a save treats the file system."""

import io
import json
import os
import stat
import struct
import threading
import tracemalloc

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe.formats import load_metadata
from tests.oracles import DTYPES, check, pairs

pytestmark = pytest.mark.usefixtures("backend")

STORABLE = [name for name in DTYPES if name != "complex128"]


def dumps(tensors, metadata=None):
    file = io.BytesIO()
    sg.save(tensors, file, metadata)
    return file.getvalue()


def by_hand(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(dtype="F32", shape=(2,), offsets=(0, 8)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@given(st.dictionaries(st.text(max_size=6), pairs(STORABLE), max_size=4))
def test_each_side_reads_what_the_other_wrote(named):
    theirs = safetensors.numpy.load(dumps({name: x for name, (x, _) in named.items()}))
    ours = sg.load(safetensors.numpy.save({name: values for name, (_, values) in named.items()}))
    assert theirs.keys() == ours.keys() == named.keys()
    for name, (_, values) in named.items():
        np.testing.assert_array_equal(theirs[name], values, strict=True)
        check(ours[name], values, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_floats_keep_every_bit(path, dtype):
    bits = torch.arange(-(2**15), 2**15, 7, dtype=torch.int16)
    safetensors.torch.save_file({"w": bits.view(dtype)}, path)
    loaded = sg.load(path)
    assert f"torch.{loaded['w'].dtype}" == str(dtype)
    sg.save(loaded, path)
    assert torch.equal(safetensors.torch.load_file(path)["w"].view(torch.int16), bits)


def test_metadata_and_order(path):
    metadata = {"format": "pt", "odd": 'a "quoted\\" ' + "[{" * 200_000 + "é"}
    sg.save({"z": sg.ones(1, dtype=sg.uint8), "a": sg.ones(1, requires_grad=True)}, path, metadata)
    assert load_metadata(path) == safetensors.safe_open(path, "np").metadata() == metadata
    assert list(sg.load(path)) == ["z", "a"]
    assert load_metadata(dumps({})) == {}


@pytest.mark.parametrize("padding", range(8))
def test_data_at_any_offset_loads_aligned(path, padding):
    header = {"a": entry("U8", [1], [0, 1]), "b": entry("F64", [2], [1, 17]), "c": entry("I16", [1], [17, 19])}
    path.write_bytes(by_hand(json.dumps(header).encode() + b" " * padding, struct.pack("<B2dh", 7, 1.5, -2, 300)))
    loaded = sg.load(path)
    assert {name: (x + x).tolist() for name, x in loaded.items()} == {"a": [14], "b": [3, -4], "c": [600]}
    assert all(x.numpy().flags.aligned for x in loaded.values())


def test_bools_become_zeros_and_ones(path):
    path.write_bytes(by_hand({"m": entry("BOOL", [4], [0, 4])}, bytes([0, 1, 2, 255])))
    assert sg.load(path)["m"].numpy().tobytes() == bytes([0, 1, 1, 1])


def test_writes_reach_neither_the_file_nor_other_tensors(path):
    sg.save({"a": sg.ones(4), "b": sg.ones(4)}, path)
    before, loaded = path.read_bytes(), sg.load(path)
    loaded["a"] += 1
    assert (loaded["a"].storage.version, loaded["b"].storage.version) == (1, 0)
    assert loaded["b"].tolist() == [1] * 4
    assert path.read_bytes() == before


def test_loading_maps_and_saving_streams(path):
    megabyte = sg.frombuffer(bytearray(2**20), sg.uint8)
    tracemalloc.start()
    try:
        sg.save({str(index): megabyte for index in range(8)}, path)
        loaded = sg.load(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(loaded) == 8
    assert peak < 2**20


def test_many_loaded_files_do_not_exhaust_descriptors(path):
    sg.save({"w": sg.ones(1)}, path)
    before = len(os.listdir("/dev/fd"))
    loaded = [sg.load(path) for _ in range(300)]
    assert len(os.listdir("/dev/fd")) - before <= 128
    assert sum(tensors["w"].item() for tensors in loaded) == 300


def test_saving_over_a_mapped_file(path):
    sg.save({"w": sg.arange(5000)}, path)
    old = sg.load(path)
    sg.save({"w": old["w"][-2:]}, path)
    assert old["w"].tolist() == list(range(5000))
    assert sg.load(path)["w"].tolist() == [4998, 4999]


@pytest.mark.parametrize("failure", [OSError("no space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_only_the_old_file(path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        sg.save({"w": sg.ones(3)}, path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_permissions_are_those_of_an_ordinary_write(path):
    ordinary = path.with_name("ordinary")
    ordinary.write_bytes(b"")
    sg.save({}, path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o640)
    sg.save({}, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to anything")
def test_a_write_protected_file_is_not_replaced(path):
    path.write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(PermissionError):
        sg.save({}, path)
    assert path.read_bytes() == b"old"


def test_symlinks_are_followed(path):
    link = path.with_name("latest")
    link.symlink_to(path.name)
    for size in (1, 2):  # first dangling
        sg.save({"w": sg.ones(size)}, link)
        assert link.is_symlink()
        assert sg.load(path)["w"].shape == (size,)


def test_pipes(path):
    os.mkfifo(path)
    writer = threading.Thread(target=sg.save, args=({"w": sg.ones(2)}, path))
    writer.start()
    assert sg.load(path)["w"].tolist() == [1, 1]
    writer.join()
    assert path.is_fifo()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/w"):
        sg.save({}, tmp_path / "absent" / "w")


@pytest.mark.parametrize(
    ("tensors", "metadata", "error", "message"),
    [
        (sg.ones(1), None, TypeError, "must be a dict"),
        ({"w": [1]}, None, TypeError, "'w' to list"),
        ({1: sg.ones(1)}, None, TypeError, "not 1 to Tensor"),
        ({"w": sg.asarray([1j], dtype=sg.complex128)}, None, TypeError, "no complex128, the dtype of 'w'"),
        ({"__metadata__": sg.ones(1)}, None, ValueError, "reserved"),
        ({}, {"singe.quantized.w": ""}, ValueError, "reserved"),
        ({}, {"step": 3}, TypeError, "'step' to int"),
    ],
)
def test_what_cannot_be_saved(path, tensors, metadata, error, message):
    with pytest.raises(error, match=message):
        sg.save(tensors, path, metadata)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    ("contents", "fault"),
    [
        (b"", "truncated"),
        (b"<!DOCTYPE html>", "begins with b'<!DOCTYP"),
        (b"version https://git-lfs", "Git LFS pointer"),
        (struct.pack("<Q", 10**9) + b"{}", "the limit is 100000000"),
        (by_hand(b"{nonsense}"), "cannot be parsed"),
        (by_hand(b'{"\xff": 1}'), "cannot be parsed"),
        (by_hand(b'{"w": 1, "w": 2}'), "'w' appears twice"),
        (by_hand(b'{"w":' + b"[" * 10**5), "nested more than 16"),
        (by_hand([]), "not a dictionary"),
        (by_hand({"w": 3}), "tensor 'w' is not described"),
        (by_hand({"__metadata__": {"a": 1}}), "metadata"),
        (by_hand({"__metadata__": []}), "metadata"),
        (by_hand({"v": entry(), "w": entry(shape=[2.0], offsets=[8, 16])}, bytes(16)), "shape of tensor 'w'"),
        (by_hand({"w": entry("F8_E4M3")}), "tensor 'w' has the unsupported dtype 'F8_E4M3'"),
        (by_hand({"w": entry(shape=[3])}, bytes(8)), r"tensor 'w' is F32 of shape \(3,\), 12 bytes"),
        (by_hand({"w": entry(shape=[-1, -2])}, bytes(8)), "shape of tensor 'w'"),
        (by_hand({"w": entry(shape=[2.0])}, bytes(8)), "shape of tensor 'w'"),
        (by_hand({"w": entry(shape=[True, 2])}, bytes(8)), "shape of tensor 'w'"),
        (by_hand({"w": entry(shape=[1] * 65)}), "65 entries, and the limit is 64"),
        (by_hand({"w": entry(shape=[0, 2**40, 2**40], offsets=[0, 0])}), "larger than any address space"),
        (by_hand({"w": entry(shape=[2**40], offsets=[0, 2**42])}), "truncated: tensor 'w'"),
        (by_hand({"w": entry(offsets=[8, 0])}, bytes(8)), "tensor 'w'"),
        (by_hand({"w": entry(offsets=[4, 12])}, bytes(12)), "tensor 'w' follows a gap"),
        (by_hand({"v": entry(), "w": entry(offsets=[4, 12])}, bytes(12)), "tensor 'w' overlaps"),
        (by_hand({"w": entry()}, bytes(9)), "1 bytes follow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_name_the_file(path, contents, fault):
    path.write_bytes(contents)
    with pytest.raises(ValueError, match=f"load: .*model.safetensors: .*{fault}"):
        sg.load(path)


def test_a_header_length_that_looks_like_a_magic_number():
    assert sg.load(by_hand(b"{}".ljust(0x0280))) == {}


def test_what_is_not_a_source():
    with pytest.raises(TypeError, match="load: expected a path, bytes or a binary file, not int"):
        sg.load(0)
