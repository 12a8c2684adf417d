"""What the recogniser sees of a shape: a coarse solid, stretched to fill its grid, and its true proportions.

Stretching gives a knife or a guitar as much detail as a chair has. The solid is whatever the points hide from
all six sides, so a sparse scan, a mesh with things inside it and a filled grid all look alike.
"""

import numpy as np

from dc_tf.geometry.frames import VIEW_RESOLUTION, Pose

POINTS = 2560  # In one view. The benchmark's shapes have a few more.
_MOST_STRETCH = 4.0


def boxed(clouds: np.ndarray, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The views of clouds [B, 3, N], each moved by its shift [B, 3] in voxels.

    Returns:
      Solids, bool [B, 16, 16, 16], and the sides [B, 3] of each cloud's box over its longest.
    """
    count, size = len(clouds), VIEW_RESOLUTION
    low, high = clouds.min(axis=2), clouds.max(axis=2)
    longest = np.maximum((high - low).max(axis=1, keepdims=True), 1e-30)
    scales = (size - 1) / np.maximum(high - low, longest / _MOST_STRETCH)
    starts = (size / 2 + shifts - scales * (low + high) / 2).astype(clouds.dtype)
    x, y, z = (
        (clouds * scales[..., None] + starts[..., None]).astype(np.int16).clip(0, size - 1).swapaxes(0, 1)
    )
    surfaces = np.zeros((size**3, count), bool)
    for surface, cells in zip(surfaces.T, (x * size + y) * size + z, strict=True):
        surface[cells] = True
    # Eight clouds share each byte.
    solids = np.unpackbits(_hidden(np.packbits(surfaces, axis=1).reshape(size, size, size, -1)), 3, count)
    return np.moveaxis(solids.view(bool), 3, 0), ((high - low) / longest).astype(np.float32)


def turned(solids: np.ndarray, sides: np.ndarray, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Views from `boxed` of shapes that lie in a square pose, in the project's frame."""
    return np.moveaxis(pose.turn(np.moveaxis(solids, 0, 3)), 3, 0), sides @ np.abs(pose.rotation.T, dtype="f")


def _hidden(surfaces: np.ndarray) -> np.ndarray:
    """What lies in the shadow of bits [X, Y, Z, W] from all six sides. Gaps of one voxel let no light in."""
    hidden = np.full_like(surfaces, 255)
    for axis in range(3):
        for step in (1, -1):
            lit, kept = (np.moveaxis(grid, axis, 0)[::step] for grid in (surfaces, hidden))
            shadow = lit.copy()
            for depth in range(1, len(shadow)):
                shadow[depth] |= shadow[depth - 1]
            closed = shadow.copy()
            closed[:, 1:-1] |= shadow[:, 2:] & shadow[:, :-2]
            closed[:, :, 1:-1] |= shadow[:, :, 2:] & shadow[:, :, :-2]
            kept &= closed
    return hidden
