"""The flags and steps that the commands on users' shapes share."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.editing.formats import (
    FORMATS,
    GEOMETRIES,
    SOLID_RESOLUTION,
    SOLID_RESOLUTIONS,
    check_destination,
    unit_change,
)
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
    text = (
        "Where the parts come from: auto is the model, named is the file's own objects, groups or nodes, "
        "and a file holds a label for each face or point. Give one, or one for each input."
    )
    absl_flags.DEFINE_list("labels", "auto", text, flags)
    text = "Which object of a file that has several, from 1, or all. Give one, or one for each input."
    absl_flags.DEFINE_list("object", "auto", text, flags)
    absl_flags.DEFINE_boolean(
        "force", False, "Take a shape that does not look like the model's category.", flags
    )


def define_result_flags(flags: absl_flags.FlagValues) -> None:
    text = "original keeps the inputs' own triangles and materials; decoded is drawn by the model."
    absl_flags.DEFINE_enum("geometry", "original", GEOMETRIES, text, flags, case_sensitive=False)
    absl_flags.DEFINE_boolean("solid", False, "Write one watertight mesh, for printing.", flags)
    text = "Voxels along a solid's longest side, for surfaces that are not closed."
    absl_flags.DEFINE_integer("solid_resolution", SOLID_RESOLUTION, text, *SOLID_RESOLUTIONS, flags)
    text = "The height in millimetres. GLB counts in metres, and the other formats then in millimetres."
    absl_flags.DEFINE_float("height_mm", None, text, 1e-3, 1e9, flags)
    text = "Keep the first input's axes. Otherwise another format is written upright, by its own convention."
    absl_flags.DEFINE_boolean("keep_axes", False, text, flags)
    absl_flags.DEFINE_boolean("colour_parts", False, "Colour each part, in place of its materials.", flags)


def define_file_flags(flags: absl_flags.FlagValues) -> None:
    """For a command that writes one shape."""
    absl_flags.DEFINE_string("out", None, f"The file to write: .{', .'.join(FORMATS)}.", flags)
    absl_flags.DEFINE_boolean("match_materials", False, "Give new parts the first input's material.", flags)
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
    """A command's files. Each is read before the model loads, so that a bad one is refused at once.

    Unless the command `draws` or `--model` is given, no model is loaded for files whose parts are all named.
    """

    def __init__(self, flags: absl_flags.FlagValues, paths: Sequence[str], draws: bool = False) -> None:
        from dc_tf.geometry.frames import poses_with

        self._flags, self.paths = flags, [os.path.expanduser(path) for path in paths]  # noqa: PTH111
        self._axes = list(zip(self._each("up"), self._each("front"), strict=True))
        for axes in self._axes:
            poses_with(*axes)
        self.picks = self._each("object")
        self._labels = ["named" if str(how).lower() == "named" else how for how in self._each("labels")]
        for file in set(self._labels) - {None, "named"}:
            if not Path(os.path.expanduser(str(file))).is_file():  # noqa: PTH111
                raise InputError(f"--labels takes auto, named or a file, and there is no file {file}")
        self.uses_model = draws or flags["model"].present or set(self._labels) != {"named"}
        if flags.model.lower() == "none" and not draws:
            if None in self._labels:
                raise InputError("with --model none, --labels must be named or a file for every input")
            self.uses_model = False

    @functools.cached_property
    def model(self) -> "PartModel":
        from dc_tf.models.loading import part_model

        return part_model(self._flags.model)

    def read(self, index: int) -> "Shape":
        from dc_tf.io.reading import read_shape

        return read_shape(self.paths[index])

    def take_apart(self, index: int, shape: "Shape", part_names: Sequence[str] = ()) -> "Decomposition":
        """Says which pose was found. Named objects that mention one of `part_names` are gathered under it."""
        from dc_tf.editing.decomposition import take_apart
        from dc_tf.editing.inputs import open_shape

        model, axes, labels = self.model if self.uses_model else None, self._axes[index], self._labels[index]
        force = self._flags.force or labels is not None  # Whoever labels a shape knows what it is.
        opened = open_shape(model, shape, *axes, force, name=self.paths[index], pick=self.picks[index])
        say(opened.note)
        part_names = part_names if labels == "named" else ()
        parts = take_apart(model, opened, *axes, labels=labels or "auto", part_names=part_names)
        if labels not in (None, "named") and (count := (opened.kept & (parts.labels == 0)).sum()):
            say(f"{labels}: {count:,} of its labels name no part, so those are left out; parts count from 1")
        return parts

    def take_all_apart(self, part_names: Sequence[str] = ()) -> list["Decomposition"]:
        """Checks the files, then the parts' names, before any slow work."""
        shapes = [self.read(index) for index in range(len(self.paths))]
        for name in () if any(self._labels) else part_names:
            self.model.part_index(name)
        taken = [self.take_apart(index, shape, part_names) for index, shape in enumerate(shapes)]
        for name in () if self.uses_model else part_names:
            found = dict.fromkeys(part for shape in taken for part in shape.parts)
            if name.casefold() not in map(str.casefold, found):
                raise InputError(f"no input has a part {name!r}; they have {', '.join(list(found)[:30])}")
        return taken

    def _each(self, name: str) -> list[str | None]:
        values = [
            None if each.lower() in ("auto", "") else each for each in self._flags[name].value or ["auto"]
        ]
        if len(values) not in (1, len(self.paths)):
            raise InputError(
                f"--{name} has {len(values)} values for {len(self.paths)} files; give one, or one for each"
            )
        return values * len(self.paths) if len(values) == 1 else values


def save(flags: absl_flags.FlagValues, shape: "Assembly", path: Path) -> None:
    shape = shape.solid(flags.solid_resolution) if flags.solid else shape
    if flags.height_mm is not None:
        suffix = path.suffix.lower()
        shape = shape.scaled(
            flags.height_mm / (1000 if suffix == ".glb" else 1) / unit_change(shape.suffix, suffix)
        )
    shape.save(path, flags.colour_parts, flags.keep_axes)


def finish(
    flags: absl_flags.FlagValues, shape: "Assembly", path: Path, donors: Mapping[str, "Assembly"]
) -> None:
    """Saves a swap or a mix, and says what became of each part that was asked of a donor."""
    save(flags, shape, path)
    for note in shape.notes:
        say(note)
    for name, donor in donors.items():
        if name not in donor.parts:
            say(f"{donor.name} has no {name}, so the result has none")
    say(f"Wrote {path}")


def save_series(flags: absl_flags.FlagValues, shapes: Sequence["Assembly"], folder: Path, stem: str) -> None:
    """Writes FOLDER/STEM_00.glb and so on, and a sheet of them all."""
    from dc_tf.render import drawing

    numbers = [f"{index:0{max(2, len(str(len(shapes) - 1)))}}" for index in range(len(shapes))]
    starts = range(0, len(shapes), _SHEET_COLUMNS)
    with outputs.whole_folder(folder, shapes[0].files, job=f"{stem}.{flags.format}") as draft:
        for number, shape in zip(numbers, shapes, strict=True):
            save(flags, shape, draft / f"{stem}_{number}.{flags.format}")
        rows = [[shape.figure for shape in shapes[start : start + _SHEET_COLUMNS]] for start in starts]
        captions = [numbers[start : start + _SHEET_COLUMNS] for start in starts]
        sheet = drawing.sheet(rows, part_names=shapes[0].part_names, captions=captions, size=224)
        drawing.save_png(sheet, draft / "preview.png")
    say(f"Wrote {len(shapes)} shape{'s' * (len(shapes) > 1)} and preview.png in {folder}")


def say(line: str) -> None:
    print(printable(line), flush=True)
