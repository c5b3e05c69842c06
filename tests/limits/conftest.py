from contextlib import ExitStack

import pytest

from tests.cli.conftest import app, pie  # noqa: F401
from tests.limits.capped import Capped
from tests.server.conftest import fails, libc  # noqa: F401


@pytest.fixture
def keep():
    """Enters a context for the rest of the test."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start(tmp_path, keep):
    return lambda *flags: keep(Capped(tmp_path / "store", *flags))


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, app):  # noqa: F811
    """It has the default limits, and `app`."""
    with Capped(tmp_path_factory.mktemp("store")) as running:
        running.upload(app.path)
        yield running
