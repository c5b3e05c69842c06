"""Uploads beside collection and expiry: whatever is acknowledged is whole afterwards."""

import hashlib
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tests.bench.corpus import debug_file
from tests.cli.subject import Program
from tests.housekeeping.stores import EAGER, upload_all, wait_until
from tests.support.api import Api
from tests.support.daemon import Daemon, run


def stored_digests(store):
    return sorted(hashlib.sha256(blob.read_bytes()).hexdigest() for blob in store.files("blobs"))


def expect_whole(store, builds):
    store.collect("--collect-grace", "0s")
    assert stored_digests(store) == sorted(build.sha256 for build in builds)
    shutil.rmtree(store.path / "default/indexes", ignore_errors=True)
    with store.serving() as api:
        assert all(build.answers(api) for build in builds)


def test_two_collectors_with_no_grace_take_nothing_that_was_acknowledged(store, builds):
    uploads = [builds.new() for _ in range(40)]
    with Daemon(store.path, *EAGER) as first, Daemon(store.path, *EAGER, "--retain", "90d"):
        with store.serving() as api:
            upload_all(api, uploads)
        first.wait_for_log("housekeeping: default")
    expect_whole(store, uploads)


def test_uploading_again_wins_over_expiry(store, builds):
    uploads = [builds.new() for _ in range(30)]
    store.add(*uploads)
    store.age(100)
    with store.serving() as api, ThreadPoolExecutor(1) as pool:
        collected = pool.submit(store.collect, "--retain", "90d")
        wait_until(lambda: collected.done() or (store.path / "default/marks").exists())
        upload_all(api, uploads)
        collected.result()
    store.collect("--retain", "90d")
    expect_whole(store, uploads)


def is_converting(daemon):
    for descriptor in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if "/blobs/" in os.readlink(descriptor):
                return True
    return False


@pytest.mark.parametrize("collector", ["finished", "still running"])
def test_an_upload_may_take_longer_than_the_grace(store, builds, collector):
    binary = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    slow = Program(debug_file(Path("/"), binary))
    store.add(builds.new())
    [earlier] = store.files("blobs")
    with Daemon(store.path) as daemon, ThreadPoolExecutor(1) as pool:
        api = Api(daemon)
        upload = pool.submit(api.upload, slow.path)
        wait_until(lambda: is_converting(daemon))
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            assert store.log(slow.id) == []
            [blob] = set(store.files("blobs")) - {earlier}
            if collector == "finished":
                store.age(2)
                store.collect()
                assert not blob.exists()
            else:
                store.mark(blob)
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        upload.result()
    blob.unlink(missing_ok=True)
    shutil.rmtree(store.path / "default/indexes")
    with store.serving() as api:
        assert api.call("GetBuild", id=slow.id, wait=True)["build"]["index"]["status"].endswith(
            "OK"
        )


@pytest.mark.parametrize("fate", ["lost", "marked"])
def test_uploading_again_replaces_a_blob_that_is_not_safe(store, app, fate):
    with Daemon(store.path) as daemon:
        daemon.telesym("upload", app.path)
        [blob] = store.files("blobs")
        if fate == "lost":
            blob.unlink()
        else:
            store.mark(blob)
        daemon.telesym("upload", app.path)
    assert not blob.exists()
    assert stored_digests(store) == [hashlib.sha256(app.path.read_bytes()).hexdigest()]


@pytest.mark.parametrize("how", ["upload", "find-missing"])
def test_offering_a_marked_build_takes_the_entry_that_its_expiry_needs(store, builds, how):
    build = builds.new()
    store.add(build, build)
    [entry] = store.log(build.id)
    store.mark(entry)
    with store.serving() as api:
        if how == "upload":
            assert build.upload(api)["already_stored"]
        else:
            assert api.call("FindMissing", ids=[f"sha256:{build.sha256}"])["missing_ids"] == []
    assert len(store.log(build.id)) == 2
    expect_whole(store, [build])
    assert store.files("marks") == []


def test_a_new_build_saves_the_marked_supplement_that_it_needs(store, tmp_path):
    split = Program.build(tmp_path / "split", "-gsplit-dwarf")
    with store.serving() as api:
        api.upload(*tmp_path.glob("*.dwo"))
        [entry] = store.files("builds")
        store.mark(entry)
        api.upload(split.path)
    assert len(store.log(entry.parent.name)) == 2


def test_the_mark_on_a_spared_build_goes_only_once_it_can_do_no_harm(store, builds):
    build = builds.new()
    store.add(build)
    mark = store.mark(*store.log(build.id))
    store.collect()
    assert mark.exists()
    store.age(2)
    store.collect()
    assert not mark.exists() and len(store.log(build.id)) == 2
    expect_whole(store, [build])
