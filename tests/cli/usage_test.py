"""Help, usage errors and `telesym id`: what needs no daemon."""

import hashlib
import os

import pytest

from tests.cli.subject import Program
from tests.support.daemon import TELESYM, TELESYM_AGENT, TELESYMD, run

ABSOLUTE = "symbolize abcd 0x1 --input absolute-address"


@pytest.mark.parametrize(
    "command",
    [[TELESYM], [TELESYM_AGENT], [TELESYM_AGENT, "resolve"]]
    + [[TELESYM, name] for name in ("id", "upload", "symbolize", "list", "show", "delete")]
    + [[TELESYM, "find"], [TELESYM, "export"]],
)
def test_help_has_an_example(command):
    assert "\nExample" in run(*command, "--help").stdout


@pytest.mark.parametrize("program", [TELESYM, TELESYM_AGENT, TELESYMD])
def test_version(program):
    assert run(program, "--version").stdout.startswith(f"{program.name} 0.")


@pytest.mark.parametrize(
    ("program", "arguments", "cause"),
    [
        (TELESYM, "", "no command"),
        (TELESYM, "symbolise", '"symbolise" is not a command'),
        (TELESYM, "upload", "PATH is required"),
        (TELESYM, "upload --id app x", "not a module ID"),
        (TELESYM, "symbolize 0x1139 0x11a0", "ID comes first"),
        (TELESYM, "upload --require everything x", "not names, lines or inlined"),
        (TELESYM, "upload --require lines --no-wait x", "--no-wait"),
        (TELESYM, "upload --max-members -1 x", "--max-members"),
        (TELESYM, "upload --max-member-size big x", "--max-member-size"),
        (TELESYM, "export abcd", "--output is required"),
        (TELESYM, "list --jsno", "--jsno"),
        (TELESYM, "list --timeout soon", "not a time limit"),
        (TELESYM, "list --timeout 0", "not a time limit"),
        (TELESYM, "list --server 127.0.0.1", "HOST:PORT"),
        (TELESYM, "show ./app", "not a module ID"),
        (TELESYM, "symbolize abcd main", '"main" is not a hex address'),
        (TELESYM, "symbolize abcd 0x1 --input offset", "file-offset"),
        (TELESYM, "symbolize abcd 0x1 --mapping 1-2@0", "--input absolute-address"),
        (TELESYM, ABSOLUTE, "either --mapping or --kernel-stext"),
        (TELESYM, f"{ABSOLUTE} --mapping 1-2@0 --kernel-stext 1", "either"),
        (TELESYM, f"{ABSOLUTE} --mapping 1-2", "START-LIMIT@OFFSET"),
        (TELESYM, f"{ABSOLUTE} --mapping 2-1@0", "past the start"),
        (TELESYM_AGENT, "resolve 0x1", "--pid is required"),
        (TELESYM_AGENT, "resolve --pid 0 0x1", "not a process ID"),
        (TELESYM_AGENT, "resolve --pid 1 --stack --return-addresses 0x1", "not both"),
    ],
)
def test_a_usage_error_names_its_cause(program, arguments, cause):
    # An address that is itself refused, so that no mistake here can lead to a call.
    environment = {**os.environ, "TELESYM_SERVER": "none"}
    done = run(program, *arguments.split(), check=False, env=environment)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_id_is_the_build_id(app, tmp_path):
    debug = app.objcopy(tmp_path / "debug", "--only-keep-debug")
    assert run(TELESYM, "id", app.path).stdout == f"{app.id}\n"
    assert run(TELESYM, "id", debug.path).stdout == f"{app.id}\n"


def test_id_without_a_build_id_is_the_digest(tmp_path):
    path = Program.build(tmp_path / "app", "-Wl,--build-id=none").path
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert run(TELESYM, "id", path).stdout == f"sha256:{digest}\n"


@pytest.mark.parametrize("name", ["absent", "empty", "text", "cut", "fifo", "."])
def test_id_names_a_bad_file(app, tmp_path, name):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("notes\n")
    (tmp_path / "cut").write_bytes(app.path.read_bytes()[:1000])
    os.mkfifo(tmp_path / "fifo")
    done = run(TELESYM, "id", name, cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"telesym: {name}: ")


def test_a_full_disk_is_a_failure(app):
    done = run("sh", "-c", '"$0" id "$1" >/dev/full', TELESYM, app.path, check=False)
    assert done.returncode == 1
    assert "No space left" in done.stderr


def test_the_agent_links_no_format_reader():
    assert "libelf" in run("readelf", "-d", TELESYM).stdout
    assert "libelf" not in run("readelf", "-d", TELESYM_AGENT).stdout
