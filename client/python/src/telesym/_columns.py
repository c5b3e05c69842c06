"""Checks and decodes the packed columns of a reply."""

from collections.abc import Iterable, Sized
from itertools import pairwise, repeat
from typing import NamedTuple

import grpc

from telesym._answers import Answer, Error, Frame
from telesym.v1 import symbolizer_pb2 as pb


def require(condition: bool, cause: str) -> None:
    if not condition:
        raise Error(grpc.StatusCode.DATA_LOSS, f"the daemon's reply is malformed: {cause}")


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
        data = new.data  # Each read of the field copies it.
        for start, end in pairwise([0, *new.ends]):
            require(start <= end <= len(data), "a string ends out of place")
            self._strings.append(data[start:end].decode(errors="replace"))

    def _append_functions(self, new: pb.FunctionColumns) -> None:
        strings = self._strings
        rest = (new.linkage_names, new.starts, new.sizes, new.declaration_lines, new.marks)
        require(_all_of_size(len(new.names), *rest), "the function columns differ in length")
        require(_all_in(strings, new.names, new.linkage_names), "a function's name was never sent")
        for name, linkage_name, start, size, line, marks in zip(new.names, *rest, strict=True):
            nearest = bool(marks & pb.FUNCTION_MARK_NEAREST)
            folded = bool(marks & pb.FUNCTION_MARK_FOLDED)
            self._functions.append(
                _Function(strings[name], strings[linkage_name], start, size, line, nearest, folded)
            )

    def answers(self, module: pb.ModuleColumns, address_count: int) -> list[Answer]:
        """Decodes a module whose status is OK."""
        statuses, ends, offsets = module.statuses, list(module.frame_ends), module.function_offsets
        require(
            _all_of_size(address_count, statuses, ends, offsets),
            "it does not have one answer for each address",
        )
        members = [None, *module.result.members]
        if module.members or module.result.members:
            require(
                len(module.members) == address_count, "it does not have one member for each address"
            )
            require(_all_in(members, module.members), "a member was never sent")
        numbers = module.members or repeat(0, address_count)
        for status, (start, end) in zip(statuses, pairwise([0, *ends]), strict=True):
            require(
                end > start if status == pb.ADDRESS_STATUS_OK else end == start,
                "an address's frames do not fit its status",
            )
        functions, frames = self._frames(module, ends[-1] if ends else 0)

        answers = []
        start = 0
        for byte, end, offset, number in zip(statuses, ends, offsets, numbers, strict=True):
            status, member = pb.AddressStatus.ValueType(byte), members[number]
            if end > start:
                outer = functions[end - 1]
                answer = Answer(status, frames[start:end], outer.start, outer.size, offset, member)
            else:
                named = status != pb.ADDRESS_STATUS_MEMBER_FAILED or member is not None
                require(named, "a failed member is not named")
                answer = Answer(status, (), 0, 0, 0, member)
            answers.append(answer)
            start = end
        return answers

    def _frames(
        self, module: pb.ModuleColumns, count: int
    ) -> tuple[list[_Function], tuple[Frame, ...]]:
        """Each frame's function, and the frame."""
        strings = self._strings
        positions = (module.frame_files, module.frame_lines, module.frame_columns)
        require(
            _all_of_size(count, module.frame_functions, *positions),
            "the frame columns differ in length",
        )
        require(
            _all_in(self._functions, module.frame_functions)
            and _all_in(strings, module.frame_files),
            "a frame's function or file was never sent",
        )
        functions = [self._functions[number] for number in module.frame_functions]
        return functions, tuple(
            Frame(name, linkage_name, strings[file], line, column, declared, nearest, folded)
            for (name, linkage_name, _, _, declared, nearest, folded), file, line, column in zip(
                functions, *positions, strict=True
            )
        )
