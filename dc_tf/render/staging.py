"""Stages a drawn solid as people photograph things: in a studio, a room or outdoors, cropped or hidden."""

import collections
import dataclasses
import hashlib
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from dc_tf.errors import InputError
from dc_tf.render import lenses, studio

MOST_STRETCH = 1.6  # Of a crop that is squeezed into a square. A longer one takes in more background.
_FINER = 4 / 3  # A solid is drawn so much larger, to smooth its edges.
_BILINEAR = Image.Resampling.BILINEAR
# The share of cameras within 80° of the front; the least, likeliest and most elevation; the roll's spread.
_STANCES = {
    "": (0.62, (-3, 17, 52), 2.5),
    "airplane": (0.3, (-35, 12, 65), 9),
    "car": (0.3, (-2, 6, 38), 2),
    "lamp": (0.3, (-20, 8, 40), 2),
    "figure": (1.0, (-5, 10, 40), 2.5),  # The generated ones have no face to tell the front by.
    **dict.fromkeys(("guitar", "knife", "pistol", "rocket"), (0.0, (-10, 5, 45), 12)),
}
_STOCK = {
    "backdrops": ("astronaut.png", "coffee.png", "rocket.jpg", "page.png"),
    "textures": ("brick.png", "grass.png", "gravel.png"),
    "clutter": (),
}


@dataclasses.dataclass(frozen=True)
class Scenery:
    """Pictures of other things, and a few real examples of the categories."""

    backdrops: list[Image.Image]
    textures: np.ndarray  # uint8 [T,128,128,3]
    clutter: list[Image.Image]  # RGBA.
    examples: dict[str, list[Image.Image]]  # RGBA, by category. No shot shows them.

    @classmethod
    def read(cls, folder: str = "") -> "Scenery":
        """A few of scikit-image's, and any in `backdrops`, `textures`, `clutter` and `examples/CATEGORY`."""
        import skimage

        from dc_tf.geometry.images import SUFFIXES, read_image

        stock, own = Path(skimage.__file__).with_name("data"), Path(folder).expanduser()
        kinds = (*_STOCK, "examples")
        if folder and not any((own / kind).is_dir() for kind in kinds):
            raise InputError(f"{folder}: has no folder named {', '.join(kinds)}")

        def paths(pattern: str) -> list[Path]:
            return sorted(own.glob(pattern) if folder else ())

        def read(files: Iterable[Path]) -> list[Image.Image]:
            return [read_image(path) for path in files if path.suffix.lower() in SUFFIXES]

        backdrops, textures, clutter = (
            read([*(stock / name for name in names), *paths(f"{kind}/*")]) for kind, names in _STOCK.items()
        )
        return cls(
            [image.convert("RGB") for image in backdrops],
            np.array([image.convert("RGB").resize((studio.TEXTURE,) * 2, _BILINEAR) for image in textures]),
            [image.crop(image.getbbox()) for image in clutter],
            {category.name: read(sorted(category.iterdir())) for category in paths("examples/*/")},
        )

    @property
    def checksum(self) -> str:
        """Of what shots can show."""
        pictures = (image.tobytes() for image in (*self.backdrops, *self.clutter))
        return hashlib.sha256(b"".join([self.textures.tobytes(), *pictures])).hexdigest()


@dataclasses.dataclass(frozen=True)
class Shot:
    """A square picture, and the truth about it."""

    picture: np.ndarray  # uint8 [S,S,3]
    lens: np.ndarray  # float32 [8]
    cover: Image.Image  # How much of each pixel the subject fills, or would if nothing hid it.
    behind: np.ndarray  # float32: how far behind its centre the subject is there, at a finer size.
    kinds: (
        np.ndarray
    )  # uint8 [S,S]: the kind of what is seen at each pixel, the subject's or another's, or 0.


class Stage:
    """Takes one shot after another. Earlier subjects stand about in the later ones."""

    def __init__(self, scenery: Scenery, size: int, rng: np.random.Generator) -> None:
        self._scenery, self._size, self._rng = scenery, size, rng
        self._extras: collections.deque[tuple[Image.Image, int]] = collections.deque(maxlen=24)

    def shoot(self, model: studio.Model, category: str, kind: int) -> Shot:
        """`kind`, from 1, marks the subject's pixels."""
        rng, size = self._rng, self._size
        lens = random_lens(model.vertices[::7], category, rng)
        subject, behind = studio.draw(model, lens, round(_FINER * size), self._scenery.textures, rng)
        subject = subject.resize((size, size), Image.Resampling.HAMMING)
        setting, kinds = rng.random() * (0.35 if model.is_bare else 1), Image.new("L", (size, size))
        stands = category not in ("airplane", "rocket") or rng.random() < 0.3
        if setting < 0.3:
            picture = self._paper()
        else:
            is_room = stands and setting < 0.75
            picture = self._room(lens, float(model.vertices[:, 1].min())) if is_room else self._outdoors()
        if stands and rng.random() < 0.75:
            picture = ImageChops.multiply(picture, self._shadow(model, lens))
        for _ in range(rng.integers(5) if setting > 0.25 else 0):
            self._place(picture, kinds, rng.uniform(0.25, 0.9), rng.uniform((-0.1, 0), (1.1, 0.7)))
        _paste(picture, kinds, subject, kind, (0, 0))
        if setting > 0.3 and rng.random() < 0.2:  # Something stands in front.
            middle = (rng.choice((0, 1)), rng.uniform(0.5, 1)) if rng.random() < 0.7 else (rng.random(), 1.05)
            self._place(picture, kinds, rng.uniform(0.35, 0.7), np.array(middle))
        if setting > 0.2 and rng.random() < 0.12:  # Or lies on it.
            self._place(
                picture, kinds, rng.uniform(0.15, 0.33), rng.normal((0.5, 0.42), 0.07), is_known=False
            )
        self._extras.append((subject, kind))
        return Shot(self._developed(picture), lens, subject.getchannel("A"), behind, np.asarray(kinds))

    def _paper(self) -> Image.Image:
        """White, or a colour that fades."""
        rng = self._rng
        if rng.random() < 0.45:
            return Image.new("RGB", (self._size,) * 2, (int(255 - max(rng.uniform(-30, 30), 0)),) * 3)
        cells = studio.colour(rng) * (1 + rng.uniform(0, 0.25) * rng.uniform(-1, 1, (3, 3, 1)))
        return Image.fromarray(cells.clip(0, 255).astype(np.uint8)).resize((self._size,) * 2, _BILINEAR)

    def _outdoors(self) -> Image.Image:
        rng = self._rng
        photo = self._scenery.backdrops[rng.integers(len(self._scenery.backdrops))]
        sides = np.array(photo.size) * rng.uniform(0.3, 1, 2)
        corner = (np.array(photo.size) - sides) * rng.random(2)
        crop = photo.resize((self._size,) * 2, _BILINEAR, (*corner, *(corner + sides)))
        return crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else crop

    def _room(self, lens: np.ndarray, floor: float) -> Image.Image:
        """A floor in perspective, and a wall with panels on it."""
        rng, size = self._rng, self._size
        room = self._swatch().resize((size, size), _BILINEAR) if rng.random() < 0.6 else self._outdoors()
        for _ in range(rng.integers(3)):
            width, height = rng.integers(size // 16, int(size * 0.6), 2)
            room.paste(
                self._swatch().resize((width, height), 0), tuple(rng.integers(-size // 6, size, 2) // (1, 2))
            )
        turn, reach = lens[lenses.AZIMUTH] + rng.uniform(-0.8, 0.8), rng.uniform(0.6, 2)
        tile = self._swatch().convert("RGBA").resize((64, 64), _BILINEAR)
        boards = Image.fromarray(np.tile(np.asarray(tile), (4, 4, 1)))
        return self._laid(room, boards, lens, floor, turn, (-2.5, -reach, 5))

    def _shadow(self, model: studio.Model, lens: np.ndarray) -> Image.Image:
        rng, floor = self._rng, float(model.vertices[:, 1].min())
        points = model.vertices[::2]
        height = points[:, 1] - floor
        cells = (points[:, ::2] + np.outer(height, rng.normal(0, 0.3, 2)) + 1) * 24
        dark = np.zeros((48, 48), np.float32)
        np.maximum.at(dark, tuple(cells.clip(2, 45).astype(int).T[::-1]), np.exp(-rng.uniform(0, 2) * height))
        layer = Image.new("RGBA", (48, 48))
        alpha = Image.fromarray((dark * rng.uniform(60, 220)).astype(np.uint8))
        layer.putalpha(alpha.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 2))))
        white = Image.new("RGB", (self._size // 3,) * 2, "white")
        return self._laid(white, layer, lens, floor, 0, (-1, -1, 2)).resize((self._size,) * 2, _BILINEAR)

    @staticmethod
    def _laid(
        under: Image.Image, layer: Image.Image, lens: np.ndarray, floor: float, turn: float, square: tuple
    ) -> Image.Image:
        """Lays a picture on the floor. `square` is the X and Z of its first corner, and its side."""
        (x, z, side), sin, cos = square, np.sin(turn), np.cos(turn)
        on_floor = np.array([[cos, sin, 0], [0, 0, floor], [-sin, cos, 0], [0, 0, 1]])
        on_floor = on_floor @ [[side / layer.width, 0, x], [0, side / layer.width, z], [0, 0, 1]]
        to_pixels = np.array([[1, 0, 1], [0, 1, 1], [0, 0, 2 / under.width]]) @ lenses.matrices(lens)[:3]
        back = np.linalg.pinv(to_pixels @ on_floor)
        if np.isfinite(back).all() and back[2, 2]:
            laid = layer.transform(
                under.size, Image.Transform.PERSPECTIVE, tuple(back.ravel()[:8] / back[2, 2])
            )
            under.paste(laid, mask=laid)
        return under

    def _swatch(self) -> Image.Image:
        layers = studio.swatch(self._scenery.textures, self._rng).clip(0, 255).astype(np.uint8)
        return Image.merge("RGB", list(map(Image.fromarray, layers)))

    def _place(
        self,
        picture: Image.Image,
        kinds: Image.Image,
        share: float,
        middle: np.ndarray,
        is_known: bool = True,
    ) -> None:
        """Puts something of `share` of the picture's side around `middle`: an earlier subject, or clutter."""
        rng, clutter, choice, kind = self._rng, self._scenery.clutter, self._rng.random(), 0
        if is_known and choice < 0.3 and self._extras and abs(middle[0] - 0.5) > 0.3:
            thing, kind = self._extras[rng.integers(len(self._extras))]
        elif clutter and choice < 0.85:
            thing = clutter[rng.integers(len(clutter))]
        else:  # A rag or a cushion.
            thing = (self._swatch() if rng.random() < 0.5 else self._outdoors()).convert("RGBA")
            cells = np.pad(rng.integers(90, 256, (3, 3)), 1).astype(np.uint8)
            blot = np.asarray(Image.fromarray(cells).resize(thing.size, Image.Resampling.BICUBIC)) > 90
            thing.putalpha(Image.fromarray(blot))
        sides = np.array(thing.size) * (share * self._size / max(thing.size)) * rng.uniform(0.8, 1.25, 2) + 1
        corner = (middle * self._size - sides / 2).astype(int)
        _paste(picture, kinds, thing.resize(tuple(sides.astype(int)), _BILINEAR), kind, tuple(corner))

    def _developed(self, picture: Image.Image) -> np.ndarray:
        """With a camera's faults: exposure, a cast, few pixels, and JPEG."""
        rng, size = self._rng, picture.size
        if rng.random() < 0.5:
            gains, gamma = rng.uniform(0.7, 1.2) * np.exp(rng.normal(0, 0.06, (3, 1))), rng.uniform(0.7, 1.5)
            curves = 255 * (gains * np.linspace(0, 1, 256) ** gamma).clip(0, 1)
            picture = picture.point(curves.astype(int).ravel().tolist())
        if rng.random() < 0.25:
            picture = picture.resize((int(size[0] * rng.uniform(0.45, 0.9)),) * 2, _BILINEAR)
        if rng.random() < 0.4:
            picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(45, 95)))
            picture = Image.open(file)
        return np.asarray(picture.resize(size, Image.Resampling.BICUBIC))


def random_lens(points: np.ndarray, category: str, rng: np.random.Generator) -> np.ndarray:
    """A lens that frames the points, mostly as the finder does, and else loosely, tightly or cut off."""
    front, elevations, roll = _STANCES.get(category, _STANCES[""])
    azimuth = rng.uniform(-1, 1) * (80 if rng.random() < front else 180)
    roll *= 3 if rng.random() < 0.12 else 1  # Off the middle of a wide picture, things lean.
    angles = np.radians([azimuth, rng.triangular(*elevations), rng.normal(0, roll)])
    lens = np.array([*angles, rng.uniform(0.08, 0.6), 0, 0, 0, 0], np.float32)
    flat = lenses.project(lens, points)[:2]
    box = np.r_[flat.min(axis=1), flat.max(axis=1)]
    margins = rng.normal(0.06, 0.035, 4)
    if (framing := rng.random()) < 0.1:
        margins = rng.uniform(0.05, 0.5, 4)
    elif framing < 0.25:
        side = rng.choice(4, p=(0.15, 0.07, 0.15, 0.63))
        margins[side] = -rng.uniform(0.03, 0.3)
    elif framing < 0.37:  # The picture ends where the object does.
        margins = rng.normal(0, 0.03, 4)
    box = box + margins * np.tile(box[2:] - box[:2] + 0.02, 2) * (-1, -1, 1, 1)
    most = MOST_STRETCH if rng.random() < 0.7 else rng.uniform(1, 2.2)
    return lenses.cropped(lens, lenses.widened(box, most))


def on_white(image: Image.Image, size: int) -> np.ndarray:
    """uint8 [S,S,3]: an RGBA picture or cut-out, framed as the finder would."""
    image = image.crop(image.getbbox())
    sides = lenses.widened(np.r_[0, 0, image.size] * 1.12, MOST_STRETCH)
    paper = Image.new("RGB", tuple((sides[2:] - sides[:2]).astype(int)), "white")
    paper.paste(image, tuple((np.array(paper.size) - image.size) // 2), image)
    return np.asarray(paper.resize((size, size), Image.Resampling.BICUBIC))


def _paste(picture: Image.Image, kinds: Image.Image, thing: Image.Image, kind: int, corner: tuple) -> None:
    picture.paste(thing, corner, thing)
    kinds.paste(kind, corner, thing.getchannel("A").convert("1", dither=Image.Dither.NONE))
