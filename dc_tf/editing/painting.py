"""Gives a new part the look of the shape that it joins."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from dc_tf.fitting.capping import in_look_of
from dc_tf.geometry.materials import Material
from dc_tf.geometry.patches import Patch, credits_of, face_normals, norm


def in_material_of(patches: Sequence[Patch], others: Sequence[Patch]) -> list[Patch]:
    """The patches in the material that covers most of the others. Textures are projected along the axes."""
    model = _largest(others)
    if model is None:
        return [dataclasses.replace(patch.painted(Material("")), material=None) for patch in patches]
    paint, results = average_colour(others) if model.colours is not None else model.material, []
    assert paint is not None
    for patch in patches:
        new = patch.painted(paint)
        if model.uv is not None and model.colours is None and model.faces is not None:
            if patch.faces is None:
                new = patch.painted(average_colour(others) or paint)
            else:
                new = in_look_of(model, np.arange(len(model.faces)), patch.vertices[patch.faces])
                normals = None if patch.normals is None else patch.normals[patch.faces.ravel()]
                new = dataclasses.replace(new, normals=normals, path=patch.path)
        results.append(dataclasses.replace(new, credits=credits_of([patch, model])))
    return results


def average_colour(patches: Sequence[Patch]) -> Material | None:
    """That of the largest of the patches that has a colour."""
    largest = _largest(patches)
    if largest is None:
        return None
    return Material("drawn", (*largest.shown_colours()[:, :3].mean(axis=0), 1.0))


def _largest(patches: Sequence[Patch]) -> Patch | None:
    def size(patch: Patch) -> float:
        return (
            len(patch.vertices)
            if patch.faces is None
            else norm(face_normals(patch.vertices[patch.faces])).sum()
        )

    return max((patch for patch in patches if not patch.is_plain), key=size, default=None)
