"""What is asked of a tree network, as functions from named tensors to named tensors.

TensorFlow can run each as it is, and a photo network's can be exported, to run without it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from dc_tf.hierarchy import crops, lifter
from dc_tf.hierarchy.backbone import PATCH, WIDTH
from dc_tf.kernels import Tensor
from dc_tf.render import lenses

Answer = dict[str, Tensor]


def facts(network: Any) -> dict[str, Any]:
    """All that a `TreeModel` needs of a network but its answers, as plain data."""
    names = ("networks", "depth", "image_size", "category", "categories", "backbone")
    found = {name: getattr(network, name) for name in names}
    if network.networks == "photo":
        found |= {
            "exemplars": network.lifter.exemplars.numpy().tolist(),
            "roles": network.roles.numpy().tolist(),
        }
    return found | {"threshold": round(float(network.threshold.numpy()), 6)}


def trees(network: Any, images: Tensor) -> Answer:
    return network.call(images)


def solids(network: Any, images: Tensor) -> Answer:
    return {"solids": network.solid(images)}


def split(network: Any, centres: Tensor, pitch: Tensor) -> Answer:
    """The nodes of one solid, from the centres [N,3] of its voxels and their side [1]."""
    centres = ops.expand_dims(centres, 0)
    return network.splitter(centres, ops.ones_like(centres[..., 0]) * pitch**3, pitch=pitch)


def spot(network: Any, patches: Tensor) -> Answer:
    components = network.lifter.components(patches)
    return {"components": components, "kinds": ops.softmax(network.lifter.spot(components))}


def see(network: Any, components: Tensor, details: Tensor, stretches: Tensor, categories: Tensor) -> Answer:
    seen = network.lifter.see(components, details, stretches, categories)
    return {name: ops.cast(values, "float32") for name, values in seen.items()}


def build(network: Any, pixels: Tensor, overview: Tensor, through: Tensor) -> Answer:
    return dict(
        zip(("chances", "better"), network.lifter.build_solids(pixels, overview, through), strict=True)
    )


BY_NAME: dict[str, Callable[..., Answer]] = {
    function.__name__: function for function in (trees, solids, split, spot, see, build)
}


def examples(network: Any) -> dict[str, dict[str, np.ndarray]]:
    """Arguments of each function that a photo network is asked."""
    rng, side = np.random.default_rng(0), network.image_size // PATCH

    def noise(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32)

    return {
        "split": {"centres": noise(500, 3) / 6, "pitch": np.full(1, 1 / 32, np.float32)},
        "spot": {"patches": noise(1, side, side, 2 * WIDTH)},
        "see": {
            "components": noise(2, side, side, crops.COMPONENTS),
            "details": rng.integers(
                256, size=(2, crops.DETAIL * side, crops.DETAIL * side, 3), dtype=np.uint8
            ),
            "stretches": noise(2) / 8,
            "categories": np.zeros(2, np.int32),
        },
        "build": {
            "pixels": noise(2, crops.PIXELS * side, crops.PIXELS * side, lifter.CHANNELS),
            "overview": noise(2, lifter.OVERVIEW),
            "through": noise(2, lenses.SIZE) / 4,
        },
    }
