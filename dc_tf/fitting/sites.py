"""A site: the place in a host that a donor's part is to fill, and the ways to bring a part there."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from dc_tf.fitting.anatomy import Anatomy
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.skins import Skin
from dc_tf.fitting.stretching import Grain, Stretch, is_round
from dc_tf.geometry.patches import box_around, norm

LINKS = ""  # The name of the part that `linking.unlinked` adds.
_REACH = 0.14  # A joint goes no further than this to a socket.


@dataclasses.dataclass(frozen=True, eq=False)
class Site:
    host: Anatomy
    donor: Anatomy
    names: tuple[str, ...]  # The parts that the donor gives.
    kept: tuple[str, ...]  # The host's parts that they must meet.
    hub: str  # The host's.
    remarks: list[str] = dataclasses.field(default_factory=list)  # What has been done to the donor,
    scales: list[float] = dataclasses.field(default_factory=list)  # the scales that it has been given,
    growths: np.ndarray = dataclasses.field(default_factory=lambda: np.ones(3))  # and each axis's stretch.

    @property
    def donor_hub(self) -> str:
        return self.hub if self.hub in self.donor.parts else self.donor.hub

    @property
    def given(self) -> list[Piece]:
        return self.donor.given(self.names, self.donor_hub)

    @functools.cached_property
    def old(self) -> list[Piece]:
        """The host's own pieces, which leave."""
        names = [name for name in self.names if name in self.host.parts]
        return self.host.pieces(names) if names else []

    @property
    def bore_the_host(self) -> bool:
        """Whether the old pieces were all that it stood on."""
        names = [name for name in self.names if name in self.host.parts]
        lowest = min(self.host.skin(name).box[0, 1] for name in self.host.parts if name not in names)
        clearance = 0.02 if self.reliefs and box_of(self.given)[0, 1] < self.donor.floor + 0.01 else 0.1
        return bool(names) and lowest > self.host.floor + clearance and self.host.stands_on(names, self.hub)

    @property
    def hub_stood(self) -> bool:
        """Whether the host's hub was itself on the floor, or nothing that stays is."""
        lowest = self.host.skin(self.hub).box[0, 1] if self.hub in self.host.parts else np.inf
        return lowest < self.host.floor + 1e-3 or all(
            s.box[0, 1] > self.host.floor + 0.01 for s in self.targets
        )

    @functools.cached_property
    def sockets(self) -> list[Joint]:
        return joints_of(self.old)

    @property
    def has_ledge(self) -> bool:
        """Whether the old pieces were walls, and were sawn from the top of the hub."""
        return any(j.is_cut and j.width > 2 * POST and j.direction[1] < -0.7 for j in self.sockets)

    @functools.cached_property
    def neighbours(self) -> list[tuple[str, Piece, list[Joint]]]:
        """Each kept piece that met the old ones, but the hub's: its part, itself, and the joints there."""
        found, box = [], box_of(self.old) if self.old else np.full((2, 3), np.inf)
        for name in self.kept:
            own = self.host.skin(name).box
            is_near = (own[0] < box[1] + 0.03).all() and (own[1] > box[0] - 0.03).all()
            for piece in self.host.pieces([name]) if name != self.hub and is_near else ():
                joints = [joint for joint in piece.joints if joint.share_with(self.names) > 0.3]
                if (
                    name == LINKS and not joints
                ):  # Most of a short link's joint is with the posts at its ends.
                    met = (joint.select(np.isin(joint.partners, self.names)) for joint in piece.joints)
                    joints = [joint for joint in met if len(joint.points)]
                if joints:
                    found.append((name, piece, joints))
        return found

    @functools.cached_property
    def targets(self) -> list[Skin]:
        return [self.host.skin(name) for name in self.kept]

    @functools.cached_property
    def hubs(self) -> tuple[np.ndarray, np.ndarray]:
        """The boxes of the donor's hub and the host's."""
        return self.donor.bulk(self.donor_hub), self.host.bulk(self.hub)

    @functools.cached_property
    def levels(self) -> tuple[float, float]:
        """The heights of their tops."""
        return self.donor.level(self.donor_hub), self.host.level(self.hub)

    @functools.cached_property
    def reliefs(self) -> tuple[Relief, Relief] | None:
        """Theirs, if one is a slab and the other is at least not upright, as a deck chair's sling is."""
        sizes = np.ptp(self.hubs, axis=1)
        is_low = (sizes[:, 1] < 1.3 * sizes[:, ::2].min(axis=1)).all()
        slabs = self.donor.is_slab(self.donor_hub), self.host.is_slab(self.hub)
        if all(slabs) or (any(slabs) and is_low):
            return self.donor.relief(self.donor_hub), self.host.relief(self.hub)
        return None

    @property
    def middle(self) -> float:
        return float(self.hubs[1][:, 0].mean())

    @functools.cached_property
    def is_symmetric(self) -> bool:
        mine = self.donor.is_symmetric(self.names, float(self.hubs[0][:, 0].mean()))
        return mine and self.host.is_symmetric([self.hub], self.middle)

    @functools.cached_property
    def is_pair(self) -> bool:
        """Whether the given pieces have nothing in the middle above their hub, as arms have not."""
        points, hub = np.concatenate([piece.skin.points for piece in self.given]), self.hubs[0][:, 0]
        out = np.abs(points[points[:, 1] > self.levels[0] + 0.02, 0] - hub.mean())
        return bool((out < 0.1 * np.ptp(hub)).sum() < 0.05 * len(out))

    @functools.cached_property
    def rings(self) -> tuple[Joint, Joint] | None:
        """The donor's joint and the host's socket, if each has just one and it is round or small."""
        pair = [*joints_of(self.given), *self.sockets]
        if len(pair) == 2 and self.sockets and len(self.sockets) == 1:
            mine, theirs = pair
            if all(joint.width < POST or is_ring(joint) for joint in pair):
                return mine, theirs
        return None

    @functools.cached_property
    def scale(self) -> float:
        """The ratio of what the part attached to: of two rims, or else of the hubs' breadth and height."""
        if self.rings and all(
            joint.width > 0.4 * np.ptp(box_of(pieces), axis=0)[::2].max()
            for joint, pieces in zip(self.rings, (self.given, self.old), strict=True)
        ):
            return float(np.clip((self.rings[1].width + 1e-3) / (self.rings[0].width + 1e-3), 0.2, 5))
        sizes = np.ptp(self.hubs, axis=1)
        sizes[:, 1] = np.subtract(self.levels, (self.donor.floor, self.host.floor))
        mine, theirs = sizes.clip(0.01)
        return float(np.exp(np.average(np.log(theirs / mine), weights=np.sqrt(mine * theirs))))

    def scaled(self, scale: float, start: np.ndarray, end: np.ndarray) -> list[Piece]:
        """The given pieces, scaled equally, with the point `start` at `end`."""
        self.scales.append(scale)
        return [piece.moved(lambda points: (points - start) * scale + end) for piece in self.given]

    def spread(
        self, pieces: list[Piece], axis: int, before: np.ndarray, after: np.ndarray, evenly: bool = False
    ) -> list[Piece]:
        """The pieces with one span along an axis made another. What is round from above only moves.

        Args:
          evenly: If they are curved, all of them gives alike, so that arches stay fair and spindles regular.
        """
        growth = (after[1] - after[0]) / max(before[1] - before[0], 1e-6)
        is_rigid = len(pieces) == 1 and axis != 1 and is_round(pieces[0].skin.points, 1)
        if is_rigid or abs(growth - 1) < 0.005:
            return [piece.shifted(np.eye(3)[axis] * (np.mean(after) - np.mean(before))) for piece in pieces]
        grain = self.grain(pieces, axis, before)
        self.remark(axis, growth)
        if evenly and growth > 0 and not grain.hides(growth):
            ends = box_of(pieces)[:, axis]
            stretch = Stretch(axis, ends, after[0] + (ends - before[0]) * growth)
        else:
            stretch = grain.onto(after[0], after[1], in_one_piece=len(pieces) == 1)
        return [piece.moved(stretch) for piece in pieces]

    def grain(self, pieces: list[Piece], axis: int, span: np.ndarray) -> Grain:
        patches = [patch for piece in pieces for patch in piece.patches]
        return Grain(patches, axis, span[0], span[1], mirrored=axis == 0 and self.is_symmetric)

    def remark(self, axis: int, growth: float) -> None:
        self.growths[axis] *= growth

    def changes(self) -> list[str]:
        """All that has been done to the donor but for its scale, a few words each."""
        words = (("narrower", "wider"), ("shorter", "taller"), ("shallower", "deeper"))
        grown = [
            f"{abs(growth - 1):.0%} {pair[int(growth > 1)]}"
            for growth, pair in zip(self.growths, words, strict=True)
            if abs(growth - 1) >= 0.02
        ]
        is_pared = self.given != self.donor.pieces(self.names)
        return ["stubs pared off"] * is_pared + grown + list(dict.fromkeys(self.remarks))

    def socket_for(
        self, joint: Joint, rivals: Sequence[Joint], axes: Sequence[int] = (0, 1, 2)
    ) -> Joint | None:
        """The socket that is like a joint, near it along these axes, and nearer to no other."""

        def distance(a: Joint, b: Joint) -> float:
            return float(norm((a.centre - b.centre)[list(axes)]))

        alike = [
            socket
            for socket in self.sockets
            if (socket.width < POST) == (joint.width < POST)
            and socket.direction @ joint.direction > -0.1
            and distance(socket, joint) < _REACH * (1.7 if socket.is_cut and len(rivals) > 2 else 1)
        ]
        socket = min(alike, key=lambda socket: distance(socket, joint), default=None)
        return socket if socket and min(rivals, key=lambda rival: distance(socket, rival)) is joint else None

    def mirrored(self, places: np.ndarray) -> np.ndarray:
        return places * (-1, 1, 1) + (2 * self.middle, 0, 0)

    def evened(self, places: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Offsets [J, 3] of places [J, 3], made each other's mirror image if both shapes are symmetric."""
        if not self.is_symmetric or not len(places):
            return offsets
        distances = norm(places[:, None] - self.mirrored(places))
        twins = offsets[distances.argmin(axis=1)] * (-1, 1, 1)
        return np.where(distances.min(axis=1, keepdims=True) < 0.04, (offsets + twins) / 2, offsets)


def joints_of(pieces: Sequence[Piece]) -> list[Joint]:
    return [joint for piece in pieces for joint in piece.joints]


def span_of(joints: Sequence[Joint]) -> np.ndarray:
    return box_around(np.concatenate([joint.box for joint in joints]))


def is_ring(joint: Joint) -> bool:
    return is_round(joint.points, 1)


class Lean:
    """The gentlest field of shifts that gives each of a piece's joints its own.

    It is linear along each axis on which the joints are far apart, so straight rails stay straight, and
    constant past the outermost joints.
    """

    def __init__(self, places: np.ndarray, offsets: np.ndarray) -> None:
        self.box = box_around(places)
        self.axes = np.flatnonzero(np.ptp(self.box, axis=0) > POST)
        terms = self._terms(places)
        ridge = np.diag([1e-9] + [0.004] * (terms.shape[1] - 1))
        self.weights = np.linalg.solve(terms.T @ terms + ridge * len(places), terms.T @ offsets)

    def move(self, points: np.ndarray) -> np.ndarray:
        return points + self(points)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.einsum("nt,ta->na", self._terms(points), self.weights)

    def _terms(self, points: np.ndarray) -> np.ndarray:
        low, high = self.box[:, self.axes]
        along = (2 * (points[:, self.axes] - low) / (high - low) - 1).clip(-1, 1)
        # Left and right may lean opposite ways.
        paired = along[:, :1] * along[:, 1:] if 0 in self.axes else along[:, :0]
        return np.c_[np.ones(len(points)), along, paired]
