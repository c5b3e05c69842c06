"""Split DWARF: .dwo files and .dwp packages."""

import itertools
import random

import pytest

from tests.elf.programs import (
    CLANG,
    COMPILERS,
    FIXTURES,
    GCC,
    INNER,
    TARGETS,
    name_only,
    place,
)
from tests.oracle import llvm
from tests.supplements.answers import everything, missing, overwrite, truncations
from tests.support.daemon import TELESYM, run

# C and C++; the second unit's addresses and ranges do not start their sections.
SOURCES = ["names.cc", "cold.c", "far.c"]
FAR = [place("far", "far.c")]


def build(shop, command, *sources, split="-gsplit-dwarf"):
    """A program and its .dwo files. Only the first source keeps its `main`."""
    objects = []
    for source in sources:
        name = f"{source}{'-split' if split else ''}.o"
        flags = ["-O2", "-g", *split.split(), *([f"-Dmain=main{len(objects)}"] if objects else [])]
        run(*command.split(), *flags, "-c", FIXTURES / source, "-o", name, cwd=shop.folder)
        objects.append(shop.folder / name)
    return shop.build(command, *objects), [path.with_suffix(".dwo") for path in objects]


def pack(shop, dwos, tool="llvm-dwp-22"):
    # llvm-dwp 22 never ends on some of GCC's DWARF 5.
    run(tool, "-o", shop.folder / "package.dwp", *dwos, timeout=120)
    return shop.folder / "package.dwp"


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize(
    "command",
    [
        GCC,
        f"{GCC} -ffunction-sections -Wl,--gc-sections -gz",
        f"{CLANG} -fno-split-dwarf-inlining",
        f"{CLANG} -fsplit-dwarf-inlining -fbasic-block-sections=all -gz",
    ],
    ids=["gcc", "gcc-sections", "clang", "clang-inlining-sections"],
)
def test_every_address_has_the_answer_that_it_has_unsplit(shop, command, version):
    command += f" -fno-rtti -gdwarf-{version}"
    whole, _ = build(shop, command, *SOURCES, split="")
    program, dwos = build(shop, command, *SOURCES)
    shop.upload(whole.path, program.path)
    expected = everything(shop, whole)

    def check(*supplements):
        assert missing(shop, program) == {"dwo": len(SOURCES)}
        shop.upload(*supplements)
        assert missing(shop, program) == {}
        assert everything(shop, program) == expected
        for file in supplements:
            shop.daemon.telesym("delete", run(TELESYM, "id", file).stdout.strip())

    check(*dwos)
    package = pack(shop, dwos)
    check(package)
    llvm.tool("objcopy", "--compress-debug-sections=zstd", package)
    check(package)
    if version == 4:  # Binutils' dwp cannot pack DWARF 5.
        check(pack(shop, dwos, "dwp"))


@pytest.mark.parametrize(
    "command",
    [
        f"{GCC} -fdebug-types-section",
        f"{CLANG} -fdebug-types-section",
        f"{GCC} -gdwarf64",
        TARGETS["arm-big-endian"],
        f"{TARGETS['arm-big-endian']} -gdwarf-4",
    ],
    ids=["gcc-type-units", "clang-type-units", "dwarf64", "big-endian-5", "big-endian-4"],
)
def test_other_encodings_of_a_dwo_file(shop, command):
    sources = ["chain.c", "lto_counter.cc"]
    whole, _ = build(shop, command, *sources, split="")
    program, dwos = build(shop, command, *sources)
    shop.upload(whole.path, program.path, *dwos)
    assert everything(shop, program) == everything(shop, whole)
    assert shop.caller_of(program, "probe_inner") == INNER


def test_an_object_that_kept_its_dwo_sections_serves_as_a_dwo_file(shop):
    program, (dwo,) = build(shop, CLANG, "chain.c", split="-gsplit-dwarf=single")
    shop.upload(program.path, dwo.with_suffix(".o"))
    assert shop.caller_of(program, "probe_inner") == INNER


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_each_unit_answers_once_it_and_its_skeleton_are_there(shop, order):
    program, (chain, far) = build(shop, GCC, "chain.c", "far.c")
    files = [program.path, chain, pack(shop, [far])]
    for count, index in enumerate(order, 1):
        shop.upload(files[index])
        there = order[:count]
        if 0 in there:
            inner = INNER if 1 in there else name_only("outer")
            assert shop.caller_of(program, "probe_inner") == inner
            assert shop.caller_of(program, "probe_far") == (FAR if 2 in there else name_only("far"))


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("inlining", ["-fsplit-dwarf-inlining", "-fno-split-dwarf-inlining"])
def test_a_skeleton_alone_gives_lines_only_if_it_has_the_inlined_calls(shop, inlining, version):
    program, _ = build(shop, f"{CLANG} -gdwarf-{version} {inlining}", "chain.c")
    shop.upload(program.path)
    expected = name_only("outer") if "-fno" in inlining else INNER
    assert shop.caller_of(program, "probe_inner") == expected


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_unit_with_no_code_is_not_needed_and_does_no_harm(shop, compiler):
    command = f"{COMPILERS[compiler]} -gsplit-dwarf"
    for name, text in {"empty": "", "data": "int table[4] = {1};"}.items():
        (shop.folder / f"{name}.c").write_text(text)
        run(*command.split(), "-g", "-c", f"{name}.c", cwd=shop.folder)
    program = shop.build(command, "chain.c", shop.folder / "empty.o", shop.folder / "data.o")
    shop.upload(program.path)
    assert missing(shop, program) == {"dwo": 1}
    shop.upload(*shop.folder.glob("*.dwo"))
    assert shop.caller_of(program, "probe_inner") == INNER


def test_a_damaged_unit_in_a_package_spares_the_others(shop):
    program, dwos = build(shop, CLANG, "chain.c", "far.c")
    package = pack(shop, dwos)
    overwrite(package, ".debug_info.dwo", 12, b"wrong ID")
    shop.upload(package)
    assert "chain.c-split.dwo" in shop.daemon.telesym("upload", program.path).stderr
    assert shop.caller_of(program, "probe_inner") == name_only("outer")
    assert shop.caller_of(program, "probe_far") == FAR


def test_a_file_whose_units_cannot_be_listed_is_refused(shop):
    _, (dwo,) = build(shop, f"{CLANG} -shared", "far.c")
    package = pack(shop, [dwo])
    for data in truncations(package, ".debug_cu_index") + truncations(dwo, ".debug_info.dwo"):
        dwo.write_bytes(data)
        assert "corrupt split DWARF file" in run(TELESYM, "id", dwo, check=False).stderr


def test_random_damage_to_a_package_never_fails_its_program(shop):
    program, dwos = build(
        shop, f"{CLANG} -ffunction-sections -fbasic-block-sections=all", "chain.c", "cold.c"
    )
    shop.upload(program.path)
    start = program.symbols["_start"].start
    package = pack(shop, dwos)
    data = package.read_bytes()
    names = ["cu_index", "info.dwo", "abbrev.dwo", "str_offsets.dwo", "rnglists.dwo"]
    generator = random.Random(1)
    for section in [llvm.section(package, f".debug_{name}") for name in names] * 4:
        offset = section.offset + generator.randrange(section.size - 4)
        package.write_bytes(data[:offset] + generator.randbytes(4) + data[offset + 4 :])
        done = shop.daemon.telesym("upload", package, check=False)
        assert done.returncode == 0 or "corrupt split DWARF file" in done.stderr
        assert shop.at(program, start)["status"] == "OK"
        if done.returncode == 0:
            shop.daemon.telesym("delete", run(TELESYM, "id", package).stdout.strip())


def test_two_releases_with_one_dwo_id_never_get_each_others_lines(shop):
    """clang gives a unit the same ID when its lines have only moved."""
    releases = []
    for shift in (0, 20):
        (shop.folder / "chain.c").write_text("\n" * shift + (FIXTURES / "chain.c").read_text())
        run(CLANG, "-O2", "-g", "-gsplit-dwarf", f"-I{FIXTURES}", "-c", "chain.c", cwd=shop.folder)
        dwo = (shop.folder / "chain.dwo").rename(shop.folder / f"{shift}.dwo")
        releases.append((shop.build(CLANG, shop.folder / "chain.o"), dwo, shift))
    ids = {llvm.tool("dwarfdump", dwo).split("DWO_id = ")[1].split()[0] for _, dwo, _ in releases}
    assert len(ids) == 1

    done = shop.daemon.telesym("upload", *(f for r in releases for f in (r[0].path, r[1])))
    assert "stored files disagree about 1 of its split DWARF units" in done.stderr
    for program, dwo, shift in releases:
        assert shop.caller_of(program, "probe_inner") == name_only("outer")
        shop.daemon.telesym("upload", "--id", program.id, dwo)
        lines = [line for _, _, line in shop.caller_of(program, "probe_inner")]
        assert lines == [line + shift * file.endswith("chain.c") for _, file, line in INNER]


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_a_unit_in_a_dwo_file_and_in_a_package_is_one_unit(shop, compiler):
    program, dwos = build(shop, f"{compiler} -fdebug-types-section -gdwarf-4", "chain.c")
    shop.upload(program.path, *dwos, pack(shop, dwos))
    assert shop.caller_of(program, "probe_inner") == INNER


def test_a_gsym_file_fills_in_for_a_missing_dwo_file(shop):
    program, _ = build(shop, GCC, "chain.c")
    gsym = shop.folder / "program.gsym"
    llvm.tool("gsymutil", "--convert", program.path, "--out-file", gsym)
    shop.upload(program.path, gsym)
    assert missing(shop, program) == {"dwo": 1}
    assert shop.caller_of(program, "probe_inner") == INNER
