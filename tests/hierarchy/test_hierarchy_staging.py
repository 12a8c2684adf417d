"""What the photo networks learn from, and what is made of their answers. Nothing here needs TensorFlow."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from trees import random_tree

from dc_tf.errors import InputError
from dc_tf.geometry.chairs import PART_NAMES, chairs
from dc_tf.geometry.frames import centre_of
from dc_tf.geometry.images import open_photo
from dc_tf.hierarchy import hub, joining, sculpting, solidifying
from dc_tf.render import lenses, staging, studio

CHAIR = chairs(1, seed=0, arms=True)[0]
NOISE = np.random.default_rng(0).integers(256, size=(60, 100, 3), dtype="uint8")
quickly = settings(max_examples=12, deadline=None, derandomize=True)
seeds = st.integers(0, 2**31)


@quickly
@given(seeds)
def test_a_cropped_lens_puts_points_where_the_crop_does(seed):
    rng = np.random.default_rng(seed)
    points, box = rng.uniform(-0.5, 0.5, (20, 3)), np.r_[rng.uniform(-1, -0.1, 2), rng.uniform(0.1, 1, 2)]
    lens = staging.random_lens(points, "chair", rng)
    before, after = (lenses.project(one, points).T for one in (lens, lenses.cropped(lens, box)))
    np.testing.assert_allclose(
        after[:, :2], 2 * (before[:, :2] - box[:2]) / (box[2:] - box[:2]) - 1, atol=1e-4
    )
    np.testing.assert_allclose(lenses.uncropped(lenses.cropped(lens, box), box), lens, atol=1e-5)


def test_a_lens_from_the_front_has_x_to_the_right_and_y_up():
    np.testing.assert_allclose(
        lenses.project(np.zeros(8), np.array([(0.1, 0.2, 0.3)])).ravel(), (0.1, -0.2, -0.3)
    )


@pytest.mark.parametrize("names", [PART_NAMES, ("roof", "hood", "wheel", "body"), (), None])
def test_a_shot_shows_its_solid_where_its_lens_says(names):
    rng = np.random.default_rng(1)
    stage = staging.Stage(staging.Scenery.read(), 56, rng)
    model = studio.Model.bare(CHAIR, rng) if names is None else studio.Model.of(CHAIR, names, rng)
    assert np.linalg.det(model.vertices[model.faces]).sum() > 0  # Its faces look outwards.
    for _ in range(4):
        shot = stage.shoot(model, "chair", 3)
        flat = lenses.project(shot.lens, centre_of(np.argwhere(CHAIR), 32))[:2]
        x, y = ((flat[:, (np.abs(flat) < 1).all(axis=0)] + 1) * 28).astype(int)
        assert np.mean(np.asarray(shot.cover)[y, x] > 60) > 0.9 > np.mean(np.asarray(shot.cover) > 60)
        assert shot.picture.shape == (56, 56, 3) and set(np.unique(shot.kinds)) == {0, 3}


def test_scenery_must_be_laid_out_as_documented(tmp_path):
    with pytest.raises(InputError, match="has no folder named backdrops"):
        staging.Scenery.read(str(tmp_path))


def test_faint_and_broken_legs_come_out_whole():
    chances = (CHAIR > 0) * np.where(CHAIR == 3, 0.25, 0.9)
    chances[:, 5:7] *= 0.1
    assert ndimage.label(solidifying.likely(chances))[0].max() == 1 > solidifying.likely(chances)[:, :4].sum()
    solid = solidifying.whole(solidifying.evened(chances))
    assert ndimage.label(solid)[1] == 1
    assert (solid & (CHAIR > 0)).sum() > 0.8 * (solid | (CHAIR > 0)).sum()
    assert ndimage.label(solid[:, 2])[1] == ndimage.label(CHAIR[:, 2])[1] > 0


def test_a_sure_leg_on_a_doubtful_hip_reaches_the_surface():
    chances = np.zeros((32, 32, 32))
    chances[4:28, 20:26, 4:28] = chances[8:11, 2:18, 8:11] = 1
    solid = chances > 0
    solid[9, 18:20, 9] = True
    assert sculpting._smooth(solid, chances).vertices[:, 1].min() < -0.4


@quickly
@given(seeds)
def test_any_chances_give_one_piece_that_is_not_the_whole_cube(seed):
    chances = ndimage.gaussian_filter(np.random.default_rng(seed).random((12, 12, 12)), 1)
    chances = ((chances - chances.min()) / np.ptp(chances)) ** 4
    solid = solidifying.whole((chances + chances[::-1]) / 2 if seed % 2 else chances)
    assert ndimage.label(solid)[1] == 1 and solid.mean() < 0.6


@quickly
@given(seeds)
def test_scattered_leaves_are_joined_and_none_shrinks(seed):
    tree = random_tree(seed)
    tree = tree.with_rows(tree.nodes, {"sizes": tree.sizes / 4})
    joined = joining.joined(tree)
    assert joining.is_one_piece(joined) and not joining.is_one_piece(tree)
    assert (joined.sizes >= tree.sizes).all() and joining.joined(joined) is joined


def test_a_box_is_in_the_pixels_of_the_upright_file_however_large(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # Stored on its side.
    Image.fromarray(NOISE).resize((3000, 1800), 0).save(tmp_path / "a.jpg", exif=exif)
    photo, box = open_photo(tmp_path / "a.jpg", box=(450, 0, 1800, 1500))
    assert photo.height > photo.width and photo.height < 3000
    np.testing.assert_allclose(box, (-0.5, -1, 1, 0), atol=0.01)


@pytest.mark.parametrize("kind", ["ones", "white", "opaque", "smaller"])
def test_a_mask_gives_the_box_and_blanks_the_rest(kind):
    marked = np.zeros((60, 100), "uint8")
    marked[10:50, 20:60] = 1
    mask = {"ones": marked, "white": marked > 0, "opaque": np.dstack([0 * NOISE, 255 * marked])}
    photo, box = open_photo(NOISE, mask=mask.get(kind, 255 * marked[::2, ::2]))
    corners = np.rint((box + 1) / 2 * np.tile(photo.size, 2))
    assert np.array_equal(photo.crop(tuple(corners)), NOISE[10:50, 20:60])
    assert (np.asarray(photo) != 255).any(axis=2).sum() == 40 * 40


@pytest.mark.parametrize(
    ("marks", "cause"),
    [
        ({"box": (1, 2, 3)}, "a box is left, top"),
        ({"box": (50, 10, 20, 40)}, "a box is left, top"),
        ({"box": ["a", "b", "c", "d"]}, "a box is left, top"),
        ({"box": (0.1, 0.1, 0.9, 0.9)}, "at least 8 pixels a side of its 100×60"),
        ({"box": (200, 0, 300, 50)}, "at least 8 pixels"),
        ({"mask": np.ones((60, 60))}, "other proportions"),
        ({"mask": np.zeros((60, 100))}, "marks nothing"),
    ],
)
def test_senseless_marks_are_refused(marks, cause):
    with pytest.raises(InputError, match=cause):
        open_photo(NOISE, **marks)


def test_a_download_that_fails_is_one_line(monkeypatch):
    def refuse(*_):
        raise OSError("no route\nand much more")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"^no/such: cannot be downloaded from huggingface.co: no route$"):
        hub.read_weights("no/such")
