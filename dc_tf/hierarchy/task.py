"""Trains the tree model: its stages, its batches and its validation."""

import functools
from collections.abc import Sequence

import keras
import numpy as np
from PIL import Image

from dc_tf.config import Batch, Stage
from dc_tf.datasets import symmetry
from dc_tf.datasets.solids import Samples, Solid, Solids, fixed_views, sampled_iou
from dc_tf.errors import InputError
from dc_tf.geometry import chairs
from dc_tf.geometry.voxelising import coarsen
from dc_tf.hierarchy import imagenet
from dc_tf.hierarchy.config import TreeConfig
from dc_tf.hierarchy.lifter import RESOLUTION, jolts
from dc_tf.hierarchy.model import TreeModel
from dc_tf.hierarchy.network import TreeNetwork
from dc_tf.hierarchy.tree import Tree
from dc_tf.render import drawing, views

_LIFTING_WEIGHTS = {
    "solid": 4.0,
    "overlap": 1.0,
    "camera": 8.0,
    "correction": 12.0,
    "outline": 1.0,
    "surface": 10.0,
}
_VARIED_SHARE = 0.65  # Of the training shapes are stretched and bent.
_VIEWS_OF_A_SHAPE = 3  # Among the kept views.
_CENTRES = {"fast": 2048, "photo": 1024}  # Voxels of a solid that the fast tree networks measure in training.
_MOST_VALIDATED = 128  # Shapes.
_MIRROR = np.array([-1, 1, 1, 1], np.float32)


class TreeTask:
    """The tree model on one data set. No part label reaches a batch."""

    batch_multiple = 1

    def __init__(self, config: TreeConfig, data: Solids) -> None:
        self.config, self.category, self.fast = config, data.category, config.networks != "paper"
        self._train, validation = data.splits["train"], data.splits["validation"]
        if not self._train or not validation:
            raise InputError(f"{data.category}: training needs both training and validation shapes")
        self.validation = validation[:: -(-len(validation) // _MOST_VALIDATED)]
        self.data_checksum = data.checksum
        some = self._train[:: -(-len(self._train) // symmetry.MOST_SHAPES)]
        self._mirrors = symmetry.mirror_of([s.grid.view(np.uint8) for s in some], config.mirror) is not None
        self._generates = data.category == "chair" and type(self._train[0]) is Solid
        self._kept_views = functools.cache(self._views_of_a_shape)
        self._model: TreeModel | None = None

        names = ("structure", "whole", "part", "proximity", "compatibility")
        self.tree_weights = tree = {name: getattr(config, f"w_{name}") for name in names}
        stages = (
            Stage("tree", config.tree_steps, tree, ("splitter",) if self.fast else ("encoder", "decoder")),
            Stage("solid", config.solid_steps, _LIFTING_WEIGHTS, ("lifter",), optimiser=config.optimiser),
        )
        self.stages = [stage for stage in stages if stage.steps]

    def network(self) -> TreeNetwork:
        config = self.config
        network = TreeNetwork(
            config.networks, config.depth, config.image_size, config.width, self.category, config.normalised
        )
        if config.imagenet:
            imagenet.load_into(network.encoder.trunk, config.imagenet)
        return network

    def batch(self, stage: Stage, size: int, rng: np.random.Generator) -> Batch:
        if stage.name == "solid":
            return self._lifting_batch(size, rng)
        if self.fast:
            solids, count = [self.random_solid(rng) for _ in range(size)], _CENTRES[self.config.networks]
            rows = [(*s.near_samples(self.config.points, rng), *s.centres(count, rng)) for s in solids]
            return _stacked(("points", "inside", "weights", "centres", "volumes"), rows)
        shown, seen = zip(*(self._view(rng) for _ in range(size)), strict=True)
        batch = _stacked(("points", "inside", "weights"), [s.samples(self.config.points, rng) for s in shown])
        return batch | {"images": views.photographs(np.stack([view.layers for view in seen]), rng)}

    def validate(self, network: keras.Model) -> dict[str, float]:
        """IoUs of the deepest level as predicted, with no pruning and no refinement."""
        model, grids = self.model_of(network), [solid.grid for solid in self.validation]
        trees = {"image_iou": model.predict(self._images)}
        if self.fast:
            trees["shape_iou"] = model.split(np.stack(grids))
        figures = {name: sampled(some, self.samples) for name, some in trees.items()}
        if self.fast:
            seen, true = model.solids(self._images), np.stack([coarsen(grid, RESOLUTION) for grid in grids])
            figures["solid_iou"] = float(np.mean((seen & true).sum((1, 2, 3)) / (seen | true).sum((1, 2, 3))))
        return {"score": float(np.mean(list(figures.values()))), **figures}

    def pictures(self, network: keras.Model) -> dict[str, np.ndarray]:
        images = self._images[:4]
        trees = self.model_of(network).predict(images)
        rows: list[list[drawing.Drawable]] = [
            [Image.fromarray(image), solid.grid, tree.figure()]
            for image, solid, tree in zip(images, self.validation, trees, strict=False)
        ]
        return {"trees": drawing.sheet(rows, column_titles=("image", "truth", "tree"), size=112)}

    def finish(self, network: keras.Model) -> None:
        """Chooses the highest threshold that leaves validation images at most half of the primitives.

        The lifter's kernels are rounded to the bfloat16 that they are mostly used in, which halves the file.
        """
        for weight in network.lifter.trainable_weights if self.fast else ():
            if weight.name == "kernel":
                weight.assign(keras.ops.cast(keras.ops.cast(weight, "bfloat16"), "float32"))
        trees = self.trees_of_images(network)
        for threshold in np.arange(100, -1, -1) / 100:
            if np.mean([len(tree.pruned(threshold).leaves) for tree in trees]) <= 2 ** (
                self.config.depth - 1
            ):
                network.threshold.assign(threshold)
                return

    def trees_of_images(self, network: keras.Model) -> list[Tree]:
        return self.model_of(network).predict(self._images)

    @functools.cached_property
    def _images(self) -> np.ndarray:
        return fixed_views(self.validation, self.config.image_size)[:, 0]

    @functools.cached_property
    def samples(self) -> list[Samples]:
        return [solid.samples(10_000, np.random.default_rng(0)) for solid in self.validation]

    def model_of(self, network: keras.Model) -> TreeModel:
        """The same one each time, which keeps its traced graphs."""
        if self._model is None or self._model.network is not network:
            self._model = TreeModel(network)
        return self._model

    def random_solid(self, rng: np.random.Generator) -> Solid:
        solid = self._train[int(rng.integers(len(self._train)))]
        if self._generates and rng.random() < self.config.generated_share:
            solid = Solid("generated", chairs.chairs(1, int(rng.integers(2**31)), solid.resolution)[0])
        varies = self.config.augment and rng.random() < _VARIED_SHARE
        return solid.varied(rng, self._mirrors) if varies else solid

    def _view(self, rng: np.random.Generator) -> tuple[Solid, views.View]:
        if not self.config.views:
            solid = self.random_solid(rng)
            return solid, solid.views(1, self.config.image_size, rng)[0]
        shape, view = divmod(int(rng.integers(self.config.views)), _VIEWS_OF_A_SHAPE)
        solid, seen = self._kept_views(shape)
        return solid, seen[view]

    def _views_of_a_shape(self, number: int) -> tuple[Solid, list[views.View]]:
        rng = np.random.default_rng([self.config.seed, number])
        solid = self.random_solid(rng)
        return solid, solid.views(_VIEWS_OF_A_SHAPE, self.config.image_size, rng)

    def _lifting_batch(self, size: int, rng: np.random.Generator) -> Batch:
        rows = []
        for solid, view in (self._view(rng) for _ in range(size)):
            if view.camera is None:
                raise InputError(f"{solid.name}: its images have no cameras.npz, which tree-fast needs")
            layers, camera, surface = view.layers, view.camera, view.surface
            grid = solid.grid if solid.resolution == RESOLUTION else coarsen(solid.grid, RESOLUTION)
            if self.config.augment and rng.random() < 0.5 and self._mirrors:
                layers, grid, surface = layers[:, ::-1], grid[::-1], surface[:, ::-1] * _MIRROR[[1, 0, 2, 3]]
                camera = _MIRROR[:3, None] * camera * _MIRROR
            rows.append((layers, grid, camera, surface.astype(np.float32)))
        batch = _stacked(("images", "grids", "cameras", "surfaces"), rows)
        errors = {"slips": rng.random((size, 1, 1), np.float32), "jolts": jolts(size, rng)}
        return batch | errors | {"images": views.photographs(batch["images"], rng)}


def _stacked(names: Sequence[str], rows: Sequence[Sequence[np.ndarray]]) -> Batch:
    return dict(zip(names, map(np.stack, zip(*rows, strict=True)), strict=True))


def sampled(trees: Sequence[Tree], samples: Sequence[Samples]) -> float:
    """The trees' mean IoU."""
    pairs = zip(trees, samples, strict=True)
    return float(np.mean([sampled_iou(tree.contains(some.points), some) for tree, some in pairs]))
