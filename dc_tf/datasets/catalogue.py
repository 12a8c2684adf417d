"""The names of data sets, and where the prepared ones lie."""

import json
import re
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from dc_tf.datasets.part_folder import PartFolder
from dc_tf.datasets.shapenet_part_vox import ShapenetPartVox
from dc_tf.errors import InputError
from dc_tf.outputs import PathLike


def data_folder(data_dir: PathLike | None) -> Path:
    """The folder given, or else TFDS's: $TFDS_DATA_DIR or ~/tensorflow_datasets."""
    if "://" in str(data_dir):
        raise InputError(f"{data_dir}: the data folder must be a local or mounted path")
    return Path(data_dir or tfds.core.constants.get_default_data_dir()).expanduser().absolute()


def prepared(data_dir: PathLike | None) -> dict[str, Path]:
    """The newest version's folder of each prepared data set, by full name, such as `part_folder/lamp`."""
    folders = [
        info.parent
        for builder in (ShapenetPartVox, PartFolder)
        for info in data_folder(data_dir).glob(f"{builder.name}/*/*/dataset_info.json")
        if re.fullmatch(r"\d+\.\d+\.\d+", info.parent.name)
    ]
    folders.sort(key=lambda folder: tfds.core.Version(folder.name))
    return dict(
        sorted({f"{folder.parents[1].name}/{folder.parent.name}": folder for folder in folders}.items())
    )


def own_metadata(config_name: str, data_dir: PathLike | None) -> dict[str, Any]:
    """What the user's data set of this name was last prepared from. It is empty if there is none to read."""
    try:
        return json.loads(
            (prepared(data_dir)[f"{PartFolder.name}/{config_name}"] / "metadata.json").read_bytes()
        )
    except (KeyError, ValueError, FileNotFoundError):
        return {}


def matches(name: str, full_names: list[str]) -> list[str]:
    """The full names that a name may stand for. `shapenet_part_vox` alone is the armchairs."""
    name = name.strip().lower()
    name = "armchair" if name == ShapenetPartVox.name else name
    return [full for full in full_names if name in (full, full.partition("/")[2])]


def category_name(text: str, flag: str = "--category") -> str:
    """A name that TFDS and every file system accept: `My Lamps` becomes `my_lamps`."""
    name = "_".join(re.findall(r"[a-z0-9]+", text.lower()))
    if not name or len(name) > 64 or name == "generated":
        raise InputError(
            f"{text!r} cannot name a category: pass {flag} with up to 64 letters a to z or digits"
        )
    return name
