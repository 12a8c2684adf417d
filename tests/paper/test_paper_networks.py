"""The paper's networks, as a researcher uses them."""

import doctest

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import dc_tf
from dc_tf.config import Layers
from dc_tf.geometry.chairs import chairs
from dc_tf.kernels import volumes
from dc_tf.metrics import grids as metrics
from dc_tf.paper import model, networks, transformer
from dc_tf.parts.composer import Composer as FastComposer
from dc_tf.parts.decomposer import Decomposer as FastDecomposer

SMALL = Layers(
    code_size=12,
    encoder=((8, 4, 4),),
    decoder_start=8,
    decoder=((4, 1, 1),),
)
PAPER, FAST = {"resolution": 16, "sizes": SMALL}, {"resolution": 16, "width": 4, "code_channels": 2}
GRIDS = chairs(2, seed=0, resolution=16) > 0


def test_the_docstrings_run():
    assert doctest.testmod(networks) == (0, 2)


@pytest.mark.parametrize("form", transformer.PARAMETERS.values())
def test_the_true_parts_and_transforms_rebuild_the_shape(form):
    labels = chairs(8, seed=1)
    parts, cubes, present = transformer.canonical_parts(volumes.split_labels(labels, 4))
    spans = np.ptp(volumes.find_boxes(parts)[0], axis=2).max(axis=-1)
    assert spans.min() == 32 and not np.all(present)
    transforms = np.reshape(form.transforms(form.of(cubes)), (-1, 3, 4))
    placed = dc_tf.SpatialTransformer3D()(np.reshape(parts, (-1, 32, 32, 32)), transforms)
    placed = tf.reshape(placed, parts.shape)
    rebuilt = np.asarray(volumes.strongest_part(placed, volumes.union(placed) > 0.5))
    assert metrics.mean_iou(rebuilt, labels).min() > 0.97


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(1, 3), st.integers(1, 6))
def test_a_mix_keeps_one_of_each_part_and_demixing_undoes_it(groups, parts):
    values = np.arange(groups * model.GROUP * parts, dtype="float32").reshape(-1, parts)
    mixed = np.asarray(model.mix(values))
    np.testing.assert_array_equal(np.sort(mixed, axis=0), values)
    assert all(len(set(row // parts)) == min(parts, model.GROUP) for row in mixed)
    np.testing.assert_array_equal(model.demix(mixed), values)


def test_the_part_codes_sum_to_the_shapes_code():
    decomposer = dc_tf.Decomposer(**PAPER)
    code = decomposer.encoder(GRIDS[..., None].astype("float32"))
    np.testing.assert_allclose(np.sum(decomposer(GRIDS), axis=1), code, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [(dc_tf.Decomposer, PAPER), (dc_tf.Composer, PAPER), (FastDecomposer, FAST), (FastComposer, FAST)],
)
def test_a_frozen_layer_stays_frozen_and_keeps_its_policy(kind, sizes, tmp_path):
    layer = kind(**sizes, dtype="mixed_bfloat16")
    layer.trainable = False
    code_size = (dc_tf.Decomposer if sizes is PAPER else FastDecomposer)(**sizes).code_size
    inputs = keras.Input((16, 16, 16) if kind.__name__ == "Decomposer" else (4, code_size))
    whole = keras.Model(inputs, keras.layers.Dense(1)(layer(inputs)))
    whole.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    assert len(loaded.trainable_weights) == 2
    assert type(loaded.layers[1]) is kind and loaded.layers[1].dtype_policy.name == "mixed_bfloat16"
    np.testing.assert_equal(loaded.get_weights(), whole.get_weights())


def test_a_fresh_encoder_of_ones_own_gets_an_output_and_a_gradient_from_the_composer():
    encoder, composer = keras.layers.Dense(4 * SMALL.code_size), dc_tf.Composer(**PAPER)
    with tf.GradientTape() as tape:
        placed = composer(tf.reshape(encoder(GRIDS.reshape(2, -1).astype("float32")), (2, 4, -1)))
    assert np.mean(placed) > 0.05 and np.any(tape.gradient(placed, encoder.kernel.value))


@pytest.mark.parametrize("decomposer", [dc_tf.Decomposer(**PAPER), FastDecomposer(**FAST)])
def test_grids_may_have_a_channel_and_other_shapes_are_named(decomposer):
    np.testing.assert_array_equal(decomposer(GRIDS[..., None]), decomposer(GRIDS))
    with pytest.raises(dc_tf.InputError, match=r"\[batch, 16, 16, 16\], not \[2, 16, 16\]"):
        decomposer(GRIDS[:, 0])


def test_wrong_sizes_are_named():
    with pytest.raises(dc_tf.InputError, match="resolution"):
        dc_tf.Decomposer(resolution=30)
    with pytest.raises(dc_tf.InputError, match="quick, reimplementation, not 'slow'"):
        dc_tf.Composer(sizes="slow")
    with pytest.raises(dc_tf.InputError, match=r"codes must be \[batch, 4, 12\]"):
        dc_tf.Composer(**PAPER)(np.ones((1, 4, 100), "float32"))


def test_keras_exports_a_network_that_was_never_called(tmp_path):
    network = model.DecomposerComposer(**PAPER)
    network.export(str(tmp_path), verbose=False)
    served = tf.saved_model.load(str(tmp_path))
    np.testing.assert_allclose(served.serve(GRIDS.astype("float32")), network(GRIDS), atol=1e-5)
