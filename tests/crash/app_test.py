"""From a release's source to the answer for its crashes, native and Java."""

import pytest

from tests.android.dex import build_vdex
from tests.android.release import LIBRARY, ORIGINAL, SONAME, Release
from tests.apk.apks import build_library
from tests.crash.reports import (
    BASE_APK,
    FOLDER,
    LIBART,
    LIBC,
    calls,
    chain,
    crashes,
    frame,
    frames,
    tombstone,
)
from tests.oracle import llvm
from tests.support.api import Api
from tests.support.daemon import Daemon

# The obfuscated stack, innermost first: each method's DEX file, descriptor, and line or dex pc.
STACK = [
    ("classes2.dex", "Lb/a$a;->run()V", 1),
    ("classes2.dex", "Lb/a;->a()V", 2),
    ("classes.dex", "La/a;->b()V", 3),
    ("classes.dex", "La/a;->a(I)I", 3),
]
SOURCE = [ORIGINAL[descriptor, position] for _, descriptor, position in STACK]

TRACE = """\
a.a: out of stock
\tat a.a.a({file}:2)
\tat com.example.shop.MainActivity.onCreate({file}:2)
\tat android.app.Activity.performCreate(Activity.java:8305)
"""
RETRACED = """\
com.example.shop.Cart: out of stock
\tat com.example.shop.Prices.divide(Prices.java:7)
\tat com.example.shop.Cart.average(Cart.java:55)
\tat com.example.shop.Cart.checkout(Cart.java:21)
\tat com.example.shop.MainActivity.onCreate(MainActivity.java:12)
\tat android.app.Activity.performCreate(Activity.java:8305)
"""


@pytest.fixture(scope="module")
def release(daemon, tmp_path_factory):
    built = Release(tmp_path_factory.mktemp("release"))
    daemon.telesym("upload", built.apk.path, built.symbols_zip, built.mapping)
    return built


def places(release):
    """For each frame of STACK: its DEX file, its offset there, the device's symbol, its dex pc."""
    for name, descriptor, position in STACK:
        method = release.dex[name].method(descriptor)
        pc = method.pc_of_line(position) if method.positions else position
        yield name, method.offset(pc), method.name + (f"+{2 * pc}" if pc else ""), pc


def in_file(release, path, starts):
    """ART maps each DEX file from the page that it starts in."""
    return [
        frame(starts[name] % 4096 + at, path, symbol, offset=starts[name] & ~4095)
        for name, at, symbol, _ in places(release)
    ]


def mixed_tombstone(release, version):
    library, start = release.library, release.apk.offsets[LIBRARY]
    native = [
        frame(
            c.address if version == "11" else c.offset,
            f"{BASE_APK}!{SONAME}",
            "",
            library.id,
            start,
        )
        for c in calls(library)
    ]
    return tombstone(
        [
            frame(0x4E2E0, LIBC, "abort+164", "ab" * 16),
            *native,
            frame(0x13CED4, LIBART, "art_quick_generic_jni_trampoline+148", "cd" * 16),
            frame(0x67D2C8, LIBART, "MterpInvokeStatic+548", "cd" * 16),
            *in_file(release, BASE_APK, release.apk.offsets),
            frame(0x1A2B, "/system/framework/framework.jar", "android.os.Looper.loop+406"),
            frame(0x7F00, "<unknown>"),
        ],
        version,
    )


@pytest.mark.parametrize("version", ["10", "11"])
def test_a_mixed_tombstone_goes_from_source_to_answer(daemon, release, version):
    found = frames(daemon, mixed_tombstone(release, version), "--with", release.apk.id)
    assert [(f["kind"], f["status"]) for f in found] == [
        ("NATIVE", "NOT_FOUND"),
        *[("NATIVE", "OK")] * 2,
        *[("NATIVE", "NOT_FOUND")] * 2,
        *[("DEX", "OK")] * 4,
        ("DEX", "NO_ID"),
        ("NATIVE", "NO_FILE"),
    ]
    assert [chain(f) for f in found[1:3]] == [call.chain for call in calls(release.library)]
    assert [chain(f) for f in found[5:9]] == SOURCE
    assert [f["dex_pc"] for f in found[5:9]] == [pc for *_, pc in places(release)]
    assert [f["obfuscated"]["function"] for f in found[5:9]] == [
        "b.a$a.run",
        "b.a.a",
        "a.a.b",
        "a.a.a",
    ]
    assert [number for number, f in enumerate(found) if f.get("runtime")] == [3, 4]
    assert chain(found[9]) == [("android.os.Looper.loop", "", 0)]


def test_runtime_frames_can_be_hidden(daemon, release):
    report, flags = mixed_tombstone(release, "11"), ["--with", release.apk.path, "--hide-runtime"]
    text = daemon.telesym("crash", *flags, "-", input=report).stdout
    assert [line for line in report.splitlines() if line not in text] == [
        line for line in report.splitlines() if LIBART in line
    ]
    assert "com.example.shop.Cart.submit at Cart.java:48 [inlined]\n" in text
    assert "com.example.shop.Cart.pay at Cart.java:41 [dex pc 3]\n" in text
    (hidden,), (whole,) = crashes(daemon, report, *flags), crashes(daemon, report, *flags[:2])
    assert len(hidden["threads"][0]["frames"]) == len(whole["threads"][0]["frames"]) - 2
    assert hidden["fingerprint"] == whole["fingerprint"]


def test_the_rpc_gives_the_same_frames(daemon, release):
    report = mixed_tombstone(release, "11").encode()
    answer = Api(daemon).call(
        "SymbolizeCrash", report=report, options={"with_ids": [release.apk.id]}
    )
    (crash,) = answer["report"]["crashes"]
    assert (crash["android_version"], crash["signal"]["name"]) == (11, "SIGSEGV")
    assert [chain(f) for f in crash["threads"][0]["frames"][5:9]] == SOURCE


def test_dex_in_a_jar_a_vdex_or_by_itself(daemon, release):
    jar, vdex, bare = release.jar, release.vdex, release.dex["classes.dex"]
    daemon.telesym("upload", jar.path, vdex.path, bare.path)
    starts = dict(zip(release.dex, vdex.offsets, strict=True))
    for module, lines, source in [
        (jar.id, in_file(release, "/system/framework/app.jar", jar.offsets), SOURCE),
        (vdex.id, in_file(release, f"{FOLDER}/oat/arm64/base.vdex", starts), SOURCE),
        (
            bare.id,
            in_file(release, "/data/data/x/a.dex", dict.fromkeys(release.dex, 0))[2:],
            SOURCE[2:],
        ),
    ]:
        assert [chain(f) for f in frames(daemon, tombstone(lines), "--with", module)] == source


def test_dex_that_was_extracted_in_memory(daemon, release):
    daemon.telesym("upload", release.deflated_apk.path)
    lines = [
        frame(at, f"[anon:dalvik-{name} extracted in memory from {BASE_APK}{member}]", symbol)
        for name, at, symbol, _ in places(release)
        for member in ["" if name == "classes.dex" else f"!{name}"]
    ]
    found = frames(daemon, tombstone(lines), "--with", release.deflated_apk.id)
    assert [chain(f) for f in found] == SOURCE


def test_each_frame_finds_its_own_split(daemon, release):
    base, native = release.splits
    daemon.telesym("upload", release.apks)
    call = calls(release.library)[0]
    path = f"{FOLDER}/split_config.arm64_v8a.apk!{SONAME}"
    lines = [frame(call.address, path, offset=native.offsets[LIBRARY])]
    lines += in_file(release, BASE_APK, base.offsets)
    found = frames(daemon, tombstone(lines), "--with", native.id, "--with", base.id)
    assert [chain(f) for f in found] == [call.chain, *SOURCE]


def test_another_releases_apk_gives_no_lines(daemon, release):
    moved = {name: start + 6 for name, start in release.apk.offsets.items()}
    found = frames(daemon, tombstone(in_file(release, BASE_APK, moved)), "--with", release.apk.id)
    assert {f["status"] for f in found} == {"MISMATCH"}
    assert [f["frames"][0]["function"] for f in found] == ["b.a$a.run", "b.a.a", "a.a.b", "a.a.a"]


def test_compact_dex_keeps_the_devices_name_and_says_why(daemon, release, tmp_path):
    data = release.dex["classes2.dex"].data
    vdex = build_vdex(tmp_path / "base.vdex", [b"cdex001\0" + data[8:]], "021")
    daemon.telesym("upload", vdex.path)
    report = tombstone([frame(0x200, f"{FOLDER}/oat/arm64/base.vdex", "b.a$a.run+4")], "11")
    (found,) = frames(daemon, report, "--with", vdex.id)
    assert (found["status"], chain(found)) == ("UNSUPPORTED_INPUT", [("b.a$a.run", "", 0)])
    assert "compact DEX" in found["message"]


def test_a_frame_with_only_a_name_is_retraced_but_not_exploded(daemon, release):
    lines = [
        frame(0x2000, "/memfd:jit-cache (deleted)", "b.a$a.run+60", offset=0x2000000),
        frame(0x2100, "/memfd:jit-cache (deleted)", "a.a.a+60", offset=0x2000000),
        frame(0x9000, f"{FOLDER}/oat/arm64/base.odex", "b.a.a+100"),
        frame(0x9000, "/data/app/com.android.chrome-1/oat/arm64/base.odex", "b.a.a+100"),
    ]
    found = frames(daemon, tombstone(lines), "--with", release.apk.id)
    assert [(f["kind"], chain(f), f.get("ambiguous")) for f in found] == [
        ("JIT", [("com.example.pay.Gateway$Request.run", "Gateway.kt", 0)], None),
        ("JIT", [("com.example.shop.Cart.a", "Cart.java", 0)], True),
        ("OAT", [("com.example.pay.Gateway.charge", "Gateway.kt", 0)], True),
        ("OAT", [("b.a.a", "", 0)], None),
    ]


def test_a_compiled_frame_gets_its_method_from_the_odex(daemon, release, tmp_path):
    odex = build_library(tmp_path, "arm64-v8a", "-g0")
    call = calls(odex)[0]
    renamed = tmp_path / "base.odex"
    llvm.tool("objcopy", "--redefine-sym", "hidden=b.a$a.run", odex.path, renamed)
    daemon.telesym("upload", renamed)
    report = tombstone([frame(call.address, f"{FOLDER}/oat/arm64/base.odex", "", odex.id)])
    (found,) = frames(daemon, report, "--with", release.mapping)
    assert (found["kind"], found["status"]) == ("OAT", "OK")
    assert chain(found) == [("com.example.pay.Gateway$Request.run", "Gateway.kt", 0)]


def test_a_java_trace_finds_its_mapping_by_any_of_its_names(daemon, release):
    for name in (release.mapping, release.mapping_id, f"r8:{release.map_id}", release.apk.path):
        done = daemon.telesym("crash", "--with", name, "-", input=TRACE.format(file="SourceFile"))
        assert (done.stdout, done.stderr) == (RETRACED, "")
    own = TRACE.format(file=f"r8-map-id-{release.map_id}")
    assert daemon.telesym("crash", "-", input=own).stdout == RETRACED


def test_a_trace_that_names_another_mapping_is_left_alone(daemon, release):
    trace = TRACE.format(file="r8-map-id-7777777")
    done = daemon.telesym("crash", "--with", release.mapping, "-", input=trace)
    assert done.stdout == trace and "r8:7777777" in done.stderr


def test_a_java_trace_as_json(daemon, release):
    cause = "Caused by: b.a: declined\n\tat b.a.a(SourceFile:2)\n\t... 3 more\n"
    (crash,) = crashes(daemon, TRACE.format(file="SourceFile") + cause, "--with", release.mapping)
    outer, inner = crash["threads"]
    assert outer["exception"] == {"class_name": "com.example.shop.Cart", "message": "out of stock"}
    assert chain(outer["frames"][0]) == ORIGINAL["La/a;->a(I)I", 2]
    assert [f["status"] for f in outer["frames"]] == ["OK", "OK", "NO_SYMBOL"]
    assert (inner["role"], chain(inner["frames"][0])) == ("CAUSE", SOURCE[1])
    assert crash["fingerprint_parts"] == ["com.example.pay.Gateway", *(f[0] for f in SOURCE[1])]


def test_a_log_keeps_its_words_that_are_also_class_names(daemon, tmp_path):
    mapping = tmp_path / "mapping.txt"
    mapping.write_text(
        "x.User -> uid:\nx.State -> idle:\nx.Failure -> qtr:\n    1:1:void f():7:7 -> a\n"
    )
    daemon.telesym("upload", mapping)
    prefix = "12-25 10:00:00.123  4400  4400 E"
    log = tombstone([frame(1, LIBC)]) + f"{prefix} Power: state: idle\n"
    trace = f"{prefix} App: qtr: no\n{prefix} App: \tat qtr.a(PG:1)\n"
    assert daemon.telesym("crash", "--with", mapping, "-", input=log + trace).stdout == (
        f"{log}{prefix} App: x.Failure: no\n{prefix} App: \tat x.Failure.f(Failure.java:7)\n"
    )


def test_dex_whose_mapping_is_missing_says_so_and_takes_no_other(release, tmp_path):
    other = tmp_path / "other.txt"
    other.write_text("# pg_map_id: 7777777\nx.Wrong -> b.a$a:\n    1:1:void f():7:7 -> run\n")
    with Daemon(tmp_path / "store") as daemon:
        daemon.telesym("upload", release.apk.path, other)
        report = tombstone(in_file(release, BASE_APK, release.apk.offsets)[:1])
        (found,) = frames(daemon, report, "--with", release.apk.id, "--with", other)
    assert (found["status"], chain(found)) == ("NOT_FOUND", [("b.a$a.run", "SourceFile", 1)])
    assert f"r8:{release.map_id}" in found["message"]


def test_a_tied_mapping_serves_an_apk_with_no_marker(tmp_path):
    release = Release(tmp_path, marked=False)
    base = release.splits[0]
    report = tombstone(in_file(release, BASE_APK, base.offsets))
    with Daemon(tmp_path / "store") as daemon:
        daemon.telesym("upload", base.path, release.mapping)
        assert chain(frames(daemon, report, "--with", base.id)[0]) == [
            ("b.a$a.run", "SourceFile", 1)
        ]
        daemon.telesym("upload", "--for", base.path, release.mapping)
        assert [chain(f) for f in frames(daemon, report, "--with", base.id)] == SOURCE
        trace = TRACE.format(file="SourceFile")
        assert daemon.telesym("crash", "--with", base.id, "-", input=trace).stdout == RETRACED


def test_a_mapping_that_the_code_rules_out_is_never_used(daemon, release, tmp_path):
    body = "x.Wrong -> a.a:\n    2:2:void f():7:7 -> a\n"
    for header in ("# pg_map_id: 1234567\n", ""):
        other = tmp_path / "other.txt"
        other.write_text(header + body)
        daemon.telesym("upload", other)
        flags = ["--with", release.apk.id, "--with", other]
        done = daemon.telesym("crash", *flags, "-", input=TRACE.format(file="SourceFile"))
        assert done.stdout == RETRACED and "is not used" in done.stderr
        trace = TRACE.format(file="r8-map-id-9999999") + "\tat a.a.a(Unknown Source:2)\n"
        assert daemon.telesym("crash", "--with", other, "-", input=trace).stdout == trace


def test_a_frame_with_no_mapping_id_takes_its_neighbours(daemon, release):
    trace = f"a.a: x\n\tat a.a.a(Unknown Source:3)\n\tat a.a.a(r8-map-id-{release.map_id}:3)\n"
    assert [chain(f) for f in frames(daemon, trace)] == [SOURCE[3]] * 2


def test_a_method_in_anonymous_memory_is_retraced(daemon, release):
    report = tombstone([frame(0x20, "<anonymous:7942abc000>", "b.a$a.run+0")])
    (found,) = frames(daemon, report, "--with", release.mapping)
    assert chain(found) == [("com.example.pay.Gateway$Request.run", "Gateway.kt", 0)]


def test_a_logged_class_name_outside_a_crash_is_left_alone(daemon, release):
    log = "12-25 10:00:00.123  4400  4400 I Tag: a.a: not a crash\n"
    assert daemon.telesym("crash", "--with", release.mapping, "-", input=log).stdout == log


def test_a_suppressed_exception_does_not_hide_the_root_cause(daemon):
    trace = (
        "x.Outer: a\n\tat x.A.a(A.java:1)\n"
        "\tSuppressed: x.Other: b\n\t\tat x.B.b(B.java:1)\n"
        "\tCaused by: x.Inner: c\n\t\tat x.C.c(C.java:1)\n"
    )
    root = "Caused by: x.Root: d\n\tat x.D.d(D.java:1)\n"
    assert crashes(daemon, trace)[0]["fingerprint_parts"] == ["x.Outer", "x.A.a"]
    assert crashes(daemon, trace + root)[0]["fingerprint_parts"] == ["x.Root", "x.D.d"]
