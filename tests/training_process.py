"""Trains the toy model in a process of its own, which can send itself a signal at an exact moment."""

import itertools
import signal
import sys

import numpy as np
from toy_task import ToyConfig, ToyTask

from dc_tf.errors import InputError
from dc_tf.training import loop
from dc_tf.training.step import TrainingStep
from dc_tf.training.stopping import Stopped

CONFIG = ToyConfig(dropout=0.0)


def main(workdir, moment=None, count=0, name="SIGKILL"):
    counter = itertools.count(1)

    def call(*arguments, original=TrainingStep.__call__):
        if moment == "step" and next(counter) == count:
            signal.raise_signal(signal.Signals[name])
        return original(*arguments)

    def save(file, array, original=np.save, **options):
        original(file, array, **options)
        is_header = array.dtype.kind == "U"  # The first of a checkpoint's arrays.
        if moment == "save" and is_header and next(counter) == count:
            signal.raise_signal(signal.Signals[name])

    TrainingStep.__call__, np.save = call, save
    try:
        loop.train(ToyTask(CONFIG), CONFIG, workdir)
    except (InputError, Stopped) as error:
        sys.exit(str(error))
