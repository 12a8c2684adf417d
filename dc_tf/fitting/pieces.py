"""Pieces, such as one leg of four. Each moves by itself."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.capping import Seams
from dc_tf.fitting.joints import Joint, find_joints
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sawing import by_vertex, parted, sawn, share_of, sliced
from dc_tf.fitting.skins import SPACING, Skin
from dc_tf.fitting.stretching import Stretch
from dc_tf.geometry.patches import Parts, Patch, all_patches, apply, bounds_of, box_around, join
from dc_tf.geometry.topology import components_of, shells

Move = Callable[[np.ndarray], np.ndarray]

_MOST_PIECES = 24
_OFFCUT = 0.04  # Of the largest island.


@dataclasses.dataclass(frozen=True, eq=False)
class Piece:
    """Surfaces that touch each other."""

    parts: Parts
    joints: Sequence[Joint]

    @property
    def patches(self) -> list[Patch]:
        return [patch for patches in self.parts.values() for patch in patches]

    @functools.cached_property
    def box(self) -> np.ndarray:
        return bounds_of(self.patches)

    @functools.cached_property
    def skin(self) -> Skin:
        return Skin.of(self.patches)

    def moved(self, move: Move) -> "Piece":
        """Under a map of points that turns no surface much."""

        def each(patches: Sequence[Patch]) -> list[Patch]:
            if isinstance(move, Stretch):
                return move.applied(patches)
            return [dataclasses.replace(patch, vertices=move(patch.vertices)) for patch in patches]

        joints = [
            dataclasses.replace(j, points=move(j.points), lid=move(j.lid.reshape(-1, 3)).reshape(-1, 3, 3))
            for j in self.joints
        ]
        return Piece({name: each(patches) for name, patches in self.parts.items()}, joints)

    def bent(self, move: Move, finely: bool, axis: int = 0, slices: int = 12) -> "Piece":
        """As `moved`. With `finely`, long triangles are first sliced across an axis, to let them curve."""
        width = np.ptp(self.box[:, axis]) / slices
        planes = [Plane(np.eye(3)[axis], self.box[0, axis] + i * width) for i in range(1, slices)]

        def fine(patch: Patch) -> Patch:
            if patch.faces is None or np.ptp(patch.vertices[patch.faces, axis], axis=1).max() < 1.5 * width:
                return patch
            return sliced(patch, planes, patch.vertices)[0]

        return (self.with_each(fine) if finely else self).moved(move)

    def turned(self, rotation: np.ndarray, centre: np.ndarray) -> "Piece":
        transform = np.c_[rotation, centre - rotation @ centre]
        joints = [
            Joint(apply(transform, j.points), j.partners, rotation @ j.direction, apply(transform, j.lid))
            for j in self.joints
        ]
        return Piece(self.with_each(lambda patch: patch.moved(transform)).parts, joints)

    def shifted(self, shift: np.ndarray) -> "Piece":
        return self.moved(lambda points: points + shift)

    def with_each(self, change: Callable[[Patch], Patch]) -> "Piece":
        """With every patch changed, and its joints where they were."""
        return Piece({name: list(map(change, some)) for name, some in self.parts.items()}, self.joints)

    def extended(self, extension: tuple[str, Patch] | None) -> "Piece":
        """With one more patch of a part, if there is one."""
        if not extension:
            return self
        name, patch = extension
        return Piece({**self.parts, name: [*self.parts[name], patch]}, self.joints)

    def without(self, triangles: np.ndarray) -> "Piece":
        """Less some [F] of all its patches' triangles in turn."""
        ends = np.cumsum([len(join(patches)[1]) for patches in self.parts.values()])
        each = zip(self.parts.items(), np.split(triangles, ends), strict=False)
        parts = {name: parted(patches, own)[0] for (name, patches), own in each}
        return Piece({name: patches for name, patches in parts.items() if patches}, self.joints)

    def behind(self, *planes: Plane) -> "Piece | None":
        """What lies behind all the planes, closed where it was sawn."""
        parts, joints = self.parts, self.joints
        for plane in planes:
            halves = {name: sawn(patches, plane) for name, patches in parts.items()}
            parts = {
                name: kept
                + (Seams({"kept": kept, "waste": waste}).lids(["kept"]).get("kept", []) if waste else [])
                for name, (kept, waste) in halves.items()
                if kept
            }
            joints = [joint.select(~plane.is_beyond(joint.points)) for joint in joints]
            joints = [
                dataclasses.replace(j, lid=j.lid[:0]) if plane.is_beyond(j.lid.reshape(-1, 3)).any() else j
                for j in joints
            ]
        return Piece(parts, [joint for joint in joints if len(joint.points)]) if parts else None

    def islands(self) -> list["Piece"]:
        """What it has fallen into since it was sawn or pared, less any offcuts."""
        of_vertex, of_point = _islands(*join(self.patches), self.skin)
        if len(sizes := np.bincount(of_point)) == 1:
            return [self]
        homes = [of_point[self.skin.tree.query(joint.points[0])[1]] for joint in self.joints]
        pieces = []
        for island in np.flatnonzero(sizes > _OFFCUT * sizes.max())[:_MOST_PIECES]:
            joints = [joint for joint, home in zip(self.joints, homes, strict=True) if home == island]
            pieces.append(Piece(_share(self.parts, of_vertex == island), joints))
        return pieces

    def trimmed(self, plane: Plane) -> "Piece":
        """`behind`, or all of it if nothing would remain."""
        return self.behind(plane) or self


def box_of(pieces: Sequence[Piece]) -> np.ndarray:
    return box_around(np.concatenate([piece.box for piece in pieces]))


def pieces_of(parts: Parts, lids: Parts, others: Mapping[str, Skin]) -> list[Piece]:
    """Some parts of a shape, with their lids, as pieces. One with no joint goes with the nearest."""
    closed = {name: [*parts[name], *lids.get(name, ())] for name in parts}
    patches = all_patches(closed)
    vertices, faces = join(patches)
    skin = Skin.of(patches)
    points, (of_vertex, of_point) = skin.points, _islands(vertices, faces, skin)

    rims = [patch for some in lids.values() for patch in some]
    joints = find_joints(skin, of_point, others, Skin.of(rims) if rims else None)
    sizes = np.bincount(of_point)
    held = sorted(joints, key=lambda island: -sizes[island])[:_MOST_PIECES] or [int(sizes.argmax())]
    owner = np.full(of_vertex.max() + 1, -1)
    owner[held] = held
    if (owner[of_vertex] < 0).any():
        somewhere, firm = np.zeros((len(owner), 3)), np.isin(of_point, held)
        somewhere[of_vertex] = vertices
        nearest = of_point[firm][spatial.KDTree(points[firm]).query(somewhere)[1]]
        owner = np.where(owner < 0, nearest, owner)

    shares = {island: _share(closed, owner[of_vertex] == island) for island in held}
    return [Piece(own, joints.get(island, [])) for island, own in shares.items() if own]


def _share(parts: Parts, chosen: np.ndarray) -> Parts:
    """The triangles and points on the `chosen` [V] of all the patches' vertices in turn."""
    masks = iter(by_vertex(all_patches(parts), chosen))
    shares = {
        name: [each for patch in some for each in share_of(patch, next(masks))]
        for name, some in parts.items()
    }
    return {name: patches for name, patches in shares.items() if patches}


def _islands(vertices: np.ndarray, faces: np.ndarray, skin: Skin) -> tuple[np.ndarray, np.ndarray]:
    """The island of each vertex and each sample: shells that come near each other are one."""
    shell, in_cloud = shells(vertices, faces), skin.owners >= len(faces)
    of_point = np.empty(len(in_cloud), np.intp)
    of_point[~in_cloud] = shell[faces[skin.owners[~in_cloud], 0]]
    if in_cloud.any():
        of_point[in_cloud] = shell[spatial.KDTree(vertices).query(skin.points[in_cloud])[1]]
    pairs = [np.empty((0, 2), np.intp)]
    if shell.any():
        pairs.append(
            of_point[skin.tree.query_pairs(0.045 if in_cloud.any() else 1.3 * SPACING, output_type="ndarray")]
        )
        unsampled = np.flatnonzero(np.bincount(of_point, minlength=shell.max() + 1) == 0)
        somewhere = np.empty(shell.max() + 1, np.intp)
        somewhere[shell] = np.arange(len(shell))
        pairs.append(np.c_[unsampled, of_point[skin.tree.query(vertices[somewhere[unsampled]])[1]]])
    found = components_of(np.concatenate(pairs), shell.max() + 1)
    return found[shell], found[of_point]
