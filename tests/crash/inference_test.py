"""Frames with a file's name and no build ID, as Android 9 and earlier print them."""

import pytest

from tests.crash.reports import FOLDER, backtrace, frame, frames, tombstone
from tests.elf.programs import Workshop
from tests.identify.libraries import STEPS, Shelf, stack_of, start_of


@pytest.fixture
def shelf(daemon, tmp_path):
    return Shelf(Workshop(tmp_path, daemon))


def lines_of(shelf, program, as_offsets=True):
    """The calls in step1 to step9, stepped back as the unwinder does on arm64."""
    pcs = [address - 4 for address in stack_of(program)]
    path = f"{FOLDER}/lib/arm64/{shelf.name}"
    return [frame(program.offset(pc) if as_offsets else pc, path) for pc in pcs]


def functions(found):
    return [f["frames"][-1]["function"] if f["frames"] else f["status"] for f in found]


def test_the_frames_choose_their_build_and_are_marked(daemon, shelf):
    for build in [shelf.store(flags, "arm64") for flags in ("", "-DEDIT=2", "-DEDIT=7")]:
        report = tombstone(lines_of(shelf, build), "9")
        found = frames(daemon, report)
        assert functions(found) == STEPS
        assert {(f["build_id"], f["inferred"]) for f in found} == {(build.id, True)}
    text = daemon.telesym("crash", "-", input=report).stdout
    assert sum("[inferred]" in line and " step" in line for line in text.splitlines()) == 9
    assert set(functions(frames(daemon, report, "--no-infer"))) == {"NO_ID"}


def test_a_build_that_is_not_stored_is_not_taken_for_its_neighbour(daemon, shelf):
    shelf.store("", "arm64")
    report = tombstone(lines_of(shelf, shelf.build("-DEDIT=2", "arm64")), "9")
    assert set(functions(frames(daemon, report))) == {"NOT_FOUND"}


def test_all_threads_pool_their_evidence(daemon, shelf):
    lines = lines_of(shelf, shelf.store("", "arm64"))
    leaf = frame(0x100, "/system/lib64/libc.so")
    first, *others = ([leaf, line] for line in lines)
    assert functions(frames(daemon, tombstone(first, "9"))) == ["NO_ID", "AMBIGUOUS"]
    rest = "".join(f"{'--- ' * 15}---\nbacktrace:\n{backtrace(stack)}" for stack in others)
    assert functions(frames(daemon, tombstone(first, "9") + rest))[1::2] == STEPS


@pytest.mark.parametrize("as_offsets", [False, True])
def test_without_a_version_the_vote_also_finds_the_reading(daemon, shelf, as_offsets):
    found = frames(daemon, backtrace(lines_of(shelf, shelf.store("", "arm64"), as_offsets)))
    assert functions(found) == STEPS
    assert {f["reading"] for f in found} == {"ELF_OFFSET" if as_offsets else "VIRTUAL_ADDRESS"}


def test_the_memory_near_pc_is_evidence(daemon, shelf):
    build = shelf.store("", "arm64")
    offset = build.offset(start_of(build, "step2"))
    head, stack = tombstone([frame(offset, f"/data/{shelf.name}")], "9").split("backtrace:")
    pc = 0x70000000 + offset
    registers = f"    sp  {0x7FF0:016x}  lr  {0x7000:016x}  pc  {pc:016x}\n"
    report = f"{head}{registers}\nbacktrace:{stack}\nmemory near pc (/data/{shelf.name}):\n"
    assert functions(frames(daemon, report)) == ["AMBIGUOUS"]
    code = build.path.read_bytes()[offset - 32 :]
    for at in range(0, 256, 16):
        words = " ".join(code[n : n + 8][::-1].hex() for n in (at, at + 8))
        report += f"    {pc - 32 + at:016x} {words}  ................\n"
    assert functions(frames(daemon, report)) == ["step2"]
