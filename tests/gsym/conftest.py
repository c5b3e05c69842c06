from pathlib import Path

import pytest

from tests.bench.corpus import build_id, debug_file
from tests.elf.conftest import daemon, shop  # noqa: F401
from tests.elf.programs import Program
from tests.support.daemon import run


@pytest.fixture(scope="session")
def libc():
    path = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    return Program(path, build_id(path))


@pytest.fixture(scope="session")
def libc_debug(libc):
    return debug_file(Path("/"), libc.path)
