"""Expiry by last use, and what keeps a build from it."""

import shutil

import pytest

from tests.android.release import Release
from tests.cli.subject import Program
from tests.support.daemon import Daemon

RETAIN = ("--retain", "90d")


def settle(store):
    """A pass expires only what no stored build depends on, so a chain takes several."""
    while "builds expired 0" not in store.collect(*RETAIN).stdout:
        pass
    return store.ids()


def test_an_unused_build_counts_from_its_upload(store, builds):
    old, young = builds.new(), builds.new()
    store.add(old)
    store.age(2)
    store.add(young)
    store.age(89)
    store.collect()
    assert f"would expire build {old.id} (app)" in store.collect(*RETAIN, "--dry-run").stdout
    assert store.ids() == {old.id, young.id}
    assert f"expired build {old.id} (app) of default" in store.collect(*RETAIN).stdout
    assert store.ids() == {young.id}
    assert [blob.name[:64] for blob in store.files("blobs")] == [young.sha256]
    assert len(store.files("indexes")) == 1 and store.files("marks") == []
    with store.serving() as api:
        assert api.status(old.id) == "NOT_FOUND"
        old.upload(api)
        assert old.answers(api)


@pytest.mark.parametrize(
    "use",
    [
        lambda api, build: build.answers(api),
        lambda api, build: api.status(f"sha256:{build.sha256}"),
        lambda api, build: build.upload(api),
        lambda api, build: api.call("FindMissing", ids=[f"sha256:{build.sha256}"]),
    ],
    ids=["lookup", "alias", "upload", "find-missing"],
)
def test_use_is_recorded_while_retention_is_off(store, builds, use):
    used, idle = builds.new(), builds.new()
    store.add(used, idle)
    store.age(60)
    with store.serving() as api:
        use(api, used)
    store.age(60)
    assert settle(store) == {used.id}
    store.age(60)
    assert settle(store) == set()
    assert store.files("used/gnu") == []


def test_a_store_that_has_lost_its_records_of_use_waits_a_whole_period(store, builds):
    used, idle = builds.new(), builds.new()
    store.add(used, idle)
    store.age(200)
    shutil.rmtree(store.path / "default/used")
    assert settle(store) == {used.id, idle.id}
    with store.serving() as api:
        assert used.answers(api)
    store.age(60)
    assert settle(store) == {used.id, idle.id}
    with store.serving() as api:
        assert used.answers(api)
    store.age(60)
    assert settle(store) == {used.id}


def test_use_is_written_rarely(store, builds):
    build = builds.new()
    store.add(build)

    def written_after_a_lookup():
        with store.serving() as api:
            assert build.answers(api)
        [record] = store.files("used/gnu")
        return record.stat().st_mtime_ns

    first = written_after_a_lookup()
    assert written_after_a_lookup() == first
    store.age(1)
    assert written_after_a_lookup() > first


def test_a_supplement_lasts_as_long_as_a_build_needs_it(store, builds, tmp_path):
    split = Program.build(tmp_path / "split", "-gsplit-dwarf")
    with store.serving() as api:
        for path in (*tmp_path.glob("*.dwo"), split.path):
            api.upload(path)
    needed = store.ids()
    assert len(needed) == 2
    store.add(builds.new())
    store.age(100)
    with store.serving() as api:
        assert api.status(split.id) == "OK"
    indexes = [path for path in store.files("indexes") if path.parent.name == split.id]
    assert settle(store) == needed
    assert indexes and all(path.exists() for path in indexes)
    store.age(100)
    assert settle(store) == set()


@pytest.mark.parametrize("marked", [True, False], ids=["named", "tied"])
def test_members_and_mappings_last_as_long_as_their_apk(store, builds, tmp_path, marked):
    release = Release(tmp_path, marked)
    apk = release.deflated_apk
    with store.serving() as api:
        api.upload(apk.path)
        api.upload(release.mapping, mapping_for=[] if marked else [apk.id])
    dex = (dex.id for dex in release.dex.values())
    store.add(builds.new())
    store.age(100)
    with store.serving() as api:
        api.status(apk.id)
    assert settle(store) == {apk.id, release.mapping_id, release.library.id, *dex}
    store.age(100)
    assert settle(store) == set()


def test_a_daemon_expires_by_itself(store, builds):
    build = builds.new()
    store.add(build)
    store.age(100)
    with Daemon(store.path, *RETAIN, "--collect-interval", "100ms") as daemon:
        daemon.wait_for_log(f"expired build {build.id}")
    assert store.ids() == set()
