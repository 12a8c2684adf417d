"""Shaded pictures of triangles, with soft shadows and ambient occlusion, and no display.

The scene is in the project's frame: about the cube [-0.5, 0.5]³, with +Y up. Both sides of a face are lit
alike, because real meshes have flipped faces.
"""

import dataclasses

import numpy as np
from PIL import Image
from scipy import ndimage

from dc_tf.geometry.colours import to_linear, to_srgb
from dc_tf.render.rasterising import Camera, rasterise

_SUPERSAMPLING = 2
_SHADOW_MAP = 160  # Pixels a side.
_OCCLUSION_GRID = 48  # Cells a side.
_REACH = 1.6  # The shadows cover this many times the scene's radius.


@dataclasses.dataclass(frozen=True)
class Figure:
    """Something to draw."""

    triangles: np.ndarray  # [F, 3, 3]
    colours: np.ndarray  # sRGB uint8 [F, 3]
    normals: np.ndarray | None = None  # [F, 3, 3], at the corners, for smooth shading.


@dataclasses.dataclass(frozen=True)
class Light:
    azimuth: float = -22.0  # Degrees, as for the camera.
    elevation: float = 52.0
    sun: float = 0.62
    sky: float = 0.58
    floor_shadow: float = 0.3  # 0 leaves the floor out.


def render(
    figure: Figure,
    size: int = 256,
    camera: Camera = Camera(),  # noqa: B008 (frozen)
    light: Light = Light(),
    background: tuple[int, int, int] = (255, 255, 255),
) -> np.ndarray:
    """Draws the figure standing on a floor that shows only its shadow. Returns sRGB uint8 [size, size, 3]."""
    if not len(figure.triangles):
        return np.full((size, size, 3), background, np.uint8)
    triangles = figure.triangles.astype(np.float32, copy=False)
    fine = size * _SUPERSAMPLING
    screen = camera.project(triangles, fine)
    face, depth = (buffer.ravel() for buffer in rasterise(screen, fine))
    pixels = np.flatnonzero(face >= 0)
    face, rays = face[pixels], camera.rays(pixels, fine)
    points = camera.position - rays / depth[pixels, None]
    normals = _normals(figure, triangles, face, points, rays)

    sun = _ShadowMap(triangles, light.azimuth, light.elevation)
    direct = np.clip(normals @ sun.camera.axes[2], 0, 1) * (1 - 0.8 * sun.shadow(points, normals))
    towards_camera = np.abs(normals @ camera.axes[2])
    ambient = (0.62 + 0.18 * normals[:, 1] + 0.25 * towards_camera) * _openness(points, normals, sun.surface)
    shade = light.sun * direct + light.sky * ambient

    floor = 1 - light.floor_shadow * _floor_shadow(triangles, camera, size)
    backdrop = Image.fromarray((floor[..., None] * np.array(background) + 0.5).astype(np.uint8))
    picture = np.array(backdrop.resize((fine, fine), Image.Resampling.NEAREST))
    albedo = to_linear(np.arange(256))[figure.colours[face]]
    picture.reshape(-1, 3)[pixels] = to_srgb(albedo * shade[:, None])
    return np.array(Image.fromarray(picture).reduce(_SUPERSAMPLING))


def _normals(
    figure: Figure, triangles: np.ndarray, face: np.ndarray, points: np.ndarray, rays: np.ndarray
) -> np.ndarray:
    """Unit normals at the visible points, on the camera's side of the surface."""
    seen, face = np.unique(face, return_inverse=True)
    origin = triangles[seen, 0]
    u, v = triangles[seen, 1] - origin, triangles[seen, 2] - origin
    across = np.cross(u, v)
    normals = flat = across[face]
    if figure.normals is not None:
        area = np.maximum(_dot(across, across), 1e-30)[:, None]
        offset = points - origin[face]
        s, t = (
            _dot(offset, (dual / area)[face]).clip(0, 1)
            for dual in (np.cross(v, across), np.cross(across, u))
        )
        a, b, c = figure.normals[seen].astype(np.float32).transpose(1, 0, 2)
        normals = a[face] + s[:, None] * (b - a)[face] + t[:, None] * (c - a)[face]
    side = np.where(_dot(normals, flat) * _dot(flat, rays) > 0, np.float32(-1), np.float32(1))
    return normals * (side / np.sqrt(np.maximum(_dot(normals, normals), 1e-30)))[:, None]


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", a, b)


class _ShadowMap:
    """The scene's depth as a far-away light sees it."""

    def __init__(self, triangles: np.ndarray, azimuth: float, elevation: float) -> None:
        radius = max(float(np.abs(triangles).max()), 0.5)
        self.camera = Camera(azimuth, elevation, distance=40 * radius, span=2.5 * _REACH * radius)
        self.depth = rasterise(self.camera.project(triangles, _SHADOW_MAP), _SHADOW_MAP)[1]
        lit = np.flatnonzero(np.isfinite(self.depth))
        self.surface = (
            self.camera.position - self.camera.rays(lit, _SHADOW_MAP) / self.depth.ravel()[lit, None]
        )

    def shadow(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """The share of the light that is blocked, by a tent filter over 4×4 texels."""
        texel = self.camera.span / _SHADOW_MAP
        column, row, depth = self.camera.project(points + 2.2 * texel * normals, _SHADOW_MAP).T
        depth = depth - 0.5 * texel / self.camera.distance
        (left, across), (top, down) = (
            np.divmod(np.clip(x - 1.5, 0, _SHADOW_MAP - 4), 1) for x in (column, row)
        )
        corner = (top * _SHADOW_MAP + left).astype(np.intp)
        blocked = np.zeros(len(points), np.float32)
        for i, row_weight in enumerate((1 - down, 1, 1, down)):
            for j, column_weight in enumerate((1 - across, 1, 1, across)):
                blocked += (
                    (self.depth.take(corner + (i * _SHADOW_MAP + j)) < depth) * row_weight * column_weight
                )
        return blocked / 9


def _openness(points: np.ndarray, normals: np.ndarray, more_surface: np.ndarray) -> np.ndarray:
    """Ambient occlusion: 1 less the density of the surface a little way out along each normal."""
    cell = 2.4 * max(float(np.abs(points).max(initial=0)), 0.5) / _OCCLUSION_GRID
    surface = np.zeros((_OCCLUSION_GRID,) * 3, np.float32)
    cells = (np.concatenate([points, more_surface]) / cell + _OCCLUSION_GRID / 2).astype(np.intp)
    surface[tuple(cells.clip(0, _OCCLUSION_GRID - 1).T)] = 1
    density = ndimage.gaussian_filter(surface, 1.8, mode="constant", truncate=2.5)
    probes = points / cell + 3.2 * normals + (_OCCLUSION_GRID - 1) / 2
    return np.clip(1.1 - 2.0 * ndimage.map_coordinates(density, probes.T, order=1), 0.5, 1)


def _floor_shadow(triangles: np.ndarray, camera: Camera, size: int) -> np.ndarray:
    """Darkness [size, size] in 0..1: a wide, soft shadow from above, and a tight one at the feet."""
    floor = triangles[..., 1].min()
    dropped = triangles.copy()
    dropped[..., 1] = floor
    coarse = max(size // 2, 1)
    outline = camera.project(dropped, coarse)
    outline[..., 2] = triangles[..., 1] - floor
    height = rasterise(outline, coarse)[1] / camera.span
    darkness = np.zeros((coarse, coarse), np.float32)
    squash = np.array([max(np.sin(np.radians(camera.elevation)), 0.2), 1])
    for reach, blur, weight in ((0.02, 0.008, 0.6), (0.12, 0.02, 0.35), (1.5, 0.045, 0.55)):
        darkness += weight * ndimage.gaussian_filter(
            np.exp(-height / reach), blur * coarse * squash, mode="constant"
        )
    edge = np.minimum(np.arange(coarse), np.arange(coarse)[::-1]) / (0.06 * coarse)
    darkness *= np.outer(edge.clip(0, 1), edge.clip(0, 1))  # So that no shadow ends at the picture's edge.
    return np.array(Image.fromarray(darkness.clip(0, 1)).resize((size, size), Image.Resampling.BILINEAR))
