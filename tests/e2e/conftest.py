import pytest

from tests.support.daemon import Daemon


@pytest.fixture
def daemon(tmp_path):
    """A daemon with an empty store."""
    with Daemon(tmp_path / "store") as running:
        yield running
