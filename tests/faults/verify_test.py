"""`telesym verify`, `telesymd verify` and the call under them."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.cli.subject import Program
from tests.support.api import Api
from tests.support.daemon import TELESYMD, run

POINTERS = ("aliases", "names", "supplements")


def findings(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def kinds(found):
    return sorted((f["build_id"], f["kind"]) for f in found)


def verify(daemon, *flags, status=1):
    done = daemon.telesym("verify", "--json", *flags, check=False)
    assert done.returncode == status, done.stderr
    return findings(done)


def stock(daemon, builds, count):
    api, made = Api(daemon), sorted((builds.new() for _ in range(count)), key=lambda b: b.id)
    for build in made:
        build.upload(api)
    return made


def object_of(store, folder, word):
    return next(path for path in store.files(folder) if word in str(path))


def flip(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


def test_a_sound_store_passes_and_is_left_alone(daemon, store, builds):
    assert "0 builds" in daemon.telesym("verify").stderr
    deleted, _, _ = stock(daemon, builds, 3)
    daemon.telesym("delete", deleted.id)
    store.plant_blob()
    # Another converter's index may be of another version.
    store.plant(str(store.files("indexes")[0].with_name("0" * 32)))
    before = store.files("blobs"), store.files("indexes")
    done = daemon.telesym("verify", "--repair")
    assert done.stdout == ""
    assert "2 builds with 2 files" in done.stderr and "no problems" in done.stderr
    assert (store.files("blobs"), store.files("indexes"), store.files("used/gnu")) == (*before, [])


def test_each_kind_of_damage_is_found_once_whatever_the_page_size(daemon, store, builds):
    rotten, short, lost, torn, stale, hidden, locked, sound = stock(daemon, builds, 8)
    flip(object_of(store, "blobs", rotten.sha256))
    object_of(store, "blobs", short.sha256).write_bytes(short.data[:-1])
    object_of(store, "blobs", lost.sha256).unlink()
    flip(store.log(torn.id)[0])
    flip(object_of(store, "indexes", stale.id))
    object_of(store, "aliases", hidden.sha256).unlink()
    loop = object_of(store, "blobs", locked.sha256)
    loop.unlink()
    loop.symlink_to(loop.name)
    for key in ("a", f"gnu/{lost.id[:2]}/{lost.id}/notes", f"gnu/{lost.id[:2]}/{lost.id}x", "z"):
        store.plant(f"default/builds/{key}")
    by_size = [
        *[("", "STRAY_OBJECT")] * 4,
        (short.id, "DAMAGED_FILE"),
        (lost.id, "MISSING_FILE"),
        (torn.id, "DAMAGED_MANIFEST"),
        (hidden.id, "MISSING_POINTER"),
        (locked.id, "UNREADABLE"),
    ]
    expected = sorted([*by_size, (rotten.id, "DAMAGED_FILE"), (stale.id, "DAMAGED_INDEX")])

    found = verify(daemon)
    assert kinds(found) == expected
    assert kinds(verify(daemon, "--quick")) == by_size
    first = next(f for f in found if f["build_id"] == rotten.id)
    assert (first["file_name"], first["file_sha256"]) == ("app", rotten.sha256)
    assert store.path / first["key"] == object_of(store, "blobs", rotten.sha256)
    lines = daemon.telesym("verify", check=False).stdout.splitlines()
    assert f"{lost.id}: the store has lost the file app; upload it again" in lines
    assert len(lines) == len(expected) and all("; " in line for line in lines)

    api = Api(daemon)
    for size in (1, 3, 8):
        pages = [api.call("VerifyBuilds", page_size=size)]
        while token := pages[-1]["next_page_token"]:
            pages.append(api.call("VerifyBuilds", page_size=size, page_token=token))
        paged = kinds(f for page in pages for f in page["findings"])
        assert paged == [(build, f"STORE_FINDING_KIND_{kind}") for build, kind in expected]
        assert sum(int(page["build_count"]) for page in pages) == 8

    assert verify(daemon, sound.id, status=0) == []
    named = verify(daemon, f"sha256:{lost.sha256}", torn.id.upper())
    assert kinds(named) == [(lost.id, "MISSING_FILE"), (torn.id, "DAMAGED_MANIFEST")]
    repaired = [f for f in verify(daemon, "--repair") if f["repaired"]]
    assert kinds(repaired) == [(stale.id, "DAMAGED_INDEX"), (hidden.id, "MISSING_POINTER")]
    assert kinds(verify(daemon)) == [pair for pair in expected if pair not in kinds(repaired)]
    assert stale.answers(api)


def test_repair_restores_every_pointer_and_expires_nothing(daemon, store, tmp_path):
    split = Program.build(tmp_path / "split", "-gsplit-dwarf")
    Api(daemon).upload(*tmp_path.glob("*.dwo"))
    Api(daemon).upload(split.path)
    pointers = {folder: store.files(folder) for folder in POINTERS}
    assert all(pointers.values())
    store.age(100)
    for folder in POINTERS:
        shutil.rmtree(store.path / "default" / folder)
    assert len(verify(daemon)) == sum(map(len, pointers.values()))
    assert Api(daemon).call("GetBuild", id=split.id, wait=True)["build"]["index"]["missing"]
    assert all(finding["repaired"] for finding in verify(daemon, "--repair", status=0))
    assert not Api(daemon).call("GetBuild", id=split.id, wait=True)["build"]["index"]["missing"]
    assert "builds expired 0" in store.collect("--retain", "30d").stdout
    assert {folder: store.files(folder) for folder in POINTERS} == pointers


def test_an_upload_restores_its_own_pointers(daemon, store, app):
    daemon.telesym("upload", app.path)
    shutil.rmtree(store.path / "default/aliases")
    daemon.telesym("upload", app.path)
    assert verify(daemon, status=0) == []


def test_changes_beside_it_are_not_damage(daemon, builds):
    api, made = Api(daemon), stock(daemon, builds, 2)

    def churn():
        for build in made * 4:
            build.upload(api, replace=True)
            api.call("DeleteBuild", id=build.id)
            build.upload(api, no_wait=True)

    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        while not churning.done():
            assert api.call("VerifyBuilds")["findings"] == []
        churning.result()


def test_a_bad_request_or_an_absent_store_is_a_failure(daemon, store, builds, tmp_path):
    [build] = stock(daemon, builds, 1)
    assert daemon.telesym("verify", "xyz", check=False).returncode == 2
    assert "nothing is stored" in daemon.telesym("verify", "abcd", check=False).stderr

    def code(**fields):
        with pytest.raises(grpc.RpcError) as caught:
            Api(daemon).call("VerifyBuilds", **fields)
        return caught.value.code().name

    assert code(page_token="?") == code(id=build.id, page_token=build.id) == "INVALID_ARGUMENT"
    store.path.rename(tmp_path / "away")
    assert code() == "UNAVAILABLE"
    done = run(TELESYMD, "verify", "--store", tmp_path / "typo", check=False)
    assert done.returncode == 1 and "there is no store at" in done.stderr
    (tmp_path / "empty").mkdir()
    done = run(TELESYMD, "verify", "--store", tmp_path / "empty", check=False)
    assert done.returncode == 1 and "check --store" in done.stderr


def test_the_operator_checks_every_tenant(daemon, store, builds):
    [build] = stock(daemon, builds, 1)
    daemon.stop()
    for tenant in ("acme", "zeta"):
        shutil.copytree(store.path / "default", store.path / tenant)

    def check(*flags):
        return run(TELESYMD, "verify", "--store", store.path, *flags, check=False)

    assert (check().returncode, check().stdout) == (0, "")
    [blob] = store.files("blobs", "acme")
    flip(blob)
    flip(*store.files("indexes", "zeta"))
    done = check()
    assert done.returncode == 1 and f"acme {build.id}: the store's copy of app" in done.stdout
    assert check("--quick").returncode == 0
    flip(blob)
    done = check("--repair", "--json")
    assert [(f["tenant"], f["repaired"]) for f in findings(done)] == [("zeta", True)]
    assert done.returncode == check().returncode == 0
