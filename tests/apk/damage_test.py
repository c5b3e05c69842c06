"""A bad APK is refused with its cause. A bad member is reported, and the rest are kept."""

import struct
import zipfile

import grpc
import pytest

from tests.apk.apks import build_apk, build_library, package
from tests.apk.lookups import LIB, edit_record, expect_frames, look_up, members, write_zip
from tests.support.api import upload_messages

BAD = "lib/x86_64/libbad.so"


def refusal(api, data, code="INVALID_ARGUMENT"):
    with pytest.raises(grpc.RpcError) as caught:
        api.send(upload_messages(data, "bad.apk"))
    assert caught.value.code().name == code, caught.value.details()
    return caught.value.details()


def test_every_truncation_is_refused_as_one(api, tmp_path):
    data = write_zip(tmp_path / "small.apk", []).path.read_bytes()
    shows = 30 + len("AndroidManifest.xml")
    for size in range(1, len(data)):
        assert ("truncated" if size >= shows else "not an ELF") in refusal(api, data[:size]), size


def test_a_truncated_apk_shows_by_its_code_and_not_by_an_archive_inside(api, tmp_path):
    nested = write_zip(tmp_path / "nested.zip", []).path.read_bytes()
    with zipfile.ZipFile(tmp_path / "base.apk", "w") as archive:
        for name in ("META-INF/x", "classes.dex", "AndroidManifest.xml"):
            archive.writestr(name, nested)
    data = (tmp_path / "base.apk").read_bytes()
    end = data.index(nested, data.index(b"classes.dex")) + len(nested)
    assert "truncated" in refusal(api, data[: end + 10])
    assert "damaged" in refusal(api, data[:end])
    assert "bytes appended" in refusal(api, data + b"\n")


@pytest.mark.parametrize("manifest", ["base/manifest/AndroidManifest.xml", "dex/classes.dex"])
def test_other_zips_are_not_apks(api, tmp_path, library, manifest):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr(manifest, b"")
        archive.write(library.path, LIB)
    message = refusal(api, (tmp_path / "app.zip").read_bytes())
    assert "not an ELF file" in message and "`telesym upload` unpacks it" in message


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"header_offset": 0}, "overlaps"),
        ({"header_offset": 0xFFFFFFFF}, "lies outside"),
        ({"packed_size": 1 << 30}, "lies outside"),
    ],
)
def test_entries_that_overlap_or_lie_outside(api, tmp_path, edit, cause):
    apk = write_zip(tmp_path / "base.apk", [(BAD, b"\x7fELF")])
    edit_record(apk, BAD, **edit)
    message = refusal(api, apk.path.read_bytes())
    assert cause in message and BAD in message


@pytest.mark.parametrize(
    ("at", "value", "code", "cause"),
    [
        (0, 0, "INVALID_ARGUMENT", "zip64 end record"),
        (32, 3, "INVALID_ARGUMENT", "ends after 2 of 3"),
        (32, 200_001, "RESOURCE_EXHAUSTED", "200000"),
        (40, 1 << 63, "INVALID_ARGUMENT", "outside the file"),
        (48, (1 << 64) - 1, "INVALID_ARGUMENT", "outside the file"),
    ],
)
def test_an_end_record_that_lies(api, tmp_path, at, value, code, cause):
    data = bytearray(package(tmp_path / "base.apk", {"assets/a": b"a"}, "-fz").path.read_bytes())
    struct.pack_into("<Q", data, data.rindex(b"PK\6\6") + at, value)
    assert cause in refusal(api, bytes(data), code)


@pytest.fixture(scope="module")
def spare(tmp_path_factory):
    """A library that no test manages to store."""
    return build_library(tmp_path_factory.mktemp("spare"))


@pytest.mark.parametrize(
    ("deflate", "edit", "cause"),
    [
        (False, {"flags": 1}, "encrypted"),
        (False, {"method": 12}, "method 12"),
        (False, {"method": 8}, "does not inflate"),
        (False, {"crc": 1}, "CRC"),
        (False, {"size": 64}, "sizes differ"),
        (True, {"crc": 1}, "CRC"),
        (True, {"packed_size": 100}, "ends too soon"),
        (True, {"size": 64}, "more than the 64 bytes"),
        (True, {"size": 1 << 30}, "fewer than"),
        (True, {"size": (2 << 30) + 1}, "2 GiB for a member"),
    ],
)
def test_an_unreadable_member_among_good_ones(api, tmp_path, library, spare, deflate, edit, cause):
    bad, good = {BAD: spare.path}, {LIB: library.path}
    apk = build_apk(tmp_path / "a.apk", good if deflate else bad | good, deflated=deflate and bad)
    start = apk.offsets[LIB]
    edit_record(apk, BAD, **edit)
    reply = api.upload(apk.path)
    (refused,) = (member for member in reply["builds"][0]["members"] if member.get("error"))
    assert refused["name"] == BAD and cause in refused["error"]
    assert api.status(spare.id) == "NOT_FOUND"
    expect_frames(api, apk.id, library, start)


def test_a_local_header_that_disagrees(api, tmp_path, spare):
    names = ["lib/a.so", "lib/b.so", "assets/c"]
    apk = write_zip(tmp_path / "base.apk", [(name, spare.path.read_bytes()) for name in names])
    data = apk.path.read_bytes().replace(b"lib/a.so", b"lib/x.so", 1)
    data = data.replace(b"\0\0lib/b.so", b"\1\0lib/b.so", 1).replace(b"assets/c", b"assets/x", 1)
    listed = members(api.send(upload_messages(data)))
    assert list(listed) == names[:2]
    assert "local header" in listed["lib/a.so"]["error"]
    assert "overlaps" in listed["lib/b.so"]["error"]


def test_a_truncated_or_conflicting_library_never_answers(api, tmp_path, library, spare):
    stored = build_library(tmp_path)
    impostor = build_library(tmp_path, build_id=stored.id)
    api.upload(stored.path)
    cut = "lib/x86_64/libcut.so"
    files = {BAD: impostor.path, cut: spare.path.read_bytes()[:-700], LIB: library.path}
    apk = build_apk(tmp_path / "base.apk", files)
    reply = api.upload(apk.path)
    assert [name for name, member in members(reply).items() if member["error"]] == [BAD, cut]
    expect_frames(api, apk.id, library, apk.offsets[LIB])
    expect_frames(api, stored.id, stored)
    for name, refused in ((BAD, impostor), (cut, spare)):
        answer = look_up(api, apk.id, refused, apk.offsets[name])
        assert {a["status"] for a in answer["addresses"]} == {"ADDRESS_STATUS_MEMBER_FAILED"}

    api.upload(apk.path, replace=True)
    expect_frames(api, apk.id, impostor, apk.offsets[BAD])


def test_a_library_never_answers_from_another_program_with_its_id(api, tmp_path):
    shipped = build_library(tmp_path)
    apk = build_apk(tmp_path / "base.apk", {LIB: shipped.path})
    api.upload(apk.path)
    api.upload(build_library(tmp_path, build_id=shipped.id).path, replace=True)
    answer = look_up(api, apk.id, shipped, apk.offsets[LIB])
    assert {a["status"] for a in answer["addresses"]} == {"ADDRESS_STATUS_MEMBER_FAILED"}
    assert "code differs" in answer["result"]["members"][0]["result"]["message"]
    named = {"id": shipped.id, "file_offset": apk.offsets[LIB]}
    assert api.status(apk.id, kind="FILE_OFFSET", library=named) == "MALFORMED"


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_entries_of_one_name_are_told_apart_by_offset(api, tmp_path, library):
    twins = [library, build_library(tmp_path, "x86_64", "-DLARGE=100")]
    apk = write_zip(tmp_path / "base.apk", [(LIB, twin.path.read_bytes()) for twin in twins])
    api.upload(apk.path)
    for twin in twins:
        start = apk.path.read_bytes().index(twin.path.read_bytes())
        assert expect_frames(api, apk.id, twin, start)["members"][0]["result"]["id"] == twin.id


def test_names_are_only_text(api, daemon, tmp_path, library):
    escape = tmp_path / "escaped.so"
    names = [f"{'../' * 20}{escape}", str(escape), "a\x1b[2J\nb.so", "n" * 60000, "NOT-UTF8.so"]
    apk = write_zip(tmp_path / "base.apk", [(name, library.path.read_bytes()) for name in names])
    apk.path.write_bytes(apk.path.read_bytes().replace(b"NOT-", b"\xff\0\xc0-"))
    done = daemon.telesym("upload", apk.path)
    listed = api.call("GetBuild", id=apk.id)["build"]["members"]
    assert {m["name"] for m in listed} == {*names[:3], "n" * 512, "\ufffd\0\ufffd-UTF8.so"}
    assert {m["id"] for m in listed} == {library.id}
    assert not escape.exists()
    shown = daemon.telesym("show", apk.id).stdout + daemon.telesym("show", library.id).stdout
    assert "\x1b" not in done.stdout + done.stderr + shown + daemon.log


def test_members_past_the_total_size_are_refused_uninflated(api, tmp_path):
    names = [f"lib/{n}.so" for n in range(5)]
    files = [(name, b"\x7fELF" + bytes(5000)) for name in names]
    apk = write_zip(tmp_path / "base.apk", files, zipfile.ZIP_DEFLATED)
    for name in names:
        edit_record(apk, name, size=2 << 30)
    listed = members(api.upload(apk.path))
    assert ["8 GiB for them all" in listed[name]["error"] for name in names] == [0, 0, 0, 0, 1]


def test_members_past_the_thousandth_are_reported_and_left_out(api, tmp_path):
    # Being in bzip2, they are all members with an error, and none costs a worker.
    files = [(f"lib/{n}.so", b"") for n in range(1100)]
    listed = members(api.upload(write_zip(tmp_path / "a.apk", files, zipfile.ZIP_BZIP2).path))
    assert len(listed) == 1000
    assert "method 12" in listed["lib/998.so"]["error"]
    assert "limit of 1000" in listed["lib/999.so"]["error"]
