"""Scores a tree model on one split, and writes its tables and pictures."""

import collections
import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tqdm
from PIL import Image

from dc_tf import outputs
from dc_tf.datasets.solids import Solid, Solids, fixed_views, generator_of, sampled_iou
from dc_tf.errors import InputError
from dc_tf.evaluation import tree_metrics as metrics
from dc_tf.evaluation.report import SCORES, TABLE
from dc_tf.evaluation.scores import has_twin
from dc_tf.evaluation.tables import markdown
from dc_tf.geometry.frames import voxel_of
from dc_tf.geometry.voxelising import coarsen
from dc_tf.hierarchy import refining
from dc_tf.hierarchy.model import TreeModel
from dc_tf.hierarchy.tree import Tree
from dc_tf.metrics.grids import overlaps
from dc_tf.render import drawing

SHEET = "trees.png"
IOU_POINTS = 20_000
_MOST_FOR_REFERENCE = 2000  # Training shapes, for the mean shape and for twins.
_RESOLUTION = 32  # At which those are compared.
_MOST_FOR_NAMING = 40
_SHOWN = 6

Scores = dict[str, Any]
Shown = tuple[float, np.ndarray, Solid, Tree, Tree]  # An IoU, the image, the truth, and the tree of each.


def evaluate(
    model: TreeModel,
    data: Solids,
    folder: Path,
    split: str = "test",
    seed: int = 0,
    detailed: int = 16,
    most: int | None = None,
) -> str:
    """Writes the scores, their tables and a sheet, and returns the tables. Each category has its own.

    Every shape, or `most` evenly spaced ones, gives the IoU of each prediction, and of the refined trees that
    users get by default. Chamfer-L1 and the other refined trees are slow, so `detailed` shapes give those.
    """
    if not data.splits[split]:
        raise InputError(f"{data.category}: has no {split} shapes")
    shown: list[Shown] = []
    each = {
        one.category: _scores(model, one, _spaced(solids, most or len(solids)), seed, detailed, shown)
        for one in data.categories
        if (solids := one.splits[split])
    }
    if len(each) == 1:
        (scores,) = each.values()
        tables = _tables(scores)
    else:
        scores = {"categories": each}
        tables = "\n\n".join(f"## {name}\n\n{_tables(own)}" for name, own in each.items())
    with outputs.whole_folder(folder, job="evaluate") as draft:
        (draft / SCORES).write_text(json.dumps({"split": split, "seed": seed, **scores}, indent=2) + "\n")
        (draft / TABLE).write_text(tables + "\n", encoding="utf-8")
        drawing.save_png(_sheet(shown), draft / SHEET)
    return tables


def _scores(
    model: TreeModel, data: Solids, solids: Sequence[Solid], seed: int, detailed: int, shown: list[Shown]
) -> Scores:
    """Of some solids of one category, each of which it adds to `shown`."""
    training = _spaced(data.splits["train"], _MOST_FOR_REFERENCE)
    slow, twins, mean_shape = set(_spaced(solids, detailed)), {}, None
    if training:
        grids = _grids(training)
        mean_shape, twins = (
            _mean_shape(grids),
            dict(zip(solids, has_twin(_grids(solids), grids).tolist(), strict=True)),
        )
    found: dict[str, list[dict[str, float]]] = collections.defaultdict(list)
    predicted, recognised, roles = [], [], model.roles(data.category)
    for solid in tqdm.tqdm(solids, "scoring", unit="shape", leave=False, disable=None):
        image, rng = fixed_views([solid], model.image_size, seed=seed)[0], generator_of(solid)
        seen: np.ndarray | None
        if model.sees_photographs:
            sighting = model.sight(image[0], force=True)
            recognised.append(sighting.is_known and sighting.category == data.category)
            seen = sighting.solid
        else:
            seen = model.solids(image)[0] if model.sees_solids else None
        trees = _trees(model, image, seen, solid.grid, roles, solid in slow)
        samples = solid.samples(IOU_POINTS, rng)
        surface = metrics.outer_surface(solid.surface(), rng) if solid in slow else None
        twin = {"twin": twins[solid]} if twins else {}
        for name, tree in trees.items():
            figures = {"primitives": len(tree.leaves), "iou": metrics.iou(tree, samples), **twin}
            if surface is not None:
                figures["chamfer_l1"] = metrics.chamfer_l1(metrics.tree_surface(tree, rng), surface)
            found[name].append(figures)
        for name, grid in (("Image, as voxels", seen), ("The mean training shape", mean_shape)):
            if grid is not None:
                guess = grid[tuple(voxel_of(samples.points, _RESOLUTION).T)]
                found[name].append({"iou": sampled_iou(guess, samples), **twin})
        pruned = trees.get("Image, refined, pruned", trees["Image, predicted, pruned"])
        predicted.append((trees[f"Image, predicted, depth {model.depth}"], pruned, trees["Shape, refined"]))
        shown.append((metrics.iou(pruned, samples), image[0], solid, pruned, trees["Shape, refined"]))

    scores: Scores = {"rows": {name: _summary(found[name]) for name in sorted(found, key=_in_order)}}
    if data.part_names and training:
        naming = _spaced(training, min(_MOST_FOR_NAMING, 3 * len(solids)))
        scores["parts"] = _agreement(model, naming, solids, predicted, roles, len(data.part_names))
    return scores | ({"recognised": float(np.mean(recognised))} if recognised else {})


def _trees(
    model: TreeModel,
    image: np.ndarray,
    seen: np.ndarray | None,
    grid: np.ndarray,
    roles: np.ndarray | None,
    detailed: bool,
) -> dict[str, Tree]:
    """The trees of one shape, by the titles of their rows."""
    from_image = model.predict(image)[0] if seen is None else model.split(seen[None])[0]
    from_shape = model.split(grid[None])[0]
    trees = {f"Image, predicted, depth {depth}": from_image.cut(depth) for depth in range(model.depth + 1)}
    trees["Image, predicted, pruned"] = from_image.pruned(model.threshold)
    trees["Shape, predicted"], trees["Shape, refined"] = from_shape, refining.rebuild(from_shape, grid, roles)
    counts = [2**depth for depth in range(2, model.depth)] if detailed else []
    for count in counts:
        trees[f"Shape, refined, at most {count}"] = refining.rebuild(from_shape.pruned(1, count), grid)
    if seen is not None:
        fit = functools.partial(refining.rebuild, grid=seen, roles=roles, is_seen=model.sees_photographs)
        trees["Image, refined, pruned"] = fit(model.to_refine(from_image))
        if detailed:
            trees["Image, refined"] = fit(from_image)
        trees |= {f"Image, refined, at most {count}": fit(from_image.pruned(1, count)) for count in counts}
    else:
        trees |= {f"Image, predicted, at most {count}": from_image.pruned(1, count) for count in counts}
    return trees


def _grids(solids: Sequence[Solid]) -> np.ndarray:
    return np.stack([s.grid if s.resolution == _RESOLUTION else coarsen(s.grid, _RESOLUTION) for s in solids])


def _mean_shape(grids: np.ndarray) -> np.ndarray:
    """The grid that best stands for them all."""
    candidates = grids.mean(axis=0) >= np.arange(0.1, 0.6, 0.05).reshape(-1, 1, 1, 1)
    return candidates[overlaps(candidates, grids).mean(axis=1).argmax()]


def _agreement(
    model: TreeModel,
    naming: Sequence[Solid],
    solids: Sequence[Solid],
    found: list[tuple[Tree, Tree, Tree]],
    roles: np.ndarray | None,
    parts: int,
) -> Scores:
    """Each node is named after the part that it mostly holds in training shapes' trees of the same kind.

    `found` has each solid's predicted and default trees from its image, and its refined tree from itself.
    """

    def split(some: Sequence[Solid]) -> list[Tree]:
        return model.split(np.stack([solid.grid for solid in some]))

    def tables(some: Sequence[Solid], trees: Sequence[Tree]) -> np.ndarray:
        pairs = ((tree, solid.labels) for tree, solid in zip(trees, some, strict=True))
        nodes = 2 ** (model.depth + 1) - 1  # A refined tree can be deeper.
        return np.stack(
            [metrics.part_table(t, labels, parts)[:nodes] for t, labels in pairs if labels is not None]
        )

    from_images, defaults, refined = zip(*found, strict=True)
    examples = split(naming)
    rebuilt = [
        refining.rebuild(tree, solid.grid, roles) for tree, solid in zip(examples, naming, strict=True)
    ]
    names, refined_names = tables(naming, examples), tables(naming, rebuilt)
    results = {"image": (from_images, names), "shape": (split(solids), names)}
    results |= {"image, refined": (defaults, refined_names)} if model.sees_solids else {}
    results["shape, refined"] = (refined, refined_names)
    scored = {source: (tables(solids, trees), named) for source, (trees, named) in results.items()}
    return {
        source: [metrics.part_agreement(*pair, depth) for depth in range(model.depth + 1)]
        for source, pair in scored.items()
    }


def _summary(shapes: list[dict[str, float]]) -> dict[str, float]:
    names = ("primitives", "iou", "chamfer_l1")
    values = {name: [figures[name] for figures in shapes if name in figures] for name in names}
    values["iou_without_twins"] = [figures["iou"] for figures in shapes if figures.get("twin") is False]
    summary = {name: float(np.mean(some)) for name, some in values.items() if some}
    margin = 1.96 * float(np.std(values["iou"])) / len(shapes) ** 0.5
    return {
        **summary,
        "iou_margin": margin,
        "shapes": len(shapes),
        "chamfer_shapes": len(values["chamfer_l1"]),
    }


def _tables(scores: Scores) -> str:
    columns = {
        "Shapes": ("shapes", "{shapes}"),
        "Primitives": ("primitives", "{primitives:.1f}"),
        "IoU, 95%": ("iou", "{iou:.3f} ± {iou_margin:.3f}"),
        "Without twins": ("iou_without_twins", "{iou_without_twins:.3f}"),
        "Chamfer-L1 (shapes)": ("chamfer_l1", "{chamfer_l1:.4f} ({chamfer_shapes})"),
    }
    rows = [
        [name, *(text.format(**row) if key in row else "" for key, text in columns.values())]
        for name, row in scores["rows"].items()
    ]
    tables = [markdown(["", *columns], rows)]
    if "recognised" in scores:
        tables.append(f"The category was found in {scores['recognised']:.0%} of the images.")
    if parts := scores.get("parts"):
        cell = "{purity:.2f} / {accuracy:.2f} / {miou:.2f}".format_map
        rows = [
            [str(depth), *map(cell, pair)] for depth, pair in enumerate(zip(*parts.values(), strict=True))
        ]
        tables.append(markdown(["Depth", *(f"From the {s}: purity / accuracy / mIoU" for s in parts)], rows))
    return "\n\n".join(tables)


def _sheet(shown: list[Shown]) -> np.ndarray:
    """Shapes evenly spaced from the best prediction to the worst."""
    columns = _spaced(sorted(shown, key=lambda case: -case[0]), _SHOWN)
    ious, images, solids, from_images, from_shapes = zip(*columns, strict=True)
    rows: list[list[drawing.Drawable]] = [
        [Image.fromarray(image) for image in images],
        [tree.figure() for tree in from_images],
        [solid.grid for solid in solids],
        [tree.figure() for tree in from_shapes],
    ]
    titles = ("image", "its tree", "true shape", "its tree")
    return drawing.sheet(rows, titles, [f"IoU {iou:.2f}" for iou in ious], size=160)


def _spaced(items: Sequence[Any], count: int) -> list[Any]:
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(count, len(items)))]


def _in_order(title: str) -> tuple[str, int]:
    words = title.rstrip("0123456789")
    return words, int(title[len(words) :] or 0)
