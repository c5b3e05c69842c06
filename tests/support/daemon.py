"""Runs a real telesymd on loopback, and the command-line clients against it."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

# Bazel runs a test from the root of its runfiles. Other callers say where the programs are.
PROGRAMS = Path(os.environ.get("TELESYM_PROGRAMS", ".")).absolute()
TELESYMD = PROGRAMS / "server/telesymd"
TELESYM = PROGRAMS / "client/cli/telesym"
TELESYM_AGENT = PROGRAMS / "client/cli/telesym-agent"

Arg = str | Path


def run(*command: Arg, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command and captures its text. A failed check shows what it printed."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if check and done.returncode != 0:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return done


def new_token(file: Path, tenant: str, scopes: str, *flags: str) -> str:
    """Adds a token to a daemon's token file."""
    who = ["--tenant", tenant, "--scopes", scopes]
    return run(TELESYMD, "token", "--tokens", file, *who, *flags).stdout.strip()


def new_certificate(path: Path, signer: Path | None = None, names: str = "IP:127.0.0.1") -> Path:
    """Writes it to `path`, and its key beside it as .key. With no signer it is an authority's."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    flags: list[Arg] = ["-subj", f"/CN={path.stem}", "-out", path]
    if signer is not None:
        flags += ["-CA", signer, "-CAkey", signer.with_suffix(".key")]
        flags += ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
    run("openssl", "req", "-x509", *key, "-keyout", path.with_suffix(".key"), *flags)
    return path


class Daemon:
    """A daemon on a free port, listening by the time the constructor returns."""

    def __init__(self, store: Path | None, *flags: Arg, **options: Any) -> None:
        self.store = store
        self.log = ""
        # More of the clients' environment, such as a token.
        self.variables: dict[str, str] = {}
        self._ended = False
        self._changed = threading.Condition()
        where = [] if store is None else ["--store", str(store)]
        port = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(
            [TELESYMD, *port, *where, *flags], stderr=subprocess.PIPE, text=True, **options
        )
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        self.address = self.wait_for_log(r"listening on ([^\s\"]+)")[1]

    def _read_log(self) -> None:
        assert self.process.stderr is not None
        for line in self.process.stderr:
            with self._changed:
                self.log += line
                self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        with self._changed:
            self._changed.wait_for(lambda: self._ended or re.search(pattern, self.log), timeout=120)
            match = re.search(pattern, self.log)
        if match is None:
            raise RuntimeError(f"telesymd never logged {pattern!r}:\n{self.log}")
        return match

    def stop(self) -> int:
        """Sends SIGTERM and returns the exit status."""
        self.process.terminate()
        status = self.process.wait(timeout=120)
        self._reader.join()
        return status

    def children(self) -> list[int]:
        pids: list[int] = []
        for listing in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            with suppress(FileNotFoundError, ProcessLookupError):
                pids += map(int, listing.read_text().split())
        return pids

    def stop_a_worker(self) -> int:
        """Waits for a worker that is converting, and freezes it. Returns its PID."""
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            for pid in self.children():
                with suppress(ProcessLookupError):
                    # A worker lowers its priority as it starts. Only a conversion has an output.
                    lowered = os.getpriority(os.PRIO_PROCESS, pid) >= 10
                    if lowered and Path(f"/proc/{pid}/fd/4").exists():
                        os.kill(pid, signal.SIGSTOP)
                        return pid
        raise TimeoutError("no conversion was seen")

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def environment(self) -> dict[str, str]:
        return {**os.environ, "TELESYM_SERVER": self.address, **self.variables}

    def telesym(self, *args: Arg, **options: Any) -> subprocess.CompletedProcess[str]:
        return run(TELESYM, *args, env=self.environment, **options)

    def symbolize(
        self, module: str, addresses: Iterable[int], *flags: str, kind: str = "virtual-address"
    ) -> list[dict[str, Any]]:
        """The objects that `telesym symbolize --json` prints, one an address."""
        text = "".join(f"{address:#x}\n" for address in addresses)
        done = self.telesym("symbolize", module, "--json", "--input", kind, *flags, input=text)
        return [json.loads(line) for line in done.stdout.splitlines()]
