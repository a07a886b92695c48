"""Ops whose gradient the user writes."""

from ..core.strides import broadcasts_to
from ..core.tensor import Tensor
from .graph import Edge, Node
from .keeper import notify
from .switch import is_grad_enabled, no_grad
from .tape import attach, detached, edge_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.layout import Layout
    from ..core.rules import Saved


class Context:
    """What `forward` leaves for `backward`. It takes any attribute, and guards tensors as if they were saved."""

    def __init__(self, needs_input_grad: "tuple[bool, ...]") -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: "tuple[Tensor | None, ...]" = ()
        self._constant_outputs: "list[int]" = []

    def save_for_backward(self, *tensors: "Tensor | None") -> None:
        """Keep tensors, which `backward` finds in `saved_tensors`."""
        for x in tensors:
            if x is not None and not isinstance(x, Tensor):
                raise TypeError(f"save_for_backward: expected tensors, not {type(x).__name__}; use an attribute")
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Give these outputs no history."""
        self._constant_outputs += map(id, outputs)


class Function:
    """An op with a gradient of its own. Subclass it with static `forward` and `backward`, and call `apply`."""

    @staticmethod
    def forward(ctx: "Any", *args: "Any") -> "Any":
        """Compute a tensor or a tuple, unrecorded."""
        raise NotImplementedError("Function: a subclass must define forward")

    @staticmethod
    def backward(ctx: "Any", *grads: "Any") -> "Any":
        """From a gradient for each output, a gradient or None for each argument of `forward`."""
        raise NotImplementedError("Function: a subclass must define backward to be differentiated")

    @classmethod
    def apply(cls, *args: "Any") -> "Any":
        """Run `forward`, and record it if any argument requires gradients."""
        recording = is_grad_enabled()
        edges = [edge_of(x) if recording and isinstance(x, Tensor) else None for x in args]
        tensors = [x for x in args if isinstance(x, Tensor)]
        guarded = [(x.storage, x.storage.version) for x, edge in zip(args, edges) if edge]
        ctx = Context(tuple([edge is not None for edge in edges]))
        with no_grad():
            result = cls.forward(ctx, *args)
            outputs = result if isinstance(result, tuple) else (result,)
            if any(storage.version != version for storage, version in guarded):
                raise RuntimeError(f"{cls.__name__}: forward changed an input that requires gradients; change a clone")
            if not guarded:
                return result
            answers = _unaliased(outputs, tensors)

        notify(cls.__name__, tensors)
        places = [place for place, y in enumerate(outputs) if isinstance(y, Tensor)]
        flowing = [outputs[p].dtype.is_floating_point and id(outputs[p]) not in ctx._constant_outputs for p in places]
        rule = _Rule(cls, ctx, edges, places, len(outputs))
        node = Node(cls.__name__, rule.backward, edges, tuple([answers[place].layout for place in places]))
        rule.take_tensors(node, list(args) + [outputs[place] for place in places])
        for index, place in enumerate(places):
            if flowing[index]:
                attach(answers[place], Edge(node, index))
        return tuple(answers) if isinstance(result, tuple) else answers[0]


def _unaliased(values: "Sequence[Any]", others: "Sequence[Tensor]") -> "list[Any]":
    """The values without history, and with tensors copied where a write to one would change another unseen."""
    taken, answers = {id(x.storage) for x in others}, []
    for x in values:
        if isinstance(x, Tensor):
            x = detached(x).clone() if id(x.storage) in taken else detached(x)
            taken.add(id(x.storage))
        answers.append(x)
    return answers


class _Rule:
    """Stands between a node and the user's `backward`, and checks what that does."""

    def __init__(
        self, function: "type[Function]", ctx: Context, edges: "list[Edge | None]", places: "list[int]", count: int
    ) -> None:
        self.function, self.name = function, function.__name__ + ".backward"
        self.edges, self.places, self.count = edges, places, count
        self.attributes = dict(ctx.__dict__)
        self.positions: "dict[str | int, int]" = {}  # by attribute's name, or by index in `saved_tensors`

    def take_tensors(self, node: Node, known: "list[Any]") -> None:
        """Move the context's tensors to the node, which guards and frees them."""
        saved = self.attributes["saved_tensors"]
        self.attributes["saved_tensors"] = [None] * len(saved)
        positions = {id(x): position for position, x in enumerate(known)}
        for key, x in list(enumerate(saved)) + list(self.attributes.items()):
            if isinstance(x, Tensor):
                if isinstance(key, str):
                    del self.attributes[key]
                self.positions[key] = positions.get(id(x), -1 - len(self.positions))
                node.save(self.positions[key], detached(x))

    def context(self, saved: "Saved") -> Context:
        ctx, tensors = Context(()), list(self.attributes["saved_tensors"])
        for name, value in self.attributes.items():
            setattr(ctx, name, value)
        for key, position in self.positions.items():
            x = saved[position]
            if position < 0 and is_grad_enabled() and x.dtype.is_floating_point:
                x = attach(detached(x), Edge(Node(self.name, self.refuse, self.edges, (x.layout,))))
            if isinstance(key, str):
                setattr(ctx, key, x)
            else:
                tensors[key] = x
        ctx.saved_tensors = tuple(tensors)
        return ctx

    def refuse(self, g: "Any", saved: "Saved") -> "Any":
        raise RuntimeError(
            f"{self.name}: cannot be differentiated, because it uses a saved tensor that is "
            "neither an input nor an output of forward"
        )

    def backward(self, g: "Any", saved: "Saved") -> "list[Tensor | None]":
        by_place = dict(zip(self.places, g if isinstance(g, tuple) else (g,)))
        # Other nodes may hold the same gradients, and the answers may become a `grad`: both are copied.
        grads = [by_place.get(place) for place in range(self.count)]
        answer = self.function.backward(self.context(saved), *[x if x is None else x.clone() for x in grads])
        answers = list(answer) if isinstance(answer, (tuple, list)) else [answer]
        if len(answers) < len(self.edges) or any(x is not None for x in answers[len(self.edges) :]):
            raise RuntimeError(f"{self.name}: returned {len(answers)} gradients for {len(self.edges)} arguments")
        return [
            self.checked(x, edge.node.results[edge.index], position).clone() if edge and x is not None else None
            for position, (x, edge) in enumerate(zip(answers, self.edges))
        ]

    def checked(self, x: "Any", layout: "Layout", position: int) -> Tensor:
        if not isinstance(x, Tensor):
            raise TypeError(f"{self.name}: gradient {position} must be a tensor or None, not {type(x).__name__}")
        if not broadcasts_to(layout.shape, x.shape):
            raise RuntimeError(f"{self.name}: gradient {position} has shape {x.shape}, and its argument {layout.shape}")
        return x
