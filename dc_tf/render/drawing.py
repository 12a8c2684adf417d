"""Pictures of labelled grids, meshes and points, alone or laid out as a sheet."""

import functools
import importlib.util
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dc_tf import outputs
from dc_tf.geometry.colours import part_colours
from dc_tf.geometry.meshing import voxel_faces
from dc_tf.geometry.patches import Patch, bounds_of, face_normals
from dc_tf.render.rasterising import Camera
from dc_tf.render.rendering import Figure, render

Drawable = np.ndarray | Figure | Image.Image | Callable[[], Figure] | None

INK, FAINT_INK, PAPER = (44, 50, 62), (112, 120, 134), (255, 255, 255)
CAMERA = Camera(span=1.52, target=(0.0, -0.04, 0.0))
_MOST_POINTS = 12_000


def grid_figure(grid: np.ndarray) -> Figure:
    """A label grid [X, Y, Z] as cubes in the part colours. A boolean grid is grey."""
    triangles, labels = voxel_faces(grid.astype(np.uint8))
    return mesh_figure(
        (triangles - np.array(grid.shape) / 2) / max(grid.shape), labels * (grid.dtype != bool)
    )


def mesh_figure(triangles: np.ndarray, labels: np.ndarray, normals: np.ndarray | None = None) -> Figure:
    """Triangles [F, 3, 3] in the project's frame, with a label each. Label 0 is grey."""
    return Figure(triangles, part_colours(int(labels.max(initial=0)))[labels], normals)


def points_figure(points: np.ndarray, labels: np.ndarray) -> Figure:
    """Points [N, 3] in the project's frame as beads. Of a large cloud it draws a random subset."""
    if len(points) > _MOST_POINTS:
        chosen = np.random.default_rng(0).choice(len(points), _MOST_POINTS, replace=False)
        points, labels = points[chosen], labels[chosen]
    ring = np.array([[np.cos(turn), np.sin(turn), 0] for turn in np.arange(6) * np.pi / 3])
    cone = np.stack([ring, np.roll(ring, 1, axis=0), np.tile([0, 0, 1], (6, 1))], axis=1)
    bead = (np.concatenate([cone, -cone]) @ CAMERA.axes).astype(np.float32)
    radius = np.clip(0.75 / np.sqrt(max(len(points), 1)), 0.009, 0.022)
    triangles = (points[:, None, None] + radius * bead).reshape(-1, 3, 3)
    return mesh_figure(triangles, np.repeat(labels, len(bead)), np.tile(bead, (len(points), 1, 1)))


def parts_figure(parts: Mapping[int, Sequence[Patch]], bounds: np.ndarray | None = None) -> Figure:
    """Patches by label, scaled so that `bounds` [2, 3], or else their own box, fills the project's cube."""
    labelled = [(label, patch) for label, patches in parts.items() for patch in patches]
    low, high = bounds_of([patch for _, patch in labelled]) if bounds is None else bounds
    centre, size = (low + high) / 2, (high - low).max()
    smooth = any(patch.faces is None or patch.normals is not None for _, patch in labelled)
    figures, clouds = [], []
    for label, patch in labelled:
        vertices = ((patch.vertices - centre) / size).astype(np.float32)
        if patch.faces is None:
            clouds.append((vertices, np.full(len(vertices), label)))
            continue
        triangles, normals = vertices.take(patch.faces, axis=0), None
        if patch.unit_normals is not None:
            normals = patch.unit_normals.astype(np.float32)[patch.faces]
        elif smooth:
            normals = np.repeat(face_normals(triangles)[:, None], 3, axis=1)
        figures.append(mesh_figure(triangles, np.full(len(triangles), label), normals))
    if clouds:
        figures.append(points_figure(*map(np.concatenate, zip(*clouds, strict=True))))
    return Figure(
        np.concatenate([figure.triangles for figure in figures]),
        np.concatenate([figure.colours for figure in figures]),
        np.concatenate([figure.normals for figure in figures if figure.normals is not None])
        if smooth
        else None,
    )


def picture(shape: Drawable, size: int = 256, camera: Camera = CAMERA) -> np.ndarray:
    """One label grid, figure or square image, as sRGB uint8 [size, size, 3]. None is a blank."""
    if shape is None:
        return np.full((size, size, 3), PAPER, np.uint8)
    if isinstance(shape, Image.Image):
        return np.array(shape.convert("RGB").resize((size, size), Image.Resampling.BICUBIC))
    shape = shape() if callable(shape) else shape
    return render(shape if isinstance(shape, Figure) else grid_figure(np.asarray(shape)), size, camera)


def sheet(
    rows: Sequence[Sequence[Drawable]],
    row_titles: Sequence[str] = (),
    column_titles: Sequence[str] = (),
    part_names: Sequence[str] = (),
    *,
    captions: Sequence[Sequence[str]] = (),
    size: int = 192,
) -> np.ndarray:
    """Lays shapes out as a table, sRGB uint8 [H, W, 3].

    Args:
      rows: Label grids [X, Y, Z], figures, or functions that make a figure when its turn comes. A boolean
        grid is grey, None is a blank, and rows may be ragged.
      row_titles, column_titles: Text to the left of the rows and above the columns.
      part_names: A key to the colours, along the bottom.
      captions: Text under each shape, row by row.
      size: Pixels a side for each shape.
    """
    text = max(11, min(round(size / 13), 20))
    margin = text
    widths = [font(text).getlength(line) for title in row_titles for line in title.splitlines()]
    left = margin + (min(int(max(widths)), 2 * size) + text if widths else 0)
    top = margin + (
        round(1.3 * text * max(t.count("\n") + 1 for t in column_titles)) if len(column_titles) else 0
    )
    caption_lines = [caption.count("\n") + 1 for line in captions for caption in line]
    pitch = size + (round(text * (0.7 + 1.3 * max(caption_lines))) if caption_lines else 0)
    columns = max([len(column_titles), 1, *(len(row) for row in rows)])
    width = left + columns * size + margin
    key = colour_key(part_names, width, text)
    page = Image.new("RGB", (width, top + len(rows) * pitch + key.height + margin), PAPER)

    for i, row in enumerate(rows):
        for j, shape in enumerate(row):
            page.paste(Image.fromarray(picture(shape, size)), (left + j * size, top + i * pitch))
    for i, title in enumerate(row_titles):
        write(page, title, (margin, top + i * pitch + size / 2), text, "lm", room=2 * size)
    for j, title in enumerate(column_titles):
        write(page, title, (left + (j + 0.5) * size, margin), text, "ma", room=size - 4)
    for i, line in enumerate(captions):
        for j, caption in enumerate(line):
            place = (left + (j + 0.5) * size, top + i * pitch + size)
            write(page, caption, place, text - 1, "ma", FAINT_INK, room=size - 4)
    page.paste(key, (0, top + len(rows) * pitch))
    return np.array(page)


def colour_key(part_names: Sequence[str], width: int, text: int) -> Image.Image:
    """A strip that names the colours, centred, on as many lines as it needs."""
    lines: list[list[tuple[int, float]]] = []
    for label, name in enumerate(part_names, start=1):
        length = min(font(text).getlength(name) + 2.6 * text, width)
        if not lines or sum(taken for _, taken in lines[-1]) + length > width:
            lines.append([])
        lines[-1].append((label, length))
    strip = Image.new("RGB", (3 * width, 6 * text * len(lines)), PAPER)  # Thrice the size, for round dots.
    colours = part_colours(len(part_names)).tolist()
    for i, line in enumerate(lines):
        x, y = (width - sum(length for _, length in line) + text) / 2, (2 * i + 1.2) * text
        for label, length in line:
            ImageDraw.Draw(strip).circle((3 * x + 1.3 * text, 3 * y), 1.3 * text, tuple(colours[label]))
            write(strip, part_names[label - 1], (3 * x + 3.9 * text, 3 * y), 3 * text, "lm", room=3 * length)
            x += length
    return strip.reduce(3) if lines else strip


def write(
    page: Image.Image,
    words: str,
    place: tuple[float, float],
    height: int,
    anchor: str,
    colour: tuple[int, int, int] = INK,
    *,
    room: float = np.inf,
    bold: bool = False,
) -> None:
    """Draws plain text at one of Pillow's anchors, shortening each line to `room` pixels."""
    face, lines = font(height, bold), []
    for line in words.splitlines():
        line = "".join(letter if letter.isprintable() else "?" for letter in line[:200])
        while len(line) > 1 and face.getlength(line) > room:
            line = line[:-2] + "…"
        lines.append(line)
    align = "center" if anchor[0] == "m" else "left"
    ImageDraw.Draw(page).text(place, "\n".join(lines), colour, face, anchor, align=align)


@functools.cache
def font(height: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """The font that Matplotlib ships, found without the time it takes to import Matplotlib."""
    package = importlib.util.find_spec("matplotlib")
    assert package and package.origin
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / name, height)


def png_bytes(image: np.ndarray) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(image).save(stream, "PNG")
    return stream.getvalue()


def save_png(image: np.ndarray, path: outputs.PathLike, inputs: Iterable[outputs.PathLike] = ()) -> None:
    """Writes uint8 [H, W, 3], whole or not at all."""
    outputs.write_bytes(path, png_bytes(image), inputs)
