"""Separate debug files of programs that have no build ID."""

import hashlib
import zlib

import pytest

from tests.elf.programs import GCC, INNER, TARGETS, Program, name_only
from tests.oracle import llvm
from tests.supplements.answers import missing, overwrite, truncations
from tests.support.daemon import run


def shipped(program, debug):
    """The stripped binary that links to `debug`, under its own ID."""
    path = program.copy(f"{debug.name}-stripped", "--strip-all", f"--add-gnu-debuglink={debug}")
    return by_content(path)


def by_content(path):
    return Program(path, f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}")


def inner_call(shop, program, stripped):
    return shop.caller_of(Program(program.path, stripped.id), "probe_inner")


@pytest.mark.parametrize("order", [1, -1], ids=["binary-first", "binary-last"])
@pytest.mark.parametrize("command", [GCC, TARGETS["arm-big-endian"]], ids=["gcc", "big-endian"])
def test_a_debug_link_finds_the_debug_file(shop, command, order):
    program = shop.build(command, "chain.c", build_id="")
    debug = program.copy("debug", "--only-keep-debug")
    stripped = shipped(program, debug)
    for file in [stripped.path, debug][::order]:
        shop.upload(file)
    assert inner_call(shop, program, stripped) == INNER
    assert missing(shop, stripped) == {}


def test_a_debug_file_may_have_only_a_symbol_table(shop):
    program = shop.build(f"{GCC} -g0", "chain.c", build_id="")
    debug = program.copy("debug", "--only-keep-debug")
    stripped = shipped(program, debug)
    shop.upload(stripped.path, debug)
    assert inner_call(shop, program, stripped) == name_only("outer")


def test_a_debug_file_leads_on_to_its_dwz_file(shop):
    program, sibling = (shop.build(GCC, "chain.c", build_id="") for _ in range(2))
    run("dwz", "-m", shop.folder / "common", program.path, sibling.path)
    debug = program.copy("debug", "--only-keep-debug")
    stripped = shipped(program, debug)
    for file, lacks in [(stripped.path, {"debuglink": 1}), (debug, {"dwz": 1})]:
        shop.upload(file)
        assert missing(shop, stripped) == lacks
    shop.upload(shop.folder / "common")
    assert inner_call(shop, program, stripped) == INNER


def test_another_programs_file_with_the_same_checksum_is_not_taken(shop):
    program = shop.build(GCC, "chain.c", build_id="")
    other = shop.build(f"{GCC} -DLARGE", "chain.c", build_id="")
    stripped = shipped(program, program.copy("debug", "--only-keep-debug"))
    checksum = zlib.crc32(other.path.read_bytes()).to_bytes(4, "little")
    size = llvm.section(stripped.path, ".gnu_debuglink").size
    overwrite(stripped.path, ".gnu_debuglink", size - 4, checksum)
    stripped = by_content(stripped.path)
    shop.upload(stripped.path, other.path)
    assert inner_call(shop, program, stripped) == []
    assert missing(shop, stripped) == {"debuglink": 1}


def test_a_build_id_makes_the_link_needless(shop):
    program = shop.build(GCC, "chain.c")
    shop.upload(shipped(program, program.copy("debug", "--only-keep-debug")).path)
    assert missing(shop, program) == {}


def test_a_link_that_is_cut_short_names_nothing(shop):
    program = shop.build(GCC, "chain.c", build_id="")
    file = shipped(program, program.copy("debug", "--only-keep-debug")).path
    for data in truncations(file, ".gnu_debuglink"):
        file.write_bytes(data)
        shop.upload(file)
        assert missing(shop, by_content(file)) == {}
