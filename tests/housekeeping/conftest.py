import pytest

from tests.cli.conftest import app, large  # noqa: F401
from tests.housekeeping.stores import Builds, Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(scope="session")
def builds(app):  # noqa: F811
    return Builds(app)
