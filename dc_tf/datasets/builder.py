"""The TFDS builder that every source of labelled grids shares."""

import abc
import dataclasses
import functools
import hashlib
import itertools
import json
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from dc_tf.datasets.plans import Job, Plan, each
from dc_tf.errors import InputError
from dc_tf.io.archives import UNPACKED
from dc_tf.outputs import PathLike

Example = tuple[str, dict[str, Any]]
RESOLUTIONS = (32, 64)
# Beam's default runner downloads a program and runs it. This one is in Python.
_LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"

# TFDS warns of its own use of a deprecated property, and of every config that is made as needed.
_NOISE = ("`FeatureConnector.dtype` is deprecated", "Using custom data configuration")
logging.getLogger("absl").addFilter(lambda record: not str(record.msg).startswith(_NOISE))


@dataclasses.dataclass(eq=False)
class GridConfig(tfds.core.BuilderConfig):
    """One category at one resolution."""

    category: str = ""
    resolution: int = 32


def grid_config(category: str, resolution: int = 32) -> GridConfig:
    """The config is named `CATEGORY` at 32³ and `CATEGORY_64` at 64³."""
    name = category if resolution == 32 else f"{category}_{resolution}"
    return GridConfig(name=name, category=category, resolution=resolution)


class GridBuilder(tfds.core.GeneratorBasedBuilder):
    """Runs the jobs of a Plan, here or on Apache Beam, and writes them with stock features alone.

    Args:
      source: where the shapes are. Each subclass says what it takes.
      beam_flags: run on Apache Beam with these pipeline options, which may be none. A download config
        with Beam options or a runner does that too.
    """

    VERSION = tfds.core.Version("1.0.0")
    DESCRIPTION = ""

    def __init__(
        self, *, source: PathLike | None = None, beam_flags: Sequence[str] | None = None, **kwargs: Any
    ) -> None:
        self._source = None if source is None else Path(source).expanduser().absolute()
        self._beam_flags = beam_flags
        super().__init__(**kwargs)

    @abc.abstractmethod
    def _plan(self, dl_manager: tfds.download.DownloadManager, scratch: Path) -> Plan:
        """Finds the shapes. `scratch` lasts until their jobs have run."""

    def _info(self) -> tfds.core.DatasetInfo:
        shape = (self.builder_config.resolution,) * 3
        grid = {"shape": shape, "encoding": tfds.features.Encoding.ZLIB}  # Otherwise stored as int64.
        features = {
            "voxels": tfds.features.Tensor(dtype=np.bool_, doc="Occupancy, as [X, Y, Z].", **grid),
            "labels": tfds.features.Tensor(dtype=np.uint8, doc="0 is empty; parts count from 1.", **grid),
            "shape_id": tfds.features.Text(),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.DESCRIPTION,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("voxels", "labels"),
            metadata=tfds.core.MetadataDict(),
        )

    def _download_and_prepare(
        self, dl_manager: tfds.download.DownloadManager, download_config: tfds.download.DownloadConfig
    ) -> None:
        if self._beam_flags is not None:
            download_config = _with_beam(download_config, self._beam_flags)
        self._beam = download_config.beam_options is not None or download_config.beam_runner is not None
        self._manual_dir = Path(download_config.manual_dir or Path(dl_manager.download_dir, "manual"))
        with tempfile.TemporaryDirectory(prefix="scratch", dir=self.data_dir) as scratch:
            self._skip_notes = Path(scratch, "skipped")
            self._skip_notes.mkdir()
            self._planned = plan = self._plan(dl_manager, Path(scratch))
            super()._download_and_prepare(dl_manager, download_config)
            self.info.metadata.update(
                category=plan.category,
                part_names=list(plan.part_names),
                skipped=self._skipped(),
                **plan.notes,
            )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        # TFDS cannot write an empty split, so each must show one good shape first.
        splits = {
            split: self._generate_examples(jobs)
            for split, jobs in self._planned.jobs.items()
            if any(make_examples(item, self._skip_notes) for item in jobs.items())
        }
        if not splits:
            causes = "; ".join(f"{key}: {reason}" for key, reason in list(self._skipped().items())[:2])
            raise InputError(f"{self._source or self.builder_config.name}: no usable shape ({causes})")
        return splits

    def _generate_examples(self, jobs: dict[str, Job]) -> Iterator[Example] | Any:
        if self._beam:
            beam = tfds.core.lazy_imports.apache_beam
            return beam.Create(list(jobs.items())) | beam.FlatMap(make_examples, self._skip_notes)
        make = functools.partial(make_examples, skip_notes=self._skip_notes)
        return itertools.chain.from_iterable(each(make, jobs.items(), "Preparing"))

    def _skipped(self) -> dict[str, str]:
        notes = [json.loads(path.read_bytes()) for path in self._skip_notes.iterdir()]
        unpacked = f"{self._skip_notes.parent / UNPACKED}{os.sep}"  # A reason names the archive instead.
        reasons = sorted([*self._planned.skipped.items(), *map(tuple, notes)])
        return {shape_id: reason.replace(unpacked, "") for shape_id, reason in reasons}


def _with_beam(config: tfds.download.DownloadConfig, flags: Sequence[str]) -> tfds.download.DownloadConfig:
    from apache_beam import runners
    from apache_beam.options import pipeline_options

    options = pipeline_options.PipelineOptions(list(flags))
    name = options.view_as(pipeline_options.StandardOptions).runner
    try:
        runner = runners.create_runner(name or _LOCAL_RUNNER)
    except (ValueError, ImportError) as error:
        raise InputError(f"Apache Beam has no runner {name!r} installed") from error
    return config.replace(beam_options=options, beam_runner=runner)


def make_examples(item: tuple[str, Job], skip_notes: Path) -> list[Example]:
    """One shape's example, or none and a note of why: a file, because Beam's workers share no memory."""
    shape_id, job = item
    try:
        labels = job()
    except (InputError, OSError) as error:
        note = skip_notes / hashlib.sha256(shape_id.encode()).hexdigest()
        note.write_text(json.dumps([shape_id, str(error)]))
        return []
    return [(shape_id, {"voxels": labels > 0, "labels": labels, "shape_id": shape_id})]
