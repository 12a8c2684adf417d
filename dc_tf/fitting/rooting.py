"""Moves a cut across a limb along it, round any bend, to its root. So no stub stays on what it grew from."""

import dataclasses
import functools

import numpy as np
from scipy import spatial

from dc_tf.fitting.planes import Plane, within
from dc_tf.fitting.tidying import rings
from dc_tf.geometry.patches import box_around, norm
from dc_tf.geometry.topology import SplitMesh, components, components_of, edge_keys, neighbours

_WIDEST, _LONGEST, _SHORTEST = 0.17, 0.16, 0.008  # Of a limb, and of a stub.
_STEP = 0.004
_SHOULDER = (1.3, 1.9)  # A limb's girth grows by more than this at its root: in one step, or in all.
_FLARE = 1.35  # What has grown by more than this is the fillet of its root, and stays.
_ASKEW = 0.9  # The cosine of the slant past which a cut turns to follow its limb.


@dataclasses.dataclass(frozen=True, eq=False)
class _Section:
    plane: Plane
    faces: np.ndarray  # [n], those that it crosses,
    segments: np.ndarray  # and where [n, 2, 3].

    @functools.cached_property
    def girth(self) -> float:
        return float(norm(self.segments[:, 1] - self.segments[:, 0]).sum())

    @functools.cached_property
    def centre(self) -> np.ndarray:
        lengths = norm(self.segments[:, 1] - self.segments[:, 0]) + 1e-12
        return np.average(self.segments.mean(axis=1), axis=0, weights=lengths)


def at_roots(mesh: SplitMesh, parts: np.ndarray, hub: int) -> np.ndarray:
    """Gives a part the stubs that it was sawn from, on the hub or, unless it is stood on, on a taller part.

    Splits the mesh, and returns the part [F] of each of its triangles.
    """
    heights = mesh.vertices[mesh.faces[:, 0], 1]
    spans = {part: (heights[parts == part].min(), heights[parts == part].max()) for part in np.unique(parts)}
    stubs = []
    for edges, beside in rings(mesh, parts):
        pair = sorted(np.unique(parts[beside]), key=lambda part: (part == hub, spans[part][1]))
        if len(pair) != 2 or len(edges) < 3 or np.ptp(edges.reshape(-1, 3), axis=0).max() > _WIDEST:
            continue
        limb, trunk = pair
        if trunk == hub or (
            spans[limb][0] > heights.min() + 0.05 and spans[limb][1] < spans[trunk][1] - 0.05
        ):
            ends = mesh.centres(beside)
            way = ends[parts[beside] == trunk].mean(axis=0) - ends[parts[beside] == limb].mean(axis=0)
            stubs.append((edges.reshape(-1, 3), way, limb, trunk))
    for ring, way, limb, trunk in stubs:
        for length in (_SHORTEST + _STEP, _LONGEST):  # Most cuts are at their roots, and that is soon seen.
            near = _near(mesh, np.flatnonzero(parts == trunk), ring, length + 2 * _STEP)
            walked, at_root = _walk(mesh, near, ring, way, length)
            if at_root:
                break
        slim = _FLARE * min((each.girth for each in walked[-8:]), default=0)
        last = max((step for step, each in enumerate(walked) if each.girth <= slim), default=0)
        if at_root and last * _STEP >= _SHORTEST:
            parts = _sawn(mesh, parts, near, walked[last], limb)
    return parts


def _near(mesh: SplitMesh, faces: np.ndarray, ring: np.ndarray, reach: float) -> np.ndarray:
    """Those of some triangles [n] that come within reach of the box of a ring [m, 3]."""
    sides = np.zeros(len(mesh.vertices), np.uint8)
    for places, (low, high) in zip(mesh.vertices.T, box_around(ring).T, strict=True):
        sides = sides << 2 | (places < low - reach).view(np.uint8) << 1 | (places > high + reach)
    a, b, c = sides.take(mesh.faces.take(faces, axis=0)).T
    return faces[a & b & c == 0]


def _walk(
    mesh: SplitMesh, faces: np.ndarray, ring: np.ndarray, way: np.ndarray, length: float
) -> tuple[list[_Section], bool]:
    """The sections of a limb from a ring [n, 3] onwards, and whether they end at a shoulder."""
    centre, normal = box_around(ring).mean(axis=0), np.linalg.eigh(np.cov(ring.T))[1][:, 0]
    normal *= np.copysign(1, normal @ way)
    corners = np.ascontiguousarray(mesh.triangles(faces).T)
    walked: list[_Section] = []
    for step in range(round(length / _STEP)):
        plane = Plane(normal, float(centre @ normal) + _STEP * (1 if step else 0.3))
        if (found := _section(mesh, faces, corners, plane, ring)) is None:
            break
        if walked and found.girth > min(_SHOULDER[0] * walked[-1].girth, _SHOULDER[1] * walked[0].girth):
            return walked, True
        walked.append(found)
        ring, centre = found.segments.reshape(-1, 3), found.centre
        if np.ptp(ring, axis=0).max() > 1.2 * _WIDEST:
            break
        heading = centre - walked[max(step - 2, 0)].centre
        if step and heading @ normal < _ASKEW * norm(heading):
            normal = normal + 0.3 * heading / norm(heading)
            normal /= norm(normal)
    return walked, False


def _section(
    mesh: SplitMesh, faces: np.ndarray, corners: np.ndarray, plane: Plane, last: np.ndarray
) -> _Section | None:
    """The outlines in a plane that follow on from points [n, 3]. The faces' `corners` are [3, 3, F]."""
    heights = np.einsum("i,icf->cf", plane.normal, corners) - plane.offset
    a, b, c = heights > 0
    crossed = np.flatnonzero((a != b) | (b != c))
    if not len(crossed):
        return None
    faces, heights = faces[crossed], heights[:, crossed].T
    face, edge = np.nonzero((heights > 0) != np.roll(heights > 0, -1, axis=1))
    start, end = heights[face, edge], heights[face, (edge + 1) % 3]
    a, b = (mesh.vertices[mesh.faces[faces[face], (edge + step) % 3]] for step in (0, 1))
    points = a + (start / (start - end))[:, None] * (b - a)
    nodes = np.unique(edge_keys(mesh.corners(faces))[face, edge], return_inverse=True)[1]
    outline = components_of(nodes.reshape(-1, 2), nodes.max() + 1)[nodes]
    close = np.flatnonzero(within(points, last, 2 * _STEP))
    close = close[spatial.KDTree(last).query(points[close], distance_upper_bound=2 * _STEP)[0] < np.inf]
    chosen = np.isin(outline, outline[close])[::2]
    return _Section(plane, faces[chosen], points.reshape(-1, 2, 3)[chosen]) if chosen.any() else None


def _sawn(mesh: SplitMesh, parts: np.ndarray, near: np.ndarray, root: _Section, limb: int) -> np.ndarray:
    """With what a section cuts off from some triangles [n] given to a part, if it cuts off anything."""
    marks = np.zeros(len(parts), np.uint8)
    marks[near], marks[root.faces] = 1, 2
    parent = mesh.slice(root.plane.normal, root.plane.offset, marks == 2)
    parts, near = parts[parent], np.flatnonzero(marks[parent])
    is_beyond = root.plane.is_beyond(mesh.centres(near))
    sides = (marks[parent][near] == 2) * np.where(is_beyond, 1, -1)
    a, b = (edges // 3 for edges in neighbours(mesh.corners(near))[:2])
    pieces = components(a[sides[a] * sides[b] >= 0], b[sides[a] * sides[b] >= 0], len(near))
    stub = np.isin(pieces, pieces[sides < 0])
    if not stub[sides > 0].any():
        parts[near[stub]] = limb
    return parts
