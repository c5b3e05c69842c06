"""Requests and files at their limits and just past them. A refusal is cheap, and says why."""

import gzip
import re
import struct

import pytest

from tests.cli.subject import AT_LEAF, LEAF, Program, frames
from tests.http.web import crash_report, with_id
from tests.limits.capped import MIB, Unfinished, cpu_seconds
from tests.profile.profiles import BASE, Builder
from tests.support.api import Api, grpc, module, upload_messages
from tests.support.daemon import run

INVALID, EXHAUSTED = "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"


def profile_of_mappings(count):
    builder = Builder()
    for number in range(count):
        builder.location(builder.mapping("/bin/a", "ab", memory_start=BASE + number), BASE + count)
    return {"profile": builder.data()}


def inflating_profile(size):
    # A string table of an empty string and one more, whose length takes four bytes.
    length = size - 7
    varint = bytes(length >> shift & 0x7F | (shift < 21) << 7 for shift in (0, 7, 14, 21))
    return {"profile": gzip.compress(b"\x32\0\x32" + varint + bytes(length), compresslevel=1)}


# The method, a request of a given size, the limit, and the refusal.
REQUESTS = {
    "modules": ("Symbolize", lambda n: {"modules": [module("ab")] * n}, 10_000, INVALID, "10000"),
    "addresses": (
        "SymbolizeColumns",
        lambda n: {"modules": [module("ab", *[1] * n)]},
        1_000_000,
        INVALID,
        "1000000",
    ),
    "missing": ("FindMissing", lambda n: {"ids": ["ab"] * n}, 10_000, INVALID, "limit of 10000"),
    "report": ("SymbolizeCrash", lambda n: {"report": b"a" * n}, 16 * MIB, EXHAUSTED, "16 MiB"),
    "lines": ("SymbolizeCrash", lambda n: {"report": b"\n" * n}, 500_000, EXHAUSTED, "500000"),
    "frames": (
        "SymbolizeCrash",
        lambda n: {"report": b"\tat a.b(c)\n" * n},
        100_000,
        EXHAUSTED,
        "limit of 100000",
    ),
    "with": (
        "SymbolizeCrash",
        lambda n: {"report": b"a\n", "options": {"with_ids": ["ab"] * n}},
        64,
        INVALID,
        "limit of 64",
    ),
    "mappings": ("SymbolizeProfile", profile_of_mappings, 10_000, EXHAUSTED, "10000 mappings"),
    "profile": ("SymbolizeProfile", inflating_profile, 64 * MIB, EXHAUSTED, "limit of 64 MiB"),
    "candidates": (
        "IdentifyModule",
        lambda n: {
            "modules": [{"candidate_ids": ["ab"] * n}],
            "address_kind": "ADDRESS_KIND_VIRTUAL_ADDRESS",
            "stacks": [{"frames": [{"address": 1, "role": "FRAME_ROLE_EXACT"}]}],
        },
        512,
        INVALID,
        "limit of 512",
    ),
}


@pytest.fixture
def api(daemon):
    return Api(daemon)


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_at_a_limit_passes_and_one_more_does_not(daemon, api, fails, name):
    method, request, limit, code, words = REQUESTS[name]
    too_large = request(limit + 1)
    with daemon.within(3, 200), fails(code, words):
        api.method(method)(too_large)
    with daemon.within(10, 500):
        api.method(method)(request(limit))


def test_a_message_past_64_mib(daemon, api, fails):
    with daemon.within(mib=150), fails(EXHAUSTED, str(64 * MIB)):
        api.method("SymbolizeCrash")({"report": bytes(64 * MIB - 4)})
    with daemon.within(mib=10):
        reply = daemon.send("POST", "/v1/Symbolize", Content_Length=str(64 * MIB + 1))
    assert reply.status == 413 and f"limit of {64 * MIB}" in reply.json["message"]


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"\x0a\0" * 16_000_000,  # Empty modules.
        b"\x0a\x80\x80\x80\x08" + b"\x2a\0" * (8 * MIB),  # One module's empty segments.
        b"\x7b" + b"\x7a\0" * 16_000_000 + b"\x7c",  # A group of unknown fields.
    ],
    ids=["modules", "segments", "unknown"],
)
def test_tiny_fields_are_counted_before_they_are_parsed(daemon, api, fails, request_bytes):
    with daemon.within(mib=100), fails(EXHAUSTED, "limit of 2000000"):
        api.channel.unary_unary("/telesym.v1.SymbolizerService/Symbolize")(request_bytes)


def test_tiny_values_in_json_are_counted_before_they_are_parsed(daemon):
    with daemon.within(mib=64):
        reply = daemon.send("POST", "/v1/Symbolize", '{"modules":[' + "{}," * 3_000_000 + "{}]}")
    assert reply.json["code"] == EXHAUSTED and "limit of 2000000" in reply.json["message"]


def test_a_compressed_message_is_not_inflated(daemon, api, fails):
    with daemon.within(mib=20), fails("UNIMPLEMENTED", "gzip"):
        api.method("SymbolizeCrash")(
            {"report": bytes(100 * MIB)}, compression=grpc.Compression.Gzip
        )


def test_a_reply_past_64_mib(daemon, api, fails, tmp_path):
    name = "n" * 60_000
    program = assemble(tmp_path, name)
    api.upload(program.path)
    address = program.symbol("first")[0] + 1
    assert len(api.method("Symbolize")({"modules": [module(program.id, *[address] * 500)]}).modules)
    for count in 600, 1_000_000:
        with daemon.within(mib=200), fails(EXHAUSTED, "limit of 64 MiB"):
            api.call("Symbolize", modules=[module(program.id, *[address] * count)])


def test_segments_of_a_module(api, app):
    assert api.status(app.id, segments=[{"file_size": 1}] * 256) == "OK"
    refused = api.look_up(app.id, segments=[{"file_size": 1}] * 257)["result"]
    assert refused["status"].endswith("UNSUPPORTED_INPUT") and "limit of 256" in refused["message"]


def test_an_uploads_size_and_name(start, app, fails):
    data = app.path.read_bytes()
    daemon = start("--max-upload-size", str(len(data)))
    api = Api(daemon)
    # The header is enough.
    header = next(upload_messages(data + b"\0"))
    with fails(EXHAUSTED, f"limit of {len(data)}"), Unfinished(api, "Upload", header) as upload:
        next(upload.call)
    with fails(INVALID, "1024 bytes"):
        api.send(upload_messages(data, "n" * 1025))
    assert api.send(upload_messages(data, "n" * 1024))["builds"][0]["id"] == app.id


def test_files_of_a_build(api, app, fails):
    data = with_id(app, "64" * 20)
    for number in range(64):
        api.send(upload_messages(data + bytes(number), no_wait=True))
    with fails(EXHAUSTED, "limit of 64 files"):
        api.send(upload_messages(data + bytes(64)))


def assemble(folder, *names):
    """A library with a function of one byte for each name, after one called `first`."""
    text = "".join(f".type {n},@function\n{n}: ret\n.size {n},1\n" for n in ("first", *names))
    flags = ["-shared", "-nostdlib", "-Wl,--build-id", "-xassembler", "-"]
    run("gcc", *flags, "-o", folder / "names.so", input=text)
    return Program(folder / "names.so")


def names_given(daemon, folder, *names):
    program = assemble(folder, *names)
    with daemon.within():
        daemon.upload(program.path)
    start = program.symbol("first")[0] + 1
    answers = daemon.symbolize(program.id, range(start, start + len(names)))
    return [answer["frames"][0]["function"] for answer in answers]


def test_a_name_past_64_kib_is_cut(daemon, tmp_path):
    given = names_given(daemon, tmp_path, "a" * 65_536, "b" * 65_537)
    assert given == ["a" * 65_536, "b" * 65_536]


def test_symbols_that_share_one_long_name(daemon, tmp_path):
    count = 50_000
    path = assemble(tmp_path, "x" * 60_000, *(f"f{n}" for n in range(count))).path
    sections = run("readelf", "-SW", path).stdout
    table, names = (
        int(re.search(rf"\.{name} +\w+ +\w+ (\w+)", sections)[1], 16)
        for name in ("symtab", "strtab")
    )
    data = bytearray(path.read_bytes())
    long_name = struct.pack("<I", data.index(b"x" * 60_000, names) - names)
    for entry in range(table + 24, table + 24 * count, 24):
        data[entry : entry + 4] = long_name
    path.write_bytes(data)
    with daemon.within():
        done = daemon.telesym("upload", path)
    assert "the names in .symtab pass the limit" in done.stdout + done.stderr


def test_a_mangled_name_past_16_kib_stays_mangled(daemon, tmp_path):
    within, past = (f"_Z{size - 8}{'f' * (size - 8)}v" for size in (16_384, 16_385))
    assert names_given(daemon, tmp_path, within, past) == ["f" * 16_376 + "()", past]


def test_a_name_that_demangles_past_64_kib_stays_mangled(daemon, tmp_path):
    def doubling(levels):
        """Each parameter is a template of two of the one before."""
        digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        return "_Z1f1AI1BS0_E" + "".join(f"S_IS{d}_S{d}_E" for d in digits[1 : levels + 1])

    within = run("c++filt", doubling(11)).stdout.strip()
    assert len(within) < 65_536 < len(run("c++filt", doubling(12)).stdout)
    # The last would take hundreds of gigabytes.
    names = [doubling(levels) for levels in (11, 12, 35)]
    assert names_given(daemon, tmp_path, *names) == [within, *names[1:]]


@pytest.mark.parametrize("depth", [512, 513])
def test_inlining_past_512_frames_gives_only_the_symbol(daemon, tmp_path, depth):
    inline = "static inline __attribute__((always_inline)) void"
    lines = [f'{inline} f1(void) {{ __asm__ volatile("mark: nop"); }}']
    lines += [f"{inline} f{n}(void) {{ f{n - 1}(); }}" for n in range(2, depth)]
    lines += [f"void f{depth}(void) {{ f{depth - 1}(); }}"]
    (tmp_path / "deep.c").write_text("\n".join(lines))
    flags = ["-g", "-shared", "-nostdlib", "-Wl,--build-id"]
    run("clang-19", *flags, "deep.c", "-o", "deep.so", cwd=tmp_path)
    program = Program(tmp_path / "deep.so")
    with daemon.within():
        uploaded = daemon.telesym("upload", program.path)
    mark = int(run("nm", program.path).stdout.split(" t mark")[0][-16:], 16)
    [answer] = daemon.symbolize(program.id, [mark])
    given = [(frame["function"], frame.get("line", 0)) for frame in answer["frames"]]
    if depth == 512:
        assert given == [(f"f{n}", n) for n in range(1, 513)]
    else:
        assert given == [("f513", 0)] and "inlined more than 512 deep" in uploaded.stderr


@pytest.mark.parametrize("threads", [False, True])
def test_a_crash_that_comes_a_line_at_a_time_takes_linear_time(daemon, api, app, threads):
    *heading, line = crash_report(app).splitlines(keepends=True)

    def lines(first, count):
        if threads:
            return [
                "--- --- --- --- --- --- --- --- --- --- --- --- --- --- --- ---\n" + line
            ] * count
        return [line.replace("#00", f"#{number:02}") for number in range(first, first + count)]

    def cost(stream, texts):
        before = cpu_seconds(daemon.pid)
        for text in texts:
            assert AT_LEAF[0][0] in stream.ask({"text": text}).report.text
        return cpu_seconds(daemon.pid) - before

    with Unfinished(api, "SymbolizeLog") as stream:
        stream.ask({"text": "".join(heading + lines(0, 100))})
        early = cost(stream, lines(100, 200))
        stream.ask({"text": "".join(lines(300, 9000))})
        assert cost(stream, lines(9300, 200)) < 3 * early + 0.2
        [crash] = stream.ask({"last": True}).report.crashes
    assert sum(len(thread.frames) for thread in crash.threads) == 9500


def test_a_missing_build_counts_each_frame_of_a_log_once(start, app):
    daemon = start()
    *heading, line = crash_report(app).splitlines(keepends=True)
    with Unfinished(Api(daemon), "SymbolizeLog") as stream:
        for text in heading + [line.replace("#00", f"#{number:02}") for number in range(10)]:
            stream.ask({"text": text})
    assert daemon.telesym("missing").stdout.splitlines()[1].split()[:2] == ["10", app.id]


def test_it_still_answers(daemon, app):
    assert frames(daemon.symbolize(app.id, [app.symbol(LEAF)[0]])[0]) == AT_LEAF
