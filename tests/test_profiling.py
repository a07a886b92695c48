"""`sg.profile`: which ops it records, and what it says of them. PyTorch's counter is the oracle for FLOPs."""

import json
import threading

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import singe as sg
from singe import nn, profiling
from singe.core import dispatch
from singe.core.dispatch import Call, apply
from singe.nn import functional as F
from singe.ops.fused import FINISHED, FUSED
from singe.ops.products import MATMUL

from .conftest import configured


def ops(profile):
    return [record.op for record in profile.records]


def test_a_composite_is_one_record_and_a_view_is_none(backend):
    x, weight = sg.ones((4, 8)), sg.ones((16, 8))
    with sg.profile() as profile:
        y = sg.softmax(F.linear(x, weight).T, -1)
    assert y.tolist() == [[0.25] * 4] * 16
    assert ops(profile) == ["linear", "softmax"]
    first, second = profile.records
    assert (first.shapes, first.dtype, first.bytes) == (((4, 8), (16, 8)), "float32", 4 * (32 + 128 + 64))
    assert first.backend == ("portable" if backend == "portable" else f"native {sg.features().simd}")
    assert first.start < first.start + first.seconds <= second.start
    assert first.gflops == pytest.approx(1024 / first.seconds / 1e9)


def test_a_kernel_that_the_plugin_lacks_is_called_portable(monkeypatch):
    x = sg.ones(4)
    with configured(native=True), sg.profile() as profile:
        monkeypatch.setattr("singe_native.cpu._PLANNERS.module_for", lambda op: None)
        x + x
    assert [record.backend for record in profile.records] == ["portable"]


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("linear", [(2, 3, 8), (5, 8)], {}),
        ("conv2d", [(2, 3, 9, 9), (6, 3, 3, 3)], {"stride": 2}),
        ("conv_transpose1d", [(2, 4, 5), (4, 3, 2)], {"stride": 2}),
    ],
)
def test_flops_of_products_and_their_gradients_are_pytorchs(backend, name, shapes, options):
    with FlopCounterMode(display=False) as counter:
        getattr(torch.nn.functional, name)(
            *[torch.ones(s, requires_grad=True) for s in shapes], **options
        ).sum().backward()
    with sg.profile() as profile:
        getattr(F, name)(*[sg.ones(shape).requires_grad_() for shape in shapes], **options).sum().backward()
    products = [record for record in profile.records if record.op.startswith(("conv", "linear", "matmul"))]
    assert (len(products), sum(record.flops for record in products)) == (3, counter.get_total_flops())


def test_flops_of_attention_are_pytorchs(backend):
    shapes = (2, 3, 5, 8), (2, 3, 7, 8), (2, 3, 7, 4)
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        torch.nn.functional.scaled_dot_product_attention(*map(torch.ones, shapes))
    with sg.profile() as profile:
        F.scaled_dot_product_attention(*map(sg.ones, shapes))
    assert [record.flops for record in profile.records if record.op == "attention"] == [counter.get_total_flops()]


def test_fused_ops_count_each_step():
    a, b = sg.ones((2, 3)), sg.ones((3, 4))
    formula = (tuple((dispatch.OPS["add"], (), (value, value), sg.float32) for value in range(2)), (2,))
    with sg.profile() as profile:
        apply(FUSED, (a,), (formula,))
        apply(FINISHED, (a, b), (MATMUL, (), 2, formula, None))
    assert [(record.op, record.flops) for record in profile.records] == [("fused", 12), ("matmul+fused", 48 + 16)]


def test_a_compiled_function_gives_a_record_for_each_fused_op_and_none_for_its_capture(backend):
    fast, x, weight = sg.compile(lambda x, weight: F.linear(x, weight).relu()), sg.ones((4, 8)), sg.ones((16, 8))
    for _ in range(2):
        with sg.profile() as profile:
            y = fast(x, weight)
        assert [(record.op, record.flops) for record in profile.records] == [("linear+fused", 1024 + 64)]
        assert y.tolist() == fast(x, weight).tolist() == [[8.0] * 16] * 4


def test_writes_and_optimizer_steps_are_counted_also_when_planned_before(backend):
    model, x = nn.Linear(4, 2), sg.ones((3, 4))
    optimizer = sg.optim.Adam(model.parameters())
    model(x).sum().backward()
    for _ in range(2):
        optimizer.step()
    x += x
    with sg.profile() as profile:
        x += x
        x[0] = x[1]
        optimizer.step()
    assert ops(profile)[:2] == ["add", "copy"]
    assert [record.shapes[0] for record in profile.records if "adam" in record.op] == [(2, 4), (2,)]


def test_it_leaves_no_trace_even_after_an_error():
    x = sg.ones(3)
    with pytest.raises(IndexError), sg.profile() as profile:
        with pytest.raises(IndexError):
            sg.take(x, sg.asarray([9]))
        x + x
        raise IndexError
    x * x
    assert ops(profile)[-1:] == ["add"]
    assert profiling.current() is None
    assert dispatch._shown is dispatch._plans


def test_an_outer_profile_includes_an_inner_one():
    x = sg.ones(3)
    with sg.profile() as outer:
        x + x
        with sg.profile() as inner, outer:
            x * x
        x - x
    assert (ops(outer), ops(inner)) == (["add", "multiply", "subtract"], ["multiply"])


def test_threads_are_recorded_only_in_the_profiles_that_they_enter(backend):
    x, shared, own, together = sg.ones(3), sg.profile(), sg.profile(), threading.Barrier(4)

    def work(profile, function):
        with profile:
            together.wait()
            for _ in range(50):
                function(x, 0) if function is sg.softmax else function(x, x)
            together.wait()

    jobs = [(shared, sg.softmax), (shared, sg.add), (own, sg.multiply), (threading.Lock(), sg.subtract)]
    threads = [threading.Thread(target=work, args=job) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (sorted(ops(shared)), ops(own)) == (["add"] * 50 + ["softmax"] * 50, ["multiply"] * 50)
    assert len({(record.op, record.thread) for record in shared.records}) == 2


def product_call(size):
    layout = sg.ones((size, size)).layout
    return Call(MATMUL, (layout, layout), (), (layout,))


def supplied():
    profile = sg.profile()
    for size, start, seconds in (10, 5.0, 0.001), (100, 5.5, 0.001), (100, 6.0, 0.002):
        profile.add(product_call(size), start, seconds, "cuda")
    return profile


def test_the_table_totals_like_calls_longest_first():
    assert str(supplied()).splitlines() == [
        "op      shapes                 dtype    backend  calls     time   share  GFLOP/s     bytes",
        "matmul  [100, 100] [100, 100]  float32  cuda         2  3.00 ms   75.0%      1.3  240.0 KB",
        "matmul  [10, 10] [10, 10]      float32  cuda         1  1.00 ms   25.0%   0.0020    1.2 KB",
        "total                                                3  4.00 ms  100.0%      1.0  241.2 KB",
    ]
    assert supplied().table(limit=1).splitlines()[2].split()[:3] == ["1", "more", "1"]
    assert str(sg.profile()).splitlines()[1].split()[:2] == ["total", "0"]


def test_times_supplied_within_an_op_are_that_ops():
    call = product_call(2)

    def on_a_device(inputs):
        for seconds in 2.0, 3.0:
            profiling.current().add(call, 0.0, seconds)
        return inputs[0].clone()

    op = dispatch.Op("on_a_device", lambda layouts: layouts[0], decompose=on_a_device)
    del dispatch.OPS[op.name]
    x = sg.ones(2)
    with sg.profile() as profile:
        apply(op, (x,))
    assert [(record.op, record.seconds) for record in profile.records] == [("on_a_device", 5.0)]


def test_the_trace_has_a_complete_event_for_each_call(tmp_path):
    supplied().chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(e["name"], e["ph"], e["ts"], e["dur"], e["tid"]) for e in events] == [
        ("matmul", "X", ts, dur, 1) for ts, dur in [(0, 1000), (500_000, 1000), (1_000_000, 2000)]
    ]
    assert events[0]["args"]["flops"] == 2000


def test_it_works_on_micropython(micropython, tmp_path):
    printed = micropython(f"""
import singe as sg
x = sg.ones((20, 20))
with sg.profile() as profile:
    x @ x @ x
print(profile)
profile.chrome_trace({str(tmp_path / "trace.json")!r})
""")
    assert printed.splitlines()[1].split()[:8] == ["matmul", "[20,", "20]", "[20,", "20]", "float32", "portable", "2"]
    assert [event["dur"] > 0 for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]] == [
        True
    ] * 2
