"""Files that are not what they should be: refused with the cause, or served from what is sound."""

import json
import random
import struct

import pytest

from tests.elf.programs import CLANG, COMPILERS, GCC, INNER, OUTER, name_only, place
from tests.oracle import llvm


def overwritten(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


def section_header(data, number):
    return struct.unpack_from("<Q", data, 0x28)[0] + 64 * number


SPOILERS = {
    "empty": (lambda data: b"", "empty"),
    "text": (lambda data: b"#!/bin/sh\n", "not an ELF file"),
    "pe": (lambda data: b"MZ" + data[2:], "not an ELF file"),
    "mach-o": (lambda data: b"\xcf\xfa\xed\xfe" + data[4:], "not an ELF file"),
    "cut-in-header": (lambda data: data[:40], "truncated"),
    "cut-in-program-headers": (lambda data: data[:100], "truncated"),
    "cut-in-half": (lambda data: data[: len(data) // 2], "truncated"),
    "one-byte-short": (lambda data: data[:-1], "truncated"),
    "class": (lambda data: overwritten(data, 4, b"\x07"), "corrupt"),
    "object": (lambda data: overwritten(data, 16, b"\x01"), "unlinked object"),
    "core": (lambda data: overwritten(data, 16, b"\x04"), "core dump"),
    "section-names": (lambda data: overwritten(data, 0x3E, b"\xf0\x00"), "corrupt"),
    "section-size": (
        lambda data: overwritten(data, section_header(data, 1) + 32, b"\xff" * 8),
        "section .interp",
    ),
}


@pytest.mark.parametrize("fault", SPOILERS)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(shop, fault):
    spoil, cause = SPOILERS[fault]
    program = shop.build(GCC, "chain.c")
    bad = shop.folder / "libspoilt.so"
    bad.write_bytes(spoil(program.path.read_bytes()))
    refused = shop.daemon.telesym("upload", bad, check=False)
    assert refused.returncode != 0
    assert bad.name in refused.stderr
    assert cause in refused.stderr.replace(str(bad), "")
    assert shop.at(program, 0)["status"] == "NOT_FOUND"


def damage(file, section, offset, replacement):
    """A copy of `file` with bytes of a section overwritten. A negative offset is from its end."""
    extent = llvm.section(file, section)
    copy = file.with_name("damaged")
    copy.write_bytes(
        overwritten(file.read_bytes(), extent.offset + offset % extent.size, replacement)
    )
    return copy


def upload_with_warning(shop, program, file, cause):
    assert cause in shop.daemon.telesym("upload", file).stderr
    build = json.loads(shop.daemon.telesym("show", program.id, "--json").stdout)
    assert any(file.name in warning and cause in warning for warning in build["index"]["warnings"])


@pytest.mark.parametrize(
    ("section", "offset", "replacement"),
    [
        (".debug_info", 0, b"\xff\xff\xff\x7f"),
        (".debug_info", 4, b"\x09"),
        (".debug_info", 8, b"\xff\xff\xff\x7f"),
        (".debug_info", 12, b"\x7f"),
        (".debug_abbrev", 0, b"\xff" * 40),
    ],
    ids=["length", "version", "abbreviations-offset", "first-entry", "abbreviations"],
)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_damaged_dwarf_leaves_the_symbol_table(shop, compiler, section, offset, replacement):
    program = shop.build(COMPILERS[compiler], "chain.c")
    file = damage(program.path, section, offset, replacement)
    upload_with_warning(shop, program, file, "DWARF is damaged")
    assert shop.caller_of(program, "probe_inner") == name_only("outer")


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("offset", [0, 8, 24], ids=["method", "size", "data"])
def test_a_section_that_does_not_inflate_leaves_the_symbol_table(shop, method, offset):
    program = shop.build(GCC, "chain.c")
    small = program.copy("small", f"--compress-debug-sections={method}")
    upload_with_warning(shop, program, damage(small, ".debug_info", offset, b"\x7f" * 8), "_info")
    assert shop.caller_of(program, "probe_inner") == name_only("outer")


def test_a_damaged_line_table_leaves_the_functions(shop):
    program = shop.build(GCC, "chain.c")
    upload_with_warning(
        shop, program, damage(program.path, ".debug_line", 4, b"\x09"), "line table"
    )
    frames = shop.caller_of(program, "probe_inner")
    assert [(name, file) for name, file, _ in frames] == [(name, "") for name, _, _ in INNER]


def test_lost_strings_leave_the_lines_and_the_symbols_name(shop):
    program = shop.build(f"{CLANG} -gdwarf-5", "chain.c")
    upload_with_warning(shop, program, program.copy("lost", "-R", ".debug_str"), "names")
    unnamed = [("", file, line) for _, file, line in INNER[:-1]]
    assert shop.caller_of(program, "probe_inner") == [*unnamed, INNER[-1]]


def test_damage_in_one_unit_spares_the_others(shop):
    program = shop.build(GCC, "chain.c", "far.c")
    file = damage(program.path, ".debug_info", 4, b"\x09")
    upload_with_warning(shop, program, file, "1 of 2 units")
    assert shop.caller_of(program, "probe_outer") == name_only("outer")
    assert shop.caller_of(program, "probe_far") == [place("far", "far.c")]


def test_a_sound_copy_makes_up_for_a_damaged_one(shop):
    program = shop.build(GCC, "chain.c")
    shop.daemon.telesym("upload", damage(program.path, ".debug_info", 4, b"\x09"))
    shop.daemon.telesym("upload", program.path)
    assert shop.caller_of(program, "probe_inner") == INNER


def test_a_damaged_symbol_leaves_the_rest(shop):
    program = shop.build(GCC, "chain.c")
    upload_with_warning(shop, program, damage(program.path, ".symtab", 24, b"\xff" * 4), ".symtab")
    assert shop.caller_of(program, "probe_outer") == OUTER


@pytest.mark.parametrize("compiler", COMPILERS)
def test_random_damage_to_dwarf_never_fails_an_upload(shop, compiler):
    program = shop.build(f"{COMPILERS[compiler]} -ffunction-sections", "chain.c")
    data = program.path.read_bytes()
    sections = [llvm.section(program.path, f".debug_{s}") for s in ("info", "abbrev", "line")]
    generator = random.Random(1)
    file = shop.folder / "damaged"
    start = program.symbols["_start"].start
    for section in sections * 10:
        offset = section.offset + generator.randrange(section.size - 4)
        file.write_bytes(overwritten(data, offset, generator.randbytes(4)))
        shop.daemon.telesym("upload", "--replace", file)
        assert shop.at(program, start)["status"] == "OK"
