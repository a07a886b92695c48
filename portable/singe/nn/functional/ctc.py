"""Connectionist temporal classification, by the forward-backward algorithm over the whole batch at once.

The states of a sample are its labels with a blank before, between and after them. Frames past the end of an
input can only be the last blank, so every path runs from the first state to the last over the same frames.
"""

import math

from ...core.arguments import check_kind, integer, integers, tensor_of
from ...core.dispatch import Op, apply
from ...core.dtypes import FLOAT, int64
from ...core.rules import partials
from ...ops.assembly import concat, stack
from ...ops.creation import asarray, full, full_like, iota
from ...ops.elementwise import exp, logaddexp, maximum, where
from ...ops.gathering import along_pattern, gather_at, index_of, take
from ...ops.statistics import wide
from .losses import reduced, reduction_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.arguments import Ints
    from ...core.dispatch import Tensors
    from ...core.strides import Shape
    from ...core.tensor import Tensor

_NAME = "ctc_loss"
_NEVER = -1e30  # stands for log(0), and unlike -inf can be subtracted from itself


def _shifted(states: "Tensor", by: int, fill: float) -> "Tensor":
    """Each state's predecessor at that distance."""
    edge = full((states.shape[0], by), fill, dtype=states.dtype, device=states.device)
    return concat([edge, states], 1).narrow(1, 0, states.shape[1])


def _recursion(inputs: "Tensors") -> "Tensor":
    emissions, tolls, scores = inputs
    frames = []
    for frame in range(emissions.shape[0] + 1):
        skipping = _shifted(scores, 2, _NEVER) + tolls
        frames.append(logaddexp(logaddexp(scores, _shifted(scores, 1, _NEVER)), skipping))
        if frame < emissions.shape[0]:
            scores = frames[-1] + emissions[frame]
    return stack(frames)


# Inputs: the emissions, what is added for skipping the state before each, and the scores before the first frame.
CTC_ARRIVALS = Op(
    "ctc_arrivals",
    lambda layouts: layouts[0].result((layouts[0].shape[0] + 1,) + layouts[0].shape[1:]),
    decompose=_recursion,
)


def _arrivals(emissions: "Tensor", symbols: "Tensor", start: "Tensor") -> "Tensor":
    """The log-probability of entering each state at each frame, and at one more, from the state marked in `start`."""
    may_skip = symbols != _shifted(symbols, 2, -1)  # only a blank between different labels can be left out
    never = full((), _NEVER, dtype=emissions.dtype, device=emissions.device)
    return apply(CTC_ARRIVALS, (emissions, where(may_skip, 0, never), where(start, 0, never)))


def _forward(emissions: "Tensor", symbols: "Tensor", last: "Tensor") -> "tuple[Tensor, Tensor]":
    """The arrivals at each frame, and each sample's log-likelihood."""
    first = (iota(symbols.shape[1], symbols.device) == 0).expand(symbols.shape)
    arrivals = _arrivals(emissions, symbols, first)
    return arrivals[:-1], where(last, arrivals[-1], 0).sum(1)


def _loss(inputs: "Tensors") -> "Tensor":
    likelihood = _forward(*inputs)[1]
    return where(likelihood < _NEVER / 2, math.inf, -likelihood)


def _gradient(g: "Tensor", inputs: "Tensors") -> "Tensor":
    """Minus the probability of passing through each state at each frame; zero if there is no path at all."""
    emissions, symbols, last = inputs
    before, likelihood = _forward(emissions, symbols, last)
    after = _arrivals(emissions.flip((0, 2)), symbols.flip(1), last.flip(1))[:-1].flip((0, 2))
    likelihood = likelihood.unsqueeze(1)
    return -g.unsqueeze(1) * exp(where(likelihood < _NEVER / 2, _NEVER, before + emissions + after - likelihood))


# Inputs: log-probabilities (frames, N, states), each state's symbol (N, states), and a mask of the last states.
CTC = Op(
    "ctc",
    lambda layouts: layouts[0].result(layouts[0].shape[1:2]),
    decompose=_loss,
    gradient=partials(("x0:", _gradient)),
)


def _lengths(what: str, lengths: "Tensor | Ints", batch: int, limit: int) -> "Shape":
    values = integers(_NAME, what, lengths.tolist() if hasattr(lengths, "tolist") else lengths)
    if len(values) != batch or not all(0 <= value <= limit for value in values):
        raise ValueError(f"{_NAME}: {what} must be {batch} numbers between 0 and {limit}, not {values}")
    return values


def _symbols(targets: "Tensor", counts: "Tensor", longest: int, blank: int) -> "Tensor":
    """The symbol of each state, from padded or concatenated targets."""
    batch, device = counts.shape[0], targets.device
    starts = iota(batch, device) * targets.shape[1] if targets.ndim == 2 else counts.cumsum(0) - counts
    places = iota(longest, device)
    used = places < counts.unsqueeze(1)
    labels = where(used, take(targets, where(used, starts.unsqueeze(1) + places, 0)), blank)
    if (used & (labels == blank)).any():
        raise ValueError(f"{_NAME}: the targets contain the blank, {blank}")
    pairs = stack([full_like(labels, blank), labels], 2).reshape(batch, 2 * longest)
    return concat([pairs, full((batch, 1), blank, device=device)], 1)


def ctc_loss(
    log_probs: "Tensor",
    targets: "Tensor",
    input_lengths: "Tensor | Ints",
    target_lengths: "Tensor | Ints",
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> "Tensor":
    """Minus the log-probability of the targets, summed over their alignments to `log_probs` (T, N, C) or (T, C).

    `targets` is padded to (N, S), or concatenated. The mean first divides each loss by its target's length.
    """
    check_kind(_NAME, tensor_of(_NAME, log_probs).dtype, FLOAT)
    targets, reduction = index_of(_NAME, targets), reduction_of(_NAME, reduction)
    x = wide(log_probs.unsqueeze(1) if log_probs.ndim == 2 else log_probs)
    if x.ndim != 3 or not (targets.ndim == 1 or targets.shape[:-1] == x.shape[1:2]):
        raise ValueError(f"{_NAME}: log_probs of shape {log_probs.shape} do not fit targets of shape {targets.shape}")
    (frames, batch, classes), device = x.shape, x.device
    if not 0 <= integer(_NAME, "blank", blank) < classes:
        raise IndexError(f"{_NAME}: blank {blank} is out of range for {classes} classes")
    durations = asarray(_lengths("input_lengths", input_lengths, batch, frames), dtype=int64, device=device)
    lengths = _lengths("target_lengths", target_lengths, batch, targets.shape[-1])
    if targets.ndim == 1 and log_probs.ndim == 3 and sum(lengths) != targets.size:
        raise ValueError(f"{_NAME}: target_lengths {lengths} do not add up to the {targets.size} targets")

    counts = asarray(lengths, dtype=int64, device=device)
    symbols = _symbols(targets, counts, max(lengths + (0,)), blank)
    last = iota(symbols.shape[1], device) == 2 * counts.unsqueeze(1)
    indices = symbols.unsqueeze(0)
    emissions = maximum(gather_at(x, (indices,), along_pattern(_NAME, x, indices, 2, wraps=False)), _NEVER)
    running = (iota(frames, device).unsqueeze(1) < durations).unsqueeze(2)
    losses = apply(CTC, (where(running, emissions, where(last, 0.0, _NEVER)), symbols, last))
    if zero_infinity:
        losses = where(losses == math.inf, 0, losses)
    if reduction == "mean":
        losses = losses / maximum(counts, 1)
    return reduced(losses.squeeze(0) if log_probs.ndim == 2 else losses, log_probs.dtype, reduction)
