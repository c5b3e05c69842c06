"""Builds and runs subject.cc, and says what is true of it by its source and by binutils."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.daemon import Arg, run

SOURCE = Path(__file__).with_name("subject.cc")
FILE = "/src/subject.cc"
LEAF = "_ZN4demo4LeafEi"


def line_of(marker: str) -> int:
    lines = SOURCE.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// @{marker}"))


# The frames at each address that the subject prints. The return address has two readings.
AT_LEAF = [("demo::Leaf(int)", FILE, line_of("leaf"))]
AT_CALL = [("demo::Inner()", FILE, line_of("inner")), ("demo::Outer()", FILE, line_of("outer"))]
AFTER_CALL = [("demo::Outer()", FILE, line_of("after"))]


def frames(answer: dict[str, Any]) -> list[tuple[str, str, int]]:
    return [(frame["function"], frame["file"], frame["line"]) for frame in answer["frames"]]


def find(pattern: str, *command: Arg) -> tuple[str, ...]:
    match = re.search(pattern, run(*command).stdout, re.MULTILINE)
    assert match is not None, f"{command} did not print {pattern!r}"
    return match.groups()


@dataclass(frozen=True)
class Process:
    pid: int
    leaf: int
    return_address: int
    heap: int


@dataclass(frozen=True)
class Program:
    path: Path

    @staticmethod
    def build(path: Path, *flags: str, source_dir: str = "/src") -> "Program":
        prefix = f"-ffile-prefix-map={SOURCE.parent}={source_dir}"
        run("g++", "-O2", "-g", "-Wl,--build-id", prefix, *flags, SOURCE, "-o", path)
        return Program(path)

    def objcopy(self, path: Path, *flags: Arg) -> "Program":
        run("objcopy", *flags, self.path, path)
        return Program(path)

    @property
    def id(self) -> str:
        return find(r"Build ID: (\w+)", "readelf", "-n", self.path)[0]

    def symbol(self, name: str) -> tuple[int, int]:
        """The virtual address and the size."""
        start, size = find(rf"^(\w+) (\w+) . {name}$", "nm", "-S", self.path)
        return int(start, 16), int(size, 16)

    def file_offset(self, address: int) -> int:
        """Of a virtual address in the code."""
        offset, start = find(r"LOAD +(\w+) (\w+) .* R E ", "readelf", "-lW", self.path)
        return address - int(start, 16) + int(offset, 16)

    @contextmanager
    def running(self) -> Iterator[Process]:
        pipe = subprocess.PIPE
        with subprocess.Popen([self.path], stdin=pipe, stdout=pipe) as process:
            assert process.stdout is not None
            yield Process(process.pid, *(int(w, 16) for w in process.stdout.readline().split()))
