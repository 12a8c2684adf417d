"""Tiny fakes of the sources that `prepare` takes, written without the package's own writers."""

import io
import json
import tarfile

import numpy as np
import scipy.io
import trimesh

from dc_tf.datasets import own_category
from dc_tf.datasets.official_splits import LIST_NAMES
from dc_tf.datasets.plans import FolderOptions

CHAIR = "03001627"


def write_lists(folder, synset=CHAIR, **splits):
    folder.mkdir(parents=True, exist_ok=True)
    for split, name in LIST_NAMES.items():
        entries = [f"shape_data/{synset}/{shape_id}" for shape_id in splits.get(split, ())]
        (folder / name).write_text(json.dumps([*entries, "shape_data/00000000/other"]))


def write_tar(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def mat_bytes(labels):
    """A grid in the project's frame, as the armchairs are published."""
    stream = io.BytesIO()
    scipy.io.savemat(stream, {"instance": labels.transpose(1, 2, 0)}, do_compression=True)
    return stream.getvalue()


def write_binvox(path, occupied):
    path.parent.mkdir(parents=True, exist_ok=True)
    values = occupied.transpose(0, 2, 1).ravel().astype(np.uint8)
    header = "#binvox 1\ndim {0} {0} {0}\ntranslate -3 1 2\nscale 0.7\ndata\n".format(len(occupied))
    path.write_bytes(header.encode() + np.stack([values, np.ones_like(values)], axis=1).tobytes())


def bench(seed):
    """A seat with a back and legs, as {part: [boxes]}, in the project's axes."""
    rng = np.random.default_rng(seed)
    x, z, y, top = rng.uniform([0.2, 0.2, 0.3, 0.8], [0.5, 0.3, 0.5, 1.0])
    corners = {
        "back": [((-x, y + 0.08, -z), (x, top, 0.07 - z))],
        "leg": [
            ((a - 0.03, 0, b - 0.03), (a + 0.03, y, b + 0.03))
            for a in (0.05 - x, x - 0.05)
            for b in (0.05 - z, z - 0.05)
        ],
        "seat": [((-x, y, -z), (x, y + 0.08, z))],
    }
    return {part: [trimesh.creation.box(bounds=box) for box in boxes] for part, boxes in corners.items()}


def write_obj(path, named_meshes, rotation=None):
    """A group for each (name, mesh). `rotation` is that of the pose that the file is to have."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines, count = [], 1
    for name, mesh in named_meshes:
        vertices = mesh.vertices if rotation is None else mesh.vertices @ rotation
        lines += [f"g {name}", *(f"v {x} {y} {z}" for x, y, z in vertices)]
        lines += [f"f {a} {b} {c}" for a, b, c in mesh.faces + count]
        count += len(vertices)
    path.write_text("\n".join(lines))


def pieces(parts, name="{part}.{index:03}"):
    return [
        (name.format(part=part, index=index), mesh)
        for part, meshes in parts.items()
        for index, mesh in enumerate(meshes)
    ]


def sample(parts, count=2500):
    """Points on the surface, and the index of each one's part."""
    meshes = [trimesh.util.concatenate(boxes) for boxes in parts.values()]
    points, faces = trimesh.sample.sample_surface(trimesh.util.concatenate(meshes), count, seed=0)
    return points, np.repeat(np.arange(len(meshes)), [len(mesh.faces) for mesh in meshes])[faces]


def part_iou(first, second):
    """The least IoU of any part."""
    parts = range(1, max(first.max(), second.max()) + 1)
    return min(((first == k) & (second == k)).sum() / ((first == k) | (second == k)).sum() for k in parts)


def planned(folder, category="bench", **options):
    """The plan of a folder, and its grids by id. Nothing is written, so this is quick."""
    plan = own_category.plan(folder, category, 32, FolderOptions(**options), folder.parent)
    return plan, {key: job() for jobs in plan.jobs.values() for key, job in jobs.items()}


def write_groups(folder, key, parts):
    write_obj(folder / f"{key}.obj", pieces(parts))


def write_nodes(folder, key, parts):
    scene = trimesh.Scene()
    scene.graph.update("Bench")
    for part, meshes in parts.items():
        scene.graph.update(part.title(), "Bench")
        for index, mesh in enumerate(meshes):
            scene.add_geometry(mesh, f"Cube.{part}{index}", parent_node_name=part.title())
    scene.export(folder / f"{key}.GLB", "glb")


def write_part_meshes(folder, key, parts):
    (folder / key).mkdir()
    for name, mesh in pieces(parts, key + "_{part}_{index}"):
        mesh.export(folder / key / f"{name}.stl")
    write_obj(folder / key / "model.obj", pieces(parts))


def write_partnet(folder, key, parts):
    for name, mesh in pieces(parts, "{part}{index}"):
        write_obj(folder / key / "objs" / f"{name}.obj", [("default", mesh)])
    tree = [
        {
            "name": f"bench_{part}",
            "children": [{"name": "bar", "objs": [f"{part}{i}" for i in range(len(boxes))]}],
        }
        for part, boxes in parts.items()
    ]
    (folder / key / "result.json").write_text(json.dumps([{"name": "bench", "children": tree}]))


def write_worded_points(folder, key, parts):
    rows = [f"{x};{y};{z};{list(parts)[i].upper()}" for (x, y, z), i in zip(*sample(parts), strict=True)]
    (folder / f"{key}.csv").write_text("\r\n".join(["X;Y;Z;Part", *rows]))


def write_numbered_points(folder, key, parts):
    points, labels = sample(parts)
    np.savetxt(folder / f"{key}.txt", np.c_[points, 0 * points, 10 * labels])


def write_seg_files(folder, key, parts):
    for name, values in zip((f"points/{key}.pts", f"points_label/{key}.seg"), sample(parts), strict=True):
        (folder / name).parent.mkdir(exist_ok=True)
        np.savetxt(folder / name, values)


def write_face_labels(folder, key, parts):
    trimesh.util.concatenate([mesh for _, mesh in pieces(parts)]).export(folder / f"{key}.off")
    (folder / f"{key}.seg").write_text("".join(f"{name}\n" * 12 for name, _ in pieces(parts, "{part}")))


def make_folder(folder, write=write_groups, count=4):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        write(folder, f"s{seed}", bench(seed))
    return folder
