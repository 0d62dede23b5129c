"""RGD's 3D CNNs, each without its classifier.

Each is built from the shape of one input, a `width` (64 gives the published channels) and whether it is
`compact`: the same layers, with a smaller first kernel and less widening, for small patches on a CPU.
"""

from __future__ import annotations

from monai.networks.nets.resnet import ResNet
from torch import nn

from monai_nodule.rgd.backbones.layers import (
    IN_PLANE,
    AttentionModule,
    Inception,
    Mean,
    ResidualUnit,
    ShuffleUnit,
    Size,
    conv,
    fully_connected,
    output_width,
    pool,
)

# GoogLeNet's table 1 at a width of 64: 1x1; 3x3 reduced and full; 5x5 reduced and full; pool projection.
_INCEPTION_WIDTHS = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)

# MobileNet's blocks: the channels in units of the width, and the stride.
_MOBILENET_BLOCKS: tuple[tuple[int, Size], ...] = (
    (1, 1), (2, IN_PLANE), (2, 1), (4, 2), (4, 1), (8, 2), *((8, 1),) * 5, (16, 2), (16, 1),
)  # fmt: skip


def alexnet(shape: tuple[int, ...], width: int, compact: bool) -> nn.Module:
    """Build AlexNet (Krizhevsky et al. 2012): five convolutions, the first ones wide, and two hidden layers."""
    first = conv(shape[0], width, (3, 7, 7), IN_PLANE) if compact else conv(shape[0], width, (3, 11, 11), (1, 4, 4))
    features = nn.Sequential(
        first,
        pool(),
        conv(width, 3 * width, (3, 5, 5)),
        pool(),
        conv(3 * width, 6 * width),
        conv(6 * width, 4 * width),
        conv(4 * width, 4 * width),
        pool(),
    )
    return nn.Sequential(features, *fully_connected(output_width(features, shape), (8 if compact else 64) * width))


def vgg13(shape: tuple[int, ...], width: int, compact: bool) -> nn.Module:
    """Build VGG13 (Simonyan and Zisserman 2015): five pairs of 3 x 3 x 3 convolutions and two hidden layers."""
    layers: list[nn.Module] = []
    before, slices_halved_at = shape[0], (0, 1, 2) if compact else (2, 3, 4)
    for stage, times in enumerate((1, 2, 4, 4, 4) if compact else (1, 2, 4, 8, 8)):
        after = times * width
        layers += [conv(before, after, stride=IN_PLANE if compact and not stage else 1), conv(after, after)]
        layers.append(pool(2 if stage in slices_halved_at else IN_PLANE))
        before = after
    features = nn.Sequential(*layers)
    return nn.Sequential(features, *fully_connected(output_width(features, shape), (8 if compact else 64) * width))


def resnet34(shape: tuple[int, ...], width: int, compact: bool) -> nn.Module:
    """Build ResNet34 (He et al. 2016), as MONAI implements it."""
    return ResNet(
        block="basic",
        layers=[3, 4, 6, 3],
        block_inplanes=[times * width for times in ((2, 2, 3, 3) if compact else (1, 2, 4, 8))],
        spatial_dims=3,
        n_input_channels=shape[0],
        conv1_t_size=(3, 5, 5) if compact else (3, 7, 7),  # type: ignore[arg-type]
        conv1_t_stride=IN_PLANE,  # type: ignore[arg-type]
        feed_forward=False,
    )


def attention56(shape: tuple[int, ...], width: int, compact: bool) -> nn.Module:
    """Build Attention56 (Wang et al. 2017): three modules in which a soft mask weights a residual trunk."""
    a, b, c, d = (times * width for times in ((2, 4, 6, 8) if compact else (4, 8, 16, 32)))
    return nn.Sequential(
        conv(shape[0], width, (3, 5, 5) if compact else (3, 7, 7), IN_PLANE),
        pool(),
        ResidualUnit(width, a),
        AttentionModule(a, 3),
        ResidualUnit(a, b, 2),
        AttentionModule(b, 2),
        ResidualUnit(b, c, 2),
        AttentionModule(c, 1),
        ResidualUnit(c, d, 2),
        ResidualUnit(d, d),
        ResidualUnit(d, d),
        Mean(),
    )


def googlenet(shape: tuple[int, ...], width: int, compact: bool) -> nn.Module:
    """Build GoogLeNet (Szegedy et al. 2015): nine inception modules."""
    before = 3 * width
    stem = conv(shape[0], width, (3, 5, 5) if compact else (3, 7, 7), IN_PLANE)
    layers: list[nn.Module] = [stem, pool(2 if compact else IN_PLANE), conv(width, width, 1), conv(width, before)]
    for stage in _INCEPTION_WIDTHS:
        layers.append(pool())
        for widths in stage:
            layers.append(module := Inception(before, [max(channels * width // 64, 4) for channels in widths]))
            before = module.width
    return nn.Sequential(*layers, Mean())


def shufflenet(shape: tuple[int, ...], width: int, compact: bool) -> nn.Module:
    """Build ShuffleNet (Zhang et al. 2018): grouped 1 x 1 convolutions with a channel shuffle between them."""
    before, first = (width, 4 * width) if compact else (24 * width // 64, 200 * width // 64)
    layers: list[nn.Module] = [conv(shape[0], before, 3, IN_PLANE), pool(IN_PLANE)]
    for stage, units in enumerate((4, 8, 4)):
        for _ in range(units):
            layers.append(ShuffleUnit(before, first * 2**stage))
            before = first * 2**stage
    return nn.Sequential(*layers, Mean())


def mobilenet(shape: tuple[int, ...], width: int, compact: bool) -> nn.Module:
    """Build MobileNet (Howard et al. 2017): thirteen depthwise separable convolutions."""
    before = width if compact else width // 2
    layers: list[nn.Module] = [conv(shape[0], before, 3, IN_PLANE)]
    for times, stride in _MOBILENET_BLOCKS:
        layers += [conv(before, before, 3, stride, groups=before), conv(before, times * width, 1)]
        before = times * width
    return nn.Sequential(*layers, Mean())


BACKBONES = {
    build.__name__: build for build in (alexnet, vgg13, resnet34, attention56, googlenet, shufflenet, mobilenet)
}
