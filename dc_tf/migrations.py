"""Brings a model of format 1 to format 2, in which the paper's method has its own class and stock layers."""

from typing import Any

import h5py

_ENCODER = ("conv3d_to_octants", "conv3d_from_octants", "conv3d", "conv3d_1", "coarse_conv3d")
_DECODER = (
    *("coarse_conv3d_transpose", "conv3d_transpose", "conv3d_transpose_1"),
    *("spectral_conv3d_transpose", "octant_conv3d_transpose"),
)


def upgrade(described: dict[str, Any]) -> dict[str, str]:
    """Rewrites a model's description in place, and returns the new path of each layer whose weights move."""
    config = described["config"]
    if (described["class_name"], config.get("networks")) == ("TreeNetwork", "paper"):
        return {} if "categories" in config else _resnet_moves()
    if (described["class_name"], config.get("networks")) != ("DecomposerComposer", "paper"):
        return {}
    kept = ("name", "part_names", "category", "resolution", "anchor", "learned_projections")
    described["config"] = {key: config[key] for key in kept} | {"sizes": "reimplementation"}
    described.update(class_name="PaperNetwork", registered_name="dc_tf>PaperNetwork")

    moves = {}
    for old, new, kind, convolutions in (
        ("decomposer/encoder/steps", "decomposer/encoder/layers", "conv3d", _ENCODER),
        (
            "composer/layers/paper_part_decoder/steps",
            "composer/layers/sequential/layers",
            "conv3d_transpose",
            _DECODER,
        ),
    ):
        moves[f"{old}/dense"] = f"{new}/dense"
        for place, convolution in enumerate(convolutions):
            number = f"_{place}" if place else ""
            moves[f"{old}/{convolution}"] = f"{new}/{kind}{number}"
            moves[f"{old}/batch_normalization{number}"] = f"{new}/batch_normalization{number}"
    old, new = "composer/layers/paper_localiser", "composer/layers/localiser"
    moves |= {f"{old}/{name}": f"{new}/{name}/layers/dense" for name in ("code_features", "joint_features")}
    return moves | {f"{old}/part_features": f"{new}/part_features/layers", f"{old}/offsets": f"{new}/offsets"}


def _resnet_moves() -> dict[str, str]:
    """In 0.1.0 each of the 20 convolutions was one layer with its batch normalisation."""
    places = ["conv2d/vars/0", *(f"batch_normalization/vars/{place}" for place in range(4))]
    return {
        f"encoder/trunk/layers/normalised_convolution{number}/vars/{old}": (
            f"encoder/trunk/layers/sequential{number}/layers/{new}"
        )
        for number in ("", *(f"_{n}" for n in range(1, 20)))
        for old, new in enumerate(places)
    }


def move_weights(path: str, moves: dict[str, str]) -> None:
    """Edits a copy of a weights file."""
    if moves:
        with h5py.File(path, "r+") as file:
            for old, new in moves.items():
                file.move(old, new)
