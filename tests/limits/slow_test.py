"""Clients that stall, trickle, never read or vanish hold nothing for long."""

import select
import socket
from contextlib import suppress
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pytest

from tests.cli.relay import Relay
from tests.limits.capped import MIB, Capped, Unfinished
from tests.support.api import Api, grpc, module, upload_messages
from tests.support.minio import wait_until

STALLED = "the client stalled for longer than the limit of 2s (telesymd's --stall-timeout)"
# It is too long to be read, and so comes back at no cost.
LONG_LINE = "a" * 70_000 + "\n"
HEADER = {"header": {"name": "slow", "size": 1 << 30, "sha256": "ab" * 32}}


def descriptors(daemon):
    return len(list(Path(f"/proc/{daemon.pid}/fd").iterdir()))


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    timeouts = ["--stall-timeout", "2s", "--idle-timeout", "2s", "--http-idle-timeout", "2s"]
    with Capped(store, *timeouts) as running:
        running.at_rest = descriptors(running)
        yield running


@pytest.fixture
def daemon(impatient, keep):
    """It must let go of everything while the test's clients are still there."""
    yield impatient
    for limit in "calls", "uploads", "streams", "message-memory":
        impatient.await_use(f"max-{limit}", 0)


def await_rest(daemon):
    wait_until(lambda: descriptors(daemon) <= daemon.at_rest)


def await_drop(daemon, begin):
    before = daemon.refusals("stall-timeout")
    call = begin().call
    wait_until(lambda: call.done() or daemon.refusals("stall-timeout") > before)
    assert daemon.refusals("stall-timeout") > before, call.details()


def trickle(connection):
    """Sends a byte every tenth of a second until the daemon hangs up, which must be in a minute."""
    with suppress(ConnectionError):
        for _ in range(600):
            if select.select([connection], [], [], 0.1)[0]:
                assert connection.recv(1) == b""
                return
            connection.sendall(b"a")
        pytest.fail("the connection is still open")


@pytest.mark.parametrize(("method", "sent"), [("Symbolize", []), ("Upload", [HEADER])])
def test_a_call_that_stalls_is_ended(daemon, keep, fails, method, sent):
    with fails("UNAVAILABLE", STALLED):
        next(keep(Unfinished(Api(daemon), method, *sent)).call)


def test_an_upload_that_trickles_is_ended(daemon, keep, fails):
    upload, ended = keep(Unfinished(Api(daemon), "Upload", HEADER)), Event()
    upload.call.add_done_callback(lambda _: ended.set())
    for _ in range(600):
        if not ended.wait(0.1):
            upload.send({"data": b"a"})
    assert ended.is_set()
    with fails("UNAVAILABLE", STALLED):
        next(upload.call)


def test_a_steady_upload_may_outlast_the_timeout(start, app):
    daemon = start("--stall-timeout", "4s")

    def paced():
        for message in upload_messages(app.path.read_bytes() + bytes(12 * MIB)):
            yield message
            Event().wait(0.4)

    assert Api(daemon).send(paced())["builds"][0]["id"] == app.id


def test_an_idle_stream_is_ended_and_then_its_connection(daemon, keep, fails):
    stream = keep(Unfinished(Api(daemon), "SymbolizeLog"))
    assert stream.ask({"text": "hello\n"}).report.text == "hello\n"
    with fails("UNAVAILABLE", "idle for longer than the limit of 2s (telesymd's --idle-timeout)"):
        next(stream.call)
    await_rest(daemon)


def test_a_reply_that_is_never_read_is_dropped(daemon, keep):
    api = Api(daemon)
    # Otherwise the client's library makes room for the whole reply.
    options = [("grpc.http2.bdp_probe", 0), ("grpc.enable_http_proxy", 0)]
    api.channel = grpc.insecure_channel(daemon.address, options)
    unknown = {"modules": [module("ab")] * 10_000}
    await_drop(daemon, lambda: keep(Unfinished(api, "Symbolize", unknown)))
    requests = [{"text": LONG_LINE * 20}] * 2
    await_drop(daemon, lambda: keep(Unfinished(api, "SymbolizeLog", *requests)))


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_client_that_vanishes_within_a_message_is_dropped(daemon, keep, direction):
    relay = keep(Relay(daemon.address, (direction, 100_000), stall=True))
    api = Api(SimpleNamespace(address=relay.address))
    # No socket's buffers can take 14 MB.
    keep(Unfinished(api, "SymbolizeCrash", {"report": LONG_LINE.encode() * 200}))
    wait_until(lambda: relay.passed[direction] > 1000)
    # The watchdog or the kernel may be the first to give up.
    daemon.await_use("max-calls", 0)
    await_rest(daemon)


def test_a_connection_that_says_nothing_is_closed(daemon, keep):
    connection = keep(socket.create_connection(daemon.address.split(":"), timeout=60))
    with suppress(ConnectionError):
        while connection.recv(1000):
            pass
    await_rest(daemon)


def test_reflection_streams_cannot_pile_up(start, keep):
    daemon, never = start(), Event()
    path = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    reflect = Api(daemon).channel.stream_stream(path)
    streams = [reflect(iter(never.wait, True)) for _ in range(70)]
    try:
        wait_until(lambda: sum(stream.done() for stream in streams) == 70 - 64)
        assert Api(daemon).status("ab") == "NOT_FOUND"
    finally:
        never.set()


def test_http_headers_that_trickle_are_ended(daemon, keep):
    connection = keep(daemon.connect())
    connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: ")
    trickle(connection)


def test_http_bodies_that_trickle_are_ended(daemon, keep):
    trickle(keep(daemon.post("/v1/Symbolize", MIB)))
    trickle(keep(daemon.begin_upload(MIB)))
    await_rest(daemon)


def test_an_http_reply_that_is_never_read_is_dropped(daemon, keep):
    report = LONG_LINE.encode() * 200
    connection = keep(daemon.post("/v1/crash", len(report), report))
    assert connection.recv(12) == b"HTTP/1.1 200"
    await_rest(daemon)
    received = 0
    with suppress(ConnectionError):
        while data := connection.recv(MIB):
            received += len(data)
    assert received < len(report)
