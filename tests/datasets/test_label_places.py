"""Every way of keeping labels gives the same shapes."""

import json
import shutil

import h5py
import numpy as np
import pytest
import trimesh
from labelled_sources import (
    bench,
    make_folder,
    part_iou,
    pieces,
    planned,
    sample,
    write_face_labels,
    write_nodes,
    write_numbered_points,
    write_obj,
    write_part_meshes,
    write_partnet,
    write_seg_files,
    write_worded_points,
)

from dc_tf.datasets import preparing
from dc_tf.datasets.folder_layout import Entry
from dc_tf.datasets.label_places import find_labels
from dc_tf.datasets.labelled_files import read_labelled
from dc_tf.datasets.unlabelled import load_solids
from dc_tf.errors import InputError
from dc_tf.geometry.chairs import chairs
from dc_tf.io.reading import read_shape

COLOURS = np.array([(0, 0, 40), (0, 200, 0), (200, 0, 0)], np.uint8)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return planned(make_folder(tmp_path_factory.mktemp("reference")))[1]


def write_materials(folder, key, parts):
    """The groups say only how it was modelled."""
    write_obj(path := folder / f"{key}.obj", pieces(parts, "{part}"))
    text = path.read_text().replace("g leg", "o Cylinder01\nusemtl Leg").replace("g ", "o Box01\nusemtl ")
    path.write_text(text)


def write_psb(folder, key, parts):
    mesh, labels = whole(parts)
    mesh.export(folder / f"{key}.off")
    lists = [" ".join(map(str, np.flatnonzero(labels == index) + 1)) for index in range(len(parts))]
    (folder / f"{key}_labels.txt").write_text("".join(map("{}\n{}\n".format, parts, lists)))


def write_part_clouds(folder, key, parts):
    points, labels = sample(parts, 1500)
    (folder / key / "Annotations").mkdir(parents=True)
    np.savetxt(folder / key / f"{key}.txt", points)
    for index, part in enumerate(parts):
        np.savetxt(folder / key / f"Annotations/{part}_1.txt", points[labels == index])


def write_vertex_property(folder, key, parts):
    mesh, labels = whole(parts)
    mesh.vertex_attributes["scalar_Label"] = labels[::12].repeat(8).astype("f4")
    mesh.export(folder / f"{key}.ply")


def write_face_property(folder, key, parts):
    mesh, labels = whole(parts)
    mesh.face_attributes["class"] = labels.astype("i4")
    mesh.export(folder / f"{key}.ply")


def write_face_colours(folder, key, parts):
    mesh, labels = whole(parts)
    mesh.visual.face_colors = COLOURS[labels]
    mesh.export(folder / f"{key}.ply")


def write_point_colours(folder, key, parts):
    points, labels = sample(parts, 1500)
    np.savetxt(folder / f"{key}.xyz", np.c_[points, COLOURS[labels]])


def write_vertex_file(folder, key, parts):
    mesh, labels = whole(parts)
    write_obj(folder / f"meshes/{key}.obj", [("a", mesh)])
    (folder / "labels").mkdir(exist_ok=True)
    np.save(folder / f"labels/{key}.npy", labels[::12].repeat(8))


def write_edge_file(folder, key, parts):
    mesh, labels = whole(parts)
    write_obj(folder / f"train/{key}.obj", [("a", mesh)])
    edges = {
        frozenset(edge): label for edge, label in zip(mesh.edges.tolist(), labels.repeat(3), strict=True)
    }
    (folder / "seg").mkdir(exist_ok=True)
    np.savetxt(folder / f"seg/{key}.eseg", list(edges.values()))


def write_polygon_file(folder, key, parts):
    quads = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
    mesh, labels = whole(parts)
    faces = np.concatenate([quads + 1 + start for start in range(0, len(mesh.vertices), 8)])
    lines = [f"v {x} {y} {z}\n" for x, y, z in mesh.vertices] + ["f {} {} {} {}\n".format(*f) for f in faces]
    (folder / f"{key}.obj").write_text("".join(lines))
    np.savetxt(folder / f"{key}.txt", labels[::2], "%d")


def write_pcd(folder, key, parts):
    points, labels = sample(parts, 1500)
    labels[::7] = -1
    header = "FIELDS x y z label\nSIZE 4 4 4 4\nTYPE F F F I\nWIDTH 1500\nHEIGHT 1\nPOINTS 1500\nDATA ascii"
    np.savetxt(folder / f"{key}.pcd", np.c_[points, labels], "%f %f %f %d", header=header, comments="")


def whole(parts):
    """One mesh, and the index of each face's part."""
    labels = [index for index, boxes in enumerate(parts.values()) for _ in boxes]
    return trimesh.util.concatenate([mesh for _, mesh in pieces(parts)]), np.repeat(labels, 12)


@pytest.mark.parametrize(
    "write",
    [
        write_nodes,
        write_part_meshes,
        write_partnet,
        write_worded_points,
        write_face_labels,
        write_materials,
        write_psb,
        write_part_clouds,
    ],
)
def test_every_named_form_gives_the_same_shapes(write, reference, tmp_path):
    (make_folder(tmp_path, write) / "README.txt").write_text("Benches")
    plan, grids = planned(tmp_path)
    assert plan.part_names == ("back", "leg", "seat") and not plan.skipped
    assert min(part_iou(grids[key], reference[key]) for key in reference) > 0.6


@pytest.mark.parametrize(
    "write",
    [
        write_numbered_points,
        write_seg_files,
        write_vertex_property,
        write_face_property,
        write_face_colours,
        write_point_colours,
        write_vertex_file,
        write_edge_file,
        write_polygon_file,
        write_pcd,
    ],
)
def test_numbered_labels_take_the_names_given(write, reference, tmp_path):
    plan, grids = planned(make_folder(tmp_path, write), parts=("Rest", "foot", "seat"))
    assert plan.part_names == ("rest", "foot", "seat") and not plan.skipped
    assert min(part_iou(grids[key], reference[key]) for key in reference) > 0.6


def test_each_number_needs_a_name(tmp_path):
    with pytest.raises(InputError, match="2 names, and the shapes use 3 labels"):
        planned(make_folder(tmp_path, write_face_property), parts=("a", "b"))


def test_label_grids_are_kept_exactly_with_any_number_of_parts(tmp_path):
    grids = chairs(4, seed=3, arms=False)
    grids = np.where(grids > 0, grids * 16 + np.arange(32)[:, None, None] // 8, 0).astype(np.uint8)
    for index, grid in enumerate(grids):
        np.save(tmp_path / f"{index}.npy", grid)
    plan, made = planned(tmp_path, turn=False)
    values = np.array([0, *(int(name.removeprefix("part_")) for name in plan.part_names)])
    assert len(values) > 8 and np.array_equal(values, np.unique(grids))
    assert all(np.array_equal(values[made[str(index)]], grid) for index, grid in enumerate(grids))


def test_a_flat_part_is_welcome(tmp_path):
    write_obj(tmp_path / "leg.obj", pieces({"leg": bench(0)["leg"]}))
    (tmp_path / "top.obj").write_text("v -.4 .4 -.3\nv .4 .4 -.3\nv .4 .4 .3\nv -.4 .4 .3\nf 1 2 3 4\n")
    labels, parts, _ = read_labelled(Entry(tmp_path), 32)
    assert parts == [("leg",), ("top",)] and (labels == 2).sum() > 600


def test_an_hdf5_file_holds_many_shapes_and_names_their_split(reference, tmp_path):
    for name, seeds in (("train0", [0, 1, 2]), ("test0", [3])):
        points, labels = zip(*(sample(bench(seed), 1500) for seed in seeds), strict=True)
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.update(data=points, pid=labels, label=np.zeros((len(seeds), 1)))
    (tmp_path / "train_files.txt").write_text("train0.h5\n")
    assert not preparing.is_public(tmp_path)
    plan, grids = planned(tmp_path)
    assert list(plan.jobs["test"]) == ["test0"] and not plan.skipped
    assert part_iou(grids["train0_0001"], reference["s1"]) > 0.6
    assert [solid.name for solid in load_solids("", source=tmp_path).splits["test"]] == ["test0.h5"]

    with h5py.File(tmp_path / "test0.h5", "w") as file:
        file["data"] = h5py.ExternalLink("train0.h5", "data")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "train0.h5").read_bytes()[:3000])
    skipped = planned(tmp_path)[0].skipped
    assert "has no array of points" in skipped["test0"] and "is damaged" in skipped["cut"]


def test_partnets_final_tree_and_category_are_used(tmp_path):
    for seed, category in enumerate(["Bench"] * 3 + ["StorageFurniture"]):
        write_partnet(tmp_path, f"s{seed}", bench(seed))
        tree = (tmp_path / f"s{seed}/result.json").read_text()
        (tmp_path / f"s{seed}/result_after_merging.json").write_text(tree.replace("bench_leg", "bench_base"))
        (tmp_path / f"s{seed}/meta.json").write_text(json.dumps({"model_cat": category}))
    plan, grids = planned(tmp_path)
    assert (plan.part_names, sorted(grids)) == (("back", "base", "seat"), ["s0", "s1", "s2"])
    with pytest.raises(InputError, match="choose one with --category: bench, storage_furniture"):
        planned(tmp_path, "data_v0")
    shutil.rmtree(tmp_path / "s3")
    assert planned(tmp_path, "data_v0")[0].category == "bench"


@pytest.mark.parametrize("share", [0.3, 0.95])
def test_unlabelled_points_stay_in_the_shape_and_an_unlabelled_floor_goes(share, reference, tmp_path):
    (points, labels), rng = sample(bench(0)), np.random.default_rng(0)
    floor = rng.uniform(-3, 3, (1000, 3)) * (1, 0, 1) - (0, 0.4, 0)
    labels = np.r_[np.where(rng.random(len(labels)) < share, -1, labels), [-1] * 1000]
    np.save(tmp_path / "a.npy", np.c_[np.r_[points, floor], labels])
    grid, parts, _ = read_labelled(Entry(tmp_path / "a.npy"), 32)
    assert len(parts) == 3 and part_iou(grid, reference["s0"]) > 0.5


def test_mere_materials_among_labelled_shapes_add_no_parts(tmp_path):
    write_materials(
        make_folder(tmp_path), "bought", dict(zip(("oak", "steel", "felt"), bench(5).values(), strict=True))
    )
    plan, _ = planned(tmp_path)
    assert plan.part_names == ("back", "leg", "seat") and "its materials (felt, oak" in plan.skipped["bought"]


def test_a_folder_without_labels_is_pointed_to_tree_training(tmp_path):
    for seed in range(3):
        whole(bench(seed))[0].export(tmp_path / f"{seed}.stl")
    with pytest.raises(InputError, match=r"has no labels.*dc-tf train --config tree-fast --source"):
        planned(tmp_path)


def test_a_file_that_fits_both_vertices_and_faces_needs_a_word(tmp_path):
    (path := tmp_path / "a.off").write_text(
        "OFF 4 4 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 1 2\n3 0 1 3\n3 0 2 3\n3 1 2 3"
    )
    (tmp_path / "a.seg").write_text("1 0 0 1")
    with pytest.raises(InputError, match="as many faces as vertices"):
        find_labels(read_shape(path), path)
    assert find_labels(read_shape(path), path, wanted="faces").owners.tolist() == [1, 0, 0, 1]
    assert find_labels(read_shape(path), path, wanted="Vertices").owners.tolist() == [0, 1, 1, 0]
