"""Trains the bundled models of ShapeNet-part's categories, each by one `dc-tf train`, and scores them.

usage: python experiments/bundle.py train RUNS [CATEGORY...]    Run it again to resume.
       python experiments/bundle.py score MODELS [CATEGORY...] [--split validation]

`train` copies each result to RUNS/CATEGORY.keras. The others start from the chair there, so it comes first.
`score` reads MODELS/CATEGORY.keras, as in dc_tf/pretrained, and prints a Markdown table.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

import numpy as np

from dc_tf.categories import CATEGORIES
from dc_tf.cli.main import main as dc_tf
from dc_tf.datasets.loading import load_shapes
from dc_tf.metrics import draws
from dc_tf.metrics import grids as metrics
from dc_tf.models.loading import part_model

CONFIG = Path(__file__).parent / "configs" / "bundled.toml"
SETTINGS = ("segmenter_width", "segmenter_steps", "part_steps", "placement_steps")
BUDGETS = dict.fromkeys(CATEGORIES, (16, 700, 80, 150)) | {
    "chair": (32, 11000, 4000, 2500),
    "table": (16, 4000, 350, 400),
    "lamp": (16, 3000, 250, 400),
    "airplane": (16, 2000, 80, 250),
    "car": (16, 1200, 80, 150),
    "cap": (16, 400, 400, 150),
    "mug": (16, 700, 500, 150),
    "laptop": (16, 700, 200, 150),
    "bag": (16, 700, 150, 150),
    "earphone": (16, 700, 150, 150),
}
MIDPOINTS = 60


def train(category: str, runs: Path) -> None:
    flags = {"config": CONFIG, "dataset": f"shapenet_part_vox/{category}", "workdir": runs / category}
    flags |= zip(SETTINGS, BUDGETS[category], strict=True)
    flags |= {"code_channels": 48, "fillets": True} if category == "chair" else {"init": runs / "chair.keras"}
    if status := dc_tf(["train", *(f"--{name}={value}" for name, value in flags.items())]):
        sys.exit(status)
    shutil.copy(runs / category / "model.keras", runs / f"{category}.keras")
    seconds = json.loads((runs / category / "summary.json").read_bytes())["cpu_seconds"]
    print(f"{category}: {seconds / 60:.1f} CPU minutes", flush=True)


def score(category: str, models: Path, split: str) -> list[object]:
    model = part_model(models / f"{category}.keras")
    true = load_shapes(f"shapenet_part_vox/{category}").splits[split].labels
    codes, rng = model.decompose(true > 0), np.random.default_rng(0)
    mixes = model.compose(draws.gather(codes, draws.mixes(len(true), codes.shape[1], rng)))
    middles = model.blend(codes[:MIDPOINTS], codes[draws.partners(len(true), rng)[:MIDPOINTS]])
    figures = [
        metrics.mean_iou(model.segment(true > 0), true),
        metrics.mean_iou(model.compose(codes), true),
        *map(metrics.connected, (true, mixes, model.run(model.network.unmended, middles))),
    ]
    return [category, len(true), *(f"{values.mean():.3f}" for values in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("train", "score"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("categories", nargs="*")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    if args.job == "score":
        print("| Category | Shapes | Segmentation | Decoded mIoU | One piece: real | Mixes | Midpoints |")
        print("|---" * 7 + "|")
    for category in args.categories or sorted(CATEGORIES, key=lambda name: name != "chair"):
        if args.job == "train":
            train(category, args.folder)
        else:
            print("|", " | ".join(map(str, score(category, args.folder, args.split))), "|", flush=True)


if __name__ == "__main__":
    main()
