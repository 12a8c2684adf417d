"""Times the package on this machine, and prints the table of docs/speed.md.

    python experiments/benchmark.py                      every row
    python experiments/benchmark.py fast paper-cycle     the rows whose names start so
    python experiments/benchmark.py --json speed.json    also keep the raw figures

Each row runs in a process of its own, so that its peak memory is its own. This process imports no
TensorFlow, since a child's peak starts from its parent's. Run it on an otherwise idle machine.
"""

import argparse
import dataclasses
import importlib.metadata
import json
import os
import platform
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dc_tf import outputs

Figures = dict[str, Any]
WORKLOADS = Path(__file__).resolve().with_name("benchmark_workloads.py")
SPEED, SECONDS = "{per_second:.3g} shapes/s", "{seconds:.2f} s"
FAST, FED = "{per_second:.0f} shapes/s", "{per_second:.0f} shapes/s, waiting {wait_share:.1%} for input"
BUSY = SECONDS + ", and {cpu_seconds:.2f} of CPU"
IMAGES = "{per_second:.3g} images/s"
RATES = "{float32:.0f} GFLOP/s in float32, {chosen:.0f} in {dtype}"
LOADED = FAST + "; loading and the first call take {start_seconds:.1f} s"
EDITS = (
    "Taking a part {take:.0f} ms, {decoded:.0f} if decoded; redrawing {redraw:.0f}, blending {blend:.0f}, "
    "moving {move:.0f}"
)
CLICKS = "Taking a part {take:.0f} ms, {decoded:.0f} if decoded; redrawing {redraw:.0f}, blending {blend:.0f}"
GROWTH = FAST + "; memory grows {growth_mb:.0f} MB after the first thousand"


@dataclasses.dataclass(frozen=True)
class Row:
    """`work` and `prepare` are a function of benchmark_workloads.py and its arguments, or a command."""

    name: str
    title: str
    work: str
    result: str  # A format for the figures.
    target: str = ""
    baseline: str = ""  # The row to compare with.
    prepare: str = ""  # Runs first, untimed and in another process.
    status: int = 0  # The exit status to expect.
    repeats: int = 1  # Of a command.


# fmt: off
ROWS = (
    Row("machine", "Matrix product, 2048²", "matrix_product", RATES),
    Row("baseline-first", "Baseline, first stage", "baseline parts", SPEED),
    Row("baseline-cycle", "Baseline, cycle stage", "baseline cycle", SPEED),
    Row("baseline-inference", "Baseline, decompose and compose", "baseline inference", SPEED),
    Row("paper-first", "`paper`, first stage", "training paper parts 32", SPEED, "5×",
        "baseline-first"),
    Row("paper-cycle", "`paper`, cycle stage", "training paper cycle 32", SPEED, "5×",
        "baseline-cycle"),
    Row("fast-segmenter", "`fast`, segmenter stage", "training fast segmenter 32", FED, "Waits under 5%",
        "baseline-first"),
    Row("fast-parts", "`fast`, parts stage", "training fast parts 32", FED, "", "baseline-first"),
    Row("fast-placement", "`fast`, placement stage, its last", "training fast placement 32", FED),
    Row("fast-cycle", "`fast`, optional cycle stage", "training fast cycle 32", FED, "25×, 2 GB",
        "baseline-cycle"),
    Row("fast-inference", "`fast`, decompose and compose", "inference 32", LOADED, "20×",
        "baseline-inference"),
    Row("fast-one", "The same, for one shape", "inference 1", "{milliseconds:.1f} ms", "15 ms"),
    Row("served", "The same, as a SavedModel in float32", "served served/1", FAST, "10×",
        "baseline-inference",
        prepare="dc-tf export --out served"),
    Row("served-alone", "The same, with one thread for each operation", "served served/1 1", FAST, "",
        "baseline-inference", prepare="dc-tf export --out served"),
    Row("fast-mixes", "`fast`, composing mixed codes", "mixes", FAST),
    Row("many", "`fast`, decompose and compose 10,000 shapes", "many_shapes 10000", GROWTH,
        "Constant memory"),
    Row("64-parts", "`fast` at 64³, parts stage", "training fast parts 64", SPEED),
    Row("64-inference", "`fast` at 64³, decompose and compose", "untrained_inference 64", FAST),
    Row("mesh-100k", "Swap, two meshes of 100,000 triangles", "mesh_swap 100000", BUSY, "1 s",
        prepare="write_meshes 100000"),
    Row("mesh-1m", "Swap, two meshes of 1,000,000 triangles", "mesh_swap 1000000", BUSY,
        prepare="write_meshes 1000000"),
    Row("editor", "An edit in the editor, on the server", "editor_edits", EDITS),
    Row("editor-page", "The same, from the click to the frame", "editor_clicks", CLICKS, "150 ms"),
    Row("tree-baseline", "Tree baseline, training", "tree_baseline", IMAGES),
    Row("tree-paper", "`tree-paper`, training", "tree_training tree-paper tree", IMAGES, "2×, 4 GB",
        "tree-baseline"),
    Row("tree-fast-solid", "`tree-fast`, solid stage", "tree_training tree-fast solid", IMAGES, "20×",
        "tree-baseline"),
    Row("tree-fast-tree", "`tree-fast`, tree stage", "tree_training tree-fast tree", SPEED, "20×",
        "tree-baseline"),
    Row("tree-image", "Abstract a PNG of 512² pixels", "abstract image", SECONDS),
    Row("tree-grid", "Abstract a 32³ grid", "abstract grid", SECONDS, "5 s"),
    Row("tree-mesh", "Abstract a mesh of 20,000 triangles", "abstract a20000.obj", SECONDS, "5 s",
        prepare="write_meshes 20000"),
    Row("command-help", "`dc-tf --help`", "dc-tf --help", SECONDS, "0.5 s", repeats=5),
    Row("command-typo", "A mistyped flag", "dc-tf swap --prat leg", SECONDS, "0.5 s", status=2, repeats=5),
    Row("command-import", "`import tensorflow`", "python -c __import__('tensorflow')", SECONDS, repeats=3),
    Row("command-swap", "`dc-tf swap`, two meshes of 20,000 triangles",
        "dc-tf swap a20000.obj b20000.obj --part leg --out new.glb", SECONDS, "0.4 of the import, 0.4 GB",
        prepare="write_meshes 20000", repeats=3),
    Row("command-demo", "`dc-tf demo`", "dc-tf demo --out demo", SECONDS, "20 s"),
)
# fmt: on


def measure(row: Row, folder: Path) -> Figures:
    """A row's figures, or its "error"."""
    try:
        if row.prepare:
            run(row.prepare, folder)
        runs = [run(row.work, folder, row.status) for _ in range(row.repeats)]
    except ChildProcessError as error:
        return {"error": str(error)}
    median = statistics.median_low(each["seconds"] for each in runs)
    return next(each for each in runs if each["seconds"] == median)


def run(work: str, folder: Path, expected_status: int = 0, script: Path = WORKLOADS) -> Figures:
    """Times a whole process. A workload's own figures, which leave out its start-up, replace those."""
    program, *words = work.split()
    start = {"dc-tf": ["-m", "dc_tf"], "python": []}.get(program, [str(script), program])
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *start, *words], cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        figures = {
            "seconds": time.perf_counter() - began,
            "cpu_seconds": usage.ru_utime + usage.ru_stime,
            "peak_bytes": peak_bytes(usage),
        }
        output.seek(0)
        errors.seek(0)
        if process.returncode != expected_status:
            last_line = errors.read().strip().rpartition("\n")[2]
            raise ChildProcessError(f"`{work}` ended with status {process.returncode}: {last_line}")
        return figures | (json.loads(output.readlines()[-1]) if str(script) in start else {})


def peak_bytes(usage: resource.struct_rusage | None = None) -> int:
    """The most memory that a process has held, by default this one."""
    return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def table(results: dict[str, Figures]) -> str:
    lines = [("", "Measured", "Against the baseline", "Peak memory", "Target"), ("---",) * 5]
    for row in (row for row in ROWS if row.name in results):
        figures, baseline = results[row.name], results.get(row.baseline, {})
        if "error" in figures:
            lines.append((row.title, "failed", "", "", row.target))
            continue
        ratio = f"{figures['per_second'] / baseline['per_second']:.1f}×" if "per_second" in baseline else ""
        memory = f"{figures['peak_bytes'] / 1e9:.2f} GB"
        lines.append((row.title, row.result.format(**figures), ratio, memory, row.target))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    tensorflow, keras = map(importlib.metadata.version, ("tensorflow", "keras"))
    return (
        f"{named[1] if named else platform.machine()}, {cores} cores, TensorFlow {tensorflow}, Keras {keras}."
    )


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help=", ".join(row.name for row in ROWS))
    parser.add_argument("--json", type=outputs.check_file, help="a file for the raw figures")
    arguments = parser.parse_args(argv)
    for start in arguments.rows:
        if not any(row.name.startswith(start) for row in ROWS):
            parser.error(f"no row's name starts with {start!r}; see --help")

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for row in (row for row in ROWS if row.name.startswith(tuple(arguments.rows) or "")):
            figures = results[row.name] = measure(row, Path(folder))
            news = figures.get("error") or (row.result + " ({cpu_seconds:.3g} s of CPU each)").format(
                **figures
            )
            print(f"{row.name}: {news}", file=sys.stderr, flush=True)
    print(describe_machine(), table(results), sep="\n\n")
    if arguments.json:
        outputs.write_bytes(arguments.json, json.dumps(results, indent=2).encode())
    return int(any("error" in figures for figures in results.values()))


if __name__ == "__main__":
    sys.exit(main())
