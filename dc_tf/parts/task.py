"""How our method trains: its stages, its network, and what a batch holds beside labels."""

import numpy as np

from dc_tf.config import Batch, Config, Stage
from dc_tf.datasets.augment import as_if_meshed, thin
from dc_tf.parts import aligner, misfits
from dc_tf.parts.network import DecomposerComposer

PROBES = 1536  # The filled voxels of each shape that the segmentation loss looks at.
SEGMENTER_RATIO = 2.5  # Its steps for each of the part networks, which learn faster.
MISFITS = 8  # The stretched copies of each shape that the localiser learns from.
THIN_CHANCE, MESHED_CHANCE = 0.1, 0.15


def stages(c: Config) -> list[Stage]:
    """The paper's three, with our losses, and one for the segmenter."""
    labelling = {"segmentation": c.w_part}
    coding = {"pi": c.w_pi, "part": c.w_part}
    placing, cycle = {"trans": c.w_trans}, {"cycle": c.w_cycle} if c.w_cycle else {}
    placers = ("composer.localiser", "composer.aligner")
    coders: tuple[str, ...] = ("decomposer", "composer.part_decoder")
    first, alone = coding | labelling, 0
    if c.segmenter_first:
        alone = c.segmenter_steps or round(SEGMENTER_RATIO * c.part_steps)
        mixing = ("decomposer.encoder.mixer", "decomposer.projections") * c.learned_projections
        first, coders = coding, ("decomposer.encoder.part_encoder", *mixing, "composer.part_decoder")
    coding_rate = 2.0 if c.segmenter_first and c.dense_codec else 1.0
    if c.segmenter_first and c.init not in ("", "none"):
        coding_rate = 0.25  # A trained part codec suits any category, and the full rate would first undo it.
    last = coding | labelling | placing | cycle
    return [
        Stage("segmenter", alone, labelling, ("decomposer.segmenter",), 1, c.optimiser),
        Stage("parts", c.part_steps, first, coders, coding_rate, c.optimiser),
        Stage("placement", c.placement_steps, placing | {"align": c.w_trans}, placers, 1.5, c.optimiser),
        Stage("cycle", c.cycle_steps, last, ("decomposer", "composer"), c.cycle_rate),
    ]


def batch(labels: np.ndarray, parts: int, stage: Stage, varies: bool, rng: np.random.Generator) -> Batch:
    """Labels [B,R,R,R], with the random numbers that the stage's losses need."""
    size = len(labels)
    for index in np.flatnonzero(rng.random(size) < MESHED_CHANCE * varies).tolist():
        labels[index] = as_if_meshed(labels[index], rng)
    batch = {
        "labels": labels,
        "noise": rng.standard_normal((size, MISFITS, parts, misfits.NOISE_SIZE), "float32"),
    }
    if "align" in stage.weights:
        batch["jolts"] = rng.standard_normal((size, parts, aligner.NOISE_SIZE), "float32")
    if "segmentation" in stage.weights:
        for index in range(1, size, 2):  # The shapes that the part networks skip in the first stage.
            if varies and rng.random() < THIN_CHANCE:
                labels[index] = thin(labels[index], rng)
        flat = labels.reshape(size, -1)
        batch["probes"] = np.stack([rng.choice(np.flatnonzero(f > 0), PROBES) for f in flat]).astype("int32")
        batch["probe_labels"] = np.take_along_axis(flat, batch["probes"], axis=1)
    return batch


def fit_least_shares(network: DecomposerComposer, shapes: np.ndarray) -> None:
    """Tells the decomposer how small a share of a shape each part can be."""
    sizes = np.stack([np.bincount(s.ravel(), minlength=len(network.part_names) + 1)[1:] for s in shapes])
    shares = sizes / sizes.sum(axis=1, keepdims=True)
    least = [np.percentile(part[part > 0], 2) / 2 if part.any() else 0 for part in shares.T]
    network.decomposer.least_shares.assign(least)
