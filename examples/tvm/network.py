"""Compile an image network, with random weights, for a device's CPU or GPU.

The right result is NumPy's, in float32.
"""

import argparse
from functools import partial

import export
import numpy
from layers import Layers
from operators import NumpyOperators, relax_model


def resnet(net, x, blocks, bottleneck=False):
    """Apply a ResNet that has so many blocks in each stage."""
    x = net.max_pool(net.conv(x, 64, 7, 2), padding=1)
    for stage, count in enumerate(blocks):
        width = 64 << stage
        for block in range(count):
            stride = 2 if stage > 0 and block == 0 else 1
            if bottleneck:
                y = net.conv(x, width, 1)
                y = net.conv(y, width, 3, stride)
                y = net.conv(y, 4 * width, 1, relu=False)
            else:
                y = net.conv(x, width, 3, stride)
                y = net.conv(y, width, 3, relu=False)
            if net.channels(x) != net.channels(y):
                x = net.conv(x, net.channels(y), 1, stride, relu=False)
            x = net.add_relu(x, y)
    return net.classify(x)


def densenet(net, x):
    """Apply DenseNet-121."""
    x = net.max_pool(net.conv(x, 64, 7, 2), padding=1)
    for stage, count in enumerate((6, 12, 24, 16)):
        if stage > 0:
            x = net.conv(net.norm_relu(x), net.channels(x) // 2, 1, relu=False)
            x = net.avg_pool(x, 2, 2)
        for _ in range(count):
            y = net.conv(net.norm_relu(x), 128, 1)
            x = net.concat(x, net.conv(y, 32, 3, relu=False))
    return net.classify(net.norm_relu(x))


def inception(net, x):
    """Apply Inception v3."""

    def chain(x, *steps):
        for channels, kernel in steps:
            x = net.conv(x, channels, kernel)
        return x

    def pooled(x, channels):
        return net.conv(net.avg_pool(x, 3, 1, padding=1), channels, 1)

    def halve(x, channels):
        return net.conv(x, channels, 3, 2, same=False)

    def fork(x):
        return net.conv(x, 384, (1, 3)), net.conv(x, 384, (3, 1))

    wide, tall = (1, 7), (7, 1)
    x = net.conv(halve(x, 32), 32, 3, same=False)
    x = net.max_pool(net.conv(x, 64, 3))
    x = net.conv(x, 80, 1)
    x = net.max_pool(net.conv(x, 192, 3, same=False))
    for width in (32, 64, 64):
        once = chain(x, (48, 1), (64, 5))
        twice = chain(x, (64, 1), (96, 3), (96, 3))
        x = net.concat(net.conv(x, 64, 1), once, twice, pooled(x, width))

    long = chain(x, (64, 1), (96, 3))
    x = net.concat(halve(x, 384), halve(long, 96), net.max_pool(x))
    for width in (128, 160, 160, 192):
        once = chain(x, (width, 1), (width, wide), (192, tall))
        twice = chain(x, (width, 1), (width, tall), (width, wide), (width, tall), (192, wide))
        x = net.concat(net.conv(x, 192, 1), once, twice, pooled(x, 192))

    long = chain(x, (192, 1), (192, wide), (192, tall))
    x = net.concat(halve(net.conv(x, 192, 1), 320), halve(long, 192), net.max_pool(x))
    for _ in range(2):
        once = fork(net.conv(x, 384, 1))
        twice = fork(chain(x, (448, 1), (384, 3)))
        x = net.concat(net.conv(x, 320, 1), *once, *twice, pooled(x, 192))
    return net.classify(x)


def mobilenet(net, x):
    """Apply MobileNet v1."""
    x = net.conv(x, 32, 3, 2)
    blocks = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2)]
    blocks += [(512, 1)] * 5 + [(1024, 2), (1024, 1)]
    for channels, stride in blocks:
        depth = net.channels(x)
        x = net.conv(x, depth, 3, stride, groups=depth)
        x = net.conv(x, channels, 1)
    return net.classify(x)


def squeezenet(net, x, channels, kernel, pools):
    """Apply a SqueezeNet with this first convolution, and a pooling before these blocks."""
    x = net.conv(x, channels, kernel, 2, same=False)
    for block, width in enumerate((16, 16, 32, 32, 48, 48, 64, 64)):
        if block in pools:
            x = net.max_pool(x, ceil=True)
        x = net.conv(x, width, 1)
        x = net.concat(net.conv(x, 4 * width, 1), net.conv(x, 4 * width, 3))
    return net.global_pool(net.conv(x, 1000, 1))


NETWORKS = {
    "resnet-18": partial(resnet, blocks=(2, 2, 2, 2)),
    "resnet-34": partial(resnet, blocks=(3, 4, 6, 3)),
    "resnet-50": partial(resnet, blocks=(3, 4, 6, 3), bottleneck=True),
    "densenet-121": densenet,
    "inception-v3": inception,
    "mobilenet-v1": mobilenet,
    "squeezenet-1.0": partial(squeezenet, channels=96, kernel=7, pools=(0, 3, 7)),
    "squeezenet-1.1": partial(squeezenet, channels=64, kernel=3, pools=(0, 2, 4)),
}
PRECISIONS = {"fp32": ("float32", 1e-4), "fp16": ("float16", 0.05)}
"""Each precision has a type, and how far a score may be off, as a part of the largest score."""
SMALLEST_SIDE = 75
"""Inception has no pixel left of a smaller image."""


def main():
    """Write the network that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("--precision", choices=PRECISIONS, default="fp32")
    parser.add_argument("--size", type=int, help="the image's side (default: as published)")
    export.add_options(parser)
    options = parser.parse_args()
    if options.size is not None and options.size < SMALLEST_SIDE:
        parser.error(f"--size must be at least {SMALLEST_SIDE}")
    export.check_tools(options)

    def network(operators, image):
        return NETWORKS[options.network](Layers(operators), image)

    published_side = 299 if options.network == "inception-v3" else 224
    side = options.size or published_side
    image = numpy.random.default_rng(1).standard_normal((1, 3, side, side), dtype="float32")
    right = network(NumpyOperators(), image)
    dtype, tolerance = PRECISIONS[options.precision]
    export.save(
        relax_model(network, image.shape, dtype),
        f"{options.network}-{options.precision}",
        options,
        input0=image.astype(dtype),
        output0=right,
        atol=tolerance * abs(right).max(),
    )


if __name__ == "__main__":
    main()
