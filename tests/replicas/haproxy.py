"""Runs HAProxy on loopback with the configuration that telesym ships."""

import csv
import os
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.daemon import Daemon
from tests.support.minio import wait_until

PROGRAM = shutil.which("haproxy", path=f"{os.environ['PATH']}:/usr/sbin") or "haproxy"
CONFIGURATION = Path(__file__).parents[2] / "deploy/haproxy.cfg"


class Haproxy(Daemon):
    """To a client it is a daemon."""

    def __init__(self, replicas: list[Daemon], folder: Path) -> None:
        self.variables = {}
        with (
            socket.create_server(("127.0.0.1", 0)) as calls,
            socket.create_server(("127.0.0.1", 0)) as statistics,
        ):
            self.address = f"127.0.0.1:{calls.getsockname()[1]}"
            self._statistics = statistics.getsockname()
            extra = folder / "statistics.cfg"
            extra.write_text(f"global\n    stats socket fd@{statistics.fileno()}\n")
            variables = {f"TELESYM_REPLICA_{n}": r.address for n, r in enumerate(replicas, 1)}
            self.process = subprocess.Popen(
                [PROGRAM, "-db", "-dW", "-f", CONFIGURATION, "-f", extra],
                env=variables | {"TELESYM_BIND": f"fd@{calls.fileno()}"},
                pass_fds=[calls.fileno(), statistics.fileno()],
            )
        wait_until(lambda: self.column("check_status") == ["L7OK"] * len(replicas))

    def column(self, name: str) -> list[str]:
        """One of HAProxy's statistics, for each replica."""
        with socket.create_connection(self._statistics) as connection:
            connection.sendall(b"show stat\n")
            rows = csv.DictReader(connection.makefile())
            return [row[name] for row in rows if row["svname"].startswith("replica")]

    def counts(self, name: str) -> list[int]:
        return [int(text) for text in self.column(name)]

    def stop(self) -> int:
        self.process.kill()
        return self.process.wait()
