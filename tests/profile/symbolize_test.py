"""SymbolizeProfile and `telesym profile`."""

import gzip
import re
import secrets
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.apk.apks import build_apk
from tests.elf.programs import CLANG, GCC, INNER, OUTER, name_only, place
from tests.oracle import llvm
from tests.profile.profiles import BASE, Builder, flags, frames, go, parse, pprof
from tests.support.api import Api, as_dict, grpc
from tests.support.daemon import TELESYM, Daemon, run

HERE = Path(__file__).absolute().parent
ALL_FLAGS = {"functions", "filenames", "line_numbers", "inline_frames"}
STEXT = 0xFFFFFFFF81001000
SLIDE = 0x1C000000


def ask(daemon, data, **fields):
    """The profile, and the rest of the reply."""
    response = Api(daemon).method("SymbolizeProfile")({"profile": data} | fields)
    return parse(response.profile), as_dict(response)


def refusal(daemon, data):
    with pytest.raises(grpc.RpcError) as caught:
        ask(daemon, data)
    return caught.value.code().name, caught.value.details()


def in_call(program, callee):
    """The file offset that a profiler records for the caller of `callee`."""
    return program.offset(program.call(callee).return_address - 1)


def profile_of(program, *callees):
    builder = Builder()
    mapping = builder.mapping("/opt/app/chain", program.id)
    for callee in callees:
        builder.sample([builder.location(mapping, BASE + in_call(program, callee))])
    return builder


def one_location(daemon, filename, build_id, address, **mapping):
    builder = Builder()
    builder.location(builder.mapping(filename, build_id, **mapping), address)
    profile, reply = ask(daemon, builder.data())
    return frames(profile)[1], reply["mappings"][0]["result"]


@pytest.mark.parametrize(
    "pack",
    [bytes, gzip.compress, lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])],
    ids=["plain", "gzipped", "two gzip members"],
)
def test_locations_get_their_inlined_frames(daemon, chain, pack):
    profile, reply = ask(daemon, pack(profile_of(chain, "probe_inner", "probe_outer").data()))
    assert frames(profile) == {1: INNER, 2: OUTER}
    assert [line.column for line in profile.location[0].line] == [3, 3, 3]
    assert profile.function[profile.location[1].line[0].function_id - 1].start_line == (
        OUTER[0][2] - 1
    )
    assert len(profile.function) == 3
    assert flags(profile.mapping[0]) == ALL_FLAGS
    assert reply["locations"] == {"kept": 0, "symbolized": 2, "unresolved": 0}
    assert reply["mappings"][0]["result"]["id"] == chain.id
    assert not reply["ask_again"]


def test_googles_pprof_shows_the_frames_and_lines(shop, chain):
    source = profile_of(chain, "probe_inner").save(shop.folder / "in.pb.gz")
    done = shop.daemon.telesym("profile", source, "-o", shop.folder / "out.pb.gz")
    assert (done.stdout, done.stderr) == ("", "1 location symbolized, 0 kept, 0 unresolved\n")
    traces = pprof(shop.folder / "out.pb.gz", "-traces", "-lines")
    shown = re.findall(r"(\w+) (/\S+):(\d+)( \(inline\))?", traces)
    assert [(name, file, int(line)) for name, file, line, _ in shown] == INNER
    assert [bool(inline) for *_, inline in shown] == [True, True, False]


def test_all_else_is_intact_unknown_fields_too(daemon, chain):
    builder = profile_of(chain, "probe_inner")
    builder.sample([builder.named(b"already \xff named", mapping=1), 1], 7, pid=3, thread="io")
    before = builder.profile
    before.function[0].id = before.location[1].line[0].function_id = 2
    before.comment.append(builder.string("a comment"))
    before.time_nanos, before.period = 1234, 10
    unknown = b"\xa2\x06\x03new"
    for message in (before, before.sample[1], *before.mapping, *before.location, *before.function):
        message.MergeFromString(unknown)
    after, reply = ask(daemon, builder.data())
    assert reply["locations"] == {"kept": 1, "symbolized": 1, "unresolved": 0}
    assert sorted(function.id for function in after.function) == [1, 2, 3, 4]
    assert ask(daemon, after.SerializeToString())[0] == after
    del (
        after.function[1:],
        after.string_table[len(before.string_table) :],
        after.location[0].line[:],
    )
    for flag in ALL_FLAGS:
        after.mapping[0].ClearField(f"has_{flag}")
    assert after.SerializeToString() == builder.data()


def test_names_are_for_people_unless_asked_otherwise(shop):
    (shop.folder / "a.cc").write_text("namespace n { int f(int x) { return x; } } int main() {}")
    program = shop.serve("g++", shop.folder / "a.cc")
    builder = Builder()
    offset = program.offset(program.symbols["_ZN1n1fEi"].start)
    builder.location(builder.mapping("a", program.id), BASE + offset)
    for only, name in ((False, b"n::f(int)"), (True, b"_ZN1n1fEi")):
        profile, _ = ask(shop.daemon, builder.data(), options={"linkage_names_only": only})
        (function,) = profile.function
        assert profile.string_table[function.name] == name
        assert profile.string_table[function.system_name] == b"_ZN1n1fEi"


def test_flags_go_only_as_far_as_the_symbols_do(shop):
    program = shop.build(f"{GCC} -rdynamic", "chain.c")
    builder = profile_of(program, "probe_inner")
    builder.location(1, BASE + program.offset(program.symbols["probe_inner"].start))
    assert flags(ask(shop.daemon, builder.data())[0].mapping[0]) == set()
    shop.upload(program.copy("exports", "--strip-all"))
    profile, _ = ask(shop.daemon, builder.data())
    assert frames(profile) == {1: name_only("outer"), 2: []}
    assert flags(profile.mapping[0]) == set()
    shop.upload(program.copy("symbols", "--strip-debug"))
    profile, _ = ask(shop.daemon, profile.SerializeToString())
    assert frames(profile) == {1: name_only("outer"), 2: name_only("probe_inner")}
    assert flags(profile.mapping[0]) == {"functions"}


def test_the_summary_says_why_each_module_is_unresolved(shop, chain):
    builder = profile_of(chain, "probe_inner")
    builder.location(1, BASE + 3)
    builder.location(0, 0x1234)
    lost = secrets.token_hex(20)
    for start in (BASE, 2 * BASE):
        builder.location(builder.mapping(b"/lib/lost\x1b\xff.so", lost, memory_start=start), start)
    builder.location(builder.mapping("[anon:jit]"), BASE)
    builder.location(builder.mapping("bad.so", "redacted"), BASE)
    builder.mapping("/lib/unused.so", secrets.token_hex(20))
    source = builder.save(shop.folder / "in")
    source.chmod(0o600)
    lines = shop.daemon.telesym("profile", source, "-o", source).stderr.splitlines()
    assert source.stat().st_mode & 0o777 == 0o600
    assert lines[0] == "1 location symbolized, 0 kept, 6 unresolved"
    assert lines[1].startswith("  lost\\x1b\ufffd.so: 2 unresolved: NOT_FOUND: ")
    assert (
        lines[2] == "  [anon:jit]: 1 unresolved: UNSUPPORTED_INPUT: the profile gives no build ID"
    )
    assert lines[3].startswith("  bad.so: 1 unresolved: UNSUPPORTED_INPUT: ")
    assert lines[4] == f"  chain: 1 unresolved: no symbol of build {chain.id} covers them"
    assert lines[5:] == ["  1 unresolved: in no mapping"]
    missing = shop.daemon.telesym("missing").stdout
    assert re.search(f"^2 +{lost}", missing, re.M) and "unused" not in missing


@pytest.mark.parametrize("limit", [0, 2**64 - 1])
def test_a_mapping_of_everything_has_linked_addresses(daemon, chain, limit):
    address = chain.call("probe_inner").address
    found, _ = one_location(daemon, "", chain.id, address, memory_start=0, memory_limit=limit)
    assert found == INNER


def test_a_mapping_has_its_own_offset_and_limit(daemon, chain):
    address = BASE + in_call(chain, "probe_inner") - 0x1000
    assert one_location(daemon, "a", chain.id.upper(), address, file_offset=0x1000)[0] == INNER
    cut = {"file_offset": 0x1000, "memory_limit": address}
    assert one_location(daemon, "a", chain.id, address, **cut)[0] == []


@pytest.fixture
def kernel(shop):
    options = "-nostdlib -static -fno-pic -no-pie -mcmodel=kernel -fno-asynchronous-unwind-tables"
    source = HERE / "kernel.c"
    return shop.build(f"{GCC} {options} -Wl,-T,{HERE / 'kernel.ld'}", source)


def in_kernel(shop, kernel, name, start, offset, limit=2**64 - 1):
    address = kernel.symbols["arch_idle"].start + SLIDE
    place = {"memory_start": start, "memory_limit": limit, "file_offset": offset}
    found, result = one_location(shop.daemon, name, kernel.id, address, **place)
    return [function for function, _, _ in found] or result["message"]


def test_a_kernel_is_placed_by_the_symbol_in_its_name(shop, kernel):
    shop.upload(kernel.path)
    stext, text = STEXT + SLIDE, STEXT + SLIDE - 0x1000
    for name, start, offset in [
        ("[kernel.kallsyms]_stext", stext, stext),
        ("[kernel.kallsyms]_stext", 0, stext),
        ("[kernel.kallsyms]_text", text, text),
        ("[kernel.kallsyms]_text", text, 0),
        ("[kernel.kallsyms]_text", text, SLIDE),
        ("[kernel.kallsyms]", stext, 0),
        ("/boot/vmlinux-6.1", stext, 0),
    ]:
        assert in_kernel(shop, kernel, name, start, offset) == ["arch_idle"], (name, start, offset)
    assert "without permission" in in_kernel(shop, kernel, "[kernel.kallsyms]_stext", 0, 0, 0)
    assert "cannot be" in in_kernel(shop, kernel, "[kernel.kallsyms]_stext", stext + 8, 0)
    assert "lacks" in in_kernel(shop, kernel, "[kernel.kallsyms]_other", text, text)


def test_a_kallsyms_listing_names_a_kernels_frames(shop, kernel):
    # As on x86, where perf uses `_text`.
    listing = run("nm", "-n", kernel.path).stdout.replace(f"{STEXT - 0x1000:x}", f"{STEXT:x}")
    shop.daemon.telesym("upload", "--id", kernel.id, "-", input=listing)
    for name in ("[kernel.kallsyms]_stext", "[kernel.kallsyms]_text"):
        assert in_kernel(shop, kernel, name, STEXT + SLIDE, STEXT + SLIDE) == ["arch_idle"]


@pytest.mark.parametrize("name", ["/lib/modules/outline.ko.xz", "[outline]"])
def test_a_kernel_modules_addresses_count_from_its_text(shop, name):
    module = shop.serve(f"{GCC} -r -nostdlib -fno-pic -mcmodel=kernel", "module.c")
    start = 0xFFFFFFFFC0400000
    found, _ = one_location(shop.daemon, name, module.id, start + 4, memory_start=start)
    assert found == [place("begin", "module.c"), place("first", "module.c")]


def test_the_vdso_is_read_from_its_start_whatever_its_offset(shop):
    maps = Path("/proc/self/maps").read_text()
    start, end = (int(x, 16) for x in re.findall(r"^(\w+)-(\w+) .*\[vdso\]$", maps, re.M)[0])
    vdso = shop.folder / "vdso"
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        vdso.write_bytes(memory.read(end - start))
    shop.upload(vdso)
    build_id = run(TELESYM, "id", vdso).stdout.strip()
    address = start + next(s.start for s in llvm.symbols(vdso) if "gettimeofday" in s.name)
    for offset in (0, start):
        place = {"memory_start": start, "memory_limit": end, "file_offset": offset}
        ((name, _, _),), _ = one_location(shop.daemon, "[vdso]", build_id, address, **place)
        assert "gettimeofday" in name


def test_an_apks_mapping_has_offsets_in_the_apk(shop):
    library = shop.build(f"{GCC} -shared -fPIC", "chain.c")
    apk = build_apk(shop.folder / "base.apk", {"lib/x86_64/libchain.so": library.path})
    shop.upload(apk.path)
    address = BASE + in_call(library, "probe_inner")
    offset = apk.offsets["lib/x86_64/libchain.so"]
    found, result = one_location(shop.daemon, "base.apk", apk.id, address, file_offset=offset)
    assert found == INNER
    assert result["members"][0]["name"] == "lib/x86_64/libchain.so"


def test_folded_functions_are_marked(shop):
    (shop.folder / "p.c").write_text('void probe_twin(void) {} void probe_cousin(void) { *""; }')
    command = f"{CLANG} -w -fuse-ld=lld -ffunction-sections -Wl,--icf=all"
    program = shop.serve(command, "twins.c", "cousin.c", shop.folder / "p.c")
    builder = Builder()
    mapping = builder.mapping("twins", program.id)
    for name in ("second_twin", "main"):
        builder.location(mapping, BASE + program.offset(program.symbols[name].start))
    profile, _ = ask(shop.daemon, builder.data())
    assert [location.is_folded for location in profile.location] == [True, False]


def test_a_go_runtime_profile_keeps_its_frames_and_gains_those_of_c(shop):
    program, source = shop.folder / "busy", shop.folder / "cpu.pb.gz"
    go(shop.folder, "build", "-o", program, HERE / "busy.go", CGO_ENABLED="1")
    run(program, source)
    before = parse(source.read_bytes())
    assert ask(shop.daemon, source.read_bytes())[0] == before
    shop.upload(program)
    after, _ = ask(shop.daemon, source.read_bytes())
    known = {number: found for number, found in frames(before).items() if found and found[0][0]}
    assert any(found[0][0] == "main.stir" for found in known.values())
    assert known.items() <= frames(after).items()
    assert after.sample == before.sample
    gained = {found[-1][0] for number, found in frames(after).items() if number not in known}
    assert "spin_in_c" in gained


def test_a_profile_that_pprof_converted_from_the_legacy_format(shop, chain):
    stack = [0x400000 + in_call(chain, "probe_inner"), chain.call("outer").return_address]
    # pprof takes a second frame that all samples share for the profiler's own.
    words = [0, 3, 0, 10000, 0, 5, 2, *stack, 1, 2, stack[0], stack[0], 0, 1, 0]
    maps = f"  0x401000-0x402000: /gone/chain (@1000) {chain.id}\n"
    legacy, converted = shop.folder / "legacy", shop.folder / "converted.pb.gz"
    legacy.write_bytes(struct.pack(f"<{len(words)}Q", *words) + maps.encode())
    pprof(legacy, "-proto", f"-output={converted}")
    profile, _ = ask(shop.daemon, converted.read_bytes())
    inner, outer = (frames(profile)[number] for number in profile.sample[0].location_id)
    assert (inner, outer[0][0]) == (INNER, "main")


def test_standard_streams(daemon, chain):
    command = [TELESYM, "profile", "-", "-o", "-"]
    data = profile_of(chain, "probe_inner").data()
    done = subprocess.run(command, input=data, capture_output=True, env=daemon.environment)
    assert frames(parse(done.stdout)) == {1: INNER}


def test_the_command_asks_again_while_the_reply_says_to(tmp_path, daemon, chain):
    path = "/telesym.v1.ProfileService/SymbolizeProfile"
    real = Api(daemon).channel.unary_unary(path)
    requests = []

    def answer(request, _):
        requests.append(request)
        only_ask_again = b"\x20\x01"
        return only_ask_again if len(requests) < 3 else real(request)

    handlers = {"SymbolizeProfile": grpc.unary_unary_rpc_method_handler(answer)}
    service = grpc.method_handlers_generic_handler(path.split("/")[1], handlers)
    slow = grpc.server(ThreadPoolExecutor(1), [service])
    address = f"127.0.0.1:{slow.add_insecure_port('127.0.0.1:0')}"
    slow.start()
    source = profile_of(chain, "probe_inner").save(tmp_path / "in")
    run(TELESYM, "profile", "--server", address, source, "-o", source)
    slow.stop(0)
    assert (len(requests), frames(parse(source.read_bytes()))) == (3, {1: INNER})


def test_a_build_that_is_loading_is_pending(tmp_path, chain):
    source = profile_of(chain, "probe_inner").save(tmp_path / "in")
    with Daemon(tmp_path / "store") as daemon:
        daemon.telesym("upload", chain.path)
    for index in [path for path in tmp_path.glob("store/*/indexes/**/*") if path.is_file()]:
        index.unlink()
    with Daemon(tmp_path / "store") as daemon:
        profile, reply = ask(daemon, source.read_bytes(), options={"max_wait": {"seconds": 0}})
        # On a loaded machine the conversion can win the race.
        assert reply["ask_again"] == (frames(profile) == {1: []})
        assert frames(ask(daemon, source.read_bytes())[0]) == {1: INNER}


def test_the_command_sends_in_parts_what_one_call_cannot_take(shop, chain):
    builder = Builder()
    builder.profile.comment.append(builder.string(bytes(65 << 20)))
    offsets = [in_call(chain, "probe_inner"), in_call(chain, "probe_outer")]
    for number in range(10_500):
        mapping = builder.mapping("chain", chain.id)
        builder.sample([builder.location(mapping, BASE + offsets[number % 2])], number)
    builder.named("kept")
    source = builder.save(shop.folder / "in")
    assert refusal(shop.daemon, source.read_bytes()) == (
        "RESOURCE_EXHAUSTED",
        "the profile is larger than the limit of 64 MiB, inflated",
    )
    done = shop.daemon.telesym("profile", source, "-o", source)
    assert done.stderr == "10500 locations symbolized, 1 kept, 0 unresolved\n"
    profile = parse(source.read_bytes())
    assert list(frames(profile).values()) == [INNER, OUTER] * 5250 + [name_only("kept")]
    assert len(profile.function) == 4
    assert all(flags(mapping) == ALL_FLAGS for mapping in profile.mapping)
    assert profile.sample == builder.profile.sample


RECORDS = {
    "samples": (b"\x12\x00", 5_000_000),
    "lines of locations": (b"\x22\x7e" + b"\x22\x00" * 63, 80_000),
    "unknown strings in mappings": (b"\x1a\x7e" + b"\x7a\x00" * 63, 80_000),
    "unknown numbers in functions": (b"\x2a\x7e" + b"\x78\x00" * 63, 80_000),
    "strings as the IDs of locations": (b"\x22\x7e" + b"\x0a\x00" * 63, 80_000),
    "numbers in groups": (b"\x7b" + b"\x08\x00" * 63 + b"\x7c", 80_000),
}


@pytest.mark.parametrize("kind", RECORDS)
def test_too_many_records_are_refused_before_they_are_parsed(daemon, kind):
    record, count = RECORDS[kind]
    code, message = refusal(daemon, gzip.compress(record * count, compresslevel=1))
    assert (code, "more records than the limit" in message) == ("RESOURCE_EXHAUSTED", True)


DAMAGE = {
    "sample 1 refers to location 9, which": lambda p: p.sample[0].location_id.append(9),
    "location 1 refers to mapping 9, which": lambda p: setattr(p.location[0], "mapping_id", 9),
    "location 1 refers to function 9, which": lambda p: p.location[0].line.add(function_id=9),
    "location 1 refers to function 0, which": lambda p: p.location[0].line.add(line=3),
    "mapping 1 refers to string 99": lambda p: setattr(p.mapping[0], "build_id", 99),
    "function 1 refers to string -1": lambda p: p.function.add(id=1, filename=-1),
    "a label of sample 1 refers to string 99": lambda p: p.sample[0].label.add(str=99),
    "a comment refers to string 99": lambda p: p.comment.append(99),
    "the header refers to string 99": lambda p: setattr(p, "drop_frames", 99),
    "two locations have the ID 1": lambda p: p.location.add(id=1),
    "a mapping has the ID 0": lambda p: p.mapping.add(),
    "sample 1 has 2 values": lambda p: p.sample[0].value.append(1),
    "the first string is not empty": lambda p: p.string_table.insert(0, b"x"),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_profile_is_refused_with_the_cause(shop, chain, cause):
    builder = profile_of(chain, "probe_inner")
    DAMAGE[cause](builder.profile)
    code, message = refusal(shop.daemon, builder.data())
    assert (code, message[: len(cause)]) == ("INVALID_ARGUMENT", cause)
    source, out = builder.save(shop.folder / "in"), shop.folder / "out"
    done = shop.daemon.telesym("profile", source, "-o", out, check=False)
    assert (done.returncode, out.exists()) == (1, False)
    assert f"{source}: {cause}" in done.stderr


def test_every_truncation_is_refused(daemon, chain):
    plain = profile_of(chain, "probe_inner").data()
    packed = gzip.compress(plain)
    for size in range(len(packed)):
        assert refusal(daemon, packed[:size])[0] == "INVALID_ARGUMENT"
    for size in range(len(plain)):
        assert refusal(daemon, plain[:size])[0] == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "the profile is empty"), (b"main;work 12\n", "this is not a pprof profile")],
)
def test_other_files_are_refused_by_name(tmp_path, daemon, content, cause):
    (tmp_path / "in").write_bytes(content)
    done = daemon.telesym("profile", tmp_path / "in", "-o", tmp_path / "out", check=False)
    assert done.returncode == 1 and f"{tmp_path}/in: {cause}" in done.stderr
