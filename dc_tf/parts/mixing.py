"""Mixes parts across a batch, and puts them back (section 3.3 of the paper).

Batches are drawn at random, so a fixed pattern mixes random shapes. It works within groups of four, which
makes a step the same on any number of devices.
"""

import numpy as np
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.kernels.gradients import reordered

GROUP = 4


def mix(values: Tensor, direction: int = 1) -> Tensor:
    """For values [B,K,...]: shape i gets its part k from the shape k places on in its group."""
    parts, rest = values.shape[1], tuple(values.shape[2:])
    shapes, part = np.indices((GROUP, parts))
    sources = ((shapes + direction * part) % GROUP * parts + part).ravel()
    groups = ops.reshape(values, (-1, GROUP * parts, *rest))
    return ops.reshape(reordered(groups, sources, axis=1), (-1, parts, *rest))


def deal(values: Tensor, hands: int) -> list[Tensor]:
    """values[0::hands], values[1::hands] and so on, many times faster than by slicing."""
    return ops.unstack(ops.reshape(values, (-1, hands, *values.shape[1:])), axis=1)


def demix(values: Tensor) -> Tensor:
    """The inverse of `mix`."""
    return mix(values, direction=-1)
