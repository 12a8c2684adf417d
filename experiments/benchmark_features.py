"""Times each feature by each way to it, on a small input and on a large one, and prints a Markdown table.

    python experiments/benchmark_features.py                 every row but `folder`, in about three minutes
    python experiments/benchmark_features.py fbx mix-command the rows whose names start so
    python experiments/benchmark_features.py folder          1,000 meshes, in a few minutes more

A command is timed from its start to its exit. The other ways are timed on a second call, with the models
loaded, and the editor on its server, with nothing foreseen. Memory is the peak of the largest process.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmark import Figures, describe_machine, run

CALLS, INPUTS = (Path(__file__).resolve().with_name(f"benchmark_{name}.py") for name in ("calls", "inputs"))
SIZES = {
    "triangles": {"small": 20_000, "large": 200_000},
    "megapixels": {"small": 1, "large": 100},
    "labelled meshes": {"small": 10, "large": 200},
    "grids": {"small": 1, "large": 320},
    "meshes": {"small": 100, "large": 1000},
}
_WRITERS = dict(zip(SIZES, ("meshes", "photograph", "labelled", "grids", "folder"), strict=True))
_FIRST_USES = {"triangles": "a.obj", "megapixels": "photo.jpg"}  # They export the graphs, once on a machine.


class Feature(NamedTuple):
    """Each way is a command, or a function of benchmark_calls.py and its arguments."""

    title: str
    unit: str
    ways: dict[str, str]


def _opening(title: str, function: str, name: str, unit: str = "triangles") -> Feature:
    command = f"dc-tf decompose {name} --out parts"
    return Feature(
        title, unit, {"Python": f"{function} {name}", "command": command, "editor": f"drop {name}"}
    )


_SWAP = "dc-tf swap a.obj b.obj --part leg"
FEATURES = {
    "category": _opening("Finding the category", "recognise", "a.obj"),
    "rotation": _opening("Rotation search", "recognise", "tilted.ply"),
    "draco": _opening("Draco", "read", "draco.gltf"),
    "fbx": _opening("FBX", "read", "a.fbx"),
    "fitting": Feature("Fitting", "triangles", {"Python": "fit", "editor": "take"}),
    "swap": Feature(
        "A swap, file to file", "triangles", {"Python": "swap", "command": f"{_SWAP} --out new.glb"}
    ),
    "mix": Feature(
        "A mix of three", "triangles", {"command": "dc-tf mix back=a.obj seat=b.obj leg=c.obj --out new.glb"}
    ),
    "union": Feature(
        "Exact union",
        "triangles",
        {"Python": "union", "command": f"{_SWAP} --solid --out new.stl", "editor": "download"},
    ),
    "grids": Feature("A swap of grids", "grids", {"SavedModel": "served"}),
    "photograph": _opening("A photograph", "take_apart", "photo.jpg", "megapixels"),
    "prepare": Feature(
        "`prepare`",
        "labelled meshes",
        {"Python": "prepare", "command": "dc-tf prepare --source labelled --data_dir data"},
    ),
    "folder": Feature("`decompose` of a folder", "meshes", {"command": "dc-tf decompose folder --out many"}),
}
ROWS = {f"{name}-{way.lower()}": (feature, way) for name, feature in FEATURES.items() for way in feature.ways}


def measure(feature: Feature, way: str, folder: Path) -> Figures:
    """By size."""
    work = feature.ways[way]
    for size in ("small", "large"):
        if not (mark := folder / f"{size} {feature.unit}").exists():
            run(f"{_WRITERS[feature.unit]} {size}", folder, script=INPUTS)
            mark.touch()
    if way == "SavedModel" and not (folder / "served").exists():
        run("dc-tf export --out served", folder)
    if feature.unit in _FIRST_USES and not (mark := folder / f"used {feature.unit}").exists():
        run(f"dc-tf decompose {_FIRST_USES[feature.unit]} --out parts", folder / "small")
        mark.touch()
    if way != "command":
        return run(work, folder, script=CALLS)
    return {size: run(work, folder / size) for size in ("small", "large")}


def _cells(figures: Figures) -> list[str]:
    return [
        f"{figures['seconds']:.2f}",
        f"{figures['cpu_seconds']:.2f}",
        f"{figures['peak_bytes'] / 1e9:.2f}",
    ]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--inputs", type=Path, help="a folder in which to keep the inputs for the next run")
    arguments = parser.parse_args(argv)
    for start in arguments.rows:
        if not any(name.startswith(start) for name in ROWS):
            parser.error(f"no row's name starts with {start!r}; see --help")
    starts, failures = tuple(arguments.rows) or tuple(FEATURES.keys() - {"folder"}), 0

    print(describe_machine(), end="\n\n")
    print(
        "| Feature | Through | Small, large | Small: s | CPU s | GB | Large: s | CPU s | GB |\n"
        + "|---" * 9
        + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (arguments.inputs or Path(scratch)).resolve()).mkdir(exist_ok=True)
        for feature, way in (row for name, row in ROWS.items() if name.startswith(starts)):
            sizes = f"{', '.join(f'{count:,}' for count in SIZES[feature.unit].values())} {feature.unit}"
            try:
                figures = measure(feature, way, folder)
                cells = [*_cells(figures["small"]), *_cells(figures["large"])]
            except ChildProcessError as error:
                print(error, file=sys.stderr)
                cells, failures = ["failed", *[""] * 5], failures + 1
            print(f"| {' | '.join([feature.title, way, sizes, *cells])} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
