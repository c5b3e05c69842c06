"""A store on a small tmpfs, which the daemon mounts in a user namespace of its own."""

import errno
import shlex
from pathlib import Path

import grpc
import pytest

from tests.housekeeping.stores import Store
from tests.support.api import Api
from tests.support.daemon import TELESYMD, Daemon, run

PAGE = 4096


class SmallDisk:
    def __init__(self, daemon):
        self.daemon, self.api = daemon, Api(daemon)
        self.store = Store(Path(f"/proc/{daemon.process.pid}/root{daemon.store}"))
        self._filler = self.store.path / ".filler"

    def leave(self, pages):
        with self._filler.open("ab", buffering=0) as file:
            with pytest.raises(OSError) as caught:
                while True:
                    file.write(bytes(1 << 20))
            assert caught.value.errno == errno.ENOSPC
            file.truncate(file.tell() - pages * PAGE)

    def empty(self):
        self._filler.unlink()


@pytest.fixture
def disk(tmp_path):
    store, script = tmp_path / "small", tmp_path / "telesymd"
    store.mkdir()
    mount = f"mount -t tmpfs -o size=12m,huge=never tmpfs {shlex.quote(str(store))}"
    if run("unshare", "-Urm", "sh", "-c", mount, check=False).returncode != 0:
        pytest.skip("this machine allows no tmpfs in a user namespace")
    inner = shlex.quote(f'{mount} && exec "$0" "$@"')
    script.write_text(
        f'#!/bin/sh\nexec unshare -Urm sh -c {inner} {shlex.quote(str(TELESYMD))} "$@"\n'
    )
    script.chmod(0o755)
    with Daemon(store, executable=script) as daemon:
        yield SmallDisk(daemon)


def expect_no_space(error):
    assert (error.code().name, "No space left" in error.details()) == ("UNAVAILABLE", True), error


def test_an_upload_is_whole_or_absent_however_little_room_there_is(disk, builds):
    earlier = builds.new()
    earlier.upload(disk.api)
    for pages in range(1000):
        disk.leave(pages)
        build = builds.new()
        try:
            build.upload(disk.api)
            break
        except grpc.RpcError as error:
            expect_no_space(error)
        assert disk.api.status(build.id) == "NOT_FOUND"
        assert earlier.answers(disk.api)
    assert pages > builds.size // PAGE
    assert build.answers(disk.api)
    assert "2 builds" in disk.daemon.telesym("verify").stderr
    assert disk.store.files(tenant=".staging") == []


def test_a_file_larger_than_the_disk_leaves_room_for_others(disk, large, builds):
    with pytest.raises(grpc.RpcError) as caught:
        disk.api.upload(large.path)
    expect_no_space(caught.value)
    build = builds.new()
    build.upload(disk.api)
    assert build.answers(disk.api)


def test_a_full_disk_is_not_held_against_a_build(disk, builds):
    build = builds.new()
    build.upload(disk.api)
    [index] = disk.store.files("indexes")
    index.unlink()
    disk.leave(0)
    assert disk.api.status(build.id) == "UNAVAILABLE"
    disk.empty()
    assert build.answers(disk.api)


def test_deleting_a_build_makes_room_on_a_full_disk(disk, builds):
    doomed, kept = builds.new(), builds.new()
    for build in (doomed, kept):
        build.upload(disk.api)
        assert build.answers(disk.api)
    disk.leave(0)
    disk.daemon.telesym("delete", doomed.id)
    assert disk.api.status(doomed.id) == "NOT_FOUND"
    assert [blob.name[:64] for blob in disk.store.files("blobs")] == [kept.sha256]
