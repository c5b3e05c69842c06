import re
from contextlib import ExitStack

import pytest

from tests.elf.programs import GCC, Workshop
from tests.oracle import llvm
from tests.support.daemon import Daemon, run
from tests.upstream.servers import Release, Scripted


@pytest.fixture(scope="session")
def releases(tmp_path_factory):
    """Two programs that share a dwz file."""
    shop = Workshop(tmp_path_factory.mktemp("programs"), None)
    programs = [shop.build(GCC, "chain.c") for _ in range(2)]
    dwz = shop.folder / "common.debug"
    run("dwz", "-m", dwz, *(program.path for program in programs))
    dwz_id = re.search(r"Build ID: (\w+)", llvm.tool("readelf", "-n", dwz))[1]
    return [
        Release(
            program,
            program.copy(f"{name}.debug", "--only-keep-debug", objcopy="objcopy"),
            program.copy(name, "--strip-all", objcopy="objcopy"),
            dwz,
            dwz_id,
        )
        for name, program in zip(["first", "second"], programs, strict=True)
    ]


@pytest.fixture
def release(releases):
    return releases[0]


@pytest.fixture
def start(tmp_path):
    """Starts daemons on one store, and checks that they end well."""
    daemons = []
    with ExitStack() as stack:

        def start_one(*flags, **options):
            daemons.append(stack.enter_context(Daemon(tmp_path / "store", *flags, **options)))
            return daemons[-1]

        yield start_one
    assert [daemon.process.returncode for daemon in daemons] == [0] * len(daemons)


@pytest.fixture
def server():
    scripted = Scripted()
    yield scripted
    scripted.stop()


@pytest.fixture
def other():
    scripted = Scripted()
    yield scripted
    scripted.stop()
