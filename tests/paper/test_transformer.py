"""The spatial transformer against scipy.ndimage and numerical Jacobians."""

import doctest

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dc_tf.errors import InputError
from dc_tf.kernels import fusing, resampling
from dc_tf.kernels.resampling import resample, resample_axis_aligned
from dc_tf.paper import transformer
from dc_tf.paper.transformer import SpatialTransformer3D

IDENTITY = np.eye(3, 4, dtype="float32")
ALIGNED_ENTRIES = np.c_[np.eye(3), np.ones(3)].astype("float32")
PATHS = pytest.mark.parametrize("path", [resample, resample_axis_aligned, SpatialTransformer3D()])
grids = st.tuples(*[st.integers(1, 7)] * 3)


def example(seed, shape=(2, 3, 5, 4), aligned=False, spread=0.3, dtype="float32"):
    rng = np.random.default_rng(seed)
    transforms = IDENTITY + rng.normal(0, spread, (shape[0], 3, 4)) * (ALIGNED_ENTRIES if aligned else 1)
    return rng.random(shape).astype(dtype), transforms.astype(dtype)


def reference(volumes, transforms, grid):
    points = (np.indices(grid).reshape(3, -1).T + 0.5) / grid - 0.5
    results = []
    for volume, transform in zip(volumes, transforms, strict=True):
        indices = (points @ transform[:, :3].T + transform[:, 3] + 0.5) * volume.shape - 0.5
        results.append(ndimage.map_coordinates(volume, indices.T, order=1, mode="grid-constant"))
    return np.reshape(results, (-1, *grid))


def value_and_gradients(function, volumes, transforms):
    inputs = [tf.convert_to_tensor(volumes), tf.convert_to_tensor(transforms)]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = function(*inputs)
        loss = tf.reduce_sum(tf.sin(3 * outputs))
    return [outputs, *map(tf.convert_to_tensor, tape.gradient(loss, inputs))]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 999), grids, grids, st.booleans(), st.sampled_from([0.1, 0.5, 2.0]))
def test_agrees_with_scipy(seed, sizes, grid, aligned, spread):
    volumes, transforms = example(seed, (2, *sizes), aligned, spread)
    expected = reference(volumes, transforms, grid)
    np.testing.assert_allclose(resample(volumes, transforms, grid), expected, atol=1e-5)
    for declared in {False, aligned}:
        layer = SpatialTransformer3D(declared, grid)
        np.testing.assert_allclose(layer(volumes, transforms), expected, atol=1e-5)


@PATHS
def test_identity_is_right_on_the_far_faces_and_outside_is_zero(path):
    volumes, _ = example(0, (1, 3, 5, 7))
    np.testing.assert_allclose(path(volumes, IDENTITY[None]), volumes, atol=1e-6)
    shift = IDENTITY.copy()
    shift[1, 3] = 2 / 5
    expected = np.pad(volumes[:, :, 2:], [(0, 0), (0, 0), (0, 2), (0, 0)])
    np.testing.assert_allclose(path(volumes, shift[None]), expected, atol=1e-6)
    shift[1, 3] = -1e30
    assert not np.any(path(volumes, shift[None]))


@PATHS
def test_gradients_reach_the_volume_and_the_transform_at_the_identity(path):
    _, to_volumes, to_transforms = value_and_gradients(path, example(1, (1, 4, 4, 4))[0], IDENTITY[None])
    assert np.all(to_volumes != 0)
    assert np.all(to_transforms.numpy()[0][ALIGNED_ENTRIES > 0] != 0)


@pytest.mark.parametrize(("aligned", "declared"), [(False, False), (True, False), (True, True)])
def test_numerical_jacobians(aligned, declared):
    volumes, transforms = example(2, (1, 2, 3, 4), aligned, dtype="float64")
    layer = SpatialTransformer3D(declared, (3, 2, 2), dtype="float64")
    exact, numerical = tf.test.compute_gradient(tf.function(layer), [volumes, transforms], delta=1e-6)
    for found, expected in zip(exact, numerical, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(3, 4, 8, 2), (3, 4, 8, 2, 3)])
@pytest.mark.parametrize("jit_compile", [False, True])
def test_fast_path_equals_the_general_one_in_all_twelve_gradients(shape, jit_compile):
    volumes, transforms = example(3, shape, aligned=True, spread=0.7)
    transforms[0] = IDENTITY
    layer = SpatialTransformer3D()
    fast = tf.function(lambda *inputs: value_and_gradients(layer, *inputs), jit_compile=jit_compile)
    general = value_and_gradients(resample, volumes, transforms)
    for found, expected in zip(fast(volumes, transforms), general, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_aligned_transforms_take_the_fast_path_undeclared(monkeypatch):
    monkeypatch.setattr(resampling, "resample", lambda *_: pytest.fail("took the general path"))
    assert SpatialTransformer3D()(*example(4, aligned=True)).shape == (2, 3, 5, 4)


@PATHS
def test_channels_are_resampled_alike(path):
    volumes, transforms = example(5, (2, 3, 5, 4, 2), aligned=path is resample_axis_aligned)
    expected = np.stack([reference(volumes[..., c], transforms, (3, 5, 4)) for c in range(2)], axis=-1)
    np.testing.assert_allclose(path(volumes, transforms), expected, atol=1e-5)


@PATHS
def test_one_trace_serves_any_batch_size(path):
    traced = tf.function(path, input_signature=[tf.TensorSpec((None, 3, 5, 4)), tf.TensorSpec((None, 3, 4))])
    for count in (0, 1, 3):
        assert traced(*example(6, (count, 3, 5, 4))).shape == (count, 3, 5, 4)


@pytest.mark.parametrize("aligned", [False, True])
def test_transforms_stay_float32_under_mixed_precision(aligned):
    volumes, transforms = example(7, (2, 64, 4, 4), aligned, spread=0.1)
    outputs = SpatialTransformer3D(dtype="mixed_bfloat16")(volumes, transforms)
    assert outputs.dtype == tf.bfloat16
    expected = reference(volumes, transforms, (64, 4, 4))
    np.testing.assert_allclose(tf.cast(outputs, "float32"), expected, atol=0.015)


@PATHS
def test_a_nan_transform_gives_nan(path):
    volumes, transforms = example(8)
    transforms[0, 0, 3] = np.nan
    outputs = np.asarray(path(volumes, transforms))
    assert np.isnan(outputs[0]).all() and np.isfinite(outputs[1]).all()


@pytest.mark.parametrize(
    ("volumes", "transforms", "cause"),
    [((4, 4, 4), (1, 3, 4), "volumes"), ((1, 4, 4, 4), (1, 12), "3,4"), ((2, 4, 4, 4), (1, 3, 4), "2 vol")],
)
def test_wrong_shapes_are_named(volumes, transforms, cause):
    with pytest.raises(InputError, match=cause):
        resample(np.zeros(volumes, "float32"), np.zeros(transforms, "float32"))


def test_works_in_a_saved_functional_model(tmp_path):
    inputs = [keras.Input((3, 5, 4)), keras.Input((3, 4))]
    keras.Model(inputs, SpatialTransformer3D(output_shape=(2, 2, 6))(*inputs)).save(tmp_path / "m.keras")
    volumes, transforms = example(9)
    outputs = keras.saving.load_model(tmp_path / "m.keras")([volumes, transforms])
    np.testing.assert_allclose(outputs, reference(volumes, transforms, (2, 2, 6)), atol=1e-5)


def test_the_docstring_example_runs():
    results = doctest.testmod(transformer)
    assert results.attempted and not results.failed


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
    for module in fusing, resampling:
        monkeypatch.setattr(module, "LARGE", 100)  # Two pieces are compiled, and the last is too small.
    for found, wanted in zip(tf.function(results, autograph=False)(*inputs), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)
