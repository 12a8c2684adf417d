"""Which way up a shape is, and whether it is of the model's category at all.

One small network looks at a view, which is a coarse grid of a shape in one pose, and gives two logits: its
uprightness, which only ranks the views of one shape, and its membership of the category. Scoring all 24 views
with the same weights makes the answer independent of the pose that the shape came in. It also suits symmetric
categories, whose several right poses simply tie.
"""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from dc_tf.geometry.frames import VIEW_RESOLUTION


@keras.saving.register_keras_serializable(package="dc_tf")
class PoseFinder(keras.layers.Layer):
    """Maps views [B, 16, 16, 16] to float32 logits [B, 2]: uprightness and membership.

    Untrained, it returns zeros, so it prefers no pose and refuses nothing.

    >>> PoseFinder()(np.zeros((24, 16, 16, 16), bool)).shape
    (24, 2)
    """

    def __init__(self, width: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.local = keras.layers.Conv3D(width, 2, activation="relu")
        self.regional = keras.layers.Conv3D(width * 3 // 2, 3, strides=2, activation="relu")
        self.whole = keras.layers.Dense(2 * width)
        self.normalise = keras.layers.LayerNormalization()
        self.hidden = keras.layers.Dense(2 * width, activation="relu")
        self.logits = keras.layers.Dense(2, kernel_initializer="zeros", dtype="float32")

    def build(self, input_shape: Any = None) -> None:
        self.call(ops.zeros((1, *[VIEW_RESOLUTION] * 3)))

    def call(self, views: Any) -> Any:
        half = VIEW_RESOLUTION // 2
        x = ops.reshape(ops.cast(views, self.compute_dtype), (-1, half, 2, half, 2, half, 2))
        x = ops.reshape(ops.transpose(x, (0, 1, 3, 5, 2, 4, 6)), (-1, half, half, half, 8))
        x = self.regional(self.local(x))
        x = self.whole(ops.reshape(x, (-1, 3**3 * self.regional.filters)))
        return self.logits(self.hidden(ops.relu(self.normalise(x))))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "width": self.width}


def pose_loss(finder: PoseFinder, batch: Mapping[str, Any]) -> Any:
    """The mean loss on a batch from `dc_tf.datasets.poses.pose_batch`, a float32 scalar.

    The first view of each shape must outrank its other views, and must be the only member among them.
    """
    views, weights = batch["views"], batch["view_weights"]
    logits = finder(ops.reshape(views, (-1, *[VIEW_RESOLUTION] * 3)))
    uprightness, membership = ops.unstack(ops.reshape(logits, (-1, views.shape[1], 2)), axis=2)
    rivals = ops.where(batch["is_own_view"], uprightness, -1e4)
    ranking = ops.logsumexp(rivals, axis=1) - uprightness[:, 0]
    refused = weights[:, 0] * ops.softplus(-membership[:, 0])
    admitted = ops.sum(weights[:, 1:] * ops.softplus(membership[:, 1:]), axis=1)
    return ops.mean(ranking + refused + admitted)
