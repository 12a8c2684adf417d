"""binvox grids. trimesh's own reader takes a pitch of scale / (N - 1), where the format means scale / N."""

import re

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Grid
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.arrays import as_grid
from dc_tf.io.readers.source import Source
from dc_tf.io.readers.text import without_comments


def read_binvox(source: Source) -> Grid:
    """The grid, where `translate` and `scale` put it if the file has them."""
    header = re.match(rb"(?is)\W{0,8}#binvox(.{0,2000}?)\n[ \t]*data[ \t]*(?:#[^\n]*)?\r?\n", source.data)
    if header is None:
        raise InputError("has no binvox header, from '#binvox' to 'data'")
    lines = without_comments(header[1]).lower().splitlines()
    fields = {words[0]: words[1:] for line in lines if (words := line.split())}
    x, z, y = map(int, fields[b"dim"])
    check_limit(x * y * z, "voxels")
    runs = np.frombuffer(source.data, np.uint8, offset=header.end())
    values, lengths = runs[: len(runs) // 2 * 2].reshape(-1, 2).T
    if lengths.sum(dtype=np.int64) != x * y * z:
        raise InputError(f"is cut short or damaged: its data does not fill {x}×{y}×{z} voxels")
    grid = as_grid(np.repeat(values, lengths).reshape(x, z, y).transpose(0, 2, 1))
    if b"translate" not in fields or b"scale" not in fields:
        return grid
    origin = np.array([float(word) for word in fields[b"translate"]]).reshape(3)
    return Grid(grid.values, origin, float(fields[b"scale"][0]) / max(x, y, z))
