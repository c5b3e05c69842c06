from contextlib import ExitStack

import pytest

from tests.cli.conftest import app, large, pie  # noqa: F401
from tests.replicas.fleet import Fleet
from tests.support.minio import ABSENT, PROGRAM, Minio


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not PROGRAM:
        pytest.skip(ABSENT)
    with Minio(tmp_path_factory.mktemp("minio")) as running:
        yield running


@pytest.fixture
def fleet(minio, tmp_path):
    with ExitStack() as stack:
        yield Fleet(minio, tmp_path, stack)
