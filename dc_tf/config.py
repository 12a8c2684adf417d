"""The settings that every run has, those of a Decomposer-Composer run, and its presets."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from dc_tf.errors import InputError

VARIANTS = ("full", "without_transformer", "segmentation_transformer", "segmentation_stn", "complement_me")
# A run takes these from its `init`.
SIZES = ("width", "code_channels", "learned_projections", "slim", "segmenter_width", "dense_codec")
CLASSIFIER_FOLDER, CLASSIFIER_STEPS = "~/.cache/dc_tf/classifiers", 2000  # Of evaluation's classifiers.

Batch = dict[str, Any]  # Of NumPy arrays.


@dataclasses.dataclass(frozen=True)
class Stage:
    """A stretch of training with one set of losses and of variables."""

    name: str
    steps: int
    weights: Mapping[str, float]  # The loss terms to compute, and their weights.
    trains: tuple[str, ...]  # Dotted attribute paths of the sub-layers that learn. The rest stay fixed.
    rate_scale: float = 1.0  # Multiplies the config's learning rate.
    optimiser: str = "adamw"  # Or "muon".
    aside: bool = False  # It trains something apart from the method, and the staircase does not count it.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """What the training loop reads. A model's config adds its own fields, each of a plain value.

    A new field says what it was in the runs stored without it: `field(default=1, metadata={"before": 0})`.
    With `"mends": True` its default only mends a fault, so such a run may go on under either value.
    """

    # The optimiser.
    batch_size: int = 16  # Over all replicas.
    learning_rate: float = 2e-3  # The highest that the schedule reaches.
    schedule: str = "cosine"  # "cosine": warm up, then fall to zero, in each stage. "staircase": the paper's.
    decay_rate: float = 0.8  # The staircase multiplies the rate by this,
    decay_steps: int = 3320  # every so many steps.
    weight_decay: float = 0.05  # Of kernels and matrices.
    clip_norm: float = 1.0  # Of the whole gradient, after the sum over replicas. 0 turns it off.

    # The run.
    seed: int = 0  # Of the first weights, the batches and the dropout masks.
    precision: str = "auto"  # "auto", "float32" or "mixed_bfloat16".
    validate_every: int = 1000  # Steps. Each stage's last step is validated too.
    half: bool = dataclasses.field(
        default=False, metadata={"before": False}
    )  # Stores the finished model's weights in 16 bits, as the bundled models are.


@dataclasses.dataclass(frozen=True)
class Layers:
    """The layers of the paper's method. A convolution is (filters, kernel, stride)."""

    code_size: int = 100
    encoder: tuple[tuple[int, int, int], ...] = ((64, 4, 4), (96, 2, 2), (96, 3, 1), (32, 1, 1))
    decoder_start: int = 64  # The channels of its first grid.
    # Transposed convolutions. The last starts with the side of the patch of voxels that each cell paints.
    decoder: tuple[tuple[int, int, int], ...] = ((64, 3, 1), (64, 3, 1), (32, 4, 2), (64, 1, 1), (4, 1, 1))
    dropout: float = 0.0
    localiser_side: int = 4  # Of the grid on which it sees the parts.
    part_features: tuple[int, ...] = (128,)
    code_features: tuple[int, ...] = (256, 256)
    joint_features: tuple[int, ...] = (256, 256)
    localiser_dropout: float = 0.0
    transform: str = "similarity"  # A centre and a log size, or "affine": the paper's twelve numbers.

    @staticmethod
    def of(described: "str | Layers | Mapping[str, Any]") -> "Layers":
        """The layers that a name in `LAYERS` or a stored model describes."""
        if isinstance(described, str):
            if described not in LAYERS:
                raise InputError(f"layers must be one of {', '.join(LAYERS)}, not {described!r}")
            return LAYERS[described]
        return described if isinstance(described, Layers) else Layers(**described)


LAYERS = {
    "quick": Layers(),
    # Junwei Zheng's public reimplementation, which is a guess at the paper's supplement.
    "reimplementation": Layers(
        encoder=((16, 5, 1), (32, 5, 2), (64, 5, 2), (128, 3, 2), (256, 3, 2)),
        decoder_start=256,
        decoder=((128, 3, 2), (64, 3, 2), (32, 5, 2), (16, 5, 1), (1, 5, 2)),
        dropout=0.2,
        localiser_side=32,
        part_features=(256, 256),
        code_features=(128,),
        joint_features=(128,),
        localiser_dropout=0.3,
        transform="affine",
    ),
}


def _since(default: Any, before: Any = None) -> Any:
    """A field that runs stored without it had as `before`, or else as its default."""
    return dataclasses.field(default=default, metadata={"before": default if before is None else before})


@dataclasses.dataclass(frozen=True)
class Config(Settings):
    """The defaults are the `fast` preset."""

    # The networks.
    networks: str = "fast"  # "fast" or "paper": our method, or the paper's.
    variant: str = "full"  # A row of the paper's table: docs/method.md lists them.
    width: int = 48  # Scales the channels of the fast networks.
    code_channels: int = 32  # Numbers per part and cell in the fast code.
    learned_projections: bool = False  # False gives each part a fixed share of the code.

    # The stages, in steps. A stage of 0 steps is left out.
    pose_steps: int = 2000  # The pose finder, which the layer that reads files uses.
    part_steps: int = 4500  # The paper's first stage: encoder, projections and part decoder.
    placement_steps: int = 4000  # Its second: the localiser alone.
    cycle_steps: int = 0  # Its third: everything, with the cycle loss.
    cycle_rate: float = 0.15  # Multiplies learning_rate in the cycle stage, and in paper's placement stage.

    # The weights of equation 2.
    w_pi: float = 0.1  # Of the partition of identity.
    w_part: float = 1.0  # Of each decoded part, or each primitive of a tree, against the true part.
    w_trans: float = 1.0  # Of the transforms that place the parts.
    w_cycle: float = 0.1  # Of a shape against itself after mixing and demixing.

    # The data.
    augment: bool = True  # Mirror, stretch, bend and lean the shapes.
    optional_parts: str = (
        "arm"  # Names, with commas between. Augmenting drops these, where the data has them.
    )
    generated_share: float = 0.05  # Of each batch of chairs: procedural ones, with and without arms.

    _: dataclasses.KW_ONLY
    learning_rate: float = 3e-3  # The highest that the schedule reaches.
    optimiser: str = _since("muon", "adamw")  # "muon" or "adamw". A few stages always use AdamW.
    slim: bool = _since(True, False)  # Halves the fast segmenter's width, and the costliest convolutions'.

    segmenter_width: int = _since(0)  # The fast segmenter's channels. With 0, `width` and `slim` decide.
    segmenter_first: bool = _since(True, False)  # It has a stage of its own, or else learns in part_steps.
    segmenter_steps: int = _since(0)  # Of that stage. 0 is two and a half times part_steps.
    tidy: bool = _since(True, False)  # A fast model berths the parts of its mixes, and closes their seams.
    fillets: bool = _since(False)  # It also rounds the corners of those seams. That suits large parts.
    dense_codec: bool = _since(True, False)  # It codes parts with dense layers, or else with convolutions.

    augmented_share: float = _since(0.75, 1.0)  # Of the shapes. `augment` at most mirrors the others.
    mirror: str = dataclasses.field(
        default="auto", metadata={"before": "always", "mends": True}
    )  # "auto": augmenting mirrors a symmetric category, and exchanges paired parts. Or "always" or "never".
    init: str = _since("")  # A model to start from, or "none". For your own shapes, the nearest bundled one.

    # For the paper's method alone. The defaults are the paper's, and the `paper` preset departs from them.
    layers: str = _since("reimplementation")  # Or "quick": a name in dc_tf.config.LAYERS.
    early_placement: float = _since(0.0)  # Multiplies w_trans and w_placed in the first stage.
    w_overlap: float = _since(0.0)  # Of the canonical parts' soft IoU.
    w_placed: float = _since(0.0)  # Of the placed parts' soft IoU.
    joint_steps: int = _since(0)  # A fourth stage, which keeps the parts of shapes and mixes touching.
    w_joints: float = _since(0.6)  # Of its loss.
    joint_rate: float = _since(0.15)  # Multiplies learning_rate in it.
    threshold: float = _since(0.5)  # The probability from which a decoded voxel is filled.

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {self.threshold}")
        for name, known in (
            ("networks", ("fast", "paper")),
            ("variant", VARIANTS),
            ("layers", tuple(LAYERS)),
        ):
            if getattr(self, name) not in known:
                raise InputError(f"{name} must be one of {', '.join(known)}, not {getattr(self, name)!r}")
        if self.networks == "paper" and self.variant not in VARIANTS[:2]:
            raise InputError(f"the variant {self.variant} needs the fast networks")
        if not (2 <= self.width <= 512 and 1 <= self.code_channels <= 64):
            raise InputError("width must be from 2 to 512, and code_channels from 1 to 64")
        if not 0 <= self.generated_share <= 1:
            raise InputError(f"generated_share must be from 0 to 1, not {self.generated_share}")


PRESETS = {
    "fast": Config(),
    # docs/method.md gives the reason for each. experiments/configs/paper_literal.toml has the paper's own.
    "paper": Config(
        networks="paper",
        layers="quick",
        part_steps=8000,
        placement_steps=200,
        cycle_steps=400,
        joint_steps=400,
        cycle_rate=0.05,
        w_part=0.5,
        w_trans=0.3,
        w_cycle=1.0,
        w_overlap=1.0,
        w_placed=4.0,
        early_placement=1.0,
        threshold=0.4,
        batch_size=32,
        learning_rate=3e-3,
        optimiser="muon",
        augmented_share=0.4,
        generated_share=0.0,
        learned_projections=True,
        # For the baselines that segment with our U-Net.
        code_channels=16,
        slim=False,
        segmenter_first=False,
        tidy=False,
        dense_codec=False,
    ),
    # For a few shapes and a model to start from.
    "tune": Config(pose_steps=1000, segmenter_steps=1000, part_steps=150, placement_steps=300),
}
