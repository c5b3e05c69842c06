import pytest

from tests.elf.programs import Workshop
from tests.support.daemon import Daemon


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """One daemon for all the tests of a file."""
    with Daemon(tmp_path_factory.mktemp("daemon") / "store") as running:
        yield running


@pytest.fixture
def shop(tmp_path, daemon):
    return Workshop(tmp_path, daemon)
