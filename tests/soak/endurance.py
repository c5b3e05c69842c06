"""Lookups over ten times the cache, beside uploads and deletes, with every answer checked."""

import json
import os
import random
import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.cli.subject import frames
from tests.http.web import Web
from tests.limits.capped import MIB, cpu_seconds, peak_mib
from tests.soak.libraries import Frames, Mark, Template, build_id, tombstone
from tests.support.api import Api, module

CACHE_MIB = 32
ALLOWANCE_MIB = 150
UNITS = (4, 16, 48)
ROUND_SECONDS = 20
# Of the daemon, its workers, the commands and this process together.
CORES = 0.5
# How many of the builds that come and go each uploader keeps.
KEPT = 3


class Soak:
    def __init__(self, daemon: Web, folder: Path) -> None:
        self.daemon, self.folder, self.api = daemon, folder, Api(daemon)
        self.templates = [Template(folder, units) for units in UNITS]
        self.counts: Counter[str] = Counter()
        self._lock = threading.Lock()
        # Builds are numbered from 0. Those from `lasting` on come and go.
        self.lasting = 0
        self._next = 0
        self._passing: deque[int] = deque()

    def count(self, what: str, amount: int = 1) -> None:
        with self._lock:
            self.counts[what] += amount

    def template(self, build: int) -> Template:
        return self.templates[build % len(self.templates)]

    def upload(self, *flags: str) -> int:
        with self._lock:
            build, self._next = self._next, self._next + 1
        path = self.template(build).write(self.folder / f"lib{build}.so", build)
        self.daemon.telesym("upload", *flags, path)
        path.unlink()
        return build

    def stock(self) -> int:
        """Uploads the working set, and gives the size of its indexes."""
        size = 0
        while size < 10 * CACHE_MIB * MIB:
            self.lasting = self.upload() + 1
            stored = (self.folder / "store").glob("**/indexes/**/*")
            size = sum(path.stat().st_size for path in stored if path.is_file())
        return size

    def marks(self, build: int, count: int) -> list[Mark]:
        return random.choices(self.template(build).marks, k=count)

    def check(self, build: int, marks: list[Mark], answers: Iterable[Frames]) -> None:
        for mark, answer in zip(marks, answers, strict=True):
            if answer != mark.frames(build):
                raise AssertionError(f"build {build} gave {answer} for {mark}")
        self.count("Addresses checked", len(marks))

    def look_up(self, builds: list[int], count: int) -> list[bool]:
        """Whether each build was found."""
        asked = [(build, self.marks(build, count)) for build in builds]
        modules = [module(build_id(b), *(mark.address for mark in marks)) for b, marks in asked]
        reply = self.api.method("Symbolize")({"modules": modules})
        found = []
        for (build, marks), answer in zip(asked, reply.modules, strict=True):
            statuses = answer.result.DESCRIPTOR.fields_by_name["status"].enum_type.values_by_number
            status = statuses[answer.result.status].name.removeprefix("MODULE_STATUS_")
            assert status in ("OK", "NOT_FOUND"), answer.result
            found.append(status == "OK")
            if found[-1]:
                chains = (
                    [(f.function, f.file, f.line) for f in a.frames] for a in answer.addresses
                )
                self.check(build, marks, chains)
        return found

    def over_grpc(self) -> None:
        assert all(self.look_up(random.sample(range(self.lasting), 3), random.choice([8, 32, 200])))

    def over_http(self) -> None:
        build = random.randrange(self.lasting)
        marks = self.marks(build, 32)
        reply = self.daemon.call(
            "Symbolize", modules=[module(build_id(build), *(mark.address for mark in marks))]
        )
        self.check(build, marks, map(frames, reply.json["modules"][0]["addresses"]))

    def by_command(self) -> None:
        build = random.randrange(self.lasting)
        # The larger takes a stream.
        marks = self.marks(build, random.choice([100, 100, 100, 12_000]))
        answers = self.daemon.symbolize(build_id(build), (mark.address for mark in marks))
        self.check(build, marks, map(frames, answers))

    def as_crash(self) -> None:
        build = random.randrange(self.lasting)
        marks = self.marks(build, 40)
        done = self.daemon.telesym("crash", "--json", "-", input="".join(tombstone(build, marks)))
        crash: Any = json.loads(done.stdout)
        self.check(build, marks, map(frames, crash["threads"][0]["frames"]))

    def while_changing(self) -> None:
        """These may or may not be there, but must be right if they are."""
        self.look_up([random.randint(max(self.lasting, self._next - 4 * KEPT), self._next)], 32)

    def change(self) -> None:
        build = self.upload(*random.choice([[], ["--no-wait"]]))
        assert self.look_up([build], 100) == [True], f"build {build} is not there"
        self.count("Builds uploaded")
        with self._lock:
            self._passing.append(build)
            if len(self._passing) <= 2 * KEPT:
                return
            oldest = self._passing.popleft()
        self.daemon.telesym("delete", build_id(oldest))
        assert self.look_up([oldest], 1) == [False], f"build {oldest} is still there"
        self.count("Builds deleted")

    def cpu(self) -> float:
        return cpu_seconds(os.getpid()) + cpu_seconds(self.daemon.process.pid)

    def round(self, seconds: float) -> None:
        began, cpu = time.monotonic(), self.cpu()
        failed = threading.Event()

        def repeat(step: Callable[[], None], pause: float) -> None:
            try:
                while time.monotonic() < began + seconds and not failed.is_set():
                    step()
                    self.count("Steps")
                    ahead = (self.cpu() - cpu) / CORES - (time.monotonic() - began)
                    failed.wait(max(ahead, pause * random.random()))
            except BaseException:
                failed.set()
                raise

        steps = [(self.over_grpc, 0.0)] * 4 + [(self.over_http, 0.05), (self.while_changing, 0.05)]
        steps += [(self.by_command, 2), (self.as_crash, 2), (self.change, 4), (self.change, 4)]
        with ThreadPoolExecutor(len(steps)) as pool:
            for running in [pool.submit(repeat, *step) for step in steps]:
                running.result()

    def descriptors(self) -> int:
        """The fewest within a second, since connections take a moment to close."""
        counts = []
        for _ in range(10):
            counts.append(len(os.listdir(f"/proc/{self.daemon.process.pid}/fd")))
            time.sleep(0.1)
        return min(counts)


def run(cache: Path, minutes: float) -> None:
    with (
        tempfile.TemporaryDirectory(dir=cache) as folder,
        Web(Path(folder) / "store", "--cache-size", f"{CACHE_MIB}MiB") as daemon,
    ):
        soak = Soak(daemon, Path(folder))
        working_set = soak.stock()
        began, cpu = time.monotonic(), soak.cpu()
        descriptors: list[int] = []
        while len(descriptors) < 2 or time.monotonic() < began + 60 * minutes:
            soak.round(min(ROUND_SECONDS, 30 * minutes))
            descriptors.append(soak.descriptors())
        elapsed = time.monotonic() - began
        cores = (soak.cpu() - cpu) / elapsed
        peak = peak_mib(daemon.process.pid)
        metrics = daemon.get("/metrics").body.decode()
        evictions = float(metrics.split("\ntelesym_cache_evictions_total ")[1].split()[0])
        assert daemon.stop() == 0, daemon.log[-2000:]

    # A leak raises every later count. One high count may be a connection that is slow to close.
    half = len(descriptors) // 2
    early, late = min(descriptors[:half]), min(descriptors[half:])
    rows = {
        "Minutes; cores used": f"{elapsed / 60:.1f}; {cores:.2f}",
        "Cache; working set, MiB": f"{CACHE_MIB}; {working_set / MIB:.0f} in {soak.lasting} builds",
        **{what: f"{count:,}" for what, count in sorted(soak.counts.items())},
        "Evictions": f"{evictions:,.0f}",
        "Descriptors at rest, first half; second half": f"{early}; {late}",
        f"Peak resident MiB (target: {CACHE_MIB + ALLOWANCE_MIB})": f"{peak:.0f}",
    }
    print("| | |\n|---|---:|", *(f"| {what} | {value} |" for what, value in rows.items()), sep="\n")
    assert evictions > soak.lasting and soak.counts["Builds uploaded"], "the run was too short"
    assert late <= early, f"the descriptors grew: {descriptors}"
    assert peak <= CACHE_MIB + ALLOWANCE_MIB, "the daemon took too much memory"
