"""Talks to a client a line at a time."""

import json
import subprocess
from typing import Any

from tests.support.daemon import Arg, Daemon


def start(daemon: Daemon, *command: Arg) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, env=daemon.environment, stdin=pipe, stdout=pipe, stderr=pipe, text=True, bufsize=1
    )


def send(client: subprocess.Popen[str], address: int) -> None:
    print(hex(address), file=client.stdin, flush=True)


def receive(client: subprocess.Popen[str]) -> Any:
    assert client.stdout is not None
    return json.loads(client.stdout.readline())


def ask(client: subprocess.Popen[str], address: int) -> Any:
    send(client, address)
    return receive(client)
