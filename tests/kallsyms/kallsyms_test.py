"""Listings of a kernel's symbols: nm's of a small kernel, and this machine's own."""

import json
import secrets
from pathlib import Path

import pytest

from tests.elf.programs import GCC, name_only, places
from tests.support.daemon import run

HERE = Path(__file__).absolute().parent
LINKED = 0xFFFFFFFF81000000
BOOTS = {
    0xFFFFFFFF8AE00000: "ffffffffc0201000 t ext4_sync\t[ext4]\n",
    0xFFFFFFFF9C200000: "ffffffffc0400000 t bpf_prog_6deef7357e7b4530\t[bpf]\n"
    "ffffffffc0481000 t ftrace_trampoline\t[__builtin__ftrace]\n",
}
FUNCTIONS = ["update_clock", "arch_idle", "schedule", "start_kernel"]


def link(shop, base):
    flags = "-nostdlib -static -fno-pic -no-pie -mcmodel=kernel -fno-asynchronous-unwind-tables"
    script = f"-Wl,--defsym=BASE={base:#x},-T,{HERE / 'kernel.ld'}"
    return shop.build(f"{GCC} {flags} {script}", HERE / "kernel.c")


def listing(shop, base=LINKED):
    return run("nm", "-n", link(shop, base).path).stdout + BOOTS.get(base, "")


def upload(shop, build_id, text, encoding="utf-8", check=True):
    file = shop.folder / f"kallsyms-{secrets.token_hex(4)}"
    file.write_bytes(text.encode(encoding))
    done = shop.daemon.telesym("upload", "--id", build_id, file, check=check)
    assert (done.returncode == 0) == check
    return done.stderr


def stored_files(shop, build_id):
    return json.loads(shop.daemon.telesym("show", build_id, "--json").stdout)["files"]


def at(shop, build_id, stext, offsets):
    addresses = [stext + offset for offset in offsets]
    flags = ["--kernel-stext", f"{stext:#x}"]
    return shop.daemon.symbolize(build_id, addresses, *flags, kind="absolute-address")


def test_every_boot_gives_one_file_and_the_same_answers(shop):
    kernel = link(shop, LINKED)
    for base in BOOTS:
        assert "warning" not in upload(shop, kernel.id, listing(shop, base))
    assert len(stored_files(shop, kernel.id)) == 1
    for base in [*BOOTS, LINKED]:
        for name in FUNCTIONS:
            symbol = kernel.symbols[name]
            offsets = range(symbol.start - LINKED, symbol.start - LINKED + symbol.size)
            for answer in at(shop, kernel.id, base, offsets):
                assert places(answer) == name_only(name)
                assert answer["frames"][0]["nearest"]


def test_nothing_outside_the_text_has_a_name(shop):
    kernel = link(shop, LINKED)
    base = next(iter(BOOTS))
    text = listing(shop, base)
    upload(shop, kernel.id, text)
    addresses = {line.split()[2]: int(line.split()[0], 16) for line in text.splitlines()}
    names = ["_etext", "_einittext", "parameter", "jiffies", "ext4_sync"]
    offsets = [-1, addresses["_sinittext"] - base - 1, *(addresses[name] - base for name in names)]
    assert {answer["status"] for answer in at(shop, kernel.id, base, offsets)} == {"OUT_OF_RANGE"}


def test_the_order_the_encoding_and_prompts_do_not_matter(shop):
    build_id = secrets.token_hex(20)
    text = listing(shop)
    upload(shop, build_id, text)
    upload(shop, build_id, "".join(sorted(text.splitlines(True), key=lambda line: line[19:])))
    upload(shop, build_id, f"# cat /proc/kallsyms\n{text}\n# ".replace("\n", "\r\n"), "utf-16")
    assert len(stored_files(shop, build_id)) == 1


def test_data_among_the_code_ends_the_function_before_it(shop):
    build_id = secrets.token_hex(20)
    symbols = ["T _stext", "t before", "t $x", "r table", "r more", "T after", "D _etext"]
    upload(shop, build_id, "".join(f"{0xC0008000 + 16 * i:x} {s}\n" for i, s in enumerate(symbols)))
    answers = at(shop, build_id, 0xC0008000, range(16, 112, 16))
    names = [[frame["function"] for frame in answer["frames"]] for answer in answers]
    assert names == [["before"], ["before"], [], [], ["after"], []]


def test_beside_a_vmlinux_the_listing_takes_its_addresses(shop):
    kernel = link(shop, LINKED)
    shop.upload(kernel.copy("vmlinux", "--strip-debug", "--strip-symbol=start_kernel"))
    base = next(iter(BOOTS))
    upload(shop, kernel.id, listing(shop, base))
    for name, nearest in (("schedule", False), ("start_kernel", True)):
        address = kernel.symbols[name].start
        for answer in (shop.at(kernel, address), *at(shop, kernel.id, base, [address - LINKED])):
            assert places(answer) == name_only(name)
            assert answer["frames"][0].get("nearest", False) == nearest


def without(name):
    return lambda lines: [line for line in lines if not line.endswith(f" {name}\n")]


SPOILERS = {
    "kptr_restrict": lambda lines: ["0" * 16 + line[16:] for line in lines],
    "lacks _stext": without("_stext"),
    "lacks _etext": without("_etext"),
    "lacks _einittext": without("_einittext"),
    "line 5 ": lambda lines: [*lines[:4], lines[4][3:], *lines[5:]],
    "two addresses": lambda lines: lines + [line.replace("ffff81", "ffff91") for line in lines],
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_listing_is_refused_with_the_cause(shop, cause):
    text = "".join(SPOILERS[cause](listing(shop).splitlines(True)))
    assert cause in upload(shop, secrets.token_hex(20), text, check=False)


def test_a_listing_needs_an_id(shop):
    file = shop.folder / "System.map"
    file.write_text(listing(shop))
    assert "--id" in shop.daemon.telesym("upload", file, check=False).stderr


def test_a_program_s_nm_output_is_not_taken_for_a_listing(shop):
    program = shop.build(GCC, "chain.c")
    (shop.folder / "by-name.txt").write_text(run("nm", program.path).stdout)
    (shop.folder / "by-address.txt").write_text(run("nm", "-n", program.path).stdout)
    assert ".txt" not in shop.daemon.telesym("upload", shop.folder).stderr


def test_a_truncated_listing_is_refused_unless_it_ends_with_a_whole_text(shop):
    build_id = secrets.token_hex(20)
    symbols = ["_stext", "idle", "_etext", "_sinittext", "boot", "_einittext"]
    text = "".join(f"{0xC0008000 + 16 * i:x} T {name}\n" for i, name in enumerate(symbols))
    files = [shop.folder / f"cut-{size}" for size in range(len(text))]
    for size, file in enumerate(files):
        file.write_text(text[:size])
    done = shop.daemon.telesym("upload", "--id", build_id, *files, check=False)
    assert "lacks _etext" in done.stderr
    # One has the init code, and one does not.
    assert len(stored_files(shop, build_id)) == 2
    answers = at(shop, build_id, 0xC0008000, [16, 32, 64, 80])
    assert list(map(places, answers)) == [name_only("idle"), [], name_only("boot"), []]


def test_this_machine_s_listing(shop):
    file = Path("/proc/kallsyms")
    text = file.read_text() if file.exists() else ""
    names = {}
    for address, kind, name, *module in map(str.split, text.splitlines()):
        if not module and (kind in "TtWw" or name == "_etext") and not name.startswith(("$", ".L")):
            names.setdefault(int(address, 16), set()).add(name)
    if len(names) < 2:
        pytest.skip("/proc/kallsyms is absent, or hides its addresses")
    stext, etext = (next(a for a in names if name in names[a]) for name in ("_stext", "_etext"))
    build_id = secrets.token_hex(20)
    upload(shop, build_id, text)
    addresses = [address for address in names if stext <= address < etext]
    answers = at(shop, build_id, stext, [address - stext for address in addresses])
    for address, answer in zip(addresses, answers, strict=True):
        assert answer["frames"][0]["linkage_name"] in names[address]
