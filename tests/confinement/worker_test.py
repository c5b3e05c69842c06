"""The real worker, and the daemon on machines with and without seccomp."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.subject import AT_LEAF, LEAF, Program, frames
from tests.confinement.outer_filter import ALLOW, REFUSE, Filter, systemd_calls, without_seccomp
from tests.support.daemon import TELESYMD, Daemon, run

MEMORY = 1 << 30


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return Program.build(tmp_path_factory.mktemp("app") / "app")


def expect_service(daemon, app):
    daemon.telesym("upload", app.path)
    assert frames(daemon.symbolize(app.id, [app.symbol(LEAF)[0]])[0]) == AT_LEAF


def start_conversion(tmp_path, file, name, **options):
    """A worker as the daemon starts it, with its output in `index`."""
    job = f'kind: KIND_CONVERT inputs {{name: "{name}"}} memory_limit: {MEMORY} threads: 1'
    with (tmp_path / "job").open("wb") as encoded:
        command = ["protoc", "--encode=telesym.Job", "server/worker/job.proto"]
        subprocess.run(command, input=job.encode(), stdout=encoded, check=True)
    script = 'exec "$0" --worker <job 3<"$1" 4<>index'
    command = ["sh", "-c", script, TELESYMD, file]
    return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, **options)


def test_a_worker_is_under_the_filter_and_its_limits(tmp_path):
    (tmp_path / "file").write_text("of no format")
    # The error quotes the name, and does not fit in the pipe, so the worker waits to be looked at.
    with start_conversion(tmp_path, "file", "n" * (2 << 20)) as worker:
        assert worker.stdout.read(1)
        folder = Path(f"/proc/{worker.pid}")
        filters = [
            int(re.search(r"Seccomp_filters:\s+(\d+)", (each / "status").read_text())[1])
            for each in (Path("/proc/self"), folder)
        ]
        assert filters[1] == filters[0] + 1
        limits = (folder / "limits").read_text()
        for name, value in [("data size", MEMORY), ("file size", MEMORY), ("core file size", 0)]:
            assert re.search(rf"Max {name} +{value} +{value} ", limits)
        assert (folder / "oom_score_adj").read_text() == "1000\n"
        assert sorted(os.listdir(folder / "fd")) == ["1", "2"]
        assert b"not an ELF file" in worker.stdout.read()


def test_a_worker_that_cannot_load_the_filter_reads_nothing(tmp_path, app):
    with start_conversion(tmp_path, app.path, "app", preexec_fn=without_seccomp()) as worker:
        assert b"cannot confine workers" in worker.stdout.read()
    assert (tmp_path / "index").read_bytes() == b""
    with start_conversion(tmp_path, app.path, "app") as worker:
        assert worker.stdout.read() == b""
    assert LEAF.encode() in (tmp_path / "index").read_bytes()


def test_without_seccomp_the_daemon_starts_only_if_told_to(tmp_path, app):
    store, lacking = tmp_path / "store", without_seccomp()
    flags = ["--store", store, "--listen", "127.0.0.1:0"]
    done = run(TELESYMD, *flags, preexec_fn=lacking, check=False, timeout=120)
    assert done.returncode == 1
    assert re.search("seccomp: the system refuses.*--unconfined-workers", done.stderr)
    with Daemon(store, "--unconfined-workers", preexec_fn=lacking) as daemon:
        expect_service(daemon, app)
        assert "a hostile upload may" in daemon.log


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_daemon_works_under_the_units_filter(tmp_path, app):
    unit = Path("deploy/telesymd.service").read_text()
    assert "SystemCallErrorNumber=EPERM" in unit
    calls = systemd_calls(" ".join(re.findall(r"^SystemCallFilter=(.*)", unit, re.M)).split())
    with Daemon(tmp_path / "store", preexec_fn=Filter(REFUSE).add(ALLOW, calls).load) as daemon:
        expect_service(daemon, app)


def test_prctl_is_enough_to_load_the_filter(tmp_path, app):
    with Daemon(
        tmp_path / "store", preexec_fn=Filter(ALLOW).add(REFUSE, ["seccomp"]).load
    ) as daemon:
        expect_service(daemon, app)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be", "utf-7"])
def test_icu_needs_no_file_to_decode_text(tmp_path, encoding):
    module = "ab" * 16
    text = f"\ufeffMODULE Linux x86_64 {module}0 app\nPUBLIC 10 0 größe\n"
    (tmp_path / "app.sym").write_bytes(text.encode(encoding))
    with Daemon(tmp_path / "store") as daemon:
        daemon.telesym("upload", tmp_path / "app.sym")
        assert daemon.symbolize(module, [0x10])[0]["frames"][0]["function"] == "größe"
