"""The tree model's baseline: the released training step in stock float32 Keras layers and plain powers.

It does the work of the `tree-paper` preset in the plainest way, and is only ever timed.
"""

from collections.abc import Callable

import keras
import tensorflow as tf
from keras import layers, ops

from dc_tf.hierarchy import losses
from dc_tf.hierarchy.config import TREE_PRESETS
from dc_tf.hierarchy.paper_networks import FEATURES, TreeDecoder
from dc_tf.hierarchy.superquadrics import SHARPNESS, Nodes, rotation_matrices
from dc_tf.kernels import Tensor

CONFIG = TREE_PRESETS["tree-paper"]


def stock_encoder() -> keras.Model:
    def convolve(x: Tensor, filters: int, size: int, stride: int) -> Tensor:
        x = layers.Conv2D(filters, size, stride, "same", use_bias=False)(x)
        return layers.BatchNormalization(epsilon=1e-5)(x)

    images = keras.Input((CONFIG.image_size, CONFIG.image_size, 3))
    x = layers.MaxPooling2D(3, 2, "same")(ops.relu(convolve(images, 64, 7, 2)))
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = filters // x.shape[-1]
        inner = convolve(ops.relu(convolve(x, filters, 3, stride)), filters, 3, 1)
        x = ops.relu(inner + (convolve(x, filters, 1, 2) if stride == 2 else x))
    x = layers.Dense(FEATURES, "relu")(layers.GlobalAveragePooling2D()(x))
    return keras.Model(images, layers.Dense(FEATURES, "relu")(x))


def plain_logits(nodes: Nodes, points: Tensor) -> Tensor:
    offsets = points[:, None] - nodes["translations"][:, :, None]
    local = ops.einsum("bmij,bmnj->bmni", rotation_matrices(nodes["rotations"]), offsets)
    x, y, z = ops.unstack(ops.maximum(ops.abs(local), 1e-5) / nodes["sizes"][:, :, None], axis=-1)
    e1, e2 = ops.split(nodes["exponents"], 2, axis=-1)
    return SHARPNESS * (1 - ((x ** (2 / e2) + y ** (2 / e2)) ** (e2 / e1) + z ** (2 / e1)) ** e1)


def training_step() -> Callable[..., Tensor]:
    encoder, decoder = stock_encoder(), TreeDecoder(CONFIG.depth)
    weights = [*encoder.trainable_weights, *decoder.trainable_weights]
    optimiser = keras.optimizers.Adam(CONFIG.learning_rate, global_clipnorm=1.0)
    optimiser.build(weights)

    @tf.function(autograph=False)
    def step(images: Tensor, points: Tensor, inside: Tensor, sample_weights: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            nodes = decoder(encoder(ops.cast(images, "float32") / 255, training=False))
            distances, logits = (
                losses.squared_distances(nodes["centroids"], points),
                plain_logits(nodes, points),
            )
            members = losses.memberships(distances, inside)
            loss = (
                losses.structure_loss(distances, members)
                + CONFIG.w_whole * losses.whole_loss(logits, inside, sample_weights)
                + CONFIG.w_part * losses.part_loss(logits, members, sample_weights)
                + losses.proximity_loss(nodes["translations"], nodes["centroids"])
                + CONFIG.w_compatibility * losses.compatibility_loss(nodes["qualities"], logits, members)
            )
        optimiser.apply(tape.gradient(loss, weights), weights)
        return loss

    return step
