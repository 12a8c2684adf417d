"""How the labeller trains: its settings, and the variations of a cloud that users' shapes will bring."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from dc_tf.categories import CATEGORIES
from dc_tf.config import Batch, Settings, Stage
from dc_tf.datasets.clouds import LabelledCloud
from dc_tf.datasets.shapes import checksum
from dc_tf.kernels.graphs import Graphs
from dc_tf.labelling.cells import Cells
from dc_tf.labelling.network import PointLabeller
from dc_tf.metrics.points import point_iou

QUERIES = 640  # The points of each shape that the losses look at.
_BALANCE = 0.7  # A category is drawn in proportion to this power of its size.
_FRONTLESS, _STANDING = ("lamp", "table"), ("chair", "table")
# The chance of leaving out parts, which makes stools and benches of chairs. The benchmark has hardly any.
_DROPPED = {"chair": ((0.06, ("back", "arm")), (0.04, ("arm",)))}


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabellerConfig(Settings):
    steps: int = 12000
    width: int = 48  # Of the finest cells' features.
    batch_size: int = 32
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    validate_every: int = 4000
    half: bool = True


class LabellerTask:
    batch_multiple = 1

    def __init__(
        self, config: LabellerConfig, train: Sequence[LabelledCloud], validation: Sequence[LabelledCloud]
    ) -> None:
        self.config, self.train, self.validation = config, train, validation
        self.data_checksum = checksum(*(cloud.labels for cloud in (*train, *validation)))
        self.stages = [Stage("points", config.steps, {"entropy": 1.0, "overlap": 1.0}, ("",), 1, "muon")]
        sizes = collections.Counter(cloud.category for cloud in train)
        self._odds = np.cumsum([sizes[cloud.category] ** (_BALANCE - 1) for cloud in train])
        self._graphs = Graphs()

    def network(self) -> PointLabeller:
        width = self.config.width
        return PointLabeller((width, 2 * width, 16 * (10 * width // 48)))

    def batch(self, stage: Stage, size: int, rng: np.random.Generator) -> Batch:
        drawn = np.searchsorted(self._odds, rng.random(size) * self._odds[-1])
        return _batch([varied(self.train[index], rng) for index in drawn], rng)

    def validate(self, network: PointLabeller) -> dict[str, float]:
        """The point mIoU of one look at each shape, on a sample of its points."""
        rng, ious = np.random.default_rng(0), []
        for start in range(0, len(self.validation), 64):
            clouds = self.validation[start : start + 64]
            batch = _batch(clouds, rng)
            labels = batch.pop("labels")
            found = self._graphs.run(network, 32, batch).argmax(axis=2)
            for cloud, guess, true in zip(clouds, found, labels, strict=True):
                ious.append(point_iou(guess + 1, true + 1, len(CATEGORIES[cloud.category].part_names)))
        return {"score": float(np.mean(ious))}

    def pictures(self, network: PointLabeller) -> dict[str, np.ndarray]:
        return {}

    def finish(self, network: PointLabeller) -> None:
        """Everything is learned by gradient."""


def varied(cloud: LabelledCloud, rng: np.random.Generator) -> LabelledCloud:
    """The cloud in other proportions, and sometimes a little askew, sparse or noisy."""
    name, points, labels = cloud
    for chance, parts in _DROPPED.get(name, ()):
        if rng.random() < chance:
            kept = ~np.isin(labels, [CATEGORIES[name].part_names.index(part) + 1 for part in parts])
            points, labels = (points[kept], labels[kept]) if kept.mean() > 0.2 else (points, labels)
    if rng.random() < 0.15:
        kept = rng.random(len(points)) < rng.uniform(0.3, 1)
        points, labels = (points[kept], labels[kept]) if kept.any() else (points, labels)
    matrix = np.diag(np.exp(rng.normal(0, 0.13, 3)) * (rng.choice((-1, 1)), 1, 1))
    if rng.random() < 0.3:
        matrix += rng.normal(0, 0.03, (3, 3))
    if name in _FRONTLESS and rng.random() < 0.3:
        turn = np.pi / 2 * rng.integers(4) if name == "table" else rng.uniform(0, 2 * np.pi)
        matrix = matrix @ [[np.cos(turn), 0, np.sin(turn)], [0, 1, 0], [-np.sin(turn), 0, np.cos(turn)]]
    points = points @ matrix.astype(np.float32)
    if rng.random() < 0.5:  # Other heights within the shape.
        points[:, 1] += np.float32(rng.normal(0, 0.035)) * np.sin(
            6 * points[:, 1] + np.float32(rng.uniform(0, 7))
        )
    if name in _STANDING and rng.random() < 0.15:  # Bar stools, benches and the like.
        below = np.minimum(points[:, 1] - np.quantile(points[:, 1], rng.uniform(0.05, 0.4)), 0)
        points[:, 1] += below * np.float32(rng.uniform(-0.5, 1.8))
        points[:, 0] *= np.float32(np.exp(rng.uniform(-0.3, 0.9) * (rng.random() < 0.4)))
    if rng.random() < 0.15:  # As a scan or a grid has it.
        points += (rng.random(points.shape, np.float32) - 0.5) * np.float32(rng.uniform(0.005, 0.04))
    return LabelledCloud(name, points, labels)


def _batch(clouds: Sequence[LabelledCloud], rng: np.random.Generator) -> Batch:
    rows: list[Batch] = []
    for name, points, labels in clouds:
        cells, asked = Cells(points, rng), rng.integers(len(points), size=QUERIES)
        own = {
            "category": np.int32(list(CATEGORIES).index(name)),
            "labels": labels[asked].astype(np.int32) - 1,
        }
        rows.append(cells.tables() | cells.locate(points[asked]) | own)
    return {key: np.stack([row[key] for row in rows]) for key in rows[0]}
