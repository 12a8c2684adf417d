"""A stable split that keeps copies together."""

import shutil

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled_sources import (
    bench,
    make_folder,
    pieces,
    planned,
    write_groups,
    write_obj,
    write_worded_points,
)
from scipy import ndimage

from dc_tf.datasets import copies
from dc_tf.datasets.folder_layout import find_shapes
from dc_tf.datasets.splitting import split_shapes

seeded = settings(derandomize=True, deadline=None, max_examples=25)


def split(keys, given=None):
    return split_shapes({key: (given or {}).get(key) for key in keys}, {key: key.encode() for key in keys})


@seeded
@given(st.sets(st.text("abc123", min_size=1, max_size=8), min_size=3, max_size=40))
def test_every_split_gets_its_share(keys):
    splits = list(split(keys).values())
    assert min(splits.count("validation"), splits.count("test")) >= (2 if len(keys) >= 10 else 1)
    assert splits.count("train") >= min(len(keys) - 4, 0.8 * len(keys))


def test_adding_shapes_moves_none():
    keys = [f"model{index}" for index in range(400)]
    assert split(keys[:100]).items() <= split(keys).items()
    assert 25 < list(split(keys).values()).count("test") < 55


def test_copies_stay_together_and_the_users_split_is_kept(tmp_path):
    make_folder(tmp_path / "Train", count=5)
    shutil.copy(tmp_path / "Train/s1.obj", tmp_path / "Train/s1 copy.obj")
    write_groups(tmp_path / "test", "s0", bench(1))
    plan, _ = planned(tmp_path)
    assert set(plan.jobs["test"]) == {"test_s0", "s1", "s1 copy"} and len(plan.jobs["validation"]) == 1


def test_files_called_alike_in_folders_are_distinct_shapes(tmp_path):
    for key in ("a.v1", "a.v2", "__MACOSX", ".cache"):
        write_groups(tmp_path / "all" / key, "model", bench(0))
    assert list(find_shapes(tmp_path)) == ["a.v1", "a.v2"]


def test_a_resampled_or_stretched_copy_joins_its_original(tmp_path):
    make_folder(tmp_path / "train", count=5)
    write_worded_points(make_folder(tmp_path / "test", count=0), "scan", bench(1))
    write_obj(tmp_path / "test/wider.obj", pieces(bench(2)), np.diag([1.02, 1, 1]))
    plan, _ = planned(tmp_path)
    assert set(plan.jobs["test"]) == {"scan", "s1", "wider", "s2"} and plan.notes["copies"] == 2


@settings(seeded, max_examples=6)
@given(st.integers(0, 10**6))
def test_near_copies_are_those_of_the_plain_definition(seed):
    rng, solid = np.random.default_rng(seed), np.zeros((32, 32, 32), bool)
    solid[:20, 3:, 5:20] = True
    grids = [np.roll(solid, rng.integers(3, size=3), (0, 1, 2))[:: rng.choice([1, -1])] for _ in range(6)]

    def near(a, b):
        either = (a | b).sum()
        apart = (a & ~ndimage.binary_dilation(b) | b & ~ndimage.binary_dilation(a)).sum() / either
        return (a & b).sum() / either >= (0.8 if apart <= 0.01 else 0.95)

    expected = {
        (i, j) for i, a in enumerate(grids) for j, b in enumerate(grids) if near(a, b) or near(a, b[::-1])
    }
    first, second, _ = copies.near_copies(*[copies.outlines(grids)] * 2)
    assert set(zip(first.tolist(), second.tolist(), strict=True)) == expected


def test_a_chain_of_near_copies_leaves_something_to_split():
    grids = [np.broadcast_to(np.arange(32) < length, (32, 32, 32)) for length in range(12, 20)]
    assert len(set(copies.families(copies.outlines(grids)))) >= 3
