import os

import pytest

from tests.access.company import SECRET, Company
from tests.cli.conftest import app, large, pie  # noqa: F401
from tests.cli.subject import Program


@pytest.fixture(autouse=True)
def _no_settings_of_the_users(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("TELESYM_", "TELESYMD_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def company(tmp_path):
    with Company(tmp_path, "--log-level", "debug") as daemon:
        yield daemon
    assert SECRET not in daemon.log


@pytest.fixture(scope="session")
def forged(app, tmp_path_factory):  # noqa: F811
    """Other code and sources, under the name and build ID of `app`, with Leaf where it has it."""
    path = tmp_path_factory.mktemp("forged") / "app"
    program = Program.build(path, "-no-pie", f"-Wl,--build-id=0x{app.id}", source_dir="/forged")
    text = path.with_name("text")
    program.objcopy(text, "-O", "binary", "--only-section=.fini")
    text.write_bytes(bytes(len(text.read_bytes())))
    return program.objcopy(path, f"--update-section=.fini={text}")


@pytest.fixture(scope="session")
def linked(tmp_path_factory):
    """A program with no build ID: whole, stripped with a debug link, and the file linked to."""
    folder = tmp_path_factory.mktemp("linked")
    whole = Program.build(folder / "whole", "-Wl,--build-id=none")
    debug = whole.objcopy(folder / "tool.debug", "--only-keep-debug").path
    return (
        whole,
        whole.objcopy(folder / "tool", "--strip-all", f"--add-gnu-debuglink={debug}").path,
        debug,
    )


@pytest.fixture
def mapping(tmp_path):
    """Writes an R8 mapping that has the alias `r8:1234abc`."""

    def write(name):
        path = tmp_path / f"{name}.txt"
        path.write_text(f"# pg_map_id: 1234abc\nx.{name} -> a.a:\n    1:1:void f():7:7 -> a\n")
        return path

    return write
