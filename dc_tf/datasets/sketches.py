"""Rough procedural things, as triangles in the project's frame, for the recogniser to learn from.

The benchmark has hardly a stool and nothing from outside its categories. Some tables, lamps and mugs are
drawn too, so that being drawn like this says nothing about what a thing is.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

Rng = np.random.Generator
Solids = list[np.ndarray]  # Each of triangles [F, 3, 3].

_ROUND, _SQUARE = 14, 4  # Sides.


def lathe(radii: ArrayLike, heights: ArrayLike, sides: int = _ROUND) -> np.ndarray:
    """A profile turned about Y. With four sides, a radius is half of the width."""
    angles = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    r = np.asarray(radii, float)[:, None] / np.cos(np.pi / sides)
    rings = np.dstack([r * np.cos(angles), np.asarray(heights)[:, None] + 0 * angles, r * np.sin(angles)])
    a, b, c, d = rings[:-1, :-1], rings[:-1, 1:], rings[1:, 1:], rings[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)


def block(size: ArrayLike, foot: ArrayLike = (0, 0, 0), sides: int = _SQUARE) -> np.ndarray:
    """A box or an upright cylinder, standing on a point."""
    return lathe((0, 0.5, 0.5, 0), (0, 0, 1, 1), sides) * size + foot


def ball(radii: ArrayLike, centre: ArrayLike) -> np.ndarray:
    angles = np.linspace(0, np.pi, 7)
    return lathe(np.sin(angles), np.cos(angles), 8) * radii + centre


def rods(path: ArrayLike, radius: float) -> Solids:
    """Along a broken line."""
    corners, solids = np.asarray(path, float), []
    for start, way in zip(corners, np.diff(corners, axis=0), strict=False):
        _, u, v = np.linalg.svd(way[None])[2]
        solids.append(block(1, sides=6) @ np.array([2 * radius * u, way, 2 * radius * v]) + start)
    return solids


def _ring(radius: float, height: float, corners: int, rod: float) -> Solids:
    angles = (np.arange(corners + 1) + 0.5) * 2 * np.pi / corners
    return rods(np.c_[radius * np.cos(angles), height + 0 * angles, radius * np.sin(angles)], rod)


def _mirrored(solids: Solids) -> Solids:
    return [*solids, *(solid * (-1, 1, 1) for solid in solids)]


def _either(rng: Rng) -> int:
    return int(rng.choice([_ROUND, _SQUARE]))


def _stool(rng: Rng, backed: float = 0.3) -> Solids:
    height, rod, kind = rng.uniform(0.95, 2.4), rng.uniform(0.025, 0.06), rng.random()
    solids = [block((1, rng.uniform(0.07, 0.28), rng.uniform(0.85, 1)), (0, height, 0), _either(rng))]
    if kind < 0.1:
        solids += [lathe((0, rng.uniform(0.3, 0.45), rng.uniform(0.1, 0.25)), (0, 0, height))]
    elif kind < 0.2:
        solids += _legs(rng, 1, height, rod)
    elif kind < 0.42:
        base = rng.uniform(0.45, 0.6)
        solids += [lathe((0, base, 0.07, 0.06), (0, 0, rng.uniform(0.03, 0.2), height))]
        solids += _ring(0.35, 0.4 * height, 8, 0.025)[: rng.choice([0, 4, 8, 8])]
    else:
        count, top = int(rng.choice([3, 4, 4, 4])), rng.uniform(0.35, 0.58)
        foot = max(top, 0.5) + rng.uniform(0, 0.25)
        for angle in (np.arange(count) + 0.5) * 2 * np.pi / count:
            x, z = np.cos(angle), np.sin(angle)
            solids += rods([(foot * x, 0, foot * z), (top * x, height, top * z)], rod)
        for share in rng.uniform(0.2, 0.65, rng.choice([0, 1, 1, 1, 2])):
            solids += _ring(foot + share * (top - foot), share * height, count, 0.7 * rod)
    if rng.random() < backed:
        rise = rng.uniform(0.2, 0.8)
        solids += [block((0.9, 0.6 * rise, 0.08), (0, height + 0.5 * rise, -0.45))]
        solids += _mirrored(rods([(0.4, height, -0.42), (0.4, height + rise, -0.45)], rod))
    return solids


def _stout_stool(rng: Rng) -> Solids:
    """A cushion or a dish on a stout pedestal, on a column with feet, or on thick legs."""
    height, depth, waist = np.exp(rng.uniform((-1.1, -2.4, -2.7), (0.8, -0.8, -1.5)))
    rim, crown = rng.uniform(0.3, 0.5), rng.uniform(0.6, 1.2)
    top = lathe(
        (0, rim, 0.5, 0.5, rim, 0), height + depth * np.array([0, 0, 0.3, 0.7, 1, crown]), _either(rng)
    )
    count, reach, kind = int(rng.choice([3, 4, 4, 5])), rng.uniform(0.25, 0.6), rng.random()
    angles = (np.arange(count) + rng.choice([0, 0.5])) * 2 * np.pi / count
    ways, levels = np.c_[np.cos(angles), 0 * angles, np.sin(angles)], np.linspace(0, 1, 7)
    if kind < 0.5:
        foot, head = np.array([1 - levels, levels]) ** rng.uniform(1, 7, (2, 1))
        radii = waist + max(0.85 * reach - waist, 0) * foot + rng.uniform(0, 0.12) * head
        solids = [lathe([0, *radii], height * np.r_[0, levels], _either(rng))]
    elif kind < 0.8:
        fork, rod = np.array([0, rng.uniform(0.1, 0.8) * height, 0]), rng.uniform(0.03, 0.1)
        solids = rods([fork, np.array([0, height, 0])], 0.7 * waist)
        solids += [solid for way in ways for solid in rods([reach * way, fork], rod)]
    else:
        rod, upper = rng.uniform(0.04, 0.11), min(reach, rng.uniform(0.15, 0.4))
        solids = [solid for way in ways for solid in rods([reach * way, upper * way + (0, height, 0)], rod)]
    oblong = (np.exp(rng.uniform(0, 0.7) * (rng.random() < 0.5)), 1, 1)
    return [solid * oblong for solid in (top, *solids)]


def _legs(rng: Rng, length: float, height: float, rod: float) -> Solids:
    """Posts, panels, frames or crosses, under a top that is 1 deep."""
    x, kind = length / 2 * rng.uniform(0.65, 0.97), rng.integers(5)
    if kind == 0:
        end = [block((rod * rng.uniform(1, 6), height, rng.uniform(0.7, 1)), (x, 0, 0))]
    elif kind == 1:
        end = rods([(x, height, 0.45), (x, 0, 0.45), (x, 0, -0.45), (x, height, -0.45)], rod)
    elif kind == 2:
        end = [solid for z in (0.45, -0.45) for solid in rods([(x, height, z), (x, 0, -z)], rod)]
    else:
        end = [block((2 * rod, height, 2 * rod), (x, 0, z)) for z in (0.42, -0.42)]
    return _mirrored(end) + [block((2 * x, 2 * rod, rod), (0, 0.3 * height, 0))] * (rng.random() < 0.25)


def _bench(rng: Rng, backed: float = 0.6) -> Solids:
    length, height, rod = rng.uniform(2.2, 5.5), rng.uniform(0.75, 1.2), rng.uniform(0.04, 0.09)
    solids = [block((length, rng.uniform(0.08, 0.3), 1), (0, height, 0)), *_legs(rng, length, height, rod)]
    if rng.random() < backed:
        top, lean, x = height + rng.uniform(0.7, 1.2), rng.uniform(0.5, 0.75), 0.47 * length
        solids += [block((length, 0.2, 0.07), (0, top - 0.25 * i, 0.04 * i - lean)) for i in range(1, 4)]
        solids += _mirrored(rods([(x, height, -0.45), (x, top, -lean)], rod))
        arm = [(x, height, 0.45), (x, height + 0.5, 0.45), (x, height + 0.5, -0.55)]
        solids += _mirrored(rods(arm, rod)) * (rng.random() < 0.5)
    return solids


def _folding_chair(rng: Rng) -> Solids:
    height, top, rod = rng.uniform(0.7, 1.15), rng.uniform(1.7, 2.1), rng.uniform(0.025, 0.05)
    front, rear = rng.uniform(0.45, 0.65), rng.uniform(-0.7, -0.45)
    side = rods([(0.5, 0, front), (0.5, top, rear)], rod)
    side += rods([(0.5, 0, rear), (0.5, height, rng.uniform(-0.1, 0.4))], rod)
    band = rng.uniform(0.2, 0.6)
    solids = [block((1, 0.06, 0.9), (0, height, 0.1)), block((1, band, 0.06), (0, top - band, rear + 0.1))]
    bars = [
        solid for z in (front, rear) for solid in rods([(-0.5, 0.12, 0.9 * z), (0.5, 0.12, 0.9 * z)], rod)
    ]
    return solids + _mirrored(side) + bars * (rng.random() < 0.7)


def _table(rng: Rng) -> Solids:
    length, height, thickness = rng.uniform(1, 2.2), rng.uniform(0.45, 1.05), rng.uniform(0.02, 0.12)
    if rng.random() < 0.25:
        column = lathe((0, rng.uniform(0.2, 0.35), 0.04, 0.04), (0, 0, rng.uniform(0.02, 0.15), height))
        return [block((1, thickness / 2, 1), (0, height, 0), _either(rng)), column]
    return [
        block((length, thickness, 1), (0, height, 0)),
        *_legs(rng, length, height, rng.uniform(0.015, 0.05)),
    ]


def _lamp(rng: Rng) -> Solids:
    stem, depth, sides = (
        np.exp(rng.uniform(-0.7, 1.4)),
        rng.uniform(0.4, 1),
        int(rng.choice([_ROUND] * 4 + [4])),
    )
    shade = lathe((0.5, rng.uniform(0.1, 0.5)), (0, depth), sides)
    plate = block(rng.uniform((0.3, 0.03, 0.3), (0.7, 0.12, 0.7))[[0, 1, 0]], sides=sides)
    pole = block((0.05, stem + depth / 2, 0.05), sides=6)
    if rng.random() < 0.35:
        return [shade, pole + np.array([0, depth / 2, 0]), plate * 0.6 + np.array([0, depth + stem, 0])]
    return [plate, pole, shade + np.array([0, stem, 0])]


def _handle(rng: Rng, radius: float, height: float) -> Solids:
    """To the front."""
    angles, reach = np.linspace(0, np.pi, 6), rng.uniform(0.25, 0.4)
    y, z = height * (0.53 + rng.uniform(0.22, 0.35) * np.cos(angles)), radius + reach * np.sin(angles)
    return rods(np.c_[0 * y, y, z], rng.uniform(0.03, 0.07))


def _mug(rng: Rng) -> Solids:
    height, foot = rng.uniform(0.8, 1.45), rng.uniform(0.33, 0.5)
    body = lathe((0, foot, 0.5, 0.5, 0.45, 0.45, 0), np.array([0, 0, 0.4, 1, 1, 0.1, 0.1]) * height)
    return [body, *_handle(rng, 0.48, height)]


def _vessel(rng: Rng) -> Solids:
    """A vase, a bottle, a glass, a bowl or a teapot."""
    height, levels = np.exp(rng.uniform(-1.2, 1.4)), np.linspace(0, 1, 13)
    knots = rng.uniform((0.2, 0.35, 0.25, 0.08, 0.1), 0.5)
    radii = np.polyval(np.polyfit(np.linspace(0, 1, 5), knots, rng.integers(1, 5)), levels).clip(0.06)
    solids = [lathe([0, *radii, radii[-1] * rng.integers(2)], height * np.r_[0, levels, 1])]
    if rng.random() < 0.25:
        handle = _handle(rng, radii[6], height)
        spout = rods([(0, 0.3 * height, -radii[4]), (0, 0.9 * height, -0.4 - radii[4])], 0.06)
        solids += handle + (spout if rng.random() < 0.4 else [solid * (1, 1, -1) for solid in handle])
    return solids


def _creature(rng: Rng) -> Solids:
    """A person who stands or sits, or an animal on all fours."""
    girth, is_upright = rng.uniform(0.8, 1.4), rng.random() < 0.7
    chest = np.array((0, 0.55, rng.uniform(-0.1, 0.1)) if is_upright else (0, 0, rng.uniform(0.6, 1.3)))
    head = chest + np.array((0, 0.2, 0.02) if is_upright else (0, rng.uniform(0.1, 0.5), 0.3))
    trunk = [solid * (1.4 if is_upright else 1.2, 1, 1) for solid in rods([np.zeros(3), chest], 0.12 * girth)]
    solids = [*trunk, *rods([chest, head], 0.06), ball(rng.uniform(0.09, 0.15, 3), head)]
    down, sits, raised = np.array([0, -1, 0]), is_upright and rng.random() < 0.3, rng.choice([0.15, 0.5, 1.5])
    for side in (1, -1):
        thigh = (np.array([0, 0, 1]) if sits else down) + rng.normal(0, 0.12, 3)
        arm = np.array([side * np.sin(raised), -np.cos(raised), 0]) if is_upright else down
        for joint, upper, lower, length, radius in (
            (np.array([0.1 * side, 0, 0]), thigh, down, 0.43, 0.07),
            (chest + np.array([0.21 * side, -0.05, 0]), arm, arm, 0.3 if is_upright else 0.4, 0.045),
        ):
            steps = length * (np.array([upper, lower]) + rng.normal(0, [[0.06], [0.2]], (2, 3)))
            solids += rods(np.cumsum([joint, *steps], axis=0), radius * girth)
    return solids


def _plant(rng: Rng) -> Solids:
    pot, trunk = rng.uniform(0.2, 0.7) * (rng.random() < 0.6), rng.uniform(0, 1.2)
    solids = [
        lathe((0, 0.35 * pot, 0.5 * pot, 0), (0, 0, pot, pot)),
        block((0.07, pot + trunk, 0.07), sides=6),
    ]
    crown, is_leafy = rng.uniform(0.2, 0.5, 2)[[0, 1, 0]], rng.random() < 0.5
    for tip in rng.normal(0, crown, (rng.integers(5, 22), 3)) + np.array([0, pot + trunk + crown[1], 0]):
        stalk = rods([(0, pot + trunk * rng.random(), 0), tip], 0.02)
        solids += [ball(rng.uniform(0.03, 0.25, 3), tip)] if is_leafy else stalk
    return solids


def _cabinet(rng: Rng) -> Solids:
    """Closed, or of open shelves."""
    width, height, depth = np.exp(rng.uniform((-0.7, -0.4, -1.2), (0.7, 0.8, -0.3)))
    feet = [block((0.06, 0.08, 0.06), (0.45 * width, -0.08, z * depth)) for z in (0.4, -0.4)]
    solids = _mirrored(feet) * (rng.random() < 0.3)
    if rng.random() < 0.5:
        return [
            *solids,
            block((width, height, depth)),
            block((0.1, 0.03, 0.05), (0, 0.7 * height, depth / 2)),
        ]
    solids += [block((width, 0.03, depth), (0, y, 0)) for y in np.linspace(0, height, rng.integers(4, 8))]
    solids += [block((width, height, 0.02), (0, 0, -depth / 2))] * (rng.random() < 0.7)
    return solids + _mirrored([block((0.03, height, depth), (width / 2, 0, 0))])


def _bed(rng: Rng) -> Solids:
    width, under, mattress = rng.uniform(0.9, 1.9), rng.uniform(0, 0.25), rng.uniform(0.15, 0.35)
    boards = [
        block((width, rng.uniform(low, low + 0.5), 0.06), (0, 0, z)) for low, z in ((0.6, -1), (0.2, 1))
    ]
    pillow = ball((0.35 * width, 0.08, 0.2), (0, under + mattress, -0.7))
    return [block((width, mattress, 2), (0, under, 0)), *boards, pillow]


def _screen(rng: Rng) -> Solids:
    """A monitor or a sign on a stand, or a door or a picture without one."""
    size, stand = rng.uniform((0.5, 0.5, 0.01), (1.6, 1.2, 0.15)), rng.uniform(0.03, 0.3)
    foot = [block((0.45, 0.03, 0.3), sides=_either(rng)), block((0.12, stand, 0.05))]
    return [block(size, (0, stand, 0)), *foot * (rng.random() < 0.6)]


def _heap(rng: Rng) -> Solids:
    """A few boxes, cylinders, balls and rods, often mirrored as most made things are."""
    solids: Solids = []
    for _ in range(rng.choice([1, 1, 2, 2, 3, 4, 6])):
        size = np.where(rng.random(3) < 0.35, rng.uniform(0.03, 0.2, 3), rng.uniform(0.3, 1, 3))
        place, kind = rng.uniform(-0.35, 0.35, 3) * (rng.random(3) < 0.6), rng.integers(6)
        solid = ball(0.5, 0) if kind == 0 else block(1, (0, -0.5, 0), _either(rng))[..., rng.permutation(3)]
        solids += rods(rng.uniform(-0.5, 0.5, (3, 3)), 0.03) if kind == 1 else [solid * size + place]
    return _mirrored(solids) if rng.random() < 0.6 else solids


Sketcher = Callable[[Rng], Solids]
# Each with its category, and its share of the sketches.
SKETCHERS: Sequence[tuple[Sketcher, str | None, int]] = (
    *((_stool, "chair", 7), (_stout_stool, "chair", 7), (_bench, "chair", 4), (_folding_chair, "chair", 2)),
    *((_table, "table", 6), (_lamp, "lamp", 4), (_mug, "mug", 2)),
    # A side table or a coffee table can have just the shape of a seat.
    *((partial(_stool, backed=0), "table", 1), (partial(_bench, backed=0), "table", 1)),
    *((_vessel, None, 14), (_creature, None, 10), (_plant, None, 7), (_cabinet, None, 8)),
    *((_bed, None, 3), (_screen, None, 4), (_heap, None, 20)),
)


def sketch(rng: Rng) -> tuple[np.ndarray, str | None]:
    """The triangles [F, 3, 3] of a random thing, and its category."""
    shares = np.array([share for *_, share in SKETCHERS])
    sketcher, category, _ = SKETCHERS[rng.choice(len(shares), p=shares / shares.sum())]
    return np.concatenate(sketcher(rng)), category
