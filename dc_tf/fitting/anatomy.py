"""What the fitter knows of a shape. All of it is worked out from the parts' geometry, once, on demand."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.capping import Seams
from dc_tf.fitting.hardware import without_hardware
from dc_tf.fitting.joints import POST
from dc_tf.fitting.lips import without_lips
from dc_tf.fitting.paring import (
    pared,
    without_mechanism,
    without_specks,
    without_undercarriage,
)
from dc_tf.fitting.part_field import centrality
from dc_tf.fitting.pieces import Piece, pieces_of
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.skins import SPACING, Skin, some_of
from dc_tf.fitting.squaring import squared
from dc_tf.geometry.patches import Parts, Patch, bounds_of, box_around, norm

UP = np.array([0.0, 1.0, 0.0])
TALL = 0.7  # A part that is higher than this share of its breadth is no slab.
_FLAT = 0.5  # One that is thicker than this share is not pared.
_SCRAP = 0.03  # Of the hub's largest piece.


class Anatomy:
    """Of named parts in the project's frame."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self._sources: dict[str, Anatomy] = {}  # Which know these parts already.
        self._is_closed = False
        self._skins: dict[str, Skin] = {}
        self._open_skins: dict[str, Skin] = {}
        self._lids: dict[frozenset[str], Parts] = {}
        self._pieces: dict[frozenset[str], list[Piece]] = {}
        self._faces: dict[str, tuple[float, float]] = {}
        self._reliefs: dict[tuple[str, int], Relief] = {}
        self._given: dict[tuple[frozenset[str], str], list[Piece]] = {}
        self._given_reliefs: dict[tuple[frozenset[str], str], Relief] = {}
        self.variants: dict[tuple[str, ...], Anatomy] = {}  # Those that `linking` has made of it.

    @functools.cached_property
    def box(self) -> np.ndarray:
        return bounds_of([patch for patches in self.parts.values() for patch in patches])

    @property
    def floor(self) -> float:
        return float(self.box[0, 1])

    def skin(self, name: str) -> Skin:
        if name in self._sources:
            return self._sources[name].skin(name)
        if name not in self._skins:
            lids = self.lids([name]).get(name)
            self._skins[name] = Skin.of([*self.parts[name], *lids]) if lids else self._open_skin(name)
        return self._skins[name]

    def lids(self, names: Sequence[str]) -> Parts:
        """By part, what closes these parts once the others are gone."""
        if self._is_closed:
            return {}
        if (key := frozenset(names)) not in self._lids:
            self._lids[key] = self._seams.lids(names, lambda points: self._is_hidden(points, names))
        return self._lids[key]

    def succeeded_by(self, parts: Parts, unchanged: Sequence[str]) -> "Anatomy":
        """That of the next step in a mix, where all that is to part has its lids.

        Some parts are this shape's but for their lids and tenons, and keep the joints that they had.
        """
        new = Anatomy(parts)
        new._sources = {name: self._sources.get(name, self) for name in unchanged if name in parts}
        new._is_closed = True
        return new

    def _is_hidden(self, points: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Which points lie against a part that is not one of these."""
        others = [self._open_skin(name) for name in self.parts if name not in names]
        return np.any([np.zeros(len(points)), *(skin.distances(points, 0.02) < 1 for skin in others)], axis=0)

    def _open_skin(self, name: str) -> Skin:
        if name in self._sources:
            return self._sources[name].skin(name)
        if name not in self._open_skins:
            self._open_skins[name] = Skin.of(self.parts[name])
        return self._open_skins[name]

    def closed(self, names: Sequence[str]) -> dict[str, list[Patch]]:
        """These parts with their lids."""
        return {name: [*self.parts[name], *self.lids(names).get(name, ())] for name in names}

    def pieces(self, names: Sequence[str]) -> list[Piece]:
        """Of these parts, with the joints at which they meet the others."""
        if len(names) == 1 and names[0] in self._sources:
            return self._sources[names[0]].pieces(names)
        if (key := frozenset(names)) not in self._pieces:
            others = {name: self.skin(name) for name in self.parts if name not in key}
            self._pieces[key] = pieces_of(
                {name: self.parts[name] for name in names}, self.lids(names), others
            )
        return self._pieces[key]

    def given(self, names: Sequence[str], hub: str) -> list[Piece]:
        """`pieces`, pared of what held the hub's neighbours, or for another part its lesser ones."""
        if (key := (frozenset(names), hub)) not in self._given:
            pieces = self.pieces(names)
            if list(names) == [hub] and len(pieces) > 1:  # Such as levers, whose mechanism stays behind.
                pieces = [p for p in pieces if p.skin.area > _SCRAP * max(each.skin.area for each in pieces)]
            self._given[key] = [self._pared(p, names[0], hub) for p in pieces] if len(names) == 1 else pieces
        return self._given[key]

    def _pared(self, piece: Piece, name: str, hub: str) -> Piece:
        if name != hub and hub in self.parts and self.is_slab(hub):
            piece = squared(piece, hub, self.bearers([name], hub))
            if not self.stands_on([name], hub):
                piece = without_hardware(piece, [j for j in piece.joints if j.share_with([hub]) < 0.2])
        elif name == hub and self.skin(hub).box[0, 1] > self.floor + 0.05:
            piece = without_hardware(piece, piece.joints, 0.003)
        sizes = np.ptp(piece.box, axis=0)
        axis = 1 if name == hub else int(sizes.argmin())
        if sizes[axis] >= _FLAT * np.delete(sizes, axis).min() and not (name == hub and self.is_slab(hub)):
            return piece
        if name == hub:
            slab = without_lips(without_undercarriage(piece, self.relief(hub)), self.relief(hub))
            slab = without_mechanism(slab)
            slab = pared(slab, slab.joints, axis)
            return piece if slab is piece else without_specks(slab)
        bearers = self.bearers([name], hub)
        spare = [j for j in piece.joints if j.share_with(bearers) < 0.2 and not j.is_foot]
        return pared(piece, [j for j in spare if not j.is_cut or j.width < 1.5 * POST], axis)

    def given_relief(self, names: Sequence[str], hub: str) -> Relief:
        """The hub's, as it is `given` with these parts."""
        if (key := (frozenset(names), hub)) not in self._given_reliefs:
            patches = [patch for piece in self.given(names, hub) for patch in piece.parts.get(hub, ())]
            self._given_reliefs[key] = Relief(Skin.of(patches)) if patches else self.relief(hub)
        return self._given_reliefs[key]

    def bearers(self, names: Sequence[str], hub: str) -> list[str]:
        """The parts that may hold these up: the hub, and any that is larger, or of two on the hub taller."""
        area, top = sum(self.skin(n).area for n in names), max(self.skin(n).box[1, 1] for n in names)
        found = [hub]
        for name in set(self.parts) - {hub, *names}:
            skin = self.skin(name)
            rises = hub in self.parts and min(top, skin.box[1, 1]) > self.skin(hub).box[1, 1] + 0.03
            is_clear = rises and abs(skin.box[1, 1] - top) > 0.05 and 0.3 < skin.area / (area + 1e-20) < 3
            found += [name] if (skin.box[1, 1] > top if is_clear else skin.area > area) else []
        return sorted(found)

    def relief(self, name: str, axis: int = 1) -> Relief:
        if name in self._sources:
            return self._sources[name].relief(name, axis)
        if (name, axis) not in self._reliefs:
            self._reliefs[name, axis] = Relief(self.skin(name), axis)
        return self._reliefs[name, axis]

    def is_slab(self, name: str) -> bool:
        """Whether a part is broad and low, as a seat is and a pole, a car's body or a cup is not."""
        box = self.skin(name).box
        width, height, depth = np.ptp(box, axis=0)
        if height >= (0.85 if depth < 1.7 * width else 0.45) * min(width, depth):
            return False
        relief = self.relief(name)
        is_cup = (
            height > 0.6 * min(width, depth)
            and np.median(relief.top[relief.filled]) < box[0, 1] + 0.3 * height
        )
        return bool(not is_cup and relief.filled.sum() * relief.pitch**2 > 0.5 * width * depth)

    @functools.cached_property
    def touching(self) -> np.ndarray:
        """bool [K, K], in the order of `parts`."""
        skins = [self._open_skin(name) for name in self.parts]
        near = np.eye(len(skins), dtype=bool)
        for i, skin in enumerate(skins):
            for j, other in enumerate(skins[:i]):
                distances = other.tree.query(some_of(skin.points, 2500), distance_upper_bound=2 * SPACING)[0]
                near[i, j] = near[j, i] = np.isfinite(distances).any()
        return near

    @functools.cached_property
    def centrality(self) -> dict[str, float]:
        """How far each part falls short of the one that is most like a hub."""
        skins = [self._open_skin(name) for name in self.parts]
        scores = centrality(
            self.touching, [skin.points for skin in skins], np.array([skin.area for skin in skins])
        )
        return dict(zip(self.parts, (scores - scores.max()).tolist(), strict=True))

    @property
    def hub(self) -> str:
        """The part that holds the others together."""
        return hub_of([self])

    def bulk(self, name: str) -> np.ndarray:
        """A part's box, less anything thin that juts out of it."""
        skin = self.skin(name)
        most = np.quantile(skin.points, (0.015, 0.985), axis=0)
        box = np.where(np.abs(most - skin.box) > 0.015 + 0.02 * np.ptp(skin.box, axis=0), most, skin.box)
        if self.is_slab(name):
            box[:, ::2] = self.relief(name).span
        return box

    def faces_of(self, name: str) -> tuple[float, float]:
        """The heights of a part's underside and top. A flat one, such as a seat, is measured mid-way."""
        if name in self._sources:
            return self._sources[name].faces_of(name)
        if name not in self._faces:
            self._faces[name] = self._measured(name)
        return self._faces[name]

    def _measured(self, name: str) -> tuple[float, float]:
        skin = self.skin(name)
        (width, height, depth), (bottom, top) = np.ptp(skin.box, axis=0), skin.box[:, 1]
        x, z = np.meshgrid(np.linspace(0.29, 0.71, 5), np.linspace(0.35, 0.75, 5))
        origins = skin.box[0] + np.c_[x.ravel() * width, np.full(x.size, -0.01), z.ravel() * depth]
        ups = skin.cast(origins, UP, height + 0.02) - 0.01
        downs = skin.cast(origins + (height + 0.02) * UP, -UP, height + 0.02) - 0.01
        hit = np.isfinite(ups + downs)
        if (
            height > TALL * max(width, depth)
            or not hit.any()
            or np.median(downs[hit]) > 0.4 * max(width, depth)
        ):
            return float(bottom), float(top)
        return float(bottom + np.median(ups[hit])), float(top - np.median(downs[hit]))

    def level(self, name: str) -> float:
        return self.faces_of(name)[1]

    def stands_on(self, names: Sequence[str], hub: str) -> bool:
        """Whether these parts alone reach the floor, and lie mostly below the hub's top, about its middle."""
        points, own = np.concatenate([self.skin(name).points for name in names]), self.skin(hub).box
        lowest = {name: self.skin(name).box[0, 1] for name in self.parts}
        others = min((low for name, low in lowest.items() if name not in names), default=np.inf)
        if hub in names or min(lowest[name] for name in names) > others - 0.004:
            return False
        heights, box, middle = points[:, 1], box_around(points), own.mean(axis=0)
        is_aside = (
            norm((middle - middle.clip(*box))[::2]) > 0.1 * np.ptp(own, axis=0).max()
        )  # As a pistol's grip.
        are_wings = np.ptp(box[:, 0]) > 2 * np.ptp(own[:, 0]) and np.quantile(heights, 0.7) > own[0, 1]
        beneath = (
            np.quantile(heights, 0.6) < self.level(hub) and np.median(heights) < self.bulk(hub)[:, 1].mean()
        )
        return bool(beneath and not is_aside and not are_wings)

    def is_symmetric(self, names: Sequence[str], middle: float, axis: int = 0) -> bool:
        """Whether these parts are their own mirror image, about a plane across an axis."""
        points = np.concatenate([self.skin(name).points for name in names])
        mirrored = some_of(points, 400).copy()
        mirrored[:, axis] = 2 * middle - mirrored[:, axis]
        tree = spatial.KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
        return bool(np.isfinite(tree.query(mirrored, distance_upper_bound=1.3 * SPACING)[0]).mean() > 0.93)

    @functools.cached_property
    def _seams(self) -> Seams:
        return Seams(self.parts)


def hub_of(shapes: Sequence[Anatomy]) -> str:
    """The first shape's hub. The others are of its kind, and have a say."""
    return max(shapes[0].parts, key=lambda name: sum(shape.centrality.get(name, -1.5) for shape in shapes))
