"""Scores the vote that identifies a module. docs/identify.md gives the method."""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from tests.bench.identify_programs import builds, trials
from tests.support.api import Api, upload_messages
from tests.support.daemon import Daemon

VERSIONS = 24
TRIALS_PER_BUILD = 20
CANDIDATES = 200
ABSENT = ("not stored", "lone neighbour")
STACKS = ("return addresses", "tombstone")

Counts = Counter[tuple[str, str, str]]
Cell = Callable[[Counts], str]


def _sum(counts: Counts, outcome: str, kinds: tuple[str, ...], situations: tuple[str, ...]) -> int:
    return sum(
        count
        for (kind, situation, what), count in counts.items()
        if what == outcome and kind in (kinds or (kind,)) and situation in situations
    )


def share(
    part: str,
    whole: str,
    kinds: tuple[str, ...] = (),
    situations: tuple[str, ...] = ("stored",),
    meets: Callable[[float], bool] = lambda _: True,
) -> Cell:
    def cell(counts: Counts) -> str:
        some, count = (_sum(counts, outcome, kinds, situations) for outcome in (part, whole))
        ratio = some / max(count, 1)
        return f"{some:,} of {count:,} ({ratio:.1%}){'' if meets(ratio) else ' missed'}"

    return cell


def right_build(kind: str, target: float = 0) -> Cell:
    return share("right build where they differ", "differ", (kind,), meets=lambda r: r >= target)


ROWS: list[tuple[str, Cell]] = [
    ("**The build that ran is stored**", lambda _: ""),
    ("Wrong functions (target: none)", share("wrong function", "frames given", meets=(0.0).__eq__)),
    ("Right build, return addresses (target: 95%)", right_build("return addresses", 0.95)),
    ("Right build, tombstone (target: 95%)", right_build("tombstone", 0.95)),
    ("Right build, with 2 junk addresses", right_build("junk")),
    ("Right build, 16 absolute addresses", right_build("absolute")),
    (
        "Right load address (target: 95%)",
        share("right load address", "trials", ("absolute",), meets=lambda ratio: ratio >= 0.95),
    ),
    ("Trials left out above: a neighbour has the same code", share("same code", "trials")),
    ("A neighbour with the same code is named", share("same-code neighbour named", "trials")),
    ("Any other build is named", share("other named", "trials")),
    ("Frames given, with no junk", share("frames given", "frames", STACKS)),
    ("Wrong lines", share("wrong line", "frames given")),
    ("**It is not stored**", lambda _: ""),
    (
        "Wrong functions (target: none)",
        share("wrong function", "frames given", (), ABSENT, (0.0).__eq__),
    ),
    (
        "A neighbour with the same code is named",
        share("same-code neighbour named", "trials", (), ABSENT),
    ),
    ("Any other build is named", share("other named", "trials", (), ABSENT)),
    ("Wrong load addresses", share("wrong load address", "trials", ("absolute",), ABSENT)),
    ("Wrong lines", share("wrong line", "frames given", (), ABSENT)),
]


def latency(api: Api, architecture: str, stored: list[builds.Build]) -> list[str]:
    """Fills the store up with copies under other IDs. They tie, which costs a vote the most."""
    for number in range(len(stored), CANDIDATES):
        build = stored[number % len(stored)]
        new_id = random.Random(f"{architecture} {number}").randbytes(20)
        copy = build.path.read_bytes().replace(bytes.fromhex(build.id), new_id)
        api.send(upload_messages(copy, builds.LIBRARY))
    identify = api.method("IdentifyModule")
    generator = random.Random(1)
    cells = []
    for make in (trials.listed, trials.absolute):
        requests = [make(build, generator).request(architecture) for build in stored * 4]
        if len(identify(requests[0]).modules[0].candidates) != CANDIDATES:
            raise RuntimeError("some of the candidates did not load")
        times = []
        for request in requests:
            start = time.perf_counter()
            identify(request)
            times.append(1000 * (time.perf_counter() - start))
        median = statistics.median(times)
        cells.append(f"{median:.1f}, at most {max(times):.1f}{'' if median < 50 else ' missed'}")
    return cells


def evaluate(subject: builds.Subject, cache: Path, trials_per_build: int) -> None:
    columns = []
    for architecture in builds.TARGETS:
        print(f"identify: {architecture}", file=sys.stderr)
        stored = builds.make_builds(subject, architecture, cache / "builds")
        with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder)) as daemon:
            api = Api(daemon)
            for build in stored:
                api.upload(build.path)
            scorer = trials.Scorer(api, architecture, stored)
            scorer.run(trials_per_build, seed=1)
            cells = [cell(scorer.counts) for _, cell in ROWS]
            columns.append([architecture, "---:", *cells, "", *latency(api, architecture, stored)])
    titles = ["", "---", *(title for title, _ in ROWS), f"**{CANDIDATES} candidates, warm**"]
    titles += ["One stack, median ms (target: 50)", "16 absolute addresses, median ms (target: 50)"]
    for row in zip(titles, *columns, strict=True):
        print("| " + " | ".join(row) + " |")


def run(cache: Path) -> None:
    evaluate(builds.lua(cache / "identify", VERSIONS), cache / "identify", TRIALS_PER_BUILD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="holds the builds")
    parser.add_argument("--tune", action="store_true", help="use the agent library, and not Lua")
    args = parser.parse_args()
    if args.tune:
        evaluate(builds.agent_library(VERSIONS), args.cache / "identify", TRIALS_PER_BUILD)
    else:
        run(args.cache)


if __name__ == "__main__":
    main()
