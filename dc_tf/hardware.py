"""Chooses the precision, the compiler and the devices that suit this machine.

Weights are float32 everywhere. Only the arithmetic inside layers changes, so a model trained in one
precision runs in the other.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from dc_tf.errors import InputError

_CPU_INFO = Path("/proc/cpuinfo")
_BFLOAT16_INSTRUCTIONS = {"avx512_bf16", "amx_bf16"}
_FIRST_BFLOAT16_GPU = (8, 0)  # Ampere's compute capability.


def precision(choice: str = "auto") -> str:
    """The name of a Keras dtype policy. "auto" is bfloat16 only where the hardware computes in it."""
    if choice != "auto":
        return choice
    return "mixed_bfloat16" if _has_bfloat16() else "float32"


@contextlib.contextmanager
def precision_scope(choice: str = "auto") -> Iterator[None]:
    """Layers made in this block compute in that precision. Keras's global policy is put back after it."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision(choice))
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def use_xla() -> bool:
    """Whether to ask for XLA. It pays on a GPU, and makes a CPU's convolutions many times slower.

    A TPU compiles everything without being asked.
    """
    return bool(_devices("GPU"))


def strategy(tpu: str | None = None) -> Any:
    """The tf.distribute strategy: the named TPU, else TF_CONFIG's workers, else every GPU, else the CPU.

    Call it before any other use of TensorFlow. No TPU is looked for unless one is named, because the
    search asks a cloud's metadata server.
    """
    import tensorflow as tf

    if tpu:
        try:
            resolver = tf.distribute.cluster_resolver.TPUClusterResolver.connect(tpu=tpu)
            return tf.distribute.TPUStrategy(resolver)
        except (ImportError, RuntimeError, ValueError, tf.errors.OpError) as error:
            raise InputError(f"the TPU {tpu!r} cannot be used: {str(error).splitlines()[0]}") from error
    if _names_workers(os.environ.get("TF_CONFIG", "")):
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def _names_workers(tf_config: str) -> bool:
    """Whether TF_CONFIG describes a cluster. A faulty one would otherwise hang or train alone."""
    try:
        described = json.loads(tf_config.strip() or "{}")
        if not described:
            return False
        cluster, task = described["cluster"], described["task"]
        sound = set(cluster) <= {"chief", "worker"} and 0 <= int(task["index"]) < len(cluster[task["type"]])
    except (ValueError, KeyError, TypeError):
        sound = False
    if not sound:
        raise InputError(
            "TF_CONFIG must list the workers and say which of them this is, as in "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
        )
    return True


def _devices(kind: str) -> list[Any]:
    if keras.backend.backend() != "tensorflow":
        return [name for name in keras.distribution.list_devices() if name.startswith(kind.lower())]
    import tensorflow as tf

    return tf.config.get_visible_devices(kind)


def _has_bfloat16() -> bool:
    if _devices("TPU"):
        return True
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    if gpus := _devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return all(gpu.get("compute_capability", (0, 0)) >= _FIRST_BFLOAT16_GPU for gpu in details)
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS", "").lower() in ("0", "false") or not _CPU_INFO.exists():
        return False  # The fast bfloat16 kernels are oneDNN's.
    return not _BFLOAT16_INSTRUCTIONS.isdisjoint(_CPU_INFO.read_text().split())
