"""Sketches of seats, tables, lamps and mugs."""

import numpy as np

from dc_tf.datasets.sketches.forms import (
    ROUND,
    Rng,
    Solids,
    ball,
    block,
    either,
    handle,
    lathe,
    maybe,
    mirrored,
    pillow,
    ring,
    rods,
    sheet,
    spokes,
    spread,
)


def stool(rng: Rng, backed: float = 0.3) -> Solids:
    height, rod, kind = rng.uniform(0.95, 2.4), rng.uniform(0.025, 0.06), rng.random()
    solids = [block((1, rng.uniform(0.07, 0.28), rng.uniform(0.85, 1)), (0, height, 0), either(rng))]
    if kind < 0.1:
        solids += [lathe((0, rng.uniform(0.3, 0.45), rng.uniform(0.1, 0.25)), (0, 0, height))]
    elif kind < 0.2:
        solids += _legs(rng, 1, height, rod)
    elif kind < 0.42:
        base = rng.uniform(0.45, 0.6)
        solids += [lathe((0, base, 0.07, 0.06), (0, 0, rng.uniform(0.03, 0.2), height))]
        solids += ring(0.35, 0.4 * height, 8, 0.025)[: rng.choice([0, 4, 8, 8])]
    else:
        count, top = int(rng.choice([3, 4, 4, 4])), rng.uniform(0.35, 0.58)
        foot = max(top, 0.5) + rng.uniform(0, 0.25)
        for angle in (np.arange(count) + 0.5) * 2 * np.pi / count:
            x, z = np.cos(angle), np.sin(angle)
            solids += rods([(foot * x, 0, foot * z), (top * x, height, top * z)], rod)
        for share in rng.uniform(0.2, 0.65, rng.choice([0, 1, 1, 1, 2])):
            solids += ring(foot + share * (top - foot), share * height, count, 0.7 * rod)
    if rng.random() < backed:
        rise = rng.uniform(0.2, 0.8)
        solids += [block((0.9, 0.6 * rise, 0.08), (0, height + 0.5 * rise, -0.45))]
        solids += mirrored(rods([(0.4, height, -0.42), (0.4, height + rise, -0.45)], rod))
    return solids


def soft_stool(rng: Rng) -> Solids:
    """A cushion, from a low, long one to a bar stool's. Being domed or deep tells it from a table's top."""
    height, depth = spread(rng, 0.25, 2.6), spread(rng, 0.12, 0.55)
    solids = [pillow(rng) * (1, depth, 1) + (0, height - depth / 4, 0), *_base(rng, height)]
    oblong = np.roll((spread(rng, 1, 2.6) if rng.random() < 0.45 else 1, 1, 1), 2 * (rng.random() < 0.3))
    return [solid * oblong for solid in solids]


def flat_stool(rng: Rng) -> Solids:
    """It has a table's flat top, on a stout pedestal or on legs. Only its size would tell it from one."""
    is_legged, height = rng.random() < 0.3, spread(rng, 0.35, 2.2)
    if is_legged:
        height, rod = spread(rng, 0.9, 2.8), spread(rng, 0.025, 0.12)
        ways = spokes(rng.choice([3, 4]), rng.choice([0.25, 0.5, 0.75])) * rng.uniform(0.2, 0.42)
        splay = rng.choice([1, rng.uniform(1, 1.4)])
        base = [leg for way in ways for leg in rods([splay * way, way + np.array([0, height, 0])], rod)]
    else:
        waist, levels = spread(rng, 0.07, 0.3), np.linspace(0, 1, 7)
        radii = waist + max(rng.uniform(0.12, 0.45) - waist, 0) * (1 - levels) ** spread(rng, 1, 6)
        base = (
            _base(rng, height)
            if rng.random() < 0.3
            else [lathe([0, *radii], height * np.r_[0, levels], either(rng))]
        )
    top = block((1, spread(rng, 0.05, 0.25), 1), (0, height, rng.normal(0, 0.03)), either(rng))
    oblong = np.roll((1 if is_legged else spread(rng, 1, 2.3), 1, 1), 2 * (rng.random() < 0.3))
    return [solid * oblong for solid in (top, *base)]


def chair(rng: Rng) -> Solids:
    """Any base, seat and back, in proportions that the benchmark's chairs seldom have."""
    height, depth, rise = spread(rng, 0.25, 2.4), spread(rng, 0.06, 0.5), spread(rng, 0.35, 2.6)
    seat = pillow(rng) if rng.random() < 0.5 else block(1, sides=either(rng))
    level, rod, lean = height + 0.7 * depth, rng.uniform(0.02, 0.06), rng.uniform(0, 0.35) * min(rise, 1.3)
    back = mirrored(rods([(rng.uniform(0.05, 0.46), 0, 0), (0.44, 1, 0)], rod)) * (rng.random() < 0.7)
    if back and rng.random() < 0.6:
        back += [block((0.9, 0.1, rod), (0, y, 0)) for y in np.linspace(0.92, 0.25, rng.integers(1, 5))]
        back += mirrored([block((0.06, 1, rod), (x, 0, 0)) for x in (0.08, 0.25)]) * (rng.random() < 0.3)
    else:
        gap = rng.uniform(0, 0.55) * bool(back)
        panel = (pillow(rng) - (0, 0.5, 0))[..., [0, 2, 1]] + (0, 0.5, 0)
        panel[..., 0] *= 1 + rng.uniform(-0.7, 0.3) * panel[..., 1]
        back += [panel * (1, 1.05 - gap, rng.uniform(0.05, 0.25)) + (0, gap - 0.05, 0)]
    bow, slope = (
        rng.uniform(0, 1.3) * (rng.random() < 0.5),
        np.array([[1, 0, 0], [0, rise, -lean], [0, 0, 1]]),
    )
    solids = [(solid + bow * solid[..., :1] ** 2 * (0, 0, 1)) @ slope + (0, level, -0.45) for solid in back]
    arm = [
        (0.48, level, 0.3),
        (0.52, level + 0.4 * min(rise, 1), 0.35),
        (0.46, level + 0.4 * min(rise, 1), -0.45),
    ]
    solids += [seat * (1, depth, 1) + (0, height - depth / 8, 0), *_base(rng, height)]
    width = spread(rng, 0.7, 2.5) if rng.random() < 0.35 else 1
    return [solid * (width, 1, 1) for solid in solids + maybe(rng, 0.25, *mirrored(rods(arm, rod)))]


def sofa(rng: Rng) -> Solids:
    """Or an upholstered armchair."""
    width, under, level = spread(rng, 0.7, 3.2), rng.uniform(0.01, 0.22), rng.uniform(0.3, 0.55)
    top, arm, thick = level + rng.uniform(0.25, 0.7), rng.uniform(0.06, 0.3), rng.uniform(0.12, 0.35)
    padded = pillow(rng) if rng.random() < 0.3 else block(1)
    solids = [block((width, level - under, 1), (0, under, 0))]
    solids += sheet([(under, thick / 2 - 0.5), (top, thick / 2 - rng.uniform(0.5, 0.7))], width, thick)
    side = [block((0.06, under, 0.06), (0.45 * width, 0, z)) for z in (0.43, -0.43)]
    side += maybe(
        rng, 0.8, padded * (arm, rng.uniform(level + 0.1, top) - under, 1.05) + (width / 2, under, 0)
    )
    for x in width * ((np.arange(count := max(round(width / 0.8), 1)) + 0.5) / count - 0.5):
        solids += maybe(rng, 0.4, ball((0.45 * width / count, 0.28, 0.13), (x, level + 0.25, thick - 0.42)))
    return solids + mirrored(side)


def lounger(rng: Rng) -> Solids:
    """One bent sheet: on a frame or on rockers, going on down to the floor, or lying on it."""
    level, lean, rod = rng.uniform(0.3, 0.9), rng.uniform(0.1, 1), rng.uniform(0.02, 0.05)
    hip, knee = (level - rng.uniform(0, 0.25), -0.45), (level, rng.uniform(0.4, 0.7))
    head = hip + rng.uniform(0.8, 1.5) * np.array([np.cos(lean), -np.sin(lean)])
    path, kind, frame = [head, hip, knee], rng.random(), Solids()
    if kind < 0.2:
        path += [(0, rng.uniform(-0.3, 0.5)), (0.01, rng.choice([-0.6, 0.6]))]
    elif kind < 0.9:
        path += [(rng.uniform(0.4, 1) * level, knee[1] + 0.8)] * (rng.random() < 0.3)
        front, rear = (0.5, 0, knee[1]), (0.5, 0, head[1] * rng.uniform(0.6, 1))
        tops = [(0.5, *knee), (0.5, *(head + hip) / 2)][:: rng.choice([1, -1])]
        frame = rods([front, tops[0]], rod) + rods([rear, tops[1]], rod)
        frame += maybe(
            rng, 0.4, *rods([(0.5, 0.1, knee[1] + 0.2), front, rear, (0.5, 0.1, rear[2] - 0.3)], rod)
        )
        frame += maybe(
            rng, 0.5, *rods([(0.5, *knee), (0.5, level + 0.3, knee[1]), (0.5, *(head + hip) / 2)], rod)
        )
    return sheet(path, 1, spread(rng, 0.03, 0.2)) + mirrored(frame)


def _base(rng: Rng, height: float) -> Solids:
    """A pedestal, a column with feet, or legs, under a top that is 1 wide and deep."""
    waist, reach, kind = spread(rng, 0.04, 0.25), rng.uniform(0.2, 0.6), rng.random()
    ways, up = spokes(rng.choice([3, 4, 4, 5]), rng.choice([0, 0.25, 0.5, 0.75])), np.array([0, height, 0])
    if kind < 0.35:
        foot, head = np.array([1 - (levels := np.linspace(0, 1, 7)), levels]) ** rng.uniform(1, 7, (2, 1))
        radii = waist + max(0.85 * reach - waist, 0) * foot + rng.uniform(0, 0.12) * head
        return [lathe([0, *radii], height * np.r_[0, levels], either(rng))]
    if kind < 0.65:
        fork, rod = rng.uniform(0.1, 0.9) * up, rng.uniform(0.03, 0.1)
        return rods([fork, up], 0.7 * waist) + [
            foot for way in ways for foot in rods([reach * way, fork], rod)
        ]
    if kind < 0.85:
        rod, upper = spread(rng, 0.025, 0.13), min(reach, rng.uniform(0.15, 0.45))
        return [leg for way in ways for leg in rods([reach * way, upper * way + up], rod)]
    return _legs(rng, 1, height, rng.uniform(0.025, 0.09))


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
    return mirrored(end) + [block((2 * x, 2 * rod, rod), (0, 0.3 * height, 0))] * (rng.random() < 0.25)


def bench(rng: Rng, backed: float = 0.6) -> Solids:
    length, height, rod = rng.uniform(2.2, 5.5), rng.uniform(0.75, 1.2), rng.uniform(0.04, 0.09)
    solids = [block((length, rng.uniform(0.08, 0.3), 1), (0, height, 0)), *_legs(rng, length, height, rod)]
    if rng.random() < backed:
        top, lean, x = height + rng.uniform(0.7, 1.2), rng.uniform(0.5, 0.75), 0.47 * length
        solids += [block((length, 0.2, 0.07), (0, top - 0.25 * i, 0.04 * i - lean)) for i in range(1, 4)]
        solids += mirrored(rods([(x, height, -0.45), (x, top, -lean)], rod))
        arm = [(x, height, 0.45), (x, height + 0.5, 0.45), (x, height + 0.5, -0.55)]
        solids += mirrored(rods(arm, rod)) * (rng.random() < 0.5)
    return solids


def folding_chair(rng: Rng) -> Solids:
    height, top, rod = rng.uniform(0.7, 1.15), rng.uniform(1.7, 2.1), rng.uniform(0.025, 0.05)
    front, rear = rng.uniform(0.45, 0.65), rng.uniform(-0.7, -0.45)
    side = rods([(0.5, 0, front), (0.5, top, rear)], rod)
    side += rods([(0.5, 0, rear), (0.5, height, rng.uniform(-0.1, 0.4))], rod)
    band = rng.uniform(0.2, 0.6)
    solids = [block((1, 0.06, 0.9), (0, height, 0.1)), block((1, band, 0.06), (0, top - band, rear + 0.1))]
    bars = [
        solid for z in (front, rear) for solid in rods([(-0.5, 0.12, 0.9 * z), (0.5, 0.12, 0.9 * z)], rod)
    ]
    return solids + mirrored(side) + bars * (rng.random() < 0.7)


def table(rng: Rng) -> Solids:
    """Its top is flat. A desk has drawers or a panel below it."""
    length, height, thickness = rng.uniform(1, 2.2), rng.uniform(0.45, 1.05), rng.uniform(0.02, 0.12)
    if rng.random() < 0.35:
        solids = [block((1, thickness / 2, 1), (0, height, 0), either(rng)), *_base(rng, height)]
        oblong = (rng.choice([1, length]), 1, 1)
        return [solid * oblong for solid in solids]
    solids = [
        block((length, thickness, 1), (0, height, 0)),
        *_legs(rng, length, height, rng.uniform(0.015, 0.05)),
    ]
    gap = rng.uniform(0, 0.7) * height
    drawers = block((0.25 * length, height - gap, 0.9), (0.35 * length, gap, 0))
    solids += maybe(rng, 0.25, drawers, *maybe(rng, 0.4, drawers * (-1, 1, 1)))
    return solids + maybe(rng, 0.15, block((0.9 * length, height - gap, 0.03), (0, gap, -0.4)))


def lamp(rng: Rng) -> Solids:
    """It hangs or stands, on a pole, a tripod, a vase or a jointed arm, and may have several shades."""
    stem, depth, sides = spread(rng, 0.5, 4.5), rng.uniform(0.4, 1), int(rng.choice([ROUND] * 4 + [4]))
    shades, kind = [lathe((0.5, rng.uniform(0.1, 0.5)), (0, depth), sides)], rng.random()
    plate = block(rng.uniform((0.3, 0.03, 0.3), (0.7, 0.12, 0.7))[[0, 1, 0]], sides=sides)
    pole, top = block((0.05, stem + depth / 2, 0.05), sides=6), np.array([0, stem, 0])
    if rng.random() < 0.2:
        ways = rng.uniform(0.5, 0.9) * spokes(int(rng.integers(2, 7)), 0)
        arms = [arm for way in ways for arm in rods([(0, 0.1, 0), way / 2 - (0, 0.2, 0), way], 0.02)]
        shades = [0.45 * shades[0] + way for way in ways] + arms
    if kind < 0.3:
        return [*shades, pole + np.array([0, 0.1, 0]), plate * 0.6 + top + (0, 0.1 + depth / 2, 0)]
    if kind < 0.45:
        elbow, head = rng.uniform((0, 1, -0.9), (0, 2, 0.2)), rng.uniform((0, 1.9, 0.5), (0, 3, 1.6))
        tilt = rng.uniform(0, 0.9)
        turn = np.array([[1, 0, 0], [0, np.cos(tilt), -np.sin(tilt)], [0, np.sin(tilt), np.cos(tilt)]])
        shade = lathe((0.5, 0.35, 0.15, 0), depth * np.array([-1, -0.5, -0.2, 0])) @ turn + head
        return [plate * (1.6, 1, 1.6), shade, *rods([np.zeros(3), elbow, head], rng.uniform(0.025, 0.06))]
    if kind < 0.55:
        stand = [leg for way in spokes(3) for leg in rods([(0.25 + 0.08 * stem) * way, top], 0.025)]
    elif kind < 0.7:
        stand = [
            lathe([0, *rng.uniform(0.08, 0.35, 3), 0.04, 0.03], stem * np.array([0, 0, 0.3, 0.6, 0.85, 1]))
        ]
    else:
        stand = [plate, pole]
    return stand + [shade + top for shade in shades]


def mug(rng: Rng) -> Solids:
    height, foot = rng.uniform(0.8, 1.45), rng.uniform(0.33, 0.5)
    body = lathe((0, foot, 0.5, 0.5, 0.45, 0.45, 0), np.array([0, 0, 0.4, 1, 1, 0.1, 0.1]) * height)
    return [body, *handle(rng, 0.48, height)]
