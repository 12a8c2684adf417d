"""3MF builds, through lib3mf."""

import functools
import io
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from dc_tf.geometry.colours import to_linear_rgba
from dc_tf.geometry.materials import Material, Texture
from dc_tf.geometry.patches import Patch
from dc_tf.geometry.shape import Mesh, Points
from dc_tf.io import credits
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.libraries import library
from dc_tf.io.readers.maps import make_material
from dc_tf.io.readers.polygons import Channels, check_indices, groups, make_patch
from dc_tf.io.readers.scenes import Placed, assemble
from dc_tf.io.readers.source import Source

_MILLIMETRES = {
    "MicroMeter": 1e-3,
    "MilliMeter": 1,
    "CentiMeter": 10,
    "Inch": 25.4,
    "Foot": 304.8,
    "Meter": 1e3,
}


def read_3mf(source: Source) -> Mesh | Points:
    """What is to be built, in millimetres with +Z up."""
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        source.count(sum(member.file_size for member in archive.infolist()))
    lib3mf = library("lib3mf")
    model = lib3mf.get_wrapper().CreateModel()
    model.QueryReader("3mf").ReadFromFile(str(source.path))
    notes = model.GetMetaDataGroup()
    entries = map(notes.GetMetaData, range(notes.GetMetaDataCount()))
    source.credits += credits.in_fields({entry.GetName(): entry.GetValue() for entry in entries})
    return assemble(_Build(source, model).placed())


class _Build:
    def __init__(self, source: Source, model: Any) -> None:
        self._source, self._model = source, model
        self._patches, self._base = functools.cache(self._read_mesh), functools.cache(self._read_base)
        self._table, self._textured = functools.cache(self._read_table), functools.cache(self._read_texture)

    def placed(self) -> Iterator[Placed]:
        scale = _MILLIMETRES[self._model.GetUnit().name]
        stack: list[tuple[Any, tuple[str, ...], np.ndarray]] = []
        items, count = self._model.GetBuildItems(), 0
        while items.MoveNext():
            item = items.GetCurrent()
            stack.append(
                (
                    item.GetObjectResource(),
                    (),
                    np.diag([scale] * 3 + [1]) @ _matrix(item.GetObjectTransform()),
                )
            )
        stack.reverse()
        while stack:
            thing, path, matrix = stack.pop()
            check_limit(count := count + 1, "pieces")
            path = (*path[-99:], thing.GetName()) if thing.GetName() else path
            if thing.IsMeshObject() and thing.GetType().name in ("Model", "Other"):  # Not supports.
                yield from (
                    Placed(path, matrix, patch) for patch in self._patches(thing.GetUniqueResourceID())
                )
            elif thing.IsComponentsObject():
                for part in map(thing.GetComponent, reversed(range(thing.GetComponentCount()))):
                    stack.append((part.GetObjectResource(), path, matrix @ _matrix(part.GetTransform())))

    def _read_mesh(self, number: int) -> list[Patch]:
        """A patch for each base material, and for each group of colours or texture coordinates."""
        mesh = self._model.GetMeshObjectByID(number)
        check_limit(mesh.GetTriangleCount(), "triangles")
        check_limit(mesh.GetVertexCount(), "vertices")
        vertices = _array(mesh.GetVertices(), np.float32, 3)
        corners = check_indices(_array(mesh.GetTriangleIndices(), np.uint32, 3), len(vertices))
        properties = _array(mesh.GetAllTriangleProperties(), np.uint32, 4).astype(np.int64)
        group, default, has_default = mesh.GetObjectLevelProperty()
        if has_default:
            properties[properties[:, 0] == 0] = group, default, default, default
        patches = []
        for group, faces in groups(properties[:, 0]):
            kind = self._model.GetPropertyTypeByID(group).name if group else ""
            ids, material = properties[faces, 1:], None
            channels: Channels = {"vertices": (vertices, corners[faces].ravel())}
            triangles = np.arange(ids.size).reshape(-1, 3)
            if kind == "BaseMaterial":
                patches += [
                    make_patch(channels, triangles[own], self._base(group, i)) for i, own in groups(ids[:, 0])
                ]
                continue
            if kind in ("Colors", "TexCoord"):
                known, table = self._table(group, kind)
                channels["colours" if kind == "Colors" else "uv"] = table, np.searchsorted(known, ids.ravel())
                material = self._textured(group) if kind == "TexCoord" else None
            patches.append(make_patch(channels, triangles, material))
        return patches

    def _read_base(self, number: int, entry: int) -> Material:
        group = self._model.GetBaseMaterialGroupByID(number)
        *colour, opacity = to_linear_rgba(_array([group.GetDisplayColor(entry)], np.uint8, 4))[0]
        return make_material(group.GetName(entry), colour, opacity or 1)

    def _read_table(self, number: int, kind: str) -> tuple[list[int], np.ndarray]:
        """The entries of a group in rising order, and their colours or coordinates."""
        group = (self._model.GetColorGroupByID if kind == "Colors" else self._model.GetTexture2DGroupByID)(
            number
        )
        known = sorted(group.GetAllPropertyIDs())
        if kind == "Colors":
            return known, _array(list(map(group.GetColor, known)), np.uint8, 4)
        return known, _array(list(map(group.GetTex2Coord, known)), np.float64, 2)

    def _read_texture(self, number: int) -> Material:
        file = self._model.GetTexture2DGroupByID(number).GetTexture2D().GetAttachment()
        picture = self._source.embedded_picture(bytes(file.WriteToBuffer()), file.GetPath())
        return make_material("material", maps={"colour": Texture(picture) if picture else None})


def _array(records: list[Any], dtype: type, width: int) -> np.ndarray:
    """[N, width] from a list of C structures."""
    return np.frombuffer(bytearray().join(records), dtype).reshape(-1, width)


def _matrix(transform: Any) -> np.ndarray:
    return np.r_[_array([transform], np.float32, 3).T.astype(float), [(0, 0, 0, 1)]]
