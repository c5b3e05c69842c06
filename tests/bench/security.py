"""What TLS and a token cost in bulk lookups, beside a daemon with neither."""

import json
import statistics
import tempfile
from pathlib import Path

from tests.bench import corpus
from tests.oracle import llvm
from tests.support import daemon
from tests.support.daemon import PROGRAMS, Arg, Daemon, new_certificate, new_token

ADDRESSES = 100_000
TURNS = 7
TARGET = 0.2
WAYS = {"calls_ns": "calls", "stream_ns": "a stream"}


def compare(debug: Path, folder: Path, turns: int = TURNS) -> dict[str, tuple[float, float, float]]:
    """For each way: ns an address without and with protection, and the share of throughput lost."""
    store, listed, tokens, token = (folder / n for n in ("store", "addresses", "tokens", "token"))
    module = corpus.build_id(debug)
    listed.write_text("".join(f"{a:#x}\n" for a in llvm.section(debug, ".text").sample(ADDRESSES)))
    token.write_text(new_token(tokens, "default", "symbolize"))
    authority = new_certificate(folder / "authority.pem")
    certificate = new_certificate(folder / "server.pem", authority)
    tls: list[Arg] = ["--tls-cert", certificate, "--tls-key", certificate.with_suffix(".key")]

    def measure(server: Daemon, *credentials: Path) -> dict[str, float]:
        where = [server.address, str(server.process.pid), module]
        done = daemon.run(PROGRAMS / "tests/bench/measure", listed, store, *where, *credentials)
        return dict(json.loads(done.stdout))

    with Daemon(store) as plain, Daemon(store, "--tokens", tokens, *tls) as guarded:
        plain.telesym("upload", debug)
        pairs = [(measure(plain), measure(guarded, authority, token)) for _ in range(turns)]
    return {
        way: (
            statistics.median(before[way] for before, _ in pairs),
            statistics.median(after[way] for _, after in pairs),
            statistics.median(1 - before[way] / after[way] for before, after in pairs),
        )
        for way in WAYS
    }


def run(cache: Path) -> None:
    print(f"CPU of both ends for an address; medians of {TURNS} turns.\n")
    print(f"| | Plain, ns | TLS and a token, ns | Throughput lost (target: under {TARGET:.0%}) |")
    print("|---|---:|---:|---:|")
    for program in corpus.fetch(cache):
        with tempfile.TemporaryDirectory() as folder:
            for way, (plain, guarded, lost) in compare(program.debug, Path(folder)).items():
                mark = "" if lost < TARGET else " missed"
                row = f"{plain:.0f} | {guarded:.0f} | {lost:.0%}{mark}"
                print(f"| {program.name}, {WAYS[way]} | {row} |", flush=True)
