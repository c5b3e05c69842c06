"""ELF files whose headers name the same bytes many times, at a size beyond a fuzzer's reach."""

import struct
from pathlib import Path

import pytest

from tests.fuzz.workshop import Workshop

# Reading the body once for each header would take minutes.
COUNT = 60_000
BODY = 16 << 20
PT_NOTE, SHT_STRTAB, SHT_NOTE = 4, 3, 7


def elf(body, segments=(), sections=(), names=0):
    """The body is at offset 64."""
    table = 64 + len(body)
    offsets = (table if segments else 0, table if sections else 0)
    counts = (64, 56, len(segments), 64, len(sections), names)
    head = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, 62, 1, 0, *offsets, 0, *counts)
    return b"".join([head, body, *segments, *sections])


def section(kind, size):
    return struct.pack("<IIQQQQIIQQ", 0, kind, 0, 0, 64, size, 0, 0, 4, 0)


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path, Path("tests/fuzz/replay").absolute())


def test_sections_that_share_their_contents_are_refused(shop):
    with pytest.raises(RuntimeError, match="sections overlap"):
        shop.index(elf(bytes(BODY), sections=[bytes(64)] + [section(SHT_NOTE, BODY)] * COUNT))


def test_sections_that_share_a_huge_name_are_refused(shop):
    sections = [bytes(64), section(SHT_STRTAB, BODY + 1)] + [section(SHT_NOTE, 0)] * COUNT
    with pytest.raises(RuntimeError, match="sections overlap"):
        shop.index(elf(b"a" * BODY + bytes(8), sections=sections, names=1))


def test_note_segments_that_share_their_contents_are_refused(shop):
    note = struct.pack("<II6Q", PT_NOTE, 4, 64, 0, 0, BODY, BODY, 4)
    with pytest.raises(RuntimeError, match="note segments overlap"):
        shop.index(elf(bytes(BODY), segments=[note] * COUNT))
