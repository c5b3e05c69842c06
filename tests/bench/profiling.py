"""Symbolizes one profile of ceph-mon addresses with `telesym profile` and with Google's pprof."""

import os
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from tests.bench import corpus
from tests.oracle import llvm
from tests.profile.profiles import BASE, GOROOT, Builder, go, parse
from tests.support import daemon
from tests.support.daemon import TELESYM, Arg, Daemon

SIZES = (10_000, 100_000)
DEPTH = 20
RUNS = 3
TARGET = 10

PPROF_MAIN = """package main
import "github.com/google/pprof/driver"
func main() { if err := driver.PProf(&driver.Options{}); err != nil { panic(err) } }
"""


def build_pprof(folder: Path) -> Path:
    """From the source in Go's tree. `go tool pprof` itself reads no inlined frames from DWARF."""
    shutil.copytree(GOROOT / "src/cmd/vendor", folder / "src")
    (folder / "main.go").write_text(PPROF_MAIN)
    go(folder, "build", "-o", "pprof", "main.go", GOPATH=str(folder), GO111MODULE="off")
    return folder / "pprof"


def make_profile(binary: Path, size: int, path: Path) -> None:
    """`size` addresses spread over the code, in half as many stacks."""
    text = llvm.section(binary, ".text")
    builder = Builder()
    start = BASE + text.offset
    place = {"memory_start": start, "memory_limit": start + text.size, "file_offset": text.offset}
    mapping = builder.mapping(str(binary), corpus.build_id(binary), **place)
    locations = [builder.location(mapping, a - text.address + start) for a in text.sample(size)]
    dice = random.Random(size)
    for first, second in zip(locations[::2], locations[1::2], strict=True):
        builder.sample([first, second, *dice.choices(locations, k=DEPTH - 2)])
    builder.save(path)


def seconds(*command: Arg, **more: str) -> float:
    start = time.perf_counter()
    daemon.run(*command, env=os.environ | more)
    return time.perf_counter() - start


def count_frames(path: Path) -> int:
    return sum(len(location.line) for location in parse(path.read_bytes()).location)


def race(pprof: Path, server: Daemon, source: Path) -> list[str]:
    ours, theirs = source.with_name("ours"), source.with_name("theirs")
    setting = {
        "PPROF_TOOLS": "/usr/lib/llvm-22/bin",
        "PPROF_TMPDIR": str(source.parent),
        "DEBUGINFOD_URLS": "",
    }
    their_times, our_times = [], []
    for _ in range(RUNS):
        flags = ["-symbolize=local", "-proto", f"-output={theirs}"]
        their_times.append(seconds(pprof, *flags, source, **setting))
        our_times.append(seconds(TELESYM, "profile", source, "-o", ours, **server.environment))
    peer, own = statistics.median(their_times), statistics.median(our_times)
    return [
        f"{count_frames(theirs):,}",
        f"{count_frames(ours):,}",
        f"{peer:.2f}",
        f"{own:.3f}",
        f"{peer / own:.1f}x{'' if peer / own >= TARGET else ' missed'}",
    ]


def run(cache: Path) -> None:
    (ceph,) = (program for program in corpus.fetch(cache) if program.name == "ceph-mon")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pprof = build_pprof(folder)
        whole, source = folder / "ceph-mon", folder / "profile"
        daemon.run("eu-unstrip", ceph.binary, ceph.debug, "-o", whole)
        columns = []
        with Daemon(folder / "store") as server:
            server.telesym("upload", ceph.binary, ceph.debug)
            for size in SIZES:
                make_profile(whole, size, source)
                columns.append(race(pprof, server, source))
    titles = [
        "Frames from pprof",
        "Frames from telesym",
        "pprof -symbolize=local with llvm-symbolizer, s",
        "telesym profile, s",
        f"  ratio (target: {TARGET})",
    ]
    print("| ceph-mon, addresses | " + " | ".join(f"{size:,}" for size in SIZES) + " |")
    print("|---" + "|---:" * len(SIZES) + "|")
    for title, *cells in zip(titles, *columns, strict=True):
        print(f"| {title} | " + " | ".join(cells) + " |")
