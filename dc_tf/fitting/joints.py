"""Joints: the places at which a piece met the rest of its shape."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.skins import SPACING, Skin, some_of
from dc_tf.geometry.patches import box_around, face_normals, norm, unit
from dc_tf.geometry.topology import components_of

POST = 0.14  # The widest joint that is the end of a post.
_PLAY = 0.03  # Files leave gaps this wide between things that are meant to touch.
_LIMB = 0.07  # So much of a piece, back from a joint, tells which way it runs.
_MOST_JOINTS = 48
_LATTICE = np.indices((5, 5, 5)).reshape(3, -1).T / 4


@dataclasses.dataclass(frozen=True, eq=False)
class Joint:
    points: np.ndarray  # [n, 3]
    partners: np.ndarray  # str [n]: the part that each point touched.
    direction: np.ndarray  # In which the piece ends there, or zero if it only lies against the partner.
    lid: np.ndarray  # [F, 3, 3]: what closes it if it was sawn from the partner.

    @property
    def is_cut(self) -> bool:
        return bool(len(self.lid))

    @property
    def is_foot(self) -> bool:
        """Whether it is a post's sawn lower end, which must stand on the hub whatever it was sawn from."""
        return self.is_cut and self.width < POST and self.direction[1] < -0.5

    @functools.cached_property
    def box(self) -> np.ndarray:
        return box_around(self.points)

    @property
    def centre(self) -> np.ndarray:
        return self.box.mean(axis=0)

    @property
    def width(self) -> float:
        return float(np.ptp(self.box, axis=0).max())

    def share_with(self, names: Sequence[str]) -> float:
        return float(np.isin(self.partners, names).mean())

    def select(self, chosen: np.ndarray) -> "Joint":
        return dataclasses.replace(self, points=self.points[chosen], partners=self.partners[chosen])


def find_joints(
    skin: Skin, islands: np.ndarray, others: Mapping[str, Skin], lids: Skin | None
) -> dict[int, list[Joint]]:
    """The joints of each island that has any. `islands` [N] has that of each of the skin's samples."""
    if not others:
        return {}
    points = skin.points
    rough = np.stack([other.distances(points, _PLAY) for other in others.values()])
    if np.isinf(rough).all():  # The parts were drawn apart.
        rough = np.stack([other.distances(points, np.inf) for other in others.values()])
    closest = np.full(islands.max() + 1, np.inf)
    np.minimum.at(closest, islands, rough.min(axis=0))
    near = np.flatnonzero(rough.min(axis=0) < np.maximum(closest[islands] + 0.005, 1.2 * SPACING))
    touching, partners = points[near], np.array(list(others))[rough[:, near].argmin(axis=0)]
    pairs = spatial.KDTree(touching).query_pairs(2.4 * SPACING, output_type="ndarray")
    clusters = components_of(pairs[islands[near[pairs[:, 0]]] == islands[near[pairs[:, 1]]]], len(near))
    clusters = _by_partner(touching, partners, clusters)

    joints: dict[int, list[Joint]] = {}
    for cluster in np.argsort(-np.bincount(clusters))[:_MOST_JOINTS]:
        contact, names = touching[clusters == cluster], partners[clusters == cluster]
        island = int(islands[near[clusters == cluster][0]])
        is_cut = lids is not None and np.isfinite(lids.distances(contact, 0.015)).mean() > 0.4
        lid = np.empty((0, 3, 3))
        if lids and is_cut:
            low, high = box_around(contact)
            middles = lids.triangles.mean(axis=1)
            lid = lids.triangles[norm(middles - middles.clip(low, high)) < 2 * SPACING].astype(float)
        direction = _direction(skin, islands == island, contact)
        if np.ptp(contact, axis=0).max() >= POST and len(lid):
            direction = _through(lid, direction)
        if np.ptp(contact, axis=0).max() < POST:
            exact = _closely(
                lids if lids and is_cut else skin, contact, [others[name] for name in set(names)]
            )
            contact, names = exact, names[norm(exact[:, None] - contact).argmin(axis=1)]
        joints.setdefault(island, []).append(Joint(contact, names, direction, lid))
    return joints


def _by_partner(points: np.ndarray, partners: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Divides each wide cluster [N] that has much to do with several parts."""
    clusters = clusters.copy()
    for cluster in np.flatnonzero(np.bincount(clusters) > 60):
        rows = np.flatnonzero(clusters == cluster)
        names, counts = np.unique(partners[rows], return_counts=True)
        if len(names) > 1 and np.ptp(points[rows], axis=0).max() > 1.5 * POST:
            for name in names[
                (counts > 0.08 * len(rows)) & (counts > 20) & (names != names[counts.argmax()])
            ]:
                own = rows[partners[rows] == name]
                pairs = spatial.KDTree(points[own]).query_pairs(4 * SPACING, output_type="ndarray")
                clusters[own] = clusters.max() + 1 + components_of(pairs, len(own))
    return np.unique(clusters, return_inverse=True)[1]


def _through(lid: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """A wide end's direction. That of a thick one is its lid's, and so is any that does not leave by it."""
    normals = face_normals(lid)
    normal = unit(normals[[norm(normals).argmax()]])[0]
    is_thick = (normals @ normal).clip(0).sum() > 0.07 * np.ptp(lid.reshape(-1, 3), axis=0).max()
    return normal if is_thick or normal @ direction < 0.5 else direction


def _closely(skin: Skin, contact: np.ndarray, partners: Sequence[Skin]) -> np.ndarray:
    """Points all over a small contact, which the samples only hint at."""
    low, high = box_around(contact) + np.array([[-SPACING], [SPACING]])
    points = low + _LATTICE * (high - low)
    points = points + skin.ways(points, 3 * SPACING)
    points = points[np.isfinite(points[:, 0])]
    gaps = np.min([norm(partner.ways(points, 2 * _PLAY)) for partner in partners], axis=0)
    close = gaps < gaps.min(initial=np.inf) + 0.004
    return points[close] if close.sum() > 3 else contact


def _direction(skin: Skin, island: np.ndarray, contact: np.ndarray) -> np.ndarray:
    low, high = box_around(contact)
    near = np.flatnonzero(island & (norm(skin.points - skin.points.clip(low, high)) < _LIMB))
    near = near[
        spatial.KDTree(some_of(contact, 200)).query(skin.points[near], distance_upper_bound=_LIMB)[0] < 1
    ]
    direction = contact.mean(axis=0) - skin.points[near].mean(axis=0)
    if not norm(direction) > 0.015:
        return np.zeros(3)
    direction /= norm(direction)
    # The sides of a straight limb give its direction exactly.
    normals = unit(face_normals(skin.facets[near]))
    sides = normals[np.abs(normals @ direction) < 0.6]
    spreads, axes = np.linalg.eigh(sides.T @ sides)
    if spreads[0] < 0.2 * spreads[1] and abs(axes[:, 0] @ direction) > 0.8:
        return axes[:, 0] * np.sign(axes[:, 0] @ direction)
    return direction.round() if np.abs(direction).max() > 0.97 else direction
