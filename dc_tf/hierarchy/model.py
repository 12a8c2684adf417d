"""A trained tree model: from an image or a shape to a tree of superquadrics."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.frames import centre_of
from dc_tf.geometry.images import Picture, UnknownObject, name_of, open_image, open_photo
from dc_tf.geometry.judges import Judge
from dc_tf.geometry.scenes import find_subject
from dc_tf.geometry.shape import Grid, Points, Shape
from dc_tf.hierarchy import finding, refining
from dc_tf.hierarchy.running import Exported, Runner
from dc_tf.hierarchy.seeing import Eye
from dc_tf.hierarchy.tree import Tree, check_pruning
from dc_tf.io.reading import as_shape, read_shape
from dc_tf.render import drawing

if TYPE_CHECKING:
    from dc_tf.hierarchy.network import TreeNetwork

_FINE, _COARSE = 64, 32  # Voxels a side of the solid that a shape's tree is fitted to.
_DENSE_CLOUD = 20_000  # Points. Fewer would leave holes in a fine solid.


class TreeModel:
    """Abstracts images and shapes.

    Both `from_image` and `from_shape` take:
      threshold: A node whose predicted quality reaches this is not split. 1 splits every node.
      max_primitives: The most leaves to keep.
      refine: False gives the networks' own prediction, pruned.

    Example:
        >>> import dc_tf
        >>> from dc_tf.geometry.chairs import chairs
        >>> tree = dc_tf.load("object-tree").from_shape(chairs(1, seed=0)[0], max_primitives=6)
        >>> len(tree.leaves), len(tree.parts(depth=1))
        (6, 2)
    """

    def __init__(
        self,
        network: "TreeNetwork | Callable[[], TreeNetwork]",
        judge: Callable[[], Judge | None] = lambda: None,
        exported: Exported | None = None,
    ) -> None:
        """Takes a network; or else a function that loads it, and what was `exported` of it.

        `judge` loads a pose finder for the network's category, if there is one.
        """
        self._run, self._judge = Runner(network, exported), functools.cache(judge)
        facts = self._run.facts
        self.category, self.depth, self.image_size = facts["category"], facts["depth"], facts["image_size"]
        self.categories = tuple(facts["categories"])
        self.sees_solids, self.sees_photographs = facts["networks"] != "paper", facts["networks"] == "photo"

    @property
    def network(self) -> "TreeNetwork":
        """The Keras model."""
        return self._run.network

    def roles(self, category: str | None) -> np.ndarray | None:
        """What the nodes at depth 3 stand for in a category's refined trees, if the model knows."""
        if not self.sees_photographs or category not in self.categories:
            return None
        roles = np.array(self._run.facts["roles"][self.categories.index(category)])
        return roles if roles.any() else None  # Until training has ended.

    @functools.cached_property
    def eye(self) -> Eye:
        if not self.sees_photographs:
            raise InputError("this model cannot find an object in a photograph; use object-tree")
        return Eye(self._run)

    @property
    def threshold(self) -> float:
        """The default for images, which training chose on validation shapes."""
        return self._run.facts["threshold"]

    def from_image(
        self,
        image: Picture,
        threshold: float | None = None,
        max_primitives: int | None = None,
        refine: bool = True,
        box: Sequence[float] | None = None,
        mask: Picture | None = None,
        category: str | None = None,
        force: bool = False,
    ) -> Tree:
        """The tree of the object in a picture, in the project's frame. The last four are as in `sight`.

        `image` is a path, a file's bytes, a Pillow image or an array. The tree is refined against the solid
        that is seen in it, except by the paper's networks, which have no solid.
        """
        check_pruning(threshold, max_primitives)
        found: dict[str, Any]
        solid: np.ndarray | None
        if self.sees_photographs:
            sighting = self.sight(image, box, mask, category, force)
            solid, found = sighting.solid, {"category": sighting.category, "seen": sighting.marked()}
            found["note"] = sighting.note
        else:
            self._check_category(category)
            images = open_image(_cut_out(image, box, mask), self.image_size)[None]
            solid = self.solids(images)[0] if self.sees_solids else None
            found = {"category": self.category, "note": f"taken to show one {self.category}"}
        tree = self.predict(images)[0] if solid is None else self.split(solid[None])[0]
        if not refine or solid is None:
            tree = tree.pruned(self.threshold if threshold is None else threshold, max_primitives)
        else:
            if threshold is None:
                tree, threshold = self.to_refine(tree), 1
            tree = tree.pruned(threshold, max_primitives)
            tree = refining.refine(tree, solid, self.roles(found["category"]), self.sees_photographs)
        return dataclasses.replace(tree, **found)

    def sight(
        self,
        image: Picture,
        box: Sequence[float] | None = None,
        mask: Picture | None = None,
        category: str | None = None,
        force: bool = False,
        name: str | None = None,
    ) -> finding.Sighting:
        """Finds the object in a photograph, and sees its category and its solid.

        Args:
          box: The object's left, top, right and bottom, in pixels. By default it is found.
          mask: A picture that is white, or else opaque, on the object.
          category: Looks for one of `categories` alone.
          force: Takes a picture that shows none of them for the one that it is most like.
          name: What messages call the picture, by default its path.
        """
        self._check_category(category)
        picture, corners = open_photo(image, name, box, mask)
        sighting = finding.sight(self.eye, picture, corners, category)
        if not (sighting.is_known or force):
            known = (
                f"no {category}"
                if category
                else f"nothing that this model knows ({', '.join(self.categories)})"
            )
            remedy = "to use it anyway, pass --force (force=True in Python)"
            raise UnknownObject(f"{name or name_of(image)}: shows {known}; {remedy}")
        return sighting

    def _check_category(self, category: str | None) -> None:
        if category not in (None, *self.categories):
            raise InputError(f"this model knows no {category!r}, only {', '.join(self.categories)}")

    def to_refine(self, tree: Tree) -> Tree:
        """A complete tree, pruned at the model's threshold, but to no fewer than a third of its leaves.

        With fewer, refinement spends them all on the bulk, and leaves out a leg or an arm. The photo networks
        see thinner parts, and keep three quarters.
        """
        pruned, fewest = tree.pruned(self.threshold), len(tree.leaves) // 3
        fewest = 3 * len(tree.leaves) // 4 if self.sees_photographs else fewest
        return pruned if len(pruned.leaves) >= fewest else tree.pruned(1, fewest)

    def from_shape(
        self,
        source: object,
        threshold: float | None = None,
        max_primitives: int | None = None,
        refine: bool = True,
        up: str | None = None,
        front: str | None = None,
        pick: int | str | None = None,
    ) -> Tree:
        """The tree of a shape of any kind, refined against it, in its own coordinates.

        `source` is a path, a `Shape`, an array as in an .npy file, or a trimesh mesh, scene or point cloud.
        Floors and strays are set aside, and `pick` chooses among several objects, as in `take_apart`.
        `up` and `front` decide which node gets which part. They are found for a shape of the model's
        category, and any other keeps its file's up. The tree's `note` says what was decided.
        """
        check_pruning(threshold, max_primitives)
        shape = read_shape(source) if isinstance(source, str | os.PathLike) else as_shape(source)
        try:
            subject = find_subject(shape, self._judge(), up, front, pick, any_kind=True)
            frame, grid = subject.solid(_resolution_for(subject.shape))
        except InputError as error:
            error.args = (f"{shape.files[0] if shape.files else 'the shape'}: {error}",)
            raise
        tree = self.split(grid[None])[0].pruned(1.0 if threshold is None else threshold, max_primitives)
        if refine:
            verdict = subject.verdict
            tree = refining.refine(tree, grid, self.roles(verdict.category if verdict.is_member else None))
        return dataclasses.replace(tree.in_file(frame), note="; ".join(subject.remarks))

    def predict(self, images: np.ndarray) -> list[Tree]:
        """The complete, unrefined trees of framed uint8 images [B,S,S,3]."""
        if self.sees_solids:
            return self.split(self.solids(images))
        return _trees(self._run("trees", images=self._images(images)))

    def solids(self, images: np.ndarray) -> np.ndarray:
        """The bool grids [B,32,32,32] that it sees in framed uint8 images [B,S,S,3]."""
        if not self.sees_solids:
            raise InputError("the paper's networks predict no solid")
        if self.sees_photographs:
            return np.stack([self.sight(image, force=True).solid for image in self._images(images)])
        return self._run("solids", images=self._images(images))["solids"]

    def split(self, grids: np.ndarray) -> list[Tree]:
        """The complete, unrefined trees of bool grids [B,R,R,R]. The paper's networks are shown a picture."""
        grids = np.asarray(grids)
        if grids.dtype != bool or grids.ndim != 4 or len(set(grids.shape[1:])) != 1 or not grids.size:
            raise InputError(f"grids must be bool [batch, R, R, R], not {grids.dtype} {list(grids.shape)}")
        if self.sees_solids:
            return [self._split(grid) for grid in grids]
        return self.predict(np.stack([open_image(drawing.picture(grid), self.image_size) for grid in grids]))

    def _split(self, grid: np.ndarray) -> Tree:
        voxels = np.argwhere(grid) if grid.any() else np.full((1, 3), len(grid) // 2)  # A speck, for nothing.
        centres = centre_of(voxels, len(grid)).astype(np.float32)
        return _trees(self._run("split", centres=centres, pitch=np.full(1, 1 / len(grid), np.float32)))[0]

    def _images(self, images: np.ndarray) -> np.ndarray:
        images, size = np.asarray(images), self.image_size
        if images.dtype != np.uint8 or images.shape[1:] != (size, size, 3) or not len(images):
            raise InputError(
                f"images must be uint8 [batch, {size}, {size}, 3], not {images.dtype} {list(images.shape)}"
            )
        return images


def _cut_out(image: Picture, box: Sequence[float] | None, mask: Picture | None) -> Picture:
    """The part of a picture that is marked, if any is."""
    if box is None and mask is None:
        return image
    photo, corners = open_photo(image, None, box, mask)
    return photo.crop(tuple((np.asarray(corners) + 1) / 2 * np.tile(photo.size, 2)))


def _trees(nodes: dict[str, np.ndarray]) -> list[Tree]:
    return [
        Tree.complete(**dict(zip(nodes, rows, strict=True))) for rows in zip(*nodes.values(), strict=True)
    ]


def _resolution_for(shape: Shape) -> int:
    """A grid keeps its own voxels where it can."""
    if isinstance(shape, Grid):
        voxels = round(np.ptp(shape.bounds, axis=0).max() / shape.pitch)
        return _COARSE if 0.9 * _COARSE <= voxels <= _COARSE else min(voxels * -(-_COARSE // voxels), _FINE)
    return _COARSE if isinstance(shape, Points) and len(shape.positions) < _DENSE_CLOUD else _FINE
