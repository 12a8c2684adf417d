import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled_sources import bench, part_iou, pieces, sample, write_obj

from dc_tf.cli.main import main
from dc_tf.datasets import aligning, own_category, preparing
from dc_tf.datasets.folder_layout import find_shapes
from dc_tf.datasets.label_files import read_label_file
from dc_tf.datasets.labelled_files import read_labelled
from dc_tf.datasets.loading import load_shapes
from dc_tf.datasets.part_names import name_parts, parts_of_pieces
from dc_tf.datasets.plans import FolderOptions
from dc_tf.datasets.splitting import split_shapes
from dc_tf.errors import InputError
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import POSES, Pose

seeded = settings(derandomize=True, deadline=None, max_examples=25)


def planned(folder, **options):
    """The plan of a folder, and its grids by id. Nothing is written, so this is quick."""
    plan = own_category.plan(folder, "bench", 32, FolderOptions(**options), folder.parent)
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


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return planned(make_folder(tmp_path_factory.mktemp("reference")))[1]


@pytest.mark.parametrize(
    "write", [write_nodes, write_part_meshes, write_partnet, write_worded_points, write_face_labels]
)
def test_every_named_form_gives_the_same_shapes(write, reference, tmp_path):
    (make_folder(tmp_path, write) / "README.txt").write_text("Benches")
    plan, grids = planned(tmp_path)
    assert plan.part_names == ("back", "leg", "seat") and not plan.skipped
    assert min(part_iou(grids[key], reference[key]) for key in reference) > 0.6


@pytest.mark.parametrize("write", [write_numbered_points, write_seg_files])
def test_numbered_labels_take_the_names_given(write, reference, tmp_path):
    plan, grids = planned(make_folder(tmp_path, write), parts=("Rest", "foot", "seat"))
    assert plan.part_names == ("rest", "foot", "seat")
    assert min(part_iou(grids[key], reference[key]) for key in reference) > 0.6
    with pytest.raises(InputError, match="2 names, and the shapes use 3 labels"):
        planned(tmp_path, parts=("a", "b"))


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
    labels, parts = read_labelled(tmp_path, 32)
    assert parts == [("leg",), ("top",)] and (labels == 2).sum() > 600


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("", "0,9,255", "has no labels"),
        ("x,y,z,intensity", "{}", "has no labels"),
        ("x,y,z,label_a,label_b", "{0},{0}", "keep only one"),
        ("", "0.{}5", "whole numbers"),
        ("", "1", "only one"),
    ],
)
def test_other_columns_are_not_taken_for_labels(header, cells, cause, tmp_path):
    rows = [f"{x},{y},{z},{cells.format(i)}" for (x, y, z), i in zip(*sample(bench(0), 99), strict=True)]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    with pytest.raises(InputError, match=f"a.csv.*{cause}"):
        read_labelled(tmp_path / "a.csv", 32)


@pytest.mark.parametrize(
    "text",
    ["1\n2\n2", "\ufefflabel\r\n1;\r\n\r\n2.0;\r\n2;\r\n", "# by me\n1, 2, 2\n", "```\n1 # top\n2\n2\n```"],
)
def test_label_files_as_people_save_them(text, tmp_path):
    (tmp_path / "a.seg").write_bytes(text.encode())
    assert read_label_file(tmp_path / "a.seg", 3).tolist() == [1, 2, 2]
    with pytest.raises(InputError, match=r"a\.seg: has \d labels, and its shape needs 5"):
        read_label_file(tmp_path / "a.seg", 5)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("1 2 2 about", "'about' where a numbered label"),
        ("1 2 2 #DIV/0!", "'#DIV/0!' where a numbered label"),
        ("top leg leg N/A", "'N/A' where a label"),
        ("top,ok leg,ok leg,new top", "several columns"),
    ],
)
def test_a_damaged_label_does_not_become_a_part(labels, cause, tmp_path):
    np.savetxt(tmp_path / "a.xyz", np.eye(4, 3))
    (tmp_path / "a.seg").write_text(labels.replace(" ", "\n"))
    with pytest.raises(InputError, match=f"a.seg: .*{cause}"):
        read_labelled(tmp_path / "a.xyz", 32)


def test_part_names_in_another_encoding_are_not_run_together(tmp_path):
    rows = [
        f"{x},{y},{z},{('спина', 'ножка', 'seat')[i]}"
        for (x, y, z), i in zip(*sample(bench(0), 99), strict=True)
    ]
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding="cp1251")
    with pytest.raises(InputError, match="not UTF-8"):
        read_labelled(tmp_path / "a.csv", 32)


def test_each_split_may_have_its_own_folders_of_points_and_labels(tmp_path):
    make_folder(tmp_path / "train", write_seg_files, count=2)
    write_seg_files(make_folder(tmp_path / "test", count=0), "new", bench(5))
    splits = {key: entry.split for key, entry in find_shapes(tmp_path).items()}
    assert splits == {"new": "test", "s0": "train", "s1": "train"}


def names_of(*shapes, listed=()):
    parts = [parts_of_pieces([tuple(name.split("/")) for name in shape], listed) for shape in shapes]
    names = name_parts(parts, listed)
    return [[names[part] for part in shape] for shape in parts]


def test_names_lose_case_counters_and_shared_prefixes():
    shapes = ["Lamp_Base_1", "lamp shade.002"], ["m7-base", "m7-Shade2"], ["LampBase", "shade_Cube.004"]
    assert names_of(*shapes) == [["base", "shade"]] * 3
    assert names_of(["Part 1", "part_02"], ["1", "segment2"]) == [["part_1", "part_2"]] * 2
    assert names_of(["ножка1", "Спинка"], ["НОЖКА", "спинка"]) == [["ножка", "спинка"]] * 2
    assert names_of(["co\u0302te\u0301", "पैर"], ["Côté", "पैर"]) == [["côté", "पैर"]] * 2


def test_a_number_is_the_name_only_where_nothing_else_tells_parts_apart():
    shapes = ["part_1.001", "part_2.001"], ["segment1_mesh", "segment2_mesh"], ["a7_part_1", "a7_part_2"]
    assert names_of(*shapes) == [["part_1", "part_2"]] * 3
    counted = ["leg_part_1", "leg_part_2", "top_part_1"]
    assert names_of(counted, counted)[0] == ["leg", "leg", "top"]


def test_the_outermost_name_that_tells_pieces_apart_is_the_part():
    grouped = ["car/wheels/left", "car/wheels/right", "car/body/default"]
    assert names_of(grouped, grouped)[0] == ["wheels", "wheels", "body"]
    chained = ["root/body", "root/body/arm", "root/body/arm/hand"]
    assert names_of(chained, chained)[0] == ["body", "arm", "hand"]


def test_listed_parts_are_found_in_names():
    shape = ["back_leg_left", "Legs/Cube", "backRest", "seat"]
    assert names_of(shape, listed=("seat", "back", "leg")) == [["leg", "leg", "back", "seat"]]
    with pytest.raises(InputError, match="'seat' mentions none"):
        names_of(shape, listed=("back", "leg"))
    with pytest.raises(InputError, match="no shape has the part 'arm'"):
        names_of(shape, listed=("seat", "back", "leg", "arm"))


def test_names_that_shapes_do_not_share_are_refused():
    with pytest.raises(InputError, match="do not share their part names"):
        names_of(["oak", "pine"], ["red", "blue"], ["tom", "oak"])


@settings(seeded, max_examples=8)
@given(st.integers(0, 10**6))
def test_shapes_in_any_poses_are_turned_to_agree(seed):
    poses = [POSES[i] for i in np.random.default_rng(seed).integers(0, 24, 12)]
    turned = [pose.turn_back(chair) for pose, chair in zip(poses, chairs(12, seed), strict=True)]
    descriptors = aligning.describe(turned, range(1, 5))
    assert aligning.agreeing_poses(descriptors, poses[:1]) == poses
    unaided = aligning.agreeing_poses(descriptors, list(POSES))
    for pose, grid in zip(unaided, turned, strict=True):  # Training mirrors across X.
        assert np.array_equal(pose.turn(grid), pose.turn(grid)[::-1])


def test_a_folder_that_agrees_is_left_as_it_is():
    assert set(aligning.agreeing_poses(aligning.describe(chairs(60, 0), range(1, 5)), list(POSES))) == {
        POSES[0]
    }


def test_up_and_front_describe_the_first_file(reference, tmp_path):
    poses = [Pose("-x", "+y"), Pose("+z", "-y"), Pose(), Pose("+z", "-y")]
    for seed, pose in enumerate(poses):
        write_obj(tmp_path / f"s{seed}.obj", pieces(bench(seed)), 100 * pose.rotation)
    plan, grids = planned(tmp_path, up="-X", front="y")
    assert [Pose(*axes) for axes in plan.notes["poses"].values()] == poses
    assert min(part_iou(grids[key], reference[key]) for key in reference) > 0.8


def split(keys, given=None):
    return split_shapes({key: (given or {}).get(key) for key in keys}, {key: key.encode() for key in keys})


@seeded
@given(st.sets(st.text("abc123", min_size=1, max_size=8), min_size=3, max_size=40))
def test_every_split_gets_its_share(keys):
    splits = list(split(keys).values())
    assert min(splits.count("validation"), splits.count("test")) >= (2 if len(keys) >= 10 else 1)
    assert splits.count("train") >= max(1, len(keys) // 2 - 1)


def test_adding_shapes_moves_none():
    keys = [f"model{index}" for index in range(400)]
    assert split(keys[:100]).items() <= split(keys).items()
    assert 25 < list(split(keys).values()).count("test") < 55


def test_copies_stay_together_and_the_users_split_is_kept(tmp_path):
    make_folder(tmp_path / "Train", count=5)
    shutil.copy(tmp_path / "Train/s1.obj", tmp_path / "Train/s1 copy.obj")
    write_groups(tmp_path / "test", "s0", bench(1))
    plan, _ = planned(tmp_path)
    assert set(plan.jobs["test"]) == {"test_s0", "s1", "s1 copy"} and len(plan.jobs["validation"]) == 1


def test_files_called_alike_in_folders_are_distinct_shapes(tmp_path):
    for key in ("a.v1", "a.v2", "__MACOSX", ".cache"):
        write_groups(tmp_path / "all" / key, "model", bench(0))
    assert list(find_shapes(tmp_path)) == ["a.v1", "a.v2"]


def test_the_command_prepares_the_good_shapes_and_names_the_rest(tmp_path, capsys):
    source, data = make_folder(tmp_path / "My Benches"), tmp_path / "data"
    write_obj(source / "plain.obj", pieces(bench(9), "bench"))
    (source / "empty.stl").touch()
    (source / "other.fbx").write_bytes(b"Kaydara")
    packed = shutil.make_archive(source, "zip", tmp_path, source.name)
    assert main(["prepare", "--source", packed, "--data_dir", str(data)]) == 1
    out, err = capsys.readouterr()
    assert "Prepared part_folder/my_benches: 4 shapes" in out and "back (4), leg (4), seat (4)" in out
    assert all(f"skipped {key}: My Benches.zip/" in err for key in ("plain", "empty", "other"))
    assert (data / "part_folder/my_benches/1.0.0/sheet.png").read_bytes().startswith(b"\x89PNG")
    assert load_shapes("my_benches", data).splits["train"].labels.shape == (2, 32, 32, 32)
    assert len(tfds.load("part_folder/my_benches", split="test", data_dir=data)) == 1
    assert not list(data.glob(".*")) and not list(data.rglob("scratch*"))


def count_shapes(shapes):
    return sum(len(split.shape_ids) for split in shapes.splits.values())


def test_a_changed_folder_replaces_the_data_and_a_failure_keeps_it(tmp_path, monkeypatch):
    source, data = make_folder(tmp_path / "bench"), tmp_path / "data"
    preparing.prepare(source, data_dir=data, options=FolderOptions(parts=("seat", "leg", "back")))
    write_groups(source, "new", bench(7))
    shapes = load_shapes("bench", data, source)
    assert count_shapes(shapes) == 5 and shapes.part_names == ("seat", "leg", "back")

    with pytest.raises(InputError, match="came from another folder"):
        preparing.prepare(make_folder(tmp_path / "other/bench"), data_dir=data)
    with pytest.raises(InputError, match="does not hold armchair"):
        load_shapes("armchair", data, source)

    (source / "new.obj").unlink()
    rename = Path.rename

    def interrupted(path, target):
        if path.parent.name.startswith(".dc-tf-") and path.name == "1.0.0":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        preparing.prepare(source, data_dir=data)
    for path in source.iterdir():
        path.write_text("junk")
    with pytest.raises(InputError, match="needs at least 3"):
        preparing.prepare(source, data_dir=data)
    assert count_shapes(load_shapes("bench", data)) == 5


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--source", "missing"], "missing: no such file"),
        (["--source", "bench/s0.obj"], "not a folder"),
        (["--source", "empty"], "holds no meshes"),
        (["bench"], "--source bench"),
        (["--source", "bench", "--resolution", "48"], "32 or 64"),
        (["--source", "bench", "--category", "../"], "cannot name a category"),
        (["--source", "bench", "--up", "w"], "--up must be"),
        (["--source", "bench", "--parts", "leg,Leg"], "different names"),
        (["--category", "sofa"], "no category 'sofa'"),
        (["--resolution", "64"], "ready-made 32³"),
    ],
)
def test_misuse_gets_one_line(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(make_folder(tmp_path / "bench", count=1).parent)
    Path("empty").mkdir()
    assert main(["prepare", *words, "--data_dir", "data"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not list(tmp_path.rglob("*.tfrecord*"))
