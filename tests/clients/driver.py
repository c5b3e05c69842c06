"""Lets the tests drive the Python client. drivers.py describes the protocol."""

import json
import sys
from base64 import b64decode, b64encode
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import grpc

import telesym
from telesym.v1.symbolizer_pb2 import SymbolizeRequest, SymbolizeResponse


def connect(settings: dict[str, Any]) -> telesym.Client:
    if settings.pop("own_channel", False):
        options = [("grpc.enable_http_proxy", 0)]
        return telesym.Client(grpc.insecure_channel(settings["server"], options))
    if authority := settings.pop("authority", None):
        settings["credentials"] = grpc.ssl_channel_credentials(Path(authority).read_bytes())
    if settings.keys() <= {"server"}:
        return telesym.Client(**settings)
    return telesym.Client(telesym.open_channel(**settings))


def fields_of(record: telesym.Frame | telesym.Answer) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def serve(client: telesym.Client | telesym.Session, lookup: dict[str, Any]) -> dict[str, Any]:
    request = SymbolizeRequest.FromString(b64decode(lookup.pop("request")))
    try:
        modules = client.symbolize(iter(request.modules), **lookup)
    except telesym.Error as error:
        return {"code": error.code.value[0], "message": str(error)}
    response = SymbolizeResponse()
    for module in modules:
        addresses = response.modules.add(result=module.result).addresses
        members = [None, *module.result.members]
        for answer in module.answers:
            frames = [fields_of(frame) for frame in answer.frames]
            nested = {"frames": frames, "member": members.index(answer.member)}
            addresses.add(**fields_of(answer) | nested)
    return {"response": b64encode(response.SerializeToString()).decode()}


def main() -> None:
    settings = json.loads(sys.argv[1])
    session = settings.pop("session", False)
    with connect(settings) as client, client.session() if session else nullcontext(client) as asker:
        for line in sys.stdin:
            print(json.dumps(serve(asker, json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
