"""Upstream servers for tests: Debian's debuginfod, and one that answers as it is told to."""

import os
import re
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from tests.elf.programs import Program, places
from tests.support.daemon import Daemon

PROBE = f"/buildid/{b'telesym-health-probe'.hex()}/debuginfo"


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass(frozen=True)
class Release:
    """A program as a distribution ships it."""

    program: Program
    debug: Path
    stripped: Path
    dwz: Path
    dwz_id: str

    @property
    def id(self) -> str:
        return self.program.id

    def inner_frames(self, daemon: Daemon, module: str | None = None) -> Any:
        offset = self.program.offset(self.program.call("probe_inner").address)
        return places(daemon.symbolize(module or self.id, [offset], kind="file-offset")[0])


class Debuginfod:
    """The real one, serving a folder."""

    def __init__(self, files: Path, state: Path) -> None:
        # With DEBUGINFOD_URLS it would pass its misses on.
        environment = {"PATH": os.environ["PATH"], "HOME": str(state), "TMPDIR": str(state)}
        self._log = state / "log"
        # It takes no port 0, so another program may get the chosen one first.
        for _ in range(10):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.port = probe.getsockname()[1]
            with self._log.open("w") as log:
                self._process = subprocess.Popen(
                    ["debuginfod", "-d:memory:", "-c1", f"-p{self.port}", "-F", files],
                    env=environment,
                    stdout=log,
                    stderr=log,
                )
            wait_until(lambda: self._process.poll() is not None or self._started())
            if self._process.poll() is None:
                self.url = f"http://127.0.0.1:{self.port}"
                return
        raise RuntimeError(self._log.read_text())

    def _started(self) -> bool:
        return "started http server" in self._log.read_text()

    def get(self, path: str) -> bytes:
        """The whole reply."""
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return connection.makefile("rb").read()

    def wait_for(self, build_id: str, kind: str) -> None:
        wait_until(lambda: re.match(rb"\S+ 200", self.get(f"/buildid/{build_id}/{kind}")))

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()


def head(status: int, **headers: object) -> bytes:
    fields = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\nConnection: close\r\n{fields}\r\n".encode()


def reply(status: int, body: bytes = b"", **headers: object) -> bytes:
    return head(status, Content_Length=len(body), **headers) + body


class Scripted:
    """Gives each path the bytes in `replies`, or what a generator there yields."""

    def __init__(self, certificate: Path | None = None) -> None:
        """With a certificate, whose key is beside it, it speaks HTTPS."""
        self.replies: dict[str, bytes | Callable[[], Iterator[bytes]]] = {}
        self.otherwise: bytes | Callable[[], Iterator[bytes]] = reply(404)
        self.connections = 0
        self.requests: list[str] = []
        self.authorizations: set[str | None] = set()
        self.released = threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def handle(self) -> None:
                outer.connections += 1
                with suppress(ConnectionError, ssl.SSLError):
                    super().handle()

            def do_GET(self) -> None:
                outer.authorizations.add(self.headers["Authorization"])
                answer = outer.replies.get(self.path, outer.otherwise)
                outer.requests.append(self.path)
                for part in answer() if callable(answer) else [answer]:
                    self.wfile.write(part)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.host}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def set(self, build_id: str, kind: str, answer: Any) -> None:
        whole = reply(200, answer.read_bytes()) if isinstance(answer, Path) else answer
        self.replies[f"/buildid/{build_id}/{kind}"] = whole

    def offer(self, release: Release) -> None:
        self.set(release.id, "debuginfo", release.debug)
        self.set(release.id, "executable", release.stripped)
        self.set(release.dwz_id, "debuginfo", release.dwz)

    def held(self, answer: bytes) -> Callable[[], Iterator[bytes]]:
        """A reply that waits for `released`."""

        def later() -> Iterator[bytes]:
            self.released.wait()
            yield answer

        return later

    def stop(self) -> None:
        self.released.set()
        self._server.shutdown()
        self._server.server_close()


@contextmanager
def refusing_url() -> Iterator[str]:
    """A port that is ours, and where nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"
