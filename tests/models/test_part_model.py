"""The Python interface, on the bundled model and chairs that it has never seen."""

import numpy as np
import pytest

import dc_tf
from dc_tf.categories import CATEGORIES
from dc_tf.geometry.chairs import chairs
from dc_tf.metrics import draws
from dc_tf.metrics import grids as metrics
from dc_tf.models import part_model as model_module
from dc_tf.models.loading import bundled

ARMCHAIRS, ARMLESS = chairs(12, seed=7, arms=True), chairs(12, seed=8, arms=False)
GRIDS = ARMCHAIRS > 0


def test_chairs_come_back_from_their_codes(chair):
    assert chair.part_names == ("back", "seat", "leg", "arm")
    segmented, decoded = chair.segment(GRIDS), chair.compose(chair.decompose(GRIDS))
    assert segmented.dtype == decoded.dtype == np.uint8
    np.testing.assert_array_equal(segmented > 0, GRIDS)
    assert metrics.mean_iou(segmented, ARMCHAIRS).mean() > 0.8
    assert metrics.mean_iou(decoded, ARMCHAIRS).mean() > 0.75
    np.testing.assert_allclose(chair.part_probabilities(GRIDS).sum(axis=-1), 1, atol=1e-5)


def test_part_codes_are_the_projections_of_their_sum(chair):
    codes = chair.decompose(GRIDS)
    again = np.array(chair.network.decomposer.projections(codes.sum(axis=1)))
    assert np.linalg.norm(again - codes) < 0.02 * np.linalg.norm(codes)


def test_an_armless_chair_comes_back_without_arms_and_can_be_given_some(chair):
    codes = chair.decompose(ARMLESS > 0)
    assert not codes[:, 3].any()
    assert chair.compose(codes).max() == 3
    with_arms = chair.redraw(codes, "arm")
    np.testing.assert_array_equal(with_arms[:, :3], codes[:, :3])
    assert (chair.compose(with_arms) == 4).any(axis=(1, 2, 3)).all()


def test_mixes_are_whole_and_faithful(chair):
    sources = draws.mixes(12, 4, np.random.default_rng(0))
    decoded = chair.compose(draws.gather(chair.decompose(GRIDS), sources))
    original = chair.mix(dict(zip(chair.part_names, GRIDS[sources.T], strict=True)))
    for mixed in (decoded, original):
        assert metrics.connected(mixed).mean() > 0.9
        assert metrics.fidelity(mixed, chair.segment(GRIDS), sources).mean() > 0.6


def test_mixing_a_shape_with_itself_returns_it(chair):
    sources = {part: GRIDS.copy() for part in chair.part_names}
    np.testing.assert_array_equal(chair.mix(sources), chair.cut(GRIDS))
    np.testing.assert_allclose(
        chair.fit_parts(sources), np.broadcast_to(np.eye(3, 4), (12, 4, 3, 4)), atol=1e-5
    )


def test_a_swap_moves_only_the_new_part_and_a_part_left_out_is_absent(chair):
    sources = {"back": GRIDS, "seat": GRIDS, "LEG": GRIDS[::-1]}
    transforms = chair.fit_parts(sources)
    np.testing.assert_allclose(transforms[:, :2], np.broadcast_to(np.eye(3, 4), (12, 2, 3, 4)), atol=1e-5)
    assert np.abs(transforms[:, 2] - np.eye(3, 4)).max() > 0.01
    assert chair.mix(sources).max() == 3


def test_interpolation_ends_at_its_shapes_and_can_move_one_part(chair):
    a, b = chair.decompose(np.stack([GRIDS[0], ARMLESS[0] > 0]))
    whole, legs = chair.interpolate(a, b, 5), chair.interpolate(a, b, 5, "leg")
    np.testing.assert_array_equal(whole[[0, -1]], [a, b])
    np.testing.assert_array_equal(legs[-1], [a[0], a[1], b[2], a[3]])
    np.testing.assert_array_equal(legs[:, [0, 1, 3]], [a[[0, 1, 3]]] * 5)
    arms = (chair.compose(whole) == 4).sum(axis=(1, 2, 3))
    assert arms[0] > arms[2] > arms[4] == 0


def test_midpoints_are_whole_unmended_and_a_backs_height_changes_evenly(chair):
    codes = chair.encode(ARMCHAIRS)
    middles = chair.blend(codes[:8], codes[4:])
    assert metrics.connected(chair.run(chair.network.unmended, middles)).mean() >= 0.75
    heights = (ARMCHAIRS == 1).any(axis=(1, 3)).sum(axis=1)
    steps = chair.compose(chair.interpolate(codes[heights.argmin()], codes[heights.argmax()], 21))
    assert np.ptp(heights) > 5 and np.abs(np.diff((steps == 1).any(axis=(1, 3)).sum(axis=1))).max() <= 2


def test_a_shape_is_coded_as_it_is_labelled(chair):
    swapped = np.array([0, 4, 2, 3, 1], np.uint8)[ARMCHAIRS[0]]
    shape = dc_tf.take_apart(chair, GRIDS[0], "+y", "+z", labels=swapped)
    assert metrics.mean_iou(chair.compose(shape.codes[None]), swapped[None]) > 0.8


def test_samples_are_seeded_varied_and_whole(chair):
    codes = chair.sample(24, seed=3)
    np.testing.assert_array_equal(codes, chair.sample(24, seed=3))
    shapes = chair.compose(codes)
    assert metrics.connected(shapes).mean() > 0.8
    assert metrics.overlaps(shapes, shapes)[np.triu_indices(24, 1)].max() < 0.9


def test_a_gaussian_priors_draw_is_surer_than_the_prior_alone_gives(chair, monkeypatch):
    monkeypatch.setattr(type(chair.network.prior), "varies", True)
    plain = chair.network.prior.sample(12, np.random.default_rng(0))
    least = [chair.run(chair.network.sureness, codes).min(axis=1) for codes in (plain, chair.sample(12))]
    assert least[1].mean() > least[0].mean()


def test_every_category_is_bundled_with_its_parts_and_a_prior():
    for name, category in CATEGORIES.items():
        model = dc_tf.load(name)
        assert (model.category, model.part_names, model.can_sample) == (name, category.part_names, True)
    assert sum(bundled()[name].stat().st_size for name in CATEGORIES) < 27e6


def test_a_lamps_shade_stays_at_the_end_of_the_stem_that_had_one():
    lamp = dc_tf.load("lamp")
    standing, hanging = np.zeros((2, 1, 32, 32, 32), np.uint8)
    standing[:, 15:17, 2:24, 15:17] = hanging[:, 15:17, 8:30, 15:17] = 4
    standing[:, 10:22, 24:, 10:22] = hanging[:, 11:21, :8, 11:21] = 2
    standing[:, 12:20, :2, 12:20], hanging[:, 13:19, 30:, 13:19] = 1, 3
    codes = lamp.encode(np.r_[standing, hanging])
    codes[:, 1] = codes[::-1, 1].copy()
    mixed = lamp.compose(codes)
    assert metrics.connected(mixed).all()
    assert np.argwhere(mixed[0] == 2)[:, 1].min() > 16 > np.argwhere(mixed[1] == 2)[:, 1].max()


def test_a_back_keeps_most_of_its_height_above_another_seat(chair):
    def rise(labels):
        seat, back = ((labels == part).any(axis=(1, 3))[:, ::-1].argmax(axis=1) for part in (2, 1))
        return seat - back

    mixed = chair.mix({"back": GRIDS[::-1], "seat": GRIDS, "leg": GRIDS, "arm": GRIDS})
    assert (rise(mixed) >= 0.6 * np.minimum(rise(ARMCHAIRS[::-1]), rise(ARMCHAIRS))).all()


def test_chunks_change_nothing_and_no_batch_size_retraces(chair, monkeypatch):
    whole = chair.segment(GRIDS)
    graphs = dict(chair._graphs._traced)
    monkeypatch.setattr(model_module, "CHUNK_VOXELS", 5 * 32**3)
    assert (chair.segment(GRIDS) != whole).mean() < 1e-4  # bfloat16 sums may differ with the batch size.
    assert chair._graphs._traced == graphs


def test_an_empty_grid_has_no_parts(chair):
    codes = chair.decompose(np.zeros((1, 32, 32, 32), bool))
    assert not codes.any()
    assert not chair.compose(codes).any()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.decompose(GRIDS[0]), r"\[batch, 32, 32, 32\], not \[32, 32, 32\]"),
        (lambda m: m.segment(GRIDS * np.nan), "finite"),
        (lambda m: m.encode(ARMCHAIRS + 1), "whole numbers from 0 to 4"),
        (lambda m: m.blend(*np.zeros((2, 1, 4, m.code_size)), 1.5), "a share from 0 to 1"),
        (lambda m: m.compose(np.zeros((1, 4, 7))), "codes must be"),
        (lambda m: m.compose(np.full((1, 4, m.code_size), 1e30)), "finite, and smaller"),
        (lambda m: m.mix({"wing": GRIDS}), "unknown part 'wing'.*back, seat, leg, arm"),
        (lambda m: m.mix({"leg": GRIDS, "Leg": GRIDS}), "at most once"),
        (lambda m: m.mix({"leg": GRIDS, "seat": GRIDS[:2]}), "same number"),
        (lambda m: dc_tf.load("sofa"), "sofa: no such file, folder or bundled model .*chair"),
    ],
)
def test_bad_arguments_are_named(chair, call, cause):
    with pytest.raises(dc_tf.InputError, match=cause):
        call(chair)


def test_weights_that_change_after_a_call_count():
    model = dc_tf.load("mug")
    before = model.part_probabilities(GRIDS[:1])
    for weight in model.network.decomposer.segmenter.weights:
        weight.assign(0 * weight)
    assert np.abs(model.part_probabilities(GRIDS[:1]) - before).max() > 0.3
