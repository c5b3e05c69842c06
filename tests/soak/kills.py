"""Kills the daemon at 200 random moments under uploads."""

import secrets
import tempfile
from pathlib import Path

from tests.cli.subject import Program
from tests.faults.killer import Killer

KILLS = 200


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = Program.build(folder / "app")
        tally = Killer(folder / "store", program, secrets.randbits(32)).run(KILLS)
    print(f"{KILLS} kills: all {len(tally.acknowledged)} acknowledged uploads are whole.")
    print(f"{tally.interrupted} were cut off: {tally.committed} whole, and the rest absent.")
