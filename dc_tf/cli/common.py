"""The flags and steps that the commands on users' shapes share."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.editing.formats import FORMATS, GEOMETRIES, SOLID_RESOLUTION, SOLID_RESOLUTIONS, check_destination
from dc_tf.errors import InputError, printable

if TYPE_CHECKING:
    from dc_tf.editing.assembly import Assembly
    from dc_tf.editing.decomposition import Decomposition
    from dc_tf.geometry.shape import Shape
    from dc_tf.models.part_model import PartModel

MOST_SHAPES = 256  # In one run of `sample` or `interpolate`.
_SHEET_COLUMNS = 8


def define_model_flag(flags: absl_flags.FlagValues, default: str = "chair") -> None:
    absl_flags.DEFINE_string("model", default, "A bundled model, a run's folder or a .keras file.", flags)


def define_input_flags(flags: absl_flags.FlagValues) -> None:
    define_model_flag(flags)
    for name, example in (("up", "+z"), ("front", "-y")):
        text = f"The inputs' {name} axis, such as {example}, or one for each, such as auto,{example}."
        absl_flags.DEFINE_list(name, "auto", text, flags)
    absl_flags.DEFINE_boolean(
        "force", False, "Take a shape that does not look like the model's category.", flags
    )


def define_result_flags(flags: absl_flags.FlagValues) -> None:
    text = "original keeps the inputs' own triangles and materials; decoded is drawn by the model."
    absl_flags.DEFINE_enum("geometry", "original", GEOMETRIES, text, flags, case_sensitive=False)
    absl_flags.DEFINE_boolean("solid", False, "Write one watertight mesh, for printing.", flags)
    text = "Voxels along a solid's longest side."
    absl_flags.DEFINE_integer("solid_resolution", SOLID_RESOLUTION, text, *SOLID_RESOLUTIONS, flags)
    absl_flags.DEFINE_boolean("colour_parts", False, "Colour each part, in place of its materials.", flags)


def define_file_flags(flags: absl_flags.FlagValues) -> None:
    """For a command that writes one shape."""
    absl_flags.DEFINE_string("out", None, f"The file to write: .{', .'.join(FORMATS)}.", flags)
    define_result_flags(flags)


def define_series_flags(flags: absl_flags.FlagValues) -> None:
    """For a command that writes a folder of shapes."""
    absl_flags.DEFINE_string("out", None, "The folder to write.", flags)
    absl_flags.DEFINE_enum("format", "glb", FORMATS, "The shapes' format.", flags, case_sensitive=False)
    define_result_flags(flags)


def required(flags: absl_flags.FlagValues, name: str, example: str) -> Any:
    if not flags[name].value:
        raise InputError(f"--{name} is missing, as in --{name} {example}")
    return flags[name].value


def destination(flags: absl_flags.FlagValues, paths: Sequence[str]) -> Path:
    return check_destination(required(flags, "out", "new.glb"), [Path(path).expanduser() for path in paths])


class Inputs:
    """A command's files. Each is read before the model loads, so that a bad one is refused at once."""

    def __init__(self, flags: absl_flags.FlagValues, paths: Sequence[str]) -> None:
        from dc_tf.geometry.frames import poses_with

        self._flags, self.paths = flags, [os.path.expanduser(path) for path in paths]  # noqa: PTH111
        self._axes = list(zip(self._axis("up"), self._axis("front"), strict=True))
        for axes in self._axes:
            poses_with(*axes)

    @functools.cached_property
    def model(self) -> "PartModel":
        from dc_tf.models.loading import part_model

        return part_model(self._flags.model)

    def read(self, index: int) -> "Shape":
        from dc_tf.io.reading import read_shape

        return read_shape(self.paths[index])

    def take_apart(self, index: int, shape: "Shape") -> "Decomposition":
        """Says which pose was found."""
        from dc_tf.editing.decomposition import take_apart
        from dc_tf.editing.inputs import open_shape

        opened = open_shape(self.model, shape, *self._axes[index], self._flags.force, name=self.paths[index])
        say(opened.note)
        return take_apart(self.model, opened)

    def take_all_apart(self, part_names: Sequence[str] = ()) -> list["Decomposition"]:
        """Checks the files, then the parts' names, before any slow work."""
        shapes = [self.read(index) for index in range(len(self.paths))]
        for name in part_names:
            self.model.part_index(name)
        return [self.take_apart(index, shape) for index, shape in enumerate(shapes)]

    def _axis(self, name: str) -> list[str | None]:
        axes = [
            None if axis.lower() in ("auto", "") else axis for axis in self._flags[name].value or ["auto"]
        ]
        if len(axes) not in (1, len(self.paths)):
            raise InputError(
                f"--{name} has {len(axes)} axes for {len(self.paths)} files; give one, or one for each"
            )
        return axes * len(self.paths) if len(axes) == 1 else axes


def save(flags: absl_flags.FlagValues, shape: "Assembly", path: Path) -> None:
    (shape.solid(flags.solid_resolution) if flags.solid else shape).save(path, flags.colour_parts)


def save_series(flags: absl_flags.FlagValues, shapes: Sequence["Assembly"], folder: Path, stem: str) -> None:
    """Writes FOLDER/STEM_00.glb and so on, and a sheet of them all."""
    from dc_tf.render import drawing

    numbers = [f"{index:0{max(2, len(str(len(shapes) - 1)))}}" for index in range(len(shapes))]
    starts = range(0, len(shapes), _SHEET_COLUMNS)
    with outputs.whole_folder(folder, shapes[0].files) as draft:
        for number, shape in zip(numbers, shapes, strict=True):
            save(flags, shape, draft / f"{stem}_{number}.{flags.format}")
        rows = [[shape.figure for shape in shapes[start : start + _SHEET_COLUMNS]] for start in starts]
        captions = [numbers[start : start + _SHEET_COLUMNS] for start in starts]
        sheet = drawing.sheet(rows, part_names=shapes[0].part_names, captions=captions, size=224)
        drawing.save_png(sheet, draft / "preview.png")
    say(f"Wrote {len(shapes)} shape{'s' * (len(shapes) > 1)} and preview.png in {folder}")


def say_if_missing(shape: "Decomposition", part: str) -> None:
    from dc_tf.editing.mixing import part_name

    name = part_name(shape, part)
    if name not in shape.parts:
        say(f"{shape.name} has no {name}, so the result has none")


def say(line: str) -> None:
    print(printable(line), flush=True)
