from tests.e2e.conftest import daemon  # noqa: F401
