"""Reports as they arrive: in pipes, in long logs, saved on Windows, and not reports at all."""

import contextlib
import gzip
import json
import shutil
import subprocess

import pytest

from tests.apk.apks import build_library
from tests.crash.reports import FOLDER, calls, chain, crashes, frame, tombstone
from tests.support.api import Api, grpc
from tests.support.daemon import TELESYM, Daemon

PATH = f"{FOLDER}/lib/arm64/libgame.so"


@pytest.fixture(scope="module")
def game(daemon, tmp_path_factory):
    library = build_library(tmp_path_factory.mktemp("game"), "arm64-v8a")
    daemon.telesym("upload", library.path)
    return library


@pytest.fixture(scope="module")
def report(game):
    return tombstone([frame(c.offset, PATH, "", game.id) for c in calls(game)], "10")


def logged(text, pid=4400):
    return [f"12-25 10:00:00.123  {pid}  {pid} F DEBUG   : {line}\n" for line in text.splitlines()]


@contextlib.contextmanager
def following(daemon, *flags):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [TELESYM, "crash", *flags, "-"]
    with subprocess.Popen(command, env=daemon.environment, **pipes) as process:
        try:
            yield process
        finally:
            process.stdin.close()
    assert process.returncode == 0


def test_a_pipe_is_answered_line_by_line(daemon, game, report):
    chains = iter(call.chain for call in calls(game))
    with following(daemon) as process:
        for line in logged(report):
            process.stdin.write(line)
            assert process.stdout.readline() == line
            for function, _, number in next(chains) if " pc " in line else []:
                added = process.stdout.readline()
                assert added.startswith(line[: line.index("#")])
                assert f" {function} at " in added and f"plugin.c:{number}:" in added
    assert next(chains, None) is None


def test_json_comes_while_the_log_is_still_open(daemon, game, report):
    with following(daemon, "--json") as process:
        for pid in (4400, 4500):
            process.stdin.write("".join(logged(report, pid)))
            (thread,) = json.loads(process.stdout.readline())["threads"]
            assert [chain(f) for f in thread["frames"]] == [call.chain for call in calls(game)]


def test_a_pipe_outlives_a_restart_of_the_daemon(game, tmp_path):
    line = f"#00 {frame(calls(game)[1].address, PATH, '', game.id)}\n"
    first = Daemon(tmp_path)
    first.telesym("upload", game.path)
    with following(first) as process:
        process.stdin.write("before\n")
        assert process.stdout.readline() == "before\n"
        first.stop()
        with Daemon(tmp_path, "--listen", first.address):
            process.stdin.write(line)
            assert process.stdout.readline() == line
            assert "run at " in process.stdout.readline()
            process.stdin.close()
            process.wait()


def test_interleaved_crashes_keep_their_own_versions(daemon, game, report):
    newer = tombstone([frame(c.address, PATH, "", game.id) for c in calls(game)], "14")
    pairs = zip(logged(report, 4400), logged(newer, 4500), strict=True)
    found = crashes(daemon, "".join(a + b for a, b in pairs))
    assert [crash["android_version"] for crash in found] == [10, 14]
    for crash in found:
        assert [chain(f) for f in crash["threads"][0]["frames"]] == [c.chain for c in calls(game)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_log_saved_on_windows_gives_the_same(daemon, report, encoding, tmp_path):
    saved = tmp_path / "log.txt"
    saved.write_bytes(report.replace("\n", "\r\n").encode(encoding))
    for flags in ([], ["--json"]):
        clean = daemon.telesym("crash", *flags, "-", input=report).stdout
        assert "plugin.c" in clean
        assert daemon.telesym("crash", *flags, saved).stdout == clean


def test_a_piped_log_may_pass_the_limit_on_a_report(daemon, report, tmp_path):
    log = tmp_path / "log.txt"
    log.write_text(("x" * 199 + "\n") * 90_000 + report)
    refused = daemon.telesym("crash", log, check=False)
    assert refused.returncode == 1 and f"{log}: the report is larger than 16 MiB" in refused.stderr
    (crash,) = crashes(daemon, log.read_text())
    assert (crash["report_line"], crash["threads"][0]["frames"][0]["status"]) == (90_001, "OK")
    with pytest.raises(grpc.RpcError, match="larger than 16 MiB"):
        Api(daemon).call("SymbolizeCrash", report=log.read_bytes())


def test_a_report_with_no_frames_comes_back_unchanged(daemon):
    text = b"no crash here\r\n\xff and no newline"
    command = [TELESYM, "crash", "-"]
    done = subprocess.run(command, input=text, capture_output=True, env=daemon.environment)
    assert (done.returncode, done.stdout) == (0, text)
    assert b"standard input has no stack frames" in done.stderr


def test_what_is_no_report_is_refused_with_its_name_and_the_cause(daemon, report, game, tmp_path):
    packed = tmp_path / "tombstone.gz"
    packed.write_bytes(gzip.compress(report.encode()))
    zipped = shutil.make_archive(tmp_path / "bugreport", "zip", game.path.parent, game.path.name)
    causes = {packed: "gzip", zipped: "ZIP", game.path: "binary", tmp_path / "no": "No such file"}
    for path, cause in causes.items():
        done = daemon.telesym("crash", path, check=False)
        assert done.returncode == 1 and str(path) in done.stderr and cause in done.stderr


def test_with_says_what_is_wrong_with_its_value(daemon, report):
    typo = daemon.telesym("crash", "--with", "maping.txt", "-", input=report, check=False)
    assert typo.returncode == 2 and "maping.txt: there is no such file" in typo.stderr
    absent = daemon.telesym("crash", "--with", "r8:7777777", "-", input=report)
    assert "nothing is stored under r8:7777777" in absent.stderr and "plugin.c" in absent.stdout


def test_a_reply_that_would_be_huge_is_refused(daemon, tmp_path):
    mapping = tmp_path / "mapping.txt"
    mapping.write_text("x.Y -> a:\n    1:1:void f():1:1000 -> a\n")
    daemon.telesym("upload", mapping)
    trace = ("x" * 60_000 + " at a.a(PG:1)\n") * 3
    done = daemon.telesym("crash", "--with", mapping, "-", input=trace, check=False)
    assert done.returncode == 1 and "passes the limit of 48 MiB" in done.stderr
