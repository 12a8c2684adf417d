"""A stable split of a user's shapes."""

import hashlib
from collections.abc import Hashable, Mapping

from dc_tf.datasets.shapes import SPLITS

SHARE = 0.1  # For validation, and for test.


def split_shapes(
    given: Mapping[str, str | None], families: Mapping[str, Hashable], many: int = 50
) -> dict[str, str]:
    """The split of each shape id.

    A shape's split follows from a hash of its id, so adding shapes moves none, except where a small folder
    needs a few more or fewer held out. A family of copies stays together, and is held out if any of it is.

    Args:
      given: the split that the user chose, or None. Only the splits that they left out are drawn.
      families: what copies of a shape share, as from `copies.families`.
      many: with fewer shapes, chance may not take more than its share away from training.
    """
    groups: dict[Hashable, list[str]] = {}
    for shape_id in sorted(given):
        groups.setdefault(families[shape_id], []).append(shape_id)
    copies = {ids[0]: ids for ids in groups.values()}
    splits = {key: max((given[i] or "train" for i in ids), key=SPLITS.index) for key, ids in copies.items()}

    free = sorted((key for key, split in splits.items() if split == "train"), key=_place)
    fewest = 2 if len(free) >= 10 else 1
    most = len(free) // 4 if len(free) >= many else max(fewest, len(free) // 10)
    for split, ranked, end in (("test", free, 0), ("validation", free[::-1], 1)):
        if split not in splits.values():
            count = sum(abs(_place(key) - end) < SHARE for key in free)
            splits |= dict.fromkeys(ranked[: min(max(count, fewest), most)], split)
    return {shape_id: splits[key] for key, ids in copies.items() for shape_id in ids}


def _place(shape_id: str) -> float:
    """A number in [0, 1) that is the same on every machine."""
    return int.from_bytes(hashlib.sha256(shape_id.encode()).digest()[:6]) / 2**48
