"""Draws in a new slab's edge where it would come out through a wall, such as a back that curves round it."""

import numpy as np
from scipy import ndimage

from dc_tf.fitting.joints import POST
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.sawing import with_short_edges
from dc_tf.fitting.sites import Site
from dc_tf.geometry.patches import norm

_WAYS = 60  # Round the slab.
_RUN = 7  # Of them. What spans fewer is a post.
_FIRM = 0.93  # Of the way to a wall: so much of the slab stays as it is.
_WRAPS = 0.35  # Walls that were of a piece with so much of the old slab's edge are a bowl.
_EDGE = 0.03  # The longest edge that follows a wall's curve.


def within_walls(site: Site, pieces: list[Piece]) -> list[Piece]:
    centre = box_of(pieces).mean(axis=0)

    def polar(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The way [N] to each point, from 0 to `_WAYS`, and its distance [N]."""
        offsets = (points - centre)[:, ::2]
        return np.arctan2(*offsets.T) * _WAYS / (2 * np.pi) % _WAYS, norm(offsets)

    def most(ways: np.ndarray, values: np.ndarray) -> np.ndarray:
        found = np.full(_WAYS, -np.inf)
        np.maximum.at(found, ways.round().astype(int) % _WAYS, values)
        return found

    own = np.concatenate([piece.skin.points for piece in pieces])
    ways, radii = polar(own)
    reach = most(ways, radii)
    outer = radii > 0.85 * reach[ways.round().astype(int) % _WAYS]
    low, high = -most(ways[outer], -own[outer, 1]), most(ways[outer], own[outer, 1])
    walls = [skin.points for skin in site.targets if skin.box[1, 1] > site.levels[1] + 0.05]
    points = np.concatenate([np.empty((0, 3)), *walls])
    ways, radii = polar(points)
    bins = ways.round().astype(int) % _WAYS
    beside = (points[:, 1] > low[bins] - 0.02) & (points[:, 1] < high[bins]) & (radii > 0.5 * reach[bins])
    foot = -most(ways[beside], -points[beside, 1])
    beside &= points[:, 1] < np.maximum(foot, low)[bins] + 0.015
    limits = most(ways[beside], radii[beside])
    is_low = foot < high - np.where(foot < low + 0.03, 0.012, 0.025)
    if (bowl := _bowl(site)).size:
        ways, radii = polar(bowl)
        rim = ndimage.maximum_filter(most(ways, radii), 2, mode="wrap")
        if np.isfinite(rim).mean() > _WRAPS:
            limits, is_low = np.where(np.isfinite(rim), rim + 0.004, limits), is_low | np.isfinite(rim)
    is_wall = ndimage.grey_opening(ndimage.grey_closing(is_low, 2, mode="wrap"), _RUN, mode="wrap") & is_low
    if (is_wall & (reach > limits + 0.008)).sum() < 2:
        return pieces
    site.remarks.append("edge drawn in")
    limits = np.where(is_wall, ndimage.median_filter(limits, 3, mode="wrap").clip(limits) - 0.002, 9)
    apart = np.abs((np.arange(_WAYS)[:, None] - np.arange(_WAYS) + _WAYS // 2) % _WAYS - _WAYS // 2)
    limits = ndimage.gaussian_filter1d(
        (limits + 0.012 * apart + 0.001 * apart**2).min(axis=1), 0.7, mode="wrap"
    )

    def moved(points: np.ndarray) -> np.ndarray:
        ways, radii = polar(points)
        limit = np.interp(ways, np.arange(_WAYS), limits, period=_WAYS)
        excess, room = (radii - _FIRM * limit).clip(0), (1 - _FIRM) * limit
        shrink = (excess - room * excess / np.hypot(excess, room)) / radii.clip(1e-6)
        return points - shrink[:, None] * (points - centre) * (1, 0, 1)

    return [p.with_each(lambda patch: with_short_edges(patch, _EDGE)).moved(moved) for p in pieces]


def _bowl(site: Site) -> np.ndarray:
    """Points [N, 3] at which walls were sawn from the old slab."""
    walls = [name for name in site.kept if site.host.skin(name).box[1, 1] > site.levels[1] + 0.05]
    seams = [j.points[np.isin(j.partners, walls)] for j in site.sockets if j.is_cut and j.width > POST]
    return np.concatenate([np.empty((0, 3)), *seams])
