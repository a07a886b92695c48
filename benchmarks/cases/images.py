"""Ops on images. Their inputs are channels-first unless the name says otherwise."""

import math

from .kinds import NETWORKS, TORCH, channels_last, derived, functional, label, op, with_gradient

TINY, IMAGE, BATCH, UNEVEN = (1, 16, 16, 16), (1, 64, 56, 56), (8, 64, 56, 56), (2, 19, 37, 53)


def on_image(name, function, shape, *others, last=False, peers=TORCH, **options):
    name = f"{name} {label(shape)}" + " channels-last" * last
    return op(name, function, channels_last(shape) if last else shape, *others, peers=peers, **options)


def conv(shape, filters, kernel, stride=1, groups=1, last=False):
    rank = len(shape) - 2
    weight = (filters, shape[1] // groups) + (kernel,) * rank
    return on_image(
        f"conv {kernel}/{stride} to {filters}" + f" in {groups} groups" * (groups > 1),
        functional(f"conv{rank}d", stride=stride, padding=kernel // 2, groups=groups),
        shape,
        weights=[weight],
        last=last,
        peers=NETWORKS,
        flops=2 * shape[0] * math.prod(weight) * math.prod(-(-side // stride) for side in shape[2:]),
    )


def transposed_conv(shape, filters, kernel, stride, last=False):
    rank = len(shape) - 2
    return on_image(
        f"transposed conv {kernel}/{stride} to {filters}",
        functional(f"conv_transpose{rank}d", stride=stride, padding=1),
        shape,
        weights=[(shape[1], filters) + (kernel,) * rank],
        last=last,
        flops=2 * math.prod(shape) * filters * kernel**rank,
    )


def deformable_in_torch(lib, height, width):
    """PyTorch has no such op. This is a padded 3x3 one, as a single `grid_sample` and a single product."""
    torch = lib.xp
    taps = torch.cartesian_prod(*[torch.arange(-1.0, 2)] * 2)[:, :, None, None]
    unmoved = taps + torch.stack(torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij"))
    scale = 2 / torch.tensor([height, width])[:, None, None]
    shift = (unmoved + 0.5) * scale - 1

    def convolve(x, offset, mask, weight):
        points = torch.addcmul(shift, offset.unflatten(1, (9, 2)), scale)
        grid = points.permute(0, 1, 3, 4, 2).flip(-1).flatten(1, 2)
        patches = lib.F.grid_sample(x, grid, align_corners=False).mul_(mask.reshape(len(x), 1, -1, width))
        return (weight.flatten(1) @ patches.view(len(x), -1, height * width)).unflatten(2, (height, width))

    return convolve


def deformable(shape, filters, last=False):
    batch, channels, *extents = shape

    def function(lib):
        if lib.name == "torch":
            return deformable_in_torch(lib, *extents)
        return lambda x, offset, mask, weight: lib.F.deform_conv2d(x, offset, weight, padding=1, mask=mask)

    return on_image(
        f"deformable conv to {filters}",
        function,
        shape,
        (batch, 18, *extents),
        (batch, 9, *extents),
        weights=[(filters, channels, 3, 3)],
        last=last,
        flops=18 * math.prod(shape) * filters,
    )


def resize(mode, shape, size, last=False, **keywords):
    name = " ".join([mode, *keywords, "to", label(size), "from"])
    return on_image(name, functional("interpolate", size, mode=mode, **keywords), shape, last=last)


def grid_sample(shape, last=False):
    grid = derived((shape[0], *shape[2:], 2), lambda x: x / 2)
    return on_image("grid sample", functional("grid_sample", align_corners=False), shape, grid, last=last)


MAX_POOL = functional("max_pool2d", 3, 2, 1)

FAMILIES = {
    "conv": [
        conv(TINY, 16, 3),
        conv(IMAGE, 64, 3),
        conv((1, 128, 28, 28), 128, 3, last=True),
        conv((1, 256, 14, 14), 256, 3),
        conv((1, 512, 7, 7), 512, 3),
        conv((1, 256, 56, 56), 64, 1),
        conv((1, 3, 224, 224), 64, 7, stride=2),
        conv(UNEVEN, 23, 5),
        conv((1, 144, 56, 56), 144, 3, groups=144),
        conv((1, 128, 28, 28), 128, 3, groups=32, last=True),
        conv((4, 80, 1000), 128, 5),
        conv((1, 16, 16, 32, 32), 32, 3),
        with_gradient(conv((8, 32, 28, 28), 64, 3)),
    ],
    "transposed conv": [
        transposed_conv(TINY, 16, 3, 1),
        transposed_conv((1, 128, 16, 16), 64, 4, 2),
        transposed_conv((4, 64, 64, 64), 32, 4, 2, last=True),
        transposed_conv(UNEVEN, 3, 3, 2),
        transposed_conv((1, 128, 500), 64, 16, 8),
    ],
    "deformable conv": [
        deformable(TINY, 16),
        deformable((1, 64, 28, 28), 64),
        deformable((2, 128, 56, 56), 128, last=True),
        deformable(UNEVEN, 23),
        with_gradient(deformable((1, 32, 28, 28), 32)),
    ],
    "pool": [
        on_image("max pool", MAX_POOL, TINY),
        on_image("max pool", MAX_POOL, IMAGE, peers=NETWORKS),
        on_image("max pool", MAX_POOL, BATCH, last=True),
        on_image("max pool indices", lambda lib: lambda x: lib.F.max_pool2d(x, 2, return_indices=True)[1], UNEVEN),
        on_image("average pool", functional("avg_pool2d", 2), IMAGE, peers=NETWORKS),
        on_image("average pool 3/1", functional("avg_pool2d", 3, 1, 1), UNEVEN, last=True),
        on_image("global pool", functional("adaptive_avg_pool2d", 1), (8, 512, 7, 7)),
        on_image("adaptive pool to 7", functional("adaptive_avg_pool2d", 7), UNEVEN),
        with_gradient(on_image("max pool", MAX_POOL, (8, 32, 28, 28))),
    ],
    "interpolate": [
        resize("nearest", TINY, (32, 32)),
        resize("nearest", IMAGE, (112, 112), last=True),
        resize("bilinear", IMAGE, (112, 112)),
        resize("bilinear", BATCH, (112, 112), last=True),
        resize("bilinear", (1, 3, 1080, 1920), (224, 224), antialias=True),
        resize("bicubic", UNEVEN, (50, 41)),
        with_gradient(resize("bilinear", (2, 32, 28, 28), (56, 56))),
        grid_sample((4, 3, 128, 128)),
        grid_sample(IMAGE, last=True),
    ],
}
