"""Finds a trained model, by a bundled name or a path, and loads it."""

import importlib.resources
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dc_tf import saving
from dc_tf.errors import InputError
from dc_tf.models.part_model import PartModel
from dc_tf.parts.interface import PartNetwork

if TYPE_CHECKING:
    from dc_tf.hierarchy.model import TreeModel


def load(model: str | os.PathLike[str] = "chair", precision: str = "auto") -> Any:
    """Loads a bundled model by name, a run's folder or a .keras file: a PartModel or a TreeModel."""
    path = _locate(model)
    network = saving.load(path, precision)
    kind = type(network).__name__
    if kind == "TreeNetwork":
        from dc_tf.hierarchy.model import TreeModel

        return TreeModel(network)
    if not isinstance(network, PartNetwork):
        raise InputError(f"{path}: is a {kind}, not a Decomposer-Composer or a tree model")
    return PartModel(network)


def part_model(model: str | os.PathLike[str]) -> PartModel:
    """`load`, for what needs a model of named parts."""
    loaded = load(model)
    if not isinstance(loaded, PartModel):
        raise InputError(f"{model}: is a tree model, for dc-tf abstract, and not a Decomposer-Composer")
    return loaded


def tree_model(model: str | os.PathLike[str]) -> "TreeModel":
    """`load`, for what needs a tree model."""
    loaded = load(model)
    if isinstance(loaded, PartModel):
        raise InputError(f"{model}: is not a tree model; train one with --config tree-fast")
    return loaded


def _locate(model: str | os.PathLike[str]) -> Path:
    bundled = {
        Path(file.name).stem: Path(str(file))
        for file in importlib.resources.files("dc_tf.pretrained").iterdir()
        if file.name.endswith(".keras")
    }
    path = bundled.get(model, Path(model)) if isinstance(model, str) else Path(model)
    path = path.expanduser()
    if path.is_dir():
        saved = [file for name in ("model.keras", "best.keras") if (file := path / name).exists()]
        if not saved:
            raise InputError(f"{path}: holds no model; a run saves its first after its first validation")
        return saved[0]
    if not path.exists():
        raise InputError(f"{model}: no such file, folder or bundled model ({', '.join(sorted(bundled))})")
    return path
