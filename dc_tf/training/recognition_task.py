"""The recogniser on clouds of every category and of strangers, as the training loop sees it."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from dc_tf.config import Batch, Settings, Stage
from dc_tf.datasets.recognition import NAMES, Example, Pool, batch_of
from dc_tf.datasets.shapes import checksum
from dc_tf.kernels.graphs import Graphs
from dc_tf.parts.recogniser import RecognitionNetwork


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecognitionConfig(Settings):
    steps: int = 8000
    width: int = 40  # Of the first convolution. The other layers are multiples of it.
    sketches: int = 8000  # Procedural shapes, made once.
    batch_size: int = 64
    learning_rate: float = 3e-3
    validate_every: int = 2000
    half: bool = True


class RecognitionTask:
    batch_multiple = 1

    def __init__(self, config: RecognitionConfig, pool: Pool, validation: Sequence[Example]) -> None:
        self.config, self.pool, self._graphs = config, pool, Graphs()
        self.validation = batch_of(validation, np.random.default_rng(0), varied=False)
        self.data_checksum = checksum(np.array([e.points[:, 0] for e in pool.examples]), pool.bounds)
        self.stages = [Stage("recogniser", config.steps, {"recognition": 1.0}, ("",), optimiser="muon")]

    def network(self) -> RecognitionNetwork:
        return RecognitionNetwork(NAMES, self.config.width)

    def batch(self, stage: Stage, size: int, rng: np.random.Generator) -> Batch:
        return batch_of(self.pool.draw(size, rng), rng)

    def validate(self, network: RecognitionNetwork) -> dict[str, float]:
        """The shares of the categories' shapes that are named rightly, and of strangers that are refused."""
        voxels, sides, true = (self.validation[name] for name in ("voxels", "sides", "category"))
        views = voxels.reshape(-1, *voxels.shape[2:]), sides.reshape(-1, 3)
        logits = self._graphs.run(network.answer, 256, *views)["logits"].reshape(*sides.shape[:2], -1).max(1)
        is_right = np.where(logits.max(axis=1) > 0, logits.argmax(axis=1), -1) == true
        return {
            "score": is_right.mean(),
            "named": is_right[true >= 0].mean(),
            "refused": is_right[true < 0].mean(),
        }

    def pictures(self, network: RecognitionNetwork) -> dict[str, np.ndarray]:
        return {}

    def finish(self, network: RecognitionNetwork) -> None:
        """Everything is learned by gradient."""
