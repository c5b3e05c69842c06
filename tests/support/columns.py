"""Reads and writes the API's Column message, as symbolizer.proto describes it."""

from collections.abc import Iterable
from typing import Any


def numbers(column: Any) -> list[int]:
    data, width = column.data, column.width or 1
    return [int.from_bytes(data[at : at + width], "little") for at in range(0, len(data), width)]


def fill(column: Any, values: Iterable[int], width: int = 4) -> None:
    column.data = b"".join(value.to_bytes(width, "little") for value in values)
    column.width = width
