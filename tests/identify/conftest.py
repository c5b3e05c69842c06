import pytest

from tests.elf.conftest import daemon, shop  # noqa: F401
from tests.identify.libraries import Shelf


@pytest.fixture
def shelf(shop):  # noqa: F811
    return Shelf(shop)
