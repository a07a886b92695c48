"""Operators that pick things out of their input: boxes, regions, distinct slices and n-grams."""

import math

from . import F, chosen, like, one, operator, sg, wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.tensor import Tensor
    from . import Value


@operator("NonMaxSuppression", steered=(2, 3, 4), eager=True)
def suppress(
    boxes: "Tensor",
    scores: "Tensor",
    most: "Any" = None,
    overlap: "Any" = None,
    least: "Any" = None,
    *,
    center_point_box: int = 0,
) -> "Value":
    a, b = boxes[..., :2], boxes[..., 2:]
    lows, highs = (a - b / 2, a + b / 2) if center_point_box else (sg.minimum(a, b), sg.maximum(a, b))
    areas, picked = (highs - lows).prod(-1), []
    scores = sg.where(scores > (-math.inf if least in (None, []) else one(least)), scores, -math.inf)
    for batch, kind in sg.argwhere((scores > -math.inf).any(2)).tolist():
        low, high, area, left = lows[batch], highs[batch], areas[batch], scores[batch, kind].detach().clone()
        for _ in range(one(most or 0)):
            best = left.argmax().item()
            if left[best].item() == -math.inf:
                break
            picked.append([batch, kind, best])
            shared = sg.relu(sg.minimum(high, high[best]) - sg.maximum(low, low[best])).prod(-1)
            left = sg.where(shared / (area + area[best] - shared) > one(overlap or 0.0), -math.inf, left)
            left[best] = -math.inf
    return sg.asarray(picked, dtype=sg.int64, device=boxes.device).reshape(len(picked), 3)


def _neighbours(x: "Tensor", axis: int, start: float, length: float, count: int) -> "Value":
    """For `count` evenly spread points: the elements on either side along an axis, and their weights."""
    extent, at = x.shape[axis], (sg.arange(count, dtype=x.dtype, device=x.device) + 0.5) * (length / count) + start
    held = sg.clip(at, 0, extent - 1)
    below = sg.floor(held)
    weights = sg.stack([below + 1 - held, held - below]) * ((at >= -1) & (at <= extent))
    return sg.take(x, sg.clip(sg.stack([below, below + 1]), None, extent - 1).long(), axis), weights


def _regions(x: "Tensor", pooled: "list[Tensor]", shape: "Any") -> "Value":
    empty = (0, x.shape[1]) + tuple(shape)
    return like(sg.stack(pooled) if pooled else sg.zeros(empty, device=x.device), x)


@operator("RoiAlign", eager=True, wants="opset")
def align_regions(
    x: "Tensor",
    regions: "Tensor",
    batches: "Tensor",
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    opset: int,
) -> "Value":
    centred, pooled = opset >= 16 and coordinate_transformation_mode == "half_pixel", []
    averages = chosen("mode", mode, {"avg": True, "max": False})
    for (left, top, right, bottom), batch in zip((regions * spatial_scale - 0.5 * centred).tolist(), batches.tolist()):
        height, width = [size if centred else max(size, 1) for size in (bottom - top, right - left)]
        rows, columns = [sampling_ratio or max(math.ceil(n), 1) for n in (height / output_height, width / output_width)]
        values, down = _neighbours(wide(x[batch]), 1, top, height, output_height * rows)
        values, across = _neighbours(values, 3, left, width, output_width * columns)
        terms = (values * (down[..., None, None] * across)).reshape(
            -1, 2, output_height, rows, 2, output_width, columns
        )
        pooled.append(terms.sum((1, 3, 4, 6)) / (rows * columns) if averages else terms.max((1, 3, 4, 6)))
    return _regions(x, pooled, (output_height, output_width))


@operator("MaxRoiPool", eager=True)
def pool_regions(x: "Tensor", regions: "Tensor", *, pooled_shape: "list[int]", spatial_scale: float = 1.0) -> "Value":
    pooled = []
    for batch, *corners in regions.tolist():
        left, top, right, bottom = [int(n * spatial_scale + math.copysign(0.5, n)) for n in corners]
        right, bottom = max(left, right), max(top, bottom)
        inside = x[int(batch), :, max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)]
        above, before = min(max(-top, 0), bottom + 1 - top), min(max(-left, 0), right + 1 - left)
        widths = (
            before,
            right + 1 - left - before - inside.shape[2],
            above,
            bottom + 1 - top - above - inside.shape[1],
        )
        maxima = F.adaptive_max_pool2d(F.pad(inside, widths, value=-math.inf), pooled_shape)
        pooled.append(sg.where(maxima == -math.inf, 0, maxima))
    return _regions(x, pooled, pooled_shape)


@operator("Unique", eager=True)
def unique(x: "Tensor", *, axis: "int | None" = None, sorted: int = 1) -> "Value":
    x, axis = (x.reshape(x.size), 0) if axis is None else (x, axis)
    # Slices are ranked one column at a time, each of which splits the ties that are left.
    ranks = sg.zeros(x.shape[axis], dtype=sg.int64, device=x.device)
    for column in sg.moveaxis(x, axis, -1).unsqueeze(0).flatten(0, -2):
        ranks = sg.unique_inverse(ranks * len(ranks) + sg.unique_inverse(column)[1])[1]
    _, first, inverse, counts = sg.unique_all(ranks)
    if not sorted:
        order = sg.argsort(first)
        first, inverse, counts = first[order], sg.argsort(order)[inverse], counts[order]
    return sg.take(x, first, axis), first, inverse, counts


@operator("TfIdfVectorizer")
def count_ngrams(
    x: "Tensor",
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: "list[int]",
    ngram_indexes: "list[int]",
    pool_int64s: "list[int]",
    weights: "list[float] | None" = None,
) -> "Value":
    counts, length = [], x.shape[-1]
    for n, (first, end) in enumerate(zip(ngram_counts, ngram_counts[1:] + [len(pool_int64s)]), 1):
        pool = sg.asarray(pool_int64s[first:end], dtype=sg.int64, device=x.device).reshape((end - first) // n, n)
        counts.append(sg.zeros(x.shape[:-1] + pool.shape[:1], device=x.device))
        for gap in range(1, min(max_skip_count + 1, length) + 1 if n > 1 else 2):
            if min_gram_length <= n <= max_gram_length and (n - 1) * gap < length:
                grams = sg.unfold(x, -1, (n - 1) * gap + 1)[..., None, ::gap]
                counts[-1] = counts[-1] + (grams == pool).all(-1).sum(-2)
    found, zeros = sg.concat(counts, -1), sg.zeros(x.shape[:-1] + (max(ngram_indexes) + 1,), device=x.device)
    found = sg.index_add(zeros, -1, sg.asarray(ngram_indexes, device=x.device), found)
    found = sg.clip(found, None, 1) if chosen("mode", mode, {"TF": False, "IDF": True, "TFIDF": False}) else found
    return found * sg.asarray(weights, device=x.device) if weights and mode != "TF" else found
