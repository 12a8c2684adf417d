"""Runs the photo networks on crops of a picture: what each shows, and the solid that several agree on."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import special

from dc_tf.hierarchy import solidifying
from dc_tf.hierarchy.backbone import Backbone
from dc_tf.hierarchy.crops import AZIMUTHS, detail_of
from dc_tf.hierarchy.exemplars import Exemplars
from dc_tf.hierarchy.running import Runner
from dc_tf.render import lenses

_CORRECTIONS = 1  # With more, the camera drifts.
_PATCHES_WEIGHT = 0.35


@dataclasses.dataclass(frozen=True)
class Look:
    """One crop, through the backbone."""

    box: np.ndarray  # (left, top, right, bottom) in the picture, which spans -1 to 1.
    stretch: float  # As in a lens.
    is_mirrored: bool
    components: np.ndarray  # [P,P,C]
    detail: np.ndarray  # uint8 [D,D,3]
    kinds: np.ndarray  # [P,P,1+K]: the chance that a patch shows nothing known, or each category.
    whole: np.ndarray  # [384]


class Eye:
    """A photo network with its backbone, which is loaded at the first look."""

    def __init__(self, run: Runner) -> None:
        self._run, facts = run, run.facts
        self.categories, self.size, self._source = facts["categories"], facts["image_size"], facts["backbone"]

    @functools.cached_property
    def backbone(self) -> Backbone:
        return Backbone(self._source, self.size)

    @functools.cached_property
    def _exemplars(self) -> Exemplars:
        return Exemplars(np.array(self._run.facts["exemplars"], np.float32))

    def look(self, picture: Image.Image, box: np.ndarray, is_mirrored: bool = False) -> Look:
        """At a box that lies within an RGB picture."""
        corners = (box + 1) / 2 * np.tile(picture.size, 2)
        crop = np.asarray(picture.resize((self.size,) * 2, Image.Resampling.BICUBIC, tuple(corners)))
        crop = crop[:, ::-1] if is_mirrored else crop
        patches, whole = self.backbone(crop[None])
        spotted = self._run("spot", patches=patches)
        width, height = corners[2:] - corners[:2]
        stretch = float(np.log(height / width) / 2)
        components, kinds = spotted["components"][0], spotted["kinds"][0]
        return Look(box, stretch, is_mirrored, components, detail_of(crop), kinds, whole[0])

    def likenesses(self, look: Look, weights: np.ndarray) -> np.ndarray:
        """[K]: how like each category a crop is, as a whole and in the patches that have `weights` [P,P].

        The whole tells a cat from a chair, and the patches tell a chair from the room around it.
        """
        shares = np.einsum("yx,yxk->k", weights / weights.sum(), look.kinds[..., 1:])
        return self._exemplars.likenesses(look.whole) + _PATCHES_WEIGHT * shares

    def outline(self, look: Look, category: int) -> np.ndarray:
        """The chance [4P,4P] that each pixel of a crop is of its subject, hidden or not."""
        return special.expit(self._see([look], category)["pixels"][0, ..., 0])

    def chances(self, looks: Sequence[Look], category: int) -> tuple[np.ndarray, np.ndarray]:
        """The chance [32,32,32] that each voxel is filled, and the lens of the whole picture.

        The looks agree on one camera, correct it, and then each paints the solid.
        """
        seen = self._see(looks, category)

        def agreed(own: np.ndarray) -> np.ndarray:
            upright = [
                lenses.mirrored(lens) if look.is_mirrored else lens
                for look, lens in zip(looks, own, strict=True)
            ]
            return np.mean(
                [lenses.uncropped(x, look.box) for look, x in zip(looks, upright, strict=True)], axis=0
            )

        lens, votes = agreed(seen["lenses"]), special.softmax(seen["azimuths"], axis=1)
        flips = np.array([look.is_mirrored for look in looks])
        votes[flips] = votes[flips][:, -np.arange(len(AZIMUTHS))]
        lens[lenses.AZIMUTH] = _likeliest(votes.mean(axis=0))
        for _ in range(1 + _CORRECTIONS):
            through = np.array([lenses.cropped(lens, look.box) for look in looks], np.float32)
            through[flips] = lenses.mirrored(through[flips])
            chances, better = self._build(seen, through)
            used, lens = lens, agreed(better)
        chances[flips] = chances[flips, ::-1]
        return chances.mean(axis=0), used

    def glance(self, **crops: np.ndarray) -> np.ndarray:
        """The bool solids [B,32,32,32] of many crops, as `answers.see` takes them, from one look at each."""
        seen = self._run("see", **crops)
        through = seen["lenses"]
        through[:, lenses.AZIMUTH] = list(map(_likeliest, special.softmax(seen["azimuths"], axis=1)))
        return solidifying.likely(self._build(seen, self._build(seen, through)[1])[0])

    def _see(self, looks: Sequence[Look], category: int) -> dict[str, np.ndarray]:
        return self._run(
            "see",
            components=np.stack([look.components for look in looks]),
            details=np.stack([look.detail for look in looks]),
            stretches=np.array([look.stretch for look in looks], np.float32),
            categories=np.full(len(looks), category, np.int32),
        )

    def _build(self, seen: dict[str, np.ndarray], through: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        built = self._run("build", pixels=seen["pixels"], overview=seen["overview"], through=through)
        return built["chances"], built["better"]


def _likeliest(votes: np.ndarray) -> float:
    """The mean azimuth around the votes' highest peak. Other peaks are other readings of the picture."""
    peak = AZIMUTHS[(votes + (np.roll(votes, 1) + np.roll(votes, -1)) * 0.7).argmax()]
    near = votes * (np.cos(AZIMUTHS - peak) > np.cos(np.radians(35)))
    return float(np.angle(near @ np.exp(1j * AZIMUTHS)))
