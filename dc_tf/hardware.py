"""Chooses the precision, the compiler and the devices that suit this machine.

Weights are float32 everywhere. Only the arithmetic inside layers changes, so a model trained in one
precision runs in the other.
"""

import contextlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from dc_tf.errors import InputError

_CPU_INFO = Path("/proc/cpuinfo")
_BFLOAT16_INSTRUCTIONS = {"avx512_bf16", "amx_bf16"}
_FIRST_BFLOAT16_GPU = (8, 0)  # Ampere's compute capability.

# Lets a session have threads of its own, for kernels/graphs.py. TensorFlow reads it at its first operation.
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")


def precision(choice: str = "auto", strategy: Any = None) -> str:
    """The name of a Keras dtype policy. "auto" is bfloat16 only where the hardware computes in it.

    A remote TPU is not among this machine's devices, so only the `strategy` that uses it tells of it.
    """
    if choice != "auto":
        return choice
    on_tpu = strategy is not None and "TPU" in _kinds(strategy)
    return "mixed_bfloat16" if on_tpu or _has_bfloat16() else "float32"


@contextlib.contextmanager
def precision_scope(choice: str = "auto") -> Iterator[None]:
    """Layers made in this block compute in that precision. Keras's global policy is put back after it."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision(choice))
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def integers() -> str:
    """The dtype for large tensors of small integers.

    With a GPU, TensorFlow computes int32 on the host. A CPU is quicker with it, and JAX has no other.
    """
    return "int64" if keras.backend.backend() == "tensorflow" and _devices("GPU") else "int32"


def use_xla() -> bool:
    """Whether to ask for XLA. It pays on a GPU, and makes a CPU's convolutions many times slower.

    A TPU compiles everything without being asked. Where the user has asked for determinism, XLA refuses some
    gradients, such as that of max pooling.
    """
    return bool(_devices("GPU")) and not _is_deterministic()


def strategy(tpu: str | None = None) -> Any:
    """The tf.distribute strategy: the named TPU, else TF_CONFIG's workers, else every GPU, else the CPU.

    Call it before any other use of TensorFlow. No TPU is looked for unless one is named, because the
    search asks a cloud's metadata server.
    """
    import tensorflow as tf

    if tpu == "local" and importlib.util.find_spec("libtpu") is None:
        raise InputError(
            'this TensorFlow cannot run on a TPU; in a new environment, run: pip install ".[tpu]"'
        )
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


def describe(strategy: Any, policy: str) -> str:
    """What a run trains on, and on a second line why, if that leaves a GPU of this machine unused."""
    import tensorflow as tf

    kinds, count = _kinds(strategy), strategy.num_replicas_in_sync
    gpus = _devices("GPU") if "GPU" in kinds else []
    models = {tf.config.experimental.get_device_details(gpu).get("device_name") for gpu in gpus} - {None}
    named = f" ({', '.join(sorted(models))})" if models else ""
    devices = (
        "the CPU" if (kinds, count) == (["CPU"], 1) else f"{count} {' and '.join(kinds)}{'s' * (count > 1)}"
    )
    line = f"Training on {devices}{named}, in {policy.removeprefix('mixed_')}"
    if kinds != ["CPU"] or not (gpu := _nvidia_gpu()):
        return line
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        cause = f"CUDA_VISIBLE_DEVICES is {os.environ['CUDA_VISIBLE_DEVICES']!r}"
    elif tf.config.list_physical_devices("GPU"):
        cause = "the program has chosen other devices"
    elif sys.platform == "win32":
        cause = "on Windows, TensorFlow uses GPUs only under WSL 2"
    else:
        cause = 'TensorFlow cannot load CUDA. Run: pip install ".[gpu]" (TF_CPP_MIN_LOG_LEVEL=0 shows why)'
    return f"{line}\nThis machine's {gpu} is not used: {cause}"


def peak_memory_bytes() -> int:
    """The most that this process has held."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _kinds(strategy: Any) -> list[str]:
    """The kinds of device that a strategy computes on. The default one takes a GPU if there is one."""
    import tensorflow as tf

    if strategy is tf.distribute.get_strategy() and not tf.distribute.has_strategy():
        return ["GPU" if _devices("GPU") else "CPU"]
    return sorted({tf.DeviceSpec.from_string(name).device_type for name in strategy.extended.worker_devices})


def _nvidia_gpu() -> str | None:
    """The name of the first GPU that NVIDIA's driver knows."""
    if (program := shutil.which("nvidia-smi")) is None:
        return None
    try:
        query = [program, "--query-gpu=name", "--format=csv,noheader"]
        listed = subprocess.run(
            query, capture_output=True, text=True, errors="replace", timeout=10, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return listed.stdout.strip().partition("\n")[0]


def _is_deterministic() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    from tensorflow.python.framework import config  # The switch is public, and reading it is not.

    return config.is_op_determinism_enabled()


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
