"""A part model of either method on a labelled data set, as the training loop sees it."""

import functools
import sys
from typing import Any

import numpy as np
from scipy import ndimage

from dc_tf.config import Batch, Config, Stage
from dc_tf.datasets.augment import augment
from dc_tf.datasets.poses import pose_batch
from dc_tf.datasets.shapes import LabelledShapes
from dc_tf.datasets.symmetry import mirror_of, mirrored
from dc_tf.errors import InputError, printable
from dc_tf.geometry import chairs, parts
from dc_tf.metrics import draws
from dc_tf.metrics import grids as metrics
from dc_tf.models import paper
from dc_tf.models.part_model import PartModel
from dc_tf.paper import task as paper_task
from dc_tf.paper.model import GROUP
from dc_tf.parts import task as parts_task
from dc_tf.parts import variants
from dc_tf.parts.interface import PartNetwork
from dc_tf.parts.lookalikes import Lookalikes
from dc_tf.parts.network import DecomposerComposer
from dc_tf.parts.pose import pose_loss
from dc_tf.render import drawing
from dc_tf.training import starting

POSE_RATE = 2e-3  # The pose finder is the same in both presets, and so is its learning rate.
GENERATED = 512  # Procedural chairs to draw on.
LOOKALIKE_SHARE = 0.6  # Of the shapes that the aligner learns from.
MOST_VALIDATED = 256
MOST_IN_PRIOR, MOST_IN_STYLES = 4000, 1200  # Shapes, to fit Gaussians and to choose typical parts.


class CompositeTask:
    """The paper's three stages, after a short one for the pose finder."""

    batch_multiple = GROUP

    def __init__(self, config: Config, data: LabelledShapes) -> None:
        self.config, self.data = config, data
        train, validation = (data.splits[split].labels for split in ("train", "validation"))
        if not len(train) or not len(validation):
            raise InputError("the data set needs at least one training shape and one validation shape")
        self.data_checksum = data.checksum
        self.shapes = np.stack([parts.relabel_strays(labels) for labels in train])
        self.validation = validation[:MOST_VALIDATED]
        self.anchor = find_anchor(self.shapes[:: len(train) // 100 + 1], len(data.part_names))
        self.mirror = mirror_of(self.shapes, config.mirror)
        optional = [name.strip() for name in config.optional_parts.split(",")]
        self.optional = [number for number, name in enumerate(data.part_names, start=1) if name in optional]
        self.generated = np.empty(0)
        if config.augment and config.generated_share and data.part_names == chairs.PART_NAMES:
            self.generated = chairs.chairs(GENERATED, seed=1000 + config.seed, resolution=data.resolution)
        self._model: PartModel | None = None

    @property
    def stages(self) -> list[Stage]:
        c = self.config
        pose = Stage(
            "pose", c.pose_steps, {"pose": 1.0}, ("pose_finder",), POSE_RATE / c.learning_rate, aside=True
        )
        method = parts_task if c.networks == "fast" else paper_task
        return [stage for stage in self._kind.adapt([pose, *method.stages(c)]) if stage.steps]

    @property
    def _kind(self) -> Any:
        return (variants if self.config.networks == "fast" else paper).NETWORKS[self.config.variant]

    def network(self) -> PartNetwork:
        c, data = self.config, self.data
        own: dict[str, Any] = {"sizes": c.layers, "threshold": c.threshold}
        if c.networks == "fast":
            own = {"width": c.width, "code_channels": c.code_channels, "slim": c.slim, "fillets": c.fillets}
            own |= {"segmenter_width": c.segmenter_width, "tidy": c.tidy, "dense_codec": c.dense_codec}
        shared = {
            "resolution": data.resolution,
            "anchor": self.anchor,
            "learned_projections": c.learned_projections,
        }
        return self._kind(data.part_names, data.category, **shared, **own)

    def start(self, network: PartNetwork) -> None:
        """A pose finder that will not be trained stays blank: these shapes may face another way."""
        if self.config.init not in ("", "none"):
            said = starting.start_from(self.config.init, network, self.data, self.config.pose_steps > 0)
            print(printable(said), file=sys.stderr)

    def batch(self, stage: Stage, size: int, rng: np.random.Generator) -> Batch:
        labels = np.stack([self._draw(rng, "align" in stage.weights) for _ in range(size)])
        if "pose" in stage.weights:
            if self.mirror is None:  # Poses are judged on mirror images too, and a left shoe is upright.
                labels[::2] = labels[::2, ::-1]
            return pose_batch(labels, size, rng)
        if self.config.networks == "paper":
            return {"labels": labels}
        return parts_task.batch(labels, len(self.data.part_names), stage, self.config.augment, rng)

    def validate(self, network: PartNetwork) -> dict[str, float]:
        model, true = self._wrap(network), self.validation
        segmentation = metrics.mean_iou(model.segment(true > 0), true).mean()
        if not network.decodes:
            return {"score": segmentation}
        codes = model.decompose(true > 0)
        decoded = model.compose(codes)
        mixed = model.compose(_fixed_mix(codes))
        figures = {
            "score": metrics.mean_iou(decoded, true).mean(),
            "segmentation_miou": segmentation,
            "connectivity": metrics.connected(decoded).mean(),
            "mix_connectivity": metrics.connected(mixed).mean(),
        }
        if self.config.pose_steps:
            poses = pose_batch(true, self.config.batch_size, np.random.default_rng(0))
            figures["pose_loss"] = float(pose_loss(network.pose_finder, poses))
        return figures

    def pictures(self, network: PartNetwork) -> dict[str, np.ndarray]:
        model, true = self._wrap(network), self.validation[:6]
        codes = model.decompose(true > 0)
        rows = [list(labels) for labels in (true, model.compose(codes), model.compose(_fixed_mix(codes)))]
        titles = ("true", "decoded", "mixed")
        return {"shapes": drawing.sheet(rows, titles, part_names=self.data.part_names, size=128)}

    def finish(self, network: PartNetwork) -> None:
        if not np.any(network.pose_finder.logits.kernel):  # It was never trained, and zeros take no room.
            network.pose_finder.set_weights(
                [np.zeros(weight.shape) for weight in network.pose_finder.weights]
            )
        rng = np.random.default_rng(self.config.seed)
        shapes = self.shapes[rng.permutation(len(self.shapes))[:MOST_IN_PRIOR]]
        if isinstance(network, DecomposerComposer):
            parts_task.fit_least_shares(network, shapes)
        if not network.decodes:
            return
        model = self._wrap(network)
        if network.morphs:
            shapes, numbers = shapes[:MOST_IN_STYLES], range(1, len(model.part_names) + 1)
            codes = model.encode(shapes)
            flaws = np.array([[parts.raggedness(shape == k) for k in numbers] for shape in shapes])
            flaws += ~metrics.connected(shapes)[:, None]
            network.prior.fit(codes, (codes != 0).max(axis=2), rng, flaws)
            return
        labels = model.segment(shapes > 0)
        present = np.stack([(labels == k + 1).any(axis=(1, 2, 3)) for k in range(len(model.part_names))], 1)
        network.prior.fit(model.decompose(shapes > 0), present, rng)

    def _draw(self, rng: np.random.Generator, aligning: bool) -> np.ndarray:
        if aligning and rng.random() < LOOKALIKE_SHARE:
            return self._lookalikes.draw(rng)
        generated = len(self.generated) and rng.random() < self.config.generated_share
        shapes = self.generated if generated else self.shapes
        labels = shapes[rng.integers(len(shapes))]
        if not self.config.augment:
            return labels
        if self.config.augmented_share < 1 and rng.random() >= self.config.augmented_share:
            return mirrored(labels, self.mirror) if rng.random() < 0.5 and self.mirror is not None else labels
        return augment(labels, rng, self.optional, self.mirror)

    @functools.cached_property
    def _lookalikes(self) -> Lookalikes:
        return Lookalikes(self.shapes, len(self.data.part_names), self.anchor)

    def _wrap(self, network: PartNetwork) -> PartModel:
        """The network with its graphs, which are traced once."""
        if self._model is None or self._model.network is not network:
            self._model = PartModel(network)
        return self._model


def _fixed_mix(codes: np.ndarray) -> np.ndarray:
    """The same random mix of codes [N,K,n] at every validation, so that they can be compared."""
    return draws.gather(codes, draws.mixes(len(codes), codes.shape[1], np.random.default_rng(0)))


def find_anchor(shapes: np.ndarray, count: int) -> int:
    """The part, counted from 0, that touches the most others. Of equals, the one with the most voxels."""
    scores = np.zeros(count)
    for labels in shapes:
        for part in range(count):
            mask = labels == part + 1
            neighbours = np.unique(labels[ndimage.maximum_filter(mask, 3) & ~mask])
            scores[part] += np.count_nonzero(neighbours) + 0.1 * mask.sum() / np.count_nonzero(labels)
    return int(scores.argmax())
