"""AdamW and Muon, for gradients that are already averaged over replicas.

Keras's optimisers clip each replica's gradient before they add them up, which makes the update depend
on the number of devices. This one is given the whole gradient, and updates each variable with one fused
kernel for Adam. The tests hold it equal to keras.optimizers.AdamW.
"""

from collections.abc import Mapping, Sequence

import keras
import tensorflow as tf

from dc_tf.training import muon
from dc_tf.training.stages import decays

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # Keras's defaults.


class Optimiser:
    """Make it in the strategy's scope. Its only state is `moments`: the caller counts the steps."""

    def __init__(self, weights: Sequence[keras.Variable], kind: str, weight_decay: float, dtype: str) -> None:
        self._weights, self._kind, self._weight_decay, self._dtype = weights, kind, weight_decay, dtype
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
            if self._weight_decay and decays(weight):
                strategy.extended.update(weight.value, _decay, (self._weight_decay * rate,))
            mean, square = self._means[place], self._squares[place]
            if muon.moves(weight, self._kind):
                strategy.extended.update(weight.value, self._muon, (mean, gradient, rate))
            else:
                strategy.extended.update(weight.value, _adam, (mean, square, gradient, rate, step))

    def _muon(self, weight: tf.Variable, momentum: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor) -> None:
        moved, direction = muon.step(momentum.value(), gradient, self._dtype)
        momentum.assign(moved, read_value=False)
        weight.assign_sub(rate * direction, read_value=False)

    def release(self) -> None:
        """Frees the moments. TensorFlow never lets go of the variables of a graph with a custom gradient."""
        for moment in self.moments:
            for copy in getattr(moment, "values", [moment]):  # One for each replica.
                with tf.device(copy.device):
                    tf.raw_ops.AssignVariableOp(resource=copy.handle, value=tf.zeros(0))


def _decay(weight: tf.Variable, share: tf.Tensor) -> None:
    weight.assign_sub(weight * share, read_value=False)


def _adam(
    weight: tf.Variable,
    mean: tf.Variable,
    square: tf.Variable,
    gradient: tf.Tensor,
    rate: tf.Tensor,
    step: tf.Tensor,
) -> None:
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
