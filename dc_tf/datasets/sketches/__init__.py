"""Rough procedural things, as triangles in the project's frame, for the recogniser to learn from.

The benchmark has hardly a stool and nothing from outside its categories. Some tables, lamps and mugs are
drawn too, so that being drawn like this says nothing about what a thing is.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from dc_tf.datasets.sketches import members, strangers
from dc_tf.datasets.sketches.forms import Rng, Solids

# Each category's sketchers, with their shares of the sketches.
SKETCHERS: Mapping[str | None, Mapping[Callable[[Rng], Solids], int]] = {
    "chair": {
        members.stool: 10,
        members.soft_stool: 16,
        members.bench: 7,
        members.chair: 10,
        members.folding_chair: 2,
        members.sofa: 5,
        members.lounger: 4,
    },
    # A side table or a coffee table can have just the shape of a seat.
    "table": {members.table: 12, partial(members.stool, backed=0): 2, partial(members.bench, backed=0): 1},
    "lamp": {members.lamp: 11},
    "mug": {members.mug: 3},
    None: {
        strangers.vessel: 20,
        strangers.creature: 13,
        strangers.plant: 8,
        strangers.bouquet: 4,
        strangers.cabinet: 8,
        strangers.counter: 6,
        strangers.bed: 4,
        strangers.tall_bed: 4,
        strangers.basin: 6,
        strangers.screen: 5,
        strangers.grille: 5,
        strangers.stairs: 2,
        strangers.tool: 4,
        strangers.post: 3,
        strangers.cart: 2,
        strangers.house: 2,
        strangers.lump: 8,
        strangers.heap: 20,
    },
}
_CHOICES = [(sketcher, category) for category, some in SKETCHERS.items() for sketcher in some]
_SHARES = np.array([share for some in SKETCHERS.values() for share in some.values()])


def sketch(rng: Rng) -> tuple[np.ndarray, str | None]:
    """The triangles [F, 3, 3] of a random thing, and its category."""
    sketcher, category = _CHOICES[rng.choice(len(_CHOICES), p=_SHARES / _SHARES.sum())]
    return np.concatenate(sketcher(rng)), category
