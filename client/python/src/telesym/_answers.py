"""What a lookup returns or raises. symbolizer.proto says what each field means."""

from dataclasses import dataclass

import grpc

from telesym.v1.module_pb2 import MODULE_STATUS_OK, MemberResult, ModuleResult
from telesym.v1.symbolizer_pb2 import AddressStatus


class Error(Exception):
    """A lookup failed as a whole. The code is DATA_LOSS for a malformed reply."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


# Not tuples, so that they can gain fields, and not frozen, which is slow to construct.
@dataclass(slots=True, unsafe_hash=True)
class Frame:
    """A function and a position in its source. Bytes that are not UTF-8 become U+FFFD."""

    function: str
    linkage_name: str
    file: str
    line: int
    column: int
    declaration_line: int
    nearest: bool
    folded: bool


@dataclass(slots=True, unsafe_hash=True)
class Answer:
    """The answer for one address."""

    status: AddressStatus.ValueType
    frames: tuple[Frame, ...]
    """Innermost first. There are none unless the status is OK."""
    function_start: int
    function_size: int
    function_offset: int
    member: MemberResult | None
    """The library of an APK that holds the address."""


@dataclass(frozen=True)
class ModuleAnswers:
    """The answers for one module."""

    result: ModuleResult
    """How the lookup went. Its members are those of all the addresses."""
    answers: list[Answer]
    """One for each address, in order, or none unless `ok`."""

    @property
    def ok(self) -> bool:
        """Whether the addresses were looked up. If not, `result.message` says why."""
        return self.result.status == MODULE_STATUS_OK
