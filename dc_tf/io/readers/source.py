"""Which other files a shape file may refer to, and how much they may hold together."""

import functools
import os
import re
import unicodedata
import urllib.parse
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path, PureWindowsPath

from PIL import Image

from dc_tf.errors import InputError
from dc_tf.geometry.materials import Picture
from dc_tf.io.limits import check_limit

# A file from a stranger must not draw the user's own pictures into a result. So beyond its folder it reaches
# only into neighbours that are named for textures, and into `images` where that is plainly the model's.
_TEXTURE_FOLDER = re.compile(r"textur[ae]?[sn]?|tex|maps?|materials?|mtl|sourceimages")
_MODEL_FOLDER = re.compile(r"models?|mesh(?:es)?|source|scenes|obj|fbx|dae|gltf")
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tga", ".tif", ".tiff", ".bmp")
_MOST_SEARCHES = 5000  # After so many, a reference is taken only as it is written.
_CODE_PAGES = (1252, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 874, 932, 936, 949, 950, 437)
NOT_FOUND = "was not found with the model"
_IN_KTX = "is in KTX2, a graphics card's compression that is not read (PNG and JPEG are)"


class Source:
    """A shape file's bytes, and its only way to the buffers, materials and textures that it refers to.

    `bundle` is a folder above it, all of which belongs to this one model.
    """

    def __init__(self, path: Path, bundle: Path | None = None) -> None:
        if not path.is_file():
            raise InputError("is not an ordinary file" if path.exists() else "no such file")
        self.path, self.folder = path, path.parent.resolve()
        self.files: list[Path] = []  # Every file read.
        self.missing: dict[str, str] = {}  # As in `Shape`.
        self.credits: list[str] = []
        self._bundle = bundle and bundle.resolve()
        self._bytes = self._pixels = self._searches = 0
        self._pictures: dict[Path, Picture | None] = {}
        self._found: dict[tuple[str, Path | None], Path | None] = {}
        self._derived: dict[Hashable, Picture] = {}
        self._entries = functools.cache(_entries)
        self.data = self.read(path)
        if not self.data or self.data.isspace():
            raise InputError("is empty")

    def read(self, path: Path) -> bytes:
        """The bytes of the file itself, or of one that `find` returned."""
        self.count(path.stat().st_size)
        self.files.append(path)
        return path.read_bytes()

    def count(self, size: int) -> None:
        """Call it before reading or unpacking so many bytes."""
        check_limit(size, "bytes")
        self._bytes += size
        check_limit(self._bytes, "bytes")

    def find(self, reference: str, folder: Path | None = None) -> Path | None:
        """The file that a reference names, or None if there is none within reach.

        References are often paths on their author's machine. So after the path itself come ever shorter
        tails of it, in any letter case, from `folder` and from the usual folders of textures.
        """
        folder = folder or self.folder
        paths = list(map(PureWindowsPath, dict.fromkeys(_spellings(reference.strip().strip('"')[-1000:]))))
        exact = os.path.normpath(folder / paths[0].as_posix())
        if not paths[0].drive and self._is_within_reach(exact):
            return Path(exact)
        self._searches += 1
        for length in range(min(len(paths[0].parts), 8) * (self._searches <= _MOST_SEARCHES), 0, -1):
            for start in (folder, *self._places):
                for path in paths:
                    if (file := self._follow(start, path.parts[-length:])) and self._is_within_reach(file):
                        return file
        return None

    def picture(self, reference: str, folder: Path | None = None) -> Picture | None:
        """The picture that a reference names, or None if it is missing or damaged."""
        stem = re.sub(
            r'\.\w+"?$', "", reference
        )  # Shops convert textures, and leave the references as they were.
        names = sorted((reference, *(stem + suffix for suffix in _PICTURE_SUFFIXES)), key=_is_ktx)
        if (reference, folder) not in self._found:
            self._found[reference, folder] = next(
                filter(None, (self.find(name, folder) for name in names)), None
            )
        if (path := self._found[reference, folder]) is None:
            self.missing[reference] = NOT_FOUND
            return None
        if path not in self._pictures:
            self._pictures[path] = self.embedded_picture(self.read(path), reference)
        return self._pictures[path]

    def embedded_picture(self, data: bytes, name: str) -> Picture | None:
        """The picture in `data`, or None if it is damaged."""
        picture = Picture(data)
        try:
            image = picture.open()
            self._count_pixels(image.width * image.height)
            image.draft(None, (1, 1))  # A JPEG is checked at an eighth of its size.
            image.load()
        except Image.DecompressionBombError as error:
            raise InputError(f"its texture {name!r} is too large to open") from error
        except InputError:
            raise
        except Exception:  # Pillow's decoders fail in many ways.
            self.missing[name] = _IN_KTX if data.startswith(b"\xabKTX") else "is damaged or no known picture"
            return None
        return picture

    def derived_picture(self, key: Hashable, pixels: int, make: Callable[[], Image.Image]) -> Picture:
        """A picture that is made from others, once for each key. It counts towards the limit as they do."""
        if key not in self._derived:
            self._count_pixels(pixels)
            self._derived[key] = Picture.of(make())
        return self._derived[key]

    def _count_pixels(self, count: int) -> None:
        self._pixels += count
        check_limit(self._pixels, "texture pixels")

    @functools.cached_property
    def _neighbours(self) -> list[Path]:
        """The folders of textures beside the file's own."""
        has_images = _MODEL_FOLDER.fullmatch(_folded(self.folder.name))
        return [
            path
            for name, path in self._entries(self.folder.parent).items()
            if _TEXTURE_FOLDER.fullmatch(name) or (has_images and name == "images")
        ]

    @functools.cached_property
    def _places(self) -> list[Path]:
        """Where to look for a file that is not where it is said to be. Other folders hold other models."""
        stem = _folded(self.path.stem)
        places = [self.folder, self.path.resolve().parent]
        for name, path in self._entries(self.folder).items():
            if _TEXTURE_FOLDER.fullmatch(name) or name in (stem, f"{stem}.fbm", f"{stem}_textures", "images"):
                places.append(path)
        if self._bundle:
            places += sorted(Path(folder) for folder, _, _ in os.walk(self._bundle))[:100]
        return list(dict.fromkeys([*places, *self._neighbours]))

    def _follow(self, place: Path, names: tuple[str, ...]) -> Path | None:
        for name in names:
            found = place.parent if name == ".." else self._entries(place).get(_folded(name))
            if found is None:
                return None
            place = found
        return place

    def _is_within_reach(self, path: str | Path) -> bool:
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long name.)
            return False
        inside = Path(path).resolve().is_relative_to
        return any(map(inside, [self._bundle or self.folder, self.path.resolve().parent])) or (
            not self._bundle and any(map(inside, self._neighbours))
        )


def _entries(folder: Path) -> dict[str, Path]:
    try:
        return {_folded(path.name): path for path in sorted(folder.iterdir(), reverse=True)}
    except OSError:
        return {}


def _is_ktx(name: str) -> bool:
    return name.lower().endswith((".ktx", ".ktx2"))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().replace(" ", "_")


def _spellings(reference: str) -> Iterator[str]:
    """What a reference's bytes may be called on this disk. Windows writes them in its local code page."""
    yield reference
    if "%" in reference:
        yield urllib.parse.unquote(reference)
    if not reference.isascii():
        raw = reference.encode(errors="surrogateescape")
        yield from (raw.decode(f"cp{page}", "replace") for page in _CODE_PAGES)
