"""Stored objects that rot, are cut short or vanish under a daemon."""

import json
import shutil
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.apk.apks import build_apk
from tests.cli.subject import AT_LEAF, LEAF, Program, frames
from tests.support.api import Api
from tests.support.daemon import Daemon


def rot(path):
    """Leaves an ELF file or an index well formed, with a wrong name in it."""
    data = path.read_bytes()
    with path.open("r+b") as file:
        file.write(data.replace(b"Leaf", b"Loaf") if b"Leaf" in data else data[:-1] + b"?")


def truncate(path):
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size // 2)


def empty(path):
    path.write_bytes(b"")


def extend(path):
    path.write_bytes(path.read_bytes() + b"\0")


any_damage = pytest.mark.parametrize("damage", [rot, truncate, empty, extend, Path.unlink])


def at_leaf(daemon, program):
    return daemon.symbolize(program.id, [program.symbol(LEAF)[0]])[0]


def drop_indexes(store):
    shutil.rmtree(store.path / "default/indexes")


def blob_of(store, path):
    return next(blob for blob in store.files("blobs") if blob.read_bytes() == path.read_bytes())


@any_damage
def test_a_bad_blob_is_reported_and_mended_through_another_daemon(daemon, store, app, damage):
    daemon.telesym("upload", app.path)
    damage(*store.files("blobs"))
    drop_indexes(store)
    answer = at_leaf(daemon, app)
    assert (answer["status"], answer["frames"]) == ("MALFORMED", [])
    assert "app" in answer["message"] and answer["message"].endswith("; upload it again")
    assert daemon.telesym("export", app.id, "-o", "-", check=False).returncode == 1
    assert store.files("indexes") == []

    with Daemon(store.path) as other:
        assert "1 file uploaded" in other.telesym("upload", app.path).stderr
    assert [blob.read_bytes() for blob in store.files("blobs")] == [app.path.read_bytes()]
    # This asks the first daemon afresh, where a lookup may wait out its memory of the error.
    assert Api(daemon).call("GetBuild", id=app.id)["build"]["index"]["status"].endswith("_OK")


@any_damage
def test_an_upload_mends_damage_that_nobody_has_seen(daemon, store, app, damage):
    daemon.telesym("upload", app.path)
    damage(*store.files("blobs"))
    assert frames(at_leaf(daemon, app)) == AT_LEAF
    assert "1 file uploaded" in daemon.telesym("upload", app.path).stderr
    assert [blob.read_bytes() for blob in store.files("blobs")] == [app.path.read_bytes()]
    assert "1 already stored" in daemon.telesym("upload", app.path).stderr


@pytest.mark.parametrize("order", [1, -1])
def test_two_bad_files_of_a_build_are_mended_one_by_one(daemon, store, app, tmp_path, order):
    files = [
        app.objcopy(tmp_path / name, flag).path
        for name, flag in {"bare": "--strip-debug", "debug": "--only-keep-debug"}.items()
    ]
    daemon.telesym("upload", *files)
    for blob in store.files("blobs"):
        rot(blob)
    drop_indexes(store)
    for path in files[::order]:
        assert "Loaf" not in str(at_leaf(daemon, app))
        daemon.telesym("upload", path)
        assert at_leaf(daemon, app)["status"] == "OK"
    assert frames(at_leaf(daemon, app)) == AT_LEAF
    daemon.telesym("verify")


def test_a_bad_supplement_is_left_out_until_it_is_mended(daemon, store, tmp_path):
    split = Program.build(tmp_path / "split", "-gsplit-dwarf")
    [dwo] = tmp_path.glob("*.dwo")
    daemon.telesym("upload", dwo, split.path)
    rot(blob_of(store, dwo))
    drop_indexes(store)
    assert "Loaf" not in str(at_leaf(daemon, split))
    assert f"{dwo.name} is damaged" in daemon.telesym("show", split.id).stdout
    daemon.telesym("upload", dwo)
    assert "damaged" not in daemon.telesym("show", split.id).stdout
    assert frames(at_leaf(daemon, split)) == AT_LEAF


def test_an_apk_mends_its_member(daemon, store, app, tmp_path):
    apk = build_apk(tmp_path / "base.apk", {"lib/x86_64/libapp.so": app.path})
    daemon.telesym("upload", apk.path)
    rot(blob_of(store, app.path))
    assert "base.apk!/lib/" in daemon.telesym("verify", check=False).stdout
    daemon.telesym("upload", apk.path)
    daemon.telesym("verify")


def test_an_upload_mends_a_blob_that_cannot_be_read(daemon, store, app):
    daemon.telesym("upload", app.path)
    [blob] = store.files("blobs")
    # Like a file with a bad sector, a folder opens and then fails each read.
    blob.unlink()
    blob.mkdir()
    assert "1 file uploaded" in daemon.telesym("upload", app.path).stderr
    assert [blob.read_bytes() for blob in store.files("blobs")] == [app.path.read_bytes()]


@pytest.mark.parametrize("damage", [rot, truncate])
def test_a_bad_blob_is_not_downloaded(store, app, damage):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with Daemon(store.path, "--http", "127.0.0.1:0") as web:
        address = web.wait_for_log(r"serving HTTP on (\S+)")[1]
        url = f"http://{address}/buildid/{app.id}/debuginfo"
        web.telesym("upload", app.path)
        damage(*store.files("blobs"))
        with pytest.raises(urllib.error.HTTPError) as caught:
            opener.open(url)
        assert "upload it again" in json.load(caught.value)["message"]
        web.telesym("upload", app.path)
        assert opener.open(url).read() == app.path.read_bytes()


@any_damage
def test_an_index_that_is_spoilt_while_in_use_changes_no_answer(daemon, store, app, damage):
    daemon.telesym("upload", app.path)
    assert frames(at_leaf(daemon, app)) == AT_LEAF
    [index] = store.files("indexes")
    sound = index.read_bytes()
    damage(index)
    assert frames(at_leaf(daemon, app)) == AT_LEAF
    with Daemon(store.path) as later:
        assert frames(at_leaf(later, app)) == AT_LEAF
    assert index.read_bytes() == sound


@pytest.mark.parametrize("damage", [rot, truncate, empty])
def test_a_bad_manifest_never_gives_way_to_an_earlier_one(daemon, store, app, tmp_path, damage):
    bare = app.objcopy(tmp_path / "bare", "--strip-debug").path
    daemon.telesym("upload", bare, app.path)
    damage(store.log(app.id)[-1])
    answer = at_leaf(daemon, app)
    assert answer["status"] == "MALFORMED" and "--replace" in answer["message"]
    assert "--replace" in daemon.telesym("upload", app.path, check=False).stderr
    daemon.telesym("upload", "--replace", bare, app.path)
    assert frames(at_leaf(daemon, app)) == AT_LEAF
    daemon.telesym("verify")
