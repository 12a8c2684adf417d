"""The labeller: a U-Net on a cloud's occupied cells, attention among the coarsest, and a head for points."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.categories import CATEGORIES
from dc_tf.kernels import Tensor, sparse
from dc_tf.kernels.building import BuiltModel
from dc_tf.kernels.fusing import fused
from dc_tf.kernels.gradients import rows_at
from dc_tf.labelling.cells import BUDGETS, CELL_FEATURES, POINT_FEATURES, STENCIL, Cells

_COUNTS = np.array([len(category.part_names) for category in CATEGORIES.values()])
MOST_PARTS = int(_COUNTS.max())
_RULED_OUT = np.where(np.arange(MOST_PARTS) < _COUNTS[:, None], 0, -30).astype("float32")
_HEADS, _OCTANT, _HIDDEN = 4, 32, 64


def _dense(inputs: int, outputs: int, **options: Any) -> layers.Dense:
    layer = layers.Dense(outputs, **options)
    layer.build((None, inputs))
    return layer


def _scaled(features: Tensor) -> Tensor:
    """To a root mean square of 1."""
    wide = ops.cast(features, "float32")
    return ops.cast(wide * ops.rsqrt(ops.mean(wide * wide, axis=1, keepdims=True) + 1e-4), features.dtype)


def _normalised(features: Tensor) -> Tensor:
    return _scaled(features) if features.shape[0] is None else fused(_scaled)(features)


class Convolution(keras.Layer):
    """A sparse convolution and a dense layer, beside a shortcut."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.add_weight((len(STENCIL) * width, width), "he_normal", name="kernel")
        self.bias = self.add_weight((width,), "zeros")
        self.out = _dense(width, width, kernel_initializer="zeros", use_bias=False)
        self.built = True

    def call(self, features: Tensor, neighbours: Tensor) -> Tensor:
        hidden = sparse.convolved(_normalised(features), ops.cast(self.kernel, features.dtype), neighbours)
        return features + self.out(ops.relu(hidden + self.bias))


class Attention(keras.Layer):
    """A transformer's block, on each shape's coarsest cells."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.inputs = [_dense(width, width, use_bias=False) for _ in range(3)]
        self.hidden = _dense(width, 2 * width, activation="relu")
        self.outs = [_dense(n * width, width, kernel_initializer="zeros", use_bias=False) for n in (1, 2)]
        self.built = True

    def call(self, features: Tensor, absent: Tensor) -> Tensor:
        width, plain = features.shape[1], _normalised(features)
        queries, keys, values = (
            ops.swapaxes(ops.reshape(layer(plain), (-1, BUDGETS[-1], _HEADS, width // _HEADS)), 1, 2)
            for layer in self.inputs
        )
        scores = ops.matmul(queries * (width / _HEADS) ** -0.5, ops.swapaxes(keys, 2, 3)) - 100 * absent
        heard = ops.swapaxes(ops.matmul(ops.softmax(scores), values), 1, 2)
        features += self.outs[0](ops.reshape(heard, (-1, width)))
        return features + self.outs[1](self.hidden(_normalised(features)))


@keras.saving.register_keras_serializable("dc_tf")
class PointLabeller(BuiltModel):
    """A batch of `Cells.tables`, `Cells.locate` and `category` [B] -> float32 logits [B, Q, 6].

    Args:
        widths: The channels on each of the three grids.
        depths: The blocks on the way down each grid, and again on the way up the first two.
    """

    def __init__(
        self, widths: Sequence[int] = (48, 96, 160), depths: Sequence[int] = (1, 1, 3), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.widths, self.depths, self.autocast = tuple(widths), tuple(depths), False
        with self.building(()):
            self.embed = _dense(CELL_FEATURES, widths[0])
            self.kinds = [self.add_weight((len(CATEGORIES), width), "zeros") for width in widths]
            self.down, self.up = (
                [[Convolution(widths[level]) for _ in range(depths[level])] for level in (0, 1)] for _ in "du"
            )
            self.coarsen = [_dense(8 * widths[level], widths[level + 1]) for level in (0, 1)]
            self.refine = [_dense(widths[level + 1], 8 * widths[level], use_bias=False) for level in (0, 1)]
            self.middle = [Attention(widths[2]) for _ in range(depths[2])]
            self.octants = _dense(widths[0], 8 * _OCTANT, use_bias=False)
            self.within = _dense(POINT_FEATURES, _OCTANT)
            self.hidden = _dense(_OCTANT, _HIDDEN, activation="relu")
            self.heads = self.add_weight((len(CATEGORIES), _HIDDEN, MOST_PARTS), "zeros")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"widths": list(self.widths), "depths": list(self.depths)}

    def call(self, batch: Mapping[str, Tensor]) -> Tensor:
        return self.at_points(self.octant_features(batch), batch)

    def answer(self, **arrays: Tensor) -> dict[str, Tensor]:
        """The probabilities [Q, 6] for one shape, whose `category` is [1]."""
        batch = {name: ops.expand_dims(array, 0) for name, array in arrays.items()}
        return {"probabilities": ops.softmax(self(batch | {"category": arrays["category"]})[0])}

    @staticmethod
    def example() -> dict[str, np.ndarray]:
        rng = np.random.default_rng(0)
        cells = Cells(points := rng.random((500, 3)), rng)
        return cells.tables() | cells.locate(points) | {"category": np.zeros(1, np.int32)}

    def octant_features(self, batch: Mapping[str, Tensor]) -> Tensor:
        """The U-Net: the features of each half-sized cell."""
        of_kind = functools.partial(self._with_kind, batch["category"])
        features = of_kind(self.embed(ops.reshape(batch["features"], (-1, CELL_FEATURES))), 0)
        kept = []
        for level, width in enumerate(self.widths[:2]):
            neighbours = sparse.flattened(batch[f"neighbours_{level}"], BUDGETS[level])
            slots = sparse.flattened(batch[f"slots_{level}"], 8 * BUDGETS[level + 1])
            children = sparse.flattened(batch[f"children_{level}"], BUDGETS[level])
            for block in self.down[level]:
                features = block(features, neighbours)
            kept.append((features, neighbours, slots, children))
            joined = ops.reshape(sparse.moved(_normalised(features), children, slots), (-1, 8 * width))
            features = of_kind(self.coarsen[level](joined), level + 1)
        absent = ops.max(ops.reshape(batch["children_1"], (-1, 1, 1, BUDGETS[2], 8)), axis=-1) < 0
        for block in self.middle:
            features = block(features, ops.cast(absent, features.dtype))
        for level in (1, 0):
            before, neighbours, slots, children = kept[level]
            split = ops.reshape(self.refine[level](_normalised(features)), (-1, self.widths[level]))
            features = before + sparse.moved(split, slots, children)
            for block in self.up[level]:
                features = block(features, neighbours)
        return ops.reshape(self.octants(_normalised(features)), (-1, _OCTANT))

    def at_points(self, features: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
        """The head. What it says of a point that is in no cell means nothing."""
        octants = sparse.flattened(ops.maximum(batch["octants"], 0), 8 * BUDGETS[0]) - 1
        within = self.within(ops.reshape(batch["within"], (-1, POINT_FEATURES)))
        hidden = self.hidden(ops.relu(rows_at(features, octants) + within))
        hidden = ops.reshape(hidden, (-1, ops.shape(batch["octants"])[1], _HIDDEN))
        heads = ops.cast(ops.take(self.heads, batch["category"], axis=0), hidden.dtype)
        ruled_out = ops.expand_dims(ops.take(_RULED_OUT, batch["category"], axis=0), 1)
        return ops.cast(ops.matmul(hidden, heads), "float32") + ruled_out

    def loss_terms(
        self, batch: Mapping[str, Tensor], stage: Any, training: bool = False
    ) -> dict[str, Tensor]:
        """For `labels` [B, Q], from 0."""
        entropy, overlap = fused(_losses)(ops.swapaxes(self(batch), 1, 2), batch["labels"])
        return {"entropy": entropy, "overlap": overlap}

    def _with_kind(self, category: Tensor, features: Tensor, level: int) -> Tensor:
        kinds = ops.expand_dims(ops.cast(ops.take(self.kinds[level], category, axis=0), features.dtype), 1)
        by_shape = ops.reshape(features, (-1, BUDGETS[level], self.widths[level]))
        return ops.reshape(by_shape + kinds, (-1, self.widths[level]))


def _losses(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The cross-entropy of logits [B, 6, Q], and one less the soft IoU of the parts that a shape has."""
    true, logs = ops.one_hot(labels, MOST_PARTS, axis=1), ops.log_softmax(logits, axis=1)
    chances, sizes = ops.exp(logs), ops.sum(true, axis=2)
    shared, has = ops.sum(chances * true, axis=2), ops.minimum(sizes, 1)
    misses = 1 - shared / (sizes + ops.sum(chances, axis=2) - shared + 1e-3)
    return -ops.mean(ops.sum(logs * true, axis=1)), ops.sum(misses * has) / ops.sum(has)
