"""A gRPC server in front of a real daemon, which notes each request and can spoil the replies."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import grpc

from telesym.v1 import symbolizer_pb2 as pb
from telesym.v1 import symbolizer_pb2_grpc as services

OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]


def stub_for(address: str) -> services.SymbolizerServiceStub:
    return services.SymbolizerServiceStub(grpc.insecure_channel(address, OPTIONS))


@dataclass(frozen=True)
class Seen:
    request: Any
    stream: int  # From 1; 0 for a unary call.
    metadata: dict[str, Any]

    @property
    def sizes(self) -> list[int]:
        return [len(module.addresses) for module in self.request.modules]


class Tap:
    def __init__(self, daemon: str, credentials: grpc.ServerCredentials | None = None) -> None:
        self.seen: list[Seen] = []
        # Gets each reply before the client does, and the call's context.
        self.spoil: Callable[[pb.Columns, Any], object] = lambda *_: None
        # Gives each reply on a stream tables of its own.
        self.reset_tables = False
        self._streams = 0
        self._daemon = stub_for(daemon)
        self._server = grpc.server(ThreadPoolExecutor(4), options=OPTIONS)
        servicer: Any = self
        services.add_SymbolizerServiceServicer_to_server(servicer, self._server)
        if credentials is None:
            self.port = self._server.add_insecure_port("127.0.0.1:0")
        else:
            self.port = self._server.add_secure_port("127.0.0.1:0", credentials)
        self.address = f"127.0.0.1:{self.port}"
        self._server.start()

    def close(self) -> None:
        self._server.stop(None).wait()

    def _ask_alone(self, request: Any) -> pb.Columns:
        alone = pb.SymbolizeColumnsRequest(modules=request.modules, options=request.options)
        return self._daemon.SymbolizeColumns(alone).columns

    def _pass_on(self, request: Any, columns: pb.Columns, stream: int, context: Any) -> pb.Columns:
        self.seen.append(Seen(request, stream, dict(context.invocation_metadata())))
        self.spoil(columns, context)
        return columns

    def SymbolizeColumns(self, request: Any, context: Any) -> pb.SymbolizeColumnsResponse:
        columns = self._pass_on(request, self._ask_alone(request), 0, context)
        return pb.SymbolizeColumnsResponse(columns=columns)

    def SymbolizeStream(self, requests: Any, context: Any) -> Iterator[pb.SymbolizeStreamResponse]:
        self._streams += 1
        number = self._streams
        forwarded: SimpleQueue[pb.SymbolizeStreamRequest | None] = SimpleQueue()
        replies = self._daemon.SymbolizeStream(iter(forwarded.get, None))
        try:
            for request in requests:
                if self.reset_tables:
                    columns = self._ask_alone(request)
                else:
                    forwarded.put(request)
                    columns = next(replies).columns
                yield pb.SymbolizeStreamResponse(
                    columns=self._pass_on(request, columns, number, context)
                )
        finally:
            forwarded.put(None)

    def __getattr__(self, method: str) -> Callable[[Any, Any], None]:
        return lambda _, context: context.abort(grpc.StatusCode.UNIMPLEMENTED, method)
