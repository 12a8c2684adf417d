"""Build shapes by clicking, in a browser.

usage: dc-tf edit [FILE...]

Starts a design of the files' category, with examples if there are fewer than two, or opens a saved .dctf.
With no file it lists your designs. Click a part to use it, then redraw, blend, move or remove it, and
download the result. Every edit is saved at once, so Ctrl-C loses nothing.
It needs the editor extra: pip install ".[editor]" in the project's folder.
"""

import contextlib
import importlib.util
import os
import sys
import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags as absl_flags

from dc_tf.cli import common
from dc_tf.errors import InputError

if TYPE_CHECKING:
    from dc_tf.editor.library import Library
    from dc_tf.editor.storage import Folder, Store


def define_flags(flags: absl_flags.FlagValues) -> None:
    common.define_input_flags(flags)
    absl_flags.DEFINE_string("tree_model", "object-tree", "The model for superquadric trees.", flags)
    absl_flags.DEFINE_string("designs", "~/dc_tf_designs", "The folder in which designs are kept.", flags)
    text = "The address to listen on. Nothing is encrypted, so forward the port with ssh if you can."
    absl_flags.DEFINE_string("host", "127.0.0.1", text, flags)
    absl_flags.DEFINE_integer("port", 8080, "If it is taken, the next free one is used.", 0, 65535, flags)
    absl_flags.DEFINE_boolean("browser", True, "Open the page in the default browser.", flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if not all(map(importlib.util.find_spec, ("flask", "nicegui"))):
        raise InputError('the editor is an extra; in the project\'s folder, run: pip install ".[editor]"')

    from dc_tf.editor.design import MOST_SHAPES
    from dc_tf.editor.server import Editor, listen
    from dc_tf.editor.storage import Store

    if len(args) > MOST_SHAPES:
        raise InputError(f"the editor takes at most {MOST_SHAPES} files, not {len(args)}")
    with listen(flags.host, flags.port) as listener:
        store = Store(common.required(flags, "designs", "~/dc_tf_designs"))
        library, folder = _prepare(flags, args, store)
        editor = Editor(store, library, listener)
    try:
        id = folder.id if folder else None
        if not editor.is_local:
            common.say(f"Listening on {flags.host}, unencrypted: whoever sees the address sees your designs")
        common.say(f"Designs are saved in {store.path}")
        common.say(f"The editor is at {editor.address(id)} (Ctrl-C stops it)")
        if flags.browser and _has_screen():
            threading.Thread(target=webbrowser.open, args=(editor.launcher(id),), daemon=True).start()
        wait_for_interrupt()
    finally:
        editor.stop()
    return 0


def _prepare(
    flags: absl_flags.FlagValues, args: list[str], store: "Store"
) -> tuple["Library", "Folder | None"]:
    """The models, and the design to open: that of the files, or a first one, or none if there are others."""
    from dc_tf.editor.bench import start_design
    from dc_tf.editor.library import Library
    from dc_tf.editor.storage import SUFFIX

    saved = [path for path in args if path.lower().endswith(SUFFIX)]
    inputs = common.Inputs(flags, [path for path in args if path not in saved])
    shapes = inputs.take_all_apart()
    model = shapes[0].model if shapes else inputs.model if inputs.uses_model else None
    library, folders = Library(model, flags.tree_model), [store.open_file(path) for path in saved]
    if shapes or not store.listing():
        named = [
            (Path(path).absolute().name, shape) for path, shape in zip(inputs.paths, shapes, strict=True)
        ]
        folders.append(start_design(store, library, model.category if model else None, named))
    return library, folders[0] if len(folders) == 1 else None


def wait_for_interrupt() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        threading.Event().wait()


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"))
    )
