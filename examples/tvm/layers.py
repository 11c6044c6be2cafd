"""The layers of the image networks, with seeded random weights."""

import numpy


class Layers:
    """Makes layers from Relax's or NumPy's operators. Both get the same weights."""

    def __init__(self, operators):
        self.operators = operators
        self.random = numpy.random.default_rng(0)
        self.weight_count = 0

    def channels(self, x):
        """Give the number of an image's channels."""
        return self.operators.channels(x)

    def conv(self, x, channels, kernel, stride=1, *, same=True, groups=1, relu=True):
        """Convolve, and add a bias. Batch normalisation is taken as folded into both."""
        height, width = kernel if isinstance(kernel, tuple) else (kernel, kernel)
        depth = self.channels(x) // groups
        # This scale keeps the values near 1 from layer to layer, which float16 needs.
        gain = 2 if relu else 0.25
        scale = (gain / (depth * height * width)) ** 0.5
        weights = self._weights((channels, depth, height, width), scale)
        padding = (height // 2, width // 2) if same else (0, 0)
        x = self.operators.conv(x, weights, stride, padding, groups)
        x = self.operators.add(x, self._weights((1, channels, 1, 1), 0.01))
        if relu:
            x = self.operators.relu(x)
        return x

    def norm_relu(self, x):
        """Scale and shift, as a batch normalisation does that follows no convolution."""
        shape = (1, self.channels(x), 1, 1)
        scaled = self.operators.multiply(x, self._weights(shape, 0.01, mean=1))
        return self.add_relu(scaled, self._weights(shape, 0.01))

    def add_relu(self, x, y):
        """Add two images, and drop what is negative."""
        return self.operators.relu(self.operators.add(x, y))

    def max_pool(self, x, padding=0, ceil=False):
        """Halve an image's sides, keeping the largest of each 3 by 3 values."""
        return self.operators.max_pool(x, 3, 2, padding, ceil)

    def avg_pool(self, x, size, stride, padding=0):
        """Keep the mean of each window."""
        return self.operators.avg_pool(x, size, stride, padding)

    def global_pool(self, x):
        """Keep the mean of each channel."""
        return self.operators.global_pool(x)

    def concat(self, *parts):
        """Join the channels of several images."""
        return self.operators.concat(parts)

    def classify(self, x):
        """Turn an image into scores for 1,000 classes."""
        depth = self.channels(x)
        weights = self._weights((depth, 1000), depth**-0.5)
        product = self.operators.matmul(self.global_pool(x), weights)
        return self.operators.add(product, self._weights((1000,), 0.01))

    def _weights(self, shape, scale, mean=0):
        array = self.random.normal(mean, scale, shape).astype("float32")
        self.weight_count += array.size
        return self.operators.constant(array)
