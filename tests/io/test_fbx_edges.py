"""FBX meshes with faces of one or two corners, in each of the format's encodings."""

import struct
import zlib

import numpy as np
import pytest
from small_files import CORNERS, FACES, triangles, write

from dc_tf.io.reading import read_shape


def layer(kind, mapping, reference, *arrays):
    words = [("MappingInformationType", [mapping], []), ("ReferenceInformationType", [reference], [])]
    return f"LayerElement{kind}", [0], [*words, *((name, [values], []) for name, values in arrays)]


def geometry(id, faces):
    """Face f has material f % 2, its vertices as normals, and f as its u."""
    corners = np.concatenate(faces)
    ends = np.concatenate([[*face[:-1], ~face[-1]] for face in faces]).astype("<i4")
    owners = np.repeat(np.arange(len(faces)), list(map(len, faces))).astype("<i4")
    uv = np.c_[np.arange(len(faces)), np.zeros(len(faces))].ravel()
    layers = [
        layer("Normal", "ByPolygonVertex", "Direct", ("Normals", np.eye(4, 3)[corners % 3].ravel())),
        layer("UV", "ByPolygonVertex", "IndexToDirect", ("UV", uv), ("UVIndex", owners)),
        layer(
            "Material", "ByPolygon", "IndexToDirect", ("Materials", np.arange(len(faces), dtype="<i4") % 2)
        ),
    ]
    uses = [("LayerElement", [], [("Type", [name], []), ("TypedIndex", [0], [])]) for name, *_ in layers]
    arrays = [("Vertices", [CORNERS.astype("<f8").ravel()], []), ("PolygonVertexIndex", [ends], [])]
    return "Geometry", [id, "Geometry::mesh", "Mesh"], [*arrays, *layers, ("Layer", [0], uses)]


def scene():
    version = [("Version", [232], [])]
    objects = [
        geometry(1, [[0, 3], FACES[0], [1], [2, 3], FACES[1]]),
        geometry(2, [[0, 1], [1, 2]]),
        *(("Model", [id, f"Model::{name}", "Mesh"], version) for id, name in ((3, "leg"), (4, "wire"))),
        *(("Material", [id, f"Material::{name}", ""], version) for id, name in ((5, "even"), (6, "odd"))),
    ]
    links = [(3, 0), (4, 0), (1, 3), (2, 4), (5, 3), (6, 3)]
    units = [("P", ["UnitScaleFactor", "double", "Number", "", 100.0], [])]
    return [
        ("FBXHeaderExtension", [], [("FBXVersion", [7400], [])]),
        ("GlobalSettings", [], [("Properties70", [], units)]),
        ("Objects", [], objects),
        ("Connections", [], [("C", ["OO", *link], []) for link in links]),
    ]


def as_text(records):
    def word(value):
        if isinstance(value, np.ndarray):
            return f"*{len(value)} {{\na: {','.join(map(str, value))}\n}}"
        return f'"{value}"' if isinstance(value, str) else str(value)

    return "".join(
        f"{name}: {', '.join(map(word, values))}" + (f" {{\n{as_text(children)}}}\n" if children else "\n")
        for name, values, children in records
    )


def as_binary(records, version):
    head = struct.Struct("<3QB" if version >= 7500 else "<3IB")
    data = bytearray(b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", version))

    def word(value, is_id):
        if isinstance(value, np.ndarray):
            kind, packed = b"i" if value.dtype.kind == "i" else b"d", zlib.compress(value.tobytes())
            return kind + struct.pack("<3I", len(value), 1, len(packed)) + packed
        if isinstance(value, str):
            text = b"\0\x01".join(value.encode().split(b"::")[::-1])
            return b"S" + struct.pack("<I", len(text)) + text
        kind, code = (b"D", "<d") if isinstance(value, float) else (b"L", "<q") if is_id else (b"I", "<i")
        return kind + struct.pack(code, value)

    def add(records):
        for name, values, children in records:
            start, words = len(data), b"".join(word(value, len(values) == 3) for value in values)
            data.extend(bytes(head.size) + name.encode() + words)
            if children:
                add(children)
            head.pack_into(data, start, len(data), len(values), len(words), len(name))
        data.extend(bytes(head.size))

    add(records)
    return bytes(data) + bytes(160)


@pytest.mark.parametrize("version", ["text", 7400, 7500])
def test_short_faces_are_ignored_and_the_others_keep_their_own_looks(tmp_path, version):
    content = "; FBX 7.4.0\n" + as_text(scene()) if version == "text" else as_binary(scene(), version)
    mesh = read_shape(write(tmp_path, "a.fbx", content))
    np.testing.assert_allclose(triangles(mesh), CORNERS[FACES[:2]], atol=1e-6)
    assert [(piece.path, piece.material_name) for piece in mesh.pieces] == [
        (("leg",), "odd"),
        (("leg",), "even"),
    ]
    for piece, face, u in zip(mesh.pieces, FACES, (1, 4), strict=False):
        assert set(piece.patch.uv[:, 0]) == {u}
        np.testing.assert_allclose(piece.patch.normals[piece.patch.faces[0]], np.eye(3)[np.array(face) % 3])
