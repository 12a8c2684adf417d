"""USD stages, packed as USDZ or not, through OpenUSD."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.colours import to_srgb_rgba
from dc_tf.geometry.patches import Patch
from dc_tf.geometry.shape import Mesh, Points
from dc_tf.io import credits
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.libraries import library
from dc_tf.io.readers.polygons import (
    Channels,
    by_corner,
    check_indices,
    groups,
    list_polygons,
    make_patch,
    sided,
)
from dc_tf.io.readers.scenes import Placed, assemble
from dc_tf.io.readers.source import Source
from dc_tf.io.readers.usd_materials import Materials

Ar, Tf, Usd, UsdGeom, UsdShade = (
    library(f"pxr.{name}") for name in ("Ar", "Tf", "Usd", "UsdGeom", "UsdShade")
)
_START = Usd.TimeCode.EarliestTime()
_Z_TO_Y = np.array([(1, 0, 0, 0), (0, 0, 1, 0), (0, -1, 0, 0), (0, 0, 0, 1)])
_SOLIDS = ("Cube", "Sphere", "Cylinder", "Cone", "Capsule")


def read_usd(source: Source) -> Mesh | Points:
    """What a render would show at the start, in metres with +Y up."""
    if source.data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
            source.count(sum(member.file_size for member in archive.infolist()))
    try:
        stage = Usd.Stage.Open(str(source.path))
    except Tf.ErrorException as error:
        cause = " ".join(error.args[0].commentary.replace(str(source.path.absolute()), "").split())
        raise InputError(f"is damaged, cut short or no USD file: {cause[:200]}") from error
    for layer in stage.GetUsedLayers():
        file = Path(Ar.SplitPackageRelativePathOuter(layer.realPath)[0])
        if not layer.anonymous and not file.samefile(source.path):
            if source.find(str(file)) != file:
                raise InputError(
                    f"refers to {file.name!r}, which is outside its folder; move that file beside it"
                )
            source.read(file)
    if errors := stage.GetCompositionErrors():
        raise InputError(f"is not whole: {str(errors[0])[:200]}")
    source.credits += credits.in_fields(stage.GetRootLayer().customLayerData)
    matrix = np.diag([UsdGeom.GetStageMetersPerUnit(stage)] * 3 + [1])
    matrix = matrix @ _Z_TO_Y if UsdGeom.GetStageUpAxis(stage) == "Z" else matrix
    shape = assemble(_Stage(source).placed(stage.GetPseudoRoot(), matrix))
    return sided(shape) if isinstance(shape, Mesh) else shape


class _Stage:
    def __init__(self, source: Source) -> None:
        self._materials = Materials(source)
        self._patches: dict[Any, list[Patch]] = {}

    def placed(self, root: Any, world: np.ndarray) -> Iterator[Placed]:
        stack: list[tuple[Any, tuple[str, ...], np.ndarray]] = [(root, (), world)]
        count = 0
        while stack:
            prim, path, matrix = stack.pop()
            check_limit((count := count + 1) // 10, "pieces")
            if (shown := UsdGeom.Imageable(prim)) and (
                shown.GetVisibilityAttr().Get(_START) == "invisible"
                or shown.GetPurposeAttr().Get() in ("guide", "proxy")
            ):
                continue
            if placing := UsdGeom.Xformable(prim):
                own = np.array(placing.GetLocalTransformation(_START)).T
                matrix = (world if placing.GetResetXformStack() else matrix) @ own
            path = path if prim == root else (*path[-99:], prim.GetName())
            if copier := UsdGeom.PointInstancer(prim):
                stack += [(model, path, matrix @ own) for model, own in _copies(copier)][::-1]
                continue
            if prim not in self._patches:
                self._patches[prim] = self._read(prim)
            yield from (Placed(path, matrix, patch) for patch in self._patches[prim])
            children = prim.GetFilteredChildren(Usd.TraverseInstanceProxies())
            stack += [(child, path, matrix) for child in children[::-1]]

    def _read(self, prim: Any) -> list[Patch]:
        kind = prim.GetTypeName()
        if kind == "Points":
            points = _values(prim, "points", float).reshape(-1, 3)
            colours = _primvar(prim, "displayColor", np.arange(len(points)), np.ones(len(points), int))
            return [Patch(points, None, colours=None if colours is None else _colours(colours))]
        if kind in _SOLIDS:
            vertices, corners, sizes = _solid(prim)
        elif kind == "Mesh":
            vertices = _values(prim, "points", float).reshape(-1, 3)
            corners, sizes = (
                _values(prim, name, np.int64) for name in ("faceVertexIndices", "faceVertexCounts")
            )
        else:
            return []
        if sizes.sum() != len(corners) or sizes.min(initial=0) < 0:
            raise InputError(f"is damaged: the faces of {prim.GetName()!r} do not match their corners")
        listing = list_polygons(vertices, corners, sizes)
        is_clockwise = prim.GetAttribute("orientation").Get() == "leftHanded"
        triangles = listing.triangles[:, ::-1] if is_clockwise else listing.triangles
        shared: Channels = {"vertices": (vertices, corners)}
        if (normals := _primvar(prim, "normals", corners, sizes)) is not None:
            shared["normals"] = by_corner(normals)

        holders, holder_of_polygon = [prim], np.zeros(len(sizes), np.int64)
        for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets():
            holder_of_polygon[check_indices(_values(subset.GetPrim(), "indices", np.int64), len(sizes))] = (
                len(holders)
            )
            holders.append(subset.GetPrim())
        patches, found = [], dict[tuple[str, ...], Channels]()
        for holder, faces in groups(holder_of_polygon[listing.polygons]):
            material, names = self._materials.bound_to(holders[holder])
            if names not in found:
                sets = [
                    uv
                    for name in names or ("st",)
                    if (uv := _primvar(prim, name, corners, sizes)) is not None
                ]
                arrays = {"uv": sets[:1], "more_uv": sets[1:]}
                found[names] = {
                    key: by_corner(np.hstack([uv[:, :2] for uv in some]))
                    for key, some in arrays.items()
                    if some
                }
            channels = shared | found[names]
            if material is None and (colours := _primvar(prim, "displayColor", corners, sizes)) is not None:
                channels["colours"] = by_corner(_colours(colours))
            patches.append(make_patch(channels, triangles[faces], material))
        return patches


def _copies(copier: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """Each prim that a point instancer shows, and where."""
    stage, indices = copier.GetPrim().GetStage(), _values(copier.GetPrim(), "protoIndices", np.int64)
    check_limit(len(indices), "pieces")
    models = [stage.GetPrimAtPath(path) for path in copier.GetPrototypesRel().GetTargets()]
    matrices = copier.ComputeInstanceTransformsAtTime(
        _START, _START, copier.ExcludeProtoXform, copier.IgnoreMask
    )
    shown = copier.ComputeMaskAtTime(_START) or [True] * len(indices)
    return (
        (models[i], np.array(m).T)
        for i, m, is_shown in zip(indices, matrices, shown, strict=True)
        if is_shown
    )


def _solid(prim: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices, corners and sizes of polygons for one of `_SOLIDS`."""
    from trimesh import creation

    size, radius, height, axis = (
        prim.GetAttribute(name).Get(_START) for name in ("size", "radius", "height", "axis")
    )
    mesh = {
        "Cube": lambda: creation.box([size] * 3),
        "Sphere": lambda: creation.icosphere(radius=radius),
        "Cylinder": lambda: creation.cylinder(radius, height),
        "Cone": lambda: creation.cone(radius, height),
        "Capsule": lambda: creation.capsule(height, radius),
    }[prim.GetTypeName()]()
    vertices = np.roll(mesh.vertices - mesh.bounds.mean(axis=0), "ZXY".index(axis or "Z"), axis=1)
    return vertices, np.ravel(mesh.faces), np.full(len(mesh.faces), 3)


def _values(prim: Any, name: str, dtype: type) -> np.ndarray:
    values = prim.GetAttribute(name).Get(_START)
    return np.array(() if values is None else values, dtype)


def _primvar(prim: Any, name: str, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """float32 [C, K]: a variable's value at each corner, however it is given."""
    variable = UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance(name)
    if variable and variable.HasAuthoredValue():
        values, each = variable.ComputeFlattened(_START), variable.GetInterpolation()
    elif name == "normals" and (mesh := UsdGeom.Mesh(prim)):
        values, each = mesh.GetNormalsAttr().Get(_START), mesh.GetNormalsInterpolation()
    else:
        return None
    ways = {
        "constant": 0 * corners,
        "uniform": np.arange(len(sizes)).repeat(sizes),
        "faceVarying": np.arange(len(corners)),
    }
    rows, table = ways.get(each, corners), np.array(() if values is None else values, np.float32)
    return table[rows] if table.ndim == 2 and rows.max(initial=0) < len(table) else None


def _colours(linear: np.ndarray) -> np.ndarray:
    return to_srgb_rgba(np.c_[np.nan_to_num(linear), np.ones(len(linear))])
