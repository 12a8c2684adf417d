"""Draws a solid as a photograph would show it: ironed smooth, in materials, with shadows and highlights.

Light is worked out at the vertices and only textures at the pixels, so a picture takes a few milliseconds.
"""

import colorsys
import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, sparse

from dc_tf.geometry.meshing import voxel_faces
from dc_tf.geometry.patches import face_normals
from dc_tf.render import lenses, views
from dc_tf.render.rasterising import rasterise

TEXTURE = 128  # Pixels a side.
_PAINTS = 4  # The last is for what is dark on most things: wheels and screens.
_DARK_PARTS, _GLOWING_PARTS, _FRAME_PARTS = ("wheel", "screen"), ("shade",), ("leg", "arm", "tube", "base")
_RAY = np.array([1.6, 2.8, 4.4, 6.5, 9, 12, 16], np.float32)  # Where a shadow is looked for, in 32nds.


@dataclasses.dataclass(frozen=True)
class Model:
    """A solid's surface, ready to be drawn many times."""

    vertices: np.ndarray  # float32 [V,3], in the project's frame.
    normals: np.ndarray  # float32 [V,3]
    faces: np.ndarray  # int [F,3]
    parts: np.ndarray  # int [F]: each has one paint.
    names: tuple[str, ...]  # Of the parts, from 1.
    density: np.ndarray  # float32: the grid, blurred and padded by 2, which casts the shadows.
    is_bare: bool = False

    @classmethod
    def of(cls, labels: np.ndarray, names: Sequence[str], rng: np.random.Generator) -> "Model":
        """The surface of a grid [R,R,R]. It lies inside the voxels, as does the shape that filled them."""
        size = len(labels)
        triangles, parts = voxel_faces(labels)
        corners = triangles.reshape(-1, 3) @ np.array([(size + 1) ** 2, size + 1, 1], np.int32)
        used = np.flatnonzero(np.bincount(corners))
        numbers = np.empty(used[-1] + 1, np.int32)
        numbers[used] = np.arange(len(used))
        faces = numbers[corners].reshape(-1, 3)
        start = np.stack(np.unravel_index(used, (size + 1,) * 3), axis=1).astype(np.float32)
        squares = np.c_[faces[0::2], faces[1::2, 2]]
        ends = (squares.ravel(), np.roll(squares, 1, axis=1).ravel())
        shares = 0.6 / np.bincount(ends[0]).astype(np.float32)
        average = sparse.csr_array((shares[ends[0]], ends), (len(used),) * 2)
        average += sparse.diags_array(np.full(len(used), 0.4, np.float32))

        # Taubin's smoothing irons out the stairs, while each vertex keeps near its corner and thin bars stay.
        vertices, leeway = start, np.float32(rng.uniform(0.4, 0.58))
        for _ in range(rng.integers(4, 18)):
            vertices = average @ (average @ vertices)
            once = average @ vertices
            vertices = 2.96 * vertices - 1.96 * once
            vertices = start + np.minimum(np.maximum(vertices - start, -leeway), leeway)
        across = np.cross(*(start[squares[:, i + 2]] - start[squares[:, i]] for i in (0, 1)))
        normals = np.stack([np.bincount(ends[0], np.repeat(x, 4), len(used)) for x in across.T], axis=1)
        normals = _unit(average @ (average @ normals.astype(np.float32)))
        shrinkage = np.einsum("vi,vi->v", start - vertices, normals)
        for _ in range(8):
            shrinkage = average @ shrinkage
        vertices += (0.55 * shrinkage - np.float32(rng.uniform(0, 0.25)))[:, None] * normals
        for _ in range(rng.integers(1, 8)):
            normals = average @ normals
        # Furniture is mostly flat and square, and a lump of a voxel is only the grid's.
        normals = _unit(normals * np.abs(normals) ** np.float32(rng.uniform(0, 1)))
        return cls(vertices / size - 0.5, normals, faces, parts, tuple(names), _density(labels))

    @classmethod
    def bare(cls, labels: np.ndarray, rng: np.random.Generator) -> "Model":
        """The surface as a modeller's screen shows it: in facets, and with no parts to paint."""
        triangles = views.grid_triangles(labels > 0, rng)[:, ::-1]
        normals, count = np.repeat(_unit(face_normals(triangles)), 3, axis=0), len(triangles)
        faces, parts = np.arange(3 * count).reshape(-1, 3), np.ones(count, int)
        return cls(triangles.reshape(-1, 3), normals, faces, parts, (), _density(labels), is_bare=True)

    def density_at(self, points: np.ndarray) -> np.ndarray:
        side = len(self.density)
        voxels = ((points + np.float32(0.5)) * (side - 4) + 2).clip(0, side - 1)
        return self.density.ravel()[voxels.astype(np.int32) @ np.array([side**2, side, 1], np.int32)]


def draw(
    model: Model, lens: np.ndarray, size: int, textures: np.ndarray, rng: np.random.Generator
) -> tuple[Image.Image, np.ndarray]:
    """An RGBA picture, and how far behind the shape's centre each pixel is, 0 where there is nothing.

    `textures` is uint8 [T,128,128,3].
    """
    column, row, behind = lenses.project(lens, model.vertices)
    screen = np.stack([(column + 1) * (size / 2), (row + 1) * (size / 2), behind], axis=1)[model.faces]
    (ax, ay, _), (bx, by, _), (cx, cy, _) = screen.transpose(1, 2, 0)
    areas = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
    facing = np.flatnonzero(areas < -1e-4)
    face, depth = rasterise(screen[facing], size)
    pixels = np.flatnonzero(face >= 0)
    faces, seen = model.faces[facing], face.ravel()[pixels]

    # A texture is projected along the axis that its face looks along.
    axes = np.abs(model.normals[faces[:, 0]] + model.normals[faces[:, 2]]).argmax(axis=1)
    if {"hood", "wheel"} <= set(model.names) and (model.parts == model.names.index("wheel") + 1).any():
        paints, swatches = axes, _coachwork(model, rng)
        scales, glosses = (TEXTURE,) * 3, (rng.uniform(0.2, 0.6),) * 3
    else:
        paints, plain = (
            _paints_of(model, facing, rng),
            0.85 if model.is_bare or "wing" in model.names else 0.4,
        )
        swatches, scales, glosses = zip(
            *(_paint(n, textures, plain, rng) for n in range(_PAINTS)), strict=True
        )
    light, shine = _lights(model, lens, rng)
    light, shine = light[faces], shine[faces] * np.array(glosses, np.float32)[paints, None]
    if glowing := [
        n + 1 for n, name in enumerate(model.names) if name in _GLOWING_PARTS and rng.random() < 0.3
    ]:
        shine += np.isin(model.parts[facing], glowing)[:, None] * np.float32(0.5)
    u, v = (
        (model.vertices[faces, np.array(other)[axes, None]] + 0.5)
        * np.array(scales, np.float32)[paints, None]
        for other in ((2, 0, 0), (1, 2, 1))
    )
    planes = _planes(screen[facing], areas[facing], np.stack([light, shine, u, v])).take(seen, axis=-1)
    y, x = (place.astype(np.float32) + 0.5 for place in np.divmod(pixels, size))
    light, shine, u, v = planes[0] * x + planes[1] * y + planes[2]
    u, v = ((place + 64 * TEXTURE).astype(np.int32) & (TEXTURE - 1) for place in (u, v))
    colours = np.concatenate(swatches, axis=1).take((paints[seen] * TEXTURE + v) * TEXTURE + u, axis=1)
    drawn = np.zeros((4, size * size), np.uint8)
    drawn[:3, pixels], drawn[3, pixels] = (colours * light + 255 * shine).clip(0, 255), 255
    picture = Image.merge("RGBA", [Image.fromarray(layer.reshape(size, size)) for layer in drawn])
    return picture, np.where(face >= 0, depth, 0)


def colour(rng: np.random.Generator) -> np.ndarray:
    """RGB in 0..255, as things come: black, white, grey, wood, beige or any."""
    low, high = (
        ((0, 0, 0.06), (1, 0.25, 0.25)),
        ((0.05, 0, 0.82), (0.16, 0.12, 1)),
        ((0, 0, 0.3), (1, 0.12, 0.8)),
        ((0.04, 0.35, 0.2), (0.1, 0.75, 0.85)),
        ((0.07, 0.15, 0.6), (0.12, 0.5, 0.95)),
        ((0, 0.2, 0.3), (1, 0.95, 0.95)),
        ((0, 0.15, 0.3), (1, 0.7, 0.95)),
    )[rng.integers(7)]
    return 255 * np.array(colorsys.hsv_to_rgb(*rng.uniform(low, high)), np.float32)


def swatch(textures: np.ndarray, rng: np.random.Generator, plain: float = 0.3) -> np.ndarray:
    """A material's colours, float32 [3,128,128]: plain, a texture, its grain recoloured, or a weave."""
    kind, paint = rng.random(), colour(rng)[:, None, None]
    if rng.random() < plain:
        return np.broadcast_to(paint, (3, TEXTURE, TEXTURE))
    if kind < 0.86:
        texture = (
            textures[rng.integers(len(textures))].transpose(2, *rng.permutation(2)).astype(np.float32, "C")
        )
        if kind < 0.22:
            return texture
        grain = texture[1] - texture[1].mean()
        return paint * (1 + grain * np.float32(rng.uniform(0.02, 0.16) / (grain.std() + 4)))
    # Stripes, checks, slats or seams.
    lines = (np.arange(TEXTURE) * rng.integers(3, 17) / TEXTURE % 1 < rng.uniform(0.1, 0.5)).astype(
        np.float32
    )
    a, b = ((1, 0), (0, 1), (0.5, 0.5))[rng.integers(3)]
    other = colour(rng)[:, None, None] if rng.random() < 0.5 else paint * 0.6
    return paint + (other - paint) * (a * lines + b * lines[:, None])


def _paint(
    number: int, textures: np.ndarray, plain: float, rng: np.random.Generator
) -> tuple[np.ndarray, float, float]:
    """Colours [3,128²], their pixels to a length, and how glossy they are."""
    if number == _PAINTS - 1:
        return np.full((3, TEXTURE**2), rng.uniform(12, 55), np.float32), 1, rng.uniform(0.05, 0.4)
    return swatch(textures, rng, plain).reshape(3, -1), rng.uniform(90, 260), rng.uniform(0.15, 0.8) ** 2


def _paints_of(model: Model, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """int [F]: the paint of each of the chosen faces."""
    parts, first = model.parts[chosen], model.faces[chosen, 0]
    table = rng.choice(3, 256, p=(0.6, 0.33, 0.07)) * (rng.random() < 0.8)
    is_upholstered = rng.random() < 0.35
    for number, name in enumerate(model.names, start=1):
        if is_upholstered:
            table[number] = name in _FRAME_PARTS
        if name in _DARK_PARTS and rng.random() < 0.9:
            table[number] = _PAINTS - 1
    paints, height = table[parts], model.vertices[first, 1]
    if not model.names and rng.random() < 0.5:
        return (height < rng.uniform(-0.3, 0.1)).astype(int)
    return paints


def _coachwork(model: Model, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A car's colours [3,128²] from the side, the top and the ends. A grid has no windows, lamps or hubs."""
    points = (model.vertices + 0.5) * TEXTURE
    (left, floor, _), (right, roof, _) = points.min(axis=0), points.max(axis=0)
    paint, glass = tuple(colour(rng).astype(int)), tuple(rng.integers(15, 70) + np.array((0, 6, 12)))
    sheets = [Image.new("RGB", (TEXTURE,) * 2, paint) for _ in range(3)]
    side, top, ends = map(ImageDraw.Draw, sheets)
    belt, eaves = floor + (roof - floor) * np.array([rng.uniform(0.62, 0.7), 0.92])
    (back, front), (top_back, top_front) = (
        np.sort(points[points[:, 1] > height, 2])[[0, -1]] for height in (belt + 3, eaves)
    )
    side.polygon([(back + 7, belt), (top_back + 4, eaves), (top_front - 4, eaves), (front - 2, belt)], glass)
    side.line([((back + front) / 2, roof), ((back + front) / 2, belt)], paint, 2)
    side.line([((back + front) / 2, floor), ((back + front) / 2, belt)], glass)
    for near, far in ((back, top_back), (top_front, front)):
        top.rectangle((left + 8, near, max(right - 8, left + 8), far), glass)
    ends.rectangle((left + 8, belt + 1, max(right - 8, left + 8), max(eaves, belt + 1)), glass)
    lamp = (240, 240, 225) if rng.random() < 0.6 else (190, 25, 20)
    ends.rectangle((left, floor, right, floor + 0.22 * (roof - floor)), (20, 20, 20))
    for low, high, fill in (
        (left + 3, left + 13, lamp),
        (right - 13, right - 3, lamp),
        (55, 73, (25, 25, 25)),
    ):
        ends.rounded_rectangle((low, (floor + belt) / 2 + 2, high, (floor + belt) / 2 + 6), 2, fill)
    wheels, hub = points[model.faces[model.parts == model.names.index("wheel") + 1, 0]], rng.integers(90, 230)
    for wheel in (wheels[wheels[:, 2] < 64], wheels[wheels[:, 2] >= 64]):
        if len(wheel):
            radius = min(np.ptp(wheel[:, 1]) / 2 + 1, 14)
            for share, grey in ((1.12, 18), (0.62, hub), (0.4, hub * 2 // 3), (0.18, hub)):
                side.circle((np.median(wheel[:, 2]), floor + radius - 1), share * radius, (int(grey),) * 3)
    return tuple(np.asarray(sheet, np.float32).reshape(-1, 3).T for sheet in sheets)


def _lights(model: Model, lens: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The light on each vertex [V], and its highlight, from a sky and a lamp that casts soft shadows."""
    aimed = lens.copy()
    aimed[:2] = lens[lenses.AZIMUTH] + rng.uniform(-1.4, 1.4), rng.uniform(0.15, 1.3)
    eye, lamp = -lenses.matrices(np.stack([lens, aimed]))[:, 3, :3]
    normals, outside = model.normals, model.vertices + model.normals * np.float32(0.04)
    rays = model.density_at(outside + (_RAY / 32)[:, None, None] * lamp)
    lit = np.exp(-rng.uniform(0.3, 1.6) * (rays - 0.2).clip(0).sum(axis=0))
    above = model.density_at(outside + _RAY[2::2, None, None] * np.array([0, 1 / 32, 0], np.float32))
    near = model.density_at(outside + normals * np.float32(0.04))
    sky = 0.75 + 0.17 * normals[:, 1] + 0.15 * (normals @ eye)
    sky *= 1 - rng.uniform(0.1, 0.45) * above.max(axis=0) - rng.uniform(0, 0.5) * near
    share = rng.uniform(0.2, 0.7)
    light = (1 - share) * sky + share * lit * (normals @ lamp).clip(0)
    shine = lit * (normals @ _unit(eye + lamp)).clip(0.3) ** np.float32(rng.uniform(5, 40))
    shine += 0.25 * sky * (1 - np.abs(normals @ eye)) ** 2 + 0.12 * sky * normals[:, 1].clip(0)
    return (rng.uniform(0.9, 1.2) * light.clip(0.02) ** 0.75).astype(np.float32), shine.astype(np.float32)


def _planes(screen: np.ndarray, areas: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For values [K,F,3] at the corners of triangles, a, b and c [3,K,F] that give a x + b y + c within."""
    (ax, ay, _), (bx, by, _), (cx, cy, _) = screen.transpose(1, 2, 0)
    first, to_b, to_c = values[..., 0], values[..., 1] - values[..., 0], values[..., 2] - values[..., 0]
    a, b = (to_b * (cy - ay) - to_c * (by - ay)) / areas, (to_c * (bx - ax) - to_b * (cx - ax)) / areas
    return np.stack([a, b, first - a * ax - b * ay]).astype(np.float32)


def _density(labels: np.ndarray) -> np.ndarray:
    return ndimage.uniform_filter(np.pad(labels > 0, 2).astype(np.float32), 3)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-12)[..., None]
