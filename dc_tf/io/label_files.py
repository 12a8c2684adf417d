"""Files of labels as people write them: numbers or words, one for each point, vertex, face or edge."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from dc_tf.errors import InputError
from dc_tf.io.readers.tables import NO_DATA
from dc_tf.io.readers.text import decoded

UNLABELLED = "-1"
_MAX_BYTES_A_LABEL = 256
_MOST_TITLES = 8  # Lines.
_PEEK = 4096  # Bytes.
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?")
_FACE_NUMBERS = re.compile(r"[\d\s,;]+")
_BETWEEN = re.compile(r"[\s,;]+")
_CELLS = re.compile(r'[ "]*[,;\t][ "]*')
_HEADER = re.compile(r"(?i)(label|part|class|seg|segment)s?([ _]?(id|name))?")
_IGNORED = re.compile(r"(?i)-\d+(\.0*)?|unlabell?ed|ignored?")
_NO_LABEL = re.compile(r"(?i)|n/?a|nan|#n/a|#[a-z/0]+[!?]")  # What tables put in place of a value.


def read_label_file(path: Path, needs: dict[str, int]) -> np.ndarray:
    """A file's labels, as numbers if they all are, and otherwise as words.

    Args:
      needs: how many of each thing the shape has, such as {"faces": 12, "vertices": 8}. The file must have a
        label for each of one of them, or else list the faces of each part, as the labelled PSB does.
    """
    if not path.is_file():
        raise InputError(f"{path}: this file of labels is missing")
    if path.stat().st_size > _MAX_BYTES_A_LABEL * (max(needs.values()) + 16):
        raise InputError(f"{path}: far too large to hold the labels of its shape")
    counts = needs.values()
    labels = _array(path) if path.suffix.lower() == ".npy" else _text(path, needs)
    if len(labels) not in counts:
        wanted = " or ".join(f"{count:,} for its {name}" for name, count in needs.items())
        raise InputError(f"{path}: has {len(labels):,} labels, and its shape needs {wanted}")
    return labels


def holds_points(path: Path) -> bool:
    """Whether a file that may be a shape's labels starts like a shape of its own instead."""
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path, mmap_mode="r").squeeze().ndim > 1
        with path.open("rb") as file:
            lines = _lines(file.read(_PEEK))[:-1]
    except (OSError, ValueError, EOFError):
        return False
    return 3 * sum(len(_BETWEEN.split(line)) >= 3 for line in lines) > 2 * len(lines)


def label_names(labels: np.ndarray, path: Path) -> list[str]:
    """The name of each of a file's distinct labels, or UNLABELLED. A damaged one must not become a part."""
    if labels.dtype.kind in "biuf":
        if not (np.isfinite(labels) & (labels == np.floor(labels))).all():
            raise InputError(f"{path}: its labels are not all names or whole numbers")
        return [str(int(label)) if label >= 0 else UNLABELLED for label in labels]
    names = [UNLABELLED if _IGNORED.fullmatch(name) else name for name in labels.astype(str).tolist()]
    numbered = any(_NUMBER.fullmatch(name) for name in names if name != UNLABELLED)
    for name in names:
        if _NO_LABEL.fullmatch(name) or (numbered and not _NUMBER.fullmatch(name)):
            raise InputError(
                f"{path}: has {name!r} where {'a numbered' if numbered else 'a'} label should be"
            )
    return names


def _array(path: Path) -> np.ndarray:
    try:
        labels = np.array(np.load(path, mmap_mode="r")).squeeze()  # Mapped, so its header cannot lie.
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: not a plain NumPy array") from error
    if labels.ndim != 1 or labels.dtype.kind not in "biufUS":
        raise InputError(f"{path}: holds {labels.dtype} {labels.shape}, and not one list of labels")
    return labels


def _text(path: Path, needs: dict[str, int]) -> np.ndarray:
    lines = _lines(path.read_bytes())
    if "faces" in needs and _lists_faces(lines):
        return _from_face_lists(lines, needs["faces"], path)
    if len(lines) == 1:
        lines = _BETWEEN.split(lines[0].strip("[]"))
    lines = _without_titles(_below_header(lines), needs.values())
    if wide := next((line for line in dict.fromkeys(lines) if re.search(r"[,;\t]|\d +-?\d", line)), None):
        raise InputError(f"{path}: has several columns, as in {wide[:60]!r}; keep only the labels")
    try:
        return np.array(lines, float)
    except ValueError:
        return np.array([line[:_MAX_BYTES_A_LABEL] for line in lines])


def _below_header(lines: list[str]) -> list[str]:
    """The column that a header calls the labels, or all lines if there is none."""
    for start, line in enumerate(lines[:_MOST_TITLES]):
        names = _CELLS.split(line)
        place = next((i for i, name in enumerate(names) if _HEADER.fullmatch(name)), None)
        if place is not None and line not in lines[start + 1 :]:
            rows = list(map(_CELLS.split, lines[start + 1 :]))
            if set(map(len, rows)) == {len(names) + 1} and all(
                row[0] == str(i) for i, row in enumerate(rows)
            ):
                place += 1  # pandas numbers the rows, in a column with no name.
            elif any(len(row) > len(names) for row in rows):
                return lines[start + 1 :]
            return [row[place] if place < len(row) else "" for row in rows]
    return lines


def _without_titles(lines: list[str], counts: Collection[int]) -> list[str]:
    """Lines less a count of them, the words above numbers, or one word that is not used again."""
    if not lines or len(lines) in counts:
        return lines
    if lines[0] == str(len(lines) - 1):
        return lines[1:] if len(lines) - 1 in counts else lines
    first = next((i for i, line in enumerate(lines[:_MOST_TITLES]) if _NUMBER.match(line)), 1)
    return lines[first:] if len(lines) - first in counts and lines[0] not in lines[1:] else lines


def _lines(data: bytes) -> list[str]:
    """The lines that hold something. Each distinct one is cleaned once."""
    lines = decoded(data).replace("−", "-").removesuffix("\x1a").splitlines()
    clean = {
        line: line.split(" # ")[0].strip().strip(' \t,;"') for line in set(lines) if not NO_DATA.match(line)
    }
    return list(filter(None, map(clean.get, lines)))


def _lists_faces(lines: list[str]) -> bool:
    """Whether lines come in pairs: a part's name, then the numbers of its faces."""
    names, lists = lines[::2], lines[1::2]
    if len(names) != len(lists) or not all(map(_FACE_NUMBERS.fullmatch, lists)):
        return False
    is_list = [bool(_FACE_NUMBERS.fullmatch(line) and _BETWEEN.search(line)) for line in lines]
    return any(is_list[1::2]) and not any(is_list[::2])


def _from_face_lists(lines: list[str], count: int, path: Path) -> np.ndarray:
    lists = [np.array(_BETWEEN.split(line), float) for line in lines[1::2]]
    faces = np.concatenate(lists)
    faces -= min(faces.min(), 1)  # They count from 1, unless one is 0.
    if faces.max() >= count:
        raise InputError(f"{path}: lists more faces than the {count:,} that its shape has")
    if len(np.unique(faces)) < len(faces):
        raise InputError(f"{path}: lists a face twice")
    owners = np.full(count, -1)
    owners[faces.astype(int)] = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return np.array([*(name[:_MAX_BYTES_A_LABEL] for name in lines[::2]), UNLABELLED])[owners]
