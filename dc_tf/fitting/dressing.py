"""Tapers the end of a post that is stouter than what it lands on, so that it leaves no bare shoulder."""

from collections.abc import Sequence

import numpy as np

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sawing import sliced
from dc_tf.fitting.skins import Skin, cast
from dc_tf.fitting.tenons import section_of
from dc_tf.fitting.tucking import ledge_for
from dc_tf.geometry.patches import box_around, norm

_LENGTH = 0.09  # Of the taper.
_THINNEST = 0.5  # Of the post.


def dressed(piece: Piece, targets: Sequence[Skin], side: int) -> Piece:
    """`side` is 1 for posts that come from below, and -1 for those from above."""
    for joint in piece.joints:
        if joint.width < POST and side * joint.direction[1] > 0.7:
            piece = _tapered(piece, joint, targets, side)
    return piece


def _tapered(piece: Piece, joint: Joint, targets: Sequence[Skin], side: int) -> Piece:
    way = side * UP
    end = joint.centre + way * ((side * joint.points[:, 1]).min() - side * joint.centre[1] - 0.004)
    if (section := section_of(piece, end, way, joint.width)) is None:
        return piece
    ring, middle = section[0], section[0].mean(axis=0)
    probes = np.linspace(ring, np.roll(ring, -1, axis=0), 3, endpoint=False).reshape(-1, 3)[
        :: 1 + len(ring) // 12
    ]
    probes = middle + np.concatenate([share * (probes - middle) for share in np.linspace(0.98, 0.2, 10)])
    runs = cast(targets, probes - 0.02 * way, way, 0.05)
    lands = runs < runs.min() + ledge_for(joint.width)
    if not 0.25 < lands.mean() < 0.95:
        return piece
    before, after = box_around(probes), box_around(probes[lands])
    ratios = (np.ptp(after, axis=0) + 1e-9) / (np.ptp(before, axis=0) + 1e-9)
    if not _THINNEST < ratios[::2].min() < 0.95:
        return piece
    length = min(_LENGTH, 0.4 * np.ptp(piece.box[:, 1]))

    def moved(points: np.ndarray) -> np.ndarray:
        along = (1 + side * (points[:, 1] - end[1]) / length).clip(0, 1)
        aside = (2 - norm((points - points.clip(*before))[:, ::2]) / 0.02).clip(0, 1)
        goals = after.mean(axis=0) + (points.clip(*before) - before.mean(axis=0)) * ratios
        return points + (along * aside)[:, None] * (goals - points.clip(*before)) * (1, 0, 1)

    start = [Plane(way, side * end[1] - length)]
    return piece.with_each(lambda patch: sliced(patch, start, patch.vertices)[0]).moved(moved)
