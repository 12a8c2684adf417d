"""What a Decomposer and a Composer must agree on."""

import dataclasses
from typing import Any

from dc_tf.errors import InputError
from dc_tf.kernels.building import BuiltModel
from dc_tf.kernels.volumes import check_sizes
from dc_tf.parts import layout
from dc_tf.parts.fast_networks import CODE_CELLS, narrowed


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The sizes of a Decomposer-Composer. `Config` describes those that are settings."""

    parts: int = 4
    resolution: int = 32
    width: int = 48
    code_channels: int = 16
    anchor: int = 0  # The part that the others attach to, counted from 0.
    learned_projections: bool = True
    slim: bool = False
    segmenter_width: int = 0
    tidy: bool = False
    dense_codec: bool = False
    fillets: bool = False

    @property
    def grid(self) -> tuple[int, ...]:
        return (self.resolution,) * 3

    @property
    def segmenter_channels(self) -> int:
        return self.segmenter_width or narrowed(self.width, self.slim)

    @property
    def code_size(self) -> int:
        return self.parts * (CODE_CELLS * self.code_channels + layout.SIZE)

    def __post_init__(self) -> None:
        check_sizes(self.parts, self.resolution)
        if not 0 <= self.anchor < self.parts:
            raise InputError(f"the anchor must be one of the {self.parts} parts, not {self.anchor}")


class ArchitectureModel(BuiltModel):
    """A model whose constructor takes the fields of `Architecture` by name."""

    def __init__(self, **kwargs: Any) -> None:
        fields = {field.name for field in dataclasses.fields(Architecture)}
        super().__init__(**{key: value for key, value in kwargs.items() if key not in fields})
        self.autocast = False  # Codes hold positions, which bfloat16 would round.
        self.architecture = Architecture(**{key: value for key, value in kwargs.items() if key in fields})

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | dataclasses.asdict(self.architecture)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "ArchitectureModel":
        return cls(
            **{key: value for key, value in config.items() if (key, value) != ("networks", "fast")}
        )  # Format 1.
