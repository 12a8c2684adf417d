"""Fine-tuning: which trained model a run starts from, and the settings that follow from it."""

import importlib.resources
from pathlib import Path
from typing import Any

import numpy as np

from dc_tf import saving
from dc_tf.config import SIZES
from dc_tf.datasets.shapes import LabelledShapes
from dc_tf.errors import InputError
from dc_tf.models.loading import part_model
from dc_tf.parts import inheriting
from dc_tf.parts.network import DecomposerComposer

_COMPARED = 8  # Shapes.


def nearest_bundled(data: LabelledShapes) -> str | None:
    """The bundled model of the data's category, or else the one whose cuts are most like its labels.

    None if no model of our method has the data's resolution.
    """
    files = importlib.resources.files("dc_tf.pretrained").iterdir()
    paths = {Path(file.name).stem: str(file) for file in files if file.name.endswith(".keras")}
    names = sorted(
        (name for name in paths if "-" not in name), key=lambda name: (name != data.category, name)
    )
    scores = {}
    for name in names:  # Those with a dash are of other methods, such as chair-tree.
        network = saving.load(paths[name])
        if type(network) is DecomposerComposer and network.resolution == data.resolution:
            if name == data.category or len(names) == 1:
                return name
            scores[name] = _agreement(inheriting.overlaps(network, _some(data), len(data.part_names)))
    return max(scores, key=scores.__getitem__, default=None)


def sizes_of(model: str) -> dict[str, Any]:
    """The settings that a run must share with the model that it starts from."""
    return {name: value for name, value in part_model(model).network.get_config().items() if name in SIZES}


def start_from(model: str, network: Any, data: LabelledShapes, with_pose_finder: bool) -> str:
    """Gives a new network the weights of a trained model, and says in one line what became of its parts."""
    source = part_model(model).network
    if cause := inheriting.misfit(network, source):
        raise InputError(f"cannot start from {model}: {cause}; pass --init none to start from nothing")
    chosen = inheriting.forebears(data.part_names, source, _some(data))
    inheriting.inherit(network, source, chosen, with_pose_finder)
    pairs = zip(data.part_names, (source.part_names[k] for k in chosen), strict=True)
    changes = ", ".join(f"{new} from its {old}" for new, old in pairs if new != old)
    return f"Starting from {model}" + (f": {changes}" if changes else "")


def _some(data: LabelledShapes) -> np.ndarray:
    shapes = data.splits["train"].labels
    return shapes[:: -(-len(shapes) // _COMPARED)]


def _agreement(overlaps: np.ndarray) -> float:
    """The mean over parts of the IoU with the model's likeliest part."""
    unions = overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0) - overlaps
    return float((overlaps / unions.clip(1)).max(axis=1).mean())
