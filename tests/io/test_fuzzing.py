"""Damaged files are refused in one line, or read as something that can be written and read again.

DC_TF_FUZZ=5000 tries so many for each parser, in place of a few.
"""

import json
import os
import random
import re
import zipfile

import pytest
from small_files import OBJ, one_of_each, refusal, write

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Grid
from dc_tf.io import writing
from dc_tf.io.patching import patches_of
from dc_tf.io.readers import libraries
from dc_tf.io.reading import read_shape

COUNT = int(os.environ.get("DC_TF_FUZZ", "30"))
WORDS = [
    b"-1",
    b"0",
    b"2",
    b"255",
    b"4999999",
    b"2147483648",
    b"9" * 20,
    b"1e38",
    b"1e400",
    b"nan",
    b"",
    b"\n",
    b"#",
    b"/",
]
BYTES = [b"\xff" * 4, b"\0" * 4, b"\xff\xff\xff\x7f", b"\0\0\x80\x7f", b"\0\0\0\1", b"\\\n", b"\xe9", b"\0"]
VALUES = [
    -1,
    0,
    1,
    2,
    5,
    4999999,
    2**31,
    1e38,
    0.5,
    float("nan"),
    None,
    True,
    "",
    "\udc80",
    [],
    {},
    [0],
    {"index": 0},
]


def damaged(data, rng):
    at, size = rng.randrange(len(data) + 1), rng.randrange(1, 9)
    words, lines = list(re.finditer(rb"[-\w.]+", data)), data.split(b"\n")
    match rng.randrange(7):
        case 0 | 1 if words:
            word = rng.choice(words)
            return data[: word.start()] + rng.choice([*WORDS, rng.choice(words)[0]]) + data[word.end() :]
        case 2:
            lines[rng.randrange(len(lines))] = b"\n".join(rng.choices(lines, k=rng.randrange(3)))
            return b"\n".join(lines)
        case 3:
            return data[:at] + data[at + size ** rng.randrange(4) :]
        case 4:
            return data[:at] + (new := rng.choice(BYTES)) + data[at + len(new) :]
        case _:
            return data[:at] + rng.randbytes(1) + data[at + 1 :]


def damaged_json(data, rng):
    holders = [json.loads(data)]
    for holder in holders:
        values = holder.values() if isinstance(holder, dict) else holder
        holders += [value for value in values if value and isinstance(value, dict | list)]
    holder = rng.choice(holders)
    key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(VALUES)
    return json.dumps(holders[0]).encode()


def check(path):
    try:
        shape = read_shape(path)
    except InputError as error:
        assert str(error).isprintable() and "memory" not in str(error), str(error)
        return
    if not isinstance(shape, Grid):
        parts = {"all": patches_of(shape)}
        for suffix in (".glb", ".ply", *((".obj", ".3mf") if hasattr(shape, "faces") else ())):
            writing.write(parts, out := path.parent / "out" / f"new{suffix}")
            if suffix != ".3mf":
                assert read_shape(out, allow_flat=True).credits == shape.credits
        for file in out.parent.iterdir():
            file.unlink()


def failures(folder, names, count):
    files, found = one_of_each(), []
    for name in names:
        for other, data in files.items():
            write(folder, other, data)
        for seed in range(count):
            rng, data = random.Random(seed), files[name]
            for _ in range(rng.randrange(1, 4)):
                data = (damaged_json if name == "a.gltf" else damaged)(data, rng)
            path = write(folder, name, data)
            try:
                check(folder / "a.obj" if path.suffix in (".mtl", ".png") else path)
            except Exception as error:
                found.append(f"{name}, seed {seed}: {error!r}")
    return found


def test_every_parser_survives_damage_under_a_cap_on_memory_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr(libraries, "MOST_MEMORY", 2**30)
    monkeypatch.setattr(libraries, "MOST_SECONDS", 120 + COUNT)
    assert libraries.apart(failures, tmp_path, list(one_of_each()), COUNT) == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "1" + " " * 40_000 + "x\n1 2 3", "no usable size"),
        ("a.csv", "1," * 10**5 + "1\n", "line 1 is too long"),
        ("a.xyz", "1 2 3\n" * 5 + "1" * 200 + "x 2 3\n", "line 6 has"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 1\nf" + " 1 2 3 4 2" * 5000, "concave polygon"),
        ("a.gltf", "[" * 10**5, "damaged"),
    ],
    ids=range(5),
)
def test_files_that_are_made_to_be_slow_are_refused(tmp_path, name, content, cause):
    assert cause in refusal(write(tmp_path, name, content))


def test_a_zip_whose_size_cannot_be_checked_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.obj", OBJ)
    assert "unpack it first" in refusal(tmp_path / "a.zip")
