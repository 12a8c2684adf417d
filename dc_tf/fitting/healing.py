"""Heals over the stubs on a stout part with a fine mesh, such as a scanned cushion.

A stub is what a ball cannot reach from within. Its vertices are drawn into a membrane across its root, so
the surface stays closed and gains no lid.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage, sparse, spatial
from scipy.sparse import linalg

from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.reliefs import Relief
from dc_tf.geometry.patches import Patch, face_normals, join, norm, unit
from dc_tf.geometry.topology import components_of, weld

_BALL = (0.011, 0.028)  # The range of its radius, which is a third of the part's thickness.
_EDGE, _CORNER = 0.5, 0.9  # Of that radius: a square edge and a box's corner lie no further outside.
_TAG = 0.045  # What lies further outside is a stub, whether or not it has a joint.
_FINE = 0.025  # The usual edge of a fine mesh is shorter.
_WIDEST = 0.24  # Of a stub.
_MOST = 30_000  # Vertices.


def healed(piece: Piece, relief: Relief, spare: Sequence[Joint], needed: np.ndarray) -> Piece:
    """Less the stubs that end in `spare` joints, and in none of the `needed` points [N, 3]."""
    ends = [joint.points for joint in spare if joint.width < POST]
    is_fine = np.median(norm(np.diff(piece.skin.triangles[piece.skin.owners], axis=1)).max(axis=1)) < _FINE
    if not ends or not is_fine or not _is_solid(relief):
        return piece
    bottom = relief.bottom
    if relief.axis == 1:  # The hollow within a frame counts as solid.
        frame = np.median(ndimage.minimum_filter(bottom, 9)[relief.rim(2)])
        bottom = np.where(relief.core & ~relief.rim(3), np.minimum(bottom, frame), bottom)
    radius = min(np.median((relief.top - bottom)[relief.core]) / 3, _BALL[1])
    if radius < _BALL[0]:
        return piece
    vertices, faces = join(piece.patches)
    sites = weld(vertices)
    places = np.empty((sites.max() + 1, 3))
    places[sites] = vertices
    out = _outside(relief, bottom, radius, places)
    edges = np.c_[sites[faces].ravel(), np.roll(sites[faces], 1, axis=1).ravel()]
    edges = edges[(out > 0)[edges].any(axis=1)]
    juts = out > _EDGE * radius
    if not juts.any():
        return piece
    stub, rows = components_of(edges[juts[edges].all(axis=1)], len(places)), np.flatnonzero(juts)
    distances, nearest = spatial.KDTree(places[rows]).query(np.concatenate(ends))
    chosen = np.zeros(len(places), bool)
    for each in np.unique(stub[rows[np.r_[nearest[distances < _FINE], np.flatnonzero(out[rows] > _TAG)]]]):
        own = places[stub == each]
        is_needed = len(needed) and spatial.KDTree(own).query(needed)[0].min() < 0.005
        if (
            np.ptp(own, axis=0).max() < _WIDEST
            and out[stub == each].max() > _CORNER * radius
            and not is_needed
        ):
            chosen |= stub == each
    if chosen.any():  # With its fillet.
        rows = np.flatnonzero(out > 0)
        chosen[rows] = np.isfinite(
            spatial.KDTree(places[chosen]).query(places[rows], distance_upper_bound=radius)[0]
        )
    if not 0 < chosen.sum() < _MOST:
        return piece
    places[chosen] = _membrane(places, edges, chosen)
    around = sites[faces][chosen[sites[faces]].any(axis=1)]
    normals = np.zeros(places.shape)
    np.add.at(normals, around, face_normals(places[around])[:, None])
    each_patch = iter(np.split(sites, np.cumsum([len(patch.vertices) for patch in piece.patches])))

    def moved(patch: Patch) -> Patch:
        own, old = next(each_patch), patch.unit_normals
        new = None if old is None else np.where(chosen[own, None], unit(normals[own]), old)
        return dataclasses.replace(
            patch, vertices=np.where(chosen[own, None], places[own], patch.vertices), normals=new
        )

    return piece.with_each(moved)


def _is_solid(relief: Relief) -> bool:
    """Whether it all but fills its hull. In an open frame, a spindle would pass for a stub."""
    cells = np.argwhere(relief.covered)
    return len(cells) > 3 and len(cells) > 0.88 * spatial.ConvexHull(cells, qhull_options="QJ").volume


def _outside(relief: Relief, bottom: np.ndarray, radius: float, points: np.ndarray) -> np.ndarray:
    """How far [N] points lie outside all that a ball can reach between a relief's top and a bottom [C, C]."""
    low = bottom.min() - 2 * relief.pitch
    heights = low + relief.pitch * (np.arange(int((relief.top.max() - low) / relief.pitch) + 3) + 0.5)
    solid = relief.filled[..., None] & (heights > bottom[..., None]) & (heights < relief.top[..., None])
    centres = ndimage.distance_transform_edt(solid) > radius / relief.pitch
    if not centres.any():
        return np.zeros(len(points))
    cells = (points[:, [*relief.across, relief.axis]] - (*relief.origin, low)) / relief.pitch - 0.5
    distances = ndimage.map_coordinates(
        ndimage.distance_transform_edt(~centres), cells.T, order=1, mode="nearest"
    )
    return (distances - 0.5) * relief.pitch - radius


def _membrane(places: np.ndarray, edges: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Where the `free` [V] of some places [V, 3] go, if each is to be the mean of its neighbours."""
    links = sparse.coo_array((np.ones(len(edges)), edges.T), (len(places),) * 2)
    links = (links + links.T).tocsr()[free]
    laplacian = sparse.diags_array(links.sum(axis=1) + 1e-6) - links[:, free]
    return linalg.spsolve(laplacian.tocsc(), links[:, ~free] @ places[~free] + 1e-6 * places[free]).reshape(
        -1, 3
    )
