"""One watertight solid from any parts. Closed surfaces are united exactly, and the rest go through voxels."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from manifold3d import Manifold, ManifoldError, Mesh64, OpType
from scipy import ndimage, spatial

from dc_tf.fitting.skins import Skin, gap, spacing_of
from dc_tf.geometry.meshing import smooth_surface
from dc_tf.geometry.patches import Patch, bounds_of, compact, credits_of, face_normals, join, norm, unit
from dc_tf.geometry.surface_voxels import surface_voxels
from dc_tf.geometry.topology import components, distinct, neighbours, shells_of, weld
from dc_tf.geometry.voxelising import binned, fill

_CRACK = 0.012  # Cracks up to twice this wide, as a share of the longest side, do not let the outside in.
_SPECK = 7e-6  # Of the cube on the longest side. A loose piece with less volume is dropped.
_STRUT = 0.008  # Half the width of what holds a larger one.
_APART = 2e-5  # Of the longest side: vertices this far apart stay so in any file.
_MOST_SHELLS, _MOST_STRUTS = 5000, 200


def solidify(parts: Sequence[Sequence[Patch]], resolution: int) -> Patch:
    """What is not closed is remeshed on a grid with `resolution` voxels along the shape's longest side."""
    patches = [patch for part in parts for patch in part]
    box, (vertices, faces) = bounds_of(patches), join(patches)
    part_of = np.repeat(np.arange(len(parts)), [sum(len(patch.vertices) for patch in part) for part in parts])
    solids, sites = [], weld(vertices)
    # Welding closes a surface that comes in patches, but spoils two closed ones that share an edge.
    namings = [np.arange(len(sites)), np.unique(sites * len(parts) + part_of, return_inverse=True)[1], sites]
    for names in {names.max(): names for names in namings}.values():  # Less any that welds nothing more.
        closed, faces = _closed_shells(vertices, faces, names)
        solids += closed
    clouds = [patch.vertices for patch in patches if patch.faces is None]
    if clouds or len(faces):
        solids += _remeshed(vertices, faces, clouds, box, resolution)
    size = float(np.ptp(box, axis=0).max())
    solid = _in_one_piece(Manifold.batch_boolean(solids, OpType.Add), size).simplify(_APART * size / 4)
    return _unpinched(_as_patch(solid, credits_of(patches)), size)


def _unpinched(patch: Patch, size: float) -> Patch:
    """Draws apart the vertices that share a place. STL names no vertices, so a reader would join them."""
    assert patch.faces is not None
    vertices, corners = patch.vertices.copy(), patch.faces.ravel()
    crowded = np.unique(
        spatial.KDTree(vertices, balanced_tree=False).query_pairs(_APART * size / 10, output_type="ndarray")
    )
    if not len(crowded):
        return patch
    towards = vertices[patch.faces].mean(axis=1).repeat(3, axis=0) - vertices[corners]
    ways = np.stack([np.bincount(corners, column) for column in unit(towards).T], axis=1)[crowded]
    vertices[crowded] += _APART * size * unit(ways + np.random.default_rng(0).normal(0, 0.1, ways.shape))
    return dataclasses.replace(patch, vertices=vertices)


def _closed_shells(
    vertices: np.ndarray, faces: np.ndarray, sites: np.ndarray
) -> tuple[list[Manifold], np.ndarray]:
    """The solids that triangles bound when vertices with one site are one, and the other triangles."""
    faces = faces[(sites[faces] != np.roll(sites[faces], 1, axis=1)).all(axis=1)]
    if not len(faces):
        return [], faces
    once, twin = distinct(sites[faces])
    corners, places = sites[faces[once]], np.empty((sites.max() + 1, 3))
    places[sites] = vertices
    first, second, alone = neighbours(corners)
    shell = components(first[alone] // 3, second[alone] // 3, len(corners))
    sizes = np.bincount(shell)
    met = np.bincount(shell[first // 3][shell[first // 3] == shell[second // 3]], minlength=len(sizes))
    solids, taken = [], np.zeros(len(sizes), bool)
    members = np.split(np.argsort(shell, kind="stable"), sizes.cumsum()[:-1])
    for each in np.flatnonzero((2 * met >= 3 * sizes) & (sizes >= 4))[:_MOST_SHELLS]:
        with contextlib.suppress(ManifoldError):  # Such as one with a flipped face.
            solid = _as_manifold(places, corners[members[each]])
            if solid.volume() > 1e-5 * solid.surface_area():
                solids.append(solid)
                taken[each] = True
    return solids, faces[~taken[shell][twin]]


def _as_manifold(vertices: np.ndarray, faces: np.ndarray) -> Manifold:
    """A surface that faces inwards is turned."""
    used, faces = compact(faces, len(vertices))
    triangles = vertices[used][faces]
    outwards = np.einsum("fi,fi->", triangles[:, 0] - triangles[0, 0], face_normals(triangles)) > 0
    return Manifold(
        Mesh64(vertices[used], np.array(faces if outwards else faces[:, ::-1], np.uint64, order="C"))
    )


def _as_patch(solid: Manifold, credits: tuple[str, ...] = ()) -> Patch:
    mesh = solid.to_mesh64()
    return Patch(np.array(mesh.vert_properties[:, :3]), np.array(mesh.tri_verts, np.intp), credits=credits)


def _remeshed(
    vertices: np.ndarray, faces: np.ndarray, clouds: list[np.ndarray], box: np.ndarray, resolution: int
) -> Iterator[Manifold]:
    crack = max(round(_CRACK * resolution), 1)
    cells = resolution + 2 * (crack + max(resolution // 16, 2))
    middle, size = box.mean(axis=0), np.ptp(box, axis=0).max() * cells / (resolution - 1)
    surface = surface_voxels((vertices - middle) / size, faces, cells)
    for cloud in clouds:
        surface |= _merged_points((cloud - middle) / size, cells)
    sealed = fill(ndimage.maximum_filter(surface, 2 * crack + 1))
    patch = smooth_surface(fill(surface | ndimage.minimum_filter(sealed, 2 * crack + 1)))
    assert patch.faces is not None
    yield _as_manifold((patch.vertices / cells - 0.5) * size + middle, patch.faces)


def _merged_points(cloud: np.ndarray, cells: int) -> np.ndarray:
    """The points, grown until they merge and shrunk back most of the way."""
    radius = int(np.ceil(1.5 * spacing_of(cloud) * cells))
    return ndimage.minimum_filter(
        fill(ndimage.maximum_filter(binned(cloud, cells), 2 * radius + 1)), radius + 1
    )


def _in_one_piece(solid: Manifold, size: float) -> Manifold:
    """Fills cavities, and joins each loose piece to the larger ones by a strut along the shortest way."""
    main, *others = _outer_shells(solid, _SPECK * size**3)
    if not others:
        return main
    skins, struts = [Skin.of([_as_patch(piece)]) for piece in (main, *others)], []
    for count, skin in enumerate(skins[1:], start=1):
        start, way = gap(skin, skins[:count], 4 * size)
        ball = Manifold.sphere(_STRUT * size * (1 if norm(way) > 0.002 * size else 0.4), 12)
        struts.append(Manifold.batch_hull([ball.translate(start), ball.translate(start + way)]))
    united = Manifold.batch_boolean([main, *others, *struts], OpType.Add)
    return _outer_shells(united, np.inf)[0]


def _outer_shells(solid: Manifold, least_volume: float) -> list[Manifold]:
    """What each of its outer surfaces encloses, largest first. The first is kept, however small."""
    patch = _as_patch(solid)
    assert patch.faces is not None
    shell, triangles = shells_of(patch.faces), (patch.vertices - patch.vertices[0]).take(patch.faces, axis=0)
    if not shell.any():
        return [solid]
    volumes = np.bincount(shell, np.einsum("fi,fi->f", triangles[:, 0], face_normals(triangles))) / 3
    first, *others = np.argsort(-volumes)[: 1 + _MOST_STRUTS]
    kept = [first, *(each for each in others if volumes[each] > least_volume)]
    return [_as_manifold(patch.vertices, patch.faces[shell == each]) for each in kept]
