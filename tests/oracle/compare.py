"""Compares telesym with llvm-symbolizer on real programs. Any unexplained difference fails.

rules.py lists the differences that count as explained.
"""

import argparse
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.bench import corpus
from tests.oracle import llvm, units
from tests.oracle.rules import Answer, SymbolTable, Verdict, judge
from tests.support.daemon import Daemon

# Asking each unit is slow, and past this many differences something else is wrong.
_MAX_DISPUTED = 200


@dataclass(frozen=True)
class Outcome:
    ours: Answer
    oracle: llvm.Chain
    verdict: Verdict

    def __str__(self) -> str:
        lines = [f"{self.ours.address:#x}: {self.verdict.value}"]
        for side, chain in (("telesym", self.ours.chain), ("oracle", self.oracle)):
            lines += [f"  {side:8}{f.name} at {f.file}:{f.line}:{f.column}" for f in chain]
        return "\n".join(lines)


class Oracle:
    """Judges answers about one debug file. It keeps a copy of the DWARF in `scratch`."""

    def __init__(self, debug: Path, scratch: Path) -> None:
        self._text = llvm.section(debug, ".text")
        self._symbols = SymbolTable(llvm.symbols(debug))
        self._copy = scratch / "dwarf-only"
        llvm.copy_only_dwarf(debug, self._copy)

    def sample(self, count: int, seed: int = 1) -> list[int]:
        """Addresses drawn uniformly from .text."""
        return self._text.sample(count, seed)

    def judge(self, answers: list[Answer]) -> list[Outcome]:
        chains = llvm.symbolize(self._copy, (answer.address for answer in answers))
        outcomes = [
            Outcome(ours, chain, judge(ours, chain, self._symbols))
            for ours, chain in zip(answers, chains, strict=True)
        ]
        disputed = sorted({outcome.ours.address for outcome in unexplained(outcomes)})
        by_unit = units.answers_by_unit(self._copy, disputed[:_MAX_DISPUTED])
        return [self._appeal(o, by_unit.get(o.ours.address, [])) for o in outcomes]

    def _appeal(self, outcome: Outcome, chains: list[llvm.Chain]) -> Outcome:
        for chain in chains:
            if judge(outcome.ours, chain, self._symbols) is Verdict.EQUAL:
                return Outcome(outcome.ours, chain, Verdict.OTHER_UNIT)
        return outcome


def unexplained(outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.verdict is Verdict.UNEXPLAINED]


def ask_telesym(daemon: Daemon, binary: Path, debug: Path, addresses: list[int]) -> list[Answer]:
    daemon.telesym("upload", *dict.fromkeys([binary, debug]))
    answers = [Answer.from_json(a) for a in daemon.symbolize(corpus.build_id(binary), addresses)]
    if [answer.address for answer in answers] != addresses:
        raise RuntimeError("telesym did not answer each address in order")
    return answers


def _compare(program: corpus.Program, count: int, seed: int) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as scratch, Daemon(Path(scratch, "store")) as daemon:
        oracle = Oracle(program.debug, Path(scratch))
        addresses = oracle.sample(count, seed)
        return oracle.judge(ask_telesym(daemon, program.binary, program.debug, addresses))


def _print_row(name: str, *cells: object) -> None:
    print(f"{name:10}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="where the corpus is kept")
    parser.add_argument("--count", type=int, default=100_000, help="addresses in each file")
    parser.add_argument("--seed", type=int, default=1, help="chooses the addresses")
    args = parser.parse_args()

    programs = corpus.fetch(args.cache)
    _print_row("file", "addresses", *(verdict.value for verdict in Verdict), "(folded)")
    failures = []
    for program in programs:
        outcomes = _compare(program, args.count, args.seed)
        counts = Counter(outcome.verdict for outcome in outcomes)
        folded = sum(outcome.ours.folded for outcome in outcomes)
        _print_row(program.name, len(outcomes), *(counts[verdict] for verdict in Verdict), folded)
        failures += [f"{program.name} {outcome}" for outcome in unexplained(outcomes)[:10]]
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
