"""Decomposer-Composer on a labelled data set, as the training loop sees it."""

import numpy as np
from scipy import ndimage

from dc_tf.config import Batch, Config, Stage
from dc_tf.datasets.augment import augment, thin
from dc_tf.datasets.poses import pose_batch
from dc_tf.datasets.shapes import LabelledShapes, checksum
from dc_tf.errors import InputError
from dc_tf.geometry import chairs, parts
from dc_tf.metrics import draws
from dc_tf.metrics import grids as metrics
from dc_tf.models.part_model import PartModel
from dc_tf.parts import aligner, misfits, mixing, variants
from dc_tf.parts.network import DecomposerComposer
from dc_tf.parts.pose import pose_loss
from dc_tf.render import drawing

POSE_RATE = 2e-3  # The pose finder is the same in both presets, and so is its learning rate.
PROBES = 1536  # The filled voxels of each shape that the segmentation loss looks at.
MISFITS = 8  # The stretched copies of each shape that the fast localiser learns from.
THIN_CHANCE = 0.1
GENERATED = 512  # Procedural chairs to draw on.
MOST_VALIDATED = 256
MOST_IN_PRIOR = 4000


class CompositeTask:
    """The paper's three stages, after a short one for the pose finder."""

    batch_multiple = mixing.GROUP

    def __init__(self, config: Config, data: LabelledShapes) -> None:
        self.config, self.data = config, data
        train, validation = (data.splits[split].labels for split in ("train", "validation"))
        if not len(train) or not len(validation):
            raise InputError("the data set needs at least one training shape and one validation shape")
        self.data_checksum = checksum(train, validation)
        self.shapes = np.stack([parts.relabel_strays(labels) for labels in train])
        self.validation = validation[:MOST_VALIDATED]
        self.anchor = find_anchor(self.shapes[:: len(train) // 100 + 1], len(data.part_names))
        optional = [name.strip() for name in config.optional_parts.split(",")]
        self.optional = [number for number, name in enumerate(data.part_names, start=1) if name in optional]
        self.generated = np.empty(0)
        if config.augment and config.generated_share and data.part_names == chairs.PART_NAMES:
            self.generated = chairs.chairs(GENERATED, seed=1000 + config.seed, resolution=data.resolution)
        self._model: PartModel | None = None

    @property
    def stages(self) -> list[Stage]:
        c = self.config
        coding = {"pi": c.w_pi, "part": c.w_part}
        placement = Stage("placement", c.placement_steps, {"trans": c.w_trans}, ("composer.localiser",))
        if c.networks == "fast":
            both = ("composer.localiser", "composer.aligner")
            placement = Stage(
                "placement", c.placement_steps, {"trans": c.w_trans, "align": c.w_trans}, both, 2.0
            )
            coding |= {"segmentation": c.w_part, "blend": c.w_part / 4}
        placing = {"trans": c.w_trans}
        cycle = {"cycle": c.w_cycle} if c.w_cycle else {}
        stages = [
            Stage("pose", c.pose_steps, {"pose": 1.0}, ("pose_finder",), POSE_RATE / c.learning_rate),
            Stage("parts", c.part_steps, coding, ("decomposer", "composer.part_decoder"), 1, c.optimiser),
            placement,
            Stage("cycle", c.cycle_steps, coding | placing | cycle, ("decomposer", "composer"), c.cycle_rate),
        ]
        return [stage for stage in variants.NETWORKS[c.variant].adapt(stages) if stage.steps]

    def network(self) -> DecomposerComposer:
        c = self.config
        return variants.NETWORKS[c.variant](
            self.data.part_names,
            self.data.category,
            resolution=self.data.resolution,
            networks=c.networks,
            width=c.width,
            code_channels=c.code_channels,
            anchor=self.anchor,
            learned_projections=c.learned_projections,
            slim=c.slim,
        )

    def batch(self, stage: Stage, size: int, rng: np.random.Generator) -> Batch:
        labels = np.stack([self._draw(rng) for _ in range(size)])
        if "pose" in stage.weights:
            return pose_batch(labels, size, rng)
        noise = rng.standard_normal((size, MISFITS, len(self.data.part_names), misfits.NOISE_SIZE), "float32")
        batch = {"labels": labels, "noise": noise}
        if "align" in stage.weights:
            batch["jolts"] = rng.standard_normal((size, noise.shape[2], aligner.NOISE_SIZE), "float32")
        if "segmentation" in stage.weights:
            batch["shares"] = rng.uniform(0.3, 0.7, size).astype("float32")
            for index in range(1, size, 2):  # The shapes that the part networks skip in the first stage.
                if self.config.augment and rng.random() < THIN_CHANCE:
                    labels[index] = thin(labels[index], rng)
            flat = labels.reshape(size, -1)
            batch["probes"] = np.stack([rng.choice(np.flatnonzero(f > 0), PROBES) for f in flat]).astype(
                "int32"
            )
            batch["probe_labels"] = np.take_along_axis(flat, batch["probes"], axis=1)
        return batch

    def validate(self, network: DecomposerComposer) -> dict[str, float]:
        model, true = self._wrap(network), self.validation
        segmentation = metrics.mean_iou(model.segment(true > 0), true).mean()
        if not network.decodes:
            return {"score": segmentation}
        poses = pose_batch(true, self.config.batch_size, np.random.default_rng(0))
        codes = model.decompose(true > 0)
        decoded = model.compose(codes)
        mixed = model.compose(_fixed_mix(codes))
        return {
            "score": metrics.mean_iou(decoded, true).mean(),
            "segmentation_miou": segmentation,
            "connectivity": metrics.connected(decoded).mean(),
            "mix_connectivity": metrics.connected(mixed).mean(),
            "pose_loss": float(pose_loss(network.pose_finder, poses)),
        }

    def pictures(self, network: DecomposerComposer) -> dict[str, np.ndarray]:
        model, true = self._wrap(network), self.validation[:6]
        codes = model.decompose(true > 0)
        rows = [list(labels) for labels in (true, model.compose(codes), model.compose(_fixed_mix(codes)))]
        titles = ("true", "decoded", "mixed")
        return {"shapes": drawing.sheet(rows, titles, part_names=self.data.part_names, size=128)}

    def finish(self, network: DecomposerComposer) -> None:
        rng = np.random.default_rng(self.config.seed)
        shapes = self.shapes[rng.permutation(len(self.shapes))[:MOST_IN_PRIOR]]
        if network.architecture.fast:
            sizes = np.stack(
                [np.bincount(s.ravel(), minlength=len(network.part_names) + 1)[1:] for s in shapes]
            )
            shares = sizes / sizes.sum(axis=1, keepdims=True)
            least = [np.percentile(part[part > 0], 2) / 2 if part.any() else 0 for part in shares.T]
            network.decomposer.least_shares.assign(least)
        if not network.decodes:
            return
        model = self._wrap(network)
        labels = model.segment(shapes > 0)
        present = np.stack([(labels == k + 1).any(axis=(1, 2, 3)) for k in range(len(model.part_names))], 1)
        network.prior.fit(model.decompose(shapes > 0), present, rng)

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        generated = len(self.generated) and rng.random() < self.config.generated_share
        shapes = self.generated if generated else self.shapes
        labels = shapes[rng.integers(len(shapes))]
        return augment(labels, rng, self.optional) if self.config.augment else labels

    def _wrap(self, network: DecomposerComposer) -> PartModel:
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
