"""Compile max and average pooling for a device. The right results are NumPy's."""

import argparse

import export
import numpy
from operators import NumpyOperators, relax_model

SHAPE = (1, 64, 56, 56)


def max_pool(operators, image):
    """Keep the largest value of each window."""
    return operators.max_pool(image, size=3, stride=2)


def avg_pool(operators, image):
    """Keep the mean of each window."""
    return operators.avg_pool(image, size=3, stride=2)


def main():
    """Write both models."""
    parser = argparse.ArgumentParser(description=__doc__)
    export.add_options(parser)
    options = parser.parse_args()
    export.check_tools(options)

    image = numpy.random.default_rng(0).standard_normal(SHAPE, dtype="float32")
    for pool in (max_pool, avg_pool):
        model = relax_model(pool, SHAPE, "float32")
        right = pool(NumpyOperators(), image)
        export.save(model, pool.__name__, options, input0=image, output0=right)


if __name__ == "__main__":
    main()
