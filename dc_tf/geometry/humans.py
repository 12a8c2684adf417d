"""Procedural human figures in random poses, to show that a node keeps to its limb.

A figure is a set of capsules, drawn in metres with +Y up, facing +Z. Its left is +X.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from dc_tf.geometry.frames import centre_of

PART_NAMES = ("torso", "head", "left_arm", "right_arm", "left_leg", "right_leg")
_TORSO, _HEAD, _LEFT_ARM, _LEFT_LEG = 1, 2, 3, 5

Capsule = tuple[int, np.ndarray, np.ndarray, float]  # A label, two ends and a radius.


def humans(count: int, seed: int, resolution: int = 32) -> np.ndarray:
    """Labels uint8 [count, R, R, R] in the project's frame, numbered as PART_NAMES from 1."""
    return np.stack([_drawn(_posed(np.random.default_rng([seed, i])), resolution) for i in range(count)])


def _posed(rng: np.random.Generator) -> list[Capsule]:
    girth = rng.uniform(0.9, 1.25)
    trunk = Rotation.from_euler("xyz", rng.normal(0, (8, 15, 6)), degrees=True)
    chin, crown = trunk.apply([(0, 0.66, 0.01), (0, 0.72, 0.01)])
    capsules: list[Capsule] = [(_HEAD, chin, crown, 0.11)]
    for index, side in enumerate((1, -1)):
        mirror = np.array([side, 1, 1])
        waist, chest, shoulder = trunk.apply(mirror * [(0.05, 0.06, 0), (0.08, 0.45, 0), (0.22, 0.49, 0)])
        capsules.append((_TORSO, waist, chest, 0.115 * girth))
        # Each limb is raised sideways, swung forwards, and bent at its middle: degrees.
        arm = mirror * _limb(*rng.uniform((15, -25, 0), (125, 55, 85)))
        leg = mirror * _limb(*rng.uniform((2, -20, -70), (28, 50, 0)))
        for label, joint, steps, radii in (
            (_LEFT_ARM + index, shoulder, 0.3 * trunk.apply(arm), (0.06, 0.052)),
            (_LEFT_LEG + index, mirror * (0.1, -0.06, 0), 0.41 * leg, (0.085, 0.065)),
        ):
            joints = np.cumsum([joint, *steps], axis=0)
            capsules += [(label, joints[i], joints[i + 1], radii[i] * girth) for i in range(2)]
    return capsules


def _limb(raised: float, swung: float, bent: float) -> np.ndarray:
    """The directions [2, 3] of a left limb's two bones."""
    return Rotation.from_euler("xz", [(-swung, raised), (-swung - bent, raised)], degrees=True).apply(
        (0, -1, 0)
    )


def _drawn(capsules: list[Capsule], resolution: int) -> np.ndarray:
    labels, starts, ends, radii = map(np.array, zip(*capsules, strict=True))
    low = (np.minimum(starts, ends) - radii[:, None]).min(axis=0)
    high = (np.maximum(starts, ends) + radii[:, None]).max(axis=0)
    size = (high - low).max()
    x, y, z = np.ix_(*(centre_of(np.arange(resolution), resolution) * size + (low + high)[:, None] / 2))
    distances = []
    for (a, b, c), bone, radius in zip(starts, ends - starts, radii, strict=True):
        along = (x - a) * bone[0] + (y - b) * bone[1] + (z - c) * bone[2]
        share = np.clip(along / (bone @ bone), 0, 1)
        squared = (x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 - share * (2 * along - share * (bone @ bone))
        distances.append(np.sqrt(squared.clip(0)) - radius)
    filled = np.min(distances, axis=0) < 0.25 * size / resolution  # So that no forearm falls apart.
    return (labels[np.argmin(distances, axis=0)] * filled).astype(np.uint8)
