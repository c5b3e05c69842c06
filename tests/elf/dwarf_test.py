"""The forms that compilers and tools give to DWARF."""

import shutil

import pytest

from tests.elf.programs import (
    CLANG,
    COMPILERS,
    FIXTURES,
    GCC,
    INNER,
    TARGETS,
    TOOLCHAINS,
    place,
    places,
)
from tests.oracle import llvm

VERSIONS = ["2", "3", "4", "5", "4 -gdwarf64", "5 -gdwarf64"]


@pytest.mark.parametrize("sections", ["-fno-function-sections", "-ffunction-sections"])
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_version_gives_the_inline_chain(shop, compiler, version, sections):
    program = shop.serve(f"{COMPILERS[compiler]} -gdwarf-{version} {sections}", "chain.c")
    assert shop.caller_of(program, "probe_inner") == INNER


@pytest.mark.parametrize("version", ["2", "4"])
@pytest.mark.parametrize("target", ["x86", "arm-big-endian", "arm64-big-endian", "riscv64"])
def test_old_versions_are_read_in_each_width_and_byte_order(shop, target, version):
    program = shop.serve(f"{TARGETS[target]} -gdwarf-{version} -ffunction-sections", "chain.c")
    assert shop.caller_of(program, "probe_inner") == INNER


@pytest.mark.parametrize("flags", ["-O0", "-g1", "-g3", "-gdwarf-4 -fdebug-types-section"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_level_of_detail_gives_the_inline_chain(shop, compiler, flags):
    program = shop.serve(f"{COMPILERS[compiler]} {flags}", "chain.c")
    assert shop.caller_of(program, "probe_inner") == INNER


def test_columns_are_those_of_the_calls(shop):
    program = shop.serve(CLANG, "chain.c")
    frames = shop.at(program, program.call("probe_inner").address)["frames"]
    assert [frame["column"] for frame in frames] == [len("  ") + 1] * len(INNER)


@pytest.mark.parametrize(
    ("command", "objcopy", "method", "evidence"),
    [
        (GCC, "objcopy", "zlib", " C "),
        (GCC, "objcopy", "zlib-gnu", ".zdebug_info"),
        (GCC, "llvm-objcopy-22", "zstd", " C "),
        (TARGETS["x86"], "llvm-objcopy-22", "zstd", " C "),
        (TARGETS["arm-big-endian"], "llvm-objcopy-22", "zlib", " C "),
        (TARGETS["arm64-big-endian"], "llvm-objcopy-22", "zlib", " C "),
    ],
    ids=["zlib", "zdebug", "zstd", "zstd-32", "zlib-32-big-endian", "zlib-64-big-endian"],
)
def test_compressed_sections_are_inflated(shop, command, objcopy, method, evidence):
    program = shop.build(command, "chain.c")
    small = program.copy("small", f"--compress-debug-sections={method}", objcopy=objcopy)
    assert evidence in llvm.tool("readelf", "-SW", small)
    shop.upload(small)
    assert shop.caller_of(program, "probe_inner") == INNER


@pytest.mark.parametrize("folder", [".", "include", ".."])
@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_relative_paths_are_joined_with_the_compilation_directory(shop, compiler, version, folder):
    root = shop.folder / "sources"
    shutil.copytree(FIXTURES, root)
    source = {".": "chain.c", "include": "../chain.c", "..": "sources/chain.c"}[folder]
    program = shop.build(f"{COMPILERS[compiler]} -gdwarf-{version}", source, cwd=root / folder)
    shop.upload(program.path)
    moved = [(name, file.replace(str(FIXTURES), str(root)), line) for name, file, line in INNER]
    assert shop.caller_of(program, "probe_inner") == moved


@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_relative_compilation_directory_appears_once(shop, compiler, version):
    root = shop.folder / "sources"
    shutil.copytree(FIXTURES, root)
    flags = f"-gdwarf-{version} -fdebug-prefix-map={root}=./src"
    program = shop.build(f"{COMPILERS[compiler]} {flags}", "chain.c", cwd=root)
    shop.upload(program.path)
    files = [file for _, file, _ in shop.caller_of(program, "probe_inner")]
    assert files == ["src/include/inner.h", "src/chain.c", "src/chain.c"]


# lld cannot read GCC's intermediate code.
@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("toolchain", [name for name in TOOLCHAINS if name != "gcc-lld"])
def test_link_time_inlining_is_followed_across_units(shop, toolchain, version):
    command = f"{TOOLCHAINS[toolchain]} -flto -gdwarf-{version}"
    program = shop.serve(command, "lto_main.cc", "lto_counter.cc")
    assert shop.caller_of(program, "probe_step") == [
        place("demo::Counter::Step()", "lto_counter.cc", "step"),
        place("demo::Drive(demo::Counter&)", "lto_main.cc", "drive"),
    ]


@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_each_part_of_a_split_function_has_its_own_lines(shop, toolchain, version):
    splitting = "-fbasic-block-sections=all" if toolchain.startswith("clang") else ""
    program = shop.serve(f"{TOOLCHAINS[toolchain]} -gdwarf-{version} {splitting}", "cold.c")
    entry = program.symbols["split"]
    assert program.call("probe_cold").address not in range(entry.start, entry.start + entry.size)
    assert shop.caller_of(program, "probe_hot") == [place("split", "cold.c")]
    assert shop.caller_of(program, "probe_cold") == [
        place("complain", "cold.c"),
        place("split", "cold.c", "split_calls_complain"),
    ]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_assembly_has_lines(shop, compiler):
    program = shop.serve(f"{COMPILERS[compiler]} -shared -nostdlib", "bare.S")
    assert places(shop.at(program, program.symbols["sized"].start)) == [place("sized", "bare.S")]
    answer = shop.at(program, program.symbols["no_size"].start + 1)
    assert places(answer) == [place("no_size", "bare.S")]
