"""The rotations that geometry alone suggests for a shape: how it can rest, its mirror planes, its flat faces.

A rotation is [3, 3]. Its rows are the shape's side, up and front, in the file's axes.
"""

import functools

import numpy as np
from scipy import ndimage, spatial

from dc_tf.geometry import views
from dc_tf.geometry.elements import Elements, principal_axes
from dc_tf.geometry.patches import face_normals, norm

_DENSE, _NORMALS, _PROBES = 12_000, 1500, 400  # Points: for views and neighbours, normals, and mirroring.
_RESTS, _FLATS = 8, 3  # The most resting planes, and directions of flat faces, that are tried.
_MANY_VERTICES = 100_000
_TURNS = 360  # Bins of the angle about an axis.
_RINGS, _LEVELS = 6, 10


class Cues:
    """What a shape's geometry says about its pose. `points` are centred, and at most 1 from the centre."""

    def __init__(self, elements: Elements) -> None:
        points, owners = elements.sample(_DENSE if elements.is_mesh else 8 * _DENSE)
        centre = points.mean(axis=0)
        radius = max(float(norm(elements.vertices - centre).max()), 1e-300)
        points, self._vertices = (points - centre) / radius, (elements.vertices - centre) / radius
        if not elements.is_mesh:  # A scanner's points crowd on the side that it saw best.
            cells = ((points + 1) * 48).astype(np.int64) @ (1, 128, 128**2)
            points = points[np.sort(np.unique(cells, return_index=True)[1])][: 2 * _DENSE]
        self._vertices -= points.mean(axis=0)
        self.points = points - points.mean(axis=0)
        self._elements = elements
        self._tree = spatial.KDTree(self.points, balanced_tree=False)
        some = np.random.default_rng(0).permutation(len(points))[:_NORMALS]
        self._some = self.points[some]
        if elements.is_mesh:
            normals = face_normals(elements.vertices[elements.corners[owners[some]]] / radius)
            self._normals = normals / np.maximum(norm(normals), 1e-300)[:, None]
        else:
            near = self.points[self._tree.query(self._some, range(1, min(14, len(points)) + 1))[1]]
            near -= near.mean(axis=1, keepdims=True)
            self._normals = np.linalg.eigh(near.transpose(0, 2, 1) @ near)[1][:, :, 0]
        self._gap = max(np.median(self._tree.query(self._some[:200], [min(3, len(points))])[0]), 0.01)

    @functools.cached_property
    def skins(self) -> np.ndarray:
        """float32 [4, 3, N]: four draws of as many points on its surface as the recogniser looks at."""
        elements, points, rng = self._elements, self.points, np.random.default_rng(0)
        if elements.pitch:
            cells = np.rint((elements.vertices - elements.vertices.min(axis=0)) / elements.pitch).astype(int)
            grid = np.zeros(cells.max(axis=0) + 1, bool)
            grid[tuple(cells.T)] = True
            points = np.argwhere(grid & ~ndimage.binary_erosion(grid))
        some = points[np.resize(rng.permutation(len(points)), (4, views.POINTS))]
        if elements.pitch:
            some = some + rng.uniform(-0.4, 0.4, some.shape)
        return np.ascontiguousarray(some.swapaxes(1, 2), np.float32)

    @functools.cached_property
    def hull(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The convex hull: its corners [H, 3], and its facets' inward normals [F, 3] and areas [F]."""
        cells = ((self._vertices + 1.5) * 256).astype(np.int64) @ (1, 1024, 1024**2)
        points = (
            self._vertices[np.unique(cells, return_index=True)[1]]
            if len(cells) > _MANY_VERTICES
            else self._vertices
        )
        hull = spatial.ConvexHull(np.r_[points, 1e-3 * np.eye(3), np.zeros((1, 3))], qhull_options="QJ")
        return (
            hull.points[hull.vertices],
            -hull.equations[:, :3],
            norm(face_normals(hull.points[hull.simplices])),
        )

    def ups(self) -> list[np.ndarray]:
        """Directions that might be up or down: of resting planes, of flat faces, and the principal axes."""
        _, normals, areas = self.hull
        rests = _peaks(normals, areas, _RESTS, signed=True)
        flats = _peaks(self._normals, np.ones(len(self._normals)), _FLATS, signed=False)
        found: list[np.ndarray] = []
        for up in (*rests, *flats, *principal_axes(self.points)):
            if all(abs(up @ other) < cos(0.7) for other in found):
                found.append(up)
        return found

    def about(self, up: np.ndarray) -> list[np.ndarray]:
        """Rotations with that up: one square to the best mirror plane, and one to the most flat faces."""
        start = _completed(up, np.eye(3)[np.abs(up).argmin()])
        x, y, z = start @ self.points[:: 1 + len(self.points) // 6000].T
        radii = np.hypot(x, z)
        ring = (radii / (radii.max() + 1e-9) * _RINGS).astype(int)
        level = ((y - y.min()) / (np.ptp(y) + 1e-9) * _LEVELS).astype(int)
        cells = (ring * _LEVELS + level) * _TURNS + _bins(np.arctan2(z, x))
        counts = np.bincount(cells, minlength=_RINGS * _LEVELS * _TURNS).reshape(-1, _TURNS)
        # Convolving each ring with itself scores every mirror plane at once.
        mirror = _peak((np.fft.rfft(np.sqrt(counts)) ** 2).sum(axis=0), 4) / 2

        x, _, z = start @ self._normals.T
        square = _peak(np.fft.rfft(np.bincount(_bins(4 * np.arctan2(z, x)), x * x + z * z, _TURNS)), 5) / 4
        turns = [mirror] if abs(np.sin(2 * (mirror - square))) < 0.05 else [mirror, square]
        return [_completed(up, np.cos(turn) * start[2] - np.sin(turn) * start[0]) for turn in turns]

    def polished(self, rotation: np.ndarray, keep_up: bool) -> np.ndarray:
        """The rotation, made square to the mirror plane that is near its own, if there is a good one."""
        side, probes = rotation[0], self._some[:_PROBES]
        offset = self._middle(side)
        for _ in range(8):
            gaps, twins = self._tree.query(probes - 2 * np.outer(probes @ side - offset, side))
            close = gaps <= max(2.5 * self._gap, np.median(gaps))
            a, b = probes[close], self.points[twins[close]]
            middles = (a + b) / 2 - (a + b).mean(axis=0) / 2
            side = np.linalg.eigh(4 * middles.T @ middles - (a - b).T @ (a - b))[1][:, 0]
            side = side * np.sign(side @ rotation[0])
            offset = (a + b).mean(axis=0) @ side / 2
        if side @ rotation[0] < cos(10):
            return rotation
        up = rotation[1] if keep_up else rotation[1] - side * (side @ rotation[1])
        better = _completed(up / norm(up), side)
        gain = self.symmetry(better) - self.symmetry(rotation)
        return better if gain > 0 and self.symmetry(better) > 0.5 else rotation

    def sharpened(self, rotation: np.ndarray, keep_up: bool) -> np.ndarray:
        """The rotation, made exact where a drawn mesh has exact faces, feet or mirrored vertices near it."""
        _, normals, areas = self.hull
        ones = np.ones(len(self._normals))
        side, up, front = (_mode(self._normals, ones, axis) for axis in rotation)
        feet = rotation[1] if keep_up else _mode(normals, areas, rotation[1])
        if feet is not None and (keep_up or up is None or up @ feet < cos(0.3)):  # A seat may slope a little.
            up = feet
        side = self._exact_mirror(rotation[0]) if side is None else side
        if up is None:
            up = rotation[1] if side is None else rotation[1] - side * (side @ rotation[1])
        if side is None:
            side = rotation[0] if front is None else np.cross(up, front)
        return _completed(up / norm(up), side)

    def _exact_mirror(self, side: np.ndarray) -> np.ndarray | None:
        """The way from vertices to their twins, if many agree on it."""
        if len(self._vertices) > _MANY_VERTICES:
            return None
        probes = self._vertices[:: 1 + len(self._vertices) // _PROBES]
        across = self._vertices @ side
        mirrored = probes - 2 * np.outer(probes @ side - (across.min() + across.max()) / 2, side)
        ways = self._vertices[spatial.KDTree(self._vertices, balanced_tree=False).query(mirrored)[1]] - probes
        return _mode(ways / np.maximum(norm(ways), 1e-300)[:, None], np.ones(len(ways)), side, 0.15)

    def symmetry(self, rotation: np.ndarray) -> float:
        """From 0 to 1: how nearly the shape is its own image in the mirror across its side."""
        side, probes = rotation[0], self._some[:_PROBES]
        mirrored = probes - 2 * np.outer(probes @ side - self._middle(side), side)
        gaps = self._tree.query(mirrored, distance_upper_bound=4 * self._gap)[0]
        return float(np.mean(np.exp(-((gaps / (1.5 * self._gap)) ** 2))))

    def footing(self, up: np.ndarray) -> float:
        """From 0 to 1: how firmly the shape stands on a floor with that normal."""
        _, normals, areas = self.hull
        return float(np.minimum(areas @ _nearness(normals @ up, 2.0) / (0.04 * areas.sum()), 1))

    def squareness(self, rotation: np.ndarray) -> float:
        """From 0 to 1: the share of the surface that faces along one of the three axes."""
        return float(_nearness(np.abs(self._normals @ rotation.T).max(axis=1), 2.5).mean())

    def _middle(self, side: np.ndarray) -> float:
        across = np.sort(self._some @ side)
        return float((across + across[::-1])[len(across) // 40 : len(across) // 6 + 1].mean() / 2)


def cos(degrees: float) -> float:
    return float(np.cos(np.radians(degrees)))


def angle_between(a: np.ndarray, b: np.ndarray) -> float:
    """Of two rotations, in degrees."""
    return float(np.degrees(np.arccos(np.clip((np.sum(a * b) - 1) / 2, -1, 1))))


def _nearness(cosines: np.ndarray, degrees: float) -> np.ndarray:
    return np.exp((cosines - 1) / (1 - cos(degrees)))


def _completed(up: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The rotation with that up whose side is nearest to the given one."""
    front = np.cross(side, up)
    front /= norm(front)
    return np.array([np.cross(up, front), up, front])


def _bins(angles: np.ndarray) -> np.ndarray:
    return np.rint(angles * (_TURNS / (2 * np.pi))).astype(int) % _TURNS


def _peak(spectrum: np.ndarray, blur: float) -> float:
    """The angle at which a function on the circle is highest, once blurred by so many degrees."""
    damping = np.exp(-((np.arange(len(spectrum)) * np.radians(blur)) ** 2) / 2)
    return float(np.fft.irfft(spectrum * damping, 4 * _TURNS).argmax() * np.pi / (2 * _TURNS))


def _mode(
    directions: np.ndarray, weights: np.ndarray, near: np.ndarray, least: float = 0.01
) -> np.ndarray | None:
    """The direction within a degree of `near` that at least a share of the weight has exactly, if one is."""
    close = np.flatnonzero(np.abs(directions @ near) > cos(1))
    close = close[np.argsort(-weights[close], kind="stable")[:500]]
    aligned = directions[close] * np.sign(directions[close] @ near)[:, None]
    support = (aligned @ aligned.T > cos(0.01)) @ weights[close]
    return aligned[support.argmax()] if support.max(initial=0) > least * weights.sum() else None


def _peaks(directions: np.ndarray, weights: np.ndarray, count: int, signed: bool) -> list[np.ndarray]:
    """The directions around which most weight gathers, heaviest first."""
    seeds = directions[np.argsort(-weights, kind="stable")[:300]]
    heavy = np.argsort(-weights, kind="stable")[:3000]
    directions, weights = directions[heavy], weights[heavy]
    cosines = seeds @ directions.T
    support, peaks = ((cosines if signed else np.abs(cosines)) > cos(3)) @ weights, list[np.ndarray]()
    while len(peaks) < count and support.max() > 0:
        peak = seeds[support.argmax()]
        for width in (3, 2, 2):
            along = directions @ peak
            peak = (
                weights * np.sign(along) * _nearness(along if signed else np.abs(along), width)
            ) @ directions
            peak = peak / norm(peak)
        peaks.append(peak)
        support[(seeds @ peak if signed else np.abs(seeds @ peak)) > cos(5)] = 0
    return peaks
