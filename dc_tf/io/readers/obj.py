"""Wavefront OBJ.

trimesh's own reader regroups the faces by material, and results are wanted in the file's order.
"""

import re

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Mesh, Piece
from dc_tf.io import credits
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import text
from dc_tf.io.readers.mtl import Library
from dc_tf.io.readers.polygons import Channels, groups, list_polygons, make_patch, rgba, sided
from dc_tf.io.readers.source import Source

PieceKey = tuple[tuple[str, ...], str]  # The path of names, and the material's name.
_JOINT = b"\v"  # A blank that stands where a backslash joined two lines.


class _Lines:
    """The lines of an OBJ file, by their keyword."""

    def __init__(self, data: bytes) -> None:
        data = text.plain_lines(data)
        self.ends_mid_line = not data[-2:].isspace()
        if b"\\" in data:  # A comment that ends in a backslash does not go on.
            data = re.sub(rb"#[^#\n]*\\\n", b"#\n", data).replace(b"\\\n", _JOINT) + b"\n"
        self._index(data)
        if np.isin(self._heads[0], tuple(b" \t")).any():
            self._index(re.sub(rb"(?m)^[ \t]+", b"", data))

    def _index(self, data: bytes) -> None:
        self._data = data
        self._ends = text.positions(data, "\n") + 1
        self._starts = np.append(0, self._ends[:-1])
        characters = np.frombuffer(data, np.uint8)
        self._heads = [characters.take(self._starts + i, mode="clip") for i in range(7)]

    def where(self, keyword: str) -> np.ndarray:
        """int [N]: the numbers of the lines that begin with a keyword."""
        matches = self._heads[len(keyword)] <= ord(" ")
        for head, character in zip(self._heads, keyword, strict=False):
            matches &= head == ord(character)
        return np.flatnonzero(matches)

    def block(self, keyword: str) -> bytes:
        """Those lines joined, without the keyword."""
        lines = self.where(keyword)
        lengths = (self._ends - self._starts)[lines]
        firsts, lasts = lines[np.diff(lines, prepend=-2) > 1], lines[np.diff(lines, append=2**62) > 1]
        runs = zip(self._starts[firsts].tolist(), self._ends[lasts].tolist(), strict=True)
        block = bytearray().join([self._data[start:end] for start, end in runs])
        for i in range(len(keyword)):
            np.frombuffer(block, np.uint8)[np.cumsum(lengths) - lengths + i] = ord(" ")
        if b"#" in block:  # Older Windows programs print NaN as -1.#IND00.
            return text.without_comments(re.sub(rb"1[.,]#(?:IND|INF|[QS]NAN)\d*", b"nan", block))
        return bytes(block)

    def names(self, keyword: str) -> list[str]:
        """What follows the keyword on each of those lines."""
        lines = self.where(keyword)
        spans = zip((self._starts[lines] + len(keyword)).tolist(), self._ends[lines].tolist(), strict=True)
        return [text.decoded(self._data[start:end]).strip() for start, end in spans]

    def comments(self) -> list[str]:
        """Those before the first vertex."""
        head = text.decoded(self._data[: min([100_000, *self._starts[self.where("v")[:1]]])])
        return [line.lstrip("#").strip() for line in head.split("\n") if line.startswith("#")]

    def number(self, keyword: str, index: int) -> int:
        """The number in the file of one of a keyword's lines."""
        line = self.where(keyword)[index]
        return 1 + line + self._data.count(_JOINT, 0, self._starts[line])


def read_obj(source: Source) -> Mesh:
    """One piece for each combination of object, group and material."""
    lines = _Lines(source.data)
    if not len(lines.where("f")):
        raise InputError("has no faces, so it is cut short or no OBJ mesh; save points as .ply or .xyz")
    check_limit(len(lines.where("v")), "vertices")
    check_limit(len(lines.where("f")), "triangles")
    table = _table(lines, "v", least=3, most=6, default=np.nan)
    vertices, extra = table[:, :3], table[:, 3:]
    uv, normals = _table(lines, "vt", least=1, most=2), _table(lines, "vn", least=3, most=3)
    (at_vertex, at_uv, at_normal), sizes = _corners(lines)
    _check_indices(lines, sizes, at_vertex, len(vertices), "vertex")
    if len(uv):
        _check_indices(lines, sizes, at_uv.clip(0), len(uv), "texture coordinate")
    is_unused = np.bincount(at_vertex, minlength=len(vertices)) == 0
    if lines.ends_mid_line and (sizes[-1] < 3 or (is_unused.mean() > 0.05 and not len(lines.where("l")))):
        raise InputError("is cut short: it stops in the middle of a line, before its faces are complete")
    listing = list_polygons(vertices, at_vertex, sizes)

    shared: Channels = {"vertices": (vertices, at_vertex)}
    if not np.isnan(extra[:, 2]).all():
        shared["colours"] = rgba(np.nan_to_num(extra, nan=1)), at_vertex
    source.credits += credits.in_comments(lines.comments())
    keys, piece_of_polygon = _pieces(lines)
    library = Library(source, lines.names("mtllib"), is_needed=any(name for _, name in keys))
    pieces, uv_channel = [], (uv, at_uv.clip(0))
    for index, face_ids in groups(piece_of_polygon[listing.polygons]):
        (path, name), triangles, channels = keys[index], listing.triangles[face_ids], dict(shared)
        if len(uv) and at_uv[triangles].max() >= 0:
            channels["uv"] = uv_channel
        if (own := at_normal[triangles]).min() >= 0 and own.max() < len(normals):
            channels["normals"] = normals, at_normal
        patch = make_patch(channels, triangles, library.material(name, "uv" in channels))
        pieces.append(Piece(path, patch, face_ids, text.without_remark(name)))
    return sided(Mesh(tuple(pieces), listing))


def _table(lines: _Lines, keyword: str, least: int, most: int, default: float = 0) -> np.ndarray:
    """float [N, most]: the numbers on a keyword's lines."""
    block = lines.block(keyword)
    words = text.word_starts(block)
    lengths = text.words_per_line(block, words)
    values = text.numbers(block, len(words), lambda index: lines.number(keyword, index))
    if lengths.min(initial=least) < least:
        line = lines.number(keyword, int(np.argmax(lengths < least)))
        raise InputError(f"is damaged or cut short: line {line} has too few numbers for '{keyword}'")
    table, starts = np.full((len(lengths), most), default, float), np.cumsum(lengths) - lengths
    for column in range(min(most, lengths.max(initial=0))):
        table[:, column] = np.where(lengths > column, values.take(starts + column, mode="clip"), default)
    return table


def _corners(lines: _Lines) -> tuple[list[np.ndarray], np.ndarray]:
    """Each corner's vertex, texture coordinate and normal from 0, or -1 for none; and each face's size."""
    block = lines.block("f")
    if b"/" in block:
        block = block.replace(b"//", b"/0/")
        for blank in (b" ", b"\t", b"\n"):
            block = block.replace(b"/" + blank, b"/0" + blank) if blank in block else block
    starts = text.word_starts(block)
    sizes = text.words_per_line(block, starts)
    fields = 1 + np.diff(np.searchsorted(text.positions(block, "/"), starts), append=block.count(b"/"))
    block = block.replace(b"/", b" ")
    values = text.numbers(block, int(fields.sum()), lambda index: lines.number("f", index), np.int64)
    firsts = np.cumsum(fields) - fields
    indices = []
    for field, keyword in enumerate(("v", "vt", "vn")):
        index = np.where(fields > field, values.take(firsts + field, mode="clip"), 0) - 1
        if index.min(initial=0) < -1:  # A negative index counts back from the face's own line.
            defined = np.repeat(np.searchsorted(lines.where(keyword), lines.where("f")), sizes)
            index = np.where(index < -1, defined + index + 1, index)
        indices.append(index)
    return indices, sizes


def _check_indices(lines: _Lines, sizes: np.ndarray, indices: np.ndarray, count: int, what: str) -> None:
    if (wrong := (indices < 0) | (indices >= count)).any():
        line = lines.number("f", int(np.searchsorted(np.cumsum(sizes), wrong.argmax(), "right")))
        raise InputError(
            f"is damaged or cut short: line {line} uses a {what} that is not among the {count:,} it has"
        )


def _pieces(lines: _Lines) -> tuple[list[PieceKey], np.ndarray]:
    """The pieces in order of appearance, and the piece [P] of each face line."""
    faces = lines.where("f")
    names = [["", *lines.names(keyword)] for keyword in ("o", "g", "usemtl")]
    latest = np.stack([np.searchsorted(lines.where(keyword), faces) for keyword in ("o", "g", "usemtl")])
    # A group ends with its object, unless it has had no faces yet.
    group_start = np.searchsorted(faces, np.append(0, lines.where("g")))[latest[1]]
    latest[1, latest[0, group_start] != latest[0]] = 0
    runs = np.flatnonzero(np.diff(latest, prepend=-1).any(axis=0))
    pieces: dict[PieceKey, int] = {}
    piece_of_run = []
    for o, g, m in latest[:, runs].T.tolist():
        path = tuple(filter(None, (text.without_remark(f" {name}") for name in (names[0][o], names[1][g]))))
        piece_of_run.append(pieces.setdefault((path, names[2][m]), len(pieces)))
        check_limit(len(pieces), "pieces")
    return list(pieces), np.repeat(piece_of_run, np.diff(runs, append=len(faces)))
