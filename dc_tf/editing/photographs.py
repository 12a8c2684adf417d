"""A photograph as a shape, which can then be taken apart like any other."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dc_tf.geometry import images
from dc_tf.geometry.shape import Mesh
from dc_tf.models import loading

if TYPE_CHECKING:
    from dc_tf.hierarchy.model import TreeModel

MODEL = "object-tree"


@dataclasses.dataclass(frozen=True, eq=False)
class Photographed:
    """The object in a photograph."""

    shape: Mesh  # Closed, smooth and coloured; 1 long, with +Y up and +Z its front.
    category: str  # One of ShapeNet-part's, or "figure".
    note: str  # One line for the user.
    picture: np.ndarray  # uint8 [H,W,3]: the photograph, marked with what was taken for the object.


def open_photograph(
    source: images.Picture,
    name: str | None = None,
    box: Sequence[float] | None = None,
    mask: images.Picture | None = None,
    category: str | None = None,
    force: bool = False,
) -> Photographed:
    """Finds the object in a photograph and models it whole. The arguments are those of `TreeModel.sight`.

    Raises:
      InputError: If it shows nothing that is known, or the backbone cannot be downloaded.
    """
    name = name or images.name_of(source)
    images.open_photo(source, name, box, mask)  # A bad file is refused before TensorFlow loads.

    from dc_tf.hierarchy import sculpting

    sighting = _model().sight(source, box, mask, category, force, name)
    shape = Mesh.of([((), sculpting.surface(sighting))])
    files = tuple(Path(file).expanduser() for file in (source, mask) if isinstance(file, str | os.PathLike))
    note = f"{name}: {sighting.note}"
    return Photographed(dataclasses.replace(shape, files=files), sighting.category, note, sighting.marked())


@functools.cache
def _model() -> "TreeModel":
    return loading.tree_model(MODEL)
