"""Which triangles of a mesh are neighbours, and splitting edges without opening cracks.

Edge i of a triangle runs from its corner i to the next. Vertices at one place count as one, whatever their
texture coordinates or normals, and `sites` numbers those places.
"""

import numpy as np
from scipy import sparse

_WELD_BITS = 20  # Points within about a millionth of the shape's size share a site.

# The triangles that replace one, for each set of split edges as a bit mask. 0 to 2 are its corners and 3 to 5
# the new vertices on its edges. Each begins with a corner of the old one, but for the centre of a full split.
_SPLITS = {
    0b001: [(0, 3, 2), (1, 2, 3)],
    0b010: [(1, 4, 0), (2, 0, 4)],
    0b100: [(2, 5, 1), (0, 1, 5)],
    0b011: [(1, 4, 3), (0, 3, 4), (2, 0, 4)],
    0b110: [(2, 5, 4), (1, 4, 5), (0, 1, 5)],
    0b101: [(0, 3, 5), (2, 5, 3), (1, 2, 3)],
    0b111: [(0, 3, 5), (1, 4, 3), (2, 5, 4), (3, 4, 5)],
}
CENTRE = 3


def weld(vertices: np.ndarray) -> np.ndarray:
    """The site [V] of each vertex in the project's frame."""
    x, y, z = ((vertices.clip(-0.99, 0.99) + 1) * 2**_WELD_BITS + 0.37).astype(np.int64).T
    return np.unique((x << 2 * _WELD_BITS + 2) | (y << _WELD_BITS + 1) | z, return_inverse=True)[1]


def edge_keys(faces: np.ndarray) -> np.ndarray:
    """A number [F, 3] for each edge, the same from either end."""
    ahead = np.roll(faces, -1, axis=1)
    return np.minimum(faces, ahead).astype(np.int64) << 32 | np.maximum(faces, ahead)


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


def neighbours(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of triangles that have an edge to themselves. Where more meet, separate things are touching."""
    keys = edge_keys(faces).ravel()
    order = np.argsort(keys)
    same = np.pad(np.diff(keys[order]) == 0, 1)
    pairs = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    return order[pairs] // 3, order[pairs + 1] // 3


def components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """The connected component [count] of each node, given pairs of linked ones."""
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1]


class SplitMesh:
    """A mesh whose edges are being split. It knows where each triangle and each new vertex came from."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray, sites: np.ndarray) -> None:
        self.vertices, self.faces, self.sites = vertices, faces, sites
        self.origins = np.arange(len(faces))  # The input triangle that each one lies in.
        self._blends: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def split(self, face: np.ndarray, edge: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Splits the given edges at a share of their length, in every triangle that has them.

        Returns:
          For each triangle now, the one it came from and the corner of that one that it keeps (or CENTRE).
        """
        if not len(face):
            return np.arange(len(self.faces)), np.zeros(len(self.faces), np.intp)
        starts, ends = (self.sites[self.faces[face, (edge + step) % 3]] for step in (0, 1))
        keys, first = np.unique(edge_keys(self.sites[self.faces[face]])[np.arange(len(face)), edge], True)
        shares = np.where(starts < ends, share, 1 - share)[first]  # From the lower site.

        touched = np.zeros(self.sites.max() + 1, bool)
        touched[starts] = touched[ends] = True
        near = np.flatnonzero(touched[self.sites][self.faces] @ np.ones(3, np.int8) >= 2)
        near_keys = edge_keys(self.sites[self.faces[near]])
        found = np.searchsorted(keys, near_keys).clip(max=len(keys) - 1)
        is_split = keys[found] == near_keys

        corners = np.concatenate([self.faces[near], np.zeros((len(near), 3), np.intp)], axis=1)
        corners[:, 3:][is_split] = self._add_vertices(
            edge_keys(self.faces[near])[is_split], found[is_split], shares
        )
        pattern = is_split @ (1, 2, 4)
        whole = np.delete(np.arange(len(self.faces)), near[pattern > 0])
        faces, parents, kept = [self.faces[whole]], [whole], [np.zeros(len(whole), np.intp)]
        for mask, children in _SPLITS.items():
            for child in children:
                faces.append(corners[pattern == mask][:, child])
                parents.append(near[pattern == mask])
                kept.append(np.full(len(parents[-1]), child[0]))
        self.faces, parent = np.concatenate(faces), np.concatenate(parents)
        self.origins = self.origins[parent]
        return parent, np.concatenate(kept)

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
