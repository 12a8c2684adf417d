"""Label the parts of shapes.

usage: dc-tf decompose FILE... --out DIR

Each FILE, a mesh, a point cloud or a grid, gets a folder DIR/NAME that holds
  parts.glb    its own geometry in its own coordinates, with one coloured node for each part
  labels.npy   a label for each of its faces, points or voxels, counting the model's parts from 1
  preview.png  a picture

A bad file is named and skipped, and the exit status is then 1.
"""

import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import common
from dc_tf.cli.main import FAILED, report
from dc_tf.errors import InputError

if TYPE_CHECKING:
    from dc_tf.editing.decomposition import Decomposition

FILES = ("parts.glb", "labels.npy", "preview.png")


def define_flags(flags: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("out", None, "The folder to write.", flags)
    common.define_input_flags(flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if not args:
        raise InputError("give at least one file, as in: dc-tf decompose chair.obj --out parts")
    out = outputs.check_folder(common.required(flags, "out", "parts"))
    inputs = common.Inputs(flags, args)
    failures = 0
    for index, (name, job) in enumerate(_folders(inputs.paths, out)):
        try:
            shape = inputs.read(index)
        except (InputError, OSError) as error:
            report("dc-tf decompose", error)
            failures += 1
            continue
        inputs.uses_model and inputs.model  # noqa: B018 (a model that does not load ends the batch)
        try:
            parts = inputs.take_apart(index, shape)
            with outputs.whole_folder(out / name, [*inputs.paths, *parts.files], job) as draft:
                write_parts(parts, draft)
            key = ", ".join(f"{parts.part_names.index(part) + 1} {part}" for part in parts.parts)
            common.say(f"Wrote {out / name}: {key}")
        except (InputError, OSError) as error:
            report("dc-tf decompose", error)
            failures += 1
    if failures and len(args) > 1:
        report("dc-tf decompose", f"{failures} of {len(args)} files failed")
    return FAILED if failures else 0


def _folders(paths: list[str], out: Path) -> list[tuple[str, str]]:
    """Each file's folder and job. A folder that holds another file's result, or edited ones, is not taken."""
    names = outputs.distinct_names(paths)
    taken, folders = {name.casefold() for name in names}, []
    for path, name in zip(paths, names, strict=True):
        job = f"decompose {os.path.relpath(Path(path).resolve(), out.resolve())}"
        others = (other for other in outputs.numbered(name) if other.casefold() not in taken)
        name = next(n for n in itertools.chain([name], others) if outputs.is_free_for(job, out / n, FILES))
        taken.add(name.casefold())
        folders.append((name, job))
    return folders


def write_parts(parts: "Decomposition", folder: Path) -> None:
    import numpy as np

    from dc_tf.render.drawing import save_png

    parts.save(folder / "parts.glb", colour_parts=True, keep_axes=True)
    np.save(folder / "labels.npy", parts.labels)
    save_png(parts.preview(), folder / "preview.png")
