"""Compile max and average pooling for an Arm CPU. The right results are NumPy's."""

import argparse

import export
import numpy
from tvm import relax

SHAPE, WINDOW, STRIDE = (1, 64, 56, 56), 3, 2
POOLS = {
    "max_pool": (relax.op.nn.max_pool2d, numpy.max),
    "avg_pool": (relax.op.nn.avg_pool2d, numpy.mean),
}


def model(pool):
    builder = relax.BlockBuilder()
    image = relax.Var("image", relax.TensorType(SHAPE, "float32"))
    with builder.function("main", [image]):
        builder.emit_func_output(builder.emit(pool(image, pool_size=WINDOW, strides=STRIDE)))
    return builder.get()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    export.add_options(parser)
    options = parser.parse_args()
    export.check_tools(options)
    image = numpy.random.default_rng(0).standard_normal(SHAPE, dtype="float32")
    windows = numpy.lib.stride_tricks.sliding_window_view(image, (WINDOW, WINDOW), axis=(2, 3))
    for name, (pool, reduce) in POOLS.items():
        right = reduce(windows[:, :, ::STRIDE, ::STRIDE], axis=(4, 5))
        export.save(model(pool), name, options, input0=image, output0=right)


if __name__ == "__main__":
    main()
