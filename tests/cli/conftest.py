import random

import pytest

from tests.cli.subject import LEAF, Program
from tests.e2e.conftest import daemon  # noqa: F401


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    """Not position-independent, so that its addresses differ from its file offsets."""
    return Program.build(tmp_path_factory.mktemp("app") / "app", "-no-pie")


@pytest.fixture(scope="session")
def pie(tmp_path_factory):
    return Program.build(tmp_path_factory.mktemp("pie") / "pie", "-pie", "-fPIE")


@pytest.fixture(scope="session")
def leaf(app):
    """The file offset of demo::Leaf in `app`."""
    return app.file_offset(app.symbol(LEAF)[0])


@pytest.fixture(scope="session")
def large(app, tmp_path_factory):
    """`app` with 40 MiB of noise in a section of its own."""
    folder = tmp_path_factory.mktemp("large")
    (folder / "noise").write_bytes(random.Random(1).randbytes(40 << 20))
    return app.objcopy(folder / "large", f"--add-section=.noise={folder / 'noise'}")


@pytest.fixture
def stocked(daemon, app):  # noqa: F811
    """A daemon that has `app`."""
    daemon.telesym("upload", app.path)
    return daemon
