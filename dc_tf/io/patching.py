"""From a shape as it was read to patches that know their sub-object and their source's credits."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from dc_tf.geometry.patches import Patch
from dc_tf.geometry.shape import Mesh, Points


def patches_of(shape: Mesh | Points) -> list[Patch]:
    """A patch for each piece of a mesh, in order, or one for a cloud.

    Names that all pieces start with, such as that of a file's only object, name no sub-object.
    """
    if isinstance(shape, Points):
        return [Patch(shape.positions, None, colours=shape.colors, credits=shape.credits)]
    levels = zip(*(piece.path for piece in shape.pieces), strict=False)
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    return [
        dataclasses.replace(piece.patch, path=piece.path[shared:], credits=shape.credits)
        for piece in shape.pieces
    ]


@dataclasses.dataclass(frozen=True, eq=False)
class Flat:
    """All pieces of a mesh in one set of arrays, so that it can be cut as a whole.

    A look is what the triangles of one patch share: material, sub-object and kinds of attribute.
    """

    vertices: np.ndarray  # float [V, 3]
    faces: np.ndarray  # int [F, 3], in the file's order.
    attributes: dict[str, np.ndarray]  # float32 [V, K], and zero for a piece that lacks one.
    look_of_face: np.ndarray  # int [F]
    examples: list[Patch]  # A patch of each look.

    def looks(
        self, vertices: np.ndarray, faces: np.ndarray, attributes: dict[str, np.ndarray]
    ) -> list[Patch]:
        """Another mesh, such as this one after a cut, in each look. `select` takes a patch out of one."""
        looks = []
        for patch in self.examples:
            own: dict[str, Any] = {
                name: attributes[name][:, : values.shape[1]] for name, values in patch.attributes.items()
            }
            looks.append(dataclasses.replace(patch, vertices=vertices, faces=faces, **own))
        return looks


def flatten(mesh: Mesh) -> Flat:
    patches = patches_of(mesh)
    widths = [{name: values.shape[1] for name, values in patch.attributes.items()} for patch in patches]
    attributes = {
        name: np.zeros((len(mesh.vertices), max(own.get(name, 0) for own in widths)), np.float32)
        for name in dict.fromkeys(name for own in widths for name in own)
    }
    looks: dict[tuple, tuple[int, Patch]] = {}
    look_of_face, start = np.empty(len(mesh.faces), np.intp), 0
    for piece, patch, own in zip(mesh.pieces, patches, widths, strict=True):
        key = (patch.material, patch.path, *own.items())
        look_of_face[piece.face_ids] = looks.setdefault(key, (len(looks), patch))[0]
        for name, values in patch.attributes.items():
            attributes[name][start : start + len(values), : own[name]] = values
        start += len(patch.vertices)
    return Flat(mesh.vertices, mesh.faces, attributes, look_of_face, [patch for _, patch in looks.values()])
