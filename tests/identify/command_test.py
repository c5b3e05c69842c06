"""`telesym identify`."""

import json
import subprocess

import pytest

from tests.identify.libraries import STEPS, stack_of, start_of
from tests.support.daemon import TELESYM


def identify(shelf, *args, name=None, **options):
    return shelf.shop.daemon.telesym("identify", "--name", name or shelf.name, *args, **options)


def offsets_of(build):
    return [hex(build.offset(address)) for address in stack_of(build)]


def test_prints_the_winner_the_votes_and_the_frames(shelf):
    build, other = shelf.store(), shelf.store("-DEDIT=2")
    offsets = offsets_of(build)
    done = identify(shelf, *offsets)
    lines = [line.split() for line in done.stdout.splitlines()]
    assert lines[0] == [shelf.name, "OK", build.id]
    assert lines[3] == [build.id, "x86_64", "17", "0", "yes"]
    assert (lines[4][0], lines[4][-1]) == (other.id, "no")
    assert [line[:2] for line in lines[-9:]] == [list(p) for p in zip(offsets, STEPS, strict=True)]

    reply = json.loads(identify(shelf, "--json", *offsets).stdout)
    assert (reply["status"], reply["id"]) == ("OK", build.id)
    first, second = reply["candidates"]
    assert (first["id"], first["supporting"], first["contradicting"]) == (build.id, 17, 0)
    assert second["contradicting"] > second["supporting"]
    assert [a["address"] for a in reply["addresses"]] == offsets


def test_a_printed_symbol_or_code_settles_a_tie(shelf):
    build = shelf.store("-DNUMBER=3")
    shelf.store("-DNUMBER=7 -DRENAME")
    offsets, start = offsets_of(build), build.offset(start_of(build, "step0"))
    symbol = f"{offsets[3]}=step4+{stack_of(build)[3] - start_of(build, 'step4')}"
    code = f"{start:x}={build.path.read_bytes()[start:][:256].hex()}"
    assert json.loads(identify(shelf, "--json", *offsets).stdout)["status"] == "AMBIGUOUS"
    for flags in (["--symbol", symbol], ["--code", code]):
        assert json.loads(identify(shelf, "--json", *flags, *offsets).stdout)["id"] == build.id
    for flag, value, cause in [
        ("--symbol", "10=step4", "NAME+N"),
        ("--symbol", "10=step4+8", "0x10 is not among"),
        ("--code", "10=abc", "two digits"),
    ]:
        assert cause in identify(shelf, flag, value, *offsets, check=False).stderr


def test_the_addresses_may_be_in_any_order(shelf):
    build = shelf.store()
    offsets = offsets_of(build)
    assert (
        json.loads(identify(shelf, "--json", *offsets[::2], *offsets[1::2]).stdout)["id"]
        == build.id
    )


def test_no_winner_is_still_an_answer(shelf):
    assert json.loads(identify(shelf, "--json", "0x10").stdout)["status"] == "NOT_FOUND"
    done = identify(shelf, offsets_of(shelf.store())[0])
    assert done.stdout.startswith(f"{shelf.name}  AMBIGUOUS\n")
    assert "would settle it" in done.stderr


def test_takes_a_tombstones_addresses(shelf):
    build = shelf.store(target="arm64")
    addresses = [start_of(build, "step0") + 8] + [address - 4 for address in stack_of(build)]
    flags = [
        "--json",
        "--input",
        "virtual-address",
        "--arch",
        "AArch64",
        "--stack",
        "--stepped-back",
    ]
    reply = json.loads(identify(shelf, *flags, *map(hex, addresses)).stdout)
    assert [int(a["virtual_address"], 16) for a in reply["addresses"]] == addresses


def test_absolute_addresses_may_lie_in_several_modules(shelf):
    first, second = shelf.store(), shelf.build("-DEDIT=1")
    shelf.put(second.path, f"2{shelf.name}")
    places = {first: 0x7F0000001000, second: 0x7F0000555000}
    addresses = [hex(at + a) for build, at in places.items() for a in stack_of(build)]
    flags = ["--json", "--input", "absolute-address"]
    done = identify(shelf, *flags, *addresses, name=f"{shelf.name},2{shelf.name}")
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    found = [(reply["id"], reply["load_address"]) for reply in replies]
    assert found == [(build.id, hex(at)) for build, at in places.items()]


def test_reads_standard_input_as_people_save_it(shelf):
    build = shelf.store()
    text = "\n".join(offsets_of(build)) + "\n"
    command = [TELESYM, "identify", "--json", "--name", shelf.name]
    for data in (
        text.encode(),
        text.replace("\n", "\r\n\r\n").upper().encode("utf-8-sig"),
        text.encode("utf-16"),
    ):
        environment = shelf.shop.daemon.environment
        done = subprocess.run(command, input=data, env=environment, capture_output=True, check=True)
        assert json.loads(done.stdout)["id"] == build.id
    done = identify(shelf, input="Stack trace\n" + text, check=False)
    assert (done.returncode, "line 1" in done.stderr) == (1, True)


def test_a_name_stays_text(shelf):
    done = identify(shelf, "0x10", name="\x1b[2Jlib\udcff.so")
    assert "\x1b" not in done.stdout + done.stderr
    assert "NOT_FOUND" in done.stdout


@pytest.mark.parametrize(
    ("args", "words"),
    [(["--input", "line"], "--input"), (["--arch", "vax"], "--arch"), (["zz"], "zz")],
)
def test_a_mistake_is_a_usage_error(shelf, args, words):
    done = identify(shelf, *args, "0x10", check=False)
    assert (done.returncode, words in done.stderr) == (2, True)
