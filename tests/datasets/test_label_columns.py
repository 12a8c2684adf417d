"""Finding the column of labels in a table of points."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled_sources import (
    bench,
    sample,
)

from dc_tf.datasets.folder_layout import Entry
from dc_tf.datasets.label_places import find_labels
from dc_tf.datasets.labelled_files import read_labelled
from dc_tf.errors import InputError
from dc_tf.io.reading import read_shape


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("", "0,9,255", "has no labels"),
        ("x,y,z,intensity", "{}", "has no labels"),
        ("x,y,z,label_a,label_b", "{0},{0}", "--labels label_a"),
        ("x,y,z,label", "0.{}5", "whole numbers"),
        ("", "{0},1{0}", "--labels column4"),
        ("x,y,z,label", "1", "only one"),
    ],
)
def test_other_columns_are_not_taken_for_labels(header, cells, cause, tmp_path):
    rows = [f"{x},{y},{z},{cells.format(i)}" for (x, y, z), i in zip(*sample(bench(0), 99), strict=True)]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    with pytest.raises(InputError, match=f"a.csv.*{cause}"):
        read_labelled(Entry(tmp_path / "a.csv"), 32)


POINTS, LABELS = sample(bench(0), 400)
RNG = np.random.default_rng(0)
OTHERS = {
    "normal": np.eye(3)[LABELS],
    "photo": RNG.integers(0, 256, (400, 3)),
    "paint": np.array([(200, 40, 0), (40, 200, 0), (40, 40, 60)])[LABELS],
    "intensity": RNG.integers(0, 9, (400, 1)),
    "curvature": RNG.random((400, 1)),
}


def find(path, columns, wanted=None):
    np.save(path, np.column_stack([POINTS, *columns]))
    return find_labels(read_shape(path), path, wanted=wanted)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from(list(OTHERS)), unique=True, max_size=3), st.integers(0, 3))
def test_the_labels_are_found_wherever_they_stand_or_the_user_is_asked(tmp_path_factory, others, place):
    columns, path = [OTHERS[name] for name in others], tmp_path_factory.getbasetemp() / "columns.npy"
    number = 4 + sum(column.shape[1] for column in columns[:place])
    columns.insert(place, LABELS)
    try:
        found = find(path, columns)
    except InputError as error:
        assert "--labels" in str(error) and "paint" in others and len(others) > 1
        found = find(path, columns, str(number))
    assert found.place == f"column{number}" and np.array_equal(found.owners, LABELS)


@pytest.mark.parametrize(
    "others", [["intensity"], ["intensity", "photo"], ["normal"], ["photo", "curvature"]]
)
def test_measurements_are_no_labels(others, tmp_path):
    with pytest.raises(InputError, match="has no labels"):
        find(tmp_path / "a.npy", [OTHERS[name] for name in others])
    with pytest.raises(InputError, match="--labels 12 says; besides x, y and z it has column4"):
        find(tmp_path / "a.npy", [OTHERS[name] for name in others], "12")


def test_an_opaque_colour_is_one_label_and_not_four(tmp_path):
    found = find(tmp_path / "a.npy", [OTHERS["paint"], np.full(400, 255)])
    assert found.parts == [("colour_28283c",), ("colour_28c800",), ("colour_c82800",)]
