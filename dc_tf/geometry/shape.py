"""The three forms a shape comes in: a mesh, a point cloud and a grid, each in its file's own coordinates."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
import trimesh

from dc_tf.geometry.parts import box_of
from dc_tf.geometry.patches import box_around


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class _Provenance:
    files: tuple[Path, ...] = ()  # Every file that was read: the shape's own, then materials and the like.
    missing: tuple[str, ...] = ()  # Material files and textures that it names and that could not be read.


@dataclasses.dataclass(frozen=True, eq=False)
class Piece:
    """The triangles of a mesh that share a name and a material."""

    path: tuple[str, ...]  # Outermost first: an OBJ's object and group, or a glTF node after its ancestors.
    mesh: trimesh.Trimesh  # Node transforms applied. The file's normals are `vertex_attributes["normal"]`.
    face_ids: np.ndarray  # int [F]: where each of its triangles stands among all those of the file.

    @property
    def name(self) -> str:
        """The innermost name, or "" where the file gives none."""
        return self.path[-1] if self.path else ""


@dataclasses.dataclass(frozen=True, eq=False)
class Mesh(_Provenance):
    """Every triangle of a file, doubled and degenerate ones included."""

    pieces: tuple[Piece, ...]

    @classmethod
    def of(cls, named: list[tuple[tuple[str, ...], trimesh.Trimesh]]) -> "Mesh":
        """The mesh whose triangles are those of each (path, trimesh) in turn."""
        ends = np.cumsum([len(mesh.faces) for _, mesh in named])
        return cls(
            tuple(
                Piece(path, mesh, np.arange(end - len(mesh.faces), end))
                for (path, mesh), end in zip(named, ends, strict=True)
                if len(mesh.faces)
            )
        )

    @functools.cached_property
    def vertices(self) -> np.ndarray:
        """float [V, 3]: those of each piece in turn."""
        return np.concatenate([np.asarray(piece.mesh.vertices) for piece in self.pieces])

    @functools.cached_property
    def faces(self) -> np.ndarray:
        """int [F, 3] into `vertices`, in the file's order."""
        faces = np.empty((sum(len(piece.face_ids) for piece in self.pieces), 3), np.int64)
        first_vertex = 0
        for piece in self.pieces:
            faces[piece.face_ids] = np.asarray(piece.mesh.faces) + first_vertex
            first_vertex += len(piece.mesh.vertices)
        return faces

    @property
    def used_vertices(self) -> np.ndarray:
        """float [U, 3]: the vertices that belong to a triangle."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces] = True
        return self.vertices if used.all() else self.vertices[used]

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """float [2, 3]: the low and high corners of the triangles' box."""
        return box_around(self.used_vertices)


@dataclasses.dataclass(frozen=True, eq=False)
class Points(_Provenance):
    """A point cloud, in the file's order."""

    positions: np.ndarray  # float [N, 3]
    # The file's other columns [N] in order, by lower-case name. Unnamed ones are "column4" and so on.
    # Each is numbers, or str where the file has words.
    columns: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    colors: np.ndarray | None = None  # uint8 [N, 4], where the file names its colour columns.

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """float [2, 3]: the low and high corners of the points' box."""
        return box_around(self.positions)


@dataclasses.dataclass(frozen=True, eq=False)
class Grid(_Provenance):
    """Cubic voxels. Voxel `index` spans `origin + pitch * index` to `origin + pitch * (index + 1)`."""

    values: np.ndarray  # uint8 [X, Y, Z]: 0 is empty; the rest are 1, or part labels where the file has them.
    origin: np.ndarray  # float [3]
    pitch: float

    @classmethod
    def centred(cls, values: np.ndarray) -> "Grid":
        """A grid with no coordinates of its own: its longest axis spans -0.5 to 0.5."""
        pitch = 1 / max(values.shape)
        return cls(np.asarray(values, np.uint8), -pitch * np.array(values.shape) / 2, pitch)

    @functools.cached_property
    def occupied(self) -> np.ndarray:
        """bool [X, Y, Z]"""
        return self.values > 0

    @property
    def centres(self) -> np.ndarray:
        """float [N, 3]: the centres of the occupied voxels, in the order of `values[occupied]`."""
        return self.origin + self.pitch * (np.argwhere(self.occupied) + 0.5)

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """float [2, 3]: the low and high corners of the occupied voxels' box."""
        return self.origin + self.pitch * box_of(self.occupied)


Shape = Mesh | Points | Grid
