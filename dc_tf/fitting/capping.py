"""Lids for the holes that open when a mesh's parts are pulled away from each other."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import manifold3d
import numpy as np
from scipy import spatial

from dc_tf.fitting.rims import FLAT, closed_up, layers_of, loops
from dc_tf.geometry.doubling import is_reverse
from dc_tf.geometry.patches import Patch, cross, face_normals, join, norm, runs, unit
from dc_tf.geometry.topology import components, edge_keys, weld

_MOST_OPEN = 20_000  # A surface with more open edges than this is in tatters, and its holes are left.


class Lid(Patch):
    """A flat face that closes a cut."""


class Seams:
    """The triangles at which a shape's parts share edges, or are open. They are found from the geometry."""

    def __init__(self, parts: Mapping[str, Sequence[Patch]]) -> None:
        self._patches = [(name, patch) for name, some in parts.items() for patch in some]
        self._vertices, faces = join([patch for _, patch in self._patches])
        self._sites = weld(self._vertices)
        numbers = np.array([list(parts).index(name) for name, _ in self._patches])
        part_of = np.repeat(numbers, [len(patch.vertices) for _, patch in self._patches])
        somewhere = np.empty(self._sites.max() + 1, np.intp)
        somewhere[self._sites] = part_of
        shared = np.zeros(len(somewhere), bool)
        shared[self._sites[somewhere[self._sites] != part_of]] = True
        corners = self._sites[faces]
        keys = np.sort(edge_keys(corners), axis=None)
        alone = keys[(np.diff(keys, prepend=-1) != 0) & (np.diff(keys, append=-1) != 0)]
        if len(alone) < _MOST_OPEN:
            shared[alone >> 32] = shared[alone & 0xFFFFFFFF] = True
        self._open = alone
        a, b, c = shared[corners].T
        near = np.flatnonzero(a | b | c)
        apart = (
            corners[near] + len(somewhere) * part_of[faces[near, :1]]
        )  # Parts that touch are no two sides.
        near = near[((a & b) | (b & c) | (c & a))[near] & ~is_reverse(self._vertices[faces[near]], apart)]
        owners, places = runs(np.array([0 if p.faces is None else len(p.faces) for _, p in self._patches]))
        self._faces, self._owners, self._places = faces[near], owners[near], places[near]

    def lids(
        self, names: Sequence[str], is_hidden: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> dict[str, list[Patch]]:
        """By part, what closes these parts where they were joined to the others.

        Args:
          is_hidden: Which points [N, 3] the others hide. Artists leave out faces there, which get lids too.
        """
        inside = np.array([name in names for name, _ in self._patches])[self._owners]
        keys = edge_keys(self._sites[self._faces])
        corners = np.sort(self._sites[self._faces], axis=1)
        inside_once = np.zeros(len(inside), bool)  # Doubled faces give each edge twice.
        inside_once[np.flatnonzero(inside)[np.unique(corners[inside], axis=0, return_index=True)[1]]] = True
        mine, counts = np.unique(keys[inside_once], return_counts=True)
        theirs, first = np.unique(keys[~inside], return_index=True)
        rims = np.intersect1d(mine[counts == 1], np.r_[theirs, self._open])
        face, edge = np.nonzero(np.isin(keys, rims) & inside_once[:, None])
        starts, ends = self._faces[face, edge], self._faces[face, (edge + 1) % 3]
        is_cut = np.isin(keys[face, edge], theirs)
        covered, start, end = is_cut.copy(), self._vertices[starts], self._vertices[ends]
        if is_hidden and not is_cut.all():
            covered |= is_hidden((start + end) / 2)
        rim_of = components(self._sites[starts], self._sites[ends], self._sites.max() + 1)[
            self._sites[starts]
        ]
        shows = (np.bincount(rim_of, covered) > 0)[rim_of]  # A scan has thousands of other holes.
        if not shows.any():
            return {}
        face, edge, starts, ends, is_cut, covered, start, end = (
            each[shows] for each in (face, edge, starts, ends, is_cut, covered, start, end)
        )

        # The way over each edge, from this side of the cut to the other, as long as the edge.
        lengths, along = norm(end - start), unit(end - start)

        def wings(faces: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
            way = self._vertices[self._faces[faces]].mean(axis=1) - start[rows]
            return unit(way - along[rows] * np.einsum("ni,ni->n", way, along[rows])[:, None])

        over = -wings(face, slice(None))
        other = np.flatnonzero(~inside)[first[np.searchsorted(theirs, keys[face, edge][is_cut])] // 3]
        over[is_cut] += wings(other, is_cut)
        over *= lengths[:, None]

        flat: list[_Sheet] = []
        gaping = is_cut.copy()
        cuts = np.c_[starts, ends][is_cut]
        layers = layers_of(self._vertices[cuts], self._sites[cuts], rim_of[shows][is_cut])
        is_layer = np.isin(rim_of[shows], layers)
        for loop in loops(self._sites[starts].tolist(), self._sites[ends].tolist()):
            edges, forwards = np.array(loop).T
            if (
                lengths[edges] @ covered[edges] < 0.2 * lengths[edges].sum()
                or (is_layer & ~is_cut)[edges].any()
            ):
                continue
            rim = self._vertices[np.where(forwards, starts[edges], ends[edges])]
            pieces = list(_flat_pieces(rim, over[edges]))
            crossing = sum((over[edges[some]] @ normal).sum() for some, normal in pieces)
            if (
                is_cut[edges].all() or abs(crossing) > 0.4 * lengths[edges].sum()
            ):  # Else it is a sheet's outline.
                gaping[edges] = False
                for some, normal in pieces:
                    _add(flat, rim[some], np.copysign(1, crossing) * normal, face[edges[some]])
        ends_of = np.c_[starts, ends][gaping]
        for rim, normal, some in closed_up(self._vertices[ends_of], self._sites[ends_of], over[gaping]):
            flat.append(_Sheet(normal, [rim], [face[gaping][some]]))

        found: dict[str, list[Patch]] = {}
        for sheet in flat:
            for points, triangles, beside in sheet.filled():
                owner = np.bincount(self._owners[beside]).argmax()
                name, patch = self._patches[owner]
                like = self._places[beside[self._owners[beside] == owner]]
                found.setdefault(name, []).append(in_look_of(patch, like, points[triangles], Lid))
        return found


def in_look_of(patch: Patch, faces: np.ndarray, triangles: np.ndarray, kind: type[Patch] = Patch) -> Patch:
    """New flat triangles [n, 3, 3] that look like the largest of some of a patch's faces [m].

    A texture that tiles keeps its scale. Any other may be an atlas, so they show only what that face shows.
    """
    assert patch.faces is not None
    areas = norm(face_normals(patch.vertices[patch.faces[faces]]))
    model, points = patch.faces[faces[areas.argmax()]], triangles.reshape(-1, 3)
    own: dict[str, Any] = {
        name: np.tile(values[model].mean(axis=0).astype(values.dtype), (len(points), 1))
        for name, values in patch.attributes.items()
    }
    normals = face_normals(triangles).repeat(3, axis=0)
    if patch.uv is not None:
        uv = patch.uv[model].astype(float)
        area = abs(np.linalg.det(uv[1:] - uv[0])) / 2
        across = (np.abs(normals).argmax(axis=1)[:, None] + (1, 2)) % 3
        flat = np.take_along_axis(points - points.mean(axis=0), across, axis=1)
        scale = np.sqrt(area / (areas.max() + 1e-20))
        if np.abs(patch.uv - 0.5).max() < 0.52:
            room = 2 / 3 * area / (norm(uv - np.roll(uv, 1, axis=0)).max() + 1e-20)
            scale = min(scale, room / (norm(flat).max() + 1e-20))
        own["uv"] = own["uv"] + scale * flat
    own |= {name: new for name, new in (("normals", normals), ("tangents", None)) if name in own}
    corners = np.arange(len(points)).reshape(-1, 3)
    return kind(points, corners, patch.material, path=patch.path, credits=patch.credits, **own)


@dataclasses.dataclass
class _Sheet:
    """Rims that lie in one plane and face one way. One inside another is a hole in it, as in a tube."""

    normal: np.ndarray
    rims: list[np.ndarray]
    beside: list[np.ndarray]

    def filled(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each lid's points [n, 3], its triangles, and the faces beside it."""
        right = cross(np.eye(3)[np.abs(self.normal).argmin()], self.normal)
        axes = np.c_[right, cross(self.normal, right)]
        flat = [rim @ axes for rim in self.rims]
        areas = np.array([_area(np.pad(ring, ((0, 0), (0, 1))))[2] for ring in flat])
        holes: dict[int, list[int]] = {}
        for i in np.argsort(-np.abs(areas)).tolist():
            around = (j for j in reversed(holes) if _encloses(flat[j], flat[i]))
            outer = next(around, None)
            if outer is None or any(_encloses(flat[j], flat[i]) for j in holes[outer]):
                holes[i] = []
            else:
                holes[outer].append(i)
        for outer, inner in holes.items():
            turned = [(i, 1 if (areas[i] > 0) == (i == outer) else -1) for i in (outer, *inner)]
            rings = [np.ascontiguousarray(flat[i][::way]) for i, way in turned]
            points = np.concatenate([self.rims[i][::way] for i, way in turned])
            triangles = manifold3d.triangulate(rings)
            if norm(face_normals(points[triangles])).sum() > 1.1 * abs(areas[outer]) + 1e-4:
                # The rim runs back over itself, as a chord from one arm to the other does.
                rings = [np.array(ring) for ring in manifold3d.CrossSection(rings).to_polygons()]
                places = np.concatenate([np.empty((0, 2)), *rings])
                nearest = points[spatial.KDTree(points @ axes).query(places)[1]]  # The rim may not be flat.
                points = places @ axes.T + np.outer(nearest @ self.normal, self.normal)
                triangles = manifold3d.triangulate(rings)
            if len(triangles):
                yield points, triangles, self.beside[outer]


def _add(sheets: list[_Sheet], rim: np.ndarray, normal: np.ndarray, beside: np.ndarray) -> None:
    for sheet in sheets[-64:]:
        if sheet.normal @ normal > 0.999 and np.abs((rim - sheet.rims[0][0]) @ sheet.normal).max() < 3 * FLAT:
            sheet.rims.append(rim)
            sheet.beside.append(beside)
            return
    sheets.append(_Sheet(normal, [rim], [beside]))


def _encloses(ring: np.ndarray, other: np.ndarray) -> bool:
    if (other.min(axis=0) <= ring.min(axis=0)).any() or (other.max(axis=0) >= ring.max(axis=0)).any():
        return False
    offsets = (ring - other[0]) @ (1, 1j)
    return abs(np.angle(np.roll(offsets, -1) * offsets.conj()).sum()) > np.pi


def _area(rim: np.ndarray) -> np.ndarray:
    """The vector area of a loop [n, 3]."""
    rim = rim - rim[0]
    return cross(rim, np.roll(rim, -1, axis=0)).sum(axis=0) / 2


def _flat_pieces(rim: np.ndarray, over: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Divides a loop [n, 3] into flat ones: the corners of each, and its normal by the loop's direction.

    A loop that several planes cut falls into its runs on each, closed by chords. What is left is the mesh's
    own boundary, and is closed as seen along its mean normal.
    """
    corners = np.arange(len(rim))
    while len(corners) >= 3:
        points = rim[corners]
        area = _area(points)
        normal = area / (norm(area) + 1e-30)
        run = (
            None
            if norm(area) > 1e-12 and np.ptp(points @ normal) < FLAT
            else _flat_run(points, over[corners])
        )
        if run is None:
            if norm(area) > 1e-12:
                yield corners, normal
            return
        area = _area(points[run])
        yield corners[run], area / norm(area)
        corners = np.delete(corners, run[1:-1])


def _flat_run(points: np.ndarray, over: np.ndarray) -> np.ndarray | None:
    """The consecutive corners that lie in one plane and span the most area, if that is a real share.

    The surface must cross that plane, by `over` [n, 3]. The rim also lies in the planes of its own faces.
    """
    count = len(points)
    starts = np.unique(np.linspace(0, count - 1, 48).astype(int))
    strides = np.unique(np.clip([1, 2, count // 32, count // 8], 1, None))
    trios = points[(starts[:, None, None] + strides[:, None] * (-1, 0, 1)).reshape(-1, 3) % count]
    normals = face_normals(trios)
    usable = norm(normals) > 1e-10
    trios, normals = trios[usable], normals[usable] / norm(normals[usable])[:, None]
    inside = np.abs(normals @ points.T - np.einsum("ti,ti->t", normals, trios[:, 1])[:, None]) < FLAT
    sizes = inside.sum(axis=1)
    inside = inside[(sizes >= max(min(count // 2, 4), 3, count // 24)) & (sizes < count)]
    # Twice round the loop, so that a run may pass its first corner, and sums along it for all runs at once.
    changes = np.diff(np.tile(inside, 2), prepend=False, append=False)
    first, stop = np.nonzero(changes)[1].reshape(-1, 2).T
    whole = (first > 0) & (first <= count) & (stop - first >= 3)
    first, last, twice = first[whole], stop[whole] - 1, np.tile(points - points[0], (2, 1))
    steps = np.c_[cross(twice[:-1], twice[1:]), np.tile(over, (2, 1))[:-1], norm(np.diff(twice, axis=0))]
    sums = np.pad(steps.cumsum(axis=0), ((1, 0), (0, 0)))
    swept, crossed, length = np.split(sums[last] - sums[first], (3, 6), axis=1)
    areas = (swept + cross(twice[last], twice[first])) / 2
    crossing = np.abs((crossed * areas).sum(axis=1)) / (length[:, 0] + 1e-20)
    if crossing.max(initial=0) <= 0.002 * np.ptp(points, axis=0).max() ** 2:
        return None
    return np.arange(first[crossing.argmax()], last[crossing.argmax()] + 1) % count
