"""The tree model from end to end: training, the commands, the bundled model and its export."""

import dataclasses
import json

import numpy as np
import pytest
import tensorflow as tf
import trimesh
from scipy.spatial.transform import Rotation

import dc_tf
from dc_tf import hardware
from dc_tf.cli.main import main
from dc_tf.datasets import unlabelled
from dc_tf.datasets.solids import Solid
from dc_tf.errors import InputError
from dc_tf.evaluation import tree_metrics
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.images import open_image
from dc_tf.hierarchy import losses
from dc_tf.hierarchy.config import TREE_PRESETS, TreeConfig
from dc_tf.hierarchy.task import TreeTask
from dc_tf.hierarchy.tree import FIELDS
from dc_tf.io.reading import as_shape
from dc_tf.models import loading
from dc_tf.render import drawing
from dc_tf.training import stages

CHAIR = chairs(1, seed=0, arms=True)[0] > 0


@pytest.fixture(scope="module")
def bundled():
    model = dc_tf.load("chair-tree", "float32")
    assert model._judge() is not None
    return model


@pytest.fixture
def loaded_once(bundled, monkeypatch):
    monkeypatch.setattr(loading, "load", lambda *_: bundled)


@pytest.fixture(scope="module")
def figures():
    return unlabelled.figures((4, 2, 2))


@pytest.fixture
def uncompiled(monkeypatch):
    """Compiling the losses takes longer than these tests, and another holds the two equal."""
    monkeypatch.setattr(losses, "fused_tree_losses", losses.tree_losses)


def score(tree, grid=CHAIR):
    return tree_metrics.iou(tree, Solid("", grid).samples(10_000, np.random.default_rng(0)))


def test_the_fast_preset_trains_resumes_and_is_evaluated(figures, uncompiled, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(unlabelled, "figures", lambda: figures)
    sizes = "--depth 1 --width 6 --image_size 32 --batch_size 2 --points 64 --tree_steps 2 --solid_steps 2"
    run = ["train", "--workdir", str(tmp_path)]
    assert main([*run, "--config", "tree-fast", "--dataset", "figures", *sizes.split()]) == 0
    assert main(run) == 0
    assert main([*run, "--part_steps", "3"]) == 1
    assert "no setting 'part_steps'" in capsys.readouterr().err

    assert main(["evaluate", "--model", str(tmp_path), "--out", str(tmp_path / "e"), "--detailed", "1"]) == 0
    scores = json.loads((tmp_path / "e" / "scores.json").read_text())
    assert scores["rows"]["Shape, refined"]["iou"] > scores["rows"]["Shape, predicted"]["iou"] > 0.1
    assert scores["rows"]["Image, predicted, pruned"]["primitives"] <= 2
    assert 0 < scores["rows"]["Shape, refined"]["chamfer_l1"] < 0.2
    assert len(scores["parts"]["image"]) == 2 and (tmp_path / "e" / "trees.png").exists()


def test_the_paper_preset_reaches_every_weight_and_takes_shapes(figures, uncompiled):
    config = dataclasses.replace(TREE_PRESETS["tree-paper"], depth=1, image_size=32, points=256)
    task = TreeTask(config, figures)
    with hardware.precision_scope("float32"):
        network = task.network()
    (stage,) = task.stages
    with tf.GradientTape() as tape:
        batch = task.batch(stage, 2, np.random.default_rng(0))
        loss = stages.total_loss(network.loss_terms(batch, stage, True), stage)
    assert all(np.isfinite(gradient).all() for gradient in tape.gradient(loss, network.trainable_weights))
    assert len(stages.stage_weights(network, stage)) == len(network.weights) - 1  # All but the threshold.
    model = dc_tf.TreeModel(network)
    assert len(model.from_image(batch["images"][0]).leaves) == 2
    assert len(model.from_shape(CHAIR, refine=False).leaves) == 2
    assert score(model.from_shape(CHAIR)) > 0.1  # From untrained weights, a fit may settle on one slab.


def test_batches_depend_on_their_generator_alone_and_not_on_labels(figures):
    blank = {name: [Solid(s.name, s.grid) for s in split] for name, split in figures.splits.items()}
    tasks = [
        TreeTask(TreeConfig(views=6), data) for data in (figures, dataclasses.replace(figures, splits=blank))
    ]
    for stage in tasks[0].stages:
        tasks[0].batch(stage, 2, np.random.default_rng(5))
        first, second = (task.batch(stage, 3, np.random.default_rng(0)) for task in tasks)
        assert all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(
    "change", [{"depth": 0}, {"depth": 9}, {"image_size": 50}, {"networks": "paper"}, {"imagenet": "a/b"}]
)
def test_senseless_settings_are_refused(change):
    with pytest.raises(InputError):
        TreeConfig(**change)


def test_a_picture_from_the_other_renderer_gives_its_chair(bundled, loaded_once, tmp_path):
    drawing.save_png(drawing.picture(CHAIR, 300), photo := tmp_path / "Photo.PNG")
    tree = bundled.from_image(photo)
    assert score(tree) > 0.4 and len(tree.leaves) < 32
    assert main(["abstract", str(photo), "--out", str(tmp_path / "tree.glb")]) == 0
    assert set(trimesh.load(tmp_path / "tree.glb").geometry) == set(tree.parts())
    assert (tmp_path / "tree.json").read_text() == tree.to_json()


def test_a_tree_keeps_a_third_of_its_leaves_for_refinement(bundled):
    sure = dataclasses.replace(bundled.split(CHAIR[None] > 0)[0], qualities=np.full(63, 0.99))
    assert len(sure.pruned(bundled.threshold).leaves) == 1
    assert len(bundled.to_refine(sure).leaves) == 10


def test_a_chair_is_fitted_closely_or_within_a_budget(bundled):
    assert score(bundled.from_shape(CHAIR)) > 0.8
    few = bundled.from_shape(CHAIR, max_primitives=6)
    assert len(few.leaves) <= 6 and score(few) > score(bundled.from_shape(CHAIR, None, 6, refine=False))


def test_a_chair_turned_on_a_floor_with_a_stray_gets_its_own_tree(bundled):
    points = as_shape(CHAIR).centres
    x, z = np.mgrid[-1.5:1.5:90j, -1.5:1.5:90j].reshape(2, -1)
    scene = np.r_[points, np.c_[x, 0 * x + points[:, 1].min() - 1 / 32, z], [(9, 9, 9)]]
    turn = Rotation.random(rng=0)
    tree = bundled.from_shape(turn.apply(scene))
    assert tree.note.endswith("set aside a floor and 1 stray point")
    assert tree.contains(turn.apply(points)).mean() > 0.85
    assert tree.volumes[list(tree.leaves)].sum() < 2 * CHAIR.mean()


def test_a_box_is_one_primitive_in_its_files_coordinates(loaded_once, tmp_path):
    box = trimesh.creation.box((400, 200, 300)).apply_translation((1000, -50, 7))
    box.export(tmp_path / "box.stl")
    assert (
        main(["abstract", str(tmp_path / "box.stl"), "--up", "z", "--out", str(tmp_path / "tree.glb")]) == 0
    )
    scene = trimesh.load(tmp_path / "tree.glb")
    assert list(scene.geometry) == ["root"]
    np.testing.assert_allclose(scene.bounds, box.bounds, atol=8)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--out t.glb", "give one image or shape"),
        ("a.png", "--out is missing"),
        ("none.png --out t.glb", "none.png: cannot be read"),
        ("a.gif --out t.glb", "not of a known format"),
        ("a.jpg --out t.glb", "a.jpg: is not a PNG"),
        ("a.png --out t.png", "must end in"),
        ("a.png --out t.glb --up z", "an image has none"),
        ("a.png --out t.glb --threshold nan", "threshold"),
    ],
)
def test_bad_input_is_refused_in_a_line(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    drawing.save_png(np.eye(20, dtype="uint8") * 255, "a.png")
    for name in ("a.gif", "a.jpg"):
        (tmp_path / name).write_text("words")
    assert main(["abstract", *words.split()]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and len(list(tmp_path.iterdir())) == 3


def test_a_command_for_named_parts_refuses_a_tree_model(loaded_once, tmp_path, capsys):
    assert main(["sample", "--model", "chair-tree", "--out", str(tmp_path)]) == 1
    assert "is a tree model" in capsys.readouterr().err


def test_the_saved_model_gives_the_predicted_tree(bundled, loaded_once, tmp_path):
    assert main(["export", "--model", "chair-tree", "--out", str(tmp_path)]) == 0
    served, images = tf.saved_model.load(tmp_path / "1"), open_image(drawing.picture(CHAIR), 64)[None]
    for nodes, tree in (
        (served.signatures["serving_default"](images=images), bundled.predict(images)[0]),
        (served.signatures["from_voxels"](voxels=np.uint8([CHAIR])), bundled.split(CHAIR[None])[0]),
    ):
        for name in FIELDS:
            np.testing.assert_allclose(nodes[name][0], getattr(tree, name), atol=1e-3)
        assert tuple(np.flatnonzero(nodes["leaves"][0])) == tree.pruned(bundled.threshold).leaves
