"""Finds a trained model, by a bundled name or a path, and loads it."""

import filecmp
import functools
import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dc_tf.categories import CATEGORIES
from dc_tf.errors import InputError
from dc_tf.geometry.judges import Judge
from dc_tf.io.archives import ZIP_METHODS
from dc_tf.models import graph_cache, onnx_graphs, recognising
from dc_tf.models.onnx_graphs import Facts
from dc_tf.models.part_model import PartModel

if TYPE_CHECKING:
    from dc_tf.hierarchy.model import TreeModel

_MOST_HELD = 2**28  # Bytes of a model's file that are kept until its network is needed.


def load(model: str | os.PathLike[str] = "chair", precision: str = "auto") -> Any:
    """Loads a bundled model by name, a run's folder or a .keras file: a PartModel or a TreeModel.

    Unless a precision is named, a model of parts or photographs imports TensorFlow only when it must.
    """
    path = _locate(model)
    # A program that has TensorFlow and its own models has nothing to gain from exporting each of them.
    wants_graphs = precision == "auto" and ("tensorflow" not in sys.modules or path in bundled().values())
    if _is_one_of_sixteen(path):
        with zipfile.ZipFile(path) as archive:
            facts = Facts.of(json.loads(archive.read("metadata.json"))["facts"])
        return PartModel(functools.partial(_network_in, path.read_bytes(), path, precision), facts, {}, True)
    if wants_graphs and _is_small_model(path, b'"part_names"'):
        data = path.read_bytes()  # Training may replace the file before the network is needed.
        place = graph_cache.place_of(data)
        if (entry := graph_cache.read(place)) is None:
            network = _part_network(path, _network_in(data, path, "float32"))
            entry = network.facts(), onnx_graphs.export(network)
            graph_cache.write(place, *entry)
        return PartModel(functools.partial(_network_in, data, path, precision), Facts.of(entry[0]), entry[1])
    if wants_graphs and _is_small_model(path, b'"networks": "photo"'):
        return _photo_model(path)

    from dc_tf import saving

    network = saving.load(path, precision)
    if type(network).__name__ == "TreeNetwork":
        from dc_tf.hierarchy.model import TreeModel

        return TreeModel(network, functools.partial(_judge_of, network.categories))
    return PartModel(lambda: network, Facts.of(_part_network(path, network).facts()))


def bundled() -> dict[str, Path]:
    """The bundled models' files, by name."""
    return {file.stem: file for file in sorted((Path(__file__).parents[1] / "pretrained").glob("*.keras"))}


@functools.cache
def for_category(category: str) -> PartModel:
    """The bundled model of one of the sixteen categories, loaded once."""
    return part_model(category)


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


def _is_one_of_sixteen(path: Path) -> bool:
    """Whether a file is the bundled model of one of the benchmark's categories, or a copy of it."""
    return any(name in CATEGORIES and filecmp.cmp(path, file, False) for name, file in bundled().items())


def _is_small_model(path: Path, mark: bytes) -> bool:
    """Whether a file has that mark among its settings, and can be held in memory."""
    try:
        with (
            zipfile.ZipFile(path if path.is_file() else "") as archive,
            archive.open("config.json") as config,
        ):
            is_plain = archive.getinfo("config.json").compress_type in ZIP_METHODS
            return is_plain and mark in config.read(2**20) and path.stat().st_size <= _MOST_HELD
    except Exception:  # `saving.load` says what is wrong with it.
        return False


def _photo_model(path: Path) -> "TreeModel":
    from dc_tf.hierarchy.model import TreeModel

    data = path.read_bytes()
    place = graph_cache.place_of(data)
    if (entry := graph_cache.read(place)) is None:
        from dc_tf.hierarchy import answers

        network = _network_in(data, path, "float32")
        graphs = {
            name: onnx_graphs.converted(functools.partial(answers.BY_NAME[name], network), example)
            for name, example in answers.examples(network).items()
        }
        entry = answers.facts(network), {name: graph for name, graph in graphs.items() if graph}
        graph_cache.write(place, *entry)
    judge = functools.partial(_judge_of, entry[0]["categories"])
    return TreeModel(functools.partial(_network_in, data, path, "auto"), judge, entry)


def _network_in(data: bytes, path: Path, precision: str) -> Any:
    from dc_tf import saving

    with tempfile.TemporaryDirectory() as scratch:
        (copy := Path(scratch, "model.keras")).write_bytes(data)
        try:
            return saving.load(copy, precision)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from error


def _part_network(path: Path, network: Any) -> Any:
    from dc_tf.parts.interface import PartNetwork

    if not isinstance(network, PartNetwork):
        raise InputError(f"{path}: is a {type(network).__name__}, not a Decomposer-Composer or a tree model")
    return network


def _judge_of(categories: tuple[str, ...]) -> Judge | None:
    """A tree model has no pose finder. One of a user's own category keeps to the files' axes."""
    known = [category for category in categories if category in CATEGORIES]
    if len(known) > 1:
        return recognising.judge_for()
    return recognising.judge_for(known[0]) if known else None


def _locate(model: str | os.PathLike[str]) -> Path:
    path = bundled().get(model, Path(model)) if isinstance(model, str) else Path(model)
    path = path.expanduser()
    if path.is_dir():
        saved = [file for name in ("model.keras", "best.keras") if (file := path / name).exists()]
        if not saved:
            raise InputError(f"{path}: holds no model; a run saves its first after its first validation")
        return saved[0]
    if not path.exists():
        raise InputError(f"{model}: no such file, folder or bundled model ({', '.join(bundled())})")
    return path
