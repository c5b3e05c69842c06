"""How the commands show an APK and its libraries."""

import zipfile

import pytest

from tests.cli.subject import AT_LEAF, frames
from tests.cli.table import ids, table
from tests.support.daemon import TELESYM, run

LIBRARY = "lib/x86_64/libapp.so"


@pytest.fixture
def apk(app, tmp_path):
    with zipfile.ZipFile(tmp_path / "loose.apk", "w") as archive:
        archive.writestr("AndroidManifest.xml", "")
        archive.write(app.path, LIBRARY)
        archive.writestr("lib/x86_64/libcut.so", app.path.read_bytes()[:1000])
    run("zipalign", "-p", "4", tmp_path / "loose.apk", tmp_path / "app.apk")
    return tmp_path / "app.apk"


def id_of(path):
    return run(TELESYM, "id", path).stdout.strip()


def test_an_apk_is_reported_alike_when_it_is_already_stored(daemon, app, apk):
    first, second = (daemon.telesym("upload", "--require=lines", apk, check=False) for _ in "12")
    assert ids(first) == [id_of(apk), app.id]
    assert [row[2:5] for row in table(first)] == [["-"] * 3, ["yes"] * 3]
    assert f"{apk}!/lib/x86_64/libcut.so: " in first.stderr
    assert (first.returncode, second.returncode, second.stdout) == (1, 1, first.stdout)
    assert second.stderr == first.stderr.replace(
        "1 file uploaded", "0 files uploaded, 1 already stored"
    )
    shown = daemon.telesym("show", id_of(apk)).stdout
    assert LIBRARY in shown and app.id in shown and "Refused" in shown


def test_an_apk_in_an_archive_is_sent_whole(daemon, app, apk):
    run("zip", "all.apks", apk.name, cwd=apk.parent)
    assert ids(daemon.telesym("upload", apk.parent / "all.apks", check=False)) == [
        id_of(apk),
        app.id,
    ]


def test_answers_name_their_member(daemon, app, apk, leaf):
    daemon.telesym("upload", apk, check=False)
    offset = apk.read_bytes().index(app.path.read_bytes()) + leaf
    found, outside = daemon.symbolize(id_of(apk), [offset, 0], kind="file-offset")
    assert (frames(found), found["member"], found["member_id"]) == (AT_LEAF, LIBRARY, app.id)
    assert outside == {"address": "0x0", "status": "NO_MEMBER", "frames": []}
    assert daemon.telesym("symbolize", id_of(apk), hex(offset)).stdout.endswith(f" in {LIBRARY}\n")

    daemon.telesym("delete", app.id)
    [failed] = daemon.symbolize(id_of(apk), [offset], kind="file-offset")
    assert (failed["status"], failed["member"]) == ("MEMBER_FAILED", LIBRARY)
    assert app.id in failed["message"]
    assert ids(daemon.telesym("upload", apk, check=False)) == [id_of(apk), app.id]
