"""Fits the union of some superquadrics to a solid, by gradient descent.

A point's gradient reaches only the primitive nearest to it. So each step finds the two nearest by the
distance to their boxes, which is cheap, and evaluates only those as superquadrics. Lengths are in voxels.
"""

import numpy as np
from scipy import ndimage, special
from scipy.spatial.transform import Rotation

from dc_tf.geometry.frames import centre_of
from dc_tf.hierarchy.tree import EXPONENTS

FITTED = ("sizes", "exponents", "translations", "rotations")
_POINTS, _BATCHES = 3072, 32  # In a step, and how many such are drawn.
_SOFTNESS = (0.14, 0.045)  # Of the surface, in voxels, at the first step and at the last.
_RATE = 0.08  # The first steps move a face by about so many voxels.
_LEAST_SIZE = 0.2
_LEAST_COORDINATE = 1e-5  # On an axis, the powers have no finite gradient.


def fit(primitives: dict[str, np.ndarray], grid: np.ndarray, steps: int) -> dict[str, np.ndarray]:
    """Better values of the `FITTED` fields [M,...], for a bool grid [R,R,R] in the project's frame."""
    size = len(grid)
    voxels, inside, chances = _pool(grid)
    rng = np.random.default_rng(0)
    drawn = np.repeat(np.arange(len(voxels)), rng.multinomial(_POINTS * _BATCHES, chances))
    chosen = rng.permutation(drawn).reshape(_BATCHES, _POINTS)
    points = (centre_of(voxels, size) * size).astype(np.float32)[chosen].swapaxes(1, 2)
    signs = (2 * inside.astype(np.float32) - 1)[chosen]

    values = np.c_[primitives["sizes"] * size, primitives["exponents"], primitives["translations"] * size]
    axes = Rotation.from_quat(primitives["rotations"], scalar_first=True).as_matrix()
    mean, square = np.zeros((2, len(values), 11))
    for step in range(steps):  # Of Adam.
        done, batch = step / steps, step % _BATCHES
        softness = _SOFTNESS[0] * (_SOFTNESS[1] / _SOFTNESS[0]) ** done
        jittered = points[batch] + rng.random((3, _POINTS), np.float32) - np.float32(0.5)
        distances, owners, slopes = signed_distances(values, axes, jittered)
        # The loss is sigmoid(wrong), the misplaced volume, and at first log(1 + softplus(wrong)) too.
        wrong = distances * signs[batch] / np.float32(softness)
        share = special.expit(wrong)
        pulls = (
            share * (1 - share + np.float32(0.2 * (1 - done)) / (1 + np.logaddexp(0, wrong))) * signs[batch]
        )
        slopes *= pulls / np.float32(softness)
        gradient = np.stack([np.bincount(owners, row, len(values)) for row in slopes], axis=1)

        mean, square = 0.8 * mean + 0.2 * gradient, 0.98 * square + 0.02 * gradient**2
        moves = mean / (1 - 0.8 ** (step + 1)) / (np.sqrt(square / (1 - 0.98 ** (step + 1))) + 1e-3)
        moves *= -_RATE * (1.02 - done) * np.repeat([size / 32, 0.3, size / 32], (3, 2, 6))
        reach = values[:, :3].max(axis=1, keepdims=True)  # A turn moves the ends of a long primitive further.
        axes = Rotation.from_rotvec(0.8 * moves[:, 8:] / (reach + 1)).as_matrix() @ axes
        values += moves[:, :8]
        values[:, :3], values[:, 3:5] = values[:, :3].clip(_LEAST_SIZE), values[:, 3:5].clip(*EXPONENTS)
    rotations = Rotation.from_matrix(axes).as_quat(scalar_first=True)
    return dict(
        zip(FITTED, (values[:, :3] / size, values[:, 3:5], values[:, 5:] / size, rotations), strict=True)
    )


def _pool(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voxels [N,3], some beyond the cube; whether each is filled; and its chance, most at the surface."""
    margin = len(grid) // 8
    padded = np.pad(grid, margin)
    near = ndimage.maximum_filter(padded, 3) & ~ndimage.minimum_filter(padded, 3)
    chances = np.maximum(near, 0.35 * ndimage.maximum_filter(padded, 5)).clip(0.04)
    return np.indices(padded.shape).reshape(3, -1).T - margin, padded.ravel(), chances.ravel() / chances.sum()


def signed_distances(values: np.ndarray, axes: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """About how far points [3,N] are outside a union, the primitive [N] nearest to each, and slopes [11,N].

    `values` [M,8] are sizes, exponents and translations, and `axes` [M,3,3] are R. The slopes, exact at
    the surface, are along the nearest primitive's `values`, and then along small turns about its own axes.
    """
    count, each = len(values), np.arange(points.shape[1])
    values, axes = values.astype(np.float32), axes.astype(np.float32)
    maps = np.concatenate([axes, -axes @ values[:, 5:, None]], axis=2)
    local = (maps.swapaxes(0, 1).reshape(-1, 4) @ np.r_[points, np.ones_like(points[:1])]).reshape(
        3, count, -1
    )
    to_box = np.abs(local)
    to_box -= values.T[:3, :, None]
    to_box = np.ascontiguousarray(np.maximum(np.maximum(to_box[0], to_box[1]), to_box[2]).T)
    first = to_box.argmin(axis=1)
    to_box[each, first] = np.inf
    two, local = np.stack([first, to_box.argmin(axis=1)]), local.reshape(3, -1)

    def of(owners: np.ndarray) -> tuple[np.ndarray, ...]:
        return local.take(owners * len(each) + each, axis=1), *np.split(
            values.T[:5].take(owners, axis=1), [3]
        )

    near, far = _measured(*of(two))[0]
    owners = np.where(near <= far, *two)
    u, sizes, exponents = of(owners)
    distances, rate, shares, rounding = _measured(u, sizes, exponents)
    outwards = rate * shares / np.where(np.abs(u) < _LEAST_COORDINATE, np.inf, u)
    shifts = -(axes.transpose(1, 2, 0).take(owners, axis=2) * outwards[:, None]).sum(axis=0)
    turns = u[[1, 2, 0]] * outwards[[2, 0, 1]] - u[[2, 0, 1]] * outwards[[1, 2, 0]]
    return distances, owners, np.concatenate([-rate * shares / sizes, rate * rounding, shifts, turns])


def _measured(u: np.ndarray, sizes: np.ndarray, exponents: np.ndarray) -> tuple[np.ndarray, ...]:
    """Distances; their slopes along h = log √F; and h's along each log |u| and each exponent."""
    scaled = np.maximum(np.abs(u), np.float32(_LEAST_COORDINATE)) / sizes
    x, y, z = np.log(scaled)
    ring, of_y, by_e2 = _soft_maximum(x, y, exponents[1])
    h, of_z, by_e1 = _soft_maximum(ring, z, exponents[0])
    # √F is 1 on the surface, and grows by about 1 for each half-size of the nearest face.
    nearness = np.square(np.square(scaled)) + np.float32(1e-9)
    length, root, of_ring = nearness.sum(axis=0) / (nearness / sizes).sum(axis=0), np.exp(h), 1 - of_z
    shares = np.stack([of_ring * (1 - of_y), of_ring * of_y, of_z])
    return (root - 1) * length, root * length, shares, np.stack([by_e1, of_ring * by_e2])


def _soft_maximum(p: np.ndarray, q: np.ndarray, exponent: np.ndarray) -> tuple[np.ndarray, ...]:
    """e/2 × log(exp(2p/e) + exp(2q/e)), and its slopes along q and along e."""
    gap = np.minimum(2 * np.abs(q - p) / exponent, 30)
    lesser = np.exp(-gap)
    extra, minor = np.log1p(lesser), lesser / (1 + lesser)
    return (
        np.maximum(p, q) + extra * exponent / 2,
        np.where(q > p, 1 - minor, minor),
        (extra + gap * minor) / 2,
    )
