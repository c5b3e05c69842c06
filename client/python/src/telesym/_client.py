"""The client and its sessions: how a batch gets to the daemon and back."""

import re
import threading
import time
from collections.abc import Iterable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Self

import grpc

from telesym._answers import Error, ModuleAnswers
from telesym._channel import open_channel
from telesym._columns import Tables
from telesym._lookup import Backoff, Batch, Exchange, Lookup
from telesym.v1.module_pb2 import Module
from telesym.v1.symbolizer_pb2 import Columns, SymbolizeColumnsRequest, SymbolizeStreamRequest
from telesym.v1.symbolizer_pb2_grpc import SymbolizerServiceStub

# A daemon that is shutting down cancels its calls.
_OUTAGES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
# A proxy whose replica dies ends the stream with no status, and gRPC makes one up.
_CUT_OFF = ("No status received", "Stream removed", "RST_STREAM")


def _is_outage(error: Error) -> bool:
    made_up = error.code in (grpc.StatusCode.UNKNOWN, grpc.StatusCode.INTERNAL)
    return error.code in _OUTAGES or (made_up and any(text in str(error) for text in _CUT_OFF))


def _hint(batch: Batch) -> tuple[tuple[str, str], ...]:
    """Names a request's only module in a header, for a proxy to hash on."""
    text = batch.modules[0].id.strip().lower() if len(batch.modules) == 1 else ""
    if ":" not in text:
        text = text.removeprefix("0x").replace("-", "")
    return (("telesym-module", text),) if re.fullmatch("[!-~]{1,240}", text) else ()


class Client:
    """Safe to share between threads."""

    def __init__(self, server: str | grpc.Channel | None = None) -> None:
        """`server` is an address as for `open_channel`, or a channel that the caller will close."""
        self.channel = server if isinstance(server, grpc.Channel) else open_channel(server)
        """For the stubs of `telesym.v1`."""
        self._owns_channel = self.channel is not server
        self._stub = SymbolizerServiceStub(self.channel)
        # Until a daemon has answered, a failure more likely means a wrong address than an outage.
        self._reached = False

    def symbolize(
        self,
        modules: Iterable[Module],
        *,
        timeout: float = 60,
        max_wait: float | None = None,
        batch_size: int = 10_000,
        linkage_names_only: bool = False,
    ) -> list[ModuleAnswers]:
        """Returns the answers for each of any number of modules, of any size.

        What goes wrong with one module or address is a status in the answers.

        Args:
            modules: What to look up.
            timeout: The seconds that the whole lookup may take, retries included.
            max_wait: The seconds to wait for modules that are PENDING or UNAVAILABLE before
                returning them so. The default and the most is 80% of the timeout.
            batch_size: The most addresses in one request, up to 1,000,000.
            linkage_names_only: Leaves out the demangled names, which in C++ are most of a reply.

        Raises:
            Error: The lookup failed as a whole.
        """
        with self.session() as session:

            def send(batch: Batch) -> tuple[Columns, Tables]:
                alone = batch.whole and session._stream is None
                return self._send_alone(batch) if alone else session._send(batch)

            exchange = partial(self._retry, send)
            return Lookup(exchange, timeout, max_wait, batch_size, linkage_names_only).run(modules)

    def session(self) -> "Session":
        """Returns a session, which the caller must close."""
        return Session(self)

    def close(self) -> None:
        """Closes the channel, unless it is the caller's."""
        if self._owns_channel:
            self.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send_alone(self, batch: Batch) -> tuple[Columns, Tables]:
        request = SymbolizeColumnsRequest(modules=batch.modules, options=batch.options())
        timeout = batch.deadline - time.monotonic()
        columns = self._stub.SymbolizeColumns(
            request, timeout=timeout, metadata=_hint(batch)
        ).columns
        tables = Tables()
        tables.append(columns)
        return columns, tables

    def _retry(self, send: Exchange, batch: Batch) -> tuple[Columns, Tables]:
        backoff = Backoff()
        while True:
            try:
                reply = send(batch)
            except grpc.RpcError as cause:
                error = Error(cause.code(), cause.details() or "")
            except Error as cause:
                error = cause
            else:
                self._reached = True
                return reply
            # A daemon that sheds a call is there, even if it has never answered.
            self._reached |= "the server is busy" in str(error)
            if not (_is_outage(error) and self._reached and backoff.pause(batch.deadline)):
                raise error


class Session:
    """Keeps one stream open, on which the daemon sends each string and function once.

    It is for one thread at a time.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._stream: _Stream | None = None

    def symbolize(
        self,
        modules: Iterable[Module],
        *,
        timeout: float = 60,
        max_wait: float | None = None,
        batch_size: int = 10_000,
        linkage_names_only: bool = False,
    ) -> list[ModuleAnswers]:
        """As `Client.symbolize`."""
        exchange = partial(self._client._retry, self._send)
        return Lookup(exchange, timeout, max_wait, batch_size, linkage_names_only).run(modules)

    def close(self) -> None:
        """Ends the stream. Answers stay valid, and a later lookup opens another."""
        if self._stream is not None:
            self._stream.close()
            self._stream = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, batch: Batch) -> tuple[Columns, Tables]:
        if self._stream is None:
            self._stream = _Stream(self._client._stub, batch)
        try:
            return self._stream.send(batch)
        except BaseException:
            # Even after KeyboardInterrupt: a late reply would pass for the next request's.
            self.close()
            raise


class _Stream:
    """It reads on a thread of its own, since gRPC has one deadline for a stream's whole life."""

    def __init__(self, stub: SymbolizerServiceStub, first: Batch) -> None:
        self._requests: SimpleQueue[SymbolizeStreamRequest | None] = SimpleQueue()
        self._replies: SimpleQueue[Columns | Exception] = SimpleQueue()
        self._call = stub.SymbolizeStream(iter(self._requests.get, None), metadata=_hint(first))
        self._tables = Tables()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        try:
            for response in self._call:
                self._replies.put(response.columns)
            self._replies.put(Error(grpc.StatusCode.UNAVAILABLE, "the daemon closed the stream"))
        except Exception as error:
            # The error is the call itself, which its traceback would keep alive.
            self._replies.put(error.with_traceback(None))

    def send(self, batch: Batch) -> tuple[Columns, Tables]:
        self._requests.put(SymbolizeStreamRequest(modules=batch.modules, options=batch.options()))
        try:
            reply = self._replies.get(timeout=max(batch.deadline - time.monotonic(), 0))
        except Empty:
            reply = Error(grpc.StatusCode.DEADLINE_EXCEEDED, "the daemon did not answer in time")
        if isinstance(reply, Exception):
            raise reply
        self._tables.append(reply)
        return reply, self._tables

    def close(self) -> None:
        self._call.cancel()
        # Lets go of gRPC's thread that waits for requests.
        self._requests.put(None)
        # Freeing the call takes its lock. At exit, a stopped thread could hold that for ever.
        self._reader.join()
