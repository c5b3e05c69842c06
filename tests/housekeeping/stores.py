"""Stores whose files can be made older, and builds that cost nothing to make."""

import hashlib
import os
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.cli.subject import LEAF, Program
from tests.support.api import Api, Fields, as_dict, grpc, upload_messages
from tests.support.daemon import TELESYMD, Arg, Daemon, run

DAY = 24 * 60 * 60
EAGER = ("--collect-interval", "100ms", "--collect-grace", "0s")


def wait_until(condition: Callable[[], object]) -> None:
    """For a change in another process that gives no signal."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"{condition} stayed false"
        time.sleep(0.01)


@dataclass(frozen=True)
class Build:
    id: str
    data: bytes
    leaf: int

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def upload(self, api: Api, token: str = "", **header: object) -> Fields:
        messages = upload_messages(self.data, "app", **header)
        metadata = [("authorization", f"Bearer {token}")] if token else []
        return as_dict(api.method("Upload", "stream_unary")(messages, metadata=metadata))

    def answers(self, api: Api) -> bool:
        return "demo::Leaf(int)" in str(api.look_up(self.id, self.leaf))


def upload_all(api: Api, builds: list[Build]) -> None:
    """Several at a time, and each until it is acknowledged."""

    def upload(build: Build) -> Fields:
        while True:
            try:
                return build.upload(api)
            except grpc.RpcError as error:
                assert error.code().name == "UNAVAILABLE", error.details()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(upload, builds))


class Builds:
    """Copies of one program, each with a build ID of its own."""

    def __init__(self, program: Program) -> None:
        self._id, self._data = bytes.fromhex(program.id), program.path.read_bytes()
        self._leaf = program.symbol(LEAF)[0]
        self.size = len(self._data)

    def new(self) -> Build:
        build_id = secrets.token_bytes(len(self._id))
        return Build(build_id.hex(), self._data.replace(self._id, build_id), self._leaf)


@dataclass(frozen=True)
class Store:
    path: Path

    @contextmanager
    def serving(self, *flags: Arg) -> Iterator[Api]:
        with Daemon(self.path, *flags) as daemon:
            yield Api(daemon)

    def add(self, *builds: Build) -> None:
        with self.serving() as api:
            for build in builds:
                build.upload(api)

    def collect(self, *flags: Arg, check: bool = True) -> subprocess.CompletedProcess[str]:
        return run(TELESYMD, "collect", "--store", self.path, *flags, check=check)

    def files(self, folder: str = "", tenant: str = "default") -> list[Path]:
        return sorted(path for path in (self.path / tenant / folder).rglob("*") if path.is_file())

    def log(self, build_id: str) -> list[Path]:
        return [path for path in self.files("builds") if path.parent.name == build_id]

    def ids(self) -> set[str]:
        """Listing is not a use."""
        with self.serving() as api:
            return {build["id"] for build in api.call("ListBuilds")["builds"]}

    def plant(self, key: str, data: bytes = b"x") -> Path:
        path = self.path / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def plant_blob(self, tenant: str = "default") -> Path:
        """As an upload leaves it when a crash comes before its manifest."""
        name = f"{secrets.token_hex(32)}-{secrets.token_hex(8)}"
        return self.plant(f"{tenant}/blobs/{name[:2]}/{name}")

    def mark(self, path: Path) -> Path:
        """As a collector does before it reads the catalog again."""
        return self.plant(f"default/marks/{path.relative_to(self.path / 'default')}", b"")

    def age(self, days: float) -> None:
        for path in self.files(tenant=""):
            then = path.stat().st_mtime - days * DAY
            os.utime(path, (then, then))
