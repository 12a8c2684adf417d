"""What benchmark.py times. It runs `python benchmark_workloads.py FUNCTION ARGUMENT...` and reads the JSON.

Every input is a generated chair, so nothing is downloaded.
"""

import dataclasses
import functools
import json
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from benchmark import Figures, peak_bytes
from benchmark_baseline import network, training_step

import dc_tf
from dc_tf import hardware, parallel
from dc_tf.config import PRESETS
from dc_tf.geometry.chairs import PART_NAMES, chairs
from dc_tf.hierarchy.config import TREE_PRESETS
from dc_tf.parts.network import DecomposerComposer
from dc_tf.training.settings import Settings
from dc_tf.training.task import Task

BATCH = 32
LEAST_SECONDS, LEAST_CALLS = 3.0, 3


def timed(call: Callable[[], object], count: float = 1, least_seconds: float = LEAST_SECONDS) -> Figures:
    """The median time of a call that handles `count` things. The first call, which traces, is left out."""
    call()
    walls: list[float] = []
    cpu = time.process_time()
    while len(walls) < LEAST_CALLS or sum(walls) < least_seconds:
        began = time.perf_counter()
        call()
        walls.append(time.perf_counter() - began)
    seconds = statistics.median(walls)
    return {
        "seconds": seconds,
        "milliseconds": 1000 * seconds,
        "per_second": count / seconds,
        "cpu_seconds": (time.process_time() - cpu) / len(walls),
        "calls": len(walls),
    }


def matrix_product() -> Figures:
    def rate(dtype: str) -> Figures:
        matrix = tf.random.normal((2048, 2048), dtype=dtype)
        return timed(lambda: tf.matmul(matrix, matrix)[0, 0].numpy(), 2 * 2048**3 / 1e9, least_seconds=1)

    dtype, single = hardware.precision().removeprefix("mixed_"), rate("float32")
    return single | {"float32": single["per_second"], "chosen": rate(dtype)["per_second"], "dtype": dtype}


def baseline(stage: str) -> Figures:
    labels = chairs(BATCH, seed=0)
    if stage == "inference":
        model = network()
        reconstruct = tf.function(lambda grids: model.compose(model.decompose(grids)), autograph=False)
        return timed(lambda: reconstruct((labels > 0).astype("float32")).numpy(), BATCH)
    step = training_step(stage)
    return timed(lambda: step(labels).numpy(), BATCH)


def training(preset: str, stage_name: str, resolution: int) -> Figures:
    """The training loop's own step, fed by its own pipeline of augmented batches."""
    from dc_tf.datasets.generated import generated_shapes
    from dc_tf.training.composite_task import CompositeTask

    config = dataclasses.replace(PRESETS[preset], batch_size=BATCH, generated_share=0.0, cycle_steps=400)
    task = CompositeTask(config, generated_shapes(counts=(32, 4, 4), resolution=resolution))
    return _timed_stage(task, config, stage_name)


def tree_training(preset: str, stage_name: str) -> Figures:
    """As `training`. The fast preset's views are already rendered, as they are in most of its steps."""
    from dc_tf.datasets.generated import generated_shapes
    from dc_tf.datasets.solids import Solids
    from dc_tf.hierarchy.task import TreeTask

    config = TREE_PRESETS[preset]
    config = dataclasses.replace(config, batch_size=BATCH, generated_share=0.0, views=min(config.views, 96))
    return _timed_stage(TreeTask(config, Solids.of(generated_shapes(counts=(32, 4, 4)))), config, stage_name)


def tree_baseline() -> Figures:
    from benchmark_tree_baseline import CONFIG, training_step

    from dc_tf.datasets.solids import Solid

    rng, step = np.random.default_rng(0), training_step()
    images = rng.integers(256, size=(BATCH, CONFIG.image_size, CONFIG.image_size, 3), dtype="uint8")
    samples = [Solid("chair", grid).samples(CONFIG.points, rng) for grid in chairs(BATCH, seed=0)]
    arrays = [images, *map(np.stack, zip(*samples, strict=True))]
    return timed(lambda: step(*arrays).numpy(), BATCH)


def abstract(source: str) -> Figures:
    """From "image", "grid" or a file to a GLB file's bytes, with the model loaded and its graphs traced."""
    from dc_tf.render import drawing

    model, grid = dc_tf.load("object-tree"), chairs(1, seed=0, arms=True)[0] > 0
    if source == "image":
        image = drawing.png_bytes(drawing.picture(grid, 512))
        return timed(lambda: model.from_image(image).glb())
    return timed(lambda: model.from_shape(grid if source == "grid" else source).glb())


def _timed_stage(task: Task, config: Settings, stage_name: str) -> Figures:
    from dc_tf.training import stages
    from dc_tf.training.step import TrainingStep

    index = [stage.name for stage in task.stages].index(stage_name)
    with hardware.precision_scope():
        step = TrainingStep(task.network(), task.stages[index], config, tf.distribute.get_strategy())
    rates, batches = stages.learning_rates(config, task.stages, index), stages.batches(task, config, index)
    waits: list[float] = []

    def train() -> None:
        began, done = time.perf_counter(), len(waits)
        batch = next(batches)
        waits.append(time.perf_counter() - began)
        if not np.isfinite(step(batch, rates[done], done)["loss"]):
            raise FloatingPointError(f"the loss is not finite at step {done}")

    figures = timed(train, BATCH, least_seconds=5)
    batches.close()
    # The early steps use batches that were made while the step was being traced.
    return figures | {"wait_share": statistics.mean(waits[len(waits) // 2 :]) / figures["seconds"]}


def _reconstruct(model: dc_tf.PartModel, grids: np.ndarray) -> np.ndarray:
    return model.compose(model.decompose(grids))


def inference(batch: int) -> Figures:
    grids, began = chairs(batch, seed=0) > 0, time.perf_counter()
    call = functools.partial(_reconstruct, dc_tf.load("chair"), grids)
    call()
    return {"start_seconds": time.perf_counter() - began} | timed(call, batch)


def untrained_inference(resolution: int) -> Figures:
    with hardware.precision_scope():
        model = dc_tf.PartModel(DecomposerComposer(PART_NAMES, resolution=resolution))
    return timed(functools.partial(_reconstruct, model, chairs(BATCH, 0, resolution) > 0), BATCH)


def mixes() -> Figures:
    """Each of a shape's parts comes from another chair."""
    model = dc_tf.load("chair")
    codes = model.decompose(chairs(BATCH, seed=0) > 0)
    mixed = np.stack([np.roll(codes[:, part], part, axis=0) for part in range(codes.shape[1])], axis=1)
    return timed(functools.partial(model.compose, mixed), BATCH)


def served(version: str, threads: int = 0) -> Figures:
    """`threads` share each operation. 0 leaves them to TensorFlow."""
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    model, voxels = tf.saved_model.load(version), tf.constant(chairs(BATCH, seed=0))
    return timed(lambda: model.signatures["serving_default"](voxels=voxels)["labels"].numpy(), BATCH)


def many_shapes(count: int) -> Figures:
    """Streams shapes through in batches of changing size."""
    model, grids, rng = dc_tf.load("chair"), chairs(200, seed=0) > 0, np.random.default_rng(0)
    _reconstruct(model, grids)
    done, early_peak, began, cpu = 0, 0, time.perf_counter(), time.process_time()
    while done < count:
        done += len(_reconstruct(model, grids[: min(int(rng.integers(1, 201)), count - done)]))
        if done >= 1000 and not early_peak:
            early_peak = peak_bytes()
    return {
        "per_second": count / (time.perf_counter() - began),
        "cpu_seconds": time.process_time() - cpu,
        "growth_mb": (peak_bytes() - early_peak) / 1e6,
    }


def write_meshes(triangles: int) -> Figures:
    """Writes two smooth chairs, aN.obj and bN.obj, with N triangles each to within a few per cent."""
    import trimesh
    from scipy import ndimage
    from skimage.measure import marching_cubes

    def surface(grid: np.ndarray, zoom: float) -> tuple[np.ndarray, np.ndarray]:
        field = ndimage.zoom(np.pad(grid, 2).astype("float32"), zoom, order=1)
        return marching_cubes(field, 0.45, gradient_direction="ascent")[:2]

    for name, grid in zip("ab", chairs(2, seed=0, arms=True) > 0, strict=True):
        growth = triangles / len(surface(grid, 2)[1])
        halvings = max(0, int(np.log2(growth) // 2))
        vertices, faces = surface(grid, 2 * np.sqrt(growth / 4**halvings))
        for _ in range(halvings):
            vertices, faces = trimesh.remesh.subdivide(vertices, faces)
        trimesh.Trimesh(vertices, faces, process=False).export(f"{name}{triangles}.obj")
    return {}


def mesh_swap(triangles: int) -> Figures:
    """From two OBJ files to a GLB file, with the model loaded and its graphs traced."""

    def swap_legs(*sources: object) -> None:
        shape, donor = parallel.side_by_side(functools.partial(dc_tf.take_apart, model), sources)
        dc_tf.swap(shape, donor, "leg").save("swapped.glb")

    model = dc_tf.load("chair")
    swap_legs(*chairs(2, seed=0, arms=True) > 0)
    began, cpu = time.perf_counter(), time.process_time()
    swap_legs(f"a{triangles}.obj", f"b{triangles}.obj")
    return {"seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - cpu}


def editor_edits() -> Figures:
    """The median milliseconds of each kind of edit on the example chairs, on the server."""
    from benchmark_editor import edits

    times = {kind: np.array(some) for kind, some in edits().items()}
    wall, cpu = np.max([np.median(some, axis=0) for some in times.values()], axis=0).tolist()
    return {kind: 1000 * float(np.median(some[:, 0])) for kind, some in times.items()} | {
        "seconds": wall,
        "cpu_seconds": cpu,
        "cpu_milliseconds": {
            kind: sorted(round(1000 * t) for t in some[:, 1]) for kind, some in times.items()
        },
    }


def editor_clicks() -> Figures:
    from benchmark_editor import clicks

    return clicks(drawn=False)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*(int(w) if w.isdigit() else w for w in sys.argv[2:]))))
