"""A model's stored tensors: which are parameters, which are constants, and the plans that are bound to them."""

from ..core.backend import CPU
from ..core.cache import remember
from ..core.compat import load
from ..nn.module import BUFFER, PARAMETER
from ..nn.parameter import Parameter
from .graph import Graph
from .plan import Constants, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.backend import Device
    from ..core.tensor import Tensor
    from ..nn.module import Module
    from .importing import Importer


class Bound:
    """A plan, the module's members that it uses, and the identities of the storages that it must not give away."""

    def __init__(self, plan: Plan, tensors: "dict[str, Tensor]", members: "dict[str, str]") -> None:
        self.plan = plan
        self.members = [tensors[name] for name in members if name in tensors]
        self.storages = {id(x.storage) for x in tensors.values()}


class Weights:
    def __init__(self, found: "Importer") -> None:
        self.graph, self.stored, self.initializers = found.graph, found.constants, found.initializers
        self.attributes: "dict[str, str]" = {}  # the names under which initializers are members
        self.plans: "dict[tuple[str, ...], Bound]" = {}  # by the initializers that inputs override

    def __getstate__(self) -> "dict[str, Any]":
        """A copy makes its own plans, since compiled programs would go on using the original's weights."""
        return dict(self.__dict__, plans={})

    def give_to(self, module: "Module", runs: bool) -> None:
        """Make members of the initializers, but for those that a plan reads once and for all."""
        constants = Constants(self.stored, self.initializers, CPU)
        tied: "dict[Any, Tensor]" = {}  # those that name the same bytes are one tensor, in a copy too
        for name in self.initializers:
            x = self.stored[name]
            x = Parameter(x, requires_grad=False) if constants.is_weight(name) else x
            self.stored[name] = tied.setdefault((id(x.storage), x.shape, x.dtype), x)
        plan = Plan(self.graph, constants) if runs else None
        for name in self.initializers:
            if name not in constants.fixed:
                # Python looks for some of its special names on the instance, as `copy` does for `__deepcopy__`.
                attribute = name + "_" if name[:2] == name[-2:] == "__" else name
                while hasattr(module, attribute):
                    attribute += "_"
                self.attributes[name] = attribute
                trained = constants.is_weight(name) and name not in constants.frozen
                module._assign(PARAMETER if trained else BUFFER, attribute, self.stored[name])
        if plan:
            self.plans[()] = Bound(plan, self.stored, self.attributes)
        for name in self.attributes:
            del self.stored[name]  # or it would outlive a member that replaces it, and be pickled too

    def current(self, module: "Module", name: str) -> "Tensor":
        x: "Tensor" = getattr(module, self.attributes[name]) if name in self.attributes else self.stored[name]
        return x

    def bind(self, module: "Module", overridden: "tuple[str, ...]", device: "Device") -> Bound:
        graph = Graph(self.graph.inputs + list(overridden), self.graph.nodes, self.graph.outputs)
        names = set(self.stored).union(self.attributes).difference(overridden)
        with load("core.interception").intercepted(None):  # the plan outlives any capture that this call is part of
            tensors = {name: self.current(module, name).to_device(device) for name in names}
            plan = Plan(graph, Constants(tensors, self.initializers, device))
        return remember(self.plans, overridden, Bound(plan, tensors, self.attributes))
