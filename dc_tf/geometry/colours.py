"""The colours of parts, the same in every picture and file."""

import colorsys

import numpy as np

UNLABELLED = (188, 193, 202)
_PALETTE = [
    (240, 101, 82),
    (250, 190, 72),
    (56, 132, 196),
    (70, 188, 156),
    (152, 112, 204),
    (240, 146, 186),
    (150, 190, 78),
    (166, 118, 86),
]
_GOLDEN_TURN = 0.381966  # Hues this far apart never repeat.


def part_colours(count: int) -> np.ndarray:
    """sRGB uint8 [count + 1, 3], indexed by label. Row 0 is the grey of a shape without labels."""
    extra = [colorsys.hsv_to_rgb(i * _GOLDEN_TURN % 1, 0.55, 0.85) for i in range(len(_PALETTE), count)]
    rows = [UNLABELLED, *_PALETTE[:count], *(255 * np.array(colour) for colour in extra)]
    return np.array(rows).astype(np.uint8)


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """sRGB in 0..255 to linear light in 0..1, in which light adds up and glTF states its colours."""
    value = np.asarray(srgb, np.float32) / 255
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def to_linear_rgba(colours: np.ndarray) -> np.ndarray:
    """`to_linear` for colours [N, 4], whose opacity is linear already."""
    return np.c_[to_linear(colours[:, :3]), colours[:, 3] / np.float32(255)]


def to_srgb(linear: np.ndarray) -> np.ndarray:
    """Linear light in 0..1 to sRGB uint8."""
    value = np.clip(linear, 0, 1)
    value = np.where(value <= 0.0031308, value * 12.92, 1.055 * value ** (1 / 2.4) - 0.055)
    return (255 * value + 0.5).astype(np.uint8)


def to_srgb_rgba(linear: np.ndarray) -> np.ndarray:
    """The inverse of `to_linear_rgba`."""
    return np.c_[to_srgb(linear[:, :3]), np.rint(255 * linear[:, 3].clip(0, 1)).astype(np.uint8)]
