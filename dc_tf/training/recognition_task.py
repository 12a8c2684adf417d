"""The recogniser on clouds of every category and of strangers, as the training loop sees it."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from dc_tf.config import Batch, Settings, Stage
from dc_tf.datasets.recognition import NAMES, Example, Pool, batch_of, with_flat_stools
from dc_tf.datasets.shapes import checksum
from dc_tf.kernels.graphs import Graphs
from dc_tf.parts.recogniser import RecognitionNetwork

_TIED = 1.0  # In logits, chosen on the validation shapes.


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecognitionConfig(Settings):
    steps: int = 25000
    stool_steps: int = 4000  # Of a second, gentler round, which also has stools with flat tops.
    width: int = 48  # Of the first convolution. The other layers are multiples of it.
    sketches: int = 30000  # Procedural shapes, made once.
    batch_size: int = 64
    learning_rate: float = 3e-3
    validate_every: int = 25000  # Too few strangers validate to choose among steps.
    half: bool = True


class RecognitionTask:
    batch_multiple = 1

    def __init__(self, config: RecognitionConfig, pool: Pool, validation: Sequence[Example]) -> None:
        self.config, self._graphs = config, Graphs()
        wider = with_flat_stools(pool, 1 + config.sketches // 20, np.random.default_rng(config.seed))
        self._pools = {"recogniser": pool, "stools": wider}
        self.validation = batch_of(validation, np.random.default_rng(0), varied=False)
        self.data_checksum = checksum(np.array([e.points[:, 0] for e in pool.examples]), pool.bounds)
        self.stages = [
            Stage(name, steps, {"recognition": 1.0}, ("",), rate, "muon")
            for name, steps, rate in (("recogniser", config.steps, 1), ("stools", config.stool_steps, 0.15))
        ]

    def network(self) -> RecognitionNetwork:
        return RecognitionNetwork(NAMES, self.config.width)

    def batch(self, stage: Stage, size: int, rng: np.random.Generator) -> Batch:
        return batch_of(self._pools[stage.name].draw(size, rng), rng)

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
        """The four turns of a lamp or a table tie and share its odds, but only the best one is heeded."""
        bias = network.body.layers[-1].bias
        bias.assign_add(_TIED * np.isin(NAMES, ("lamp", "table")).astype("float32"))
