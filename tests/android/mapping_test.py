"""Uploading the mappings of R8 and ProGuard, and tying them to APKs."""

import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.android.answers import refusal
from tests.android.dex import content_id
from tests.android.release import APP, write_zip
from tests.cli.table import ids, show, table

PROGUARD = APP / "mapping.txt"
PROGUARD_ID = content_id(PROGUARD.read_bytes())


def apk_id(number):
    return f"apk:{number:032x}"


def tie(apk):
    return apk.replace("apk:", "r8:")


def test_a_mapping_has_its_digest_for_an_id_and_its_map_id_for_an_alias(daemon, release):
    done = daemon.telesym("upload", "--require", "inlined", release.mapping)
    assert table(done) == [[release.mapping_id, "-", "-", "-", "-", "mapping.txt"]]
    assert "warning" not in done.stderr
    assert daemon.telesym("id", release.mapping).stdout == release.mapping_id + "\n"
    build = show(daemon, f"r8:{release.map_id}")
    assert build["id"] == release.mapping_id
    assert build["mapping_ids"] == []
    assert build["index"]["symbol_source"] == "R8_MAPPING"
    text = daemon.telesym("show", release.mapping_id).stdout
    assert "R8_MAPPING" in text
    assert "Lines" not in text


def test_copies_saved_in_other_ways_are_one_build(daemon, release, tmp_path):
    text = release.mapping.read_text()
    crlf = text.replace("\n", "\r\n")
    copies = [
        crlf.encode(),
        crlf.encode("utf-8-sig"),
        crlf.encode("utf-16"),
        text.rstrip().encode(),
        ("Mapping of release 7\n\n" + text.replace("\n", " \n\n")).encode(),
        text.encode(),
    ]
    for data in copies:
        (tmp_path / "copy.txt").write_bytes(data)
        done = daemon.telesym("upload", tmp_path / "copy.txt")
        assert ids(done) == [release.mapping_id]
        assert "warning" not in done.stderr
        assert show(daemon, content_id(data))["id"] == release.mapping_id
    assert len(show(daemon, f"r8:{release.map_id}")["files"]) == len(copies)


def test_a_malformed_line_is_a_warning_with_its_number(daemon, tmp_path):
    (tmp_path / "m.txt").write_text("A -> a:\n    1:1:void f():5:5 -> a\n    1:x:void g() -> b\n")
    assert "warning: m.txt: line 3: " in daemon.telesym("upload", tmp_path / "m.txt").stderr
    (tmp_path / "m.txt").write_text("# compiler: R8\n<html>\n")
    assert "names no class; line 2" in refusal(daemon, tmp_path / "m.txt")


def test_the_hash_finds_a_mapping_that_is_not_whole(daemon, release, tmp_path):
    text, path = release.mapping.read_text(), tmp_path / "m.txt"
    cut = text.index("    3:5:void pay()")
    path.write_text(text[: cut + 10])
    assert "truncated" in refusal(daemon, path)
    path.write_text(text[:cut])
    assert "line 6: pg_map_hash does not match" in daemon.telesym("upload", path).stderr
    path.write_text(text + "# compiler: L8\nj$.time.Clock -> j$.time.a:\n")
    assert "warning" not in daemon.telesym("upload", path).stderr


def test_an_uncompressed_archive_does_not_pass_for_its_mapping(daemon, release, tmp_path):
    write_zip(tmp_path / "m.zip", {"mapping.txt": release.mapping}, zipfile.ZIP_STORED)
    with tarfile.open(tmp_path / "m.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(release.mapping, "mapping.txt")
    for name in ("m.zip", "m.tar"):
        assert ids(daemon.telesym("upload", tmp_path / name)) == [release.mapping_id]


def test_ties_add_up_and_survive_every_later_upload(daemon, api, release, tmp_path):
    apks = [release.deflated_apk.id, apk_id(1), apk_id(2), apk_id(3)]
    daemon.telesym("upload", PROGUARD)
    daemon.telesym("upload", "--for", release.deflated_apk.path, "--for", apks[1], PROGUARD)
    daemon.telesym("upload", "--for", apks[2].upper(), PROGUARD)
    assert "1 already stored" in daemon.telesym("upload", "--for", apks[1], PROGUARD).stderr
    api.upload(PROGUARD)
    api.upload(write_zip(tmp_path / "a.apk", {"AndroidManifest.xml": b"", "m.txt": PROGUARD}))
    (tmp_path / "crlf.txt").write_bytes(PROGUARD.read_bytes().replace(b"\n", b"\r\n"))
    daemon.telesym("upload", "--for", apks[3], tmp_path / "crlf.txt")
    daemon.telesym("upload", "--replace", PROGUARD)
    assert sorted(show(daemon, PROGUARD_ID)["aliases"]) == sorted(map(tie, apks))
    assert [show(daemon, tie(apk))["id"] for apk in apks] == [PROGUARD_ID] * 4


@pytest.mark.parametrize("attempt", range(5))
def test_ties_that_arrive_together_are_all_kept(daemon, api, attempt):
    apks = [apk_id(number) for number in range(1, 9)]
    api.upload(PROGUARD)
    with ThreadPoolExecutor(len(apks)) as pool:
        list(pool.map(lambda apk: api.upload(PROGUARD, mapping_for=[apk]), apks))
    assert show(daemon, PROGUARD_ID)["aliases"] == [tie(apk) for apk in apks]


def test_for_picks_the_mapping_from_among_other_files(daemon, release):
    apk = release.deflated_apk
    daemon.telesym("upload", "--for", apk.path, apk.path, PROGUARD)
    shown = daemon.telesym("show", apk.id).stdout
    assert f"tied by --for, stored as {PROGUARD_ID} (mapping.txt)" in shown


def test_a_tie_that_cannot_work_is_an_error(daemon, api, release):
    dex = release.dex["classes.dex"].path
    assert "is not an APK" in refusal(daemon, PROGUARD, "--for", dex)
    assert "no mapping was found" in refusal(daemon, dex, "--for", apk_id(1))
    daemon.telesym("upload", "--for", apk_id(1), PROGUARD)
    assert "tied to several mappings" in refusal(daemon, release.mapping, "--for", apk_id(1))
    for path, apks, cause in [
        (dex, [apk_id(1)], "not a mapping"),
        (PROGUARD, ["12ab"], "only `apk:` IDs"),
        (PROGUARD, [apk_id(number) for number in range(1, 258)], "limit of 256"),
    ]:
        with pytest.raises(grpc.RpcError) as caught:
            api.upload(path, mapping_for=apks)
        assert cause in caught.value.details()
