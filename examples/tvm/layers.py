"""The layers of the image networks, with seeded random weights. Batch normalisation is taken as folded into them."""

import numpy
from tvm import relax
from tvm.relax import op


class Layers:
    def __init__(self, dtype):
        self.dtype = dtype
        self.builder = relax.BlockBuilder()
        self.random = numpy.random.default_rng(0)

    def model(self, network, shape):
        image = relax.Var("image", relax.TensorType(shape, self.dtype))
        with self.builder.function("main", [image]):
            with self.builder.dataflow():
                scores = self.builder.emit_output(network(self, image))
            self.builder.emit_func_output(scores)
        return self.builder.get()

    def conv(self, x, channels, kernel, stride=1, *, same=True, groups=1, relu=True):
        height, width = kernel if isinstance(kernel, tuple) else (kernel, kernel)
        depth = self.channels(x) // groups
        # This scale keeps the values near 1 from layer to layer, which float16 needs.
        scale = ((2 if relu else 0.25) / (depth * height * width)) ** 0.5
        padding = (height // 2, width // 2) if same else 0
        x = op.nn.conv2d(
            x,
            self._weights((channels, depth, height, width), scale),
            stride,
            padding,
            groups=groups,
        )
        x = op.add(x, self._weights((1, channels, 1, 1), 0.01))
        return self.builder.emit(op.nn.relu(x) if relu else x)

    def norm_relu(self, x):
        """Batch normalisation that follows no convolution, and so stays as a scale and a shift."""
        shape = (1, self.channels(x), 1, 1)
        scaled = op.multiply(x, self._weights(shape, 0.01, mean=1))
        return self.builder.emit(op.nn.relu(op.add(scaled, self._weights(shape, 0.01))))

    def add_relu(self, x, y):
        return self.builder.emit(op.nn.relu(op.add(x, y)))

    def max_pool(self, x, padding=0, ceil=False):
        return self.builder.emit(op.nn.max_pool2d(x, 3, 2, padding, ceil_mode=ceil))

    def avg_pool(self, x, size, stride, padding=0):
        return self.builder.emit(op.nn.avg_pool2d(x, size, stride, padding, count_include_pad=True))

    def concat(self, *parts):
        return self.builder.emit(op.concat(parts, axis=1))

    def global_pool(self, x):
        return self.builder.emit(
            op.reshape(op.nn.adaptive_avg_pool2d(x, (1, 1)), (1, self.channels(x)))
        )

    def classify(self, x):
        depth = self.channels(x)
        product = op.matmul(self.global_pool(x), self._weights((depth, 1000), depth**-0.5))
        return self.builder.emit(op.add(product, self._weights((1000,), 0.01)))

    def channels(self, x):
        return int(x.ty.shape[1])

    def _weights(self, shape, scale, mean=0):
        return relax.const(self.random.normal(mean, scale, shape).astype(self.dtype))
