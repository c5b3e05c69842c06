"""Compares a store of 100,000 builds with one of 100: starting, listing a page, a cold lookup.

The builds are copies of one real upload's manifest, pointers and blob under other IDs.
"""

import hashlib
import io
import os
import statistics
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path

from tests.cli.subject import LEAF, Program
from tests.support import minio
from tests.support.api import Api
from tests.support.daemon import Daemon

SMALL = 100
LARGE = int(os.environ.get("TELESYM_BENCH_BUILDS", 100_000))
RUNS = 9
TARGET = 2
MAX_FILL_SECONDS = 300
STEPS = ["start", "list the first 100 builds", "serve a cold build"]

Object = tuple[str, bytes]
Start = Callable[[], Daemon]


def read_store(root: Path) -> list[Object]:
    paths = (path for path in root.rglob("*") if path.is_file())
    return [(str(path.relative_to(root)), path.read_bytes()) for path in paths]


def reseal(sealed: bytes) -> bytes:
    """A SealedManifest is a tag, a varint, the manifest, two more bytes and its SHA-256."""
    start = next(i for i in range(1, 11) if sealed[i] < 0x80) + 1
    return sealed[:-32] + hashlib.sha256(sealed[start:-34]).digest()


def copies(real: list[Object], count: int) -> Iterator[Object]:
    """The real build and `count` - 1 others, which have no index and whose blobs are empty."""
    yield from real
    kinds = ("builds", "aliases")
    ids = {key.split("/")[4] for key, _ in real if key.partition("/")[2].startswith(kinds)}
    for number in range(count - 1):
        swaps = {
            old: hashlib.shake_128(f"{old} {number}".encode()).hexdigest(len(old) // 2)
            for old in ids
        }
        for key, body in real:
            if "/" not in key or "/indexes/" in key:
                continue
            body = body if "/builds/" in key else b""
            for old, new in swaps.items():
                key = key.replace(f"/{old[:2]}/{old}", f"/{new[:2]}/{new}").replace(old, new)
                body = body.replace(old.encode(), new.encode())
            yield key, body and reseal(body)


def fill_directory(root: Path, objects: Iterator[Object]) -> None:
    for key, body in objects:
        (root / key).parent.mkdir(parents=True, exist_ok=True)
        (root / key).write_bytes(body)


def fill_bucket(server: minio.Minio, bucket: str, objects: Iterator[Object], count: int) -> bool:
    """By archives that MinIO unpacks. Gives up once it is clear that it would take too long."""
    began, done = time.monotonic(), 0
    while batch := list(islice(objects, 2000)):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for key, body in batch:
                member = tarfile.TarInfo(key)
                member.size, member.mtime = len(body), int(time.time())
                tar.addfile(member, io.BytesIO(body))
        unpack = {"snowball-auto-extract": "true"}
        server.s3.put_object(Bucket=bucket, Key="all.tar", Body=archive.getvalue(), Metadata=unpack)
        done += sum("/builds/" in key for key, _ in batch)
        spent = time.monotonic() - began
        if spent > 20 and spent * count / done > MAX_FILL_SECONDS:
            print(f"MinIO is left out: filling it would take {spent * count / done:.0f} s.\n")
            return False
    return True


def measure(start: Start, build_id: str, leaf: int) -> list[float]:
    """Milliseconds for each of STEPS, in a new daemon."""
    began = time.perf_counter()
    with start() as daemon:
        started = time.perf_counter()
        api = Api(daemon)
        list_builds = api.method("ListBuilds")
        api.call("GetUploadOffset", sha256="ab" * 32)
        connected = time.perf_counter()
        page = list_builds({"page_size": SMALL})
        listed = time.perf_counter()
        answer = api.look_up(build_id, leaf)
        served = time.perf_counter()
    if sum(len(build.files) for build in page.builds) != SMALL or LEAF not in str(answer):
        raise RuntimeError(f"the store is not sound: {answer}\n{daemon.log}")
    return [1000 * t for t in (started - began, listed - connected, served - listed)]


def on_minio(server: minio.Minio, bucket: str, folder: Path) -> Daemon:
    home = Path(tempfile.mkdtemp(dir=folder))
    return Daemon(None, "--store", f"s3://{bucket}", env=server.environment(home))


def run(cache: Path) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=cache)))
        program = Program.build(folder / "app")
        with Daemon(folder / "real") as daemon:
            daemon.telesym("upload", program.path)
        real = read_store(folder / "real")

        print(f"filling stores with {LARGE:,} builds", file=sys.stderr)
        stores: dict[str, list[Start]] = {"directory": []}
        for name, count in (("small", SMALL), ("large", LARGE)):
            fill_directory(folder / name, copies(real, count))
            stores["directory"].append(partial(Daemon, folder / name))
        if minio.PROGRAM:
            server = stack.enter_context(minio.Minio(folder / "minio"))
            buckets = {server.new_bucket(): SMALL, server.new_bucket(): LARGE}
            # A listing or a lookup never comes near the other builds' blobs and pointers.
            wanted = [o for o in real if "/blobs/" not in o[0] and "/aliases/" not in o[0]]
            if all(fill_bucket(server, b, copies(wanted, n), n) for b, n in buckets.items()):
                stores["MinIO, manifests only"] = [
                    partial(on_minio, server, bucket, folder) for bucket in buckets
                ]
        else:
            print(f"{minio.ABSENT}, so it is left out.\n")
        os.sync()

        build_id, leaf = program.id, program.symbol(LEAF)[0]
        print(f"| Store | Step | {SMALL} builds, ms | {LARGE:,} builds, ms | Ratio | Target |")
        print("|---|---|---:|---:|---:|---|")
        for kind, starts in stores.items():
            runs = [[measure(start, build_id, leaf) for start in starts] for _ in range(RUNS)]
            for step, title in enumerate(STEPS):
                small, large = (statistics.median(r[size][step] for r in runs) for size in (0, 1))
                verdict = f"at most {TARGET}" + (": missed" if large > TARGET * small else "")
                figures = f"{small:.1f} | {large:.1f} | {large / small:.2f}"
                print(f"| {kind} | {title} | {figures} | {verdict} |")
