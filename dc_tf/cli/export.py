"""Write a SavedModel for TensorFlow Serving, or ONNX graphs.

usage: dc-tf export [--model M] [--format savedmodel|onnx] --out DIR

The first export is DIR/1, and each later one takes the next number and leaves the others alone.
A SavedModel's signatures are serving_default, decompose, compose, segment and swap.
A tree model's are serving_default, on images, and from_voxels.
With --format onnx, the version holds the graphs that pose and label shapes, and model.json.
"""

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import common
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    common.define_model_flag(flags)
    absl_flags.DEFINE_string("out", None, "The folder that holds the model's versions.", flags)
    formats = ("savedmodel", "onnx")
    absl_flags.DEFINE_enum("format", formats[0], formats, "What to write.", flags, case_sensitive=False)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if args:
        raise InputError(f"takes flags only, and was given {args[0]!r}; name a model with --model")
    folder = outputs.check_folder(common.required(flags, "out", "served/chair"))

    from dc_tf import serving
    from dc_tf.models.loading import load

    model = load(flags.model, "float32")
    if flags.format == "onnx":
        version = serving.export_onnx(model.network, folder, getattr(model, "shares", False))
    else:
        version = serving.export(model.network, folder)
    names = getattr(model, "part_names", ())
    common.say(f"Wrote {version}" + (f", whose parts are {', '.join(names)}" if names else ""))
    return 0
