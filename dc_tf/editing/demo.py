"""A tour of the editing functions, on procedural chairs that the model sees as plain meshes.

No shape of the other categories comes with the package, so their models draw some.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import trimesh
from PIL import Image, ImageDraw

from dc_tf.editing.decomposition import take_apart
from dc_tf.editing.inventing import interpolate, sample
from dc_tf.editing.mixing import mix, swap
from dc_tf.errors import InputError
from dc_tf.geometry import chairs
from dc_tf.geometry.colours import UNLABELLED
from dc_tf.geometry.meshing import smooth_surface
from dc_tf.models.loading import part_model
from dc_tf.render import drawing
from dc_tf.render.rendering import Figure

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel

# Places in the procedural series: a spindle, an office and a club chair.
_CHAIRS = {"A": 18, "B": 0, "C": 17}
_SEED, _FINENESS = 1, 112
_SWAPS = [("A", "B", "leg"), ("B", "A", "back"), ("C", "A", "leg")]
_MIXES = [
    {"back": "C", "seat": "B", "leg": "A", "arm": "B"},
    {"back": "B", "seat": "A", "leg": "B", "arm": "C"},
    {"back": "B", "seat": "B", "leg": "C", "arm": "A"},
]
_MORPH_START = 6  # A dining chair, which turns into C.
# A category, a seed that was chosen for its two shapes, and the part that one gives the other.
_OTHERS = [("table", 10, "leg"), ("lamp", 3, "shade"), ("airplane", 0, "tail"), ("guitar", 1, "body")]
_COLUMNS, _CELL = 6, 280


@dataclasses.dataclass(frozen=True)
class _Panel:
    title: str
    subtitle: str
    figures: list[Figure] = dataclasses.field(default_factory=list)
    captions: list[str | list[str]] = dataclasses.field(default_factory=list)  # A list: each part's source.


def run_demo(model: "PartModel", folder: Path, say: Callable[[str], None] = print) -> None:
    """Writes the inputs, their parts, swaps, mixes, a morph and other categories, with overview.png."""
    if model.part_names != chairs.PART_NAMES:
        raise InputError(f"the demo needs a model of chairs, with the parts {', '.join(chairs.PART_NAMES)}")

    say("Taking three chairs apart")
    shapes, apart = {}, _Panel("Take apart", "plain meshes in, named parts out")
    for name, mesh in plain_chairs(_FINENESS).items():
        mesh.export(folder / f"{name}.glb")
        shapes[name] = shape = take_apart(model, mesh, up="+y", front="+z", force=True)
        shape.save(folder / f"{name}_parts.glb")
        whole = shape.figure()
        apart.figures.append(dataclasses.replace(whole, colours=np.full_like(whole.colours, UNLABELLED)))
        apart.figures.append(shape.exploded().figure())
        apart.captions.extend([name, f"the parts of {name}"])

    say("Swapping and mixing their parts")
    swaps, mixes = _Panel("Swap", "one part, refitted"), _Panel("Mix", "any part from any shape")
    for base, donor, part in _SWAPS:
        result = swap(shapes[base], shapes[donor], part)
        result.save(folder / f"{base}_with_{part}_of_{donor}.glb")
        swaps.figures.append(result.figure())
        swaps.captions.append(f"{base} with {donor}’s {part}{'s' * (part in ('leg', 'arm'))}")
    for number, recipe in enumerate(_MIXES, start=1):
        result = mix({part: shapes[name] for part, name in recipe.items()})
        result.save(folder / f"mix_{number}.glb")
        mixes.figures.append(result.figure())
        mixes.captions.append(list(recipe.values()))

    say("Morphing a fourth into one of them")
    morph = _Panel("Interpolate", "a dining chair becomes C, decoded from the parts’ codes alone")
    grid = chairs.chairs(_MORPH_START + 1, _SEED, model.resolution, arms=True)[-1] > 0
    start = take_apart(model, grid, up="+y", front="+z", force=True)
    for step, result in enumerate(interpolate(start, shapes["C"], _COLUMNS)):
        result.save(folder / f"morph_{step}.glb")
        morph.figures.append(result.figure())
        morph.captions.append(f"{step / (_COLUMNS - 1):.0%}")

    others = []
    for category, seed, part in _OTHERS:
        say(f"Drawing two {category}s, and swapping a {part}")
        others.append(_other_category(category, seed, part, folder))
    rows = [[apart], [swaps, mixes], [morph], *(others[at : at + 2] for at in range(0, len(others), 2))]
    drawing.save_png(_overview(rows), folder / "overview.png")


def _other_category(category: str, seed: int, part: str, folder: Path) -> _Panel:
    first, second = sample(part_model(category), 2, seed)
    shapes = {"1": first, "2": second, f"1 with {part} of 2": swap(first, second, part)}
    for name, shape in shapes.items():
        shape.save(folder / f"{category}_{name.replace(' ', '_')}.glb")
    captions: list[str | list[str]] = ["1", "2", f"1 with 2’s {part}{'s' * (part == 'leg')}"]
    figures = [shape.figure() for shape in shapes.values()]
    return _Panel(f"{category.title()}s", "drawn by their own model", figures, captions)


def plain_chairs(fineness: int = _FINENESS) -> dict[str, trimesh.Trimesh]:
    """Each is one surface without labels, about 0.9 m long, standing on y = 0."""
    grids, meshes = chairs.chairs(max(_CHAIRS.values()) + 1, _SEED, fineness, arms=True), {}
    for name, index in _CHAIRS.items():
        surface = smooth_surface(grids[index] > 0)
        origin = (fineness / 2, surface.vertices[:, 1].min(), fineness / 2)
        meshes[name] = trimesh.Trimesh(
            (surface.vertices - origin) * 0.9 / fineness, surface.faces, process=False
        )
        meshes[name].vertex_attributes["normal"] = np.asarray(surface.unit_normals)
    return meshes


def _overview(rows: list[list[_Panel]]) -> np.ndarray:
    margin, heading, text = 28, 50, 19
    pitch, width = heading + _CELL + 46, _COLUMNS * _CELL + 2 * margin
    page = Image.new("RGB", (width, margin + len(rows) * pitch), drawing.PAPER)
    for row, panels in enumerate(rows):
        left, top = margin, margin + row * pitch
        for panel in panels:
            drawing.write(page, panel.title, (left + 16, top + 26), 25, "ls", bold=True)
            after = left + 32 + drawing.font(25, True).getlength(panel.title)
            drawing.write(page, panel.subtitle, (after, top + 26), 19, "ls", drawing.FAINT_INK)
            right = left + len(panel.figures) * _CELL
            ImageDraw.Draw(page).line((left + 16, top + 40, right - 16, top + 40), (226, 229, 235), 2)
            for figure, caption in zip(panel.figures, panel.captions, strict=True):
                page.paste(Image.fromarray(drawing.picture(figure, _CELL)), (left, top + heading))
                below = top + heading + _CELL
                if isinstance(caption, str):
                    drawing.write(page, caption, (left + _CELL / 2, below + 10), text, "mm")
                else:
                    page.paste(drawing.colour_key(caption, _CELL, text), (left, below - 10))
                left += _CELL
    key = drawing.colour_key(chairs.PART_NAMES, 380, 19)
    page.paste(key, (width - margin - key.width, margin - 2))
    return np.array(page)
