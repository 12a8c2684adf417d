"""Runs what the README, the manual and the notebooks show. tests/manual.py has the conventions."""

import ast
import functools
import importlib
import io
import json
import os
import re
import shutil
from unittest import mock

import huggingface_hub.constants  # noqa: F401 (it finds its cache now, before the tests move HOME)
import manual
import numpy as np
import pytest
import tensorflow_datasets as tfds
from absl import flags as absl_flags
from PIL import Image

import dc_tf
from dc_tf.cli import edit
from dc_tf.cli.main import COMMANDS, main
from dc_tf.config import Config
from dc_tf.datasets import unlabelled
from dc_tf.datasets.preparing import prepare
from dc_tf.editing import demo
from dc_tf.evaluation import scores
from dc_tf.geometry.chairs import chairs
from dc_tf.hierarchy.config import TreeConfig
from dc_tf.models import loading

NOTEBOOKS = sorted((manual.ROOT / "notebooks").glob("*.ipynb"))
# However a run is set up, it gets these: two steps of its quickest stage. Other tests train every stage.
_STAGES = dict(pose_steps=2, part_steps=0, placement_steps=0, cycle_steps=0, joint_steps=0)
TINY = {
    Config: dict(_STAGES, networks="fast", width=4, code_channels=2, batch_size=4, generated_share=0.0),
    TreeConfig: dict(tree_steps=2, solid_steps=0, width=4, depth=1, batch_size=2, points=32, views=4),
}
MORE_FLAGS = {
    "edit": ["--nobrowser", "--port=0"],
    "evaluate": ["--draws=1", "--classifier_steps=1", "--detailed=1"],
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """A reader's files and prepared armchairs, and a home folder that keeps the evaluation's classifier."""
    folder, home = tmp_path_factory.mktemp("reader"), tmp_path_factory.mktemp("home")
    manual.write_files(folder)
    manual.write_armchairs(home / "armchairs")
    prepare(home / "armchairs", data_dir=home / "tensorflow_datasets")
    return folder, home


@pytest.fixture(scope="module")
def load(chair):
    """Loads each bundled model once."""
    once = functools.cache(lambda name, real=loading.load: chair if name == "chair" else real(name))

    def load(model="chair", precision="auto", real=loading.load):
        return (
            once(model)
            if model in ("chair", "chair-tree", "object-tree") and precision == "auto"
            else real(model, precision)
        )

    return load


@pytest.fixture
def reader(originals, load, tmp_path, monkeypatch, unoptimised_graphs, unvalidated, coarse_pictures):
    """Works in a copy of the reader's folder, with no download, and with all that is slow cut short."""
    folder, home = originals
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "reader"))
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(home / "tensorflow_datasets"))
    monkeypatch.setattr(tfds.download.DownloadManager, "download", lambda *_: pytest.fail("a download"))
    monkeypatch.setattr(loading, "load", load)
    monkeypatch.setattr(edit, "wait_for_interrupt", lambda: None)
    monkeypatch.setattr(scores, "SAMPLES", 4)
    monkeypatch.setattr(scores, "MIDPOINTS", 4)
    monkeypatch.setattr(unlabelled.figures, "__defaults__", ((4, 2, 2),))
    monkeypatch.setattr(dc_tf.Assembly.solid, "__defaults__", (32,))
    monkeypatch.setattr(demo, "plain_chairs", coarse_chairs)
    monkeypatch.setattr(demo, "_OTHERS", [])
    for kind, settings in TINY.items():

        def shrink(config, settings=settings, check=kind.__post_init__):
            check(config)
            vars(config).update(settings)

        monkeypatch.setattr(kind, "__post_init__", shrink)
    with mock.patch.dict(os.environ, HOME=str(home), TFDS_DATA_DIR=str(home / "tensorflow_datasets")):
        yield


def coarse_chairs(fineness=None, make=functools.cache(demo.plain_chairs)):  # noqa: B008
    return make(48)


def check_flags(words):
    assert words[1] in (*COMMANDS, "COMMAND", "--help", "--version"), "there is no such command"
    if words[1] in COMMANDS:
        flags = absl_flags.FlagValues()
        importlib.import_module(f"dc_tf.cli.{words[1]}").define_flags(flags)
        known = {"help", *flags, *(f"no{name}" for name in flags if flags[name].boolean)}
        assert {word[2:].partition("=")[0] for word in words if word.startswith("--")} <= known


def follow(text, name):
    """Does as a page says, and returns how many of its examples ran."""
    namespace, examples = {}, list(manual.examples(text))
    for example in examples:
        place = f"{name}:{example.line}: {' '.join(example.words)}"
        print(place)
        if example.python:
            code = compile("\n" * example.line + example.python, name, "exec")
            if example.runs:
                exec(code, namespace)
        elif example.words[0] == "dc-tf":
            check_flags(example.words)
            if example.runs:
                assert not re.search(r"[ =]/", place), f"{place}: would leave the test's folder"
                assert main([*example.words[1:], *MORE_FLAGS.get(example.words[1], ())]) == 0, place
        else:
            assert not example.runs, f"{place}: is no dc-tf command, so mark it as not run"
    return sum(example.runs for example in examples)


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_a_reader_can_follow_the_page(page, reader):
    text = page.read_text(encoding="utf-8")
    assert follow(text, str(page)) >= ("```python" in text and "not run:" not in text)


@pytest.mark.parametrize(
    "text",
    [
        "```sh\ndc-tf swap missing.obj b.ply --part leg --out new.glb\n```",
        "```console\n$ dc-tf decompose missing.obj --out parts\nIts output\n```",
        "| `dc-tf decompose missing.obj --out parts` | Parts |",
        "```sh\nrsync a b\n```",
        "```python\nassert False\n```",
        "Run `dc-tf swap --prat leg` first.",
        "<!-- not run: a reason -->\n```sh\ndc-tf swop\n```",
    ],
)
def test_a_wrong_page_fails(text, reader):
    with pytest.raises(AssertionError):
        follow(text, "page.md")


def test_what_is_excused_does_not_run():
    text = (
        "<!-- not run: a reason -->\n```python\nassert False\n```\n"
        "```sh\npip install .\ndc-tf swap missing.obj  # not run: a reason\n```\n"
    )
    assert follow(text, "page.md") == 0


def test_the_api_page_has_every_public_name():
    page = (manual.ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in dc_tf.__all__ if not re.search(rf"`{name}\b", page)] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_bare_runs_and_draws_its_results(path, reader):
    namespace, pictures = {}, []
    for cell in json.loads(path.read_bytes())["cells"]:
        if cell["cell_type"] != "code":
            continue
        assert cell["outputs"] == [] and cell["execution_count"] is None
        name, program = f"{path.name} {cell['id']}", ast.parse("".join(cell["source"]))
        last = program.body.pop() if isinstance(program.body[-1], ast.Expr) else None
        exec(compile(program, name, "exec"), namespace)
        if last is not None:  # As Jupyter shows a cell's last value.
            result = eval(compile(ast.Expression(last.value), name, "eval"), namespace)
            pictures.append(Image.open(io.BytesIO(result._repr_png_())))
    assert len(pictures) >= 3 and all(np.ptp(picture.convert("L")) > 50 for picture in pictures)


def test_a_gallery_has_a_cell_for_each_shape_and_refuses_a_bare_grid():
    grids = chairs(3, seed=0)
    one, more = dc_tf.gallery(grids[:1], size=40), dc_tf.gallery(grids, [None, grids[0]], size=40)
    assert np.subtract(more.size, one.size).tolist() == [80, 40]
    with pytest.raises(dc_tf.InputError, match="rows of grids"):
        dc_tf.gallery(grids[0])
