"""From file offsets and return addresses to the right code, however the linker laid it out."""

import json

import pytest

from tests.elf.programs import (
    CLANG,
    FIXTURES,
    GCC,
    INNER,
    OUTER,
    TARGETS,
    TOOLCHAINS,
    place,
    places,
)

LINKERS = {**TOOLCHAINS, "gcc-mold": f"{GCC} -fuse-ld=mold"}
LAYOUTS = {
    "pie": "-fPIE -pie",
    "non-pie": "-fno-PIE -no-pie",
    "library": "-fPIC -shared",
    "16KiB": "-Wl,-z,max-page-size=0x4000",
    "2MiB": "-no-pie -Wl,-z,max-page-size=0x200000",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("linker", LINKERS)
def test_offsets_translate_through_the_binary_or_a_debug_only_file(shop, linker, layout):
    program = shop.build(f"{LINKERS[linker]} {LAYOUTS[layout]} -DLARGE", "chain.c")
    offset = program.offset(program.call("probe_inner").address)
    files = [
        (program.copy("gnu.debug", "--only-keep-debug", objcopy="objcopy"), "INFERRED"),
        (program.copy("llvm.debug", "--only-keep-debug"), "INFERRED"),
        (program.path, "BINARY"),
    ]
    for file, source in files:
        shop.daemon.telesym("upload", "--replace", file)
        answer = shop.at_offset(program, offset)
        assert (places(answer), answer.get("layout_source")) == (INNER, source), file.name


@pytest.mark.parametrize("target", TARGETS)
def test_each_architecture_and_byte_order_is_read(shop, target):
    program = shop.build(f"{TARGETS[target]} -DLARGE", "chain.c")
    shop.upload(program.copy("debug", "--only-keep-debug"))
    assert shop.caller_of(program, "probe_inner") == INNER
    shop.upload(program.copy("stripped", "--strip-all"))
    assert shop.caller_of(program, "probe_outer") == OUTER
    build = json.loads(shop.daemon.telesym("show", program.id, "--json").stdout)
    assert build["architecture"] == target.removesuffix("-big-endian").replace("thumb", "arm")


def build_with_two_code_segments(shop, toolchain):
    script = f"-nostdlib -static -fno-PIE -Wl,-T,{FIXTURES / 'far.ld'}"
    return shop.build(f"{TOOLCHAINS[toolchain]} {script}", "chain.c", "far.c")


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_code_behind_a_large_bss_translates_by_its_own_segment(shop, toolchain):
    program = build_with_two_code_segments(shop, toolchain)
    near, far = (program.call(probe).address for probe in ("probe_outer", "probe_far"))
    assert near - program.offset(near) != far - program.offset(far)
    shop.upload(program.path)
    assert shop.caller_of(program, "probe_outer") == OUTER
    assert shop.caller_of(program, "probe_far") == [place("far", "far.c")]


@pytest.mark.parametrize("toolchain", ["gcc-bfd", "gcc-gold", "clang-lld"])
def test_the_layout_of_several_code_segments_is_not_guessed(shop, toolchain):
    program = build_with_two_code_segments(shop, toolchain)
    shop.upload(program.copy("debug", "--only-keep-debug"))
    far = program.call("probe_far").address
    assert shop.at_offset(program, program.offset(far))["status"] == "LAYOUT_UNKNOWN"
    assert places(shop.at(program, far)) == [place("far", "far.c")]


def test_the_layout_is_not_guessed_when_the_headers_are_not_loaded(shop):
    program = shop.build(f"{TARGETS['x86_64']} -static -DLARGE -Wl,--nmagic", "chain.c")
    shop.upload(program.copy("debug", "--only-keep-debug"))
    offset = program.offset(program.call("probe_inner").address)
    assert shop.at_offset(program, offset)["status"] == "LAYOUT_UNKNOWN"
    shop.upload(program.path)
    assert places(shop.at_offset(program, offset)) == INNER


def test_addresses_outside_the_code_are_out_of_range(shop):
    program = shop.serve(GCC, "chain.c")
    for address in (0, program.path.stat().st_size - 1, 2**63, 2**64 - 1):
        assert shop.at(program, address)["status"] == "OUT_OF_RANGE"
        assert shop.at_offset(program, address)["status"] == "OUT_OF_RANGE"


def test_code_above_4_gib_keeps_its_whole_address(shop):
    base = "-Wl,--image-base=0xffffffff80000000 -mcmodel=kernel -fno-PIE -static"
    program = shop.serve(f"{TARGETS['x86_64']} {base}", "chain.c")
    address = program.call("probe_inner").address
    assert places(shop.at(program, address)) == INNER
    assert shop.at(program, address & 0xFFFFFFFF)["status"] == "OUT_OF_RANGE"


@pytest.mark.parametrize("toolchain", {**TOOLCHAINS, **TARGETS})
def test_a_return_address_past_a_functions_end_resolves_to_the_call(shop, toolchain):
    command = {**TOOLCHAINS, **TARGETS}[toolchain]
    program = shop.serve(f"{command} -Os -fno-inline-functions -DLARGE", "chain.c")
    # A Thumb return address has bit 0 set.
    mode = int(toolchain == "thumb")
    address = program.call("stop").return_address
    expected = [place("give_up", "chain.c")]
    assert places(shop.at(program, address | mode, "--return-addresses")) == expected
    offset = program.offset(address - 1) + 1
    assert places(shop.at_offset(program, offset | mode, "--return-addresses")) == expected
    if "arm" not in toolchain and toolchain != "thumb":  # There, constants follow the code.
        assert places(shop.at(program, address)) != expected


@pytest.mark.parametrize("flags", ["-g", "-g0"])
@pytest.mark.parametrize("command", [GCC, CLANG, TARGETS["thumb"]], ids=["gcc", "clang", "thumb"])
def test_an_answer_has_the_functions_start_and_size_and_the_offset(shop, command, flags):
    program = shop.serve(f"{command} {flags}", "chain.c")
    outer = program.symbols["outer"]
    start = outer.start & ~1
    address = program.call("probe_inner").address
    answer = shop.at_offset(program, program.offset(address))
    assert int(answer["function_start"], 16) == start
    assert answer["function_size"] == outer.size
    assert answer["function_offset"] == address - start
