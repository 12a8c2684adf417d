"""Give one shape a part of another.

usage: dc-tf swap A B --part leg --out new.glb
       dc-tf swap A B --labels named --part neck --out new.glb

The result is A with B's part fitted to it. The rest of A stays exactly as it is, in A's units, on A's floor.
Either may be a photograph, whose object is modelled first.
With --labels named the parts are the files' own objects, groups or nodes, and no model is loaded.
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
    shape, donor = common.Inputs(flags, args, flags.geometry == "decoded").take_all_apart(names)

    from dc_tf.editing.mixing import part_name, swap

    result = swap(shape, donor, names, flags.geometry, flags.match_materials)
    common.finish(flags, result, out, {part_name([shape, donor], name): donor for name in names})
    return 0
