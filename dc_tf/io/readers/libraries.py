"""Native libraries that read formats for us, and the process in which they do it.

A damaged file can crash such a library, or make it unpack without end. So it runs in a process of its own,
under a cap on memory and time.
"""

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from dc_tf.errors import InputError

Result = TypeVar("Result")
MOST_SECONDS, MOST_MEMORY = 180, 6 * 2**30
_EXTRAS = {"assimp_py": "formats", "lib3mf": "formats", "pxr": "usd"}
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from dc_tf.io.readers.libraries import _serve; _serve()"


def library(name: str) -> ModuleType:
    """Imports a module only when a file needs it. If it is not installed, says how to get it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        wanted = f'"dc_tf[{_EXTRAS[package]}]"' if package in _EXTRAS else "dc_tf"
        raise InputError(f"needs {package} to be read ({error}); run: pip install {wanted}") from error


def apart(function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls a module's function in a new process. It may raise `InputError` and nothing else."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD, *map(os.path.abspath, sys.path)],
            input=pickle.dumps((MOST_MEMORY, function, arguments)),
            capture_output=True,
            timeout=MOST_SECONDS,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(f"is damaged or too large: reading it takes over {MOST_SECONDS} seconds") from error
    if child.returncode:
        raise InputError(f"is damaged or too large: its reader stopped with status {child.returncode}")
    result = pickle.loads(child.stdout)  # What `_serve` made. No byte of the file is unpickled.
    if isinstance(result, InputError):
        raise result
    return result


def _serve() -> None:
    most_memory, function, arguments = pickle.load(sys.stdin.buffer)
    with contextlib.suppress(ImportError, ValueError, OSError):  # Windows has no such caps.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (most_memory, most_memory))
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # Libraries print.
        try:
            result: Any = function(*arguments)
        except InputError as error:
            result = error
        pickle.dump(result, answer, pickle.HIGHEST_PROTOCOL)
    os._exit(0)  # Tearing the libraries down only takes time.
