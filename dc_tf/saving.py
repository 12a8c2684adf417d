"""Saves and loads networks as .keras files that carry a format version.

The file is Keras's own archive, with the version in its metadata. It holds settings and numbers,
and loading builds only layers that this package registers, so a file cannot make it run code.
"""

import importlib
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np

from dc_tf import hardware, migrations, outputs
from dc_tf.errors import InputError
from dc_tf.io.archives import ZIP_METHODS

FORMAT_VERSION = 2
MAX_BYTES = 2**31  # Unpacked.

_MOST_COMPRESSED = 2**25  # Bytes. More would hold training up at every save.
_LARGE = 1024  # Numbers in an array.
_VERSION_KEY = "dc_tf_format"
_METADATA, _CONFIG, _WEIGHTS = "metadata.json", "config.json", "model.weights.h5"
# Where each stored class lives today. The module that a file names is never imported.
_HOMES = {
    "DecomposerComposer": "dc_tf.parts.network",
    "WithoutTransformer": "dc_tf.parts.variants",
    "SegmentationTransformer": "dc_tf.parts.variants",
    "SegmentationSTN": "dc_tf.parts.variants",
    "PaperNetwork": "dc_tf.models.paper",
    "PaperWithoutTransformer": "dc_tf.models.paper",
    "ComplementMe": "dc_tf.parts.variants",
    "TreeNetwork": "dc_tf.hierarchy.network",
    "PointLabeller": "dc_tf.labelling.network",
    "PlausibilityClassifier": "dc_tf.evaluation.classifier",
    "RecognitionNetwork": "dc_tf.parts.recogniser",
}
_PLAIN_DATA = ("__tuple__", "DTypePolicy")


def save(network: keras.Model, path: outputs.PathLike, half: bool = False) -> None:
    """Writes the network, whole or not at all. `half` rounds its large arrays to 16 bits."""
    if Path(path).suffix != ".keras":
        raise InputError(f"{path}: a model's name must end in .keras")
    with outputs.whole_file(path) as draft:
        unpacked = draft.with_name("unpacked")
        network.save(unpacked, zipped=False)  # Zipping it, Keras would hold all of it in memory.
        metadata = json.loads((unpacked / _METADATA).read_bytes()) | {_VERSION_KEY: FORMAT_VERSION}
        if hasattr(network, "facts"):
            metadata["facts"] = network.facts()
        if half:
            _halve(unpacked / _WEIGHTS)
        is_small = (unpacked / _WEIGHTS).stat().st_size <= _MOST_COMPRESSED
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(_METADATA, json.dumps(metadata))
            archive.write(unpacked / _CONFIG, _CONFIG)
            archive.write(unpacked / _WEIGHTS, _WEIGHTS, zipfile.ZIP_DEFLATED if is_small else None)


def load(path: outputs.PathLike, precision: str = "auto") -> keras.Model:
    """Reads a network, by default in the precision that suits this machine, whichever it was trained in."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, precision)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (zipfile.BadZipFile, EOFError) as error:
        raise InputError(f"{path}: is not a .keras model, or is damaged or cut short") from error
    except Exception as error:  # Keras and h5py raise every kind for a file that does not fit its classes.
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{path}: cannot be loaded as a model: {cause}") from error


def check_version(found: Any, supported: int) -> None:
    """Refuses a format that this release does not read. The caller names the file."""
    if found is None:
        raise InputError("was not written by dc_tf: it has no format version")
    if found not in range(1, supported + 1):
        raise InputError(
            f"is in format {found!r}, and this release reads up to format {supported}; upgrade dc_tf"
        )


def _halve(path: Path) -> None:
    whole = path.rename(path.with_suffix(".whole"))
    with h5py.File(whole) as old, h5py.File(path, "w") as new:

        def copy(name: str, item: h5py.Group | h5py.Dataset) -> None:
            if isinstance(item, h5py.Group):
                new.create_group(name).attrs.update(item.attrs)
                return
            fits = item.dtype == "float32" and item.size >= _LARGE and np.abs(item).max() < 2**15
            new.create_dataset(name, data=item[()].astype("float16") if fits else item[()]).attrs.update(
                item.attrs
            )

        old.visititems(copy)


def _read(archive: zipfile.ZipFile, precision: str) -> keras.Model:
    if not {_METADATA, _CONFIG, _WEIGHTS} <= set(archive.namelist()):
        raise InputError("is an archive, but not a .keras model")
    if any(entry.compress_type not in ZIP_METHODS for entry in archive.infolist()):
        raise InputError("is not compressed as a .keras model is")
    if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
        raise InputError(f"unpacks to more than the limit of {MAX_BYTES >> 30} GiB")
    check_version(json.loads(archive.read(_METADATA)).get(_VERSION_KEY), FORMAT_VERSION)

    described = json.loads(archive.read(_CONFIG), object_hook=_vetted)
    moves = migrations.upgrade(described)
    _vetted(described)
    described["compile_config"] = None
    described["config"].pop("dtype", None)
    with hardware.precision_scope(precision):
        network = keras.saving.deserialize_keras_object(described, safe_mode=True)
    with tempfile.TemporaryDirectory() as scratch:
        weights = archive.extract(_WEIGHTS, scratch)
        migrations.move_weights(weights, moves)
        network.load_weights(weights)
    return network


def _vetted(entry: dict[str, Any]) -> dict[str, Any]:
    """Checks one JSON object of a model's description, and lets mixed precision follow the machine."""
    kind = entry.get("class_name")
    if kind == "DTypePolicy" and (entry.get("module"), entry.get("registered_name")) != ("keras", None):
        raise InputError("names a dtype policy that is not Keras's own")
    if kind is not None and kind not in _PLAIN_DATA and not _is_our_layer(entry):
        raise InputError(f"holds a {str(kind)[:60]!r}, which is not one of dc_tf's layers")
    policy = entry.get("dtype")
    if isinstance(policy, dict) and policy.get("config") == {"name": "mixed_bfloat16"}:
        del entry["dtype"]
    return entry


def _is_our_layer(entry: dict[str, Any]) -> bool:
    name = str(entry.get("registered_name"))
    if name != f"dc_tf>{entry['class_name']}":
        return False
    if home := _HOMES.get(entry["class_name"]):
        importlib.import_module(home)  # Registers its layers.
    found = keras.saving.get_registered_object(name)
    return isinstance(found, type) and issubclass(found, keras.Layer)
