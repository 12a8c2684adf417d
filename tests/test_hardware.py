"""The choice of precision, compiler and strategy. Hardware that this machine lacks is mocked."""

import subprocess
import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import config

from dc_tf import hardware
from dc_tf.errors import InputError
from dc_tf.geometry.chairs import chairs
from dc_tf.kernels import bits
from dc_tf.parts import boxes, contacts, layout, mending


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def pretend(cpu_flags="avx2", gpus=()):
        (tmp_path / "cpuinfo").write_text(f"flags\t: fpu {cpu_flags}\n")
        monkeypatch.setattr(hardware, "_CPU_INFO", tmp_path / "cpuinfo")
        monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: list(gpus) * (kind == "GPU"))
        monkeypatch.setattr(
            tf.config.experimental,
            "get_device_details",
            lambda gpu: {"compute_capability": gpu, "device_name": "A100"},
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


def test_determinism_turns_xla_off(machine):
    machine(gpus=[(8, 0)])
    tf.config.experimental.enable_op_determinism()
    try:
        assert not hardware.use_xla()
    finally:
        config.disable_op_determinism()


def on(*devices):
    return SimpleNamespace(
        num_replicas_in_sync=len(devices), extended=SimpleNamespace(worker_devices=devices)
    )


def test_a_remote_tpu_computes_in_bfloat16(machine):
    machine()
    remote = on(*(f"/job:worker/replica:0/task:0/device:TPU:{index}" for index in range(8)))
    assert hardware.precision("auto", remote) == "mixed_bfloat16" != hardware.precision("auto", on("/cpu:0"))
    assert hardware.describe(remote, "mixed_bfloat16") == "Training on 8 TPUs, in bfloat16"


def test_the_devices_are_named_and_so_is_an_unused_gpu(machine, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: [])
    machine(gpus=[(8, 0)])
    assert hardware.describe(hardware.strategy(), "float32") == "Training on 1 GPU (A100), in float32"
    machine()
    assert hardware.describe(hardware.strategy(), "float32") == "Training on the CPU, in float32"
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Tesla T4")
    (tmp_path / "nvidia-smi").chmod(0o755)
    said = hardware.describe(hardware.strategy(), "float32")
    assert "Tesla T4 is not used" in said and 'pip install ".[gpu]"' in said
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware.describe(hardware.strategy(), "float32").endswith("CUDA_VISIBLE_DEVICES is ''")


def test_a_local_tpu_needs_its_extra(machine, monkeypatch):
    monkeypatch.setattr(hardware.importlib.util, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"\[tpu\]"):
        hardware.strategy("local")


def test_windows_needs_neither_fcntl_nor_resource(monkeypatch):
    program = (
        "import sys; sys.modules.update(fcntl=None, resource=None); from dc_tf.cli.main import main;"
        "sys.exit(main(['train', '--help']) + main(['evaluate', '--help']))"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    process = SimpleNamespace(memory_info=lambda: SimpleNamespace(peak_wset=5))
    monkeypatch.setattr("psutil.Process", lambda: process)
    monkeypatch.setattr(hardware, "sys", SimpleNamespace(platform="win32"))
    assert hardware.peak_memory_bytes() == 5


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


def test_a_gpus_wide_integers_give_the_same_results(monkeypatch):
    masks = (chairs(1, seed=0)[:, None] == np.arange(1, 5).reshape(4, 1, 1, 1)).astype("float32")
    broken = masks.sum(axis=1) * np.where(np.arange(32) == 5, 0.4, 1).astype("float32")[:, None]

    def results():
        where = layout.measure(bits.pack(masks), anchor=1)
        parts, apart = (
            boxes.stretch(masks, where.boxes),
            where.boxes + np.arange(4, dtype="f4")[:, None, None] % 2,
        )
        closed = contacts.close_gaps(parts, boxes.sides(where.boxes), apart, where.touches, where.points, 1)
        return list(map(np.asarray, [*where, parts, closed, mending.mend(keras.ops.array(broken))]))

    narrow = results()
    monkeypatch.setattr(hardware, "integers", lambda: "int64")
    np.testing.assert_equal(results(), narrow)
    assert narrow[-1].sum() > (broken > 0.5).sum()
