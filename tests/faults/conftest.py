import pytest

from tests.cli.conftest import app, large  # noqa: F401
from tests.e2e.conftest import daemon  # noqa: F401
from tests.housekeeping.stores import Builds, Store


@pytest.fixture
def store(daemon):  # noqa: F811
    """The files of `daemon`."""
    return Store(daemon.store)


@pytest.fixture(scope="session")
def builds(app):  # noqa: F811
    return Builds(app)
