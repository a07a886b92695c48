"""How a graph runs: which nodes are shape arithmetic for the host, and where data forces a cut between compiled parts.

An input *steers* an operator if it must be Python numbers, like the shape of a Reshape. What follows from shapes and
constants alone is computed on the host, and folds away. Any other steering value has to be read from a tensor. The
graph is cut before that read, and the numbers become arguments of the next part.
"""

from ..core.compat import load
from ..core.dtypes import INEXACT
from ..formats.decoding import Malformed, brief
from .compiling import Compiling
from .host import GROWING, OPERATORS, SMALL, Host, read
from .operators import find

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.backend import Device
    from ..core.tensor import Tensor
    from .graph import Graph, Node

    Values = dict[str, Any]

MAX_READ = 1 << 21  # numbers, in all the constants that steer and are not small

_FAULTS = (ValueError, TypeError, IndexError, NotImplementedError, MemoryError)
_FAULTS_OF_ATTRIBUTES = (ArithmeticError, AttributeError, KeyError)  # that have a wrong type or an absurd value

_TENSOR, _HOST, _NUMBERS = range(3)  # the forms in which a step takes an input


class Constants:
    """A model's stored tensors. Plans note which they have read, as `fixed`, and which are not to be trained."""

    def __init__(self, tensors: "dict[str, Tensor]", initializers: "Sequence[str]", device: "Device") -> None:
        self.tensors, self.initializers, self.device = tensors, set(initializers), device
        self.fixed: "set[str]" = set()
        self.frozen: "set[str]" = set()
        self._hosts: "dict[int, Host]" = {}  # by tensor, since each call of a function has its own name for one
        self._room = MAX_READ

    def host(self, name: str) -> Host:
        x = self.tensors[name]
        self.fixed.add(name)
        if id(x) not in self._hosts:
            self._room -= 0 if x.size <= SMALL else x.size
            if self._room < 0:
                raise Malformed(f"with {brief(name)}, the constants that steer have more than {MAX_READ} numbers")
            self._hosts[id(x)] = read(x)
        return self._hosts[id(x)]

    def is_zero(self, name: str) -> bool:
        """Whether `name` is a constant of zeros. A very large one may be sparse, and is not looked at."""
        if name not in self.tensors or self.tensors[name].size > MAX_READ:
            return False
        self.fixed.add(name)
        return not bytes(load("exchange.raw").row_major_bytes(self.tensors[name])).strip(b"\0")

    def is_small(self, name: str) -> bool:
        return name in self.tensors and self.tensors[name].size <= SMALL

    def is_weight(self, name: str) -> bool:
        """Exporters store the numbers in formulas as initializers too. Those have no axes."""
        x = self.tensors[name]
        return name in self.initializers and bool(x.dtype.kind & INEXACT and x.ndim)


class _Step:
    """A node, ready to call on tensors or on hosts. It `takes` some values as tensors, and `reads` others."""

    def __init__(self, node: "Node", from_host: bool, constants: Constants) -> None:
        operator = find(node.kind)
        self.node, self.on_host = node, from_host or operator.measures  # where its results go
        self.inner = {key: Plan(graph, constants) for key, graph in node.graphs.items()}
        self.run = (from_host and OPERATORS.get(node.kind)) or operator.run
        self.eager = operator.eager or not all(plan.is_whole for plan in self.inner.values())
        facts = {"opset": node.opset, "outputs": _count(node.outputs), "device": constants.device}
        self.attrs = {name: value for name, value in node.attrs.items() if name not in operator.only}
        self.attrs.update({name: facts[name] for name in operator.wants.split()})
        self.inputs: "list[tuple[str, int]]" = []
        self.spent: "list[str]" = []  # tensors that nothing needs afterwards
        for position, name in enumerate(node.inputs[: _count(node.inputs)]):
            form = _HOST if from_host or position in operator.typed else _TENSOR
            scalar = name in constants.tensors and not constants.tensors[name].ndim
            if position in operator.steered or (position in operator.literal and scalar and not from_host):
                form = _NUMBERS
            if position in operator.frozen:
                constants.frozen.add(name)
            self.inputs.append((name, form if name else _TENSOR))
        self.takes = [name for name, form in self.inputs if name and form == _TENSOR]
        self.reads = [name for name, form in self.inputs if form != _TENSOR]
        for plan in self.inner.values():
            self.takes += plan.takes + (plan.reads if self.eager else [])
            self.reads += [] if self.eager else plan.reads

    def __call__(self, tensors: "Values", hosts: "Values", compiled: bool) -> None:
        node, attrs = self.node, self.attrs
        inputs = [
            tensors[name] if form == _TENSOR else hosts[name] if form == _HOST else hosts[name].tolist()
            for name, form in self.inputs
        ]
        if self.inner:
            attrs = dict(attrs)
            attrs.update({key: _Body(plan, tensors, hosts, compiled) for key, plan in self.inner.items()})
        try:
            results = self.run(*inputs, **attrs)
        except _FAULTS + _FAULTS_OF_ATTRIBUTES as error:
            kind = type(error) if isinstance(error, _FAULTS) else ValueError
            raise kind(f"{node.kind} node {node.name or node.outputs[0]!r}: {error}")
        results = results if type(results) is tuple else (results,)
        if any(node.outputs[len(results) :]):
            raise NotImplementedError(f"{node.kind} node {node.name!r}: only {len(results)} outputs are supported")
        for name, result in zip(node.outputs, results):
            if name:
                (hosts if self.on_host else tensors)[name] = result


def _count(names: "list[str]") -> int:
    """How many there are, without those that are left out at the end."""
    count = len(names)
    while count and not names[count - 1]:
        count -= 1
    return count


class _Part:
    """Steps that need no data but what is read before the first: a function of `takes`, steered by `reads`."""

    def __init__(self, steps: "list[_Step]", needed: "set[str]", constants: Constants) -> None:
        """`needed` names the values that are used later, and gains those that this part uses."""
        self.steps, self.device, self.eager = steps, constants.device, steps[0].eager
        made = {name for step in steps for name in step.node.outputs if name}
        taken = {name for step in steps for name in step.takes}
        reads = {name for step in steps for name in step.reads} - made
        self.gives = sorted(made & needed)
        self.weights = {name: constants.tensors[name] for name in taken if name in constants.tensors}
        inner = [x for step in steps for plan in step.inner.values() for x in plan.watched]
        self.watched = tuple(list(self.weights.values()) + inner)  # the weights that it uses, in subgraphs too
        self.known = {name: constants.host(name) for name in reads if name in constants.tensors}
        self.takes, self.reads = sorted(taken - made - set(self.weights)), sorted(reads - set(self.known))
        self.spent = [name for name in set(self.takes + self.reads) if name not in needed]
        needed.update(self.takes + self.reads)

        self.as_tensors = taken.union(self.gives)  # the host's results that are wanted as tensors too
        alive = set(self.gives)
        for step in reversed(steps):
            step.spent = list(set(step.takes) - alive)
            alive.update(step.takes)
        self.worthwhile = not self.eager and not all(step.on_host for step in steps)

    def interpret(self, inputs: "Sequence[Any]", steering: "Sequence[Host]", compiled: bool = False) -> "list[Any]":
        tensors: "Values" = {"": None}
        tensors.update(self.weights)
        tensors.update(zip(self.takes, inputs))
        hosts = dict(self.known)
        hosts.update(zip(self.reads, steering))
        for step in self.steps:
            step(tensors, hosts, compiled)
            for name in step.node.outputs if step.on_host else ():
                if name in self.as_tensors:
                    tensors[name] = hosts[name].tensor(self.device)
            for name in step.spent:
                del tensors[name]
        return [tensors[name] for name in self.gives]


class Plan:
    """A graph as a list of parts. Of the values in outer graphs, it `takes` some as tensors and `reads` others."""

    def __init__(self, graph: "Graph", constants: Constants) -> None:
        self.inputs, self.outputs, self.ports = graph.inputs, graph.outputs, graph.ports
        self.weights = {name: constants.tensors[name] for name in graph.outputs if name in constants.tensors}
        needed = set(graph.outputs)
        self.parts = [_Part(steps, needed, constants) for steps in reversed(_cut(_steps(graph, constants)))]
        self.parts.reverse()
        self.watched: "list[Tensor]" = list(self.weights.values()) + [x for part in self.parts for x in part.watched]
        self.compiled = [Compiling(part.interpret, part.watched) if part.worthwhile else None for part in self.parts]
        self.is_whole: bool = len(self.parts) < 2 and not any(part.eager for part in self.parts)
        outer = {name for name in graph.free if name not in constants.tensors}
        taken = graph.outputs + [name for part in self.parts for name in part.takes]
        self.takes: "list[str]" = sorted(outer.intersection(taken))
        self.reads: "list[str]" = sorted(outer & {name for part in self.parts for name in part.reads})

    def run(self, tensors: "Values", hosts: "Values", compiled: bool) -> "list[Any]":
        tensors.update(self.weights)
        for part, quicker in zip(self.parts, self.compiled):
            inputs = [tensors[name] for name in part.takes]
            steering = [hosts.get(name) or read(tensors[name]) for name in part.reads]
            for name in part.spent:
                tensors.pop(name, None)
            results = quicker(inputs, steering) if compiled and quicker else part.interpret(inputs, steering, compiled)
            tensors.update(zip(part.gives, results))
        return [tensors[name] for name in self.outputs]


class _Body:
    """A subgraph as a function of its own inputs."""

    def __init__(self, plan: Plan, tensors: "Values", hosts: "Values", compiled: bool) -> None:
        self.plan, self.ports, self.hosts, self.compiled = plan, plan.ports, hosts, compiled
        self.visible = {name: tensors[name] for name in plan.takes + plan.reads if name in tensors}

    def __call__(self, *inputs: "Any") -> "list[Any]":
        if len(inputs) != len(self.plan.inputs):
            raise ValueError(f"its subgraph takes {len(self.plan.inputs)} inputs, not {len(inputs)}")
        tensors = dict(self.visible)
        tensors.update(zip(self.plan.inputs, inputs))
        return self.plan.run(tensors, self.hosts, self.compiled)


def _steps(graph: "Graph", constants: Constants) -> "list[_Step]":
    nodes = graph.nodes
    if any(node.kind in ("ConvInteger", "DequantizeLinear", "MatMulInteger", "QLinearConv") for node in nodes):
        nodes = load("onnx.rewrites").with_integer_products(graph, constants)

    computable: "set[str]" = set()  # on the host
    for node in nodes:
        if find(node.kind).measures or (
            node.kind in OPERATORS and all(name in computable or constants.is_small(name) for name in node.uses)
        ):
            computable.update(node.outputs)

    steps: "dict[int, _Step]" = {}
    wanted: "set[str]" = set()
    for node in reversed(nodes):
        needed = node.kind in OPERATORS and any(name in wanted and name in computable for name in node.outputs)
        steps[id(node)] = _Step(node, needed, constants)
        wanted.update(steps[id(node)].reads)

    # Whatever else follows from the host's results stays there too, so that only the sizes in use become tensors.
    hosted: "set[str]" = set()  # those that cannot be large
    for node in nodes:
        step = steps[id(node)]
        if hosted.intersection(step.takes) and (step.on_host or (node.kind in OPERATORS and node.kind not in GROWING)):
            rest = [name for name in node.uses if name not in hosted]
            if all(constants.is_small(name) and not constants.is_weight(name) for name in rest):
                step = steps[id(node)] = _Step(node, True, constants)
        small = all(name in hosted or name in constants.tensors for name in node.uses) and node.kind not in GROWING
        if step.on_host and (small or find(node.kind).measures):
            hosted.update(node.outputs)
    return [steps[id(node)] for node in nodes]


def _cut(steps: "list[_Step]") -> "list[list[_Step]]":
    parts: "list[list[_Step]]" = []
    unread: "set[str]" = set()  # tensors that the current part makes
    for step in steps:
        if not parts or step.eager or parts[-1][0].eager or unread.intersection(step.reads):
            parts.append([])
            unread = set()
        parts[-1].append(step)
        if not step.on_host:
            unread.update(step.node.outputs)
    return parts
