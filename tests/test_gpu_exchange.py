"""DLPack on a card. PyTorch is the other library, where it has CUDA."""

import gc
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import singe as sg
from singe.core.dtypes import DTYPES

from .gpus import gpu, gpu_named  # noqa: F401 (a fixture)
from .test_gpu_devices import lazy, lazy_driver  # noqa: F401 (fixtures)

# ruff: noqa: F811

CYCLES = 100_000_000  # for which a stream is held up, so that anything unordered overtakes it


@pytest.fixture
def torch():
    gpu_named("cuda")
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch


def hold_up(torch, stream=None):
    """singe's stream, or another."""
    with torch.cuda.stream(stream or torch.cuda.ExternalStream(gpu_named("cuda").runtime.stream)):
        torch.cuda._sleep(CYCLES)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_memory_is_shared_both_ways(torch, dtype):
    x = sg.arange(24).astype(dtype).reshape(4, 6).to_device("cuda")[1:, 1::2].T
    lent = torch.from_dlpack(x)
    assert (lent.is_cuda, lent.data_ptr(), lent.tolist()) == (True, x.storage.pointer + x.offset, x.tolist())
    for back in (sg.from_dlpack(lent), sg.asarray(lent), sg.from_dlpack(torch.utils.dlpack.to_dlpack(lent))):
        assert (back.device, back.dtype, back.tolist()) == ("cuda", dtype, x.tolist())
        assert back.storage.pointer + back.offset == lent.data_ptr()
    assert sg.from_dlpack(lent, device="cpu").tolist() == x.tolist()


def test_each_consumer_waits_for_the_producer(torch):
    x = sg.zeros(1000, device="cuda")
    for stream in [torch.cuda.default_stream(), torch.cuda.Stream()] * 2:  # at first, loading kernels waits too
        with torch.cuda.stream(stream):
            x.fill_(0)
            hold_up(torch)
            lent = torch.from_dlpack(x.fill_(1))
            assert lent.sum().item() == 1000
            hold_up(torch, stream)
            assert sg.from_dlpack(lent.fill_(2)).sum().item() == 2000


def test_dropped_memory_is_not_reused_under_queued_work(torch):
    for _ in range(2):
        borrowed = sg.from_dlpack(torch.ones(5000, device="cuda"))
        hold_up(torch)
        ours = borrowed.sum()
        del borrowed
        torch.zeros(5000, device="cuda")
        assert ours.item() == 5000

        lent = torch.from_dlpack(sg.ones(5000, device="cuda"))
        hold_up(torch, torch.cuda.current_stream())
        theirs = lent.sum()
        del lent
        gc.collect(0)
        others = [sg.zeros(5000, device="cuda") for _ in range(8)]
        assert theirs.item() == 5000 and not others[0].any()


def test_borrowed_memory_is_given_back(torch):
    before = torch.cuda.memory_allocated()
    x = sg.from_dlpack(torch.ones(1 << 20, device="cuda"))
    assert torch.cuda.memory_allocated() > before
    del x
    gpu_named("cuda").synchronize()
    assert torch.cuda.memory_allocated() <= before


@pytest.mark.parametrize("is_borrowed", [False, True])
def test_shared_memory_is_never_taken_for_constant(torch, is_borrowed):
    x = sg.ones(16, 64, device="cuda")
    weight = sg.from_dlpack(torch.ones(64, 64, device="cuda")) if is_borrowed else sg.ones(64, 64, device="cuda")
    fast = sg.compile(lambda x: (x @ (weight * 2).cumsum(0)).cumsum(0))
    assert fast(x)[0, 0].item() == 64 * 65
    theirs = torch.from_dlpack(weight)
    for value in (2, 3, 4):
        theirs.fill_(value)
        torch.cuda.synchronize()
        assert fast(x)[0, 0].item() == value * 64 * 65


def test_backward_sees_what_was_saved_before_it_was_lent(torch):
    x, factor = sg.ones(3, device="cuda", requires_grad=True), sg.full((3,), 2.0, device="cuda")
    y = (x * factor).sum()
    torch.from_dlpack(factor).zero_()
    torch.cuda.synchronize()
    y.backward()
    assert x.grad.tolist() == [2] * 3


def test_any_gpu_gives_the_host_a_copy_when_asked(gpu):
    x = sg.asarray([1.0, 2.0], device=gpu)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError, match="without a copy"):
        x.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(BufferError, match="only to the CPU"):
        x.__dlpack__(dl_device=(2, 1))


def test_a_loan_ends_only_when_the_card_has_caught_up(lazy, monkeypatch):
    monkeypatch.setattr("singe.exchange.dlpack._CARDS", {(2, 0): "lazy"})
    x = sg.asarray([1.0, 2.0, 3.0], device=lazy)
    for stream in (0, -2, "default"):
        with pytest.raises(ValueError, match="not a stream"):
            x.__dlpack__(stream=stream)
    again = sg.from_dlpack(x.__dlpack__(stream=-1))
    assert again.storage.shared and x.storage.shared and again.tolist() == [1, 2, 3]
    address = x.storage.pointer
    del x, again
    lazy.synchronize()
    gc.collect()
    assert sg.asarray([4.0], device=lazy).storage.pointer != address
    used = lazy.memory().used
    lazy.empty_cache()
    assert lazy.memory().used < used


class OldProducer:
    """From before DLPack 1, so it cannot be asked for a copy on the host."""

    def __init__(self, array):
        self.array, self.__dlpack_device__, self.streams = array, array.__dlpack_device__, []

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream)


@pytest.mark.parametrize("device", [None, "cpu"])
def test_an_old_producer_is_waited_for(torch, device):
    for _ in range(2):
        theirs = torch.zeros(1000, device="cuda")
        hold_up(torch, torch.cuda.current_stream())
        assert sg.from_dlpack(OldProducer(theirs.fill_(1)), device=device).sum().item() == 1000


def test_an_import_does_not_disturb_a_recording_in_another_thread(torch):
    x, producer = sg.zeros(3, device="cuda").add_(1), OldProducer(torch.ones(3, device="cuda"))
    with ThreadPoolExecutor(1) as pool:
        imports = []

        def steps():
            imports.append(pool.submit(sg.from_dlpack, producer))
            wait(imports, timeout=0.3)
            x.add_(1)

        x.device.runtime.record(steps)()
        assert producer.streams and (x + imports[0].result()).tolist() == [3] * 3


def test_a_recording_that_another_library_spoils_does_no_harm(torch):
    x = sg.zeros(3, device="cuda").add_(1)
    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="capture"):
        x.device.runtime.record(lambda: (x.add_(1), wait([pool.submit(torch.cuda.synchronize)]), x.add_(1)))
    x.device.runtime.record(lambda: x.add_(1))()
    assert x.tolist() == [2] * 3


def test_webgpu_goes_by_its_own_number():
    assert sg.ones(1, device=gpu_named("wgpu")).__dlpack_device__() == (15, 0)
