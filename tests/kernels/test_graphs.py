"""Functions run in chunks, with their weights as constants for as long as those stay the same."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from dc_tf import parallel
from dc_tf.kernels import graphs

ROWS = np.arange(74, dtype="float32").reshape(37, 2)


@pytest.mark.parametrize("count", [1, 5, 37])
@pytest.mark.parametrize("fixed", [True, False])
def test_rows_come_back_in_order_in_their_structure(monkeypatch, count, fixed):
    monkeypatch.setattr(parallel, "cores", lambda: 3)
    scale, rows = keras.Variable(2.0), ROWS[:count]

    def function(named, other):
        return {"sum": named["b"] * scale - named["a"], "pair": (other > 9, other)}

    found = graphs.Graphs([scale] * fixed).run(function, 8, {"b": rows, "a": rows + 1}, rows[:, 0])
    np.testing.assert_equal(found, {"sum": rows - 1, "pair": (rows[:, 0] > 9, rows[:, 0])})


def test_changed_weights_count_after_a_refresh_and_others_at_once():
    scale, shift = keras.Variable(2.0), keras.Variable(0.0)
    functions, runner = (lambda rows: rows * scale, lambda rows: rows * scale + shift), graphs.Graphs([scale])
    for function in functions:
        np.testing.assert_array_equal(runner.run(function, 16, ROWS), 2 * ROWS)
    shift.assign(1.0)
    np.testing.assert_array_equal(runner.run(functions[1], 16, ROWS), 2 * ROWS + 1)
    traced = dict(runner._traced)
    runner.refresh()
    assert runner._traced == traced
    for value in (3.0, 4.0):
        scale.assign(value)
        runner.refresh()
        np.testing.assert_array_equal(runner.run(functions[0], 16, ROWS), value * ROWS)


def test_a_large_networks_weights_are_not_copied(monkeypatch):
    monkeypatch.setattr(graphs, "_MOST_FROZEN", 3)
    weight = keras.Variable(np.ones(4, "float32"))
    graph = graphs.traceable(lambda rows: rows * weight, graphs.snapshot([weight]))
    assert graph.get_concrete_function(tf.TensorSpec((4,))).captured_inputs
