"""What LLVM's tools say about an ELF file. Nothing here uses telesym."""

import json
import os
import posixpath
import random
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Frame(NamedTuple):
    name: str
    file: str
    line: int
    column: int


# Innermost frame first.
Chain = tuple[Frame, ...]


class Symbol(NamedTuple):
    name: str
    start: int
    size: int
    kind: str


class Section(NamedTuple):
    address: int
    offset: int
    size: int

    def sample(self, count: int, seed: int = 1) -> list[int]:
        """Addresses drawn uniformly from the section."""
        generator = random.Random(seed)
        return [self.address + generator.randrange(self.size) for _ in range(count)]


def tool(name: str, *args: str | Path, stdin: str = "") -> str:
    return subprocess.run(
        [f"llvm-{name}-22", *args],
        input=stdin,
        env={**os.environ, "DEBUGINFOD_URLS": ""},
        check=True,
        capture_output=True,
        text=True,
    ).stdout


def normal_path(path: str) -> str:
    return posixpath.normpath(path) if path else ""


def section(elf: Path, name: str) -> Section:
    pattern = rf"\] {re.escape(name)} +\S+ +(\w+) (\w+) (\w+) "
    return Section(*(int(n, 16) for n in re.findall(pattern, tool("readelf", "-SW", elf))[0]))


def symbols(elf: Path) -> list[Symbol]:
    """The symbols of both tables that are in executable sections, without their versions."""
    text = tool("readelf", "-SsW", elf)
    code = set(re.findall(r"^ *\[ *(\d+)\] .* W?AX\w* +\d+ +\d+ +\d+$", text, re.M))
    pattern = r"^ *\d+: (\w+) +(\w+) (\w+) +\w+ +\w+ +(\d+) (\S+)$"
    return [
        Symbol(name.partition("@")[0], int(start, 16), int(size, 0), kind)
        for start, size, kind, index, name in re.findall(pattern, text, re.M)
        if index in code
    ]


def copy_only_dwarf(elf: Path, copy: Path) -> None:
    """With a symbol table at hand, llvm-symbolizer would prefer its names to DWARF's."""
    keep = ["--strip-all", "--keep-section=.debug_*", "--decompress-debug-sections"]
    drop = ["--remove-section=.rela*", "--remove-section=.dynsym", "--allow-broken-links"]
    tool("objcopy", *keep, *drop, elf, copy)


def symbolize(elf: Path, addresses: Iterable[int]) -> list[Chain]:
    """An address that LLVM knows nothing of gets one empty frame."""
    flags = ["--output-style=JSON", "--no-demangle", "--debug-file-directory=/nonexistent"]
    text = tool("symbolizer", *flags, f"--obj={elf}", stdin="".join(f"{a:#x}\n" for a in addresses))
    return [
        tuple(
            Frame(f["FunctionName"], normal_path(f["FileName"]), f["Line"], f["Column"])
            for f in json.loads(line)["Symbol"]
        )
        for line in text.splitlines()
    ]
