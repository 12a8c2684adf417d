"""Several results in one picture, for a notebook or a file."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from PIL import Image

from dc_tf.errors import InputError
from dc_tf.render import drawing


def gallery(*rows: Iterable[Any], titles: Sequence[object] = (), size: int = 192) -> Image.Image:
    """Rows of shapes as a Pillow image, which a notebook shows and `save` writes.

        dc_tf.gallery(dc_tf.interpolate(a, b, steps=5)).save("morph.png")

    Args:
      rows: Each holds assemblies, trees, label grids [X, Y, Z] or square Pillow images. None is a blank.
      titles: Text above the columns.
      size: Pixels a side for each shape.
    """
    if not all(isinstance(row, Iterable) for row in rows):
        raise InputError("a gallery takes rows of shapes, as in gallery([a, b])")
    shapes = [list(row) for row in rows]
    if any(isinstance(shape, str | os.PathLike) for row in shapes for shape in row):
        raise InputError("a gallery takes shapes and not files; open those with take_apart")
    if any(getattr(shape, "ndim", 3) != 3 for row in shapes for shape in row):
        raise InputError("a gallery takes rows of grids [X, Y, Z], as in gallery([grid]) or gallery(batch)")
    names = next((shape.part_names for row in shapes for shape in row if hasattr(shape, "part_names")), ())
    figures = [[getattr(shape, "figure", shape) for shape in row] for row in shapes]
    return Image.fromarray(drawing.sheet(figures, (), list(map(str, titles)), names, size=size))
