"""`telesym find`, against the symbol tables as llvm-readelf prints them."""

import json
import random
from pathlib import Path

import pytest

from tests.elf.programs import GCC, Workshop
from tests.gsym import gsymutil
from tests.oracle import llvm

HERE = Path(__file__).absolute().parent


def find(daemon, program, name):
    lines = daemon.telesym("find", program.id, name, "--json").stdout.splitlines()
    return [json.loads(line) for line in lines]


def starts(matches):
    return [int(match["address"], 16) for match in matches]


def assert_finds(daemon, program, name, symbols):
    """The matches are these symbols, one for each address."""
    matches = find(daemon, program, name)
    assert starts(matches) == sorted({symbol.start for symbol in symbols}), name
    for match, start in zip(matches, starts(matches), strict=True):
        kind = "IFUNC" if match.get("indirect") else "FUNC"
        assert llvm.Symbol(match["linkage_name"], start, match["size"], kind) in symbols
        assert int(match["file_offset"], 16) == program.offset(start)


@pytest.fixture(scope="module", params=["-g", "-g0"])
def findable(request, daemon, tmp_path_factory):
    shop = Workshop(tmp_path_factory.mktemp("findable"), daemon)
    command = f"{GCC} -no-pie -fipa-cp-clone {request.param}"
    return shop.serve(
        f"{command} -Wl,--no-as-needed -lstdc++", HERE / "findable.cc", HERE / "twin.c"
    )


LEAVES = ["_ZN4demo4leafEi", "_ZN4demo4leafEPKc"]
TWICE = ["_ZN4demo5twiceIiEET_S1_", "_ZN4demo5twiceIlEET_S1_"]
SYMBOLS_OF = {
    "main": ["main"],
    "_ZN4demo4leafEi": LEAVES[:1],
    "demo::leaf(int)": LEAVES[:1],
    "demo::leaf": LEAVES,
    "demo::lea": [],
    "leaf": [],
    "demo::label": ["_ZN4demo5labelB5cxx11Ev"],
    "int demo::twice<int>(int)": TWICE[:1],
    "demo::twice<long>": TWICE[1:],
    "demo::twice": TWICE,
    "demo::Both::Both": ["_ZN4demo4BothC1Ev", "_ZN4demo4BothC2Ev"],
    "_ZN4demo4BothC1Ev": ["_ZN4demo4BothC1Ev"],
    "demo::Both::Turn": ["_ZN4demo4Both4TurnEv"],
    "demo::Both::operator()": ["_ZNK4demo4BothclEi"],
    "demo::hidden": ["_ZN4demo12_GLOBAL__N_16hiddenEi"],
    "twin": ["twin"],
    "real": ["real"],
    "other_name": ["other_name"],
    "chosen": ["chosen"],
    "choose": ["choose"],
    "cloned": ["cloned.constprop.0"],
    "cloned.constprop.0": ["cloned.constprop.0"],
}


def test_each_way_to_name_a_function(daemon, findable):
    table = llvm.symbols(findable.path)
    assert sum(symbol.name == "twin" for symbol in table) == 2
    for name, wanted in SYMBOLS_OF.items():
        assert set(wanted) <= set(findable.symbols)
        assert_finds(daemon, findable, name, [s for s in table if s.name in wanted])


def test_neither_a_cold_part_nor_an_inlined_copy_is_an_entry(shop):
    program = shop.serve(GCC, "cold.c")
    assert "split.cold" in program.symbols
    assert_finds(shop.daemon, program, "split", [program.symbols["split"]])
    assert find(shop.daemon, program, "complain") == []


def test_without_symbols_a_function_in_several_parts_has_no_known_entry(shop):
    program = shop.build(GCC, "cold.c")
    shop.upload(gsymutil.convert(program.path))
    assert find(shop.daemon, program, "split") == []
    (match,) = find(shop.daemon, program, "main")
    assert starts([match]) == [program.symbols["main"].start] and "file_offset" not in match
    shop.upload(program.copy("symbols", "--strip-debug"))
    assert_finds(shop.daemon, program, "split", [program.symbols["split"]])


def test_the_exports_of_the_c_library_before_and_after_its_debug_file(shop, libc, libc_debug):
    exports = sorted(libc.symbols)
    names = ["malloc", "__libc_malloc", "strlen", "memcpy", *random.Random(1).sample(exports, 20)]
    for file in (libc.path, libc_debug):
        shop.upload(file)
        table = [s for s in llvm.symbols(file) if not s.name.endswith(".cold")]
        for name in names:
            wanted = [s for s in table if s.name.partition(".")[0] == name]
            assert_finds(shop.daemon, libc, name, wanted)
