import pytest

from tests.e2e.conftest import daemon  # noqa: F401
from tests.record.recordings import Binary, kernel_symbol, may_sample


@pytest.fixture(scope="session")
def subject(tmp_path_factory):
    if not may_sample():
        pytest.skip("the kernel refuses perf events")
    return Binary.build(tmp_path_factory.mktemp("subject") / "subject", "subject.c")


@pytest.fixture(scope="session")
def twins(tmp_path_factory):
    """Two programs that are loaded at one address, with their functions in different places."""
    folder = tmp_path_factory.mktemp("twins")
    flags = {"castor": [], "pollux": ["-falign-functions=256", "-O1", "-fno-inline"]}
    return [
        Binary.build(folder / name, "subject.c", "-no-pie", "-fno-omit-frame-pointer", *more)
        for name, more in flags.items()
    ]


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    return {name: Binary.plugin(folder / f"{name}.so", f"in_{name}") for name in "ab"}


@pytest.fixture
def kernel():
    if not may_sample(kernel=True) or not kernel_symbol("_stext"):
        pytest.skip("the kernel refuses perf events in its own code, or hides its addresses")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.pb.gz"
