import sys
from functools import cache
from pathlib import Path

import pytest

from tests.cli.conftest import app, leaf, stocked  # noqa: F401
from tests.clients.installs import GO_CACHE, WHEELS, User
from tests.support.daemon import Daemon

# The tests use the generated messages, and run the client itself only in other processes.
SOURCE = Path("client/python/src").absolute()
sys.path.insert(0, str(SOURCE))


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture(scope="session")
def new_user(tmp_path_factory):
    def make(language):
        if not {"go": GO_CACHE, "python": WHEELS}[language]:
            pytest.skip(f"./dev test has not downloaded what the {language} client needs")
        return User(tmp_path_factory.mktemp("home"))

    return make


@cache
def install_driver(client, new_user):
    here = Path("tests/clients").absolute()
    if client == "go":
        return [new_user("go").build_go("=../telesym", (here / "driver.go").read_text())]
    if client == "python-debian":
        return ["env", f"PYTHONPATH={SOURCE}", "/usr/bin/python3", "-BP", here / "driver.py"]
    return [new_user("python").install_python("pip install ../"), "-P", here / "driver.py"]


@pytest.fixture(params=["go", "python-debian", "python-current"])
def driver_command(request, new_user):
    return install_driver(request.param, new_user)


@pytest.fixture
def connect(driver_command):
    """Starts a client, which is then called with the modules to look up."""
    from tests.clients.drivers import Driver

    drivers = []

    def start(server=None, env=None, **settings):
        where = {} if server is None else {"server": server}
        drivers.append(Driver(driver_command, env or {}, **where, **settings))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.close()
