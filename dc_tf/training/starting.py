"""Fine-tuning: which trained model a run starts from, and the settings that follow from it."""

from typing import Any

import numpy as np

from dc_tf import hardware
from dc_tf.categories import CATEGORIES
from dc_tf.config import SIZES
from dc_tf.datasets.shapes import LabelledShapes
from dc_tf.errors import InputError
from dc_tf.geometry import views
from dc_tf.models import loading, recognising
from dc_tf.parts import inheriting

_COMPARED = 8  # Shapes.
_TRIED = 3  # Models.


def nearest_bundled(data: LabelledShapes) -> str | None:
    """The bundled model of the data's category, or else the one whose cuts are most like its labels.

    Only the few that the recogniser finds most like the shapes are tried. None if the resolutions differ.
    """
    names = [data.category] if data.category in CATEGORIES else _likeliest(_some(data))
    networks = {name: _network(name) for name in names if name in loading.bundled()}
    scores = {
        name: len(names) == 1 or _agreement(inheriting.overlaps(network, _some(data), len(data.part_names)))
        for name, network in networks.items()
        if network.resolution == data.resolution
    }
    return max(scores, key=scores.__getitem__, default=None)


def sizes_of(model: str) -> dict[str, Any]:
    """The settings that a run must share with the model that it starts from."""
    return {name: value for name, value in _network(model).get_config().items() if name in SIZES}


def start_from(model: str, network: Any, data: LabelledShapes, with_pose_finder: bool) -> str:
    """Gives a new network the weights of a trained model, and says in one line what became of its parts."""
    source = _network(model)
    if cause := inheriting.misfit(network, source):
        raise InputError(f"cannot start from {model}: {cause}; pass --init none to start from nothing")
    chosen = inheriting.forebears(data.part_names, source, _some(data))
    inheriting.inherit(network, source, chosen, with_pose_finder)
    pairs = zip(data.part_names, (source.part_names[k] for k in chosen), strict=True)
    changes = ", ".join(f"{new} from its {old}" for new, old in pairs if new != old)
    return f"Starting from {model}" + (f": {changes}" if changes else "")


def _network(model: str) -> Any:
    """Naming a precision spares exporting graphs that training has no use for."""
    return loading.load(model, hardware.precision()).network


def _some(data: LabelledShapes) -> np.ndarray:
    shapes = data.splits["train"].labels
    return shapes[:: -(-len(shapes) // _COMPARED)]


def _likeliest(shapes: np.ndarray) -> list[str]:
    rng = np.random.default_rng(0)
    clouds = np.stack([rng.choice(np.argwhere(labels), views.POINTS).T for labels in shapes])
    seen = views.boxed((clouds + rng.random(clouds.shape)).astype("float32"), np.zeros((len(shapes), 3)))
    return [
        list(CATEGORIES)[index] for index in recognising.logits(*seen).mean(axis=0).argsort()[::-1][:_TRIED]
    ]


def _agreement(overlaps: np.ndarray) -> float:
    """The mean over parts of the IoU with the model's likeliest part."""
    unions = overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0) - overlaps
    return float((overlaps / unions.clip(1)).max(axis=1).mean())
