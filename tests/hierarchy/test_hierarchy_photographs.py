"""Photographs from end to end. The bundled model's backbone is loaded from the hub by name."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import skimage
import trimesh
from PIL import Image

import dc_tf
from dc_tf import hardware
from dc_tf.cli.main import main
from dc_tf.datasets import unlabelled
from dc_tf.datasets.solids import Solid, Solids
from dc_tf.editing import photographs
from dc_tf.editing.inputs import ForeignShape
from dc_tf.evaluation import tree_metrics
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import centre_of
from dc_tf.geometry.images import UnknownObject
from dc_tf.hierarchy import joining, photo_task, shots, splitter
from dc_tf.hierarchy.config import TREE_PRESETS
from dc_tf.models import loading
from dc_tf.render import drawing, staging
from dc_tf.training import stages

LABELS = chairs(1, seed=0, arms=True)[0]
CHAIR = LABELS > 0
SAMPLES = Path(skimage.__file__).with_name("data")


@pytest.fixture(scope="module")
def model():
    return photographs._model()


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """A red chair, from a renderer that the model never trained on, to the left on a real lawn."""
    shade = np.asarray(Image.fromarray(drawing.picture(CHAIR, 240)).convert("L"))
    grey = drawing.picture(CHAIR, 240).astype(int)
    chair = Image.fromarray((shade[..., None] * np.array([1.1, 0.2, 0.2])).clip(0, 255).astype("uint8"))
    lawn = np.asarray(Image.open(SAMPLES / "grass.png"))[:300, :, None] * np.array([0.5, 0.8, 0.4])
    scene = Image.fromarray(lawn.astype("uint8"))
    scene.paste(chair, (20, 40), Image.fromarray(grey[..., 2] - grey[..., 0] > 5))
    scene.save(path := tmp_path_factory.mktemp("room") / "room.jpg", quality=92)
    return path


def test_a_chair_is_found_in_a_photograph_and_modelled_whole(model, room, tmp_path, monkeypatch, capsys):
    trees, real = [], model.from_image
    monkeypatch.setattr(loading, "load", lambda *_: model)
    monkeypatch.setattr(model, "from_image", lambda *a: trees.append(real(*a)) or trees[0])
    assert main(["abstract", str(room), "--out", str(tmp_path / "tree.glb")]) == 0
    assert "shows a chair" in capsys.readouterr().out
    samples = Solid("", CHAIR).samples(10_000, np.random.default_rng(0))
    assert tree_metrics.iou(trees[0], samples) > 0.35 and joining.is_one_piece(trees[0])
    seen = np.asarray(Image.open(tmp_path / "tree_seen.png"))
    assert seen[:, -200:].min() > 180 > seen[:, :300].min()  # The lawn is paled, and the chair is not.


@pytest.mark.parametrize("name", ["chelsea.png", "text.png", None])
def test_a_cat_or_text_or_noise_is_refused(model, name):
    noise = np.random.default_rng(0).random((200, 200, 3))
    with pytest.raises(UnknownObject, match=r"shows nothing that this model knows \(chair, .*--force"):
        model.sight(SAMPLES / name if name else noise)


def test_a_photograph_needs_no_tensorflow_once_its_graphs_are_kept(model, room):
    script = (
        "import sys, dc_tf; tree = dc_tf.load('object-tree').from_image(sys.argv[1], max_primitives=4);"
        "print(tree.category, 'tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, room], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["chair", "False"]


def test_a_box_chooses_where_to_look(model, room):
    assert model.sight(room, box=(40, 50, 240, 280)).category == "chair"
    with pytest.raises(UnknownObject, match="shows no chair"):
        model.sight(room, box=(300, 50, 500, 280), category="chair")


def test_a_photographs_back_goes_on_my_chair(room, tmp_path):
    mine = dc_tf.take_apart(dc_tf.load("chair"), chairs(1, seed=3, arms=False)[0] > 0, "+y", "+z")
    mine.save(tmp_path / "mine.glb")
    words = [
        "swap",
        str(tmp_path / "mine.glb"),
        str(room),
        "--part",
        "back",
        "--out",
        str(tmp_path / "new.glb"),
    ]
    assert main(words) == 0
    meshes = trimesh.load(tmp_path / "new.glb").geometry
    backs = [mesh for name, mesh in meshes.items() if name.startswith("back")]
    back = max(backs, key=lambda mesh: mesh.area)
    red, green, _, _ = np.median(back.visual.vertex_colors, axis=0)
    assert red > 2 * green


def test_a_part_model_refuses_a_photograph_of_something_else():
    with pytest.raises(ForeignShape, match=r"chelsea\.png: shows no chair"):
        dc_tf.take_apart(dc_tf.load("chair"), SAMPLES / "chelsea.png")


def test_nodes_keep_to_their_parts_without_labels(model):
    grids = chairs(16, seed=5)
    tables = np.stack(
        [tree_metrics.part_table(t, g, 4) for t, g in zip(model.split(grids > 0), grids, strict=True)]
    )
    assert tree_metrics.part_agreement(tables[:8], tables[8:], 3)["accuracy"] > 0.68


def test_an_empty_grid_gives_a_tree_of_next_to_nothing(model):
    assert model.split(np.zeros((1, 32, 32, 32), bool))[0].volumes.max() < 1e-3


def test_a_cut_under_a_slab_is_more_compact_than_one_through_it():
    grid = np.zeros((16, 16, 16), bool)
    grid[:, 12:], grid[7:9, :, 7:9] = True, True
    centres = centre_of(np.argwhere(grid), 16).astype("float32")

    def loss(*pair):
        arrays = np.full((len(centres), 1), 16**-3, "float32"), np.zeros(len(centres), "int32")
        return float(splitter.compactness_loss(centres, *arrays, np.float32([[pair]]), 1 / 16))

    under = loss((0, 0.1, 0), (0, 0.3, 0))
    assert under < loss((0, 0.3, 0), (0, 0.45, 0)) and under < loss((-0.2, 0.3, 0), (0.2, 0.3, 0))


def test_the_preset_learns_several_categories_from_shots_that_it_keeps(tmp_path, monkeypatch):
    projection, calls = np.random.default_rng(0).standard_normal((3, 768), "float32"), []

    def backbone(pictures):
        calls.append(len(pictures))
        patches = pictures[:, 7::14, 7::14] / np.float32(255) @ projection
        return patches, patches.mean(axis=(1, 2))[:, :384]

    monkeypatch.setattr(photo_task, "Backbone", lambda *_: backbone)
    monkeypatch.setattr(shots, "_REEL", 4)
    figures = unlabelled.figures((2, 1, 1))
    data = Solids.joined([Solids("chair", {name: [Solid("a", CHAIR)] for name in figures.splits}), figures])
    (examples := tmp_path / "scenery" / "examples" / "figure").mkdir(parents=True)
    Image.new("RGB", (30, 60), "red").save(examples / "red.png")
    sizes = {"depth": 1, "width": 4, "image_size": 56, "views": 4}
    config = dataclasses.replace(TREE_PRESETS["tree-photo"], **sizes, scenery=str(tmp_path / "scenery"))
    task = photo_task.PhotoTask(config, data, tmp_path)
    with hardware.precision_scope("float32"):
        network = task.network()
    task.start(network)
    stage = task.stages[0]
    batch = task.batch(stage, 4, np.random.default_rng(0))
    terms = network.loss_terms(keras.tree.map_structure(keras.ops.convert_to_tensor, batch), stage, True)
    assert np.isfinite(stages.total_loss(terms, stage))
    assert network.categories == ("chair", "figure") and np.abs(network.lifter.exemplars).sum((1, 2)).all()
    red = backbone(staging.on_white(Image.new("RGBA", (30, 60), "red"), 56)[None])[1][0]
    assert network.lifter.exemplars.numpy()[1, 0] @ red > 0.99 * np.linalg.norm(red)
    second = task.batch(task.stages[-1], 4, np.random.default_rng(0))
    assert len(second["lenses"]) == 8 and not np.isin(second["lenses"][:, 0], batch["lenses"][:, 0]).any()
    assert task.model_of(network).roles("figure") is None
    task.finish(network)
    assert sorted(task.model_of(network).roles("figure")[:, -1]) == [-1, -1, 0, 0, 0, 0, 1, 1]

    calls.clear()
    again = photo_task.PhotoTask(config, data, tmp_path).batch(stage, 4, np.random.default_rng(0))
    assert not calls and all(np.array_equal(batch[name], again[name]) for name in batch)
