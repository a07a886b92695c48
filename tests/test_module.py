"""What every module can do: registration, state, casting, hooks, copying, and the containers."""

import copy
import pickle
from collections import OrderedDict

import numpy as np
import pytest
import torch

import singe as sg
from singe import nn
from tests.oracles import check
from tests.twins import twins

pytestmark = pytest.mark.usefixtures("backend")


def model(library=nn):
    """One of everything: a shared layer, a tied weight, both kinds of buffer, and absent members."""
    ones = sg.ones if library is nn else torch.ones
    root = library.Module()
    root.first = library.Linear(2, 2)
    root.register_buffer("saved", ones(2))
    root.scale = library.Parameter(ones(1))
    root.register_buffer("scratch", ones(3), persistent=False)
    root.register_parameter("absent", None)
    root.body = library.Sequential(library.BatchNorm1d(2), root.first, library.Linear(2, 2, bias=False))
    root.body[2].weight = root.first.weight
    root.extras = library.ParameterList([ones(2)])
    root.heads = library.ModuleDict([("z", library.Linear(2, 1)), ("a", library.ReLU())])
    return root


def values(module):
    return {key: x.tolist() for key, x in module.state_dict().items()}


def is_computed(x):
    return x.storage.recipe is None


@pytest.mark.parametrize("method", ["named_parameters", "named_buffers", "named_modules"])
@pytest.mark.parametrize("options", [{}, {"remove_duplicate": False, "prefix": "top"}])
def test_traversal_is_in_pytorchs_order(method, options):
    ours, theirs = ([name for name, _ in getattr(module, method)(**options)] for module in twins(model))
    assert ours == theirs


def test_apply_goes_children_first():
    def visited(module):
        kinds = []
        module.apply(lambda part: kinds.append(type(part).__name__))
        return kinds

    assert visited(model()) == visited(model(torch.nn))


def test_members_are_plain_attributes_found_by_path():
    root = model()
    assert vars(root)["scale"] is root.get_parameter("scale")
    assert root.get_submodule("heads.z") is root.heads["z"]
    assert root.get_buffer("body.0.running_var").tolist() == [1, 1]
    with pytest.raises(AttributeError, match="Sequential has no module '7'"):
        root.get_parameter("body.7.weight")


def test_reassigning_and_deleting():
    root = model()
    root.saved = sg.zeros(1)
    root.absent = nn.Parameter(sg.ones(1))
    root.scale = nn.ReLU()
    root.body = None
    root.plain = sg.ones(1)
    del root.first, root.heads, root.extras
    assert values(root) == {"absent": [1], "saved": [0]}
    assert [name for name, _ in root.named_children()] == ["scale"]


def test_bad_registration():
    class Hasty(nn.Module):
        def __init__(self):
            self.layer = nn.ReLU()

    root = model()
    with pytest.raises(AttributeError, match=r"call super\(\).__init__\(\) before assigning 'layer'"):
        Hasty()
    with pytest.raises(TypeError, match="parameter 'scale' must be a Parameter or None, not Tensor"):
        root.scale = root.scale * 2
    with pytest.raises(TypeError, match="module '1' must be a Module"):
        nn.Sequential(nn.ReLU(), sg.relu)
    for name in ("a.b", "", "train", "scale"):
        with pytest.raises(KeyError, match=repr(name)):
            root.register_buffer(name, sg.ones(1))
    with pytest.raises(NotImplementedError, match="Module has no forward"):
        root(1)


def test_modes_and_freezing():
    root = model().eval()
    assert not any(module.training for module in root.modules())
    assert all(module.training for module in root.train().modules())
    root.first.requires_grad_(False)
    root.body(sg.asarray([[1.0, 2.0], [4.0, 3.0]])).sum().backward()
    assert [name for name, x in root.named_parameters() if x.grad is not None] == ["body.0.weight", "body.0.bias"]
    root.zero_grad(set_to_none=False)
    assert root.body[0].bias.grad.tolist() == [0, 0]
    root.zero_grad()
    assert root.body[0].bias.grad is None


def test_casting_keeps_identities_gradients_and_integers():
    root = model()
    root.first.register_buffer("alias", root.saved)
    before = list(root.parameters())
    (root.scale * 3).sum().backward()
    assert root.to("cpu", sg.float64) is root
    assert all(x is y and x.dtype is sg.float64 for x, y in zip(before, root.parameters(), strict=True))
    assert root.first.alias is root.saved
    assert (root.scratch.dtype, root.body[0].num_batches_tracked.dtype) == (sg.float64, sg.int64)
    (root.scale * 4).sum().backward()
    check(root.scale.grad, np.array([7.0]))
    with pytest.raises(TypeError, match="floating-point dtype, not"):
        root.to(sg.int32)
    with pytest.raises(ValueError, match="no device 'moon'"):
        root.to("moon")


def test_updating_through_data_keeps_the_gradient():
    x = nn.Parameter(sg.ones(2))
    (x * x).sum().backward()
    x.data -= 0.25 * x.grad
    assert (x.tolist(), x.grad.tolist(), x.is_leaf) == ([0.5, 0.5], [2, 2], True)


def test_loading_copies_into_the_same_memory():
    source, target = model(), model()
    live = target.state_dict()
    assert list(target.load_state_dict(source.state_dict())) == [[], []]
    expected = values(source)
    source.first.weight.data.zero_()
    assert values(target) == expected == {key: x.tolist() for key, x in live.items()}


def test_loading_casts_and_takes_other_libraries_arrays():
    layer, theirs = nn.Linear(2, 1), torch.nn.Linear(2, 1).double()
    layer.load_state_dict({"weight": theirs.state_dict()["weight"], "bias": np.array([3])})
    check(layer.weight, theirs.weight.float())
    check(layer.bias, np.array([3], "float32"))


def test_loading_a_modules_own_tensors_in_another_order():
    pair = nn.ParameterList([sg.zeros(1), sg.ones(1)])
    pair.load_state_dict({"0": pair[1], "1": pair[0]})
    assert values(pair) == {"0": [1], "1": [0]}


@pytest.mark.parametrize("assign", [False, True])
def test_a_failed_load_lists_every_fault_and_changes_nothing(assign):
    root, state = model(), model().state_dict()
    before = values(root)
    del state["scale"], state["saved"]
    state |= {"stray": sg.ones(1), "heads.z.bias": sg.ones(3), "extras.0": "text", "first.bias": sg.ones(2) * 1j}
    with pytest.raises(RuntimeError) as caught:
        root.load_state_dict(state, assign=assign)
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "missing keys: scale, saved",
        "unexpected keys: stray",
        "first.bias: expected real numbers, not complex64",
        "extras.0: expected a tensor, not str",
        "heads.z.bias: expected shape (1,), not (3,)",
    ]
    assert values(root) == before


def test_lenient_loading_reports_keys_but_still_checks_shapes():
    layer = nn.BatchNorm1d(1)
    report = layer.load_state_dict({"bias": sg.ones(1), "stray": sg.ones(1)}, strict=False)
    assert (report.missing_keys, report.unexpected_keys) == (["weight", "running_mean", "running_var"], ["stray"])
    assert layer.bias.tolist() == [1]
    with pytest.raises(RuntimeError, match="bias: expected shape"):
        layer.load_state_dict({"bias": sg.ones(())}, strict=False)


def test_assigning_adopts_memory_and_dtype():
    layer, state = nn.Linear(2, 1), {"weight": sg.ones(1, 2, dtype=sg.float16), "bias": sg.ones(1)}
    weight = layer.weight
    layer.load_state_dict(state, assign=True)
    assert layer.weight is weight
    assert (weight.storage, weight.dtype, weight.requires_grad) == (state["weight"].storage, sg.float16, True)
    with pytest.raises(RuntimeError, match=r"bias: .* cannot become int64"):
        layer.load_state_dict(state | {"bias": sg.asarray([1])}, assign=True)


def test_assigning_copies_memory_that_training_could_not_own():
    outside = np.ones(2, "float32")
    sources = [sg.asarray(outside), sg.frombuffer(outside.tobytes(), dtype=sg.float32), sg.ones(1).expand(2)]
    holder = nn.ParameterList([sg.zeros(2) for _ in sources])
    holder.load_state_dict({str(index): x for index, x in enumerate(sources)}, assign=True)
    outside[:] = 9
    assert [x.data.add_(1).tolist() for x in holder] == [[2, 2]] * 3


def test_first_values_wait_until_they_are_read():
    huge = nn.Sequential(nn.Embedding(10**6, 10**5, 0), nn.Linear(10**5, 10**6)).half()  # 400 GB, if computed
    nn.init.xavier_normal_(huge[1].weight)
    assert "in_features=100000" in repr(huge)
    assert not any(map(is_computed, huge.state_dict().values()))


def test_loading_skips_the_first_values(monkeypatch):
    layer = nn.Linear(2, 1).double()
    monkeypatch.setattr(sg.random, "uniform", lambda *args, **kwargs: pytest.fail("drew random numbers"))
    layer.load_state_dict({"weight": sg.ones(1, 2), "bias": sg.ones(1)})
    assert layer(sg.ones(2, dtype=sg.float64)).tolist() == [3]


def test_first_values_do_not_depend_on_when_they_are_read():
    def build(eagerly):
        sg.manual_seed(5)
        layers = nn.ModuleList()
        for make in (lambda: nn.Linear(3, 2), lambda: nn.Embedding(3, 2, 1), lambda: nn.GRU(1, 1)):
            layers.append(make())
            if eagerly:
                values(layers)
        after = sg.rand(2).tolist()
        sg.manual_seed(6)
        return values(layers.half().float()), after

    assert build(True) == build(False)


def test_writing_to_part_of_a_fresh_weight_keeps_the_rest():
    layer = nn.LayerNorm(3)
    nn.init.zeros_(layer.weight[1:])
    assert layer.weight.tolist() == [1, 0, 0]


def test_hooks_run_in_order_and_can_be_removed():
    layer = nn.Identity()
    with (
        layer.register_forward_pre_hook(lambda module, args: args[0] + "a"),
        layer.register_forward_pre_hook(lambda module, args, kwargs: ((kwargs["input"],), {}), **_FIRST),
        layer.register_forward_hook(lambda module, args, output: output + "b" + args[0]),
        layer.register_forward_hook(lambda module, args, kwargs, output: None, **_FIRST),
    ):
        once = layer.register_forward_hook(lambda *_: once.remove(), prepend=True)
        assert layer(input="x") == "xabxa"
    assert layer("x") == "x"


_FIRST = {"prepend": True, "with_kwargs": True}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_copies_keep_ties_and_share_nothing(duplicate):
    root = model().eval()
    root.scale.requires_grad_(False)
    twin = duplicate(root)
    assert (values(twin), repr(twin)) == (values(root), repr(root))
    assert twin.body[2].weight is twin.first.weight
    assert isinstance(twin.scale, nn.Parameter)
    assert (twin.scale.requires_grad, twin.first.weight.requires_grad, twin.training) == (False, True, False)
    twin.scale.zero_()
    twin.more = nn.ReLU()
    assert (root.scale.tolist(), len(list(root.children()))) == ([1], 4)


def test_repr():
    assert repr(nn.Sequential(nn.Linear(2, 3, bias=False), nn.ModuleDict({"a": nn.MaxPool1d(2)}), nn.Tanh())) == (
        "Sequential(\n"
        "  (0): Linear(in_features=2, out_features=3, bias=False)\n"
        "  (1): ModuleDict(\n"
        "    (a): MaxPool1d(kernel_size=2, stride=2, padding=0, dilation=1, return_indices=False, ceil_mode=False)\n"
        "  )\n"
        "  (2): Tanh()\n"
        ")"
    )


@pytest.mark.parametrize("kind", ["Sequential", "ModuleList"])
def test_lists_behave_as_pytorchs(kind):
    def edited(library):
        layers = getattr(library, kind)().extend([library.Linear(1, size) for size in (1, 2, 3, 4)])
        layers.insert(1, library.Linear(1, 5))
        layers[-1] = library.Linear(1, 6)
        del layers[2]
        layers.append(layers.pop(0))
        layers += layers[:1]
        return [[(key, tuple(x.shape)) for key, x in part.state_dict().items()] for part in (layers, layers[1::2])]

    assert edited(nn) == edited(torch.nn)
    with pytest.raises(IndexError, match=f"{kind}: index 0 is out of range for 0 items"):
        getattr(nn, kind)()[0]


def test_sequential_follows_its_named_layers():
    layers = nn.Sequential(OrderedDict(squash=nn.Tanh(), clip=nn.ReLU()))
    layers.squash = nn.Identity()
    assert layers(sg.asarray([-1.0, 5.0])).tolist() == [0, 5]
    assert len(layers[1:].append(nn.Tanh()).append(nn.Tanh())) == 3


@pytest.mark.parametrize(("kind", "make"), [(nn.ModuleDict, nn.PReLU), (nn.ParameterDict, lambda: sg.ones(1))])
def test_dicts_keep_their_order(kind, make):
    entries = kind({"z": make(), "a": make()})
    entries.update([("m", make()), ("z", make())])
    del entries["a"]
    assert list(entries) == entries.keys() == [key.split(".")[0] for key in entries.state_dict()] == ["z", "m"]
    assert ("a" in entries, "train" in entries, entries.get("a")) == (False, False, None)
    with pytest.raises(KeyError):
        entries["training"]
