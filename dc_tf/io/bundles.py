"""The one model in a folder or a zip, as shops hand them out."""

import contextlib
import html
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from dc_tf.errors import InputError
from dc_tf.io import archives, credits
from dc_tf.io.limits import LIMITS, check_limit
from dc_tf.io.readers.text import decoded

_NOTES = (".txt", ".csv")  # Beside a model, these are not points.
_NOTICE = re.compile(r"(?i)(?:licen[cs]e|^credits?|^attribution|^copyright)(?:\.txt|\.md|\.html)?$")
_MOST_BESIDE = 200


def models_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """The models below a folder. Of one name in several formats, the first of `suffixes` counts."""
    rank = {suffix: index for index, suffix in enumerate(suffixes)}
    files = [path for path in _files(folder) if path.suffix.lower() in rank]
    for lesser in (_NOTES, (".zip",)):
        files = [path for path in files if path.suffix.lower() not in lesser] or files
    best: dict[str, str] = {}
    models = []
    for path in sorted(files, key=lambda path: (rank[path.suffix.lower()], path)):
        name = re.sub(r"\.(?:solid|surface)$", "", path.stem.casefold())  # ShapeNet's grids of a mesh.
        if best.setdefault(name, path.suffix.lower()) == path.suffix.lower():
            models.append(path)
    return sorted(models)


def unpack(archive: Path, scratch: Path) -> Path:
    """A folder in `scratch` with a zip's files.

    Sketchfab's zips hold the author's own, with the textures beside it. A single inner zip is unpacked too.
    """
    size = _checked_size(archive)
    folder = archives.as_folder(archive, scratch)
    inner = [path for path in _files(folder) if path.suffix.lower() == ".zip"]
    if len(inner) == 1:
        check_limit(size + _checked_size(inner[0]), "bytes")
        within = archives.as_folder(inner[0], scratch / "inner")
        inner[0].unlink()
        within.rename(inner[0])
    return folder


def _checked_size(archive: Path) -> int:
    sizes = archives.sizes_in(archive)
    check_limit(len(sizes), "pieces")
    check_limit(sum(sizes), "bytes")
    return sum(sizes)


def credits_in(folder: Path) -> tuple[str, ...]:
    """What a licence file below the folder of one model says of its author and licence."""
    return _notice_among(_files(folder))


def credits_beside(file: Path, suffixes: Sequence[str]) -> tuple[str, ...]:
    """The same from a licence file beside a model, if no other model lies there that it might speak of."""
    with contextlib.suppress(OSError), os.scandir(file.parent) as entries:
        near = [Path(entry.path) for entry in itertools.islice(entries, _MOST_BESIDE)]
        models = {path.stem for path in near if path.suffix.lower() in set(suffixes) - set(_NOTES)}
        if len(near) < _MOST_BESIDE and models == {file.stem}:
            return _notice_among(near)
    return ()


def _notice_among(files: list[Path]) -> tuple[str, ...]:
    for path in sorted(files):
        if _NOTICE.search(path.name) and path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                text = decoded(file.read(20_000), "replace")
            if path.suffix.lower() == ".html":
                text = re.sub(r"</(?:p|h\d|li|d[dt]|div)>|<br\b[^<>]*>", "\n", text.rpartition("</head>")[2])
                text = html.unescape(re.sub(r"<[^<>]*>", "", text))
            return credits.tidy(credits.in_licence(text))
    return ()


def _files(folder: Path) -> list[Path]:
    """All below a folder but what is hidden, such as the shadow files of macOS."""
    found: list[Path] = []
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
        if (count := count + len(folders) + len(names)) > LIMITS["pieces"]:
            raise InputError(f"holds over {LIMITS['pieces']:,} files, so it is not the folder of one model")
    return found
