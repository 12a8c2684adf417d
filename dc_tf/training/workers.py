"""What the processes of a run on several workers need from each other, beyond the step itself."""

import contextlib
import hashlib

import numpy as np
import tensorflow as tf

from dc_tf.errors import InputError

LOST_WORKER = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.DeadlineExceededError)


def are_several(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def leads(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process is the one that validates and writes: the chief, or else the first worker."""
    return not are_several(strategy) or strategy.extended.should_checkpoint


def meet(strategy: tf.distribute.Strategy, state: str) -> None:
    """Waits for every worker, and refuses to go on unless all are in the same state.

    A worker with other settings, or one that cannot see the checkpoint, would silently add gradients of
    other weights.
    """
    if not are_several(strategy):
        return
    digest = np.frombuffer(hashlib.sha256(state.encode()).digest(), np.int32)[None]
    mine = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(digest))
    if (strategy.gather(mine, axis=0).numpy() != digest).any():
        raise InputError("the workers disagree: each needs the same settings, data and shared run folder")


def part(strategy: tf.distribute.Strategy, state: str) -> None:
    """`meet` for the last time. One that left at once could cut off the answer that another still awaits."""
    meet(strategy, state)
    with contextlib.suppress(*LOST_WORKER):
        meet(strategy, state)
