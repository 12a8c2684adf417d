"""Trains a task with `Model.fit`, on any Keras backend. With JAX, that is the usual way to a TPU.

The losses, stages, batches, rates and optimiser are those of dc_tf.training.loop. Its run folder is
not: there is no resuming, and the result is the last network instead of the best. `task.validate` and
`task.finish` may use TensorFlow's graphs, so they are left to the caller.

    network = fit(CompositeTask(config, shapes), config)
    saving.save(network, "model.keras")
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf import hardware
from dc_tf.config import Settings, Stage
from dc_tf.errors import InputError
from dc_tf.training import muon, settings, stages
from dc_tf.training.task import Task


class StageModel(keras.Model):
    """A network as `fit` wants it for one stage: the input is a batch, and the output its loss terms."""

    def __init__(self, network: keras.Model, stage: Stage) -> None:
        super().__init__(dtype="float32")  # A mixed policy would round the batch's targets.
        self.network = network
        self.stage = stage
        self.built = True

    def call(self, batch: dict[str, Any], training: bool = False) -> dict[str, Any]:
        return self.network.loss_terms(batch, self.stage, training=training)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        return stages.total_loss(y_pred, self.stage)


class _Rates(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, rates: np.ndarray) -> None:
        self.rates = rates

    def __call__(self, step: Any) -> Any:
        return ops.take(self.rates, ops.minimum(step, len(self.rates) - 1))


class StageOptimiser(keras.optimizers.AdamW):
    """Keras's AdamW, with Muon's step for the weights that it moves."""

    def __init__(self, kind: str, muon_dtype: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kind, self.muon_dtype = kind, muon_dtype

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        if not muon.moves(self._trainable_variables[index], self.kind):
            return super().update_step(gradient, variable, learning_rate)
        momentum, direction = muon.step(self._momentums[index].value, gradient, self.muon_dtype)
        self.assign(self._momentums[index], momentum)
        self.assign_sub(variable, learning_rate * direction)


def fit(
    task: Task,
    config: Settings,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: int | str = "auto",
) -> keras.Model:
    """Trains a new network through every stage, each as one epoch, and returns it."""
    settings.check(config)
    stages.check_batch_size(task, config.batch_size, replicas=1)
    keras.utils.set_random_seed(config.seed)
    with hardware.precision_scope(config.precision):
        network = task.network()
        if hasattr(task, "start"):
            task.start(network)
    for index, stage in enumerate(task.stages):
        with stages.others_frozen(network, stage):
            model = StageModel(network, stage)
            optimiser = StageOptimiser(
                stage.optimiser,
                network.compute_dtype,
                learning_rate=_Rates(stages.learning_rates(config, task.stages, index)),
                weight_decay=config.weight_decay,
                global_clipnorm=config.clip_norm or None,
            )
            optimiser.exclude_from_weight_decay([w for w in model.trainable_weights if not stages.decays(w)])
            model.compile(optimiser)
            history = model.fit(
                ((batch,) for batch in stages.batches(task, config, index)),
                steps_per_epoch=stage.steps,
                shuffle=False,
                callbacks=list(callbacks),
                verbose=verbose,
            )
        if not np.isfinite(history.history["loss"]).all():
            raise InputError(f"training diverged in the {stage.name} stage; try a lower learning_rate")
    return network
