"""Superquadrics, the released losses, and the networks of the paper."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file
from trees import random_tree

from dc_tf.errors import InputError
from dc_tf.hierarchy import imagenet, losses, superquadrics
from dc_tf.hierarchy.config import TREE_PRESETS
from dc_tf.hierarchy.network import TreeNetwork
from dc_tf.hierarchy.paper_networks import convolution
from dc_tf.hierarchy.tree import FIELDS

# A tree and samples whose loss the authors' code gives as 0.0983094.
NODES = {
    "centroids": [(0, 0, -0.15), (-0.2, 0, -0.2), (0.25, 0, -0.2)],
    "translations": [(0, 0, -0.1), (-0.2, 0, -0.15), (0.15, 0.05, -0.2)],
    "rotations": [(1, 0, 0, 0), (1, 0, 0, 0), (0.8, 0, 0, 0.6)],
    "sizes": [(0.35, 0.25, 0.3), (0.2, 0.2, 0.3), (0.3, 0.2, 0.25)],
    "exponents": [(1, 1), (0.5, 1.2), (1.4, 0.6)],
    "qualities": [0.5, 0.7, 0.4],
}
POINTS = np.float32([list(itertools.product((-0.3, -0.1, 0.1, 0.3), repeat=3))])
INSIDE = np.float32((POINTS[..., 2] < 0) & (np.abs(POINTS[..., 1]) < 0.2))
SAMPLES = tuple(map(tf.constant, (POINTS, INSIDE, 1.5 - INSIDE)))
TERMS = {
    "structure": 0.0259375,
    "whole": 0.5722212,
    "part": 0.4959232,
    "proximity": 0.01,
    "compatibility": 0.1905556,
}


def batch_of(fields):
    return {name: tf.constant([np.float32(values)]) for name, values in fields.items()}


def terms_and_gradients(function, nodes, samples=SAMPLES, names=TERMS):
    with tf.GradientTape() as tape:
        tape.watch(nodes)
        terms = function(nodes, *samples)
        total = sum(getattr(TREE_PRESETS["tree-paper"], f"w_{name}") * terms[name] for name in names)
    return terms, float(total), tape.gradient(total, nodes, unconnected_gradients="zero")


def test_the_losses_match_the_released_ones_plain_and_fused(monkeypatch):
    monkeypatch.setattr(losses, "_PAIRS_AT_ONCE", 1)
    twice = tf.nest.map_structure(lambda x: tf.concat([x, x], 0), (batch_of(NODES), SAMPLES))
    results = [terms_and_gradients(f, *twice) for f in (losses.tree_losses, losses.fused_tree_losses)]
    for terms, total, gradients in results:
        assert {name: float(terms[name]) for name in TERMS} == pytest.approx(TERMS, abs=1e-6)
        assert total == pytest.approx(0.0983094, abs=2e-7)
        for name in NODES:
            assert np.any(gradients[name])
            np.testing.assert_allclose(gradients[name], results[0][2][name], atol=1e-6)


def test_the_inside_outside_function_matches_the_released_one():
    found = superquadrics.inside_outside(batch_of(NODES), tf.constant([[(0.3, 0.1, -0.1)]]))
    np.testing.assert_allclose(found[0, 1:, 0], [6.766497, 0.977929], rtol=1e-5)


def test_only_the_structure_loss_moves_centroids():
    names = set(TERMS) - {"structure"}
    assert not np.any(terms_and_gradients(losses.tree_losses, batch_of(NODES), names=names)[2]["centroids"])


@pytest.mark.parametrize(("exponent", "size"), [(0.1, 0.005), (0.1, 0.505), (1.5, 0.005), (1.5, 0.505)])
def test_gradients_are_finite_on_axes_at_centres_and_far_away(exponent, size):
    fields = NODES | {"exponents": np.full((3, 2), exponent), "sizes": np.full((3, 3), size)}
    fields |= {"translations": np.zeros((3, 3)), "centroids": np.zeros((3, 3))}
    points = np.float32([list(itertools.product((-0.5, 0, 0.5), repeat=3))])
    samples = (points, np.float32([np.arange(27) % 2]), np.ones((1, 27), "float32"))
    _, total, gradients = terms_and_gradients(losses.tree_losses, batch_of(fields), samples)
    assert np.isfinite(total)
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


def test_a_tie_goes_right_and_outside_points_belong_nowhere():
    members = losses.memberships(tf.zeros((1, 3, 2)), tf.constant([[1.0, 0.0]]))
    assert members.numpy().tolist() == [[[1, 0], [0, 0], [1, 0]]]


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(0, 2**16))
def test_tensors_and_arrays_agree_on_what_is_inside(seed):
    tree, points = random_tree(seed), np.random.default_rng(seed).uniform(-0.5, 0.5, (500, 3))
    nodes = batch_of({name: getattr(tree, name) for name in FIELDS})
    values = superquadrics.inside_outside(nodes, np.float32([points])).numpy()[0]
    clear = np.abs(values - 1) > 1e-3
    assert np.array_equal((values <= 1)[clear], tree.inside(points, tree.nodes)[clear])
    on_surface = superquadrics.inside_outside(nodes, np.float32([tree.mesh(3).vertices]))[0, 3]
    np.testing.assert_allclose(on_surface, 1, atol=0.01)


@pytest.fixture(scope="module")
def paper():
    return TreeNetwork("paper", depth=2, image_size=32)


def test_the_paper_networks_have_the_released_size_and_ranges(paper):
    assert sum(np.prod(weight.shape) for weight in paper.trainable_weights) == 12_498_000
    assert paper.decoder.count_params() == 796_176
    nodes = paper(np.zeros((1, 32, 32, 3), "uint8"))
    np.testing.assert_allclose(nodes["sizes"], 0.255, atol=0.1)
    np.testing.assert_allclose(np.linalg.norm(nodes["rotations"], axis=-1), 1, atol=1e-5)
    assert len(np.unique(nodes["centroids"][0], axis=0)) == 7


def test_a_strided_convolution_pads_as_pytorch_does_and_keeps_its_statistics():
    layer, rng = convolution(4, 3, 2, name="conv"), np.random.default_rng(0)
    images = rng.random((1, 6, 6, 2), "float32")
    layer.build(images.shape)
    layer.set_weights([rng.uniform(0.5, 1.5, weight.shape) for weight in layer.weights])
    kernel, scale, offset, mean, variance = layer.get_weights()
    convolved = tf.nn.conv2d(images, kernel, 2, [(0, 0), (1, 1), (1, 1), (0, 0)])
    expected = tf.nn.batch_normalization(convolved, mean, variance, offset, scale, 1e-5)
    np.testing.assert_allclose(layer(images), expected, atol=1e-4)


def test_imagenet_weights_go_to_their_layers(paper, tmp_path):
    tensors = {}
    for layer in paper.encoder.trunk.layers:
        if layer.weights:
            name, kernel = layer.name.replace("_", "."), layer.get_weights()[0]
            tensors[f"{name}.weight"] = np.ascontiguousarray(kernel.transpose(3, 2, 0, 1), "float16")
            norm = name[:-1] + "1" if "downsample" in name else name.replace("conv", "bn")
            for value, part in enumerate(("weight", "bias", "running_mean", "running_var"), start=1):
                tensors[f"{norm}.{part}"] = np.full(kernel.shape[-1], value, "float16")
    save_file(tensors, tmp_path / "whole.safetensors")
    imagenet.load_into(paper.encoder.trunk, str(tmp_path / "whole.safetensors"))
    paper.encoder(np.ones((1, 32, 32, 3), "float32"), training=True)
    norm = paper.encoder.trunk.get_layer("layer3_0_downsample_0").layers[-1]
    assert [float(x[0]) for x in (norm.gamma, norm.beta, norm.moving_mean, norm.moving_variance)] == [
        1,
        2,
        3,
        4,
    ]

    save_file({"conv1.weight": tensors["conv1.weight"]}, tmp_path / "part.safetensors")
    (tmp_path / "text.safetensors").write_text("no weights")
    for name, cause in (("part", "not a ResNet-18"), ("text", "cannot be read"), ("none", "neither a file")):
        with pytest.raises(InputError, match=cause):
            imagenet.load_into(paper.encoder.trunk, str(tmp_path / f"{name}.safetensors"))
