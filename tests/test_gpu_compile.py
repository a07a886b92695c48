"""sg.compile and sg.profile on GPUs. The oracles are NumPy, PyTorch, ONNX Runtime, and eager code on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe import nn, optim
from singe.core.dispatch import OPS, Op, apply
from singe.nn import functional as F

from .gpus import gpu  # noqa: F401 (a fixture)

pytest.importorskip("singe_native")
# ruff: noqa: F811


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def close(x, expected, tolerance=1e-5):
    np.testing.assert_allclose(x.detach().numpy(), expected, rtol=tolerance, atol=tolerance)


def cumulative(x, y):
    """Four launches that cannot be fused, for NumPy or singe."""
    return (x * y).cumsum(0).cumsum(0).cumsum(0)


@pytest.fixture
def replays(gpu, monkeypatch):
    """Has an entry for each recording that is replayed."""
    record, made = gpu.runtime.record, []

    def counting(run):
        replay = record(run)
        return lambda: made.append(replay())

    monkeypatch.setattr(gpu.runtime, "record", counting)
    return made


def test_a_call_is_one_replay_and_keeps_its_own_result(gpu, replays):
    fast, arrays = sg.compile(cumulative), [normal(6, 5, seed=seed) for seed in range(4)]
    results = [fast(sg.asarray(x, device=gpu), sg.asarray(x + 1, device=gpu)) for x in arrays]
    assert (fast.captures, len(replays)) == (1, len(arrays))
    for result, x in zip(results, arrays):
        close(result, cumulative(x, x + 1), 1e-4)


@pytest.mark.parametrize("relocated", [0, 1 << 20], ids=["in place", "copied"])
def test_inputs_may_be_any_views_and_results_views_of_them(gpu, monkeypatch, relocated):
    monkeypatch.setattr("singe_native.gpu.replay.program.MOST_RELOCATED_BYTES", relocated)

    def function(x, y):
        total = cumulative(x, y)
        return total, total[1:].T, x[1], total.cumsum(0)

    fast, array = sg.compile(function), normal(9, 5)
    whole = sg.asarray(array, device=gpu)
    for first in (0, 1, 3):
        results = fast(whole[first : first + 6], whole[::-1][:6])
        for result, expected in zip(results, function(array[first : first + 6], array[::-1][:6]), strict=True):
            close(result, expected, 1e-4)
    assert results[0].storage is results[1].storage and results[2].storage is whole.storage


def test_programs_and_threads_do_not_disturb_each_other(gpu):
    functions = [cumulative, lambda x, y: cumulative(y, y) * x]
    compiled = list(map(sg.compile, functions))

    def work(seed):
        x = normal(6, 5, seed=seed)
        there = sg.asarray(x, device=gpu)
        for result in [compiled[seed % 2](there, there) for _ in range(10)]:
            close(result, functions[seed % 2](x, x), 1e-4)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6), st.integers(1, 4), st.booleans()), max_size=3))
)
def test_launches_wait_for_exactly_those_that_they_clash_with(tasks):
    from singe_native.gpu.replay.branches import Access, prerequisites

    def cells(task, only_written=False):
        used = [access for access in task if access[3] or not only_written]
        return {(memory, start + at) for memory, start, size, _ in used for at in range(size)}

    def closure(needs):
        reached = []
        for needed in needs:
            reached.append({*needed}.union(*[reached[other] for other in needed]))
        return reached

    clashes = [
        [at for at, old in enumerate(tasks[:count]) if cells(old, True) & cells(new) or cells(old) & cells(new, True)]
        for count, new in enumerate(tasks)
    ]
    accesses = [[Access(memory, start, start + size, writes) for memory, start, size, writes in task] for task in tasks]
    assert closure(prerequisites(accesses)) == closure(clashes)


def test_numbers_and_random_streams_cost_no_wait(gpu, monkeypatch):
    def noisy(x, scale, shift):
        return cumulative(x, sg.rand(6, 5, device=x.device)) * scale + shift

    fast, x, cases = sg.compile(noisy), sg.asarray(normal(6, 5)), [(0.5, 1), (-2.0, 7), (3.25, -4)]
    there = x.to_device(gpu)
    fast(there, 1.5, 2)
    sg.manual_seed(3)
    with monkeypatch.context() as patch:
        for name in ("wait", "read", "record"):
            patch.setattr(gpu.runtime, name, None)
        results = [fast(there, *case) for case in cases]
    sg.manual_seed(3)
    for result, case in zip(results, cases):
        close(result, noisy(x, *case).numpy(), 1e-4)


@pytest.mark.parametrize("dtype", [sg.complex64, sg.bfloat16, sg.int8], ids=str)
def test_a_number_takes_the_dtype_of_its_operand(gpu, dtype):
    fast, x = sg.compile(lambda x, factor: x * factor), sg.arange(5).astype(dtype).to_device(gpu)
    for factor in (2, -3):
        assert fast(x, factor).tolist() == [factor * n for n in range(5)]


def test_arguments_and_state_are_written_in_place(gpu):
    state, argument, x = sg.zeros(6, 5, device=gpu), sg.ones(6, 5, device=gpu), normal(6, 5)

    @sg.compile
    def accumulate(x, target):
        state.add_(cumulative(x, x))
        target.mul_(2)

    row = state[-1]
    for _ in range(3):
        accumulate(sg.asarray(x, device=gpu), argument)
    close(row, 3 * cumulative(x, x)[-1], 1e-4)
    close(argument, np.full((6, 5), 8))


def test_a_changed_weight_is_seen(gpu):
    weight, x = sg.ones(6, 5, device=gpu), normal(6, 5)
    fast = sg.compile(lambda x: cumulative(x, weight * 2))
    for value in range(6):
        weight.fill_(value)
        close(fast(sg.asarray(x, device=gpu)), cumulative(x, 2 * value), 1e-4)


def test_a_bad_index_is_reported_and_the_program_goes_on(gpu):
    table = normal(6, 5)
    there = sg.asarray(table, device=gpu)
    fast = sg.compile(lambda rows: cumulative(there[rows], 2))
    with pytest.raises(IndexError, match="9"):
        fast(sg.asarray([0, 9, 1], device=gpu)).tolist()
    close(fast(sg.asarray([0, 5, -2], device=gpu)), cumulative(table[[0, 5, -2]], 2), 1e-4)


@pytest.mark.parametrize("length", [50, 1 << 19])
def test_a_fused_chain_rounds_each_product(gpu, length):
    x, y = normal(length), normal(length, seed=1)
    difference = sg.compile(lambda x, y, product: x * y - product)
    assert not difference(*[sg.asarray(each, device=gpu) for each in (x, y, x * y)]).any()


@pytest.mark.parametrize(("name", "axis"), [("sum", None), ("mean", 0), ("max", 1)])
def test_a_chain_joins_the_reduction_after_it(gpu, name, axis):
    def function(x, y):
        return getattr(abs(x * y - 1).T, name)(axis)

    fast, arrays = sg.compile(function), (normal(40, 70), normal(70))
    inputs = [sg.asarray(x, device=gpu) for x in arrays]
    assert [node.op.name for node in fast.graph(*inputs).nodes] == ["fused_reduction"]
    close(fast(*inputs), function(*arrays))


def test_a_users_kernel_is_part_of_the_replay(gpu, replays):
    @sg.kernel
    def doubled(x, out: sg.kernel.Output):
        out.flat[sg.kernel.position()] = 2 * x.flat[sg.kernel.position()]

    x = normal(6, 5)
    close(sg.compile(lambda x: doubled(cumulative(x, x)))(sg.asarray(x, device=gpu)), 2 * cumulative(x, x), 1e-4)
    assert len(replays) == 1


def test_an_op_that_looks_at_values_runs_between_replays(gpu, replays):
    def scaled(inputs):
        return inputs[0] * inputs[0][0, 0].item()

    op, x = Op("scaled", lambda layouts: layouts[0].result(), decompose=scaled), normal(6, 5)
    del OPS[op.name]
    fast = sg.compile(lambda x: cumulative(apply(op, (cumulative(x, x),)), 1))
    for array in (x, x / 2):
        close(fast(sg.asarray(array, device=gpu)), cumulative(cumulative(array, array) * array[0, 0] ** 2, 1), 1e-4)
    assert len(replays) == 4


@pytest.mark.slow
def test_tuning_checks_each_schedule_and_keeps_the_winner(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("SINGE_CACHE", str(tmp_path))
    x, weight = normal(24, 40), normal(32, 40, seed=1)
    there = sg.asarray(weight, device=gpu)
    fast = sg.compile(lambda x: F.linear(x, there).relu(), tune_rounding=True, check=True)
    close(fast(sg.asarray(x, device=gpu)), np.maximum(x @ weight.T, 0), 1e-4)
    (winner,) = (tmp_path / "winners").iterdir()
    assert gpu.description in winner.read_text()


def trained(xp, nn, optim, model, wrap, device):
    """The losses of a few steps under a falling learning rate, and the weights after them."""
    for seed, (_, parameter) in enumerate(sorted(model.named_parameters())):
        parameter.detach().copy_(xp.asarray(0.3 * normal(*parameter.shape, seed=seed)))
    optimizer = optim.Adam(model.to(device).parameters(), lr=0.01, eps=1e-4)
    schedule = optim.lr_scheduler.ExponentialLR(optimizer, 0.5)

    @wrap
    def step(x, labels):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss

    losses = []
    for seed in range(6):
        losses.append(step(xp.asarray(normal(4, 4, 8, seed=seed), device=device), xp.arange(4, device=device) % 3))
        schedule.step()
    return [x.detach().cpu().numpy() for x in [*losses, *model.parameters(), *[x.grad for x in model.parameters()]]]


NETWORKS = {
    "mlp": lambda nn: [nn.Flatten(), nn.Linear(32, 8), nn.ReLU(), nn.Linear(8, 3)],
    "convnet": lambda nn: [nn.Conv1d(4, 8, 3, bias=False), nn.BatchNorm1d(8), nn.MaxPool1d(2), nn.Flatten()],
    "transformer": lambda nn: [nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True), nn.Flatten()],
}


@pytest.mark.parametrize(
    "name", [name if name == "mlp" else pytest.param(name, marks=pytest.mark.slow) for name in NETWORKS]
)
def test_a_whole_training_step_is_one_replay_and_agrees_with_pytorch(gpu, replays, name):
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(*NETWORKS[name](torch.nn))
    expected = trained(torch, torch.nn, torch.optim, model, lambda step: step, "cpu")
    actual = trained(sg, nn, optim, nn.Sequential(*NETWORKS[name](nn)), sg.compile, gpu)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
    assert len(replays) == 6


def test_einsum_follows_its_operands(gpu):
    arrays = normal(2, 3, 4), normal(4, 5), normal(5, 3)
    inputs = [sg.asarray(x, device=gpu) for x in arrays]
    for einsum in (sg.einsum, sg.compile(sg.einsum)):
        close(einsum("bij,jk,ki->b", *inputs), np.einsum("bij,jk,ki->b", *arrays), 1e-4)


def test_an_onnx_model_moves_as_any_module_does(gpu):
    from .graph_checks import MODEL
    from .onnx_models import loaded, runtime

    model, session = loaded(MODEL).to(gpu), runtime(MODEL)
    for seed, rows in enumerate([2, 2, 2, 3, 3]):  # interpreted, compiled, replayed, and so again for any size
        x = normal(rows, 3, seed=seed)
        result = model(x)
        assert result.device is gpu
        close(result, session.run(None, {"x": x})[0])


@pytest.mark.parametrize("wrap", [lambda function: function, sg.compile], ids=["eager", "compiled"])
def test_a_profile_has_the_devices_times(gpu, monkeypatch, wrap):
    function, x = wrap(lambda x: F.relu(x).cumsum(0)), sg.ones(6, 5, device=gpu)
    seconds, measured = gpu.runtime.seconds, []
    monkeypatch.setattr(gpu.runtime, "seconds", lambda run: measured.append(seconds(run)) or measured[-1])
    function(x)
    with sg.profile() as profile:
        result = function(x)
    close(result, np.ones((6, 5)).cumsum(0))
    assert [record.backend for record in profile.records] == [gpu.name] * 2
    assert sum(record.seconds for record in profile.records) == pytest.approx(sum(measured))
    assert min(measured) > 0
