"""From parts in the project's frame to what goes into a file."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from dc_tf.editing.formats import CONVENTIONS, unit_change
from dc_tf.geometry.colours import UNLABELLED, part_colours, to_linear
from dc_tf.geometry.frames import Frame, Pose
from dc_tf.geometry.materials import Material
from dc_tf.geometry.patches import Parts, all_patches, bounds_of, face_normals, join, merged, unit
from dc_tf.geometry.surface_voxels import surface_voxels
from dc_tf.geometry.voxelising import binned, fill
from dc_tf.render.rasterising import enclosed


def label_of(name: str, part_names: Sequence[str]) -> int:
    return part_names.index(name) + 1 if name in part_names else 0


def to_file(frame: Frame, source: str, suffix: str, keep_axes: bool) -> np.ndarray:
    """The transform [4, 4] from the project's frame into a file with this suffix.

    It gives the source's own coordinates, unless the format is another and the shape would not stand upright
    in it. Then the shape is also turned about the origin. `source` is the suffix of the file that it came
    from, or "" if there was none.
    """
    transform = np.linalg.inv(frame.matrix)
    transform[:3] *= unit_change(source, suffix)
    if not keep_axes and source and source.replace(".gltf", ".glb") != suffix and suffix in CONVENTIONS:
        wanted = Pose(*CONVENTIONS[suffix]).rotation
        if not np.allclose(wanted[1], frame.pose.rotation[1], rtol=0, atol=1e-6):
            transform[:3] = wanted.T @ frame.pose.rotation @ transform[:3]
    return transform


def dressed(parts: Parts, part_names: Sequence[str], transform: np.ndarray, colour_parts: bool) -> Parts:
    """The parts under a transform, each patch with a material or colours."""
    colour_parts = colour_parts or all(patch.is_plain for patch in all_patches(parts))
    palette = to_linear(part_colours(len(part_names)) if colour_parts else np.array([UNLABELLED]))
    results = {}
    for name, patches in parts.items():
        paint = Material(name, (*palette[label_of(name, part_names) if colour_parts else 0].tolist(), 1.0))
        patches = [patch.painted(paint) if colour_parts or patch.is_plain else patch for patch in patches]
        results[name] = [patch.moved(transform) for patch in (merged(patches) if colour_parts else patches)]
    return results


def unmeshed(parts: Parts, part_names: Sequence[str], resolution: int) -> np.ndarray:
    """`voxelised` for the closed parts that a model drew. All that they touch would be a layer more."""
    labels = np.zeros((resolution,) * 3, np.uint8)
    for name, patches in parts.items():
        vertices, faces = join(patches)
        labels[enclosed((vertices[faces] + 0.5) * resolution, resolution)] = label_of(name, part_names) or 1
    return labels


def voxelised(parts: Parts, part_names: Sequence[str], resolution: int) -> np.ndarray:
    """Labels uint8 [R, R, R] in the project's frame. A shape that has outgrown the cube is fitted into it."""
    box = bounds_of(all_patches(parts))
    middle, size = np.zeros(3), 1.0
    if np.abs(box).max() > 0.5 + 1e-6:
        middle, size = box.mean(axis=0), max(np.ptp(box, axis=0).max() * resolution / (resolution - 1), 1)
    labels = np.zeros((resolution,) * 3, np.uint8)
    for name, patches in parts.items():
        vertices, faces = join(patches)
        triangles = ((vertices - middle) / size)[faces]
        # Drawn a little inwards, so that a face on the side of a voxel marks only the voxel behind it.
        inwards = unit((triangles.mean(axis=1, keepdims=True) - triangles).reshape(-1, 3))
        inwards -= 0.2 * unit(face_normals(triangles)).repeat(3, axis=0)
        corners = triangles.reshape(-1, 3) + 0.02 / resolution * inwards
        own = surface_voxels(corners, np.arange(faces.size).reshape(-1, 3), resolution)
        for cloud in (patch.vertices for patch in patches if patch.faces is None):
            own |= binned((cloud - middle) / size, resolution)
        labels[own] = label_of(name, part_names) or 1
    nearest = ndimage.distance_transform_edt(labels == 0, return_distances=False, return_indices=True)
    return labels[tuple(nearest)] * fill(labels > 0)
