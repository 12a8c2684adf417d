"""The ONNX graphs that stand in for TensorFlow, their cache, and the commands that run on them."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import dc_tf
from dc_tf import outputs
from dc_tf.cli.main import main
from dc_tf.geometry.chairs import chairs
from dc_tf.models import graph_cache, loading, onnx_graphs, shared

GRIDS = chairs(6, seed=11) > 0


@pytest.fixture(scope="module")
def entry():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "_is_one_of_sixteen", lambda _: False)
        dc_tf.load("chair")
    return graph_cache.read(graph_cache.place_of(loading.bundled()["chair"].read_bytes()))


@pytest.fixture
def as_a_users_model(monkeypatch):
    """The bundled model poses and labels with its own networks."""
    monkeypatch.setattr(loading, "_is_one_of_sixteen", lambda _: False)


@pytest.fixture
def exports(entry, as_a_users_model, tmp_path, monkeypatch):
    """An empty cache, and a count of the exports that fill it."""
    calls = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(loading, "_network_in", lambda *_: None)
    monkeypatch.setattr(loading, "_part_network", lambda *_: SimpleNamespace(facts=lambda: entry[0]))
    monkeypatch.setattr(onnx_graphs, "export", lambda _: calls.append(1) or entry[1])
    return calls


@pytest.mark.usefixtures("as_a_users_model")
def test_the_graphs_agree_with_keras_and_are_what_export_writes(tmp_path, monkeypatch):
    quick, keras = dc_tf.load("chair"), dc_tf.load("chair", "float32")
    assert not quick.needs_tensorflow and keras.needs_tensorflow
    np.testing.assert_array_equal(quick.segment(GRIDS), keras.segment(GRIDS))
    assert not quick.segment(np.zeros_like(GRIDS[:1])).any()
    np.testing.assert_allclose(quick.part_probabilities(GRIDS), keras.part_probabilities(GRIDS), atol=1e-3)
    views, finder = GRIDS[:, ::2, ::2, ::2], keras.network.pose_finder  # A bundled model's is all zeros.
    finder.set_weights([np.random.default_rng(0).normal(0, 0.1, weight.shape) for weight in finder.weights])

    monkeypatch.setattr(loading, "load", lambda *_: keras)
    assert main(["export", "--format", "onnx", "--out", str(tmp_path)]) == 0
    assert {file.name for file in (tmp_path / "1").iterdir()} == {"segment.onnx", "pose.onnx", "model.json"}
    written = onnx_graphs.Graph((tmp_path / "1/segment.onnx").read_bytes())
    np.testing.assert_array_equal(written(voxels=GRIDS)["labels"], quick.segment(GRIDS))
    posed = onnx_graphs.Graph((tmp_path / "1/pose.onnx").read_bytes())(voxels=views)["logits"]
    assert posed.std() > 0.01
    np.testing.assert_allclose(posed, keras.judge.logits(views), atol=1e-3)


def test_a_bundled_model_exports_the_graphs_that_its_commands_run(entry, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_graphs, "export", lambda _, names: {name: entry[1][name] for name in names})
    assert main(["export", "--format", "onnx", "--model", "mug", "--out", str(tmp_path)]) == 0
    assert {file.stem for file in (tmp_path / "1").iterdir()} == {"segment", "model", *shared.NAMES}
    assert (tmp_path / "1/labeller.onnx").read_bytes() == shared.graph("labeller").data


@pytest.mark.usefixtures("as_a_users_model")
def test_weights_that_are_changed_through_the_network_count():
    model = dc_tf.load("chair")
    model.network.pose_finder.logits.set_weights(
        [0 * w for w in model.network.pose_finder.logits.get_weights()]
    )
    assert not model.judge.is_trained


def test_what_onnx_cannot_run_is_left_to_tensorflow():
    import tensorflow as tf

    def unconvertible(voxels):
        return {"labels": tf.math.igamma(tf.cast(voxels, "float32") + 1, 2.0)}

    assert onnx_graphs.converted(unconvertible, {"voxels": GRIDS}) is None


def test_a_damaged_entry_is_made_again_and_other_weights_get_another(exports, tmp_path):
    for _ in range(2):
        dc_tf.load("chair")
    (place,) = tmp_path.rglob("*.zip")
    whole = place.read_bytes()
    assert len(exports) == 1 and graph_cache.place_of(b"other") != place
    for damaged in (b"", whole[:-100], whole[:5000] + bytes(64) + whole[5064:]):
        place.write_bytes(damaged)
        assert dc_tf.load("chair").segment(GRIDS[:1]).any()
    assert len(exports) == 4 and graph_cache.read(place)


def test_other_accounts_cannot_read_the_cached_weights(tmp_path):
    graph_cache.write(place := tmp_path / "entry.zip", {}, {})
    assert graph_cache.read(place) and not place.stat().st_mode & 0o077


def test_an_unwritable_cache_costs_only_time(exports, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert dc_tf.load("chair").segment(GRIDS[:1]).any()


def test_a_folder_is_shared_between_processes_without_tensorflow_or_telemetry(tmp_path):
    for name in shared.NAMES:
        shared._graph.__wrapped__(name)  # Fills the cache.
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/README.txt").write_text("words")
    (tmp_path / "in/bad.stl").write_text("words")
    for index, name in enumerate(("a.npy", "deep/a.npy", "b.npy")):
        np.save(tmp_path / "in" / name, GRIDS[index])
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    cache = graph_cache.place_of(b"").parents[2]
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/dc_tf").symlink_to(cache / "dc_tf")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    environment |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "dc_tf", "decompose", "in", "--out", "out", "--jobs", "2"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "bad.stl" in done.stderr and "1 of 4 files failed" in done.stderr
    for name, grid in zip(("a", "deep_a", "b"), GRIDS, strict=False):
        np.testing.assert_array_equal(np.load(tmp_path / "out" / name / "labels.npy") > 0, grid)
    assert not list((tmp_path / "cache").rglob("*onnxruntime*"))  # Where it would keep its reports.


def test_a_namesake_or_an_edited_result_is_never_replaced(entry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, grid in zip("xy", GRIDS, strict=False):
        (tmp_path / folder).mkdir()
        np.save(f"{folder}/model.npy", grid)
    for source in "xyy":
        assert main(["decompose", f"{source}/model.npy", "--out", "out"]) == 0
    (tmp_path / "out/model/parts.glb").write_text("edited")
    assert main(["decompose", "x/model.npy", "--out", "out"]) == 0
    assert sorted(folder.name for folder in (tmp_path / "out").iterdir()) == ["model", "model_2", "model_3"]
    assert (tmp_path / "out/model/parts.glb").read_text() == "edited"
    assert (tmp_path / "out/model_3" / outputs.RECORD).exists()
    for name, grid in zip(("model", "model_2", "model_3"), GRIDS[[0, 1, 0]], strict=True):
        np.testing.assert_array_equal(np.load(f"out/{name}/labels.npy") > 0, grid)
