"""Measures telesym beside its peers on the corpus. docs/performance.md gives the method."""

import argparse
import operator
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.bench import android, corpus, identify, large_store, profiling, recording, security
from tests.bench.runs import Figures, run_once, upload_large_apk

RUNS = 3
SUITES: dict[str, Callable[[Path], None]] = {
    "android": android.run,
    "profiling": profiling.run,
    "recording": recording.run,
    "identify": identify.run,
    "security": security.run,
    "large-store": large_store.run,
}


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
    ("blazesym from Gsym, ns", "gsym_blazesym_ns"),
    ("telesym from Gsym, ns", "gsym_lookup_ns"),
    ("  ratio (target: 10)", Ratio("gsym_blazesym_ns", "gsym_lookup_ns", 10)),
    ("blazesym from an APK, ns", "apk_blazesym_ns"),
    ("telesym from an APK, ns", "apk_lookup_ns"),
    ("  ratio (target: 10)", Ratio("apk_blazesym_ns", "apk_lookup_ns", 10)),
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


def cell(row: str | Ratio, program: corpus.Program, figures: Figures) -> str:
    if isinstance(row, str):
        return f"{figures[row]:,.{0 if figures[row] >= 100 else 1}f}"
    mark = " missed" if row.missed(program, figures) else ""
    return f"{figures[row.peer] / figures[row.ours]:.1f}x{mark}"


def measure_lookups(programs: list[corpus.Program], cache: Path, count: int) -> None:
    results = {}
    for program in programs:
        print(f"measuring {program.name}", file=sys.stderr)
        runs = [run_once(program, cache / "peers/release/peers") for _ in range(count)]
        results[program] = {key: statistics.median(r[key] for r in runs) for key in runs[0]}

    table = [["", *(program.name for program in results)], ["---"] + ["---:"] * len(results)]
    table += [[title, *(cell(row, *result) for result in results.items())] for title, row in ROWS]
    for title, *cells in table:
        print(f"| {title:42} | " + " | ".join(f"{text:>11}" for text in cells) + " |")
    peaks = ", ".join(f"{who} {mib:.0f}" for who, mib in upload_large_apk(programs[0]).items())
    print(f"\nUploading a 1 GB APK, peak resident MiB (target: under 200): {peaks}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="holds the corpus and the peers")
    parser.add_argument("--runs", type=int, default=RUNS, help="how many runs to take medians of")
    parser.add_argument(
        "names", nargs="*", help=f"corpus files, or {', '.join(SUITES)}; all by default"
    )
    args = parser.parse_args()
    programs = corpus.fetch(args.cache)
    known = [*(program.name for program in programs), *SUITES]
    if unknown := set(args.names) - set(known):
        parser.error(f"{', '.join(sorted(unknown))}: choose among {', '.join(known)}")
    names = args.names or known
    if chosen := [program for program in programs if program.name in names]:
        measure_lookups(chosen, args.cache, args.runs)
    for name, suite in SUITES.items():
        if name in names:
            print(f"\n## {name}\n", flush=True)
            suite(args.cache)


if __name__ == "__main__":
    main()
