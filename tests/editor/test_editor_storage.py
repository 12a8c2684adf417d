"""Designs on disk and in files."""

import contextlib
import errno
import io
import json
import shutil
import stat
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import trimesh
from editor_tab import B, C, Refused, Tab, is_red, png, scan, textured_obj, upright_in_z, vase
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf import outputs
from dc_tf.cli.main import main
from dc_tf.editor import library as libraries
from dc_tf.editor import storage
from dc_tf.geometry.patches import bounds_of
from dc_tf.models import loading

FIXTURE = Path(__file__).parents[1] / "fixtures" / "design_format_1.dctf"


def work(tab):
    """Uses all that the format holds. The fixture is what this saved when its format was new."""
    tab.drop(textured_obj())
    tab.drop({"cad.stl": upright_in_z("stl"), "scan.xyz": scan(600), "photo.png": png()})
    tab.edit("take", "cad.stl")
    tab.edit("take", "chair.obj", part="back")
    plane = {"point": [0, 0.4, 0], "normal": [0, 1, 0]}
    tab.edit("correct", "chair.obj", correction={"to": "crest", "part": "back", **plane})
    tab.edit("blend", "chair.obj", parts=["leg"], share=0.5)
    tab.edit("scale", part="crest", axis=0, scale=0.5)
    tab.edit("height", height=120)
    tab.edit("rename", title="Stühle / <b>")
    tab.edit("solid", solid=True)
    tab.edit("undo")


@pytest.fixture
def tab(library, tmp_path):
    return Tab(library, tmp_path / "designs")


@pytest.fixture(scope="module")
def worked(library, tmp_path_factory):
    tab = Tab(library, tmp_path_factory.mktemp("worked"))
    work(tab)
    return tab


def test_a_restart_brings_back_the_design_its_address_and_its_history(worked, library, tmp_path):
    again = Tab(library, shutil.copytree(worked.store.path, tmp_path / "moved"), id=worked.id)
    assert again.root == worked.root and again.shape is not worked.shape
    assert again.download("glb") == worked.download("glb") and again.sources == worked.sources
    assert again.edit("redo")["solid"]
    for _ in range(len(again.bench.design.past)):
        view = again.edit("undo")
    assert not view["canUndo"] and set(again.sources.values()) == {"chair A"}


def test_a_saved_file_opens_as_a_new_design_and_rebuilds(worked, tab, chair, tmp_path, monkeypatch):
    (saved := tmp_path / "mine.dctf").write_bytes(worked.ask("design.dctf").data)
    tab.drop({"dropped.dctf": saved.read_bytes()})
    for id in (tab.view["verdicts"][0]["link"], tab.ask("/designs/open", saved.read_bytes()).json["id"]):
        assert tab.store.folder(id).read() == worked.bench.design
    assert len(tab.ask("/designs").json["designs"]) == 3

    monkeypatch.setattr(loading, "load", lambda *_: chair)
    for design in (saved, worked.bench.folder.path):
        assert main(["rebuild", str(design), "--out", str(tmp_path / "new.stl")]) == 0
        assert (tmp_path / "new.stl").read_bytes() == worked.download("stl")


def test_a_design_of_format_1_opens_whole_even_without_its_model(tmp_path, monkeypatch):
    monkeypatch.setattr(libraries, "bundled_categories", dict)
    id = storage.Store(tmp_path).open_file(FIXTURE).id
    tab = Tab(libraries.Library(), tmp_path, id=id)
    view = tab.view
    assert view["title"] == "Stühle / <b>" and view["canRedo"] and len(tab.bench.design.past) == 10
    assert tab.sources == {
        "back": "chair.obj",
        "seat": "cad.stl",
        "leg": "50% from cad.stl to chair.obj",
        "arm": "none",
        "crest": "chair.obj, moved",
    }
    assert tab.ask(f"pictures/{view['pictures'][0]['id']}").data.startswith(b"\x89PNG")
    assert (
        is_red(tab.shelved("chair.obj"))
        and sum(len(p.vertices) for p in tab.shelved("scan.xyz").patches) == 600
    )
    assert bounds_of(tab.shelved("chair.obj").parts["crest"])[0, 1] == pytest.approx(0.4)
    cad = trimesh.load_mesh(io.BytesIO(tab.shelved("cad.stl").to_bytes("stl")), "stl")
    np.testing.assert_allclose(cad.bounds, [[-183.75, -183.75, 0], [183.75, 183.75, 735]], atol=0.01)
    assert tab.mesh("stl").extents[2] == pytest.approx(120)
    with pytest.raises(Refused, match="needs the design's chair model"):
        tab.edit("redraw", parts=["leg"], seed=0)


def test_what_the_model_drew_looks_the_same_under_another_model_or_none(tab, tmp_path, monkeypatch):
    tab.edit("redraw", parts=["back"], seed=0)
    tab.edit("geometry", geometry="decoded")
    first = tab.download("glb")
    tab.edit("take", B, part="leg")
    tab.edit("move", part="leg", axis=0, shift=0.1)
    monkeypatch.setattr(libraries, "bundled_categories", dict)
    id = storage.Store(tmp_path).unpack(io.BytesIO(tab.ask("design.dctf").data)).id
    later = Tab(libraries.Library(), tmp_path, id=id)
    assert later.download("glb") == tab.download("glb") != first
    later.edit("undo")
    later.edit("undo")
    assert later.download("glb") == first and later.edit("height", height=2)["size"][1] == pytest.approx(2)
    with pytest.raises(Refused, match="needs the design's chair model"):
        later.edit("take", C, part="seat")


def changed(change):
    """The fixture after `change(design, members)`."""
    with zipfile.ZipFile(FIXTURE) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    design, stream = json.loads(members["design.json"]), io.BytesIO()
    change(design, members)
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in (members | {"design.json": json.dumps(design)}).items():
            archive.writestr(name, data)
    return stream.getvalue()


def first_source(design):
    return next(iter(design["state"]["sources"].values()))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda design, _: design.update(format=2, more=1), "is in format 2.*upgrade"),
        (lambda design, _: design["state"].update(host="0" * 12), "uses a shape that it does not hold"),
        (lambda design, _: first_source(design).update(file="../../token"), "is damaged"),
        (lambda _, members: members.popitem(), "damaged or cut short"),
        (lambda _, members: members.update({max(members): b"other"}), "is not as it was saved"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_nothing(tmp_path, capsys, change, reason):
    (bad := tmp_path / "bad.dctf").write_bytes(changed(change))
    store = storage.Store(tmp_path / "designs")
    with pytest.raises(storage.InputError, match=f"bad.dctf: .*{reason}"):
        store.open_file(bad)
    assert not list(store.path.iterdir())
    assert main(["rebuild", str(bad), "--out", str(tmp_path / "new.glb")]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_file_that_is_cut_short_or_too_large_is_refused(tmp_path, monkeypatch):
    store, whole = storage.Store(tmp_path), FIXTURE.read_bytes()
    for length in range(0, len(whole), len(whole) // 7):
        with pytest.raises(storage.InputError, match="cut short"):
            store.unpack(io.BytesIO(whole[:length]))
    monkeypatch.setattr(storage, "MOST_BYTES", 1000)
    with pytest.raises(storage.InputError, match="unpacks to more"):
        store.open_file(FIXTURE)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 700), st.integers(1, 255))
def test_a_file_with_a_damaged_directory_is_refused_or_opens_whole(back, bits):
    data = bytearray(FIXTURE.read_bytes())
    data[-back] ^= bits
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(storage.InputError):
        opened = storage.Store(folder).unpack(io.BytesIO(data))
        assert all(opened.file(name).stat().st_size for name in opened.read().files)


def test_two_editors_on_one_folder_share_a_design_and_designs_share_nothing(tab, library):
    second, other = Tab(library, tab.store.path, id=tab.id), Tab(library, tab.store.path)
    revision, untouched = second.ask("revision").json, other.bench.design
    tab.edit("take", B, part="leg")
    assert second.ask("revision").json != revision
    second.edit("take", C, part="back")
    assert (tab.sources["back"], tab.sources["leg"]) == (C, B) and other.bench.design == untouched
    assert {each["title"] for each in tab.ask("/designs").json["designs"]} == {"New chair", "New chair 2"}


def test_edits_at_once_from_two_editors_all_count(tab, library):
    def count_from(first):
        own = Tab(library, tab.store.path, id=tab.id)
        for height in range(first, first + 4):
            own.edit("height", height=height)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(count_from, (1, 5)))
    design = tab.bench.design
    assert sorted(state.height for state in (*design.past[1:], design.state)) == list(range(1, 9))


def test_an_edit_that_cannot_be_saved_is_not_made(tab, monkeypatch):
    def full(draft, path):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = tab.bench.design
    monkeypatch.setattr(outputs, "_publish", full)
    with pytest.raises(Refused, match="no space left"):
        tab.edit("take", B, part="leg")
    assert tab.bench.design == before


def test_a_deleted_design_can_be_restored_and_a_damaged_one_hides_no_other(tab, library):
    design = tab.bench.design
    tab.ask("delete", "{}")
    assert tab.ask("/designs").json["designs"] == []
    with pytest.raises(Refused, match="may have been deleted"):
        tab.edit("undo")
    tab.ask("restore", "{}")
    assert tab.bench.design == design

    (Tab(library, tab.store.path).bench.folder.path / "design.json").write_text("{")
    assert {each["title"] for each in tab.ask("/designs").json["designs"]} == {
        "New chair",
        "Cannot be opened",
    }


def test_other_accounts_can_read_nothing_even_in_an_open_folder(library, tmp_path):
    tmp_path.chmod(0o755)
    Tab(library, tmp_path).ask("delete", "{}")
    Tab(library, tmp_path)
    assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in tmp_path.iterdir()] == [0] * 4


def test_a_name_that_the_format_cannot_hold_costs_no_design(tmp_path):
    tab = Tab(libraries.Library(), tmp_path, category=None)
    tab.drop({"first.obj": vase()})
    verdict = tab.drop({"long.obj": vase().replace(b"neck", b"n" * 201)})["long.obj"]
    assert verdict.startswith("refused: is past the limits") and list(tab.shelf) == ["first.obj"]


def test_a_file_that_could_unpack_past_its_claimed_size_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.dctf", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("design.json", "{}")
    with pytest.raises(storage.InputError, match="is not compressed as"):
        storage.Store(tmp_path / "designs").open_file(tmp_path / "a.dctf")
