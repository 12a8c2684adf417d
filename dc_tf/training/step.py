"""One training step, the same on one device and on many.

Each replica takes its share of the batch through a forward and backward pass that changes no state.
Gradients and moving statistics are then averaged over replicas, and every replica makes the same update.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dc_tf import hardware
from dc_tf.config import Batch, Settings, Stage
from dc_tf.training import stages
from dc_tf.training.optimiser import Optimiser

Tensors = dict[Any, tf.Tensor]


class TrainingStep:
    """The step of one stage, with a fresh optimiser over that stage's variables.

    `network` must have been made in the scope of `strategy`. `xla` compiles the forward and backward
    pass, and is by default chosen for the hardware.
    """

    def __init__(
        self,
        network: keras.Model,
        stage: Stage,
        config: Settings,
        strategy: tf.distribute.Strategy,
        xla: bool | None = None,
    ) -> None:
        self._network, self._stage, self._config, self._strategy = network, stage, config, strategy
        weights = stages.stage_weights(network, stage)
        self._learned = [weight for weight in weights if weight.trainable]
        self._statistics = [weight for weight in weights if not weight.trainable]
        are_weights = set(map(id, network.weights))
        self._random_states = [state for state in network.variables if id(state) not in are_weights]
        with strategy.scope():
            self.optimiser = Optimiser(
                self._learned, stage.optimiser, config.weight_decay, network.compute_dtype
            )

        if xla is None:
            # A synchronised batch norm talks to the other replicas, which a nested function cannot.
            talks = any(getattr(layer, "synchronized", False) for layer in stages.all_layers(network))
            xla = hardware.use_xla() and not (talks and strategy.num_replicas_in_sync > 1)
        self._pass = tf.function(self._forward_backward, jit_compile=True) if xla else self._forward_backward
        self.function = tf.function(self._step, autograph=False)

    def __call__(self, batch: Batch, rate: float, step: int, stop: bool = False) -> dict[str, float]:
        """Trains on a whole batch, as step number `step` of the stage.

        Returns the loss terms, "loss", "gradient_norm" and "stop", which is not 0 if any worker passed
        `stop`. That is how workers agree to stop after the same step.
        """
        figures = self.function(*self.arguments(batch, rate, step, stop))
        return {name: float(value) for name, value in figures.items()}

    def arguments(self, batch: Batch, rate: float, step: int, stop: bool = False) -> tuple[Any, ...]:
        """What `function` takes: each replica's share of the batch, and tensors of fixed shapes."""

        def share(context: tf.distribute.experimental.ValueContext) -> tuple[Tensors, tf.Tensor]:
            replica, replicas = context.replica_id_in_sync_group, context.num_replicas_in_sync
            # Keras would give every replica the same dropout mask. These seeds also need no checkpoint.
            rng = np.random.default_rng([self._config.seed, step, replica, *self._stage.name.encode()])
            seeds = rng.integers(2**30, size=(len(self._random_states), 2))
            arrays = {name: np.split(array, replicas)[replica] for name, array in batch.items()}
            return tf.nest.map_structure(tf.convert_to_tensor, (arrays, seeds))

        shares, seeds = self._strategy.experimental_distribute_values_from_function(share)
        return shares, seeds, tf.constant(rate, tf.float32), tf.constant(step), tf.constant(float(stop))

    def _step(self, *arguments: Any) -> Tensors:
        with stages.others_frozen(self._network, self._stage):
            figures = self._strategy.run(self._replica_step, arguments)
        return self._strategy.experimental_local_results(figures)[0]

    def _replica_step(
        self, batch: Tensors, seeds: tf.Tensor, rate: tf.Tensor, step: tf.Tensor, stop: tf.Tensor
    ) -> Tensors:
        replica = tf.distribute.get_replica_context()
        figures, gradients, statistics = self._pass(batch, seeds)
        figures = {**figures, "stop": tf.identity(stop)}
        if replica.num_replicas_in_sync > 1:
            figures, gradients, statistics = replica.all_reduce("MEAN", (figures, gradients, statistics))

        norm = tf.linalg.global_norm(list(gradients.values()))
        if limit := self._config.clip_norm:
            scale = limit / tf.maximum(norm, limit)
            gradients = {place: gradient * scale for place, gradient in gradients.items()}
        replica.merge_call(self._update, (gradients, statistics, rate, step))
        return {**figures, "gradient_norm": norm}

    def _forward_backward(self, batch: Tensors, seeds: tf.Tensor) -> tuple[Tensors, Tensors, Tensors]:
        """The loss terms, and the gradients and new statistics by their places in this step's lists."""
        learned = [weight.value for weight in self._learned]
        random_states = [(state, seeds[place]) for place, state in enumerate(self._random_states)]
        with (
            keras.StatelessScope(random_states) as scope,
            tf.GradientTape(watch_accessed_variables=False) as tape,
        ):
            tape.watch(learned)
            terms = self._network.loss_terms(batch, self._stage, training=True)
            loss = stages.total_loss(terms, self._stage)
        return (
            {**terms, "loss": loss},
            _by_place(tape.gradient(loss, learned)),
            _by_place([scope.get_current_value(statistic) for statistic in self._statistics]),
        )

    def _update(
        self, strategy: tf.distribute.Strategy, gradients: Tensors, statistics: Tensors, *rate_and_step: Any
    ) -> None:
        self.optimiser.apply(strategy, gradients, *rate_and_step)
        for place, value in statistics.items():
            strategy.extended.update(
                self._statistics[place].value, lambda old, new: old.assign(new), (value,)
            )


def _by_place(values: list[Any]) -> Tensors:
    """Leaves out the variables that this stage's losses do not reach."""
    return {place: tf.convert_to_tensor(value) for place, value in enumerate(values) if value is not None}
