"""The exported SavedModel against the package's own results."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2, saved_model_pb2

import dc_tf
from dc_tf import serving
from dc_tf.cli.main import main
from dc_tf.errors import InputError
from dc_tf.geometry.chairs import chairs
from dc_tf.models.paper import PaperNetwork

VOXELS, DONOR = np.split(chairs(6, seed=3), 2)  # Labels, since any value but 0 is occupied.
PART = np.array([b"leg", b" Back", b"arm"])


@pytest.fixture(scope="module")
def model():
    return dc_tf.load("chair", "float32")


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "chair"
    serving.export(dc_tf.load("chair", "mixed_bfloat16").network, folder)
    return folder / "1"


@pytest.fixture(scope="module")
def request_as_a_server(version):
    """Feeds tensors as a server does, without the checks of shape that Python's Session.run adds."""
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(version)).signature_def

    def request(name, **inputs):
        feeds = [signatures[name].inputs[key].name for key in inputs]
        options = config_pb2.CallableOptions(feed=feeds, fetch=[signatures[name].outputs["labels"].name])
        return session._make_callable_from_options(options)(*inputs.values())[0]

    yield request
    session.close()


def graph_of(version):
    return saved_model_pb2.SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]


def test_every_signature_runs_without_the_package_through_both_loaders(model, version, tmp_path):
    codes = model.decompose(VOXELS)
    swapped, parts = codes.copy(), [2, 0, 3]
    swapped[range(3), parts] = model.decompose(DONOR)[range(3), parts]
    np.savez(tmp_path / "in.npz", voxels=VOXELS, donor=DONOR, part=PART, codes=codes[::-1])
    client = Path(__file__).with_name("serving_client.py")
    subprocess.run([sys.executable, client, version, "in.npz", "out.npz"], cwd=tmp_path, check=True)
    results = np.load(tmp_path / "out.npz")
    labels = {
        "serving_default": model.compose(codes),
        "compose": model.compose(codes[::-1]),
        "segment": model.segment(VOXELS),
        "swap": model.compose(swapped),
    }
    for loader in ("session", "object"):
        np.testing.assert_allclose(results[f"{loader} decompose codes"], codes, atol=1e-4)
        assert results[f"{loader} decompose part_names"].astype(str).tolist() == [list(model.part_names)] * 3
        for name, expected in labels.items():
            found = results[f"{loader} {name} labels"]
            assert found.dtype == np.uint8 and found.any()
            assert np.count_nonzero(found != expected) <= 3  # A voxel may sit on the threshold.


@pytest.mark.parametrize("count", [1, 2, 19])
def test_any_batch_size(model, request_as_a_server, count):
    voxels = chairs(count, seed=4)
    labels = request_as_a_server("serving_default", voxels=voxels)
    assert np.count_nonzero(labels != model.compose(model.decompose(voxels))) <= count


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"part": np.array([b"leg", b"wing", b"arm"], object)}, "part must be one of: back, seat, leg, arm"),
        ({"donor": DONOR[:1]}, "same batch size"),
        ({"donor": np.ones((3, 64, 32, 16), np.uint8)}, "not compatible with expected shape"),
    ],
)
def test_a_bad_swap_is_refused(request_as_a_server, change, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        request_as_a_server(
            "swap", **{"voxels": VOXELS, "donor": DONOR, "part": PART.astype(object), **change}
        )


def test_a_grid_of_another_size_and_a_nan_code_are_refused(model, request_as_a_server):
    with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible with expected shape"):
        request_as_a_server("segment", voxels=np.ones((1, 64, 64, 64), np.uint8))
    with pytest.raises(tf.errors.InvalidArgumentError, match="codes must be finite"):
        request_as_a_server("compose", codes=np.full((1, 4, model.code_size), np.nan, np.float32))


def test_a_bfloat16_model_is_exported_in_float32_with_its_part_names(model, version):
    functions = graph_of(version).graph_def.library.function
    types = {value.type for f in functions for node in f.node_def for value in node.attr.values()}
    assert tf.float32.as_datatype_enum in types and tf.bfloat16.as_datatype_enum not in types
    described = json.loads((version / "assets.extra" / "model.json").read_text())
    assert (described["part_names"], described["resolution"]) == (list(model.part_names), 32)


def test_the_paper_preset_exports(tmp_path):
    network = PaperNetwork(["top", "leg"])
    served = tf.saved_model.load(serving.export(network, tmp_path))
    labels = served.signatures["serving_default"](voxels=tf.constant(VOXELS))["labels"]
    assert labels.shape == VOXELS.shape
    codes = served.signatures["decompose"](voxels=tf.constant(VOXELS))["codes"]
    np.testing.assert_allclose(codes, network.decompose(VOXELS > 0), atol=1e-4)


@pytest.fixture
def no_signatures(monkeypatch):
    """Skips the tracing, for tests of where an export goes."""
    monkeypatch.setattr(serving, "_signatures", lambda network: {})
    monkeypatch.setattr(serving, "_in_float32", lambda network: network)


def test_the_command_adds_a_version_and_keeps_the_others(no_signatures, tmp_path, capsys):
    for name in ("2", "9", "notes", "²"):
        (tmp_path / name).mkdir()
    assert main(["export", "--out", str(tmp_path)]) == 0
    assert str(tmp_path / "10") in capsys.readouterr().out
    assert {entry.name for entry in tmp_path.iterdir()} == {"2", "9", "10", "notes", "²"}
    assert (tmp_path / "10" / "saved_model.pb").is_file()
    with pytest.raises(InputError, match="itself one version"):
        serving.next_version(tmp_path / "10")


def test_a_failed_export_leaves_nothing(no_signatures, model, tmp_path, monkeypatch):
    def fill_the_disk(module, folder, *_):
        Path(folder, "saved_model.pb").touch()
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(tf.saved_model, "save", fill_the_disk)
    with pytest.raises(OSError, match="No space left"):
        serving.export(model.network, tmp_path / "served")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words", [[], ["chair", "--out", "x"], ["--out", "file"], ["--out=x", "--model=no"]])
def test_a_bad_command_gets_one_line(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    assert main(["export", *words]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert [entry.name for entry in tmp_path.iterdir()] == ["file"]
