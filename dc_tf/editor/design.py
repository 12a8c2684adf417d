"""The shape being built: where each part comes from, and how it was moved by hand."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import Decomposition, decode
from dc_tf.editing.inventing import decode_redrawn, paint_to_match
from dc_tf.editing.mixing import codes_of, mix
from dc_tf.errors import InputError

Vector = tuple[float, ...]


@dataclasses.dataclass(frozen=True)
class Pick:
    """One part's source. None stands for no part, and a shape may lack the part too."""

    donor: Decomposition | None  # What gives the part now. In a blend, the model drew it.
    start: Decomposition | None = None  # A blend lies `share` of the way from `start` to `end`.
    end: Decomposition | None = None
    share: float = 0.0


@dataclasses.dataclass(frozen=True)
class Nudge:
    """The arguments of `Assembly.moved`."""

    shift: Vector = (0.0, 0.0, 0.0)
    scale: Vector = (1.0, 1.0, 1.0)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What the model fits together. It is apart from the nudges so that dragging a part refits nothing."""

    like: Decomposition  # The result is saved in its coordinates.
    picks: Mapping[str, Pick]
    geometry: str = "original"

    @property
    def choice(self) -> dict[str, Decomposition]:
        donors = {name: pick.donor for name, pick in self.picks.items()}
        return {name: donor for name, donor in donors.items() if donor and name in donor.parts}

    @functools.cached_property
    def fitted(self) -> Assembly:
        if not self.choice:
            raise InputError("that would leave no part")
        return mix(self.choice, self.geometry, self.like)


@dataclasses.dataclass(frozen=True)
class Design:
    """It never changes. Each edit acts on the named parts and returns a new one."""

    recipe: Recipe
    nudges: Mapping[str, Nudge] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, shape: Decomposition, geometry: str = "original") -> "Design":
        return cls(Recipe(shape, dict.fromkeys(shape.part_names, Pick(shape)), geometry))

    @functools.cached_property
    def shape(self) -> Assembly:
        """What is shown and downloaded."""
        shape = self.recipe.fitted
        for name, nudge in self.nudges.items():
            if name in shape.parts:
                shape = shape.moved(name, nudge.shift, nudge.scale)
        return shape

    def using(self, names: Sequence[str], donor: Decomposition | None) -> "Design":
        """The parts come from the donor, or are removed. Taking all of them starts again from it."""
        if donor is not None and len(names) == len(donor.part_names):
            return Design.of(donor, self.recipe.geometry)
        if donor is not None and not any(name in donor.parts for name in names):
            raise InputError(f"{donor.name} has no {' or '.join(names)}")
        return self._with(dict.fromkeys(names, Pick(donor)))

    def redrawn(self, names: Sequence[str], seed: int) -> "Design":
        """One part drawn from the prior to suit the others, or all of them."""
        like = self.recipe.like
        if len(names) == 1:
            drawn = decode_redrawn(codes_of(self.recipe.choice, like), names[0], 1, seed, like)[0]
        else:
            drawn = decode(like.model, like.model.sample(1, seed), like)[0]
        return self._with(dict.fromkeys(names, Pick(self._painted(drawn, names))))

    def blended(self, names: Sequence[str], end: Decomposition, share: float) -> "Design":
        """The parts `share` of the way to those of `end`. At 0 and 1 they are their sources' own geometry."""
        like, picks = self.recipe.like, self.recipe.picks
        starts = {name: picks[name].start if picks[name].end else picks[name].donor for name in names}
        if share <= 0:
            return self._with({name: Pick(start) for name, start in starts.items()}, keep_nudges=True)
        donor = end
        if share < 1:
            others = {name: shape for name, shape in self.recipe.choice.items() if name not in names}
            first = {name: start for name, start in starts.items() if start and name in start.parts}
            last = {name: end for name in names if name in end.parts}
            a, b = codes_of(others | first, like), codes_of(others | last, like)
            donor = self._painted(decode(like.model, (a + share * (b - a))[None], like, names)[0], names)
        blends = {name: Pick(donor, start, end, share) for name, start in starts.items()}
        return self._with(blends, keep_nudges=True)

    def nudged(self, name: str, nudge: Nudge) -> "Design":
        if name not in self.recipe.fitted.parts:
            raise InputError(f"there is no {name} to move")
        nudges = {**self.nudges, name: nudge}
        return Design(self.recipe, {name: nudge for name, nudge in nudges.items() if nudge != Nudge()})

    def as_geometry(self, geometry: str) -> "Design":
        return Design(dataclasses.replace(self.recipe, geometry=geometry), self.nudges)

    def _with(self, picks: Mapping[str, Pick], keep_nudges: bool = False) -> "Design":
        nudges = {name: nudge for name, nudge in self.nudges.items() if keep_nudges or name not in picks}
        return Design(dataclasses.replace(self.recipe, picks={**self.recipe.picks, **picks}), nudges)

    def _painted(self, drawn: Decomposition, names: Sequence[str]) -> Decomposition:
        """A drawn shape in the colour of what it replaces, or else of the rest."""
        choice, drawn.name = self.recipe.choice, "drawn"
        replaced = [name for name in names if name in choice] or choice
        paint_to_match([drawn], [patch for name in replaced for patch in choice[name].parts[name]])
        return drawn
