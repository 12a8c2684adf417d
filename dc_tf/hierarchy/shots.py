"""What the `tree-photo` preset learns from: staged pictures as the backbone sees them, and the truth of each.

The backbone is frozen and dear, so each picture passes through it once. Its features are cut to their
principal components, rounded to bytes and kept in a folder, a reel of a few hundred pictures to a file.
"""

import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from dc_tf import outputs
from dc_tf.config import Batch
from dc_tf.datasets.augment import augment
from dc_tf.datasets.plans import progress
from dc_tf.datasets.solids import Solid, Solids
from dc_tf.geometry import chairs
from dc_tf.geometry.voxelising import coarsen
from dc_tf.hierarchy.backbone import PATCH, Backbone
from dc_tf.hierarchy.crops import COMPONENTS, PIXELS, detail_of
from dc_tf.render import staging, studio

UNIT = 28  # A component's spread, in the bytes that keep it.
FIRST_SHARE = 0.52  # Of the shapes that are drawn are of the first category, where there are several.
_RESOLUTION = 32
_REEL, _VIEWS = 192, 2  # About so many shapes, and so many views of each.
_AT_ONCE = 16
_BARE_SHARE = 0.2  # Of the shapes are drawn as on a modeller's screen.
_VARIED_SHARE = 0.1  # Of the first category's shapes are stretched and bent.


def shares_of(categories: Sequence[Solids]) -> np.ndarray:
    """How often each category is drawn. A small one gets more than its due, or it would not be learned."""
    sizes = np.array([len(data.splits["train"]) for data in categories]) ** 0.6
    first = max(FIRST_SHARE, sizes[0] / sizes.sum())
    return np.r_[first, (1 - first) * sizes[1:] / max(sizes[1:].sum(), 1)]


class Shots:
    """Makes the reels of one run, or reads those that it has made."""

    def __init__(
        self,
        data: Solids,
        scenery: staging.Scenery,
        backbone: Callable[[], Backbone],
        folder: Path,
        size: int,
        seed: int,
        varies: bool,
        generated_share: float,
    ) -> None:
        self._categories, self._scenery, self._backbone = data.categories, scenery, backbone
        self._size, self._seed, self._varies = size, seed, varies
        self._generated_share = generated_share * (data.category == "chair")
        key = f"{data.checksum} {scenery.checksum} {size} {seed} {varies} {generated_share}"
        self._folder = folder / hashlib.sha256(key.encode()).hexdigest()[:12]

    def training(self, count: int, lot: int) -> Batch:
        """At least `count` shots, in whole reels, new in each `lot`. A category's shapes take turns."""
        reels, each = [], -(-count // (_REEL * _VIEWS))
        numbers = range(lot * each, (lot + 1) * each)
        for number in progress(numbers, "Rendering") if len(numbers) > 1 else numbers:
            reels.append(self._kept(f"train_{number}", functools.partial(self._training_reel, number)))
        # Reel by reel, so that the features are never in memory twice.
        joined = {
            name: np.empty((sum(len(r[name]) for r in reels), *x.shape[1:]), x.dtype)
            for name, x in reels[0].items()
        }
        start = 0
        while reels:
            reel = reels.pop(0)
            for name, values in reel.items():
                joined[name][start : start + len(values)] = values
            start += len(values)
        return joined

    def validation(self, count: int) -> Batch:
        """One shot each of about `count` validation shapes."""

        def make() -> Batch:
            chosen = [
                (kind, solids[place])
                for kind, (data, share) in enumerate(
                    zip(self._categories, shares_of(self._categories), strict=True)
                )
                if (solids := data.splits["validation"])
                for place in np.unique(np.linspace(0, len(solids) - 1, int(share * count) + 1).astype(int))
            ]
            rng = np.random.default_rng([self._seed, 1])
            return self._reel([(kind, _labels(solid)) for kind, solid in chosen], 1, rng)

        return self._kept(f"validation_{count}", make)

    @functools.cached_property
    def basis(self) -> Batch:
        """The patches' `mean` [768], their `axes` [768,C] over their spreads, and those `spreads` [C]."""

        def make() -> Batch:
            rng = np.random.default_rng([self._seed, 2])
            shots = list(self._shoot(self._shapes(0, rng), 1, rng))
            patches = np.concatenate([some for some, _ in self._features([shot.picture for shot in shots])])
            patches = patches.reshape(-1, patches.shape[-1])
            weights = 0.3 + np.ravel([shot.cover.reduce(PATCH) for shot in shots]) / np.float32(255)
            weights /= weights.sum()
            mean = weights @ patches
            patches -= mean
            # The backbone's two layers count alike.
            scales = np.repeat((weights @ patches**2).reshape(2, -1).mean(axis=1) ** -0.5, len(mean) // 2)
            patches *= scales * np.sqrt(weights)[:, None]
            variances, axes = (x[..., : -COMPONENTS - 1 : -1] for x in np.linalg.eigh(patches.T @ patches))
            spreads = np.sqrt(variances.clip(1e-6))
            return {"mean": mean, "axes": scales[:, None] * axes / spreads, "spreads": spreads}

        return self._kept("basis", make)

    @functools.cached_property
    def examples(self) -> list[list[np.ndarray]]:
        """For each category, the wholes [384] of the scenery's examples of it, each with its mirror image."""

        def whole(image: Image.Image) -> np.ndarray:
            picture = staging.on_white(image, self._size)
            return self._backbone()(np.stack([picture, picture[:, ::-1]]))[1].mean(axis=0)

        return [list(map(whole, self._scenery.examples.get(data.category, ()))) for data in self._categories]

    def _kept(self, name: str, make: Callable[[], Batch]) -> Batch:
        path = self._folder / f"{name}.npz"
        if not path.exists():
            arrays = make()
            with outputs.whole_file(path) as draft:
                np.savez(draft, **arrays)
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)

    def _training_reel(self, number: int) -> Batch:
        rng = np.random.default_rng([self._seed, 0, number])
        return self._reel(self._shapes(number, rng), _VIEWS, rng)

    def _shapes(self, number: int, rng: np.random.Generator) -> list[tuple[int, np.ndarray]]:
        """The category and grid of each shape of a reel."""
        shapes = []
        for kind, (data, share) in enumerate(zip(self._categories, shares_of(self._categories), strict=True)):
            solids = data.splits["train"]
            order = np.random.default_rng([self._seed, 3]).permutation(len(solids))
            for turn in range(int(number * share * _REEL), int((number + 1) * share * _REEL)):
                labels = _labels(solids[order[turn % len(solids)]])
                if not kind and rng.random() < self._generated_share:
                    labels = chairs.chairs(1, int(rng.integers(2**31)))[0]
                elif not kind and self._varies and rng.random() < _VARIED_SHARE:
                    labels = augment(labels, rng, mirror=None)
                shapes.append((kind, labels))
        return [shapes[place] for place in rng.permutation(len(shapes))]

    def _shoot(
        self, shapes: Sequence[tuple[int, np.ndarray]], views: int, rng: np.random.Generator
    ) -> Iterator[staging.Shot]:
        stage = staging.Stage(self._scenery, self._size, rng)
        for kind, labels in shapes:
            data = self._categories[kind]
            is_bare = rng.random() < _BARE_SHARE
            model = (
                studio.Model.bare(labels, rng) if is_bare else studio.Model.of(labels, data.part_names, rng)
            )
            yield from (stage.shoot(model, data.category, kind + 1) for _ in range(views))

    def _features(self, pictures: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(pictures), _AT_ONCE):
            yield self._backbone()(np.stack(pictures[start : start + _AT_ONCE]))

    def _reel(self, shapes: Sequence[tuple[int, np.ndarray]], views: int, rng: np.random.Generator) -> Batch:
        mean, axes, shots = (
            self.basis["mean"],
            UNIT * self.basis["axes"],
            list(self._shoot(shapes, views, rng)),
        )
        components, wholes = [], []
        for patches, some in self._features([shot.picture for shot in shots]):
            flat = patches.reshape(-1, len(mean)) @ axes - mean @ axes
            components.append(np.rint(flat).clip(-127, 127).astype(np.int8).reshape(*patches.shape[:3], -1))
            wholes.append(some.astype(np.float16))
        grids = [x > 0 if len(x) == _RESOLUTION else coarsen(x > 0, _RESOLUTION) for _, x in shapes]
        half = PATCH // 2
        return {
            "components": np.concatenate(components),
            "wholes": np.concatenate(wholes),
            "details": np.stack([detail_of(shot.picture) for shot in shots]),
            "lenses": np.stack([shot.lens for shot in shots]),
            "surfaces": np.stack([_surface(shot) for shot in shots]),
            "kinds": np.stack([shot.kinds[half // 2 :: half, half // 2 :: half] for shot in shots]),
            "categories": np.repeat([kind for kind, _ in shapes], views).astype(np.int32),
            "bits": np.repeat([np.packbits(grid) for grid in grids], views, axis=0),
        }


def _labels(solid: Solid) -> np.ndarray:
    return solid.grid.view(np.uint8) if solid.labels is None else solid.labels


def _surface(shot: staging.Shot) -> np.ndarray:
    """float16 [P,P,2]: how much of each pixel the subject covers, and how far behind its centre."""
    side = (shot.cover.width // PATCH * PIXELS,) * 2
    cover, depth, known = (
        np.asarray(Image.fromarray(np.asarray(layer, np.float32)).resize(side, Image.Resampling.BOX))
        for layer in (shot.cover, shot.behind, shot.behind != 0)
    )
    return np.dstack([cover / 255, depth / np.maximum(known, 1e-3)]).astype(np.float16)
