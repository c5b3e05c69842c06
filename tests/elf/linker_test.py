"""Linkers discard and fold functions, and leave DWARF that still describes them."""

import pytest

from tests.elf.programs import CLANG, GCC, TOOLCHAINS, name_only, place, places
from tests.oracle import llvm

WITH_MOLD = {**TOOLCHAINS, "gcc-mold": f"{GCC} -fuse-ld=mold"}
FOLDING = [name for name in WITH_MOLD if not name.endswith("bfd")]
# gold and mold compare unwind entries too, whose padding depends on their place in the object.
FOLDABLE = "-ffunction-sections -fno-asynchronous-unwind-tables"


def answers_in_text(shop, program):
    text = llvm.section(program.path, ".text")
    addresses = range(text.address, text.address + text.size)
    return zip(addresses, shop.daemon.symbolize(program.id, addresses), strict=True)


@pytest.mark.parametrize("unused", ["-ffunction-sections", "-DMANY"])
@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("toolchain", WITH_MOLD)
def test_discarded_functions_lend_no_name_or_line_to_live_code(shop, toolchain, version, unused):
    command = f"{WITH_MOLD[toolchain]} -gdwarf-{version} {unused} -fPIE -pie -Wl,--gc-sections"
    program = shop.serve(command, "discarded.c", "probes.c")
    assert not any(name.startswith("unused") for name in program.symbols)
    assert shop.caller_of(program, "probe_live") == [place("main", "discarded.c")]

    main = program.symbols["main"]
    _, source, first = place("main", "discarded.c", "main_opens")
    _, _, last = place("main", "discarded.c", "main_closes")
    for address, answer in answers_in_text(shop, program):
        if main.start <= address < main.start + main.size:
            ((function, file, line),) = places(answer)
            assert (function, file) == ("main", source)
            assert first <= line <= last or line == 0
        else:
            assert all(f in program.symbols and file != source for f, file, _ in places(answer))


def folded_program(shop, toolchain, flags, sources=("twins.c", "cousin.c", "probes.c")):
    # GCC would otherwise merge the twins before the linker can.
    apart = "-fno-ipa-icf" if toolchain.startswith("gcc") else ""
    command = f"{WITH_MOLD[toolchain]} {apart} {FOLDABLE} -Wl,--icf=all {flags}"
    return shop.serve(command, *sources)


def only_frame(shop, program, callee):
    answer = shop.at(program, program.call(callee).address)
    (frame,) = answer["frames"]
    return places(answer)[0], frame.get("folded", False)


@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("toolchain", FOLDING)
def test_folded_functions_give_one_name_with_its_own_line_and_a_mark(shop, toolchain, version):
    program = folded_program(shop, toolchain, f"-gdwarf-{version}")
    twin, folded = only_frame(shop, program, "probe_twin")
    assert twin in [place("first_twin", "twins.c"), place("second_twin", "twins.c")]
    assert folded
    cousin, folded = only_frame(shop, program, "probe_cousin")
    assert cousin in [place("cousin", "twins.c"), place("distant_cousin", "cousin.c")]
    assert folded
    assert "folded" not in shop.at(program, program.symbols["main"].start)["frames"][0]


@pytest.mark.parametrize("order", [1, -1], ids=["described-first", "described-last"])
@pytest.mark.parametrize("toolchain", FOLDING)
def test_a_function_folded_with_one_that_has_no_dwarf_keeps_its_line(shop, toolchain, order):
    plain = shop.build(f"{CLANG} -c -g0 {FOLDABLE}", "twins.c")
    described = shop.build(f"{CLANG} -c {FOLDABLE}", "cousin.c")
    objects = [described.path, plain.path][::order]
    program = folded_program(shop, toolchain, "", [*objects, "probes.c"])
    cousin, _ = only_frame(shop, program, "probe_cousin")
    assert cousin in [
        place("distant_cousin", "cousin.c"),
        *name_only("distant_cousin"),
        *name_only("cousin"),
    ]


@pytest.mark.parametrize("toolchain", ["gcc-lld", "clang-lld"])
def test_cpp_symbols_alone_show_a_fold(shop, toolchain):
    program = folded_program(shop, toolchain, "-g0 -xc++")
    twin, folded = only_frame(shop, program, "_Z10probe_twinv")
    assert twin in [*name_only("first_twin(int)"), *name_only("second_twin(int)")]
    assert folded
