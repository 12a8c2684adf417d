"""The TFDS data set `shapenet_part_vox`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.core.download.download_manager import NonMatchingChecksumError

from dc_tf.categories import CATEGORIES
from dc_tf.datasets import armchair
from dc_tf.datasets.builder import RESOLUTIONS, GridBuilder, grid_config
from dc_tf.datasets.official_splits import LIST_NAMES
from dc_tf.datasets.plans import Plan
from dc_tf.errors import InputError
from dc_tf.outputs import PathLike

_BENCHMARK = "shapenetcore_partanno_segmentation_benchmark_v0"


class ShapenetPartVox(GridBuilder):
    """ShapeNet-part as labelled grids, in the official splits.

    Args:
      source: for `armchair`, the folder of its four files; otherwise the benchmark's zip or folder.
        The default is TFDS's manual folder. The armchairs are downloaded if they are not there.
      shapenet: a folder of ShapeNet's binvox files or meshes, for the occupancy of the benchmark's shapes.
    """

    BUILDER_CONFIGS = (
        grid_config("armchair"),
        *(grid_config(category, resolution) for category in CATEGORIES for resolution in RESOLUTIONS),
    )
    DESCRIPTION = (
        "ShapeNet-part (Yi et al. 2016) as labelled voxel grids, with +Y up and +Z to the front. "
        "The armchair grids are those of Wang et al. 2018. "
        "ShapeNet's terms apply: non-commercial research and education."
    )

    def __init__(self, *, shapenet: PathLike | None = None, **kwargs: Any) -> None:
        self._shapenet = None if shapenet is None else Path(shapenet).expanduser().absolute()
        super().__init__(**kwargs)

    @property
    def url_infos(self) -> dict[str, Any]:
        """The sizes and checksums that TFDS holds each download to."""
        return {
            file.url: tfds.download.checksums.UrlInfo(tfds.core.utils.Size(file.size), file.sha256, name)
            for name, file in armchair.DOWNLOADS.items()
        }

    def _plan(self, dl_manager: tfds.download.DownloadManager, scratch: Path) -> Plan:
        config = self.builder_config
        if config.category == "armchair":
            return armchair.plan(self._armchair_files(dl_manager), scratch)
        from dc_tf.datasets import benchmark  # It imports trimesh, which loading prepared data does not need.

        source = self._source or next(iter(sorted(self._manual_dir.glob(f"{_BENCHMARK}*"))), None)
        if source is None:
            raise InputError(
                f"the ShapeNet-part benchmark is a manual download: pass {_BENCHMARK}_normal.zip "
                f"as --source, or put it in {self._manual_dir}"
            )
        lists = partial(self._split_lists, dl_manager)
        return benchmark.plan(source, config.category, config.resolution, self._shapenet, scratch, lists)

    def _armchair_files(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Path]:
        if self._source or armchair.holds_armchairs(self._manual_dir):
            return armchair.files_in(self._source or self._manual_dir)
        advice = f"put the armchairs' four files in {self._manual_dir}, or pass their folder as --source"
        return _downloaded(dl_manager, armchair.DOWNLOADS, advice)

    def _split_lists(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Path]:
        """Any other split would test the bundled models on shapes that trained them."""
        files = {name: self._manual_dir / name for name in LIST_NAMES.values()}
        if all(map(Path.is_file, files.values())):
            return files
        advice = f"the source has no split lists, so put the three official ones in {self._manual_dir}"
        return _downloaded(dl_manager, files, advice)


def _downloaded(
    dl_manager: tfds.download.DownloadManager, names: Iterable[str], advice: str
) -> dict[str, Path]:
    files = {}
    for name in names:
        url = armchair.DOWNLOADS[name].url
        try:
            files[name] = Path(dl_manager.download(url))
        except (OSError, tfds.download.DownloadError, NonMatchingChecksumError) as error:
            wrong = isinstance(error, NonMatchingChecksumError)
            cause = "has the wrong checksum" if wrong else "could not be downloaded"
            raise InputError(f"{url}: {cause}; {advice}") from error
    return files
