"""Which triangles of a mesh are neighbours, and splitting edges without opening cracks.

Edge i of a triangle runs from its corner i to the next. Vertices at one place count as one, whatever their
texture coordinates or normals, and `sites` numbers those places.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from dc_tf.geometry.patches import centres_of

_WELD_BITS = 19  # Points within about two millionths of the shape's size share a site.
ON_PLANE = 2e-5  # A vertex this close to a plane lies in it.

# The triangles that replace one, for each set of split edges as a bit mask. 0 to 2 are its corners and 3 to 5
# the new vertices on its edges.
_SPLITS = {
    0b001: [(0, 3, 2), (1, 2, 3)],
    0b010: [(1, 4, 0), (2, 0, 4)],
    0b100: [(2, 5, 1), (0, 1, 5)],
    0b011: [(1, 4, 3), (0, 3, 4), (2, 0, 4)],
    0b110: [(2, 5, 4), (1, 4, 5), (0, 1, 5)],
    0b101: [(0, 3, 5), (2, 5, 3), (1, 2, 3)],
    0b111: [(0, 3, 5), (1, 4, 3), (2, 5, 4), (3, 4, 5)],
}


def weld(vertices: np.ndarray) -> np.ndarray:
    """The site [V] of each vertex in the project's frame."""
    x, y, z = (vertices * 2**_WELD_BITS + (2**20 + 0.37)).astype(np.int64).T
    return np.unique((x << 42) + (y << 21) + z, return_inverse=True)[1]


def edge_keys(faces: np.ndarray) -> np.ndarray:
    """A number [F, 3] for each edge, the same from either end."""
    return pair_keys(faces, faces.take((1, 2, 0), axis=1))


def pair_keys(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A number for each pair of indices: the lesser in its upper 32 bits, and the greater in its lower."""
    return np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b)


def distinct(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One triangle for each set of three corners, in any order, and each triangle's place among those."""
    hashes = faces.astype(np.uint64) + 1
    for odd in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashes *= np.uint64(odd)
        hashes ^= hashes >> 30
    _, twin = np.unique(hashes[:, 0] + hashes[:, 1] + hashes[:, 2], return_inverse=True)
    chosen = np.empty(twin.max() + 1, np.intp)
    chosen[twin] = np.arange(len(faces))
    order = np.argsort(chosen)  # In the mesh's order, neighbours are close in memory.
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return chosen[order], rank[twin]


def neighbours(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Links each edge to the next that has the same ends. An edge is 3 * its triangle + its place there.

    Returns:
      The two edges [E] of each link, and whether they are alone. Where more meet, separate things touch.
    """
    keys = edge_keys(faces).ravel()
    order = np.argsort(keys)
    same = np.pad(np.diff(keys[order]) == 0, 1)
    pairs = np.flatnonzero(same[1:-1])
    return order[pairs], order[pairs + 1], ~same[pairs] & ~same[pairs + 2]


def shells(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The connected surface [V] that each vertex lies on."""
    sites = weld(vertices)
    corners = sites[faces]
    return components(corners[:, :2].ravel(), corners[:, 1:].ravel(), sites.max() + 1)[sites]


def shells_of(corners: np.ndarray) -> np.ndarray:
    """The connected surface [F] of each triangle, from the sites of their corners [F, 3]."""
    count = corners.max(initial=0) + 1
    return components(corners[:, :2].ravel(), corners[:, 1:].ravel(), count)[corners[:, 0]]


def components_of(pairs: np.ndarray, count: int) -> np.ndarray:
    """`components`, for pairs [E, 2]."""
    return components(pairs[:, 0], pairs[:, 1], count)


def components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """The connected component [count] of each node, given pairs of linked ones."""
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    links.has_canonical_format = True  # A repeated link does no harm, and sorting them out takes long.
    return csgraph.connected_components(links.tocsr(), directed=False)[1]


class SplitMesh:
    """A mesh whose edges are being split. It knows where each triangle and each new vertex came from."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray, sites: np.ndarray) -> None:
        self.vertices, self.faces, self.sites = vertices, faces, sites
        self.origins = np.arange(len(faces))  # The input triangle that each one lies in.
        self._blends: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def triangles(self, chosen: np.ndarray | None = None) -> np.ndarray:
        """[n, 3, 3]: all of them, or those of a mask or a list. `take` is four times as fast as an index."""
        return self.vertices.take(self._some(chosen), axis=0)

    def centres(self, chosen: np.ndarray | None = None) -> np.ndarray:
        return centres_of(self.triangles(chosen))

    def corners(self, chosen: np.ndarray | None = None) -> np.ndarray:
        """Their corners' sites [n, 3]."""
        return self.sites.take(self._some(chosen))

    def _some(self, chosen: np.ndarray | None) -> np.ndarray:
        if chosen is None:
            return self.faces
        return self.faces.take(np.flatnonzero(chosen) if chosen.dtype == bool else chosen, axis=0)

    def slice(self, normal: np.ndarray, offset: float, chosen: np.ndarray | None = None) -> np.ndarray:
        """Splits the triangles that cross a plane, or the `chosen` [F] of them. Returns as `split` does."""
        heights = np.einsum("vi,i->v", self.vertices, normal) - offset
        sides = ((heights > ON_PLANE) + 2 * (heights < -ON_PLANE)).astype(np.uint8).take(self.faces)
        crossed = (sides[:, 0] | sides[:, 1] | sides[:, 2]) == 3
        near = np.flatnonzero(crossed if chosen is None else crossed & chosen)
        row, edge = np.nonzero((sides[near] | np.roll(sides[near], -1, axis=1)) == 3)
        start, end = (heights[self.faces[near[row], (edge + step) % 3]] for step in (0, 1))
        return self.split(near[row], edge, start / (start - end))

    def split(self, face: np.ndarray, edge: np.ndarray, share: np.ndarray) -> np.ndarray:
        """Splits the given edges at a share of their length, in every triangle that has them.

        Returns:
          For each triangle now, the one that it came from.
        """
        if not len(face):
            return np.arange(len(self.faces))
        starts, ends = (self.sites[self.faces[face, (edge + step) % 3]] for step in (0, 1))
        keys, first = np.unique(edge_keys(self.corners(face))[np.arange(len(face)), edge], True)
        shares = np.where(starts < ends, share, 1 - share)[first]  # From the lower site.

        touched = np.zeros(self.sites.max() + 1, bool)
        touched[starts] = touched[ends] = True
        a, b, c = touched.take(self.sites).take(self.faces).T
        near = np.flatnonzero((a & b) | (b & c) | (c & a))
        near_keys = edge_keys(self.corners(near))
        found = np.searchsorted(keys, near_keys).clip(max=len(keys) - 1)
        is_split = keys[found] == near_keys

        corners = np.concatenate([self.faces[near], np.zeros((len(near), 3), np.intp)], axis=1)
        corners[:, 3:][is_split] = self._add_vertices(
            edge_keys(self.faces[near])[is_split], found[is_split], shares
        )
        pattern = is_split @ (1, 2, 4)
        whole = np.delete(np.arange(len(self.faces)), near[pattern > 0])
        faces, parents = [self.faces.take(whole, axis=0)], [whole]
        for mask, children in _SPLITS.items():
            rows = np.flatnonzero(pattern == mask)
            faces.append(corners[rows][:, children].swapaxes(0, 1).reshape(-1, 3))
            parents.append(np.tile(near[rows], len(children)))
        self.faces, parent = np.concatenate(faces), np.concatenate(parents)
        self.origins = self.origins.take(parent)
        return parent

    def carry(self, values: np.ndarray) -> np.ndarray:
        """Extends values [V, n] on the input's vertices to the new ones."""
        for blend in self._blends:
            values = _blended(values, *blend)
        return values

    def _add_vertices(self, raw_keys: np.ndarray, split: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """One new vertex for each distinct pair of old ones, so that seams in a texture stay seams."""
        raw_keys, first, inverse = np.unique(raw_keys, return_index=True, return_inverse=True)
        a, b, split = raw_keys >> 32, raw_keys & 0xFFFFFFFF, split[first]
        upwards = self.sites[a] < self.sites[b]
        self._blends.append((np.where(upwards, a, b), np.where(upwards, b, a), shares[split]))
        count = len(self.vertices)
        self.vertices = _blended(self.vertices, *self._blends[-1])
        self.sites = np.concatenate([self.sites, self.sites.max() + 1 + split])
        return count + inverse


def _blended(values: np.ndarray, a: np.ndarray, b: np.ndarray, share: np.ndarray) -> np.ndarray:
    new = values[a] + share[:, None] * (values[b] - values[a])
    return np.concatenate([values, new.astype(values.dtype)])
