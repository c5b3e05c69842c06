"""Files that the real `perf record` wrote, through `telesym profile`."""

import re
import shutil
import struct
import subprocess
from collections import Counter

import pytest

from tests.record.recordings import ENOUGH, Profile, may_sample, said
from tests.support.daemon import run


@pytest.fixture
def perf(subject, tmp_path):
    """Runs perf in the test's folder, with no cache and none of the user's settings."""
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "PERF_CONFIG": "/dev/null"}
    return lambda *args: run("perf", *args, cwd=tmp_path, env=environment)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


def record(perf, *args, event="cpu-clock"):
    flags = ["-N", "--no-bpf-event", "-F", "1000", "-o", "perf.data"]
    if not may_sample(kernel=True):
        flags.append("--user-callchains")
    return perf("record", *flags, "-e", event, *args)


def reported(perf, dso):
    """perf's own self count of each function of `dso`, for each event."""
    flags = ["--stdio", "--no-children", "-g", "none", "-F", "sample,dso,sym", "-t", "|"]
    tables = []
    for table in perf("report", *flags).stdout.split("# Samples:")[1:]:
        tables.append(Counter())
        for count, name in re.findall(rf"^ *(\d+) *\|{dso} *\|\[.\] (\S+)", table, re.M):
            tables[-1][name] += int(count)
    return tables


@pytest.mark.parametrize("flags", [["-g"], ["-g", "--buildid-mmap"], [], ["-g", "-d", "-s"]])
def test_self_counts_equal_perf_reports(perf, data, subject, plugins, twins, daemon, out, flags):
    binaries = [subject, twins[0], *plugins.values()]
    libraries = [f"library={plugin.path}" for plugin in plugins.values()] * 3
    steps = ["chain", "fork", *libraries, "random", f"exec={twins[0].path}", "movable"]
    record(perf, *flags, "--", subject.path, *steps)
    daemon.telesym("upload", *(binary.path for binary in binaries))
    daemon.telesym("profile", data, "-o", out)
    profile = Profile(out)
    assert profile.types == ["samples/count", "cpu/nanoseconds"]
    assert len(profile.samples) == len(perf("script", "-G", "-F", "ip").stdout.splitlines())
    for binary in binaries:
        (theirs,) = reported(perf, binary.path.name)
        ours = profile.self_counts(str(binary.path))
        assert sum(ours.values()) == sum(theirs.values()) >= ENOUGH / 2
        # The two spell the stubs that have no symbol differently.
        for function in binary.functions:
            assert ours[function] == theirs[function] or not binary.functions[function]
    for name, plugin in plugins.items():
        assert {s.thread for s in profile.inside(plugin, f"in_{name}")} == {f"{name}.so"}
    callers = [s.frames[1].function for s in profile.inside(subject, "inner") if s.frames[1:]]
    assert (callers.count("outer") >= ENOUGH) == ("-g" in flags)


@pytest.mark.parametrize("flags", [[], ["--buildid-mmap"]])
def test_the_kernels_counts_equal_perf_reports(perf, data, subject, daemon, out, kernel, flags):
    record(perf, "-g", *flags, "--", subject.path, "random")
    build_id = perf("buildid-list", "--kernel").stdout.strip()
    symbols = shutil.copyfile("/proc/kallsyms", data.with_name("kallsyms"))
    daemon.telesym("upload", "--id", build_id, symbols)
    daemon.telesym("profile", data, "-o", out)
    profile = Profile(out)
    (path,) = (path for path in profile.mappings if path.startswith("[kernel.kallsyms]_"))
    (theirs,) = reported(perf, r"\[kernel\.\w+\]")
    ours = profile.self_counts(path)
    # Aliases may go by different names, but the hottest function has none.
    assert sorted(ours.values()) == sorted(theirs.values())
    assert theirs[ours.most_common(1)[0][0]] == max(theirs.values())


@pytest.mark.parametrize("second", ["page-faults/period=1/", "page-faults/period=1,call-graph=no/"])
def test_each_event_is_a_sample_type(perf, data, subject, daemon, out, second):
    done = record(perf, "-g", "--", subject.path, "chain", "fork", event=f"cpu-clock,{second}")
    daemon.telesym("profile", data, "-o", out)
    profile = Profile(out)
    assert profile.types[:2] == ["samples/count", "cpu/nanoseconds"]
    assert re.fullmatch(r"page-faults.*/count", profile.types[2])
    periods = Counter()
    for line in perf("script", "-G", "-F", "period,event").stdout.splitlines():
        periods["page-faults" in line] += int(line.split()[0])
    sums = [sum(sample.value[i] for sample in profile.message.sample) for i in (1, 2)]
    assert sums == [periods[False], periods[True]]
    assert {s.pid for s in profile.inside(subject, "in_child")} == {said(done.stdout)[0][1]}


def test_a_group_that_its_leader_samples(perf, data, subject, daemon, out):
    record(perf, "-g", "--", subject.path, "chain", event="{cpu-clock,page-faults}:S")
    daemon.telesym("profile", data, "-o", out)
    samples = Profile(out).inside(subject, "inner")
    assert sum(sample.frames[1].is_in(subject, "outer") for sample in samples) >= ENOUGH


@pytest.mark.parametrize("flag", ["-z", "--call-graph dwarf", "--threads"])
def test_a_variant_is_refused_with_the_flag_to_drop(perf, data, daemon, out, flag):
    record(perf, *flag.split(), "--", "true")
    file = data / "data" if data.is_dir() else data
    done = daemon.telesym("profile", file, "-o", out, check=False)
    assert done.returncode == 1 and f"without {flag}" in done.stderr and str(file) in done.stderr


def test_pipe_mode_is_refused(subject, data, daemon, out):
    with data.open("wb") as file:
        command = ["perf", "record", "-N", "-e", "cpu-clock", "-o", "-", "true"]
        subprocess.run(command, stdout=file, stderr=subprocess.DEVNULL, check=True)
    assert "without `-o -`" in daemon.telesym("profile", data, "-o", out, check=False).stderr


def data_section(contents):
    return struct.unpack_from("QQ", contents, 40)


@pytest.mark.parametrize("flags", [[], ["--buildid-mmap"]])
def test_a_truncated_file_gives_what_it_holds(perf, data, subject, daemon, out, flags):
    record(perf, "-g", *flags, "--", subject.path, "chain", "chain")
    contents = data.read_bytes()
    start, size = data_section(contents)
    counts = []
    # The last is as perf leaves it when it is killed.
    for cut in (
        contents[: start + size - size // 4 + 3],
        contents[: start + size],
        contents[:48] + bytes(8) + contents[56 : start + size],
    ):
        data.write_bytes(cut)
        messages = daemon.telesym("profile", data, "--no-infer", "-o", out).stderr
        profile = Profile(out)
        assert f"truncated; it holds {len(profile.samples)} samples" in messages
        assert ("--buildid-mmap" in messages) == (not flags)
        assert {f.id for f in profile.leaves(str(subject.path))} <= {subject.id if flags else ""}
        counts.append(len(profile.samples))
    assert ENOUGH <= counts[0] < counts[1] == counts[2]


def test_a_damaged_record_ends_the_samples(perf, data, subject, daemon, out):
    record(perf, "-g", "--", subject.path, "chain")
    contents = bytearray(data.read_bytes())
    at, size = data_section(contents)
    end = at + size * 3 // 4
    while at < end:
        at += struct.unpack_from("H", contents, at + 6)[0]
    struct.pack_into("H", contents, at + 6, 0)
    data.write_bytes(contents)
    assert f"byte {at} is damaged" in daemon.telesym("profile", data, "-o", out).stderr
    assert Profile(out).samples


@pytest.mark.parametrize("flags", [[], ["--buildid-mmap"]])
def test_a_program_that_was_replaced_never_has_its_successors_id(
    perf, data, twins, daemon, tmp_path, out, flags
):
    script = 'for p; do cp "$p" new; mv new app; ./app chain; done'
    record(perf, "-g", *flags, "--", "sh", "-c", script, "sh", *(twin.path for twin in twins))
    messages = daemon.telesym("profile", data, "-o", out).stderr
    path = str(tmp_path / "app") + ("" if flags else " (several files)")
    ids = {frame.id for frame in Profile(out).leaves(path)}
    assert ids == ({twin.id for twin in twins} if flags else {""})
    assert ("named several files" in messages) == (not flags)


def test_a_program_that_ran_after_it_was_deleted_never_has_its_successors_id(
    perf, data, twins, daemon, tmp_path, out
):
    script = 'cp "$0" app; exec 3<app; cp "$1" new; mv new app; /dev/fd/3 chain; ./app chain'
    record(perf, "-g", "--", "sh", "-c", script, *(twin.path for twin in twins))
    daemon.telesym("profile", data, "--no-infer", "-o", out)
    profile = Profile(out)
    assert {frame.id for frame in profile.leaves(f"{tmp_path}/app (deleted)")} == {""}
