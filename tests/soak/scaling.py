"""CPU time and memory at ten times a usual size. Each run has a daemon of its own."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from tests.cli.subject import frames
from tests.limits.capped import Unfinished, cpu_seconds, peak_mib
from tests.profile import profiles
from tests.soak.libraries import FUNCTIONS_PER_UNIT, Mark, Template, build_id, tombstone
from tests.support import daemon as programs
from tests.support.api import Api, module
from tests.support.daemon import TELESYM, Arg, Daemon

TARGET = 12
RUNS = 3
# A usual size whose CPU time is more start-up than this would hide growth.
MOST_START_UP = 0.2
LARGEST_UNITS = 1200


@dataclass(frozen=True)
class Cost:
    seconds: float
    # The peaks of the daemon, of its largest worker and of the command.
    mib: tuple[float, float, float]


class Meter:
    def __init__(self, daemon: Daemon, folder: Path) -> None:
        self.daemon, self._times = daemon, folder / "times"
        self._seconds = -cpu_seconds(daemon.process.pid)
        self._command_mib = 0.0

    def telesym(self, *args: Arg, input: str = "") -> str:
        timed: list[Arg] = ["time", "-f", "%U %S %M", "-o", self._times, TELESYM, *args]
        done = programs.run(*timed, env=self.daemon.environment, input=input)
        user, system, kib = map(float, self._times.read_text().split())
        self._seconds += user + system
        self._command_mib = max(self._command_mib, kib / 1024)
        return done.stdout

    def cost(self) -> Cost:
        pid = self.daemon.process.pid
        workers = re.findall(r"a worker took \S+ s of CPU and (\d+) KiB", self.daemon.log)
        worker_mib = max(map(int, workers), default=0) / 1024
        return Cost(
            self._seconds + cpu_seconds(pid), (peak_mib(pid), worker_mib, self._command_mib)
        )


# Does the work that is measured. It may return a check, which is not.
Job = Callable[[Meter], Callable[[], None] | None]


class Inputs:
    """Each case makes its input at a size. Those that look up addresses use build 0."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.template = cache(lambda units: Template(folder, units))
        self.marks = self.template(LARGEST_UNITS).marks
        library = self.template(LARGEST_UNITS).write(folder / "lib0.so", 0)
        with Daemon(folder / "stocked") as daemon:
            daemon.telesym("upload", library)
        library.unlink()

    def dwarf(self, functions: int) -> Job:
        template = self.template(-(-functions // FUNCTIONS_PER_UNIT))
        path, last = template.write(self.folder / "input", 1), template.marks[-1]

        def job(meter: Meter) -> Callable[[], None]:
            meter.telesym("upload", path)

            def check() -> None:
                [answer] = meter.daemon.symbolize(build_id(1), [last.address])
                assert frames(answer) == last.frames(1)

            return check

        return job

    def mapping(self, classes: int) -> Job:
        path = self.folder / "input"
        with path.open("w") as file:
            for n in range(classes):
                file.write(f"com.example.feature{n % 97}.Screen{n} -> a.c{n}:\n")
                for m in range(10):
                    file.write(f"    1:4:int com.example.Util{n + m}.help{m}():7:10 -> m{m}\n")
                    file.write(f"    1:4:void show{n}Item{m}(int):{m + 20} -> m{m}\n")
        mapping_id = "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()

        def job(meter: Meter) -> Callable[[], None]:
            meter.telesym("upload", path)

            def check() -> None:
                trace = f"\tat a.c{classes - 1}.m3(SourceFile:2)\n"
                done = meter.daemon.telesym("crash", "--with", mapping_id, "-", input=trace)
                assert f"show{classes - 1}Item3(Screen{classes - 1}.java:23)" in done.stdout

            return check

        return job

    def log(self, count: int) -> Job:
        lines: list[str] = []
        for first in range(0, count, 30):
            prefix = f"12-25 10:00:00.123  {first + 1}  {first + 1} F DEBUG   : "
            stack = tombstone(0, self.marks[first : min(first + 30, count)])
            lines += [prefix + line for line in ["backtrace:\n", *stack]]
        # It goes through a pipe, since the answer to a file has a limit.
        text = "".join(lines)

        def job(meter: Meter) -> None:
            assert meter.telesym("crash", "-", input=text).count("inner_b00000") == count

        return job

    def log_by_lines(self, count: int) -> Job:
        marks = self.marks[:count]

        def job(meter: Meter) -> None:
            with Unfinished(Api(meter.daemon), "SymbolizeLog") as stream:
                for mark, line in zip(marks, tombstone(0, marks), strict=True):
                    assert mark.frames(0)[0][0] in stream.ask({"text": line}).report.text

        return job

    def profile(self, count: int) -> Job:
        builder, marks = profiles.Builder(), self.marks[:count]
        mapping = builder.mapping("/lib/lib0.so", build_id(0))
        for mark in marks:
            location = builder.location(mapping, profiles.BASE + mark.address)
            builder.sample(range(location, max(location - 8, 0), -1))
        path, out = builder.save(self.folder / "input"), self.folder / "output"

        def check() -> None:
            assert profiles.frames(profiles.parse(out.read_bytes()))[count] == marks[-1].frames(0)

        def job(meter: Meter) -> Callable[[], None]:
            meter.telesym("profile", path, "-o", out)
            return check

        return job

    def batch(self, count: int) -> Job:
        # Half a million functions would not fit in a reply.
        marks: list[Mark] = list(islice(cycle(self.marks[: count // 10 + 1]), count))
        request = {"modules": [module(build_id(0), *(mark.address for mark in marks))]}

        def job(meter: Meter) -> None:
            symbolize = Api(meter.daemon).method("SymbolizeColumns")
            # One is too quick for the kernel's clock ticks.
            for _ in range(20):
                assert marks[-1].frames(0)[0][0].encode() in symbolize(request).SerializeToString()

        return job


def measure(job: Job, folder: Path, stocked: bool) -> Cost:
    """The cheapest of several runs, since a machine's other work only ever adds."""
    costs = []
    for turn in range(RUNS):
        store = folder / ("stocked" if stocked else "empty")
        with Daemon(store, "--log-level", "debug") as daemon:
            # Opening the index is not the work that grows.
            assert not stocked or Api(daemon).status(build_id(0)) == "OK"
            meter = Meter(daemon, folder)
            check = job(meter)
            costs.append(meter.cost())
            if check and turn == 0:
                check()
        if not stocked:
            shutil.rmtree(store)
    return min(costs, key=lambda cost: cost.seconds)


def run(cache: Path) -> None:
    with tempfile.TemporaryDirectory(dir=cache) as name:
        folder = Path(name)
        inputs = Inputs(folder)
        cases: list[tuple[str, Callable[[int], Job], int, bool]] = [
            ("DWARF, functions", inputs.dwarf, 60_000, False),
            ("Mapping, classes", inputs.mapping, 25_000, False),
            ("Log, frames", inputs.log, 20_000, True),
            ("Log a line at a time, frames", inputs.log_by_lines, 2_000, True),
            # Past 250,000 the command sends parts and merges them, which costs more for each.
            ("Profile, locations", inputs.profile, 25_000, True),
            ("Batch, addresses", inputs.batch, 100_000, True),
        ]
        print(
            "Memory is the sum of the peaks of the daemon, a worker and the command, less that at"
        )
        print(f"size 1. The target for each growth is at most {TARGET}.\n")
        print("| Input | Usual size | CPU s at 1; usual; tenfold | Growth | MiB | Growth |")
        print("|---|---:|---:|---:|---:|---:|")
        faults = []
        for title, make, size, stocked in cases:
            least, usual, large = (measure(make(n), folder, stocked) for n in (1, size, 10 * size))
            mib = [sum(cost.mib) - sum(least.mib) for cost in (usual, large)]
            growth = large.seconds / usual.seconds, mib[1] / max(mib[0], 1)
            seconds = "; ".join(f"{cost.seconds:.2f}" for cost in (least, usual, large))
            memory = f"{mib[0]:.0f}; {mib[1]:.0f} | {growth[1]:.1f}x"
            print(f"| {title} | {size:,} | {seconds} | {growth[0]:.1f}x | {memory} |", flush=True)
            if max(growth) > TARGET:
                faults.append(f"{title}: it grows more than {TARGET} times")
            if least.seconds > MOST_START_UP * usual.seconds:
                faults.append(f"{title}: start-up hides the growth; raise the usual size")
    assert not faults, "; ".join(faults)
