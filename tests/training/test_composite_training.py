"""Both presets and every variant, through the one training loop."""

import dataclasses
import json

import numpy as np
import pytest

import dc_tf
from dc_tf.config import PRESETS, VARIANTS, Config
from dc_tf.datasets.generated import generated_shapes
from dc_tf.metrics import grids as metrics
from dc_tf.models import paper
from dc_tf.parts import variants
from dc_tf.training import loop, runs
from dc_tf.training.composite_task import CompositeTask, find_anchor

pytestmark = pytest.mark.usefixtures("coarse_pictures")

FEW = {"pose_steps": 0, "part_steps": 1, "placement_steps": 1, "cycle_steps": 1, "batch_size": 4}
TINY = Config(width=8, code_channels=2, generated_share=0, **FEW)


def trained(config, shapes, folder):
    return dc_tf.load(loop.train(CompositeTask(config, shapes), config, folder))


def test_a_tiny_model_learns(tmp_path):
    steps = {"pose_steps": 2, "segmenter_steps": 80, "part_steps": 80, "placement_steps": 10, "batch_size": 8}
    config = Config(
        width=24, code_channels=8, segmenter_width=16, learning_rate=6e-3, generated_share=0, **steps
    )
    shapes = generated_shapes((64, 8, 8), resolution=16)
    model, unseen = trained(config, shapes, tmp_path), shapes.splits["test"].labels
    assert metrics.mean_iou(model.segment(unseen > 0), unseen).mean() > 0.6
    assert metrics.mean_iou(model.compose(model.decompose(unseen > 0)), unseen).mean() > 0.45
    assert model.compose(model.sample(3)).any(axis=(1, 2, 3)).all()
    best = json.loads((tmp_path / runs.SUMMARY).read_text())["best_by_stage"]
    assert list(best) == ["pose", "segmenter", "parts", "placement"]
    assert best["pose"]["score"] < 0.2


def test_the_paper_preset_trains_and_edits(tmp_path):
    shapes = generated_shapes((4, 2, 2), 16)
    model = trained(dataclasses.replace(PRESETS["paper"], joint_steps=1, **FEW), shapes, tmp_path)
    grids = shapes.splits["test"].labels > 0
    assert model.decompose(grids).shape == (2, 4, 100)
    np.testing.assert_array_equal(model.segment(grids) > 0, grids)
    assert not model.compose(np.zeros((1, 4, 100))).any()
    assert model.mix({"back": grids, "seat": grids[::-1]}).max() <= 2


@pytest.mark.parametrize(
    ("networks", "variant"),
    [*(("fast", variant) for variant in VARIANTS[1:]), ("paper", "without_transformer")],
)
@pytest.mark.usefixtures("unoptimised_graphs")
def test_each_variant_trains_and_builds_a_mix(networks, variant, tmp_path):
    """In the last stage, which has every loss."""
    config = dataclasses.replace(
        TINY, networks=networks, variant=variant, layers="quick", part_steps=0, placement_steps=0
    )
    shapes = generated_shapes((4, 2, 2), resolution=16)
    model, true = trained(config, shapes, tmp_path), shapes.splits["test"].labels
    assert type(model.network) is (variants if networks == "fast" else paper).NETWORKS[variant]
    if model.network.decodes:
        assert model.compose(model.decompose(true > 0)).shape == true.shape
    else:
        assert set(np.unique(model.assemble({"seat": true, "leg": true[::-1]}))) == {0, 2, 3}


def test_the_ablations_that_are_settings():
    task = CompositeTask(
        dataclasses.replace(TINY, w_cycle=0, learned_projections=False), generated_shapes((4, 2, 2), 16)
    )
    assert [stage.name for stage in task.stages] == ["segmenter", "parts", "placement", "cycle"]
    assert not any("cycle" in stage.weights for stage in task.stages)
    projections = task.network().decomposer.projections
    assert not projections.trainable_weights
    np.testing.assert_array_equal(projections.matrices[1], np.diag([0, 0, 1, 1, 0, 0, 0, 0]))


def test_a_chairs_anchor_is_its_seat():
    assert find_anchor(generated_shapes((16, 1, 1)).splits["train"].labels, 4) == 1


@pytest.mark.parametrize(
    "wrong", [{"networks": "slow"}, {"variant": "none"}, {"width": 0}, {"generated_share": 2}]
)
def test_a_setting_out_of_range_is_named(wrong):
    with pytest.raises(dc_tf.InputError, match=next(iter(wrong))):
        Config(**wrong)


@pytest.mark.usefixtures("unoptimised_graphs", "unvalidated")
def test_a_wide_model_trains_with_adamw_in_one_stage_and_opens_again(tmp_path):
    shapes = generated_shapes((4, 2, 2), resolution=16)
    config = dataclasses.replace(TINY, width=24, pose_steps=0, placement_steps=0, cycle_steps=0)
    model = trained(
        dataclasses.replace(config, slim=False, optimiser="adamw", segmenter_first=False), shapes, tmp_path
    )
    assert model.network.count_params() > CompositeTask(config, shapes).network().count_params()
    assert np.isfinite(model.decompose(shapes.splits["test"].labels > 0)).all()
