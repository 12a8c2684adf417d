"""Superquadrics, in float32 and in logarithms, so that no exponent overflows.

The nodes of a complete binary tree are in heap order: the root is 0, and the children of n are 2n + 1 and
2n + 2. `Nodes` holds, for B trees of M nodes:

    centroids     h [B,M,3]   split a parent's points between its children
    sizes         a [B,M,3]   half-lengths
    exponents     e [B,M,2]   0 is a box and 1 an ellipsoid
    translations  t [B,M,3]
    rotations     r [B,M,4]   unit quaternions (w, x, y, z) from the world to the primitive: u = R(x - t)
    qualities     q [B,M]     the expected IoU of the primitive with its part
"""

from keras import ops

from dc_tf.kernels import Tensor

Nodes = dict[str, Tensor]

SHARPNESS = 10.0
_LEAST_COORDINATE = 1e-5  # On an axis, the powers have no finite gradient.


def unit(quaternions: Tensor) -> Tensor:
    return quaternions * ops.rsqrt(ops.sum(ops.square(quaternions), axis=-1, keepdims=True) + 1e-12)


def rotation_matrices(quaternions: Tensor) -> Tensor:
    """Unit quaternions [..., 4] -> R [..., 3, 3]."""
    w, x, y, z = ops.unstack(quaternions, axis=-1)
    rows = (
        (1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)),
        (2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)),
        (2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)),
    )
    return ops.stack([ops.stack(row, axis=-1) for row in rows], axis=-2)


def to_primitive(nodes: Nodes) -> Tensor:
    """The affine maps [..., 3, 4] that take x to u = R(x - t)."""
    turn = rotation_matrices(nodes["rotations"])
    shift = -ops.sum(turn * ops.expand_dims(nodes["translations"], -2), axis=-1, keepdims=True)
    return ops.concatenate([turn, shift], axis=-1)


def log_inside_outside(local: list[Tensor], sizes: list[Tensor], exponents: list[Tensor]) -> Tensor:
    """log F, which is negative inside, from u, a and e as lists of their components, which broadcast."""
    e1, e2 = exponents
    x, y, z = (
        ops.log(ops.maximum(ops.abs(u), _LEAST_COORDINATE)) - ops.log(a)
        for u, a in zip(local, sizes, strict=True)
    )
    return 2 * _soft_maximum(_soft_maximum(x, y, e2 / 2), z, e1 / 2)


def inside_outside(nodes: Nodes, points: Tensor) -> Tensor:
    """F [B,M,N] of every primitive at points [B,N,3]: under 1 inside, and over 1 outside."""
    columns = ops.transpose(ops.concatenate([points, ops.ones_like(points[..., :1])], axis=-1), (0, 2, 1))
    local = [ops.matmul(row, columns) for row in ops.unstack(to_primitive(nodes), axis=2)]
    sizes, exponents = ops.split(nodes["sizes"], 3, axis=-1), ops.split(nodes["exponents"], 2, axis=-1)
    return ops.exp(log_inside_outside(local, sizes, exponents))


def occupancy_logits(nodes: Nodes, points: Tensor) -> Tensor:
    """s (1 - F) [B,M,N], whose sigmoid is the occupancy g."""
    return SHARPNESS * (1 - inside_outside(nodes, points))


def levels(values: Tensor) -> list[Tensor]:
    """Values [B,M,...] of a complete tree, as [B,1,...], [B,2,...], [B,4,...] and so on."""
    return ops.split(values, [2**depth - 1 for depth in range(1, values.shape[1].bit_length())], axis=1)


def _soft_maximum(p: Tensor, q: Tensor, softness: Tensor) -> Tensor:
    """softness × log(exp(p / softness) + exp(q / softness))"""
    return p + softness * ops.softplus((q - p) * (1 / softness))
