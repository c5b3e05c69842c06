"""Daemons that share one new bucket."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tests.cli.subject import LEAF, Program
from tests.replicas.s3_proxy import S3Proxy
from tests.support.api import Api
from tests.support.daemon import Arg, Daemon
from tests.support.minio import Minio

PREFIX = "team/symbols"


class Replica(Daemon):
    """Has a home, and so a disk cache, of its own."""

    def __init__(self, home: Path, *flags: Arg, **options: Any) -> None:
        super().__init__(None, *flags, **options)
        self.home = home
        self.api = Api(self)

    def leaf(self, program: Program) -> dict[str, Any]:
        """What the command line says of demo::Leaf."""
        return self.symbolize(program.id, [program.symbol(LEAF)[0]])[0]


class Fleet:
    def __init__(self, minio: Minio, folder: Path, stack: ExitStack) -> None:
        self.minio = minio
        self.bucket = minio.new_bucket()
        self._folder = folder
        self._stack = stack

    def proxy(self) -> S3Proxy:
        return self._stack.enter_context(S3Proxy(self.minio.port))

    def start(self, *flags: Arg, via: S3Proxy | None = None, **variables: str) -> Replica:
        """Raises RuntimeError, with the log, if the daemon does not start."""
        home = Path(tempfile.mkdtemp(dir=self._folder))
        defaults = {
            "--store": f"s3://{self.bucket}/{PREFIX}",
            "--log-level": "debug",
            # A loaded machine must not look like an outage.
            "--s3-timeout": "1m",
        } | ({"--s3-endpoint": via.endpoint} if via else {})
        more = [word for pair in defaults.items() if pair[0] not in flags for word in pair]
        environment = self.minio.environment(home) | variables
        replica = Replica(home, *more, *flags, env=environment)
        self._stack.enter_context(replica)
        return replica

    def keys(self, kind: str) -> list[str]:
        return self.minio.keys(self.bucket, f"{PREFIX}/default/{kind}/")

    def beside(self) -> "Fleet":
        """Another, with a bucket of its own."""
        return Fleet(self.minio, self._folder, self._stack)
