"""Write a SavedModel for TensorFlow Serving.

usage: dc-tf export [--model M] --out DIR

The first export is DIR/1, and each later one takes the next number and leaves the others alone.
Its signatures are serving_default, decompose, compose, segment and swap.
A tree model's are serving_default, on images, and from_voxels.
"""

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import common
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    common.define_model_flag(flags)
    absl_flags.DEFINE_string("out", None, "The folder that holds the model's versions.", flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if args:
        raise InputError(f"takes flags only, and was given {args[0]!r}; name a model with --model")
    folder = outputs.check_folder(common.required(flags, "out", "served/chair"))

    from dc_tf import serving
    from dc_tf.models.loading import load

    model = load(flags.model, "float32")
    version = serving.export(model.network, folder)
    names = getattr(model, "part_names", ())
    common.say(f"Wrote {version}" + (f", whose parts are {', '.join(names)}" if names else ""))
    return 0
