from pathlib import Path

import pytest

from tests.bench.corpus import build_id, debug_file
from tests.elf.programs import Program, Workshop
from tests.support.daemon import Daemon, run


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon") / "store") as running:
        yield running


@pytest.fixture
def shop(tmp_path, daemon):
    return Workshop(tmp_path, daemon)


@pytest.fixture(scope="session")
def libc():
    path = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    return Program(path, build_id(path))


@pytest.fixture(scope="session")
def libc_debug(libc):
    return debug_file(Path("/"), libc.path)
