"""Convolutions, pools, resizing and sampling, on inputs whose channels come first."""

import numpy as np

from ..cases.kinds import derived
from .kinds import Extent
from .layer_kinds import BY_RANK, HALF_TOLERANCE, IMAGES, PHOTOS, SEQUENCES, VOLUMES, double, functional, half

_CHANNELS = IMAGES[1]
_MAPS = (2, _CHANNELS, Extent(7, 45), Extent(9, 51))
_CLIPS = (1, VOLUMES[1], Extent(5, 19), Extent(5, 23), Extent(7, 29))
_SOUND = (3, 1, Extent(67, 100_003))
_GREY = (2, 1, *PHOTOS[2:])
_CONVOLUTIONS = {
    "conv1d": (SEQUENCES, (19, _CHANNELS, 5), {"padding": 2}),
    "conv1d, dilated": (SEQUENCES, (19, _CHANNELS, 3), {"dilation": 4}),
    "conv1d, depthwise": ((7, 36, SEQUENCES[2]), (36, 1, 15), {"groups": 36}),
    "conv1d of one channel": (_SOUND, (1, 1, 31), {}),
    "conv2d": (_MAPS, (43, _CHANNELS, 3, 3), {"padding": 1}),
    "conv2d, pointwise": (IMAGES, (19, _CHANNELS, 1, 1), {}),
    "conv2d, strided": (PHOTOS, (19, 3, 5, 5), {"stride": 3}),
    "conv2d, dilated": (_MAPS, (43, _CHANNELS, 3, 3), {"dilation": 2, "padding": 2}),
    "conv2d in groups": ((2, 36, *_MAPS[2:]), (42, 12, 3, 3), {"groups": 3}),
    "conv2d, depthwise": ((5, 36, *IMAGES[2:]), (36, 1, 5, 5), {"groups": 36, "padding": 2}),
    "conv2d, depthwise on photos": (PHOTOS, (3, 1, 5, 5), {"groups": 3, "padding": 2}),
    "conv2d of one channel": (_GREY, (1, 1, 5, 5), {"padding": 2}),
    "conv2d float64": (double(_MAPS), double((19, _CHANNELS, 3, 3)), {}),
    "conv2d bfloat16": (half(_MAPS), half((43, _CHANNELS, 3, 3)), {"tolerance": HALF_TOLERANCE}),
    "conv3d": (_CLIPS, (19, _CLIPS[1], 3, 3, 3), {"padding": 1}),
    "conv_transpose1d": (SEQUENCES, (_CHANNELS, 19, 4), {"stride": 2}),
    "conv_transpose2d": (_MAPS, (_CHANNELS, 19, 4, 4), {"stride": 2, "padding": 1}),
    "conv_transpose2d in groups": ((2, 36, *_MAPS[2:]), (36, 7, 3, 3), {"stride": 2, "groups": 3}),
    "conv_transpose3d": (_CLIPS, (_CLIPS[1], 7, 2, 2, 2), {"stride": 2}),
}
_RESIZED = {"linear": SEQUENCES, "bilinear": IMAGES, "bicubic": _MAPS, "trilinear": VOLUMES}


def _grid(images, *points):
    return derived((images[0], *points, len(points)), np.tanh)


def _pools(rank, shape, label=""):
    return [
        *functional(f"max_pool{rank}d{label}", shape, 3, 2, 1),
        *functional(f"max_pool{rank}d{label}, halving", shape, 2),
        *functional(f"max_pool{rank}d{label}, with indices", shape, 3, 2, return_indices=True)[:1],
        *functional(f"avg_pool{rank}d{label}", shape, 3, 2, 1),
        *functional(f"adaptive_avg_pool{rank}d{label}", shape, 5),
        *functional(f"adaptive_avg_pool{rank}d{label}, to one", shape, 1),
        *functional(f"adaptive_max_pool{rank}d{label}", shape, 5),
    ]


def _sampling(label, images, grid, **options):
    return functional(f"grid_sample {label}", images, grid, learned=2, align_corners=False, tolerance=2e-3, **options)


_GROUPS = [
    *(functional(label, x, weight, learned=2, **options) for label, (x, weight, options) in _CONVOLUTIONS.items()),
    *(_pools(rank, shape) for rank, shape in BY_RANK.items()),
    _pools(2, PHOTOS, " of photos"),
    _pools(1, _SOUND, " of one channel"),
    *(
        functional(f"interpolate {mode}", shape, scale_factor=1.3, mode=mode, tolerance=2e-3)
        for mode, shape in _RESIZED.items()
    ),
    *(functional(f"interpolate nearest {rank}-D", shape, scale_factor=1.5) for rank, shape in BY_RANK.items()),
    *(functional(f"interpolate photos, {mode}", PHOTOS, [97, 101], mode=mode) for mode in ("area", "bilinear")),
    functional("interpolate, antialiased", PHOTOS, [97, 101], mode="bicubic", antialias=True),
    *(_sampling(mode, _MAPS, _grid(_MAPS, *_MAPS[2:]), mode=mode) for mode in ("bilinear", "nearest", "bicubic")),
    _sampling("of photos", PHOTOS, _grid(PHOTOS, Extent(5, 211), Extent(7, 223))),
    _sampling("with reflection", PHOTOS, _grid(PHOTOS, Extent(5, 211), Extent(7, 223)), padding_mode="reflection"),
    _sampling("3-D", _CLIPS, _grid(_CLIPS, *_CLIPS[2:])),
    functional("affine_grid", (2, 2, 3), [2, 3, 211, 223], False),
    *(
        functional(f"pad, {mode}", IMAGES, [2, 3, 1, 2], mode)
        for mode in ("constant", "reflect", "replicate", "circular")
    ),
    functional("pad 1-D, reflect", SEQUENCES, [5, 5], "reflect"),
    functional("pad 3-D, replicate", VOLUMES, [1] * 6, "replicate"),
    functional("unfold", _MAPS, 3, padding=1),
    functional("unfold into patches", PHOTOS, 7, stride=7),
    functional("fold", (2, Extent(18, 225), 45 * 51), [45, 51], 3, padding=1),
    functional("pixel_shuffle", IMAGES, 2),
    functional("pixel_unshuffle", (2, 3, Extent(6, 390), Extent(9, 429)), 3),
]
CASES = [each for group in _GROUPS for each in group]
