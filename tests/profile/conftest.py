import pytest

from tests.elf.conftest import daemon, shop  # noqa: F401
from tests.elf.programs import GCC, Workshop


@pytest.fixture(scope="module")
def chain(daemon, tmp_path_factory):  # noqa: F811
    """A stored program whose addresses differ from its file offsets."""
    return Workshop(tmp_path_factory.mktemp("chain"), daemon).serve(f"{GCC} -no-pie", "chain.c")
