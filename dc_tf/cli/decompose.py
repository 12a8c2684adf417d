"""Label the parts of shapes.

usage: dc-tf decompose FILE_OR_FOLDER... --out DIR

Each file, a mesh, a point cloud, a grid or a photograph, gets a folder DIR/NAME that holds
  parts.glb    its own geometry in its own coordinates, with one coloured node for each part
  labels.npy   a label for each of its faces, points or voxels, counting its category's parts from 1;
               a floor or whatever else was set aside has 0
  preview.png  a picture
  seen.png     for a photograph, what was taken for its object

Each file's category is recognised, unless --model is given. A folder stands for all the shapes below it, less
earlier results. A bad file is named and skipped, and the exit status is then 1.
"""

import contextlib
import functools
import io
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import common, workers
from dc_tf.cli.main import FAILED, describe, report
from dc_tf.errors import InputError

if TYPE_CHECKING:
    from dc_tf.editing.decomposition import Decomposition

FILES = ("parts.glb", "labels.npy", "preview.png", "seen.png")
_NOTES = (".txt", ".csv")  # In a folder, these are tables of points only if it has no other shapes.
_LONG_BATCH = 10  # Files. From this many, each is counted off.

_Place = tuple[Path, str]  # A result's folder, and the job that writes it.
_Outcome = tuple[str, str]  # What there is to say of a file, and what went wrong.


def define_flags(flags: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("out", None, "The folder to write.", flags)
    text = "How many processes share the files. By default, one for each core."
    absl_flags.DEFINE_integer("jobs", None, text, 1, 1024, flags)
    common.define_input_flags(flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if not args:
        raise InputError("give at least one file, as in: dc-tf decompose chair.obj --out parts")
    out = outputs.check_folder(common.required(flags, "out", "parts"))
    inputs = common.Inputs(flags, [path for arg in args for path in _shapes_at(arg, out)])
    places, count = _places(inputs, out), len(inputs.paths)
    jobs = min(flags.jobs or workers.count_for(count), count)
    model = inputs.model if jobs > 1 and inputs.uses_model and not inputs.recognises else None
    if jobs > 1 and not (model and model.needs_tensorflow):  # TensorFlow has threads of its own.
        if inputs.recognises or (model and model.shares):
            _export_shared()
        start = functools.partial(_start, flags.flag_values_dict(), inputs.paths, places, model)
        outcomes = workers.each(start, count, jobs)
    else:
        outcomes = map(functools.partial(_decompose, inputs, places), range(count))
    failures = 0
    for done, (said, problem) in enumerate(outcomes, start=1):
        for line in said.splitlines():
            common.say(f"[{done}/{count}] " * (count >= _LONG_BATCH) + line)
        if problem:
            report("dc-tf decompose", problem)
            failures += 1
    if failures and count > 1:
        report("dc-tf decompose", f"{failures} of {count} files failed")
    return FAILED if failures else 0


def write_parts(parts: "Decomposition", folder: Path) -> None:
    import numpy as np

    from dc_tf.render.drawing import save_png

    parts.save(folder / "parts.glb", colour_parts=True, keep_axes=True)
    np.save(folder / "labels.npy", parts.labels)
    save_png(parts.preview(), folder / "preview.png")
    if parts.seen is not None:
        save_png(parts.seen, folder / "seen.png")


def _export_shared() -> None:
    """Or on first use every worker would import TensorFlow to do it."""
    from dc_tf.models import shared

    for name in shared.NAMES:
        shared.graph(name)


def _start(
    values: dict[str, Any], paths: list[str], places: list[_Place], model: Any
) -> Callable[[int], _Outcome]:
    flags = absl_flags.FlagValues()
    define_flags(flags)
    for name, value in values.items():
        flags[name].value = value
    flags.mark_as_parsed()
    inputs = common.Inputs(flags, paths)
    if model:
        inputs.model, inputs.uses_model = model, True
    return functools.partial(_decompose, inputs, places)


def _decompose(inputs: common.Inputs, places: list[_Place], index: int) -> _Outcome:
    try:
        shape = inputs.read(index)
    except (InputError, OSError) as error:
        return "", describe(error)
    if inputs.uses_model and not inputs.recognises:
        inputs.model  # noqa: B018 (a model that does not load ends the batch)
    folder, job = places[index]
    with contextlib.redirect_stdout(io.StringIO()) as said:
        try:
            parts = inputs.take_apart(index, shape)
            with outputs.whole_folder(folder, parts.files, job) as draft:
                write_parts(parts, draft)
                if not outputs.is_free_for(job, folder, FILES):
                    raise InputError(f"{folder}: something else wrote this meanwhile; try again")
            key = ", ".join(f"{parts.part_names.index(part) + 1} {part}" for part in parts.parts)
            common.say(f"Wrote {folder}: {key}")
        except (InputError, OSError) as error:
            return said.getvalue(), describe(error)
    return said.getvalue(), ""


def _shapes_at(typed: str, out: Path) -> list[str]:
    """The shapes below a folder, less our own results. A folder of one is read whole, with its textures."""
    if not os.path.isdir(path := os.path.expanduser(typed)):  # noqa: PTH111, PTH112 (these never raise)
        return [typed]
    found = list(_walk(Path(path)))
    files = [file for file in found if not (file.name in FILES and (file.parent / outputs.RECORD).exists())]
    holds_results = len(files) < len(found) or out.resolve().is_relative_to(Path(path).resolve())
    files = [file for file in files if file.suffix.lower() not in _NOTES] or files
    return [str(file) for file in files] if len(files) > (0 if holds_results else 1) else [typed]


def _walk(top: Path) -> Iterator[Path]:
    from dc_tf.io.reading import SUFFIXES

    for parent, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, n) for n in sorted(names) if n.lower().endswith(SUFFIXES) and n[0] != ".")


def _places(inputs: common.Inputs, out: Path) -> list[_Place]:
    """A folder that holds an input, another file's result or edited files is left for the next free name."""
    names, sources = outputs.distinct_names(inputs.paths), [os.path.realpath(path) for path in inputs.paths]
    taken, holding_inputs = {name.casefold() for name in names}, {Path(source).parent for source in sources}
    places = []
    for source, name, pick in zip(sources, names, inputs.picks, strict=True):
        job = f"decompose {os.path.relpath(source, out.resolve())}" + f" --object {pick}" * bool(pick)
        others = (other for other in outputs.numbered(name) if other.casefold() not in taken)
        for folder in (out / each for each in itertools.chain([name], others)):
            if outputs.is_free_for(job, folder, FILES, sources if folder.resolve() in holding_inputs else ()):
                break
        taken.add(folder.name.casefold())
        places.append((folder, job))
    return places
