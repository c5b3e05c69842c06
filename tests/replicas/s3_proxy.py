"""An HTTP proxy on loopback before MinIO, which records requests and can spoil them."""

import http.client
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    port: int
    status: int | None = None

    def __str__(self) -> str:
        return f"{self.method} {unquote(self.path)}"

    def forward(self) -> Reply:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as minio:
            minio.request(self.method, self.path, self.body or None, self.headers)
            reply = minio.getresponse()
            headers = {name.lower(): value for name, value in reply.getheaders()}
            headers.pop("transfer-encoding", None)
            body = reply.read()
            return Reply(reply.status, {"content-length": str(len(body))} | headers, body)


# With no reply, the connection is closed.
Fault = Callable[[Request], Reply | None]


def answer(status: int, body: str, **headers: str) -> Fault:
    return lambda _: Reply(status, {"content-length": str(len(body))} | headers, body.encode())


def error(status: int, code: str, message: str = "no") -> Fault:
    return answer(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>")


def hang_up(_: Request) -> None:
    return None


def lose_reply(request: Request) -> None:
    request.forward()


def cut_short(request: Request) -> Reply:
    reply = request.forward()
    return replace(reply, body=reply.body[: len(reply.body) // 2])


def cut_short_unannounced(request: Request) -> Reply:
    reply = cut_short(request)
    del reply.headers["content-length"]
    return reply


@dataclass
class Rule:
    words: tuple[str, ...]
    fault: Fault
    left: float


class S3Proxy:
    def __init__(self, minio_port: int) -> None:
        self.requests: list[Request] = []
        self.connections = 0
        self._rules: list[Rule] = []
        self._lock = threading.Lock()
        self._healed = threading.Event()
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                proxy.connections += 1
                with suppress(OSError):
                    super().handle()

            def serve(self) -> None:
                headers = {name.lower(): value for name, value in self.headers.items()}
                headers.pop("expect", None)
                body = self.rfile.read(int(headers.get("content-length", 0)))
                request = Request(self.command, self.path, headers, body, minio_port)
                reply = proxy._fault_for(request)(request)
                request.body = b""
                if reply is None:
                    self.close_connection = True
                    return
                request.status = reply.status
                self.send_response_only(reply.status)
                for header in reply.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.body)
                self.close_connection = reply.headers.get("content-length") != str(len(reply.body))

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _fault_for(self, request: Request) -> Fault:
        with self._lock:
            self.requests.append(request)
            for rule in self._rules:
                if rule.left > 0 and all(word in str(request) for word in rule.words):
                    rule.left -= 1
                    return rule.fault
        return Request.forward

    def spoil(self, fault: Fault, *words: str, times: float = float("inf")) -> Rule:
        """Applies `fault` to the next requests whose method and path hold all the words."""
        self._rules.append(Rule(words, fault, times))
        return self._rules[-1]

    def stall(self, _: Request) -> None:
        """A fault: silence, until `heal`."""
        self._healed.wait()

    def delay(self, seconds: float) -> Fault:
        def late(request: Request) -> Reply:
            self._healed.wait(seconds)
            return request.forward()

        return late

    def heal(self) -> None:
        self._rules = []
        self._healed.set()

    def seen(self, *words: str) -> list[Request]:
        return [r for r in list(self.requests) if all(word in str(r) for word in words)]

    def __enter__(self) -> "S3Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        self.heal()
        self._server.shutdown()
        self._server.server_close()
