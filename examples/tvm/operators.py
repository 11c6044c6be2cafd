"""The operators of the image networks, twice: Relax's to compile, and NumPy's for right results.

Images have the axes batch, channel, row and column.
"""

import numpy
from numpy.lib.stride_tricks import sliding_window_view
from tvm import relax
from tvm.relax import op


class RelaxOperators:
    """Each operator adds itself to the function that a block builder has open."""

    def __init__(self, builder, dtype):
        self.emit = builder.emit
        self.dtype = dtype

    def constant(self, array):
        return relax.const(array.astype(self.dtype))

    def channels(self, x):
        return int(x.ty.shape[1])

    def add(self, x, y):
        return self.emit(op.add(x, y))

    def multiply(self, x, y):
        return self.emit(op.multiply(x, y))

    def matmul(self, x, y):
        return self.emit(op.matmul(x, y))

    def relu(self, x):
        return self.emit(op.nn.relu(x))

    def concat(self, parts):
        return self.emit(op.concat(parts, axis=1))

    def conv(self, x, weights, stride, padding, groups):
        return self.emit(op.nn.conv2d(x, weights, stride, padding, groups=groups))

    def max_pool(self, x, size, stride, padding=0, ceil=False):
        return self.emit(op.nn.max_pool2d(x, size, stride, padding, ceil_mode=ceil))

    def avg_pool(self, x, size, stride, padding=0):
        return self.emit(op.nn.avg_pool2d(x, size, stride, padding, count_include_pad=True))

    def global_pool(self, x):
        pooled = op.nn.adaptive_avg_pool2d(x, (1, 1))
        return self.emit(op.reshape(pooled, (1, self.channels(x))))


class NumpyOperators:
    """Each operator computes its result at once, in float32."""

    add = numpy.add
    multiply = numpy.multiply
    matmul = numpy.matmul

    def constant(self, array):
        return array

    def channels(self, x):
        return x.shape[1]

    def relu(self, x):
        return numpy.maximum(x, 0)

    def concat(self, parts):
        return numpy.concatenate(parts, axis=1)

    def conv(self, x, weights, stride, padding, groups):
        rows, columns = padding
        padded = numpy.pad(x, [(0, 0), (0, 0), (rows, rows), (columns, columns)])
        windows = _windows(padded, weights.shape[2:], stride)
        pairs = zip(numpy.split(windows, groups, axis=1), numpy.split(weights, groups), strict=True)
        parts = [numpy.einsum("nirckl,oikl->norc", *pair, optimize=True) for pair in pairs]
        return self.concat(parts)

    def max_pool(self, x, size, stride, padding=0, ceil=False):
        # With `ceil`, a last window that reaches over the edge counts too.
        edges = (padding, padding + (stride - 1) * ceil)
        padded = numpy.pad(x, [(0, 0), (0, 0), edges, edges], constant_values=-numpy.inf)
        return _windows(padded, (size, size), stride).max(axis=(4, 5))

    def avg_pool(self, x, size, stride, padding=0):
        edges = (padding, padding)
        padded = numpy.pad(x, [(0, 0), (0, 0), edges, edges])
        return _windows(padded, (size, size), stride).mean(axis=(4, 5))

    def global_pool(self, x):
        return x.mean(axis=(2, 3))


def relax_model(network, shape, dtype):
    """Build the Relax module whose `main` is `network(operators, image)`."""
    builder = relax.BlockBuilder()
    image = relax.Var("image", relax.TensorType(shape, dtype))
    with builder.function("main", [image]):
        with builder.dataflow():
            result = builder.emit_output(network(RelaxOperators(builder, dtype), image))
        builder.emit_func_output(result)
    return builder.get()


def _windows(x, size, stride):
    return sliding_window_view(x, size, axis=(2, 3))[:, :, ::stride, ::stride]
