"""A second model for the training loop, with its own config, that trains in milliseconds."""

import dataclasses

import keras
import numpy as np
from keras import ops

from dc_tf.config import Stage
from dc_tf.datasets.shapes import checksum


@dataclasses.dataclass(frozen=True)
class ToyConfig:
    first_steps: int = 6
    second_steps: int = 6
    dropout: float = 0.25
    batch_size: int = 8
    learning_rate: float = 0.02
    schedule: str = "cosine"
    decay_rate: float = 0.8
    decay_steps: int = 4
    weight_decay: float = 0.05
    clip_norm: float = 0.5
    seed: int = 0
    precision: str = "float32"
    validate_every: int = 4


class Block(keras.Layer):
    """Its layers are in a list, which tf.train.Checkpoint would leave out."""

    def __init__(self, units, dropout, **kwargs):
        super().__init__(**kwargs)
        self.stack = [
            keras.layers.Dense(8, activation="tanh"),
            keras.layers.BatchNormalization(momentum=0.5, synchronized=True),
            keras.layers.Dropout(dropout),
            keras.layers.Dense(units),
        ]

    def build(self, shape):
        for layer in self.stack:
            layer.build(shape)
            shape = layer.compute_output_shape(shape)

    def call(self, x, training=False):
        for layer in self.stack:
            x = layer(x, training=training)
        return x


@keras.saving.register_keras_serializable(package="dc_tf")
class ToyNetwork(keras.Model):
    def __init__(self, dropout, **kwargs):
        super().__init__(**kwargs)
        self.dropout = dropout
        self.body, self.head = Block(3, dropout), Block(1, dropout)
        self.body.build((None, 3))
        self.head.build((None, 3))
        self.finished = self.add_weight((), "zeros", trainable=False)
        self.built = True

    def call(self, x, training=False):
        return self.head(self.body(x, training=training), training=training)

    def loss_terms(self, batch, stage, training):
        hidden = self.body(batch["x"], training=training)
        if "copy" in stage.weights:
            return {"copy": ops.mean(ops.square(ops.cast(hidden, "float32") - batch["x"]))}
        answer = ops.cast(self.head(hidden, training=training), "float32")
        return {"answer": ops.mean(ops.square(answer - batch["y"]))}

    def get_config(self):
        return {**super().get_config(), "dropout": self.dropout}


class ToyTask:
    """Learns to copy three numbers, then to add them up from the copy."""

    batch_multiple = 2

    def __init__(self, config, data_seed=0):
        self.config = config
        self.x = np.random.default_rng(data_seed).normal(size=(64, 3)).astype(np.float32)
        self.y = self.x.sum(1, keepdims=True)
        self.data_checksum = checksum(self.x)
        stages = [
            Stage("first", config.first_steps, {"copy": 2.0}, ("body",)),
            Stage("second", config.second_steps, {"answer": 1.0}, ("head",), rate_scale=0.5),
        ]
        self.stages = [stage for stage in stages if stage.steps]

    def network(self):
        return ToyNetwork(self.config.dropout)

    def batch(self, stage, size, rng):
        rows = rng.integers(len(self.x), size=size)
        return {"x": self.x[rows], "y": self.y[rows]}

    def validate(self, network):
        error = float(np.mean(np.square(ops.convert_to_numpy(network(self.x)) - self.y)))
        return {"score": -error, "error": error}

    def pictures(self, network):
        return {"grey": np.full((4, 6, 3), 128, np.uint8)}

    def finish(self, network):
        network.finished.assign(1.0)
