import gc
import os
import random

import numpy as np
import pytest
from PIL import Image

import dc_tf

# Tests trace and compile many graphs and run each a few times, so they favour a quick start.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
gc.set_threshold(50_000)

SLOWEST = ("tests/training/", "tests/test_docs", "tests/test_s", "tests/editor/", "tests/hierarchy/")


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that parallel processes end together."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOWEST))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Keras draws its layers' seeds from `random`, so a test's first weights are always the same."""
    random.seed(0)


@pytest.fixture
def unoptimised_graphs():
    """Runs graphs as they were traced. For tests whose networks others run as users do."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


@pytest.fixture
def unvalidated(monkeypatch):
    """Spares a run the graphs of validation and its pictures, which have their own tests."""
    from dc_tf.hierarchy.task import TreeTask
    from dc_tf.training.composite_task import CompositeTask

    for task in (CompositeTask, TreeTask):
        monkeypatch.setattr(task, "validate", lambda *_: {"score": 0.0})
        monkeypatch.setattr(task, "pictures", lambda *_: {})


@pytest.fixture
def coarse_pictures(monkeypatch):
    """Renders few pixels, and enlarges them."""
    from dc_tf.render import drawing

    def coarse(figure, size, camera, render=drawing.render):
        return np.array(Image.fromarray(render(figure, 48, camera)).resize((size, size)))

    monkeypatch.setattr(drawing, "render", coarse)


@pytest.fixture(scope="session")
def chair():
    """The bundled model, whose graphs are traced once for all tests."""
    return dc_tf.load("chair")


@pytest.fixture(scope="session")
def library(chair):
    """The editor's models and examples, with the chairs in fewer triangles."""
    from dc_tf.editor import library

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(library, "DEMO_FINENESS", 48)
        made = library.Library(chair)
        made.example("chair", "chair A")
    return made
