"""What `prepare` understood, in figures and as a picture."""

import collections
import dataclasses
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

from dc_tf.datasets.shapes import SPLITS
from dc_tf.datasets.stored import read_split
from dc_tf.render.drawing import save_png, sheet

SHEET, SKIPPED = "sheet.png", "skipped.log"
_COLUMNS, _ROWS = 8, 4


@dataclasses.dataclass(frozen=True)
class Summary:
    """One prepared data set."""

    name: str  # In full, such as "part_folder/lamp".
    folder: Path  # It holds SHEET, and SKIPPED if any shape was.
    splits: dict[str, int]  # How many shapes each has.
    parts: dict[str, int]  # How many shapes have each.
    poses: dict[str, int]  # How many of a user's files have each.
    skipped: dict[str, str]  # The reason, by shape id.
    from_points_alone: int | None  # None unless ShapeNet's geometry was offered.
    places: dict[str, int]  # How many of a user's shapes had their labels in each place.
    copies: int  # How many of them are near-copies of another.

    def _repr_png_(self) -> bytes:
        return (self.folder / SHEET).read_bytes()


def summarise(builder: tfds.core.DatasetBuilder, folder: Path) -> Summary:
    """Reads a new data set back, and writes its sheet and its list of skipped shapes beside it.

    `folder` is where it is about to move to.
    """
    metadata = builder.info.metadata
    part_names, poses = metadata["part_names"], metadata.get("poses", {})
    rows = _rows(metadata.get("agreement", {}))
    wanted = {key for row in rows.values() for key in row}
    shown: dict[str, np.ndarray] = {}
    users, splits = np.zeros(len(part_names), int), dict.fromkeys(SPLITS, 0)
    for split in SPLITS:
        for key, labels in read_split(builder, split):
            splits[split] += 1
            users += np.bincount(labels[labels > 0], minlength=len(part_names) + 1)[1:] > 0
            if key in wanted or (not wanted and len(shown) < _COLUMNS * _ROWS):
                shown[key] = labels.copy()

    lines = [
        (title if start == 0 else "", keys[start : start + _COLUMNS])
        for title, keys in (rows or {"": list(shown)}).items()
        for start in range(0, len(keys), _COLUMNS)
    ]
    picture = sheet(
        [[shown[key] for key in keys] for _, keys in lines],
        row_titles=[title for title, _ in lines],
        part_names=part_names,
        captions=[[_caption(key, poses.get(key)) for key in keys] for _, keys in lines],
        size=176,
    )
    save_png(picture, Path(builder.data_dir, SHEET))
    if skipped := metadata["skipped"]:
        log = "".join(f"{key}: {reason}\n" for key, reason in skipped.items())
        Path(builder.data_dir, SKIPPED).write_text(log, encoding="utf-8", errors="backslashreplace")
    pose_counts = collections.Counter(f"up {up}, front {front}" for up, front in poses.values())
    alone = metadata.get("from_points_alone")
    return Summary(
        name=f"{builder.name}/{builder.builder_config.name}",
        folder=folder,
        splits=splits,
        parts=dict(zip(part_names, users.tolist(), strict=True)),
        poses=dict(pose_counts.most_common()),
        skipped=skipped,
        from_points_alone=None if alone is None else len(set(alone) - set(skipped)),
        places=metadata.get("places", {}),
        copies=metadata.get("copies", 0),
    )


def _rows(agreement: dict[str, float]) -> dict[str, list[str]]:
    """The first shapes by name, then those most likely to be wrongly labelled or turned."""
    keys = list(agreement)
    first, rest = keys[: _COLUMNS * _ROWS], keys[_COLUMNS * _ROWS :]
    rows = {"first": first, "least\ntypical": sorted(rest, key=agreement.__getitem__)[:_COLUMNS]}
    return rows if rest else {"": first} if first else {}


def _caption(shape_id: str, pose: list[str] | None) -> str:
    return f"{shape_id}\nup {pose[0]}, front {pose[1]}" if pose else shape_id
