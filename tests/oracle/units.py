"""Asks llvm-symbolizer for the answer of each DWARF unit that claims an address.

The linker keeps one copy of an inline C++ function, and points every unit's description at it.
LLVM reads only the first unit that .debug_aranges lists for the address, so the others are reached
by emptying all the ranges there but one unit's.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tests.oracle import llvm

# 32-bit DWARF for a little-endian machine with 64-bit addresses, as all of the corpus is.
_HEADER = struct.Struct("<IHIBB4x")
_RANGE = struct.Struct("<QQ")


class _Claim(NamedTuple):
    unit: int
    addresses: range
    position: int


def _claims(table: bytes) -> Iterator[_Claim]:
    start = 0
    while start < len(table):
        length, _, unit, address_size, _ = _HEADER.unpack_from(table, start)
        if address_size != 8:
            raise ValueError(f"the set at {start:#x} of .debug_aranges is not for 64-bit addresses")
        end = start + 4 + length
        for position in range(start + _HEADER.size, end, _RANGE.size):
            address, size = _RANGE.unpack_from(table, position)
            if size != 0:
                yield _Claim(unit, range(address, address + size), position)
        start = end


def answers_by_unit(copy: Path, addresses: list[int]) -> dict[int, list[llvm.Chain]]:
    """Each unit's answer, for the addresses that several claim. Rewrites `copy` as it goes."""
    section = llvm.section(copy, ".debug_aranges")
    answers = defaultdict(list)
    with copy.open("r+b", buffering=0) as file:
        file.seek(section.offset)
        table = file.read(section.size)
        claims = list(_claims(table))
        disputed = defaultdict(list)
        for address in addresses:
            units = {claim.unit for claim in claims if address in claim.addresses}
            for unit in units if len(units) > 1 else ():
                disputed[unit].append(address)
        for unit, asked in disputed.items():
            narrowed = bytearray(table)
            for claim in claims:
                if claim.unit != unit:
                    _RANGE.pack_into(narrowed, claim.position, 1, 0)
            file.seek(section.offset)
            file.write(narrowed)
            for address, chain in zip(asked, llvm.symbolize(copy, asked), strict=True):
                answers[address].append(chain)
        file.seek(section.offset)
        file.write(table)
    return answers
