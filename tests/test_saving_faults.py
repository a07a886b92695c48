"""Every way of writing a file, under a kill, a full disk, rivals and odd targets."""

import io
import os
import signal
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import singe as sg
from singe.formats.replacing import write_file
from tests.processes import bare_python

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's signals, limits and locks")

# By suffix and kind: code that writes 40 KB to `path`.
SAVES = {
    "w.safetensors": "sg.save({'w': x}, path)",
    "w.npy": "sg.save(x, path)",
    "w.npz": "sg.save({'w': x}, path)",
    "checkpoint": "sg.optim.save_checkpoint(path, extra=x)",
    "converted.npz": "import singe.cli; sys.exit(singe.cli.main(['convert', source, path, '--force']))",
}


@pytest.fixture
def folder(tmp_path):
    sg.save(sg.ones(10_000), tmp_path / "source.npy")
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def save_until_the_disk_fills(path, on_signal):
    """The kernel sends a signal to a process that writes past its limit, and by default that kills it."""
    return bare_python(f"""
import resource, signal, sys, singe as sg
sys.dont_write_bytecode = True
path, source = {str(path)!r}, {str(path.parent.parent / "source.npy")!r}
x = sg.load(source)
signal.signal(signal.SIGXFSZ, signal.{on_signal})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
{SAVES[path.name]}
""")


@pytest.mark.parametrize("name", SAVES)
def test_a_full_disk_leaves_only_the_old_file(folder, name):
    path = folder / name
    path.write_bytes(b"old")
    done = save_until_the_disk_fills(path, "SIG_IGN")
    assert done.returncode == 1
    assert "File too large" in done.stderr.splitlines()[-1]
    assert str(path) in done.stderr.splitlines()[-1]
    assert (list(folder.iterdir()), path.read_bytes()) == ([path], b"old")


def test_kills_leave_the_old_files_and_one_temporary_until_the_next_save(folder):
    paths = [folder / name for name in SAVES]
    for count, path in enumerate(paths, 1):
        path.write_bytes(b"old")
        assert save_until_the_disk_fills(path, "SIG_DFL").returncode == -signal.SIGXFSZ
        assert path.read_bytes() == b"old"
        assert len(list(folder.iterdir())) == count + 1
    sg.save({}, paths[0])
    assert set(folder.iterdir()) == set(paths)


def test_a_save_in_progress_is_not_taken_for_abandoned(folder):
    def write(file):
        file.write(b"outer")
        sg.save({}, folder / "inner")

    write_file(folder / "outer", write)
    assert ((folder / "outer").read_bytes(), sg.load(folder / "inner")) == (b"outer", {})
    assert len(list(folder.iterdir())) == 2


def test_rivals_never_mix_or_tear_their_files(folder):
    def rival(number):
        for _ in range(15):
            sg.optim.save_checkpoint(folder / "shared", extra=(number, sg.full((2,), number)))
            sg.save(sg.full((2,), number), folder / f"{number}.npy")
            whose, x = sg.optim.load_checkpoint(folder / "shared", random=False)
            assert (x.tolist(), sg.load(folder / f"{number}.npy").tolist()) == ([whose] * 2, [number] * 2)

    rival(0)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(rival, range(6)))
    assert len(list(folder.iterdir())) == 7


def test_ctrl_c_just_after_the_rename_is_still_ctrl_c(folder, monkeypatch):
    def replace(source, target):
        os.rename(source, target)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(KeyboardInterrupt):
        sg.save({}, folder / "w")
    assert (list(folder.iterdir()), sg.load(folder / "w")) == ([folder / "w"], {})


def test_a_link_in_a_temporarys_place_is_not_followed(folder):
    names = []
    write_file(folder / "other", lambda file: (names.extend(folder.iterdir()), file.write(b"other")))
    names[0].symlink_to("other")
    sg.save({}, folder / "w")
    assert ((folder / "other").read_bytes(), sg.load(folder / "w")) == (b"other", {})


def test_a_checkpoint_is_saved_over_while_it_is_mapped(folder):
    sg.optim.save_checkpoint(folder / "run", extra=sg.arange(5000))
    old = sg.optim.load_checkpoint(folder / "run")
    sg.optim.save_checkpoint(folder / "run", extra=old[-2:])
    assert old.tolist() == list(range(5000))
    assert sg.optim.load_checkpoint(folder / "run").tolist() == [4998, 4999]


@pytest.mark.parametrize("name", ["", "/", "/new/", "/loop"])
def test_what_is_not_a_file_is_refused_by_name(folder, name):
    (folder / "loop").symlink_to("loop")
    with pytest.raises(OSError) as caught:
        sg.save({}, f"{folder}{name}")
    assert caught.value.filename == f"{folder}{name}"
    assert list(folder.iterdir()) == [folder / "loop"]


def share(path, name):
    """Set an access list with an entry for one user, and return it."""
    if sys.platform != "linux":
        pytest.skip("the encoding of access lists is Linux's")
    nobody = 2**32 - 1
    entries = [(1, 6, nobody), (2, 6, os.getuid()), (4, 0, nobody), (16, 6, nobody), (32, 0, nobody)]
    rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, name, rights)
    except OSError:
        pytest.skip("this file system has no access lists")
    return rights


def test_an_access_list_is_kept(folder):
    """Without the list, its mask would become the group's own rights."""
    path, name = folder / "w", "system.posix_acl_access"
    path.touch()
    rights = share(path, name)
    sg.save({}, path)
    assert os.getxattr(path, name) == rights


def test_a_file_without_an_access_list_gains_none_from_its_folder(folder):
    path = folder / "w"
    path.touch()
    share(folder, "system.posix_acl_default")
    sg.save({}, path)
    assert "system.posix_acl_access" not in os.listxattr(path)


def test_an_unbuffered_file_that_takes_part_of_each_write():
    class Trickle(io.RawIOBase):
        data = b""

        def writable(self):
            return True

        def write(self, data):
            self.data += bytes(data[:7])
            return len(data[:7])

    file = Trickle()
    sg.save({"w": sg.arange(9)}, file)
    assert (sg.load(file.data)["w"].tolist(), file.closed) == (list(range(9)), False)
