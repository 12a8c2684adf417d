"""Keeps each model's ONNX graphs between runs, so that only its first use imports TensorFlow.

An entry is a zip file, named by a hash of the model's file and of the code that builds its network. One that
is missing or damaged, or cannot be written, is made again.
"""

import contextlib
import hashlib
import json
import os
import zipfile
from pathlib import Path
from typing import Any

from dc_tf import outputs
from dc_tf.errors import InputError
from dc_tf.models.onnx_graphs import Graph

Entry = tuple[dict[str, Any], dict[str, Graph]]  # Plain facts, and graphs by name.

_MOST_ENTRIES = 32
_FACTS = "facts.json"
_SOURCES = (
    "kernels/*.py",
    "paper/*.py",
    "parts/*.py",
    "labelling/network.py",
    *(f"hierarchy/{name}.py" for name in ("answers", "network", "photo_l*", "lifter", "splitter")),
    "render/lenses.py",
    "models/paper.py",
    "models/onnx_graphs.py",
    "migrations.py",
)


def place_of(model: bytes) -> Path:
    """The entry for the bytes of a .keras file."""
    digest = hashlib.sha256(model)
    for source in (file for pattern in _SOURCES for file in sorted(Path(__file__).parents[1].glob(pattern))):
        digest.update(source.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return Path(home, "dc_tf", "graphs", f"{digest.hexdigest()[:32]}.zip")


def read(place: Path) -> Entry | None:
    try:
        with zipfile.ZipFile(place) as archive:  # It checks each member's checksum.
            facts = json.loads(archive.read(_FACTS))
            graphs = {name: Graph(archive.read(f"{name}.onnx")) for name in facts.pop("graphs")}
    except Exception:  # A damaged archive fails in any way.
        return None
    with contextlib.suppress(OSError):
        os.utime(place)
    return facts, graphs


def write(place: Path, facts: dict[str, Any], graphs: dict[str, Graph]) -> None:
    """Also removes the entries that were used longest ago."""
    with contextlib.suppress(OSError, InputError):
        with outputs.whole_file(place) as draft, zipfile.ZipFile(draft, "w") as archive:
            draft.chmod(0o600)  # It holds weights that may be private.
            archive.writestr(_FACTS, json.dumps(facts | {"graphs": list(graphs)}))
            for name, graph in graphs.items():
                archive.writestr(f"{name}.onnx", graph.data)
        for old in sorted(place.parent.glob("?" * 32 + ".zip"), key=os.path.getmtime)[:-_MOST_ENTRIES]:
            old.unlink()
