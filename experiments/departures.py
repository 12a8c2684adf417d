"""Takes back each of the `paper` preset's departures from the paper in turn. Scores are on validation.

usage: python experiments/departures.py [WORKDIR]
"""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Any

from dc_tf.config import LAYERS, PRESETS
from dc_tf.datasets.loading import load_shapes
from dc_tf.evaluation import tables
from dc_tf.training import loop, runs, settings
from dc_tf.training.composite_task import CompositeTask

DATASET = "shapenet_part_vox/chair"
BUDGET = {"part_steps": 600, "placement_steps": 150, "cycle_steps": 0, "cycle_rate": 1.0, "threshold": 0.5}
LAYERS["affine"] = dataclasses.replace(LAYERS["quick"], transform="affine")
TAKEN_BACK: dict[str, dict[str, Any]] = {
    "nothing": {},
    "placement in the first stage": {"early_placement": 0.0},
    "the placed parts' soft IoU": {"w_placed": 0.0},
    "the canonical parts' soft IoU": {"w_overlap": 0.0},
    "four numbers a transform": {"layers": "affine"},
    "Muon and its rate": {"optimiser": "adamw", "learning_rate": 1e-4},
}


def main(workdir: Path) -> None:
    budget = settings.read(str(Path(__file__).parent / "configs" / "table_budget.toml"), PRESETS)
    data, rows = load_shapes(DATASET), []
    for number, (name, changes) in enumerate(TAKEN_BACK.items()):
        config, folder = settings.override(budget, BUDGET | changes), workdir / str(number)
        loop.train(CompositeTask(config, data), config, folder, origin={"dataset": DATASET})
        found = json.loads((folder / runs.SUMMARY).read_bytes())["validation"]
        whole = f"{found['connectivity']:.2f} / {found['mix_connectivity']:.2f}"
        rows.append([name, f"{found['score']:.3f}", whole])
    print(tables.markdown(["Without", "mIoU", "In one piece: rebuilt / mixed"], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/departures"))
