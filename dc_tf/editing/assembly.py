"""A shape made of named parts, which can give and take parts, be corrected, drawn and saved."""

import dataclasses
import functools
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dc_tf import outputs
from dc_tf.editing import corrections, exporting
from dc_tf.editing.formats import SOLID_RESOLUTION, SOLID_RESOLUTIONS, check_destination
from dc_tf.errors import InputError
from dc_tf.fitting import linking
from dc_tf.fitting.anatomy import Anatomy
from dc_tf.fitting.solids import solidify
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.parts import relabel_strays, spread
from dc_tf.geometry.patches import Parts, Patch, all_patches, bounds_of
from dc_tf.io import writing
from dc_tf.render import drawing
from dc_tf.render.rendering import Figure

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel

SOLID = "solid"


class Assembly:
    """What every edit takes and returns. It never changes, so keeping an old one is an undo.

    It remembers what the fitter works out about it, so every edit after the first is quicker.

    Attributes:
      parts: The patches of each part that it has, by name, in the project's frame.
      part_names: The model's parts and then any others. They give each part its colour and its label.
      frame: Where the project's frame lies in the coordinates of the file that it came from.
      model: What draws and encodes its parts, or None.
      name: For messages.
      suffix: Of the file that it came from. In another format it is written upright, unless this is "".
      files: The files that it came from, which `save` will not replace.
      notes: What the edit that made it did to each donor, a line for each.
      unposed: "up" if its up and front were only assumed, "front" if just its front was, and otherwise "".
    """

    def __init__(
        self,
        parts: Parts,
        part_names: Sequence[str],
        frame: Frame,
        *,
        model: "PartModel | None" = None,
        name: str = "the shape",
        suffix: str = "",
        files: Iterable[outputs.PathLike] = (),
        notes: Sequence[str] = (),
        unposed: str = "",
    ) -> None:
        self.part_names = tuple(part_names)
        self.parts: Parts = {name: parts[name] for name in (*self.part_names, *parts) if name in parts}
        self.frame, self.model, self.name, self.suffix = frame, model, name, suffix.lower()
        self.files = tuple(dict.fromkeys(Path(file).absolute() for file in files))
        self.notes, self.unposed = tuple(notes), unposed
        self._is_prepared = False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(self.parts)}>"

    def _repr_png_(self) -> bytes:
        return drawing.png_bytes(self.picture())

    def changed(self, **attributes: Any) -> "Assembly":
        """A copy with other values for some attributes."""
        names = ("parts", "part_names", "frame", "model", "name", "suffix", "files", "notes", "unposed")
        return Assembly(**{name: getattr(self, name) for name in names} | attributes)

    @property
    def patches(self) -> list[Patch]:
        """Those of all its parts."""
        return all_patches(self.parts)

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """The low and high corners [2, 3] of its box, in the project's frame."""
        return bounds_of(self.patches)

    @property
    def size(self) -> np.ndarray:
        """Its width, height and depth, in the file's units."""
        return np.ptp(self.bounds, axis=0) * self.frame.size

    @functools.cached_property
    def anatomy(self) -> Anatomy:
        return Anatomy(self.parts)

    @functools.cached_property
    def voxel_labels(self) -> np.ndarray:
        """uint8 [R, R, R] at the model's resolution, in the project's frame."""
        return exporting.voxelised(self.parts, self.part_names, self.model.resolution if self.model else 32)

    @property
    def grid(self) -> np.ndarray:
        """bool [R, R, R], in the project's frame."""
        return self.voxel_labels > 0

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """float [K, n]: a code for each of the model's parts, as this shape is labelled.

        What is in none of them is coded with the nearest that is. If nothing is, the model finds its own.
        """
        model = self.needed_model()
        numbers = [model.part_names.index(n) + 1 if n in model.part_names else 0 for n in self.part_names]
        labels = np.array([0, *numbers], np.uint8)[self.voxel_labels]
        if not labels.any():
            return model.decompose(self.grid[None])[0]
        return model.encode(relabel_strays(spread(labels, self.grid))[None])[0]

    def needed_model(self) -> "PartModel":
        if self.model is None:
            raise InputError(f"{self.name}: was taken apart without a model, and only a model can draw parts")
        return self.model

    def prepare(self) -> None:
        """Works out now what the fitter will ask of it in most edits."""
        if not self._is_prepared:
            linking.prepare(self.anatomy)
            self._is_prepared = True

    def frame_for(self, bounds: np.ndarray) -> Frame:
        """This shape's frame, raised or lowered so that a shape with that box stands on the same floor."""
        lift = np.array([0, self.bounds[0, 1] - bounds[0, 1], 0])
        return (
            dataclasses.replace(self.frame, centre=self.frame.to_file(lift))
            if abs(lift[1]) > 1e-4  # Feet are seldom quite level, and the kept parts must not move for that.
            else self.frame
        )

    def voxels(self) -> np.ndarray:
        """`voxel_labels`, along the axes of the file that it came from."""
        return np.ascontiguousarray(self.frame.pose.turn_back(self.voxel_labels))

    def moved(
        self, part: str, shift: Sequence[float] = (0, 0, 0), scale: float | Sequence[float] = 1
    ) -> "Assembly":
        """With one part scaled about its centre and shifted, in the project's frame. No gap is closed."""
        offset, scales = np.array(shift, float), np.array(scale, float)
        if offset.shape != (3,) or scales.shape not in ((), (3,)):
            raise InputError("a shift is three numbers, and a scale is one or three")
        if not (np.isfinite(offset + scales).all() and (scales > 0).all()):
            raise InputError(f"a shift must be finite and a scale above 0, not {shift} and {scale}")
        centre = bounds_of(self.parts[self._own(part)]).mean(axis=0)
        transform = np.c_[scales * np.eye(3), offset + (1 - scales) * centre]
        return self.changed(
            parts={**self.parts, part: [patch.moved(transform) for patch in self.parts[part]]}
        )

    def scaled(self, height: float) -> "Assembly":
        """The same shape, so high in the file's units. The middle of its floor stays where it is."""
        if not 1e-20 < height < 1e20:
            raise InputError(f"a height must be a number above 0, not {height}")
        factor, foot = height / self.size[1], self.bounds.mean(axis=0)
        foot[1] = self.bounds[0, 1]
        centre = self.frame.to_file((1 - factor) * foot)
        return self.changed(
            frame=dataclasses.replace(self.frame, centre=centre, size=factor * self.frame.size)
        )

    def relabelled(self, point: Sequence[float], part: str) -> "Assembly":
        """With the connected surface nearest a point of the project's frame given to a part, new or old."""
        part = self._spelling(part)
        return self._corrected(corrections.with_component(self.parts, point, part), part)

    def cut(self, part: str, point: Sequence[float], normal: Sequence[float], into: str) -> "Assembly":
        """With what a part has on the normal's side of a plane given to another part, new or old."""
        into = self._spelling(into)
        return self._corrected(corrections.with_cut(self.parts, self._own(part), point, normal, into), into)

    def exploded(self, spread: float = 0.45) -> "Assembly":
        """The parts pulled away from each other, by `spread` times their distance from the centre."""
        parts = {}
        for name, patches in self.parts.items():
            shift = np.c_[np.eye(3), spread * (bounds_of(patches).mean(axis=0) - self.bounds.mean(axis=0))]
            parts[name] = [patch.moved(shift) for patch in self.anatomy.closed([name])[name]]
        return self.changed(parts=parts)

    def solid(self, resolution: int = SOLID_RESOLUTION) -> "Assembly":
        """One watertight mesh for printing. Open surfaces get `resolution` voxels along the longest side."""
        least, most = SOLID_RESOLUTIONS
        if not least <= resolution <= most:
            raise InputError(f"a solid's resolution must be from {least} to {most}, not {resolution}")
        patches = [solidify(list(self.parts.values()), resolution)]
        return self.changed(parts={SOLID: patches}, frame=self.frame_for(bounds_of(patches)))

    def figure(self, bounds: np.ndarray | None = None) -> Figure:
        """Its parts in their colours, for `render.drawing.sheet`. Figures given one box have one scale."""
        labelled = {exporting.label_of(name, self.part_names): some for name, some in self.parts.items()}
        return drawing.parts_figure(labelled, bounds)

    def picture(self, size: int = 384) -> np.ndarray:
        """Its parts in their colours, as sRGB uint8 [size, size, 3]."""
        return drawing.picture(self.figure(), size)

    def preview(self, size: int = 384) -> np.ndarray:
        """A picture of it whole and exploded, with a key to the colours."""
        return drawing.sheet(
            [[self.figure(), self.exploded().figure()]], part_names=self.part_names, size=size
        )

    def save(self, path: outputs.PathLike, colour_parts: bool = False, keep_axes: bool = False) -> None:
        """Writes .glb, .obj, .ply, .stl or .3mf, a .png picture or .npy `voxels`, whole or not at all.

        Args:
          path: The file, whose suffix chooses the format.
          colour_parts: Give each part its colour in place of its materials. A shape that has no materials
            or colours gets them anyway.
          keep_axes: Keep the input's axes, even where the shape then lies on its side in another format.
        """
        path = check_destination(path, self.files)
        if path.suffix.lower() == ".obj":
            writing.write(self._for_file(path, colour_parts, keep_axes), path)
        else:
            outputs.write_bytes(path, self._encode(path, colour_parts, keep_axes))

    def to_bytes(self, suffix: str = ".glb", colour_parts: bool = False, keep_axes: bool = False) -> bytes:
        """What `save` would write to a file with this suffix. An OBJ comes without its materials."""
        return self._encode(Path(f"shape.{suffix.lstrip('.')}"), colour_parts, keep_axes)

    def _encode(self, path: Path, colour_parts: bool, keep_axes: bool) -> bytes:
        if path.suffix.lower() == ".png":
            return drawing.png_bytes(drawing.sheet([[self.figure()]], part_names=self.part_names, size=640))
        if path.suffix.lower() == ".npy":
            stream = io.BytesIO()
            np.save(stream, self.voxels())
            return stream.getvalue()
        return writing.encode(self._for_file(path, colour_parts, keep_axes), path)

    def _for_file(self, path: Path, colour_parts: bool, keep_axes: bool) -> Parts:
        transform = exporting.to_file(self.frame, self.suffix, path.suffix.lower(), keep_axes)
        return exporting.dressed(self.parts, self.part_names, transform, colour_parts)

    def _own(self, part: str) -> str:
        if part not in self.parts:
            raise InputError(f"the shape has no {part!r}; its parts are {', '.join(self.parts)}")
        return part

    def _spelling(self, typed: str) -> str:
        if not typed.strip():
            raise InputError("a part needs a name")
        return next(
            (name for name in self.part_names if name.casefold() == typed.strip().casefold()), typed.strip()
        )

    def _corrected(self, parts: Parts, name: str) -> "Assembly":
        return self.changed(parts=parts, part_names=tuple(dict.fromkeys((*self.part_names, name))), notes=())
