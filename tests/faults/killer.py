"""Kills a daemon with SIGKILL under uploads, and checks the store after each kill."""

import hashlib
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.cli.subject import Program
from tests.housekeeping.stores import Build, Builds, Store
from tests.support.api import Api, grpc, upload_messages
from tests.support.daemon import TELESYMD, Daemon, run

UPLOADERS = 3
# More than one chunk of a resumable upload.
PADDING = bytes(9 << 20)
# Collection runs beside the uploads, and is killed too.
FLAGS = ("--collect-interval", "200ms", "--collect-grace", "5s")


@dataclass
class Tally:
    acknowledged: list[str] = field(default_factory=list)
    # Uploads that a kill cut off, and those of them that had been committed all the same.
    interrupted: int = 0
    committed: int = 0


def require(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


class Killer:
    def __init__(self, folder: Path, program: Program, seed: int) -> None:
        self.tally = Tally()
        self._store = Store(folder)
        self._builds = Builds(program)
        self._random = random.Random(seed)
        self._digests: dict[str, str] = {}

    @contextmanager
    def _serving(self) -> Iterator[tuple[Daemon, Api]]:
        with Daemon(self._store.path, *FLAGS) as daemon:
            api = Api(daemon)
            with api.channel:
                yield daemon, api

    def _new_build(self) -> Build:
        build = self._builds.new()
        if self._random.random() < 0.1:
            build = replace(build, data=build.data + PADDING)
        self._digests[build.id] = build.sha256
        return build

    def _upload_until_cut(self, api: Api, done: list[Build], first: threading.Event) -> Build:
        while True:
            build = self._new_build()
            try:
                build.upload(api, no_wait=self._random.random() < 0.3)
                done.append(build)
            except grpc.RpcError as error:
                require(error.code().name in ("UNAVAILABLE", "CANCELLED"), error.details())
                return build
            finally:
                first.set()

    def _kill_under_uploads(self, daemon: Daemon, api: Api) -> tuple[list[Build], list[Build]]:
        """The builds that were acknowledged, and those that were cut off."""
        done: list[Build] = []
        first, began = threading.Event(), time.monotonic()
        with ThreadPoolExecutor(UPLOADERS) as pool:
            cut = [pool.submit(self._upload_until_cut, api, done, first) for _ in range(UPLOADERS)]
            # The moment is scaled to one upload, however busy the machine is.
            first.wait()
            time.sleep(self._random.uniform(0, 2) * (time.monotonic() - began))
            daemon.process.kill()
        return done, [future.result() for future in cut]

    def _check(self, api: Api, done: list[Build], cut: list[Build]) -> None:
        for build in done:
            require(build.answers(api), f"{build.id} was acknowledged, and does not answer")
        for build in cut:
            if api.status(build.id) != "NOT_FOUND":
                require(build.answers(api), f"{build.id} is there in part")
                self.tally.committed += 1
            offset = int(api.call("GetUploadOffset", sha256=build.sha256)["offset"])
            try:
                api.send(upload_messages(build.data, "app", offset=offset))
            except grpc.RpcError as error:
                # Collection may have taken the chunks just now.
                require("cannot resume" in error.details(), error.details())
                build.upload(api)
            require(build.answers(api), f"{build.id} does not answer after a second upload")
        self.tally.interrupted += len(cut)
        self.tally.acknowledged += [build.id for build in done + cut]

    def run(self, kills: int) -> Tally:
        done: list[Build] = []
        cut: list[Build] = []
        for _ in range(kills):
            with self._serving() as (daemon, api):
                self._check(api, done, cut)
                done, cut = self._kill_under_uploads(daemon, api)
        with self._serving() as (daemon, api):
            self._check(api, done, cut)
        run(TELESYMD, "verify", "--store", self._store.path)
        self._store.collect("--collect-grace", "0s")
        blobs = (hashlib.sha256(b.read_bytes()).hexdigest() for b in self._store.files("blobs"))
        expected = sorted(self._digests[build_id] for build_id in self.tally.acknowledged)
        require(sorted(blobs) == expected, "the blobs are not those that were acknowledged")
        return self.tally
