"""Moves a cut across a limb along it, round any bend, to its root. So no stub stays on what it grew from."""

import dataclasses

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

    @property
    def girth(self) -> float:
        return float(norm(self.segments[:, 1] - self.segments[:, 0]).sum())

    @property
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
            ends = mesh.vertices[mesh.faces[beside]].mean(axis=1)
            way = ends[parts[beside] == trunk].mean(axis=0) - ends[parts[beside] == limb].mean(axis=0)
            stubs.append((edges.reshape(-1, 3), way, limb, trunk))
    for ring, way, limb, trunk in stubs:
        around = box_around(ring) + np.array([[-_LONGEST], [_LONGEST]])
        codes = ((mesh.vertices < around[0]) @ (1, 2, 4) + (mesh.vertices > around[1]) @ (8, 16, 32))[
            mesh.faces
        ]
        near = np.flatnonzero((parts == trunk) & (codes[:, 0] & codes[:, 1] & codes[:, 2] == 0))
        if root := _root(mesh, near, ring, way):
            parts = _sawn(mesh, parts, near, root, limb)
    return parts


def _root(mesh: SplitMesh, faces: np.ndarray, ring: np.ndarray, way: np.ndarray) -> _Section | None:
    """The last section of the stub that begins at a ring [n, 3], if it runs one way to a shoulder."""
    centre = box_around(ring).mean(axis=0)
    normal = np.linalg.eigh(np.cov(ring.T))[1][:, 0]
    normal *= np.copysign(1, normal @ way)
    corners, keys = (
        mesh.vertices[mesh.faces[faces]].transpose(2, 0, 1).copy(),
        edge_keys(mesh.sites[mesh.faces[faces]]),
    )
    walked: list[_Section] = []
    for step in range(round(_LONGEST / _STEP)):
        plane = Plane(normal, float(centre @ normal) + _STEP * (1 if step else 0.3))
        found = _section(corners, keys, plane, ring)
        if found is None:
            return None
        if walked and found.girth > min(_SHOULDER[0] * walked[-1].girth, _SHOULDER[1] * walked[0].girth):
            slim = _FLARE * min(each.girth for each in walked[-8:])
            step = max(i for i, each in enumerate(walked) if each.girth <= slim)
            last = dataclasses.replace(walked[step], faces=faces[walked[step].faces])
            return last if step * _STEP >= _SHORTEST else None
        walked.append(found)
        ring, centre = found.segments.reshape(-1, 3), found.centre
        if np.ptp(ring, axis=0).max() > 1.2 * _WIDEST:
            return None
        heading = centre - walked[max(step - 2, 0)].centre
        if step and heading @ normal < _ASKEW * norm(heading):
            normal = normal + 0.3 * heading / norm(heading)
            normal /= norm(normal)
    return None


def _section(corners: np.ndarray, keys: np.ndarray, plane: Plane, last: np.ndarray) -> _Section | None:
    """The outlines in a plane that follow on from points [n, 3], of triangles [3 axes, F, 3 corners]."""
    heights = np.einsum("i,ifc->fc", plane.normal, corners) - plane.offset
    face, edge = np.nonzero((heights > 0) != np.roll(heights > 0, -1, axis=1))
    if not len(face):
        return None
    start, end = heights[face, edge], heights[face, (edge + 1) % 3]
    a, b = corners[:, face, edge].T, corners[:, face, (edge + 1) % 3].T
    points = a + (start / (start - end))[:, None] * (b - a)
    nodes = np.unique(keys[face, edge], return_inverse=True)[1]
    outline = components_of(nodes.reshape(-1, 2), nodes.max() + 1)[nodes]
    close = np.flatnonzero(within(points, last, 2 * _STEP))
    close = close[spatial.KDTree(last).query(points[close], distance_upper_bound=2 * _STEP)[0] < np.inf]
    chosen = np.isin(outline, outline[close])[::2]
    return _Section(plane, face[::2][chosen], points.reshape(-1, 2, 3)[chosen]) if chosen.any() else None


def _sawn(mesh: SplitMesh, parts: np.ndarray, near: np.ndarray, root: _Section, limb: int) -> np.ndarray:
    """With what a section cuts off from some triangles [n] given to a part, if it cuts off anything."""
    marks = np.zeros(len(parts), np.uint8)
    marks[near], marks[root.faces] = 1, 2
    parent = mesh.slice(root.plane.normal, root.plane.offset, marks == 2)
    parts, near = parts[parent], np.flatnonzero(marks[parent])
    is_beyond = root.plane.is_beyond(mesh.vertices[mesh.faces[near]].mean(axis=1))
    sides = (marks[parent][near] == 2) * np.where(is_beyond, 1, -1)
    a, b = (edges // 3 for edges in neighbours(mesh.sites[mesh.faces[near]])[:2])
    pieces = components(a[sides[a] * sides[b] >= 0], b[sides[a] * sides[b] >= 0], len(near))
    stub = np.isin(pieces, pieces[sides < 0])
    if not stub[sides > 0].any():
        parts[near[stub]] = limb
    return parts
