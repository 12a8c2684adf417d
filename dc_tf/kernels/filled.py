"""Grids as lists of their filled voxels, which are about a tenth of all, and the only ones with labels."""

import numpy as np
from keras import ops

from dc_tf import hardware
from dc_tf.kernels import Tensor, bits
from dc_tf.kernels.gradients import gathered


class Filled:
    """The V filled voxels of bool grids [B,R,R,R], each of which can belong to one of K parts.

    Attributes:
      shapes, voxels: For each one [V], its grid and its flat index in that.
    """

    def __init__(self, grids: Tensor, parts: int) -> None:
        self._count, self._parts, self._size = ops.shape(grids)[0], parts, grids.shape[-1]
        self._volume = self._size**3
        self.shapes, self.voxels = ops.nonzero(ops.reshape(grids, (-1, self._volume)))

    def at(self, values: Tensor, order: np.ndarray | None = None) -> Tensor:
        """The rows [V,K] of values [B,R³,K]. `order` gives each voxel's row, if that is not its index."""
        rows = self.voxels if order is None else gathered(order.astype("int32"), self.voxels)
        return gathered(ops.reshape(values, (-1, self._parts)), self.shapes * self._volume + rows)

    def sizes(self, owners: Tensor) -> Tensor:
        """How many voxels each part has [B,K], given each voxel's part [V]."""
        return ops.cast(self._summed(ops.ones_like(owners), owners, 0, 1)[..., 0], "float32")

    def neighbours(self, words: Tensor, reach: int, dtype: str) -> Tensor:
        """How many of each part's voxels [V,K] lie in the cube that reaches so far from each voxel."""
        size = self._size
        band = ops.cast(np.abs(np.subtract.outer(np.arange(size), np.arange(size))) <= reach, dtype)
        counts = ops.cast(bits.unpack(words), dtype)
        for _ in range(3):  # Each product takes the last axis and puts it first, so the parts end up last.
            lines = ops.reshape(counts, (-1, self._parts * size**2, size))
            counts = ops.matmul(band[None], ops.swapaxes(lines, 1, 2))
        return self.at(counts)

    def words(self, owners: Tensor) -> Tensor:
        """The parts, as `bits.pack` would give them."""
        size, width = self._size, min(self._size, bits.WIDTH)
        x, row = (
            ops.right_shift(self.voxels, int(np.log2(size**2))),
            ops.bitwise_and(self.voxels, size**2 - 1),
        )
        word, bit = (x // width, x % width) if size > width else (0, x)
        ones = ops.ones_like(bit, hardware.integers())
        words = self._summed(
            ops.left_shift(ones, ops.cast(bit, ones.dtype)),
            owners,
            word * size**2 + row,
            self._volume // width,
        )
        return ops.reshape(words, (-1, self._parts, size // width, size, size))

    def volumes(self, values: Tensor) -> Tensor:
        """Values [V,K] as volumes [B,K,R,R,R], with zeros in the empty voxels."""
        parts = np.arange(self._parts, dtype="int32")[:, None]
        volumes = self._summed(ops.transpose(values), parts, self.voxels, self._volume)
        return ops.reshape(volumes, (-1, self._parts, *[self._size] * 3))

    def _summed(self, values: Tensor, parts: Tensor, places: Tensor, length: int) -> Tensor:
        """[B,K,length]: the sums of the values that go to each place of each part."""
        places = ops.reshape((self.shapes * self._parts + parts) * length + places, (-1,))
        sums = ops.segment_sum(ops.reshape(values, (-1,)), places, self._count * self._parts * length)
        return ops.reshape(sums, (-1, self._parts, length))
