"""Preparing a data set from whatever the user points at, without risk to the one it replaces."""

import contextlib
import importlib.util
import io
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import tensorflow_datasets as tfds

from dc_tf import outputs
from dc_tf.categories import CATEGORIES
from dc_tf.datasets import armchair, benchmark_layouts, catalogue
from dc_tf.datasets.builder import RESOLUTIONS, GridBuilder, GridConfig, grid_config
from dc_tf.datasets.own_category import origin_of
from dc_tf.datasets.part_folder import PartFolder
from dc_tf.datasets.plans import FolderOptions
from dc_tf.datasets.shapenet_part_vox import ShapenetPartVox
from dc_tf.datasets.summary import Summary, summarise
from dc_tf.errors import InputError
from dc_tf.io import archives
from dc_tf.outputs import PathLike

_Maker = Callable[..., GridBuilder]  # It still needs `data_dir`.


def prepare(
    source: PathLike | None = None,
    category: str | None = None,
    resolution: int = 32,
    data_dir: PathLike | None = None,
    *,
    shapenet: PathLike | None = None,
    options: FolderOptions | None = None,
    beam_flags: Sequence[str] | None = None,
    report: Callable[[Summary], None] = lambda _: None,
) -> list[Summary]:
    """Prepares from the source as it is now. Earlier data of that name stays until the new is whole.

    Args:
      source: the armchairs' folder, the benchmark's zip or folder, or a folder or archive of labelled shapes.
        Without one, ShapeNet-part comes from TFDS's manual folder, or the armchairs from a download.
      category: the default is the armchairs, every category that the benchmark has, or the folder's name.
      resolution: 32 or 64.
      data_dir: TFDS's data folder.
      shapenet: for the benchmark, a folder of ShapeNet's binvox files or meshes.
      options: for a folder of labelled shapes.
      beam_flags: run on Apache Beam, with these pipeline options. An empty list is its local runner.
      report: called as each data set is finished.
    """
    if resolution not in RESOLUTIONS:
        raise InputError(f"the resolution must be 32 or 64, not {resolution}")
    if beam_flags is not None and importlib.util.find_spec("apache_beam") is None:
        raise InputError('Apache Beam is not installed; in the checkout, run: pip install ".[beam]"')
    path = None if source is None else Path(source).expanduser()
    root = outputs.check_folder(catalogue.data_folder(data_dir))
    category = None if category is None else catalogue.category_name(category)
    options = options or FolderOptions()
    if path is not None and not is_public(path):
        if shapenet is not None:
            raise InputError(f"{path}: not the ShapeNet-part benchmark, which --shapenet is for")
        makers: list[_Maker] = [
            partial(PartFolder, config=own_config(path, category, resolution, root), options=options)
        ]
    elif options != FolderOptions():
        raise InputError(
            "--parts, --up, --front, --noturn and --labels are for your own shapes, not for ShapeNet-part"
        )
    else:
        makers = _public_makers(path, category, resolution, shapenet)
    summaries = []
    for make in makers:
        summaries.append(_build(partial(make, source=path, beam_flags=beam_flags), root))
        report(summaries[-1])
    return summaries


def is_public(source: Path) -> bool:
    """Whether a source is ShapeNet-part in one of its forms, and not the user's own shapes."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    return armchair.holds_armchairs(source) or benchmark_layouts.holds_benchmark(source)


def own_config(
    source: Path, category: str | None, resolution: int, data_dir: PathLike | None, flag: str = "--category"
) -> GridConfig:
    """The config of a user's folder. Unless `flag` gave a category, it takes the folder's name."""
    name = category or catalogue.category_name(archives.bare_name(source.resolve()), flag)
    if name == "armchair" or name.endswith("_64"):
        raise InputError(f"the name {name!r} would be mistaken for another's; pass another {flag}")
    config, origin = grid_config(name, resolution), origin_of(source)
    if category is None and catalogue.own_metadata(config.name, data_dir).get("origin", origin) != origin:
        raise InputError(
            f"{source}: the data set {config.name} came from another folder; "
            f"pass a new {flag}, or {flag} {name} to replace it"
        )
    return config


def _public_makers(
    source: Path | None, category: str | None, resolution: int, shapenet: PathLike | None
) -> list[_Maker]:
    if armchair.holds_armchairs(source) if source else category in (None, "armchair"):
        if category not in (None, "armchair") or resolution != armchair.RESOLUTION or shapenet is not None:
            raise InputError(
                "the armchairs are ready-made 32³ grids; for anything else, use the full benchmark"
            )
        return [ShapenetPartVox]
    if category not in (None, *CATEGORIES):
        raise InputError(
            f"the ShapeNet-part benchmark has no category {category!r}, only {', '.join(CATEGORIES)}; "
            "for your own, pass its folder as --source"
        )
    names = benchmark_layouts.categories_in(source) if source and not category else [category]
    if not names:
        raise InputError(f"{source}: has the benchmark's split lists, but no category's folder")
    return [
        partial(ShapenetPartVox, config=grid_config(str(name), resolution).name, shapenet=shapenet)
        for name in names
    ]


def _build(make: _Maker, root: Path) -> Summary:
    """Prepares in a hidden folder, reads the result back, and only then moves it into place."""
    root.mkdir(parents=True, exist_ok=True)
    with outputs.scratch(root) as staging, _quiet_tfds():
        builder = make(data_dir=staging)
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_dir=root / "downloads", download_config=config)
        target = root / builder.info.full_name
        summary = summarise(builder, target)
        target.parent.mkdir(parents=True, exist_ok=True)
        default_config = Path(staging, builder.name, ".config")  # By which TFDS loads it without our code.
        if default_config.exists():
            shutil.copytree(default_config, root / builder.name / ".config", dirs_exist_ok=True)
        flushed = Path(staging, target.name)
        with outputs.new_folder(flushed) as draft:  # The new data is on the disk before the old goes.
            for file in Path(builder.data_dir).iterdir():
                file.rename(draft / file.name)
        _replace(target, flushed, Path(staging, "old"))
    return summary


def _replace(target: Path, new: Path, aside: Path) -> None:
    try:
        if target.exists():
            target.rename(aside)
        new.rename(target)
    except BaseException:
        if aside.exists() and not target.exists():
            aside.rename(target)
        raise


@contextlib.contextmanager
def _quiet_tfds() -> Iterator[None]:
    """TFDS prints the hidden folder's name, and a progress bar for each of its steps."""
    with contextlib.redirect_stdout(io.StringIO()):
        tfds.disable_progress_bar()
        try:
            yield
        finally:
            tfds.enable_progress_bar()
