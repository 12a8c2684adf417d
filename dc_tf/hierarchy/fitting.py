"""Fits the union of some superquadrics to a solid, by gradient descent.

A point's gradient reaches only the primitive nearest to it. So each step finds the two nearest by the
distance to their boxes, which is cheap, and evaluates only those as superquadrics.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from scipy import ndimage

from dc_tf.geometry.frames import centre_of
from dc_tf.hierarchy import superquadrics
from dc_tf.hierarchy.splitter import EXPONENTS

FITTED = ("sizes", "exponents", "translations", "rotations")
_WIDTHS = (3, 2, 3, 4)
_POINTS = 3072  # In a step.
_SOFTNESS = (0.14, 0.045)  # Of the surface, in voxels, at the first step and at the last.
_RATE = 0.08  # The first steps move a face by about so many voxels.
_LEAST_SIZE = 0.2  # Voxels.


def fit(primitives: dict[str, np.ndarray], grid: np.ndarray, steps: int) -> dict[str, np.ndarray]:
    """Better values of the `FITTED` fields [M,...], for a bool grid [R,R,R] in the project's frame."""
    size = len(grid)
    voxels, inside, chances = _pool(grid)
    rng = np.random.default_rng(0)
    chosen = rng.permutation(np.repeat(np.arange(len(voxels)), rng.multinomial(_POINTS * 32, chances)))
    points = (centre_of(voxels[chosen], size) * size).T
    start = np.concatenate([primitives[name] for name in FITTED], axis=1) * _units(size)
    arrays = (start, points.reshape(3, -1, _POINTS).swapaxes(0, 1), inside[chosen].reshape(-1, _POINTS))
    end = _descent()(*(array.astype(np.float32) for array in arrays), steps, size).numpy() / _units(size)
    return dict(zip(FITTED, np.split(end, np.cumsum(_WIDTHS)[:-1], axis=1), strict=True))


def _units(size: int) -> np.ndarray:
    """Lengths are fitted in voxels."""
    return np.repeat([size, 1.0, size, 1.0], _WIDTHS)


def _pool(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voxels [N,3], some beyond the cube; whether each is filled; and its chance, most at the surface."""
    margin = len(grid) // 8
    padded = np.pad(grid, margin)
    near = ndimage.maximum_filter(padded, 3) & ~ndimage.minimum_filter(padded, 3)
    chances = np.maximum(near, 0.35 * ndimage.maximum_filter(padded, 5)).clip(0.04)
    return np.indices(padded.shape).reshape(3, -1).T - margin, padded.ravel(), chances.ravel() / chances.sum()


def _signed_distances(values: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
    """About how far points [3,N] are outside the union of primitives [M,12]: [N]."""
    sizes, exponents, translations, rotations = tf.split(values, _WIDTHS, axis=1)
    maps = superquadrics.to_primitive(
        {"rotations": superquadrics.unit(rotations), "translations": translations}
    )
    rows = tf.concat([points, tf.ones_like(points[:1])], axis=0)
    to_box = functools.reduce(
        tf.maximum,
        [tf.abs(tf.matmul(rows, maps[:, axis], True, True)) - sizes[:, axis] for axis in range(3)],
    )
    nearest = tf.stop_gradient(tf.math.top_k(-to_box, tf.minimum(2, tf.shape(values)[0]), sorted=False)[1])
    table = tf.concat([tf.reshape(maps, (-1, 12)), sizes, exponents], axis=1)
    chosen = tf.unstack(tf.transpose(tf.gather(table, nearest)), 17)  # Each is [2,N].
    x, y, z = tf.unstack(points, 3)
    local = [a * x + b * y + c * z + d for a, b, c, d in (chosen[0:4], chosen[4:8], chosen[8:12])]
    half = chosen[12:15]
    log_f = superquadrics.log_inside_outside(local, half, chosen[15:])
    # The square root of F is 1 on the surface, and grows by about 1 for each half-size of the nearest face.
    slopes = [tf.stop_gradient(tf.square(tf.square(u / a))) + 1e-9 for u, a in zip(local, half, strict=True)]
    steepness = tf.add_n([slope / a for slope, a in zip(slopes, half, strict=True)]) / tf.add_n(slopes)
    return tf.reduce_min((tf.exp(log_f / 2) - 1) / steepness, axis=0)


@functools.cache
def _descent() -> Callable[..., tf.Tensor]:
    """Adam, as one graph that is traced once for any number of primitives."""
    low = np.repeat(np.array([_LEAST_SIZE, EXPONENTS[0], -np.inf, -1], np.float32), _WIDTHS)
    high = np.repeat(np.array([np.inf, EXPONENTS[1], np.inf, 1], np.float32), _WIDTHS)

    def descend(
        start: tf.Tensor, points: tf.Tensor, inside: tf.Tensor, steps: tf.Tensor, size: tf.Tensor
    ) -> tf.Tensor:
        def step(
            index: tf.Tensor, values: tf.Tensor, mean: tf.Tensor, square: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            count, done, batch = tf.cast(index + 1, "float32"), tf.cast(index / steps, "float32"), index % 32
            jitter = tf.random.stateless_uniform((3, _POINTS), [index, 0], -0.5, 0.5)
            softness = _SOFTNESS[0] * (_SOFTNESS[1] / _SOFTNESS[0]) ** done
            with tf.GradientTape() as tape:
                tape.watch(values)
                wrong = _signed_distances(values, points[batch] + jitter) * (2 * inside[batch] - 1) / softness
                # Cross-entropy reaches far points at first. In the end only the misplaced volume counts.
                loss = tf.reduce_sum(
                    tf.sigmoid(wrong) + 0.2 * (1 - done) * tf.math.log1p(tf.nn.softplus(wrong))
                )
            gradient = tape.gradient(loss, values)
            mean, square = 0.8 * mean + 0.2 * gradient, 0.98 * square + 0.02 * gradient**2
            move = mean / (1 - 0.8**count) / (tf.sqrt(square / (1 - 0.98**count)) + 1e-3)
            # A turn moves the ends of a long primitive further.
            ones, reach = tf.ones_like(values[:, :1]), tf.reduce_max(values[:, :3], axis=1, keepdims=True)
            stride = size / 32 * ones
            scales = tf.repeat(
                tf.concat([stride, 0.3 * ones, stride, 0.4 * stride / (reach + 1)], 1), _WIDTHS, 1
            )
            values = tf.clip_by_value(values - _RATE * (1.02 - done) * scales * move, low, high)
            return index + 1, tf.concat([values[:, :8], superquadrics.unit(values[:, 8:])], 1), mean, square

        state = (0, start, tf.zeros_like(start), tf.zeros_like(start))
        return tf.while_loop(lambda index, *_: index < steps, step, state, parallel_iterations=1)[1]

    shapes = ((None, 12), (None, 3, _POINTS), (None, _POINTS))
    specs = [*map(tf.TensorSpec, shapes), tf.TensorSpec((), tf.int32), tf.TensorSpec(())]
    return tf.function(descend, input_signature=specs, autograph=False)
