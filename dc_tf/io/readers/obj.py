"""Wavefront OBJ.

trimesh's own reader regroups the faces by material, and results are wanted in the file's order.
"""

import re

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Mesh, Piece
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import text
from dc_tf.io.readers.mtl import read_materials
from dc_tf.io.readers.polygons import check_indices, distinct_corners, make_trimesh, rgba, triangulate
from dc_tf.io.readers.source import Source

PieceKey = tuple[tuple[str, ...], str]  # The path of names, and the material's name.


class _Lines:
    """The lines of an OBJ file, by their keyword."""

    def __init__(self, data: bytes) -> None:
        data = text.plain_lines(data)
        if b"\\" in data:
            data = text.without_comments(data).replace(b"\\\n", b" ")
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
        return text.without_comments(bytes(block))

    def names(self, keyword: str) -> list[str]:
        """What follows the keyword on each of those lines."""
        lines = self.where(keyword)
        spans = zip((self._starts[lines] + len(keyword)).tolist(), self._ends[lines].tolist(), strict=True)
        return [text.decoded(self._data[start:end].split(b" #")[0]).strip() for start, end in spans]


def read_obj(source: Source) -> Mesh:
    """One piece for each combination of object, group and material."""
    lines = _Lines(source.data)
    if not len(lines.where("f")):
        raise InputError("has no faces, so it is cut short or no OBJ mesh; save points as .ply or .xyz")
    check_limit(len(lines.where("v")), "vertices")
    check_limit(len(lines.where("f")), "triangles")
    table = _table(lines, "v", least=3, most=6, default=np.nan)
    vertices, extra = table[:, :3], table[:, 3:]
    colors = None if np.isnan(extra[:, 2]).all() else rgba(np.nan_to_num(extra, nan=1))
    uv, normals = _table(lines, "vt", least=1, most=2), _table(lines, "vn", least=3, most=3)
    (at_vertex, at_uv, at_normal), sizes = _corners(lines)
    check_indices(at_vertex, len(vertices))
    if (
        not source.data[-1:].isspace()
        and (np.bincount(at_vertex, minlength=len(vertices)) == 0).mean() > 0.05
    ):
        raise InputError(
            "is cut short: it stops in the middle of a line, before its faces use all its vertices"
        )
    triangles, polygons = triangulate(vertices, at_vertex, sizes)

    materials = read_materials(source, lines.names("mtllib"))
    keys, piece_of_polygon = _pieces(lines)
    order = np.argsort(piece_of_polygon[polygons], kind="stable")
    ends = np.cumsum(np.bincount(piece_of_polygon[polygons]))
    pieces = []
    for (path, material), face_ids in zip(keys, np.split(order, ends[:-1]), strict=True):
        corners = triangles[face_ids].ravel()
        indices = {"vertices": at_vertex[corners]}
        if len(uv) and at_uv[corners].max() >= 0:
            indices["uv"] = check_indices(at_uv[corners].clip(0), len(uv), "texture coordinate")
        if at_normal[corners].min() >= 0 and at_normal[corners].max() < len(normals):
            indices["normals"] = at_normal[corners]
        chosen, faces = distinct_corners(*indices.values())
        tables = {"vertices": vertices, "uv": uv, "normals": normals}
        mesh = make_trimesh(
            faces=faces.reshape(-1, 3),
            material=materials.get(material),
            vertex_colors=None if colors is None else colors[indices["vertices"][chosen]],
            **{name: tables[name][at[chosen]] for name, at in indices.items()},
        )
        pieces.append(Piece(path, mesh, face_ids))
    return Mesh(tuple(pieces))


def _table(lines: _Lines, keyword: str, least: int, most: int, default: float = 0) -> np.ndarray:
    """float [N, most]: the numbers on a keyword's lines."""
    values, starts, lengths = text.rows(lines.block(keyword))
    if len(lengths) < len(lines.where(keyword)) or lengths.min(initial=least) < least:
        raise InputError(f"is damaged or cut short: a '{keyword}' line has too few numbers")
    table = np.full((len(starts), most), default, float)
    for column in range(min(most, lengths.max(initial=0))):
        table[:, column] = np.where(lengths > column, values.take(starts + column, mode="clip"), default)
    return table


def _corners(lines: _Lines) -> tuple[list[np.ndarray], np.ndarray]:
    """Each corner's vertex, texture coordinate and normal from 0, or -1 for none; and each face's size."""
    block = lines.block("f")
    if b"/" in block:
        block = block.replace(b"//", b"/0/").replace(b"/ ", b"/0 ").replace(b"/\n", b"/0\n")
    starts = text.word_starts(block)
    sizes = text.words_per_line(block, starts)
    fields = 1 + np.diff(np.searchsorted(text.positions(block, "/"), starts), append=block.count(b"/"))
    values = text.numbers(block.replace(b"/", b" "), int(fields.sum()), np.int64)
    firsts = np.cumsum(fields) - fields
    indices = []
    for field, keyword in enumerate(("v", "vt", "vn")):
        index = np.where(fields > field, values.take(firsts + field, mode="clip"), 0) - 1
        if index.min(initial=0) < -1:  # A negative index counts back from the face's own line.
            defined = np.repeat(np.searchsorted(lines.where(keyword), lines.where("f")), sizes)
            index = np.where(index < -1, defined + index + 1, index)
        indices.append(index)
    return indices, sizes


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
        path = tuple(name for name in (names[0][o], names[1][g]) if name)
        piece_of_run.append(pieces.setdefault((path, names[2][m]), len(pieces)))
        check_limit(len(pieces), "pieces")
    return list(pieces), np.repeat(piece_of_run, np.diff(runs, append=len(faces)))
