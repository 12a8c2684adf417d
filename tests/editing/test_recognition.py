"""Finding a shape's category with the bundled recogniser, in Python and in the commands."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import dc_tf
from dc_tf.categories import CATEGORIES
from dc_tf.cli.main import main
from dc_tf.datasets.sketches.forms import ball, block, lathe, rods
from dc_tf.editing.inputs import ForeignShape, open_shape
from dc_tf.geometry.frames import POSES
from dc_tf.geometry.humans import humans
from dc_tf.geometry.judges import Recogniser
from dc_tf.geometry.scenes import SeveralObjects, find_subject
from dc_tf.io.reading import as_shape
from dc_tf.models import recognising


def mesh(*solids):
    return trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.concatenate(solids)))


def on_legs(width, height, depth):
    legs = [
        block((0.04, height, 0.04), (x * width, 0, z * depth)) for x in (-0.44, 0.44) for z in (-0.44, 0.44)
    ]
    return [block((width, 0.04, depth), (0, height, 0)), *legs]


def wing(span, chord, y, z):
    solid = block((span, 0.012, chord), (span / 2, y, z))
    solid[..., 2] -= 0.5 * solid[..., 0]
    return solid, solid * (-1, 1, 1)


CHAIR = mesh(*on_legs(0.45, 0.45, 0.45), block((0.45, 0.45, 0.04), (0, 0.49, -0.2)))
TABLE = mesh(*on_legs(1.6, 0.72, 0.95))
STOOL, BENCH = mesh(*on_legs(0.35, 0.65, 0.35)), mesh(*on_legs(1.4, 0.42, 0.38))
PEDESTAL = mesh(lathe((0, 0.17, 0.07, 0.06, 0.19, 0.21, 0.19, 0), (0, 0, 0.1, 0.34, 0.35, 0.39, 0.43, 0.44)))
PENDANT = mesh(
    lathe((0.3, 0.2, 0.03), (0, 0.2, 0.28)),
    block((0.015, 0.7, 0.015), (0, 0.28, 0)),
    block((0.14, 0.03, 0.14), (0, 0.98, 0), 14),
)
AIRPLANE = mesh(
    ball((0.055, 0.055, 0.5), 0),
    *wing(0.48, 0.12, -0.02, 0.1),
    *wing(0.17, 0.06, 0.01, -0.38),
    block((0.012, 0.17, 0.1), (0, 0, -0.43)),
)
GUITAR = mesh(
    ball((0.19, 0.16, 0.035), (0, 0.16, 0)),
    ball((0.15, 0.12, 0.035), (0, 0.35, 0)),
    *rods([(0, 0.4, 0.02), (0, 0.88, 0.02)], 0.022),
    block((0.075, 0.14, 0.02), (0, 0.87, 0.005)),
)
BOTTLE = mesh(lathe((0, 0.15, 0.15, 0.05, 0.05, 0), (0, 0, 0.6, 0.75, 1, 1)))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, shape in zip("abcde", (CHAIR, TABLE, BENCH, PENDANT, BOTTLE), strict=True):
        shape.export(f"{name}.ply")
    return tmp_path


@pytest.mark.parametrize(
    ("shape", "category"), [(TABLE, "table"), (PENDANT, "lamp"), (AIRPLANE, "airplane"), (GUITAR, "guitar")]
)
def test_what_rests_on_no_floor_is_stood_upright_too(shape, category):
    for turn in (np.eye(3), Rotation.random(rng=3).as_matrix()):
        source = as_shape(trimesh.Trimesh(shape.vertices @ turn.T, shape.faces))
        subject = find_subject(source, recognising.judge_for())
        assert subject.verdict.is_member and subject.verdict.category == category and subject.kept.all()
        assert (subject.verdict.pose.rotation @ turn)[1, 1] > np.cos(np.radians(2))


def test_a_mesh_a_sparse_noisy_scan_and_a_grid_are_the_same_thing(chair):
    scan = trimesh.sample.sample_surface(CHAIR, 600, seed=0)[0] + np.random.default_rng(0).normal(
        0, 0.004, (600, 3)
    )
    assert [dc_tf.recognise(source) for source in (CHAIR, scan, open_shape(chair, CHAIR).grid)] == [
        "chair"
    ] * 3


def test_strangers_are_refused_by_name(files):
    assert dc_tf.recognise(humans(1, seed=0)[0] > 0) is None
    with pytest.raises(ForeignShape, match=r"^e\.ply: is of no known category") as caught:
        dc_tf.take_apart("e.ply")
    assert caught.value.category is None


@pytest.mark.parametrize("seat", [STOOL, BENCH, PEDESTAL])
def test_a_backless_seat_is_a_chair_and_stays_upright(chair, seat):
    assert open_shape(chair, seat).frame.pose == POSES[0]
    assert open_shape("auto", seat, parts=["Seat"]).category == "chair"


def test_a_firmer_footing_as_a_lamp_does_not_outweigh_the_category_of_the_model():
    def logits(voxels, sides):
        """It is a lamp when seen from its narrow side, and more clearly a chair from its wide one."""
        scores, is_wide = np.full((len(sides), len(CATEGORIES)), -9.0), sides[:, 0] > sides[:, 2]
        for name, where, score in (("lamp", ~is_wide, 4), ("chair", is_wide, 5)):
            scores[where & (sides[:, 1] == 1), list(CATEGORIES).index(name)] = score
        return scores

    spindle = as_shape(mesh(lathe((0, 0.4, 0), (1, 1, 0)) * (1, 1, 0.6)))  # Only its top is flat.
    judges = Recogniser(logits), Recogniser(logits).given(["chair"], 0)
    assert [find_subject(spindle, judge, up="+y").verdict.category for judge in judges] == ["lamp", "chair"]


def test_a_files_name_chooses_between_likenesses_and_outweighs_no_plain_shape(tmp_path):
    names = {"park_bench.ply": BENCH, "benchTable2.ply": BENCH, "table.ply": CHAIR, "lamp.ply": BOTTLE}
    for name, shape in names.items():
        shape.export(tmp_path / name)
    assert [dc_tf.recognise(tmp_path / name) for name in names] == ["chair", "table", "chair", None]


def test_a_model_refuses_another_category_and_names_it(chair):
    with pytest.raises(ForeignShape, match="looks like a table, not a chair") as caught:
        dc_tf.take_apart(chair, TABLE)
    assert caught.value.category == "table"


def test_a_lamp_is_not_stood_on_its_head_to_make_a_stool(chair):
    lamp = mesh(block((0.6, 0.02, 0.6)), block((0.02, 1, 0.02)), block((0.2, 0.2, 0.2), (0, 0.9, 0)))
    with pytest.raises(ForeignShape, match="looks like a lamp, not a chair"):
        open_shape(chair, lamp)
    upside_down = trimesh.Trimesh(CHAIR.vertices * (-1, -1, 1), CHAIR.faces)
    assert open_shape(chair, upside_down).frame.pose.up == "-y"


def test_objects_are_listed_with_their_categories_unless_a_part_chooses():
    scene = trimesh.util.concatenate([TABLE.copy().apply_translation((1.6, 0, 0)), CHAIR])
    with pytest.raises(SeveralObjects, match=r"1: .*, a table; 2: .*, a chair"):
        dc_tf.recognise(scene)
    assert open_shape("auto", scene, parts=["back"]).kept.sum() == len(CHAIR.faces)


def test_a_recognised_shape_goes_with_one_of_the_loaded_model(files):
    recognised, told = dc_tf.take_apart("a.ply"), dc_tf.take_apart(dc_tf.load("chair"), CHAIR)
    assert recognised.recognised == "chair" and list(recognised.parts) == list(told.parts)
    assert dc_tf.editing.decomposition.shared_model(recognised, told).category == "chair"


def test_two_categories_get_a_message_that_names_both(files, capsys):
    assert main(["swap", "a.ply", "b.ply", "--part", "leg", "--out", "new.glb"]) == 1
    assert "a.ply is a chair and b.ply is a table" in capsys.readouterr().err
    with pytest.raises(dc_tf.InputError, match=r"b\.ply is a table and a\.ply is a chair"):
        dc_tf.swap(dc_tf.take_apart("b.ply"), dc_tf.take_apart("a.ply"), "leg")
    assert main(["swap", "a.ply", "b.ply", "--force", "--part", "leg", "--out", "new.glb"]) == 0


def test_beside_a_chair_a_bench_is_no_coffee_table_and_the_command_says_so(files, capsys):
    assert dc_tf.recognise("c.ply") == "table"
    assert main(["swap", "a.ply", "c.ply", "--part", "leg", "--out", "new.glb"]) == 0
    assert "c.ply: taken as a chair, to go with a.ply; found up +y" in capsys.readouterr().out


@pytest.mark.usefixtures("coarse_pictures")
def test_a_folder_may_hold_many_categories_and_its_earlier_results(files, capsys):
    for name in "ace":
        (files / f"{name}.ply").unlink()
    for out in ("first", "second"):
        assert main(["decompose", ".", "--out", out]) == 0
        assert sorted(path.name for path in (files / out).iterdir()) == ["b", "d"]
    said = capsys.readouterr().out
    assert "b.ply: recognised a table; found up +y" in said and "d.ply: recognised a lamp" in said


@pytest.mark.usefixtures("coarse_pictures")
@pytest.mark.parametrize(("name", "key"), [("b", "1 top, 2 leg"), ("e", "1 part_1, 2 part_2")])
def test_a_label_files_numbers_count_the_parts_of_the_shapes_own_category(files, capsys, name, key):
    np.save("labels.npy", 1 + (np.arange(len(trimesh.load(f"{name}.ply").faces)) >= 16))
    assert main(["decompose", f"{name}.ply", "--labels", "labels.npy", "--out", "out"]) == 0
    said = capsys.readouterr().out
    assert "up +y" in said and key in said
