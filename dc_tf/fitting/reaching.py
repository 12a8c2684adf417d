"""Makes a pair of arms and a back meet, whichever of them is new."""

import numpy as np

from dc_tf.fitting.joints import Joint
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.sites import Site, joints_of
from dc_tf.fitting.skins import some_of

_OVERLAP = 0.002
_BROAD = 0.08  # Of an arm's end.
_SLIDE = 0.1  # The furthest that a back comes forward to meet walls.
_RAKE, _FLARE = 0.4, 0.25  # The most that a back slopes, and the share that it widens, to meet arms.


def reaching(site: Site, pieces: list[Piece]) -> list[Piece]:
    """New arms, made to end at the host's back."""
    backs = _tall(site)
    pieces = _lengthened(site, pieces, backs)
    for name in backs:
        pieces = _short_of(site, pieces, site.host.relief(name, 2))
    return pieces


def reached(site: Site, pieces: list[Piece]) -> list[Piece]:
    """A new back, raked and widened until the host's arms meet it."""
    pieces = _behind_arms(site, pieces)
    level, box = site.levels[1], box_of(pieces)
    joints = [joint for _, _, some in site.neighbours for joint in some]
    ends = [j.select(high) for j in joints if (high := j.points[:, 1] > level + 0.08).mean() > 0.25]
    sides = np.sign([end.centre[0] - site.middle for end in ends])
    if (
        len(set(sides)) < 2
        or (height := min(np.mean([end.centre[1] for end in ends]), box[1, 1]) - level) < 0.08
    ):
        return pieces
    surface = np.concatenate([piece.skin.points for piece in pieces])
    ahead = np.sign(box[:, 2].mean() - site.hubs[1][:, 2].mean())
    ways = np.array([_way_to(surface, end, ahead) for end in ends])
    own = ahead * np.polyfit(surface[:, 1], surface[:, 2], 1)[0]
    are_rails = all(np.ptp(end.box[:, 1]) < 0.5 * height for end in ends)
    least, most = np.clip((0.12 - own, _RAKE - own), (-_RAKE, 0), (0, _RAKE)) * are_rails
    rake = ahead * np.clip(-ahead * ways[:, 2].mean() / height, least, most)
    band = surface[np.abs(surface[:, 1] - level - height) < 0.04, 0]
    half = np.abs(band - site.middle).max(initial=0.02)
    inner = np.mean([np.quantile(np.abs(end.points[:, 0] - site.middle), 0.5) for end in ends])
    flare = (inner + _OVERLAP) / half - 1
    flare = np.clip(flare, 0, _FLARE * min(1.5 * height / (box[1, 1] - level), 1)) * (flare < 2 * _FLARE)
    forwards = -ahead * np.clip((ahead * ways[:, 2]).min(), 0, _SLIDE) * (not are_rails)
    if abs(rake) > 0.03:
        site.remarks.append(f"raked {np.degrees(np.arctan(abs(rake))):.0f}°")
    site.remark(0, 1 + flare)

    def moved(points: np.ndarray) -> np.ndarray:
        rise = points[:, 1] - level
        out = (points[:, 0] - site.middle) * flare * (0.3 + 0.7 * rise.clip(0) / height)
        return points + np.c_[out, 0 * rise, rake * (abs(rake) > 0.03) * rise + forwards]

    return [piece.moved(moved) for piece in pieces]


def _tall(site: Site) -> list[str]:
    """The host's parts that rise from its hub."""
    return [n for n in site.kept if n != site.hub and site.host.skin(n).box[1, 1] > site.levels[1] + 0.1]


def _behind_arms(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Makes a back that curves round the seat shallower, if its wings would run into the arms."""
    points, box = np.concatenate([piece.skin.points for piece in pieces]), box_of(pieces)[:, 2]
    ahead = int(np.sign(box.mean() - site.hubs[1][:, 2].mean())) or 1
    arms = [site.host.skin(name) for name in _tall(site)]
    points = some_of(points[points[:, 1] > site.levels[1] + 0.03], 1500)
    met = points[
        np.any([np.zeros(len(points)), *(arm.distances(points, 0.02) < 1 for arm in arms)], axis=0), 2
    ]
    if len(met) < 8 or np.ptp(met) < 0.12:
        return pieces
    after = box.copy()
    after[int(ahead < 0)] += ahead * min(np.ptp(met) - 0.04, 0.6 * np.ptp(box))
    return site.spread(pieces, 2, box, after, evenly=True)


def _short_of(site: Site, pieces: list[Piece], back: Relief) -> list[Piece]:
    """Shortens pieces that would come out on the far side of a part."""
    points, box = np.concatenate([piece.skin.points for piece in pieces]), box_of(pieces)[:, 2]
    points = points[back.covered[back.cells(points)] & (points[:, 1] > site.levels[1] + 0.03)]
    ahead = int(np.sign(np.median(back.top[back.covered]) - site.hubs[1][:, 2].mean())) or 1
    through = ahead * (points[:, 2] - (back.top if ahead > 0 else back.bottom)[back.cells(points)])
    if (through > 0.004).sum() < 4:
        return pieces
    after = box.copy()
    after[int(ahead > 0)] -= ahead * min(1.1 * through.max() + 0.003, 0.45 * np.ptp(box))
    return site.spread(pieces, 2, box, after, evenly=True)


def _lengthened(site: Site, pieces: list[Piece], backs: list[str]) -> list[Piece]:
    """Lengthens or shortens pieces that also met a taller part, such as a back, to meet the host's."""
    box, level = box_of(pieces), site.levels[1]
    sawn_from = [name for joint in joints_of(pieces) if joint.is_cut for name in set(joint.partners)]
    bearers = [name for name in backs if name in site.donor.bearers(site.names, site.donor_hub) + sawn_from]
    meeting = [(j, np.isin(j.partners, bearers) & (j.points[:, 1] > level + 0.05)) for j in joints_of(pieces)]
    ends = [joint.select(chosen) for joint, chosen in meeting if chosen.mean() > 0.25]
    if not ends:
        return pieces
    near = float(np.mean([end.centre[2] for end in ends]))
    far = float(box[np.abs(box[:, 2] - near).argmax(), 2])
    if (length := abs(far - near)) < max(0.6 * np.ptp(box[:, 2]), 0.02):
        return pieces
    surface = np.concatenate([site.host.skin(name).points for name in bearers])
    ways = np.array([_way_to(surface, end, np.sign(near - far)) for end in ends])
    goal = near + np.clip(ways[:, 2].mean(), -0.45 * length, 0.45 * length)
    sides = np.sign([end.centre[0] - site.middle for end in ends])
    outwards = np.clip((ways[:, 0] * sides).mean(), -0.2 * length, 0.2 * length)
    if outwards < 0 and (breadth := min(np.ptp(end.box[:, 0]) for end in ends)) > _BROAD:
        outwards = min(outwards + breadth / 3, 0)  # Its inner side meets the back, and leaves room to sit.

    def leant(points: np.ndarray) -> np.ndarray:
        shares = ((points[:, 2] - far) / (goal - far)).clip(0, 1) * np.tanh(
            (points[:, 0] - site.middle) / 0.05
        )
        return points + np.outer(shares, (outwards, 0, 0))

    pieces = site.spread(pieces, 2, np.sort([far, near]), np.sort([far, goal]), evenly=True)
    return [piece.moved(leant) for piece in pieces]


def _way_to(surface: np.ndarray, end: Joint, ahead: float) -> np.ndarray:
    """From an end that points one way along z, to the first of some samples [N, 3] most nearly in line."""
    offsets = surface - some_of(end.points, 12)[:, None]
    aside = np.hypot(offsets[..., 0], 2 * offsets[..., 1])
    order = np.where(aside < aside.min(axis=1, keepdims=True) + 0.015, ahead * offsets[..., 2], np.inf)
    ways = offsets[np.arange(len(offsets)), order.argmin(axis=1)]
    onwards = np.quantile(ahead * ways[:, 2], 0.2 if end.is_cut else 0.5) + 2 * _OVERLAP
    return np.array([np.median(ways[:, 0]), 0, ahead * onwards])
