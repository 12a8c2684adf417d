"""Files that came from the browser together, on disk for as long as something may read them."""

import collections
import contextlib
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from dc_tf.editor.storage import new_id
from dc_tf.errors import InputError
from dc_tf.io import bundles, reading

MOST_FILES = 5000  # In one drop.


class Drop:
    """Files that came together, in a folder that goes when nothing refers to it."""

    def __init__(self, files: Iterable[tuple[str, BinaryIO]]) -> None:
        top = Path(tempfile.mkdtemp(prefix="dc-tf-drop-")).resolve()
        weakref.finalize(self, shutil.rmtree, top, ignore_errors=True)
        self.items: dict[Path, str] = {}  # Each file or folder that was dropped, and why it was not kept.
        self.designs: dict[str | None, str] = {}  # The ids of those that it started, by category.
        seen = collections.Counter[tuple[str, ...]]()
        for path, stream in files:
            names = PureWindowsPath(path).parts  # It knows both separators, and drives.
            if not names or PureWindowsPath(path).anchor or ".." in names:
                self.items[top / re.sub(r"[/\\:]", " ", f"“{path}”")] = "has a name that leaves its folder"
                continue
            key = tuple(map(str.casefold, names))
            folder = top / str(seen[key]) / "files"  # Namesakes lie apart, and ../ finds nothing.
            seen[key] += 1
            self.items.setdefault(folder / names[0], "")
            try:
                folder.joinpath(*names).parent.mkdir(parents=True, exist_ok=True)
                with folder.joinpath(*names).open("xb") as file:
                    shutil.copyfileobj(stream, file)
            except (OSError, ValueError) as error:
                self.items[folder / names[0]] = f"could not be kept: {getattr(error, 'strerror', error)}"
        self.items = {each: fault for path, fault in self.items.items() for each in _one_model_each(path)}


def _one_model_each(path: Path) -> list[Path]:
    """The models of a folder or zip that holds several, and otherwise just itself."""
    with contextlib.suppress(InputError, OSError):  # Reading it gives the reason.
        is_zip = path.suffix.lower() == ".zip" and path.is_file()
        folder = bundles.unpack(path, path.parents[1] / new_id()) if is_zip else path
        if len(models := bundles.models_in(folder, reading.SUFFIXES)) > 1:
            return models
    return [path]
