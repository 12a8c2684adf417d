"""A shape taken apart: its own geometry by part, and all that mixing needs, worked out once."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage

from dc_tf import outputs
from dc_tf.editing.assembly import Assembly
from dc_tf.editing.inputs import OpenedShape, open_shape
from dc_tf.errors import InputError
from dc_tf.fitting.dividing import Division, divide
from dc_tf.fitting.joining import Body, joints_between
from dc_tf.fitting.skins import Skin
from dc_tf.geometry.frames import POSES, Frame, centre_of
from dc_tf.geometry.meshing import smooth_parts
from dc_tf.geometry.patches import Parts, Patch, bounds_of
from dc_tf.render import drawing

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel


def take_apart(
    model: "PartModel", source: Any, up: str | None = None, front: str | None = None, force: bool = False
) -> "Decomposition":
    """Labels a shape's own faces, points or voxels, and cuts it into parts.

        chair = dc_tf.take_apart(dc_tf.load("chair"), "chair.obj")
        chair.save("parts.glb", colour_parts=True)

    Args:
      model: From `dc_tf.load`.
      source: A file, a grid [X, Y, Z], points [N, 3], or a trimesh mesh, scene or point cloud.
      up, front: Its axes, such as "+z" and "-y". Those left out are found.
      force: Go on even if it does not look like the model's category.
    """
    opened = source if isinstance(source, OpenedShape) else open_shape(model, source, up, front, force)
    voxel_labels = model.cut(opened.grid[None])[0]
    try:
        division = divide(opened.shape, opened.frame, voxel_labels)
    except InputError as error:
        raise InputError(f"{opened.name}: {error}") from error
    return Decomposition(model, division, opened.frame, voxel_labels, opened.name, opened.files)


def check_apart(*shapes: "Decomposition") -> None:
    """Refuses what cannot give parts to one new shape."""
    for shape in shapes:
        if not isinstance(shape, Decomposition):
            kind = "the result of an edit" if isinstance(shape, Assembly) else f"a {type(shape).__name__}"
            hint = "; give all the parts' sources to one mix" * isinstance(shape, Assembly)
            raise InputError(f"only a shape from take_apart or sample can give parts, not {kind}{hint}")
        if shape.model is not shapes[0].model:
            raise InputError("the shapes must all be taken apart by the same model")


def decode(
    model: "PartModel", codes: np.ndarray, like: Assembly | None = None, only: Sequence[str] = ()
) -> list["Decomposition"]:
    """The shapes of codes [B, K, n], in the coordinates of `like` and on its floor, if given.

    It is quicker to name the `only` parts that will go into a mix. The rest are then stubs, to mark joints.
    """
    shapes, wanted = [], [model.part_index(name) + 1 for name in only]
    for code, labels in zip(codes, model.compose(codes), strict=True):
        if not labels.any():
            raise InputError("the model decoded an empty shape; it may need more training")
        division = Division(
            labels, {label: [patch] for label, patch in smooth_parts(labels, only=wanted).items()}
        )
        bounds = bounds_of([patch for (patch,) in division.patches.values()])
        frame = Frame(POSES[0], np.zeros(3), 1.0) if like is None else like.frame_for(bounds)
        shape = Decomposition(model, division, frame, labels, "a decoded shape", like.files if like else ())
        shape.codes = code
        shapes.append(shape)
    return shapes


class Decomposition(Assembly):
    """A shape whose parts can go into new ones. Keep it, and every mix after the first is quick.

    Attributes:
      name: The file's path, for messages.
      labels: uint8, one for each face, point or voxel of the input, counting `part_names` from 1. A face
        that was cut has the label of its larger share.
      voxel_labels: uint8 [R, R, R], as the model saw it, in the project's frame.
    """

    def __init__(
        self,
        model: "PartModel",
        division: Division,
        frame: Frame,
        voxel_labels: np.ndarray,
        name: str,
        files: Iterable[outputs.PathLike] = (),
    ) -> None:
        parts = {model.part_names[label - 1]: patches for label, patches in sorted(division.patches.items())}
        super().__init__(parts, model.part_names, frame, lambda: voxel_labels, files)
        self.model, self.name, self.labels, self.voxel_labels = model, name, division.labels, voxel_labels
        self._division = division
        self._bodies: dict[tuple[str, ...], tuple[Body, Parts]] = {}

    @property
    def grid(self) -> np.ndarray:
        """bool [R, R, R], in the project's frame."""
        return self.voxel_labels > 0

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """float [K, n]: a code for each part."""
        return self.model.decompose(self.grid[None])[0]

    def exploded(self, spread: float = 0.45) -> Assembly:
        """The parts pulled away from each other, by `spread` times their distance from the centre."""
        parts = {}
        for name, patches in self.parts.items():
            centre = bounds_of(patches).mean(axis=0) - self.bounds.mean(axis=0)
            shift = np.c_[np.eye(3), spread * centre]
            parts[name] = [patch.moved(shift) for patch in (*patches, *self._lids((name,)).get(name, ()))]
        return Assembly(parts, self.part_names, self.frame, self._voxel_labels, self.files)

    def preview(self, size: int = 384) -> np.ndarray:
        """A picture of it whole and exploded, with a key to the colours."""
        return drawing.sheet(
            [[self.figure(), self.exploded().figure()]], part_names=self.part_names, size=size
        )

    def has_geometry_of(self, other: "Decomposition") -> bool:
        """Whether the two are one shape, apart from materials, units and pose."""
        return self is other or (
            np.array_equal(self.voxel_labels, other.voxel_labels)
            and list(self.parts) == list(other.parts)
            and all(
                np.allclose(bounds_of(self.parts[n]), bounds_of(other.parts[n]), atol=1e-4)
                for n in self.parts
            )
        )

    @functools.cached_property
    def joints(self) -> dict[tuple[str, str], np.ndarray]:
        """For each pair of parts that touch, points [J, 3] on the first where it meets the second."""
        pairs = itertools.permutations(self._skins, 2)
        found = {(a, b): joints_between(self._skins[a], self._skins[b]) for a, b in pairs}
        return {pair: points for pair, points in found.items() if len(points)}

    def body(self, names: tuple[str, ...]) -> tuple[Body, Parts]:
        """These parts as one thing to move, and the lids that close them where the others were."""
        if names not in self._bodies:
            lids = self._lids(names)
            filled = np.isin(self.voxel_labels, [self._label(name) for name in names])
            core = ndimage.binary_erosion(filled, iterations=2)  # Surely inside the real surface.
            inside = Skin.balls(centre_of(np.argwhere(core), len(core)), 0.5 / len(core))
            skins = [*(self._skins[name] for name in names), *map(Skin.of, lids.values())]
            joints: dict[str, list[np.ndarray]] = {}
            for (mine, other), points in self.joints.items():
                if mine in names and other not in names:
                    joints.setdefault(other, []).append(points)
            joined = {other: np.concatenate(points) for other, points in joints.items()}
            patches = [patch for name in names for patch in self.parts[name]]
            self._bodies[names] = Body(names, patches, Skin.together([*skins, inside]), joined), lids
        return self._bodies[names]

    @functools.cached_property
    def _skins(self) -> dict[str, Skin]:
        return {name: Skin.of(patches) for name, patches in self.parts.items()}

    def _lids(self, names: tuple[str, ...]) -> dict[str, list[Patch]]:
        lids = self._division.lids([self._label(name) for name in names])
        return {self.part_names[label - 1]: patches for label, patches in lids.items()}
