"""From the polygons, colours and texture coordinates of a file to patches, in the file's order."""

import dataclasses
from collections.abc import Iterator, Mapping

import mapbox_earcut
import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.materials import Material
from dc_tf.geometry.patches import Patch, compact
from dc_tf.geometry.shape import Listing, Mesh
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.text import ranges

# By the name of a patch's field: a table of values, and the row [C] that each corner of a polygon takes.
Channels = dict[str, tuple[np.ndarray, np.ndarray]]
_GREY = Material("material", (0.78, 0.78, 0.78, 1.0))


def check_indices(indices: np.ndarray, count: int, what: str = "vertex") -> np.ndarray:
    """The indices as integers, if each names one of `count` things."""
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise InputError(
            f"is damaged or cut short: a face uses a {what} that is not among the {count:,} it has"
        )
    return indices.astype(np.int64, copy=False)


def list_polygons(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> Listing:
    """Takes the arguments of `triangulate`, as a file gives them."""
    corners = check_indices(corners, len(vertices))
    return Listing(len(vertices), corners, sizes, *triangulate(vertices, corners, sizes))


def triangulate(
    vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Splits each polygon of n corners into n - 2 triangles that cover it, also where it is concave.

    Args:
      vertices: float [V, 3].
      corners: int [C] into `vertices`, one polygon after another.
      sizes: int [P], the number of corners of each polygon. One of under three is a line or a point.

    Returns:
      Triangles [F, 3] as indices into `corners`, and the polygon [F] that each came from.
    """
    if sizes.min(initial=3) < 3:
        real = np.flatnonzero(sizes >= 3)
        kept = np.flatnonzero(np.repeat(sizes >= 3, sizes))
        triangles, polygons = triangulate(vertices, corners[kept], sizes[real])
        return kept[triangles], real[polygons]
    check_limit(int((sizes - 2).sum()), "triangles")
    if (sizes == 3).all():
        return np.arange(len(corners)).reshape(-1, 3), np.arange(len(sizes))
    starts, first_triangles = np.cumsum(sizes) - sizes, np.cumsum(sizes - 2) - (sizes - 2)
    polygons = np.repeat(np.arange(len(sizes)), sizes - 2)
    second = ranges(starts + 1, sizes - 2)
    triangles = np.stack([starts[polygons], second, second + 1], axis=1)

    # A fan covers its polygon unless one of its triangles faces the other way.
    a, b, c = (vertices[corners[column]] for column in triangles.T)
    areas = np.cross(b - a, c - a)
    normals = np.add.reduceat(areas, first_triangles)
    facing = np.einsum("ij,ij->i", areas, normals[polygons])
    concave = np.unique(polygons[facing < -1e-6 * np.square(normals).sum(axis=1)[polygons]])
    check_limit(int(sizes[concave].max(initial=0)), "corners in a concave polygon")
    quads = concave[sizes[concave] == 4]
    triangles[first_triangles[quads, None] + (0, 1)] = starts[quads, None, None] + ((1, 2, 3), (1, 3, 0))
    for polygon in concave[sizes[concave] > 4]:
        start, size, first = starts[polygon], sizes[polygon], first_triangles[polygon]
        outline = vertices[corners[start : start + size]]
        triangles[first : first + size - 2] = start + _ears(outline, normals[polygon])
    return triangles, polygons


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct value of int [N] in rising order, and the places that have it."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order])) + 1
    check_limit(len(starts) + 1, "pieces")
    return ((int(keys[places[0]]), places) for places in np.split(order, starts) if len(places))


def make_patch(channels: Channels, triangles: np.ndarray, material: Material | None = None) -> Patch:
    """Triangles [F, 3] of corners as a patch. Corners that agree in every channel share a vertex."""
    corners = triangles.ravel()
    rows = {name: at[corners] for name, (_, at) in channels.items()}
    chosen, faces = _distinct_corners(*rows.values())
    arrays = {name: table[rows[name][chosen]] for name, (table, _) in channels.items()}
    return checked_patch(arrays, faces.reshape(-1, 3), material)


def checked_patch(
    arrays: Mapping[str, np.ndarray], faces: np.ndarray | None, material: Material | None
) -> Patch:
    """The patch with these vertices and attributes, less directions that are not finite."""
    kept: dict = {"vertices": np.asarray(arrays["vertices"], float)}
    for name, values in arrays.items():
        if name in ("uv", "more_uv"):
            kept[name] = np.nan_to_num(values, posinf=0, neginf=0).clip(-1e9, 1e9)
        elif name != "vertices" and np.isfinite(values).all():
            kept[name] = values
    if "normals" not in kept:
        kept.pop("tangents", None)
    if material is None and "uv" in kept and "colours" not in kept:
        material = _GREY  # A patch with no look would be painted, and lose its coordinates.
    return Patch(faces=faces, material=material, **kept)


def single_piece(vertices: np.ndarray, listing: Listing, **more: tuple[np.ndarray, np.ndarray]) -> Mesh:
    """The mesh of a file that has neither names nor materials. `more` are further channels."""
    patch = make_patch({"vertices": (vertices, listing.corners), **more}, listing.triangles)
    return dataclasses.replace(Mesh.of([((), patch)]), listing=listing)


def by_polygon(values: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The channel of values [P, K] that are given for each polygon."""
    table, rows = by_corner(values)
    return table, np.repeat(rows, sizes)


def by_corner(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The channel of values [C, K] that are given for each corner. Equal ones share a row."""
    values = np.ascontiguousarray(values)
    width = values.itemsize * values.shape[1]
    keys = values.view(f"u{width}" if width in (4, 8) else f"V{width}").ravel()
    _, firsts, rows = np.unique(keys, return_index=True, return_inverse=True)
    return values[firsts], rows


def sided(mesh: Mesh) -> Mesh:
    """A mesh whose file does not say which sides of a surface show.

    Both do, unless most triangles have a twin, as in ShapeNet, where each side has its own material.
    """
    materials = {piece.patch.material for piece in mesh.pieces} - {None}
    if not materials:
        return mesh
    # A hash of each place, whose sum over a triangle does not depend on the order of its corners.
    places = np.zeros(len(mesh.vertices), np.uint64)
    for column in (mesh.vertices + 0.0).view(np.uint64).T:
        places = (places ^ column ^ (column >> 32)) * np.uint64(0x9E3779B97F4A7C15)
        places ^= places >> 29
    sums = np.sort(sum(places[column] for column in mesh.faces.T))
    if 1 + np.count_nonzero(np.diff(sums)) >= 0.6 * len(sums):
        return mesh
    one = {material: material and dataclasses.replace(material, two_sided=False) for material in materials}
    patches = [dataclasses.replace(p.patch, material=one.get(p.patch.material)) for p in mesh.pieces]
    pieces = (dataclasses.replace(p, patch=patch) for p, patch in zip(mesh.pieces, patches, strict=True))
    return dataclasses.replace(mesh, pieces=tuple(pieces))


def rgba(colors: np.ndarray) -> np.ndarray:
    """uint8 [N, 4] from three or four columns that run from 0 to 1, 255 or 65,535."""
    colors = np.nan_to_num(colors)
    top = colors.max(initial=0)
    scale = 255 / 65535 if top > 255 else 255 if top <= 1 and colors.dtype.kind == "f" else 1
    result = np.full((len(colors), 4), 255, np.uint8)
    result[:, : colors.shape[1]] = np.rint(colors * scale).clip(0, 255)
    return result


def _distinct_corners(*indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One corner for each distinct combination of the index arrays [C], and each corner's combination."""
    keys = indices[0]
    for more in indices[1:]:
        if not np.array_equal(more, indices[0]):
            if int(keys.max()) * (int(more.max()) + 1) > 2**62:
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * (more.max() + 1) + more
    distinct, inverse = compact(keys, int(keys.max(initial=0)) + 1)
    chosen = np.empty(len(distinct), np.int64)
    chosen[inverse] = np.arange(len(keys))
    return chosen, inverse


def _ears(outline: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """int [n - 2, 3]: triangles of a concave outline [n, 3], which wind as it does."""
    axis = np.abs(normal).argmax()
    flat = np.ascontiguousarray(outline[:, [(axis + 1) % 3, (axis + 2) % 3]], np.float64)
    ears = mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
    triangles = np.zeros((len(flat) - 2, 3), np.int64)  # Corners in a line leave some with no area.
    triangles[: len(ears)] = np.sort(ears, axis=1)
    return triangles
