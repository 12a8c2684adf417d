"""Files of labels as people save them."""

import numpy as np
import pytest
from labelled_sources import (
    bench,
    make_folder,
    sample,
    write_groups,
    write_seg_files,
)

from dc_tf.datasets.folder_layout import Entry, find_shapes
from dc_tf.datasets.labelled_files import read_labelled
from dc_tf.errors import InputError
from dc_tf.io.label_files import read_label_file


@pytest.mark.parametrize(
    "text",
    [
        "1\n2\n2",
        "3\n1\n2\n2",
        "[1, 2, 2]",
        ",label\n0,1\n1,2\n2,2",
        "Bench\nsep=;\nid;Part;note\n7;1;ok\n8;2;\n9;2;new",
        "\ufefflabel\r\n1;\r\n\r\n2.0;\r\n2;\r\n",
        "# by me\n1, 2, 2\n",
        "```\n1 # top\n2\n2\n```",
    ],
)
def test_label_files_as_people_save_them(text, tmp_path):
    (tmp_path / "a.seg").write_bytes(text.encode())
    assert read_label_file(tmp_path / "a.seg", {"points": 3}).tolist() == [1, 2, 2]
    with pytest.raises(InputError, match=r"a\.seg: has \d labels, and its shape needs 5"):
        read_label_file(tmp_path / "a.seg", {"points": 5})


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("1 2 2 about", "'about' where a numbered label"),
        ("1 2 2 #DIV/0!", "'#DIV/0!' where a numbered label"),
        ("top leg leg N/A", "'N/A' where a label"),
        ("top,ok leg,ok leg,new top", "several columns"),
    ],
)
def test_a_damaged_label_does_not_become_a_part(labels, cause, tmp_path):
    np.savetxt(tmp_path / "a.xyz", np.eye(4, 3))
    (tmp_path / "a.seg").write_text(labels.replace(" ", "\n"))
    with pytest.raises(InputError, match=f"a.seg: .*{cause}"):
        read_labelled(Entry(tmp_path / "a.xyz"), 32)


def test_part_names_in_another_encoding_are_not_run_together(tmp_path):
    rows = [
        f"{x},{y},{z},{('спина', 'ножка', 'seat')[i]}"
        for (x, y, z), i in zip(*sample(bench(0), 99), strict=True)
    ]
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding="cp1251")
    with pytest.raises(InputError, match="not UTF-8"):
        read_labelled(Entry(tmp_path / "a.csv"), 32)


def test_each_split_may_have_its_own_folders_of_points_and_labels(tmp_path):
    make_folder(tmp_path / "train", write_seg_files, count=2)
    write_seg_files(make_folder(tmp_path / "test", count=0), "new", bench(5))
    splits = {key: entry.split for key, entry in find_shapes(tmp_path).items()}
    assert splits == {"new": "test", "s0": "train", "s1": "train"}


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("top\n1 3\nlong leg\n4\n", "top,-1,top,long leg,-1"),
        ("7\r\n0, 1, 2\r\n8\r\n3, 4\r\n", "7,7,7,8,8"),
        ("top\n1 2\nleg\n6 3", "more faces than the 5"),
        ("top\n1 2\nleg\n2 3", "a face twice"),
    ],
)
def test_each_part_may_list_its_faces(text, result, tmp_path):
    (tmp_path / "a.txt").write_text(text)
    try:
        assert ",".join(read_label_file(tmp_path / "a.txt", {"faces": 5, "vertices": 4})) == result
    except InputError as error:
        assert result in str(error)


def test_a_cloud_beside_its_mesh_is_a_shape_and_not_its_labels(tmp_path):
    write_groups(tmp_path, "a", bench(0))
    np.savetxt(tmp_path / "a.txt", np.eye(9, 4))
    write_groups(tmp_path, "b", bench(0))
    np.savetxt(tmp_path / "b.txt", np.ones(72))
    assert list(find_shapes(tmp_path)) == ["a_obj", "a_txt", "b"]


def test_a_header_never_stands_in_for_a_missing_label(tmp_path):
    (tmp_path / "a.csv").write_text("label\ntop\n\nleg")
    with pytest.raises(InputError, match="has 2 labels"):
        read_label_file(tmp_path / "a.csv", {"points": 3})
