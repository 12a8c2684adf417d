import subprocess
import sys

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dc_tf.datasets.generated import generated_shapes
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.parts import TOUCHING, box_of


@settings(derandomize=True, deadline=None, max_examples=120)
@given(st.integers(0, 10**6), st.sampled_from([16, 32, 32, 64]), st.booleans())
def test_a_chair_is_one_symmetric_piece_in_the_project_frame(seed, resolution, arms):
    (chair,) = chairs(1, seed, resolution, arms)
    assert chair.dtype == np.uint8
    assert np.unique(chair).tolist() == list(range(5 if arms else 4))
    assert ndimage.label(chair > 0, TOUCHING)[1] == 1
    assert np.array_equal(chair, chair[::-1])
    low, high = box_of(chair > 0)
    assert max(high - low) == resolution and np.abs(low + high - resolution).max() <= 1
    back, seat, leg = (np.argwhere(chair == part).mean(axis=0) for part in (1, 2, 3))
    assert back[1] > seat[1] > leg[1] and back[2] < seat[2]


def test_chairs_vary_and_depend_on_seed_and_index_alone():
    many = chairs(40, seed=1)
    assert np.array_equal(many[:3], chairs(3, seed=1))
    assert len({chair.tobytes() for chair in many}) == 40
    assert 10 <= (many == 4).any(axis=(1, 2, 3)).sum() <= 30


def test_generated_splits_share_no_chair():
    splits = generated_shapes((8, 4, 4)).splits.values()
    assert len({chair.tobytes() for split in splits for chair in split.labels}) == 16


def test_the_generator_needs_no_tfds_and_the_builders_no_tensorflow():
    script = """
import sys
import dc_tf.geometry.chairs
assert "tensorflow_datasets" not in sys.modules
from dc_tf.datasets.loading import load_shapes, tfds
assert len(load_shapes("generated").splits["test"].labels) and tfds.builder_cls("shapenet_part_vox")
assert "tensorflow" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
