"""Morph one shape, or one part of it, into another.

usage: dc-tf interpolate A B [--part leg] --steps 8 --out DIR

Writes DIR/step_00.glb and so on, from A to B, in A's coordinates and units, and DIR/preview.png.
Whatever changes is drawn by the model. With --part, the rest keeps A's own triangles.
"""

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import common
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("part", None, "Morph only this part.", flags)
    absl_flags.DEFINE_integer(
        "steps", 8, "How many shapes, both ends included.", 2, common.MOST_SHAPES, flags
    )
    common.define_series_flags(flags)
    common.define_input_flags(flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if len(args) != 2:
        raise InputError(f"give two files, not {len(args)}, as in: dc-tf interpolate a.obj b.obj --out morph")
    out = outputs.check_folder(common.required(flags, "out", "morph"))
    start, end = common.Inputs(flags, args, draws=True).take_all_apart(
        [] if flags.part is None else [flags.part]
    )

    from dc_tf.editing.inventing import interpolate

    common.save_series(flags, interpolate(start, end, flags.steps, flags.part, flags.geometry), out, "step")
    return 0
