import pytest

from tests.apk.apks import build_library
from tests.support.api import Api
from tests.support.daemon import Daemon


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """One daemon for all the tests of a file: each library has an ID of its own."""
    with Daemon(tmp_path_factory.mktemp("daemon") / "store") as running:
        yield running


@pytest.fixture(scope="module")
def api(daemon):
    return Api(daemon)


@pytest.fixture
def library(tmp_path):
    return build_library(tmp_path)
