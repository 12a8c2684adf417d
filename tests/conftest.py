import pytest

import dc_tf


@pytest.fixture(scope="session")
def chair():
    """The bundled model, whose graphs are traced once for all tests."""
    return dc_tf.load("chair")


@pytest.fixture(scope="session")
def library(chair):
    """What the editor starts with, in fewer triangles."""
    from dc_tf.editor import library

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(library, "DEMO_FINENESS", 56)
        return library.Library(chair)
