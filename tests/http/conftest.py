import pytest

from tests.cli.conftest import app, large, pie  # noqa: F401
from tests.cli.subject import LEAF
from tests.http.web import Web
from tests.profile.profiles import BASE, Builder


@pytest.fixture
def web(tmp_path):
    with Web(tmp_path / "store") as running:
        yield running


@pytest.fixture(scope="session")
def profile(app):  # noqa: F811
    """A pprof file with one sample, in demo::Leaf."""
    builder = Builder()
    mapping = builder.mapping("/bin/app", app.id)
    builder.sample([builder.location(mapping, BASE + app.file_offset(app.symbol(LEAF)[0]))])
    return builder.data()
