"""Answers that come from symbol tables, and names as people read them."""

import string

import pytest

from tests.elf.programs import (
    CLANG,
    COMPILERS,
    FIXTURES,
    GCC,
    TARGETS,
    TOOLCHAINS,
    name_only,
    place,
    places,
)
from tests.oracle import llvm
from tests.support.daemon import run

LIBRARY = "-O0 -g0 -fPIC -shared"
ALL = {**TOOLCHAINS, **TARGETS}


def assert_only_exports_are_named(shop, program):
    before, hidden, after = (program.symbols[name] for name in ("before", "hidden", "after"))
    assert before.start < hidden.start < after.start
    expected = {
        (before.start & ~1) + before.size - 1: name_only("before"),
        hidden.start: [],
        hidden.start + hidden.size - 2: [],
        after.start: name_only("after"),
    }
    answers = shop.daemon.symbolize(program.id, expected)
    assert [places(answer) for answer in answers] == list(expected.values())
    assert answers[1]["status"] == "NO_SYMBOL"


@pytest.mark.parametrize("toolchain", ALL)
def test_a_stripped_static_function_does_not_take_an_exports_name(shop, toolchain):
    program = shop.build(f"{ALL[toolchain]} {LIBRARY}", "exports.c")
    shop.upload(program.copy("stripped", "--strip-all"))
    assert_only_exports_are_named(shop, program)


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize("toolchain", ["gcc-bfd", "gcc-gold", "x86", "thumb", "arm64-big-endian"])
def test_exports_are_found_without_section_headers(shop, toolchain, style):
    program = shop.build(f"{ALL[toolchain]} {LIBRARY} -Wl,--hash-style={style}", "exports.c")
    shop.upload(program.copy("headless", "--strip-sections"))
    assert_only_exports_are_named(shop, program)
    shop.upload(program.path)
    assert shop.caller_of(program, "probe_hidden") == name_only("hidden")


def test_a_symbols_version_is_not_part_of_its_name(shop):
    (shop.folder / "versions").write_text("V1 { global: old; }; V2 { global: *; };")
    (shop.folder / "old.c").write_text(
        '__asm__(".symver body, old@V1, remove"); int body(void) { return 1; }'
    )
    command = f"{GCC} {LIBRARY} -Wl,--version-script=versions"
    program = shop.build(command, shop.folder / "old.c")
    shop.upload(program.copy("debug", "--only-keep-debug"))
    assert places(shop.at(program, program.symbols["old"].start)) == name_only("old")


def marked(shop, program, address):
    frames = shop.at(program, address)["frames"]
    return [(frame["function"], frame.get("nearest", False)) for frame in frames]


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_a_symbol_with_no_size_runs_to_the_next_in_its_section(shop, toolchain):
    program = shop.serve(f"{TOOLCHAINS[toolchain]} {LIBRARY} -nostdlib", "bare.S")
    start = {name: symbol.start for name, symbol in program.symbols.items()}
    assert marked(shop, program, start["no_type"] - 1) == [("no_size", True)]
    assert marked(shop, program, start["sized"] - 1) == [("no_type", True)]
    assert marked(shop, program, start["sized"] + 1) == [("sized", False)]
    assert marked(shop, program, start["sized"] + 2) == []
    assert marked(shop, program, start["last"] + 1) == [("last", True)]
    assert marked(shop, program, llvm.section(program.path, ".nameless").address) == []


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_an_export_with_no_size_names_only_its_own_address(shop, toolchain):
    program = shop.build(f"{TOOLCHAINS[toolchain]} {LIBRARY} -nostdlib", "bare.S")
    shop.upload(program.copy("stripped", "--strip-all"))
    for name in ("no_size", "no_type"):
        assert places(shop.at(program, program.symbols[name].start)) == name_only(name)
        assert shop.at(program, program.symbols[name].start + 1)["status"] == "NO_SYMBOL"


@pytest.mark.parametrize("target", ["arm", "thumb", "arm64", "riscv64"])
def test_mapping_symbols_neither_name_nor_end_a_function(shop, target):
    program = shop.serve(f"{TARGETS[target]} -g0", "mapping.S")
    assert any(name.startswith("$d") for name in program.symbols)
    text = llvm.section(program.path, ".text")
    answers = shop.daemon.symbolize(program.id, range(text.address, text.address + text.size))
    assert [places(answer) for answer in answers] == [name_only("main")] * text.size


@pytest.mark.parametrize("flags", ["-g", "-g0"])
def test_the_thumb_bit_is_cleared_in_symbols_and_in_addresses(shop, flags):
    program = shop.serve(f"{TARGETS['thumb']} {flags}", "chain.c")
    start = program.symbols["outer"].start
    assert start & 1
    for address in (start, start - 1):
        answer = shop.at(program, address)
        assert (answer["frames"][-1]["function"], answer["function_offset"]) == ("outer", 0)


STUBS = {
    **ALL,
    "gcc-mold": f"{GCC} -fuse-ld=mold",
    "bfd-now": f"{GCC} -Wl,-z,now",
    "bfd-ibt": f"{GCC} -fcf-protection -Wl,-z,ibtplt",
    "lld-ibt": f"{TARGETS['x86_64']} -fcf-protection -Wl,-z,force-ibt",
    "arm64-bti-pac": f"{TARGETS['arm64']} -mbranch-protection=standard -Wl,-z,pac-plt",
}


@pytest.mark.parametrize("toolchain", STUBS)
def test_plt_stubs_are_named_for_their_functions(shop, toolchain):
    program = shop.build(f"{STUBS[toolchain]} {LIBRARY}", "exports.c")
    shop.upload(program.copy("stripped", "--strip-all"))
    stubs = [call.target for call in program.calls_in("after")[-2:]]
    answers = shop.daemon.symbolize(program.id, [stub + into for into in (0, 5) for stub in stubs])
    expected = [name_only("imported@plt"), name_only("also_imported@plt")]
    assert [places(answer) for answer in answers] == expected * 2


@pytest.mark.parametrize("flags", ["-g", "-g0"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_virtual_thunk_has_its_own_name(shop, compiler, flags):
    program = shop.serve(f"{COMPILERS[compiler]} {flags} -O0 -fno-rtti", "names.cc")
    (frame,) = shop.at(program, program.symbols["_ZThn8_N4demo4Both4TurnEv"].start)["frames"]
    assert frame["function"] == "non-virtual thunk to demo::Both::Turn()"
    assert "folded" not in frame


@pytest.mark.parametrize("compiler", COMPILERS)
def test_cpp_names_are_demangled_or_qualified(shop, compiler):
    program = shop.serve(f"{COMPILERS[compiler]} -fno-rtti", "names.cc")
    answer = shop.at(program, program.call("probe_local").address)
    # GCC gives no linkage name to a function that other units cannot call.
    touch = "demo::(anonymous namespace)::Local::Touch" + ("()" if compiler == "clang" else "")
    assert places(answer) == [
        place(touch, "names.cc", "touch"),
        place("demo::Box<long>::Get(char const*) const", "names.cc", "get_calls_touch"),
    ]
    assert answer["frames"][1]["linkage_name"] == "_ZNK4demo3BoxIlE3GetEPKc"


@pytest.mark.parametrize(
    ("flags", "prefix", "area"),
    [
        ([], "_ZN", "names::shapes::Square::area"),
        (["-Csymbol-mangling-version=v0"], "_R", "<names::shapes::Square>::area"),
    ],
    ids=["legacy", "v0"],
)
def test_rust_names_are_demangled(shop, flags, prefix, area):
    code = shop.folder / "names.o"
    options = ["--crate-type=lib", "--emit=obj", "-g", "-O", "-Cpanic=abort", *flags]
    run("/usr/bin/rustc", *options, "-o", code, FIXTURES / "names.rs")
    program = shop.serve(f"{GCC} -shared", code, "probes.c")
    (measure,) = (symbol for name, symbol in program.symbols.items() if "measure" in name)
    answer = shop.at(program, program.calls_in(measure.name)[0].address)
    assert places(answer) == [
        place(area, "names.rs", "area"),
        place("names::shapes::measure", "names.rs", "measure"),
    ]
    assert answer["frames"][1]["linkage_name"] == measure.name
    assert measure.name.startswith(prefix)


def function_of_symbol(shop, name):
    source = shop.folder / "named.c"
    source.write_text(f'void f(void) __asm__("{name}"); void f(void) {{}}')
    program = shop.serve(f"{CLANG} {LIBRARY}", source)
    (frame,) = shop.at(program, program.symbols[name].start)["frames"]
    assert frame["linkage_name"] == name
    return frame["function"]


def test_a_name_of_thousands_of_characters_is_demangled(shop):
    name = "_ZN" + "5scope" * 400 + "1fEv"
    assert function_of_symbol(shop, name) == "scope::" * 400 + "f()"


def test_a_name_that_would_expand_to_gigabytes_stays_mangled(shop):
    # Each parameter is a template whose two arguments are the parameter before it.
    def doubling(count):
        numbers = (string.digits + string.ascii_uppercase)[:count]
        return "_Z1f1PIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in numbers)

    assert function_of_symbol(shop, doubling(1)) == "f(P<int, int>, P<P<int, int>, P<int, int> >)"
    assert function_of_symbol(shop, doubling(30)) == doubling(30)
