"""Networks written once, for any library that spells its layers as PyTorch does."""


def _normalized_conv(nn, channels_in, channels_out, kernel, stride=1, groups=1):
    conv = nn.Conv2d(channels_in, channels_out, kernel, stride, kernel // 2, groups=groups, bias=False)
    return conv, nn.BatchNorm2d(channels_out)


def _head(nn, channels):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)


def resnet50(nn):
    class Bottleneck(nn.Module):
        def __init__(self, channels_in, width, stride):
            super().__init__()
            self.body = nn.Sequential(
                *_normalized_conv(nn, channels_in, width, 1),
                nn.ReLU(inplace=True),
                *_normalized_conv(nn, width, width, 3, stride),
                nn.ReLU(inplace=True),
                *_normalized_conv(nn, width, 4 * width, 1),
            )
            widens = channels_in != 4 * width
            self.skip = nn.Sequential(*_normalized_conv(nn, channels_in, 4 * width, 1, stride) if widens else ())

        def forward(self, x):
            return self.body(x).add_(self.skip(x)).relu_()

    layers, channels = [*_normalized_conv(nn, 3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate((3, 4, 6, 3)):
        for index in range(depth):
            layers.append(Bottleneck(channels, 64 << stage, 2 if stage and not index else 1))
            channels = 256 << stage
    return nn.Sequential(*layers, *_head(nn, channels))


def mobilenet_v2(nn):
    def activated_conv(*sizes, **options):
        return *_normalized_conv(nn, *sizes, **options), nn.ReLU6(inplace=True)

    class InvertedResidual(nn.Module):
        def __init__(self, channels_in, channels_out, stride, expansion):
            super().__init__()
            inner = channels_in * expansion
            self.keeps_shape = stride == 1 and channels_in == channels_out
            self.body = nn.Sequential(
                *activated_conv(channels_in, inner, 1) if expansion > 1 else (),
                *activated_conv(inner, inner, 3, stride, groups=inner),
                *_normalized_conv(nn, inner, channels_out, 1),
            )

        def forward(self, x):
            return x + self.body(x) if self.keeps_shape else self.body(x)

    layers, channels = [*activated_conv(3, 32, 3, 2), InvertedResidual(32, 16, 1, expansion=1)], 16
    for width, depth, stride in (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1):
        for index in range(depth):
            layers.append(InvertedResidual(channels, width, 1 if index else stride, expansion=6))
            channels = width
    return nn.Sequential(*layers, *activated_conv(channels, 1280, 1), *_head(nn, 1280))


def vit_small(lib, width=384, heads=6, depth=12):
    """ViT-S/16, for images of 224 by 224."""
    nn, xp = lib.nn, lib.xp

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
            self.project = nn.Linear(width, width)
            self.mlp = nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            )

        def forward(self, x):
            qkv = self.qkv(x).reshape(*x.shape[:2], 3, heads, width // heads).permute(2, 0, 3, 1, 4)
            mixed = lib.F.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2])
            x = x + self.project(mixed.transpose(1, 2).reshape(x.shape))
            return x + self.mlp(x)

    class VisionTransformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.patches = nn.Conv2d(3, width, 16, 16)
            self.class_token = nn.Parameter(xp.zeros((1, 1, width)))
            self.positions = nn.Parameter(xp.zeros((1, 197, width)))
            self.blocks = nn.Sequential(*[Block() for _ in range(depth)], nn.LayerNorm(width))
            self.head = nn.Linear(width, 1000)

        def forward(self, images):
            patches = self.patches(images).flatten(2).transpose(1, 2)
            x = xp.cat([self.class_token.expand(images.shape[0], -1, -1), patches], 1) + self.positions
            return self.head(self.blocks(x)[:, 0])

    return VisionTransformer()


# The networks that are trained. Each comes with the shape of one sample.


def mlp(nn):
    return nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10)), (784,)


def convnet(nn):
    def stage(channels_in, channels_out):
        return nn.Conv2d(channels_in, channels_out, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)

    return nn.Sequential(*stage(1, 16), *stage(16, 32), nn.Flatten(), nn.Linear(32 * 7 * 7, 10)), (1, 28, 28)


def transformer(nn):
    layers = [nn.TransformerEncoderLayer(128, 4, 512, dropout=0.0, batch_first=True) for _ in range(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 128, 10)), (32, 128)
