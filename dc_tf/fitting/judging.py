"""What the label grid means for each connected body of a mesh, given the kind of body that it is."""

import numpy as np

from dc_tf.fitting.butting import find_butt, tub_butt
from dc_tf.fitting.part_field import SURE, PartField
from dc_tf.geometry.frames import voxel_of
from dc_tf.geometry.parts import box_of
from dc_tf.geometry.patches import box_around, face_normals, norm, scatter, share_out
from dc_tf.geometry.topology import ON_PLANE

_SAMPLES = 40_000
_FRAME = 0.45  # A frame covers less than this share of the hub's outline.
_DEEP = (3, 1.5)  # Units. A block has a part that reaches further below the hub's top, or else two.


def samples(triangles: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points [N, 3], their triangles [N] and their areas [N]. Every group of triangles gets some."""
    areas = norm(face_normals(triangles)) + 1e-20
    counts = share_out(areas, _SAMPLES)
    scarce = np.bincount(groups, counts)[groups] < 8
    counts[scarce] = counts[scarce].clip(1)
    some = np.flatnonzero(counts)
    points, owner = scatter(triangles.take(some, axis=0), counts[some])
    owner = some[owner]
    return points, owner, np.where(scarce[owner], areas[owner] / counts[owner], areas.sum() / _SAMPLES)


def totals(rows: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sums [R, K] of values [N, K] by row [N]."""
    return np.stack([np.bincount(rows, column * weights) for column in values.T], axis=1)


class Judge:
    """Most bodies take the grid at its word. Two kinds do not.

    A frame, such as a bent tube, runs along the hub and is no part of it. A block, such as the body of a club
    chair or a tub's shell, has no surface between the hub and what flanks it. It is sawn level above the hub,
    so that a whole base stays when a part leaves.
    """

    def __init__(self, field: PartField, points: np.ndarray, bodies: np.ndarray, areas: np.ndarray) -> None:
        """From samples [N, 3] of the whole surface, with their bodies [N] and areas [N]."""
        self.field = self._levelled = field
        self.has_slab = _is_slab(field.grid == field.labels[field.hub])  # For a hub.
        parts = field.parts_of(points)
        self.shares = totals(bodies, parts[:, None] == np.arange(len(field.labels)), areas)
        in_hub, sizes = parts == field.hub, self.shares.sum(axis=1)
        longest = np.ptp(points[in_hub], axis=0).argsort()[1:] if in_hub.any() else [0, 2]
        columns = voxel_of(points[in_hub][:, longest], 32) @ (1, 32)
        covered = np.bincount(np.unique(bodies[in_hub] * 1024 + columns) // 1024, minlength=len(sizes))
        self._frames = (covered < _FRAME * len(np.unique(columns))) & (
            self.shares[:, field.hub] < 0.6 * sizes
        )

        levelled, level = _levelled(field.grid, field.labels[field.hub])
        taken = (levelled != field.grid)[tuple(voxel_of(points, field.resolution).T)]
        depths = taken * (level / field.resolution - 0.5 - points[:, 1]) / field.unit
        deep, beside = (
            totals(bodies, parts[:, None] == np.arange(len(field.labels)), areas * (depths > d))
            for d in _DEEP
        )
        is_walled = (deep.sum(axis=1) > 0.06 * sizes) | ((beside > 0.02 * sizes[:, None]).sum(axis=1) > 1)
        grounded = np.bincount(bodies, points[:, 1] < points[:, 1].min() + field.unit) > 0
        is_fused = ~self._frames | (grounded & (self.shares.max(axis=1) < 0.7 * sizes))
        is_large, serves = sizes > 0.15 * sizes.sum(), self.shares > 0.2 * sizes[:, None]
        wraps = is_large & (np.delete(serves, field.hub, axis=1).sum(axis=1) > 1)
        rises = np.bincount(parts, points[:, 1] > level / field.resolution - 0.4, len(field.labels)) > 0
        rises[field.hub] = False
        flanks = (self.shares * rises > 0.15 * sizes[:, None]).sum(axis=1)
        is_tub = serves[:, field.hub] & (flanks > 1) & self.has_slab
        pairs = rises & (np.bincount(parts, np.abs(points[:, 0]) < 0.08, len(rises)) == 0)
        is_tub &= pairs.any()
        blocks = is_fused & (is_walled | is_tub) & (sizes > 0.2 * sizes.sum())
        self.butt = find_butt(points, parts, bodies, field.hub) if field.is_symmetric else None
        self.level: float | None = None  # At which a block is sawn.
        self.tall = np.zeros(len(field.labels), bool)  # The parts that then stand on it.
        self.in_block = np.zeros(len(sizes), bool)  # By body. A large one that is all one part is not.
        if blocks.any() and field.is_symmetric and in_hub.any():
            self._levelled, self.level = (
                PartField(levelled, like=field),
                _top_of(points[in_hub], points[:, 1]),
            )
            self.tall[parts[points[:, 1] > self.level + 2 * field.unit]] = True
            self.tall[field.hub] = False
            is_one_part = (self.shares * self.tall).max(axis=1) > 0.55 * sizes
            self.in_block = blocks | wraps | ~is_one_part | (sizes < 0.06 * sizes.sum())
            if wraps.sum() > 1 and not self.butt:
                wall = wraps[bodies] & self.tall[parts] & (points[:, 1] > self.level)
                self.butt = tub_butt(points[wall], parts[wall], tuple(np.flatnonzero(wraps).tolist()))

    def costs(self, points: np.ndarray, bodies: np.ndarray, softly: bool = False) -> np.ndarray:
        """How wrong [N, K] each part would be for points [N, 3] on these bodies [N].

        Args:
          softly: Count for less what the labels are unsure of.
        """
        field = self.field
        not_hub = self._frames[bodies] & (len(field.labels) > 1) & (self.level is None)
        costs = field.costs(points, not_hub)
        if softly:
            costs *= field.sureness(points, not_hub)
        if butt := self.butt:
            rows = np.flatnonzero(butt.holds(points) & np.isin(bodies, butt.bodies))
            rows = rows[np.isin(costs[rows].argmin(axis=1), (butt.pair, butt.between))]
            is_pairs = butt.is_pairs(points[rows])
            costs[rows, butt.pair], costs[rows, butt.between] = SURE * ~is_pairs, SURE * is_pairs
        if self.level is not None:
            below = (points[:, 1] < self.level + ON_PLANE) & self.in_block[bodies]
            own = self._levelled.costs(points[below])
            own[:, field.hub] = np.minimum(own[:, field.hub], own[:, self.tall].min(axis=1, initial=SURE))
            own[:, self.tall] = SURE
            costs[below] = own
        return costs


def _clear_of_fillets(level: float, heights: np.ndarray) -> float:
    """Raises a level while the samples [N] just above it are more than those of upright walls."""
    counts = np.histogram(heights, level + ON_PLANE + 0.004 * np.arange(7))[0]
    return level + 0.004 * int((np.r_[counts[:3], 0] < 1.3 * counts[3:].mean() + 1).argmax())


def _top_of(hub: np.ndarray, heights: np.ndarray) -> float:
    """The height of a level plane that just clears the middle of a hub's samples [N, 3], among others."""
    low, high = box_around(hub)
    middle = hub[(np.abs(hub - (low + high) / 2) < 0.25 * (high - low))[:, ::2].all(axis=1)]
    middle = middle if len(middle) else hub
    columns = np.unique(voxel_of(middle[:, ::2], 32) @ (1, 32), return_inverse=True)[1]
    tops = np.full(columns.max() + 1, -np.inf)
    np.maximum.at(tops, columns, middle[:, 1])
    least, usual, high = np.quantile(tops, (0.2, 0.5, 0.8))
    is_flat = usual - least < ON_PLANE
    return _clear_of_fillets(usual, heights) if is_flat else float(min(high, usual + 0.02) + 0.002)


def with_feet(field: PartField) -> PartField:
    """Gives the slender stalks that a broad shape stands on to one part, if the grid gave that some of them.

    A model often takes a club chair's thin legs for more of its arms or its seat.
    """
    grid, hub = field.grid, field.labels[field.hub]
    layers, floor = (grid > 0).sum(axis=(0, 2)), box_of(grid > 0)[0, 1]
    top = floor + int((layers[floor:] > 0.25 * layers.max()).argmax())
    below, whole = (np.bincount(each.ravel(), minlength=grid.max() + 1) for each in (grid[:, :top], grid))
    feet = [label for label in field.labels if label != hub and below[label] > 0.6 * whole[label]]
    if (
        top - floor < 3
        or len(feet) != 1
        or not _is_slab(grid[:, top:] == hub)
        or below[1:].sum() == below[feet[0]]
    ):
        return field
    grid = grid.copy()
    grid[:, :top][grid[:, :top] > 0] = feet[0]
    return PartField(grid, like=field, odds=field.odds)


def _is_slab(mask: np.ndarray) -> bool:
    """Whether a part is broad and low, as a pole and a fuselage are not."""
    if not mask.any():
        return False
    width, height, depth = np.ptp(box_of(mask), axis=0)
    return bool(height <= max(width, depth) <= 2.5 * min(width, depth))


def _levelled(grid: np.ndarray, hub: int) -> tuple[np.ndarray, int]:
    """The grid with the hub in place of skirts and of what rises past it, up to its top, and that level."""
    heights = np.arange(1, len(grid) + 1)[:, None]
    tops = ((grid == hub) * heights).max(axis=1)
    level, floor = int(np.quantile(tops[tops > 0], 0.7)), box_of(grid > 0)[0, 1]
    levelled = grid.copy()
    if not _is_slab(grid == hub):
        return grid, level
    for label in np.setdiff1d(grid, (0, hub)):
        mask = grid == label
        box = box_of(mask)
        stands = box[0, 1] <= floor + 1 and np.median(np.nonzero(mask)[1]) < level
        beside = grid[:, : (box[0, 1] + box[1, 1]) // 2 + 2]
        is_skirt = _walls(mask) > 0.65 and np.isin(beside, (0, hub, label), invert=True).any()
        is_skirt |= box[1, 1] > floor + 4 and 2 * mask[:, floor].sum() < (grid[:, floor] > 0).sum()
        if box[1, 1] >= level + 2 + stands or (stands and is_skirt):
            levelled[:, :level][mask[:, :level]] = hub
    return levelled if _walls(levelled == hub) > 0.65 else grid, level


def _walls(mask: np.ndarray) -> float:
    """How much of its box a part fills, as seen from the front or the side, whichever is less."""
    sides = np.ptp(box_of(mask), axis=0)
    return min(mask.any(axis=axis).sum() / np.delete(sides, axis).prod() for axis in (0, 2))
