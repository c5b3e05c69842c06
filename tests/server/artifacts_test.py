"""ArtifactService: uploads, their refusals and their resumption, and looking after the store."""

import hashlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli.subject import AT_LEAF, LEAF, frames
from tests.support.api import Api, upload_messages
from tests.support.daemon import Daemon

MIB = 1 << 20


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def stored(daemon, folder):
    return [path for path in daemon.store.glob(f"default/{folder}/**/*") if path.is_file()]


@pytest.fixture(scope="module")
def parts(app, tmp_path_factory):
    """Three files of one build."""
    folder = tmp_path_factory.mktemp("parts")
    flags = {"stripped": "--strip-all", "symbols": "--strip-debug", "debug": "--only-keep-debug"}
    return {name: app.objcopy(folder / name, flag).path for name, flag in flags.items()}


def test_every_order_of_uploads_gives_the_same_index(daemon, api, app, parts):
    outcomes = set()
    for order in itertools.permutations(parts.values()):
        generations = [api.upload(path)["builds"][0]["index"]["generation"] for path in order]
        assert len(set(generations)) == 3
        assert frames(api.look_up(app.id, app.symbol(LEAF)[0])["addresses"][0]) == AT_LEAF
        (index,) = stored(daemon, "indexes")
        outcomes.add((generations[-1], digest(index)))
        api.call("DeleteBuild", id=app.id)
    assert len(outcomes) == 1


def test_concurrent_uploads_to_one_build_are_all_kept_once(daemon, api, app, parts):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(api.upload, list(parts.values()) * 2))
    build = api.call("GetBuild", id=app.id, wait=True)["build"]
    assert sorted(file["name"] for file in build["files"]) == sorted(parts)
    assert build["index"]["has_lines"] and build["index"]["layout_source"].endswith("BINARY")
    assert sorted(map(digest, stored(daemon, "blobs"))) == sorted(map(digest, parts.values()))


def test_a_build_records_its_files_and_their_origin(api, app):
    assert not api.upload(app.path)["already_stored"]
    assert api.upload(app.path)["already_stored"]
    build = api.call("GetBuild", id=f"sha256:{digest(app.path)}")["build"]
    (file,) = build["files"]
    assert (build["id"], build["architecture"]) == (app.id, "x86_64")
    assert (file["name"], file["sha256"]) == ("app", digest(app.path))
    assert int(file["size"]) == app.path.stat().st_size
    assert "127.0.0.1" in file["uploader"] and file["upload_time"] > "2020"


def test_find_missing_keeps_the_callers_spelling(api, app, pie, fails):
    api.upload(app.path)
    ids = [pie.id.upper(), app.id, f"sha256:{digest(app.path)}", f"sha256:{digest(pie.path)}"]
    assert api.call("FindMissing", ids=ids)["missing_ids"] == [ids[0], ids[3]]
    with fails("INVALID_ARGUMENT", "xyz"):
        api.call("FindMissing", ids=["xyz"])


def test_pages_cover_every_build_once(api, app, fails):
    data, own = app.path.read_bytes(), bytes.fromhex(app.id)
    ids = [f"{number:02x}" * len(own) for number in range(1, 5)]
    for new in ids:
        api.send(upload_messages(data.replace(own, bytes.fromhex(new)), no_wait=True))
    first = api.call("ListBuilds", page_size=2)
    second = api.call("ListBuilds", page_size=2, page_token=first["next_page_token"])
    assert [build["id"] for build in first["builds"] + second["builds"]] == ids
    assert second["next_page_token"] == ""
    with fails("INVALID_ARGUMENT", "page_token"):
        api.call("ListBuilds", page_token="../..")


def test_deleting_frees_the_space_and_shows_at_once(daemon, api, app, fails):
    api.upload(app.path)
    alias = f"sha256:{digest(app.path)}"
    assert api.status(app.id) == api.status(alias) == "OK"
    assert api.call("DeleteBuild", id=alias)["id"] == app.id
    assert api.status(app.id) == api.status(alias) == "NOT_FOUND"
    assert stored(daemon, "blobs") == stored(daemon, "indexes") == []
    with fails("NOT_FOUND"):
        api.call("DeleteBuild", id=app.id)


def test_an_upload_resumes_through_another_daemon(daemon, api, large, fails):
    data, sha256 = large.path.read_bytes(), digest(large.path)
    with fails("ABORTED", "only"):
        api.send(itertools.islice(upload_messages(data), 1 + 20))
    assert api.status(large.id) == "NOT_FOUND"
    with Daemon(daemon.store) as other:
        second = Api(other)
        assert int(second.call("GetUploadOffset", sha256=sha256.upper())["offset"]) == 16 * MIB
        with fails("ABORTED", "cannot resume"):
            second.send(upload_messages(data, offset=24 * MIB))
        second.send(upload_messages(data, offset=16 * MIB))
        assert second.status(large.id) == "OK"
    assert list(map(digest, stored(daemon, "blobs"))) == [sha256]
    assert stored(daemon, "uploads") == []


def test_wrong_chunks_do_not_block_the_right_file(api, large, fails):
    data, sha256 = large.path.read_bytes(), digest(large.path)
    with fails("ABORTED"):
        api.send(itertools.islice(upload_messages(bytes(len(data)), sha256=sha256), 1 + 9))
    with fails("ABORTED", "SHA-256"):
        api.send(upload_messages(data, offset=8 * MIB))
    assert int(api.call("GetUploadOffset", sha256=sha256)["offset"]) == 0


@pytest.mark.parametrize(
    ("header", "code", "words"),
    [
        ({"sha256": "../x"}, "INVALID_ARGUMENT", "64 hex digits"),
        ({"sha256": "1" * 64}, "ABORTED", "SHA-256"),
        ({"size": 100}, "ABORTED", "more than"),
        ({"size": 1 << 40}, "RESOURCE_EXHAUSTED", "--max-upload-size"),
        ({"name": ""}, "INVALID_ARGUMENT", "name"),
        ({"name": "n" * 1025}, "INVALID_ARGUMENT", "1024"),
    ],
)
def test_a_wrong_header_stores_nothing(daemon, api, app, fails, header, code, words):
    with fails(code, words):
        api.send(upload_messages(app.path.read_bytes(), **header))
    assert stored(daemon, "blobs") == stored(daemon, "builds") == []


def test_the_header_comes_first_and_once(api, fails):
    header, data = upload_messages(b"abc")
    for messages in ([], [data], [header, header]):
        with fails("INVALID_ARGUMENT", "header"):
            api.send(messages)


def test_a_name_is_only_text(daemon, api, app, fails):
    name = "../../x\n2026 error forged\x1b[2J" + "é" * 400
    with fails("INVALID_ARGUMENT", name):
        api.send(upload_messages(b"junk", name))
    build = api.send(upload_messages(app.path.read_bytes(), name))["builds"][0]
    assert build["files"][0]["name"] == name
    daemon.wait_for_log("stored ")
    assert "\n2026 error" not in daemon.log and "\x1b" not in daemon.log
    assert [path.name for path in daemon.store.parent.iterdir()] == ["store"]


def test_a_file_is_missing_although_another_was_given_its_digest(api, app, tmp_path):
    binary = app.objcopy(tmp_path / "binary", "--remove-section=.note.gnu.build-id")
    debug = binary.objcopy(tmp_path / "debug", "--only-keep-debug")
    own = f"sha256:{digest(binary.path)}"
    api.upload(debug.path, id=own)
    assert api.call("FindMissing", ids=[own])["missing_ids"] == [own]
    assert len(api.upload(binary.path)["builds"][0]["files"]) == 2
    assert api.call("FindMissing", ids=[own])["missing_ids"] == []


def test_a_lost_blob_is_reported_and_replacing_restores_it(daemon, api, app):
    api.upload(app.path)
    for path in stored(daemon, "blobs") + stored(daemon, "indexes"):
        path.unlink()
    result = api.look_up(app.id)["result"]
    assert result["status"] == "MODULE_STATUS_MALFORMED" and "again" in result["message"]
    api.upload(app.path, replace=True)
    assert list(map(digest, stored(daemon, "blobs"))) == [digest(app.path)]
    assert frames(api.look_up(app.id, app.symbol(LEAF)[0])["addresses"][0]) == AT_LEAF
