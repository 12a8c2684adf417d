"""What a Decomposer and a Composer must agree on."""

import dataclasses
from typing import Any

import keras

from dc_tf.errors import InputError

MAX_PARTS = 64


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The sizes of a Decomposer-Composer. `Config` describes those that are settings."""

    parts: int = 4
    resolution: int = 32
    networks: str = "fast"
    width: int = 48
    code_channels: int = 16
    anchor: int = 0  # The part that the others attach to, counted from 0.
    learned_projections: bool = True
    slim: bool = False

    def __post_init__(self) -> None:
        if self.networks not in ("fast", "paper"):
            raise InputError(f"networks must be 'fast' or 'paper', not {self.networks!r}")
        if not 1 <= self.parts <= MAX_PARTS:
            raise InputError(f"a model has from 1 to {MAX_PARTS} parts, not {self.parts}")
        if not 0 <= self.anchor < self.parts:
            raise InputError(f"the anchor must be one of the {self.parts} parts, not {self.anchor}")
        if self.resolution not in (16, 32, 64):
            raise InputError(f"the resolution must be 16, 32 or 64, not {self.resolution}")

    @property
    def fast(self) -> bool:
        return self.networks == "fast"


class ArchitectureModel(keras.Model):
    """A model whose constructor takes the fields of `Architecture` by name."""

    def __init__(self, **kwargs: Any) -> None:
        fields = {field.name for field in dataclasses.fields(Architecture)}
        super().__init__(**{key: value for key, value in kwargs.items() if key not in fields})
        self.autocast = False  # Codes hold positions, which bfloat16 would round.
        self.architecture = Architecture(**{key: value for key, value in kwargs.items() if key in fields})

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, **dataclasses.asdict(self.architecture)}
