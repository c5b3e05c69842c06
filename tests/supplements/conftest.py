import pytest

from tests.elf.programs import Workshop
from tests.support.daemon import Daemon


@pytest.fixture
def shop(tmp_path, tmp_path_factory):
    """Each test has a store of its own, since a supplement serves every build that needs it."""
    with Daemon(tmp_path_factory.mktemp("daemon") / "store") as daemon:
        yield Workshop(tmp_path, daemon)
