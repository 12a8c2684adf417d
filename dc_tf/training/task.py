"""What the training loop needs to know about a model and its data."""

from collections.abc import Sequence
from typing import Protocol

import keras
import numpy as np

from dc_tf.config import Batch, Stage


class Task(Protocol):
    """A model with its data.

    The network has a method `loss_terms(batch, stage, training)`, in keras.ops, which returns a dict with a
    float32 scalar, the mean over the batch, for each key of `stage.weights`.

    A task may also have `start(network)`, which sets a new run's first weights. Resuming skips it.
    """

    @property
    def batch_multiple(self) -> int:
        """Each replica's share of a batch must be a multiple of this."""

    @property
    def data_checksum(self) -> str:
        """Tells this data from any other, so that a run is never resumed on other shapes."""

    @property
    def stages(self) -> Sequence[Stage]:
        """The stages in order, none of them empty."""

    def network(self) -> keras.Model:
        """A new network with all of its variables built."""

    def batch(self, stage: Stage, size: int, rng: np.random.Generator) -> Batch:
        """One batch, which depends on the arguments alone. Within a stage its shapes never change."""

    def validate(self, network: keras.Model) -> dict[str, float]:
        """Figures on the validation shapes. The run keeps the model with the highest "score"."""

    def pictures(self, network: keras.Model) -> dict[str, np.ndarray]:
        """Named uint8 pictures [H, W, 3] for TensorBoard."""

    def finish(self, network: keras.Model) -> None:
        """Fits what is not learned by gradient, in place, before the chosen network is saved for use."""
