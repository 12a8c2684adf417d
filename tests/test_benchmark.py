"""The benchmark's runner and table. Nothing here looks at how long anything took."""

import ast
import json
from pathlib import Path

import benchmark
import numpy as np
import pytest
from benchmark_baseline import gather_resample

from dc_tf.kernels.resampling import resample


def test_every_row_names_a_workload_and_an_earlier_baseline():
    tree = ast.parse(benchmark.WORKLOADS.read_text())
    known = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)} | {"dc-tf", "python"}
    seen = {""}
    for row in benchmark.ROWS:
        assert {work.split()[0] for work in (row.work, row.prepare) if work} <= known
        assert row.baseline in seen and row.name not in seen
        seen.add(row.name)


def test_chosen_rows_run_and_print_a_table(tmp_path, capsys):
    assert benchmark.main(["command-help", "command-typo", "--json", str(tmp_path / "speed.json")]) == 0
    results = json.loads(Path(tmp_path, "speed.json").read_text())
    assert list(results) == ["command-help", "command-typo"]
    assert all(figures["peak_bytes"] > 1e6 for figures in results.values())
    assert sum(line.startswith("|") for line in capsys.readouterr().out.splitlines()) == 4


def test_a_failed_row_is_reported_and_the_rest_still_run(monkeypatch, capsys):
    rows = [benchmark.Row(name, name, f"dc-tf {name}", benchmark.SECONDS) for name in ("nonsense", "help")]
    monkeypatch.setattr(benchmark, "ROWS", rows)
    assert benchmark.main([]) == 1
    printed = capsys.readouterr()
    assert "| nonsense | failed |" in printed.out and "| help | failed |" not in printed.out
    assert "there is no command" in printed.err


def test_a_row_is_compared_with_its_own_baseline():
    rates = {"baseline-first": 8, "baseline-cycle": 4, "paper-cycle": 10}
    table = benchmark.table({name: {"per_second": n, "peak_bytes": 3e9} for name, n in rates.items()})
    assert "| 10 shapes/s | 2.5× | 3.00 GB |" in table


def test_an_unknown_row_is_refused(capsys):
    with pytest.raises(SystemExit):
        benchmark.main(["papre"])
    assert "'papre'" in capsys.readouterr().err


def test_the_baseline_resamples_as_the_transformer_does():
    rng = np.random.default_rng(0)
    volumes = rng.random((2, 32, 32, 32), "float32")
    transforms = (np.eye(3, 4) + rng.normal(0, 0.2, (2, 3, 4))).astype("float32")
    expected = np.reshape(resample(volumes, transforms), (2, -1))
    np.testing.assert_allclose(gather_resample(volumes, transforms), expected, atol=1e-4)
