"""A daemon under caps on memory and time, and clients that keep it waiting."""

import os
import re
import resource
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from tests.http.web import Web
from tests.support.api import Api, Fields
from tests.support.daemon import Arg
from tests.support.minio import wait_until

MIB = 1 << 20


def cpu_seconds(pid: int) -> float:
    """Of a process and of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    """The most that has been resident."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


class Capped(Web):
    """The kernel ends it past 3 GiB, threads' stacks included, or two minutes of CPU."""

    def __init__(self, store: Path, *flags: Arg) -> None:
        super().__init__(store, "--worker-memory", "512MiB", *flags)
        self.pid = self.process.pid
        for kind, most in (resource.RLIMIT_DATA, 3 << 30), (resource.RLIMIT_CPU, 120):
            resource.prlimit(self.pid, kind, (most, resource.getrlimit(kind)[1]))

    def __enter__(self) -> "Capped":
        return self

    def __exit__(self, *_: object) -> None:
        assert self.stop() == 0, self.log

    @contextmanager
    def within(self, seconds: float = 2, mib: float = 64) -> Iterator[None]:
        """Bounds the CPU time, which a loaded machine leaves alone, and the added memory."""
        forget_peak(self.pid)
        cpu, memory = cpu_seconds(self.pid), peak_mib(self.pid)
        yield
        cpu, memory = cpu_seconds(self.pid) - cpu, peak_mib(self.pid) - memory
        assert cpu < seconds and memory < mib, f"it took {cpu:.2f} s and {memory:.0f} MiB"

    def metric(self, name: str, limit: str = "") -> float:
        series = f'telesym_{name}{{limit="{limit}"}}' if limit else f"telesym_{name}"
        match = re.search(rf"^{re.escape(series)} (\S+)$", self.get("/metrics").body.decode(), re.M)
        return float(match[1]) if match else 0

    def refusals(self, limit: str) -> float:
        return self.metric("limit_refusals_total", limit)

    def await_use(self, limit: str, amount: int) -> None:
        wait_until(lambda: self.metric("limit_used", limit) == amount)

    def post(self, path: str, size: int, start: bytes = b"", token: str = "") -> socket.socket:
        """A connection that has sent only the start of a body."""
        connection = self.connect()
        head = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {size}\r\n"
        connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + start)
        return connection

    @contextmanager
    def stopped_worker(self) -> Iterator[None]:
        worker = self.stop_a_worker()
        try:
            yield
        finally:
            os.kill(worker, signal.SIGCONT)


class Unfinished:
    """A gRPC call of any shape, which sends only what it is given and reads only when asked."""

    def __init__(self, api: Api, method: str, *requests: Fields) -> None:
        self._requests: SimpleQueue[Fields | None] = SimpleQueue()
        start = api.method(method, "stream_stream")
        # On a loaded machine a handshake may outlast a short --stall-timeout.
        self.call: Any = start(iter(self._requests.get, None), wait_for_ready=True)
        for request in requests:
            self.send(request)

    def send(self, request: Fields | None) -> None:
        """None ends the requests."""
        self._requests.put(request)

    def ask(self, request: Fields) -> Any:
        self.send(request)
        return next(self.call)

    def __enter__(self) -> "Unfinished":
        return self

    def __exit__(self, *_: object) -> None:
        self.call.cancel()
        self.send(None)
