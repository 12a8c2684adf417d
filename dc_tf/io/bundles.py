"""The one model in a folder or a zip, as shops hand them out."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from dc_tf.errors import InputError
from dc_tf.io import archives, credits
from dc_tf.io.limits import LIMITS, check_limit
from dc_tf.io.readers.text import decoded

_NESTING = 2  # Sketchfab's zips hold the author's own zip, with the textures beside it.
_NOTES = (".txt", ".csv")  # Beside a model, these are not points.
_SHOWN = 6


def model_in(folder: Path, suffixes: Sequence[str]) -> Path:
    """The file to read. Of one model in several formats, that is the one whose suffix comes first."""
    rank = {suffix: index for index, suffix in enumerate(suffixes)}
    files = sorted(
        (path for path in _files(folder) if path.suffix.lower() in rank),
        key=lambda path: (rank[path.suffix.lower()], path),
    )
    for lesser in (_NOTES, (".zip",)):
        files = [path for path in files if path.suffix.lower() not in lesser] or files
    if not files:
        raise InputError(f"holds no model; the known formats are {' '.join(suffixes)}")
    # ShapeNet keeps model.solid.binvox beside model.obj.
    stem, formats = files[0].stem.casefold(), [path.suffix.lower() for path in files]
    alike = (path.name.casefold().startswith(f"{stem}.") for path in files)
    if not all(alike) or formats.count(formats[0]) > 1:
        names = ", ".join(repr(path.relative_to(folder).as_posix()) for path in files[:_SHOWN])
        more = ", ..." * (len(files) > _SHOWN)
        raise InputError(f"holds {len(files):,} models ({names}{more}); give one of them by itself")
    return files[0]


def unpacked(archive: Path, scratch: Path, suffixes: Sequence[str]) -> Path:
    """The model in a zip, which is unpacked into `scratch`."""
    size = 0
    for depth in range(_NESTING):
        sizes = archives.sizes_in(archive)
        check_limit(len(sizes), "pieces")
        check_limit(size := size + sum(sizes), "bytes")
        archive = model_in(archives.as_folder(archive, scratch / str(depth)), suffixes)
        if archive.suffix.lower() != ".zip":
            return archive
    raise InputError("holds a zip within a zip within a zip; unpack it first")


def credits_in(folder: Path) -> tuple[str, ...]:
    """What a licence file beside the model says of its author and licence."""
    for path in sorted(_files(folder)):
        is_notice = re.fullmatch(
            r"(?i)(?:licen[cs]e|credits?|attribution|copyright)(?:\.txt|\.md)?", path.name
        )
        if is_notice and path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                lines = decoded(file.read(4000), "replace").splitlines()
            return credits.tidy(credits.in_comments([line.strip("*#-= \t") for line in lines[:12]]))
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
