"""`telesym export`, read back by llvm-gsymutil and by telesym."""

import pytest

from tests.elf.programs import CLANG, GCC, TARGETS
from tests.gsym import gsymutil
from tests.gsym.gsymutil import chain
from tests.oracle import llvm


def export(shop, build_id):
    path = shop.folder / "exported.gsym"
    shop.daemon.telesym("export", build_id, "-o", path)
    return path


def unqualified(frames):
    """Gsym qualifies a name that has no mangled form, and llvm-symbolizer does not."""
    return [(name.rpartition("::")[2], file, line) for name, file, line, *_ in frames]


def differences_from_dwarf(shop, gsym, elf, addresses):
    """Where llvm-symbolizer knows a function, and llvm-gsymutil reads something else."""
    llvm.copy_only_dwarf(elf, shop.folder / "dwarf")
    expected = llvm.symbolize(shop.folder / "dwarf", addresses)
    pairs = zip(addresses, gsymutil.look_up(gsym, addresses), expected, strict=True)
    known = [(a, unqualified(got), unqualified(want)) for a, got, want in pairs if want[-1].name]
    assert any(len(want) > 1 for *_, want in known)
    return [row for row in known if row[1] != row[2]]


def assert_round_trip(shop, build_id, gsym, addresses):
    def ask():
        return [
            [(f["function"], f["file"], f["line"]) for f in answer["frames"]]
            for answer in shop.daemon.symbolize(build_id, addresses)
        ]

    before = ask()
    shop.daemon.telesym("delete", build_id)
    shop.upload(gsym)
    assert ask() == before


PROGRAMS = {
    "gcc": (GCC, "chain.c"),
    "gcc-cold": (GCC, "cold.c"),
    "gcc-c++": ("g++", "names.cc"),
    "clang-c++": (CLANG + " -lstdc++", "names.cc"),
    "arm64-big-endian": (TARGETS["arm64-big-endian"], "chain.c"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_llvm_gsymutil_and_telesym_read_what_the_dwarf_says(shop, name):
    program = shop.serve(*PROGRAMS[name])
    gsym = export(shop, program.id)
    dump = llvm.tool("gsymutil", gsym)
    assert program.id in dump and "error" not in dump
    addresses = gsymutil.text_addresses(program.path)
    assert differences_from_dwarf(shop, gsym, program.path, addresses) == []
    assert_round_trip(shop, program.id, gsym, addresses)


def test_the_c_library(shop, libc, libc_debug):
    shop.upload(libc.path, libc_debug)
    gsym = export(shop, libc.id)
    addresses = gsymutil.text_addresses(libc.path)
    ours = [chain(answer) for answer in shop.daemon.symbolize(libc.id, addresses)]
    assert gsymutil.look_up(gsym, addresses) == ours
    # Code in assembly has several names, and either tool may give any.
    differences = differences_from_dwarf(shop, gsym, libc_debug, addresses)
    assert [row for row in differences if not row[2][-1][1].endswith(".S")] == []
    assert_round_trip(shop, libc.id, gsym, addresses)


def test_an_id_too_long_for_the_header_is_left_out(shop):
    program = shop.build(GCC, "chain.c", build_id="ab" * 32)
    shop.upload(program.path)
    gsym = export(shop, program.id)
    assert "UUIDSize     = 0x00" in llvm.tool("gsymutil", gsym)
    assert gsymutil.look_up(gsym, [program.symbols["outer"].start])[0][-1][0] == "outer"


def test_a_build_without_names_has_nothing_to_export(shop):
    program = shop.serve(TARGETS["x86_64"] + " -static -s", "chain.c")
    refused = shop.daemon.telesym("export", program.id, "-o", shop.folder / "out", check=False)
    assert refused.returncode != 0 and "names no functions" in refused.stderr
