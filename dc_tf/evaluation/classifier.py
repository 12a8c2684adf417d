"""The paper's plausibility classifier: whole shapes against parts put together naively (section 4.4.3).

It is trained on the training split alone, and no model is trained against it.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from dc_tf import saving
from dc_tf.config import CLASSIFIER_STEPS, Batch, Settings, Stage
from dc_tf.datasets.augment import augment
from dc_tf.datasets.shapes import LabelledShapes
from dc_tf.datasets.symmetry import mirror_of
from dc_tf.kernels import Tensor
from dc_tf.metrics import draws
from dc_tf.metrics import grids as metrics
from dc_tf.parts import blocks
from dc_tf.training import loop

SIMILAR = 0.5  # A mix of shapes whose mean IoU is above this may be plausible, and is left out.
# In full, so that changing a model's defaults never changes its judge.
_SETTINGS = Settings(
    batch_size=32,
    learning_rate=1e-3,
    schedule="cosine",
    decay_rate=0.8,
    decay_steps=3320,
    weight_decay=0.05,
    clip_norm=1.0,
    seed=0,
    precision="auto",
    validate_every=250,
)


@keras.saving.register_keras_serializable("dc_tf")
class PlausibilityClassifier(keras.Model):
    """Occupancy [B,R,R,R] -> the logit [B] of being a real shape."""

    def __init__(self, resolution: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.resolution = resolution
        voxels = keras.Input((resolution,) * 3, dtype=self.compute_dtype)
        features = blocks.residual(blocks.Positioned()(blocks.embed(voxels, 32)))
        features = ops.relu(blocks.residual(blocks.coarsen(ops.relu(features), 64), 32))
        features = layers.Dense(64, "relu")(layers.Flatten()(features))
        self.body = keras.Model(voxels, layers.Dense(1, dtype="float32")(features))
        self.built = True

    def call(self, voxels: Tensor) -> Tensor:
        return self.body(ops.cast(voxels, self.compute_dtype))[:, 0]

    def loss_terms(self, batch: Mapping[str, Tensor], stage: Stage, training: bool) -> dict[str, Tensor]:
        entropy = ops.binary_crossentropy(batch["real"], self(batch["voxels"]), from_logits=True)
        return {"plausibility": ops.mean(entropy)}

    def scores(self, labels: np.ndarray) -> np.ndarray:
        """The probability that each shape is real."""
        chunks = np.array_split(labels > 0, len(labels) // 64 + 1)
        return np.concatenate([ops.convert_to_numpy(ops.sigmoid(self(chunk))) for chunk in chunks])

    def accuracy(self, labels: np.ndarray, seed: int = 0) -> float:
        """Its accuracy on true shapes and on naive mixes of them, the two classes counting equally."""
        fakes = draws.in_place(labels, implausible_mixes(labels, 3, np.random.default_rng(seed)))
        return float((self.scores(labels) > 0.5).mean() + (self.scores(fakes) <= 0.5).mean()) / 2

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "resolution": self.resolution}


def implausible_mixes(labels: np.ndarray, rounds: int, rng: np.random.Generator) -> np.ndarray:
    """A table of sources for random mixes of the shapes, less those of similar shapes."""
    parts = max(int(labels.max()), 2)
    sources = np.concatenate([draws.mixes(len(labels), parts, rng) for _ in range(rounds)])
    first, second = np.triu_indices(parts, 1)
    likeness = metrics.overlaps(labels, labels)[sources[:, first], sources[:, second]].mean(axis=1)
    return sources[likeness <= max(SIMILAR, np.median(likeness))]


@dataclasses.dataclass
class ClassifierTask:
    """Both classes get the same augmentation, so that it says nothing about the class."""

    data: LabelledShapes
    steps: int
    batch_multiple = 1

    def __post_init__(self) -> None:
        self.shapes, self.validation = (self.data.splits[split].labels for split in ("train", "validation"))
        self.data_checksum = self.data.checksum
        self.mirror = mirror_of(self.shapes)
        self.fakes = implausible_mixes(self.shapes, 40, np.random.default_rng(0))
        self.stages = [Stage("classifier", self.steps, {"plausibility": 1.0}, ("",))]

    def network(self) -> PlausibilityClassifier:
        return PlausibilityClassifier(self.data.resolution)

    def batch(self, stage: Stage, size: int, rng: np.random.Generator) -> Batch:
        real = self.shapes[rng.integers(len(self.shapes), size=size // 2)]
        fake = draws.in_place(self.shapes, rng.choice(self.fakes, size - len(real)))
        shapes = [
            augment(s, rng, mirror=self.mirror) if s.any() and rng.random() < 0.75 else s
            for s in (*real, *fake)
        ]
        return {"voxels": np.stack(shapes) > 0, "real": (np.arange(size) < len(real)).astype("float32")}

    def validate(self, network: PlausibilityClassifier) -> dict[str, float]:
        return {"score": network.accuracy(self.validation)}

    def pictures(self, network: PlausibilityClassifier) -> dict[str, np.ndarray]:
        return {}

    def finish(self, network: PlausibilityClassifier) -> None:
        """Everything is learned by gradient."""


def trained_classifier(
    data: LabelledShapes, folder: str | Path, steps: int = CLASSIFIER_STEPS
) -> PlausibilityClassifier:
    """The data set's classifier. It is trained once, and kept in a subfolder named after the data.

    It trains on one device, whatever TF_CONFIG names, and however many GPUs would have to share its batch.
    """
    task = ClassifierTask(data, steps)
    workdir = Path(folder) / f"{task.data_checksum[:16]}-{steps}"
    return saving.load(loop.train(task, _SETTINGS, workdir, tf.distribute.get_strategy()))
