"""The measurements. Each makes one run on one corpus file, and gives its figures by name."""

import filecmp
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from itertools import cycle
from pathlib import Path

from tests.apk.apks import build_apk
from tests.bench import corpus, sides
from tests.bench.materials import MEMBER, Materials, indexes_in
from tests.bench.sides import Reply, Side, Span
from tests.support.daemon import TELESYM, Arg, Daemon, run

Figures = dict[str, float]
Measurement = Callable[[Materials], Figures]

# How far a side's count of frames, and of inlined frames, may be from telesym's. The sides differ
# over padding and code that only a symbol covers.
FRAMES_TOLERANCE = 0.2
INLINED_TOLERANCE = 0.1
STACK = 32


def mismatches(side: str, theirs: Reply, ours: Reply) -> Iterator[str]:
    counts = {
        "frames": (theirs["frames"], ours["frames"], FRAMES_TOLERANCE),
        "inlined frames": (
            theirs["frames"] - theirs["answered"],
            ours["frames"] - ours["answered"],
            INLINED_TOLERANCE,
        ),
    }
    for what, (count, expected, tolerance) in counts.items():
        if count == 0 or abs(count - expected) > tolerance * expected:
            yield f"{side} read {count:,} {what}, and telesym {expected:,}."


def _lookups(at: Materials, span: Span, name: str) -> Figures:
    """One side's warm nanoseconds an address, and its frames an address."""
    modes = [f"{name}-single", f"{name}-batch"] if name.startswith("blazesym") else [name]
    for mode in modes:
        read = at.warmed(mode, span)
        at.mismatches.update(mismatches(mode, read, at.warmed("telesym", span)))
    fastest = min(at.side(mode).turn(span) for mode in modes)
    return {name: fastest, f"{name} frames": read["frames"] / span.size}


@cache
def uniform(name: str) -> Measurement:
    """The same object each time, so that tables which share it have it measured once."""
    return lambda at: _lookups(at, at.uniform, name)


def profiled(name: str) -> Measurement:
    def measure(at: Materials) -> Figures:
        figures = _lookups(at, at.profile, name) if at.profile else {}
        return {f"profile {key}": value for key, value in figures.items()}

    return measure


def demangled(name: str) -> Measurement:
    mode = f"{name}-single" if name.startswith("blazesym") else name

    def measure(at: Materials) -> Figures:
        slow = at.warmed(mode, at.uniform, demangle=True)["cpu"] > 2 * sides.LONG_PASS_SECONDS * 1e9
        side, fifth = at.side(mode, demangle=True), at.uniform.size // 5
        if not slow:
            return {f"demangled {name}": side.turn(at.uniform)}
        # Where a pass takes seconds, each run has the next fifth of the addresses.
        return {f"demangled {name}": side.ask(Span(at.turn % 5 * fifth, fifth))["cpu"] / fifth}

    return measure


def bulk(at: Materials, daemon: Daemon, job: str, **more: object) -> tuple[float, float]:
    """CPU and wall nanoseconds an address, for addresses that a new daemon has not been asked."""
    with at.client_of(daemon, job, **more) as client:
        first, *passes = (client.ask(span) for span in at.fresh)
    if first["weight"] != at.warmed("telesym", at.uniform)["weight"]:
        raise RuntimeError(f"the daemon's answers for {at.program.name} are not the index's")
    cpu, wall = (statistics.median(one[key] for one in passes) for key in ("cpu", "wall"))
    return cpu / at.uniform.size, wall / at.uniform.size


def remote(at: Materials) -> Figures:
    figures = {}
    for job in ("stream", "kept-stream", "calls"):
        with Daemon(at.store) as daemon:
            figures[job], _ = bulk(at, daemon, job)
    return figures


def stacks(at: Materials) -> Figures:
    figures: Figures = {}
    size = at.uniform.size // 5 // STACK * STACK
    with Daemon(at.store) as daemon:
        for demangle, prefix in enumerate(("", "demangled ")):
            with at.client_of(daemon, "stacks", demangle=demangle) as client:
                for span in at.fresh[demangle * 2 :][:2]:
                    client.begin(Span(span.first, size))
                    times = client.lists()
            figures |= {
                prefix + key: statistics.median(times[key]) / 1e3 for key in ("empty", "stack")
            }
    return figures


def cost(*command: Arg) -> tuple[float, float]:
    """A command's CPU milliseconds and peak resident MiB."""
    report = run("/usr/bin/time", "-f", "%U %S %M", *command).stderr.splitlines()[-1]
    user, system, peak_kib = map(float, report.split())
    return (user + system) * 1000, peak_kib / 1024


def cost_of_workers(daemon: Daemon) -> tuple[float, float]:
    """The same for all the workers of the daemon's one upload."""
    daemon.wait_for_log("stored ")
    workers = re.findall(r"a worker took (\S+) s of CPU and (\d+) KiB", daemon.log)
    return sum(float(cpu) for cpu, _ in workers) * 1000, max(int(k) for _, k in workers) / 1024


def conversions(at: Materials) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        costs = {"gsymutil": cost(*at.to_gsym(Path(folder, "gsym")))}
        with Daemon(Path(folder, "store"), "--log-level", "debug") as daemon:
            daemon.telesym("upload", at.program.debug)
            costs["telesym"] = cost_of_workers(daemon)
        costs["symcache"] = cost(*at.to_symcache(Path(folder, "symcache")))
    return {
        f"{who} {unit}": figure
        for who, both in costs.items()
        for unit, figure in zip(("ms", "MiB"), both, strict=True)
    }


def _speed_ups(what: str, one: float, threads: float, control: float) -> Figures:
    """From the seconds that one, two threads and two processes take over equal work."""
    return {f"{what} threads": one / threads, f"{what} control": one / control}


def conversion_on_threads(at: Materials) -> Figures:
    """The control is two processes that each convert the whole file on one thread."""
    if not at.program.large:
        return {}

    def seconds(threads: int, *outputs: str) -> float:
        job = sides.measure("convert", file=at.program.debug, threads=threads)
        with ExitStack() as stack:
            started = [stack.enter_context(Side(*job, f"out={at.folder / o}")) for o in outputs]
            return max(one.lists()["wall"][0] for one in started) / 1e9 / len(outputs)

    outputs = ("one", "two", "left", "right")
    figures = _speed_ups(
        "convert", seconds(1, "one"), seconds(2, "two"), seconds(1, "left", "right")
    )
    if not filecmp.cmp(at.folder / "one", at.folder / "two", shallow=False):
        raise RuntimeError(f"two threads give another index of {at.program.name} than one")
    for name in outputs:
        (at.folder / name).unlink()
    return figures


def lookups_on_threads(at: Materials) -> Figures:
    """Two threads share one engine. The control's processes share only the index's clean pages."""
    # About a quarter of a second, beside which starting a pass costs nothing.
    at.warmed("telesym", at.uniform)
    repeats = max(1, round(0.25e9 / at.side("telesym").ask(at.uniform)["cpu"]))

    def seconds(threads: int, processes: int) -> float:
        with ExitStack() as stack:
            command = at.engine(threads=threads, repeats=repeats)
            engines = [stack.enter_context(Side(*command)) for _ in range(processes)]
            for _ in ("cold", "warm"):
                start = time.monotonic()
                for engine in engines:
                    engine.begin(at.uniform)
                frames = sum(engine.lists()["frames"][0] for engine in engines)
            return (time.monotonic() - start) / frames

    return _speed_ups("lookup", seconds(1, 1), seconds(2, 1), seconds(1, 2))


def sizes(at: Materials) -> Figures:
    (index,) = indexes_in(at.store)
    files = {"index": index, "symcache": at.symcache, "gsym": at.gsym}
    size = {name: path.stat().st_size for name, path in files.items()}
    size["bare index"] = size["index"] - int(run(*sides.measure("size", file=index)).stdout)
    return {f"{name} size": count / 2**20 for name, count in size.items()}


def first_answers(at: Materials) -> Figures:
    """Wall milliseconds from opening to one address's frames, with the files in the page cache."""
    one = Span(at.turn, 1)
    figures = {}
    for name in ("blazesym-dwarf-single", "addr2line", "symcache", "gsymreader"):
        with Side(*at.command(name)) as side:
            figures[f"first {name}"] = side.ask(one)["age"] / 1e6
    with Daemon(at.store) as daemon, at.client_of(daemon, "calls") as client:
        return figures | {"first telesym": client.ask(one)["age"] / 1e6}


def _paced(client: Side, spans: Iterator[Span], until: Callable[[int], bool]) -> list[int]:
    times: list[int] = []
    while not until(len(times)):
        client.begin(next(spans))
        times += client.lists()["stack"]
    return times


def while_converting(at: Materials) -> Figures:
    """Stacks of a small file, while the daemon rebuilds both large files' indexes at once.

    The calls are paced. Back to back, a stall would delay one call of thousands, which p99 hides.
    """
    if at.program.large:
        return {}
    large = [program.debug for program in corpus.fetch(at.cache) if program.large]
    store = at.folder / "busy"
    if not store.exists():
        with Daemon(store) as daemon:
            daemon.telesym("upload", *large)
    size, enough = 10 * STACK, at.uniform.size // 100
    spans = cycle(Span(first, size) for first in range(0, sum(at.fresh[-1]) - size, size))
    idle: list[int] = []
    busy: list[int] = []
    while len(busy) < enough:
        for index in indexes_in(store):
            index.unlink()
        with Daemon(store) as daemon, at.client_of(daemon, "stacks", pause=500) as client:
            daemon.telesym("upload", at.program.debug)
            _paced(client, spans, lambda count: count >= 50)
            idle += _paced(client, spans, lambda count: count >= enough)
            busy += _paced_while_indexing(daemon, large, client, spans)
    p99 = {"idle": idle, "busy": busy}
    return {
        f"{k} p99": statistics.quantiles(v, n=100, method="inclusive")[98] / 1e3
        for k, v in p99.items()
    }


def _paced_while_indexing(
    daemon: Daemon, files: list[Path], client: Side, spans: Iterator[Span]
) -> list[int]:
    assert daemon.store is not None
    before = len(indexes_in(daemon.store))
    commands: list[list[Arg]] = [
        [TELESYM, "symbolize", "--input=virtual-address", corpus.build_id(f), "0x0"] for f in files
    ]
    waiters = [
        subprocess.Popen(c, env=daemon.environment, stdout=subprocess.DEVNULL) for c in commands
    ]
    times = _paced(client, spans, lambda _: all(waiter.poll() is not None for waiter in waiters))
    daemon.stop()
    if len(indexes_in(daemon.store)) != before + len(files):
        raise RuntimeError(f"the large files were not converted:\n{daemon.log}")
    return times


def upload_large_apk(program: corpus.Program) -> Figures:
    """Each process's peak resident MiB, for an APK of one library and 1 GB of assets."""
    with tempfile.TemporaryDirectory() as folder:
        asset = Path(folder, "asset")
        asset.write_bytes(os.urandom(1_000_000))
        assets = {f"assets/{number}.bin": asset for number in range(1000)}
        apk = build_apk(Path(folder, "base.apk"), {MEMBER: program.binary, **assets})
        with Daemon(Path(folder, "store"), "--log-level", "debug") as daemon:
            _, client = cost(TELESYM, "upload", "--server", daemon.address, apk.path)
            status = Path(f"/proc/{daemon.process.pid}/status").read_text()
            peak = int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) / 1024
            return {"client": client, "daemon": peak, "workers": cost_of_workers(daemon)[1]}
