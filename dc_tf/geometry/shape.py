"""The three forms a shape comes in: a mesh, a point cloud and a grid, each in its file's own coordinates."""

import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dc_tf.geometry.patches import Patch, box_around


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class _Provenance:
    files: tuple[Path, ...] = ()  # Every file that was read: the shape's own, then materials and the like.
    suffix: str = ""  # Of its format, in lower case. For a zip, that of the model in it.
    missing: tuple[tuple[str, str], ...] = ()  # Material files and textures that it goes without, and why.
    credits: tuple[str, ...] = ()  # What it says of its author and licence, a line for each work.


@dataclasses.dataclass(frozen=True, eq=False)
class Piece:
    """The triangles of a mesh that share a name and a material."""

    path: tuple[str, ...]  # Outermost first: an OBJ's object and group, or a glTF node after its ancestors.
    patch: Patch  # Node transforms applied.
    face_ids: np.ndarray  # int [F]: where each of its triangles stands among all those of the file.
    material_name: str = ""  # Known even where the material's own file is missing.

    @property
    def name(self) -> str:
        """The innermost name, or "" where the file gives none."""
        return self.path[-1] if self.path else ""

    @property
    def faces(self) -> np.ndarray:
        """int [F, 3] into the patch's vertices."""
        assert self.patch.faces is not None
        return self.patch.faces


@dataclasses.dataclass(frozen=True, eq=False)
class Listing:
    """A mesh as its file lists it, for values that are given by vertex, polygon or edge."""

    vertex_count: int  # Unused ones too.
    corners: np.ndarray  # int [C]: the file's vertex numbers from 0, one polygon after another.
    sizes: np.ndarray  # int [P]: the number of corners of each polygon.
    triangles: np.ndarray  # int [F, 3] into `corners`, in the order of `Mesh.faces`.
    polygons: np.ndarray  # int [F]: the polygon that each triangle came from.
    # A PLY's other properties by lower-case name, for each vertex and for each polygon.
    vertex_columns: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    face_columns: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, eq=False)
class Mesh(_Provenance):
    """Every triangle of a file, doubled and degenerate ones included."""

    pieces: tuple[Piece, ...]
    listing: Listing | None = None  # Where the file has a single list of vertices.
    points: "Points | None" = None  # Those that the file has beside its triangles.

    @classmethod
    def of(cls, named: Iterable[tuple[tuple[str, ...], Patch]]) -> "Mesh":
        """The mesh whose triangles are those of each (path, patch) in turn."""
        pieces, count = [], 0
        for path, patch in named:
            if patch.faces is not None and len(patch.faces):
                face_ids = np.arange(count, count := count + len(patch.faces))
                pieces.append(Piece(path, patch, face_ids, patch.material.name if patch.material else ""))
        return cls(tuple(pieces))

    def select(self, kept: np.ndarray) -> "Mesh":
        """The mesh with only some of its triangles, which are given as bool [F]."""
        places, pieces, listing = np.cumsum(kept) - 1, [], self.listing
        for piece in self.pieces:
            if (own := kept[piece.face_ids]).any():
                patch = piece.patch if own.all() else piece.patch.select(piece.faces[own])
                pieces.append(dataclasses.replace(piece, patch=patch, face_ids=places[piece.face_ids[own]]))
        if listing is not None:
            listing = dataclasses.replace(
                listing, triangles=listing.triangles[kept], polygons=listing.polygons[kept]
            )
        return dataclasses.replace(self, pieces=tuple(pieces), listing=listing)

    @functools.cached_property
    def vertices(self) -> np.ndarray:
        """float [V, 3]: those of each piece in turn."""
        return np.concatenate([piece.patch.vertices for piece in self.pieces])

    @functools.cached_property
    def faces(self) -> np.ndarray:
        """int [F, 3] into `vertices`, in the file's order."""
        faces = np.empty((sum(len(piece.face_ids) for piece in self.pieces), 3), np.int64)
        first_vertex = 0
        for piece in self.pieces:
            faces[piece.face_ids] = piece.faces + first_vertex
            first_vertex += len(piece.patch.vertices)
        return faces

    @property
    def used_vertices(self) -> np.ndarray:
        """float [U, 3]: the vertices that belong to a triangle."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces] = True
        return self.vertices if used.all() else self.vertices[used]

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """float [2, 3]: the low and high corners of the box of the triangles, and of any points."""
        box = box_around(self.used_vertices)
        return box if self.points is None else box_around(np.r_[box, self.points.bounds])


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
        from dc_tf.geometry.parts import box_of  # It imports SciPy, which reading a mesh does without.

        return self.origin + self.pitch * box_of(self.occupied)


Shape = Mesh | Points | Grid
