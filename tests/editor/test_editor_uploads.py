"""Files that are dropped on the editor, and their verdicts."""

import gc
import io
import tempfile
import threading
import zipfile

import pytest
import trimesh
from box_chairs import box_chair, one_mesh
from editor_tab import A, Tab, is_red, png, stl, textured_obj, upright_in_z, vase

from dc_tf.editor import splitting
from dc_tf.editor.library import Library
from dc_tf.io import limits


@pytest.fixture
def tab(library, tmp_path):
    return Tab(library, tmp_path / "designs")


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("files", "verdicts"),
    [
        (
            dict(reversed(textured_obj().items())),
            {
                "chair.obj": "added: recognised a chair",
                "chair.mtl": "added: used by",
                "wood.png": "added: used by",
            },
        ),
        (
            textured_obj("maps/wood.png") | {"bump.png": png()},
            {"chair.obj": "added", "chair.mtl": "added", "maps": "added: used by", "bump.png": "skipped"},
        ),
        ({f"Stuhl ä/{path}": data for path, data in textured_obj("a/b.png").items()}, {"Stuhl ä": "added"}),
        ({"chair.ZIP": zipped(textured_obj())}, {"chair.ZIP": "added"}),
    ],
    ids=["loose", "textures in a folder", "folder", "zip"],
)
def test_a_model_loads_with_its_materials_however_it_comes(tab, files, verdicts):
    given = tab.drop(files)
    assert {name: text[: len(verdicts[name])] for name, text in given.items()} == verdicts
    assert len(tab.shelf) == 4 and not tab.view["pictures"] and is_red(tab.shelved(next(iter(verdicts))))


def test_our_own_obj_download_opens_again(tab):
    assert tab.ask("shape.obj").mimetype != "application/zip"
    tab.drop(textured_obj())
    tab.edit("take", "chair.obj")
    download = tab.ask("shape.obj")
    assert download.mimetype == "application/zip"
    tab.drop({"mine.obj.zip": download.data})
    assert is_red(tab.shelved("mine.obj.zip"))


def test_each_model_of_a_folder_is_shelved(tab):
    verdicts = tab.drop({"set/a.stl": stl(), "set/more/b.stl": stl(arms=True), "set/c.stl": b"solid"})
    assert [text.split(":")[0] for _, text in sorted(verdicts.items())] == ["added", "added", "refused"]
    assert sorted(tab.shelf)[:2] == ["a.stl", "b.stl"]


def test_each_chair_of_a_scene_is_shelved_unless_one_is_chosen(tab):
    pair = one_mesh(box_chair()) + one_mesh(box_chair(arms=True)).apply_translation((2, 0, 0))
    assert "--" not in tab.drop({"two.stl": pair.export(file_type="stl")})["two.stl"]
    assert sorted(len(tab.shelved(f"two.stl, object {number}").parts) for number in (1, 2)) == [3, 4]
    assert tab.read_again("two.stl", pick="2").startswith("added") and len(tab.shelf) == 4


def test_each_file_gets_its_own_verdict_and_a_bad_one_changes_nothing(tab, monkeypatch):
    bad = {
        "a.ply": (b"", "is empty"),
        "a.STL": (stl()[:300], "is "),
        "a.exe": (b"MZ", "is not of a known format"),
        "a.npy": (b"\x80\x04pickle", "is a Python pickle"),
        "a.png": (b"words", "is not a PNG"),
        "a.zip": (b"PK", ""),
        "a.dctf": (zipped({"a": b""}), "is not a design"),
        "big.stl": (trimesh.creation.icosphere(4).export(file_type="stl"), "is too large"),
    }
    tab.drop({"first.stl": b""})
    monkeypatch.setitem(limits.LIMITS, "triangles", 5000)
    before = tab.bench.design
    given = tab.drop({name: data for name, (data, _) in bad.items()})
    assert set(given) == set(bad) and tab.bench.design == before
    for name, (_, reason) in bad.items():
        assert given[name].startswith(f"refused: {reason}") and tempfile.gettempdir() not in given[name]


def test_options_are_one_files_own_and_are_named_as_the_page_names_them(tab):
    ball = trimesh.creation.icosphere(2).export(file_type="stl")
    verdicts = tab.drop({"ball.stl": ball, "z.stl": upright_in_z("stl")})
    assert verdicts["ball.stl"].startswith("refused: does not look like") and "--" not in verdicts["ball.stl"]
    assert tab.read_again("ball.stl", way="force").startswith("added")
    assert "Up +x and Front -x lie on one axis" in tab.read_again("z.stl", up="+x", front="-x")

    tab.edit("take", "z.stl")
    shelf = tab.shelf
    assert "given up +x" in tab.read_again("z.stl", way="force", up="+x")
    assert tab.shelf == shelf and tab.view["size"][1] == pytest.approx(367.5)
    assert tab.drop({"next.stl": stl()})["next.stl"].startswith("added: recognised a chair; found up +y")


def test_names_stay_names_and_namesakes_are_both_kept(tab, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    names = [
        "a.stl",
        "A.stl",
        "a.stl",
        "<b>x\n\u202e.stl",
        "../../b.stl",
        str(tmp_path / "c.stl"),
        "x" * 500 + ".stl",
    ]
    tab.drop([(name, stl()) for name in names])
    assert [each["status"] for each in tab.view["verdicts"]] == ["added"] * 4 + ["refused"] * 3
    assert list(tab.shelf)[3:] == ["a.stl", "A.stl", "(2) a.stl", "<b>x\\n\\u202e.stl"]
    for verdict in tab.view["verdicts"]:
        tab.ask(f"verdicts/{verdict['id']}/dismiss", "{}")
    gc.collect()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["designs", "temporary"]
    assert not tab.verdicts and not list(temporary.iterdir())


def test_a_slow_upload_holds_up_no_edit_and_outlives_reloads(tab, monkeypatch):
    started, allowed = threading.Event(), threading.Event()

    def slow(*arguments, real=splitting.take_apart, **options):
        started.set()
        assert allowed.wait(120)
        return real(*arguments, **options)

    monkeypatch.setattr(splitting, "take_apart", slow)
    sending = threading.Thread(target=tab.drop, args=({"mine.stl": stl()},))
    sending.start()
    assert started.wait(120)
    tab.edit("remove", parts=["arm"])
    assert tab.verdicts == tab.verdicts == {"mine.stl": "waiting: reading…"}
    allowed.set()
    sending.join()
    assert "mine.stl" in tab.shelf and (tab.sources["seat"], tab.sources["arm"]) == (A, "none")


def test_part_names_in_an_old_code_page_are_taken_and_stay_distinct(tmp_path):
    tab = Tab(Library(), tmp_path, category=None)
    data = vase().replace(b"neck", "tür".encode("cp1252")).replace(b"belly", "tör".encode("cp1252"))
    assert tab.drop({"a.obj": data})["a.obj"].startswith("added")
    assert len(tab.sources) == 2 and len(tab.mesh("stl").faces) == 96
