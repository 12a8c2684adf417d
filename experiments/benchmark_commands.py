"""Times whole commands from a cold start, beside `import tensorflow`, and a large folder's decomposition.

    python experiments/benchmark_commands.py --folder 1000

The meshes are the demo's chairs at about 20,000 triangles. Each line is the best of three runs, after a first
that exports the model's graphs. Memory is the peak of the largest process.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dc_tf.editing.demo import plain_chairs

COMMANDS = (
    "decompose A.obj --out parts",
    "swap A.obj B.obj --part leg --out new.glb",
    "mix back=A.obj seat=B.obj leg=C.obj --out new.glb",
)


def measure(words: list[str], folder: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and MB."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(words)}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--folder", type=int, default=0, help="also decompose this many meshes, and a tenth of them"
    )
    parser.add_argument("--fineness", type=int, default=64, help="of the chairs' surfaces")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, mesh in plain_chairs(args.fineness).items():
            mesh.export(Path(folder, f"{name}.obj"))
            print(f"{name}.obj has {len(mesh.faces):,} triangles")
        rows = {"import tensorflow": (["-c", "import tensorflow"], args.runs)}
        rows |= {line: (["-m", "dc_tf", *line.split()], args.runs) for line in COMMANDS}
        for count in (args.folder // 10, args.folder) if args.folder else ():
            Path(folder, str(count)).mkdir()
            for index in range(count):
                shutil.copy(Path(folder, "ABC"[index % 3] + ".obj"), Path(folder, str(count), f"{index}.obj"))
            rows[f"decompose, {count} meshes"] = (
                ["-m", "dc_tf", "decompose", str(count), "--out", "many"],
                1,
            )
        measure(rows[COMMANDS[0]][0], folder)
        print("\n| Command | Seconds | CPU seconds | MB |\n|---|---|---|---|")
        for title, (words, runs) in rows.items():
            wall, cpu, memory = min(measure(words, folder) for _ in range(runs))
            print(f"| {title} | {wall:.2f} | {cpu:.2f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
