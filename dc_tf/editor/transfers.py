"""Files from and to the browser. A name that it sends is only ever shown, and never used as a path."""

import dataclasses
import io
import re
import tempfile
import zipfile
from pathlib import Path

from dc_tf.editing.assembly import Assembly
from dc_tf.errors import InputError, printable
from dc_tf.geometry.shape import Shape
from dc_tf.io import reading
from dc_tf.io.limits import check_limit

_LONGEST_NAME = 40


def shown_name(name: str) -> str:
    """A file's name on one line, with its middle left out if it is long."""
    name, half = printable(name) or "unnamed", _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def read_upload(name: str, data: bytes) -> Shape:
    """Reads a shape from an empty folder of its own, where it can refer to no other file."""
    suffix = next(suffix for suffix in reading.SUFFIXES if name.lower().endswith(suffix))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"upload{suffix}")
        try:
            check_limit(len(data), "bytes")
            path.write_bytes(data)
            return dataclasses.replace(reading.read_shape(path), files=())
        except InputError as error:
            raise InputError(f"{name}: {str(error).removeprefix(f'{path}: ')}") from error


def download(shape: Assembly, suffix: str) -> tuple[str, bytes]:
    """A file's name and bytes. An OBJ with materials of its own is several files, so it comes as a zip."""
    name = f"shape.{suffix}"
    if suffix in ("obj", "stl") and any(patch.faces is None for patch in shape.patches):
        raise InputError(f"{suffix.upper()} cannot hold points; download GLB or PLY, or tick Solid")
    if suffix != "obj" or all(patch.material is None for patch in shape.patches):
        return name, shape.to_bytes(suffix)
    stream = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(stream, "w") as archive:
        shape.save(Path(folder, name))
        for file in sorted(Path(folder).iterdir()):
            archive.write(file, file.name, zipfile.ZIP_DEFLATED, 1)
    return f"{name}.zip", stream.getvalue()


def in_page_terms(message: str) -> str:
    """A message of the API, naming the page's control where it names a flag."""
    return re.sub(r"pass --force \(force=True in Python\)$", "tick Force and upload it again", message)
