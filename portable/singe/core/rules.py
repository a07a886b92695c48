"""How an op states its gradient: rules made of ops, each naming what it needs from the forward call.

A rule is a pair such as `("x1", lambda g, b: g * b)`. The function gets the result's gradient (a tuple
of them if the op has several results), and then one argument for each word of the string:

    x0, x1, ...   that input             x1:      the inputs from that one on, as a tuple
    y0, y1, ...   that result            call     the `Call`, with its layouts and attributes
    needed        for each input, whether its gradient is wanted

Only the tensors named are saved. A rule may leave its answer broadcast: autograd sums it to the input's
shape. It may also answer None, which stands for zeros.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .dispatch import Call
    from .tensor import Tensor

    Rule = tuple[str, Callable[..., Any]]
    Saved = dict[int, Tensor]  # by position among a call's inputs and then its results
    Backward = Callable[[Any, Saved], Sequence["Tensor | None"]]
    Gradient = Callable[[Call, tuple[bool, ...]], tuple[list[int], Backward]]  # -> what to save, and how to use it


def partials(*rules: "Rule | None") -> "Gradient":
    """One rule for each input. None, or no rule at all, says that the result does not vary with it."""

    def plan(call: "Call", needed: "tuple[bool, ...]") -> "tuple[list[int], Backward]":
        saves: "list[int]" = []
        bound = [_bind(rule, call, needed, saves) if rule and wanted else None for rule, wanted in zip(rules, needed)]
        return saves, lambda grad, saved: [partial and partial(grad, saved) for partial in bound]

    return plan


def joint(words: str, function: "Callable[..., Sequence[Tensor | None]]") -> "Gradient":
    """A single rule that answers for all the inputs at once."""

    def plan(call: "Call", needed: "tuple[bool, ...]") -> "tuple[list[int], Backward]":
        saves: "list[int]" = []
        return saves, _bind((words, function), call, needed, saves)

    return plan


def _bind(rule: "Rule", call: "Call", needed: "tuple[bool, ...]", saves: "list[int]") -> "Any":
    words, function = rule

    def fetcher(word: str) -> "Callable[[Saved], Any]":
        if word in ("call", "needed"):
            return lambda saved: call if word == "call" else needed
        first = int(word[1:].rstrip(":")) + (len(call.inputs) if word[0] == "y" else 0)
        several = word.endswith(":")
        positions = range(first, len(call.inputs) if several else first + 1)
        saves.extend([position for position in positions if position not in saves])
        if several:
            return lambda saved: tuple([saved[position] for position in positions])
        return lambda saved: saved[first]

    fetchers = [fetcher(word) for word in words.split()]
    return lambda grad, saved: function(grad, *[fetch(saved) for fetch in fetchers])
