"""Numbers out of the text of mesh files, with no Python loop over the lines."""

import json
import re
from collections.abc import Callable

import numpy as np

from dc_tf.errors import InputError
from dc_tf.io.limits import check_limit

LineNumber = Callable[[int], int]  # From a line's index in some text to its number in the file.


def decoded(data: bytes, errors: str = "surrogateescape") -> str:
    """Unicode text. Bytes of an older code page become lone surrogates, so that names stay distinct."""
    return data.decode(json.detect_encoding(data), errors)


def plain_lines(data: bytes) -> bytes:
    """UTF-8 text with no byte-order mark, whose every line ends in a line feed."""
    data = decoded(data).encode(errors="surrogateescape").removesuffix(b"\x1a")
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
    check_limit(data.count(b"\n"), "lines")
    return data + b"\n"


def without_remark(name: str) -> str:
    """A name less the comment after it. In 3ds Max's `Material #25`, the number is part of the name."""
    return re.split(r"\s#(?!\d)", name, maxsplit=1)[0].strip()


def without_comments(text: bytes) -> bytes:
    """Text with nothing between a # and the end of its line."""
    return re.sub(rb"#[^\n]*", b"", text) if b"#" in text else text


def word_starts(text: bytes) -> np.ndarray:
    """int [words]: where each run of non-blank bytes begins."""
    is_word = np.frombuffer(b" " + text, np.uint8) > ord(" ")
    return np.flatnonzero(is_word[1:] > is_word[:-1])


def positions(text: bytes, character: str) -> np.ndarray:
    """int [N]: where a character stands."""
    return np.flatnonzero(np.frombuffer(text, np.uint8) == ord(character))


def words_per_line(text: bytes, starts: np.ndarray) -> np.ndarray:
    """int [lines]: how many of the words that begin at `starts` each line has."""
    return np.diff(np.searchsorted(starts, positions(text, "\n")), prepend=0)


def numbers(text: bytes, count: int, line_number: LineNumber, dtype: type = np.float64) -> np.ndarray:
    """The `count` blank-separated words of a text, as numbers."""
    if not count:
        return np.zeros(0, dtype)
    has_decimal_commas = b"," in text and b"." not in text  # As exporters write in many countries.
    try:
        values: np.ndarray = np.fromstring(
            text.replace(b",", b".") if has_decimal_commas else text, dtype, sep=" "
        )
        if len(values) == count:
            return values
    except ValueError:
        pass
    number = rb"[-+]?\d+" if dtype is np.int64 else rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
    number = number.replace(rb"\.", b",") if has_decimal_commas else number
    wrong = re.search(rb"(?<!\S)(?!" + number + rb"(?!\S))\S{1,30}", text, re.IGNORECASE)
    if wrong is None:
        raise InputError("is damaged: some of its numbers are missing or run together")
    line = line_number(text.count(b"\n", 0, wrong.start()))
    raise InputError(f"line {line} has {wrong[0].decode(errors='replace')!r} where a number should be")


def rows(text: bytes, line_number: LineNumber) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the numbers of a text, then where each line that is not blank starts among them, and its length."""
    starts = word_starts(text)
    lengths = words_per_line(text, starts)
    lengths = lengths[lengths > 0]
    return numbers(text, len(starts), line_number), np.cumsum(lengths) - lengths, lengths


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The concatenation of `arange(start, start + length)` for each start and length."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
