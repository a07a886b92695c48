"""Threads that share a model, and what becomes of their work at a `fork` and at exit."""

import threading

import pytest

import singe as sg

from .processes import script

TOGETHER = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import singe as sg
from singe import nn

sg.manual_seed(0)
sys.setswitchinterval(1e-5)
start = threading.Barrier(8)

def together(work):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda index: (start.wait(), work(index))[1], range(8)))

def new_model():
    images = nn.Conv2d(16, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(2)
    return nn.Sequential(*images, nn.Linear(16, 64), nn.TransformerEncoderLayer(64, 4, 96, 0.0, batch_first=True))
"""


@pytest.mark.parametrize("wrapped", ["model", "sg.compile(model)", "sg.compile(model, dynamic=True)"])
def test_eight_threads_share_a_model_from_its_first_call(wrapped):
    source = f"""
model = new_model().eval()
shared, inputs = sg.no_grad({wrapped}), [sg.randn(1 + index % 3, 16, 10, 10) for index in range(8)]
results = together(lambda index: [shared(inputs[index]) for _ in range(10)])
for x, ys in zip(inputs, results):
    expected = model(x).detach()
    assert max((y - expected).abs().max().item() for y in ys) < 1e-4
print(len(results))
"""
    assert script(TOGETHER + source, SINGE_THREADS="2") == "8\n"


@pytest.mark.parametrize("wrap", ["(lambda step: step)", pytest.param("sg.compile", marks=pytest.mark.slow)])
def test_threads_train_separate_models_as_they_would_alone(wrap):
    source = f"""
import copy
first, inputs = new_model(), [sg.randn(2, 16, 10, 10) for _ in range(8)]

def train(index):
    model = copy.deepcopy(first)
    optimizer = sg.optim.SGD(model.parameters(), 0.003, 0.9)

    def step(x):
        optimizer.zero_grad()
        loss = model(x)[..., 0].square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    step = {wrap}(step)
    return [step(inputs[index]).item() for _ in range(4)]

losses = together(train)
print(losses == [train(index) for index in range(8)], losses[0][-1] < losses[0][0])
"""
    assert script(TOGETHER + source, SINGE_THREADS="2") == "True True\n"


def test_threads_may_be_the_first_to_use_each_package():
    source = """
x = sg.ones(4, 4) + sg.eye(4)
uses = [
    lambda: sg.linalg.inv(x), lambda: sg.fft.irfft(sg.fft.rfft(x)), lambda: sg.einsum("ij,jk", x, x),
    lambda: sg.compile(sg.sort)(x), lambda: sg.grad(sg.sum)(x), lambda: sg.dequantize(sg.quantize(x)),
    lambda: nn.Linear(4, 4)(x), lambda: nn.functional.dropout(x),
]
print({y.shape for ys in together(lambda index: [use() for use in uses[index:] + uses[:index]]) for y in ys})
"""
    assert script(TOGETHER + source) == "{(4, 4)}\n"


def test_a_new_thread_does_not_inherit_the_mode_of_one_that_ended():
    seen = []
    for work in [lambda: sg.set_grad_enabled(False), lambda: seen.append(sg.is_grad_enabled())] * 20:
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert seen == [True] * 20


FORKED = """
import os, signal, sys, threading, warnings
import singe as sg

warnings.simplefilter("ignore", DeprecationWarning)
inside, parent = threading.Event(), os.getpid()

def stay(*_):
    if os.getpid() == parent:
        inside.set()
        threading.Event().wait()

def child_works(work):
    if not os.fork():
        signal.alarm(60)
        results = [work()]
        thread = threading.Thread(target=lambda: results.append(work()))  # which takes a dead thread's number
        thread.start()
        thread.join()
        os._exit(results != [True, True])
    return os.wait()[1] == 0

def fork_during(stuck, work):
    threading.Thread(target=stuck, daemon=True).start()
    inside.wait()
    print(child_works(work))

def trains():
    w = sg.rand(3).requires_grad_()
    sg.fft.fft(w.detach()), w.sum().backward()
    return w.grad.tolist() == [1, 1, 1]
"""

FORKS = {
    "holds every lock": """
from singe.autograd.walk import _accumulating
from singe.core.interception import _switching

def stuck():
    with _accumulating, _switching, sg.random.default_generator._lock, sg.no_grad():
        stay()

fork_during(stuck, lambda: trains() and sg.compile(sg.sum)(sg.ones(2)).item() == 2)
""",
    "captures": """
fast = sg.compile(lambda x: (stay(), x + 1)[1])
fork_during(lambda: fast(sg.ones(1)), lambda: trains() and fast(sg.ones(1)).item() == 2)
""",
    "captures a training step": """
w = sg.ones(3).requires_grad_()
w.grad = sg.zeros(3)
step = sg.compile(lambda x: ((w * x).sum().backward(), stay()))
fork_during(lambda: step(sg.ones(3)), lambda: w.grad.tolist() == [0, 0, 0])
""",
    "loads a module": """
def stuck():
    sys.settrace(lambda frame, *_: stay() if frame.f_globals["__name__"] == "singe.fft.planes" else None)
    sg.fft.fft

fork_during(stuck, trains)
""",
    "computes": """
def busy():
    while True:
        inside.set(), trains(), sg.compile(lambda x: x @ x)(sg.ones(300, 300))

threading.Thread(target=busy, daemon=True).start()
x = sg.ones(300, 300)
print(all(child_works(lambda: trains() and (x @ x).min().item() == 300) for _ in range(5)))
""",
}


@pytest.mark.parametrize("doing", FORKS)
def test_a_child_works_after_a_fork_while_another_thread(doing):
    assert script(FORKED + FORKS[doing], SINGE_THREADS="2") == "True\n"


@pytest.mark.parametrize("native", ["on", "off"])
def test_exit_is_quiet_with_live_tensors_mapped_files_and_threads_still_computing(native, tmp_path):
    source = f"""
        import atexit, threading, singe as sg
        atexit.register(lambda: print(mapped.sum().item()))
        sg.save({{"w": sg.ones(100, 100)}}, {str(tmp_path / "w.safetensors")!r})
        mapped = sg.load({str(tmp_path / "w.safetensors")!r})["w"]
        cycle = [sg.ones(size).requires_grad_() * 2 for size in (1, 1000, 100_000)] + [mapped[1:], mapped.numpy()]
        cycle.append(cycle)
        fast, wide = sg.compile(lambda x: x @ mapped), sg.ones((1 << 17) + 1023).unfold(0, 1 << 17, 1)
        works = [lambda: mapped @ mapped, lambda: fast(mapped), lambda: cycle[1].sum().backward(retain_graph=True)]

        def repeat(work, begun):
            while True:
                work(), begun.set()

        for work in works:
            threading.Thread(target=repeat, args=(work, begun := threading.Event()), daemon=True).start()
            begun.wait()
        threading.Thread(target=lambda: wide @ wide.T, daemon=True).start()
        works[0]()
    """
    assert script(source, SINGE_NATIVE=native, SINGE_THREADS="2" if native == "on" else "1") == "10000.0\n"
