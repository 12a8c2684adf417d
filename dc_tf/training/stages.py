"""What a stage means, on any Keras backend: its loss, its variables, its learning rates and its batches."""

import contextlib
import itertools
import operator
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np

from dc_tf import parallel
from dc_tf.config import Batch, Settings, Stage
from dc_tf.errors import InputError
from dc_tf.training.task import Task

WARM_UP_SHARE = 0.05  # Of a stage under the cosine schedule.
_BATCHES_AHEAD = 4  # For each thread that makes them.


def total_loss(terms: Mapping[str, Any], stage: Stage) -> Any:
    """The weighted sum of a network's loss terms."""
    return sum(weight * terms[name] for name, weight in stage.weights.items())


def learning_rates(config: Settings, stages: Sequence[Stage], index: int) -> np.ndarray:
    """The rate at each step of one stage. The cosine starts anew in each, and the staircase runs on."""
    stage = stages[index]
    steps = np.arange(stage.steps)
    if config.schedule == "staircase":
        earlier = sum(other.steps for other in stages[:index] if not other.aside)
        shape = config.decay_rate ** ((earlier + steps) // config.decay_steps)
    else:
        warm_up = np.minimum(1, (steps + 1) / (WARM_UP_SHARE * stage.steps))
        shape = warm_up * (1 + np.cos(np.pi * steps / stage.steps)) / 2
    return (config.learning_rate * stage.rate_scale * shape).astype(np.float32)


def stage_weights(network: keras.Model, stage: Stage) -> list[keras.Variable]:
    """The weights that the stage may change, moving statistics included. The path "" is the network."""
    layers = [operator.attrgetter(path)(network) if path else network for path in stage.trains]
    chosen = {id(weight) for layer in layers for weight in layer.weights}
    return [weight for weight in network.weights if id(weight) in chosen]


def decays(weight: keras.Variable) -> bool:
    """Weight decay acts on kernels and matrices, and leaves biases and scales alone."""
    return len(weight.shape) > 1


def all_layers(network: keras.Model) -> list[keras.Layer]:
    """The network and every layer in it, parents first. Keras has no public way to look inside a Layer."""
    return network._flatten_layers()


@contextlib.contextmanager
def others_frozen(network: keras.Model, stage: Stage) -> Iterator[None]:
    """Freezes the layers that the stage does not train, so that their batch norms act as at inference."""
    chosen = {id(weight) for weight in stage_weights(network, stage)}
    layers = [(layer, layer.trainable) for layer in all_layers(network)]
    weights = [(weight, weight.trainable) for weight in network.weights]
    for layer, _ in layers:
        if layer.weights and chosen.isdisjoint(map(id, layer.weights)):
            layer.trainable = False
    for weight, trainable in weights:
        weight.trainable = trainable and id(weight) in chosen
    try:
        yield
    finally:
        for owner, trainable in layers + weights:
            owner.trainable = trainable


def check_batch_size(task: Task, size: int, replicas: int) -> None:
    if size % (replicas * task.batch_multiple):
        reason = f"this model works on groups of {task.batch_multiple}"
        if replicas > 1:
            reason = f"{replicas} replicas share it" + (f", and {reason}" if task.batch_multiple > 1 else "")
        raise InputError(
            f"batch_size must be a multiple of {replicas * task.batch_multiple}, not {size}: {reason}"
        )


def batches(task: Task, config: Settings, index: int, start: int = 0) -> Generator[Batch, None, None]:
    """The batches of one stage from step `start` on, made ahead of time in other threads.

    Each depends on the seed, the stage and the step alone, so a resumed run has no data order to restore.
    """
    stage = task.stages[index]
    threads = min(8, max(1, parallel.cores() // 2))
    pool = ThreadPoolExecutor(threads, thread_name_prefix="batches")
    orders = (
        pool.submit(task.batch, stage, config.batch_size, np.random.default_rng([config.seed, index, step]))
        for step in range(start, stage.steps)
    )
    try:
        waiting = deque(itertools.islice(orders, threads * _BATCHES_AHEAD))
        while waiting:
            waiting.extend(itertools.islice(orders, 1))
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
