"""Checks and decodes the packed columns of a reply."""

import struct
from collections.abc import Iterable, Sized
from itertools import repeat
from typing import NamedTuple

import grpc

from telesym._answers import Answer, Error, Frame
from telesym.v1 import symbolizer_pb2 as pb

_FORMATS = {1: "B", 2: "H", 4: "I", 8: "Q"}


def require(condition: bool, cause: str) -> None:
    if not condition:
        raise Error(grpc.StatusCode.DATA_LOSS, f"the daemon's reply is malformed: {cause}")


def _unpack(column: pb.Column, widest: int = 4) -> tuple[int, ...]:
    data, width = column.data, column.width  # Each read of a field copies it.
    if not data:
        return ()
    fits = width in _FORMATS and width <= widest and len(data) % width == 0
    require(fits, "a column has the wrong width")
    return struct.unpack(f"<{len(data) // width}{_FORMATS[width]}", data)


def _all_of_size(size: int, *columns: Sized) -> bool:
    return all(len(column) == size for column in columns)


def _all_in(table: Sized, *columns: Iterable[int]) -> bool:
    return all(max(column, default=-1) < len(table) for column in columns)


class _Function(NamedTuple):
    name: str
    linkage_name: str
    start: int
    size: int
    declaration_line: int
    nearest: bool
    folded: bool


class Tables:
    """The strings and functions that a reply, or a stream of them, has sent so far."""

    def __init__(self) -> None:
        self._strings: list[str] = []
        self._functions: list[_Function] = []

    def append(self, columns: pb.Columns) -> None:
        """After an error the tables are of no use."""
        if columns.reset_tables:
            self._strings, self._functions = [], []
        self._append_strings(columns.strings)
        self._append_functions(columns.functions)

    def _append_strings(self, new: pb.StringColumns) -> None:
        data, end = new.data, 0
        for size in _unpack(new.sizes):
            start, end = end, end + size
            require(end <= len(data), "a string ends out of place")
            self._strings.append(data[start:end].decode(errors="replace"))
        require(end == len(data), "a string ends out of place")

    def _append_functions(self, new: pb.FunctionColumns) -> None:
        strings = self._strings
        names, linkage_names = _unpack(new.names), _unpack(new.linkage_names)
        starts = _unpack(new.starts, widest=8)
        rest = (linkage_names, starts, *map(_unpack, (new.sizes, new.declaration_lines, new.marks)))
        require(_all_of_size(len(names), *rest), "the function columns differ in length")
        require(_all_in(strings, names, linkage_names), "a function's name was never sent")
        for name, linkage_name, start, size, line, marks in zip(names, *rest, strict=True):
            nearest = bool(marks & pb.FUNCTION_MARK_NEAREST)
            folded = bool(marks & pb.FUNCTION_MARK_FOLDED)
            self._functions.append(
                _Function(strings[name], strings[linkage_name], start, size, line, nearest, folded)
            )

    def answers(self, module: pb.ModuleColumns, address_count: int) -> list[Answer]:
        """Decodes a module whose status is OK."""
        statuses, counts, offsets, member_numbers = map(
            _unpack, (module.statuses, module.frame_counts, module.function_offsets, module.members)
        )
        require(
            _all_of_size(address_count, statuses, counts, offsets),
            "it does not have one answer for each address",
        )
        members = [None, *module.result.members]
        if member_numbers or module.result.members:
            require(
                len(member_numbers) == address_count, "it does not have one member for each address"
            )
            require(_all_in(members, member_numbers), "a member was never sent")
        numbers = member_numbers or repeat(0, address_count)
        for status, count in zip(statuses, counts, strict=True):
            require(
                (count > 0) == (status == pb.ADDRESS_STATUS_OK),
                "an address's frames do not fit its status",
            )
        functions, frames = self._frames(module, sum(counts))

        answers = []
        end = 0
        for value, count, offset, number in zip(statuses, counts, offsets, numbers, strict=True):
            status, member = pb.AddressStatus.ValueType(value), members[number]
            start, end = end, end + count
            if end > start:
                outer = functions[end - 1]
                answer = Answer(status, frames[start:end], outer.start, outer.size, offset, member)
            else:
                named = status != pb.ADDRESS_STATUS_MEMBER_FAILED or member is not None
                require(named, "a failed member is not named")
                answer = Answer(status, (), 0, 0, 0, member)
            answers.append(answer)
        return answers

    def _frames(
        self, module: pb.ModuleColumns, count: int
    ) -> tuple[list[_Function], tuple[Frame, ...]]:
        """Each frame's function, and the frame."""
        strings = self._strings
        numbers, files = _unpack(module.frame_functions), _unpack(module.frame_files)
        positions = (files, _unpack(module.frame_lines), _unpack(module.frame_columns))
        require(_all_of_size(count, numbers, *positions), "the frame columns differ in length")
        require(
            _all_in(self._functions, numbers) and _all_in(strings, files),
            "a frame's function or file was never sent",
        )
        functions = [self._functions[number] for number in numbers]
        return functions, tuple(
            Frame(name, linkage_name, strings[file], line, column, declared, nearest, folded)
            for (name, linkage_name, _, _, declared, nearest, folded), file, line, column in zip(
                functions, *positions, strict=True
            )
        )
