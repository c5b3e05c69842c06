"""Gsym files that llvm-gsymutil made, alone and beside a build's other files."""

import itertools

import pytest

from tests.elf.programs import CLANG, COMPILERS, GCC, INNER, TARGETS, name_only, place, places
from tests.gsym import gsymutil
from tests.gsym.gsymutil import chain
from tests.oracle import llvm
from tests.support.api import Api
from tests.support.daemon import TELESYM, run


def compare(daemon, build_id, gsym, addresses):
    """Checks that the daemon answers as llvm-gsymutil does, and returns the answers."""
    ours = [chain(answer) for answer in daemon.symbolize(build_id, addresses)]
    theirs = gsymutil.look_up(gsym, addresses)
    assert [row for row in zip(addresses, ours, theirs, strict=True) if row[1] != row[2]][:5] == []
    return ours


PROGRAMS = {
    **{
        f"{name}-{source}": (compiler, source)
        for name, compiler in COMPILERS.items()
        for source in ("chain.c", "cold.c")
    },
    "gcc-c++": ("g++", "names.cc"),
    "clang-c++": ("clang++-19", "names.cc"),
    **{name: (TARGETS[name], "chain.c") for name in ("thumb", "arm64-big-endian", "riscv32")},
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_address_is_answered_as_by_llvm_gsymutil(shop, name):
    program = shop.build(*PROGRAMS[name])
    gsym = gsymutil.convert(program.path)
    assert gsym.read_bytes()[:4] == (b"GSYM" if "big-endian" in name else b"MYSG")
    assert run(TELESYM, "id", gsym).stdout == program.id + "\n"
    shop.upload(gsym)
    chains = compare(shop.daemon, program.id, gsym, gsymutil.text_addresses(program.path))
    assert max(map(len, chains)) > 1


def test_the_c_library_is_answered_as_by_llvm_gsymutil(shop, libc, libc_debug):
    gsym = gsymutil.convert(libc_debug, out=shop.folder / "libc.gsym")
    shop.upload(gsym)
    chains = compare(shop.daemon, libc.id, gsym, gsymutil.text_addresses(libc.path))
    assert sum(len(frames) > 1 for frames in chains) > 0.1 * len(chains)


def test_every_order_of_uploading_gives_the_answers_of_dwarf(shop):
    program = shop.build(GCC, "chain.c")
    stripped = program.copy("stripped", "--strip-all")
    debug = program.copy("debug", "--only-keep-debug")
    offsets = range(program.offset(program.symbols["_init"].start), program.path.stat().st_size)

    def answers_after(files):
        for file in files:
            shop.upload(file)
        answers = shop.daemon.symbolize(program.id, offsets[:0x400], kind="file-offset")
        shop.daemon.telesym("delete", program.id)
        return answers

    expected = answers_after([program.path])
    assert INNER in map(places, expected)
    for files in itertools.permutations([stripped, gsymutil.convert(program.path), debug]):
        assert answers_after(files) == expected


def test_file_offsets_need_segments_from_the_request_or_the_binary(shop):
    program = shop.build(f"{GCC} -no-pie", "chain.c")
    shop.upload(gsymutil.convert(program.path))
    address = program.call("probe_inner").address
    offset = program.offset(address)
    assert shop.at_offset(program, offset)["status"] == "LAYOUT_UNKNOWN"

    segments = [{"file_offset": offset - 8, "virtual_address": address - 8, "file_size": 16}]
    answer = Api(shop.daemon).look_up(program.id, offset, kind="FILE_OFFSET", segments=segments)
    assert answer["result"]["symbol_source"] == "SYMBOL_SOURCE_GSYM"
    assert [f["line"] for f in answer["addresses"][0]["frames"]] == [line for *_, line in INNER]

    shop.upload(program.copy("stripped", "--strip-all"))
    assert places(shop.at_offset(program, offset)) == INNER


@pytest.mark.parametrize("target", ["x86", "x86_64", "arm", "thumb", "arm64", "riscv64"])
def test_a_return_address_gives_its_call_though_the_architecture_is_unknown(shop, target):
    program = shop.build(TARGETS[target], "chain.c")
    shop.upload(gsymutil.convert(program.path))
    for callee, expected in {"probe_inner": INNER, "stop": [place("give_up", "chain.c")]}.items():
        address = program.call(callee).return_address | (target == "thumb")
        assert places(shop.at(program, address, "--return-addresses")) == expected


def test_a_file_without_a_uuid_takes_the_id_that_it_is_given(shop):
    program = shop.build(GCC, "chain.c", build_id="")
    gsym = gsymutil.convert(program.path)
    refused = shop.daemon.telesym("upload", gsym, check=False)
    assert refused.returncode != 0 and "--id" in refused.stderr
    given = run(TELESYM, "id", program.path).stdout.strip()
    shop.daemon.telesym("upload", "--id", given, gsym)
    assert places(shop.daemon.symbolize(given, [program.call("probe_inner").address])[0]) == INNER


def test_the_segments_of_a_split_file_add_up(shop):
    program = shop.build(GCC, "chain.c")
    whole = gsymutil.convert(program.path)
    gsymutil.convert(program.path, "--segment-size=500", out=shop.folder / "piece")
    pieces = sorted(shop.folder.glob("piece-*"))
    assert len(pieces) > 1
    shop.upload(*pieces)
    code = [a for s in program.symbols.values() for a in range(s.start, s.start + s.size)]
    compare(shop.daemon, program.id, whole, code)


def test_a_symbol_without_a_size_is_marked_and_does_not_name_the_plt(shop):
    program = shop.build(GCC, "chain.c")
    shop.upload(gsymutil.convert(program.path))
    (frame,) = shop.at(program, program.symbols["frame_dummy"].start + 4)["frames"]
    assert (frame["function"], frame["nearest"]) == ("frame_dummy", True)
    assert shop.at(program, llvm.section(program.path, ".plt").address)["frames"] == []


@pytest.mark.parametrize("flags", ["--merged-functions", "--quiet"])
def test_functions_known_to_be_folded_get_no_line_since_it_may_be_anothers(shop, flags):
    """The file itself says that they are folded, or else the binary's C++ symbols do."""
    folding = "-x c++ -fuse-ld=gold -ffunction-sections -fno-asynchronous-unwind-tables"
    program = shop.build(
        f"{CLANG} {folding} -fno-exceptions -Wl,--icf=all", "twins.c", "cousin.c", "probes.c"
    )
    shop.upload(gsymutil.convert(program.path, flags))
    if flags == "--quiet":
        shop.upload(program.copy("symbols", "--strip-debug"))
    answer = shop.at(program, program.call("_Z10probe_twinv").address)
    assert places(answer) in [name_only("first_twin(int)"), name_only("second_twin(int)")]
    assert answer["frames"][0]["folded"]
