"""MiniDebugInfo: the xz-compressed debug file in a stripped binary's .gnu_debugdata."""

import lzma
import subprocess

import pytest

from tests.elf.programs import GCC, INNER, TARGETS, name_only, places
from tests.supplements.answers import everything, show


def in_blocks(file):
    command = ["xz", "--block-size=512", "--stdout", file]
    return subprocess.run(command, check=True, capture_output=True).stdout


def embed(shop, program, data):
    (shop.folder / "data.xz").write_bytes(data)
    add = f"--add-section=.gnu_debugdata={shop.folder / 'data.xz'}"
    return program.copy("stripped", "--strip-all", add)


def symbols_only(program, *flags):
    return program.copy("mini", "--only-keep-debug", "--strip-debug", *flags)


@pytest.mark.parametrize("command", [GCC, TARGETS["thumb"]], ids=["gcc", "thumb"])
def test_its_symbols_answer_as_the_symbol_table_did(shop, command):
    before = shop.serve(f"{command} -g0", "chain.c")
    program = shop.build(f"{command} -g0", "chain.c")
    shop.upload(embed(shop, program, in_blocks(symbols_only(program))))
    assert shop.caller_of(program, "probe_inner") == name_only("outer")
    assert everything(shop, program) == everything(shop, before)
    build = show(shop, program)
    assert "minidebuginfo" in build["files"][0]["contents"]
    assert build["index"]["symbol_source"].endswith("SYMBOL_TABLE")


def test_it_may_hold_dwarf(shop):
    program = shop.build(GCC, "chain.c")
    shop.upload(embed(shop, program, in_blocks(program.copy("mini", "--only-keep-debug"))))
    assert shop.caller_of(program, "probe_inner") == INNER


def test_a_symbol_with_no_size_ends_at_an_export_that_it_leaves_out(shop):
    source = shop.folder / "sizeless.s"
    source.write_text(".globl exported\nhidden: nop\nexported: nop\nnop\n")
    program = shop.build(f"{GCC} -g0 -shared -nostdlib", source)
    shop.upload(embed(shop, program, in_blocks(symbols_only(program, "-N", "exported"))))
    start = program.symbols["hidden"].start
    names = [places(shop.at(program, start + i)) for i in range(3)]
    assert names == [name_only("hidden"), name_only("exported"), []]


def test_damage_gives_a_warning_and_leaves_the_exports(shop):
    program = shop.build(f"{GCC} -rdynamic", "chain.c")
    other = shop.build(f"{GCC} -DLARGE", "chain.c")
    whole = in_blocks(symbols_only(program))
    faults = [(whole[:size], "cut short") for size in (1, 12, len(whole) // 2, len(whole) - 1)]
    faults += [
        (lzma.compress(b"no ELF file" * 10), "corrupt ELF file"),
        (in_blocks(symbols_only(other)), "other code"),
        (lzma.compress(bytes(1 << 20), preset=0) * 257, "limit of 256 MiB"),
    ]
    hidden = program.symbols["probe_inner"].start
    for data, cause in faults:
        warning = shop.daemon.telesym("upload", embed(shop, program, data)).stderr
        assert ".gnu_debugdata" in warning and cause in warning
        assert shop.caller_of(program, "probe_inner") == name_only("outer")
        assert shop.at(program, hidden)["status"] == "NO_SYMBOL"
        shop.daemon.telesym("delete", program.id)
