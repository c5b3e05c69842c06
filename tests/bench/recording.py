"""What `telesym-agent record` costs, and the agent library's normalization beside blazesym's."""

import array
import contextlib
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.support import daemon
from tests.support.daemon import PROGRAMS, TELESYM_AGENT, Arg, Daemon

MINUTES = float(os.environ.get("TELESYM_BENCH_MINUTES", "10"))
INTERVALS = 10
# Each CPU has one of these: a few milliseconds of work in two new processes, for ever.
CHURN = 'while :; do head -c 300000 "$0" | gzip -1 >/dev/null; done'

# A title, the addresses in a call, how many modules they are in, and whether they come in runs.
BATCHES = [
    ("A stack: 32 addresses in 4 modules", 32, 4, True),
    ("1,000 addresses in 16 modules", 1000, 16, False),
    ("100,000 addresses in all modules", 100_000, None, False),
]
# The settings under which blazesym, like the agent library, sees what is mapped now.
FRESH = [[], ["cache-ids"], ["query"]]


@contextlib.contextmanager
def started(*command: Arg) -> Iterator[subprocess.Popen[bytes]]:
    quiet = subprocess.DEVNULL
    environment = {key: value for key, value in os.environ.items() if key != "TELESYM_SERVER"}
    with subprocess.Popen(
        command, stdout=quiet, stderr=quiet, env=environment, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def mebibytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) / 1024


def forks() -> int:
    return int(re.findall(r"processes (\d+)", Path("/proc/stat").read_text())[0])


def mark(figure: str, met: bool) -> str:
    return figure if met else f"{figure} missed"


def overhead(folder: Path) -> None:
    """Runs the agent with and without a daemon, and perf, side by side under the same churn."""
    interval = MINUTES * 60 / INTERVALS
    record: list[Arg] = [TELESYM_AGENT, "record", "--all", "--interval", f"{interval}s", "-o"]
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Daemon(folder / "store"))
        commands: dict[str, list[Arg]] = {
            "telesym-agent": [*record, folder / "alone"],
            "with --server --upload": [*record, folder / "served", "--upload"],
            "perf record": ["perf", "record", "-agN", "-F99", "-ecpu-clock", "--buildid-mmap"],
        }
        commands["with --server --upload"] += ["--server", server.address]
        commands["perf record"] += ["-o", folder / "perf.data"]
        for _ in os.sched_getaffinity(0):
            stack.enter_context(started("sh", "-c", CHURN, TELESYM_AGENT))
        running = [stack.enter_context(started(*command)) for command in commands.values()]
        begun, forked = time.monotonic(), forks()
        # Each reading is taken in the middle of an interval.
        sizes = []
        for number in range(INTERVALS):
            time.sleep(max(0, begun + (number + 0.5) * interval - time.monotonic()))
            if any(process.poll() is not None for process in running):
                raise RuntimeError("a profiler ended; sampling the whole machine needs CAP_PERFMON")
            sizes.append([mebibytes(process.pid, "VmRSS") for process in running])
        time.sleep(interval / 2)
        elapsed = time.monotonic() - begun
        shares = [100 * cpu_seconds(process.pid) / elapsed for process in running]
        peaks = [mebibytes(process.pid, "VmHWM") for process in running]
        rate = (forks() - forked) / elapsed
    growth = [last - third for third, last in zip(sizes[2], sizes[-1], strict=True)]

    cpus = len(os.sched_getaffinity(0))
    print(f"At 99 Hz on {cpus} busy CPUs for {MINUTES:g} min, {rate:.0f} new processes a second:\n")
    print(f"| | {' | '.join(commands)} |\n|---|---:|---:|---:|")
    for title, figures, limit in [
        ("CPU, % of a core", shares, 1),
        ("Peak resident MiB", peaks, 25),
        ("Growth from the third interval to the tenth, MiB", growth, 1),
    ]:
        ours = " | ".join(mark(f"{figure:.2f}", figure < limit) for figure in figures[:-1])
        print(f"| {title} (target: under {limit}) | {ours} | {figures[-1]:.2f} |")


def addresses(pid: int, size: int, modules: int | None, in_runs: bool) -> list[int]:
    """At least 100 calls' worth, or 300,000."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    code = [(int(a, 16), int(b, 16)) for a, b in re.findall(r"^(\w+)-(\w+) r-xp .* /", maps, re.M)]
    chance = random.Random(1)
    found = []
    for _ in range(min(100, 300_000 // size)):
        ranges = chance.choices(chance.sample(code, modules or len(code)), k=size)
        if in_runs:
            ranges.sort(key=ranges.copy().index)
        found += [chance.randrange(start, end) for start, end in ranges]
    return found


def microseconds(*command: Arg, offsets: set[str]) -> float:
    """Adds the sum of the offsets to `offsets`. Infinite if the kernel lacks PROCMAP_QUERY."""
    done = daemon.run(*command, check="query" not in command)
    if done.returncode != 0:
        return float("inf")
    nanoseconds, total = done.stdout.split()
    offsets.add(total)
    return float(nanoseconds) / 1000


def race(ours: float, theirs: float) -> str:
    return f"{ours:,.1f} | {theirs:,.1f} | " + mark(f"{theirs / ours:.1f}x", theirs >= ours)


def normalization(folder: Path, peer: Path) -> None:
    program = PROGRAMS / "tests/bench/recording_programs/normalize"
    print("\nNormalizing a running telesymd's addresses, CPU µs a call:\n")
    titles = [
        *("telesym", "blazesym", "ratio (target: 1)"),
        *("telesym, skipping segments", "blazesym, fastest setting", "ratio (target: 1)"),
        "blazesym, never reading the mappings again",
    ]
    print(f"| | {' | '.join(titles)} |\n|---|{'---:|' * len(titles)}")
    with Daemon(folder / "idle") as subject:
        pid, listed = subject.process.pid, folder / "addresses"
        for title, size, modules, in_runs in BATCHES:
            listed.write_bytes(array.array("Q", addresses(pid, size, modules, in_runs)).tobytes())
            args: list[Arg] = [str(pid), listed, str(size)]
            offsets: set[str] = set()
            ours = microseconds(program, *args, offsets=offsets)
            quick = microseconds(program, *args, "skip-segments", offsets=offsets)
            fresh = [microseconds(peer, *args, *words, offsets=offsets) for words in FRESH]
            stale = microseconds(peer, *args, "cache-ids", "cache-maps", offsets=offsets)
            if len(offsets) != 1:
                raise RuntimeError(f"the two sides' offsets differ: {offsets}")
            print(
                f"| {title} | {race(ours, fresh[0])} | {race(quick, min(fresh))} | {stale:,.1f} |"
            )


def run(cache: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        overhead(Path(folder))
        normalization(Path(folder), cache / "peers/release/normalize")
