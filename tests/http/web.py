"""A daemon that serves HTTP, and a plain client for it."""

import http.client
import json
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.cli.subject import LEAF, Program
from tests.support.daemon import TELESYMD, Arg, Daemon, run


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body)

    @property
    def error(self) -> tuple[int, str]:
        return self.status, self.json["code"]


def read_reply(connection: socket.socket) -> Reply:
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Reply(response.status, response.headers, response.read())


class Web(Daemon):
    def __init__(self, store: Path, *flags: Arg, host: str = "127.0.0.1") -> None:
        super().__init__(store, "--http", f"{host}:0", *flags)
        self.port = int(self.wait_for_log(r"serving HTTP on \S+:(\d+)")[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> "Web":
        return self

    def send(
        self, verb: str, path: str, body: Any = None, token: str = "", **headers: str
    ) -> Reply:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        if token:
            named["Authorization"] = f"Bearer {token}"
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(verb, path, body, named)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, **options: str) -> Reply:
        return self.send("GET", path, **options)

    def call(self, method: str, token: str = "", **fields: Any) -> Reply:
        return self.send("POST", f"/v1/{method}", json.dumps(fields), token)

    def upload(self, *paths: Path, token: str = "") -> None:
        for path in paths:
            reply = self.send("PUT", f"/v1/files/{path.name}", path.read_bytes(), token)
            assert reply.status == 200, reply.body

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=120)

    def begin_upload(self, size: int) -> socket.socket:
        """A connection on which the daemon has asked for the body."""
        connection = self.connect()
        head = f"Host: localhost\r\nContent-Length: {size}\r\nExpect: 100-continue\r\n"
        connection.sendall(f"PUT /v1/files/app HTTP/1.1\r\n{head}\r\n".encode())
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        return connection


def curl(*args: Arg, **options: Any) -> Any:
    return run("curl", "-q", "-sS", "--noproxy", "*", "--fail-with-body", *args, **options)


def make_token(file: Path, tenant: str, scopes: str) -> str:
    done = run(TELESYMD, "token", "--tokens", file, "--tenant", tenant, "--scopes", scopes)
    return done.stdout.strip()


def leaf_module(program: Program) -> dict[str, Any]:
    """Asks for demo::Leaf."""
    return {
        "id": program.id,
        "address_kind": "ADDRESS_KIND_VIRTUAL_ADDRESS",
        "addresses": [program.symbol(LEAF)[0]],
    }


def crash_report(program: Program, with_id: bool = True) -> str:
    """A tombstone of a crash in demo::Leaf."""
    build = f" (BuildId: {program.id})" if with_id else ""
    return (
        "*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***\n"
        "Build fingerprint: 'acme/phone/phone:14/AB1/7:user/release-keys'\n"
        "pid: 4400, tid: 4400, name: game  >>> com.example.game <<<\n"
        "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0\n"
        "backtrace:\n"
        f"      #00 pc {program.symbol(LEAF)[0]:016x}  /data/local/tmp/app{build}\n"
    )


def with_id(program: Program, build_id: str) -> bytes:
    return program.path.read_bytes().replace(bytes.fromhex(program.id), bytes.fromhex(build_id))
