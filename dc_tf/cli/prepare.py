"""Turn labelled shapes into a data set that dc-tf train accepts.

usage: dc-tf prepare [--source PATH] [--category NAME] [--resolution 32] [--data_dir DIR]

  dc-tf prepare                                       the 925 armchairs, downloaded
  dc-tf prepare --source benchmark.zip --category mug one category of ShapeNet-part
  dc-tf prepare --source my_lamps                     your own labelled shapes

Your own folder holds meshes, points or grids. Their labels may be in a file beside each, a column or
property, the names of groups or materials, colours, or a file for each part. Look at the sheet it draws.
The exit status is 1 if any shape was skipped; the rest are prepared all the same.
"""

import shlex
from typing import TYPE_CHECKING

from absl import flags as absl_flags

from dc_tf.cli.main import FAILED, printable, report
from dc_tf.errors import InputError

if TYPE_CHECKING:
    from dc_tf.datasets.summary import Summary

_MOST_NAMED = 10  # Skipped shapes on the screen. The log names them all.


def define_flags(flags: absl_flags.FlagValues) -> None:
    for name, text in {
        "source": "A folder or archive: your own shapes, the ShapeNet-part benchmark, or the armchairs.",
        "category": "A name for your own shapes (default: the folder's), or a benchmark category (all).",
        "data_dir": "Where data sets are kept. Default: $TFDS_DATA_DIR, or ~/tensorflow_datasets.",
        "up": "Your own shapes: the axis that points up in the first file by name, such as +z.",
        "front": "Your own shapes: the axis that points to the front in that file.",
        "labels": "Your own shapes: where the labels are, if that is in doubt. A column's name or number, "
        "groups, materials or colours; or what a file labels: faces, vertices or edges.",
        "shapenet": "The benchmark: a folder of ShapeNet's binvox files or meshes, v1 or v2.",
        "beam_options": "Pipeline options for Apache Beam, such as '--direct_num_workers=8'. Implies --beam.",
    }.items():
        absl_flags.DEFINE_string(name, None, text, flag_values=flags)
    absl_flags.DEFINE_integer("resolution", 32, "Voxels a side: 32 or 64.", flag_values=flags)
    absl_flags.DEFINE_list(
        "parts",
        [],
        "Your own shapes: the parts in order, as words to find in names, or as names for numbered labels.",
        flag_values=flags,
    )
    absl_flags.DEFINE_bool("turn", True, "Your own shapes: turn them to agree.", flag_values=flags)
    absl_flags.DEFINE_bool("beam", False, "Run on Apache Beam (the extra dc_tf[beam]).", flag_values=flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if args:
        raise InputError(f"unexpected argument {args[0]!r}; a folder is passed as --source {args[0]}")
    if flags.source == "":
        raise InputError("--source is empty")
    try:
        beam_flags = shlex.split(flags.beam_options or "") if flags.beam or flags.beam_options else None
    except ValueError as error:
        raise InputError(f"--beam_options: {error}") from error

    from dc_tf.datasets.plans import FolderOptions
    from dc_tf.datasets.preparing import prepare

    summaries = prepare(
        flags.source,
        flags.category,
        flags.resolution,
        flags.data_dir,
        shapenet=flags.shapenet,
        options=FolderOptions(tuple(flags.parts), flags.up, flags.front, flags.turn, flags.labels),
        beam_flags=beam_flags,
        report=print_summary,
    )
    command = ["dc-tf", "train", "--dataset", summaries[-1].name]
    command += ["--data_dir", flags.data_dir] if flags.data_dir else []
    print("Next:", shlex.join([*command, "--workdir", f"runs/{summaries[-1].folder.parent.name}"]))
    return FAILED if any(summary.skipped for summary in summaries) else 0


def print_summary(summary: "Summary", speaker: str = "dc-tf prepare") -> None:
    """What was understood on stdout, and what was skipped on stderr."""
    from dc_tf.datasets.summary import SHEET, SKIPPED

    def counted(counts: dict[str, int], separator: str = ", ") -> str:
        return separator.join(f"{name} ({count:,})" for name, count in counts.items())

    lines = {"splits": counted(summary.splits), "parts": counted(summary.parts)}
    if summary.places:
        lines["labels"] = counted(summary.places, "; ")
    if summary.copies:
        lines["copies"] = f"{summary.copies:,} nearly the same as another shape, and kept in its split"
    if summary.poses:
        lines["poses"] = counted(summary.poses, "; ")
    if summary.from_points_alone is not None:
        lines["points"] = (
            f"{summary.from_points_alone:,} had no binvox file or mesh, so their points alone were used"
        )
    lines["sheet"] = str(summary.folder / SHEET)
    print(f"Prepared {summary.name}: {sum(summary.splits.values()):,} shapes")
    for title, line in lines.items():
        print(f"  {title:<8}{printable(line)}", flush=True)
    for shape_id, reason in list(summary.skipped.items())[:_MOST_NAMED]:
        report(speaker, f"skipped {shape_id}: {reason}")
    if summary.skipped:
        report(speaker, f"{len(summary.skipped):,} skipped, all named in {summary.folder / SKIPPED}")
