"""Quick, varied views of a shape to train on: a random camera, light, paint and background.

`rendering.render` makes a handsomer picture in ten times as long. A view is drawn in two steps so that the
dear one can be kept: `random_view` rasterises, and `photographs` colours a whole batch anew each time.
"""

import dataclasses

import numpy as np
from PIL import Image
from scipy import ndimage

from dc_tf.geometry.patches import face_normals, norm
from dc_tf.render.rasterising import Camera, rasterise

FILL = (0.7, 0.96)  # The share of the picture that the shape's outline spans.
FRONT_SHARE = 0.75  # Of the cameras are within 80° of the front. The rest are anywhere around.
ELEVATIONS = (0.0, 40.0)
_LARGE = 256  # Pixels a side. A smaller view is drawn twice as large, and halved.
_SHADOW_SIZE = 64


@dataclasses.dataclass(frozen=True)
class View:
    """A shape as one camera sees it, before it has colours."""

    # uint8 [S, S, 4]: its coverage, the light on its first paint and on its second, and its floor shadow.
    # A picture from elsewhere has three layers, which are its colours.
    layers: np.ndarray
    camera: np.ndarray | None  # float32 [3, 4]: (x, y, z, 1) -> (column w, row w, w), the picture being ±1.
    surface: np.ndarray  # float16 [S/2, S/2, 4]: coverage, and the mean place of what is seen. 0 if unknown.


def grid_triangles(grid: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A rounded surface [F, 3, 3] of a grid, in the project's frame.

    It lies a random way inside the voxels, because the real shape that they were filled from is thinner.
    """
    from skimage.measure import marching_cubes  # Slow to import.

    solid = np.pad(grid, 1).astype(np.float32)
    field = solid + ndimage.uniform_filter(solid, 3)
    vertices, faces, _, _ = marching_cubes(field, rng.uniform(0.8, 1.02))
    return ((vertices - 0.5) / len(grid) - 0.5).astype(np.float32)[faces]


def random_camera(rng: np.random.Generator) -> Camera:
    azimuth = rng.uniform(-1, 1) * (80 if rng.random() < FRONT_SHARE else 180)
    return Camera(azimuth, rng.uniform(*ELEVATIONS), distance=1 / rng.uniform(0.1, 0.45))


def random_view(triangles: np.ndarray, size: int, rng: np.random.Generator, closed: bool = False) -> View:
    """A view of triangles [F, 3, 3] in the project's frame. `closed` ones are from `grid_triangles`."""
    camera, fine = random_camera(rng), size * (2 if size < _LARGE else 1)
    matrix = _framed(camera, triangles[:, 0], rng)
    screen = _on_screen(matrix, triangles, fine)
    (ax, ay, _), (bx, by, _), (cx, cy, _) = screen.transpose(1, 2, 0)
    facing = np.flatnonzero(((bx - ax) * (cy - ay) > (by - ay) * (cx - ax)) | (not closed))
    face = rasterise(screen[facing], fine)[0].ravel()
    pixels = np.flatnonzero(face >= 0)
    seen = triangles[facing[face[pixels]]]
    places, normals = (seen[:, 0] + seen[:, 1] + seen[:, 2]) / 3, face_normals(seen)
    normals *= (np.sign(normals @ camera.axes[2]) / np.maximum(norm(normals), 1e-20))[:, None]

    sun = Camera(camera.azimuth + rng.uniform(-80, 80), rng.uniform(10, 80)).axes[2]
    share = rng.uniform(0.25, 0.8)
    sky = 0.7 + 0.15 * normals[:, 1] + 0.15 * (normals @ camera.axes[2])
    light = share * (normals @ sun).clip(0) + (1 - share) * sky
    # Stands in for cast shadows: light falls off into the shape, away from the sun.
    light *= (1 + rng.uniform(0, 0.9) * (places @ sun - 0.3)).clip(0.3, 1)
    second = _second_paint(places, rng)

    drawn = np.zeros((fine, fine, 6), np.float32)
    drawn.reshape(-1, 6)[pixels] = np.c_[np.ones_like(light), light * ~second, light * second, places]
    values = drawn if fine == size else _halved(drawn)
    coarse = _halved(values[: size // 2 * 2, : size // 2 * 2])
    layers = np.dstack([values[..., :3], _floor_shadow(matrix, triangles[:, 0], size)])
    surface = np.dstack([coarse[..., 0], coarse[..., 3:] / np.maximum(coarse[..., :1], 1e-3)])
    return View((255 * layers.clip(0, 1) + 0.5).astype(np.uint8), matrix, surface.astype(np.float16))


def photographs(layers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Views' layers [B, S, S, 4] in random paints on random backgrounds: uint8 [B, S, S, 3]."""
    if layers.shape[-1] == 3:
        return layers
    count, size = layers.shape[:2]
    cover, first, second, shadow = np.moveaxis(layers, -1, 0).astype(np.float32, order="C") / 255
    behind = (1 - cover) * (1 - shadow * rng.uniform(-0.2, 0.6, (count, 1, 1)).clip(0).astype(np.float32))
    plain = rng.random((count, 1, 1)) < 0.5
    patches = np.stack([_patches(size, rng) for _ in range(count)]) * ~plain
    paints = _colours((count, 4), rng)
    paints[:, :2] = 0.1 + 1.1 * paints[:, :2]
    paints[:, 2] = np.where(rng.random((count, 1)) < 0.35, 1, paints[:, 2])  # Many photographs are on white.
    paints[:, 3] = paints[:, 2] + (paints[:, 3] - paints[:, 2]) * rng.random((count, 1))
    for paint in (0, 1):  # A shape in the colour of its background cannot be seen.
        alike = np.abs(0.7 * paints[:, paint] - paints[:, 2]).max(axis=1, keepdims=True) < 0.15
        paints[:, paint] = np.where(alike, (paints[:, paint] + 0.6) % 1.2, paints[:, paint])
    shares = np.stack([first, second, behind * (1 - patches), behind * patches], axis=-1)
    images = (shares.reshape(count, -1, 4) @ (255 * paints)).reshape(count, size, size, 3)
    images += rng.standard_normal((size, size, 3), np.float32) * rng.uniform(0, 4, (count, 1, 1, 1)).astype(
        "f"
    )
    return images.clip(0, 255).astype(np.uint8)


def _framed(camera: Camera, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The camera's matrix, rolled a little, and zoomed so that the points nearly fill the picture."""
    right, up, back = camera.axes
    roll = rng.normal(0, 0.025)
    matrix = np.c_[[right + roll * up, roll * right - up, -back / camera.distance], (0, 0, 1)].astype("f")
    flat = _on_screen(matrix, points, 2)[:, :2].T - 1
    low, high = flat.min(axis=1), flat.max(axis=1)
    fill = rng.uniform(*FILL)
    zoom = 2 * fill / max(*(high - low), 1e-6)
    shift = rng.uniform(-0.6, 0.6, 2) * (1 - fill) - zoom * (low + high) / 2
    matrix[:2] = zoom * matrix[:2] + np.outer(shift, matrix[2])
    return matrix


def _on_screen(matrix: np.ndarray, points: np.ndarray, size: int) -> np.ndarray:
    """Points [..., 3] in the rasteriser's coordinates."""
    x, y, w = matrix[:, :3] @ points.reshape(-1, 3).T + matrix[:, 3:]
    return np.stack([(x / w + 1) * (size / 2), (y / w + 1) * (size / 2), -1 / w], axis=-1).reshape(
        points.shape
    )


def _second_paint(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where a shape has its other colour: nowhere, below some height, in its middle, or in a pattern."""
    kind = rng.integers(6)
    if kind == 0:
        return places[:, 1] < rng.uniform(-0.35, 0.1)
    if kind == 1:
        return (np.abs(places[:, 0]) < rng.uniform(0.15, 0.35)) & (places[:, 1] > rng.uniform(-0.3, 0))
    if kind == 2:
        return np.sin(places @ rng.normal(0, rng.uniform(3, 25), (3, 3)).astype("f")).sum(axis=1) > 0.8
    return np.zeros(len(places), bool)


def _floor_shadow(matrix: np.ndarray, points: np.ndarray, size: int) -> np.ndarray:
    dropped = points[:: 1 + len(points) // 1500].copy()
    dropped[:, 1] = points[:, 1].min()
    shadow = np.zeros((_SHADOW_SIZE, _SHADOW_SIZE), np.float32)
    column, row = _on_screen(matrix, dropped, len(shadow))[:, :2].clip(0, len(shadow) - 1).astype(np.intp).T
    shadow[row, column] = 1.5
    blurred = Image.fromarray(ndimage.gaussian_filter(shadow, 2, truncate=2.5))
    return np.asarray(blurred.resize((size, size), Image.Resampling.BILINEAR))


def _patches(size: int, rng: np.random.Generator) -> np.ndarray:
    """A backdrop [S, S] in 0..1, of soft blotches or of blocks such as walls and floors."""
    cells = Image.fromarray(rng.random(rng.integers(1, 7, 2), np.float32))
    low, high = rng.uniform(0, 0.4, 2), rng.uniform(0.6, 1, 2)
    method = Image.Resampling.BILINEAR if rng.random() < 0.6 else Image.Resampling.NEAREST
    return np.asarray(cells.resize((size, size), method, (*(low * cells.size), *(high * cells.size))))


def _colours(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """RGB [..., 3] in 0..1, most of them dull."""
    grey, saturation = rng.random((2, *shape, 1), np.float32)
    return grey + saturation * (rng.random((*shape, 3), np.float32) - grey)


def _halved(values: np.ndarray) -> np.ndarray:
    rows = values[::2] + values[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4
