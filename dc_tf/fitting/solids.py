"""One watertight solid from any parts, however open, doubled or overlapping their surfaces are."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage, spatial

from dc_tf.fitting.skins import Skin
from dc_tf.geometry.meshing import smooth_surface
from dc_tf.geometry.patches import Patch, bounds_of, join
from dc_tf.geometry.surface_voxels import surface_voxels
from dc_tf.geometry.topology import components
from dc_tf.geometry.voxelising import binned, fill

_CRACK = 0.012  # Cracks up to twice this wide, as a share of the longest side, do not let the outside in.
_SPECK = 30  # Voxels. A loose piece smaller than this is dropped, and a larger one gets a strut.


def solidify(patches: Sequence[Patch], resolution: int) -> Patch:
    """Remeshes the patches on a grid with `resolution` voxels along their longest side."""
    low, high = bounds_of(patches)
    crack = max(round(_CRACK * resolution), 1)
    margin = crack + max(resolution // 16, 2)
    cells = resolution + 2 * margin
    size = (high - low).max() * cells / (resolution - 1)
    to_cube = np.c_[np.eye(3), -(low + high) / 2] / size
    patches = [patch.moved(to_cube) for patch in patches]

    surface = surface_voxels(*join(patches), cells)
    for cloud in (patch for patch in patches if patch.faces is None):
        surface |= _merged_points(cloud, cells)
    sealed = fill(ndimage.maximum_filter(surface, 2 * crack + 1))
    solid = fill(_in_one_piece(surface | ndimage.minimum_filter(sealed, 2 * crack + 1)))
    to_place = np.c_[np.eye(3) * size / cells, (low + high - size) / 2]
    return _largest_shell(smooth_surface(solid)).moved(to_place)


def _merged_points(cloud: Patch, cells: int) -> np.ndarray:
    """The points, grown until they merge and shrunk back most of the way."""
    voxels = binned(cloud.vertices, cells)
    radius = int(np.ceil(1.5 * Skin.of([cloud]).radii.max() * cells))
    return ndimage.minimum_filter(fill(ndimage.maximum_filter(voxels, 2 * radius + 1)), radius + 1)


def _in_one_piece(solid: np.ndarray) -> np.ndarray:
    """Joins each loose piece to the largest by a strut along the shortest way."""
    pieces, count = ndimage.label(solid)
    if count == 1:
        return solid
    sizes = np.bincount(pieces[solid])
    main = pieces == sizes.argmax()
    shore = spatial.KDTree(np.argwhere(main & ~ndimage.minimum_filter(main, 3)))
    struts, width = np.zeros_like(solid), max(len(solid) // 60, 2)
    for piece, box in enumerate(ndimage.find_objects(pieces), start=1):
        if piece != sizes.argmax() and sizes[piece] >= _SPECK:
            voxels = np.argwhere(pieces[box] == piece) + [side.start for side in box]
            voxels = voxels[:: 1 + len(voxels) // 20_000]
            distances, near = shore.query(voxels)
            i = distances.argmin()
            line = np.linspace(voxels[i], shore.data[near[i]], int(2 * distances[i]) + 2)
            struts[tuple(line.round().astype(int).T)] = True
    return (solid & (sizes >= min(_SPECK, sizes.max()))[pieces]) | ndimage.maximum_filter(struts, width)


def _largest_shell(surface: Patch) -> Patch:
    """Drops the bubbles that rounding can seal off."""
    assert surface.faces is not None
    faces = surface.faces
    shell = components(faces.ravel(), np.roll(faces, 1, axis=1).ravel(), len(surface.vertices))[faces[:, 0]]
    return surface.select(faces[shell == np.bincount(shell).argmax()])
