"""Compiles fixtures, and finds out about the results without telesym."""

import os
import re
import secrets
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tests.oracle import llvm
from tests.support.daemon import Arg, Daemon, run

FIXTURES = Path(__file__).absolute().parent.parent / "fixtures"

# Each is a compiler with its flags.
GCC = "gcc -B/usr/lib/llvm-19/bin"
CLANG = "clang-19"
COMPILERS = {"gcc": GCC, "clang": CLANG}
TOOLCHAINS = {
    f"{name}-{linker}": f"{compiler} -fuse-ld={linker}"
    for name, compiler in COMPILERS.items()
    for linker in ("bfd", "gold", "lld")
}
# These link no C library.
TARGETS = {
    name: f"{CLANG} -fuse-ld=lld -nostdlib -Wl,-e,main --target={target}"
    for name, target in {
        "x86": "i386-linux-gnu",
        "x86_64": "x86_64-linux-gnu",
        "arm": "armv7a-linux-gnueabi -marm",
        "thumb": "armv7a-linux-gnueabi -mthumb",
        "arm-big-endian": "armebv7a-linux-gnueabi -marm",
        "arm64": "aarch64-linux-gnu",
        "arm64-big-endian": "aarch64_be-linux-gnu",
        "riscv32": "riscv32-linux-gnu",
        "riscv64": "riscv64-linux-gnu",
    }.items()
}

# A function's name for people, its file and its line.
Place = tuple[str, str, int]


def place(function: str, source: str, marker: str | None = None) -> Place:
    """The line of a fixture that ends in "// @marker". The function's name is the default."""
    lines = (FIXTURES / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// @{marker or function}"))
    return function, str(FIXTURES / source), number


def places(answer: dict[str, Any]) -> list[Place]:
    """The frames of a line of `telesym symbolize --json`."""
    return [(f["function"], llvm.normal_path(f["file"]), f["line"]) for f in answer["frames"]]


def name_only(function: str) -> list[Place]:
    return [(function, "", 0)]


# What the calls to probe_outer and probe_inner in chain.c are inside.
OUTER = [place("outer", "chain.c")]
INNER = [
    place("inner", "include/inner.h"),
    place("middle", "chain.c"),
    place("outer", "chain.c", "outer_calls_middle"),
]


@dataclass(frozen=True)
class Call:
    address: int
    return_address: int
    target: int
    callee: str


@dataclass(frozen=True)
class Program:
    path: Path
    id: str

    @cached_property
    def symbols(self) -> dict[str, llvm.Symbol]:
        return {symbol.name: symbol for symbol in llvm.symbols(self.path)}

    def _calls(self, *flags: str) -> list[Call]:
        pattern = r"^ *(\w+): ([0-9a-f ]+)\t(?:call[lq]|blx?|jalr?)\t.*?0x(\w+) <(.*?)>"
        calls = []
        for address, code, target, callee in re.findall(
            pattern, llvm.tool("objdump", "-d", *flags, self.path), re.M
        ):
            end = int(address, 16) + len(code.replace(" ", "")) // 2
            calls.append(Call(int(address, 16), end, int(target, 16), callee))
        return calls

    def calls_in(self, function: str) -> list[Call]:
        return self._calls(f"--disassemble-symbols={function}")

    def call(self, callee: str) -> Call:
        """The one instruction that calls `callee`."""
        (call,) = (call for call in self._calls() if call.callee == callee)
        return call

    def offset(self, address: int) -> int:
        """Where in the file an address is, going by the section headers."""
        pattern = r"PROGBITS +(\w+) (\w+) (\w+) \w+ +W?AX"
        for fields in re.findall(pattern, llvm.tool("readelf", "-SW", self.path)):
            start, offset, size = (int(field, 16) for field in fields)
            if start <= address < start + size:
                return address - start + offset
        raise ValueError(f"{address:#x} is not code")

    def copy(self, name: str, *flags: Arg, objcopy: str = "llvm-objcopy-22") -> Path:
        run(objcopy, *flags, self.path, self.path.with_name(name))
        return self.path.with_name(name)


class Workshop:
    """Builds programs in a folder, and asks a daemon about them."""

    def __init__(self, folder: Path, daemon: Daemon) -> None:
        self.folder = folder
        self.daemon = daemon

    def build(
        self, command: str, *sources: Arg, build_id: str | None = None, cwd: Path | None = None
    ) -> Program:
        """Optimises, with DWARF, unless `command` says otherwise. Sources are fixtures by default.

        Each program gets an ID of its own, so that tests can share a daemon.
        """
        build_id = secrets.token_hex(20) if build_id is None else build_id
        compiler, *flags = command.split()
        path = self.folder / f"program-{len(os.listdir(self.folder))}"
        inputs = sources if cwd else [FIXTURES / source for source in sources]
        link = f"-Wl,--build-id={'0x' + build_id if build_id else 'none'}"
        run(compiler, "-O2", "-g", link, *flags, *inputs, "-o", path, cwd=cwd or self.folder)
        return Program(path, build_id)

    def upload(self, *files: Path) -> None:
        """Uploads files in which nothing is amiss."""
        assert "warning" not in self.daemon.telesym("upload", *files).stderr

    def serve(self, command: str, *sources: Arg) -> Program:
        program = self.build(command, *sources)
        self.upload(program.path)
        return program

    def at(self, program: Program, address: int, *flags: str) -> dict[str, Any]:
        return self.daemon.symbolize(program.id, [address], *flags)[0]

    def at_offset(self, program: Program, offset: int, *flags: str) -> dict[str, Any]:
        return self.daemon.symbolize(program.id, [offset], *flags, kind="file-offset")[0]

    def caller_of(self, program: Program, callee: str) -> list[Place]:
        """The frames of the call to `callee`, asked for by file offset as an agent would."""
        return places(self.at_offset(program, program.offset(program.call(callee).address)))
