"""Abstract an image or a shape as a tree of superquadrics.

usage: dc-tf abstract IMAGE_OR_SHAPE --out tree.glb [--max_primitives N] [--threshold Q]

Writes tree.glb, with a named geometry for each primitive, nested as the tree; tree.json, with their
parameters; and tree_levels.png, a picture of every level.

In a photograph (PNG, JPEG, WebP or BMP), the object and its category are found, and tree_seen.png shows
what was taken for it. The first one downloads DINOv2-small, 88 MB. A mesh, a point cloud or a grid may be
of any kind: its tree is refined against it, in its own coordinates. Floors and strays are set aside.
"""

from pathlib import Path

from absl import flags as absl_flags

from dc_tf.cli import common
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string(
        "out", None, "The file to write: .glb, or without nesting .obj, .ply or .stl.", flags
    )
    common.define_model_flag(flags, "object-tree")
    absl_flags.DEFINE_integer("max_primitives", None, "The most primitives to keep.", 1, flag_values=flags)
    text = "A node of this quality is not split. By default the model's for an image, and 1 for a shape."
    absl_flags.DEFINE_float("threshold", None, text, 0, 1, flags)
    absl_flags.DEFINE_boolean("refine", True, "Fit the predicted primitives to the solid.", flags)
    absl_flags.DEFINE_string("up", None, "A shape's up axis, such as +z. By default it is found.", flags)
    absl_flags.DEFINE_string(
        "front", None, "A shape's front axis, such as -y. By default it is found.", flags
    )
    absl_flags.DEFINE_string("object", None, "Which of a file's objects, from 1, or all of the file.", flags)
    text = "Where an image's object is, in pixels: LEFT,TOP,RIGHT,BOTTOM. By default it is found."
    absl_flags.DEFINE_string("box", None, text, flags)
    absl_flags.DEFINE_string("mask", None, "A picture that is white on an image's object.", flags)
    absl_flags.DEFINE_string("category", None, "What to look for in an image, such as lamp.", flags)
    absl_flags.DEFINE_boolean("force", False, "Take an image that shows nothing that the model knows.", flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if len(args) != 1:
        raise InputError("give one image or shape, as in: dc-tf abstract photo.png --out tree.glb")
    path, out = Path(args[0]).expanduser(), common.required(flags, "out", "tree.glb")

    from dc_tf.editing.inputs import is_image
    from dc_tf.geometry import frames, images, scenes
    from dc_tf.hierarchy.tree import check_destination, check_pruning
    from dc_tf.io import reading

    # All that can be refused is refused before TensorFlow loads.
    check_pruning(flags.threshold, flags.max_primitives)
    frames.poses_with(flags.up, flags.front)
    pick = scenes.parse_pick(flags.object)
    box = None if flags.box is None else flags.box.replace(",", " ").split()
    shape = None if is_image(str(path)) else reading.read_shape(path)
    if shape is None:
        if flags.up or flags.front or pick:
            raise InputError("--up, --front and --object are for a shape's geometry, and an image has none")
        images.open_photo(path, None, box, flags.mask)
    elif flags.box or flags.mask or flags.category:
        raise InputError("--box, --mask and --category are for an image, and this is a shape")
    inputs = [path, *(shape.files if shape else ()), *([Path(flags.mask).expanduser()] if flags.mask else ())]
    check_destination(out, inputs)

    from dc_tf.models.loading import tree_model

    model = tree_model(flags.model)
    options = (flags.threshold, flags.max_primitives, flags.refine)
    if shape is None:
        tree = model.from_image(path, *options, box, flags.mask, flags.category, flags.force)
    else:
        tree = model.from_shape(shape, *options, flags.up, flags.front, pick)
    common.say(f"{path}: {tree.note}")
    meshes, *beside, last = tree.save(out, inputs)
    count = f"{len(tree.leaves)} primitive{'s' * (len(tree.leaves) > 1)}"
    common.say(f"Wrote {meshes} ({count}), {', '.join(file.name for file in beside)} and {last.name}")
    return 0
