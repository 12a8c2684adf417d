import pytest

import dc_tf


@pytest.fixture(scope="session")
def chair():
    """The bundled model, whose graphs are traced once for all tests."""
    return dc_tf.load("chair")
