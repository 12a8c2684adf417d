"""Reads a user's picture, with any box or mask, and frames it for a tree model."""

import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageOps, UnidentifiedImageError

from dc_tf.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp")
MOST_PIXELS = 128_000_000
FEWEST_PIXELS = 8  # A side.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP")  # Pillow knows others, and starts another program for one of them.
_WORKING_SIZE = 1024
_FILL = 0.88  # The share of the framed picture that the object spans.
_MOST_LENGTH = 2.2  # Of a photograph, over its width.
_CONTRAST = 20  # Of 255. A pixel further than this from a plain background's colour is not background.

Picture = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


class UnknownObject(InputError):
    """A photograph shows nothing of the categories that were looked for."""


def open_image(source: Picture, size: int, name: str | None = None) -> np.ndarray:
    """uint8 [size, size, 3]: the picture upright, opaque, cropped to its object if that is plain, and square.

    Args:
      source: A path, a file's bytes, a Pillow image, or a grey, RGB or RGBA array of uint8 or in 0..1.
      name: What messages call it, by default its path.
    """
    image = read_image(source, name)
    try:
        return _framed(image, size)
    except InputError as error:
        raise InputError(f"{name or name_of(source)}: {error}") from error


def name_of(source: Picture) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "the image"


def read_image(source: Picture, name: str | None = None) -> Image.Image:
    """The picture in RGBA, upright, and no larger than is of use. The arguments are `open_image`'s."""
    return _read(source, name or name_of(source))[0]


def open_photo(
    source: Picture, name: str | None = None, box: Sequence[float] | None = None, mask: Picture | None = None
) -> tuple[Image.Image, np.ndarray | None]:
    """The picture in RGB, and the box of its object, if one is marked, where the picture spans -1 to 1.

    Args:
      box: The object's left, top, right and bottom, in the pixels of the upright picture.
      mask: A picture of the same proportions that is white, or else opaque, on the object.
    """
    name = name or name_of(source)
    image, longest = _read(source, name)
    corners = None if box is None else _checked_box(box, image.size, max(image.size) / longest, name)
    if mask is not None:
        image.putalpha(marked := _read_mask(mask, image, name))
        corners = np.array(marked.getbbox(), float) if corners is None else corners
    try:
        photo, backdrop = _opaque(image)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    # A cut-out gets a margin, and a strip is made less narrow.
    sides = np.array(photo.size)
    margins = (max(sides) / _MOST_LENGTH - sides).clip(0) / 2 + (0.06 * max(sides) if backdrop else 0)
    x, y = margins.astype(int)
    if backdrop:
        photo = ImageOps.expand(photo, (x, y, x, y), backdrop)
    else:
        photo = Image.fromarray(np.pad(np.asarray(photo), ((y, y), (x, x), (0, 0)), "edge"))
    return photo, None if corners is None else 2 * (corners + np.array([x, y, x, y])) / np.tile(
        photo.size, 2
    ) - 1


def _checked_box(box: Sequence[float], size: tuple[int, int], scale: float, name: str) -> np.ndarray:
    """The box in the reduced picture, cut to it."""
    try:
        given = np.array(box, float).reshape(4)
    except (TypeError, ValueError):
        given = np.full(4, np.nan)
    if not np.isfinite(given).all() or (given[2:] <= given[:2]).any():
        raise InputError("a box is left, top, right and bottom in pixels, as in 40,10,300,420")
    corners = (given * scale).clip(0, np.tile(size, 2))
    if (corners[2:] - corners[:2] < FEWEST_PIXELS * scale).any():
        width, height = (round(side / scale) for side in size)
        raise InputError(
            f"{name}: the box must cover at least {FEWEST_PIXELS} pixels a side of its {width}×{height}"
        )
    return corners


def _read_mask(source: Picture, image: Image.Image, name: str) -> Image.Image:
    own_name = str(source) if isinstance(source, str | os.PathLike) else "the mask"
    mask = read_image(source, own_name)
    if abs(np.log(mask.width / mask.height * image.height / image.width)) > 0.02:
        raise InputError(f"{own_name}: has other proportions than {name}")
    values = np.asarray(mask.getchannel("A"))
    if values.min() > 127:
        values = np.asarray(mask)[..., :3].max(axis=2)
    marked = Image.fromarray(values > values.max() / 2).convert("L").resize(image.size, Image.Resampling.BOX)
    if not marked.getbbox():
        raise InputError(f"{own_name}: marks nothing; it must be white on the object")
    return ImageChops.darker(marked, image.getchannel("A"))


def _read(source: Picture, name: str) -> tuple[Image.Image, int]:
    """The picture, and its longer side before it was reduced."""
    try:
        image, longest = _opened(source)
        return _upright(image), longest
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: is not a PNG, JPEG, WebP or BMP image") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: has more than the limit of {MOST_PIXELS:,} pixels") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        cause = getattr(error, "strerror", None)
        fault = f"cannot be read: {cause}" if cause else f"is damaged or cut short ({str(error)[:80]})"
        raise InputError(f"{name}: {fault}") from error


def _opened(source: Picture) -> tuple[Image.Image, int]:
    if isinstance(source, Image.Image):
        return source, max(source.size)
    if not isinstance(source, str | os.PathLike | bytes):
        return _opened(_from_array(np.asarray(source)))
    file = io.BytesIO(source) if isinstance(source, bytes) else Path(source).expanduser()
    if isinstance(file, Path) and file.exists() and not file.is_file():
        raise InputError("is not an ordinary file")
    with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as image:
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        longest = max(image.size)
        image.draft(None, (_WORKING_SIZE, _WORKING_SIZE))
        image.load()
        return image, longest


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        raise InputError(
            f"must be [height, width], with or without 3 or 4 channels, not {list(pixels.shape)}"
        )
    top = 255 if pixels.dtype.kind in "iu" else 1
    if pixels.dtype.kind not in "biuf" or not ((pixels >= 0) & (pixels <= top)).all():
        raise InputError("must hold whole numbers from 0 to 255, or fractions from 0 to 1")
    return Image.fromarray(np.rint(pixels * np.float32(255 / top)).astype(np.uint8))


def _upright(image: Image.Image) -> Image.Image:
    """RGBA, turned as its EXIF says, and no larger than is of use."""
    if min(image.size) < FEWEST_PIXELS:
        raise InputError(f"is {image.width}×{image.height} pixels, and the least is {FEWEST_PIXELS} a side")
    with warnings.catch_warnings(action="ignore"):
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Converting 16-bit grey would clip it to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGBA").reduce(max(max(image.size) // _WORKING_SIZE, 1))


def _opaque(image: Image.Image) -> tuple[Image.Image, tuple[int, ...] | None]:
    """The picture in RGB, and the colour behind it if it is a cut-out."""
    pixels = np.asarray(image)
    solid = pixels[..., 3] > 127
    if not solid.any():
        raise InputError("is wholly transparent")
    # A pale cut-out would vanish on white.
    backdrop = (90,) * 3 if not solid.all() and np.median(pixels[solid, :3]) > 215 else (255,) * 3
    image = Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image).convert("RGB")
    if max(high - low for low, high in image.getextrema()) < 4:  # type: ignore[misc]
        raise InputError("is blank: it is all one colour")
    return image, None if solid.all() else backdrop


def _framed(image: Image.Image, size: int) -> np.ndarray:
    image = _opaque(image)[0]
    colours = np.asarray(image).astype(np.int16)
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    background = np.median(border, axis=0).astype(np.int16)
    shown = np.abs(colours - background).max(axis=2) > _CONTRAST
    is_plain = np.mean(np.abs(border - background).max(axis=1) > _CONTRAST) < 0.05
    box = Image.fromarray(shown).getbbox() if is_plain else None
    left, top, right, bottom = box or (0, 0, *image.size)
    side = max(right - left, bottom - top) / (_FILL if box else 1)
    if (
        is_plain
        and max(image.size) <= size * 1.05
        and image.width == image.height
        and side > 0.8 * image.width
    ):
        return np.array(image.resize((size, size), Image.Resampling.HAMMING))  # It is framed well already.
    side = max(round(side), 1)
    square = Image.new("RGB", (side, side), tuple(background.tolist()))
    square.paste(image, ((side - left - right) // 2, (side - top - bottom) // 2))
    return np.array(square.resize((size, size), Image.Resampling.HAMMING))
