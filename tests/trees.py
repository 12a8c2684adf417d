"""Trees of superquadrics to test with."""

import numpy as np
from scipy.spatial.transform import Rotation

from dc_tf.hierarchy.tree import Tree


def random_tree(seed, depth=2):
    rng, count = np.random.default_rng(seed), 2 ** (depth + 1) - 1
    return Tree.complete(
        centroids=rng.uniform(-0.3, 0.3, (count, 3)),
        sizes=rng.uniform(0.05, 0.3, (count, 3)),
        exponents=rng.uniform(0.1, 1.5, (count, 2)),
        translations=rng.uniform(-0.3, 0.3, (count, 3)),
        rotations=Rotation.random(count, rng).as_quat(scalar_first=True),
        qualities=rng.random(count),
    )
