"""The baseline: the `paper` architecture in stock float32 Keras layers, with the gather resampler.

It does the work of the `paper` preset in the plainest way, on one device, and is only ever timed.
"""

import itertools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from dc_tf.kernels import Tensor
from dc_tf.paper.transformer import voxel_centres
from dc_tf.parts.losses import partition_of_identity_loss
from dc_tf.parts.paper_networks import CODE_SIZE

PARTS, GRID = 4, (32, 32, 32)


def stock_encoder(resolution: int) -> keras.Sequential:
    steps = [keras.Input((resolution,) * 3), layers.Reshape((resolution,) * 3 + (1,))]
    for sizes in (16, 5, 1), (32, 5, 2), (64, 5, 2), (128, 3, 2), (256, 3, 2):
        steps += [layers.Conv3D(*sizes, "same", activation="relu"), layers.BatchNormalization()]
    return keras.Sequential([*steps, layers.Flatten(), layers.Dense(CODE_SIZE)])


def stock_decoder(resolution: int) -> keras.Sequential:
    side = resolution // 16
    steps = [keras.Input((CODE_SIZE,)), layers.Dense(side**3 * 256, "relu")]
    steps += [layers.Reshape((side, side, side, 256))]
    for sizes in (128, 3, 2), (64, 3, 2), (32, 5, 2), (16, 5, 1), (1, 5, 2):
        convolution = layers.Conv3DTranspose(*sizes, "same", activation="relu" if sizes[0] > 1 else None)
        steps += [layers.BatchNormalization(), layers.Dropout(0.2), convolution]
    return keras.Sequential([*steps, layers.Reshape((resolution,) * 3)])


def stock_localiser() -> keras.Model:
    def dense(units: int, features: Tensor) -> Tensor:
        return layers.Dropout(0.3)(layers.Dense(units, "relu")(features))

    parts, code = keras.Input((PARTS, *GRID)), keras.Input((CODE_SIZE,))
    joined = layers.concatenate([dense(256, dense(256, layers.Flatten()(parts))), dense(128, code)])
    offsets = layers.Dense(12 * PARTS)(dense(128, joined))
    return keras.Model([parts, code], layers.Reshape((PARTS, 3, 4))(offsets) + np.eye(3, 4, dtype="float32"))


def gather_resample(volumes: Tensor, transforms: Tensor) -> Tensor:
    """Trilinear resampling as it is usually written: a weighted sum of eight gathers."""
    size = GRID[0]
    points = np.stack([*np.meshgrid(*map(voxel_centres, GRID), indexing="ij"), np.ones(GRID)]).reshape(4, -1)
    positions = (tf.matmul(transforms, points.astype("float32")) + 0.5) * size - 0.5
    neighbours = []
    for position, stride in zip(tf.unstack(positions, axis=1), (size * size, size, 1), strict=True):
        below = tf.floor(position)
        pair = []
        for index, weight in (below, below + 1 - position), (below + 1, position - below):
            inside = tf.clip_by_value(index, 0, size - 1)
            pair.append((tf.cast(inside, "int32") * stride, weight * tf.cast(inside == index, "float32")))
        neighbours.append(pair)
    flat, first = tf.reshape(volumes, (-1,)), tf.range(tf.shape(volumes)[0])[:, None] * size**3
    corners = itertools.product(*neighbours)
    return tf.add_n([tf.gather(flat, first + i + j + k) * (u * v * w) for (i, u), (j, v), (k, w) in corners])


class Baseline:
    def __init__(self) -> None:
        self.encoder, self.decoder, self.localiser = stock_encoder(32), stock_decoder(32), stock_localiser()
        self.projections = keras.Variable("glorot_uniform", (PARTS, CODE_SIZE, CODE_SIZE), "float32")

    def decompose(self, voxels: Tensor, training: bool) -> Tensor:
        return ops.einsum("bi,kio->bko", self.encoder(voxels, training=training), self.projections)

    def decode(self, codes: Tensor, training: bool) -> Tensor:
        logits = self.decoder(ops.reshape(codes, (-1, CODE_SIZE)), training=training)
        return ops.reshape(logits, (-1, PARTS, *GRID))

    def place(self, logits: Tensor, codes: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        parts = ops.sigmoid(logits)
        transforms = self.localiser([parts, ops.sum(codes, axis=1)], training=training)
        placed = gather_resample(ops.reshape(parts, (-1, *GRID)), ops.reshape(transforms, (-1, 3, 4)))
        return ops.reshape(placed, (-1, PARTS, *GRID)), transforms

    def reconstruct(self, voxels: Tensor) -> Tensor:
        codes = self.decompose(voxels, False)
        placed, _ = self.place(self.decode(codes, False), codes, False)
        return ops.where(ops.max(placed, axis=1) > 0.5, ops.argmax(placed, axis=1) + 1, 0)

    def loss(self, labels: Tensor, cycle: bool) -> Tensor:
        """Equation 2. Its targets have the real ones' shapes, which is all that the timing depends on."""
        parts = ops.one_hot(labels - 1, PARTS, axis=1)
        voxels = ops.sum(parts, axis=1)
        codes = self.decompose(voxels, True)
        logits = self.decode(codes, True)
        loss = partition_of_identity_loss(self.projections.value)
        loss += ops.mean(ops.binary_crossentropy(parts, logits, from_logits=True))
        if not cycle:
            return loss
        mixed, _ = self.place(_mix(logits, 1), _mix(codes, 1), True)
        codes = _mix(self.decompose(ops.max(mixed, axis=1), True), -1)
        placed, transforms = self.place(self.decode(codes, True), codes, True)
        loss += ops.mean(ops.square(transforms - ops.eye(3, 4)))
        return loss + ops.mean(ops.binary_crossentropy(voxels, ops.max(placed, axis=1)))

    def training_step(self, cycle: bool) -> Callable[[Tensor], Tensor]:
        weights = [*self.encoder.trainable_weights, self.projections, *self.decoder.trainable_weights]
        weights += self.localiser.trainable_weights if cycle else []
        optimiser = keras.optimizers.Adam(1e-4)
        optimiser.build(weights)

        @tf.function(autograph=False)
        def step(labels: Tensor) -> Tensor:
            with tf.GradientTape() as tape:
                loss = self.loss(labels, cycle)
            optimiser.apply(tape.gradient(loss, weights), weights)
            return loss

        return step


def _mix(parts: Tensor, direction: int) -> Tensor:
    """Moves part k of each shape k places along the batch."""
    return ops.stack([ops.roll(parts[:, k], direction * k, axis=0) for k in range(PARTS)], axis=1)
