"""What deploy/haproxy.cfg does with the calls of a replica that goes away."""

import ctypes
import queue
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.cli.conftest import app, large  # noqa: F401
from tests.cli.relay import Relay
from tests.replicas.haproxy import Haproxy
from tests.support.api import Api, grpc, upload_messages
from tests.support.daemon import Daemon
from tests.support.minio import wait_until

SO_ATTACH_FILTER = 26


class Host(Relay):
    def die(self):
        """From now on the kernel drops each packet for it, with no acknowledgement or reset."""
        keep_nothing = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))  # ret #0
        program = struct.pack("HP", 1, ctypes.addressof(keep_nothing))
        try:
            for end in self._sockets:
                end.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
        except PermissionError:
            pytest.skip("the kernel refuses this user a filter on a TCP socket")


@contextmanager
def upload_under_way(front, store, program):
    """Gives a call that has stored one chunk and is never retried, and a way to send the rest."""
    messages = list(upload_messages(program.path.read_bytes()))
    outbox = queue.SimpleQueue()

    def send(some):
        for message in some:
            outbox.put(message)

    upload = Api(front).method("Upload", "stream_unary")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(upload, iter(outbox.get, None), timeout=120)
        try:
            send(messages[:9])
            wait_until(lambda: any(path.is_file() for path in store.glob("*/uploads/**/*")))
            yield call, lambda: send([*messages[9:], None])
        finally:
            outbox.put(None)


def test_an_upload_finishes_on_a_draining_replica(tmp_path, large):  # noqa: F811
    store = tmp_path / "store"
    with (
        Daemon(store, "--drain-timeout", "1h") as first,
        Daemon(store, "--drain-timeout", "1h") as second,
        Haproxy([first, second], tmp_path) as front,
        upload_under_way(front, store, large) as (call, finish),
    ):
        number = front.counts("lbtot").index(1)
        draining = [first, second][number].process
        draining.terminate()
        wait_until(lambda: front.column("status")[number].startswith("DOWN"))
        assert Api(front).status("ab" * 20) == "NOT_FOUND"
        finish()
        assert call.result().builds[0].id == large.id
        assert draining.wait(timeout=120) == 0


@pytest.mark.parametrize("client", ["silent", "sending"])
def test_a_call_on_a_dead_host_is_ended(tmp_path, large, client):  # noqa: F811
    with (
        Daemon(tmp_path / "store") as replica,
        Host(replica.address) as host,
        Haproxy([host], tmp_path) as front,
        upload_under_way(front, replica.store, large) as (call, finish),
    ):
        host.die()
        if client == "sending":
            finish()
        assert call.exception().code() == grpc.StatusCode.UNAVAILABLE
