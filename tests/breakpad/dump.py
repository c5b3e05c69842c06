"""Writes a program's Breakpad symbol file from what LLVM says about each byte of its code."""

import itertools
import re
import uuid

from tests.elf.programs import Program
from tests.oracle import llvm


def module_id(build_id: str) -> str:
    """The build ID's first 16 bytes, read as a little-endian GUID, and an age of 0."""
    return uuid.UUID(bytes_le=bytes.fromhex(build_id)[:16].ljust(16, b"\0")).hex.upper() + "0"


def load_address(program: Program) -> int:
    headers = llvm.tool("readelf", "-lW", program.path)
    return min(int(address, 16) for address in re.findall(r"LOAD +\w+ (\w+)", headers))


def functions(program: Program) -> list[llvm.Symbol]:
    sized = {symbol for symbol in program.symbols.values() if symbol.size != 0}
    return sorted(sized, key=lambda symbol: symbol.start)


def dump(program: Program, older_form: bool = False) -> str:
    base = load_address(program)
    files: dict[str, int] = {}
    origins: dict[tuple[str, int], int] = {}

    def file_number(frame: llvm.Frame) -> int:
        return files.setdefault(frame.file, len(files))

    body: list[str] = []
    for function in functions(program):
        addresses = range(function.start, function.start + function.size)
        calls: dict[str, list[str]] = {}
        lines = []
        address = function.start - base
        for chain, run in itertools.groupby(llvm.symbolize(program.path, addresses)):
            size = len(list(run))
            extent = f"{address:x} {size:x}"
            address += size
            if chain[0].line != 0:
                lines.append(f"{extent} {chain[0].line} {file_number(chain[0])}")
            for depth, (caller, callee) in enumerate(itertools.pairwise(reversed(chain))):
                origin = origins.setdefault((callee.name, file_number(callee)), len(origins))
                file = "" if older_form else f" {file_number(caller)}"
                calls.setdefault(f"INLINE {depth} {caller.line}{file} {origin}", []).append(extent)
        body.append(f"FUNC {function.start - base:x} {function.size:x} 0 {function.name}")
        body += [" ".join([call, *extents]) for call, extents in calls.items()] + lines

    head = [
        f"MODULE Linux x86_64 {module_id(program.id)} {program.path.name}",
        f"INFO CODE_ID {program.id.upper()}",
        *(f"FILE {number} {path}" for path, number in files.items()),
        *(
            f"INLINE_ORIGIN {number}{f' {file}' if older_form else ''} {name}"
            for (name, file), number in origins.items()
        ),
    ]
    return "\n".join([*head, *body, "STACK CFI INIT 1000 10 .cfa: $rsp 8 + .ra: .cfa -8 + ^", ""])
