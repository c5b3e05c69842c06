"""Runs a real MinIO on loopback. The variable MINIO names its program.

Run as a module, it prints the AWS variables that lead to a MinIO with the bucket `telesym`, then an
empty line, and serves until its output is closed.
"""

import importlib
import os
import secrets
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROGRAM = os.environ.get("MINIO", "")
ABSENT = "MinIO is not installed, or the variable MINIO does not name it"
REGION = "us-east-1"


def wait_until(condition: Callable[[], object], timeout: float = 120) -> None:
    """For a change in another process that gives no signal."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} was still false after {timeout} s")
        time.sleep(0.05)


def without_aws(home: Path) -> dict[str, str]:
    """This process's environment, with none of its user's AWS settings or caches."""
    hidden = ("AWS_", "XDG_", "TELESYMD_", "CACHE_DIRECTORY")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    return kept | {"HOME": str(home)}


class Minio:
    """Serving by the time the constructor returns. `s3` is a boto3 client with every right."""

    def __init__(self, folder: Path, certificates: Path | None = None) -> None:
        """For TLS, `certificates` holds public.crt and private.key."""
        self.access_key, self.secret_key = secrets.token_hex(8), secrets.token_hex(16)
        self._certificates = certificates
        folder.mkdir(parents=True, exist_ok=True)
        # MinIO cannot be given port 0, so another process may take the port first.
        for _ in range(3):
            if self._start(folder):
                self.s3 = self.client("s3")
                return
        raise RuntimeError(f"MinIO did not start:\n{(folder / 'log').read_text()}")

    def _start(self, folder: Path) -> bool:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        self.endpoint = f"{'https' if self._certificates else 'http'}://127.0.0.1:{self.port}"
        settings = {
            "HOME": str(folder),
            "PATH": os.defpath,
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_DOMAIN": "localhost",
        }
        flags = ["--address", f"127.0.0.1:{self.port}"]
        flags += ["--certs-dir", str(self._certificates)] if self._certificates else []
        log = folder / "log"
        with log.open("w") as out:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", PROGRAM, "server", *flags, folder / "data"],
                env=settings,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
            )
        wait_until(lambda: self.process.poll() is not None or self.endpoint in log.read_text())
        return self.process.poll() is None

    def client(self, service: str) -> Any:
        # Debian's packages of these have no type information.
        boto3: Any = importlib.import_module("boto3")
        config: Any = importlib.import_module("botocore.config")
        return boto3.client(
            service,
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            verify=str(self._certificates / "public.crt") if self._certificates else None,
            config=config.Config(proxies={}, defaults_mode="legacy", read_timeout=600),
        )

    def new_bucket(self, name: str = "") -> str:
        name = name or f"bucket-{secrets.token_hex(6)}"
        self.s3.create_bucket(Bucket=name)
        return name

    def keys(self, bucket: str, prefix: str = "") -> list[str]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    @property
    def variables(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
        }

    def environment(self, home: Path) -> dict[str, str]:
        """For a telesymd with `--store s3://BUCKET`. Its disk cache will be under `home`."""
        return without_aws(home) | self.variables

    def __enter__(self) -> "Minio":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Minio(Path(folder)) as minio:
        minio.new_bucket("telesym")
        print(*(f"{name}={value}\n" for name, value in minio.variables.items()), sep="", flush=True)
        closed = select.poll()
        closed.register(sys.stdout, select.POLLERR)
        closed.poll()


if __name__ == "__main__":
    main()
