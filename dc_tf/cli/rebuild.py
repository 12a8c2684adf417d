"""Write the shape of a design that the editor saved.

usage: dc-tf rebuild DESIGN --out FILE

DESIGN is a .dctf file, or a design's own folder among the editor's. The result is what the page downloads,
at the height and with the Solid that were set there.
"""

import tempfile
from pathlib import Path

from absl import flags as absl_flags

from dc_tf.cli import common
from dc_tf.editing.formats import FORMATS
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("out", None, f"The file to write: .{', .'.join(FORMATS)}.", flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if len(args) != 1:
        raise InputError("give one design, as in dc-tf rebuild chair.dctf --out chair.glb")
    destination = common.destination(flags, args)

    from dc_tf.editor.bench import Bench
    from dc_tf.editor.downloads import finished
    from dc_tf.editor.library import Library
    from dc_tf.editor.storage import Folder, Store

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(args[0]).expanduser()
        folder = Folder(path) if path.is_dir() else Store(scratch).open_file(path)
        finished(Bench(Library(), folder), destination.suffix.lower()).save(destination)
    common.say(f"Wrote {destination}")
    return 0
