"""The debuginfod protocol, with elfutils' client and gdb."""

import shutil
from pathlib import Path

import pytest

from tests.cli.subject import FILE, LEAF, Program, line_of
from tests.http.web import Web, make_token
from tests.support.daemon import run


@pytest.fixture
def client(tmp_path):
    def call(web, *command, **variables):
        cache = tmp_path / "cache"
        shutil.rmtree(cache, ignore_errors=True)
        own = {"DEBUGINFOD_URLS": web.url, "DEBUGINFOD_CACHE_PATH": str(cache)}
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)} | own | variables
        return run(*command, env=environment, check=False)

    return call


@pytest.fixture
def find(client):
    """The bytes that debuginfod-find fetches, or None."""

    def call(web, *args, **variables):
        done = client(web, "debuginfod-find", *args, **variables)
        return Path(done.stdout.strip()).read_bytes() if done.returncode == 0 else None

    return call


@pytest.fixture
def split(app, tmp_path):
    return (
        app.objcopy(tmp_path / "stripped", "--strip-all").path,
        app.objcopy(tmp_path / "app.debug", "--only-keep-debug").path,
    )


def test_each_request_gets_the_right_file_of_a_build(web, find, app, split):
    stripped, debug = split
    assert find(web, "executable", app.id) is None
    web.upload(stripped)
    assert find(web, "debuginfo", app.id) is None
    web.upload(debug)
    assert find(web, "executable", app.id) == stripped.read_bytes()
    assert find(web, "debuginfo", app.id) == debug.read_bytes()


def test_a_debug_file_is_no_executable_and_a_symbol_table_no_debug_file(web, app, pie, split):
    web.upload(split[1], pie.objcopy(split[1].with_name("pie"), "--strip-debug").path)
    assert web.get(f"/buildid/{app.id}/executable").error == (404, "NOT_FOUND")
    assert web.get(f"/buildid/{pie.id}/debuginfo").error == (404, "NOT_FOUND")


def test_the_client_takes_a_section_from_the_whole_file(web, find, app, split, tmp_path):
    web.upload(*split)
    for section in [".text", ".debug_line"]:
        app.objcopy(tmp_path / "unused", f"--dump-section={section}={tmp_path / 'section'}")
        assert find(web, "section", app.id, section) == (tmp_path / "section").read_bytes()


def test_headers_sizes_and_sources(web, client, app):
    data = app.path.read_bytes()
    web.send("PUT", "/v1/files/a.apk!/bin/app%0d%0aX-Forged:%201", data)
    path = f"/buildid/{app.id}/executable"
    head = web.send("HEAD", path)
    assert head.headers["X-DEBUGINFOD-SIZE"] == head.headers["Content-Length"] == str(len(data))
    assert head.headers["X-DEBUGINFOD-FILE"] == r"/bin/app\x0d\x0aX-Forged: 1"
    assert head.headers["X-DEBUGINFOD-ARCHIVE"] == "a.apk"
    assert "X-Forged" not in head.headers
    assert web.get(path, X_DEBUGINFOD_MAXSIZE=str(len(data))).body == data
    assert web.get(path, X_DEBUGINFOD_MAXSIZE=str(len(data) - 1)).status == 406
    done = client(web, "debuginfod-find", "source", app.id, FILE)
    assert "No such file" in done.stderr


def test_only_the_builds_own_id_finds_it(web, tmp_path):
    short = Program.build(tmp_path / "short", "-Wl,--build-id=0x0102030405060708")
    web.upload(short.path)
    assert web.get(f"/buildid/{short.id.ljust(40, '0')}/executable").status == 200
    breakpad = "0403020106050807".ljust(32, "0")
    assert web.call("GetBuild", id=breakpad).status == 200
    assert web.get(f"/buildid/{breakpad}/executable").status == 404
    assert web.get("/buildid/xyz/executable").status == 400


def test_a_token_goes_in_the_headers_file(tmp_path, find, app):
    token = make_token(tmp_path / "tokens", "acme", "upload,download")
    (tmp_path / "headers").write_text(f"Authorization: Bearer {token}\n")
    with Web(tmp_path / "store", "--tokens", tmp_path / "tokens") as web:
        web.upload(app.path, token=token)
        assert find(web, "debuginfo", app.id) is None
        got = find(web, "debuginfo", app.id, DEBUGINFOD_HEADERS_FILE=str(tmp_path / "headers"))
        assert got == app.path.read_bytes()


def shrink(app, pie, folder, *flags):
    """Copies of both programs, and the dwz file that they then need."""
    copies = [Path(shutil.copy(program.path, folder)) for program in (app, pie)]
    run("dwz", *flags, "-m", folder / "common", "-M", "/absent/common", *copies)
    return copies[0], folder / "common"


def test_gdb_fetches_a_debug_file_and_its_dwz_file(web, client, app, pie, split, tmp_path):
    def ask():
        flags = ["-nx", "-batch", "-iex", "set debuginfod enabled on"]
        done = client(web, "gdb", *flags, "-ex", f"info line *{app.symbol(LEAF)[0]}", split[0])
        return done.stdout

    expected = f'Line {line_of("leaf")} of "{FILE}"'
    program, common = shrink(app, pie, tmp_path)
    web.upload(program)
    assert expected not in ask()
    web.upload(common)
    assert expected in ask()


def test_a_dwarf_5_dwz_file_is_found_by_its_checksum(web, app, pie, tmp_path):
    program, common = shrink(app, pie, tmp_path, "-5")
    web.upload(common)
    Program(program).objcopy(tmp_path / "unused", f"--dump-section=.debug_sup={tmp_path / 'sup'}")
    checksum = (tmp_path / "sup").read_bytes()[-20:].hex()
    assert web.get(f"/buildid/{checksum}/debuginfo").body == common.read_bytes()
