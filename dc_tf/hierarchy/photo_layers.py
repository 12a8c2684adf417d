"""The three networks of `photo_lifter.PhotoLifter`.

Each has a wide shortcut and narrow convolutions, which learns more in a CPU minute than the reverse.
"""

import keras
from keras import layers, ops

from dc_tf.hierarchy import lifter
from dc_tf.hierarchy.crops import AZIMUTHS, COMPONENTS, DETAIL
from dc_tf.kernels import Tensor
from dc_tf.parts import blocks
from dc_tf.render import lenses


def spotter(width: int, categories: int) -> keras.Model:
    """A patch -> what it shows. It knows nothing of the patch's place."""
    return keras.Sequential(
        [keras.Input((COMPONENTS,)), layers.Dense(width, "relu"), layers.Dense(1 + categories)]
    )


def seer(side: int, width: int, categories: int) -> keras.Model:
    """A crop -> features of its pixels, an overview, and numbers that guess the camera.

    The backbone knows what a patch shows, and the crop's own `details` know just where its edges run.
    """
    broad, slim, dtype = 3 * width, 3 * width // 4, keras.config.dtype_policy().compute_dtype
    components = keras.Input((side, side, COMPONENTS), dtype=dtype)
    details = keras.Input((DETAIL * side, DETAIL * side, 3), dtype=dtype)
    stretch, category = keras.Input((1,)), keras.Input((), dtype="int32")
    given = layers.Embedding(categories, broad)(category) + layers.Dense(broad)(4 * stretch)
    edges = layers.Conv2D(slim, 5, DETAIL // 2, "same", activation="relu")(details)
    x = blocks.Positioned()(blocks.pointwise(components, broad)) + ops.reshape(given, (-1, 1, 1, broad))
    x = _residual(_residual(x + layers.Conv2D(broad, 2, 2)(edges), broad // 2), broad // 2)

    anywhere = ops.mean(blocks.pointwise(x, 4 * width, activation="relu"), (1, 2))
    places = layers.Conv2D(width // 3, 3, 2, "same", use_bias=False)(blocks.pointwise(x, width))
    overview = ops.concatenate([anywhere, layers.Flatten()(blocks.activated(places)), given], axis=1)
    overview = ops.relu(layers.LayerNormalization()(layers.Dense(lifter.OVERVIEW)(overview)))
    overview = overview + layers.Dense(lifter.OVERVIEW)(layers.Dense(lifter.OVERVIEW, "relu")(overview))
    camera = [
        layers.Dense(count, kernel_initializer="zeros", dtype="float32")(overview)
        for count in (len(AZIMUTHS), lenses.SIZE - 1)
    ]

    fine = _doubled(blocks.activated(_residual(x + lifter.everywhere(overview, x), broad // 2)), slim)
    guided = ops.relu(fine + blocks.pointwise(edges, slim))
    fine = fine + layers.Conv2D(slim, 3, padding="same", activation="relu")(guided)
    found = [_doubled(fine, lifter.CHANNELS), overview, layers.Concatenate(dtype="float32")(camera)]
    return keras.Model([components, details, stretch, category], found, name="seer")


def builder(width: int) -> keras.Model:
    """What the probes see, and an overview -> the solid's logits, and numbers that correct the lens."""
    seen, overview = keras.Input((*blocks.CELLS, 16 * lifter.CHANNELS)), keras.Input((lifter.OVERVIEW,))
    fine = blocks.Positioned()(blocks.activated(blocks.pointwise(seen, 2 * width, use_bias=False)))
    fine = _residual(fine + lifter.everywhere(overview, fine), width)
    coarse = blocks.coarsen(blocks.pointwise(fine, width, activation="relu"), 3 * width)
    coarse = _residual(_residual(coarse, 3 * width // 2), 3 * width // 2)
    whole = layers.Flatten()(blocks.pointwise(coarse, width // 2))
    whole = blocks.activated(layers.Dense(lifter.OVERVIEW)(whole))
    correction = layers.Dense(lenses.SIZE, kernel_initializer="zeros", dtype="float32")(whole)
    fine = _residual(fine + blocks.refine(coarse + lifter.everywhere(whole, coarse), 2 * width), width)
    logits = blocks.paint(blocks.pointwise(fine, 3 * width, activation="relu"), lifter.RESOLUTION, 1)
    return keras.Model([seen, overview], [ops.squeeze(logits, 1) - 2, correction], name="builder")


def _residual(features: Tensor, inner: int) -> Tensor:
    """Of a picture or of a folded grid. It starts as the identity."""
    hidden = blocks.pointwise(features, inner, activation="relu")
    if len(features.shape) == 4:
        hidden = blocks.activated(layers.Conv2D(inner, 3, padding="same", use_bias=False)(hidden))
    else:  # As `blocks.Conv3D` takes them.
        hidden = blocks.activated(blocks.Conv3D(inner, use_bias=False)(ops.swapaxes(hidden, 2, 3)))
        hidden = ops.swapaxes(hidden, 2, 3)
    return features + blocks.pointwise(hidden, features.shape[-1], kernel_initializer="zeros")


def _doubled(features: Tensor, channels: int) -> Tensor:
    side = features.shape[1]
    squares = ops.reshape(blocks.pointwise(features, 4 * channels), (-1, side, side, 2, 2 * channels))
    return ops.reshape(ops.transpose(squares, (0, 1, 3, 2, 4)), (-1, 2 * side, 2 * side, channels))
