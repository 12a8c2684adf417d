"""dc-tf prepare on a folder of the user's own."""

import shutil
from pathlib import Path

import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from labelled_sources import (
    bench,
    make_folder,
    pieces,
    write_groups,
    write_obj,
)

from dc_tf.cli.main import main
from dc_tf.datasets import preparing
from dc_tf.datasets.loading import load_shapes
from dc_tf.datasets.plans import FolderOptions
from dc_tf.errors import InputError


def test_the_command_prepares_the_good_shapes_and_names_the_rest(tmp_path, capsys):
    source, data = make_folder(tmp_path / "My Benches"), tmp_path / "data"
    write_obj(source / "plain.obj", pieces(bench(9), "bench"))
    (source / "empty.stl").touch()
    (source / "other.blend").write_bytes(b"BLENDER")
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
        (["--source", "bench", "--labels", "colors"], "no labels where --labels colors says"),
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


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gets_one_line_and_leaves_nothing(tmp_path, monkeypatch, capsys):
    writer = tf.io.TFRecordWriter
    monkeypatch.setattr(tf.io, "TFRecordWriter", lambda *_, **__: writer("/dev/full"))
    source, data = make_folder(tmp_path / "bench"), tmp_path / "data"
    assert main(["prepare", "--source", str(source), "--data_dir", str(data)]) == 1
    assert capsys.readouterr().err == f"dc-tf prepare: {data}: no space left on device\n"
    assert not [path for path in data.rglob("*") if path.is_file()]
