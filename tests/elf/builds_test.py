"""How files come together as one build, and what keeps two builds apart."""

import hashlib
import itertools
import json
import secrets
import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.elf.programs import (
    GCC,
    INNER,
    TARGETS,
    TOOLCHAINS,
    Program,
    name_only,
    place,
    places,
)
from tests.oracle import llvm
from tests.support.daemon import TELESYM, TELESYM_AGENT, run


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
@pytest.mark.parametrize("order", [1, -1], ids=["stripped-first", "stripped-last"])
def test_a_stripped_file_never_hides_the_debug_file(shop, toolchain, order):
    program = shop.build(TOOLCHAINS[toolchain], "chain.c")
    stripped = program.copy("stripped", "--strip-all", objcopy="objcopy")
    debug = program.copy("debug", "--only-keep-debug", objcopy="objcopy")
    first, second = [stripped, debug][::order]
    shop.upload(first)
    assert shop.caller_of(program, "probe_inner") == ([] if first == stripped else INNER)
    shop.upload(second)
    answer = shop.at_offset(program, program.offset(program.call("probe_inner").address))
    assert (places(answer), answer["layout_source"]) == (INNER, "BINARY")


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_each_upload_gives_the_richest_answer_so_far(shop, order):
    program = shop.build(GCC, "chain.c")
    flags = ["--strip-all", "--strip-debug", "--only-keep-debug"]
    answers = [[], name_only("outer"), INNER]
    for count, level in enumerate(order, 1):
        shop.upload(program.copy(f"level-{level}", flags[level]))
        assert shop.caller_of(program, "probe_inner") == answers[max(order[:count])]


def with_one_byte_of_code_changed(shop, program):
    code = bytearray(program.path.read_bytes())
    code[llvm.section(program.path, ".text").offset] ^= 1
    (shop.folder / "changed").write_bytes(code)
    return Program(shop.folder / "changed", program.id)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (TARGETS["arm64"], "arm64"),
        (f"{GCC} -DLARGE", "executable ranges differ"),
        (None, "code differs"),
    ],
    ids=["architecture", "ranges", "code"],
)
def test_another_program_with_the_same_id_is_refused_unless_it_replaces(shop, command, cause):
    first = shop.serve(GCC, "chain.c")
    if command is None:
        second = with_one_byte_of_code_changed(shop, first)
    else:
        second = shop.build(command, "chain.c", build_id=first.id)
    refused = shop.daemon.telesym("upload", second.path, check=False)
    assert refused.returncode != 0
    assert second.path.name in refused.stderr
    assert cause in refused.stderr
    assert shop.caller_of(first, "probe_inner") == INNER

    shop.daemon.telesym("upload", "--replace", second.path)
    assert shop.caller_of(second, "probe_inner") == INNER
    build = json.loads(shop.daemon.telesym("show", first.id, "--json").stdout)
    assert [file["size"] for file in build["files"]] == [second.path.stat().st_size]


def head_tail_length(data):
    digest = hashlib.sha256(data[:4096] + data[-4096:] + len(data).to_bytes(8, "big"))
    return f"htl:{digest.hexdigest()[:32]}"


@pytest.mark.parametrize("build_id", ["", "00" * 20, "c5" * 124], ids=["none", "zeros", "too-long"])
def test_a_file_with_no_usable_id_goes_by_its_content(shop, build_id):
    program = shop.build(GCC, "chain.c", build_id=build_id)
    data = program.path.read_bytes()
    content_id = f"sha256:{hashlib.sha256(data).hexdigest()}"
    assert run(TELESYM, "id", program.path).stdout == content_id + "\n"
    shop.upload(program.path)
    for module in (content_id, head_tail_length(data)):
        assert shop.caller_of(replace(program, id=module), "probe_inner") == INNER


def test_programs_that_share_gos_redacted_id_stay_apart(shop):
    note = shop.folder / "note.s"
    note.write_text(
        '.section .note.go.buildid, "a", @note\n.long 4, 8, 4\n.ascii "Go\\0\\0redacted"'
    )
    programs = [
        shop.build(f"{GCC} {flags}", "chain.c", note, build_id="") for flags in ("", "-DLARGE")
    ]
    # They have the note but none of Go's tables, which draws a warning.
    shop.daemon.telesym("upload", *(program.path for program in programs))
    for program in programs:
        own_id = run(TELESYM, "id", program.path).stdout.strip()
        assert own_id.startswith("sha256:")
        assert shop.caller_of(replace(program, id=own_id), "probe_inner") == INNER


@pytest.mark.parametrize("size", [8, 16, 32, 120])
def test_a_build_id_may_have_any_length(shop, size):
    program = shop.build(TOOLCHAINS["clang-lld"], "chain.c", build_id=secrets.token_hex(size))
    assert run(TELESYM, "id", program.path).stdout == program.id + "\n"
    shop.upload(program.path)
    assert shop.caller_of(replace(program, id=program.id.upper()), "probe_inner") == INNER


def patched_copy(program):
    """A long run path makes patchelf move the code of a non-PIE program within the file."""
    patched = Program(program.path.with_name("patched"), program.id)
    shutil.copy(program.path, patched.path)
    run("patchelf", "--set-rpath", "/" + "p" * 5000, patched.path)
    main = program.symbols["main"].start
    assert patched.offset(main) != program.offset(main)
    return patched


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_agents_segments_win_over_those_of_the_stored_binary(shop, compiler):
    program = shop.serve(f"{TOOLCHAINS[f'{compiler}-bfd']} -no-pie", "waiting.c")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([patched_copy(program).path], **pipes) as process:
        address = process.stdout.readline().strip()
        resolve = [TELESYM_AGENT, "resolve", "--pid", str(process.pid), "--json", address]
        answer = json.loads(run(*resolve, env=shop.daemon.environment).stdout)
    assert (places(answer), answer["layout_source"]) == ([place("main", "waiting.c")], "REQUEST")


def test_stored_binaries_that_disagree_leave_the_layout_unknown(shop):
    program = shop.serve(f"{GCC} -no-pie", "chain.c")
    shop.daemon.telesym("upload", patched_copy(program).path)
    address = program.call("probe_inner").address
    assert shop.at_offset(program, program.offset(address))["status"] == "LAYOUT_UNKNOWN"
    assert places(shop.at(program, address)) == INNER
