"""What the fitter knows of a shape. All of it is worked out from the parts' geometry, once, on demand."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.capping import Seams
from dc_tf.fitting.joints import POST
from dc_tf.fitting.part_field import centrality
from dc_tf.fitting.pieces import Piece, pieces_of
from dc_tf.fitting.sawing import parted
from dc_tf.fitting.skins import SPACING, Skin, some_of
from dc_tf.geometry.patches import Parts, Patch, bounds_of, join
from dc_tf.geometry.topology import bodies, weld

UP = np.array([0.0, 1.0, 0.0])
TALL = 0.7  # A part that is higher than this share of its breadth is no slab.
LINKS = ""  # The name of the part that `Anatomy.unlinked` adds.


class Anatomy:
    """Of named parts in the project's frame."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self._skins: dict[str, Skin] = {}
        self._open_skins: dict[str, Skin] = {}
        self._lids: dict[frozenset[str], Parts] = {}
        self._pieces: dict[frozenset[str], list[Piece]] = {}
        self._unlinked: dict[str, Anatomy] = {}

    @functools.cached_property
    def box(self) -> np.ndarray:
        return bounds_of([patch for patches in self.parts.values() for patch in patches])

    @property
    def floor(self) -> float:
        return float(self.box[0, 1])

    def skin(self, name: str) -> Skin:
        if name not in self._skins:
            lids = self.lids([name]).get(name)
            self._skins[name] = Skin.of([*self.parts[name], *lids]) if lids else self._open_skin(name)
        return self._skins[name]

    def lids(self, names: Sequence[str]) -> Parts:
        """By part, what closes these parts once the others are gone."""
        if (key := frozenset(names)) not in self._lids:
            self._lids[key] = self._seams.lids(names, lambda points: self._is_hidden(points, names))
        return self._lids[key]

    def succeeded_by(self, parts: Parts, unchanged: Sequence[str]) -> "Anatomy":
        """That of other parts, of which some are this shape's but for their lids and tenons."""
        new = Anatomy(parts)
        for name in set(unchanged) & set(parts):
            new._skins[name] = new._open_skins[name] = self.skin(name)
        return new

    def _is_hidden(self, points: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Which points lie against a part that is not one of these."""
        others = [self._open_skin(name) for name in self.parts if name not in names]
        return np.any([np.zeros(len(points)), *(skin.distances(points, 0.02) < 1 for skin in others)], axis=0)

    def _open_skin(self, name: str) -> Skin:
        if name not in self._open_skins:
            self._open_skins[name] = Skin.of(self.parts[name])
        return self._open_skins[name]

    def closed(self, names: Sequence[str]) -> dict[str, list[Patch]]:
        """These parts with their lids."""
        return {name: [*self.parts[name], *self.lids(names).get(name, ())] for name in names}

    def pieces(self, names: Sequence[str]) -> list[Piece]:
        """Of these parts, with the joints at which they meet the others."""
        if (key := frozenset(names)) not in self._pieces:
            others = {name: self.skin(name) for name in self.parts if name not in key}
            self._pieces[key] = pieces_of(
                {name: self.parts[name] for name in names}, self.lids(names), others
            )
        return self._pieces[key]

    @functools.cached_property
    def touching(self) -> np.ndarray:
        """bool [K, K], in the order of `parts`."""
        skins = [self.skin(name) for name in self.parts]
        near = np.eye(len(skins), dtype=bool)
        for i, skin in enumerate(skins):
            for j, other in enumerate(skins[:i]):
                distances = other.tree.query(some_of(skin.points, 2500), distance_upper_bound=2 * SPACING)[0]
                near[i, j] = near[j, i] = np.isfinite(distances).any()
        return near

    @functools.cached_property
    def centrality(self) -> dict[str, float]:
        """How far each part falls short of the one that is most like a hub."""
        skins = [self.skin(name) for name in self.parts]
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
        return np.where(np.abs(most - skin.box) > 0.015 + 0.02 * np.ptp(skin.box, axis=0), most, skin.box)

    def faces_of(self, name: str) -> tuple[float, float]:
        """The heights of a part's underside and top. A flat one, such as a seat, is measured mid-way."""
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
        """Whether these parts alone reach the floor, and lie mostly below the hub's top."""
        heights = np.concatenate([self.skin(name).points[:, 1] for name in names])
        lowest = {name: self.skin(name).box[0, 1] for name in self.parts}
        others = min((low for name, low in lowest.items() if name not in names), default=np.inf)
        beneath = (
            np.quantile(heights, 0.65) < self.level(hub) and np.median(heights) < self.bulk(hub)[:, 1].mean()
        )
        return bool(hub not in names and min(lowest[name] for name in names) < others - 0.004 and beneath)

    def is_symmetric(self, names: Sequence[str], middle: float, axis: int = 0) -> bool:
        """Whether these parts are their own mirror image, about a plane across an axis."""
        points = np.concatenate([self.skin(name).points for name in names])
        mirrored = some_of(points, 400).copy()
        mirrored[:, axis] = 2 * middle - mirrored[:, axis]
        tree = spatial.KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
        return bool(np.isfinite(tree.query(mirrored, distance_upper_bound=1.3 * SPACING)[0]).mean() > 0.93)

    def unlinked(self, hub: str) -> "Anatomy":
        """With the hub's links as a part of their own: the lengths of post that join two other parts."""
        if hub not in self._unlinked:
            rest, links = parted(self.parts[hub], self._links(hub))
            self._unlinked[hub] = Anatomy({**self.parts, hub: rest, LINKS: links}) if links and rest else self
        return self._unlinked[hub]

    def _links(self, hub: str) -> np.ndarray:
        """bool [F], over the hub's triangles."""
        vertices, faces = join(self.parts[hub])
        others = [join(patches)[0] for name, patches in self.parts.items() if name != hub]
        if not len(faces) or len(others) < 2 or not self.lids([hub]):
            return np.zeros(len(faces), bool)
        sites, *theirs = np.split(
            weld(np.concatenate([vertices, *others])), np.cumsum([len(v) for v in (vertices, *others)])[:-1]
        )
        body = bodies(vertices, faces)
        joined = np.sum(
            [np.bincount(body, np.isin(sites, some)[faces].any(axis=1)) > 0 for some in theirs], axis=0
        )
        small = [
            each
            for each in np.flatnonzero(joined > 1)[:64]
            if np.ptp(vertices[faces[body == each].ravel()], axis=0)[::2].max() < 1.5 * POST
        ]
        return np.isin(body, small)

    @functools.cached_property
    def _seams(self) -> Seams:
        return Seams(self.parts)


def hub_of(shapes: Sequence[Anatomy]) -> str:
    """The first shape's hub. The others are of its kind, and have a say."""
    return max(shapes[0].parts, key=lambda name: sum(shape.centrality.get(name, -1.0) for shape in shapes))
