"""The tree model's inputs: images, rendered views, folders of meshes and Occupancy Networks' layout."""

import io

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from dc_tf.datasets.solids import Solid
from dc_tf.datasets.unlabelled import load_solids
from dc_tf.errors import InputError
from dc_tf.geometry import humans, images
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import centre_of, voxel_of
from dc_tf.geometry.images import open_image
from dc_tf.render import views


def letter():
    """A dark L on white, which no turn or mirror leaves alike."""
    pixels = np.full((90, 120), 255, np.uint8)
    pixels[10:70, 20:35] = pixels[55:70, 20:60] = 40
    return pixels


def encoded(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def test_every_way_of_saving_a_picture_reads_alike():
    grey = Image.fromarray(letter())
    turned = Image.Exif()
    turned[0x0112] = 6
    cut_out = np.dstack([*np.full((3, 90, 120), 40, np.uint8), np.uint8(255) * (letter() < 255)])
    expected = open_image(letter(), 64).astype(int)
    assert (expected < 128).any(axis=(1, 2)).sum() == pytest.approx(0.88 * 64, abs=2)
    for source in (
        encoded(grey),
        encoded(grey.convert("P")),
        encoded(grey.convert("LA")),
        encoded(grey.convert("CMYK"), "JPEG", quality=98),
        encoded(grey.rotate(90, expand=True), "JPEG", exif=turned, quality=98),
        encoded(grey.rotate(90, expand=True), exif=turned),
        encoded(grey.resize((2400, 1800), Image.Resampling.NEAREST), "JPEG", quality=98),
        encoded(Image.fromarray(letter().astype(np.uint16) * 257)),
        encoded(Image.fromarray(cut_out)),
        np.pad(letter(), ((0, 0), (300, 0)), constant_values=255) / 255,
    ):
        assert np.abs(open_image(source, 64) - expected).mean() < 3


def test_a_white_cut_out_stays_visible():
    cut_out = np.dstack([*np.full((3, 90, 120), 255, np.uint8), np.uint8(255) * (letter() < 255)])
    assert np.array_equal(open_image(cut_out, 64) > 172, open_image(letter(), 64) < 148)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "not a PNG"),
        (encoded(Image.fromarray(letter()), "TIFF"), "not a PNG"),
        (encoded(Image.fromarray(letter()))[:80], "damaged or cut short"),
        (np.zeros((40, 40, 4), np.uint8), "wholly transparent"),
        (np.zeros((40, 40)), "blank"),
        (letter()[:3], "the least is 8"),
        (np.zeros((3, 40, 40)), "height, width"),
        (letter() * np.nan, "fractions"),
        ("no such.png", "no such.png: cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_picture_is_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        open_image(source, 64)


def test_a_huge_picture_is_refused(monkeypatch):
    monkeypatch.setattr(images, "MOST_PIXELS", 1000)
    with pytest.raises(InputError, match="limit of 1,000 pixels"):
        open_image(encoded(Image.fromarray(letter())), 64)


def pixels_of(points, camera, size):
    column, row, w = camera @ np.c_[points, np.ones(len(points))].T
    return (np.stack([row, column], axis=1) / w[:, None] + 1) * size / 2


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.integers(0, 2**16))
def test_a_view_agrees_with_its_camera(seed):
    rng, grid = np.random.default_rng(seed), chairs(1, seed)[0] > 0
    view = Solid("chair", grid).views(1, 64, rng)[0]
    rows, columns = pixels_of(centre_of(np.argwhere(grid), 32), view.camera, 64).astype(int).T
    assert (view.layers[rows, columns, 0] > 0).mean() > 0.99
    covered = view.surface[..., 0] == 1
    found = pixels_of(view.surface[covered][:, 1:], view.camera, 32)
    assert np.abs(found - np.argwhere(covered) - 0.5).mean() < 0.3
    assert views.photographs(view.layers[None], rng).std() > 2


def test_figures_are_whole_and_keep_left_from_right():
    for labels in humans.humans(6, seed=0):
        assert ndimage.label(labels, np.ones((3, 3, 3)))[1] == 1
        places = dict(
            zip(humans.PART_NAMES, ndimage.center_of_mass(labels > 0, labels, range(1, 7)), strict=True)
        )
        assert places["left_arm"][0] > places["torso"][0] > places["right_arm"][0]
        assert places["head"][1] > places["torso"][1] > places["left_leg"][1]


def test_a_folder_of_meshes_keeps_each_sequence_in_one_split(tmp_path):
    for sequence in range(4):
        (tmp_path / f"walk{sequence}").mkdir()
        for frame in range(2):
            box = trimesh.creation.box((10, 2 + sequence, 2 + frame)).apply_translation((100, 0, 0))
            box.export(tmp_path / f"walk{sequence}" / f"{frame}.obj")
    (tmp_path / "broken.obj").write_text("v 1 2")
    solids = load_solids("armchair", source=tmp_path)
    sequences = [{solid.name.split("/")[0] for solid in split} for split in solids.splits.values()]
    assert sorted(map(len, sequences)) == [1, 1, 2] and len(set().union(*sequences)) == 4
    assert len(solids.skipped) == 1 and "broken.obj" in solids.skipped[0]
    solid = solids.splits["train"][0]
    assert solid.surface().shape == (12, 3, 3) and solid.grid[:, 32, 32].all()
    assert solid.views(1, 32, np.random.default_rng(0))[0].layers[..., 0].any()
    with pytest.raises(InputError, match="holds no shape"):
        (tmp_path / "empty").mkdir()
        load_solids("armchair", source=tmp_path / "empty")


def test_the_layout_of_occupancy_networks(tmp_path):
    rng, category = np.random.default_rng(0), tmp_path / "03001627"
    points = rng.uniform(-0.55, 0.55, (50_001, 3)).astype(np.float16)
    inside = (points[:, 0] > 0.2) & (np.abs(points) < 0.4).all(axis=1)  # A slab at the front, which is +X.
    world, lens = np.c_[np.eye(3), (0, 0, 9)], np.array([[100, 0, 68.5], [0, 100, 68.5], [0, 0, 1]])
    for name in "abcd":
        (folder := category / name / "img_choy2016").mkdir(parents=True)
        filled = np.packbits(inside & (name != "d"))
        np.savez(folder.parent / "points.npz", points=points, occupancies=filled, loc=(0, 1.0, 0), scale=2.0)
        np.savez(folder / "cameras.npz", world_mat_0=world, camera_mat_0=lens)
        Image.new("L", (137, 137), 77).save(folder / "000.jpg")
    for name, ids in (("train", "\ufeffa\r\nc\r\n\r\nd"), ("val", "b\n"), ("test", "c\nmissing")):
        (category / f"{name}.lst").write_text(ids, encoding="utf-8")

    solids = load_solids("armchair", source=tmp_path)
    assert [[solid.name[-1] for solid in split] for split in solids.splits.values()] == [["a"], ["b"], ["c"]]
    assert len(solids.skipped) == 2
    solid = solids.splits["train"][0]
    samples = solid.samples(1000, rng)
    assert samples.points[samples.inside > 0, 2].min() > 0.19
    assert solid.grid[tuple(voxel_of(samples.points[samples.inside > 0], 32).T)].mean() > 0.9
    view = solid.views(1, 32, rng)[0]
    assert (views.photographs(view.layers[None], rng) == 77).all()
    # The project's (0, 0, 0.5) is the file's (0.5, 0, 0), and so the world's (1, 1, 0).
    np.testing.assert_allclose(
        pixels_of(np.array([(0, 0, 0.5)]), view.camera, 137), 68.5 + 100 / 9, rtol=1e-5
    )
