"""`telesym upload`, `list`, `show` and `delete`."""

import hashlib
import json
import os
import pty
import shutil
import subprocess
from contextlib import suppress

from tests.cli.subject import Program, find
from tests.cli.table import ids, names, show, table
from tests.support.daemon import TELESYM


def test_the_table_says_what_each_build_has(daemon, app, tmp_path):
    plain = app.objcopy(tmp_path / "plain", "--strip-debug")
    [row] = table(daemon.telesym("upload", plain.path))
    assert (row[0], row[2:]) == (app.id, ["yes", "no", "no", "plain"])
    [row] = table(daemon.telesym("upload", app.path))
    assert row[2:] == ["yes", "yes", "yes", "plain, app"]


def test_a_directory_is_searched_and_loops_are_not_followed(daemon, app, pie, tmp_path):
    top = tmp_path / "tree"
    (top / "deep").mkdir(parents=True)
    shutil.copy(app.path, top / "deep")
    (top / "link").symlink_to(pie.path)
    (top / "second link").symlink_to(pie.path)
    (top / "deep/up").symlink_to("..")
    (top / "self").symlink_to("self")
    (top / "dangling").symlink_to("nothing")
    (top / "notes.txt").write_text("notes\n")
    (top / "empty").touch()
    os.mkfifo(top / "fifo")
    done = daemon.telesym("upload", top)
    assert {row[0] for row in table(done)} == {app.id, pie.id}
    assert done.stderr == "2 files uploaded, 6 skipped (no known format)\n"


def test_a_directory_with_nothing_to_upload_is_a_failure(daemon, tmp_path):
    (tmp_path / "tree").mkdir()
    done = daemon.telesym("upload", tmp_path / "tree", check=False)
    assert done.returncode == 1
    assert "no linked program, library or symbol file" in done.stderr


def test_bad_files_are_reported_and_the_rest_go_on(daemon, app, tmp_path):
    (tmp_path / "cut").write_bytes(app.path.read_bytes()[:1000])
    (tmp_path / "notes").write_text("notes\n")
    (tmp_path / "empty").touch()
    bad = ["absent", "cut", "notes", "empty"]
    done = daemon.telesym("upload", *bad, app.path, cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert [row[0] for row in table(done)] == [app.id]
    for name in bad:
        assert f"telesym: {name}: " in done.stderr
        assert f"{name}: {name}" not in done.stderr
    assert "4 files could not be uploaded" in done.stderr


def test_damaged_debug_information_is_a_warning(daemon, app, tmp_path):
    [offset] = find(r"\.debug_info +\w+ +\w+ (\w+)", "readelf", "-SW", app.path)
    data = bytearray(app.path.read_bytes())
    data[int(offset, 16) : int(offset, 16) + 64] = b"\xee" * 64
    (tmp_path / "damaged").write_bytes(data)
    assert "telesym: warning: damaged: " in daemon.telesym("upload", tmp_path / "damaged").stderr


def test_replace_keeps_every_file_of_the_command(stocked, app, tmp_path):
    stripped = app.objcopy(tmp_path / "stripped", "--strip-all")
    debug = app.objcopy(tmp_path / "debug", "--only-keep-debug")
    stocked.telesym("upload", "--replace", stripped.path, debug.path)
    assert names(stocked, app.id) == ["stripped", "debug"]
    stocked.telesym("upload", "--replace", debug.path)
    assert names(stocked, app.id) == ["debug"]


def test_a_stored_file_is_sent_again_for_another_id(daemon, app, tmp_path):
    path = Program.build(tmp_path / "anonymous", "-Wl,--build-id=none").path
    for build, summary in [("AB12", "1 file up"), ("cd34", "1 file up"), ("ab12", "1 already")]:
        done = daemon.telesym("upload", "--id", build, path)
        assert ids(done) == [build.lower()] and summary in done.stderr
    daemon.telesym("upload", app.path)
    assert app.id in daemon.telesym("upload", "--id", "ab12", app.path, check=False).stderr


def test_no_wait_stores_the_file(daemon, app):
    assert table(daemon.telesym("upload", "--no-wait", app.path))[0][0] == app.id
    assert show(daemon, app.id)["index"]["has_lines"]


def test_progress_shows_on_a_terminal_only(daemon, large):
    command = [TELESYM, "upload", large.path]
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(command, env=daemon.environment, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    assert b"sending  [" in shown
    assert b"\r\x1b[K1 file uploaded" in shown
    assert daemon.telesym("upload", "--replace", large.path).stderr == "1 file uploaded\n"


def test_show_describes_the_files(stocked, app):
    data = app.path.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    build = show(stocked, f"sha256:{digest}")
    [file] = build["files"]
    assert (build["id"], file["sha256"], file["size"]) == (app.id, digest, len(data))
    assert build["index"]["has_inlined_frames"]
    text = stocked.telesym("show", app.id.upper()).stdout
    assert app.id in text and digest in text


def test_list_and_delete(daemon, app, pie):
    assert daemon.telesym("list").stdout == daemon.telesym("list", "--json").stdout == ""
    daemon.telesym("upload", app.path, pie.path)
    rows = table(daemon.telesym("list"))
    assert {(row[0], row[-1]) for row in rows} == {(app.id, "app"), (pie.id, "pie")}
    assert daemon.telesym("delete", app.id).stdout == f"deleted {app.id}\n"
    assert json.loads(daemon.telesym("list", "--json").stdout)["id"] == pie.id
    for command in ("show", "delete"):
        done = daemon.telesym(command, app.id, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert app.id in done.stderr


def test_a_file_name_cannot_drive_the_terminal(daemon, app, tmp_path):
    path = tmp_path / os.fsdecode(b'a\x1b[2J\n"\xff')
    shutil.copy(app.path, path)
    for command in (["upload", path], ["list"], ["show", app.id]):
        assert 'a\\x1b[2J\\x0a"\ufffd' in daemon.telesym(*command).stdout
    assert names(daemon, app.id) == ['a\x1b[2J\n"\ufffd']
    path.write_text("notes\n")
    assert "\x1b" not in daemon.telesym("upload", path, check=False).stderr
