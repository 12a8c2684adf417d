"""The written-out gradients equal the automatic ones."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from dc_tf.kernels import gradients, volumes
from dc_tf.parts import blocks, boxes
from dc_tf.parts.decomposer import Decomposer

ORDER, ROWS = np.array([2, 0, 3, 1]), np.array([[0, 2], [2, 2]])


def pulled(function, shapes):
    inputs = [tf.random.stateless_uniform(shape, [place, 0]) for place, shape in enumerate(shapes)]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        value = function(*inputs)
    found = tape.gradient(value, inputs, tf.random.stateless_normal(value.shape, [9, 9]))
    return [value, *map(tf.convert_to_tensor, found)]


def product(large, small):
    return tf.matmul(large, small, transpose_a=True)


@pytest.mark.parametrize(
    ("ours", "plain", "shapes"),
    [
        (lambda x: gradients.rows_at(x, ROWS), lambda x: tf.gather(x, ROWS), [(3, 5)]),
        (lambda x: gradients.reordered(x, ORDER, 1), lambda x: tf.gather(x, ORDER, axis=1), [(3, 4, 2)]),
        (gradients.transposed_product, product, [(2, 3, 5), (2, 3, 4)]),
        (gradients.transposed_product, product, [(2, 3, 5), (1, 3, 4)]),
    ],
)
def test_values_and_gradients_are_the_plain_ones(ours, plain, shapes):
    for found, expected in zip(pulled(ours, shapes), pulled(plain, shapes), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_cut_parts_carry_the_gradient_of_their_soft_probabilities():
    decomposer, shapes = Decomposer(parts=3, resolution=16, width=4), [(2, 4, 4, 4), (2, 3, 4, 4, 4)]
    ours = pulled(lambda voxels, logits: decomposer.cut(voxels, logits, training=True), shapes)
    plain = pulled(lambda voxels, logits: voxels[:, None] * tf.nn.softmax(logits, axis=1), shapes)
    assert set(np.unique(ours[0])) == {0, 1}
    for found, expected in zip(ours[1:], plain[1:], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_cut_parts_have_that_gradient_with_the_batch_size_left_open():
    decomposer = Decomposer(parts=3, resolution=16, width=4)
    voxels, logits = tf.ones((2, 4, 4, 4)), tf.random.stateless_normal((2, 3, 4, 4, 4), [0, 0])

    def gradient(voxels, logits):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            first = decomposer.cut(voxels, logits, training=True)[:, 0]
        return tape.gradient(first, logits)

    specs = [tf.TensorSpec((None, *value.shape[1:])) for value in (voxels, logits)]
    traced = tf.function(gradient, input_signature=specs)
    np.testing.assert_allclose(traced(voxels, logits), gradient(voxels, logits), atol=1e-6)


def test_a_residual_block_is_two_plain_convolutions():
    features = keras.Input((4, 4, 2, 3))
    block = keras.Model(features, blocks.residual(features))
    rng = np.random.default_rng(0)
    block.set_weights([rng.normal(0, 0.2, weight.shape) for weight in block.weights])
    x, (first, bias, second, last) = rng.normal(size=(1, 4, 4, 2, 3)).astype("float32"), block.get_weights()
    hidden = tf.nn.relu(tf.nn.conv3d(x, first, [1] * 5, "SAME") + bias)
    np.testing.assert_allclose(block(x), x + tf.nn.conv3d(hidden, second, [1] * 5, "SAME") + last, atol=1e-4)


def test_stretching_repeats_slices_and_sums_their_gradients():
    def repeated(parts):
        return tf.repeat(tf.repeat(parts[:, :, 1:5, :, 6:], 2, axis=2), 4, axis=4)

    box, shapes = np.array([[[[1, 0, 6], [5, 8, 8]]] * 2], "float32"), [(1, 2, 8, 8, 8)]
    ours = pulled(lambda parts: boxes.stretch(parts, box), shapes)
    for found, expected in zip(ours, pulled(repeated, shapes), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_cross_entropy_has_the_right_slope_at_zero_and_far_from_it():
    logits, true = tf.constant([0.0, 0.0, -90.0, 90.0, 2.0]), tf.constant([0.0, 1.0, 1.0, 1.0, 0.0])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        entropy = volumes.cross_entropy(logits, true)
    np.testing.assert_allclose(entropy, tf.nn.sigmoid_cross_entropy_with_logits(true, logits), atol=1e-6)
    np.testing.assert_allclose(tape.gradient(entropy, logits), tf.sigmoid(logits) - true, atol=1e-6)
