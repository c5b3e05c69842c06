"""Mappings with a file name and no build ID."""

import json
import secrets

import pytest

from tests.elf.programs import GCC
from tests.profile.profiles import BASE, Builder, frames, parse
from tests.support.api import Api, as_dict

DEPTH = 12


def release(shop, name, padding):
    """A library in which f0 is called by f1, and so on. `padding` moves all its calls."""
    lines = ["volatile int sink; static __attribute__((noipa)) void f0(void) { ++sink; }"]
    for n in range(1, DEPTH + 1):
        work = "sink += 3; " * (padding + n % 3)
        head = f"{'static' if n < DEPTH else ''} __attribute__((noipa)) void f{n}(void)"
        lines.append(f"{head} {{ {work} f{n - 1}(); ++sink; }}")
    (shop.folder / "calls.c").write_text("\n".join(lines))
    program = shop.build(f"{GCC} -shared -fPIC", shop.folder / "calls.c")
    return program, program.copy(name)


def sampled(program, name, step=1):
    """Two processes, each of which shows half of the calls."""
    offsets = [program.offset(program.call(f"f{n}").return_address) - step for n in range(DEPTH)]
    builder = Builder()
    for start, leaf in ((BASE, 0), (2 * BASE, 6)):
        part = [program.offset(program.symbols[f"f{leaf}"].start), *offsets[leaf : leaf + 6]]
        mapping = builder.mapping(f"/usr/lib/{name}", memory_start=start)
        builder.sample([builder.location(mapping, start + offset) for offset in part])
    return builder


@pytest.fixture
def name():
    return f"lib{secrets.token_hex(4)}.so"


@pytest.fixture
def running(shop, name):
    """The second of three stored releases."""
    programs = []
    for padding in range(1, 4):
        program, file = release(shop, name, padding)
        shop.upload(file)
        programs.append(program)
    return programs[1]


EXPECTED = [(f"f{n} [inferred]", n + 1) for n in [*range(7), *range(6, DEPTH + 1)]]


def names_and_lines(data):
    return [(name, line) for found in frames(parse(data)).values() for name, _, line in found]


@pytest.mark.parametrize("step", [0, 1])
def test_the_samples_choose_the_build(shop, name, running, step):
    call = Api(shop.daemon).method("SymbolizeProfile")
    response = call({"profile": sampled(running, name, step).data()})
    assert names_and_lines(response.profile) == EXPECTED
    assert [(m.inferred, m.result.id) for m in response.mappings] == [(True, running.id)] * 2


def test_instructions_that_the_kernel_interrupted_are_not_calls(shop, name, running):
    builder = sampled(running, name)
    kernel = builder.location(0, 0xFFFFFFFF81000000)
    for n in range(1, DEPTH):
        start = running.offset(running.symbols[f"f{n}"].start)
        builder.sample([kernel, builder.location(1, BASE + start)])
    response = Api(shop.daemon).method("SymbolizeProfile")({"profile": builder.data()})
    interrupted = [(f"f{n} [inferred]", n + 1) for n in range(1, DEPTH)]
    assert names_and_lines(response.profile) == EXPECTED + interrupted


@pytest.mark.parametrize("padding", [0, 33 << 20], ids=["whole", "in parts"])
def test_the_innermost_frame_of_an_allocation_is_a_call(shop, name, running, padding):
    builder = Builder("alloc_space/bytes")
    builder.profile.comment.append(builder.string(bytes(padding)))
    mapping = builder.mapping(name)
    for n in range(DEPTH):
        offset = running.offset(running.call(f"f{n}").return_address - 1)
        builder.sample([builder.location(mapping, BASE + offset)])
    source = builder.save(shop.folder / "in")
    shop.daemon.telesym("profile", source, "-o", source)
    assert names_and_lines(source.read_bytes()) == sorted(set(EXPECTED[1:]), key=EXPECTED.index)


def test_builds_that_tie_give_only_the_frames_that_they_agree_on(shop, name):
    program, file = release(shop, name, 1)
    shop.upload(file)
    source = shop.folder / "calls.c"
    lines = source.read_text().splitlines()
    source.write_text("\n".join([*lines[:-1], "", lines[-1]]))
    shop.upload(shop.build(f"{GCC} -shared -fPIC", source).copy(name))
    profile = sampled(program, name).data()
    response = Api(shop.daemon).method("SymbolizeProfile")({"profile": profile})
    assert names_and_lines(response.profile) == EXPECTED[:-1]
    mapping = as_dict(response)["mappings"][1]
    assert (mapping["inferred"], mapping["result"]["status"]) == (True, "MODULE_STATUS_AMBIGUOUS")


def test_a_build_that_is_not_stored_gets_no_frames(shop, name, running):
    other, _ = release(shop, name, 7)
    response = Api(shop.daemon).method("SymbolizeProfile")({"profile": sampled(other, name).data()})
    assert names_and_lines(response.profile) == []
    mapping = as_dict(response)["mappings"][0]
    assert (mapping["inferred"], mapping["result"]["status"]) == (False, "MODULE_STATUS_NOT_FOUND")


def test_the_commands_mark_the_frames_or_leave_them_out(shop, name, running):
    source, out = sampled(running, name).save(shop.folder / "in"), shop.folder / "out"
    summary = shop.daemon.telesym("profile", source, "-o", out).stderr
    assert f"{name}: 14 inferred" in summary and running.id in summary
    assert f"f0 [inferred]  in {name}" in shop.daemon.telesym("report", out).stdout
    first = json.loads(shop.daemon.telesym("report", "--json", source).stdout)["functions"][0]
    assert first["inferred"] and first["function"] in ("f0", "f6")
    shop.daemon.telesym("profile", "--no-infer", source, "-o", out)
    assert names_and_lines(out.read_bytes()) == []
    assert "inferred" not in shop.daemon.telesym("report", "--no-infer", source).stdout


def test_a_profile_that_is_sent_in_parts_keeps_its_evidence(shop, name, running):
    builder = sampled(running, name)
    builder.profile.comment.append(builder.string(bytes(33 << 20)))
    source = builder.save(shop.folder / "in")
    shop.daemon.telesym("profile", source, "-o", source)
    assert names_and_lines(source.read_bytes()) == EXPECTED
