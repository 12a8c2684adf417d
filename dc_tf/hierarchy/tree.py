"""One tree of superquadrics, in NumPy: its levels, its pruning, its meshes and its files.

Nodes are numbered in heap order, and their fields are those of dc_tf.hierarchy.superquadrics.
"""

import colorsys
import dataclasses
import functools
import heapq
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special
from scipy.spatial.transform import Rotation

from dc_tf import outputs
from dc_tf.errors import InputError
from dc_tf.geometry.colours import UNLABELLED, to_linear
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.materials import Material
from dc_tf.geometry.patches import Patch, apply
from dc_tf.io import writing
from dc_tf.render import drawing
from dc_tf.render.rendering import Figure

FIELDS = ("centroids", "sizes", "exponents", "translations", "rotations", "qualities")
EXPONENTS = (
    0.1,
    1.5,
)  # The least and the most. The paper stops at 0.4, which rounds an eighth of a box away.
_RINGS = 12  # Of a primitive's mesh, from pole to pole. It has twice as many segments.


def depth_of(node: int) -> int:
    return (int(node) + 1).bit_length() - 1


def ancestor(node: int, depth: int) -> int:
    """The node's ancestor at that depth, or the node itself if it is no deeper."""
    return ((int(node) + 1) >> max(depth_of(node) - depth, 0)) - 1


def node_name(node: int) -> str:
    """The way from the root: "root", "root_0", "root_1", "root_00" and so on."""
    return f"root_{bin(node + 1)[3:]}".rstrip("_")


def node_colour(node: int) -> tuple[int, ...]:
    """sRGB in 0..255, the same in every tree. Children share out their parent's range of hues."""
    if not node:
        return UNLABELLED
    depth = depth_of(node)
    place = node + 1 - 2**depth
    hue = ((place + 0.5) / 2**depth + 0.79) % 1
    saturation, value = ((0.66, 0.93), (0.72, 0.7), (0.38, 0.96), (0.5, 0.78))[place % 4 * (depth > 2)]
    return tuple(round(255 * share) for share in colorsys.hsv_to_rgb(hue, saturation, value))


@dataclasses.dataclass(frozen=True, eq=False)
class Tree:
    """The shape is the union of the `leaves`. The arrays also have rows for nodes that were pruned away."""

    centroids: np.ndarray
    sizes: np.ndarray
    exponents: np.ndarray
    translations: np.ndarray
    rotations: np.ndarray
    qualities: np.ndarray
    leaves: tuple[int, ...]
    # Takes its coordinates to the project's frame, in which pictures are drawn.
    upright: np.ndarray = dataclasses.field(default_factory=lambda: np.eye(4))
    note: str = ""  # What was decided: a shape's pose and what was set aside, or a photograph's category.
    category: str | None = None  # That was seen in an image.
    seen: np.ndarray | None = None  # uint8 [H,W,3]: a photograph, marked with what was taken for its object.

    @classmethod
    def complete(cls, **fields: Any) -> "Tree":
        """The unpruned tree of one row of a network's output."""
        count = len(fields["sizes"])
        arrays: dict[str, Any] = {name: np.array(fields[name], float) for name in FIELDS}
        return cls(**arrays, leaves=tuple(range(count // 2, count)))

    def __repr__(self) -> str:
        return f"<Tree of {len(self.leaves)} primitives, {self.depth} deep>"

    def _repr_png_(self) -> bytes:
        return drawing.png_bytes(self.preview())

    @property
    def depth(self) -> int:
        return depth_of(max(self.leaves))

    @property
    def nodes(self) -> list[int]:
        """The leaves and all their ancestors, parents first."""
        return sorted({ancestor(leaf, depth) for leaf in self.leaves for depth in range(self.depth + 1)})

    @functools.cached_property
    def matrices(self) -> np.ndarray:
        """R [M,3,3], which turns the world's axes into each primitive's."""
        return Rotation.from_quat(self.rotations, scalar_first=True).as_matrix()

    @functools.cached_property
    def volumes(self) -> np.ndarray:
        e1, e2 = self.exponents.T
        return (
            2
            * self.sizes.prod(axis=1)
            * e1
            * e2
            * special.beta(e1 / 2 + 1, e1)
            * special.beta(e2 / 2, e2 / 2)
        )

    def level(self, depth: int | None = None) -> list[int]:
        """The nodes that make up the shape at a depth: those of that depth, and any leaves above it."""
        return sorted({ancestor(leaf, self.depth if depth is None else depth) for leaf in self.leaves})

    def cut(self, depth: int) -> "Tree":
        """The tree down to a depth."""
        return dataclasses.replace(self, leaves=tuple(self.level(depth)))

    def pruned(self, threshold: float = 1.0, max_primitives: int | None = None) -> "Tree":
        """Splits nodes from the root down until their quality reaches `quality_needed`.

        Where `max_primitives` stops that early, the nodes that get the most volume wrong were split first.
        """
        check_pruning(threshold, max_primitives)
        present, waiting = set(self.nodes), [(0.0, 0)]
        leaves: list[int] = []
        while waiting:
            node = heapq.heappop(waiting)[1]
            children = [child for child in (2 * node + 1, 2 * node + 2) if child in present]
            has_room = max_primitives is None or len(leaves) + len(waiting) + len(children) <= max_primitives
            enough = quality_needed(threshold, depth_of(node))
            if children and has_room and (self.qualities[node] < enough or threshold == 1):
                for child in children:
                    heapq.heappush(waiting, ((self.qualities[child] - 1) * self.volumes[child], child))
            else:
                leaves.append(node)
        return dataclasses.replace(self, leaves=tuple(sorted(leaves)))

    def with_rows(self, nodes: Sequence[int] | np.ndarray, rows: Mapping[str, np.ndarray]) -> "Tree":
        """The tree with new values of some fields at some nodes."""
        arrays = {name: getattr(self, name).copy() for name in rows}
        for name, values in rows.items():
            arrays[name][nodes] = values
        return dataclasses.replace(self, **arrays)

    def in_file(self, frame: Frame) -> "Tree":
        """A tree in the project's frame, moved to a file's coordinates."""
        turned = Rotation.from_matrix(self.matrices @ frame.pose.rotation)
        return dataclasses.replace(
            self,
            centroids=frame.to_file(self.centroids),
            sizes=self.sizes * frame.size,
            translations=frame.to_file(self.translations),
            rotations=turned.as_quat(canonical=True, scalar_first=True),
            upright=frame.matrix,
        )

    def inside(self, points: np.ndarray, nodes: Sequence[int] | None = None) -> np.ndarray:
        """bool [nodes, N]: which points [N,3] each of the nodes, by default the leaves, holds."""
        nodes = self.leaves if nodes is None else nodes
        held = np.zeros((len(nodes), len(points)), bool)
        for row, node, offsets in zip(held, nodes, self._offsets(points, nodes), strict=True):
            local = offsets / self.sizes[node, :, None]
            near = np.flatnonzero(local.max(axis=0) <= 1)
            (x, y, z), (e1, e2) = local[:, near], self.exponents[node]
            row[near] = (x ** (2 / e2) + y ** (2 / e2)) ** (e2 / e1) + z ** (2 / e1) <= 1
        return held

    def contains(self, points: np.ndarray) -> np.ndarray:
        """bool [N]: which points [N,3] are in the shape."""
        return np.logical_or.reduce(self.inside(points))

    def owners(self, points: np.ndarray) -> np.ndarray:
        """int [N]: for each point [N,3], the leaf whose box it is deepest in, or nearest to."""
        offsets = zip(self.leaves, self._offsets(points, self.leaves), strict=True)
        distances = [(along - self.sizes[leaf, :, None]).max(axis=0) for leaf, along in offsets]
        return np.array(self.leaves)[np.argmin(distances, axis=0)]

    def _offsets(self, points: np.ndarray, nodes: Sequence[int]) -> Iterator[np.ndarray]:
        """|u| [3,N] for each node in turn."""
        columns = np.ascontiguousarray(np.transpose(points))
        return (np.abs(self.matrices[n] @ (columns - self.translations[n, :, None])) for n in nodes)

    def mesh(self, node: int, rings: int = _RINGS) -> Patch:
        """A node's closed, convex surface, in its colour."""
        angles, faces = _globe(rings)
        sizes, exponents = self.sizes[node], self.exponents[node]
        vertices = sizes * _superellipsoid(angles, *exponents) @ self.matrices[node] + self.translations[node]
        normals = _superellipsoid(angles, *(2 - exponents)) / sizes @ self.matrices[node]
        return Patch(vertices, faces, _material(node), normals)

    def parts(self, depth: int | None = None) -> dict[str, list[Patch]]:
        """The meshes of a level, by default of the leaves, by name."""
        return {node_name(node): [self.mesh(node)] for node in self.level(depth)}

    def figure(self, depth: int | None = None) -> Figure:
        """A level, ready for dc_tf.render.drawing."""
        nodes, faces = self.level(depth), _globe(_RINGS)[1]
        meshes = [self.mesh(node) for node in nodes]
        turn = self.upright[:3, :3] / np.abs(self.upright[:3, :3]).max()
        return Figure(
            np.concatenate([apply(self.upright, mesh.vertices)[faces] for mesh in meshes]),
            np.repeat(np.array([node_colour(node) for node in nodes], np.uint8), len(faces), axis=0),
            np.concatenate([(mesh.unit_normals @ turn.T)[faces] for mesh in meshes]),
        )

    def preview(self, size: int = 224) -> np.ndarray:
        """A picture of every level, sRGB uint8 [H,W,3]."""
        depths = range(self.depth + 1)
        counts = [len(self.level(depth)) for depth in depths]
        return drawing.sheet(
            [[self.figure(depth) for depth in depths]],
            column_titles=[f"depth {depth}" for depth in depths],
            captions=[[f"{count} primitive{'s' * (count > 1)}" for count in counts]],
            size=size,
        )

    def to_json(self) -> str:
        """Every node's parameters, parents first. docs/hierarchy.md describes them."""
        described = [
            {
                "name": node_name(node),
                "parent": node_name((node - 1) // 2) if node else None,
                "depth": depth_of(node),
                "leaf": node in self.leaves,
                "colour": "#" + bytes(node_colour(node)).hex(),
                "quality": round(float(self.qualities[node]), 4),
                "half_sizes": self.sizes[node].tolist(),
                "exponents": self.exponents[node].tolist(),
                "centre": self.translations[node].tolist(),
                "axes": self.matrices[node].tolist(),
                "quaternion_wxyz": self.rotations[node].tolist(),
            }
            for node in self.nodes
        ]
        lines = ",\n  ".join(json.dumps(node, allow_nan=False) for node in described)
        return f'{{"format": 1, "primitives": {len(self.leaves)}, "nodes": [\n  {lines}\n]}}\n'

    def glb(self) -> bytes:
        """A GLB file with a geometry for each leaf, under empty nodes that are its ancestors."""
        parents = {node_name(node): node_name((node - 1) // 2) for node in self.nodes[1:]}
        return writing.glb(self.parts(), parents)

    def save(self, path: outputs.PathLike, inputs: Iterable[outputs.PathLike] = ()) -> list[Path]:
        """Writes the meshes, and beside them NAME.json, NAME_levels.png and any NAME_seen.png.

        Returns their paths. Where another's file has one of those names, they become NAME_2.json and so on.
        """
        inputs = list(inputs)
        path = check_destination(path, inputs)
        beside = {".json": self.to_json().encode(), "_levels.png": drawing.png_bytes(self.preview())}
        if self.seen is not None:
            beside["_seen.png"] = drawing.png_bytes(self.seen)
        if path.suffix.lower() == ".glb":
            outputs.write_bytes(path, self.glb(), inputs)
        else:
            writing.write(self.parts(), path, inputs)
        return [path, *outputs.write_beside(path, beside, inputs)]


def quality_needed(threshold: Any, depth: int) -> Any:
    """The threshold, but stricter for the root and its children: a club chair is two thirds of one box."""
    return threshold if depth >= 2 else 1 - (1 - threshold) * 2**depth / 4


def check_pruning(threshold: float | None, max_primitives: int | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold is a quality, from 0 to 1, not {threshold}")
    if max_primitives is not None and max_primitives < 1:
        raise InputError(f"max_primitives must be at least 1, not {max_primitives}")


def check_destination(path: outputs.PathLike, inputs: Sequence[outputs.PathLike] = ()) -> Path:
    """Refuses a name that `Tree.save` cannot write. Call it before slow work."""
    if Path(path).suffix.lower() not in writing.SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(writing.SUFFIXES)}")
    return outputs.check_file(path, inputs)


@functools.cache
def _material(node: int) -> Material:
    return Material(node_name(node), (*to_linear(np.array(node_colour(node))).tolist(), 1.0))


@functools.cache
def _globe(rings: int) -> tuple[np.ndarray, np.ndarray]:
    """The cosine and sine of each vertex's latitude and longitude [4,V], and outward faces [F,3]."""
    segments = 2 * rings
    ring, segment = np.divmod(np.arange((rings - 1) * segments), segments)
    latitude = np.r_[(ring + 1) / rings - 0.5, -0.5, 0.5] * np.pi
    longitude = np.r_[segment, 0, 0] * np.pi / rings
    angles = np.array([np.cos(latitude), np.sin(latitude), np.cos(longitude), np.sin(longitude)])
    south, north = len(ring), len(ring) + 1
    rows = np.r_[np.full(segments, south), np.arange(south), np.full(segments, north)].reshape(-1, segments)
    a, b, c, d = rows[:-1], np.roll(rows[:-1], -1, 1), np.roll(rows[1:], -1, 1), rows[1:]
    faces = np.r_[np.dstack([a, b, c])[1:], np.dstack([a, c, d])[:-1]].reshape(-1, 3)
    return angles.round(12), faces  # A small power of a rounding error is far from zero.


def _superellipsoid(angles: np.ndarray, e1: float, e2: float) -> np.ndarray:
    ring, height, across, along = np.sign(angles) * np.abs(angles) ** np.array([[e1], [e1], [e2], [e2]])
    return np.stack([ring * across, ring * along, height], axis=1)
