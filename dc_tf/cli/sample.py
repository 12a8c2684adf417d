"""Invent shapes, or a new part for a given shape.

usage: dc-tf sample [--model lamp] --count 16 --out DIR
       dc-tf sample FILE --part arm --count 8 --out DIR

Writes DIR/sample_00.glb and so on, and DIR/preview.png. Given a file, the model redraws that one part, or
supplies it if the shape has none, and the rest keeps the shape's own triangles, coordinates and units.
"""

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import common
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("part", None, "The part of FILE to redraw or supply.", flags)
    absl_flags.DEFINE_integer("count", 8, "How many shapes.", 1, common.MOST_SHAPES, flags)
    absl_flags.DEFINE_integer("seed", 0, "The same seed gives the same shapes.", 0, None, flags)
    common.define_series_flags(flags)
    common.define_input_flags(flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if len(args) != (flags.part is not None):
        raise InputError(
            "give one file and --part, or neither, as in: dc-tf sample chair.obj --part arm --out new"
        )
    out = outputs.check_folder(common.required(flags, "out", "new"))
    inputs = common.Inputs(flags, args, draws=True)
    given = inputs.take_all_apart([flags.part] if args else [])

    from dc_tf.editing.inventing import redraw, sample

    if given:
        common.save_series(
            flags, redraw(given[0], flags.part, flags.count, flags.seed, flags.geometry), out, "sample"
        )
    else:
        common.save_series(flags, sample(inputs.model, flags.count, flags.seed), out, "sample")
    return 0
