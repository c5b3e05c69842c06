"""Measures telesym beside its peers on the corpus. docs/performance.md gives the method."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tests.bench import (
    android,
    chart,
    corpus,
    identify,
    large_store,
    profiling,
    recording,
    report,
    runs,
    security,
)
from tests.bench.materials import ADDRESSES, Materials
from tests.bench.real_profiles import NoProfile
from tests.bench.tables import SIDES, TABLES

RUNS = 5
ROWS = [*TABLES, "upload"]
CHART = Path("docs/performance.svg")
SUITES: dict[str, Callable[[Path], None]] = {
    "android": android.run,
    "profiling": profiling.run,
    "recording": recording.run,
    "identify": identify.run,
    "security": security.run,
    "large-store": large_store.run,
}


def add_profile(at: Materials) -> str:
    """Returns a sentence for the report."""
    try:
        sampled = at.add_profile()
    except NoProfile as reason:
        return f"{at.program.name} has no real profile: {reason}."
    return f"{at.program.name}'s has {len(sampled):,} addresses, {len(set(sampled)):,} different."


def take_runs(at: Materials, rows: list[str], count: int) -> dict[str, report.Series]:
    """Each run makes every measurement once, in the reverse of the order of the run before."""
    measurements = list(dict.fromkeys(m for row in rows for m in TABLES[row].measurements))
    figures: dict[str, report.Series] = {}
    for at.turn in range(count):
        start = time.monotonic()
        for measurement in measurements:
            for key, value in measurement(at).items():
                figures.setdefault(key, []).append(value)
        measurements.reverse()
        took = time.monotonic() - start
        print(f"{at.program.name}: run {at.turn + 1} of {count} took {took:.0f} s", file=sys.stderr)
    return figures


def draw_chart(results: report.Results) -> str:
    def means(keys: dict[str, str]) -> dict[str, float]:
        files = {label: report.Figure(label, key).series(results) for key, label in keys.items()}
        return {k: statistics.median(report.mean_of_files(v.values())) for k, v in files.items()}

    lookups = {side: title for side, title in SIDES.items() if side != "symcache-paths"}
    converters = {
        "telesym ms": "telesym",
        "symcache ms": "symcache",
        "gsymutil ms": "llvm-gsymutil",
    }
    mean = f"geometric mean of {len(results)} files"
    return chart.draw(
        {
            f"Warm lookup, CPU ns an address ({mean})": means(lookups),
            f"Conversion, CPU ms ({mean})": means(converters),
        }
    )


def measure_files(programs: list[corpus.Program], args: argparse.Namespace) -> report.Results:
    rows = [row for row in TABLES if row in args.rows]
    results: report.Results = {}
    profiles = []
    mismatches = []
    for program in programs:
        with Materials(program, args.cache, args.addresses) as at:
            if "profile" in rows:
                profiles.append(add_profile(at))
            results[program] = take_runs(at, rows, args.runs)
        mismatches += [f"On {program.name}, {sentence}" for sentence in sorted(at.mismatches)]

    print(report.legend(args.runs), end="\n\n")
    judged = [(TABLES[name].heading, row) for name in rows for row in TABLES[name].rows]
    print(report.verdicts(judged, results))
    for name in rows:
        table = TABLES[name]
        if table.rows:
            print(f"\n### {table.heading}\n\n{report.table(table.unit, table.rows, results)}")
        if name == "profile":
            print("\n" + "\n".join(profiles))
    if mismatches:
        sys.exit("\n".join(["The sides did not do comparable work.", *mismatches]))
    return results


def parse_arguments() -> tuple[argparse.Namespace, list[corpus.Program]]:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="holds the corpus and the peers")
    parser.add_argument("--runs", type=int, default=RUNS, help="how many runs to take medians of")
    parser.add_argument("--addresses", type=int, default=ADDRESSES, help="how many a pass has")
    parser.add_argument(
        "--rows",
        type=lambda text: text.split(","),
        help=f"measure the corpus files in only these ways: {','.join(ROWS)}",
    )
    parser.add_argument(
        "--chart", type=Path, help=f"where to draw the chart; a whole run draws it in {CHART}"
    )
    parser.add_argument(
        "names",
        nargs="*",
        help=f"corpus files, `corpus` for all four, or {', '.join(SUITES)}; all by default",
    )
    args = parser.parse_intermixed_args()
    programs = corpus.fetch(args.cache)
    names = [*(program.name for program in programs), "corpus", *SUITES]
    for given, known in ((args.names, names), (args.rows or [], ROWS)):
        if unknown := set(given) - set(known):
            parser.error(f"{', '.join(sorted(unknown))}: choose among {', '.join(known)}")
    if args.runs < 1 or not 1000 <= args.addresses <= 2 * ADDRESSES:
        parser.error(f"--runs is at least 1, and --addresses from 1000 to {2 * ADDRESSES}")
    args.names = args.names or (["corpus"] if args.rows else names)
    chosen = [program for program in programs if {program.name, "corpus"} & set(args.names)]
    if chosen == programs and not args.rows and args.addresses == ADDRESSES:
        args.chart = args.chart or CHART
    args.rows = args.rows or ROWS
    if "demangling" in args.rows:
        args.rows = [*args.rows, "warm"]
    if args.chart and not {"warm", "convert"} <= set(args.rows):
        parser.error("the chart needs the rows warm and convert")
    return args, chosen


def main() -> None:
    args, programs = parse_arguments()
    if programs and set(args.rows) & set(TABLES):
        results = measure_files(programs, args)
        if args.chart:
            args.chart.write_text(draw_chart(results))
            print(f"drew {args.chart}", file=sys.stderr)
    if programs and "upload" in args.rows:
        peaks = runs.upload_large_apk(programs[0])
        each = ", ".join(f"{who} {mib:.0f}" for who, mib in peaks.items())
        print(f"\nUploading a 1 GB APK, peak resident MiB (target: under 200): {each}")
    for name, suite in SUITES.items():
        if name in args.names:
            print(f"\n## {name}\n", flush=True)
            suite(args.cache)


if __name__ == "__main__":
    main()
