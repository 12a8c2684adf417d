"""The paper preset's networks against the stock layers they stand for."""

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from benchmark_baseline import gather_resample, stock_decoder, stock_encoder
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import layers, ops

from dc_tf import hardware
from dc_tf.errors import InputError
from dc_tf.kernels import fusing
from dc_tf.paper import transformer
from dc_tf.paper.transformer import resample
from dc_tf.parts import lean_layers, spectral
from dc_tf.parts.lean_layers import BatchNormalization, FifthDropout
from dc_tf.parts.paper_networks import PaperEncoder, PaperLocaliser, PaperPartDecoder


def value_and_gradients(layer, inputs, training):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = layer(inputs, training=training)
        loss = tf.reduce_sum(tf.sin(tf.cast(outputs, tf.float32)))
    return [outputs, *tape.gradient(loss, [inputs, *layer.trainable_variables])]


def relative_error(found, expected):
    found, expected = np.array(ops.cast(found, "float32")), np.array(expected)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("resolution", "count"), [(32, 2), (64, 1)])
@pytest.mark.parametrize("encode", [True, False])
def test_values_and_gradients_equal_the_stock_layers(encode, resolution, count):
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    lean = (PaperEncoder if encode else PaperPartDecoder)(resolution)
    # In float32, the stock batch norm's sums over 64³ voxels are too rough to be a reference.
    with hardware.precision_scope("float64" if encode else "float32"):
        stock = (stock_encoder if encode else stock_decoder)(resolution)
    inputs = tf.constant(rng.normal(size=(count, *([resolution] * 3 if encode else [100]))), "float32")
    lean.build(inputs.shape)
    weights = [w + rng.uniform(-0.1, 0.1, w.shape) * (w.ndim == 1) for w in stock.get_weights()]
    lean.set_weights(weights)
    stock.set_weights(weights)
    found, expected = (value_and_gradients(layer, inputs, training=encode) for layer in (lean, stock))
    assert relative_error(found[0], expected[0]) < 1e-3
    # Rounding flips the odd ReLU, which moves a gradient further than it moves a value.
    assert max(map(relative_error, found, expected)) < 2e-2


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.tuples(*[st.integers(3, 8)] * 3), st.integers(1, 5), st.integers(1, 3), st.integers(1, 3))
def test_spectral_convolution_equals_the_direct_one(grid, width, channels, filters):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2, *grid, channels)).astype("float32")
    kernel = rng.normal(size=(width, width, width, filters, channels)).astype("float32")
    expected = ops.conv_transpose(inputs, kernel, 1, "same")
    assert relative_error(spectral.conv_transpose(tf.constant(inputs), kernel), expected) < 1e-5
    rounded = spectral.conv_transpose(ops.cast(inputs, "bfloat16"), ops.cast(kernel, "bfloat16"))
    assert relative_error(rounded, expected) < 2e-2


def test_a_large_batch_of_cells_goes_through_spectra_to_the_same_result(monkeypatch):
    inputs = tf.constant(np.random.default_rng(0).normal(size=(16, 3, 4, 5, 32)), "float32")
    lean, stock = lean_layers.Conv3DTranspose(4), layers.Conv3DTranspose(4, 5, 2, "same")
    expected = value_and_gradients(stock, inputs, True)
    lean.build(inputs.shape)
    lean.set_weights(stock.get_weights())
    monkeypatch.setattr(ops, "conv", lambda *_, **__: pytest.fail("convolved directly"))
    assert max(map(relative_error, value_and_gradients(lean, inputs, True), expected)) < 1e-4


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("mixed_bfloat16", 2e-2)])
def test_batch_norm_equals_the_stock_one(dtype, tolerance):
    rng = np.random.default_rng(0)
    inputs = tf.constant(np.maximum(rng.normal(0.5, 2, (50, 40, 3)), 0), "float32")
    weights = list(rng.uniform(0.5, 2, (4, 3)))
    results = []
    for layer in BatchNormalization(dtype=dtype), layers.BatchNormalization():
        layer.build(inputs.shape)
        layer.set_weights(weights)
        results.append([*value_and_gradients(layer, inputs, True), *layer.get_weights(), layer(inputs)])
    assert max(map(relative_error, *results)) < tolerance


def test_compiled_batch_norm_is_exact_on_a_grid_that_is_mostly_one_value():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((2**17, 1)) < 0.85, 0.3, rng.random((2**17, 8))).astype("float32")
    layer = BatchNormalization(momentum=0)
    layer.build(values.shape)
    found = tf.function(lambda x: value_and_gradients(layer, x, True), autograph=False)(tf.constant(values))
    np.testing.assert_allclose(layer.moving_mean, values.mean(axis=0, dtype=float), rtol=1e-5)
    stock = layers.BatchNormalization(dtype="float64")
    assert max(map(relative_error, found, value_and_gradients(stock, tf.constant(values), True))) < 1e-3


def test_compiled_dropout_has_the_plain_mask_and_it_is_its_gradient(monkeypatch):
    monkeypatch.setattr(fusing, "LARGE", 1)
    inputs, compiled = tf.ones((50, 40)), FifthDropout(seed=0)
    step = tf.function(lambda x: value_and_gradients(compiled, x, True), autograph=False)
    kept, gradient = step(inputs)
    assert "_XlaMustCompile" in str(step.get_concrete_function(inputs).graph.as_graph_def())
    np.testing.assert_array_equal(kept, FifthDropout(seed=0)(inputs, training=True))
    np.testing.assert_allclose(gradient, kept * np.cos(kept), rtol=1e-5)


def test_a_large_batch_is_resampled_in_compiled_pieces_to_the_same_result(monkeypatch):
    rng = np.random.default_rng(0)
    inputs = [rng.random((5, 3, 5, 4)), np.eye(3, 4) + rng.normal(0, 0.3, (5, 3, 4))]
    inputs, layer = [tf.constant(x, "float32") for x in inputs], transformer.SpatialTransformer3D()

    def results(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = tf.sin(layer(*inputs))
        return [outputs, *tape.gradient(outputs, inputs)]

    expected = results(*inputs)
    for module in fusing, transformer:
        monkeypatch.setattr(module, "LARGE", 100)  # Two pieces are compiled, and the last is too small.
    assert max(map(relative_error, tf.function(results, autograph=False)(*inputs), expected)) < 1e-5


def test_dropout_drops_a_fifth_independently():
    dropout, ones = FifthDropout(seed=0), np.ones((20_000, 8), "float32")
    kept = np.asarray(dropout(ones, training=True))
    assert set(np.unique(kept)) == {0, 1.25}
    np.testing.assert_allclose((kept == 0).mean(axis=0), 0.2, atol=0.01)
    np.testing.assert_allclose(np.corrcoef(kept.T), np.eye(8), atol=0.03)
    assert abs(np.corrcoef(kept.ravel(), np.ravel(dropout(ones, training=True)))[0, 1]) < 0.01
    assert np.array_equal(dropout(ones), ones)


@pytest.mark.parametrize("resolution", [32, 64])
def test_localiser_starts_at_the_identity(resolution):
    parts = np.ones((2, 1, *[resolution] * 3), "float32")
    transforms = PaperLocaliser(1)(parts, np.ones((2, 100), "float32"), training=True)
    np.testing.assert_array_equal(transforms, np.broadcast_to(np.eye(3, 4), (2, 1, 3, 4)))


def test_saved_networks_give_float32_for_any_batch_under_mixed_precision(tmp_path, request):
    request.addfinalizer(lambda: keras.config.set_dtype_policy("float32"))
    keras.config.set_dtype_policy("mixed_bfloat16")
    voxels = keras.Input((32, 32, 32))
    code = PaperEncoder(32)(voxels)
    logits = PaperPartDecoder(32)(code)
    model = keras.Model(voxels, [code, logits, PaperLocaliser(1)(logits[:, None], code)])
    model.save(tmp_path / "m.keras")
    loaded = tf.function(
        keras.saving.load_model(tmp_path / "m.keras"), input_signature=[tf.TensorSpec(voxels.shape)]
    )
    grids = np.random.default_rng(0).random((3, 32, 32, 32), "float32")
    for found, expected in zip(loaded(grids), model(grids), strict=True):
        assert found.dtype == tf.float32
        assert relative_error(found, expected) < 3e-2


def test_layers_keep_the_names_under_which_stored_models_hold_their_weights(tmp_path):
    """Keras names them after their classes."""
    voxels = keras.Input((32, 32, 32))
    keras.Model(voxels, PaperPartDecoder(32)(PaperEncoder(32)(voxels))).save_weights(
        tmp_path / "m.weights.h5"
    )
    with h5py.File(tmp_path / "m.weights.h5") as file:
        names = [
            name for stack in ("encoder", "part_decoder") for name in file[f"layers/paper_{stack}/steps"]
        ]
    assert [name for name in names if "conv" in name] == [
        *("coarse_conv3d", "conv3d", "conv3d_1", "conv3d_from_octants", "conv3d_to_octants"),
        *("coarse_conv3d_transpose", "conv3d_transpose", "conv3d_transpose_1"),
        *("octant_conv3d_transpose", "spectral_conv3d_transpose"),
    ]


def test_batch_statistics_are_shared_between_replicas():
    steps = PaperEncoder(32).steps + PaperPartDecoder(32).steps
    assert [step.synchronized for step in steps if isinstance(step, layers.BatchNormalization)] == [True] * 10


def test_another_resolution_is_refused():
    with pytest.raises(InputError, match="32 or 64, not 48"):
        PaperEncoder(48)


def test_the_benchmarks_baseline_resamples_as_the_preset_does():
    rng = np.random.default_rng(0)
    volumes = tf.constant(rng.random((2, 32, 32, 32)), "float32")
    transforms = tf.constant(np.eye(3, 4) + rng.normal(0, 0.2, (2, 3, 4)), "float32")
    expected = np.reshape(resample(volumes, transforms), (2, -1))
    np.testing.assert_allclose(gather_resample(volumes, transforms), expected, atol=1e-4)
