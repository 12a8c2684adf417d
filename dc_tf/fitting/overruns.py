"""Saws a limb level with a slab where it runs far past it, so that each side of the slab has its own parts.

That is a back's post that goes on down to a rocker, or a leg that rises to hold an arm. A shelf between the
legs is theirs too, whatever it is labelled.
"""

import numpy as np
from scipy import spatial

from dc_tf.fitting.joints import POST
from dc_tf.fitting.planes import within
from dc_tf.fitting.tidying import sampled
from dc_tf.geometry.frames import voxel_of
from dc_tf.geometry.patches import box_around
from dc_tf.geometry.topology import SplitMesh, shells_of

_UP = np.array([0.0, 1.0, 0.0])
_FAR = 0.07  # Past the slab.
_TOUCH = 0.015


def at_the_slab(mesh: SplitMesh, parts: np.ndarray, hub: int) -> np.ndarray:
    """Splits the mesh, and returns the part [F] of each of its triangles."""
    heights = mesh.vertices[:, 1][mesh.faces[:, 0]]
    spans = {
        part: (own.min(), own.max())
        for part in np.unique(parts).tolist()
        if len(own := heights[parts == part])
    }
    legs = min(spans, key=lambda part: spans[part][0])
    if legs == hub or hub not in spans:
        return parts
    parts = _without_shelves(mesh, parts, hub, legs)
    slab = sampled(mesh.triangles(parts == hub))[0]
    bottom, top = _faces(slab)
    floor, others = spans[legs][0], sorted(set(spans) - {hub, legs})
    if bottom < floor + _FAR:
        return parts
    tall = [part for part in others if spans[part][1] > top + _FAR]
    for part in tall:
        if spans[part][0] < bottom - max(_FAR, 0.3 * (bottom - floor)):
            parts = _handed_on(mesh, parts, part, [legs], -1, bottom, slab)
    return (
        _handed_on(mesh, parts, legs, tall, 1, top, slab) if tall and spans[legs][1] > top + _FAR else parts
    )


def _faces(points: np.ndarray) -> tuple[float, float]:
    """The heights that clear most of a slab's samples [N, 3], below and above."""
    columns = np.unique(voxel_of(points[:, ::2], 32) @ (1, 32), return_inverse=True)[1]
    bottoms, tops = np.full((2, columns.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(bottoms, columns, points[:, 1])
    np.maximum.at(tops, columns, points[:, 1])
    return float(np.quantile(bottoms, 0.1)) - 0.002, float(np.quantile(tops, 0.85)) + 0.002


def _without_shelves(mesh: SplitMesh, parts: np.ndarray, hub: int, legs: int) -> np.ndarray:
    """Where a wide gap parts the hub's height, gives the legs the shelf below it, or a tray to one side."""
    own = np.flatnonzero(parts == hub)
    a, b, c = mesh.vertices[:, 1][mesh.faces[own]].T
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    bins = np.clip((np.array([low, high]) + 0.5) * 256, 0, 255).astype(int)
    is_filled = (np.bincount(bins[0], minlength=257) - np.bincount(bins[1] + 1, minlength=257)).cumsum() > 0
    filled = np.flatnonzero(is_filled)
    gaps = filled[1:][np.diff(filled) > 0.4 * _FAR * 256]
    if not len(gaps):
        return parts
    below = bins[1] < gaps[-1]
    shelf, top = (box_around(mesh.vertices[mesh.faces[own[some], 0]])[:, ::2] for some in (below, ~below))
    is_covered = np.ptp(top.clip(*shelf), axis=0).prod() > 0.6 * np.ptp(shelf, axis=0).prod()
    is_aside = (shelf.mean(axis=0).clip(*top) != shelf.mean(axis=0)).any()
    reach = mesh.vertices[mesh.faces[parts == legs, 0], 1].max()
    if is_covered and reach > high[below].max():
        parts[own[below]] = legs
    elif is_aside and reach > low[~below].min() - _TOUCH:
        parts[own[~below]] = legs
    return parts


def _handed_on(
    mesh: SplitMesh, parts: np.ndarray, part: int, heirs: list[int], way: int, level: float, slab: np.ndarray
) -> np.ndarray:
    """Gives each post that runs from the slab's samples [N, 3] far past a level to the heir that it meets."""
    trial = SplitMesh(mesh.vertices, mesh.faces[parts == part], mesh.sites)
    trial.slice(_UP, level)
    beyond = np.flatnonzero(way * (trial.centres()[:, 1] - level) > 1e-5)
    shell = shells_of(trial.corners(beyond))
    trees = [spatial.KDTree(sampled(mesh.triangles(parts == heir))[0]) for heir in heirs]
    owners = np.full(np.count_nonzero(parts == part), part)  # Of what each triangle has beyond the level.
    for each in np.argsort(-np.bincount(shell))[: min(len(np.unique(shell)), 16)]:
        points = sampled(trial.triangles(beyond[shell == each]))[0][::20]
        if (way * (points[:, 1] - level)).max(initial=0) < 0.7 * _FAR:
            continue
        met = [np.isfinite(tree.query(points, distance_upper_bound=_TOUCH)[0]).sum() for tree in trees]
        root = points[way * (points[:, 1] - level) < 0.03]
        if (
            max(met)
            and len(root)
            and np.ptp(np.abs(root[:, 0])) < POST / 2
            and within(root, slab, 0.04).any()
        ):
            owners[trial.origins[beyond[shell == each]]] = heirs[int(np.argmax(met))]
    sides = mesh.vertices[mesh.faces[parts == part][owners != part], 0]
    if not len(sides) or abs(sides.min() + sides.max()) > POST:  # One of a pair does not go alone.
        return parts
    new = parts.copy()
    new[parts == part] = owners
    parent = mesh.slice(_UP, level, new != parts)
    is_beyond = way * (mesh.centres()[:, 1] - level) > 1e-5
    return np.where(is_beyond, new[parent], parts[parent])
