"""Config files and overrides."""

import dataclasses
import json

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from dc_tf.config import PRESETS, Config
from dc_tf.errors import InputError
from dc_tf.training import settings

CLEAN = 'preset = "paper"\ncycle_steps = 2000\nlearning_rate = 1.0\n'


def read(tmp_path, content):
    path = tmp_path / "run.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return settings.read(str(path), PRESETS)


@pytest.mark.parametrize("name", PRESETS)
def test_the_presets_are_valid_and_survive_their_record(name):
    preset = settings.read(name.upper(), PRESETS)
    settings.check(preset)
    assert settings.override(Config(), json.loads(json.dumps(dataclasses.asdict(preset)))) == PRESETS[name]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# A title\n\n  learning_rate=1  # Fast.\ncycle_steps = 2e3\npreset = 'Paper'",
        'Preset = "paper"\nnetworks = "Paper"\nCycle-Steps = 2_000\nLEARNING_RATE = 1.0\n',
    ],
)
def test_a_file_overrides_its_preset(tmp_path, content):
    assert read(tmp_path, content) == dataclasses.replace(PRESETS["paper"], cycle_steps=2000, learning_rate=1)


def test_a_file_that_names_no_preset_changes_the_fast_one(tmp_path):
    assert read(tmp_path, "seed = 3") == dataclasses.replace(PRESETS["fast"], seed=3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("cycle_step = 1", "no setting 'cycle_step'; did you mean cycle_steps"),
        ("[train]\nseed = 1", "no setting 'train'"),
        ("seed = 1\nSeed = 2", "seed is set twice"),
        ('preset = "slow"', "preset must be fast or paper"),
        ("seed = 1.5", "seed must be a whole number"),
        ("seed = true", "seed must be a whole number"),
        ("augment = 1", "augment must be true or false"),
        ('batch_size = "16"', "batch_size must be a whole number"),
        ("batch_size = 0", "batch_size must be from 1"),
        ("part_steps = -1", "part_steps must be from 0"),
        ("part_steps = 1e15", "part_steps must be from 0"),
        ("learning_rate = nan", "learning_rate must be from 1e-09 to 1"),
        ("learning_rate = 0", "learning_rate must be from"),
        ("width = 0", "width must be from 2"),
        ('networks = "slow"', "networks must be one of fast, paper"),
        ("decay_rate = 1.2", "decay_rate must be from 0.01 to 1"),
        ('precision = "float16"', "precision must be auto"),
        ("", "is empty"),
        ("schedule = cosine", "is not TOML"),
        ("seed = 1".encode("utf-16"), "is not UTF-8"),
        pytest.param("#" * 70000, "larger than", id="huge"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"run\.toml: .*{message}"):
        read(tmp_path, content)


def test_a_missing_file_lists_the_presets():
    with pytest.raises(InputError, match=r"fats: is neither a preset \(fast, paper"):
        settings.read("fats", PRESETS)


@hypothesis_settings(derandomize=True, deadline=None)
@given(
    st.sampled_from([field.name for field in dataclasses.fields(Config)]),
    st.one_of(st.integers(), st.floats(), st.booleans(), st.text(max_size=4), st.none(), st.lists(st.none())),
)
def test_any_override_is_valid_or_refused_by_name(name, value):
    try:
        config = settings.override(Config(), {name: value})
    except InputError as error:
        assert name in str(error) and "\n" not in str(error)
    else:
        settings.check(config)
        assert type(getattr(config, name)) is type(getattr(Config(), name))
