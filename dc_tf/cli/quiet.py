"""Keeps TensorFlow's start-up chatter off the screen. Set TF_CPP_MIN_LOG_LEVEL yourself to see it.

Some of it is written before TensorFlow reads any setting, so stderr itself is closed off while it loads.
That happens inside the import, so that a command which fails early never has to wait for TensorFlow.
"""

import contextlib
import importlib.machinery
import os
import sys
import tempfile
from collections.abc import Iterator
from types import ModuleType


@contextlib.contextmanager
def quiet_tensorflow() -> Iterator[None]:
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ or "tensorflow" in sys.modules:
        yield
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _Finder:
    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name) if name == "tensorflow" else None
        if spec is None or spec.origin is None:
            return None
        spec.loader = _QuietLoader(name, spec.origin)
        return spec


class _QuietLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        sys.stderr.flush()
        with tempfile.TemporaryFile() as log, os.fdopen(os.dup(2), "wb") as screen:
            os.dup2(log.fileno(), 2)
            try:
                super().exec_module(module)
            except Exception:
                log.seek(0)
                screen.write(log.read())  # It may say why the import failed.
                raise
            finally:
                sys.stderr.flush()
                os.dup2(screen.fileno(), 2)
