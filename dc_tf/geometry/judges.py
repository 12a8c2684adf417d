"""The networks that say how upright a shape looks in a pose, and what it is.

A model that a user trained has a pose finder for its one category. The bundled ones share the recogniser.
Scores are logits.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from dc_tf.categories import CATEGORIES
from dc_tf.geometry import views
from dc_tf.geometry.frames import VIEW_RESOLUTION, Pose
from dc_tf.geometry.patches import box_around
from dc_tf.geometry.rotations import Cues
from dc_tf.geometry.voxelising import binned, fill

_LEAST_MEMBERSHIP = -1.0  # Chosen on validation chairs: refusing a real one is the worse mistake.
_MANY_SHAPES = 500  # In training. A finder that has seen fewer doubts more true shapes.
_NUDGES = np.array([(0, 0, 0), (-1, -1, 0), (0, 1, -1), (1, 0, 1)]) / 2  # In voxels.

LEAST_LOGIT = -1.0  # Of the recogniser. It and the weights of evidence were chosen on validation shapes.
_MOST_LENIENCE = 2.5  # Evidence chooses among categories more than it admits strangers.
# Upright, these rest on no flat floor. A lamp stands or hangs.
_AFLOAT = ("airplane", "bag", "cap", "earphone", "guitar", "knife", "motorbike", "pistol", "rocket")


class Rating(NamedTuple):
    uprightness: float  # It only ranks the poses of one shape.
    membership: float  # 0 or more for a shape of the category.
    category: str


class Judge(Protocol):
    @property
    def is_trained(self) -> bool: ...

    @property
    def caution(self) -> float:
        """What a pose costs in membership if it tips the file over, and again if it is askew."""

    def rate(self, cues: Cues, basis: np.ndarray, poses: Sequence[Pose], closely: bool) -> list[Rating]:
        """Each pose of the shape as it lies in a basis, by the mean over mirrored views, and nudged ones."""

    def expects(self, category: str) -> bool:
        """Whether a shape of that category is what the user is after."""

    def footing(self, cues: Cues, up: np.ndarray, category: str) -> float:
        """From 0 to 1: how well a shape rests with that up, as its category should."""


@dataclasses.dataclass(frozen=True)
class OwnJudge:
    """A model's own pose finder."""

    logits: Callable[[np.ndarray], np.ndarray]  # Of bool views [B, 16, 16, 16]: uprightness and membership.
    category: str
    shapes_seen: float = _MANY_SHAPES
    caution = 0.0

    @functools.cached_property
    def is_trained(self) -> bool:
        """The last layer starts at zero."""
        return bool(np.any(self.logits(np.ones((1, *[VIEW_RESOLUTION] * 3), bool))))

    def rate(self, cues: Cues, basis: np.ndarray, poses: Sequence[Pose], closely: bool) -> list[Rating]:
        low, high = box_around(cues.hull[0] @ basis.T)
        points = (cues.points @ basis.T - (low + high) / 2) * (31 / 32 / max(high - low))
        nudges = _NUDGES[: None if closely else 1] / VIEW_RESOLUTION
        solids = [fill(binned(points + nudge, VIEW_RESOLUTION)) for nudge in nudges]
        turned = np.stack([pose.turn(solid) for solid in solids for pose in poses])
        logits = np.asarray(self.logits(np.concatenate([turned, turned[:, ::-1]])))
        # The fewer shapes a pose finder has seen, the surer it must be before it refuses one.
        least = _LEAST_MEMBERSHIP - 0.6 * np.log(max(_MANY_SHAPES / (self.shapes_seen or _MANY_SHAPES), 1))
        means = logits.reshape(-1, len(poses), 2).mean(axis=0).tolist()
        return [Rating(uprightness, membership - least, self.category) for uprightness, membership in means]

    def expects(self, category: str) -> bool:
        return True

    def footing(self, cues: Cues, up: np.ndarray, category: str) -> float:
        return cues.footing(up)


@dataclasses.dataclass(frozen=True)
class Recogniser:
    """The network that knows all sixteen categories, and whatever else speaks for some of them."""

    logits: Callable[[np.ndarray, np.ndarray], np.ndarray]  # [B, 16], of dc_tf.geometry.views.
    evidence: Mapping[str, float] = dataclasses.field(default_factory=dict)
    expected: frozenset[str] = frozenset(CATEGORIES)
    is_trained = True
    caution = 2.0

    def given(self, categories: Sequence[str], weight: float, narrows: bool = True) -> "Recogniser":
        """With evidence for some categories. If it `narrows`, a file's other objects are passed over."""
        evidence = {name: self.evidence.get(name, 0) + weight * (name in categories) for name in CATEGORIES}
        expected = (narrows and self.expected.intersection(categories)) or self.expected
        return Recogniser(self.logits, evidence, expected)

    def rate(self, cues: Cues, basis: np.ndarray, poses: Sequence[Pose], closely: bool) -> list[Rating]:
        nudges = 0.7 * _NUDGES[: None if closely else 1]
        seen = views.boxed(basis.astype(np.float32) @ cues.skins[: len(nudges)], nudges)
        solids, sides = map(np.concatenate, zip(*(views.turned(*seen, pose) for pose in poses), strict=True))
        both = self.logits(np.concatenate([solids, solids[:, ::-1]]), np.concatenate([sides, sides]))
        logits = both.reshape(2, len(poses), len(nudges), -1).mean(axis=(0, 2))
        names = list(CATEGORIES)
        evidence = np.array([self.evidence.get(name, 0) for name in names])
        scores, memberships = logits + evidence, logits + evidence.clip(max=_MOST_LENIENCE) - LEAST_LOGIT
        return [
            Rating(float(scores[pose, best]), float(memberships[pose, best]), names[best])
            for pose, best in enumerate(scores.argmax(axis=1))
        ]

    def expects(self, category: str) -> bool:
        return category in self.expected

    def footing(self, cues: Cues, up: np.ndarray, category: str) -> float:
        if category in _AFLOAT:
            return 0.99  # Less than firm, so that the search goes on.
        return max(cues.footing(up), cues.footing(-up)) if category == "lamp" else cues.footing(up)
