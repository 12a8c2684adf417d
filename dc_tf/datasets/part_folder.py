"""The TFDS data set `part_folder`: a category of the user's own, from a folder of labelled shapes."""

from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from dc_tf.datasets.builder import GridBuilder
from dc_tf.datasets.plans import FolderOptions, Plan
from dc_tf.errors import InputError


class PartFolder(GridBuilder):
    """Its configs are made as needed, by `grid_config`. Once prepared, `part_folder/NAME` loads by name."""

    DESCRIPTION = "Labelled voxel grids, made by dc_tf from a folder of shapes."

    def __init__(self, *, options: FolderOptions | None = None, **kwargs: Any) -> None:
        self._options = options or FolderOptions()
        super().__init__(**kwargs)

    def _plan(self, dl_manager: tfds.download.DownloadManager, scratch: Path) -> Plan:
        from dc_tf.datasets import own_category

        if self._source is None:
            raise InputError("part_folder needs a source: run dc-tf prepare --source FOLDER")
        config = self.builder_config
        return own_category.plan(self._source, config.category, config.resolution, self._options, scratch)
