"""Which way up a shape is, and what it is. Geometry suggests rotations, and a network judges them."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from dc_tf.geometry.elements import Elements
from dc_tf.geometry.frames import POSES, Pose, poses_with
from dc_tf.geometry.judges import Judge, OwnJudge
from dc_tf.geometry.rotations import Cues, angle_between, cos

# Scores are in the judge's logits.
_FAINT, _PLAIN, _UNKNOWN = 3.0, 4.0, -3.0  # Memberships.
_CLEAR_LEAD = 4.0  # Of the found pose over the given one, before the user is told.
_FOOTING, _SYMMETRY, _SQUARENESS = 6.0, 12.0, 4.0  # What each cue is worth at its best.
_AS_IT_IS, _OWN_UP = 2.0, 3.0  # For lying along the file's axes, and for having the file's own up.

_SAME = 1.5  # Degrees. A rotation so near the file's axes is taken to be them.
_LEANING = 15  # Degrees. So little speaks against no category.
_FINALISTS = 4
_TURNS = Rotation.from_euler("y", np.arange(10, 90, 10)[:, None], degrees=True).as_matrix()
_ON_END = [pose for pose in POSES if pose.up[1] == "y"]
_BLIND = OwnJudge(lambda views: np.zeros((len(views), 2)), "")


@dataclasses.dataclass(frozen=True)
class Verdict:
    pose: Pose
    membership: float | None = None  # 0 or more for a shape of the category. None if it was not judged.
    category: str = ""  # The one that it is most like.
    rival: Pose | None = None  # One that looks clearly better than the given axes.

    @property
    def is_member(self) -> bool:
        return self.membership is not None and self.membership >= 0

    def describe(self, up: str | None, front: str | None) -> str:
        """The pose, and where its axes came from, given those that the user typed."""
        how = ["given" if typed else "found" if self.is_member else "assumed" for typed in (up, front)]
        second = "" if how[0] == how[1] else f"{how[1]} "
        return f"{how[0]} up {self.pose.describe('up')}, {second}front {self.pose.describe('front')}"


@dataclasses.dataclass(frozen=True, eq=False)
class _Trial:
    cues: Cues
    rotation: np.ndarray
    uprightness: float
    membership: float
    category: str
    footing: float
    prior: float

    @property
    def stance(self) -> float:
        """The parts of the score that are quick to find."""
        return self.uprightness + _FOOTING * self.footing

    @functools.cached_property
    def order(self) -> float:
        return _SYMMETRY * self.cues.symmetry(self.rotation) + _SQUARENESS * self.cues.squareness(
            self.rotation
        )

    @property
    def score(self) -> float:
        return self.stance + self.order + self.prior


def find_pose(elements: Elements, judge: Judge | None, allowed: Sequence[Pose], own_up: str) -> Verdict:
    """The pose of one object.

    Args:
      allowed: The poses that agree with the axes that the user gave.
      own_up: The axis that is up by the convention of the file's format. A doubtful shape keeps it.
    """
    upright = [pose for pose in allowed if pose.up == own_up]
    if judge is None or not judge.is_trained:
        usual = Pose("+z", "-y")  # Of programs that have Z up.
        return Verdict(usual if usual in (upright or allowed[:4]) else (upright or allowed)[0])
    cues = Cues(elements)
    search = _Search(cues, judge, own_up)
    chosen = best = search.not_overturned(search.as_expected(search.best(allowed), allowed), upright)
    if len(allowed) < len(POSES):
        best = search.best_square(POSES) if chosen.membership > _PLAIN else search.best(POSES)
    surest = chosen if chosen.membership >= max(best.membership - _CLEAR_LEAD, 0) else best
    found = max(best.membership, chosen.membership), surest.category
    if found[0] < _UNKNOWN:  # The network has nothing to say of it, so geometry decides.
        search = _Search(cues, _BLIND, own_up)
    if found[0] < 0:
        return Verdict(Pose.of((search.best(upright) if upright else chosen).rotation), *found)
    is_outdone = (
        best.score - chosen.score > _CLEAR_LEAD and angle_between(best.rotation, chosen.rotation) > 10
    )
    return Verdict(Pose.of(chosen.rotation), *found, Pose.of(best.rotation) if is_outdone else None)


class _Search:
    def __init__(self, cues: Cues, judge: Judge, own_up: str) -> None:
        self._cues, self._judge = cues, judge
        self._own_up = poses_with(own_up)[0].rotation[1]

    def best(self, allowed: Sequence[Pose]) -> _Trial:
        """The best rotation that keeps whatever axis all the allowed poses share."""
        cues, keep_up = self._cues, len({pose.up for pose in allowed}) == 1
        plain = self.best_square(allowed)
        if len({pose.front for pose in allowed}) == 1 or self._is_settled(plain):
            return plain
        ups, poses = ([plain.rotation[1]], _ON_END[:4]) if keep_up else (cues.ups(), _ON_END)
        trials = [trial for up in ups for basis in cues.about(up) for trial in self._try(basis, poses)]
        rotations = [cues.polished(trial.rotation, keep_up) for trial in _leading(trials)]
        # A swivel chair's base has mirror planes of its own, which can hide a better one.
        if (symmetry := cues.symmetry(rotations[0])) < 0.85:
            trials = [trial for turn in _TURNS for trial in self._try(turn @ rotations[0], _ON_END[:4])]
            turned = [cues.polished(trial.rotation, keep_up) for trial in _leading(trials)[:2]]
            rotations += [rotation for rotation in turned if cues.symmetry(rotation) > symmetry]
        best = self._closely([self._snapped(rotation) for rotation in rotations])
        # An upright aeroplane rests on no plane. So footing alone never tips a shape that is square.
        is_only_tipped = best.rotation[0] @ plain.rotation[0] > cos(_SAME)
        looks_better = best.uprightness + best.order > plain.uprightness + plain.order + 0.3
        # Among so many rotations, one may flatter a foreign shape that stands well as it is.
        if best.membership < 0 <= plain.membership or (best.membership < _FAINT and self._stands_as_it_is()):
            return plain
        if best.score <= plain.score or (is_only_tipped and not looks_better):
            return plain
        return dataclasses.replace(best, rotation=self._snapped(cues.sharpened(best.rotation, keep_up)))

    def as_expected(self, best: _Trial, allowed: Sequence[Pose]) -> _Trial:
        """That trial, unless only footing or symmetry put it ahead of the category that is expected."""
        if self._judge.expects(best.category):
            return best

        def expected(trials: list[_Trial]) -> list[_Trial]:
            return [t for t in trials if self._judge.expects(t.category) and t.membership >= 0]

        rivals = expected(self._try(np.eye(3), allowed))
        if not any(rival.uprightness > best.uprightness for rival in rivals):
            return best
        finalists = [self._closely([rival.rotation]) for rival in _leading(rivals)]
        return max(expected(finalists), key=lambda trial: trial.score, default=best)

    def not_overturned(self, best: _Trial, upright: Sequence[Pose]) -> _Trial:
        """That trial, unless it stands another category's shape on its head, as a lamp makes a stool."""
        if not upright or best.rotation[1] @ self._own_up > -cos(_LEANING) or best.membership > 2 * _FAINT:
            return best
        plain = self.best_square(upright)
        return plain if plain.membership >= 0 and not self._judge.expects(plain.category) else best

    def best_square(self, allowed: Sequence[Pose]) -> _Trial:
        return self._closely([trial.rotation for trial in _leading(self._try(np.eye(3), allowed))])

    def _closely(self, rotations: list[np.ndarray]) -> _Trial:
        return max(
            (self._try(rotation, POSES[:1], closely=True)[0] for rotation in rotations), key=lambda t: t.score
        )

    def _stands_as_it_is(self) -> bool:
        rotations = [pose.rotation for pose in POSES if pose.rotation[1] @ self._own_up == 1]
        return self._cues.footing(self._own_up) > 0.5 and max(map(self._cues.symmetry, rotations)) > 0.8

    def _is_settled(self, trial: _Trial) -> bool:
        """Whether a square pose is so plainly right that no search could better it."""
        cues, rotation = self._cues, trial.rotation
        is_sound = trial.membership > _PLAIN and trial.footing == 1 and cues.symmetry(rotation) > 0.75
        return is_sound and angle_between(cues.polished(rotation, False), rotation) < _SAME / 2

    def _snapped(self, rotation: np.ndarray) -> np.ndarray:
        """The file's own axes, or at least its up axis, for a rotation that all but has them."""
        square = Pose.of(rotation).square.rotation
        if angle_between(rotation, square) < _SAME:
            return square
        if rotation[1] @ square[1] < cos(_SAME):
            return rotation
        side = rotation[0] - square[1] * (rotation[0] @ square[1])
        side /= np.linalg.norm(side)
        return np.array([side, square[1], np.cross(side, square[1])])

    def _try(self, basis: np.ndarray, poses: Sequence[Pose], closely: bool = False) -> list[_Trial]:
        """Scores the poses of the shape as it lies in a basis."""
        cues, judge, trials = self._cues, self._judge, []
        for pose, rating in zip(poses, judge.rate(cues, basis, poses, closely), strict=True):
            rotation = pose.rotation @ basis
            up, least = rotation[1], cos(_LEANING)
            is_tipped, is_askew = up @ self._own_up < least, max(abs(up)) < least
            membership = rating.membership - judge.caution * (int(is_tipped) + int(is_askew))
            footing = judge.footing(cues, rotation[1], rating.category)
            rating = rating._replace(membership=float(membership))
            trials.append(_Trial(cues, rotation, *rating, footing, self._prior(rotation)))
        return trials

    def _prior(self, rotation: np.ndarray) -> float:
        """Most files are square and have their own up, or else +Y or +Z. That settles ties, too."""
        is_square, has_own_up = np.abs(rotation).sum() < 3 + 1e-6, rotation[1] @ self._own_up > 1 - 1e-6
        has_usual_up = rotation[1, 1:].max() > 1 - 1e-6
        return (
            _AS_IT_IS * is_square
            + _OWN_UP * (has_own_up + has_usual_up) / 2
            + 0.6 * has_own_up * rotation[0, 0]
        )


def _leading(trials: list[_Trial]) -> list[_Trial]:
    """The few that may yet win."""
    trials = sorted(trials, key=lambda trial: -trial.stance - trial.prior)[: 3 * _FINALISTS]
    trials.sort(key=lambda trial: -trial.score)
    return [trial for trial in trials[:_FINALISTS] if trial.score > trials[0].score - 5]
