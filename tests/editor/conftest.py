import pytest

from dc_tf.editing import photographs
from dc_tf.editor import app
from dc_tf.errors import InputError


@pytest.fixture(autouse=True)
def one_guess(monkeypatch):
    """A page's server would work ahead for as long as its test runs."""
    monkeypatch.setattr(app, "MOST_FORESEEN", 1)


@pytest.fixture(scope="module", autouse=True)
def no_backbone():
    """Photographs need a download, which tests never make."""

    def refuse(*_, **__):
        raise InputError("the backbone: cannot be downloaded")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(photographs, "open_photograph", refuse)
        yield
