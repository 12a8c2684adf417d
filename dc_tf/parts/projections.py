"""The paper's projections, for a code that is a grid of cells and then every part's layout."""

import numpy as np
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.paper import networks
from dc_tf.parts import layout
from dc_tf.parts.fast_networks import CODE_CELLS


class Projections(networks.Projections):
    """The matrices act on each cell. A layout goes to its own part unchanged, for positions must not blur."""

    def call(self, code: Tensor) -> Tensor:
        parts, channels = self.matrices.shape[:2]
        size = CODE_CELLS * channels
        runs = ops.reshape(code[:, :size], (-1, 1, CODE_CELLS, channels))
        if self.learned:
            runs = ops.matmul(runs, ops.swapaxes(self.matrices, 1, 2))
        else:  # They are diagonal.
            runs = runs * ops.sum(self.matrices, axis=1, keepdims=True)
        projected = ops.reshape(runs, (-1, parts, size))
        owners = np.repeat(np.eye(parts, dtype="float32"), layout.SIZE, axis=1)
        return ops.concatenate([projected, code[:, None, size:] * owners], axis=-1)
