"""Tells people how a run is going: a progress bar with the time left, and TensorBoard's logs."""

import io
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tqdm
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from dc_tf.config import Stage

LOG_EVERY = 10  # Steps. Their mean is logged.
SECONDS_BETWEEN_LINES = 30  # Where the bar cannot be redrawn in place.
_BAR = "{desc} |{bar}| {n}/{total}, {remaining} left, {rate_fmt}{postfix}"


class Reporter:
    """Reports on one stage, from step `start`. TensorBoard's steps count on through all stages.

    It writes the event file itself, with no thread or queue, so that a full disk is an ordinary OSError.
    """

    def __init__(self, folder: Path, stages: Sequence[Stage], index: int, start: int) -> None:
        self._stage = stages[index]
        self._earlier = sum(stage.steps for stage in stages[:index])
        self._recent: list[Mapping[str, float]] = []
        folder.mkdir(exist_ok=True)
        self._file = (folder / f"events.out.tfevents.{time.time_ns()}").open("wb", buffering=0)
        self._write(Event(file_version="brain.Event:2"))

        self._in_place = sys.stderr.isatty()
        self._bar = tqdm.tqdm(
            desc=f"{self._stage.name} ({index + 1}/{len(stages)})",
            total=self._stage.steps,
            initial=start,
            unit="step",
            file=sys.stderr if self._in_place else io.StringIO(),
            mininterval=0.2 if self._in_place else SECONDS_BETWEEN_LINES,
            smoothing=0.05 if self._in_place else 0.5,
            dynamic_ncols=self._in_place,
            miniters=1,
            bar_format=_BAR if self._in_place else _BAR.replace("|{bar}| ", ""),
        )

    def trained(self, step: int, figures: Mapping[str, float]) -> None:
        """`step` steps of the stage are now done, the last with these figures."""
        if step == self._bar.initial + 1:
            self._bar.unpause()  # The first step traces the graph, and says nothing about the time left.
        self._recent.append(figures)
        if step % LOG_EVERY == 0 or step == self._stage.steps:
            means = {name: float(np.mean([past[name] for past in self._recent])) for name in figures}
            self._log(step, _scalars(self._stage.name, means))
            self._bar.set_postfix_str(f"loss {means['loss']:.4g}", refresh=False)
            self._recent.clear()
        if self._bar.update() and not self._in_place:
            print(self._bar, file=sys.stderr)

    def validated(self, step: int, figures: Mapping[str, float], pictures: Mapping[str, np.ndarray]) -> None:
        self._log(step, _scalars("validation", figures) + [_picture(*named) for named in pictures.items()])
        listed = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
        tqdm.tqdm.write(f"{self._stage.name} step {step}, validation: {listed}", file=sys.stderr)

    def close(self) -> None:
        self._bar.close()
        self._file.close()

    def _log(self, step: int, values: list[Summary.Value]) -> None:
        self._write(Event(step=self._earlier + step, summary=Summary(value=values)))

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        RecordWriter(self._file).write(event.SerializeToString())


def _scalars(group: str, figures: Mapping[str, float]) -> list[Summary.Value]:
    return [Summary.Value(tag=f"{group}/{name}", simple_value=value) for name, value in figures.items()]


def _picture(name: str, pixels: np.ndarray) -> Summary.Value:
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG")
    height, width = pixels.shape[:2]
    image = Summary.Image(height=height, width=width, encoded_image_string=png.getvalue())
    return Summary.Value(tag=name, image=image)
