"""What a shape's labels may be given for: its points or voxels, or a mesh's faces, vertices or edges."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dc_tf.geometry.shape import Grid, Listing, Mesh, Shape


class Sites(NamedTuple):
    """One kind of thing that carries labels."""

    size: int
    # The sites of each triangle, point or occupied voxel: [N], or [N, 3] for a triangle's corners or sides.
    at: Callable[[], np.ndarray]


def sites_of(shape: Shape) -> dict[str, Sites]:
    """The shape's kinds of site by name, each numbered as in its file."""
    if not isinstance(shape, Mesh):
        count = int(shape.occupied.sum()) if isinstance(shape, Grid) else len(shape.positions)
        return {"voxels" if isinstance(shape, Grid) else "points": Sites(count, lambda: np.arange(count))}
    listing, triangles = shape.listing, Sites(len(shape.faces), lambda: np.arange(len(shape.faces)))
    if listing is None:
        return {"faces": triangles, "vertices": Sites(len(shape.vertices), lambda: shape.faces)}
    sites = {
        "faces": Sites(len(listing.sizes), lambda: listing.polygons),
        "vertices": Sites(listing.vertex_count, lambda: listing.corners[listing.triangles]),
    }
    return sites if triangles.size == len(listing.sizes) else sites | {"triangles": triangles}


def edges_of(listing: Listing) -> Sites:
    """A mesh's edges, numbered as they first appear in its faces, which is MeshCNN's order."""
    ends = np.cumsum(listing.sizes)
    following = np.arange(1, len(listing.corners) + 1)
    following[ends - 1] = ends - listing.sizes
    low, high = np.sort([listing.corners, listing.corners[following]], axis=0).astype(np.int64)
    _, first, edges = np.unique(low * listing.vertex_count + high, return_index=True, return_inverse=True)
    return Sites(len(first), functools.partial(np.take, first.argsort().argsort()[edges], listing.triangles))


def gathered(owners: np.ndarray, sites: Sites) -> np.ndarray:
    """A label for each triangle, point or voxel, from those of the sites. -1 is none.

    A triangle takes the median of its three, which is the commonest unless they all differ.
    """
    found = owners[sites.at()]
    if found.ndim == 1:
        return found
    _, median, highest = np.sort(found, axis=1).T
    return np.asarray(np.where(median < 0, highest, median))
