"""Labels as people write them: numbers or words, in a column or a `.seg` file, one to each point or face."""

import re
from pathlib import Path

import numpy as np

from dc_tf.errors import InputError
from dc_tf.io.readers.tables import NO_DATA

_MAX_BYTES_A_LABEL = 256
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?")
_NO_LABEL = re.compile(r"(?i)|n/?a|nan|#n/a|#[a-z/0]+[!?]")  # What tables put in place of a value.


def read_label_file(path: Path, count: int) -> np.ndarray:
    """`count` labels, as numbers if they all are, and otherwise as words. A title line is passed over."""
    try:
        if path.stat().st_size > _MAX_BYTES_A_LABEL * (count + 16):
            raise InputError(f"{path}: far too large to hold the {count:,} labels of its shape")
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError as error:
        raise InputError(f"{path}: this file of labels is missing") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text") from error
    lines = [line.split(" # ")[0].strip(' \t,;"') for line in text.splitlines() if not NO_DATA.match(line)]
    if len(lines) == 1:
        lines = re.split(r"[\s,;]+", lines[0])
    if len(lines) == count + 1 and lines[0] not in lines[1:] and not lines[0][0].isdigit():
        lines = lines[1:]
    if len(lines) != count:
        raise InputError(f"{path}: has {len(lines):,} labels, and its shape needs {count:,}")
    if wide := next((line for line in lines if re.search(r"[,;\t]", line)), None):
        raise InputError(f"{path}: has several columns, as in {wide[:60]!r}; keep only the labels")
    try:
        return np.array(lines, float)
    except ValueError:
        return np.array(lines)


def label_names(labels: np.ndarray, path: Path) -> list[str]:
    """The name of each of a file's distinct labels. A damaged one must not become a part of its own."""
    if labels.dtype.kind in "iuf":
        if not (np.isfinite(labels) & (labels >= 0) & (labels == labels.round())).all():
            raise InputError(f"{path}: its labels are not all names or whole numbers from 0")
        return [str(int(label)) for label in labels]
    names = [str(label) for label in labels.astype(str)]
    numbered = any(map(_NUMBER.fullmatch, names))
    for name in names:
        if _NO_LABEL.fullmatch(name) or (numbered and not _NUMBER.fullmatch(name)):
            raise InputError(
                f"{path}: has {name!r} where {'a numbered' if numbered else 'a'} label should be"
            )
    return names
