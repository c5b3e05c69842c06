import pytest

from tests.android.release import Release
from tests.e2e.conftest import daemon  # noqa: F401
from tests.support.api import Api


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def api(daemon):  # noqa: F811
    return Api(daemon)
