"""ShapeNet as Occupancy Networks (Mescheder et al. 2019) laid it out, with its own points and images.

SYNSET/train.lst, val.lst, test.lst    an id on each line
SYNSET/ID/points.npz                   points, their bit-packed occupancies, and loc and scale
SYNSET/ID/img_choy2016/000.jpg ...     views, and cameras.npz with world_mat_N and camera_mat_N
"""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from dc_tf.datasets.solids import Samples, Solid, balanced
from dc_tf.errors import InputError
from dc_tf.geometry.frames import Pose, voxel_of
from dc_tf.render.views import View

LISTS = {"test": "test.lst", "validation": "val.lst", "train": "train.lst"}  # A shape goes to its first.
_TURN = Pose("+y", "+x").rotation  # ShapeNet's first version faces +X.
_RESOLUTION = 32


def category_folders(folder: Path) -> list[Path]:
    """The folder if it is one category in this layout, else those in it that are."""
    candidates = [folder, *sorted(filter(Path.is_dir, folder.iterdir()))]
    return [place for place in candidates if any((place / name).is_file() for name in LISTS.values())]


def listed_shapes(categories: list[Path]) -> dict[Path, str]:
    """Each shape's folder, and its split."""
    splits: dict[Path, str] = {}
    for split, name in LISTS.items():
        for listing in (category / name for category in categories if (category / name).is_file()):
            for shape_id in listing.read_text(encoding="utf-8-sig", errors="replace").split():
                splits.setdefault(listing.with_name(Path(shape_id).name or "_"), split)
    return dict(sorted(splits.items()))


class PhotographedSolid(Solid):
    """A shape that is known by a pool of labelled points, and comes with its images."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._images = folder, sorted((folder / "img_choy2016").glob("*.jpg"))
        points, inside, _ = self._pool()
        if not self._images:
            raise InputError(f"{folder}: has no img_choy2016/*.jpg")
        grid = _majority(points, inside)
        if not grid.any() or inside.all():
            raise InputError(f"{folder / 'points.npz'}: needs points both inside and outside the shape")
        super().__init__(f"{folder.parent.name}/{folder.name}", grid)

    def varied(self, rng: np.random.Generator, mirrors: bool = True) -> Solid:
        return self

    def samples(self, count: int, rng: np.random.Generator) -> Samples:
        points, pool, _ = self._pool()
        chosen, inside, weights = balanced(pool, count, rng)
        return Samples(points[chosen], inside, weights)

    def views(self, count: int, size: int, rng: np.random.Generator) -> list[View]:
        return [self._view(int(index), size) for index in rng.integers(len(self._images), size=count)]

    def _view(self, index: int, size: int) -> View:
        with _reading(self._images[index]), Image.open(self._images[index], formats=["JPEG"]) as image:
            pixels = np.array(image.convert("RGB").resize((size, size), Image.Resampling.HAMMING))
        camera, path = None, self._images[index].with_name("cameras.npz")
        if path.is_file():
            with _reading(path), np.load(path) as cameras:
                to_unit = np.array([[2 / image.width, 0, -1], [0, 2 / image.height, -1], [0, 0, 1]])
                camera = to_unit @ cameras[f"camera_mat_{index}"] @ cameras[f"world_mat_{index}"]
                camera = camera @ self._pool()[2]
                camera = (camera / camera[2, 3]).astype(np.float32)
        return View(pixels, camera, np.zeros((size // 2, size // 2, 4), np.float16))

    def _pool(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points in the project's frame, which are inside, and the map [4,4] to the cameras' world."""
        path = self._folder / "points.npz"
        with _reading(path), np.load(path) as file:
            points, inside = (file["points"] @ _TURN.T).astype(np.float32), file["occupancies"]
            if len(inside) == -(-len(points) // 8):
                inside = np.unpackbits(inside, count=len(points))
            if inside.shape != (len(points),) or not np.isfinite(points).all():
                raise ValueError("its points are not finite, or do not match its occupancies")
            to_world = np.eye(4)
            to_world[:3] = np.c_[file.get("scale", 1.0) * _TURN.T, file.get("loc", np.zeros(3))]
        return points, inside > 0, to_world


def _majority(points: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A grid whose voxels are as most of their points are. One without any follows its neighbours."""
    within = (np.abs(points) <= 0.5).all(axis=1)
    votes = np.zeros((_RESOLUTION,) * 3)
    np.add.at(votes, tuple(voxel_of(points[within], _RESOLUTION).T), inside[within] - 0.45)
    return np.where(votes == 0, ndimage.uniform_filter(votes, 3), votes) > 1e-6


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error
