"""Two real worker processes on loopback."""

import contextlib
import json
import signal
import socket

import numpy as np
import processes
import training_process
from toy_task import ToyTask

from dc_tf.training import checkpoints, loop, runs


def run_workers(folder, *arguments):
    """Starts a worker for each list of arguments, and returns their exit statuses and last words."""
    with contextlib.ExitStack() as stack:
        ports = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in arguments
        ]
    cluster = {"worker": [f"127.0.0.1:{port}" for port in ports]}
    jobs = []
    for index, words in enumerate(arguments):
        tf_config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        jobs.append(({"TF_CONFIG": tf_config}, training_process.main, *words))
    return processes.run_together(folder, *jobs)


def test_workers_that_are_killed_and_restarted_reach_the_weights_of_one_device(tmp_path):
    workdir, path = tmp_path / "run", tmp_path / "run" / runs.CHECKPOINT

    statuses, said = run_workers(tmp_path, [workdir, "save", 2, "SIGKILL"], [workdir])
    assert statuses == [-signal.SIGKILL, 1] and "another worker has stopped" in said[1]
    assert checkpoints.read(path).progress.step == 4

    statuses, said = run_workers(tmp_path, [workdir], [workdir, "step", 4, "SIGTERM"])
    assert all("stopped and saved at step 3 of the second stage" in words for words in said), said

    statuses, said = run_workers(tmp_path, [workdir], [workdir])
    assert statuses == [0, 0], said
    summary = json.loads((workdir / runs.SUMMARY).read_text())
    assert (summary["replicas"], summary["resumes"]) == (2, 2)

    loop.train(ToyTask(training_process.CONFIG), training_process.CONFIG, tmp_path / "alone")
    together, alone = checkpoints.read(path), checkpoints.read(tmp_path / "alone" / runs.CHECKPOINT)
    for ours, theirs in zip(together.weights + together.moments, alone.weights + alone.moments, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_worker_that_cannot_see_the_checkpoint_is_refused(tmp_path):
    loop.train(ToyTask(training_process.CONFIG), training_process.CONFIG, tmp_path / "run")
    (tmp_path / "run" / runs.MODEL).unlink()
    statuses, said = run_workers(tmp_path, [tmp_path / "run"], [tmp_path / "elsewhere"])
    assert statuses == [1, 1] and any("the workers disagree" in words for words in said)
