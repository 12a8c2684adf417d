"""Build shapes by clicking, in a browser.

usage: dc-tf edit [FILE...]

Opens a local page with the files taken apart, and with demo shapes if there are fewer than two. Click a part
to use it, then redraw, blend, move or remove it, and download the result. Ctrl-C stops the server.
It needs the editor extra: pip install ".[editor]" in the project's folder.
"""

import contextlib
import importlib.util
import os
import sys
import threading
import webbrowser

from absl import flags as absl_flags

from dc_tf.cli import common
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    common.define_input_flags(flags)
    absl_flags.DEFINE_string("tree_model", "chair-tree", "The model for superquadric trees.", flags)
    text = "The address to listen on. There is no password, so anyone who can reach it sees the files."
    absl_flags.DEFINE_string("host", "127.0.0.1", text, flags)
    absl_flags.DEFINE_integer("port", 8080, "If it is taken, a free one is used.", 0, 65535, flags)
    absl_flags.DEFINE_boolean("browser", True, "Open the page in the default browser.", flags)


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if importlib.util.find_spec("viser") is None:
        raise InputError('the editor needs viser; in the project\'s folder, run: pip install ".[editor]"')

    from dc_tf.editor.library import Library
    from dc_tf.editor.server import Editor, free_address
    from dc_tf.editor.session import MOST_SHAPES

    if len(args) > MOST_SHAPES:
        raise InputError(f"the editor takes at most {MOST_SHAPES} files, not {len(args)}")
    free_address(flags.host, flags.port)
    inputs = common.Inputs(flags, args)
    common.say("Loading the model")
    shapes = inputs.take_all_apart()
    library = Library(inputs.model, shapes, flags.tree_model)
    library.trace()
    editor = Editor(library, flags.host, flags.port)
    try:
        if not editor.is_local:
            common.say(f"Listening on {flags.host}, with no password: whoever reaches it sees these shapes")
        common.say(f"The editor is at {editor.url} (Ctrl-C stops it)")
        if flags.browser and _has_screen():
            threading.Thread(target=webbrowser.open, args=(editor.url,), daemon=True).start()
        wait_for_interrupt()
    finally:
        editor.stop()
    return 0


def wait_for_interrupt() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        threading.Event().wait()


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"))
    )
