"""Sketches of things that are of no category."""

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


def vessel(rng: Rng) -> Solids:
    """A vase, a bottle, a glass, a bowl or a teapot."""
    height, levels = np.exp(rng.uniform(-1.2, 1.4)), np.linspace(0, 1, 13)
    knots = rng.uniform((0.2, 0.35, 0.25, 0.08, 0.1), 0.5)
    radii = np.polyval(np.polyfit(np.linspace(0, 1, 5), knots, rng.integers(1, 5)), levels).clip(0.06)
    solids = [lathe([0, *radii, radii[-1] * rng.integers(2)], height * np.r_[0, levels, 1])]
    if rng.random() < 0.25:
        grip = handle(rng, radii[6], height)
        spout = rods([(0, 0.3 * height, -radii[4]), (0, 0.9 * height, -0.4 - radii[4])], 0.06)
        solids += grip + (spout if rng.random() < 0.4 else [solid * (1, 1, -1) for solid in grip])
    bail = [
        (radii[-1] * x, height + 0.5 * y, 0) for x, y in ((1, 0), (0.7, 0.7), (0, 1), (-0.7, 0.7), (-1, 0))
    ]
    lid = lathe((radii[-1], 0.04, 0.08, 0), height + np.array([0, 0.1, 0.18, 0.22]))
    return solids + maybe(rng, 0.06, *rods(bail, 0.02)) + maybe(rng, 0.12, lid)


def creature(rng: Rng) -> Solids:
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
    tail = rods([np.zeros(3), rng.uniform((0, -0.5, -0.6), (0, 0.6, -0.2))], 0.04) * (not is_upright)
    squat = 1 if is_upright else rng.uniform(0.45, 1)
    return [solid * np.where(solid < 0, (1, squat, 1), 1) for solid in solids + tail]


def plant(rng: Rng) -> Solids:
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


def bouquet(rng: Rng) -> Solids:
    """Flowers, brushes or pens in a pot."""
    solids = vessel(rng)[:1]
    height, fan, head = solids[0][..., 1].max(), rng.uniform(0.1, 0.6), spread(rng, 0.04, 0.25)
    for tip in rng.normal((0, height + spread(rng, 0.5, 2), 0), (fan, 0.25, fan), (rng.integers(3, 14), 3)):
        solids += [*rods([(0, height / 2, 0), tip], 0.02), ball(head * rng.uniform(0.4, 1.3, 3), tip)]
    return solids


def cabinet(rng: Rng) -> Solids:
    """Closed, or of open shelves."""
    width, height, depth = np.exp(rng.uniform((-0.7, -0.4, -1.2), (0.9, 0.8, -0.3)))
    feet = [block((0.06, 0.08, 0.06), (0.45 * width, -0.08, z * depth)) for z in (0.4, -0.4)]
    solids = mirrored(feet) * (rng.random() < 0.3)
    if rng.random() < 0.5:
        return [
            *solids,
            block((width, height, depth)),
            block((0.1, 0.03, 0.05), (0, 0.7 * height, depth / 2)),
        ]
    solids += [block((width, 0.03, depth), (0, y, 0)) for y in np.linspace(0, height, rng.integers(4, 8))]
    solids += [block((width, height, 0.02), (0, 0, -depth / 2))] * (rng.random() < 0.7)
    return solids + mirrored([block((0.03, height, depth), (width / 2, 0, 0))])


def counter(rng: Rng) -> Solids:
    """A chest of drawers, a kitchen unit or an appliance, with a tap or more cupboards on it, or a piano."""
    width, depth, kind = spread(rng, 0.5, 2.6), rng.uniform(0.4, 0.8), rng.random()
    if kind < 0.2:
        legs = mirrored([block((0.08, 0.55, 0.08), (0.56, 0, 0.36))])
        return [block((1.2, 1, 0.28)), block((1.2, 0.12, 0.28), (0, 0.52, 0.28)), *maybe(rng, 0.7, *legs)]
    plinth, rim = rng.uniform(0, 0.12), rng.uniform(0, 0.08)
    solids = [
        block((width, 1 - plinth, depth), (0, plinth, 0)),
        block((width + rim, 0.04, depth + rim), (0, 1, 0)),
    ]
    solids += mirrored([block((0.06, plinth, 0.06), (0.45 * width, 0, z * depth)) for z in (0.4, -0.4)])
    if kind < 0.4:
        return solids + rods([(0, 1, -0.4 * depth), (0, 1.3, -0.4 * depth), (0, 1.25, 0)], 0.02)
    upper = block((width, rng.uniform(0.6, 1.4), depth * rng.uniform(0.5, 0.9)), (0, 1, -0.1 * depth))
    return solids + maybe(rng, 0.2, upper)


def bed(rng: Rng) -> Solids:
    width, under, mattress = rng.uniform(0.9, 1.9), rng.uniform(0, 0.25), rng.uniform(0.15, 0.35)
    boards = [
        block((width, rng.uniform(low, low + 0.5), 0.06), (0, 0, z)) for low, z in ((0.6, -1), (0.2, 1))
    ]
    pillow = ball((0.35 * width, 0.08, 0.2), (0, under + mattress, -0.7))
    return [block((width, mattress, 2), (0, under, 0)), *boards, pillow]


def tall_bed(rng: Rng) -> Solids:
    """A bunk, a loft bed, a cot or a four-poster: its posts rise above a mattress."""
    width, kind = rng.uniform(0.9, 1.6), rng.integers(4)
    levels, top = (((0.25, 1.25), 1.7), ((1.5,), 1.95), ((0.4,), 1.3), ((0.3,), 2))[kind]
    side = [block((0.07, top, 0.07), (width / 2, 0, z)) for z in (1, -1)]
    side += [block((0.04, top - 0.4, 0.04), (width / 2, 0.4, z)) for z in np.linspace(-1, 1, 12) if kind == 2]
    rail = [solid * (width, 1, 2) for solid in ring(0.5**0.5, top - 0.04, 4, 0.025)]
    rungs = [block((0.04, 0.04, 0.4), (width / 2, y, 0.8)) for y in np.arange(0.3, top, 0.3) if kind < 2]
    return (
        mirrored(side) + rail + rungs + [block((width, rng.uniform(0.1, 0.25), 2), (0, y, 0)) for y in levels]
    )


def basin(rng: Rng) -> Solids:
    """A washbasin, a bath or a toilet."""
    depth, kind, belly = rng.uniform(0.25, 0.65), rng.integers(3), rng.uniform(0.2, 0.48)
    bowl = lathe(
        (0, belly, 0.5, 0.42, 0.8 * belly, 0), depth * np.array([-1, -1, 0, 0, -0.8, -0.8]), either(rng)
    )
    tap = rods([(0, 0, -0.45), (0, 0.2, -0.45), (0, 0.17, -0.22)], 0.03)
    if kind == 0:
        stem = lathe(rng.uniform(0.12, 0.25, 2), (-rng.uniform(1, 1.6), -depth), either(rng))
        return [solid * (1.2, 1, 1) for solid in (bowl, *tap, *maybe(rng, 0.6, stem))]
    if kind == 1:
        return [solid * (1, 1.3, 2.2) for solid in (bowl, *maybe(rng, 0.6, *tap))]
    cistern = block((rng.uniform(0.9, 1.2), rng.uniform(0.7, 1.1), 0.45), (0, -0.1, -0.8))
    foot = block((0.6, 0.7, 1.1), (0, -1, -0.25), either(rng))
    return [bowl * (1, 1, 1.25), foot, *maybe(rng, 0.7, cistern)]


def screen(rng: Rng) -> Solids:
    """A monitor or a sign on a stand, or a door or a picture without one."""
    size, stand = rng.uniform((0.5, 0.5, 0.01), (1.6, 1.2, 0.15)), rng.uniform(0.03, 0.3)
    foot = [block((0.45, 0.03, 0.3), sides=either(rng)), block((0.12, stand, 0.05))]
    return [block(size, (0, stand, 0)), *foot * (rng.random() < 0.6)]


def grille(rng: Rng) -> Solids:
    """A window, a fence, a radiator, a ladder or a rack: one frame of bars, or two, or a cage of them."""
    width, rod, kind = spread(rng, 0.25, 2.5), spread(rng, 0.008, 0.04), rng.random()
    bars = [
        block((width, 2 * rod, 2 * rod), (0, y, 0))
        for y in np.linspace(rng.uniform(0, 0.2), 1, rng.integers(2, 8))
    ]
    bars += [
        block((2 * rod, 1, 2 * rod), (x * width, 0, 0))
        for x in np.linspace(-0.5, 0.5, rng.choice([2, 2, 3, 9]))
    ]
    if kind < 0.2:
        leaning = [(bar - (0, 1, 0)) @ np.array([[1, 0, 0], [0, 1, 0.3], [0, 0, 1]]) for bar in bars]
        return leaning + [bar * (1, 1, -1) for bar in leaning]
    if kind < 0.4:
        front = [bar + np.array([0, 0, width / 2]) for bar in bars]
        return [
            bar[..., axes] * way
            for bar in front
            for axes in ([0, 1, 2], [2, 1, 0])
            for way in ((1, 1, 1), (-1, 1, -1))
        ]
    return bars + maybe(rng, 0.3, *mirrored([block((2 * rod, 2 * rod, 0.35), (width / 2, 0, 0))]))


def stairs(rng: Rng) -> Solids:
    count, width, is_open = int(rng.integers(4, 14)), rng.uniform(2, 6), rng.random() < 0.5
    steps = [block((width, 0.2 if is_open else i + 1, 1.3), (0, i * is_open, -1.3 * i)) for i in range(count)]
    rail = [(width / 2, 0, 0), (width / 2, 4, 0), (width / 2, count + 3, 1.3 - 1.3 * count)]
    return steps + maybe(rng, 0.5, *mirrored(rods(rail, 0.15)))


def tool(rng: Rng) -> Solids:
    """A hammer, a broom, a spoon, a fork, a racket or a pan."""
    size, kind = rng.uniform((0.12, 0.08, 0.02), (0.5, 0.5, 0.12)), rng.integers(4)
    solids = rods([(0, 0, 0), (0, 0.6, rng.normal(0, 0.03)), (0, 1, 0)], spread(rng, 0.015, 0.05))
    if kind == 0:
        return [*solids, block(size * (1, 0.35, 1), (0, 1, 0), either(rng))]
    if kind == 1:
        tines = [block((0.025, size[1], 0.02), (x * size[0], 1, 0)) for x in (-0.3, -0.1, 0.1, 0.3)]
        return [*solids, block((0.6 * size[0], 0.08, 0.02), (0, 0.96, 0)), *tines]
    dish = lathe((0, 0.7, 1), (-1, -1, 0))[..., [0, 2, 1]] * (size[0], size[0] * 1.2, size[2] * kind)
    return [*solids, dish + np.array([0, 1 + size[0], 0])]


def post(rng: Rng) -> Solids:
    """A coat stand, a road sign or a fan."""
    height, kind = rng.uniform(1.5, 5), rng.integers(3)
    solids = [
        block((0.1, height, 0.1), sides=6),
        *maybe(rng, 0.7, block((0.9, 0.08, 0.9), sides=either(rng))),
    ]
    if kind == 0:
        fork = np.array([0, 0.85 * height, 0])
        return solids + [
            peg
            for way in spokes(int(rng.integers(3, 7)))
            for peg in rods([fork, fork + 0.5 * way + (0, 0.3, 0)], 0.04)
        ]
    disc = block((1, rng.uniform(0.03, 0.25), 1), sides=either(rng))[..., [0, 2, 1]] * rng.uniform(0.9, 1.5)
    return [*solids, disc + np.array([0, height, 0.05])]


def cart(rng: Rng) -> Solids:
    """A pram, a barrow or a trolley."""
    radius, level = rng.uniform(0.08, 0.3), rng.uniform(0.3, 0.8)
    wheel = block((2 * radius, 0.05, 2 * radius), sides=ROUND)[..., [1, 0, 2]]
    side = [wheel + np.array([0.35, radius, z]) for z in (0.4, -0.4)]
    side += rods([(0.33, radius, -0.4), (0.3, level, 0), (0.33, radius, 0.4)], 0.02)
    side += rods([(0.3, level, 0), (0.3, level + 0.7, -0.75), (0, level + 0.7, -0.75)], 0.02)
    tub = lathe((0, 0.4, 0.5), (0, 0, rng.uniform(0.2, 0.5)), either(rng)) * (0.65, 1, 1.1)
    return [*mirrored(side), tub + np.array([0, level, 0])]


def house(rng: Rng) -> Solids:
    height, length, pitch = rng.uniform(0.4, 1.3), rng.uniform(0.8, 2), rng.uniform(0.2, 0.7)
    roof = sheet([(height - 0.05, -0.6), (height + pitch, 0), (height - 0.05, 0.6)], length + 0.1, 0.04)
    chimney = block((0.12, pitch + 0.15, 0.12), (0.3 * length, height, 0.15))
    return [block((length, height, 1)), *roof, *maybe(rng, 0.4, chimney)]


def lump(rng: Rng) -> Solids:
    """A fruit, a stone, a toy or a bust: rounded masses that grow from one another."""
    solids, place = [], np.zeros(3)
    for size in rng.uniform(0.5, 1, (rng.integers(1, 7), 3)) * rng.uniform(0.3, 1, 3):
        solids.append((pillow(rng) - (0, 0.5, 0)) * size * spread(rng, 0.4, 1.3) + place)
        place = place * rng.integers(2) + rng.normal(0, 0.35, 3) * size
    return mirrored(solids) if rng.random() < 0.5 else solids


def heap(rng: Rng) -> Solids:
    """A few boxes, cylinders, balls and rods, often mirrored as most made things are."""
    solids: Solids = []
    for _ in range(rng.choice([1, 1, 2, 2, 3, 4, 6])):
        size = np.where(rng.random(3) < 0.35, rng.uniform(0.03, 0.2, 3), rng.uniform(0.3, 1, 3))
        place, kind = rng.uniform(-0.35, 0.35, 3) * (rng.random(3) < 0.6), rng.integers(6)
        solid = ball(0.5, 0) if kind == 0 else block(1, (0, -0.5, 0), either(rng))[..., rng.permutation(3)]
        solids += rods(rng.uniform(-0.5, 0.5, (3, 3)), 0.03) if kind == 1 else [solid * size + place]
    return mirrored(solids) if rng.random() < 0.6 else solids
