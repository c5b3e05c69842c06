"""Opens a channel to the one address that the user configured."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import grpc

_MAX_MESSAGE_SIZE = 64 << 20
_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5})", re.ASCII)


def open_channel(
    server: str | None = None,
    *,
    token: str | None = None,
    credentials: grpc.ChannelCredentials | None = None,
    use_proxy: bool = False,
    options: Iterable[tuple[str, int | str]] = (),
) -> grpc.Channel:
    """Returns a channel that takes the API's largest messages, and connects when first used.

    Args:
        server: HOST:PORT. The default is $TELESYM_SERVER, else 127.0.0.1:7433.
        token: Sent with each call as a bearer token, even without TLS. The default is
            $TELESYM_TOKEN, else the file $TELESYM_TOKEN_FILE, else none.
        credentials: They secure the connection. The default is TLS if $TELESYM_TLS and its
            like ask for it, else plain text.
        use_proxy: Lets gRPC take a proxy from $https_proxy and the like.
        options: gRPC's channel arguments. They win over all else.

    Raises:
        ValueError: The address, the token or a variable is malformed.
        OSError: A file that a variable names cannot be read.
    """
    server = server or os.environ.get("TELESYM_SERVER") or "127.0.0.1:7433"
    address = _ADDRESS.fullmatch(server)
    if address is None or not 0 < int(address[1]) <= 0xFFFF:
        raise ValueError(
            f"{server!r} is not a daemon's address; write HOST:PORT, as in 127.0.0.1:7433"
        )
    token = (token or _default_token()).strip()
    if not (token.isascii() and token.isprintable()):
        raise ValueError("the token has characters that are not printable ASCII")
    arguments = {
        "grpc.max_receive_message_length": _MAX_MESSAGE_SIZE,
        "grpc.max_send_message_length": _MAX_MESSAGE_SIZE,
        "grpc.enable_http_proxy": int(use_proxy),
        "grpc.service_config_disable_resolution": 1,
        # The client retries for itself, so gRPC need not keep what was sent.
        "grpc.enable_retries": 0,
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 1000,
        # Despite its name, this is the time limit of one attempt to connect.
        "grpc.min_reconnect_backoff_ms": 5000,
        # A daemon that comes back may do so under a new IP address.
        "grpc.dns_min_time_between_resolutions_ms": 1000,
        **dict(options),
    }
    target = f"dns:///{server}"
    credentials = credentials or _default_credentials()
    if credentials is None:
        channel = grpc.insecure_channel(target, list(arguments.items()))
    else:
        channel = grpc.secure_channel(target, credentials, list(arguments.items()))
    return grpc.intercept_channel(channel, _Bearer(token)) if token else channel


def _read(variable: str) -> bytes | None:
    path = os.environ.get(variable)
    return Path(path).read_bytes().removeprefix(BOM_UTF8) if path else None


def _default_token() -> str:
    token = os.environ.get("TELESYM_TOKEN", "").strip()
    path = os.environ.get("TELESYM_TOKEN_FILE")
    if token or not path:
        return token
    if "tsym_" in path and not os.path.isfile(path):
        raise ValueError("TELESYM_TOKEN_FILE takes the path of a file, not the token itself")
    token = Path(path).read_text("utf-8-sig", errors="replace").strip()
    if not token:
        raise ValueError(f"{path}: it has no token")
    return token


def _default_credentials() -> grpc.ChannelCredentials | None:
    setting = os.environ.get("TELESYM_TLS", "").strip().lower()
    asked = setting in ("1", "true", "t", "yes", "y")
    if not asked and setting not in ("", "0", "false", "f", "no", "n"):
        raise ValueError("TELESYM_TLS must be 1 or 0")
    files = [_read(f"TELESYM_TLS_{name}") for name in ("CA", "KEY", "CERT")]
    if (files[1] is None) != (files[2] is None):
        raise ValueError("TELESYM_TLS_CERT and TELESYM_TLS_KEY go together")
    if asked or files != [None] * 3:
        return grpc.ssl_channel_credentials(*files)
    return None


class _Bearer(
    grpc.UnaryUnaryClientInterceptor,
    grpc.UnaryStreamClientInterceptor,
    grpc.StreamUnaryClientInterceptor,
    grpc.StreamStreamClientInterceptor,
):
    """Adds the token to every call. gRPC's own call credentials work only over TLS."""

    def __init__(self, token: str) -> None:
        self._header = ("authorization", f"Bearer {token}")

    def _intercept(self, continuation: Any, details: Any, request: Any) -> Any:
        fields = details._asdict() | {"metadata": [*(details.metadata or ()), self._header]}
        return continuation(SimpleNamespace(**fields), request)

    intercept_unary_unary: Any = _intercept
    intercept_unary_stream: Any = _intercept
    intercept_stream_unary: Any = _intercept
    intercept_stream_stream: Any = _intercept
