"""Swaps and mixes of box chairs, under a model that labels them by rule."""

import io
import itertools

import numpy as np
import pytest
import trimesh
from box_chairs import RuleModel, box_chair, one_mesh
from hypothesis import given, settings
from hypothesis import strategies as st

import dc_tf
from dc_tf.errors import InputError
from dc_tf.geometry.colours import part_colours, to_linear
from dc_tf.geometry.patches import bounds_of, join
from dc_tf.geometry.topology import components

MODEL = RuleModel()


def apart(boxes):
    return dc_tf.take_apart(MODEL, one_mesh(boxes))


def saved(shape):
    return trimesh.load_scene(io.BytesIO(shape.to_bytes()), "glb", process=False)


def boxes_of(shape):
    pieces = [
        trimesh.Trimesh(*join(part), process=False).split(only_watertight=False)
        for part in shape.parts.values()
    ]
    return np.array([piece.bounds for some in pieces for piece in some])


def hangs_together(shape, slack=0.003):
    boxes = boxes_of(shape)
    overlap = np.minimum(boxes[:, None, 1], boxes[:, 1]) - np.maximum(boxes[:, None, 0], boxes[:, 0])
    return components(*np.nonzero((overlap > -slack).all(axis=-1)), len(boxes)).max() == 0


@pytest.mark.parametrize("part", ["back", "seat", "leg", "arm"])
def test_swapping_a_part_with_itself_returns_the_input(part):
    mesh = one_mesh(box_chair(posts=True))
    chair, copy = dc_tf.take_apart(MODEL, mesh), dc_tf.take_apart(MODEL, mesh.copy())
    result = dc_tf.swap(chair, copy, part)
    assert list(result.parts) == list(chair.parts)
    for name in chair.parts:
        for before, after in zip(join(chair.parts[name]), join(result.parts[name]), strict=True):
            np.testing.assert_allclose(after, before, atol=1e-12)
    assert saved(result).area == pytest.approx(mesh.area)


def test_the_result_has_the_first_inputs_pose_units_and_floor():
    a, b = one_mesh(box_chair(seat=(0.3, 0.4))), one_mesh(box_chair(seat=(0.35, 0.45), inset=0.04))
    z_up = np.array([[1, 0, 0, 5], [0, 0, -1, -2], [0, 1, 0, 3], [0, 0, 0, 1]]) * [[800], [800], [800], [1]]
    shape = dc_tf.take_apart(MODEL, a.apply_transform(z_up), up="+z", front="-y")
    scene = saved(dc_tf.swap(shape, dc_tf.take_apart(MODEL, b.apply_scale(0.01)), "leg"))
    assert sorted(scene.graph.nodes_geometry) == sorted(scene.geometry) == ["back", "leg", "seat"]
    np.testing.assert_allclose(scene.bounds[0], a.bounds[0], atol=0.01)
    np.testing.assert_allclose(scene.bounds[1], a.bounds[1], atol=0.01)
    np.testing.assert_allclose(scene.geometry["seat"].extents, [400, 400, 80], atol=0.01)


@settings(derandomize=True, max_examples=5, deadline=None)
@given(
    st.floats(0.5, 0.75),
    st.floats(0.28, 0.5),
    st.floats(0, 0.1),
    st.sampled_from(["back", "seat", "leg", "arm"]),
)
def test_gaps_close_and_the_shape_stands_on_its_floor(width, height, inset, part):
    a = apart(box_chair(arms=True))
    b = apart(box_chair(width, (height, height + 0.1), inset, arms=True))
    for first, second in ((a, b), (b, a)):
        result = dc_tf.swap(first, second, part)
        assert hangs_together(result)
        for name in set(first.parts) - {part}:
            assert result.parts[name][0] is first.parts[name][0]
        assert result.frame is first.frame
        feet = result.frame.to_file(boxes_of(result))[:, 0, 1]
        assert np.isclose(feet, 0, atol=1e-9).sum() == 4


def test_a_result_gives_and_takes_parts():
    a, b, c = (
        apart(box_chair(width, (0.3, top), arms=True))
        for width, top in ((0.5, 0.4), (0.6, 0.42), (0.7, 0.38))
    )
    first = dc_tf.swap(a, b, "leg")
    taken, given = dc_tf.swap(first, c, "back"), dc_tf.swap(c, first, "leg")
    assert taken.parts["leg"] == first.parts["leg"] and hangs_together(taken) and hangs_together(given)
    assert given.size == pytest.approx(c.size, abs=0.005)


def test_a_mix_keeps_its_hosts_parts_where_they_are():
    a, b, c = (
        apart(box_chair(width, (low, low + 0.1), arms=True))
        for width, low in ((0.5, 0.4), (0.6, 0.3), (0.7, 0.45))
    )
    result = dc_tf.mix({"back": a, "seat": b, "leg": c, "arm": b})
    assert result.parts["back"][0] is a.parts["back"][0] and result.frame is a.frame
    assert hangs_together(result) and len(result.notes) == 2
    assert result.frame.to_file(bounds_of(result.parts["seat"]))[1, 1] == pytest.approx(0.5)


def test_absent_parts_stay_absent():
    plain, armed = apart(box_chair()), apart(box_chair(0.6, arms=True))
    assert "arm" in dc_tf.swap(plain, armed, "arm").parts
    assert "arm" not in dc_tf.swap(armed, plain, "arm").parts
    assert list(dc_tf.mix({"leg": plain, "seat": armed}).parts) == ["seat", "leg"]
    with pytest.raises(InputError, match="has no arm"):
        dc_tf.mix({"arm": plain})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: dc_tf.mix({"arm": "chair.obj"}), "or an edit has parts, not a str"),
        (lambda a: dc_tf.mix([a, a]), "by the name of the part"),
        (lambda a: dc_tf.swap("a.obj", "b.obj", "leg"), "not a str"),
        (lambda a: dc_tf.swap(a, a, "wing"), "unknown part 'wing'; the parts are back, seat"),
        (lambda a: dc_tf.redraw(a.changed(model=None), "leg"), "without a model"),
        (lambda a: a.scaled(float("nan")), "above 0"),
        (lambda a: a.cut("leg", (0, 9, 0), (0, 1, 0), "foot"), "none of the leg"),
        (lambda a: dc_tf.interpolate(a, dc_tf.take_apart(RuleModel(), a.grid)), "the same model"),
        (lambda a: dc_tf.take_apart("chair", a.grid), "model of named parts.* got a str"),
        (lambda a: dc_tf.sample("chair"), "model of named parts"),
        (lambda a: dc_tf.sample(MODEL, seed=-1), "seed must be at least 0"),
        (lambda a: dc_tf.gallery(["a.obj"]), "not files"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(apart(box_chair()))


def test_a_part_has_one_colour_in_every_format(tmp_path):
    """Blender takes glTF's factors and an OBJ's Kd as linear, and a PLY's colours as sRGB."""
    shape, srgb = apart(box_chair()), part_colours(4)[1]
    for suffix in ("obj", "ply"):
        shape.save(tmp_path / f"a.{suffix}")
    factor = saved(shape).geometry["back"].visual.material.baseColorFactor[:3] / 255
    diffuse = (tmp_path / "a.mtl").read_text().partition("Kd")[2].split()[:3]
    np.testing.assert_allclose([factor, np.array(diffuse, float)], [to_linear(srgb)] * 2, atol=0.005)
    np.testing.assert_array_equal(trimesh.load(tmp_path / "a.ply").visual.vertex_colors[0, :3], srgb)


def test_meshes_points_and_grids_mix_and_are_left_unchanged():
    mesh = one_mesh(box_chair(0.6))
    shapes = [
        apart(box_chair()),
        dc_tf.take_apart(MODEL, trimesh.sample.sample_surface(mesh, 2000, seed=0)[0]),
    ]
    shapes.append(dc_tf.take_apart(MODEL, apart(box_chair(0.7, (0.3, 0.4))).grid))
    before = [shape.to_bytes() for shape in shapes]
    for back, seat, leg in itertools.permutations(shapes):
        parts = dc_tf.mix({"back": back, "seat": seat, "leg": leg}).parts
        assert bounds_of(parts["leg"])[1, 1] > bounds_of(parts["seat"])[0, 1] - 0.03
    assert [shape.to_bytes() for shape in shapes] == before


@settings(derandomize=True, max_examples=6, deadline=None)
@given(st.integers(0, 10**6))
def test_rubbish_in_gives_finite_files_out(seed):
    rng, model = np.random.default_rng(seed), RuleModel()
    model.cut = lambda grids: grids * rng.integers(1, 5, (1, 4, 4, 4)).repeat(8, 1).repeat(8, 2).repeat(8, 3)
    count = rng.integers(2, 12)
    soup = trimesh.Trimesh(rng.normal(size=(9, 3)), [[0, 1, 2], [0, 1, 3], *rng.integers(9, size=(count, 3))])
    shapes = [
        dc_tf.take_apart(model, source) for source in (soup, rng.normal(size=(40, 3)), soup.convex_hull)
    ]
    donors = {name: shapes[rng.integers(3)] for name in model.part_names}
    result = dc_tf.mix(donors)
    assert list(result.parts) == [name for name, donor in donors.items() if name in donor.parts]
    assert np.isfinite(saved(result).bounds).all() and saved(result).scale < 100
