"""Finds the object in a photograph, tells its category or refuses it, and sees its solid.

A first few looks map what each patch shows. Each blob on that map, and the whole picture, is then a guess at
a box, which closes in on the outline that the network sees in it. Boxes are (left, top, right, bottom) in a
picture that spans -1 to 1.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from dc_tf.geometry.scenes import with_article
from dc_tf.hierarchy import solidifying
from dc_tf.hierarchy.seeing import Eye, Look
from dc_tf.render import lenses
from dc_tf.render.staging import MOST_STRETCH

WHOLE = np.array([-1.0, -1, 1, 1])
_LEAST_LIKENESS = 0.4
_MAP = 48  # Cells a side.
_TILE = 1.25  # The side of each of four overlapping looks.
_GUESSES, _ROUNDS = 3, 3
_LEAST_SIDE = 0.25  # Of a box that is found. Among specks, one always looks like something.
_MARGIN = 0.06  # Around an object, as a share of its box.
_LAST_LOOKS = ((0.06, False), (0.06, True), (0.03, False), (0.03, True), (0.1, False), (0.1, True))
_OUTWARDS = np.array([-1, -1, 1, 1])


@dataclasses.dataclass(frozen=True, eq=False)
class Sighting:
    """What a model saw in a photograph."""

    category: str
    likeness: float  # To the category's training pictures: about 0.25 for a stranger, and up to 1.
    is_known: bool  # Whether that is enough.
    chances: np.ndarray  # float [32,32,32], in the project's frame.
    solid: np.ndarray  # bool [32,32,32], in one piece.
    picture: Image.Image  # RGB.
    box: np.ndarray  # Of the object.
    outline: np.ndarray  # float [H,W]: the chance that each pixel of the picture is of the object.
    lens: np.ndarray  # Of the whole picture.

    @property
    def note(self) -> str:
        kind = with_article(self.category)
        return f"shows {kind}" if self.is_known else f"taken for {kind}, which it is not much like"

    def marked(self, size: int = 640) -> np.ndarray:
        """uint8 [H,W,3]: the picture with the object's box, and all else paled."""
        shares = 0.25 + 0.75 * np.clip(3 * self.outline - 1, 0, 1)[..., None]
        marked = Image.fromarray((255 - shares * (255 - np.asarray(self.picture))).astype(np.uint8))
        marked = marked.resize(tuple(np.maximum(np.array(marked.size) * size // max(marked.size), 1)))
        corners = (self.box + 1) / 2 * (np.tile(marked.size, 2) - 1)
        ImageDraw.Draw(marked).rectangle(tuple(corners), outline=(230, 60, 40), width=2)
        return np.asarray(marked)


@dataclasses.dataclass(frozen=True)
class _Guess:
    box: np.ndarray
    category: int
    likeness: float
    look: Look
    outline: np.ndarray

    @property
    def is_known(self) -> bool:
        return self.likeness >= _LEAST_LIKENESS

    @property
    def merit(self) -> float:
        """People frame what they mean large, and near the middle."""
        sides, middle = self.box[2:] - self.box[:2], (self.box[2:] + self.box[:2]) / 2
        return self.likeness * (sides.prod() / 4) ** 0.2 * (1 - 0.2 * middle @ middle)


def sight(eye: Eye, picture: Image.Image, box: np.ndarray | None, category: str | None) -> Sighting:
    """The object in an RGB picture, or in a box of it. `category` looks for that one alone."""
    best = find(eye, picture, box, category)
    looks = [eye.look(picture, _crop(picture, best.box, margin), flip) for margin, flip in _LAST_LOOKS]
    chances, lens = eye.chances(looks, best.category)
    chances = solidifying.evened(chances)
    outline = _spread(best.outline, best.look.box, picture.size)
    solid = solidifying.whole(chances)
    return Sighting(
        eye.categories[best.category],
        best.likeness,
        best.is_known,
        chances,
        solid,
        picture,
        best.box,
        outline,
        lens,
    )


def find(eye: Eye, picture: Image.Image, box: np.ndarray | None, category: str | None) -> _Guess:
    wanted = [eye.categories.index(category)] if category else list(range(len(eye.categories)))
    if box is not None:
        return dataclasses.replace(_judged(eye, eye.look(picture, _crop(picture, box)), wanted), box=box)
    tiles = [np.array([x, y, x + _TILE, y + _TILE]) for x in (-1, 1 - _TILE) for y in (-1, 1 - _TILE)]
    first = [eye.look(picture, part) for part in (WHOLE, *tiles)]
    guesses: list[_Guess] = []
    for start in (_judged(eye, first[0], wanted).box, *_blobs(first, wanted)):
        if all(_overlap(start, other.box) < 0.7 for other in guesses):
            guesses.append(_closed_in(eye, picture, start, wanted))
    large = [guess for guess in guesses if (guess.box[2:] - guess.box[:2]).max() >= _LEAST_SIDE]
    return max(large or guesses[:1], key=lambda guess: (guess.is_known, guess.merit))


def _closed_in(eye: Eye, picture: Image.Image, box: np.ndarray, wanted: Sequence[int]) -> _Guess:
    for _ in range(_ROUNDS):
        guess = _judged(eye, eye.look(picture, _crop(picture, box)), wanted)
        if _overlap(box, guess.box) > 0.85:
            break
        box = guess.box
    return guess


def _judged(eye: Eye, look: Look, wanted: Sequence[int]) -> _Guess:
    """The category of a crop's subject, and the box of its outline, which may reach beyond the crop."""
    side = len(look.kinds)
    window = np.hanning(side + 2)[1:-1]
    first = max(wanted, key=eye.likenesses(look, np.outer(window, window)).__getitem__)
    outline = eye.outline(look, first)
    within = outline.reshape(side, -1, side, len(outline) // side).mean(axis=(1, 3))
    likenesses = eye.likenesses(look, within**2 + 1e-4)
    category = max(wanted, key=likenesses.__getitem__)
    outline = outline if category == first else eye.outline(look, category)
    # A table is somewhat like a chair, but is none, even where only chairs are wanted.
    likeness = likenesses[category] - 2 * (likenesses.max() - likenesses[category])
    shown = outline >= min(0.4, 0.6 * outline.max())
    pieces = ndimage.label(ndimage.binary_dilation(shown, iterations=2))[0] * shown
    sizes = np.bincount(pieces[shown])
    corners = _box_of((sizes >= 0.3 * sizes.max())[pieces] & shown)
    corners += 0.25 * _OUTWARDS * (np.abs(corners) == 1)
    box = np.tile(look.box[:2], 2) + (corners + 1) / 2 * np.tile(look.box[2:] - look.box[:2], 2)
    return _Guess(box.clip(-1, 1), category, float(likeness), look, outline)


def _blobs(looks: Sequence[Look], wanted: Sequence[int]) -> list[np.ndarray]:
    """The boxes of the largest patches of one category."""
    cover = sum(_spread(np.ones((2, 2)), look.box, (_MAP, _MAP)) for look in looks)
    found = []
    for category in wanted:
        chances = (
            np.sum([_spread(look.kinds[..., 1 + category], look.box, (_MAP, _MAP)) for look in looks], 0)
            / cover
        )
        pieces, count = ndimage.label(chances > max(0.1, 0.35 * chances.max()), np.ones((3, 3)))
        found += [(chances[pieces == piece].sum(), _box_of(pieces == piece)) for piece in range(1, count + 1)]
    found.sort(key=lambda blob: -blob[0])
    return [box for mass, box in found[:_GUESSES] if mass >= 0.15 * found[0][0]]


def _crop(picture: Image.Image, box: np.ndarray, margin: float = _MARGIN) -> np.ndarray:
    """The part of the picture to look at for an object's box, framed as in training."""
    sizes = np.tile(picture.size, 2)
    grown = box + _OUTWARDS * np.maximum(margin * np.tile(box[2:] - box[:2], 2), 1 / sizes)
    return (lenses.widened(grown * sizes, MOST_STRETCH) / sizes).clip(-1, 1)


def _box_of(shown: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(shown)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) * 2 / len(shown) - 1


def _spread(values: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A crop's values, laid in its box on a picture of zeros [H,W]."""
    left, top, right, bottom = np.rint((box + 1) / 2 * np.tile(size, 2)).astype(int)
    canvas, sides = Image.new("F", size), (max(right - left, 1), max(bottom - top, 1))
    canvas.paste(
        Image.fromarray(values.astype(np.float32)).resize(sides, Image.Resampling.BILINEAR), (left, top)
    )
    return np.asarray(canvas)


def _overlap(a: np.ndarray, b: np.ndarray) -> float:
    both = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return both / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - both)
