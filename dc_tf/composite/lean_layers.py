"""Stock Keras layers computed another way, which is faster on a CPU.

Each has the variables of the layer it extends and computes the same function. A CPU's convolution kernels
fill their vector registers along the channels, so a layer with one input or output channel leaves most of
each register idle. These move neighbouring voxels into channels and expand the kernel to match.
"""

import itertools
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.composite.transformer import Tensor


def _select_taps(kernel: Tensor, axis: int, taps: np.ndarray) -> Tensor:
    """Replaces a kernel axis by the axes of `taps`, which index it. A tap beyond the kernel is zero."""
    selection = (taps[..., None] == np.arange(kernel.shape[axis])).astype("float32")
    picked = ops.tensordot(ops.cast(selection, kernel.dtype), kernel, [[taps.ndim], [axis]])
    return ops.moveaxis(picked, list(range(taps.ndim)), list(range(axis, axis + taps.ndim)))


class FirstConv3D(keras.layers.Conv3D):
    """`Conv3D(filters, 5, padding="same")` on few channels. Runs of voxels along Z become channels."""

    RUN = 2

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(filters, 5, padding="same", **kwargs)

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        _, x, y, z, channels = inputs.shape
        cell, source, target = np.ogrid[-1:2, : self.RUN, : self.RUN]
        kernel = _select_taps(kernel, 2, cell * self.RUN + source - target + 2)
        kernel = ops.reshape(ops.swapaxes(kernel, 4, 5), (5, 5, 3, self.RUN * channels, -1))
        runs = ops.reshape(inputs, (-1, x, y, z // self.RUN, self.RUN * channels))
        return ops.reshape(ops.conv(runs, kernel, padding="same"), (-1, x, y, z, self.filters))


class LastConv3DTranspose(keras.layers.Conv3DTranspose):
    """`Conv3DTranspose(1, 5, 2, padding="same")`, as a 3³ convolution with a channel per output octant."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(1, 5, 2, padding="same", **kwargs)

    def call(self, inputs: Tensor) -> Tensor:
        _, x, y, z, channels = inputs.shape
        cell, half = np.ogrid[-1:2, :2]
        kernel = ops.reshape(self.kernel, (5, 5, 5, channels))
        for axis in (2, 1, 0):
            kernel = _select_taps(kernel, axis, half - 2 * cell + 1)
        kernel = ops.reshape(ops.transpose(kernel, (0, 2, 4, 6, 1, 3, 5)), (3, 3, 3, channels, 8))
        octants = ops.reshape(ops.conv(inputs, kernel, padding="same"), (-1, x, y, z, 2, 2, 2))
        voxels = ops.transpose(octants, (0, 1, 4, 2, 5, 3, 6))
        return self.activation(ops.reshape(voxels, (-1, 2 * x, 2 * y, 2 * z, 1)) + self.bias)


class FifthDropout(keras.layers.Dropout):
    """`Dropout(0.2)` that draws one random number for four values, since drawing is most of its cost.

    The four base-5 digits of a uniform number below 5⁴ are independent, and each is zero one time in five.
    """

    _MASKS = (np.array(list(itertools.product(range(5), repeat=4))) > 0) * 1.25

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(0.2, **kwargs)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        shape = ops.shape(inputs)
        draws = keras.random.randint(
            (*shape[:-1], shape[-1] // 4), 0, len(self._MASKS), seed=self.seed_generator
        )
        return inputs * ops.reshape(ops.take(ops.cast(self._MASKS, inputs.dtype), draws, axis=0), shape)
