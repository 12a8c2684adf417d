"""AdamW for gradients that are already averaged over replicas.

Keras's optimisers clip each replica's gradient before they add them up, which makes the update depend
on the number of devices. This one is given the whole gradient, and updates each variable with one fused
kernel. The tests hold it equal to keras.optimizers.AdamW.
"""

from collections.abc import Mapping, Sequence

import keras
import tensorflow as tf

from dc_tf.training.stages import decays

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # Keras's defaults.


class AdamW:
    """Make it in the strategy's scope. Its only state is `moments`: the caller counts the steps."""

    def __init__(self, weights: Sequence[keras.Variable], weight_decay: float) -> None:
        self._weights = weights
        self._weight_decay = weight_decay
        self._means = [tf.Variable(tf.zeros(weight.shape), trainable=False) for weight in weights]
        self._squares = [tf.Variable(tf.zeros(weight.shape), trainable=False) for weight in weights]
        self.moments = self._means + self._squares

    def apply(
        self,
        strategy: tf.distribute.Strategy,
        gradients: Mapping[int, tf.Tensor],
        rate: tf.Tensor,
        step: tf.Tensor,
    ) -> None:
        """Updates every copy of the weights whose places key `gradients`. Call it through `merge_call`."""
        for place, gradient in gradients.items():
            weight = self._weights[place]
            decay = self._weight_decay if decays(weight) else 0.0
            state = (self._means[place], self._squares[place])
            strategy.extended.update(weight.value, _update, (*state, gradient, rate, step, decay))


def _update(
    weight: tf.Variable,
    mean: tf.Variable,
    square: tf.Variable,
    gradient: tf.Tensor,
    rate: tf.Tensor,
    step: tf.Tensor,
    decay: float,
) -> None:
    if decay:
        weight.assign_sub(weight * (decay * rate), read_value=False)
    count = tf.cast(step + 1, tf.float32)
    tf.raw_ops.ResourceApplyAdam(
        var=weight.handle,
        m=mean.handle,
        v=square.handle,
        beta1_power=BETA_1**count,
        beta2_power=BETA_2**count,
        lr=rate,
        beta1=BETA_1,
        beta2=BETA_2,
        epsilon=EPSILON,
        grad=gradient,
    )
