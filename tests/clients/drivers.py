"""Talks to driver.go or driver.py, so that one set of tests holds both clients to one behaviour.

A driver takes its connection's settings as a JSON argument. Each line of its input is a lookup: a
SymbolizeRequest in base64, and the client's options. It answers with a line that holds either the
client's answers, as a SymbolizeResponse, or the error.
"""

import json
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc

from telesym import AddressKind, Module
from telesym.v1.symbolizer_pb2 import SymbolizedModule, SymbolizeRequest, SymbolizeResponse

CODES = {code.value[0]: code.name for code in grpc.StatusCode}


class Failure(Exception):
    """The client's error, as `CODE: message`, or `exited: ` and what the driver printed."""


def module(module_id: str, addresses: Iterable[int] = (), **fields: Any) -> Module:
    fields.setdefault("address_kind", AddressKind.ADDRESS_KIND_VIRTUAL_ADDRESS)
    return Module(id=module_id, addresses=addresses, **fields)


class Driver:
    def __init__(self, command: Sequence[str | Path], env: dict[str, str], **settings: Any) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            [*command, json.dumps(settings)], stdin=pipe, stdout=pipe, stderr=pipe, env=env
        )
        self._exited = False

    def __call__(self, *modules: Module, **options: Any) -> list[SymbolizedModule]:
        process = self._process
        assert process.stdin and process.stdout and process.stderr
        request = b64encode(SymbolizeRequest(modules=modules).SerializeToString()).decode()
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps({"request": request, **options}).encode() + b"\n")
            process.stdin.flush()
        line = process.stdout.readline()
        if not line:
            self._exited = True
            raise Failure(f"exited: {process.stderr.read().decode()}")
        reply = json.loads(line)
        if "code" in reply:
            raise Failure(f"{CODES[reply['code']]}: {reply['message']}")
        return list(SymbolizeResponse.FromString(b64decode(reply["response"] or "")).modules)

    def close(self) -> None:
        """Checks that the client lets its program end."""
        try:
            _, errors = self._process.communicate(timeout=60)
        finally:
            self._process.kill()
        assert self._exited or self._process.returncode == 0, errors
