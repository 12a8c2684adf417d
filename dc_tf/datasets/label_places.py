"""Where a shape's labels live: a file beside it, a column, the names of groups or materials, or colours.

Each place is a function that returns `Labels`, or None if the shape has nothing there.
"""

import dataclasses
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dc_tf.datasets import label_columns
from dc_tf.datasets.folder_layout import label_file
from dc_tf.datasets.label_sites import Sites, edges_of, gathered, sites_of
from dc_tf.errors import InputError
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape
from dc_tf.io.label_files import UNLABELLED, label_names, read_label_file
from dc_tf.io.part_names import MAX_PARTS, Words, are_primitives, parts_of_pieces

_MOST_COLOURS = 32  # A shape with more is painted, and not labelled.
_LEAST_COLOUR_SHARE = 0.002  # With --labels colours, rarer ones among many are blends at a border.
_KINDS_OF_SITE = ("faces", "vertices", "edges")


class NoLabels(InputError):
    """A shape that is sound, but has no labels."""


class Labels(NamedTuple):
    """One shape's labels."""

    place: str  # Where they were, for people.
    parts: list[Words]  # In sorted order.
    owners: np.ndarray  # The index of the part of each triangle, point or occupied voxel, or -1 for none.


@dataclasses.dataclass(frozen=True)
class _Search:
    shape: Shape
    path: Path
    listed: Sequence[str]
    wanted: str

    def named(self, place: str, names: Sequence[tuple[str, ...]], owners: np.ndarray) -> Labels:
        """The parts that names stand for. `owners` are indices of those, or -1."""
        try:
            of_name = parts_of_pieces(names, self.listed) if names else []
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error
        parts = sorted(set(of_name))
        if len(parts) < 2:
            raise NoLabels(f"{self.path}: names no parts, or only one; a shape needs two or more")
        if () in parts:
            raise InputError(f"{self.path}: {'/'.join(names[of_name.index(())])!r} names no part")
        if re.search("[\udc80-\udcff]", "".join(map("".join, parts))):
            raise InputError(f"{self.path}: its part names are not UTF-8 text; save it as UTF-8")
        if len(parts) > MAX_PARTS:
            raise InputError(f"{self.path}: names {len(parts):,} parts, over the limit of {MAX_PARTS}")
        return Labels(place, parts, np.array([*map(parts.index, of_name), -1])[owners])

    def valued(self, place: str, values: np.ndarray, sites: Sites, file: Path | None = None) -> Labels:
        """The parts that numbers or words stand for, one for each site."""
        distinct, owners = np.unique(values, return_inverse=True)
        names = label_names(distinct, file or self.path)
        owners = gathered(np.where(np.array(names) == UNLABELLED, -1, np.arange(len(names)))[owners], sites)
        used = np.unique(owners[owners >= 0])
        owners = np.where(owners < 0, -1, np.searchsorted(used, owners))
        return self.named(place, [(names[index],) for index in used], owners)


def find_labels(shape: Shape, path: Path, listed: Sequence[str] = (), wanted: str | None = None) -> Labels:
    """The labels of a shape that was read from `path`.

    Args:
      listed: the parts to look for in names, as in `--parts`.
      wanted: where to look, as in `--labels`. By default it is the first place that has any.
    """
    wanted = (wanted or "").strip().lower()
    search = _Search(shape, path, listed, wanted)
    if not wanted or wanted in _KINDS_OF_SITE:
        found = _in_grid(search) or _in_file(search) or _in_column(search)
        found = found or (None if wanted else _in_looks(search))
    else:
        found = _BY_NAME.get(wanted.replace("color", "colour").removesuffix("s"), _in_column)(search)
    if found is None and wanted:
        raise InputError(f"{path}: has no labels where --labels {wanted} says{_columns_in_words(shape)}")
    if found is None:
        raise NoLabels(f"{path}: has no labels in a file, column, group, material or colour")
    return found


def labels_of_pieces(
    shape: Shape, path: Path, listed: Sequence[str], names: Sequence[tuple[str, ...]], sizes: Sequence[int]
) -> Labels:
    """The labels of a shape joined from files with these names and numbers of triangles or points."""
    return _Search(shape, path, listed, "").named("file names", names, np.repeat(range(len(sizes)), sizes))


def _in_grid(search: _Search) -> Labels | None:
    if not isinstance(grid := search.shape, Grid):
        return None
    return search.valued("grid values", grid.values[grid.occupied], sites_of(grid)["voxels"])


def _in_file(search: _Search) -> Labels | None:
    if (file := label_file(search.path)) is None:
        return None
    kinds = sites_of(search.shape)
    if isinstance(search.shape, Mesh) and search.shape.listing:
        edges = {"edges": edges_of(search.shape.listing)}
        kinds = edges if file.suffix.lower() == ".eseg" else kinds | edges
    kinds = {search.wanted: kinds[search.wanted]} if search.wanted in kinds else kinds
    values = read_label_file(file, {name: sites.size for name, sites in kinds.items()})
    kind, *others = (name for name, sites in kinds.items() if sites.size == len(values))
    if others:
        raise InputError(
            f"{file}: its shape has as many {kind} as {others[0]}; say which it labels, as in --labels {kind}"
        )
    return search.valued(f"{file.suffix.lower()} files, for {kind}", values, kinds[kind], file)


def _in_column(search: _Search) -> Labels | None:
    shape, wanted = search.shape, search.wanted
    for kind, columns in _tables(shape).items():
        if wanted in ("", kind):
            name = label_columns.named_column(columns, search.path)
            if name is None and isinstance(shape, Points):
                name = label_columns.unnamed_column(shape, search.path)
        else:
            name = f"column{wanted}" if wanted.isdigit() else wanted
        if name is not None and name in columns:
            place = name if isinstance(shape, Points) else f"{name}, for {kind}"
            return search.valued(place, columns[name], sites_of(shape)[kind])
    return None


def _in_looks(search: _Search) -> Labels | None:
    """Any shape may have groups, materials and colours, so one that names no parts gives way to the next."""
    faults, weak = [], None
    for place in (_in_groups, _in_materials, _in_colours):
        try:
            found = place(search)
        except InputError as error:
            faults += [] if isinstance(error, NoLabels) else [error]
            continue
        if found and not are_primitives(found.parts):
            return found
        weak = weak or found
    if faults and not weak:
        raise faults[0]
    return weak


def _in_groups(search: _Search) -> Labels | None:
    if not isinstance(mesh := search.shape, Mesh) or len({piece.path for piece in mesh.pieces}) < 2:
        return None
    return search.named("groups", [piece.path for piece in mesh.pieces], _piece_of_face(mesh))


def _in_materials(search: _Search) -> Labels | None:
    if not isinstance(mesh := search.shape, Mesh) or len({piece.material_name for piece in mesh.pieces}) < 2:
        return None
    return search.named("materials", [(piece.material_name,) for piece in mesh.pieces], _piece_of_face(mesh))


def _in_colours(search: _Search) -> Labels | None:
    shape = search.shape
    if isinstance(shape, Points):
        colours = label_columns.unnamed_colours(shape) if shape.colors is None else shape.colors
        sites = sites_of(shape)["points"]
    elif isinstance(shape, Mesh) and all(piece.patch.colours is not None for piece in shape.pieces):
        colours = np.concatenate([np.asarray(piece.patch.colours) for piece in shape.pieces])
        sites = Sites(len(colours), lambda: shape.faces)
    else:
        return None
    if colours is None:
        return None
    codes = colours[:, :3] @ np.array([1 << 16, 1 << 8, 1])
    distinct, owners, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if len(distinct) > _MOST_COLOURS and search.wanted:
        owners[counts[owners] < _LEAST_COLOUR_SHARE * len(owners)] = -1
    owners = gathered(owners, sites)
    used = np.unique(owners[owners >= 0])
    if not 2 <= len(used) <= (MAX_PARTS if search.wanted else _MOST_COLOURS):
        return None
    parts: list[Words] = [(f"colour_{code:06x}",) for code in distinct[used]]
    return Labels("colours", parts, np.where(owners < 0, -1, np.searchsorted(used, owners)))


_BY_NAME: dict[str, Callable[[_Search], Labels | None]] = {
    "group": _in_groups,
    "material": _in_materials,
    "colour": _in_colours,
}


def _tables(shape: Shape) -> dict[str, dict[str, np.ndarray]]:
    """The shape's columns, by the kind of site that they are for."""
    if isinstance(shape, Mesh) and shape.listing:
        return {"faces": shape.listing.face_columns, "vertices": shape.listing.vertex_columns}
    return {"points": shape.columns} if isinstance(shape, Points) else {}


def _columns_in_words(shape: Shape) -> str:
    names = [name for columns in _tables(shape).values() for name in columns]
    return f"; besides x, y and z it has {', '.join(names[:12])}" if names else ""


def _piece_of_face(mesh: Mesh) -> np.ndarray:
    owners = np.empty(len(mesh.faces), np.intp)
    for index, piece in enumerate(mesh.pieces):
        owners[piece.face_ids] = index
    return owners
