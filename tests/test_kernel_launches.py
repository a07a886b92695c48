"""Launching kernels: arguments, writes, mistakes, debugging, the caches, tuning and raw source."""

import gc
import linecache
import os
import runpy
import stat
import subprocess
import sys
import weakref

import numpy as np
import pytest

import singe as sg
from singe import kernel as k

from .conftest import ROOT, configured
from .processes import bare_python, run, succeed


@sg.kernel
def reverse(out: k.Output, x, scale=1):
    out[k.position()] = scale * x[len(x) - 1 - k.position()]


def test_repeated_calls_follow_their_arguments(backend):
    x, out = sg.arange(3), sg.arange(3)
    for scale in (2, 3, 2**40, 2):
        assert reverse(x=x, scale=scale).tolist() == [2 * scale, scale, 0]
    reverse(out, out)
    reverse(out, x + 1)
    assert (x.tolist(), out.tolist()) == ([0, 1, 2], [3, 2, 1])


def test_compile_time_numbers_differ_by_type(backend):
    @sg.kernel
    def halved(x, number: k.Const, out: k.Output):
        out[0] = (number + x[0]) // 2 + isinstance(number, float)

    assert [halved(sg.ones(1), number).item() for number in (1, 1.0, 1)] == [1, 2, 1]


def test_a_launch_keeps_no_tensor_alive(backend):
    x = sg.ones(7)
    reverse(x=x, scale=2)
    gone = weakref.ref(x)
    del x
    gc.collect()
    assert gone() is None


def test_inputs_are_read_as_they_were_before_the_launch(backend):
    x = sg.arange(100)
    reverse(x, x)
    assert x.tolist() == list(range(99, -1, -1))


def test_writes_are_counted_and_guarded(backend):
    w, x = sg.ones(3).requires_grad_(), sg.ones(3)
    loss = (w * x).sum()
    reverse(x, sg.zeros(3))
    with pytest.raises(RuntimeError, match=r"written|modified|changed"):
        loss.backward()
    with pytest.raises(ValueError, match="broadcast"):
        reverse(sg.ones(1).expand(3), x)
    with pytest.raises(ValueError, match="read-only"):
        reverse(sg.frombuffer(bytes(12), dtype=sg.float32), x)
    with pytest.raises(RuntimeError, match="no gradient"):
        reverse(x, w)
    with pytest.raises(NotImplementedError, match="kernel reverse has no gradient"):
        reverse(x=w).sum().backward()
    with sg.no_grad():
        reverse(w, sg.arange(3.0))
    assert w.tolist() == [2, 1, 0]


def uses_try(x, out):
    try:
        out[0] = 1
    finally:
        pass


def stores_a_float(x, out):
    out[0] = x[0] / 2


def writes_an_input(x, out):
    x[0] = 1


def shifts_a_float(x, out):
    out[0] = 1.5 * x[0] << 1


def misspells(x, out):
    out[0] = y[0]  # noqa: F821


def forgets_an_index(x, out):
    out[0] = x + 1 if x else 0


def sizes_at_run_time(x, out):
    out[0] = k.shared(x.size)[0]


def calls_an_op(x, out):
    out[0] = sg.exp(x[0])


def appends(x, out):
    [].append(x[0])


def parts_before_a_barrier(x, out):
    k.barrier() if k.thread_id() else None


def recurses(x, out):
    recurses(x, out)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (uses_try, SyntaxError, r"do not support .*\(Try\)"),
        (stores_a_float, TypeError, "a float32 cannot be written to out"),
        (writes_an_input, TypeError, "cannot write to x"),
        (shifts_a_float, TypeError, "bitwise_left_shift"),
        (misspells, NameError, "'y' is not defined"),
        (forgets_an_index, TypeError, "neither true nor false"),
        (sizes_at_run_time, TypeError, "needs a compile-time value"),
        (calls_an_op, TypeError, "works on whole tensors"),
        (appends, TypeError, "cannot change a list"),
        (parts_before_a_barrier, TypeError, "every thread of a block must reach a barrier"),
        (recurses, RecursionError, "must end at compile time"),
    ],
)
def test_a_mistake_points_to_its_line(body, error, message):
    @sg.kernel
    def faulty(x, out: k.Output):
        body(x, out)

    with pytest.raises(error, match=message) as raised:
        faulty(sg.arange(3))
    assert f'File "{__file__}", line {body.__code__.co_firstlineno + 1}\n' in str(raised.value)


@pytest.mark.parametrize(
    ("launch", "error", "message"),
    [
        (lambda x: reverse(x), TypeError, "'x' is missing"),
        (lambda x: reverse(x, x, size=1), TypeError, "unexpected keyword"),
        (lambda x: reverse(x, np.ones(3)), TypeError, "must be a singe tensor"),
        (lambda x: reverse(1, x), TypeError, "give tensors for all of out"),
        (lambda x: reverse(x, x, {}), TypeError, "must be hashable"),
        (lambda x: reverse(x, x, 1j), TypeError, "no complex numbers"),
        (lambda x: reverse(x=x * 1j), TypeError, "no complex64"),
        (lambda x: reverse.using(block=2048)(x=x), ValueError, "at most 1024 threads"),
        (lambda x: reverse.using(grid=-1)(x=x), ValueError, "at least 0"),
        (lambda x: reverse.using(threads=2**31, index=sg.int32)(x=x), OverflowError, "too large for int32"),
        (lambda x: reverse.using(threads=lambda y: 1)(x=x), TypeError, "asks for 'y'"),
        (lambda x: reverse.using(tune={"x": (1, 2)}), TypeError, "only a Const parameter"),
        (lambda x: reverse.source(x=x, target="fortran"), (ValueError, RuntimeError), "fortran"),
        (lambda x: sg.kernel(lambda x: None), TypeError, "annotated as an Output"),
        (lambda x: k.position(), RuntimeError, "only inside a kernel"),
    ],
)
def test_bad_launches_name_the_cause(launch, error, message):
    with pytest.raises(error, match=message):
        launch(sg.ones(3))


SCRIPT = """
import singe as sg
from singe import kernel as k

@sg.kernel(block=4)
def doubled(x, out: k.Output):
    mine = 2 * x[k.position()]
    total = k.block_sum(mine) if k.subgroup_size() == 4 else 12
    print(f"thread {k.thread_id()} has {mine:.1f} of", total)
    if k.position() == 2:
        breakpoint()
    out[k.position()] = mine

print(doubled(sg.arange(4.0)).tolist())
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    return tmp_path / "script.py"


def test_print_and_pdb_work_without_the_plugin(script):
    variables = {"PYTHONPATH": str(ROOT / "portable")}
    commands = "p mine + 100\ncontinue\n"
    done = subprocess.run([sys.executable, "-S", script], input=commands, env=variables, capture_output=True, text=True)
    assert "thread 0 has 0.0 of 12.0\nthread 1 has 2.0 of 12.0\n" in done.stdout, done.stderr
    assert f"{script}(1" in done.stdout
    assert "(Pdb) 104.0\n" in done.stdout
    assert done.stdout.endswith("[0.0, 2.0, 4.0, 6.0]\n")


def test_editing_a_file_does_not_change_a_kernel_that_it_has_defined(script):
    script.write_text(SCRIPT.replace("breakpoint()", "pass").partition("print(doubled")[0])
    doubled = runpy.run_path(str(script))["doubled"]
    script.write_text(SCRIPT.replace("2 * x", "300 * x"))
    linecache.checkcache()
    assert doubled.using(interpret=True)(sg.arange(4.0)).tolist() == [0, 2, 4, 6]


def test_nothing_loads_until_it_is_used():
    code = "import sys, singe as sg; sg.ones(3) + 1; print([name for name in sys.modules if '.kernel' in name])"
    assert bare_python(code).stdout == "[]\n"


@pytest.mark.skipif(os.name != "posix", reason="the stand-in compiler is a shell script")
def test_the_disk_cache_is_private_spares_the_compiler_and_mends_itself(script, tmp_path):
    with configured(native=True):
        compiler, log = tmp_path / "compiler", tmp_path / "log"
    compiler.write_text(f'#!/bin/sh\necho run >> "{log}"\nexec cc "$@"\n')
    compiler.chmod(0o700)

    def compilations():
        done = succeed(sys.executable, script, SINGE_CACHE=str(tmp_path / "cache"), CC=str(compiler))
        assert done.stdout == "[0.0, 2.0, 4.0, 6.0]\n"
        return len(log.read_text().split())

    assert [compilations(), compilations()] == [1, 1]
    (binary,) = (tmp_path / "cache" / "kernels").iterdir()
    assert stat.S_IMODE(binary.parent.stat().st_mode) == 0o700
    binary.write_bytes(binary.read_bytes()[:-100])
    assert compilations() == 2


def test_a_missing_compiler_says_what_to_install(script, tmp_path):
    with configured(native=True):
        assert "needs a C compiler" in run(sys.executable, script, CC=str(tmp_path / "absent")).stderr


def test_tuning_drops_what_cannot_run_and_writes_only_once(tmp_path, monkeypatch):
    monkeypatch.setenv("SINGE_CACHE", str(tmp_path))

    @sg.kernel(tune={"size": (4096, 32)}, block=lambda size: size)
    def counted(size: k.Const, out: k.Output):
        out[k.position()] += size

    out = sg.zeros(40)
    with configured(native=True):
        counted(out=out)
        counted(out=out)
        counted(16, out)
    assert out.tolist() == [80] * 40


def test_source_can_be_seen_and_supplied():
    x = sg.arange(5.0)
    raw = "for (int i = 0; i < $x_size; i++) $out[i] = ($x_type)$scale * $x[i * $x_strides0] + 0.5f;"
    assert "multiply(" in reverse.source(x=x)
    with configured(native=True):
        assert "int run(" in reverse.source(x=x, target="c")
        replaced = reverse.using(source={"c": raw}, grid=1)
        assert replaced(x=x[::2], scale=3).tolist() == [0.5, 6.5, 12.5]
        assert replaced.using(interpret=True, threads=5)(x=x).tolist() == [4, 3, 2, 1, 0]
        with pytest.raises(RuntimeError, match="could not compile"):
            reverse.using(source={"c": "not C"})(x=x)
        with pytest.raises(NameError, match="the fields are"):
            reverse.using(source={"c": "$y"})(x=x)
