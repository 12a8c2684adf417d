"""Patches: the triangles or points of a part that share a material. A part is a list of them."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dc_tf.geometry.colours import to_linear_rgba
from dc_tf.geometry.materials import COLOUR_TEXTURE, Material

ATTRIBUTES = ("normals", "uv", "colours", "more_uv", "tangents")
_BLOCK = 8192


@dataclasses.dataclass(frozen=True, eq=False)
class Patch:
    vertices: np.ndarray  # float [V, 3], all of them used.
    faces: np.ndarray | None  # int [F, 3], or None for points.
    material: Material | None = None
    normals: np.ndarray | None = None  # float [V, 3], of any length.
    uv: np.ndarray | None = None  # float [V, 2], with v pointing up.
    colours: np.ndarray | None = None  # sRGB and opacity [V, 4] in 0..255.
    more_uv: np.ndarray | None = None  # float [V, 2 * K]: further sets like `uv`, side by side.
    tangents: np.ndarray | None = None  # float [V, 4]: a direction of any length, and glTF's handedness.
    path: tuple[str, ...] = ()  # The sub-object that it belongs to within its part, outermost name first.
    credits: tuple[str, ...] = ()  # Its source's author and licence, a line for each work.

    @property
    def attributes(self) -> dict[str, Any]:
        """Those of `ATTRIBUTES` that it has."""
        return {name: values for name in ATTRIBUTES if (values := getattr(self, name)) is not None}

    @property
    def uv_sets(self) -> list[np.ndarray]:
        """`uv`, then each set [V, 2] of `more_uv`."""
        more = [] if self.more_uv is None else np.hsplit(self.more_uv, self.more_uv.shape[1] // 2)
        return [] if self.uv is None else [self.uv, *more]

    @property
    def is_plain(self) -> bool:
        """Whether its file gave it no colour of any kind."""
        return self.material is None and self.colours is None

    @functools.cached_property
    def unit_normals(self) -> np.ndarray | None:
        return None if self.normals is None else unit(self.normals)

    def moved(self, transform: np.ndarray) -> "Patch":
        """The patch under an affine [3, 4] or [4, 4]. If that mirrors, the triangles still face outwards."""
        if np.allclose(transform[:3], np.eye(3, 4), rtol=0, atol=1e-12):
            return self
        linear = transform[:3, :3]
        side = -1 if np.linalg.det(linear) < 0 else 1
        changes: dict[str, Any] = {"vertices": apply(transform, self.vertices)}
        if side < 0 and self.faces is not None:
            changes["faces"] = self.faces[:, ::-1]
        if self.normals is not None:
            changes["normals"] = _times(self.normals, np.linalg.pinv(linear))
        if self.tangents is not None:
            changes["tangents"] = np.c_[_times(self.tangents[:, :3], linear.T), side * self.tangents[:, 3]]
        return dataclasses.replace(self, **changes)

    def painted(self, material: Material) -> "Patch":
        return Patch(self.vertices, self.faces, material, self.normals, path=self.path, credits=self.credits)

    def select(self, faces: np.ndarray) -> "Patch":
        """Other triangles [F, 3] on the same vertices, less those that they leave unused."""
        used, faces = compact(faces, len(self.vertices))
        kept = {name: values[used] for name, values in self.attributes.items()}
        return dataclasses.replace(self, vertices=self.vertices[used], faces=faces, **kept)

    def shown_colours(self) -> np.ndarray:
        """Linear RGBA [V, 4] in 0..1: material, texture and vertex colours multiplied."""
        colours = np.ones((len(self.vertices), 4)) if self.colours is None else to_linear_rgba(self.colours)
        if self.material is None:
            return colours
        texture = self.material.textures.get(COLOUR_TEXTURE)
        if texture is None or texture.uv_set >= len(self.uv_sets):
            return colours * self.material.colour
        return colours * self.material.colours_at(self.uv_sets[texture.uv_set])


Parts = Mapping[str, Sequence[Patch]]


def all_patches(parts: Parts) -> list[Patch]:
    return [patch for patches in parts.values() for patch in patches]


def apply(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points [..., 3] under an affine [3, 4] or [4, 4]."""
    moved = _times(points, transform[:3, :3].T)
    moved += transform[:3, 3]
    return moved


def _times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """rows [..., 3] @ matrix [3, 3], in blocks so small that BLAS does not wake threads, which then spin."""
    if np.ndim(rows) != 2 or len(rows) <= _BLOCK:
        return rows @ matrix
    product, matrix = np.empty(rows.shape, np.result_type(rows, matrix)), np.ascontiguousarray(matrix)
    for start in range(0, len(rows), _BLOCK):
        np.matmul(rows[start : start + _BLOCK], matrix, out=product[start : start + _BLOCK])
    return product


def norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors [N, 3] of length 1. One that has no direction points up."""
    lengths = norm(vectors)[:, None]
    usable = np.isfinite(lengths) & (lengths > 0)
    return np.where(usable, vectors / np.where(usable, lengths, 1), (0, 1, 0))


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`np.cross` for vectors [..., 3], without its checks, which take longer than most small products."""
    (x, y, z), (u, v, w) = ((each[..., 0], each[..., 1], each[..., 2]) for each in (a, b))
    product = np.empty((*(first := y * w - z * v).shape, 3), first.dtype)
    product[..., 0], product[..., 1], product[..., 2] = first, z * u - x * w, x * v - y * u
    return product


def face_normals(triangles: np.ndarray) -> np.ndarray:
    """Normals [F, 3] of triangles [F, 3, 3], each as long as its triangle's area."""
    a, b, c = triangles.transpose(1, 2, 0)  # Rows of three numbers would make for short loops.
    return cross(np.subtract(b, a, order="C").T, np.subtract(c, a, order="C").T) / 2


def centres_of(triangles: np.ndarray) -> np.ndarray:
    """[F, 3], of triangles [F, 3, 3]."""
    return np.einsum("fci->fi", triangles) / 3


def compact(faces: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The vertices that faces use, in order, and the faces renumbered to match."""
    if 16 * faces.size < vertex_count:  # So that many small patches of a large mesh take no quadratic time.
        used, renumbered = np.unique(faces, return_inverse=True)
        return used, renumbered.reshape(faces.shape)
    used = np.zeros(vertex_count, bool)
    used[faces] = True
    return np.flatnonzero(used), (np.cumsum(used) - 1).take(faces)


def box_around(points: np.ndarray) -> np.ndarray:
    """The low and high corners [2, 3] of the box of points [N, 3]."""
    # NumPy reduces one column at a time several times faster than it does along axis 0.
    return np.array([(column.min(), column.max()) for column in points.T], float).T


def bounds_of(patches: Sequence[Patch]) -> np.ndarray:
    """The low and high corners [2, 3] of their box."""
    return box_around(np.concatenate([box_around(patch.vertices) for patch in patches]))


def join(patches: Sequence[Patch]) -> tuple[np.ndarray, np.ndarray]:
    """The vertices [V, 3] of all patches, and the triangles [F, 3] of those that have any."""
    starts = np.cumsum([0, *(len(patch.vertices) for patch in patches)])
    faces = [
        patch.faces + start for patch, start in zip(patches, starts, strict=False) if patch.faces is not None
    ]
    return np.concatenate([p.vertices for p in patches]), np.concatenate([np.empty((0, 3), np.intp), *faces])


def credits_of(patches: Iterable[Patch]) -> tuple[str, ...]:
    """Each of their credits, once."""
    return tuple(dict.fromkeys(credit for patch in patches for credit in patch.credits))


def with_normals(patch: Patch) -> Patch:
    """The patch itself if it has normals, and otherwise its bare triangles, each apart and flat."""
    if patch.normals is not None or patch.faces is None:
        return patch
    triangles = patch.vertices[patch.faces]
    faces = np.arange(patch.faces.size).reshape(-1, 3)
    normals = face_normals(triangles).repeat(3, axis=0)
    return Patch(
        triangles.reshape(-1, 3), faces, patch.material, normals, path=patch.path, credits=patch.credits
    )


def merged(patches: Sequence[Patch]) -> list[Patch]:
    """Patches of one untextured material as one for each sub-object, with triangles and points apart."""
    groups: dict[tuple[bool, tuple[str, ...]], list[Patch]] = {}
    for patch in sorted(patches, key=lambda patch: patch.faces is None):
        groups.setdefault((patch.faces is None, patch.path), []).append(patch)
    results = []
    for (are_points, path), group in groups.items():
        smooth = any(patch.normals is not None for patch in group)
        group = [with_normals(patch) for patch in group] if smooth else group
        vertices, faces = join(group)
        normals = (
            np.concatenate([patch.normals for patch in group if patch.normals is not None])
            if smooth
            else None
        )
        results.append(
            Patch(
                vertices,
                None if are_points else faces,
                group[0].material,
                normals,
                path=path,
                credits=credits_of(group),
            )
        )
    return results


def share_out(areas: np.ndarray, count: float) -> np.ndarray:
    """How many of about `count` points each triangle gets [F], by its area. Small ones take turns."""
    totals = np.cumsum(areas, dtype=float) + 1e-20
    return np.diff(np.ceil(totals * (count / totals[-1])), prepend=0).astype(np.intp)


def scatter(triangles: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """So many evenly spread points on each triangle [F, 3, 3]: the points [N, 3] and their triangles [N]."""
    owner, place = runs(counts)
    # Strips of equal area from the sharpest corner, which suits the long, thin triangles of real meshes.
    apex = norm(triangles.take((1, 2, 0), axis=1) - triangles.take((2, 0, 1), axis=1)).argmin(axis=1)
    corners, firsts = triangles.reshape(-1, 3), 3 * np.arange(len(triangles))
    a, b, c = (corners.take((firsts + (apex + i) % 3).take(owner), axis=0) for i in range(3))
    out = np.sqrt((place + 0.5) / counts[owner]).astype(triangles.dtype)[:, None]
    across = ((0.5 + 0.618034 * place) % 1).astype(triangles.dtype)[:, None]
    return a + out * (b - a + across * (c - b)), owner


def runs(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of the given lengths laid end to end: each item's run, and its place within it."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - np.repeat(np.cumsum(counts) - counts, counts)
