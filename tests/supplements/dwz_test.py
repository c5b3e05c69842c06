"""DWARF that `dwz -m` has moved in part to a supplementary file."""

import itertools

import pytest

from tests.elf.programs import CLANG, GCC, INNER, OUTER, place
from tests.oracle import llvm
from tests.supplements.answers import everything, missing, overwrite, truncations
from tests.support.daemon import TELESYM, run

STYLES = pytest.mark.parametrize("style", [[], ["--dwarf-5"]], ids=["gnu", "standard"])


def share(shop, *programs, style=()):
    common = shop.folder / f"common-{programs[0].id}"
    run("dwz", *style, "-m", common, *(program.path for program in programs))
    return common


@STYLES
@pytest.mark.parametrize(
    ("command", "sources"),
    [
        (f"{GCC} -gdwarf-4", ["chain.c", "nested.c"]),
        (f"{GCC} -fno-rtti", ["names.cc"]),
        (f"{GCC} -flto", ["lto_main.cc", "lto_counter.cc"]),
        (f"{CLANG} -gdwarf-4 -fno-rtti", ["names.cc"]),
    ],
    ids=["c", "c++", "lto", "clang"],
)
def test_every_address_has_the_answer_that_it_had_before_dwz(shop, command, sources, style):
    before, first, second = (shop.build(command, *sources) for _ in range(3))
    common = share(shop, first, second, style=style)
    shop.upload(before.path, first.path, second.path)
    expected = everything(shop, before)
    assert everything(shop, first) != expected
    shop.upload(common)
    assert everything(shop, first) == everything(shop, second) == expected


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_the_order_of_uploads_does_not_matter(shop, order):
    before, program, sibling = (shop.build(GCC, "chain.c") for _ in range(3))
    common = share(shop, program, sibling)
    run("objcopy", "--compress-debug-sections", common)
    files = [program.copy("stripped", "--strip-all"), program.copy("debug", "--only-keep-debug")]
    for index in order:
        shop.upload([*files, common][index])
    shop.upload(before.path)
    assert everything(shop, program) == everything(shop, before)
    assert shop.caller_of(program, "probe_inner") == INNER
    assert missing(shop, program) == {}


@STYLES
def test_without_its_supplement_an_inlined_frame_has_no_name(shop, style):
    program, sibling = (shop.build(GCC, "chain.c") for _ in range(2))
    share(shop, program, sibling, style=style)
    others = [shop.build(GCC, "cold.c") for _ in range(2)]
    shop.upload(program.path, share(shop, *others, style=style))
    assert missing(shop, program) == {"dwz": 1}
    assert shop.caller_of(program, "probe_outer") == OUTER
    unnamed = [("", file, line) for _, file, line in INNER[:-1]]
    assert shop.caller_of(program, "probe_inner") == [*unnamed, INNER[-1]]


def test_a_scope_named_in_a_missing_supplement_is_not_taken_for_anonymous(shop):
    # The programs differ, so that they share strings but few whole entries.
    program, sibling = (
        shop.build(f"{GCC} {flag} -fno-rtti", "names.cc") for flag in ("-O2", "-O0")
    )
    share(shop, program, sibling)
    shop.upload(program.path)
    assert shop.caller_of(program, "probe_local") == [
        place("", "names.cc", "touch"),
        place("demo::Box<long>::Get(char const*) const", "names.cc", "get_calls_touch"),
    ]


@pytest.mark.parametrize("fault", ["inflate", "strings"])
def test_a_damaged_supplement_gives_a_warning_and_leaves_the_lines(shop, fault):
    program, sibling = (shop.build(GCC, "chain.c") for _ in range(2))
    common = share(shop, program, sibling)
    if fault == "inflate":
        llvm.tool("objcopy", "--compress-debug-sections", common)
        overwrite(common, ".debug_str", 24, b"\x7f" * 8)
    else:
        common.write_bytes(truncations(common, ".debug_str")[0])
    shop.upload(common)
    assert "damaged" in shop.daemon.telesym("upload", program.path).stderr
    assert [f[1:] for f in shop.caller_of(program, "probe_inner")] == [f[1:] for f in INNER]


def test_a_file_that_lost_its_link_gives_a_warning(shop):
    program, sibling = (shop.build(GCC, "chain.c") for _ in range(2))
    share(shop, program, sibling)
    unlinked = program.copy("unlinked", "--remove-section=.gnu_debugaltlink")
    assert "names of some functions" in shop.daemon.telesym("upload", unlinked).stderr


def test_a_supplement_whose_id_is_cut_short_is_refused(shop):
    common = share(shop, *(shop.build(GCC, "chain.c") for _ in range(2)), style=["--dwarf-5"])
    for data in truncations(common, ".debug_sup"):
        common.write_bytes(data)
        assert "corrupt dwz file" in run(TELESYM, "id", common, check=False).stderr
