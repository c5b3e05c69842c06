"""`telesym find` and `export`."""

import json
import os
import subprocess

from tests.cli.subject import LEAF
from tests.cli.table import table
from tests.support.daemon import TELESYM, run


def test_find_gives_what_binutils_do(stocked, app, leaf):
    address, size = app.symbol(LEAF)
    assert json.loads(stocked.telesym("find", app.id, "demo::Leaf", "--json").stdout) == {
        "function": "demo::Leaf(int)",
        "linkage_name": LEAF,
        "address": hex(address),
        "file_offset": hex(leaf),
        "size": size,
    }
    rows = table(stocked.telesym("find", app.id, LEAF))
    assert rows == [[hex(address), hex(leaf), str(size), "demo::Leaf(int)"]]


def test_no_match_is_a_note_and_no_build_a_failure(stocked, app):
    done = stocked.telesym("find", app.id, "absent", "--json")
    assert done.stdout == "" and '"absent"' in done.stderr
    done = stocked.telesym("find", "abcd", "main", check=False)
    assert (done.returncode, done.stdout) == (1, "") and "abcd" in done.stderr


def test_export_writes_a_file_that_llvm_reads(stocked, app, tmp_path):
    (tmp_path / "link").symlink_to("out")
    (tmp_path / "out").write_text("old")
    stocked.telesym("export", app.id, "-o", "link", cwd=tmp_path, umask=0o027)
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o640
    address = f"--address={app.symbol(LEAF)[0]:#x}"
    assert "Leaf" in run("llvm-gsymutil-22", tmp_path / "out", address).stdout

    expected = (tmp_path / "out").read_bytes()
    command = [TELESYM, "export", app.id, "-o"]
    assert subprocess.check_output([*command, "-"], env=stocked.environment) == expected
    os.mkfifo(tmp_path / "fifo")
    with subprocess.Popen([*command, tmp_path / "fifo"], env=stocked.environment):
        assert (tmp_path / "fifo").read_bytes() == expected


def test_a_failed_export_leaves_the_old_file(stocked, app, tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "out").write_text("old")
    for build, path in [("abcd", "out"), (app.id, "absent/out"), (app.id, ".")]:
        assert stocked.telesym("export", build, "-o", path, cwd=folder, check=False).returncode == 1
    assert [path.read_text() for path in folder.iterdir()] == ["old"]


def test_a_file_stands_for_its_id(stocked, app, leaf, tmp_path):
    stripped = app.objcopy(tmp_path / "cafe", "--strip-all").path
    for command, *rest in (["find", LEAF], ["symbolize", hex(leaf)], ["show"]):
        by_id = stocked.telesym(command, app.id, *rest).stdout
        assert stocked.telesym(command, "./cafe", *rest, cwd=tmp_path).stdout == by_id
    stocked.telesym("export", stripped, "-o", tmp_path / "out")
    assert "Leaf" in run("llvm-gsymutil-22", tmp_path / "out").stdout
    assert stocked.telesym("show", "cafe", cwd=tmp_path, check=False).returncode == 1
