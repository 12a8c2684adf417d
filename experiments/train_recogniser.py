"""Trains the bundled recogniser. Its card, dc_tf/pretrained/shared/recogniser.md, has the command."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import real_shapes

from dc_tf.datasets.benchmark import V1
from dc_tf.datasets.clouds import published_clouds
from dc_tf.datasets.recognition import Example, training_pool

# The catalogue shows these facing as the benchmark's do. Its knives and guitars lie any way.
_ALIGNED = (None, "car", "chair", "lamp", "table")


def benchmark(source: Path, splits: tuple[str, ...]) -> Iterator[tuple[str, Example]]:
    """The shapes of some of the official splits, each with its split."""
    rng = np.random.default_rng(0)
    for split, name, points, parts in published_clouds(source, splits):
        yield split, Example.of(points.positions @ V1.rotation.T, name, rng, parts)


def real(furniture: Path, vases: Path) -> Iterator[tuple[str, Example]]:
    rng = np.random.default_rng(0)
    for shape in (*real_shapes.furniture(furniture), *real_shapes.meshes(vases, None)):
        if shape.split != "held_back" and shape.category in _ALIGNED:
            yield shape.split, Example.of_triangles(shape.upright().triangles, shape.category, rng)


def main() -> None:
    from dc_tf.training import loop
    from dc_tf.training.recognition_task import RecognitionConfig, RecognitionTask

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", type=Path, required=True, help="ShapeNet-part, with its split lists")
    parser.add_argument("--furniture", type=Path, required=True, help="sweethome3d-furniture, unzipped")
    parser.add_argument("--vases", type=Path, required=True, help="COSEG's vases")
    parser.add_argument("--workdir", type=Path, required=True)
    args, config = parser.parse_args(), RecognitionConfig()
    sources = list(benchmark(args.benchmark, ("train", "validation"))), list(real(args.furniture, args.vases))
    public, own = ([example for split, example in source if split == "train"] for source in sources)
    validation = [example for source in sources for split, example in source if split == "validation"]
    pool = training_pool(public, own, config.sketches, np.random.default_rng(config.seed))
    print(loop.train(RecognitionTask(config, pool, validation), config, args.workdir))


if __name__ == "__main__":
    main()
