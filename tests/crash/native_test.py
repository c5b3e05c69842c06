"""Native frames: each release's pc, each tool's line, and the builds that must not answer."""

from pathlib import Path

import pytest

from tests.apk.apks import PLUGIN, build_apk, build_library
from tests.crash.reports import (
    BASE_APK,
    FOLDER,
    LIBC,
    backtrace,
    calls,
    chain,
    crashes,
    frame,
    frames,
    tombstone,
)
from tests.support.daemon import run

NAME = "libgame.so"
EXTRACTED = f"{FOLDER}/lib/arm64/{NAME}"


def library_of(folder, abi="arm64-v8a", *flags, name=NAME, **options):
    return build_library(folder, abi, f"-Wl,-soname,{name}", *flags, **options)


@pytest.fixture(scope="module")
def game(daemon, tmp_path_factory):
    """Its code is on a later page than its header, at an address that is not its offset."""
    library = library_of(tmp_path_factory.mktemp("game"), "arm64-v8a", "-DLARGE=9000")
    assert library.text.address != library.text.offset > 4096
    daemon.telesym("upload", library.path)
    return library


@pytest.fixture(scope="module")
def apk(daemon, game):
    built = build_apk(game.path.with_name("game.apk"), {f"lib/arm64-v8a/{NAME}": game.stripped})
    daemon.telesym("upload", built.path)
    return built


def source_line(text):
    return next(n for n, line in enumerate(PLUGIN.read_text().splitlines(), 1) if text in line)


def test_source_lines_go_under_each_frame_and_all_else_stays(daemon, game):
    inner, outer = calls(game)
    report = tombstone(
        [
            frame(0x1234, LIBC, "abort+164", "ab" * 16),
            frame(inner.address, EXTRACTED, build_id=game.id),
            frame(outer.address, EXTRACTED, outer.symbol, game.id),
        ]
    )
    lines = daemon.telesym("crash", "-", input=report).stdout.splitlines()
    added = [line.strip() for line in lines if line not in report.splitlines()]
    assert [line for line in lines if line.strip() not in added] == report.splitlines()
    assert added == [
        f"notify at {PLUGIN}:{source_line('  callback();')}:3 [inlined]",
        f"hidden at {PLUGIN}:{source_line('  notify(')}:3",
        f"run at {PLUGIN}:{source_line('  hidden(')}:3",
    ]
    assert lines[-1].strip() == added[-1] and lines[-4].strip() == added[0]


@pytest.mark.parametrize("version", ["6.0.1", "8.1.0", "9", "10", "11", "16"])
def test_each_release_has_its_own_reading(daemon, game, version):
    major = int(version.split(".")[0])
    lines = []
    for call in calls(game):
        mapping = call.offset & ~4095
        pc = call.address if major > 10 else call.offset if major > 8 else call.offset - mapping
        lines.append(frame(pc, EXTRACTED, "", game.id * (major > 9), offset=mapping * (major < 10)))
    found = frames(daemon, tombstone(lines, version), "--with", game.id)
    assert [chain(f) for f in found] == [call.chain for call in calls(game)]
    reading = (
        "VIRTUAL_ADDRESS" if major > 10 else "ELF_OFFSET" if major > 8 else "MAPPED_FILE_OFFSET"
    )
    assert {(f["reading"], f.get("reading_assumed")) for f in found} == {(reading, None)}


@pytest.mark.parametrize("version", ["8.1.0", "10", "11"])
def test_an_offset_selects_the_library_in_a_named_apk(daemon, game, apk, version):
    start = apk.offsets[f"lib/arm64-v8a/{NAME}"]
    call = calls(game)[0]
    line = {
        "8.1.0": frame(call.offset % 4096, BASE_APK, offset=start + (call.offset & ~4095)),
        "10": frame(call.offset, f"{BASE_APK}!{NAME}", offset=start),
        "11": frame(call.address, f"{BASE_APK}!{NAME}", offset=start),
    }[version]
    (found,) = frames(daemon, tombstone([line], version), "--with", apk.path)
    assert (chain(found), found["build_id"]) == (call.chain, game.id)


def test_another_apps_apk_is_not_taken_for_the_named_one(daemon, game, apk):
    call = calls(game)[0]
    mapping = apk.offsets[f"lib/arm64-v8a/{NAME}"] + (call.offset & ~4095)
    line = frame(call.offset % 4096, "/data/app/com.android.chrome-1/base.apk", offset=mapping)
    (found,) = frames(daemon, tombstone([line], "8.1.0"), "--with", apk.id)
    assert (found["status"], found["frames"]) == ("NO_ID", [])


def test_without_a_version_the_ranges_and_symbols_choose_the_reading(daemon, tmp_path):
    # So much code follows that each offset is also an address in the code.
    padding = tmp_path / "padding.c"
    padding.write_text('void wide(void) { __asm__(".fill 4096, 4, 0xd503201f"); }')
    library = library_of(tmp_path, "arm64-v8a", str(padding))
    daemon.telesym("upload", library.path)
    inner, outer = calls(library)

    def read(*lines):
        return frames(daemon, backtrace([frame(pc, EXTRACTED, s, library.id) for pc, s in lines]))

    for kind, reading in (("offset", "ELF_OFFSET"), ("address", "VIRTUAL_ADDRESS")):
        found = read((getattr(inner, kind), ""), (getattr(outer, kind), outer.symbol))
        assert [chain(f) for f in found] == [inner.chain, outer.chain]
        assert {(f["reading"], f.get("reading_assumed")) for f in found} == {(reading, None)}
    (unsettled,) = read((inner.offset, ""))
    assert (unsettled["reading"], unsettled["reading_assumed"]) == ("VIRTUAL_ADDRESS", True)


def test_the_reading_is_reported_beside_the_text(daemon, game):
    report = tombstone([frame(calls(game)[0].offset, EXTRACTED, "", game.id)], "10")
    done = daemon.telesym("crash", "-", input=report)
    assert f"{NAME}: pc was read as an offset in the ELF file" in done.stderr
    assert "debug file" not in done.stderr


def test_a_pc_with_one_meaning_needs_no_note(daemon, game):
    call = calls(game)[0]
    report = f"    #0 0x7f0000001000  ({EXTRACTED}+{call.address:#x}) (BuildId: {game.id})\n"
    done = daemon.telesym("crash", "-", input=report)
    assert PLUGIN.name in done.stdout and done.stderr == ""


def test_the_notes_say_which_file_to_upload(daemon, tmp_path):
    library = library_of(tmp_path, "arm64-v8a", "-DLARGE=7000")
    report = tombstone([frame(calls(library)[0].address, EXTRACTED, "", library.id)])
    done = daemon.telesym("crash", "--with", library.path, "-", input=report)
    assert f"--with {library.path}: " in done.stderr
    run("llvm-objcopy-19", "--strip-debug", library.path, tmp_path / "names")
    daemon.telesym("upload", tmp_path / "names")
    done = daemon.telesym("crash", "-", input=report)
    assert f"{NAME}: a frame has no source line" in done.stderr


SHAPES = {
    "logcat": "12-25 10:00:00.123  4400  4400 F DEBUG   :       #00 pc {pc:016x}  {path} ({id})",
    "process": "F( 4400)       #00 pc {pc:016x}  {path} ({id})  (DEBUG)",
    "studio": "2026-12-25 10:00:00.123 49-49 DEBUG  crash_dump64  A  #00 pc {pc:x} {path} ({id})",
    "anr": '"main" prio=5 tid=1 Native\n  native: #00 pc {pc:08x}  {path} ({id})',
    "play": "  #00  pc {pc:#018x}  {path} ({id})",
    "crashlytics": "#00 pc {pc:#x} libgame.so ({id})",
    "sanitizer": "    #0 0x7b23b87868  ({path}+{pc:#x}) ({id})",
    "flutter": "build_id: '{hex}'\n    #00 abs 0000007b23b87868 virt {pc:016x} _kDartIsolate+0x10",
    "unity": "java.lang.Error: crash\n\tat libgame.{pc:#010x}(Native Method)",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_tools_line_gives_the_same_frames(daemon, game, shape):
    call = calls(game)[0]
    text = SHAPES[shape].format(
        pc=call.address, path=EXTRACTED, id=f"BuildId: {game.id}", hex=game.id
    )
    (found,) = frames(daemon, text + "\n", "--with", game.id)
    assert chain(found) == call.chain
    shown = daemon.telesym("crash", "--with", game.id, "-", input=text + "\n").stdout
    assert shown.startswith(text + "\n") and f"hidden at {PLUGIN}" in shown


def test_a_frame_with_another_build_id_is_never_symbolized_by_name(daemon, game, apk):
    call = calls(game)[1]
    report = tombstone([frame(call.address, EXTRACTED, call.symbol, "77" * 20)])
    (found,) = frames(daemon, report, "--with", game.id, "--with", apk.id)
    assert (found["status"], found["frames"]) == ("NOT_FOUND", [])
    assert "77" * 20 in found["message"]
    assert "77" * 20 in daemon.telesym("missing").stdout


def test_a_line_cut_short_has_only_its_neighbours_id(daemon, game):
    inner, outer = calls(game)
    cut = frame(inner.address, EXTRACTED) + " (BuildId: 77"
    (alone,) = frames(daemon, tombstone([cut]), "--with", game.id)
    assert (alone["status"], alone["frames"]) == ("NO_ID", [])
    found = frames(daemon, tombstone([cut, frame(outer.address, EXTRACTED, "", game.id)]))
    assert chain(found[0]) == inner.chain


def test_one_symbol_that_disagrees_rejects_a_named_build_for_all_its_frames(daemon, game):
    inner, outer = calls(game)
    lines = [frame(inner.address, EXTRACTED), frame(outer.address, EXTRACTED, "other+4")]
    found = frames(daemon, tombstone(lines), "--with", game.id)
    assert [(f["status"], f["frames"]) for f in found] == [("MISMATCH", [])] * 2


def test_a_named_build_of_another_abi_is_not_used(daemon, game):
    report = tombstone([frame(calls(game)[0].address, f"/data/local/tmp/{NAME}")], abi="x86_64")
    (found,) = frames(daemon, report, "--with", game.id, "--no-infer")
    assert found["status"] == "NO_ID"


def test_each_unresolved_frame_has_its_reason(daemon, game, tmp_path):
    stripped = library_of(tmp_path)
    daemon.telesym("upload", stripped.stripped)
    lines = [
        frame(1 << 30, EXTRACTED, "", game.id),
        frame(calls(stripped)[0].address, f"{FOLDER}/lib/arm64/libbare.so", "", stripped.id),
        frame(0x40, "<anonymous:7f00000000>"),
        frame(0x40, "/data/local/tmp/libunknown.so"),
    ]
    found = frames(daemon, tombstone(lines))
    assert [f["status"] for f in found] == ["OUT_OF_RANGE", "NO_SYMBOL", "NO_FILE", "NO_ID"]
    assert all(f["message"] and not f["frames"] for f in found)


def test_a_crash_record_has_its_return_addresses_stepped_back(daemon, game):
    call = calls(game)[0]
    record = f"""begin telesym crash record, version 1
ABI: 'arm64'
signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x10
#00 return {call.address + 4:#x} {game.id} "{EXTRACTED}"
"""
    (crash,) = crashes(daemon, record)
    assert chain(crash["threads"][0]["frames"][0]) == call.chain
    assert crash["threads"][0]["unfinished"]


def test_the_fingerprint_survives_rebuilds_and_abis(daemon, tmp_path):
    def fingerprint(abi, name, *flags, depth=2):
        library = library_of(tmp_path, abi, *flags)
        daemon.telesym("upload", library.debug)
        own = [frame(call.address, EXTRACTED, "", library.id) for call in calls(library)]
        system = frame(0x100 + len(abi), LIBC, f"__memcpy_{name}+8", "ab" * 16)
        (crash,) = crashes(daemon, tombstone([system, *own[-depth:]], abi=name))
        return crash["fingerprint"], crash["fingerprint_parts"]

    first = fingerprint("arm64-v8a", "arm64")
    assert first[1] == ["notify", "hidden", "run"]
    assert fingerprint("arm64-v8a", "arm64", "-DLARGE=50000") == first
    assert fingerprint("armeabi-v7a", "arm") == first
    assert fingerprint("x86_64", "x86_64") == first
    assert fingerprint("x86_64", "x86_64", depth=1)[0] != first[0]


def test_a_sanitizers_abort_is_grouped_by_the_stack_that_it_quotes(daemon, game):
    quoted = [
        f"    #{n} 0x7b23b87868  ({EXTRACTED}+{call.address:#x}) (BuildId: {game.id})"
        for n, call in enumerate(calls(game))
    ]
    finding = "==7==ERROR: HWAddressSanitizer: tag-mismatch on address 0x4d9a2f10"
    message = "\n".join([f"Abort message: '{finding}", *quoted, "'", "", "backtrace:"])
    report = tombstone([frame(0x1234, LIBC, "abort+164", "ab" * 16)])
    (crash,) = crashes(daemon, report.replace("backtrace:", message))
    assert crash["fingerprint_parts"] == ["notify", "hidden", "run"]


def test_a_symbol_cannot_drive_the_terminal(daemon, tmp_path):
    library = library_of(tmp_path, "arm64-v8a", f"-fdebug-prefix-map={PLUGIN.parent}=/\x1b[2J\n")
    daemon.telesym("upload", library.path)
    report = tombstone([frame(calls(library)[1].address, EXTRACTED, "", library.id)])
    assert r"run at /\x1b[2J\x0a/plugin.c" in daemon.telesym("crash", "-", input=report).stdout


def test_frames_from_the_real_libunwindstack(daemon, tmp_path):
    library = library_of(tmp_path, "x86_64", "-DLARGE=9000")
    member = f"lib/x86_64/{NAME}"
    built = build_apk(tmp_path / "base.apk", {member: library.stripped})
    folder = "/usr/lib/x86_64-linux-gnu/android"
    sources = [Path(__file__).with_name("unwinder.cc"), "-xc", "tests/apk/run_library.c"]
    linking = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lbacktrace"]
    run(
        "clang++-19", "-I.", "-I/usr/include/android", *sources, *linking, "-o", tmp_path / "unwind"
    )
    printed = run(tmp_path / "unwind", built.path, str(built.offsets[member])).stdout
    daemon.telesym("upload", built.path, library.debug)

    found = frames(daemon, printed, "--with", built.id)
    inside = [f for f in found if f["reported"]["path"] == str(built.path)]
    assert [chain(f) for f in inside] == [
        [
            ("notify", "plugin.c", source_line("  callback();")),
            ("hidden", "plugin.c", source_line("  notify(")),
        ],
        [("run", "plugin.c", source_line("  hidden("))],
    ], printed


def test_a_damaged_or_implied_build_id_also_keeps_a_named_build_away(daemon, game):
    inner, outer = calls(game)
    for lines in (
        [frame(inner.address, EXTRACTED, "", "111")],
        [frame(inner.address, EXTRACTED, "", "77" * 20) + " <- here"],
        [frame(inner.address, EXTRACTED), frame(outer.address, EXTRACTED, "", "77" * 20)],
        [frame(inner.address, f"/data/app/com.other.app-1/lib/arm64/{NAME}")],
    ):
        assert frames(daemon, tombstone(lines), "--with", game.id)[0]["frames"] == [], lines
