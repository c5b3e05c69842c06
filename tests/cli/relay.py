"""A TCP relay on loopback that counts bytes, and can cut or stall its first connection."""

import socket
import threading
from contextlib import suppress
from typing import Literal

Direction = Literal["up", "down"]


class Relay:
    def __init__(
        self, target: str, fault: tuple[Direction, int] | None = None, stall: bool = False
    ) -> None:
        """The fault strikes when so many bytes have gone in that direction."""
        host, port = target.split(":")
        self.passed = {"up": 0, "down": 0}
        self.connections = 0
        self._target = (host, int(port))
        self._stall = stall
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, args=(fault,), daemon=True).start()

    def _accept(self, fault: tuple[Direction, int] | None) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._target)
                self._sockets += [client, server]
                self.connections += 1
                for direction, ends in (("up", (client, server)), ("down", (server, client))):
                    limit = fault[1] if fault and fault[0] == direction else None
                    arguments = (*ends, direction, limit)
                    threading.Thread(target=self._pump, args=arguments, daemon=True).start()
                fault = None

    def _pump(
        self, source: socket.socket, sink: socket.socket, direction: str, limit: int | None
    ) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if limit is not None and self.passed[direction] + len(data) > limit:
                    if self._stall:
                        return
                    break
                self.passed[direction] += len(data)
                sink.sendall(data)
        shut(source, sink)

    def __enter__(self) -> "Relay":
        return self

    def __exit__(self, *_: object) -> None:
        shut(*self._sockets)
        for end in self._sockets:
            end.close()


def shut(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
