"""Reads a program's commands and options from its own --help, as CLI11 lays that out."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# Where descriptions start. After a longer term, the description has the next line to itself.
COLUMN = 30


@dataclass
class Entry:
    """An option or a positional argument."""

    names: list[str]
    # Such as FILE. Empty for a switch.
    value: str
    default: str
    variable: str
    required: bool
    choices: list[str]
    text: str

    @property
    def takes_path(self) -> bool:
        return re.match(r"FILE|DIR|PATH|OUT|APK", self.value) is not None


@dataclass
class Command:
    words: list[str]
    summary: str
    usage: str
    tables: dict[str, list[Entry]] = field(default_factory=dict)
    paragraphs: list[list[str]] = field(default_factory=list)
    commands: list["Command"] = field(default_factory=list)

    @property
    def options(self) -> list[Entry]:
        entries = (entry for table in self.tables.values() for entry in table)
        return [entry for entry in entries if entry.names[0].startswith("-")]


def _rows(lines: list[str]) -> Iterator[tuple[str, str]]:
    for row in re.split(r"\n(?=  \S)", "\n".join(lines)):
        first, _, rest = row.partition("\n")
        term, text = (first, rest) if rest else (first[:COLUMN], first[COLUMN:])
        yield term.strip(), " ".join(text.split())


def _entry(term: str, text: str) -> Entry:
    variable = re.search(r"\(Env:(\w+)\)", term)
    bare = re.split(r" (?:\.\.\.|REQUIRED|\(Env:|Needs:|Excludes:)", term)[0]
    names, _, value = bare.partition(" ")
    # In [TENANT=]SIZE, the sign starts no default.
    value, default = (*re.split(r"=(?!\])", value, maxsplit=1), "")[:2]
    value, _, choices = value.partition(":{")
    return Entry(
        names=names.split(","),
        value=value,
        # This default is that of the machine that builds the package.
        default="" if names == "--workers" else default,
        variable=variable[1] if variable else "",
        required=" REQUIRED" in term,
        choices=re.findall(r"[\w-]+", choices),
        text=text,
    )


def read(program: Path, *words: str) -> Command:
    """Describes the program, or one of its commands, with all commands below that."""
    # Defaults under the home directory then come out as ~/…
    text = subprocess.check_output([program, *words, "--help"], env={"HOME": "~"}, text=True)
    head, *blocks = (block.splitlines() for block in re.split(r"\n\n+", text.strip()))
    if not head[-1].startswith("Usage: "):
        raise ValueError(f"{program} {' '.join(words)} --help has no usage line")
    command = Command([program.name, *words], " ".join(head[:-1]), head[-1].removeprefix("Usage: "))
    for title, *lines in blocks:
        if title in ("Commands:", "Subcommands:"):
            command.commands = [read(program, *words, name) for name, _ in _rows(lines)]
        elif title == "Positionals:" or (title.endswith(":") and lines and lines[0][:3] == "  -"):
            command.tables[title[:-1]] = [_entry(*row) for row in _rows(lines)]
        else:
            command.paragraphs.append([title, *lines])
    return command
