"""Every setting of a run of the tree model, and its presets."""

import dataclasses

from dc_tf.config import Settings
from dc_tf.errors import InputError

MOST_DEPTH = 8
BACKBONE = "facebook/dinov2-small"


@dataclasses.dataclass(frozen=True)
class TreeConfig(Settings):
    """The defaults are the `tree-fast` preset."""

    # The networks.
    networks: str = "fast"  # "photo", "fast" or "paper".
    depth: int = 5  # Of the tree, which has 2^depth leaves.
    image_size: int = 64  # Pixels a side.
    width: int = 64  # Scales the channels of the fast networks.
    imagenet: str = ""  # For tree-paper: ResNet-18 weights to start from, a .safetensors file or a hub name.

    # The stages, in steps. A stage of 0 steps is left out.
    tree_steps: int = 1200  # The tree networks. In tree-paper, the image encoder too.
    solid_steps: int = 18000  # Not for tree-paper: the network that turns an image into a solid.

    # The weights of the losses.
    w_structure: float = 20.0  # Of the centroids' distances to their points.
    w_whole: float = 1.0  # Of each level's union against the shape.
    w_part: float = 1.0  # Of each primitive against its own part.
    w_proximity: float = 3.0  # Of each primitive's distance to its centroid.
    w_compatibility: float = 1.0  # Of each quality against its primitive's IoU.

    # The data.
    points: int = 768  # Occupancy samples of each shape in a step.
    views: int = 72000  # Rendered once and then kept in memory. 0 renders every image anew.
    augment: bool = True
    generated_share: float = 0.08

    # Where it differs from `Settings`.
    _: dataclasses.KW_ONLY
    batch_size: int = 48
    weight_decay: float = 0.1
    decay_rate: float = 1.0
    decay_steps: int = 1000
    validate_every: int = 3000

    # For tree-fast's network that turns an image into a solid.
    optimiser: str = dataclasses.field(default="muon", metadata={"before": "adamw"})  # Or "adamw".
    normalised: bool = dataclasses.field(
        default=True, metadata={"before": False}
    )  # Batch norm in tree-fast's 3D network. Without it, most of that network's units die.
    mirror: str = dataclasses.field(
        default="auto", metadata={"before": "always", "mends": True}
    )  # "auto": augmenting mirrors a symmetric category, and exchanges paired parts. Or "always" or "never".

    # For tree-photo.
    backbone: str = dataclasses.field(
        default=BACKBONE, metadata={"before": BACKBONE}
    )  # DINOv2-small's weights: a hub name or a .safetensors file.
    scenery: str = dataclasses.field(
        default="", metadata={"before": ""}
    )  # Pictures to stage shapes among: a folder of backdrops/, textures/, clutter/ and examples/CATEGORY/.
    second_steps: int = dataclasses.field(
        default=0, metadata={"before": 0}
    )  # A last stage for the solid, on as many new views, in batches of twice the size.

    def __post_init__(self) -> None:
        fast, photo, paper = (self.networks == name for name in ("fast", "photo", "paper"))
        for holds, fault in (
            (fast or photo or paper, f"networks must be photo, fast or paper, not {self.networks!r}"),
            (1 <= self.depth <= MOST_DEPTH, f"depth must be from 1 to {MOST_DEPTH}, not {self.depth}"),
            (32 <= self.image_size <= 512, f"image_size must be from 32 to 512, not {self.image_size}"),
            (not fast or self.image_size % 16 == 0, "image_size must be a multiple of 16"),
            (not photo or self.image_size % 28 == 0, "image_size must be a multiple of 28"),
            (4 <= self.width <= 512, f"width must be from 4 to 512, not {self.width}"),
            (16 <= self.points <= 100_000, f"points must be from 16 to 100,000, not {self.points}"),
            (self.generated_share <= 1, "generated_share must be at most 1"),
            (not photo or self.views > 0, "views must be at least 1: tree-photo keeps what it renders"),
            (self.views * self.image_size**2 <= 2**31 * (3 if photo else 1), "views would take over 10 GB"),
            (
                not paper or not self.solid_steps,
                "solid_steps must be 0: the paper's networks predict no solid",
            ),
            (photo or not self.second_steps, "second_steps must be 0 except in tree-photo"),
            (paper or not self.imagenet, "imagenet weights fit the paper's networks only"),
        ):
            if not holds:
                raise InputError(fault)


TREE_PRESETS = {
    "tree-fast": TreeConfig(),
    "tree-photo": TreeConfig(
        networks="photo",
        image_size=168,
        tree_steps=800,
        solid_steps=13000,
        second_steps=11500,
        views=36864,
        batch_size=32,
        learning_rate=4e-3,
        w_structure=6.0,
        w_proximity=0.0,
        points=512,
        validate_every=3250,
    ),
    # The authors' released settings. Their config allows 750,000 steps, and this stops far sooner.
    "tree-paper": TreeConfig(
        networks="paper",
        image_size=256,
        tree_steps=40000,
        solid_steps=0,
        w_structure=1.0,
        w_whole=0.1,
        w_part=0.01,
        w_proximity=1.0,
        w_compatibility=0.001,
        batch_size=32,
        learning_rate=1e-4,
        schedule="staircase",
        weight_decay=0.0,
        points=10000,
        views=0,
        validate_every=2000,
        width=48,
        optimiser="adamw",
        normalised=False,
        augment=False,
        generated_share=0.0,
    ),
}
