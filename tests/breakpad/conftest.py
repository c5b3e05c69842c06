from tests.elf.conftest import daemon, shop  # noqa: F401
