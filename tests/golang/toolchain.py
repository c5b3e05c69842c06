"""Builds the Go fixtures, and finds out about the results without telesym."""

import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from tests.elf.programs import Place, Program
from tests.oracle import llvm
from tests.support.daemon import run

HERE = Path(__file__).absolute().parent


def marked_line(marker: str) -> int:
    lines = (HERE / "chain.go").read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// @{marker}"))
    return number


# What the call to probe is inside.
CHAIN: list[Place] = [
    (name, str(HERE / "chain.go"), marked_line(name))
    for name in ("main.inner", "main.middle", "main.outer")
]


@dataclass(frozen=True)
class Shape:
    """A way to build a program."""

    arch: str = "amd64"
    mode: str = "exe"
    cgo: bool = False
    link: str = ""


@dataclass(frozen=True)
class Go:
    root: Path
    folder: Path

    def run(self, *args: str | Path, shape: Shape | None = None, stdin: str = "") -> str:
        shape = shape or Shape()
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "GOROOT": str(self.root),
            "GOENV": "off",
            "GOPROXY": "off",
            "GOTOOLCHAIN": "local",
            "GOARCH": shape.arch,
            "CGO_ENABLED": str(int(shape.cgo)),
            "CC": "gcc",
        }
        return run(self.root / "bin/go", *args, env=environment, cwd=HERE, input=stdin).stdout

    def build(self, shape: Shape, link: str = "", build_id: str = "") -> Program:
        """Each program gets a GNU build ID of its own, so that tests can share a daemon."""
        build_id = build_id or secrets.token_hex(20)
        path = self.folder / f"program-{secrets.token_hex(4)}"
        # LLVM does not read the compressed sections of older releases.
        link = f"-compressdwarf=false -B 0x{build_id} {shape.link} {link}"
        flags = [f"-buildmode={shape.mode}", f"-ldflags={link}"]
        sources = ["chain.go", "cgo.go"] if shape.cgo else ["chain.go"]
        self.run("build", "-o", path, *flags, *sources, shape=shape)
        return Program(path, build_id)

    def addr2line(self, file: Path, addresses: list[int]) -> list[Place]:
        """It pairs the outermost function's name with the innermost one's line."""
        text = "".join(f"{address:#x}\n" for address in addresses)
        lines = self.run("tool", "addr2line", file, stdin=text).splitlines()
        return [
            (name, llvm.normal_path(where.rpartition(":")[0]), int(where.rpartition(":")[2]))
            for name, where in zip(lines[::2], lines[1::2], strict=True)
        ]


def go_code(program: Program, stride: int) -> list[int]:
    """Addresses in all the Go functions of a program that has its symbols."""
    symbols = llvm.symbols(program.path)
    start, end = (program.symbols[name].start for name in ("runtime.text", "runtime.etext"))
    return sorted(
        address
        for symbol in symbols
        if start <= symbol.start < end and "." in symbol.name and symbol.name != "runtime.text"
        for address in range(symbol.start, symbol.start + symbol.size, stride)
    )


def strip(program: Program) -> Path:
    """With GNU's tool: LLVM's garbles the section names of programs from older releases."""
    return program.copy(f"{program.path.name}.stripped", "--strip-all", objcopy="objcopy")


def dwarf_answers(program: Program, addresses: list[int]) -> list[list[Place]]:
    """Asked for short names, llvm-symbolizer leaves the symbol table alone."""
    flags = ["--output-style=JSON", "--functions=short", f"--obj={program.path}"]
    text = llvm.tool("symbolizer", *flags, stdin="".join(f"{a:#x}\n" for a in addresses))
    return [
        [
            (frame["FunctionName"], llvm.normal_path(frame["FileName"]), frame["Line"])
            for frame in json.loads(line)["Symbol"]
        ]
        for line in text.splitlines()
    ]
