"""Take shapes apart and build new ones, with nothing to download.

usage: dc-tf demo [--out DIR]

Makes three chairs, takes them apart, swaps and mixes their parts, and morphs a fourth into one of them.
Then draws tables, lamps, airplanes and guitars, and swaps their parts.
Writes every shape as a GLB file, and DIR/overview.png, which shows them all.
"""

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import common
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("out", "demo", "The folder to write.", flags)
    common.define_model_flag(flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if args:
        raise InputError(f"the demo takes no files, and got {args[0]}; try dc-tf decompose for your own")
    out = outputs.check_folder(common.required(flags, "out", "demo"))
    common.say("Loading the model")

    from dc_tf.editing.demo import run_demo
    from dc_tf.models.loading import part_model

    with outputs.whole_folder(out) as draft:
        run_demo(part_model(flags.model), draft, common.say)
    common.say(f"Done. Look at {out / 'overview.png'}, then try:")
    common.say(f"  dc-tf swap {out / 'C.glb'} {out / 'B.glb'} --part leg --out new.glb")
    return 0
