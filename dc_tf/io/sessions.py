"""Runs ONNX graphs. The runtime is imported at the first call."""

import functools
import os
from typing import Any

import numpy as np


class Graph:
    """An ONNX graph from named arrays to named arrays. Any thread may call it."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def __call__(self, **arrays: np.ndarray) -> dict[str, np.ndarray]:
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, arrays), strict=True))

    @functools.cached_property
    def _session(self) -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It would report to its maker over the network.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # A call takes milliseconds.
        return onnxruntime.InferenceSession(self.data, options, ["CPUExecutionProvider"])
