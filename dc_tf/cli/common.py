"""The flags and steps that the commands on users' shapes share."""

import contextlib
import dataclasses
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
from dc_tf.parallel import side_by_side

if TYPE_CHECKING:
    from dc_tf.editing.assembly import Assembly
    from dc_tf.editing.decomposition import Decomposition
    from dc_tf.editing.inputs import OpenedShape
    from dc_tf.geometry.shape import Shape
    from dc_tf.models.part_model import PartModel

MOST_SHAPES = 256  # In one run of `sample` or `interpolate`.
_SHEET_COLUMNS = 8


def define_model_flag(flags: absl_flags.FlagValues, default: str = "chair") -> None:
    absl_flags.DEFINE_string("model", default, "A bundled model, a run's folder or a .keras file.", flags)


def define_input_flags(flags: absl_flags.FlagValues) -> None:
    text = "A bundled model, a run's folder or a .keras file. auto recognises each input's category."
    absl_flags.DEFINE_string("model", "auto", text, flags)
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
        "force", False, "Take a shape that is not of the model's category, or of the other inputs'.", flags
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
        from dc_tf.editing.inputs import is_photograph
        from dc_tf.geometry.frames import poses_with

        self._flags, self.paths = flags, [os.path.expanduser(path) for path in paths]  # noqa: PTH111
        self._axes = list(zip(self._each("up"), self._each("front"), strict=True))
        for axes in self._axes:
            poses_with(*axes)
        self.picks = self._each("object")
        self._labels = ["named" if str(how).lower() == "named" else how for how in self._each("labels")]
        for index in (index for index, path in enumerate(self.paths) if is_photograph(path)):
            self._labels[index] = None  # It has no parts of its own, whatever the other inputs have.
        for file in set(self._labels) - {None, "named"}:
            if not Path(os.path.expanduser(str(file))).is_file():  # noqa: PTH111
                raise InputError(f"--labels takes auto, named or a file, and there is no file {file}")
        self.uses_model = draws or flags["model"].present or set(self._labels) != {"named"}
        if flags.model.lower() == "none" and not draws:
            if None in self._labels:
                raise InputError("with --model none, --labels must be named or a file for every input")
            self.uses_model = False
        self.recognises = self.uses_model and flags.model.strip().lower() == "auto"
        self._draws = draws

    @functools.cached_property
    def model(self) -> "PartModel":
        """That of --model, or else that of the shapes from `take_all_apart`, or else the chair's."""
        from dc_tf.models.loading import for_category, part_model

        return for_category("chair") if self.recognises else part_model(self._flags.model)

    def read(self, index: int) -> "Shape | str":
        """A file's shape. A photograph is only checked, and stays a path until its category is known."""
        from dc_tf.editing.inputs import is_photograph
        from dc_tf.geometry.images import open_photo
        from dc_tf.io.reading import read_shape

        if is_photograph(self.paths[index]):
            open_photo(self.paths[index])
            return self.paths[index]
        return read_shape(self.paths[index])

    def take_apart(self, index: int, shape: "Shape | str") -> "Decomposition":
        """One file, whatever the others are. Says what was found."""
        say((opened := self._open(index, shape, ())).note)
        self._report_unlabelled(index, opened, parts := self._divide(index, opened, ()))
        return parts

    def take_all_apart(self, part_names: Sequence[str] = ()) -> list["Decomposition"]:
        """As shapes of one category. Named objects that mention one of `part_names` are gathered under it."""
        indices = range(len(self.paths))
        shapes = list(side_by_side(self.read, indices))
        for name in () if any(self._labels) or self.recognises else part_names:
            self.model.part_index(name)
        if self.recognises and shapes:
            opened = self._open_alike(shapes, part_names)
            if model := next((one.model for one in opened if one.model), None):
                self.model = model
        else:
            opened = [self._open(index, shape, part_names) for index, shape in enumerate(shapes)]
        for one in opened:
            say(one.note)
        taken = list(side_by_side(lambda index: self._divide(index, opened[index], part_names), indices))
        for index in indices:
            self._report_unlabelled(index, opened[index], taken[index])
        for name in () if any(shape.model for shape in taken) else part_names:
            found = dict.fromkeys(part for shape in taken for part in shape.parts)
            if name.casefold() not in map(str.casefold, found):
                raise InputError(f"no input has a part {name!r}; they have {', '.join(list(found)[:30])}")
        return taken

    def _open(
        self, index: int, shape: "Shape | str", parts: Sequence[str], model: "PartModel | None" = None
    ) -> "OpenedShape":
        """For that model, which it must suit, or else for the command's."""
        from dc_tf.editing.inputs import AUTO, open_shape

        is_labelled = self._labels[index] is not None  # Whoever labels a shape knows what it is.
        force = not model and (self._flags.force or is_labelled)
        how: Any = model or (AUTO if self.recognises else self.model if self.uses_model else None)
        opened = open_shape(
            how, shape, *self._axes[index], force, self.paths[index], self.picks[index], parts
        )
        if how == AUTO and is_labelled and not (opened.category or self._draws or self._flags.force):
            return dataclasses.replace(opened, model=None)  # No category's part names suit it.
        return opened

    def _open_alike(self, shapes: list["Shape | str"], parts: Sequence[str]) -> list["OpenedShape"]:
        """One shape's category is evidence for the others: beside a chair, a stool is no side table."""
        from dc_tf.editing.decomposition import describe_kinds
        from dc_tf.editing.inputs import ForeignShape
        from dc_tf.geometry.scenes import with_article

        def beside(index: int, other: "OpenedShape") -> "OpenedShape":
            one = self._open(index, shapes[index], parts, other.model)
            return one.noting(f"taken as {with_article(other.category or '')}, to go with {other.name}")

        def attempt(index: int, model: "PartModel | None" = None) -> "OpenedShape | ForeignShape":
            try:
                return self._open(index, shapes[index], parts, model)
            except ForeignShape as refusal:
                return refusal

        solids = [index for index, shape in enumerate(shapes) if not isinstance(shape, str)]
        found = dict(zip(solids, side_by_side(attempt, solids), strict=True))
        # Photographs come last: one may show several things, and the shapes say which is meant.
        for index in sorted(set(range(len(shapes))) - set(solids)):
            known = (one for one in found.values() if one.category and not isinstance(one, ForeignShape))
            found[index] = attempt(
                index, None if self._flags.force else next((one.model for one in known), None)
            )
        opened = {index: one for index, one in found.items() if not isinstance(one, ForeignShape)}
        refusals = [one for one in found.values() if isinstance(one, ForeignShape)]
        for category, other in {one.category: one for one in opened.values() if one.category}.items():
            with contextlib.suppress(ForeignShape):
                return [
                    opened[index]
                    if index in opened and opened[index].category == category
                    else beside(index, other)
                    for index in range(len(shapes))
                ]
        if refusals:
            raise refusals[0]
        kinds = {one.category: one.name for i, one in opened.items() if one.category and not self._labels[i]}
        if len(kinds) > 1 and not self._flags.force:
            raise InputError(
                f"{describe_kinds(kinds)}; give shapes of one category, or pass --force to mix them"
            )
        return [opened[index] for index in range(len(shapes))]

    def _divide(self, index: int, opened: "OpenedShape", part_names: Sequence[str]) -> "Decomposition":
        from dc_tf.editing.decomposition import take_apart

        labels = self._labels[index]
        names = part_names if labels == "named" else ()
        return take_apart(
            opened.model, opened, *self._axes[index], self._flags.force, labels or "auto", part_names=names
        )

    def _report_unlabelled(self, index: int, opened: "OpenedShape", parts: "Decomposition") -> None:
        labels = self._labels[index]
        if labels not in (None, "named") and (count := (opened.kept & (parts.labels == 0)).sum()):
            say(f"{labels}: {count:,} of its labels name no part, so those are left out; parts count from 1")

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
