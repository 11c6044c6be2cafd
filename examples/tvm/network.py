"""Compile an image network, with random weights, for an Arm CPU or for an Adreno GPU with CLML.

The right result is that of the same network in float32 on this machine.
"""

import argparse
from functools import partial

import export
import numpy
from layers import Layers


def resnet(n, x, blocks, bottleneck=False):
    x = n.max_pool(n.conv(x, 64, 7, 2), padding=1)
    for stage, count in enumerate(blocks):
        for block in range(count):
            width, stride = 64 << stage, 2 if stage and not block else 1
            if bottleneck:
                y = n.conv(n.conv(n.conv(x, width, 1), width, 3, stride), 4 * width, 1, relu=False)
            else:
                y = n.conv(n.conv(x, width, 3, stride), width, 3, relu=False)
            if n.channels(x) != n.channels(y):
                x = n.conv(x, n.channels(y), 1, stride, relu=False)
            x = n.add_relu(x, y)
    return n.classify(x)


def densenet(n, x):
    x = n.max_pool(n.conv(x, 64, 7, 2), padding=1)
    for stage, count in enumerate((6, 12, 24, 16)):
        if stage:
            x = n.avg_pool(n.conv(n.norm_relu(x), n.channels(x) // 2, 1, relu=False), 2, 2)
        for _ in range(count):
            x = n.concat(x, n.conv(n.conv(n.norm_relu(x), 128, 1), 32, 3, relu=False))
    return n.classify(n.norm_relu(x))


def inception(n, x):
    def chain(x, *steps):
        for channels, kernel in steps:
            x = n.conv(x, channels, kernel)
        return x

    def pooled(x, channels):
        return n.conv(n.avg_pool(x, 3, 1, padding=1), channels, 1)

    def halve(x, channels):
        return n.conv(x, channels, 3, 2, same=False)

    def fork(x):
        return n.conv(x, 384, (1, 3)), n.conv(x, 384, (3, 1))

    wide, tall = (1, 7), (7, 1)
    x = n.max_pool(n.conv(n.conv(halve(x, 32), 32, 3, same=False), 64, 3))
    x = n.max_pool(n.conv(n.conv(x, 80, 1), 192, 3, same=False))
    for c in (32, 64, 64):
        x = n.concat(
            n.conv(x, 64, 1),
            chain(x, (48, 1), (64, 5)),
            chain(x, (64, 1), (96, 3), (96, 3)),
            pooled(x, c),
        )
    x = n.concat(halve(x, 384), halve(chain(x, (64, 1), (96, 3)), 96), n.max_pool(x))
    for c in (128, 160, 160, 192):
        once = chain(x, (c, 1), (c, wide), (192, tall))
        twice = chain(x, (c, 1), (c, tall), (c, wide), (c, tall), (192, wide))
        x = n.concat(n.conv(x, 192, 1), once, twice, pooled(x, 192))
    long = chain(x, (192, 1), (192, wide), (192, tall))
    x = n.concat(halve(n.conv(x, 192, 1), 320), halve(long, 192), n.max_pool(x))
    for _ in range(2):
        x = n.concat(
            n.conv(x, 320, 1),
            *fork(n.conv(x, 384, 1)),
            *fork(chain(x, (448, 1), (384, 3))),
            pooled(x, 192),
        )
    return n.classify(x)


def mobilenet(n, x):
    x = n.conv(x, 32, 3, 2)
    for channels in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        depth = n.channels(x)
        x = n.conv(
            n.conv(x, depth, 3, 2 if channels > max(depth, 64) else 1, groups=depth), channels, 1
        )
    return n.classify(x)


def squeezenet(n, x, first, pools):
    x = n.conv(x, *first, 2, same=False)
    for index, width in enumerate((16, 16, 32, 32, 48, 48, 64, 64)):
        x = n.conv(n.max_pool(x, ceil=True) if index in pools else x, width, 1)
        x = n.concat(n.conv(x, 4 * width, 1), n.conv(x, 4 * width, 3))
    return n.global_pool(n.conv(x, 1000, 1))


NETWORKS = {
    "resnet-18": partial(resnet, blocks=(2, 2, 2, 2)),
    "resnet-34": partial(resnet, blocks=(3, 4, 6, 3)),
    "resnet-50": partial(resnet, blocks=(3, 4, 6, 3), bottleneck=True),
    "densenet-121": densenet,
    "inception-v3": inception,
    "mobilenet-v1": mobilenet,
    "squeezenet-1.0": partial(squeezenet, first=(96, 7), pools=(0, 3, 7)),
    "squeezenet-1.1": partial(squeezenet, first=(64, 3), pools=(0, 2, 4)),
}
PRECISIONS = {"fp32": ("float32", 1e-4), "fp16": ("float16", 0.05)}
"""The type, and how far a score may be off, as a part of the largest score."""


def input_shape(name):
    return (1, 3, 299, 299) if name == "inception-v3" else (1, 3, 224, 224)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("--precision", choices=PRECISIONS, default="fp32")
    export.add_options(parser)
    options = parser.parse_args()
    export.check_tools(options)
    network, shape = NETWORKS[options.network], input_shape(options.network)
    dtype, tolerance = PRECISIONS[options.precision]
    image = numpy.random.default_rng(1).standard_normal(shape, dtype="float32")
    right = export.run_here(Layers("float32").model(network, shape), image)
    sample = {"input0": image.astype(dtype), "output0": right, "atol": tolerance * abs(right).max()}
    export.save(
        Layers(dtype).model(network, shape),
        f"{options.network}-{options.precision}",
        options,
        **sample,
    )


if __name__ == "__main__":
    main()
