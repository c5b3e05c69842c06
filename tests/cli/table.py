"""Reads what `telesym upload`, `list` and `show` print."""

import json
import re
from subprocess import CompletedProcess
from typing import Any

from tests.support.daemon import Daemon


def table(done: CompletedProcess[str]) -> list[list[str]]:
    """The rows below the heading, as cells."""
    return [re.split("  +", line) for line in done.stdout.splitlines() if "  " in line][1:]


def ids(done: CompletedProcess[str]) -> list[str]:
    return [row[0] for row in table(done)]


def show(daemon: Daemon, build: str) -> Any:
    return json.loads(daemon.telesym("show", build, "--json").stdout)


def names(daemon: Daemon, build: str) -> list[str]:
    return [file["name"] for file in show(daemon, build)["files"]]
