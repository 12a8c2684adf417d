"""Reads a user's picture, and frames it as the tree model's training views are framed."""

import io
import os
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from dc_tf.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp")
MOST_PIXELS = 128_000_000
FEWEST_PIXELS = 8  # A side.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP")  # Pillow knows others, and starts another program for one of them.
_WORKING_SIZE = 1024
_FILL = 0.88  # The share of the framed picture that the object spans.
_CONTRAST = 20  # Of 255. A pixel further than this from a plain background's colour is not background.

Picture = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


def open_image(source: Picture, size: int, name: str | None = None) -> np.ndarray:
    """uint8 [size, size, 3]: the picture upright, opaque, cropped to its object if that is plain, and square.

    Args:
      source: A path, a file's bytes, a Pillow image, or a grey, RGB or RGBA array of uint8 or in 0..1.
      name: What messages call it, by default its path.
    """
    name = name or (str(source) if isinstance(source, str | os.PathLike) else "the image")
    try:
        return _framed(_upright(_opened(source)), size)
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


def _opened(source: Picture) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if not isinstance(source, str | os.PathLike | bytes):
        return _from_array(np.asarray(source))
    file = io.BytesIO(source) if isinstance(source, bytes) else Path(source).expanduser()
    if isinstance(file, Path) and file.exists() and not file.is_file():
        raise InputError("is not an ordinary file")
    with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as image:
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, (_WORKING_SIZE, _WORKING_SIZE))
        image.load()
        return image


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


def _framed(image: Image.Image, size: int) -> np.ndarray:
    pixels = np.asarray(image)
    solid = pixels[..., 3] > 127
    if not solid.any():
        raise InputError("is wholly transparent")
    # A pale cut-out would vanish on white.
    backdrop = (90,) * 3 if not solid.all() and np.median(pixels[solid, :3]) > 215 else (255,) * 3
    image = Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image).convert("RGB")
    colours = np.asarray(image).astype(np.int16)
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    background = np.median(border, axis=0).astype(np.int16)
    shown = np.abs(colours - background).max(axis=2) > _CONTRAST
    if np.ptp(colours, axis=(0, 1)).max() < 4:
        raise InputError("is blank: it is all one colour")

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
