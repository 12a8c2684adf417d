"""The choice of precision, compiler and strategy. Hardware that this machine lacks is mocked."""

import keras
import pytest
import tensorflow as tf

from dc_tf import hardware
from dc_tf.errors import InputError


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def pretend(cpu_flags="avx2", gpus=()):
        (tmp_path / "cpuinfo").write_text(f"flags\t: fpu {cpu_flags}\n")
        monkeypatch.setattr(hardware, "_CPU_INFO", tmp_path / "cpuinfo")
        monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: list(gpus) * (kind == "GPU"))
        monkeypatch.setattr(
            tf.config.experimental, "get_device_details", lambda gpu: {"compute_capability": gpu}
        )

    monkeypatch.delenv("TF_CONFIG", raising=False)
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    monkeypatch.setattr(tf.distribute.cluster_resolver.TPUClusterResolver, "connect", pytest.fail)
    return pretend


@pytest.mark.parametrize(
    ("cpu_flags", "gpus", "precision", "xla"),
    [
        ("avx2 avx512f", [], "float32", False),
        ("avx512_bf16", [], "mixed_bfloat16", False),
        ("amx_bf16", [], "mixed_bfloat16", False),
        ("avx512_bf16", [(7, 5)], "float32", True),
        ("avx2", [(8, 0)], "mixed_bfloat16", True),
        ("avx2", [(9, 0), (7, 0)], "float32", True),
    ],
)
def test_precision_and_xla_suit_the_hardware(machine, cpu_flags, gpus, precision, xla):
    machine(cpu_flags, gpus)
    assert (hardware.precision(), hardware.use_xla()) == (precision, xla)
    assert hardware.precision("float32") == "float32"


def test_bfloat16_needs_onednn(machine, monkeypatch):
    machine("avx512_bf16")
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    assert hardware.precision() == "float32"


def test_the_global_policy_is_put_back():
    before = keras.config.dtype_policy().name
    with hardware.precision_scope("mixed_bfloat16"):
        assert keras.layers.Dense(1).compute_dtype == "bfloat16"
    assert keras.config.dtype_policy().name == before


def test_no_tpu_is_looked_for_and_several_gpus_are_mirrored(machine, monkeypatch):
    machine(gpus=[(8, 0)])
    assert hardware.strategy() is tf.distribute.get_strategy()
    machine(gpus=[(8, 0), (8, 0)])
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", lambda: "mirrored")
    assert hardware.strategy() == "mirrored"


def test_a_named_tpu_is_used_or_its_failure_explained(monkeypatch):
    def connect(tpu):
        if tpu != "mine":
            raise ValueError("Could not lookup TPU metadata.\nMore.")
        return "resolver"

    monkeypatch.setattr(tf.distribute.cluster_resolver.TPUClusterResolver, "connect", connect)
    monkeypatch.setattr(tf.distribute, "TPUStrategy", lambda resolver: ("tpu", resolver))
    assert hardware.strategy("mine") == ("tpu", "resolver")
    with pytest.raises(InputError, match=r"the TPU 'other' cannot be used: Could not lookup TPU metadata\.$"):
        hardware.strategy("other")


@pytest.mark.parametrize(
    "tf_config",
    [
        "{cluster: 1}",
        '{"cluster": {"worker": ["127.0.0.1:1"]}}',
        '{"cluster": {"worker": ["127.0.0.1:1"]}, "task": {"type": "worker", "index": 1}}',
        '{"cluster": {"worker": ["127.0.0.1:1"], "ps": []}, "task": {"type": "worker", "index": 0}}',
    ],
)
def test_a_faulty_tf_config_is_refused(monkeypatch, tf_config):
    monkeypatch.setenv("TF_CONFIG", tf_config)
    with pytest.raises(InputError, match="TF_CONFIG must list the workers"):
        hardware.strategy()
