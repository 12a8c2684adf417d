"""The body of an upholstered chair: its walls run down beside the seat, which is a cushion on a base."""

import numpy as np

from dc_tf.fitting.anatomy import UP, Anatomy
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sawing import parted, sawn
from dc_tf.fitting.sites import joints_of
from dc_tf.fitting.skins import Skin
from dc_tf.geometry.patches import join
from dc_tf.geometry.topology import shells

_SKIRT = 0.035  # What reaches no further below a slab's top is no skirt.
_BLOCK = 0.25  # Of its breadth: a slab that is thicker may be a cushion on a base.
BASE = "\0base"  # A name that no part has.


def is_held_low(shape: Anatomy, hub: str, name: str) -> bool:
    """Whether other parts hold on to this one below the hub's top."""
    joints = joints_of(shape.pieces([name])) if name in shape.parts else []
    return any((j.points[j.partners != hub, 1] < shape.level(hub) - _SKIRT).any() for j in joints)


def skirted(shape: Anatomy, hub: str, name: str) -> Anatomy:
    """With what of a wall runs down beside a slab as the slab's own."""
    level, points = shape.level(hub) - 0.002, shape.skin(name).points
    skirt = points[points[:, 1] < level - _SKIRT]
    if len(skirt) < 50 or points[:, 1].max() < level + 2 * _SKIRT or not shape.is_slab(hub):
        return shape
    if shape.stands_on([name], hub):  # As a bench does on its two ends.
        return shape
    along = 2 * int(np.ptp(skirt[:, 2]) > 0.5 * np.ptp(shape.bulk(hub)[:, 2]))
    is_wall = (np.histogram2d(skirt[:, along], skirt[:, 1], (8, 2))[0] > 0).mean() > 0.8
    if not is_wall or np.ptp(skirt[:, along]) < 0.4 * np.ptp(shape.bulk(hub)[:, along]):
        return shape
    vertices, faces = join(shape.parts[name])
    shell = shells(vertices, faces)
    is_low = np.isin(shell, shell[vertices[:, 1] < level - _SKIRT])
    cushions, walls = parted(shape.parts[name], is_low[faces[:, 0]])
    below, above = sawn(walls, Plane(UP, level))
    return Anatomy({**shape.parts, name: [*cushions, *above], hub: [*shape.parts[hub], *below]})


def cushioned(shape: Anatomy, hub: str) -> Anatomy | None:
    """With only its cushion for a hub, if that is a body of its own on a deep base."""
    vertices, faces = join(shape.parts[hub])
    box, skin = shape.bulk(hub), shape.skin(hub)
    sizes = np.ptp(box, axis=0)
    if not len(faces) or not shape.is_slab(hub) or sizes[1] < _BLOCK * sizes[::2].min():
        return None
    shell, relief = shells(vertices, faces)[faces[:, 0]], shape.relief(hub)
    is_sat_on = (np.abs(skin.points - box.mean(axis=0)) < 0.25 * sizes)[:, ::2].all(axis=1)
    is_sat_on &= (skin.points[:, 1] > relief.at(relief.top, skin.points) - 0.004) & (skin.owners < len(faces))
    votes = np.bincount(shell[skin.owners[is_sat_on]], minlength=1)
    base, cushion = parted(shape.parts[hub], np.isin(shell, np.flatnonzero(votes > 0.15 * votes.sum())))
    if not base or not cushion:
        return None
    own = Skin.of(cushion).box
    shares = np.ptp(own, axis=0) / sizes
    if not (0.12 < shares[1] < 0.8 and shares[::2].min() > 0.55 and np.ptp(own[:, 1]) > 0.025):
        return None
    # Piping, buttons and the like go with it.
    is_within = ((vertices > own[0] - 0.006) & (vertices < own[1] + 0.006)).all(axis=1)
    base, cushion = parted(shape.parts[hub], np.bincount(shell, ~is_within[faces].all(axis=1))[shell] == 0)
    return Anatomy({**shape.parts, hub: cushion, BASE: base}) if base else None
