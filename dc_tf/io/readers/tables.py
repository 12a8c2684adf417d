"""Point clouds in text tables, as scanners, scripts and spreadsheets write them."""

import csv
import re

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Points
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.polygons import rgba
from dc_tf.io.readers.source import Source
from dc_tf.io.readers.text import decoded, plain_lines

_SEPARATORS = (";", "\t", "|", ",", None)  # None is any run of blanks.
_NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_AXIS = re.compile(
    r"(?:(?:pos|position|point|coord)[ _.]?)?([xyz])(?:[ _.-]?(?:pos|coord)\w*|[ _][cm]?m|\s*[(\[].*)?"
)
_COLOURS = (("red", "green", "blue"), ("r", "g", "b"))
_BLANKS = ' \t,;|"'
_LONGEST = 50_000  # Characters of a line.
_TOO_FEW = "does not have the three numbers of a point"
# An empty row or a comment. A spreadsheet's #N/A or #DIV/0! is a damaged value, not a comment.
NO_DATA = re.compile(r"""[\s,;|"]*(?:$|//|%|```|#(?!N/A|[A-Z/0]+[!?]|##+[,;\t]))""")


def read_table(source: Source) -> Points:
    """One point a line: the columns that a header names x, y and z, or else the first three of numbers."""
    lines = _lines(source.data)
    used = [i for i, line in enumerate(lines) if not NO_DATA.match(line)]
    if not used:
        raise InputError("has no points")

    middle = used[len(used) // 2]  # It shows the layout, whatever stands above the table.
    separator = max(_SEPARATORS, key=lambda separator: _score(lines[middle], separator))
    if _count_numbers(lines[middle], separator) < 3:
        raise _bad_line(middle, lines[middle], _TOO_FEW)
    first = next(k for k, i in enumerate(used) if _is_data(lines[i], separator))
    above = lines[: used[first]]
    names = _header(above, separator, len(_cells(lines[middle], separator)))
    used = _point_lines(lines, used[first:], above)

    rows = [lines[i] for i in used]
    if len(longest := max(rows, key=len)) > _LONGEST:
        raise _bad_line(used[rows.index(longest)], longest, "is too long for one point")
    if separator != "," and any("," in row for row in rows):
        rows = _with_decimal_points(rows, used)
    columns = _columns(rows, used, separator, len(names))
    names = [*names, *[""] * len(columns)][: len(columns)]
    if not set("xyz") <= set(names):
        axes = dict(zip(_coordinate_columns(columns, rows, used, separator), "xyz", strict=True))
        names = [axes.get(i, "" if name in axes.values() else name) for i, name in enumerate(names)]
    names = [name if name and name not in names[:i] else f"column{i + 1}" for i, name in enumerate(names)]
    for axis in "xyz":
        if (column := columns[names.index(axis)]).dtype.kind != "f":
            row = int(np.argmax([not _NUMBER.fullmatch(c) or "," in c or len(c) == 100 for c in column]))
            raise _bad_line(used[row], lines[used[row]], f"has {str(column[row])!r} where {axis} should be")
    return named_points(dict(zip(names, columns, strict=True)))


def named_points(columns: dict[str, np.ndarray]) -> Points:
    """The points in columns that include x, y and z."""
    others = {name: values for name, values in columns.items() if name not in ("x", "y", "z")}
    colors = None
    for names in _COLOURS:
        if all(name in others and others[name].dtype.kind in "fiu" for name in names):
            colors = rgba(np.stack([others[name] for name in names], axis=1))
    return Points(np.stack([columns[axis] for axis in "xyz"], axis=1).astype(float), others, colors)


def names_of(indices: np.ndarray, names: list[str]) -> np.ndarray:
    """A column of words: `names[indices]`."""
    table = np.array([name[:100] for name in names])
    if len(table) == 1:
        return np.broadcast_to(table, len(indices))
    check_limit(len(indices) * table.itemsize // 4, "bytes")
    return table[indices]


def _lines(data: bytes) -> list[str]:
    """The lines of a table, less their remarks and trailing separators."""
    text = decoded(plain_lines(data))
    if "\0" in text:
        raise InputError("is not text, so it is no table of points")
    check_limit(max(text.count("\n") - 100, 0), "points")  # Some lines are not points.
    text = text.replace("−", "-").replace("\xa0", " ")
    text = re.sub(r"(?<=\d)[ \t]+# .*", "", text) if "# " in text else text
    return [line.rstrip(" \t,;|") for line in text.split("\n")]


def _point_lines(lines: list[str], used: list[int], above: list[str]) -> list[int]:
    """The used lines, less the counts that start the scans of a .pts file and the headers of joined files."""
    if re.fullmatch(r"\d{1,9}", first := "".join(above).strip()):
        count = int(first) + sum(int(lines[i]) for i in used if lines[i].strip().isdecimal())
        used = [i for i in used if not lines[i].strip().isdecimal()]
        if count != len(used):
            raise InputError(f"is cut short or damaged: it promises {count:,} points and has {len(used):,}")
    headers = {line for line in above if line.strip(_BLANKS)}
    return [i for i in used if lines[i] not in headers]


def _cells(line: str, separator: str | None) -> list[str]:
    line = line[:_LONGEST] if separator else " ".join(line[:_LONGEST].split())
    return [
        cell.strip() for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    ]


def _count_numbers(line: str, separator: str | None) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in _cells(line, separator))


def _score(line: str, separator: str | None) -> tuple[int, int]:
    """How well a separator splits a line: into three numbers or more, and then into few other things."""
    numbers = _count_numbers(line, separator)
    return min(numbers, 3), numbers - len(_cells(line, separator))


def _is_data(line: str, separator: str | None) -> bool:
    """Whether a line is a point, even a damaged one, and not a title or a header."""
    cells = [cell for cell in _cells(line, separator) if cell]
    if cells[:3] == ["0", "1", "2"] and cells == [str(i) for i in range(len(cells))] and separator == ",":
        return False  # What pandas calls columns without names.
    numbers = _count_numbers(line, separator)
    return numbers >= 2 and 2 * numbers >= len(cells) - (numbers >= 3 and separator is not None) * len(cells)


def _header(above: list[str], separator: str | None, width: int) -> list[str]:
    """The columns' lower-case names, with those of the coordinates cut to x, y and z."""
    written = [line for line in above if line.strip(_BLANKS)][-20:]
    for line in reversed(written):
        for between in (separator, ",", None):
            line = line.lstrip("#/% ").lower()
            cells = _cells(
                line if between else re.sub(r"(?<!\s)\s++[(\[][^)\]]{0,9}[)\]]", "", line), between
            )
            names = [axis[1] if (axis := _AXIS.fullmatch(cell)) else cell for cell in cells]
            if set("xyz") <= set(names) and (between or len(names) <= width):
                return names
    names = _cells(written[-1].lower(), separator) if written and separator else []
    return names if len(names) == width else []


def _with_decimal_points(rows: list[str], used: list[int]) -> list[str]:
    """Rows whose decimal commas are points, unless the commas might mark thousands."""
    text = "\n".join(rows)
    if not re.search(r"(?<![\d,.])(?:0|\d{4,}),\d|\d,(?:\d{1,2}|\d{4,})(?!\d)", text):
        row = next((k for k, line in enumerate(rows) if re.search(r"\d,\d", line)), None)
        if row is not None:
            cause = "has a comma that may mark decimals or thousands; write numbers as 1234.5"
            raise _bad_line(used[row], rows[row], cause)
    return re.sub(r",(?=\d)", ".", text).split("\n")


def _columns(rows: list[str], used: list[int], separator: str | None, named: int) -> list[np.ndarray]:
    """Each column as floats, or as str where it has words or gaps."""
    try:
        columns = list(np.loadtxt(rows, delimiter=separator, quotechar='"', comments=None, ndmin=2).T)
    except ValueError:
        table = [_cells(row, separator) for row in rows]
        width = max(named, len(table[len(table) // 2]))
        for number, row, cells in zip(used, rows, table, strict=True):
            # Between blanks a gap cannot be seen, so a short row's cells might belong to any column.
            if len(cells) > width or (len(cells) < width and (separator is None or not named)):
                raise _bad_line(number, row, f"has {len(cells)} columns, and others have {width}") from None
            cells.extend([""] * (width - len(cells)))
        columns = [_numbers_or_words(cells) for cells in zip(*table, strict=True)]
    if named and separator == "," and len(columns) >= 2 * named:
        raise _bad_line(used[0], rows[0], "has more columns than the header; write decimals with a point")
    return columns


def _numbers_or_words(cells: tuple[str, ...]) -> np.ndarray:
    try:
        return np.array(cells, float)
    except ValueError:
        return np.array([cell[:100] for cell in cells])


def _coordinate_columns(
    columns: list[np.ndarray], rows: list[str], used: list[int], separator: str | None
) -> list[int]:
    """The first three columns of numbers, after one that numbers the rows."""
    middle = len(rows) // 2
    numeric = [i for i, cell in enumerate(_cells(rows[middle], separator)) if _NUMBER.fullmatch(cell)]
    if len(numeric) < 3:
        raise _bad_line(used[middle], rows[middle], _TOO_FEW)
    leading = [columns[i] for i in numeric[:4] if columns[i].dtype.kind == "f"]
    whole = [bool((column % 1 == 0).all()) for column in leading]
    if len(leading) == 4 and whole[0]:
        if (np.diff(leading[0]) == 1).all() or (
            not any(whole[1:]) and len(np.unique(leading[0])) == len(rows)
        ):
            return numeric[1:4]
        if not any(whole[1:]):
            cause = "starts with a whole number that may be x or a label; add a header that names x, y and z"
            raise _bad_line(used[0], rows[0], cause)
    return numeric[:3]


def _bad_line(index: int, line: str, cause: str) -> InputError:
    return InputError(f"line {index + 1} {cause}: {line[:60]!r}")
