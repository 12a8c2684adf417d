"""Saws a slab level with its top and its underside, where much of another part is still fused to it there.

That is the foot of a thick back, or the mechanism on a swivel's column.
"""

import numpy as np
from scipy import spatial

from dc_tf.fitting.tidying import rings, sampled
from dc_tf.geometry.frames import voxel_of
from dc_tf.geometry.patches import box_around
from dc_tf.geometry.topology import SplitMesh, shells_of

_UP = np.array([0.0, 1.0, 0.0])
_CELLS = 48  # A side of the floor.
_CLEAR, _REACH = 0.06, 0.13  # From a cut: where the slab's own top begins, and how far a foot may spread.
_LEAST, _MOST = 0.02, 0.2  # The height of what is worth sawing off.
_COLUMN = 0.14  # The widest.
_MECHANISM = 0.16  # Of the slab's outline: the most that hangs below its underside.


def levelled(mesh: SplitMesh, parts: np.ndarray, hub: int) -> np.ndarray:
    """Splits the mesh, and returns the part [F] of each of its triangles."""
    seams: dict[int, list[np.ndarray]] = {}
    for edges, beside in rings(mesh, parts):
        if len(others := np.setdiff1d(parts[beside], hub)) == 1 and hub in parts[beside]:
            ends = np.linspace(edges[:, 0], edges[:, 1], 1 + 300 // len(edges))
            seams.setdefault(int(others[0]), []).append(ends.reshape(-1, 3))
    if not seams:
        return parts
    points = sampled(mesh.triangles(parts == hub))[0]
    _, first, columns = np.unique(voxel_of(points[:, ::2], _CELLS) @ (1, _CELLS), True, True)
    places, box = points[first], box_around(points)
    tops, bottoms = np.full(len(first), -np.inf), np.full(len(first), np.inf)
    np.maximum.at(tops, columns, points[:, 1])
    np.minimum.at(bottoms, columns, points[:, 1])
    for part, some in seams.items():
        seam = np.concatenate(some)
        tree, sizes = spatial.KDTree(seam[:, ::2]), np.ptp(seam, axis=0)
        off_centre = np.abs(seam.mean(axis=0) - box.mean(axis=0)) / np.ptp(box, axis=0).clip(1e-6)
        if sizes.max() < _COLUMN and off_centre[::2].max() < 0.2 and seam[:, 1].max() < np.median(bottoms):
            level = float(np.quantile(bottoms, _MECHANISM)) - 0.002
            if _LEAST < level - seam[:, 1].max() < _MOST:
                parts = _given(mesh, parts, hub, part, -1, level, tree, np.inf)
        elif sizes[0] > _COLUMN:
            gaps = tree.query(places[:, ::2])[0]
            around = tops[(gaps > _CLEAR) & (gaps < _REACH)]
            level = float(np.quantile(around, 0.95)) + 0.003 if len(around) else np.inf
            if _LEAST < np.quantile(seam[:, 1], 0.8) - level < _MOST:
                parts = _given(mesh, parts, hub, part, 1, level, tree, _REACH)
    return parts


def _given(
    mesh: SplitMesh,
    parts: np.ndarray,
    hub: int,
    part: int,
    way: int,
    level: float,
    seam: spatial.KDTree,
    reach: float,
) -> np.ndarray:
    """Gives a part what the hub has fused to it beyond a level, unless that holds another or spreads far."""
    parent = mesh.slice(_UP, level, parts == hub)
    parts = parts[parent]
    chosen = np.flatnonzero((parts == hub) & (way * (mesh.centres()[:, 1] - level) > 1e-5))
    if not len(chosen):
        return parts
    corners = mesh.corners(chosen)
    shell, owners = shells_of(corners), np.zeros((2, mesh.sites.max() + 1), bool)
    owners[0, mesh.corners(parts == part)] = True
    owners[1, mesh.corners((parts != part) & (parts != hub))] = True
    is_fused, holds = (each[corners].any(axis=1) for each in owners)
    strays = seam.query(mesh.vertices[mesh.faces[chosen, 0], ::2])[0] > reach
    parts[chosen[np.isin(shell, np.setdiff1d(shell[is_fused], shell[strays | (holds & (way < 0))]))]] = part
    return parts
