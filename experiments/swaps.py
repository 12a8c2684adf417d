"""Measures random swaps between real chairs: the table of docs/editing.md, and sheets to look at.

    python experiments/swaps.py sweethome3d-furniture pix3d --half held_back --count 300
    python experiments/swaps.py sweethome3d-furniture/BlendSwap-CC-0 --count 20 --sheet swaps.png
    python experiments/swaps.py --time

A file's name puts it in the half that the fitter was tuned on, or in the half that was held back.
"""

import argparse
import collections
import hashlib
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image, ImageDraw
from scipy import ndimage

import dc_tf
from dc_tf.editing.assembly import Assembly
from dc_tf.editing.demo import plain_chairs
from dc_tf.errors import InputError
from dc_tf.geometry.parts import TOUCHING
from dc_tf.geometry.patches import box_around, face_normals, join, norm, unit
from dc_tf.geometry.surface_voxels import surface_voxels
from dc_tf.geometry.voxelising import fill
from dc_tf.render import drawing
from dc_tf.render.rasterising import Camera, rasterise

Swap = tuple[Assembly, Assembly, str]
VIEWS = {
    "front": Camera(33, 18, span=1.45),
    "side": Camera(90, 0, span=1.3),
    "behind, below": Camera(205, -20, span=1.45),
}
CELLS = 192  # What touches in a grid this fine hangs together.


def chairs_in(folder: Path, half: str) -> list[Path]:
    """Debian's models that are called chairs, and all of Pix3D's."""
    files = [path for path in sorted(folder.rglob("*")) if path.suffix in (".obj", ".ply")]
    files = [path for path in files if re.match("IKEA_|SS_|(?i:(?!.*(wheel|ottoman)).*chair)", path.stem)]
    halves = {
        path: ("tuned", "held_back")[hashlib.sha256(path.stem.encode()).digest()[0] % 2] for path in files
    }
    return [path for path in files if half in ("both", halves[path])]


def random_swaps(shapes: list[Assembly], count: int, seed: int) -> list[Swap]:
    """Two different shapes, and any part that the donor has."""
    rng, swaps = np.random.default_rng(seed), []
    for _ in range(count):
        host, donor = (shapes[i] for i in rng.choice(len(shapes), 2, replace=False))
        swaps.append((host, donor, str(rng.choice(list(donor.parts)))))
    return swaps


def seat_height(shape: Assembly) -> float:
    """The median height over the floor of the seat's middle, as seen from above.

    Its edges do not count: under a club chair's arms and back one would look down into the hollow base.
    """
    vertices, faces = join(shape.parts["seat"])
    low, high = box_around(vertices)[:, ::2]
    screen = np.c_[(vertices[:, ::2] - low) / (high - low) * 128, -vertices[:, 1]]
    depths = rasterise(screen[faces], 128)[1]
    middle = depths[32:96, 32:96] if np.isfinite(depths[32:96, 32:96]).any() else depths
    return float(-np.median(middle[np.isfinite(middle)]) - shape.bounds[0, 1])


def loose_pieces(shape: Assembly) -> collections.Counter[str]:
    """By part, how many pieces do not hang together with the largest."""
    middle, size = shape.bounds.mean(axis=0), 1.02 * np.ptp(shape.bounds, axis=0).max()
    meshes = {name: join(patches) for name, patches in shape.parts.items()}
    grids = {name: surface_voxels((v - middle) / size, faces, CELLS) for name, (v, faces) in meshes.items()}
    solid = fill(np.logical_or.reduce(list(grids.values())))
    pieces = ndimage.label(solid, TOUCHING)[0]
    main = np.bincount(pieces[solid]).argmax()
    return collections.Counter(
        {name: len(set(np.unique(pieces[grid])) - {main}) for name, grid in grids.items()}
    )


def faults(swap: Swap, result: Assembly, loose: dict[Assembly, collections.Counter[str]]) -> list[str]:
    """Why a swap is not sound. A piece that hung loose in its own shape may do so still."""
    host, donor, part = swap
    found = []
    for name in set(host.parts) - {part}:
        before, after = (each.frame.to_file(join(each.parts[name])[0]) for each in (host, result))
        if not np.allclose(before, after[: len(before)], rtol=0, atol=1e-6 * host.frame.size):
            found = ["kept parts moved"]
    floors = [each.frame.to_file(each.bounds[0] * (0, 1, 0)) for each in (host, result)]
    if norm(floors[0] - floors[1]) > 1e-3 * host.frame.size:
        found.append("floor")
    if "seat" in host.parts and abs(seat_height(result) / seat_height(host) - 1) > 0.07:
        found.append("seat's height")
    inherited = loose[host] + collections.Counter({part: loose[donor][part] - loose[host][part]})
    return found + ["loose piece"] * bool(loose_pieces(result) - inherited)


def marked(shape: Assembly, number: int) -> Assembly:
    """With each vertex's place and the shape's number in a spare attribute, which a fit carries along."""
    parts = {
        name: [replace(p, more_uv=np.pad(p.vertices, ((0, 0), (0, 1)), constant_values=number)) for p in some]
        for name, some in shape.parts.items()
    }
    return shape.changed(parts=parts)


def distortion(swap: Swap, result: Assembly) -> float:
    """How far the surface of a `marked` donor's part has turned, in degrees: the mean over its area.

    Equal scaling, moving a piece and lengthening an extrusion turn nothing, and squashing a ball does.
    """
    _, donor, part = swap
    turns, areas = [np.zeros(0)], [np.zeros(0)]
    number = donor.patches[0].attributes["more_uv"][0, 3]
    for patch in result.parts[part]:
        marks = patch.attributes["more_uv"]
        if patch.faces is not None and round(marks[0, 3]) == number:
            before, after = (face_normals(each[patch.faces]) for each in (marks[:, :3], patch.vertices))
            turns.append(np.degrees(np.arccos((unit(before) * unit(after)).sum(axis=1).clip(-1, 1))))
            areas.append(norm(before))
    weights = np.concatenate(areas)
    return float(np.average(np.concatenate(turns), weights=weights)) if weights.sum() else np.nan


def report(swaps: list[Swap]) -> None:
    loose = {shape: loose_pieces(shape) for shape in {shape for swap in swaps for shape in swap[:2]}}
    sound, raised, turns, causes = 0, 0, [], collections.Counter[str]()
    for swap in swaps:
        result = dc_tf.swap(*swap)
        found = faults(swap, result, loose)
        is_meant = swap[2] == "leg" and "leg" not in swap[0].parts and "loose piece" not in found
        sound, raised = sound + (not found), raised + bool(found and is_meant)
        turns.append(distortion(swap, result))
        causes.update(() if is_meant else found)
        if found:
            print(f"  {swap[0].name}, {result.notes[0]}: {', '.join(found)}")
    print(
        f"Sound: {sound} of {len(swaps)}, and {raised} more where a host that had no legs is raised onto them"
    )
    print(f"Faults of the others: {dict(causes)}")
    median, high = np.nanquantile(turns, (0.5, 0.9))
    print(
        f"Distortion: median {median:.1f}°, 90th percentile {high:.1f}°, of {np.isfinite(turns).sum()} swaps"
    )


def save_sheet(swaps: list[Swap], path: Path, size: int, across: int) -> None:
    cells: list[Image.Image] = []
    captions = []
    for number, (host, donor, part) in enumerate(swaps, start=1):
        result = dc_tf.swap(host, donor, part)
        views = [
            (host, VIEWS["front"]),
            (donor, VIEWS["front"]),
            *((result, view) for view in VIEWS.values()),
        ]
        cells += [Image.fromarray(drawing.picture(shape.figure(), size, view)) for shape, view in views]
        captions += [f"{number}. {host.name}", f"{part} of {donor.name}", *VIEWS]
    starts = range(0, len(cells), 5 * across)
    rows = [cells[start : start + 5 * across] for start in starts]
    lines = [captions[start : start + 5 * across] for start in starts]
    drawing.save_png(drawing.sheet(rows, part_names=swaps[0][0].part_names, captions=lines, size=size), path)


def save_cards(swaps: list[Swap], folder: Path) -> None:
    """A picture of each swap to grade it by. Its sources show which flaws were there before."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (host, donor, part) in enumerate(swaps, start=1):
        rows = [
            np.hstack(
                [drawing.picture(shape.figure(), size, view) for shape in shapes for view in VIEWS.values()]
            )
            for shapes, size in (((host, donor), 230), ((dc_tf.swap(host, donor, part),), 460))
        ]
        card = Image.fromarray(np.vstack(rows))
        for place, title in (((3, 3), "HOST"), ((693, 3), f"DONOR of the {part}"), ((3, 233), "RESULT")):
            ImageDraw.Draw(card).text(place, title, fill="black", font_size=16)
        card.save(folder / f"{number:02d}.png")


def report_times() -> None:
    """CPU seconds of a first swap between two meshes that are in memory, so that nothing is remembered."""
    model, meshes = dc_tf.load("chair"), plain_chairs(128)
    dc_tf.take_apart(model, meshes["A"], "+y", "+z", force=True)
    for count in (100_000, 1_000_000):
        pair = [_with_triangles(meshes[name], count) for name in "BA"]
        for part in ("leg", "back", "seat"):
            start = time.process_time()
            host, donor = (dc_tf.take_apart(model, mesh, "+y", "+z", force=True) for mesh in pair)
            apart = time.process_time()
            dc_tf.swap(host, donor, part)
            done = time.process_time()
            print(
                f"{count:,} triangles, {part}: taking apart {apart - start:.2f} s, swap {done - apart:.2f} s"
            )


def _with_triangles(mesh: trimesh.Trimesh, count: int) -> trimesh.Trimesh:
    while 4 * len(mesh.faces) <= count:
        mesh = mesh.subdivide()
    extra = max(count - len(mesh.faces), 0) // 2  # A new vertex in a triangle makes three of it.
    for share in (min(extra, len(mesh.faces)), max(extra - len(mesh.faces), 0)):
        old, middles = mesh.faces[:share], len(mesh.vertices) + np.arange(share)
        fans = [np.c_[old[:, i], old[:, (i + 1) % 3], middles] for i in range(3)]
        vertices = np.concatenate([mesh.vertices, mesh.vertices[old].mean(axis=1)])
        mesh = trimesh.Trimesh(vertices, np.concatenate([*fans, mesh.faces[share:]]), process=False)
    return mesh


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--half", choices=("tuned", "held_back", "both"), default="both")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sheet", type=Path, help="Draws the first 20 swaps.")
    parser.add_argument("--cards", type=Path, help="A folder for large pictures of the first 60.")
    parser.add_argument("--size", type=int, default=170, help="Of each picture, in pixels.")
    parser.add_argument("--across", type=int, default=2, help="Swaps in a row.")
    parser.add_argument("--time", action="store_true")
    args = parser.parse_args()
    if args.time:
        return report_times()
    model, shapes = dc_tf.load("chair"), list[Assembly]()
    for path in (path for folder in args.folders for path in chairs_in(folder, args.half)):
        try:
            shapes.append(marked(dc_tf.take_apart(model, path), len(shapes)).changed(name=path.stem))
        except InputError as error:
            print(f"Left out: {error}")
    print(f"{len(shapes)} shapes")
    swaps = random_swaps(shapes, args.count, args.seed)
    if args.sheet:
        save_sheet(swaps[:20], args.sheet, args.size, args.across)
    if args.cards:
        save_cards(swaps[:60], args.cards)
    return report(swaps)


if __name__ == "__main__":
    main()
