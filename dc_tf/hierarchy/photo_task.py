"""Trains the `tree-photo` preset: the tree networks as `tree-fast` does, and the lifter on kept shots."""

import dataclasses
import functools
import threading
from pathlib import Path

import keras
import numpy as np

from dc_tf.config import Batch, Stage
from dc_tf.datasets.solids import Solid, Solids
from dc_tf.hierarchy import exemplars, photo_lifter, roles, shots
from dc_tf.hierarchy.backbone import Backbone
from dc_tf.hierarchy.config import TreeConfig
from dc_tf.hierarchy.crops import COMPONENTS
from dc_tf.hierarchy.lifter import RESOLUTION
from dc_tf.hierarchy.network import TreeNetwork
from dc_tf.hierarchy.task import TreeTask, sampled
from dc_tf.hierarchy.tree import Tree
from dc_tf.render import drawing, lenses
from dc_tf.render.staging import Scenery

_LIFTING_WEIGHTS = {
    "solid": 4.0,
    "overlap": 1.0,
    "presence": 1.0,
    "azimuth": 0.15,
    "camera": 0.4,
    "correction": 0.4,
    "outline": 1.0,
    "surface": 4.0,
    "kind": 0.3,
}
_VALIDATED = 1024  # Shots.
# A photograph's features lie off a render's. So a crop's are all moved one way, and each patch's its own way.
_DRIFT, _NOISE = 0.6, 0.3
_SECOND_JOLTS = 0.75  # By then it misjudges cameras less.
_NOISE_BANK = 4096  # Patches.
_MOST_FOR_ROLES = 160  # Shapes of a category.


class PhotoTask(TreeTask):
    """`folder` keeps the shots, for a run that is resumed."""

    def __init__(self, config: TreeConfig, data: Solids, folder: Path) -> None:
        super().__init__(config, data)
        self._categories, self._shares = data.categories, shots.shares_of(data.categories)
        self._shots = shots.Shots(
            data,
            Scenery.read(config.scenery),
            functools.cache(lambda: Backbone(config.backbone, config.image_size)),
            folder,
            config.image_size,
            config.seed,
            config.augment,
            config.generated_share,
        )
        solid = Stage("solid", config.solid_steps, _LIFTING_WEIGHTS, ("lifter",), optimiser=config.optimiser)
        tree = Stage("tree", config.tree_steps, self.tree_weights | {"compactness": 1.0}, ("splitter",))
        second = dataclasses.replace(solid, name="second", steps=config.second_steps, rate_scale=0.65)
        self.stages = [stage for stage in (solid, tree, second) if stage.steps]
        self._held: dict[int, Batch] = {}
        self._loading = threading.Lock()

    def network(self) -> TreeNetwork:
        config, names = self.config, [data.category for data in self._categories]
        sizes = (config.depth, config.image_size, config.width)
        return TreeNetwork("photo", *sizes, names[0], categories=names, backbone=config.backbone)

    def start(self, network: keras.Model) -> None:
        """Renders the shots, and tells the lifter how the backbone's features lie."""
        basis = self._shots.basis
        network.lifter.mean.assign(basis["mean"])
        network.lifter.axes.assign(basis["axes"] * self._gains)
        self._choose_exemplars(network, 0)

    def batch(self, stage: Stage, size: int, rng: np.random.Generator) -> Batch:
        if stage.name == "tree":
            return super().batch(stage, size, rng)
        is_second = stage.name == "second"
        kept, size = self._training(int(is_second)), size * (1 + is_second)
        rows = rng.integers(len(kept["lenses"]), size=size)
        chosen = {name: values[rows] for name, values in kept.items()}
        components = self._components(chosen)
        if self.config.augment:
            drifts = rng.standard_normal((size, 1, 1, COMPONENTS), np.float32) * self._unit_noise
            components += 2 * _DRIFT * rng.random((size, 1, 1, 1), np.float32) * drifts
            components += self._noise[rng.integers(_NOISE_BANK, size=components.shape[:-1])]
            chosen["details"] = _retouched(chosen["details"], rng)
        jolts = (
            rng.standard_normal((size, lenses.SIZE)) * rng.uniform(0, 1.1, (size, 1)) * photo_lifter.ERRORS
        )
        turn = 0.7 * photo_lifter.ERRORS[lenses.AZIMUTH]  # Larger, for the azimuth has no slip.
        jolts[:, lenses.AZIMUTH] = rng.laplace(0, turn, size)
        jolts = (jolts * (_SECOND_JOLTS if is_second else 1)).astype(np.float32)
        grids, is_mirrored = _grids(chosen), photo_lifter.side_of(chosen["lenses"] + jolts)[:, 0] < 0
        grids[is_mirrored] = grids[is_mirrored, ::-1]
        marks = np.eye(1 + len(self._categories), dtype=np.float32) / 4
        return {
            "components": components,
            "grids": grids,
            "kinds": sum(marks[chosen["kinds"][:, y::2, x::2]] for y, x in np.ndindex(2, 2)),
            "slips": rng.uniform(0.3, 1, (size, 1)).astype(np.float32),
            "jolts": jolts,
            **{name: chosen[name] for name in ("details", "lenses", "surfaces", "categories")},
        }

    def validate(self, network: keras.Model) -> dict[str, float]:
        """IoUs of the solids of validation shots, from one look each, and of the trees of their shapes."""
        seen, true = self._seen_solids(network), _grids(self._validation_shots)
        ious = (seen & true).sum((1, 2, 3)) / (seen | true).sum((1, 2, 3))
        trees = self.model_of(network).split(np.stack([solid.grid for solid in self.validation]))
        figures = {"solid_iou": float(ious.mean()), "shape_iou": sampled(trees, self.samples)}
        first = float(ious[self._validation_shots["categories"] == 0].mean())
        return {"score": float(np.mean(list(figures.values()))), **figures, "first_category_iou": first}

    def pictures(self, network: keras.Model) -> dict[str, np.ndarray]:
        seen, true = self._seen_solids(network, 4), _grids(self._validation_shots)
        rows: list[list[drawing.Drawable]] = [[a, b] for a, b in zip(true, seen, strict=False)]
        return {"solids": drawing.sheet(rows, column_titles=("truth", "seen"), size=112)}

    def finish(self, network: keras.Model) -> None:
        """Also finds each category's roles, and its exemplars among the last shots."""
        super().finish(network)
        self._choose_exemplars(network, int(self.config.second_steps > 0))
        chosen = (data.splits["train"] for data in self._categories)
        grids = ([solid.grid for solid in solids[:: -(-len(solids) // _MOST_FOR_ROLES)]] for solids in chosen)
        network.roles.assign([roles.learn(some, np.random.default_rng(self.config.seed)) for some in grids])

    def trees_of_images(self, network: keras.Model) -> list[Tree]:
        return self.model_of(network).split(self._seen_solids(network))

    def random_solid(self, rng: np.random.Generator) -> Solid:
        solids = self._categories[rng.choice(len(self._shares), p=self._shares)].splits["train"]
        solid = solids[int(rng.integers(len(solids)))]
        return solid.varied(rng, mirrors=False) if self.config.augment and rng.random() < 0.25 else solid

    def _choose_exemplars(self, network: keras.Model, lot: int) -> None:
        kept = self._training(lot)
        rendered = (kept["wholes"][kept["categories"] == kind] for kind in range(len(self._categories)))
        network.lifter.exemplars.assign(list(map(exemplars.chosen, rendered, self._shots.examples)))

    def _seen_solids(self, network: keras.Model, count: int | None = None) -> np.ndarray:
        kept = {name: values[:count] for name, values in self._validation_shots.items()}
        return self.model_of(network).eye.glance(
            components=self._components(kept),
            details=kept["details"],
            stretches=kept["lenses"][:, lenses.STRETCH],
            categories=kept["categories"],
        )

    def _components(self, kept: Batch) -> np.ndarray:
        return kept["components"] * (self._gains / shots.UNIT)

    @functools.cached_property
    def _gains(self) -> np.ndarray:
        """The spread that each component is given: halfway to equal, in logarithms."""
        roots = np.sqrt(self._shots.basis["spreads"])
        return (roots / np.sqrt(np.mean(roots**2))).astype(np.float32)

    @functools.cached_property
    def _unit_noise(self) -> np.ndarray:
        """The spread of each component under noise that is as large in every direction of the features."""
        return (self._gains / self._shots.basis["spreads"]).astype(np.float32)

    @functools.cached_property
    def _noise(self) -> np.ndarray:
        """Drawing it anew would take longer than a step."""
        rng = np.random.default_rng(self.config.seed)
        return _NOISE * self._unit_noise * rng.standard_normal((_NOISE_BANK, COMPONENTS), np.float32)

    def _training(self, lot: int) -> Batch:
        """Only one lot of shots is in memory, however many threads make batches."""
        with self._loading:
            if lot not in self._held:
                self._held.clear()
                self._held[lot] = self._shots.training(self.config.views, lot)
            return self._held[lot]

    @functools.cached_property
    def _validation_shots(self) -> Batch:
        return self._shots.validation(min(_VALIDATED, self.config.views))


def _grids(kept: Batch) -> np.ndarray:
    return np.unpackbits(kept["bits"], axis=1).view(bool).reshape(-1, *[RESOLUTION] * 3)


def _retouched(details: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pictures [B,D,D,3] in other colours, fainter and grainy, so that none is known by heart."""
    count = len(details)
    mixes = np.eye(3)[rng.random((count, 3)).argsort()] * rng.uniform(0.3, 1.2, (count, 1, 1))
    colours = (details.reshape(count, -1, 3) - np.float32(128)) @ mixes.astype(np.float32)
    grain = rng.standard_normal((1, *colours.shape[1:]), np.float32)
    colours += grain * (7 * rng.random((count, 1, 1), np.float32))
    colours += rng.normal(120, 15, (count, 1, 3)).astype(np.float32)
    return colours.clip(0, 255).astype(np.uint8).reshape(details.shape)
