"""Runs functions in fresh processes, which are forked from one that has already imported TensorFlow."""

import multiprocessing
import os
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["dc_tf.training.loop"])


def run_together(folder, *jobs):
    """Runs each (environment, function, *arguments), and returns their exit statuses and what they said."""
    logs = [folder / f"process{number}.log" for number in range(len(jobs))]
    processes = [_CONTEXT.Process(target=_run, args=(log, *job)) for log, job in zip(logs, jobs, strict=True)]
    try:
        for process in processes:
            process.start()
        for process in processes:
            process.join(600)
        return [process.exitcode for process in processes], [log.read_text() for log in logs]
    finally:
        for process in filter(multiprocessing.Process.is_alive, processes):
            process.kill()


def _run(log, environment, function, *arguments):
    os.environ.update(environment)
    with log.open("w") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    function(*arguments)
