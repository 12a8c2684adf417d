"""PartNet's folders (Mo et al. 2019): numbered meshes in `objs`, named by a tree of parts."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dc_tf.errors import InputError
from dc_tf.io.part_names import words_of

_TREES = ("result_after_merging.json", "result.json")  # The first is PartNet's final labelling.


def tree_file(folder: Path) -> Path | None:
    """The tree of a shape's folder, if that is one of PartNet's."""
    trees = (folder / name for name in _TREES if (folder / "objs").is_dir())
    return next(filter(Path.is_file, trees), None)


def part_files(tree: Path) -> dict[Path, tuple[str, ...]]:
    """Each mesh, with its names from the outermost."""

    def walk(node: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[Path, tuple[str, ...]]]:
        names = (*above, str(node["name"]))
        for name in node.get("objs", ()):
            yield tree.parent / "objs" / f"{Path(name).name}.obj", names
        for child in node.get("children", ()):
            yield from walk(child, names)

    try:
        return dict(walk(json.loads(tree.read_bytes())[0], ()))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{tree}: not PartNet's tree of parts") from error


def category_of(folder: Path) -> str | None:
    """What a shape's `meta.json` says that it is: `StorageFurniture` gives `storage_furniture`."""
    try:
        return "_".join(words_of(json.loads((folder / "meta.json").read_bytes())["model_cat"])) or None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
