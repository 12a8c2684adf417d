"""Which other files a shape file may refer to, and how much they may hold together."""

import io
import os
from pathlib import Path, PureWindowsPath

from PIL import Image

from dc_tf.errors import InputError
from dc_tf.io.limits import check_limit

_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TGA", "TIFF", "GIF")  # Not EPS, which is a program.


class Source:
    """A shape file's bytes, and its only way to the buffers, materials and textures that it refers to."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            kind = "is a folder, not a file" if path.is_dir() else "is not an ordinary file"
            raise InputError(kind if path.exists() else "no such file")
        self.folder = path.parent.resolve()
        self.files: list[Path] = []  # Every file read.
        self.missing: list[str] = []  # Materials and textures that could not be had.
        self._allowed = [self.folder, path.resolve().parent]
        if self.folder.name == "models":  # ShapeNet keeps ID/images beside ID/models.
            self._allowed.append(self.folder.parent / "images")
        self._bytes = self._pixels = 0
        self._textures: dict[Path, Image.Image | None] = {}
        self.data = self.read(path)
        if not self.data or self.data.isspace():
            raise InputError("is empty")

    def read(self, path: Path) -> bytes:
        """The bytes of the file itself, or of one that `find` returned."""
        self._bytes += path.stat().st_size
        check_limit(self._bytes, "bytes")
        self.files.append(path)
        return path.read_bytes()

    def find(self, reference: str, folder: Path | None = None, strict: bool = False) -> Path | None:
        """The file that a reference names, or None if it is missing. One outside the folder is refused.

        Material files often hold paths of their author's machine, in any letter case. So unless `strict`,
        a file of that name in the folder stands in, and a path that leads nowhere is merely missing.
        """
        folder, written = folder or self.folder, PureWindowsPath(reference.strip().strip('"'))
        named = Path(os.path.realpath(folder / written.as_posix()))
        is_outside = bool(written.drive) or "://" in reference or not self._allows(named)
        if not is_outside and os.path.isfile(named):  # noqa: PTH113 (Path.is_file raises on a long name.)
            return named
        if not (strict and is_outside):
            for place in (named.parent, folder):
                for file in sorted(place.iterdir()) if self._allows(place) and place.is_dir() else ():
                    if file.name.lower() == written.name.lower() and file.is_file() and self._allows(file):
                        return file
        if is_outside and (strict or os.path.isfile(named)):  # noqa: PTH113
            raise InputError(
                f"refers to {reference!r}, which is outside its folder; move that file beside it"
            )
        self.missing.append(reference)
        return None

    def texture(self, reference: str, folder: Path | None = None, strict: bool = False) -> Image.Image | None:
        """The picture that a reference names, or None if it is missing or damaged."""
        path = self.find(reference, folder, strict)
        if path is None:
            return None
        if path not in self._textures:
            self._textures[path] = self.decode_texture(self.read(path), reference)
        return self._textures[path]

    def decode_texture(self, data: bytes, name: str) -> Image.Image | None:
        """The picture in `data`, or None if it is damaged."""
        try:
            image = Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS)
            self._pixels += image.width * image.height
            check_limit(self._pixels, "texture pixels")
            image.load()
        except Image.DecompressionBombError as error:
            raise InputError(f"its texture {name!r} is too large to open") from error
        except InputError:
            raise
        except (OSError, SyntaxError, ValueError):
            self.missing.append(name)
            return None
        return image

    def _allows(self, path: Path) -> bool:
        return any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in self._allowed)
