"""The TFDS data set `shapenet_part_vox`."""

from pathlib import Path

import tensorflow_datasets as tfds

from dc_tf.datasets import armchair
from dc_tf.datasets.builder import GridBuilder, grid_config
from dc_tf.datasets.plans import Plan


class ShapenetPartVox(GridBuilder):
    """ShapeNet-part as labelled grids, in the official splits."""

    BUILDER_CONFIGS = (grid_config("armchair"),)

    def _plan(self, dl_manager: tfds.download.DownloadManager, scratch: Path) -> Plan:
        return armchair.plan(armchair.files_in(self._source), scratch)
