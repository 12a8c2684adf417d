"""Closes the gaps that remain between parts once a model has placed them, on their real geometry.

A body is the parts of one shape that touch each other, and it moves as one. Its joints are where it touched
that shape's other parts. `seat` stretches each body along the axes until its joints meet the bodies
before it. `attach` then leans or lengthens whatever still hangs loose, such as one leg of four.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage, spatial

from dc_tf.fitting.skins import SPACING, Skin
from dc_tf.geometry.frames import centre_of, voxel_of
from dc_tf.geometry.parts import TOUCHING
from dc_tf.geometry.patches import Patch, apply, join, norm
from dc_tf.geometry.surface_voxels import surface_voxels

_CONTACT = 2 * SPACING  # Parts whose samples come this close touch.
_JOINT_CELLS = 10  # A long contact has a joint in each cell of a grid this fine.
_JOINT_SAMPLES = 48  # A joint is closed once any of so many samples around it touches.
_CLOSED = 0.002  # A gap this small counts as none.
_OVERLAP = 0.002  # A gap is closed by this much more than its width.
_JOINT_REACH = 0.06  # A joint further than this from everything has no counterpart in the new shape.
_FURTHEST = 0.3  # Nothing moves further than this to find something to hold on to.
_STIFFNESS = 0.02  # What stretching costs, against leaving joints open.
_ISLAND_CELLS = 96  # Pieces that touch in a grid this fine are one island.


def joints_between(skin: Skin, other: Skin) -> np.ndarray:
    """Points [J, 3] of one part that touch another, spread along the contact."""
    distances = other.tree.query(skin.points, distance_upper_bound=_CONTACT + 2 * other.radii.max())[0]
    closest_first = np.argsort(distances)[: np.isfinite(distances).sum()]
    points = skin.points[closest_first]
    return points[np.unique(voxel_of(points, _JOINT_CELLS), axis=0, return_index=True)[1]]


@dataclasses.dataclass(frozen=True, eq=False)
class Body:
    """In the project frame of the shape that it comes from."""

    parts: tuple[str, ...]
    patches: Sequence[Patch]
    skin: Skin
    joints: dict[str, np.ndarray]  # Points [J, 3], by the name of the part that they touched.

    def around(self, joints: np.ndarray) -> np.ndarray:
        """The samples [J, n, 3] around each joint."""
        count = min(_JOINT_SAMPLES, len(self.skin.points))
        distances, near = self.skin.tree.query(joints, k=range(1, count + 1))
        return np.where(distances[..., None] < _JOINT_REACH, self.skin.points[near], joints[:, None])

    def island_of(self, points: np.ndarray) -> np.ndarray:
        """Which of the body's separate pieces each of its vertices or samples [N, 3] lies in, from 0."""
        return self._islands[tuple(voxel_of(points, len(self._islands)).T)]

    @functools.cached_property
    def _islands(self) -> np.ndarray:
        """A piece without a joint, such as a loose button, counts as part of the nearest that has one."""
        vertices, faces = join(self.patches)
        cells = _ISLAND_CELLS if len(faces) else int(np.clip(0.4 / self.skin.radii.max(), 8, _ISLAND_CELLS))
        filled = surface_voxels(vertices, faces, cells)
        samples = tuple(voxel_of(self.skin.points, cells).T)
        filled[samples] = filled[tuple(voxel_of(vertices, cells).T)] = True
        pieces, count = ndimage.label(filled, TOUCHING)
        joints = np.concatenate([np.empty((0, 3)), *self.joints.values()])
        jointed = np.union1d(pieces[tuple(voxel_of(joints, cells).T)], np.bincount(pieces[samples]).argmax())
        somewhere = np.zeros((count + 1, 3))
        somewhere[pieces[filled]] = centre_of(np.argwhere(filled), cells)
        held = np.isin(pieces[samples], jointed)
        parents = pieces[samples][held][spatial.KDTree(self.skin.points[held]).query(somewhere)[1]]
        parents[jointed] = jointed
        return np.searchsorted(jointed, parents).astype(np.uint16)[pieces]


def seat(bodies: Sequence[Body], transforms: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Corrects each body's transform [4, 4] so that its joints meet the bodies before it. The first stays."""
    seated, placed = [transforms[0]], []
    for i, body in enumerate(bodies[1:], start=1):
        placed.append(bodies[i - 1].skin.moved(seated[-1]))
        joints = [body.joints[name] for other in bodies[:i] for name in other.parts if name in body.joints]
        transform = transforms[i]
        if joints:
            groups = apply(transform, body.around(np.concatenate(joints)))
            transform = _stretch_to_meet(groups, Skin.together(placed)) @ transform
        seated.append(transform)
    return seated


def _stretch_to_meet(groups: np.ndarray, target: Skin) -> np.ndarray:
    """Least squares, a few times over: open joints pull along their gaps, and closed ones hold on lightly."""
    total = np.eye(4)
    for _ in range(4):
        moved = apply(total, groups)
        starts, ways = target.gaps(moved, _JOINT_REACH)
        if not np.isfinite(ways).any():
            starts, ways = target.gaps(moved, _FURTHEST)
        tips, tip_ways = target.gaps(moved[:, :1], _JOINT_REACH)
        astray = (norm(ways) <= _CLOSED) & (norm(tip_ways) > _CONTACT) & np.isfinite(tip_ways[:, 0])
        starts[astray], ways[astray] = tips[astray], tip_ways[astray]  # Such as a leg that pokes through.
        widths = norm(ways)
        near = widths <= max(_JOINT_REACH, 1.25 * widths.min())
        is_open = near & np.isfinite(widths) & (widths > _CLOSED)
        if not is_open.any():
            break
        centre = starts[near].mean(axis=0)
        # How a point moves along each axis with the three shifts and the three stretches: [J, 3, 6].
        motion = np.concatenate(
            [np.broadcast_to(np.eye(3), (len(starts), 3, 3)), np.eye(3) * (starts - centre)[:, None]], axis=2
        )
        pulls = np.einsum("ja,jap->jp", ways[is_open] / widths[is_open, None], motion[is_open])
        holds = motion[near].reshape(-1, 6)
        stiffness = np.diag([1e-3] * 3 + [_STIFFNESS] * 3) * near.sum()
        system = pulls.T @ pulls + 0.1 * holds.T @ holds + stiffness
        recoil = stiffness[:, 3:] @ np.log(np.diag(total)[:3])  # Earlier rounds' stretch counts too.
        shift, stretch = np.linalg.solve(system, pulls.T @ (widths[is_open] + _OVERLAP) - recoil).reshape(
            2, 3
        )
        step = np.diag([*(1 + stretch), 1])
        step[:3, 3] = shift - stretch * centre
        total = step @ total
    return total


def attach(bodies: Sequence[Body], transforms: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A transform for each island of each body, [islands, 4, 4], under which they all hang together.

    It grows the shape from its largest island, always by the nearest of the rest.
    """
    results, loose = [], {}
    for i, (body, transform) in enumerate(zip(bodies, transforms, strict=True)):
        islands = body.island_of(body.skin.points)
        results.append(np.tile(transform, (islands.max() + 1, 1, 1)))
        for island in range(islands.max() + 1):
            loose[i, island] = body.skin.select(islands == island).moved(transform)

    newest = loose.pop(max(loose, key=lambda key: len(loose[key].points)))
    attached, closed = [newest], []
    while loose:
        for key, skin in loose.items():
            if key not in closed and norm(_gap(skin, newest, _CONTACT)[1]) <= _CLOSED:
                closed.append(key)
        if closed:
            newest = loose.pop(closed.pop())
        else:
            target = Skin.together(attached)
            gaps = {key: _gap(skin, target, _FURTHEST) for key, skin in loose.items()}
            key = min(gaps, key=lambda key: float(norm(gaps[key][1])))
            if not np.isfinite(gaps[key][1]).all():
                break
            reach = _reach_out(loose[key].points, *gaps[key])
            results[key[0]][key[1]] = reach @ transforms[key[0]]
            newest = loose.pop(key).moved(reach)
        attached.append(newest)
    return results


def _gap(skin: Skin, target: Skin, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Where the shortest way from one skin to another starts, and that way."""
    reach += target.radii.max()
    points = skin.points
    points = points[((points > target.tree.mins - reach) & (points < target.tree.maxes + reach)).all(axis=1)]
    if not len(points):
        return np.zeros(3), np.full(3, np.inf)
    if len(points) > 500:  # Find the place roughly first.
        few = points[:: len(points) // 250]
        rough = target.tree.query(few, eps=0.2, distance_upper_bound=reach + 0.1)[0]
        places = few[np.argsort(rough)[:8]]
        points = points[(norm(points[:, None] - places) < _JOINT_REACH).any(axis=1)]
    starts, ways = target.gaps(points[None], reach)
    return starts[0], ways[0]


def _reach_out(points: np.ndarray, start: np.ndarray, way: np.ndarray) -> np.ndarray:
    """The transform that carries an island's `start` across a gap and leaves its far end where it is."""
    transform = np.eye(4)
    if norm(way) <= _CLOSED:
        return transform
    way = way * (1 + _OVERLAP / norm(way))
    offsets = points.mean(axis=0) - start
    axis = np.abs(offsets).argmax()
    far_end = points[:, axis].max() if offsets[axis] > 0 else points[:, axis].min()
    length = start[axis] - far_end
    if abs(length) < 2 * norm(way):  # Too short to stretch so far, so all of it moves.
        transform[:3, 3] = way
    else:
        transform[:3, axis] += way / length
        transform[:3, 3] = -way * far_end / length
    return transform
