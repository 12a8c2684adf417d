import hashlib
import http.server
import importlib.util
import io
import json
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import tensorflow_datasets as tfds
from labelled_sources import (
    CHAIR,
    bench,
    mat_bytes,
    part_iou,
    pieces,
    sample,
    write_binvox,
    write_lists,
    write_obj,
    write_tar,
)

from dc_tf.categories import CATEGORIES
from dc_tf.cli.main import main
from dc_tf.datasets import ShapenetPartVox, armchair, benchmark, benchmark_layouts
from dc_tf.datasets.folder_layout import Entry
from dc_tf.datasets.loading import load_shapes
from dc_tf.datasets.preparing import prepare
from dc_tf.errors import InputError
from dc_tf.geometry.chairs import chairs
from dc_tf.io import archives

GRIDS = dict(zip("abcde", chairs(5, seed=0, arms=True), strict=True))
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    """Whatever goes wrong, no test asks for the real addresses."""
    nowhere = {
        name: file._replace(url=f"http://127.0.0.1:1/{name}") for name, file in armchair.DOWNLOADS.items()
    }
    monkeypatch.setattr(armchair, "DOWNLOADS", nowhere)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def armchairs(tmp_path):
    folder = tmp_path / "armchairs"
    write_lists(folder, train="edcba", validation="cd", test="d")
    write_tar(folder / "chair.tar.gz", {f"chair/{key}.mat": mat_bytes(grid) for key, grid in GRIDS.items()})
    return folder


@pytest.fixture
def served(armchairs, monkeypatch):
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), partial(http.server.SimpleHTTPRequestHandler, directory=armchairs)
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for path in armchairs.iterdir():
        data, url = path.read_bytes(), f"http://127.0.0.1:{server.server_port}/{path.name}"
        armchair.DOWNLOADS[path.name] = armchair.Download(url, len(data), hashlib.sha256(data).hexdigest())
    yield armchairs
    server.shutdown()
    server.server_close()


def ids(shapes):
    return {name: "".join(split.shape_ids) for name, split in shapes.splits.items()}


def test_armchairs_are_as_published_and_in_one_official_split_each(armchairs, tmp_path):
    """The split is never the order of a listing, and the lists' overlap goes to test first."""
    shapes = load_shapes("armchair", tmp_path / "data", armchairs)
    assert ids(shapes) == {"train": "abe", "validation": "c", "test": "d"}
    assert (shapes.category, shapes.part_names, shapes.resolution) == (
        "chair",
        ("back", "seat", "leg", "arm"),
        32,
    )
    assert np.array_equal(shapes.splits["train"].labels, [GRIDS[key] for key in "abe"])
    shutil.rmtree(armchairs)
    assert ids(load_shapes("armchair", tmp_path / "data", armchairs)) == ids(shapes)


def test_tfds_load_reads_the_manual_folder(armchairs, tmp_path):
    shutil.copytree(armchairs, tmp_path / "data/downloads/manual")
    data, info = tfds.load("shapenet_part_vox", split="test", data_dir=tmp_path / "data", with_info=True)
    (example,) = data.as_numpy_iterator()
    assert example["shape_id"] == b"d" and example["labels"].dtype == np.uint8
    assert np.array_equal(example["labels"], GRIDS["d"]) and np.array_equal(example["voxels"], GRIDS["d"] > 0)
    assert info.metadata["part_names"] == ["back", "seat", "leg", "arm"]
    assert info.dataset_size < 5 * 3000  # Without an encoding, TFDS stores every voxel as a number.


def test_download_is_checked_and_a_bad_one_is_not_kept(served, tmp_path):
    archive = served / "chair.tar.gz"
    good = archive.read_bytes()
    archive.write_bytes(good[:-1] + b"!")
    with pytest.raises(InputError, match=r"chair\.tar\.gz: has the wrong checksum"):
        load_shapes("armchair", tmp_path / "data")
    archive.unlink()
    with pytest.raises(InputError, match=r"could not be downloaded.*--source"):
        load_shapes("armchair", tmp_path / "data")
    archive.write_bytes(good)
    assert ids(load_shapes("shapenet_part_vox", tmp_path / "data"))["train"] == "abe"


def test_a_broken_or_unlisted_grid_is_named(armchairs, tmp_path, capsys):
    files = {
        "chair/a.mat": mat_bytes(GRIDS["a"]),
        "chair/b.mat": b"junk",
        "chair/z.mat": mat_bytes(GRIDS["b"]),
    }
    write_tar(armchairs / "chair.tar.gz", files)
    assert main(["prepare", "--source", str(armchairs), "--data_dir", str(tmp_path / "data")]) == 1
    errors = capsys.readouterr().err
    assert (
        "skipped b: chair.tar.gz/chair/b.mat: is not a MATLAB" in errors
        and "skipped z: in none of" in errors
        and "2 skipped" in errors
    )
    assert ids(load_shapes("armchair", tmp_path / "data")) == {"train": "a", "validation": "", "test": ""}


@pytest.mark.parametrize("name", ["../out.txt", "a/../../out.txt", "/out.txt", "..\\out.txt", "C:/out.txt"])
def test_archives_that_point_outside_are_refused(name, tmp_path):
    write_tar(tmp_path / "a.tar.gz", {"fine.txt": b"1", name: b"1"})
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "1")
    for source in ("a.tar.gz", "a.zip"):
        with pytest.raises(InputError, match=f"{source}.*points outside"):
            archives.as_folder(tmp_path / source, tmp_path / "scratch")
    assert not list(tmp_path.rglob("*.txt"))


def test_links_huge_members_and_cut_archives_are_refused(armchairs, tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "link.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        archive.addfile(link, io.BytesIO())
    with pytest.raises(InputError, match="is a link"):
        archives.as_folder(tmp_path / "link.tar", tmp_path)
    (tmp_path / "cut.tar.gz").write_bytes((armchairs / "chair.tar.gz").read_bytes()[:900])
    with pytest.raises(InputError, match=r"cut\.tar\.gz: not a folder, nor a whole"):
        archives.as_folder(tmp_path / "cut.tar.gz", tmp_path)
    monkeypatch.setattr(archives, "MAX_MEMBER_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        archives.as_folder(armchairs / "chair.tar.gz", tmp_path)


def test_data_prepared_by_the_first_release_still_opens(tmp_path):
    """Never make this fixture again: add one for a new version instead."""
    shapes = load_shapes("armchair", archives.as_folder(FIXTURES / "prepared-1.0.0.tar.gz", tmp_path))
    assert ids(shapes) == {"train": "abe", "validation": "c", "test": "d"}
    assert np.unique(shapes.splits["test"].labels).tolist() == [0, 1, 2, 3, 4]


def test_damaged_later_and_unknown_data_sets_get_one_line(armchairs, tmp_path):
    (summary,) = prepare(armchairs, data_dir=tmp_path)
    with pytest.raises(InputError, match=r"no data set 'armchiar'.*shapenet_part_vox/armchair"):
        load_shapes("armchiar", tmp_path)
    with pytest.raises(InputError, match="manual download"):
        load_shapes("shapenet_part_vox/mug", tmp_path)
    shard = next(summary.folder.glob("*-train.tfrecord*"))
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        load_shapes("armchair", tmp_path)
    summary.folder.rename(summary.folder.with_name("99.0.0"))
    with pytest.raises(InputError, match="later release"):
        load_shapes("armchair", tmp_path)


def write_benchmark(folder, layout="normal", keys="abc"):
    write_lists(folder / "train_test_split", train="aq", validation="b", test="c")
    for name in ("points", "points_label"):
        (folder / CHAIR / name).mkdir(parents=True)
    for seed, key in enumerate(keys):
        points, labels = sample(bench(seed))
        points = points @ benchmark.V1.rotation
        if layout == "normal":
            np.savetxt(folder / CHAIR / f"{key}.txt", np.c_[points, 0 * points, labels + 12], fmt="%.6f")
        else:
            np.savetxt(folder / CHAIR / f"points/{key}.pts", points, fmt="%.6f")
            np.savetxt(folder / CHAIR / f"points_label/{key}.seg", labels + 1, fmt="%d")
    return folder


def test_the_configs_cover_the_benchmark():
    assert len(ShapenetPartVox.BUILDER_CONFIGS) == 1 + 2 * 16
    ends = np.cumsum([len(category.part_names) for category in CATEGORIES.values()]).tolist()
    assert [category.first_label for category in CATEGORIES.values()] + [50] == [0, *ends]


def test_both_layouts_as_folder_or_zip_give_the_same_upright_shapes(tmp_path):
    normal = write_benchmark(tmp_path / "normal")
    packed = shutil.make_archive(tmp_path / "v0", "zip", write_benchmark(tmp_path / "old/inner", "v0").parent)
    (summary,) = prepare(normal, data_dir=tmp_path / "one")
    assert summary.name == "shapenet_part_vox/chair" and list(summary.skipped) == ["q"]
    one, two = load_shapes("chair", tmp_path / "one"), load_shapes("chair", tmp_path / "two", packed)
    assert ids(one) == ids(two) == {"train": "a", "validation": "b", "test": "c"}
    (labels,) = one.splits["test"].labels
    assert np.array_equal(labels, two.splits["test"].labels[0])
    back, leg, seat = (np.argwhere(labels == part).mean(axis=0) for part in (1, 2, 3))
    assert back[1] > seat[1] > leg[1] and back[2] < seat[2] - 3
    assert load_shapes("chair_64", tmp_path / "one", normal).splits["train"].labels.shape == (1, 64, 64, 64)


def as_npy(folder):
    shutil.rmtree(folder / "train_test_split")
    for split, key in zip(("train", "val", "test"), "abc", strict=True):
        np.save(folder / CHAIR / f"points/{key}.npy", np.loadtxt(folder / CHAIR / f"points/{key}.pts"))
        (folder / CHAIR / f"points/{key}.pts").unlink()
        row = [4, "Chair", f"{CHAIR}/points/{key}.npy", f"{CHAIR}/points_label/{key}.seg"]
        (folder / f"{split}_split.json").write_text(json.dumps([row]))


def as_part_annotation(folder):
    (folder / "train_test_split").rename(folder.with_name("lists"))
    (folder / CHAIR / "expert_verified").mkdir()
    (folder / CHAIR / "points_label").rename(folder / CHAIR / "expert_verified/points_label")
    (folder / CHAIR / "points/unverified.pts").write_text("1 2 3")


def as_hdf5(folder):
    for split, key in zip(("train", "val", "test"), "abc", strict=True):
        points, labels = (np.loadtxt(next(folder.rglob(f"{key}.{end}"))) for end in ("pts", "seg"))
        with h5py.File(folder / f"ply_data_{split}0.h5", "w") as file:
            file.update(data=[points] * 3, label=[[15], [4], [0]], pid=[labels + 46, labels + 11, labels - 1])
    for name in (CHAIR, "train_test_split"):
        shutil.rmtree(folder / name)


@pytest.mark.parametrize("convert", [as_npy, as_part_annotation, as_hdf5])
def test_the_other_public_forms_give_the_same_grids_and_split(convert, tmp_path):
    def grids(source):
        lists = {path.name: path for path in tmp_path.glob("lists/*")}
        plan = benchmark.plan(source, "chair", 32, None, tmp_path / "scratch", lambda: lists)
        return {split: [job() for job in jobs.values()] for split, jobs in plan.jobs.items()}

    expected = grids(folder := write_benchmark(tmp_path / "outer/inner", "v0"))
    convert(folder)
    if convert is as_part_annotation:
        folder.with_name("lists").rename(tmp_path / "lists")
    for source in (folder, Path(shutil.make_archive(tmp_path / "packed", "tar", folder.parent))):
        assert benchmark_layouts.holds_benchmark(source)
        assert benchmark_layouts.categories_in(source) == (
            ["airplane", "chair", "table"] if convert is as_hdf5 else ["chair"]
        )
        np.testing.assert_equal(grids(source), expected)


def test_a_form_without_lists_gets_the_official_ones(served, tmp_path):
    as_part_annotation(source := write_benchmark(tmp_path / "PartAnnotation", "v0"))
    assert ids(load_shapes("chair", tmp_path / "one", source)) == {
        "train": "ab",
        "validation": "c",
        "test": "",
    }
    next(served.glob("*test*")).unlink()
    with pytest.raises(InputError, match="could not be downloaded; the source has no split lists"):
        prepare(source, data_dir=tmp_path / "two")


@pytest.mark.parametrize("pose", [benchmark.V1, benchmark.V2])
def test_meshes_and_binvox_files_align_from_either_frame(pose, tmp_path):
    cloud = benchmark_layouts.Cloud(Entry(write_benchmark(tmp_path, keys="a") / CHAIR / "a.txt"))
    label = partial(benchmark.label_shape, cloud, CATEGORIES["chair"])
    write_obj(tmp_path / "model.obj", pieces(bench(0)), 3 * pose.rotation)
    from_mesh = label(32, tmp_path / "model.obj")
    assert part_iou(from_mesh, label(32)) > 0.6
    write_binvox(tmp_path / "model.binvox", pose.turn_back(from_mesh > 0))
    assert part_iou(label(32, tmp_path / "model.binvox"), from_mesh) > 0.8
    write_binvox(tmp_path / "model.binvox", (from_mesh > 0).transpose(1, 0, 2))
    with pytest.raises(InputError, match="does not fit"):
        label(32, tmp_path / "model.binvox")


def test_geometry_is_used_where_there_is_some_and_bad_shapes_are_named(tmp_path):
    source = write_benchmark(tmp_path / "source")
    np.savetxt(source / CHAIR / "c.txt", np.c_[np.random.default_rng(0).random((50, 6)), np.full(50, 47)])
    write_obj(
        tmp_path / f"core/{CHAIR}/a/models/model_normalized.obj", pieces(bench(0)), benchmark.V2.rotation
    )
    (summary,) = prepare(source, "Chair", data_dir=tmp_path, shapenet=tmp_path / "core")
    assert summary.from_points_alone == 1 and "other than this category's, 12 to 15" in summary.skipped["c"]
    assert (summary.folder / "skipped.log").read_text().startswith("c: ")
    with pytest.raises(InputError, match="has no binvox file or mesh"):
        prepare(source, "chair", data_dir=tmp_path, shapenet=tmp_path / "source")
    with pytest.raises(InputError, match="has no mug shapes"):
        prepare(source, "mug", data_dir=tmp_path)


@pytest.mark.skipif(not importlib.util.find_spec("apache_beam"), reason="needs the extra dc_tf[beam]")
def test_beam_gives_the_same_data(tmp_path):
    source = write_benchmark(tmp_path / "source", keys="abcde")
    write_lists(source / "train_test_split", train="abq", validation="c", test="de")
    (source / CHAIR / "e.txt").write_text("junk")
    (plain,) = prepare(source, data_dir=tmp_path / "plain")
    (beam,) = prepare(source, data_dir=tmp_path / "beam", beam_flags=[])
    assert beam.skipped == plain.skipped and list(beam.skipped) == ["e", "q"]
    one, two = (load_shapes("chair", tmp_path / folder) for folder in ("plain", "beam"))
    assert ids(one) == ids(two) == {"train": "ab", "validation": "c", "test": "d"}
    assert all(np.array_equal(split.labels, two.splits[name].labels) for name, split in one.splits.items())
