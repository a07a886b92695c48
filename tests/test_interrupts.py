"""Ctrl-C stops whatever is running, and leaves nothing wrong behind."""

import contextlib
import signal
import sys
from functools import partial
from itertools import count

import numpy as np
import pytest

import singe as sg
from singe import nn
from singe.autograd.keeper import keepers
from singe.core.storage import interceptors
from singe.nn.functional.recurrences import recur

from .conftest import configured
from .processes import script

# Left alone, each would take far longer than the test allows. Sliding views make huge operands of little memory.
LONG_RUNS = {
    "an eager loop": "for _ in range(10**10): sg.tanh(small + 1)",
    "a product": "wide @ wide.T",
    "a convolution": "F.conv2d(sg.ones(1, 1, 2000, 2000), sg.ones(16, 1, 1000, 1000))",
    "attention": "F.scaled_dot_product_attention(*[sg.ones(1, 1 << 21, 16)] * 3)",
    "a decomposition": "sg.linalg.eigvals(sg.rand(3000, 3000))",
    "a replay of one huge step": "sg.compile(lambda x: (x @ x.T).relu())(wide)",
    "a replay of many steps": "sg.compile(powers)(sg.rand(1 << 24, dtype=sg.float64))",
    "backward": "sg.autograd.gradients(slow_backward(small.requires_grad_()), small)",
    "a capture": "sg.compile(endless)(small)",
    "pure Python": "with sg.configure(native=False): wide @ wide.T",
}

INTERRUPTED = """
import signal, singe as sg
from singe.nn import functional as F

small, wide = sg.ones(1000), sg.ones((1 << 21) + 4095).unfold(0, 1 << 21, 1)

def powers(x):
    for _ in range(2000):
        x = sg.sort(sg.sin(x * 1000))
    return x

def endless(x):
    while True:
        x = x + 1

class Slow(sg.autograd.Function):
    forward = staticmethod(lambda context, x: x.sum())
    backward = staticmethod(lambda context, g: (wide @ wide.T)[0, :1000])

slow_backward = Slow.apply
signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, {delay})
try:
    {run}
except KeyboardInterrupt:
    w = sg.ones(300, 300).requires_grad_()
    (w @ w).sum().backward()
    print(w.grad.min().item(), sg.compile(lambda x: (x @ x).max())(w.detach()).item(), sg.features().native)
"""


@pytest.mark.parametrize(
    "name", [name if name == "a product" else pytest.param(name, marks=pytest.mark.slow) for name in LONG_RUNS]
)
def test_a_long_run_stops_and_the_library_works_afterwards(name):
    source = INTERRUPTED.format(run=LONG_RUNS[name], delay=3 if "many" in name else 0.7)
    assert script(source, SINGE_THREADS="2") == "600.0 300.0 True\n"


@contextlib.contextmanager
def alarms(handler, seconds):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_handler_may_compute_and_return_and_then_raise_what_it_likes(threads):
    wide, square, seen = sg.ones((1 << 21) + 4095).unfold(0, 1 << 21, 1), sg.ones(99, 99), []

    def handler(*_):
        seen.append((square @ square.T).min().item())
        if len(seen) == 3:
            raise TimeoutError("mine")

    with configured(native=True, threads=threads), pytest.raises(TimeoutError, match="mine"), alarms(handler, 0.1):
        wide @ wide.T
    assert set(seen) == {99}


def many_short_steps():
    projected, state = sg.ones(4000).expand(50_000, 1, 4000), (sg.zeros(1, 1000),) * 2
    return partial(recur, "lstm", projected, sg.zeros(4000, 1000), None, state, False)


def one_task_left_to_a_worker():
    return partial(sg.linalg.eigvals, sg.stack([sg.zeros(1500, 1500), sg.rand(1500, 1500)]))


@pytest.mark.parametrize("prepare", [many_short_steps, one_task_left_to_a_worker])
def test_handlers_keep_running_throughout_a_call(prepare):
    """Signals that come while C is deaf count as one."""
    calls = count(1)

    def handler(*_):
        if next(calls) == 8:
            raise TimeoutError

    with configured(native=True, threads=2):
        run = prepare()
        with pytest.raises(TimeoutError), alarms(handler, 0.1):
            run()


def test_a_handler_that_computes_does_not_disturb_the_op_that_it_interrupts():
    values = np.arange(100_255, dtype=np.float32) % 7
    wide, square = sg.asarray(values).unfold(0, 100_000, 1), sg.full((99, 99), 5.0)
    with configured(native=True, threads=1, simd="off"), alarms(lambda *_: square @ square.T, 0.02):
        products = wide @ wide.T
    rows = np.lib.stride_tricks.sliding_window_view(values, 100_000)
    np.testing.assert_array_equal(products.numpy()[:7], np.stack([rows[:7] @ row for row in rows], 1))


def landing_at(place, error, work):
    """Runs `work`, with an error at the nth place where Python looks for signals. Says whether there was one."""
    left = place

    def trip(frame, event, argument):
        nonlocal left
        if event in ("call", "c_return") and "singe" in frame.f_globals["__name__"]:
            left -= 1
            if left < 0:
                raise error

    try:
        sys.setprofile(trip)
        work()
    except error:
        return True
    finally:
        sys.setprofile(None)
    return left < 0


def assert_nothing_is_left():
    assert sg.is_grad_enabled() and not interceptors and not keepers


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # a generator may be closing
@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_modes_are_restored_wherever_an_error_lands(error):
    w = sg.ones(3).requires_grad_()

    def work():
        with sg.no_grad(), sg.profile():
            sg.enable_grad(lambda: None)()
        sg.autograd.checkpoint(sg.sum, w).backward()

    work()
    place = 0
    while landing_at(place, error, work):
        assert_nothing_is_left()
        place += 1
    assert place > 100


def test_no_ctrl_c_is_lost_while_memory_is_freed(backend):
    x, unraised = sg.ones(600), []

    def work():
        for _ in range(3):
            (x + x) * x

    work()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "unraisablehook", unraised.append)
        assert sum(landing_at(place, KeyboardInterrupt, work) for place in range(60)) > 10
    assert not unraised


@pytest.mark.parametrize("compiled", [False, True])
def test_packed_weights_follow_a_write_wherever_ctrl_c_lands(compiled):
    with configured(native=True):
        x, w, one = sg.ones(8, 64), sg.zeros(128, 64), sg.ones(())
        write = sg.compile(lambda: w.add_(one).sum()) if compiled else lambda: w.add_(one)
        write()
        place, landed = 0, True
        while landed:
            for _ in range(2):
                nn.functional.linear(x, w)
            landed, place = landing_at(place, KeyboardInterrupt, write), place + 1
            assert nn.functional.linear(x, w)[0, 0].item() == 64 * w[0, 0].item()
        assert place > 3


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("stride", [401, pytest.param(23, marks=pytest.mark.slow)])
def test_a_model_compiles_rightly_after_ctrl_c_anywhere_in_its_first_call(stride):
    with configured(native=True), sg.no_grad():
        model, x = nn.Sequential(nn.Linear(64, 64), nn.ReLU()), sg.randn(5, 64)
        expected = model(x)
        sg.compile(model)(x)
    place, landed = 0, True
    while landed:
        fast = sg.compile(model)
        call = sg.no_grad(lambda fast=fast: fast(x))
        landed, place = landing_at(place, KeyboardInterrupt, call), place + stride
        assert_nothing_is_left()
        sg.testing.assert_close([call(), model(x).detach()], [expected] * 2)
    assert place > 1000


def test_looking_up_the_exit_of_a_block_changes_nothing():
    block = sg.no_grad()
    with contextlib.ExitStack() as stack:
        stack.enter_context(block)
        assert hasattr(block, "__exit__") and not sg.is_grad_enabled()
    assert sg.is_grad_enabled()


def test_an_interrupt_while_a_capture_puts_state_back_leaves_the_model_whole():
    w = sg.ones(3).requires_grad_()
    w.grad = sg.zeros(3)

    def interrupt(frame, event, argument):
        if event == "call" and frame.f_code.co_name == "restore":
            raise KeyboardInterrupt

    sys.setprofile(interrupt)  # which is removed as it raises
    with pytest.raises(KeyboardInterrupt):
        sg.compile(lambda x: (w * x).sum().backward())(sg.ones(3))
    assert w.grad.tolist() == [0, 0, 0]


def test_running_out_of_memory_anywhere_is_a_memory_error_and_harms_nothing():
    source = """
        import resource, singe as sg
        model = sg.nn.Sequential(sg.nn.Conv2d(16, 16, 3), sg.nn.ReLU(), sg.nn.Flatten(), sg.nn.LogSoftmax(1))
        fast, kept, failures = sg.compile(model), sg.rand(1, 16, 9, 9), 0
        def work(x):
            model.zero_grad()
            fast(x).sum().backward()
            return model[0].weight.grad
        expected, (_, most) = work(kept), resource.getrlimit(resource.RLIMIT_AS)
        for megabytes in range(8, 72, 8):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), most))
            try:
                work(sg.ones(1, 16, 700, 700 + megabytes))
            except MemoryError:
                failures += 1
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
            assert sg.is_grad_enabled() and sg.equal(work(kept), expected).all()
        print(failures > 2)
    """
    assert script(source, SINGE_THREADS="2") == "True\n"
