"""Decides what in a file is an object and what is scenery, from suspects and a network's verdicts."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import numpy as np

from dc_tf.geometry import scenery
from dc_tf.geometry.elements import Elements
from dc_tf.geometry.islands import gap_between, halves, is_within, islands, share_within
from dc_tf.geometry.patches import norm
from dc_tf.geometry.posing import Verdict
from dc_tf.geometry.scenery import Suspect

FLOOR = "a floor"
_FEW, _MOST_JUDGED = 4, 12
_LOOSE = 0.15  # The widest gap within one object, over its size. Up and down, it is twice that.
_SURE = 3.0  # A membership that outweighs what geometry says.
_CLEAR_GAIN = 2.0  # In membership, before a suspect that might belong to the shape is set aside.


@dataclasses.dataclass(eq=False)
class Thing:
    """An object. It is judged only if that decides something."""

    elements: Elements
    judge: Callable[[Elements], Verdict]
    aside: list[tuple[str, Elements]] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def verdict(self) -> Verdict:
        return self.judge(self.elements)


@dataclasses.dataclass(frozen=True)
class Survey:
    whole: Elements
    judge: Callable[[Elements], Verdict]
    ups: list[np.ndarray]  # The directions that may be up where no pose was found, likeliest first.

    def thing(self, elements: Elements) -> Thing:
        return Thing(elements, self.judge)

    def together(self, things: list[Thing]) -> Thing:
        if len(things) == 1:
            return things[0]
        elements = self.whole[self.whole.among(*(thing.elements for thing in things))]
        return Thing(elements, self.judge, [entry for thing in things for entry in thing.aside])

    def things(self) -> list[Thing]:
        """Scenery goes if that leaves a shape of the category, or if there is none and it is beyond doubt."""
        plain = functools.cache(lambda: self._things_in(self.whole))
        fallback, best, to_beat = None, None, -1.0
        for suspects, rest in scenery.peelings(self.whole):
            narrow = [suspect for suspect in suspects if suspect.width < 0.9 * rest.size]
            whole = plain()[0] if narrow else None
            if (
                whole
                and whole.verdict.is_member
                and not all(_is_below(s, self._ups_of(whole)) for s in narrow)
            ):
                continue  # Such as a chair's own back.
            things = self._things_in(rest)
            member = next(members_of(things), None)
            ups = self._ups_of(member or things[0])
            is_overturned = member and _sureness(member) < _SURE and ups[0] @ self.ups[0] < -0.9
            if is_overturned and _are_beyond_doubt(suspects, rest, self.ups):
                member, ups = None, self.ups  # A lamp upside down is much like a stool, but it is on a floor.
            things[0].aside[:0] = [
                (FLOOR if _is_below(s, ups) else "a backdrop", s.elements) for s in suspects
            ]
            if (
                member
                and _sureness(member) > to_beat
                and _surround_a_member(suspects, member, lambda: plain()[0], self.ups[0])
            ):
                # A plate no larger than the rest may be a wing, or a laptop's keyboard.
                are_wide = all(suspect.width > 1.5 * rest.size for suspect in suspects)
                best, to_beat = things, _sureness(member) + (_CLEAR_GAIN if are_wide else -_CLEAR_GAIN)
                if are_wide and _sureness(member) > 2 * _SURE:
                    break
            if not member and _are_beyond_doubt(suspects, rest, ups):
                fallback = fallback or things
        return best or (fallback if fallback and _sureness(plain()[0]) < _SURE else plain())

    def _things_in(self, elements: Elements) -> list[Thing]:
        """Islands that are loose parts of one object come back as one."""
        things = [self._without_shadows(self.thing(island)) for island in islands(elements)]
        things[:1] = self._parted(things[0], 3)
        if len(things) == 1:
            return things
        member = next(members_of(things[:3] if elements.is_cloud else things), None)
        whole = self.together(things)
        if (
            elements.is_cloud
            and _sureness(member) < _SURE
            and (len(things) > 6 or _are_near(things, 0.6 * whole.elements.size))
        ):
            # An uneven cloud, such as a drawing's vertices, falls into fragments.
            return [self.thing(elements[is_within(elements.vertices, whole.elements.vertices)])]
        if (
            len(things) <= _FEW
            and len(list(members_of(things))) == 1
            and _sureness(whole) > max(_sureness(member) - _CLEAR_GAIN, _SURE)
        ):
            return [whole]  # Such as a lamp whose cord is too thin to see.
        up = self._ups_of(member or things[0])[0]
        if (
            _are_near(things, _LOOSE * max(thing.elements.size for thing in things))
            and whole.verdict.is_member
        ):
            if member is None:
                return [whole]
            up = self._ups_of(max(member, whole, key=_sureness))[0]
        groups, waiting = list[list[Thing]](), sorted(things, key=lambda thing: thing is not member)
        while waiting:
            group = [waiting.pop(0)]
            while part := next((thing for thing in waiting if _is_part_of(thing, group, up)), None):
                group.append(part)
                waiting.remove(part)
            groups.append(group)
        return [self.together(group) for group in groups]

    def _without_shadows(self, thing: Thing) -> Thing:
        for suspect, rest in scenery.shadows(thing.elements):
            bare = self._without_shadows(
                Thing(rest, self.judge, [*thing.aside, ("a shadow plane", suspect.elements)])
            )
            if _is_below(suspect, self._ups_of(bare)) and (
                bare.verdict.is_member or not thing.verdict.is_member
            ):
                return bare
        return thing

    def _parted(self, thing: Thing, depth: int) -> list[Thing]:
        """The shapes of the category that touch each other to make this thing, or else the thing."""
        verdict, found = thing.verdict, list[Thing]()
        if depth and verdict.membership is not None:
            for half in halves(thing.elements, verdict.pose.rotation[1] if verdict.is_member else None):
                found += self._parted(self.thing(half), depth - 1)
                if any(_sureness(one) < max(verdict.membership - 1, _SURE) for one in found):
                    return [thing]
        if not found or not _stand_side_by_side(found):
            return [thing]
        found[0].aside += thing.aside
        return found

    def _ups_of(self, thing: Thing) -> list[np.ndarray]:
        return [thing.verdict.pose.rotation[1]] if thing.verdict.is_member else self.ups


def _surround_a_member(
    suspects: list[Suspect], member: Thing, unpeeled: Callable[[], Thing], own_up: np.ndarray
) -> bool:
    """Whether suspects are scenery, given a shape of the category among the rest.

    A floor or a wall is wider than what stands there. A narrower plate, which might be a base, is a floor
    only if the pose finder likes the shape clearly better without it.
    """
    up, size = member.verdict.pose.rotation[1], member.elements.size
    floor_width = max((s.width for s in suspects if s.normal is None or _is_below(s, [up])), default=0)
    has_floor = floor_width > 0

    def is_better() -> bool:
        return _sureness(member) - _sureness(unpeeled()) > _CLEAR_GAIN

    def is_scenery(suspect: Suspect) -> bool:
        breadth = suspect.width / size
        if _is_below(suspect, [up]):
            if suspect.width < 0.8 * floor_width and not suspect.is_sheet:  # A rug, or a sofa's underside.
                return breadth > 1.5
            return suspect.is_sheet or breadth > 0.9 or is_better()
        if suspect.normal is not None and suspect.normal @ up < -0.7:
            return has_floor and breadth > 1.2
        return breadth > 2 or (breadth > 1.2 and (has_floor or is_better()))

    def is_its_own(suspect: Suspect) -> bool:
        """Without its top, a table on one column looks like a lamp that stands on it."""
        is_on_top = _is_below(suspect, [-own_up])
        if not is_on_top and suspect.width > 4 * size and _sureness(member) > _SURE:
            return False
        whole = unpeeled()
        if is_on_top and whole.verdict.is_member and whole.verdict.pose.rotation[1] @ own_up > 0.95:
            return True
        slack = 2 * _CLEAR_GAIN * (suspect.width < 1.5 * size)  # So narrow a plate may be a base.
        least = max(_sureness(member) - slack, min(_sureness(member), _SURE))
        return _sureness(whole) > least and suspect.elements.among(whole.elements).mean() > 0.5

    return all(map(is_scenery, suspects)) and not all(map(is_its_own, suspects))


def _are_beyond_doubt(suspects: list[Suspect], rest: Elements, ups: list[np.ndarray]) -> bool:
    """Whether suspects are scenery, around something of no known kind.

    A cabinet's panels stand around its handle much as a room does around a chair. So thick plates count only
    if the rest stands on one that is level with the file's own up, or on one alone.
    """
    floors = [suspect for suspect in suspects if _is_below(suspect, ups) and _bears(suspect, rest)]
    is_level = any(_is_below(floor, ups[:1]) for floor in floors)
    downs = [-floor.normal for floor in floors if floor.normal is not None] or [-up for up in ups]

    def is_scenery(suspect: Suspect) -> bool:
        breadth = suspect.width / rest.size
        if suspect.normal is None:  # A studio's sweep, or a bare box of a room.
            is_bare = len(suspect.elements) <= min(24, len(rest) / 2)
            return breadth > (1.5 if suspect.is_sheet else 1.8 if is_bare else np.inf)
        if suspect in floors and (suspect.is_sheet or is_level or len(suspects) == 1):
            return breadth > (1 if suspect.is_sheet else 1.1 if is_level else 1.6)
        if _is_below(suspect, downs):  # A ceiling, or a table's top.
            return suspect.is_sheet and breadth > 3
        return breadth > (1.25 if is_level else 1.5 if suspect.is_sheet else np.inf)

    return all(map(is_scenery, suspects))


def _bears(floor: Suspect, rest: Elements) -> bool:
    assert floor.normal is not None
    lowest, level = (
        np.quantile(rest.points @ floor.normal, 0.02),
        (floor.elements.points @ floor.normal).max(),
    )
    return floor.is_sheet or bool(lowest - level < 0.3 * rest.size)


def members_of(things: list[Thing]) -> Iterator[Thing]:
    heaviest = sorted(things, key=lambda thing: -thing.elements.weights.sum())[:_MOST_JUDGED]
    return (thing for thing in heaviest if thing.verdict.is_member)


def _is_below(suspect: Suspect, ups: list[np.ndarray]) -> bool:
    return suspect.normal is not None and any(suspect.normal @ up > 0.95 for up in ups)


def _sureness(thing: Thing | None) -> float:
    return (thing and thing.verdict.membership) or 0.0


def _stand_side_by_side(things: list[Thing]) -> bool:
    ups = np.array([thing.verdict.pose.rotation[1] for thing in things])
    floors = [(thing.elements.points @ ups[0]).min() for thing in things]
    return bool((ups @ ups[0]).min() > 0.95 and np.ptp(floors) < 0.08 * things[0].elements.size)


def _are_near(things: list[Thing], reach: float) -> bool:
    some = [thing.elements for thing in things[:_MOST_JUDGED]]
    return all(any(gap_between(a, b) < reach for b in some if b is not a) for a in some)


def _is_part_of(thing: Thing, group: list[Thing], up: np.ndarray) -> bool:
    """Whether it is just over or under the group, or near it and no whole thing on the floor."""
    own, size = thing.elements, group[0].elements.size
    if norm(own.points.mean(axis=0) - group[0].elements.points.mean(axis=0)) > 1.5 * size:
        return False
    gap = min(gap_between(own, other.elements) for other in group) / size
    points = np.concatenate([other.elements.points for other in group])
    if gap > 2 * _LOOSE:
        return False
    if max(share_within(own.points, points, up), share_within(points, own.points, up)) > 0.5:
        return True
    if own.is_cloud and len(own) < 0.1 * len(group[0].elements):  # Such as the foot of a thin leg.
        return True
    stands = abs((own.points @ up).min() - (points @ up).min()) < 0.08 * size
    return gap < _LOOSE and not stands and not thing.verdict.is_member
