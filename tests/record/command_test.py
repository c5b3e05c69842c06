"""`telesym-agent record` as a command: what ends it, what it writes, and the daemon."""

import os
import re
import signal
import socket
from pathlib import Path

import pytest

from tests.record.recordings import (
    ENOUGH,
    NO_DAEMON,
    SOURCES,
    Binary,
    Profile,
    Running,
    may_sample,
    record,
    record_command,
)
from tests.support.daemon import TELESYM_AGENT, run


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_the_exit_status_is_the_commands(subject, out, script, status):
    done = record(out, "--", "sh", "-c", f"echo result; {script}", check=False)
    assert (done.returncode, done.stdout) == (status, "result\n")
    assert f"to {out}" in done.stderr and Profile(out).types
    assert out.stat().st_mode & 0o777 == 0o600


def test_the_commands_own_options_are_left_alone(subject, out):
    words = ["--pid", "1", "--", "", "[a,b]", "record", "--help"]
    assert record(out, "--", "printf", "%s|", *words).stdout == "|".join(words) + "|"


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        ([], 2, "say what to sample"),
        (["--pid", "1", "--all"], 2, "either --pid or --all"),
        (["--pid", "me"], 2, '"me" is not a process ID'),
        (["--all", "--duration", "soon"], 2, '--duration: "soon" is not a time'),
        (["--all", "--interval", "1ms"], 2, "the shortest is 100ms"),
        (["--all", "-F", "0"], 2, "--frequency"),
        (["--upload", "--", "true"], 2, "--upload needs a daemon"),
        (["-F", "99999999", "--", "true"], 1, "kernel.perf_event_max_sample_rate"),
        (["--pid", "99999999"], 1, "process 99999999 is not running"),
        (["--", "./absent"], 1, "cannot run ./absent: No such file"),
        (["-o", "absent/out", "--", "touch", "ran"], 1, "cannot write absent/out"),
        (["-o", "absent", "--interval", "1m", "--", "true"], 1, "no such folder"),
        (["-o", "-", "--", "touch", "ran"], 1, "a regular file or a folder"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(subject, tmp_path, args, status, cause):
    done = run(TELESYM_AGENT, "record", *args, check=False, cwd=tmp_path, env=NO_DAEMON)
    assert done.returncode == status and cause in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_output_never_replaces_a_link_or_a_pipe(subject, tmp_path, out):
    os.mkfifo(tmp_path / "pipe")
    assert "a regular file" in record(tmp_path / "pipe", "--", "true", check=False).stderr
    out.touch()
    (tmp_path / "link").symlink_to(out)
    record(tmp_path / "link", "--", "true")
    assert (tmp_path / "link").is_symlink() and Profile(out).types


def test_a_duration_ends_the_command(subject, out):
    with Running(record_command(out, "--duration", "300ms", "--", subject.path, "wait")) as agent:
        assert agent.process.wait() == 0
        assert agent.process.stdout.read() == ""
    assert Profile(out).message.duration_nanos >= 300 * 10**6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_and_not_an_attached_process(subject, out, number):
    with Running([subject.path, "say=pid", "wait", "chain", "fork", "wait"]) as process:
        with Running(record_command(out, "--pid", str(process.value("pid")))) as agent:
            agent.message("recording process")
            process.resume()
            process.value("child")
            agent.process.send_signal(number)
            assert agent.finish() == 0
        assert process.process.poll() is None
    for function in ("inner", "in_child"):
        samples = Profile(out).inside(subject, function)
        assert len(samples) >= ENOUGH and {s.frames[0].id for s in samples} == {subject.id}


def test_the_whole_machine_includes_processes_that_ran_before(subject, out):
    if not may_sample(pid=-1):
        pytest.skip("the kernel refuses perf events for the whole machine")
    with Running([subject.path, "say=pid", "wait", "chain", "say=done", "wait"]) as process:
        pid = process.value("pid")
        with Running(record_command(out, "--all")) as agent:
            agent.message("recording the whole machine")
            process.resume()
            process.value("done")
            assert agent.interrupt() == 0
    samples = Profile(out).inside(subject, "inner")
    assert len(samples) >= ENOUGH
    assert {(s.pid, s.process, s.frames[0].id) for s in samples} == {(pid, "subject", subject.id)}


def test_intervals_follow_one_another_with_no_gap(subject, tmp_path, out):
    record(out, "--interval", "100ms", "--", subject.path, *["chain"] * 5)
    paths = sorted(tmp_path.iterdir())
    assert len(paths) >= 2
    assert all(re.fullmatch(r"out-\d{8}T\d{6}\.\d{3}Z\.pb\.gz", path.name) for path in paths)
    profiles = [Profile(path) for path in paths]
    assert sum(len(profile.inside(subject, "inner")) for profile in profiles) >= 5 * ENOUGH
    for earlier, later in zip(profiles, profiles[1:], strict=False):
        end = earlier.message.time_nanos + earlier.message.duration_nanos
        assert abs(later.message.time_nanos - end) < 50 * 10**6


def test_without_privilege_it_names_the_setting(subject, out):
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    done = run(*drop, *record_command(out, "--all", "--duration", "1ms"), check=False)
    assert done.returncode == (paranoid > 0)
    assert ("sysctl kernel.perf_event_paranoid=0" in done.stderr) == (paranoid > 0)
    done = run(*drop, *record_command(out, "--", subject.path, "chain"), check=False)
    if done.returncode != 0:
        assert paranoid > 2 and "sysctl kernel.perf_event_paranoid=2" in done.stderr
    else:
        assert ("sysctl kernel.perf_event_paranoid=1" in done.stderr) == (paranoid > 1)
        assert len(Profile(out).inside(subject, "inner")) >= ENOUGH


def test_the_daemon_adds_inlined_frames_and_the_line_of_each_call(subject, daemon, out):
    daemon.telesym("upload", subject.path)
    done = run(*record_command(out, "--", subject.path, "chain"), env=daemon.environment)
    assert f"symbolized {out}" in done.stderr and "uploaded" not in done.stderr
    lines = (SOURCES / "subject.c").read_text().splitlines()
    call = 1 + next(i for i, line in enumerate(lines) if "// The call." in line)
    stacks = [
        ([name for name, _ in sample.frames[0].lines], sample.frames[1].lines)
        for sample in Profile(out).inside(subject, "inner")
    ]
    assert stacks.count((["spin", "inner"], (("outer", call),))) >= ENOUGH


def test_it_says_why_names_are_missing(subject, daemon, out):
    done = run(*record_command(out, "--", subject.path, "chain"), env=daemon.environment)
    assert re.search(rf"subject: \d+ unresolved: NOT_FOUND: .*{subject.id}", done.stderr)


def test_a_symbolized_copy_is_as_private_as_the_recording(subject, daemon, tmp_path, out):
    record(out, "--", subject.path, "chain")
    for mode in (0o600, 0o644):
        out.chmod(mode)
        daemon.telesym("profile", out, "-o", tmp_path / str(mode), umask=0o022)
        assert (tmp_path / str(mode)).stat().st_mode & 0o777 == mode


def test_two_agents_send_a_build_once(subject, daemon, tmp_path):
    flags = ["--server", daemon.address, "--upload", "--no-symbolize"]
    steps = ["--", subject.path, "chain", "say=done", "wait"]
    with (
        Running(record_command(tmp_path / "one", *flags, *steps)) as one,
        Running(record_command(tmp_path / "two", *flags, *steps)) as two,
    ):
        for agent in (one, two):
            agent.value("done")
        for agent in (one, two):
            agent.resume()
        assert (one.finish(), two.finish()) == (0, 0)
    assert (one.messages + two.messages).count(f"uploaded {subject.path} as {subject.id}") == 1
    assert not Profile(tmp_path / "one").inside(subject, "inner")[0].frames[0].lines
    again = record(tmp_path / "three", *flags[:3], "--", subject.path, "chain")
    assert f"uploaded {subject.path}" not in again.stderr
    assert Profile(tmp_path / "three").self_counts(str(subject.path))["inner"] >= ENOUGH


def test_a_deleted_program_is_uploaded(subject, daemon, tmp_path, out):
    program = Binary.build(tmp_path / "gone", "subject.c")
    steps = [f"unlink={program.path}", "chain", "say=done", "wait"]
    flags = ["--server", daemon.address, "--upload"]
    with Running(record_command(out, *flags, "--", program.path, *steps)) as agent:
        agent.value("done")
        agent.interrupt()
    assert Profile(out).self_counts(str(program.path))["inner"] >= ENOUGH


def test_a_daemon_that_is_down_leaves_the_unsymbolized_file(subject, out):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{closed.getsockname()[1]}"
        done = record(out, "--server", server, "--upload", "--", subject.path, "chain")
    assert f"{out} stays unsymbolized" in done.stderr and server in done.stderr
    assert len(Profile(out).inside(subject, "inner")) >= ENOUGH


def test_a_daemon_that_never_answers_costs_no_sample(subject, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = ["--server", f"127.0.0.1:{silent.getsockname()[1]}", "--interval", "100ms"]
        steps = [*["chain"] * 5, "say=done", "wait"]
        with Running(record_command(tmp_path, *flags, "--", subject.path, *steps)) as agent:
            agent.message("slower than the interval")
            agent.value("done")
            agent.resume()
            silent.close()
            assert agent.finish() == 0
    profiles = [Profile(path) for path in tmp_path.iterdir()]
    assert not any(profile.comments for profile in profiles)
    assert sum(len(profile.inside(subject, "inner")) for profile in profiles) >= 5 * ENOUGH
