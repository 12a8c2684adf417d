"""Reads and checks a run's settings, for any model's config dataclass. It needs no TensorFlow.

A config file is a short TOML list of what differs from a preset:

    preset = "paper"
    cycle_steps = 0
"""

import dataclasses
import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from dc_tf.config import Settings
from dc_tf.errors import InputError

MAX_FILE_BYTES = 2**16
MAX_NUMBER = 10**8  # It bounds a stage's table of learning rates.

AnySettings = TypeVar("AnySettings", bound=Settings)

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_CHOICES = {
    "mirror": ("auto", "always", "never"),
    "optimiser": ("adamw", "muon"),
    "precision": ("auto", "float32", "mixed_bfloat16"),
    "schedule": ("cosine", "staircase"),
}
_ANY_CASE = {*_CHOICES, "networks", "variant", "optional_parts"}  # Other text may be a path.
_LIMITS = {  # Both ends are allowed. Any other number is from 0 to MAX_NUMBER.
    "batch_size": (1, 4096),
    "decay_rate": (0.01, 1),
    "decay_steps": (1, MAX_NUMBER),
    "learning_rate": (1e-9, 1),
    "seed": (0, 2**32 - 1),
    "validate_every": (1, MAX_NUMBER),
}


def check(config: Settings) -> None:
    """Refuses values that are out of range. A config may add checks of its own in `__post_init__`."""
    for name, value in dataclasses.asdict(config).items():
        _check_range(name, value)


def of_the_loop(config: Any) -> Settings:
    """What the loop reads of a model's config, with the default of each setting that this lacks."""
    names = {field.name for field in dataclasses.fields(Settings)}
    return Settings(**{name: value for name, value in dataclasses.asdict(config).items() if name in names})


def override(config: AnySettings, changes: Mapping[str, Any]) -> AnySettings:
    """The config with those settings changed. Unknown names, wrong types and wrong values are refused."""
    defaults = {field.name: field.default for field in dataclasses.fields(config)}
    typed = {}
    for name, value in changes.items():
        if name not in defaults:
            close = difflib.get_close_matches(name, defaults, n=1)
            raise InputError(
                f"there is no setting {name!r}" + (f"; did you mean {close[0]}?" if close else "")
            )
        typed[name] = _as_kind(name, value, type(defaults[name]))
        _check_range(name, typed[name])
    return dataclasses.replace(config, **typed)


def read(name_or_path: str, presets: Mapping[str, AnySettings]) -> AnySettings:
    """A preset by name, or a TOML file of changes to the preset it names (the first, if it names none)."""
    if name_or_path.lower() in presets:
        return presets[name_or_path.lower()]
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: is neither a preset ({', '.join(presets)}) nor a file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: is larger than a config file may be ({MAX_FILE_BYTES >> 10} KiB)")
    try:
        changes = _plain_names(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        if not changes:
            raise InputError("is empty: it names no preset and no setting")
        preset = str(changes.pop("preset", next(iter(presets)))).lower()
        if preset not in presets:
            raise InputError(f"preset must be {' or '.join(presets)}, not {preset!r}")
        return override(presets[preset], changes)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path}: is not TOML, such as seed = 1 or schedule = "cosine": {error}') from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _plain_names(table: Mapping[str, Any]) -> dict[str, Any]:
    """Lets Batch-Size stand for batch_size."""
    plain = {}
    for written, value in table.items():
        name = written.lower().replace("-", "_")
        if name in plain:
            raise InputError(f"{name} is set twice")
        plain[name] = value
    return plain


def _as_kind(name: str, value: Any, kind: type) -> Any:
    if kind is float and type(value) is int:
        return float(value)
    if kind is int and type(value) is float and value.is_integer():
        return int(value)
    if type(value) is not kind:
        raise InputError(f"{name} must be {_KINDS[kind]}, not {value!r}")
    return str(value).lower() if name in _ANY_CASE else value


def _check_range(name: str, value: Any) -> None:
    low, high = _LIMITS.get(name, (0, MAX_NUMBER))
    if isinstance(value, int | float) and not low <= value <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise InputError(f"{name} must be {' or '.join(_CHOICES[name])}, not {value!r}")
