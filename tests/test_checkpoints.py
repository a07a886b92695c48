"""A run that is saved and resumed continues bit for bit, and a failed load changes nothing."""

import inspect
import io
import math

import pytest
import safetensors.numpy

import singe as sg
from singe import nn, optim
from singe.nn import functional as F

pytestmark = pytest.mark.usefixtures("backend")


def start(seed, width=4, kind="AdamW"):
    sg.manual_seed(seed)
    model = nn.Sequential(nn.Linear(3, width), nn.BatchNorm1d(width), nn.Dropout(0.3), nn.Linear(width, 2))
    optimizer = getattr(optim, kind)(model.parameters(), lr=0.1 / 3)
    schedules = optim.lr_scheduler
    parts = [schedules.MultiStepLR(optimizer, [1, 4]), schedules.CosineAnnealingLR(optimizer, 7)]
    return {"model": model, "optimizer": optimizer, "scheduler": schedules.SequentialLR(optimizer, parts, [5])}


def train(steps, model, optimizer, scheduler):
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(sg.randn(5, 3)), sg.randint(0, 2, (5,)))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        losses.append(loss.item())
    return losses + [model.state_dict()[key].tolist() for key in sorted(model.state_dict())]


def resumes_exactly(path):
    first = start(0)
    train(3, **first)
    optim.save_checkpoint(path, extra={"epoch": 3}, **first)
    expected = train(4, **first)
    second = start(1)
    return optim.load_checkpoint(path, **second) == {"epoch": 3} and train(4, **second) == expected


def test_a_resumed_run_continues_bit_for_bit(tmp_path):
    assert resumes_exactly(tmp_path / "run.safetensors")
    assert safetensors.numpy.load_file(tmp_path / "run.safetensors")["model.0.weight"].shape == (4, 3)


@pytest.mark.parametrize("backend", ["portable"], indirect=True)
def test_so_does_one_on_micropython(micropython, tmp_path):
    source = "import singe as sg\nfrom singe import nn, optim\nfrom singe.nn import functional as F\n"
    source += "".join(map(inspect.getsource, (start, train, resumes_exactly)))
    assert micropython(source + f"print(resumes_exactly({str(tmp_path / 'run.safetensors')!r}))") == "True\n"


def test_extra_comes_back_as_it_was():
    plain = {"best": math.inf, 1: (0.1, -0.0, [None, True, 2**70]), "dict": {"tensor": "é"}, (1, 2): {}}
    file = io.BytesIO()
    optim.save_checkpoint(file, extra=[plain, {1: sg.ones(1), "1": sg.zeros(1)}])
    found, tensors = optim.load_checkpoint(io.BytesIO(file.getvalue()))
    assert repr(found) == repr(plain)
    assert (tensors[1].item(), tensors["1"].item()) == (1, 0)


def test_loading_the_model_alone_can_leave_the_generator_be(tmp_path):
    first = start(0)
    optim.save_checkpoint(tmp_path / "run", **first)
    model, before = start(1)["model"], sg.random.get_rng_state().tolist()
    optim.load_checkpoint(tmp_path / "run", model=model, random=False)
    assert model[0].weight.tolist() == first["model"][0].weight.tolist()
    assert sg.random.get_rng_state().tolist() == before


def rewritten(**changes):
    def damage(path):
        sg.save(sg.load(path), path, sg.formats.load_metadata(path) | {f"singe.{k}": v for k, v in changes.items()})

    return damage


def without(key):
    def damage(path):
        sg.save({name: x for name, x in sg.load(path).items() if name != key}, path, sg.formats.load_metadata(path))

    return damage


@pytest.mark.parametrize(
    ("options", "damage", "words"),
    [
        ({"width": 5}, lambda path: None, "its parameter has shape"),
        ({"kind": "RMSprop"}, lambda path: None, "not the state of RMSprop"),
        ({}, without("model.3.bias"), "missing keys: 3.bias"),
        ({}, without("optimizer.state.0.exp_avg"), "damaged"),
        ({}, rewritten(checkpoint="2"), "has format '2'"),
        ({}, rewritten(state="[{"), "damaged"),
        ({}, lambda path: optim.save_checkpoint(path), "no state for"),
        ({}, lambda path: sg.save({"w": sg.ones(1)}, path), "not a checkpoint"),
        ({}, lambda path: path.write_bytes(path.read_bytes()[:-9]), "load"),
    ],
)
def test_a_failed_load_changes_nothing(tmp_path, options, damage, words):
    saved = start(0)
    train(3, **saved)
    optim.save_checkpoint(tmp_path / "run", **saved)
    damage(tmp_path / "run")
    untouched = start(1, **options)
    train(1, **untouched)
    expected = train(2, **untouched)
    run = start(1, **options)
    train(1, **run)
    with pytest.raises((ValueError, RuntimeError), match=words):
        optim.load_checkpoint(tmp_path / "run", **run)
    assert train(2, **run) == expected


def test_a_failed_save_keeps_the_old_file(tmp_path):
    optim.save_checkpoint(tmp_path / "run", extra=1)
    with pytest.raises(TypeError, match=r"extra\.0 is a object"):
        optim.save_checkpoint(tmp_path / "run", extra=[object()])
    assert optim.load_checkpoint(tmp_path / "run") == 1
