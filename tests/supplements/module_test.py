"""Kernel modules, whose DWARF has yet to be relocated."""

import re
import secrets

import pytest

from tests.elf.programs import CLANG, FIXTURES, Program, name_only, place, places
from tests.oracle import llvm
from tests.supplements.answers import overwrite, truncations
from tests.support.daemon import run

GCC = "gcc -fno-toplevel-reorder"
COMMANDS = {
    "gcc-4": f"{GCC} -gdwarf-4",
    "gcc-5-compressed": f"{GCC} -gdwarf-5 -gz",
    "x86_64": CLANG,
    "x86": f"{CLANG} --target=i386-linux-gnu",
    "arm": f"{CLANG} --target=armv7a-linux-gnueabi",
    "arm64-4": f"{CLANG} --target=aarch64-linux-gnu -gdwarf-4",
    "arm64-5": f"{CLANG} --target=aarch64-linux-gnu",
    "arm64-big-endian": f"{CLANG} --target=aarch64_be-linux-gnu",
}
SECTIONS = {
    ".text": "first",
    ".init.text": "start_up",
    ".text.rare": "rare",
    ".exit.text": "shut_down",
    ".text.late": "late",
}
FIRST = [place("begin", "module.c"), place("first", "module.c")]


def build(shop, command, *sources):
    objects = []
    for source in sources or ["module.c", "cousin.c"]:
        objects.append(shop.folder / f"{len(objects)}.o")
        run(*command.split(), "-O2", "-g", "-fno-pic", "-c", FIXTURES / source, "-o", objects[-1])
    module = Program(shop.folder / "outline.ko", secrets.token_hex(20))
    linker = "ld" if command.startswith("gcc") else "ld.lld-19"
    run(linker, "-r", f"--build-id=0x{module.id}", *objects, "-o", module.path)
    return module


def call_to(module, callee):
    """An address inside the one call to `callee`, from the start of its section."""
    (offset,) = re.findall(rf"^(\w+) .* {callee}\b", llvm.tool("readelf", "-rW", module.path), re.M)
    return int(offset, 16)


def chain(answer):
    return tuple(
        llvm.Frame(f["linkage_name"], llvm.normal_path(f["file"]), f["line"], f["column"])
        for f in answer["frames"]
    )


def ask_llvm(module, addresses):
    """LLVM confuses a module's sections, which all start at 0, so it is given a linked copy."""
    script, linked = module.path.with_name("script"), module.path.with_name("linked")
    script.write_text("SECTIONS { .text 0x10000 : { *(.text) } }")
    run("ld.lld-19", "-T", script, "--unresolved-symbols=ignore-all", module.path, "-o", linked)
    return llvm.symbolize(linked, [0x10000 + address for address in addresses])


def functions_at(shop, module, addresses):
    answers = shop.daemon.symbolize(module.id, addresses)
    return {a["frames"][-1]["function"] for a in answers if a["frames"]}


@pytest.mark.parametrize("name", COMMANDS)
def test_text_starts_at_zero_and_agrees_with_llvm(shop, name):
    module = build(shop, COMMANDS[name])
    shop.upload(module.path)
    assert places(shop.at(module, call_to(module, "probe_first"))) == FIRST
    symbols = [module.symbols[function] for function in ("first", "distant_cousin")]
    addresses = [a for s in symbols for a in range(s.start, s.start + s.size)]
    ours = [chain(answer) for answer in shop.daemon.symbolize(module.id, addresses)]
    assert addresses[0] == 0
    assert ours == ask_llvm(module, addresses)


@pytest.mark.parametrize("order", [1, -1], ids=["shipped-first", "shipped-last"])
@pytest.mark.parametrize("name", ["gcc-4", "arm64-5"])
def test_every_section_is_reached_by_its_offset_in_the_shipped_file(shop, name, order):
    module = build(shop, COMMANDS[name])
    shipped = module.copy("shipped.ko", "--strip-debug")
    for file in [shipped, module.copy("outline.ko.debug", "--only-keep-debug")][::order]:
        shop.upload(file)
    for section, function in SECTIONS.items():
        answer = shop.at_offset(module, llvm.section(shipped, section).offset)
        assert places(answer)[-1][:2] == place(function, "module.c")[:2]
    offset = llvm.section(shipped, ".init.text").offset + call_to(module, "probe_init")
    assert places(shop.at_offset(module, offset)) == [place("start_up", "module.c")]
    assert shop.at_offset(module, llvm.section(shipped, ".modinfo").offset)["frames"] == []


def test_a_debug_file_alone_has_addresses_but_no_offsets(shop):
    module = build(shop, GCC)
    shop.upload(module.copy("outline.ko.debug", "--only-keep-debug", objcopy="objcopy"))
    assert places(shop.at(module, call_to(module, "probe_first"))) == FIRST
    assert shop.at_offset(module, 0x40)["status"] == "LAYOUT_UNKNOWN"


@pytest.mark.parametrize("flags", ["-g", "-g0"])
def test_only_sections_whose_place_is_certain_follow_text(shop, flags):
    module = build(shop, CLANG)
    shop.upload(module.path if flags == "-g" else module.copy("shipped.ko", "--strip-debug"))
    # .init.text lies between the two in the file, and takes no room.
    start = -(-llvm.section(module.path, ".text").size // 64) * 64
    assert functions_at(shop, module, [start - 1]) <= {"distant_cousin"}
    expected = [place("rare", "module.c")] if flags == "-g" else name_only("rare")
    assert places(shop.at(module, start + call_to(module, "probe_cold"))) == expected
    assert functions_at(shop, module, range(1024)) == {"first", "distant_cousin", "rare"}


def test_code_after_a_section_that_the_loader_sizes_has_no_address_near_text(shop):
    module = build(shop, COMMANDS["arm64-5"])
    shipped = module.copy("shipped.ko", "--rename-section=.init.text=.plt,alloc,contents")
    shop.upload(shipped)
    assert functions_at(shop, module, range(1024)) == {"first", "distant_cousin"}
    offset = llvm.section(shipped, ".text.rare").offset + call_to(module, "probe_cold")
    assert places(shop.at_offset(module, offset)) == [place("rare", "module.c")]


def test_a_module_is_not_taken_for_the_kernel(shop):
    module = build(shop, GCC)
    shop.upload(module.copy("shipped.ko", "--add-symbol=_stext=.text:4"))
    flags = ["--input", "absolute-address", "--kernel-stext", "0x1000", "0x1000"]
    assert "no _stext" in shop.daemon.telesym("symbolize", module.id, *flags, check=False).stderr


@pytest.mark.parametrize(
    ("offset", "replacement", "cause"),
    [(8, b"\xf0", "type 240"), (0, b"\xff" * 8, "corrupt"), (12, b"\xff" * 4, "corrupt")],
    ids=["type", "offset", "symbol"],
)
def test_a_relocation_that_cannot_be_applied_leaves_the_symbols(shop, offset, replacement, cause):
    module = build(shop, GCC)
    address = call_to(module, "probe_first")
    overwrite(module.path, ".rela.debug_info", 24 + offset, replacement)
    warning = shop.daemon.telesym("upload", module.path).stderr
    assert "relocation" in warning and cause in warning
    assert places(shop.at(module, address)) == name_only("first")


def test_relocations_that_are_cut_short_leave_the_symbols(shop):
    module = build(shop, GCC)
    address = call_to(module, "probe_first")
    for data in truncations(module.path, ".rela.debug_line")[:23]:
        module.path.write_bytes(data)
        assert "cut short" in shop.daemon.telesym("upload", module.path).stderr
        assert places(shop.at(module, address)) == name_only("first")
        shop.daemon.telesym("delete", module.id)


def test_an_ordinary_object_is_refused_by_name_and_skipped_in_a_folder(shop):
    build(shop, GCC, "cousin.c")
    refused = shop.daemon.telesym("upload", shop.folder / "0.o", check=False)
    assert refused.returncode != 0 and "unlinked object" in refused.stderr
    program = shop.build(GCC, "chain.c")
    shop.daemon.telesym("upload", shop.folder)
    assert shop.at(program, program.symbols["main"].start)["status"] == "OK"
