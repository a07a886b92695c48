"""Whole models cross to another process, with their weights out of band. Single tensors are in test_exchange.py."""

import copy
import inspect
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import cloudpickle
import pytest

import singe as sg
from singe import nn, optim
from tests.test_compile import close, data

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def network():
    sg.manual_seed(0)
    model = nn.Sequential(nn.Linear(128, 128), nn.BatchNorm1d(128), nn.GELU(), nn.Linear(128, 128))
    model[3].weight = model[0].weight
    return model.eval()


MODELS = {
    "module": network,
    "quantized": lambda: nn.quantize(network(), bits=8),
    "compiled": lambda: sg.compile(network(), dynamic=0),
    "compiled child": lambda: nn.Sequential(sg.compile(network()), nn.Tanh()),
}


@sg.compile
def doubled(x):
    return x * 2


@sg.compile
@sg.no_grad()
def halved(x):
    return x / 2


class Scaled(nn.Module):
    @sg.compile
    def forward(self, x):
        return x * 3


def call(function, x):
    with sg.no_grad():
        return function(x)


@pytest.mark.parametrize("name", MODELS)
def test_weights_go_out_of_band_and_captures_stay_behind(backend, name):
    model, x, buffers = MODELS[name](), data(2, 128), []
    expected = [call(model, x) for _ in range(3)][-1]
    stream = pickle.dumps(model, 5, buffer_callback=buffers.append)
    assert len(stream) < 4000 < 128 * 128 <= max(each.raw().nbytes for each in buffers)
    twin = pickle.loads(stream, buffers=buffers)
    assert getattr(twin, "captures", 0) == 0
    close(call(twin, x), expected)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model, 5))])
def test_a_copy_is_compiled_tied_and_independent(duplicate):
    fast, x = sg.compile(network(), dynamic=0), data(4, 128)
    expected, twin = call(fast, x), duplicate(fast)
    assert twin.__wrapped__[0].weight is twin.__wrapped__[3].weight
    with sg.no_grad():
        fast.__wrapped__[0].weight.zero_()
    close(call(twin, x), expected)
    close(call(twin, x[:3]), expected[:3])
    assert twin.captures == 1


def test_a_model_and_its_optimizer_go_on_training_together():
    def step(model, optimizer):
        optimizer.zero_grad()
        model(data(4, 128)).square().mean().backward()
        optimizer.step()
        return model[0].weight.tolist()

    model = network()
    optimizer = optim.Adam(model.parameters())
    step(model, optimizer)
    twins = pickle.loads(pickle.dumps((model, optimizer), 5))
    assert step(*twins) == step(model, optimizer)


def test_decorated_functions_run_in_a_new_process():
    x = sg.ones(2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        results = [
            pool.submit(call, function, x).result().tolist() for function in (doubled, halved, Scaled(), doubled)
        ]
    assert results == [[2, 2], [0.5, 0.5], [3, 3], [2, 2]]


def test_cloudpickle_takes_a_compiled_closure():
    model, x = network(), data(2, 128)
    fast = sg.compile(lambda x: model(x) + 1)
    close(call(pickle.loads(cloudpickle.dumps(fast)), x), call(fast, x))


@pytest.mark.parametrize("package", [sg, nn.functional, nn.init, sg.linalg, sg.fft, sg.signal, sg.random])
def test_a_module_may_keep_any_public_function(package):
    functions = [each for name in dir(package) if name[0] != "_" and inspect.isfunction(each := getattr(package, name))]
    assert functions and [each for each in functions if pickle.loads(pickle.dumps(each)) is not each] == []
