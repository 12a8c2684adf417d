"""Proposes the cuts through a mesh: a plane for each seam on each body that is deep in several parts."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from dc_tf.fitting.judging import Judge, totals
from dc_tf.fitting.part_field import MIRROR
from dc_tf.fitting.planes import LONG, WINDOW, Boundary, Plane, best_plane, within
from dc_tf.geometry.frames import voxel_of
from dc_tf.geometry.parts import TOUCHING
from dc_tf.geometry.patches import centres_of, face_normals

_MOST_PLANES = 64
_SAWN, _LID = 2.0, 1.5  # What a unit of a cut's length costs, and how much more for a wide lid.
_AT_SHOULDER = (0.8, 0.25)  # Of that, where two things really meet, and where one of them is very small.


@dataclasses.dataclass(frozen=True, eq=False)
class Cut:
    body: int
    plane: Plane
    seam: np.ndarray  # Points [S, 3] at which the labels meet.
    price: float


def plan(
    triangles: np.ndarray,
    bodies: np.ndarray,
    judge: Judge,
    points: np.ndarray,
    owner: np.ndarray,
    areas: np.ndarray,
) -> list[Cut]:
    """For triangles [F, 3, 3] on bodies [F], and samples of them as `judging.samples` gives."""
    field, body_of = judge.field, bodies[owner]
    if len(field.labels) < 2:
        return []
    costs = judge.costs(points, body_of)
    regret = costs[np.arange(len(points)), totals(body_of, costs, areas).argmin(axis=1)[body_of]]
    at_stake = np.bincount(body_of, areas * (regret > 0.8)) / field.unit**2
    ranks = judge.shares.sum(axis=0)
    ranks[field.hub] = np.inf

    butted = _butt_cuts(judge, points, body_of, costs)
    cuts = _level_cuts(judge, points, body_of, areas) + butted
    known: dict[tuple[int, int], list[Plane]] = {}
    for body in np.argsort(-at_stake)[: min(np.count_nonzero(at_stake > 1), _MOST_PLANES)].tolist():
        mine, faces = np.flatnonzero(body_of == body), np.flatnonzero(bodies == body)
        own = triangles.take(faces, axis=0)
        normals, centres = face_normals(own), centres_of(own)
        nearest, spots, prices = field.parts_of(centres), points[mine], costs[mine]
        for a, b, seam in _seams(spots, prices, round(1 / field.unit)):
            if field.hub in (a, b) and judge.tall[[a, b]].any():
                continue
            if (
                judge.butt
                and {a, b} == {judge.butt.pair, judge.butt.between}
                and any(c.body == body for c in butted)
            ):
                continue
            # A long cut may stray far, as where a level plane leaves a shell's back and skims its seat.
            reach = WINDOW * field.unit * (1 if np.ptp(seam, axis=0).max() < LONG else 3)
            near = mine[within(spots, seam, reach) & (np.minimum(prices[:, a], prices[:, b]) < 0.5)]
            local = within(centres, seam, reach) & ((nearest == a) | (nearest == b))
            local |= within(centres, seam, 2 * field.unit)
            local[np.searchsorted(faces, owner[near])] = True
            boundary = Boundary(
                seam,
                points[near],
                (costs[near, a] - costs[near, b]) * areas[near],
                own.compress(local, axis=0),
                normals.compress(local, axis=0),
                field.unit,
                is_central=field.is_symmetric and abs(seam[:, 0].min() + seam[:, 0].max()) < 2 * field.unit,
                hub=1 if ranks[b] > ranks[a] else -1,
            )
            plane = best_plane(boundary, known.setdefault((a, b), []))
            known[a, b] += [plane, plane.mirrored()] if field.is_symmetric else [plane]
            price = _SAWN + _LID * _radius(seam, plane) / field.unit
            price *= _AT_SHOULDER[int(field.is_small[[a, b]].any())] if plane.at_shoulder else 1
            _add(cuts, Cut(body, plane, seam, price))
            if field.is_symmetric and not boundary.is_central and reach > WINDOW * field.unit:
                _add(cuts, Cut(body, plane.mirrored(), seam * MIRROR, price))
            if len(cuts) >= _MOST_PLANES:
                return cuts
    return cuts


def _level_cuts(judge: Judge, points: np.ndarray, bodies: np.ndarray, areas: np.ndarray) -> list[Cut]:
    """Through each body of a block that reaches well above its level and well below."""
    if judge.level is None:
        return []
    above, below = (
        np.bincount(bodies, areas * (way * (points[:, 1] - judge.level) > 0.03)) for way in (1, -1)
    )
    crossing = np.flatnonzero(judge.in_block & (np.minimum(above, below) > 0.06 * (above + below)))
    plane = Plane(np.array([0.0, 1, 0]), judge.level)
    largest = crossing[np.argsort(-below[crossing])[: _MOST_PLANES // 2]]
    return [Cut(body, plane, points[bodies == body], 0.0) for body in largest.tolist()]


def _butt_cuts(judge: Judge, points: np.ndarray, bodies: np.ndarray, costs: np.ndarray) -> list[Cut]:
    """Around the taller part, if its body goes on into the pair."""
    if not (butt := judge.butt):
        return []
    ends = butt.holds(points) & (costs.argmin(axis=1) == butt.pair)
    far = ends & (points @ butt.face.normal - butt.face.offset > 0.05)
    return [
        Cut(body, plane, points[ends], _SAWN / 4)
        for body in np.intersect1d(butt.bodies, bodies[far]).tolist()
        for plane in butt.planes()
    ]


def _seams(points: np.ndarray, costs: np.ndarray, resolution: int) -> Iterator[tuple[int, int, np.ndarray]]:
    """Two parts, and the samples of one connected place where they meet. The largest places come first."""
    on_seam = np.partition(costs, 1, axis=1)[:, 1] < 0.3
    points, pairs = points[on_seam], np.sort(np.argsort(costs[on_seam], axis=1)[:, :2], axis=1)
    for a, b in np.unique(pairs, axis=0).tolist():
        own = points[(pairs == (a, b)).all(axis=1)]
        voxels, grid = tuple(voxel_of(own, resolution).T), np.zeros((resolution,) * 3, bool)
        grid[voxels] = True
        found = ndimage.label(grid, TOUCHING)[0][voxels]
        sizes = np.bincount(found)
        for each in np.argsort(-sizes)[:16]:
            if sizes[each] >= max(3, sizes.max() / 12):
                yield a, b, own[found == each]


def _add(cuts: list[Cut], new: Cut) -> None:
    """If the body has this plane already, that cut serves the new seam too."""
    for i, old in enumerate(cuts):
        if (
            old.body == new.body
            and old.plane.offset == new.plane.offset
            and (old.plane.normal == new.plane.normal).all()
        ):
            cuts[i] = dataclasses.replace(old, seam=np.concatenate([old.seam, new.seam]))
            return
    cuts.append(new)


def _radius(seam: np.ndarray, plane: Plane) -> float:
    """About the area of the lid that a cut would need, over its perimeter."""
    flat = seam - np.outer(seam @ plane.normal, plane.normal)
    return min(float(np.sqrt(np.linalg.eigvalsh(np.cov(flat.T, bias=True))[1].clip(0))) * 0.6, 0.08)
