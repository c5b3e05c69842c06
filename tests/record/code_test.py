"""Each sample lands on the code that ran, and on the thread that ran it."""

import contextlib
import hashlib
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.apk.apks import build_apk
from tests.record.recordings import (
    ENOUGH,
    FREQUENCY,
    Binary,
    Profile,
    Running,
    kernel_symbol,
    record,
    record_alive,
    record_command,
    said,
)
from tests.support.daemon import run

UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.fixture
def namespaces():
    if run(*UNSHARE, "true", check=False).returncode != 0:
        pytest.skip("the kernel refuses new namespaces")


def without_id(path, source="subject.c", *flags):
    return Binary.build(path, source, "-Wl,--build-id=none", *flags)


def htl(path):
    data = path.read_bytes()
    digest = hashlib.sha256(data[:4096] + data[-4096:] + len(data).to_bytes(8, "big"))
    return "htl:" + digest.hexdigest()[:32]


def test_a_profile_holds_ids_offsets_and_labels(subject, out):
    pid = dict(said(record(out, "--", subject.path, "say=pid", "chain").stdout))["pid"]
    profile = Profile(out)
    assert profile.types == ["samples/count", "cpu/nanoseconds"]
    assert profile.message.period == 10**9 // FREQUENCY
    assert not profile.message.function
    assert profile.message.mapping[0] == profile.mappings[str(subject.path)]
    samples = profile.inside(subject, "inner")
    assert len(samples) >= ENOUGH and profile.message.duration_nanos >= 99 * 10**6
    whole = [sample for sample in samples if sample.frames[1].is_in(subject, "outer")]
    assert len(whole) >= len(samples) - 1
    for sample in whole:
        assert sample.frames[0].id == subject.id
        assert sample.frames[2].is_in(subject, "take") and sample.frames[3].is_in(subject, "main")
        assert (sample.pid, sample.tid) == (pid, pid)
        assert (sample.process, sample.thread) == ("subject", "subject")
        assert sample.values[1] == sample.values[0] * profile.message.period


def test_two_libraries_take_turns_at_one_address_on_two_threads(subject, plugins, out):
    steps = [f"library={plugin.path}" for plugin in plugins.values()] * 4
    output = said(record(out, "--", subject.path, *steps).stdout)
    assert len({value for key, value in output if key == "address"}) == 1
    profile = Profile(out)
    for name, plugin in plugins.items():
        threads = {value for key, value in output if key == f"{name}.so"}
        frames = [(s, f) for s in profile.samples for f in s.frames if f.path == str(plugin.path)]
        assert len(profile.inside(plugin, f"in_{name}")) >= ENOUGH
        assert {(s.thread, s.process, f.id) for s, f in frames} == {
            (f"{name}.so", "subject", plugin.id)
        }
        assert {sample.tid for sample, _ in frames} <= threads


def test_a_child_has_its_parents_mappings(subject, out):
    child = dict(said(record(out, "--", subject.path, "fork").stdout))["child"]
    samples = Profile(out).inside(subject, "in_child")
    assert len(samples) >= ENOUGH
    assert {(s.pid, s.tid, s.process) for s in samples} == {(child, child, "subject")}


def check_twins(profile, twins):
    for twin in twins:
        samples = profile.inside(twin, "inner")
        assert len(samples) >= ENOUGH
        assert {(s.process, s.frames[0].id) for s in samples} == {(twin.path.name, twin.id)}
    assert len({s.pid for twin in twins for s in profile.inside(twin, "inner")}) == 1


def test_exec_replaces_the_mappings(subject, twins, out):
    record(out, "--", twins[0].path, "chain", f"exec={twins[1].path}", "chain")
    check_twins(Profile(out), twins)


def test_a_pid_is_used_again(subject, twins, out, namespaces):
    script = 'for p; do echo 99 >/proc/sys/kernel/ns_last_pid; "$p" chain; done'
    done = run(
        *UNSHARE,
        *record_command(out, "--", "sh", "-c", script, "sh", *(twin.path for twin in twins)),
        check=False,
    )
    if "sysctl kernel.perf_event_paranoid=2" in done.stderr or "ns_last_pid" in done.stderr:
        pytest.skip(f"the kernel refuses this in a namespace: {done.stderr}")
    check_twins(Profile(out), twins)


def test_a_process_whose_first_thread_has_ended(subject, out):
    with Running([subject.path, "leave"]) as process:
        pid = process.value("ready")
        with Running(record_command(out, "--pid", str(pid))) as agent:
            agent.message("recording process")
            process.resume()
            process.value("done")
            process.finish()
            assert agent.finish() == 0
    samples = Profile(out).inside(subject, "inner")
    assert len(samples) >= ENOUGH
    assert all(s.pid == pid != s.tid and s.frames[0].id == subject.id for s in samples)


def test_a_deleted_program_with_no_build_id_is_hashed(subject, tmp_path, out):
    program = without_id(tmp_path / "bare")
    expected = htl(program.path)
    assert program.functions
    profile = record_alive(out, "--", program.path, f"unlink={program.path}", "chain")
    samples = profile.inside(program, "inner")
    assert len(samples) >= ENOUGH and {s.frames[0].id for s in samples} == {expected}


@pytest.mark.parametrize("overwritten", [False, True])
def test_a_file_is_identified_after_its_process_unless_it_changed(
    subject, tmp_path, out, overwritten
):
    program = without_id(tmp_path / "bare")
    expected = "" if overwritten else htl(program.path)
    assert program.functions
    script = 'echo "ready 0"; read _; "$0" chain; echo "done 0"; read _'
    with Running(record_command(out, "--", "sh", "-c", script, program.path)) as agent:
        agent.value("ready")
        with paused(agent):
            agent.resume()
            agent.value("done")
            if overwritten:
                program.path.write_bytes(subject.path.read_bytes())
        agent.interrupt()
    assert {s.frames[0].id for s in Profile(out).inside(program, "inner")} == {expected}


def test_a_child_that_has_gone_does_not_cost_its_parent_the_id(subject, tmp_path, out):
    program = without_id(tmp_path / "bare")
    expected = htl(program.path)
    assert program.functions
    steps = [f"unlink={program.path}", "say=ready", "wait", "fork", "chain", "say=done", "wait"]
    with Running(record_command(out, "--", program.path, *steps)) as agent:
        agent.value("ready")
        with paused(agent):
            agent.resume()
            agent.value("done")
        agent.interrupt()
    assert {s.frames[0].id for s in Profile(out).inside(program, "inner")} == {expected}


def test_a_mapped_file_that_was_written_over_does_not_get_its_new_id(subject, tmp_path, out):
    program = without_id(tmp_path / "bare")
    before = htl(program.path)
    # The kernel would refuse a write to a program that it had loaded itself.
    loader = run("patchelf", "--print-interpreter", program.path).stdout.strip()
    script = 'echo "ready 0"; read _; exec "$0" "$1" chain say=done wait'
    with Running(record_command(out, "--", "sh", "-c", script, loader, program.path)) as agent:
        agent.value("ready")
        with paused(agent):
            agent.resume()
            agent.value("done")
            with program.path.open("ab") as file:
                file.write(b"more")
        agent.interrupt()
    assert htl(program.path) != before
    assert {s.frames[0].id for s in Profile(out).inside(program, "inner")} == {""}


@contextlib.contextmanager
def paused(agent):
    agent.process.send_signal(signal.SIGSTOP)
    os.waitpid(agent.process.pid, os.WUNTRACED)
    yield
    agent.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-fuse-ld=gold"]])
def test_code_that_was_moved_to_anonymous_pages_keeps_its_module(subject, tmp_path, out, flags):
    program = Binary.build(tmp_path / "program", "subject.c", *flags)
    profile = record_alive(out, "--", program.path, "remap", "movable", "generate", "generated")
    samples = profile.inside(program, "movable")
    assert len(samples) >= ENOUGH and {s.frames[0].id for s in samples} == {program.id}
    assert len(profile.leaves("[anonymous]")) >= ENOUGH


def test_a_library_in_an_apk(subject, tmp_path, out):
    member = "lib/x86_64/libsubject.so"
    apk = build_apk(tmp_path / "base.apk", {member: subject.path})
    start, code = apk.offsets[member], subject.functions["countdown"]
    profile = record_alive(out, "--", subject.path, f"mapped={apk.path}@{start},{code.start}")
    frames = profile.leaves(str(apk.path))
    assert len(frames) >= ENOUGH
    assert all(frame.id == apk.id and frame.offset - start in code for frame in frames)


def test_the_vdso_is_uploaded_and_named(subject, daemon, out):
    record(out, "--server", daemon.address, "--upload", "--", subject.path, "clock")
    frames = Profile(out).leaves("[vdso]")
    assert len(frames) >= ENOUGH / 4
    assert "vdso" in daemon.telesym("show", frames[0].id).stdout


def test_kernel_frames_lie_above_their_callers(subject, daemon, out, kernel):
    record(out, "--server", daemon.address, "--upload", "--", subject.path, "random")
    profile = Profile(out)
    path = "[kernel.kallsyms]_stext"
    assert profile.mappings[path].file_offset == kernel_symbol("_stext")
    frames = profile.leaves(path)
    assert len(frames) >= ENOUGH
    assert bytes.fromhex(frames[0].id) in Path("/sys/kernel/notes").read_bytes()
    reading = [s for s in profile.samples if any("vfs_read" in f.function for f in s.frames)]
    assert len(reading) >= ENOUGH
    assert all(any("libc" in frame.path for frame in sample.frames) for sample in reading)


def test_the_agent_names_a_bpf_program(subject, out, kernel):
    done = record(out, "--", subject.path, "bpf")
    published = Path("/proc/sys/net/core/bpf_jit_kallsyms")
    if not dict(said(done.stdout))["bpf"] or not os.access(published, os.R_OK):
        pytest.skip("the kernel refuses to run a BPF program, or does not compile it")
    profile = Profile(out)
    ((name, count),) = profile.self_counts("[bpf]").most_common(1)
    assert name.startswith("bpf_prog_") and name.endswith("_multiply") and count >= ENOUGH / 2
    assert profile.mappings["[bpf]"].has_functions


@contextlib.contextmanager
def jit(out, subject, *steps):
    """Gives the agent, the map's path and the code's address, with the subject waiting."""
    command = ["--", subject.path, "say=pid", "generate", "wait", *steps]
    with Running(record_command(out, *command)) as agent:
        path = Path(f"/tmp/perf-{agent.value('pid')}.map")
        path.unlink(missing_ok=True)
        try:
            yield agent, path, agent.value("generated")
        finally:
            path.unlink(missing_ok=True)


def test_generated_code_takes_the_name_that_it_had_then(subject, tmp_path):
    steps = ["publish=first one", "generated", "say=done", "wait", "publish=second", "generated"]
    command = ["--interval", "200ms", "--", subject.path, "say=pid", "generate", *steps]
    with Running(record_command(tmp_path, *command)) as agent:
        pid = agent.value("pid")
        agent.value("done")
        # The next file but one was begun after this moment.
        due = len(list(tmp_path.glob("profile-*"))) + 2
        for _ in range(due):
            agent.message("wrote ")
        agent.finish()
    Path(f"/tmp/perf-{pid}.map").unlink()
    profiles = [Profile(path) for path in sorted(tmp_path.iterdir())]
    names = [[f.function for p in part for f in p.leaves("[jit]")] for part in split(profiles, due)]
    assert [set(part) for part in names] == [{"first one"}, {"second"}]
    assert min(map(len, names)) >= ENOUGH


def split(items, at):
    return items[:at], items[at:]


@pytest.mark.parametrize(
    "spell",
    [
        lambda line: f"{line}\n".encode(),
        lambda line: line.encode(),
        lambda line: f"\r\n{line}  \r\n\r\n".encode("utf-8-sig"),
        lambda line: f"{line}\r\n".encode("utf-16"),
        lambda line: ("0x" + line.replace(" ", "\t0X", 1) + "\n").encode(),
        lambda line: f"My compiler's map\n{line}\n".encode(),
    ],
    ids=["plain", "unended", "bom-crlf", "utf-16", "prefixes", "title"],
)
def test_a_map_that_is_written_late_and_saved_in_any_way(subject, out, spell):
    with jit(out, subject, "generated", "say=done", "wait") as (agent, path, address):
        agent.resume()
        agent.value("done")
        path.write_bytes(spell(f"{address:X} 1000 JS:*größe app.js:3"))
        assert agent.finish() == 0
        assert ("line 1 is not" in agent.messages) == path.read_bytes().startswith(b"My")
    profile = Profile(out)
    assert profile.self_counts("[jit]")["JS:*größe app.js:3"] >= ENOUGH
    assert profile.mappings["[jit]"].has_functions and not profile.leaves("[anonymous]")


@pytest.mark.parametrize("cause", ["older than the process", "not a regular file", "over 1 MiB"])
def test_a_map_that_cannot_be_used_leaves_the_code_anonymous(subject, out, cause):
    earlier = time.time() - 1
    with jit(out, subject, "generated") as (agent, path, address):
        path.write_text(f"{address:x} 1000 name" + ("e" * (2 << 20) if "MiB" in cause else "\n"))
        if "older" in cause:
            os.utime(path, (earlier, earlier))
        if "regular" in cause:
            path.unlink()
            os.mkfifo(path)
        assert agent.finish() == 0
    assert agent.messages.count(cause) == 1 and str(path) in agent.messages
    assert len(Profile(out).leaves("[anonymous]")) >= ENOUGH


def test_a_containers_own_files_and_pid(subject, daemon, tmp_path, out, namespaces):
    program = without_id(tmp_path / "bare")
    # The program is read from a descriptor, since the new /tmp may hide it.
    script = """exec 3<"$0"; mount -t tmpfs none /tmp; cat <&3 >/tmp/app; chmod +x /tmp/app
        exec /tmp/app "$@" """
    steps = ["chain", "generate", "publish=inside", "generated"]
    daemon_flags = ["--server", daemon.address, "--upload"]
    command = [*UNSHARE, "sh", "-c", script, program.path, *steps]
    profile = record_alive(out, *daemon_flags, "--", *command)
    assert profile.self_counts("[jit]")["inside"] >= ENOUGH
    assert profile.self_counts("/tmp/app")["inner"] >= ENOUGH
    assert {frame.id for frame in profile.leaves("/tmp/app")} == {htl(program.path)}


def test_a_replaced_library_is_not_uploaded_as_the_build_that_ran(
    subject, plugins, daemon, tmp_path, out
):
    path = Path(shutil.copy(plugins["a"].path, tmp_path / "lib.so"))
    steps = ["say=ready", "wait", *[f"library={path}"] * 3, "say=done", "wait"]
    flags = ["--server", daemon.address, "--upload"]
    with Running(record_command(out, *flags, "--", subject.path, *steps)) as agent:
        agent.value("ready")
        with paused(agent):
            agent.resume()
            agent.value("done")
            shutil.copy(plugins["b"].path, path)
        agent.interrupt()
    frames = Profile(out).leaves(str(path))
    assert frames and {f.id for f in frames} <= {plugins["a"].id, ""}
    assert not any(frame.lines for frame in frames)
    assert "lib.so" not in daemon.telesym("list").stdout


def test_lost_samples_are_counted(subject, out):
    steps = ["say=ready", "wait", *["chain"] * 10, "say=done", "wait", "chain"]
    command = record_command(out, "--", subject.path, *steps)
    command[command.index("-F") + 1] = "20000"
    most = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    if most < 20000:
        pytest.skip("the kernel refuses the frequency that fills a buffer")
    with Running(["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]) as agent:
        agent.value("ready")
        with paused(agent):
            agent.resume()
            agent.value("done")
        agent.resume()
        lost = int(agent.message(r"lost (\d+) samples")[1])
        assert agent.finish() == 0
    profile = Profile(out)
    assert profile.comments == [f"lost {lost} samples"]
    assert len(profile.inside(subject, "inner")) >= 1000
    assert lost >= 1000 and lost + len(profile.samples) <= profile.message.duration_nanos / 50_000


def test_samples_are_never_put_on_mappings_whose_records_were_lost(subject, twins, out):
    steps = ["say=ready", "wait", "flood", f"exec={twins[1].path}", "chain", "say=done", "wait"]
    command = record_command(out, "--", twins[0].path, *steps, *["chain"] * 5)
    with Running(["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]) as agent:
        agent.value("ready")
        with paused(agent):
            agent.resume()
            agent.value("done")
        agent.resume()
        assert int(agent.message(r"lost (\d+) samples")[1]) >= ENOUGH
        agent.finish()
    profile = Profile(out)
    assert len(profile.inside(twins[1], "inner")) >= ENOUGH
    assert len(profile.leaves(str(twins[0].path))) < ENOUGH / 2
