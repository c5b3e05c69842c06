"""Judges one of telesym's answers against the oracle's, with the symbol table as evidence."""

import bisect
import enum
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tests.oracle.llvm import Chain, Frame, Symbol, normal_path


class Verdict(enum.Enum):
    # The same names, files, lines, columns and depth.
    EQUAL = "equal"
    # DWARF names no function and no symbol covers the address, so we give nothing.
    PADDING = "padding"
    # DWARF names no function. Ours is a symbol that covers the address, with the oracle's line.
    SYMBOL = "symbol"
    # The same, for a symbol with no size that is the last before the address; marked as nearest.
    NEAREST = "nearest"
    # An assembler described one function under several names, and we chose another of them.
    ALIAS = "alias"
    # Several units claim the address, and ours is the whole answer of one that LLVM passed over.
    OTHER_UNIT = "other unit"
    UNEXPLAINED = "unexplained"


@dataclass(frozen=True)
class Answer:
    address: int
    chain: Chain
    function: range
    nearest: bool
    folded: bool

    @staticmethod
    def from_json(line: dict[str, Any]) -> "Answer":
        """From a line of `telesym symbolize --json`."""
        if line["status"] not in ("OK", "NO_SYMBOL"):
            raise ValueError(f"an address in .text was not looked up: {line}")
        frames = line["frames"]
        start = int(line.get("function_start", "0"), 16)
        return Answer(
            address=int(line["address"], 16),
            chain=tuple(
                Frame(f["linkage_name"], normal_path(f["file"]), f["line"], f["column"])
                for f in frames
            ),
            function=range(start, start + line.get("function_size", 0)),
            nearest=any(f.get("nearest") for f in frames),
            folded=any(f.get("folded") for f in frames),
        )


class SymbolTable:
    def __init__(self, symbols: Iterable[Symbol]) -> None:
        self._symbols = sorted(set(symbols), key=lambda s: s.start)
        self._starts = [s.start for s in self._symbols]
        self._reach = list(itertools.accumulate((s.start + s.size for s in self._symbols), max))

    def _code(self, first: int, last: int) -> list[Symbol]:
        return [s for s in self._symbols[first:last] if s.kind in ("FUNC", "IFUNC", "NOTYPE")]

    def at(self, address: int) -> list[Symbol]:
        first = bisect.bisect_left(self._starts, address)
        return self._code(first, bisect.bisect_right(self._starts, address))

    def covering(self, address: int) -> list[Symbol]:
        first = bisect.bisect_right(self._reach, address)
        last = bisect.bisect_right(self._starts, address)
        return [s for s in self._code(first, last) if address < s.start + s.size]

    def sizeless_before(self, address: int) -> list[Symbol]:
        count = bisect.bisect_right(self._starts, address)
        return [s for s in self.at(self._starts[count - 1]) if s.size == 0] if count else []


def _renamed(chain: Chain, name: str) -> Chain:
    return (*chain[:-1], chain[-1]._replace(name=name))


def _is_named_by(ours: Answer, oracle: Chain, symbols: list[Symbol]) -> bool:
    return any(
        ours.chain == _renamed(oracle, s.name) and ours.function.start == s.start for s in symbols
    )


def _judge_nameless(ours: Answer, oracle: Chain, symbols: SymbolTable) -> Verdict:
    if covering := symbols.covering(ours.address):
        right = not ours.nearest and _is_named_by(ours, oracle, covering)
        return Verdict.SYMBOL if right else Verdict.UNEXPLAINED
    if sizeless := symbols.sizeless_before(ours.address):
        right = ours.nearest and _is_named_by(ours, oracle, sizeless)
        return Verdict.NEAREST if right else Verdict.UNEXPLAINED
    return Verdict.UNEXPLAINED if ours.chain else Verdict.PADDING


def _is_alias(ours: Answer, oracle: Chain, symbols: SymbolTable) -> bool:
    same_code = [s for s in symbols.at(ours.function.start) if s.size == len(ours.function)]
    return (
        oracle[-1].file.endswith((".S", ".s"))
        and any(s.name == oracle[-1].name for s in same_code)
        and _is_named_by(ours, oracle, same_code)
    )


def judge(ours: Answer, oracle: Chain, symbols: SymbolTable) -> Verdict:
    if ours.chain and ours.address not in ours.function:
        return Verdict.UNEXPLAINED
    if ours.folded and len({s.name for s in symbols.at(ours.function.start)}) < 2:
        return Verdict.UNEXPLAINED
    if not oracle[-1].name:
        return _judge_nameless(ours, oracle, symbols)
    if ours.nearest:
        return Verdict.UNEXPLAINED
    if ours.chain == oracle:
        return Verdict.EQUAL
    return Verdict.ALIAS if _is_alias(ours, oracle, symbols) else Verdict.UNEXPLAINED
