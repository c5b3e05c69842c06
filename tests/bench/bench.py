"""Measures telesym beside its peers on the corpus. docs/performance.md gives the method."""

import argparse
import json
import operator
import random
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.bench import corpus
from tests.oracle import llvm
from tests.support.daemon import PROGRAMS, Daemon, run

ADDRESSES = 100_000
RUNS = 5

Figures = dict[str, float]


@dataclass(frozen=True)
class Ratio:
    """How many times more the peer takes."""

    peer: str
    ours: str
    target: float | None = None
    meets: Callable[[float, float], bool] = operator.ge
    large_only: bool = False

    def missed(self, program: corpus.Program, figures: Figures) -> bool:
        if self.target is None or (self.large_only and not program.large):
            return False
        return not self.meets(figures[self.peer] / figures[self.ours], self.target)


ROWS: list[tuple[str, str | Ratio]] = [
    ("blazesym in process, ns an address", "blazesym_ns"),
    ("telesym in process, ns", "lookup_ns"),
    ("  ratio (target: 10)", Ratio("blazesym_ns", "lookup_ns", 10)),
    ("telesym over gRPC calls, both ends, ns", "calls_ns"),
    ("  ratio (target: above 1)", Ratio("blazesym_ns", "calls_ns", 1, operator.gt)),
    ("telesym over a gRPC stream, both ends, ns", "stream_ns"),
    ("  ratio (target: above 1)", Ratio("blazesym_ns", "stream_ns", 1, operator.gt)),
    ("llvm-gsymutil conversion, CPU ms", "gsym_ms"),
    ("telesym conversion, CPU ms", "convert_ms"),
    ("  ratio (target: 2)", Ratio("gsym_ms", "convert_ms", 2)),
    ("llvm-gsymutil conversion, peak MiB", "gsym_mib"),
    ("telesym conversion, peak MiB", "convert_mib"),
    (
        "  ratio (target: 2 on the large files)",
        Ratio("gsym_mib", "convert_mib", 2, large_only=True),
    ),
    ("Gsym size, MiB", "gsym_size"),
    ("telesym index size, MiB", "index_size"),
]


def convert_with_gsymutil(debug: Path, scratch: Path) -> Figures:
    usage, out = scratch / "usage", scratch / "gsym"
    convert = [
        "llvm-gsymutil-22",
        "--quiet",
        "--num-threads=1",
        f"--convert={debug}",
        f"--out-file={out}",
    ]
    run("/usr/bin/time", "-f", "%U %S %M", "-o", usage, *convert)
    user, system, peak_kib = map(float, usage.read_text().split())
    size = out.stat().st_size / 2**20
    return {"gsym_ms": (user + system) * 1000, "gsym_mib": peak_kib / 1024, "gsym_size": size}


def convert_with_telesym(daemon: Daemon, debug: Path) -> Figures:
    """Counts both workers of an upload: the one that inspects and the one that converts."""
    daemon.telesym("upload", debug)
    daemon.wait_for_log("stored ")
    workers = re.findall(r"a worker took (\S+) s of CPU and (\d+) KiB", daemon.log)
    return {
        "convert_ms": sum(float(cpu) for cpu, _ in workers) * 1000,
        "convert_mib": max(int(peak) for _, peak in workers) / 1024,
    }


def look_up_with_telesym(daemon: Daemon, debug: Path, addresses: Path) -> Figures:
    assert daemon.store is not None
    (index,) = (path for path in daemon.store.glob("*/indexes/**/*") if path.is_file())
    server = [daemon.address, str(daemon.process.pid), corpus.build_id(debug)]
    times: Figures = json.loads(
        run(PROGRAMS / "tests/bench/measure", addresses, index, *server).stdout
    )
    return times | {"index_size": index.stat().st_size / 2**20}


def run_once(program: corpus.Program, peers: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        addresses = scratch / "addresses"
        text, generator = llvm.section(program.debug, ".text"), random.Random(1)
        sample = [text.address + generator.randrange(text.size) for _ in range(ADDRESSES)]
        addresses.write_text("".join(f"{address:#x}\n" for address in sample))
        figures = convert_with_gsymutil(program.debug, scratch)
        with Daemon(scratch / "store", "--log-level", "debug") as daemon:
            figures |= convert_with_telesym(daemon, program.debug)
            figures |= look_up_with_telesym(daemon, program.debug, addresses)
        modes = json.loads(run(peers, program.debug, addresses).stdout)
        return figures | {"blazesym_ns": min(modes.values())}


def cell(row: str | Ratio, program: corpus.Program, figures: Figures) -> str:
    if isinstance(row, str):
        return f"{figures[row]:,.{0 if figures[row] >= 100 else 1}f}"
    mark = " missed" if row.missed(program, figures) else ""
    return f"{figures[row.peer] / figures[row.ours]:.1f}x{mark}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="holds the corpus and the peers")
    parser.add_argument("--runs", type=int, default=RUNS, help="how many runs to take medians of")
    parser.add_argument("names", nargs="*", help="corpus files; all by default")
    args = parser.parse_args()
    programs = corpus.fetch(args.cache)
    if unknown := set(args.names) - {program.name for program in programs}:
        parser.error(f"the corpus has no {', '.join(sorted(unknown))}")

    results = {}
    for program in programs:
        if program.name in args.names or not args.names:
            print(f"measuring {program.name}", file=sys.stderr)
            runs = [run_once(program, args.cache / "peers/release/peers") for _ in range(args.runs)]
            results[program] = {key: statistics.median(r[key] for r in runs) for key in runs[0]}

    table = [["", *(program.name for program in results)], ["---"] + ["---:"] * len(results)]
    table += [[title, *(cell(row, *result) for result in results.items())] for title, row in ROWS]
    for title, *cells in table:
        print(f"| {title:42} | " + " | ".join(f"{text:>11}" for text in cells) + " |")


if __name__ == "__main__":
    main()
