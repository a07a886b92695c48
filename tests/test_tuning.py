"""The autotuner and its cache. Times are made up by `measure`, so that no test depends on a clock."""

import itertools
import json
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import singe as sg
from singe.tuning import Tuner, Unfit, WrongCandidate, cache_folder, store, tuner

from .processes import bare_python

TILES = [(6, 64), (8, 32), {"rows": 4}]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SINGE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def taking(*seconds):
    return lambda tile: seconds[TILES.index(tile)]


def never(candidate):
    pytest.fail("a candidate was measured")


@pytest.mark.parametrize(("seconds", "winner"), [((1.0, 0.99, 1.2), 0), ((1.0, 0.9, 0.8), 2), ((1.0, 0.1, 9.0), 1)])
def test_the_default_stays_unless_it_is_clearly_beaten(seconds, winner):
    assert Tuner().best("key", TILES, taking(*seconds)) is TILES[winner]


def test_noise_crowns_nobody():
    rng = random.Random(0)
    assert {Tuner().best(key, TILES, lambda tile: rng.uniform(1, 2)) for key in range(20)} == {TILES[0]}


def test_winners_are_kept_for_one_key_machine_and_version(cache):
    assert Tuner("gpu", "1").known(["gemm", 3], TILES) is None
    assert not cache.exists()
    Tuner("gpu", "1").best(["gemm", 3], TILES, taking(2.0, 1.0, 3.0))
    assert Tuner("gpu", "1").best(("gemm", 3), TILES, never) is TILES[1]
    others = [("gpu", "2", 3, TILES), ("cpu", "1", 3, TILES), ("gpu", "1", 4, TILES), ("gpu", "1", 3, TILES[::2])]
    for machine, version, size, tiles in others:
        assert Tuner(machine, version).known(["gemm", size], tiles) is None
    later = "from singe.tuning import Tuner; print(Tuner('gpu', '1').known(['gemm', 3], [1, [8, 32]]))"
    assert bare_python(later, SINGE_CACHE=str(cache)).stdout == "[8, 32]\n"


def test_the_budget_holds_and_a_greater_one_searches_again(monkeypatch):
    now = [0]
    monkeypatch.setattr(tuner, "time", SimpleNamespace(perf_counter=lambda: now[0]))

    def run(tile):
        now[0] += (4, 4, 1)[TILES.index(tile)]

    assert Tuner(budget_seconds=0).best("key", TILES, never) is TILES[0]
    assert (Tuner(budget_seconds=10).best("key", TILES, run), now) == (TILES[0], [12])
    assert Tuner(budget_seconds=10).best("key", TILES, never) is TILES[0]
    assert Tuner(budget_seconds=1000).best("key", TILES, run) is TILES[2]
    assert Tuner(budget_seconds=9999).best("key", TILES, never) is TILES[2]


def test_candidates_that_cannot_run_are_passed_over():
    def only_the_last(tile):
        if tile is not TILES[2]:
            raise Unfit
        return 1.0

    assert Tuner().best("key", TILES, only_the_last) is TILES[2]
    with pytest.raises(Unfit, match="none of the 2 candidates"):
        Tuner().best("other", TILES[:2], only_the_last)


def test_checking_compares_every_candidate_even_when_the_winner_is_known():
    expected = sg.asarray([100.0, 0.0, sg.nan, sg.inf])
    assert Tuner().best("key", TILES, taking(2.0, 1.0, 3.0), lambda tile: (expected + 1e-4, expected)) is TILES[1]
    with pytest.raises(WrongCandidate, match=r'candidate \{"rows": 4\} for "key" is wrong: .*2 of 4 elements'):
        Tuner().best("key", TILES, never, lambda tile: ((expected + 0.1 * (tile is TILES[2]),), (expected,)))
    with pytest.raises(WrongCandidate):
        Tuner().best("key", TILES, never, lambda tile: False)


@pytest.mark.parametrize(
    "damage", [b"", b"\xff\xfe{", b"[]", b"[" * 99999, b'{"winner": 7, "cut_short_at": null}'], ids=len
)
def test_a_damaged_entry_is_found_again(cache, damage):
    Tuner().best("key", TILES, taking(2.0, 1.0, 3.0))
    (entry,) = (cache / "winners").iterdir()
    entry.write_bytes(damage)
    assert Tuner().best("key", TILES, taking(2.0, 3.0, 1.0)) is TILES[2]
    assert json.loads(entry.read_bytes())["winner"] == TILES[2]


def test_without_a_usable_folder_winners_last_as_long_as_the_tuner(cache):
    cache.write_text("a file")
    one = Tuner()
    assert one.best("key", TILES, taking(2.0, 1.0, 3.0)) is one.best("key", TILES, never) is TILES[1]
    assert cache.read_text() == "a file"


def test_a_shipped_cache_may_be_read_only(cache):
    Tuner().best("key", TILES, taking(2.0, 1.0, 3.0))
    for folder in cache / "winners", cache:
        folder.chmod(0o555)
    assert Tuner().best("key", TILES, never) is TILES[1]
    assert Tuner().best("new", TILES, taking(2.0, 3.0, 1.0)) is TILES[2]


@pytest.mark.skipif(sys.platform != "linux", reason="the folder's place and mode are Linux's")
def test_the_folder_is_private(tmp_path, monkeypatch):
    monkeypatch.delenv("SINGE_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = cache_folder("kernels")
    assert folder == tmp_path / "singe" / "kernels"
    for each in folder, folder.parent:
        assert each.stat().st_mode & 0o777 == 0o700
        each.chmod(0o777)
        assert cache_folder("kernels") is None
        each.chmod(0o700)


def test_a_folder_keeps_its_newest_files_and_those_of_others():
    folder = cache_folder("kernels")
    (folder / "notes.txt").write_text("mine")
    for number in range(5):
        store(folder / f"{number:016x}", b"code", keep=3)
        os.utime(folder / f"{number:016x}", (number, number))
    assert sorted(path.name.lstrip("0") for path in folder.iterdir()) == ["2", "3", "4", "notes.txt"]


def test_threads_agree_and_lose_no_winner():
    shared, favourites = Tuner(), itertools.cycle(TILES)

    def search(key):
        favourite = next(favourites)
        return shared.best(key, TILES, lambda tile: 1.0 if tile is favourite else 1.4)

    keys = sorted([*range(8)] * 4)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(search, keys))
    assert found == [Tuner().known(key, TILES) for key in keys]
