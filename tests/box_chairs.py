"""Chairs made of boxes, and a stand-in model that labels them by rule, for exact tests of geometry."""

import types

import numpy as np
import trimesh

import dc_tf
from dc_tf.errors import InputError
from dc_tf.geometry.chairs import PART_NAMES
from dc_tf.geometry.judges import OwnJudge
from dc_tf.geometry.patches import join


def box(*ranges):
    return trimesh.creation.box(bounds=np.array(ranges, float).T)


def box_chair(width=0.5, seat=(0.4, 0.5), inset=0.0, posts=False, arms=False):
    """Named boxes, 1 high, on y = 0. With `posts`, each rear leg runs on up to the top of the back."""
    side, (under, top) = width / 2, seat
    boxes = {"seat": box((-side, side), seat, (-0.25, 0.25))}
    boxes["back"] = box((-side, side), (0.8 if posts else top, 1), (-0.25, -0.19))
    for x, sign in (("left", -1), ("right", 1)):
        across = sorted([sign * (side - inset), sign * (side - inset - 0.06)])
        boxes[f"leg_front_{x}"] = box(across, (0, under), (0.19 - inset, 0.25 - inset))
        boxes[f"leg_rear_{x}"] = box(across, (0, 0.8 if posts else under), (inset - 0.25, inset - 0.19))
        if arms:
            boxes[f"arm_{x}"] = box(
                sorted([sign * side, sign * (side - 0.05)]), (top, top + 0.2), (-0.1, 0.2)
            )
    return boxes


def one_mesh(boxes):
    return trimesh.util.concatenate(list(boxes.values()))


def named(meshes, **options):
    """Taken apart with no model. `leg_front_left` is part of `leg`."""
    options = {"up": "+y", "front": "+z", "part_names": PART_NAMES} | options
    return dc_tf.take_apart(None, trimesh.Scene(meshes), labels="named", **options)


def in_file(shape, *names):
    """Some parts, or all, as one welded mesh in the file's coordinates."""
    vertices, faces = join([patch for name in names or shape.parts for patch in shape.parts[name]])
    return trimesh.Trimesh(shape.frame.to_file(vertices), faces)


def turned(profile, at=(0, 0, 0), sections=24):
    """A solid of revolution about the vertical, from (radius, height) pairs that run upwards."""
    closed = [(0, profile[0][1]), *profile, (0, profile[-1][1])]
    mesh = trimesh.creation.revolve(np.array(closed, float), sections=sections)
    return mesh.apply_transform(
        trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))
    ).apply_translation(at)


class RuleModel:
    """The widest slab is the seat, with legs below it, and a back and arms above."""

    part_names, resolution, category, shares = PART_NAMES, 32, "chair", False
    judge = OwnJudge(lambda views: np.zeros((len(views), 2)), "chair")
    network = types.SimpleNamespace(
        pose_finder=lambda views: np.zeros((len(views), 2)), prior=types.SimpleNamespace(pairings=[0])
    )

    def part_index(self, name):
        if name not in self.part_names:
            raise InputError(f"unknown part {name!r}")
        return self.part_names.index(name)

    def cut(self, grids):
        return np.stack([self._label(grid) for grid in grids])

    def _label(self, grid):
        layers = grid.sum(axis=(0, 2))
        slab = np.flatnonzero(layers > 0.8 * layers.max())
        _, y, z = np.indices(grid.shape)
        return (np.select([y < slab[0], y <= slab[-1], z < 12], [3, 2, 1], 4) * grid).astype(np.uint8)
