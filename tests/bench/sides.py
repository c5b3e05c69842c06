"""Drives the sides of the lookup benchmark: telesym's and each peer's, a process each.

A side starts with a file of addresses. For each line `FIRST COUNT` on its standard input it makes
a pass over those addresses, reading every frame's name, file and line, and prints a line of
`KEY=NUMBER[,NUMBER...]`: `cpu` nanoseconds, its `age` in nanoseconds since it began to open its
input, the addresses `answered`, their `frames`, and a `weight` that sums what it read. Between
passes it waits, so the sides can take turns without opening their inputs again.
"""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.support.daemon import PROGRAMS, Arg, Daemon, run

BENCH = Path(__file__).parent
TURN_SECONDS = 0.15
# A pass this long gains little from what the one before left in the processor's caches.
LONG_PASS_SECONDS = 1


class Span(NamedTuple):
    """Some of a side's addresses."""

    first: int
    size: int


Reply = dict[str, int]


class Side:
    def __init__(self, *command: Arg) -> None:
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )

    def __enter__(self) -> "Side":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def begin(self, span: Span) -> None:
        print(*span, file=self._process.stdin)

    def lists(self) -> dict[str, list[int]]:
        """Waits for the pass that was begun."""
        assert self._process.stdout is not None
        pairs = [word.split("=") for word in self._process.stdout.readline().split()]
        if not pairs:
            raise RuntimeError(f"{self._process.args!r} gave no answer")
        return {key: [int(number) for number in value.split(",")] for key, value in pairs}

    def ask(self, span: Span) -> Reply:
        self.begin(span)
        return {key: value for key, (value,) in self.lists().items()}

    def turn(self, span: Span) -> float:
        """Warm CPU nanoseconds an address: the median of the passes that fill a turn."""
        times = [self.ask(span)["cpu"]]
        if times[0] < LONG_PASS_SECONDS * 1e9:
            times, end = [], time.monotonic() + TURN_SECONDS
            while not times or time.monotonic() < end:
                times.append(self.ask(span)["cpu"])
        return statistics.median(times) / span.size


def measure(job: str, **settings: object) -> list[Arg]:
    """A command of telesym's side. measure.cc lists the jobs."""
    return [PROGRAMS / "tests/bench/measure", job, *(f"{k}={v}" for k, v in settings.items())]


def client_of(daemon: Daemon, job: str, **settings: object) -> Side:
    return Side(*measure(job, server=daemon.address, pid=daemon.process.pid, **settings))


def made(path: Path, sources: list[Path], command: Callable[[Path], list[Arg]]) -> Path:
    """Runs the command that writes a file, unless `path` is newer than its sources."""
    if not path.exists() or any(s.stat().st_mtime > path.stat().st_mtime for s in sources):
        partial = path.with_suffix(f".{os.getpid()}")
        run(*command(partial))
        partial.rename(path)
    return path


def gsym_reader(cache: Path) -> Path:
    """Links LLVM's static libraries, whose calls are cheaper than the shared one's."""
    source = BENCH / "peers/gsym_reader.cc"

    def command(out: Path) -> list[Arg]:
        asked = ["--link-static", "--cxxflags", "--ldflags", "--libs", "debuginfogsym", "demangle"]
        flags = run("llvm-config-22", *asked).stdout.split()
        ours = ["-std=c++20", "-O3", "-DNDEBUG", f"-I{BENCH.parent.parent}"]
        return ["g++", source, *flags, *ours, "-o", out]

    return made(cache / "peers/gsym_reader", [source, BENCH / "pass.h"], command)
