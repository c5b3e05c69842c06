"""Turns the runs' figures into the rows of Markdown tables, and judges them against targets."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tests.bench.corpus import Program

# One value for each run.
Series = list[float]
# Each file's figures by name. A file lacks those that were not measured on it.
Results = dict[Program, dict[str, Series]]
# Below this, code with no threads at all would seem to match the control.
LEAST_CONTROL_SPEED_UP = 1.3


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 4}f}"


def summary(series: Sequence[float]) -> str:
    """The median, and half the distance from the least run to the greatest as a share of it."""
    median = statistics.median(series)
    spread = (max(series) - min(series)) / 2 / median if median else 0
    return number(median) + (f" ±{spread:.0%}" if spread >= 0.005 else "")


def legend(runs: int) -> str:
    return f"Medians of {runs} interleaved runs, ± half the distance between the extremes."


def mean_of_files(files: Iterable[Series]) -> Series:
    """Each run's geometric mean."""
    return [statistics.geometric_mean(run) for run in zip(*files, strict=True)]


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


@dataclass(frozen=True)
class Figure:
    title: str
    key: str

    def series(self, results: Results) -> dict[Program, Series]:
        return {file: figures[self.key] for file, figures in results.items() if self.key in figures}


@dataclass(frozen=True)
class Ratio:
    """The least of the figures `over`, by its median, divided by `under` run by run.

    The target is for the geometric mean. Where a ratio is `against_peer`, it must also be at least
    1 on every file that it counts.
    """

    subject: str
    over: tuple[str, ...]
    under: str
    at_least: float | None = None
    at_most: float | None = None
    against_peer: bool = True
    # The files that it counts, if not all.
    only: tuple[str, ...] = ()
    # Whether `under` is a control's speed-up.
    of_control: bool = False

    @property
    def title(self) -> str:
        return f"→ {self.subject}" + (f" (target: {self.target})" if self.target else "")

    @property
    def target(self) -> str:
        if self.at_most is not None:
            return f"at most {self.at_most:g}"
        return "" if self.at_least is None else f"at least {self.at_least:g}"

    def series(self, results: Results) -> dict[Program, Series]:
        ratios = {}
        for file, figures in results.items():
            if self.under in figures and (not self.only or file.name in self.only):
                over = min((figures[key] for key in self.over), key=statistics.median)
                ratios[file] = [a / b for a, b in zip(over, figures[self.under], strict=True)]
        return ratios

    def verdict(self, results: Results) -> str:
        files = self.series(results)
        unders = [statistics.median(results[file][self.under]) for file in files]
        if self.of_control and min(unders) < LEAST_CONTROL_SPEED_UP:
            return "not judged: no second core was free"
        mean = statistics.median(mean_of_files(files.values()))
        missed = mean < (self.at_least or 0) or (self.at_most is not None and mean > self.at_most)
        lost = [file.name for file, series in files.items() if statistics.median(series) < 1]
        if self.against_peer and lost:
            return f"{'missed: ' if self.target else ''}a peer is ahead on {', '.join(lost)}"
        return "missed" if missed else "met" if self.target else ""


Row = Figure | Ratio


def _mean(row: Row, results: Results) -> str:
    files = row.series(results)
    return summary(mean_of_files(files.values())) if files else ""


def table(corner: str, rows: Sequence[Row], results: Results) -> str:
    """Leaves out the files and rows that have no figures."""
    files = [file for file in results if any(file in row.series(results) for row in rows)]
    rows = [row for row in rows if row.series(results)]
    header = [corner, *(file.name for file in files), "Geometric mean"]
    lines = []
    for row in rows:
        series = row.series(results)
        cells = [summary(series[file]) if file in series else "" for file in files]
        lines.append([row.title, *cells, _mean(row, results)])
    more = {
        "With demangling": [
            _mean(Figure("", f"demangled {row.key}"), results) if isinstance(row, Figure) else ""
            for row in rows
        ],
        "Frames an address": [
            _mean(Figure("", f"{row.key} frames"), results) if isinstance(row, Figure) else ""
            for row in rows
        ],
    }
    for title, cells in more.items():
        if any(cells):
            header.append(title)
            lines = [[*line, cell] for line, cell in zip(lines, cells, strict=True)]
    return markdown(header, lines) if lines else "None of the chosen files has these figures."


def verdicts(rows: Iterable[tuple[str, Row]], results: Results) -> str:
    """One line for each ratio that has a target, or in which a peer is ahead."""
    lines = [
        [f"{heading}: {row.subject}", row.target, _mean(row, results), row.verdict(results)]
        for heading, row in rows
        if isinstance(row, Ratio) and row.series(results) and row.verdict(results)
    ]
    return markdown(["Ratio", "Target", "Geometric mean", "Result"], lines)
