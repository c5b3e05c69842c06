from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest

from tests.bench.corpus import debug_file
from tests.cli.conftest import app, daemon, large, pie  # noqa: F401
from tests.cli.subject import Program
from tests.support.api import Api
from tests.support.daemon import run


@pytest.fixture
def api(daemon):  # noqa: F811
    return Api(daemon)


@pytest.fixture(scope="session")
def libc():
    """The C library's debug file: a real one, with some 10 MB of DWARF."""
    binary = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    return Program(debug_file(Path("/"), binary))


@pytest.fixture(scope="session")
def fails():
    @contextmanager
    def expect(code, *words):
        with pytest.raises(grpc.RpcError) as caught:
            yield
        assert caught.value.code().name == code, caught.value.details()
        for word in words:
            assert word in caught.value.details()

    return expect
