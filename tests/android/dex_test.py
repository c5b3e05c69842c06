"""DEX files, alone and in a vdex, and the OAT files that ART compiles from them."""

import struct
import subprocess
import zlib
from dataclasses import replace

import pytest

from tests.android.answers import expect_methods, refusal
from tests.android.dex import Dex, assemble, build_vdex, content_id, r8_marker, with_checksum
from tests.cli.table import show, table
from tests.oracle import llvm
from tests.support.daemon import run

# Offsets in the header.
FILE_SIZE, STRING_IDS, CLASS_DEFS = 32, 56, 96


def smali(name, *methods, source='.source "A.java"'):
    return "\n".join([f".class L{name};", ".super Ljava/lang/Object;", source, *methods])


def method(signature, *body):
    return "\n".join([f".method static {signature}", ".registers 9", *body, ".end method"])


def lined(name, *lines):
    return method(f"{name}()V", *(f".line {line}\nnop" for line in lines), "return-void")


def uleb(number):
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + uleb(high) if high else bytes([low])


def save(path, data):
    path.write_bytes(with_checksum(bytes(data)))
    return Dex(path)


def compact(dex):
    return b"cdex001\0" + dex.data[8:]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    body = method("f(IJ)V", ".line 3", "nop", ".line 90", "return-void")
    return assemble(tmp_path_factory.mktemp("small") / "s.dex", smali("A", body))


@pytest.mark.parametrize(("level", "version"), [(21, b"035"), (24, b"037"), (28, b"039")])
def test_every_instruction_answers_as_dexdump_lists_it(daemon, tmp_path, level, version):
    local = '.local v0, "xs":Ljava/util/List;, "Ljava/util/List<TT;>;"'
    classes = [
        smali(
            "a/b/C$D",
            ".field static x:I\n.field y:I",
            ".method abstract absent()V\n.end method",
            lined("jumps", 1000, 2, 70000, 69999, 5),
            method("late()V", "nop", "nop", ".line 7", "return-void"),
            method("twice()V", ".line 1", ".line 2", ".line 3", "nop", "nop", "return-void"),
            method("far()V", ".line 1", *["nop"] * 300, ".line 2", "return-void"),
            method("bare([[ILjava/lang/String;D)[J", "const/4 v0, 0", "return-object v0"),
            method("named(I)V", '.param p0, "count"', "return-void"),
            method(
                "locals()V",
                *[".prologue", ".line 4", "const/4 v0, 0", local, '.local v1, "n":I', "nop"],
                *[".end local v0", '.source "Other.java"', ".line 9", "nop", ".restart local v0"],
                *[".epilogue", ".line 10", "return-void"],
            ),
        ),
        smali("Top", lined("größe", 8), source=""),
    ]
    dex = assemble(tmp_path / "classes.dex", *classes, api=level)
    assert dex.data[4:7] == version
    assert len(dex.methods) == 8
    done = daemon.telesym("upload", dex.path)
    assert table(done) == [[dex.id, "dex", "yes", "yes", "-", "classes.dex"]]
    assert "warning" not in done.stderr
    assert daemon.telesym("id", dex.path).stdout == dex.id + "\n"
    expect_methods(daemon, dex.id, dex.methods)

    first = min(m.start for m in dex.methods)
    outside = daemon.symbolize(dex.id, [0, first - 1, len(dex.data)], kind="file-offset")
    assert [answer["status"] for answer in outside] == ["NO_SYMBOL", "NO_SYMBOL", "OUT_OF_RANGE"]
    assert (
        f"{dex.method('a.b.C$D.far').start:#x}"
        in daemon.telesym("find", dex.id, "a.b.C$D.far").stdout
    )


def test_a_character_past_the_basic_plane_becomes_utf8(daemon, tmp_path):
    dex = assemble(
        tmp_path / "a.dex", smali("A", lined("f", 1), source=r'.source "\ud835\udc00\ud55c"')
    )
    daemon.telesym("upload", dex.path)
    expect_methods(daemon, dex.id, [replace(dex.methods[0], file="\U0001d400\ud55c")])


def test_a_container_answers_for_each_of_its_files(daemon, tmp_path):
    plain = assemble(tmp_path / "a.dex", smali("A", lined("f", 1, 2)), smali("B", lined("g", 3)))
    # The first header grows over the string table, so both use a copy after the second header.
    count, offset = struct.unpack_from("<2I", plain.data, STRING_IDS)
    classes, class_offset = struct.unpack_from("<2I", plain.data, CLASS_DEFS)
    first = bytearray(b"dex\n041\0" + plain.data[8:])
    second = first[:0x78] + plain.data[offset : offset + 4 * count]
    parts = [(first, 0, 1, class_offset), (second, len(first), classes - 1, class_offset + 32)]
    for part, start, *own_classes in parts:
        struct.pack_into("<2I", part, FILE_SIZE, len(part), 0x78)
        struct.pack_into("<2I", part, STRING_IDS, count, len(first) + 0x78)
        struct.pack_into("<2I", part, CLASS_DEFS, *own_classes)
        struct.pack_into("<2I", part, 0x70, len(first) + len(second), start)
    files = [with_checksum(bytes(part)) for part in (first, second)]
    (tmp_path / "both.dex").write_bytes(b"".join(files))
    vdex = build_vdex(tmp_path / "both.vdex", files)
    daemon.telesym("upload", tmp_path / "both.dex", vdex.path)
    expect_methods(daemon, content_id(b"".join(files)), plain.methods)
    expect_methods(daemon, vdex.id, plain.methods, vdex.offsets[0])


def test_a_shared_code_item_is_folded(daemon, tmp_path):
    dex = assemble(tmp_path / "a.dex", smali("A", lined("f", 1), lined("g", 2), lined("h", 3)))
    f, g, h = dex.methods
    # An encoded method ends with its access, `static`, and its code item's offset.
    old, new = (b"\x08" + uleb(m.start - 16) for m in (g, f))
    assert dex.data.count(old) == 1
    shared = save(tmp_path / "shared.dex", dex.data.replace(old, new))
    daemon.telesym("upload", shared.path)
    expect_methods(daemon, shared.id, [f, h], folded=[f.descriptor])


def test_thousands_of_methods_may_share_one_long_line_table(daemon, tmp_path):
    methods = [lined("long", *range(1, 5001))] + [lined(f"m{n}", 9, 9) for n in range(2000)]
    dex = assemble(tmp_path / "a.dex", smali("A", *methods))
    long = dex.method("A.long")
    data = bytearray(dex.data)
    for other in dex.methods:
        data[other.start - 8 : other.start - 4] = dex.data[long.start - 8 : long.start - 4]
    shared = save(tmp_path / "shared.dex", data)
    # Reading the table once a method would pass the budget.
    assert "warning" not in daemon.telesym("upload", shared.path).stderr
    expected = [replace(m, positions=long.positions[:3]) for m in dex.methods if m is not long]
    expect_methods(daemon, shared.id, expected)

    for number, other in enumerate(dex.methods):
        (table_offset,) = struct.unpack_from("<I", dex.data, long.start - 8)
        struct.pack_into("<I", data, other.start - 8, table_offset + number)
    overlapping = save(tmp_path / "overlapping.dex", data)
    assert "overlap" in daemon.telesym("upload", overlapping.path).stderr


@pytest.mark.parametrize(
    ("strings", "ids"),
    [
        ([r8_marker("5B46fdc")], ["r8:5b46fdc"]),
        ([r8_marker("1111111", "cf"), r8_marker("2222222")], ["r8:2222222"]),
        (["r8-map-id-" + "ab" * 32], ["r8:" + "ab" * 32]),
        ([r8_marker("1111111"), r8_marker("2222222")], []),
        (['~~D8{"backend":"dex","min-api":24}'], []),
    ],
)
def test_the_marker_names_the_mapping(daemon, tmp_path, strings, ids):
    dex = assemble(tmp_path / "a.dex", strings=strings)
    daemon.telesym("upload", dex.path)
    assert show(daemon, dex.id)["mapping_ids"] == ids


def test_what_is_not_read_is_refused_by_name(daemon, tmp_path, small):
    path = tmp_path / "bad"
    for data, cause in [
        (compact(small), "compact DEX"),
        (b"dex\n042\0" + small.data[8:], "DEX version 042"),
        (small.data[:-1] + b"\xff", "checksum is wrong"),
        (b"vdex010\0" + bytes(64), "vdex version 010"),
    ]:
        path.write_bytes(data)
        assert cause in refusal(daemon, path)
    assert "carries the ID" in refusal(daemon, small.path, "--id", "12" * 20)


@pytest.mark.parametrize("version", ["019", "021", "027"])
def test_a_vdex_has_each_file_at_its_offset(daemon, tmp_path, release, version):
    first, second = release.dex.values()
    # Quickening changes instructions and leaves the checksum.
    quickened = bytearray(second.data)
    quickened[second.methods[0].start] = 0x73
    assert zlib.adler32(quickened) != zlib.adler32(second.data)
    files = [first.data, compact(first), bytes(quickened)]
    vdex = build_vdex(tmp_path / "base.vdex", files, version)
    assert (
        "file 2 of 3 is left out: it is compact DEX" in daemon.telesym("upload", vdex.path).stderr
    )
    expect_methods(daemon, vdex.id, first.methods, vdex.offsets[0])
    expect_methods(daemon, vdex.id, second.methods, vdex.offsets[2])
    in_compact = vdex.offsets[1] + first.methods[0].start
    assert daemon.symbolize(vdex.id, [in_compact], kind="file-offset")[0]["status"] == "NO_SYMBOL"
    assert show(daemon, vdex.id)["mapping_ids"] == [f"r8:{release.map_id}"]


@pytest.mark.parametrize("version", ["021", "027"])
def test_a_vdex_with_no_code_is_skipped_unless_it_is_named(daemon, tmp_path, small, version):
    (tmp_path / "oat").mkdir()
    empty = build_vdex(tmp_path / "oat/empty.vdex", [], version)
    build_vdex(tmp_path / "oat/full.vdex", [small.data], version)
    assert "1 file uploaded, 1 skipped" in daemon.telesym("upload", tmp_path / "oat").stderr
    assert "holds no DEX code" in refusal(daemon, empty.path)


@pytest.mark.parametrize("target", ["aarch64-linux-android", "thumbv7a-linux-androideabi"])
def test_an_odex_names_its_methods_and_marks_those_that_share_code(daemon, tmp_path, target):
    names = [f"a.b$c.m{number}" for number in range(200)] + ["a.b.<init> [DEDUPED]"]
    source = [".globl oatexec", ".type oatexec, %object", "oatexec:"]
    for name in names:
        source += [f'.type "{name}", %function', f'"{name}":', ".zero 16", f'.size "{name}", 12']
    full, mini, odex = (tmp_path / name for name in ("full", "mini", "base.odex"))
    link = ["-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id=0x" + "0a" * 20]
    run(
        "clang-19",
        f"--target={target}",
        *link,
        "-xassembler",
        "-",
        "-o",
        full,
        input="\n".join(source) + "\n",
    )
    llvm.tool("objcopy", "--only-keep-debug", full, mini)
    subprocess.run(["xz", "--block-size=1024", "--check=crc32", mini], check=True)
    llvm.tool("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}.xz", full, odex)
    daemon.telesym("upload", odex)
    start = llvm.section(full, ".text").address
    answers = daemon.symbolize("0a" * 20, [start + 16 * n + 4 for n in range(len(names))])
    frames = [(a["frames"][0]["function"], a["frames"][0].get("folded")) for a in answers]
    assert frames == [(name, None) for name in names[:-1]] + [("a.b.<init>", True)]
