"""The bundled recogniser, and what besides a shape speaks for its category."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from dc_tf.categories import CATEGORIES
from dc_tf.geometry.judges import Judge, Recogniser
from dc_tf.models import shared

# In logits. A stool and a side table, or a bench and a coffee table, can have the very same shape.
_MODEL, _PART, _FILE_NAME = 4.0, 5.0, 7.0
_OTHER_WORDS = {
    "airplane": "aeroplane aircraft jet",
    "bag": "briefcase handbag suitcase",
    "chair": "armchair barstool bench couch footstool ottoman sofa stool",
    "earphone": "headphone headset",
    "lamp": "chandelier",
    "motorbike": "motorcycle",
    "pistol": "handgun revolver",
    "rocket": "missile",
    "table": "desk",
}
_MEANINGS = {word: name for name in CATEGORIES for word in (name, *_OTHER_WORDS.get(name, "").split())}


def judge_for(category: str | None = None, parts: Sequence[str] = ()) -> Recogniser:
    """The recogniser, given a model's category or the parts that the user has named."""
    named = {part.strip().casefold() for part in parts}
    owners = [name for name, kind in CATEGORIES.items() if named and named <= set(kind.part_names)]
    return Recogniser(logits).given([category] if category else [], _MODEL).given(owners, _PART)


def for_file(judge: Judge | None, name: str) -> Judge | None:
    """A recogniser also heeds the last category in a file's name: `table_lamp.obj` is likely a lamp."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", PurePath(name).stem)
    meant = [_MEANINGS[key] for word in words if (key := word.lower().removesuffix("s")) in _MEANINGS]
    return judge.given(meant[-1:], _FILE_NAME, narrows=False) if isinstance(judge, Recogniser) else judge


def logits(voxels: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return shared.graph("recogniser")(voxels=voxels, sides=sides)["logits"]
