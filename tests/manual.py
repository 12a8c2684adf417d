"""Finds the examples in the manual's pages, and gives them a reader's folder to run in.

These run, in the order of the page and in one folder and one namespace:
  - `python` blocks;
  - the `dc-tf` lines of `sh` blocks, and of `console` blocks where they follow a `$`;
  - a `dc-tf` command that is the whole first cell of a table's row.

To keep a block from running, put `<!-- not run: REASON -->` on the line above it. For one shell line, end it
with `# not run: REASON`. Lines that start one of OTHER_PROGRAMS never run. What does not run, and any
command in running text, must still be valid Python or name real commands and flags.
"""

import dataclasses
import re
import shlex
import shutil
from pathlib import Path

import trimesh
from box_chairs import box_chair, one_mesh
from labelled_sources import bench, mat_bytes, pieces, write_lists, write_obj, write_tar

from dc_tf.geometry.chairs import chairs
from dc_tf.render import drawing

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PROGRAMS = {"docker", "git", "jupyter", "make", "pip", "tensorboard"}

_EXAMPLE = re.compile(
    r"^(?P<excuse><!-- not run: .+ -->\n)?```(?P<language>\w*)\n(?P<block>(?s:.*?))^```$"
    r"|^\| `(?P<row>dc-tf [^`]+)` \|"
    r"|`(?P<mention>dc-tf [^`]+)`",
    re.MULTILINE,
)


@dataclasses.dataclass(frozen=True)
class Example:
    line: int
    runs: bool
    python: str = ""
    words: tuple[str, ...] = ()  # Of a shell command.


def examples(text):
    for found in _EXAMPLE.finditer(text):
        line, runs = (
            text.count("\n", 0, found.end(1) if found["excuse"] else found.start()) + 1,
            not found["excuse"],
        )
        if command := found["row"] or found["mention"]:
            yield Example(line, bool(found["row"]), words=tuple(shlex.split(command)))
        elif found["language"] == "python":
            yield Example(line, runs, python=found["block"])
        elif found["language"] in ("sh", "bash", "console"):
            prompt = "$ " * (found["language"] == "console")
            for command in found["block"].replace("\\\n", " ").splitlines():
                words = (
                    tuple(shlex.split(command[len(prompt) :], comments=True))
                    if command.startswith(prompt)
                    else ()
                )
                if words and words[0] not in OTHER_PROGRAMS:
                    yield Example(line, runs and "# not run: " not in command, words=words)


def write_files(folder):
    """The files that the pages name. A page that names another needs it added here."""
    one_mesh(box_chair(arms=True)).export(folder / "a.obj")
    one_mesh(box_chair(width=0.6, seat=(0.3, 0.4), inset=0.05)).export(folder / "b.ply")
    trimesh.load(folder / "a.obj").export(folder / "chair.obj")
    drawing.save_png(drawing.picture(chairs(1, seed=0)[0] > 0, 128), folder / "photo.png")
    shutil.copy(ROOT / "tests" / "fixtures" / "design_format_1.dctf", folder / "chair.dctf")
    for seed in range(4):  # Any shapes with named parts will do.
        write_obj(folder / "airplanes" / f"{seed}.obj", pieces(bench(seed)))


def write_armchairs(folder):
    """Eight generated chairs, laid out as the real armchairs are published."""
    write_lists(folder, train="abcd", validation="ef", test="gh")
    grids = zip("abcdefgh", chairs(8, seed=0, arms=True), strict=True)
    write_tar(folder / "chair.tar.gz", {f"chair/{key}.mat": mat_bytes(grid) for key, grid in grids})
