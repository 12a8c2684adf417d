"""Saved models: the round trip, the format version, and that loading runs no code."""

import json
import pickle
import zipfile

import keras
import numpy as np
import pytest
from toy_task import ToyNetwork

from dc_tf import hardware, saving
from dc_tf.errors import InputError
from dc_tf.parts.network import DecomposerComposer

X = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)


@pytest.fixture
def saved(tmp_path):
    saving.save(ToyNetwork(0.0), tmp_path / "toy.keras")
    return tmp_path / "toy.keras"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = json.dumps(change(json.loads(members[member])))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("trained", ["float32", "mixed_bfloat16"])
@pytest.mark.parametrize("here", ["float32", "mixed_bfloat16"])
def test_a_model_loads_in_this_machines_precision(tmp_path, monkeypatch, trained, here):
    with hardware.precision_scope(trained):
        network = ToyNetwork(0.0)
    saving.save(network, tmp_path / "toy.keras")
    monkeypatch.setattr(hardware, "_has_bfloat16", lambda: here != "float32")
    loaded = saving.load(tmp_path / "toy.keras")
    assert {loaded.dtype_policy.name, loaded.head.stack[0].dtype_policy.name} == {here}
    np.testing.assert_equal(loaded.get_weights(), network.get_weights())


def test_keras_itself_opens_the_file(saved):
    np.testing.assert_array_equal(keras.saving.load_model(saved)(X), saving.load(saved, "float32")(X))


def test_a_failed_save_keeps_the_old_model(saved, monkeypatch):
    before = saved.read_bytes()
    monkeypatch.setattr(json, "loads", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        saving.save(ToyNetwork(0.0), saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_a_later_format_is_refused(saved):
    rewrite(saved, "metadata.json", lambda metadata: metadata | {"dc_tf_format": 9})
    with pytest.raises(InputError, match=r"toy\.keras: is in format 9.*upgrade"):
        saving.load(saved)


def test_someone_elses_keras_model_is_refused(tmp_path):
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(tmp_path / "other.keras")
    with pytest.raises(InputError, match="was not written by dc_tf"):
        saving.load(tmp_path / "other.keras")


@pytest.mark.parametrize(
    "foreign",
    [
        {"module": "keras.layers", "class_name": "Lambda", "config": {}, "registered_name": None},
        {"class_name": "__lambda__", "config": {"value": ["", None, None]}},
        {"module": "builtins", "class_name": "function", "config": "print", "registered_name": "function"},
        {"module": "this", "class_name": "Zen", "config": {}, "registered_name": "dc_tf>Zen"},
        {"module": "dc_tf.__main__", "class_name": "main", "config": {}, "registered_name": "dc_tf>main"},
    ],
)
def test_only_our_layers_are_built(saved, foreign, capsys):
    rewrite(saved, "config.json", lambda model: model | {"config": model["config"] | {"dropout": foreign}})
    with pytest.raises(InputError, match="not one of dc_tf's layers"):
        saving.load(saved)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-40], lambda data: pickle.dumps([1])]
)
def test_a_broken_file_is_named(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match=r"toy\.keras: is not a \.keras model, or is damaged"):
        saving.load(saved)


def test_settings_that_the_class_does_not_know_get_one_line(saved):
    rewrite(saved, "config.json", lambda model: model | {"config": {"colour": "red"}})
    with pytest.raises(InputError, match=r"toy\.keras: cannot be loaded as a model: [^\n]*$"):
        saving.load(saved)


def test_missing_and_oversized_files_are_refused(saved, monkeypatch):
    with pytest.raises(InputError, match="no such file"):
        saving.load(saved.with_name("absent.keras"))
    monkeypatch.setattr(saving, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="more than the limit"):
        saving.load(saved)


def test_compression_that_hides_its_size_is_refused(saved):
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("more", b"", zipfile.ZIP_BZIP2)
    with pytest.raises(InputError, match="is not compressed as"):
        saving.load(saved)


def test_half_rounds_large_arrays_alone(tmp_path):
    network = DecomposerComposer(("a", "b"), width=8)
    for half in (False, True):
        saving.save(network, tmp_path / f"{half}.keras", half)
    assert (tmp_path / "True.keras").stat().st_size < 0.7 * (tmp_path / "False.keras").stat().st_size
    for old, new in zip(
        network.get_weights(), saving.load(tmp_path / "True.keras").get_weights(), strict=True
    ):
        np.testing.assert_array_equal(new, old.astype("float16") if old.size >= 1024 else old)
