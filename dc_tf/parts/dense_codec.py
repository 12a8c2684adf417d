"""The part codec of dense layers alone, each cell of the code standing for its own block of the part.

Keeping a thin leg voxel for voxel takes wide layers and no view of the neighbours. So this codec loses
less than the one of convolutions in fast_networks.py, in fewer operations.
"""

import keras
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.parts import blocks

CODE_GRID = tuple(side // 2 for side in blocks.CELLS)


def encoder(size: int, width: int, channels: int) -> keras.Model:
    """Stretched parts [N,R,R,R] -> their encodings [N,4,4,2,c]."""
    part = keras.Input((size,) * 3, dtype=keras.config.dtype_policy().compute_dtype)
    coarse = blocks.coarsen(ops.relu(blocks.pointwise(blocks.fold(part), 2 * width)), 3 * width)
    return keras.Model(part, blocks.pointwise(_residual(coarse, 6 * width), channels), name="part_encoder")


def decoder(size: int, width: int, channels: int) -> keras.Model:
    """Cells [N,4,4,2,C] -> logits [N,1,R,R,R]."""
    cells = keras.Input((*CODE_GRID, channels))
    coarse = _residual(blocks.pointwise(cells, 3 * width), 6 * width)
    fine = _residual(blocks.refine(coarse, 2 * width), 2 * width)
    return keras.Model(cells, blocks.paint(ops.relu(fine), size, 1), name="volume_decoder")


def _residual(features: Tensor, inner: int) -> Tensor:
    """Two dense layers beside a shortcut. The block starts as the identity."""
    hidden = ops.relu(blocks.pointwise(features, inner, kernel_initializer="he_normal"))
    return features + blocks.pointwise(hidden, features.shape[-1], kernel_initializer="zeros")
