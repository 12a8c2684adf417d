import contextlib
import errno
import os
import subprocess
import sys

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


def write(folder, job, inputs=(), **files):
    with outputs.whole_folder(folder, inputs, job) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


def held(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.name != outputs.RECORD}


def test_a_job_replaces_all_that_it_wrote_and_nothing_else(tmp_path):
    out = tmp_path / "out"
    write(out, "steps", a="1", b="1", edited="1", read="1", sheet="1")
    write(out, "samples", c="2", sheet="2")
    (out / "notes").write_text("mine")
    (out / "edited").write_text("mine")
    write(out.rename(tmp_path / "moved"), "steps", [tmp_path / "moved/read"], a="3", sheet="3")
    kept = {"c": "2", "notes": "mine", "edited": "mine", "read": "1"}
    assert held(tmp_path / "moved") == {"a": "3", "sheet": "3", **kept}


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_file_that_is_not_as_we_wrote_it_stops_the_whole_folder(tmp_path, was_ours):
    if was_ours:
        write(tmp_path, "job", b="ours")
    (tmp_path / "b").write_text("mine")
    with pytest.raises(InputError, match="b: would be replaced"):
        outputs.check_folder(tmp_path, ["a", "b"])
    with pytest.raises(InputError, match="b: would be replaced"):
        write(tmp_path, "job", a="new", b="new")
    assert held(tmp_path) == {"b": "mine"}


def test_a_damaged_record_removes_nothing_outside_its_folder(tmp_path):
    write(tmp_path / "out", "job", a="same")
    (tmp_path / "a").write_text("same")
    record = tmp_path / "out" / outputs.RECORD
    record.write_bytes(record.read_bytes().replace(b'"a"', b'"../a"') + b'\n7\n\xff\n["job", "cut')
    write(tmp_path / "out", "job", b="1")
    write(tmp_path / "out", "job", b="2")
    assert (tmp_path / "a").exists() and held(tmp_path / "out") == {"a": "same", "b": "2"}


def test_side_files_step_around_the_users_and_replace_their_own(tmp_path):
    (tmp_path / "m.json").write_text("mine")
    for data in (b"1", b"2"):
        outputs.write_beside(tmp_path / "m.glb", {".json": data, ".png": data})
    assert held(tmp_path) == {"m.json": "mine", "m_2.json": "2", "m_2.png": "2"}


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["user", "x", "y"]), st.sets(st.sampled_from("abc"))), max_size=6))
def test_no_order_of_jobs_and_edits_loses_what_the_user_wrote(tmp_path_factory, steps):
    folder, mine = tmp_path_factory.mktemp("out"), {}
    for step, (who, names) in enumerate(steps):
        files = dict.fromkeys(names, str(step))
        if who == "user":
            mine |= files
            for name, text in files.items():
                (folder / name).write_text(text)
        else:
            with pytest.raises(InputError) if names & set(mine) else contextlib.nullcontext():
                write(folder, who, **files)
        assert held(folder).items() >= mine.items()


def test_a_killed_writers_draft_is_swept_and_a_live_ones_is_not(tmp_path):
    start = "import sys; from dc_tf import outputs\nwith outputs.whole_file(sys.argv[1]) as draft:\n"
    code = start + "    draft.write_text('whole'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    killed, live = (subprocess.Popen([sys.executable, "-c", code, tmp_path / name], **pipes) for name in "ab")
    assert killed.stdout.readline() and live.stdout.readline()
    killed.kill()
    killed.communicate()
    outputs.write_bytes(tmp_path / "c", b"new")
    live.communicate(b"\n")
    assert held(tmp_path) == {"b": "whole", "c": "new"}


def test_a_librarys_own_error_for_a_full_disk_names_the_destination(tmp_path):
    with pytest.raises(OSError) as caught, outputs.scratch(tmp_path / "data") as hidden:
        raise RuntimeError(f"{hidden}/shard; {os.strerror(errno.ENOSPC)}")
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, str(tmp_path / "data"))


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
