"""Finishes each sawn end that a fit leaves in sight with a rounded nosing, so that it does not look sawn."""

import itertools
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.capping import Lid, in_look_of
from dc_tf.fitting.skins import Skin, cast, some_of
from dc_tf.fitting.tenons import Extension, outline_of
from dc_tf.geometry.patches import Parts, box_around, cross, face_normals, norm, scatter, share_out, unit
from dc_tf.geometry.topology import ON_PLANE, components, components_of, neighbours, weld

_RADIUS, _LEVEL = 0.035, 0.016  # The largest, and the largest on a face that looks up or down.
_SMALLEST = 0.002
_BOLD, _LONG = 0.012, 0.1  # A larger nosing needs a lid with no longer side.
_SEEN = 0.4  # Of a lid.
_BRIDGE = 0.03  # The shortest.
_MOST = 24
_TURNS = np.radians([0, 30, 60, 90])


def nosings(parts: Parts, skins: Sequence[tuple[Collection[str], Skin]], hub: str) -> Iterator[Extension]:
    """For the lids among some parts that are in sight. Each skin comes with the names of its parts.

    A level lid on the hub is flush with it, and a nosing there would be a knob.
    """
    lids = [(name, patch) for name, some in parts.items() for patch in some if isinstance(patch, Lid)]
    for name, lid in sorted(lids, key=lambda each: -len(each[1].vertices))[:_MOST]:
        whole = lid.vertices[lid.faces]
        if not len(triangles := _without_bridges(whole)):
            continue
        normals = face_normals(triangles)
        normal, area = unit(normals.sum(axis=0)[None])[0], norm(normals).sum()
        points, faces, rim = outline_of(triangles)
        if len(rim) < 6 or normals.sum(axis=0) @ normal < 0.9 * area:
            continue
        edges = points[rim[:, 1]] - points[rim[:, 0]]
        radius = 1.3 * area / norm(edges).sum()
        is_flush = abs(normal[1]) > 0.8 and (radius > _LEVEL or name == hub)
        if radius < _SMALLEST or is_flush or _is_square(edges):
            continue
        own = [skin for names, skin in skins if name in names]
        if radius > _BOLD and (
            _would_crumple(points, rim, normal, area) or _is_inset(points, rim, normal, own)
        ):
            continue
        counts = share_out(norm(normals), 12)
        probes = scatter(triangles[counts > 0], counts[counts > 0])[0] + 0.002 * normal
        hidden = np.zeros(len(probes), bool)
        for names, skin in sorted(skins, key=lambda each: name in each[0]):
            if hidden.mean() < 1 - _SEEN:
                behind = 0.004 * (name not in names)  # It may lie just within a thin sheet.
                hidden |= np.isfinite(skin.cast(probes - behind * normal, normal, 0.6))
        if hidden.mean() < 1 - _SEEN:
            surface = _nosing(points, faces, rim, normal, min(radius, _RADIUS))
            yield name, in_look_of(lid, np.arange(len(whole)), surface)


def _without_bridges(triangles: np.ndarray) -> np.ndarray:
    """A lid [F, 3, 3] less any strip of no width, such as runs from one arm to the other."""
    lengths = norm(np.roll(triangles, -1, axis=1) - triangles)
    is_line = norm(face_normals(triangles)) < ON_PLANE * lengths.max(axis=1, initial=0)
    if not is_line.any():
        return triangles
    edges, others, _ = neighbours(weld(triangles.reshape(-1, 3)).reshape(-1, 3))
    a, b = edges // 3, others // 3
    inner, outer = is_line[a] & is_line[b], is_line[a] != is_line[b]
    strip = components(a[inner], b[inner], len(is_line))
    held = np.bincount(strip[np.where(is_line[a], a, b)[outer]], lengths.flat[edges[outer]], len(is_line))
    is_bridge = is_line & (lengths.max(axis=1) > np.maximum(2 * held[strip], _BRIDGE))
    return triangles[~np.isin(strip, strip[is_bridge])]


def _is_square(edges: np.ndarray) -> bool:
    """Whether a rim's edges [E, 3] run but two ways. A board's end is finished when it is flat."""
    lengths, ways = norm(edges), unit(edges)
    along = np.abs(ways @ ways[lengths.argmax()])
    return bool(
        lengths @ ((along > 0.998) | (along < 0.3)) > 0.85 * lengths.sum()
        and 8 * lengths.max() > lengths.sum()
    )


def _would_crumple(points: np.ndarray, rim: np.ndarray, normal: np.ndarray, area: float) -> bool:
    """Whether a lid has a bay in its outline, or sides so long that a nosing would show as creases."""
    flat, loop = points @ np.linalg.svd(normal[None])[2][1:].T, components_of(rim, len(points))[rim[:, 0]]
    outlines = [flat[rim[loop == each, 0]] for each in np.unique(loop)]
    hulls = sum(spatial.ConvexHull(each, qhull_options="QJ").volume for each in outlines if len(each) > 2)
    return bool(norm(np.diff(flat[rim], axis=1)).max() > _LONG or area < 0.9 * hulls)


def _is_inset(points: np.ndarray, rim: np.ndarray, normal: np.ndarray, skins: Sequence[Skin]) -> bool:
    """Whether its part's own face goes on beside a lid, so that a nosing would be a lump on that."""
    start, end = points[some_of(rim, 32).T]
    beside = (start + end) / 2 + 0.01 * unit(cross(end - start, normal) + 1e-12)
    return bool(skins) and np.isfinite(cast(skins, beside + 0.01 * normal, -normal, 0.02)).mean() > 0.25


def _nosing(
    points: np.ndarray, faces: np.ndarray, rim: np.ndarray, normal: np.ndarray, radius: float
) -> np.ndarray:
    """The closed surface [F, 3, 3] of a cushion on a flat face, which is thinner where that is narrow."""
    start, end = rim.T
    inwards = np.zeros(points.shape)
    for ends in (start, end):
        np.add.at(inwards, ends, cross(normal, points[end] - points[start]))
    edge = np.unique(rim)
    some = some_of(edge, 400)
    offsets = points[some] - points[edge, None]
    distances = norm(offsets)
    weights = np.exp(-((distances / radius) ** 2)) * (inwards[edge] @ inwards[some].T > 0)
    inwards = weights @ inwards[some] + 1e-3 * inwards[edge]
    inwards /= norm(inwards)[:, None] + 1e-12
    # The largest circle within the rim that touches it at each point.
    depths = np.einsum("pqi,pi->pq", offsets, inwards)
    fitting = np.where(depths > 0.6 * distances, distances**2 / (2 * depths + 1e-12), np.inf).min(axis=1)
    radii = fitting.clip(0.1 * radius, radius)
    radii = (weights @ radii[np.searchsorted(edge, some)] + 1e-3 * radii) / (weights.sum(axis=1) + 1e-3)
    apart, nearest = spatial.KDTree(points[edge]).query(points)
    inwards, radii = inwards[nearest] * (1 - apart[:, None] / (2 * radius)).clip(0), radii[nearest, None]
    layers = [
        points + radii * (0.9 * (1 - np.cos(turn)) * inwards + np.sin(turn) * normal) for turn in _TURNS
    ]
    bounds = box_around(np.concatenate([points, points + radius * normal]))
    layers = [layer.clip(*bounds) for layer in layers]
    layers[0] = points - 0.0005 * normal
    sides = [
        np.stack(corners, axis=1)
        for low, high in itertools.pairwise(layers)
        for corners in ((low[start], low[end], high[end]), (low[start], high[end], high[start]))
    ]
    return np.concatenate([layers[0][faces[:, ::-1]], *sides, layers[-1][faces]])
