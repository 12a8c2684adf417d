"""A shape made of named parts, which can be drawn and saved."""

import dataclasses
import functools
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from dc_tf import outputs
from dc_tf.editing.formats import SOLID_RESOLUTION, SOLID_RESOLUTIONS, check_destination
from dc_tf.errors import InputError
from dc_tf.fitting.solids import solidify
from dc_tf.geometry.colours import UNLABELLED, part_colours, to_linear
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.materials import Material
from dc_tf.geometry.parts import box_of, move_box
from dc_tf.geometry.patches import Parts, Patch, bounds_of, merged
from dc_tf.io import writing
from dc_tf.render import drawing
from dc_tf.render.rendering import Figure

SOLID = "solid"


class Assembly:
    """What every edit returns. It never changes, so keeping an old one is an undo.

    Attributes:
      parts: The patches of each part that it has, by name, in the project's frame.
      part_names: All the model's parts. They give each part its colour and its label.
      frame: Where the project's frame lies in the coordinates that it is saved in.
      files: The files that it came from, which `save` will not replace.
    """

    def __init__(
        self,
        parts: Parts,
        part_names: Sequence[str],
        frame: Frame,
        voxel_labels: Callable[[], np.ndarray],
        files: Iterable[outputs.PathLike] = (),
    ) -> None:
        self.parts, self.part_names, self.frame = parts, tuple(part_names), frame
        self.files = tuple(dict.fromkeys(Path(file).absolute() for file in files))
        self._voxel_labels = voxel_labels

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(self.parts)}>"

    def _repr_png_(self) -> bytes:
        return drawing.png_bytes(self.picture())

    @property
    def patches(self) -> list[Patch]:
        """Those of all its parts."""
        return [patch for patches in self.parts.values() for patch in patches]

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """The low and high corners [2, 3] of its box, in the project's frame."""
        return bounds_of(self.patches)

    def frame_for(self, bounds: np.ndarray) -> Frame:
        """This shape's frame, raised or lowered so that a shape with that box stands on the same floor."""
        lift = np.array([0, self.bounds[0, 1] - bounds[0, 1], 0])
        return dataclasses.replace(self.frame, centre=self.frame.to_file(lift))

    def voxels(self) -> np.ndarray:
        """Its labels uint8 [R, R, R] at the model's resolution, along the axes that it is saved in."""
        return np.ascontiguousarray(self.frame.pose.turn_back(self._voxel_labels()))

    def moved(
        self, part: str, shift: Sequence[float] = (0, 0, 0), scale: float | Sequence[float] = 1
    ) -> "Assembly":
        """With one part scaled about its centre and shifted, in the project's frame. No gap is closed."""
        if part not in self.parts:
            raise InputError(f"the shape has no {part!r}; its parts are {', '.join(self.parts)}")
        offset, scales = np.array(shift, float), np.array(scale, float)
        if offset.shape != (3,) or scales.shape not in ((), (3,)):
            raise InputError("a shift is three numbers, and a scale is one or three")
        if not (np.isfinite(offset + scales).all() and (scales > 0).all()):
            raise InputError(f"a shift must be finite and a scale above 0, not {shift} and {scale}")
        centre = bounds_of(self.parts[part]).mean(axis=0)
        transform = np.c_[scales * np.eye(3), offset + (1 - scales) * centre]

        def voxel_labels() -> np.ndarray:
            labels, label = self._voxel_labels(), self._label(part)
            mask = labels == label if label else labels > 0
            if not mask.any():
                return labels
            box, size = box_of(mask), len(labels)
            target = box.mean(axis=0) + offset * size + scales * (box - box.mean(axis=0))
            return np.where(move_box(mask, box, target, size), label or 1, labels * ~mask).astype(np.uint8)

        parts = {**self.parts, part: [patch.moved(transform) for patch in self.parts[part]]}
        return Assembly(parts, self.part_names, self.frame, voxel_labels, self.files)

    def solid(self, resolution: int = SOLID_RESOLUTION) -> "Assembly":
        """One watertight mesh for printing, with `resolution` voxels along its longest side."""
        least, most = SOLID_RESOLUTIONS
        if not least <= resolution <= most:
            raise InputError(f"a solid's resolution must be from {least} to {most}, not {resolution}")
        patches = [solidify(self.patches, resolution)]
        frame = self.frame_for(bounds_of(patches))
        return Assembly({SOLID: patches}, self.part_names, frame, self._voxel_labels, self.files)

    def figure(self, bounds: np.ndarray | None = None) -> Figure:
        """Its parts in their colours, for `geometry.drawing.sheet`. Figures given one box have one scale."""
        return drawing.parts_figure({self._label(name): some for name, some in self.parts.items()}, bounds)

    def picture(self, size: int = 384) -> np.ndarray:
        """Its parts in their colours, as sRGB uint8 [size, size, 3]."""
        return drawing.picture(self.figure(), size)

    def save(self, path: outputs.PathLike, colour_parts: bool = False) -> None:
        """Writes .glb, .obj, .ply or .stl, a .png picture or .npy `voxels`, whole or not at all.

        Args:
          path: The file, whose suffix chooses the format.
          colour_parts: Give each part its colour in place of its materials. A shape that has no materials
            or colours gets them anyway.
        """
        path = check_destination(path, self.files)
        if path.suffix.lower() == ".obj":
            writing.write(self._for_file(colour_parts), path)
        else:
            outputs.write_bytes(path, self._encode(path, colour_parts))

    def to_bytes(self, suffix: str = ".glb", colour_parts: bool = False) -> bytes:
        """What `save` would write to a file with this suffix. An OBJ comes without its materials."""
        return self._encode(Path(f"shape.{suffix.lstrip('.')}"), colour_parts)

    def _encode(self, path: Path, colour_parts: bool) -> bytes:
        if path.suffix.lower() == ".png":
            return drawing.png_bytes(drawing.sheet([[self.figure()]], part_names=self.part_names, size=640))
        if path.suffix.lower() == ".npy":
            stream = io.BytesIO()
            np.save(stream, self.voxels())
            return stream.getvalue()
        return writing.encode(self._for_file(colour_parts), path)

    def _for_file(self, colour_parts: bool) -> Parts:
        """The parts in the file's coordinates, each patch with a material or colours."""
        colour_parts = colour_parts or all(patch.is_plain for patch in self.patches)
        palette = to_linear(part_colours(len(self.part_names)) if colour_parts else np.array([UNLABELLED]))
        to_file, parts = np.linalg.inv(self.frame.matrix), {}
        for name, patches in self.parts.items():
            colour = palette[self._label(name) if colour_parts else 0]
            paint = Material(name, (*colour.tolist(), 1.0))
            patches = [patch.painted(paint) if colour_parts or patch.is_plain else patch for patch in patches]
            parts[name] = [patch.moved(to_file) for patch in (merged(patches) if colour_parts else patches)]
        return parts

    def _label(self, name: str) -> int:
        return self.part_names.index(name) + 1 if name in self.part_names else 0
