"""The rule, through IdentifyModule. Addresses come from llvm-objdump and the symbol table."""

import grpc
import pytest

from tests.elf.programs import TARGETS
from tests.identify.libraries import (
    SOURCE,
    STEPS,
    answered,
    frames,
    outcome,
    stack_of,
    start_of,
    votes,
)
from tests.oracle import llvm

ARCHITECTURES = ["x86", "x86_64", "arm", "thumb", "arm64"]
BASE = 0x7F3A5000


def with_symbols(program, addresses):
    return [
        {"address": address, "symbol": step, "symbol_offset": address - start_of(program, step)}
        for step, address in zip(STEPS, addresses, strict=False)
    ]


def code_of(program, function):
    start = start_of(program, function)
    data = program.path.read_bytes()[program.offset(start) :][: program.symbols[function].size]
    return {"address": start, "data": data}


@pytest.mark.parametrize("target", ARCHITECTURES)
def test_return_addresses_pick_their_build(shelf, target):
    builds = [shelf.store(flags, target) for flags in ("", "-DEDIT=2", "-DEDIT=7")]
    for build in builds:
        stack = stack_of(build)
        reply = shelf.ask(frames(stack))
        assert outcome(reply) == build.id
        assert [c["standing"] for c in reply["candidates"]] == [True, False, False]
        assert votes(reply, build) == (9, 0)
        assert all(votes(reply, other)[1] >= 2 for other in builds if other is not build)
        inside = [int(answer["virtual_address"]) for answer in reply["addresses"]]
        found = shelf.api.look_up(reply["lookup_id"], *inside)["addresses"]
        assert [answer["frames"][0]["function"] for answer in found] == STEPS
        offsets = [build.offset(address) for address in stack]
        assert outcome(shelf.ask(frames(offsets), kind="FILE_OFFSET")) == build.id


@pytest.mark.parametrize("linking", ["", "-Wl,-Bsymbolic"], ids=["plt", "direct"])
@pytest.mark.parametrize("target", ARCHITECTURES)
def test_a_call_must_lead_to_the_next_frame(shelf, target, linking):
    right, swapped = (shelf.store(f"{linking} {flags}", target) for flags in ("", "-DSWAP"))
    stack = stack_of(right)
    assert stack_of(swapped) == stack
    assert outcome(shelf.ask(frames(stack))) == "AMBIGUOUS"
    # The tail call counts too, unless it needs a veneer to reach ARM code in the PLT.
    links = 7 if (target, linking) == ("thumb", "") else 8
    for in_doubt in (False, True):
        reply = shelf.ask(frames(stack, linked=True), links_in_doubt=in_doubt)
        assert outcome(reply) == right.id
        assert votes(reply, right, "call_targets") == (links, 0)
        assert votes(reply, swapped, "call_targets") == (links - 1, 1)


def test_links_in_doubt_are_dropped_if_no_build_bears_them_out(shelf):
    build = shelf.store()
    backwards = frames(stack_of(build)[::-1], linked=True)
    assert outcome(shelf.ask(backwards)) == "NOT_FOUND"
    assert outcome(shelf.ask(backwards, links_in_doubt=True)) == build.id


def test_a_leaf_may_lack_its_callers_frame(shelf):
    build = shelf.store()
    leaf = frames([start_of(build, "step0")], role="FRAME_ROLE_EXACT")
    reply = shelf.ask(leaf + frames(stack_of(build)[1:], linked=True))
    assert votes(reply, build, "call_targets") == (7, 0)


@pytest.mark.parametrize(
    ("target", "role", "change"),
    [
        ("x86_64", "STEPPED_BACK", -1),
        ("arm64", "STEPPED_BACK", -4),
        ("arm", "STEPPED_BACK", -4),
        ("thumb", "STEPPED_BACK", 1 - 4),
        ("thumb", "STEPPED_BACK", 1 - 2),
        ("thumb", "RETURN_ADDRESS", 1),
        *(
            (target, "PROFILE_CALLER", change)
            for target in ("x86_64", "arm64", "thumb")
            for change in (-1, 0)
        ),
    ],
)
def test_each_role_finds_the_call(shelf, target, role, change):
    build = shelf.store(target=target)
    stack = stack_of(build)
    reply = shelf.ask(frames([a + change for a in stack], True, role=f"FRAME_ROLE_{role}"))
    step = {"x86_64": 1, "arm64": 4}.get(target, 2)
    assert [int(a["virtual_address"]) + step for a in reply["addresses"]] == stack


def test_a_lone_build_must_be_supported(shelf):
    stored = shelf.store()
    reply = shelf.ask(frames(stack_of(shelf.build("-DEDIT=2"))))
    assert (outcome(reply), reply["addresses"]) == ("NOT_FOUND", [])
    assert "upload the build that ran" in reply["message"]
    # Repeats add nothing.
    for addresses in ([], stack_of(stored)[:1] * 50):
        reply = shelf.ask(frames(addresses))
        assert (outcome(reply), reply["addresses"]) == ("AMBIGUOUS", [])
        assert "would settle it" in reply["message"]


def test_a_neighbour_that_differs_only_at_the_top_is_not_named(shelf):
    stored = shelf.store()
    reply = shelf.ask(frames(stack_of(shelf.build("-DEDIT=9"))))
    assert votes(reply, stored) == (8, 1)
    assert (outcome(reply), reply["addresses"]) == ("AMBIGUOUS", [])
    assert "neighbour" in reply["message"]


def test_a_little_junk_is_tolerated_and_not_answered(shelf):
    build = shelf.store()
    shelf.store("-DEDIT=2")
    stack = stack_of(build)
    junk = [stack[3] + 1, 0xDEADBEEF, 0]
    reply = shelf.ask(frames(stack + junk, linked=True))
    assert outcome(reply) == build.id
    assert votes(reply, build, "addresses") == (9, 3)
    assert answered(reply) == list(range(9))
    assert outcome(shelf.ask(frames(stack + [a + 1 for a in stack[:5]]))) == "NOT_FOUND"


def test_a_fit_that_stands_alone_above_a_misfit_is_not_answered(shelf):
    stack = stack_of(shelf.store())
    reply = shelf.ask(frames(stack, linked=True), frames([stack[8] - 1]))
    assert answered(reply) == list(range(8))


def test_a_leaf_above_all_that_is_known_is_not_answered(shelf):
    build = shelf.store(target="arm64")
    leaves = frames([start_of(build, "decoy"), start_of(build, "main")], role="FRAME_ROLE_EXACT")
    reply = shelf.ask(leaves + frames(stack_of(build)))
    assert answered(reply) == [0, *range(2, 11)]


def test_a_tie_answers_only_where_the_builds_agree(shelf):
    build = shelf.store()
    shelf.store("-DLINE")
    reply = shelf.ask(frames(stack_of(build), linked=True))
    assert outcome(reply) == "AMBIGUOUS"
    assert [c["standing"] for c in reply["candidates"]] == [True, True]
    assert answered(reply) == list(range(6))


@pytest.mark.parametrize("target", ["x86_64", "thumb"])
def test_a_printed_symbol_must_agree(shelf, target):
    build, renamed = (shelf.store(flags, target) for flags in ("", "-DRENAME"))
    printed = with_symbols(build, stack_of(build))
    reply = shelf.ask(printed)
    assert outcome(reply) == build.id
    assert votes(reply, renamed) == (17, 1)
    printed[0]["symbol_offset"] += 8
    assert outcome(shelf.ask(printed)) == "NOT_FOUND"


def test_a_symbol_may_be_an_alias_or_spelled_in_any_way(shelf):
    source = shelf.shop.folder / "names.cc"
    source.write_text(
        "namespace a { template <class T> struct B { T f(T); };\n"
        "template <class T> T B<T>::f(T x) { return x * 3; } template struct B<int>; }\n"
        'extern "C" { int main() { return 1; } int also() __attribute__((alias("main"))); }\n'
    )
    for debug in ("-g", "-gline-tables-only", "-g0"):
        build = shelf.shop.build(f"{TARGETS['x86_64']} -shared -fPIC {debug}", source)
        shelf.put(build.path)
        for function, printed, count in [
            ("_ZN1a1BIiE1fEi", "_ZN1a1BIiE1fEi", (1, 0)),
            ("_ZN1a1BIiE1fEi", "a::B<int>::f(int)", (1, 0)),
            ("_ZN1a1BIiE1fEi", "int a::B<signed int>::f(signed int)", (1, 0)),
            ("_ZN1a1BIiE1fEi", "a::B<int>::g(int)", (0, 1)),
            ("_ZN1a1BIiE1fEi", "_ZN1a1BIiE1gEi", (0, 1)),
            ("main", "main", (1, 0)),
            ("main", "also", (1, 0)),
        ]:
            fields = {"role": "FRAME_ROLE_EXACT", "symbol": printed, "symbol_offset": 0}
            reply = shelf.ask(frames([start_of(build, function)], **fields))
            assert votes(reply, build, "symbols") == count, (debug, printed)


@pytest.mark.parametrize("target", ["x86_64", "arm64"])
def test_code_bytes_must_match(shelf, target):
    builds = [shelf.store(f"-DNUMBER={number}", target) for number in (3, 7)]
    stack = frames(stack_of(builds[0]))
    assert outcome(shelf.ask(stack)) == "AMBIGUOUS"
    for build, other in (builds, builds[::-1]):
        # A dump runs on into whatever lies beside the code.
        piece = code_of(build, "step0")
        piece["data"] = build.path.read_bytes()[build.offset(piece["address"]) :][:4096]
        reply = shelf.ask(stack, code=[piece])
        assert outcome(reply) == build.id
        assert (votes(reply, build, "code"), votes(reply, other, "code")) == ((1, 0), (0, 1))


def test_a_build_without_its_code_is_judged_by_its_symbols(shelf):
    build, edited = shelf.build(), shelf.build("-DEDIT=2")
    for program in (build, edited):
        shelf.put(program.copy(f"{program.id}.debug", "--only-keep-debug"), f"{shelf.name}.debug")
    stack = stack_of(build)
    reply = shelf.ask(frames(stack))
    assert outcome(reply) == "AMBIGUOUS"
    assert [c["without_code"] for c in reply["candidates"]] == [True, True]
    assert "only by their symbols" in reply["message"]
    assert outcome(shelf.ask(with_symbols(build, stack))) == build.id

    # Its calls fit, and the other's functions start elsewhere.
    shelf.put(build.path)
    assert outcome(shelf.ask(frames(stack))) == build.id
    # Nothing tells this one from it.
    shelf.put(shelf.build("-DSWAP").copy("swapped.debug", "--only-keep-debug"))
    assert outcome(shelf.ask(frames(stack, linked=True))) == "AMBIGUOUS"


@pytest.mark.parametrize("target", ARCHITECTURES)
def test_finds_the_load_address(shelf, target):
    build = shelf.store(target=target)
    shelf.store("-DEDIT=2", target)
    elsewhere = [0x1234, BASE - 0x100004, BASE + 0x500008]
    addresses = [BASE + address for address in stack_of(build)] + elsewhere
    reply = shelf.ask(frames(addresses), kind="ABSOLUTE_ADDRESS")
    assert (outcome(reply), int(reply["load_address"])) == (build.id, BASE)
    assert answered(reply) == list(range(9))
    reply = shelf.ask(frames([address + 0x204 for address in addresses]), kind="ABSOLUTE_ADDRESS")
    assert (reply["id"], "load_address" in reply) == ("", False)


def test_a_program_at_a_fixed_address_is_found_there(shelf):
    flags = f"{TARGETS['x86_64']} -static -Wl,--image-base=0x400000"
    build = shelf.shop.build(flags, SOURCE)
    shelf.put(build.path)
    reply = shelf.ask(frames(stack_of(build)), kind="ABSOLUTE_ADDRESS")
    assert (outcome(reply), int(reply["load_address"])) == (build.id, 0x400000)


def test_overlapping_modules_leave_the_addresses_to_the_better_supported(shelf):
    first, similar, second = (shelf.build(flags) for flags in ("", "-DSWAP", "-DEDIT=1"))
    names = [f"{word}-{shelf.name}" for word in ("similar", "first", "second")]
    for build, name in zip((similar, first, second), names, strict=True):
        shelf.put(build.path, name)
    places = ((first, BASE), (second, BASE + 0x40000))
    stacks = [{"frames": frames([at + a for a in stack_of(b)], True)} for b, at in places]
    request = {"address_kind": "ADDRESS_KIND_ABSOLUTE_ADDRESS", "stacks": stacks}
    alone = shelf.api.call("IdentifyModule", modules=[{"name": names[0]}], **request)
    assert outcome(alone["modules"][0]) == similar.id
    replies = shelf.api.call("IdentifyModule", modules=[{"name": n} for n in names], **request)
    assert [reply["id"] for reply in replies["modules"]] == ["", first.id, second.id]
    owned = [{a["stack"] for a in reply["addresses"]} for reply in replies["modules"]]
    assert owned == [set(), {0}, {1}]


def test_a_misplaced_section_of_code_still_gets_a_vote(shelf):
    build = shelf.build("-g0")
    whole = build.path.read_bytes()
    stack = frames(stack_of(build), linked=True)
    sections = int.from_bytes(whole[0x28:0x30], "little")
    text = whole.index(llvm.section(build.path, ".text").address.to_bytes(8, "little"), sections)
    stored = 0
    # The address, the offset and the size of .text.
    for at in (text, text + 1, text + 7, text + 8, text + 9, text + 16, text + 17):
        try:
            (shelf.shop.folder / "damaged").write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
            shelf.put(shelf.shop.folder / "damaged", replace=True)
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
            continue
        stored += 1
        (candidate,) = shelf.ask(stack)["candidates"]
        assert candidate["id"] == build.id
    assert stored >= 3
    assert "crashed" not in shelf.shop.daemon.log


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"kind": "UNSPECIFIED"}, "address_kind"),
        ({"architecture": "vax"}, "arm64"),
        ({"modules": []}, "one module"),
        ({"modules": [{"name": "a"}, {"name": "b"}]}, "one module"),
        ({"modules": [{"name": "/lib/"}]}, "needs a file name"),
        ({"modules": [{"candidate_ids": ["not hex"]}]}, "not hex"),
        ({"modules": [{"candidate_ids": ["ab"] * 513}]}, "limit of 512"),
        ({"code": [{"data": bytes((1 << 20) + 1)}]}, "bytes of code than the limit"),
        ({"stacks": [{"frames": [{}] * 250_001}]}, "limit of 250000"),
        ({"stacks": [{"frames": [{"role": 9}]}]}, "unknown role"),
        (
            {"kind": "ABSOLUTE_ADDRESS", "stacks": [{"frames": frames(list(range(1025)))}]},
            "limit of 1024",
        ),
    ],
)
def test_refuses_a_request_that_cannot_work(shelf, fields, words):
    with pytest.raises(grpc.RpcError) as failure:
        shelf.ask(**fields)
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert words in failure.value.details()
