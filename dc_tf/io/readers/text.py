"""Numbers out of the text of mesh files, with no Python loop over the lines."""

import codecs
import re

import numpy as np

from dc_tf.errors import InputError


def plain_lines(data: bytes) -> bytes:
    """Text with no byte-order mark, whose every line ends in a line feed."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("is UTF-16 text; save it as UTF-8")
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    return (data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data) + b"\n"


def decoded(data: bytes) -> str:
    """UTF-8 text. Other bytes become lone surrogates, so that names in another encoding stay distinct."""
    return data.decode("utf-8-sig", "surrogateescape")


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


def numbers(text: bytes, count: int, dtype: type = np.float64) -> np.ndarray:
    """The `count` blank-separated words of a text, as numbers."""
    if not count:
        return np.zeros(0, dtype)
    try:
        values: np.ndarray = np.fromstring(text, dtype, sep=" ")
        if len(values) == count:
            return values
    except ValueError:
        pass
    number = rb"[-+]?\d+" if dtype is np.int64 else rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
    wrong = re.search(rb"(?<!\S)(?!" + number + rb"(?!\S))\S{1,30}", text, re.IGNORECASE)
    word = wrong[0].decode(errors="replace") if wrong else ""
    raise InputError(f"has {word!r} where a number should be")


def rows(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the numbers of a text, then where each line that is not blank starts among them, and its length."""
    starts = word_starts(text)
    lengths = words_per_line(text, starts)
    lengths = lengths[lengths > 0]
    return numbers(text, len(starts)), np.cumsum(lengths) - lengths, lengths


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The concatenation of `arange(start, start + length)` for each start and length."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
