"""Calls the daemon with Python's gRPC, which shares no code with telesym's own client."""

import hashlib
import importlib
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from tests.support.daemon import Daemon, run

# Debian's packages of these have no type information.
grpc: Any = importlib.import_module("grpc")
json_format: Any = importlib.import_module("google.protobuf.json_format")

Fields = dict[str, Any]


@cache
def _messages() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        sources = sorted(Path("proto").rglob("*.proto"))
        run("protoc", "-Iproto", f"--python_out={folder}", *sources)
        sys.path.append(folder)
        modules = [importlib.import_module(f"telesym.v1.{path.stem}_pb2") for path in sources]
    return {name: value for module in modules for name, value in vars(module).items()}


def all_methods() -> dict[str, Any]:
    """The descriptor of every method in the .proto files, by name."""
    files = {m.DESCRIPTOR.file for name, m in _messages().items() if name.endswith("Request")}
    services = [service for file in files for service in file.services_by_name.values()]
    return {method.name: method for service in services for method in service.methods}


def as_dict(message: Any) -> Fields:
    fields: Fields = json_format.MessageToDict(
        message, preserving_proto_field_name=True, including_default_value_fields=True
    )
    return fields


def upload_messages(data: bytes, name: str = "file", **header: Any) -> Iterator[Fields]:
    whole = {"name": name, "sha256": hashlib.sha256(data).hexdigest(), "size": len(data)}
    yield {"header": whole | header}
    for start in range(header.get("offset", 0), len(data), 1 << 20):
        yield {"data": data[start : start + (1 << 20)]}


class Api:
    def __init__(self, daemon: Daemon, token: str = "", credentials: Any = None) -> None:
        """`credentials` are gRPC's, for TLS."""
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        if credentials is None:
            self.channel = grpc.insecure_channel(daemon.address, options)
        else:
            self.channel = grpc.secure_channel(daemon.address, credentials, options)
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def method(self, name: str, shape: str = "unary_unary") -> Any:
        """The method, which takes dicts and returns messages."""
        messages = _messages()
        services = messages[f"{name}Request"].DESCRIPTOR.file.services_by_name.values()
        service = next(s.full_name for s in services if name in s.methods_by_name)
        method = getattr(self.channel, shape)(
            f"/{service}/{name}",
            lambda fields: messages[f"{name}Request"](**fields).SerializeToString(),
            messages[f"{name}Response"].FromString,
        )
        return partial(method, metadata=self.metadata) if self.metadata else method

    def call(self, name: str, **fields: Any) -> Fields:
        return as_dict(self.method(name)(fields))

    def send(self, messages: Iterable[Fields]) -> Fields:
        return as_dict(self.method("Upload", "stream_unary")(iter(messages)))

    def upload(self, path: Path, **header: Any) -> Fields:
        return self.send(upload_messages(path.read_bytes(), path.name, **header))

    def look_up(self, module_id: str, *addresses: int, **fields: Any) -> Fields:
        """One module's nested answer. The addresses are virtual unless `fields` say otherwise."""
        answer: Fields = self.call("Symbolize", modules=[module(module_id, *addresses, **fields)])
        first: Fields = answer["modules"][0]
        return first

    def status(self, module_id: str, **fields: Any) -> str:
        return str(self.look_up(module_id, **fields)["result"]["status"]).removeprefix(
            "MODULE_STATUS_"
        )


def module(module_id: str, *addresses: int, kind: str = "VIRTUAL_ADDRESS", **fields: Any) -> Fields:
    return {
        "id": module_id,
        "address_kind": f"ADDRESS_KIND_{kind}",
        "addresses": addresses,
    } | fields
