"""Times a tombstone beside llvm-symbolizer, and a mapping beside Sentry's `proguard` crate."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.bench import corpus, large_mapping
from tests.crash.reports import FOLDER, frame, tombstone
from tests.oracle import llvm
from tests.support.api import Api
from tests.support.daemon import Daemon
from tests.support.daemon import run as run_program

FRAMES = 60
RUNS = 3


def milliseconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def race_tombstone(program: corpus.Program, folder: Path) -> list[float]:
    """The milliseconds of llvm-symbolizer, of the call, and of the whole command."""
    module = corpus.build_id(program.debug)
    addresses = llvm.section(program.debug, ".text").sample(FRAMES)
    lines = [frame(address, f"{FOLDER}/lib/x86_64/libapp.so", "", module) for address in addresses]
    report = tombstone(lines, abi="x86_64")
    listed = "".join(f"{address:#x}\n" for address in addresses)
    with Daemon(folder / program.name) as daemon:
        daemon.telesym("upload", program.debug)
        call = Api(daemon).method("SymbolizeCrash")
        request = {"report": report.encode()}
        (thread,) = call(request).report.crashes[0].threads
        if sum(bool(found.frames) for found in thread.frames) < FRAMES * 0.8:
            raise RuntimeError(f"few of {program.name}'s frames were resolved")
        return [
            milliseconds(lambda: llvm.tool("symbolizer", "-e", program.debug, stdin=listed), RUNS),
            milliseconds(lambda: call(request), 51),
            milliseconds(lambda: daemon.telesym("crash", "-", input=report), 11),
        ]


def race_mapping(peer: Path, folder: Path) -> tuple[float, float]:
    mapping = folder / "mapping.txt"
    large_mapping.write(mapping, 100_000_000)

    def upload(run: int) -> float:
        with Daemon(folder / f"mapping{run}") as daemon:
            return milliseconds(lambda: daemon.telesym("upload", mapping))

    theirs = milliseconds(lambda: run_program(peer, mapping, folder / "cache"), RUNS)
    return theirs, statistics.median(upload(run) for run in range(RUNS))


def run(cache: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(
            f"| {FRAMES} frames, ms | llvm-symbolizer | SymbolizeCrash | ratio (target: 50) ",
            end="",
        )
        print("| `telesym crash` | ratio |\n| --- |" + " ---: |" * 5)
        for program in corpus.fetch(cache):
            theirs, call, command = race_tombstone(program, Path(folder))
            mark = "" if theirs / call >= 50 else " missed"
            print(
                f"| {program.name} | {theirs:,.0f} | {call:.2f} | {theirs / call:,.0f}x{mark} ",
                end="",
            )
            print(f"| {command:.0f} | {theirs / command:,.0f}x |")
        theirs, ours = race_mapping(cache / "peers/release/mapping", Path(folder))
    print(
        f"\nA 100 MB mapping, ms: the proguard crate's cache {theirs:,.0f}, telesym upload "
        f"{ours:,.0f}; {theirs / ours:.1f}x{'' if theirs > ours else ' missed'} (target: above 1)"
    )
