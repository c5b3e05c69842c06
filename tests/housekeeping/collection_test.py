"""What a pass removes, what it restores, and when it leaves things alone."""

import itertools
import os
import shutil

import grpc
import pytest

from tests.cli.subject import Program
from tests.housekeeping.stores import wait_until
from tests.support.api import upload_messages
from tests.support.daemon import PROGRAMS, Daemon, run


def test_a_sound_store_loses_nothing_however_old(store, builds):
    store.add(builds.new(), builds.new())
    store.age(1000)
    before = store.files()
    assert "objects removed 0" in store.collect().stdout
    assert store.files() == before


def test_an_unreferenced_blob_goes_after_the_grace(store, builds):
    store.add(builds.new())
    before = store.files()
    orphan = store.plant_blob()
    strangers = [store.plant(f"default/{name}/notes.txt") for name in ("blobs", "uploads", "used")]
    store.age(2)
    young = store.plant_blob()
    store.collect("--collect-grace", "3d")
    assert f"would remove unreferenced blob default/blobs/{orphan.name[:2]}/{orphan.name}" in (
        store.collect("--dry-run").stdout
    )
    assert store.files() == sorted([*before, *strangers, young, orphan])
    assert "objects removed 1, bytes freed 1," in store.collect().stdout
    assert store.files() == sorted([*before, *strangers, young])


def test_an_upload_is_abandoned_once_all_its_chunks_are_old(store, large):
    with store.serving() as api, pytest.raises(grpc.RpcError):
        api.send(itertools.islice(upload_messages(large.path.read_bytes()), 1 + 20))
    first, second = store.files("uploads")
    store.age(2)
    os.utime(second)
    store.collect()
    assert store.files("uploads") == [first, second]
    store.age(2)
    store.collect()
    assert store.files("uploads") == []


def test_stale_pointers_go_after_the_grace(store, builds):
    kept, doomed = builds.new(), builds.new()
    store.add(kept)
    before = store.files("aliases") + store.files("names")
    with store.serving() as api:
        doomed.upload(api)
        api.call("DeleteBuild", id=doomed.id)
    assert "objects removed 0" in store.collect().stdout
    store.age(2)
    assert "would remove stale pointer" in store.collect("--dry-run").stdout
    assert len(store.files("aliases") + store.files("names")) == 2 * len(before)
    store.collect()
    assert store.files("aliases") + store.files("names") == before


def test_abandoned_staging_files_go(store, builds):
    store.add(builds.new())
    old = store.plant(".staging/old")
    store.age(2)
    young = store.plant(".staging/young")
    store.collect()
    assert young.exists() and not old.exists()


def test_another_converters_indexes_stay_while_it_serves(store, builds):
    build = builds.new()
    store.add(build)
    [own], [sign] = store.files("indexes"), store.files("converters")
    place = f"gnu/{build.id[:2]}/{build.id}"
    own_map = store.plant(f"default/code/{place}/{build.sha256}-{sign.name}")
    other = store.plant(f"default/indexes/{place}/{'0' * 32}")
    other_map = store.plant(f"default/code/{place}/{build.sha256}-0")
    store.plant("default/converters/0")
    for folder in ("indexes", "code", "used"):
        store.plant(f"default/{folder}/gnu/ab/abcd/of-no-build")
    store.age(2)
    store.collect()
    assert store.files("indexes") == [other, own]
    assert store.files("code") == [other_map, own_map]
    assert store.files("used/gnu") == []
    store.age(6)
    store.collect()
    assert store.files("indexes") + store.files("code") == [own, own_map]


@pytest.mark.parametrize("fault", ["damaged", "unknown", "unlistable", "lost"])
def test_doubt_about_the_manifests_keeps_every_blob_and_build(store, builds, fault):
    first, second = builds.new(), builds.new()
    store.add(first, second)
    shutil.copytree(store.path / "default", store.path / "other")
    store.plant_blob()
    elsewhere = store.plant_blob("other")
    store.age(100)
    if fault == "damaged":
        store.log(first.id)[0].write_bytes(b"junk")
    elif fault == "unknown":
        store.plant("default/builds/uuid/ab/abcd/0000000001")
    elif fault == "unlistable":
        (store.path / "default/builds/gnu/zz").symlink_to("zz")
    else:
        shutil.rmtree(store.path / "default/builds")
    blobs = store.files("blobs")
    done = store.collect("--retain", "30d", check=False)
    assert done.returncode == 1 and "collection stopped in tenant default" in done.stderr
    assert store.files("blobs") == blobs
    assert not elsewhere.exists()


def test_blobs_and_builds_are_a_whole_backup(store, builds, tmp_path):
    split = Program.build(tmp_path / "split", "-gsplit-dwarf")
    with Daemon(store.path) as daemon:
        daemon.telesym("upload", split.path, *tmp_path.glob("*.dwo"))
    store.add(builds.new())
    pointers = {folder: store.files(folder) for folder in ("aliases", "names", "supplements")}
    assert all(pointers.values())
    ids = store.ids()
    store.age(100)
    for folder in (store.path / "default").iterdir():
        if folder.name not in ("blobs", "builds"):
            shutil.rmtree(folder)
    assert "would restore pointer" in store.collect("--dry-run").stdout
    assert store.files("aliases") == []
    # The records of use are lost too, which must not pass for disuse.
    for _ in range(2):
        store.collect("--retain", "30d")
    assert {folder: store.files(folder) for folder in pointers} == pointers
    assert store.ids() == ids


def test_a_store_of_several_pages(store, builds):
    store.add(builds.new())
    before = store.files("blobs")
    for number in range(2500):
        store.plant(f"default/indexes/gnu/ab/abcd/{number:032x}")
    store.age(2)
    assert "objects removed 2500," in store.collect().stdout
    assert store.files("blobs") == before and len(store.files("indexes")) == 1


def test_a_daemon_collects_by_itself_in_every_tenant(store, builds):
    store.add(builds.new())
    for tenant in ("a", "a-b", "a_"):
        shutil.copytree(store.path / "default", store.path / tenant)
    orphans = [store.plant_blob(tenant) for tenant in ("a", "a-b", "a_", "default")]
    store.age(2)
    with Daemon(store.path, "--collect-interval", "100ms") as daemon:
        wait_until(lambda: not any(orphan.exists() for orphan in orphans))
        daemon.wait_for_log(f"removed unreferenced blob .*{orphans[0].name}")


def test_a_daemon_stops_collecting_a_store_that_a_later_release_has_migrated(store, builds):
    store.add(builds.new())
    with Daemon(store.path, "--collect-interval", "100ms") as daemon:
        (store.path / "telesym.format").write_text("2\n")
        daemon.wait_for_log('says "2"')
        orphan = store.plant_blob()
        os.utime(orphan, (0, 0))
        (store.path / "telesym.format").write_text("3\n")
        daemon.wait_for_log('says "3"')
        assert orphan.exists()
        (store.path / "telesym.format").write_text("1\n")
        wait_until(lambda: not orphan.exists())


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--retain", "6m"),
        ("--retain", "90"),
        ("--retain", "-90d"),
        ("--retain", "1h2d"),
        ("--retain", "d"),
        ("--collect-interval", "1ms"),
        ("--worker-timeout", "0"),
        ("--collect-grace", "off"),
        ("--quota", "lots"),
        ("--quota", "-1"),
        ("--quota", "=1GB"),
        ("--quota", "a/b=1GB"),
        ("--quota", "a="),
    ],
)
def test_a_bad_setting_is_refused(store, flag, value):
    done = store.collect(f"{flag}={value}", check=False)
    assert done.returncode == 2 and flag in done.stderr


def test_settings_come_from_a_config_file_as_people_save_it(store, builds, tmp_path):
    store.add(builds.new())
    store.age(100)
    config = tmp_path / "telesymd.toml"
    config.write_bytes('Retain = "90D"\r\n\r\nquota = ["1GB", "Web=2 GiB"]\r\n'.encode("utf-16"))
    assert "would expire" in store.collect("--config", config, "--dry-run").stdout
    for off in ("off", "0"):
        assert "builds expired 0" in store.collect("--config", config, "--retain", off).stdout


@pytest.mark.parametrize("command", ["collect", "verify"])
def test_a_mistyped_store_is_not_made(tmp_path, command):
    done = run(PROGRAMS / "server/telesymd", command, "--store", tmp_path / "typo", check=False)
    assert done.returncode == 1 and "there is no store at" in done.stderr
    assert not (tmp_path / "typo").exists()
