"""The 16 categories of ShapeNet-part."""

from typing import NamedTuple


class Category(NamedTuple):
    synset: str  # Its WordNet number, which names its folder.
    first_label: int  # The `_normal` layout numbers the parts from 0 to 49 across categories.
    part_names: tuple[str, ...]  # The files hold numbers alone. These are the names in common use.


CATEGORIES = {
    "airplane": Category("02691156", 0, ("body", "wing", "tail", "engine")),
    "bag": Category("02773838", 4, ("handle", "body")),
    "cap": Category("02954340", 6, ("crown", "peak")),
    "car": Category("02958343", 8, ("roof", "hood", "wheel", "body")),
    "chair": Category("03001627", 12, ("back", "seat", "leg", "arm")),
    "earphone": Category("03261776", 16, ("earcup", "headband", "wire")),
    "guitar": Category("03467517", 19, ("head", "neck", "body")),
    "knife": Category("03624134", 22, ("blade", "handle")),
    "lamp": Category("03636649", 24, ("base", "shade", "canopy", "stem")),
    "laptop": Category("03642806", 28, ("keyboard", "screen")),
    "motorbike": Category("03790512", 30, ("tank", "seat", "wheel", "handlebar", "light", "frame")),
    "mug": Category("03797390", 36, ("handle", "body")),
    "pistol": Category("03948459", 38, ("barrel", "handle", "trigger")),
    "rocket": Category("04099429", 41, ("body", "fin", "nose")),
    "skateboard": Category("04225987", 44, ("wheel", "deck", "truck")),
    "table": Category("04379243", 47, ("top", "leg", "drawer")),
}
