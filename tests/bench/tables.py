"""The benchmark's tables: what each needs measured, what it shows, and the targets."""

from dataclasses import dataclass

from tests.bench import runs
from tests.bench.corpus import LARGE
from tests.bench.report import Figure, Ratio, Row


@dataclass(frozen=True)
class Table:
    heading: str
    unit: str
    measurements: list[runs.Measurement]
    rows: list[Row]


SIDES = {
    "telesym": "telesym",
    "symcache": "symcache",
    "symcache-paths": "symcache, joining each path",
    "addr2line": "gimli's addr2line",
    "blazesym-dwarf": "blazesym from DWARF",
    "blazesym-gsym": "blazesym from Gsym",
    "gsymreader": "LLVM's GsymReader",
}
BLAZESYM = ("blazesym-dwarf", "blazesym-gsym")
PEERS = tuple(side for side in SIDES if side != "telesym")


def _lookup_rows(prefix: str) -> list[Row]:
    def ratio(subject: str, peers: tuple[str, ...], target: float) -> Ratio:
        return Ratio(subject, tuple(prefix + peer for peer in peers), f"{prefix}telesym", target)

    return [
        *(Figure(title, prefix + side) for side, title in SIDES.items()),
        ratio("blazesym's faster mode ÷ telesym", BLAZESYM, 20),
        ratio("symcache ÷ telesym", ("symcache",), 3),
        ratio("the fastest peer ÷ telesym", PEERS, 1),
    ]


def _thread_rows(what: str, target: float) -> list[Row]:
    threads, control = f"{what} threads", f"{what} control"
    return [
        Figure("Two threads", threads),
        Figure("The control: two processes", control),
        Ratio(
            "threads ÷ control", (threads,), control, target, against_peer=False, of_control=True
        ),
    ]


def _from_source(heading: str, kind: str) -> Table:
    theirs, ours = f"blazesym-{kind}", f"telesym-{kind}"
    rows: list[Row] = [Figure("telesym", ours), Figure("blazesym", theirs)]
    rows.append(Ratio("blazesym ÷ telesym", (theirs,), ours, 10))
    return Table(heading, "CPU ns an address", [runs.uniform(ours), runs.uniform(theirs)], rows)


TABLES = {
    "warm": Table(
        "Warm lookup",
        "CPU ns an address",
        [runs.uniform(side) for side in SIDES],
        _lookup_rows(""),
    ),
    # It only adds a column to the table above.
    "demangling": Table(
        "Warm lookup",
        "",
        [runs.demangled(side) for side in SIDES if side not in ("symcache-paths", "blazesym-gsym")],
        [],
    ),
    "profile": Table(
        "Warm lookup of a real profile",
        "CPU ns an address",
        [runs.profiled(side) for side in SIDES],
        _lookup_rows("profile "),
    ),
    "stream": Table(
        "New addresses over gRPC",
        "CPU ns an address, both ends",
        [runs.remote, *map(runs.uniform, BLAZESYM)],
        [
            Figure("A new stream for each ten batches", "stream"),
            Figure("One stream throughout", "kept-stream"),
            Figure("A call for each batch", "calls"),
            Ratio("blazesym in process ÷ a new stream", BLAZESYM, "stream", 3),
            Ratio("blazesym in process ÷ one stream", BLAZESYM, "kept-stream"),
            Ratio("blazesym in process ÷ calls", BLAZESYM, "calls", 1),
        ],
    ),
    "stack": Table(
        "One stack of 32 addresses",
        "Median wall µs",
        [runs.stacks],
        [
            Figure("`SymbolizeColumns` with no modules", "empty"),
            Figure("`SymbolizeColumns` with a stack", "stack"),
            Ratio("stack ÷ empty", ("stack",), "empty", at_most=1.3, against_peer=False),
            Ratio("with demangling", ("demangled stack",), "demangled empty", against_peer=False),
        ],
    ),
    "convert": Table(
        "Conversion",
        "",
        [runs.conversions],
        [
            Figure("telesym, CPU ms", "telesym ms"),
            Figure("symcache, CPU ms", "symcache ms"),
            Figure("llvm-gsymutil, CPU ms", "gsymutil ms"),
            Ratio("CPU, llvm-gsymutil ÷ telesym", ("gsymutil ms",), "telesym ms", 5),
            Ratio("CPU, symcache ÷ telesym", ("symcache ms",), "telesym ms", 2),
            Figure("telesym, peak MiB", "telesym MiB"),
            Figure("symcache, peak MiB", "symcache MiB"),
            Figure("llvm-gsymutil, peak MiB", "gsymutil MiB"),
            Ratio("memory, symcache ÷ telesym", ("symcache MiB",), "telesym MiB"),
            Ratio(
                "memory, llvm-gsymutil ÷ telesym", ("gsymutil MiB",), "telesym MiB", 4, only=LARGE
            ),
        ],
    ),
    "convert-threads": Table(
        "Conversion on two threads",
        "Speed-up over one thread",
        [runs.conversion_on_threads],
        _thread_rows("convert", 0.8),
    ),
    "size": Table(
        "Index size",
        "MiB",
        [runs.sizes],
        [
            Figure("telesym", "index size"),
            Figure("telesym without demangled names", "bare index size"),
            Figure("symcache", "symcache size"),
            Figure("Gsym", "gsym size"),
            Ratio(
                "symcache ÷ telesym without them",
                ("symcache size",),
                "bare index size",
                1,
                only=LARGE,
            ),
            Ratio(
                "telesym without them ÷ Gsym",
                ("bare index size",),
                "gsym size",
                at_most=2,
                against_peer=False,
                only=LARGE,
            ),
        ],
    ),
    "first": Table(
        "First answer",
        "Wall ms",
        [runs.first_answers],
        [
            Figure("telesym, over gRPC from a stored index", "first telesym"),
            Figure("blazesym from DWARF", "first blazesym-dwarf-single"),
            Figure("gimli's addr2line from DWARF", "first addr2line"),
            Figure("symcache from its file", "first symcache"),
            Figure("LLVM's GsymReader from its file", "first gsymreader"),
            Ratio(
                "blazesym ÷ telesym",
                ("first blazesym-dwarf-single",),
                "first telesym",
                50,
                only=("ceph-mon",),
            ),
            Ratio(
                "symcache or GsymReader ÷ telesym",
                ("first symcache", "first gsymreader"),
                "first telesym",
            ),
        ],
    ),
    "threads": Table(
        "Lookups on two threads",
        "Speed-up over one thread",
        [runs.lookups_on_threads],
        _thread_rows("lookup", 0.9),
    ),
    "busy": Table(
        "Stacks while large files convert",
        "p99, wall µs",
        [runs.while_converting],
        [
            Figure("Idle", "idle p99"),
            Figure("Converting", "busy p99"),
            Ratio("converting ÷ idle", ("busy p99",), "idle p99", at_most=3, against_peer=False),
        ],
    ),
    "gsym": _from_source("Warm lookup from Gsym", "gsym"),
    "apk": _from_source("Warm lookup from an APK", "apk"),
}
