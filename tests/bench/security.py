"""What TLS and a token cost in bulk lookups, beside a daemon with neither."""

import statistics
from pathlib import Path

from tests.bench import corpus, report, runs
from tests.bench.materials import Materials
from tests.support.daemon import Arg, Daemon, new_certificate, new_token

RUNS = 7
TARGET = 0.2
JOBS = {"calls": "Calls", "stream": "A stream"}


def compare(at: Materials, count: int = RUNS) -> dict[str, report.Series]:
    """Each run has a new daemon of each kind, and the kinds take turns to go first."""
    tokens, token = at.folder / "tokens", at.folder / "token"
    token.write_text(new_token(tokens, "default", "symbolize"))
    authority = new_certificate(at.folder / "authority.pem")
    certificate = new_certificate(at.folder / "server.pem", authority)
    tls: list[Arg] = ["--tls-cert", certificate, "--tls-key", certificate.with_suffix(".key")]
    kinds: list[tuple[str, list[Arg], dict[str, Path]]] = [
        ("plain", [], {}),
        ("guarded", ["--tokens", tokens, *tls], {"ca": authority, "token": token}),
    ]
    figures: dict[str, report.Series] = {}
    for _ in range(count):
        for job in JOBS:
            for kind, flags, credentials in kinds:
                with Daemon(at.store, *flags) as daemon:
                    cpu, wall = runs.bulk(at, daemon, job, **credentials)
                figures.setdefault(f"{job} {kind} cpu", []).append(cpu)
                figures.setdefault(f"{job} {kind} rate", []).append(1000 / wall)
        kinds.reverse()
    return figures


def show(results: report.Results) -> None:
    for job, title in JOBS.items():
        plain, guarded = f"{job} plain", f"{job} guarded"
        kept = report.Ratio(
            "throughput kept", (f"{guarded} rate",), f"{plain} rate", 1 - TARGET, against_peer=False
        )
        rows: list[report.Row] = [
            report.Figure("Plain, million addresses a second", f"{plain} rate"),
            report.Figure("TLS and a token, million a second", f"{guarded} rate"),
            kept,
            report.Figure("Plain, CPU ns an address", f"{plain} cpu"),
            report.Figure("TLS and a token, CPU ns", f"{guarded} cpu"),
            report.Ratio("CPU, with ÷ without", (f"{guarded} cpu",), f"{plain} cpu"),
        ]
        lost = 1 - statistics.median(report.mean_of_files(kept.series(results).values()))
        print(f"\n{report.table(title, rows, results)}\n")
        print(f"Throughput lost: {lost:.0%} (target: under {TARGET:.0%}), {kept.verdict(results)}.")


def run(cache: Path) -> None:
    print("One client, with one batch of 10,000 new addresses in flight.")
    print("Throughput is by wall time, and CPU is of both ends.")
    print(report.legend(RUNS))
    results = {}
    for program in corpus.fetch(cache):
        with Materials(program, cache) as at:
            results[program] = compare(at)
    show(results)
