import pytest

import dc_tf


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
