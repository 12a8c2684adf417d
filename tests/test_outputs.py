import errno
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf import outputs
from dc_tf.errors import InputError

WORDS = (["", "a/", "b/", "../", "a/b/"], ["a", "A", "a_2", "a_obj", "b_a", ".", ".."], [".obj", ".ply"])


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "a.glb"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), outputs.whole_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_folder_does_not_appear_and_the_error_names_it(tmp_path):
    with pytest.raises(OSError) as caught, outputs.whole_folder(tmp_path / "new" / "deep") as draft:
        (draft / "a").write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(tmp_path / "new" / "deep")
    assert not list(tmp_path.iterdir())


def test_a_folder_keeps_what_else_it_holds(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "a").write_text("old")
    with outputs.whole_folder(tmp_path) as draft:
        (draft / "a").write_text("new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"notes.txt": "mine", "a": "new"}


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_never_replaced_under_any_name(tmp_path, link):
    source = tmp_path / "b.obj"
    source.write_text("input")
    link(source, tmp_path / "alias.obj")
    with pytest.raises(InputError, match="is an input"):
        outputs.write_bytes(source, b"x", [tmp_path / "alias.obj"])
    with pytest.raises(InputError, match="is an input"), outputs.whole_folder(tmp_path, [source]) as draft:
        (draft / "a.obj").write_text("x")
        (draft / "b.obj").write_text("x")
    assert source.read_text() == "input"
    assert not (tmp_path / "a.obj").exists()


def test_a_file_in_the_way_of_a_folder_is_named(tmp_path):
    (tmp_path / "taken").write_text("")
    with pytest.raises(InputError, match="taken: is a file"):
        outputs.check_folder(tmp_path / "taken" / "below")
    with pytest.raises(InputError, match="is a folder"):
        outputs.check_file(tmp_path)


def test_namesakes_are_told_apart_by_their_paths():
    paths = ["a/models/model.obj", "b/models/model.obj", "c/stool.obj", "c/stool.ply", "d/chair.stl"]
    assert outputs.distinct_names(paths) == ["a_model", "b_model", "stool_obj", "stool_ply", "chair"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(*map(st.sampled_from, WORDS)).map("".join), max_size=6))
def test_names_never_collide_or_leave_the_folder(paths):
    names = outputs.distinct_names(paths)
    assert len({name.casefold() for name in names}) == len(paths)
    assert all(name.strip(".") and "/" not in name for name in names)
