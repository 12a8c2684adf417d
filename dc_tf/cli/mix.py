"""Build a shape from the parts of several.

usage: dc-tf mix back=A seat=B leg=C --out new.glb
       dc-tf mix A leg=B arm=none --out new.glb

A part that is not named is left out, unless a file stands alone: that file gives all the other parts.
The first file is the host: its parts stay as they are, and the result is in its units, on its floor.
"""

from pathlib import Path

from absl import flags as absl_flags

from dc_tf.cli import common
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    common.define_file_flags(flags)
    common.define_input_flags(flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    orders = [_order(word) for word in args]
    paths = list(dict.fromkeys(path for _, path in orders if path))
    if not paths or all(part is None for part, _ in orders):
        raise InputError(
            "name a file for each part, as in: dc-tf mix back=a.obj seat=b.obj leg=c.obj --out new.glb"
        )
    bases = [path for part, path in orders if part is None and path]
    if len(bases) > 1:
        raise InputError(
            f"only one file can stand alone; say which part {bases[1]} gives, as in leg={bases[1]}"
        )
    out = common.destination(flags, paths)
    inputs = common.Inputs(flags, paths, flags.geometry == "decoded")
    shapes = dict(
        zip(paths, inputs.take_all_apart([part for part, _ in orders if part is not None]), strict=True)
    )

    from dc_tf.editing.mixing import mix, part_name

    everything = list(shapes.values())
    named: dict[str, str | None] = {}
    for part, path in orders:
        if part is not None and named.setdefault(part_name(everything, part), path) != path:
            raise InputError(f"{part_name(everything, part)} is named twice, and a shape has only one")
    sources = {name: path for path in bases for name in shapes[path].parts} | named
    choice = {name: shapes[path] for name, path in sources.items() if path}
    result = mix(choice, flags.geometry, everything[0], flags.match_materials)
    result.files = tuple(file for shape in everything for file in shape.files)
    common.finish(flags, result, out, {name: shapes[path] for name, path in named.items() if path})
    return 0


def _order(word: str) -> tuple[str | None, str | None]:
    """A word's part and its file. Either may be missing."""
    part, equals, path = word.partition("=")
    if not equals or Path(word).is_file():
        return None, word
    if not path:
        raise InputError(f"{word} names no file; to leave the part out, write {word}none")
    return part, None if path.lower() == "none" else path
