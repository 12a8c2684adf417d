"""The projections that split a shape's code into part codes (section 3.1 of the paper)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.kernels import Tensor


class Projections(keras.layers.Layer):
    """K linear maps without bias: a shape's code [B,n] -> its parts' codes [B,K,n].

    The code is `cells` runs of `channels` numbers, then `exact` numbers for each part. The matrices act on
    each run. The last numbers go to their own part unchanged, for they hold positions that must not blur.

    Args:
        start: the matrices' first values [K, channels, channels].
        learned: false keeps them, which is the paper's "fixed projection" ablation.
    """

    def __init__(
        self, start: np.ndarray, learned: bool, cells: int = 1, exact: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.cells, self.exact = cells, exact
        self.matrices = self.add_weight(shape=start.shape, initializer="zeros", trainable=learned)
        self.matrices.assign(start)
        self.built = True

    def call(self, code: Tensor) -> Tensor:
        parts, channels = self.matrices.shape[:2]
        size = self.cells * channels
        runs = ops.reshape(code[:, :size], (-1, 1, self.cells, channels))
        projected = ops.reshape(ops.matmul(runs, ops.swapaxes(self.matrices, 1, 2)), (-1, parts, size))
        if not self.exact:
            return projected
        owners = np.repeat(np.eye(parts, dtype="float32"), self.exact, axis=1)
        return ops.concatenate([projected, code[:, None, size:] * owners], axis=-1)


def partition(basis: np.ndarray, parts: int) -> np.ndarray:
    """The projections [K,n,n] onto K consecutive shares of the rows of an orthonormal basis [n,n]."""
    return np.stack([rows.T @ rows for rows in np.array_split(basis, parts)]).astype("float32")


def random_basis(size: int) -> np.ndarray:
    """An orthonormal basis, drawn from Keras's seed."""
    return ops.convert_to_numpy(keras.initializers.Orthogonal()((size, size), "float32"))
