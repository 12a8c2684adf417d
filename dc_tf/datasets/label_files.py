"""`.seg` files: one label for each point or face of a shape, in its order."""

import re
from pathlib import Path

import numpy as np

from dc_tf.errors import InputError

_MAX_BYTES_A_LABEL = 256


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
    lines = [
        line for line in (line.strip(' \t,;"') for line in text.splitlines()) if line[:1] not in ("", "#")
    ]
    if len(lines) == 1:
        lines = re.split(r"[\s,;]+", lines[0])
    if len(lines) == count + 1 and lines[0] not in lines[1:] and not lines[0][0].isdigit():
        lines = lines[1:]
    if len(lines) != count:
        raise InputError(f"{path}: has {len(lines):,} labels, and its shape needs {count:,}")
    try:
        return np.array(lines, float)
    except ValueError:
        return np.array(lines)
