"""Give one shape a part of another.

usage: dc-tf swap A B --part leg --out new.glb

The result is A with B's part fitted to it, in A's coordinates and units, standing on A's floor.
"""

from absl import flags as absl_flags

from dc_tf.cli import common
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_multi_string(
        "part", None, "The part to take from B, or several, such as leg,arm.", flags
    )
    common.define_file_flags(flags)
    common.define_input_flags(flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if len(args) != 2:
        raise InputError(
            f"give two files, not {len(args)}, as in: dc-tf swap a.obj b.obj --part leg --out new.glb"
        )
    names = [name.strip() for names in common.required(flags, "part", "leg") for name in names.split(",")]
    out = common.destination(flags, args)
    shape, donor = common.Inputs(flags, args).take_all_apart(names)

    from dc_tf.editing.mixing import swap

    common.save(flags, swap(shape, donor, names, flags.geometry), out)
    for name in names:
        common.say_if_missing(donor, name)
    common.say(f"Wrote {out}")
    return 0
