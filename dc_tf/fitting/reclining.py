"""How far a new back leans: a lounger's is set upright on a chair, and a chair's lies back on a lounger."""

import numpy as np
from scipy.spatial import transform

from dc_tf.fitting.footing import root_of
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.sites import Site
from dc_tf.geometry.patches import box_around, norm

_LEAN = np.radians(20)  # A back may always lean so far.
_RECLINED = np.radians(35)


def set_upright(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Turns a back about its root, until it leans little more than the old one."""
    root, ahead = _pivot(site, pieces)
    old = _lean(_points(site.old), ahead) + _LEAN / 4 if site.old else 0
    excess = _lean(_points(pieces), ahead) - max(_LEAN, old)
    if excess < _LEAN / 4:
        return pieces
    site.remarks.append(f"set {np.degrees(excess):.0f}° more upright")
    return _turned(pieces, -ahead * excess, root)


def props_of(site: Site) -> np.ndarray:
    """The places [N, 3] far behind the hub at which the legs held up a back that lay on them."""
    found = [
        joint.centre
        for name, _, joints in site.neighbours
        for joint in joints
        if site.host.stands_on([name], site.hub) and joint.centre[1] > site.levels[1] + 0.03
    ]
    places = np.reshape(found, (-1, 3))
    behind = np.abs(places[:, 2] - places[:, 2].clip(*site.hubs[1][:, 2]))
    return places[behind > np.tan(_RECLINED) * (places[:, 1] - site.levels[1])]


def reclined(site: Site, pieces: list[Piece], props: np.ndarray) -> list[Piece]:
    """Turns a back about its root until it lies on the `props_of` the host, and lengthens it past them."""
    assert site.reliefs
    (root, ahead), points = _pivot(site, pieces), _points(pieces)
    root[2] = ahead * np.quantile(ahead * root_of(pieces, site.reliefs[1])[:, 2], 0.1)  # Its toe stays down.
    lean, (_, rise, run) = _lean(points, ahead), props.mean(axis=0) - root
    span, reach = box_of(pieces)[:, 0], box_around(props)[:, 0]
    if np.ptp(span) < np.ptp(reach):
        pieces = site.spread(pieces, 0, span, reach, evenly=True)
    length, old = (
        norm((each - root)[ahead * (each - root)[:, 2] > -0.05, 1:]).max()
        for each in (points, _points(site.old))
    )
    needed = max(1.15 * np.hypot(rise, run), 0.7 * old)
    pieces = _turned(pieces, -ahead * lean, root)
    if needed > length:
        pieces = site.spread(
            pieces, 1, root[1] + np.array([0, length]), root[1] + np.array([0, needed]), evenly=True
        )
    site.remarks.append("reclined")
    return _turned(pieces, ahead * np.arctan2(ahead * run, rise), root)


def _pivot(site: Site, pieces: list[Piece]) -> tuple[np.ndarray, float]:
    """The middle of their root, and the way along z from the hub's middle to it."""
    assert site.reliefs
    root = root_of(pieces, site.reliefs[1]).mean(axis=0)
    return root, np.sign(root[2] - site.hubs[1][:, 2].mean())


def _points(pieces: list[Piece]) -> np.ndarray:
    return np.concatenate([piece.skin.points for piece in pieces])


def _lean(points: np.ndarray, ahead: float) -> float:
    spreads, axes = np.linalg.eigh(np.cov(points[:, 1:].T))
    return float(np.arctan(ahead * axes[1, 1] / (axes[0, 1] or 1e-9))) * (spreads[1] > 6 * spreads[0])


def _turned(pieces: list[Piece], angle: float, root: np.ndarray) -> list[Piece]:
    turn = transform.Rotation.from_rotvec((angle, 0, 0)).as_matrix()
    return [piece.turned(turn, root) for piece in pieces]
