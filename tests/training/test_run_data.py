"""A run owns its split, whatever becomes of the folder that it was trained on."""

import dataclasses
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from labelled_sources import bench, make_folder, write_groups
from toy_task import ToyConfig, ToyTask

from dc_tf.cli import sources, train
from dc_tf.cli.main import main
from dc_tf.datasets.generated import generated_shapes
from dc_tf.datasets.shapes import SPLITS, Split
from dc_tf.datasets.solids import Solids
from dc_tf.datasets.splitting import split_shapes
from dc_tf.datasets.unlabelled import load_solids
from dc_tf.errors import InputError
from dc_tf.evaluation import classifier, report
from dc_tf.models import loading
from dc_tf.training import run_data, runs


def test_evaluate_never_scores_a_training_shape(tmp_path, monkeypatch, capsys):
    def task(config, shapes, workdir):
        toy = ToyTask(config)
        toy.data_checksum = shapes.checksum
        return toy

    scored, model = [], SimpleNamespace(part_names=("seat", "back", "foot", "arm"), resolution=32)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(train, "_config", lambda *_: ToyConfig(first_steps=1, second_steps=0))
    monkeypatch.setattr(train, "_task", task)
    monkeypatch.setattr(loading, "load", lambda _: model)
    monkeypatch.setattr(classifier, "trained_classifier", lambda *_: None)
    monkeypatch.setattr(report, "evaluate", lambda _, data, *__: scored.append(data.splits["test"]))
    monkeypatch.setattr(report, "headline", str)

    folder = make_folder(tmp_path / "Benches", count=11)
    (folder / "broken.obj").write_text("v 1")
    assert main(["train", "--source=Benches", "--dataset=benches", "--data_dir=data", "--workdir=run"]) == 0
    out, err = capsys.readouterr()
    assert "Prepared part_folder/benches: 11 shapes" in out and "dc-tf train: skipped broken" in err
    assert "Training on " in err
    kept = run_data.kept_shapes(Path("run")).splits["test"]

    for path in list(folder.iterdir()):
        path.rename(path.with_stem(f"{path.stem}_renamed"))
    evaluate = ["evaluate", "--model=run", "--rename=leg=Foot"]
    shutil.copytree(
        "run", "old", ignore=shutil.ignore_patterns(runs.SHAPES)
    )  # As an earlier release left it.
    assert main([*evaluate, "--model=old"]) == 0 and scored.pop().shape_ids == kept.shape_ids
    assert main(evaluate) == 0 and main([*evaluate, "--source=Benches"]) == 0
    assert "in another split here" in capsys.readouterr().err
    assert scored[0].shape_ids == kept.shape_ids
    assert sorted(scored[1].shape_ids) == [f"{key}_renamed" for key in kept.shape_ids]
    assert np.array_equal(scored[0].labels, np.array([0, 2, 3, 1])[kept.labels])  # Back, leg and seat.

    assert (
        main([*evaluate, "--model=old"]) == 1 and "other shapes or another split" in capsys.readouterr().err
    )


@pytest.mark.parametrize("kind", [lambda shapes: shapes, Solids.of])
def test_near_copies_of_what_a_run_saw_leave_the_test_split(kind, tmp_path):
    shapes = generated_shapes((3, 1, 2))
    run_data.keep(tmp_path, kind(shapes))
    assert run_data.split_as_in_run(tmp_path, kind(shapes))[1] == 0
    seen, chosen, unseen = (split.labels[0].copy() for split in shapes.splits.values())
    seen[0, 0, 0] = 1
    test = Split(np.stack([seen, chosen, unseen]), ["seen", "chosen", "unseen"])
    data, moved = run_data.split_as_in_run(
        tmp_path, kind(dataclasses.replace(shapes, splits=shapes.splits | {"test": test}))
    )
    left = data.splits["test"]
    assert moved == 2 and (left.shape_ids if isinstance(left, Split) else [s.name for s in left]) == [
        "unseen"
    ]


def test_a_stored_tree_run_gets_the_split_that_it_had(tmp_path):
    for seed in range(12):
        write_groups(tmp_path, f"s{seed}", bench(seed))
    solids = load_solids("", source=tmp_path)
    by_name = {solid.name: solid for split in solids.splits.values() for solid in split}
    earlier = split_shapes(
        {name[:-4]: None for name in by_name}, {name[:-4]: name for name in by_name}, many=4
    )
    splits = {
        split: [by_name[name] for name in sorted(by_name) if earlier[name[:-4]] == split] for split in SPLITS
    }
    checksum = Solids("", splits).checksum
    assert load_solids("", source=tmp_path, checksum=checksum).checksum == checksum != solids.checksum


def test_damaged_shapes_are_named(tmp_path):
    np.savez(tmp_path / runs.SHAPES, header=json.dumps({}))
    with pytest.raises(InputError, match=r"shapes\.npz: is damaged"):
        run_data.kept_shapes(tmp_path)


def test_another_name_does_not_get_the_runs_folder_nor_another_folder_its_name(tmp_path):
    recorded = runs.Record({}, "", {"dataset": "mine", "data_dir": None, "source": "/mine"})

    def origin(dataset=None, source=None, **options):
        found = sources.origin_of(
            SimpleNamespace(dataset=dataset, source=source, data_dir=None), recorded, **options
        )
        return found["dataset"], found["source"]

    assert origin() == origin("mine") == ("mine", "/mine") and origin("lamp") == ("lamp", None)
    assert origin(source=tmp_path) == (None, str(tmp_path))
    assert origin(source=tmp_path, resumes=True) == ("mine", str(tmp_path))


def test_parts_are_merged_or_their_mismatch_explained():
    shapes = generated_shapes((2, 1, 1))
    merged = shapes.with_parts(("frame", "seat"), {"back": "frame", "leg": "frame", "arm": "frame"})
    labels = shapes.splits["train"].labels
    assert np.array_equal(merged.splits["train"].labels, np.where(labels == 2, 2, labels > 0))
    with pytest.raises(InputError, match="as in --rename leg=back"):
        shapes.with_parts(("back", "seat", "base", "arm"))
    with pytest.raises(InputError, match="has no part 'base'"):
        shapes.with_parts(shapes.part_names, {"base": "leg"})
