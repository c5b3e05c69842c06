"""The crash handler in real crashes, natively and under qemu-user."""

import contextlib
import functools
import hashlib
import os
import shutil
from signal import SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP

import pytest

from tests.apk.apks import build_apk
from tests.handler.crashes import (
    ARCHIVE,
    HERE,
    ROOT,
    Crasher,
    compile_agent,
    compiler,
    read_records,
)
from tests.oracle import llvm
from tests.support.daemon import run

START = ["main", "libc", "_start"]
LEAF = ["leaf", "crash_leaf", *START]
PLUGIN = ["plugin_store", "plugin_run", "crash_plugin", *START]
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    @functools.cache
    def agent(architecture):
        if architecture == "x86_64":
            return [ARCHIVE]
        return compile_agent(tmp_path_factory.mktemp("agent"), architecture)

    @functools.cache
    def build(architecture, *flags, gcc=False):
        path = tmp_path_factory.mktemp("crasher") / "crasher"
        command = ["gcc", "-O2", "-g"] if gcc else [*compiler(architecture), "-fuse-ld=lld"]
        sources = [HERE / "crasher.c", *agent(architecture)]
        run(*command, *flags, "-Wl,--build-id", f"-I{ROOT}", *sources, "-o", path)
        return Crasher(architecture, path)

    return build


@pytest.fixture(params=["x86_64", "arm64"])
def architecture(request):
    return request.param


@pytest.fixture
def crasher(build, architecture):
    return build(architecture)


@pytest.fixture
def native(build):
    return build("x86_64")


def plugin(path, architecture, build_id, *flags):
    link = ["-shared", "-nostdlib", "-fuse-ld=lld", f"-Wl,-e,run,--build-id={build_id}"]
    run(*compiler(architecture), *link, *flags, HERE / "plugin.c", "-o", path)
    return path


def test_a_record_has_the_signal_and_every_frame(crasher):
    record = crasher.record(-SIGSEGV, "-", "leaf")
    assert record.lines() == LEAF
    assert not record.unfinished
    assert record.architecture == crasher.architecture
    assert (record.signal, record.code, record.fault_address) == ("SIGSEGV", "SEGV_MAPERR", 16)
    assert [frame.is_return for frame in record.frames[:3]] == [0, 1, 1]
    for frame in record.frames:
        assert f"Build ID: {frame.id}\n" in llvm.tool("readelf", "-n", frame.path)


@pytest.mark.parametrize("flag", ["-momit-leaf-frame-pointer", "-fomit-frame-pointer"])
def test_a_function_with_no_frame_record_neither_hides_nor_doubles_its_caller(
    build, architecture, flag
):
    crasher = build(architecture, flag)
    for name in ("leaf", "after_call"):
        assert crasher.record(-SIGSEGV, "-", name).lines() == [name, f"crash_{name}", *START]


def test_code_from_gcc_at_a_fixed_address(build):
    record = build("x86_64", "-no-pie", gcc=True).record(-SIGSEGV, "-", "leaf")
    assert (record.lines(), record.unfinished) == (LEAF, False)


def test_frame_pointers_alone_give_real_frames_and_admit_to_a_gap(build, architecture):
    crasher = build(architecture, *NO_TABLES, "-momit-leaf-frame-pointer")
    record = crasher.record(-SIGSEGV, "-", "leaf")
    assert (record.lines(), record.unfinished) == (["leaf", *START], True)
    record = crasher.record(-SIGSEGV, "-", "after_call")
    assert record.lines() == ["after_call", "crash_after_call", *START]
    record = crasher.record(-SIGABRT, "-", "abort")
    assert (record.lines(), record.unfinished) == (["libc", "crash_abort", *START], False)


@pytest.mark.parametrize(
    ("name", "signal", "top"),
    [
        ("abort", SIGABRT, ["libc", "crash_abort"]),
        ("in_libc", SIGSEGV, ["libc", "crash_in_libc"]),
        ("null_call", SIGSEGV, ["no module", "crash_plugin"]),
        ("data_call", SIGSEGV, ["no module", "crash_plugin"]),
    ],
)
def test_a_crash_outside_the_program_leads_back_to_it(crasher, name, signal, top):
    record = crasher.record(-signal, "-", name)
    assert (record.lines(), record.unfinished) == ([*top, *START], False)


@pytest.mark.parametrize("signal", [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS])
def test_a_signal_that_was_sent_still_ends_the_process(native, signal):
    record = native.record(-signal, "-", "raise", signal.value)
    assert (record.signal, record.code) == (signal.name, "SI_TKILL")


def test_a_trap_is_on_its_own_line(crasher):
    record = crasher.record(-SIGTRAP, "-", "trap")
    assert record.lines() == ["crash_trap", *START]


def test_a_crash_after_the_main_thread_has_left(native):
    record = native.record(-SIGSEGV, "orphan", "leaf")
    assert record.lines() == ["leaf", "crash_leaf", "run_orphan", "libc"]


@pytest.mark.parametrize("where", ["-", "thread"])
def test_a_stack_overflow_gives_the_innermost_frames(crasher, where):
    record = crasher.record(-SIGSEGV, where, "overflow")
    assert (record.lines(), record.unfinished) == (["recurse"] * 256, True)


# 1 stands for a record that points at itself.
@pytest.mark.parametrize("value", [0, 1, 16, 0x4141414141414141, 2**64 - 8])
def test_a_corrupt_frame_pointer_ends_the_walk(build, architecture, value):
    for crasher in (build(architecture), build(architecture, *NO_TABLES)):
        record = crasher.record(-SIGSEGV, "-", "frame_pointer", value)
        assert (record.lines()[-1], record.unfinished) == ("with_array", True)


@pytest.mark.parametrize("args", [("-", 0), ("-", 0x4141414141414141), ("function", 0)])
def test_a_corrupt_return_address_is_no_frame(crasher, args):
    record = crasher.record(-SIGSEGV, args[0], "return_address", args[1])
    assert (record.lines(), record.unfinished) == (["leaf", "smash"], True)


@pytest.mark.parametrize("name", ["frame_pointer", "return_address"])
def test_arm64_pointers_lose_their_signatures_and_tags(build, name):
    crasher = build("arm64")
    assert "paciasp" in llvm.tool("objdump", "-d", "--disassemble-symbols=smash", crasher.path)
    # 2 stands for the same pointer with a tag.
    record = crasher.record(-SIGSEGV, "-", name, 2)
    assert record.lines() == ["leaf", "smash", "with_array", "crash_smash", *START]


def test_a_library_that_was_loaded_later_and_then_deleted(crasher, tmp_path):
    library = plugin(tmp_path / "lib.so", crasher.architecture, "0xabcd0123")
    shipped = shutil.copy(library, tmp_path / 'my "lib".so')
    record = crasher.record(-SIGSEGV, "deleted", "dlopen", shipped)
    assert record.lines({"abcd0123": library}) == PLUGIN
    assert record.frames[0].path == str(shipped)


def test_a_debug_file_serves_after_patchelf(build, tmp_path):
    original = build("x86_64", "-no-pie", gcc=True).path
    llvm.tool("objcopy", "--only-keep-debug", original, tmp_path / "debug")
    patched = Crasher("x86_64", tmp_path / "patched")
    run("patchelf", "--set-rpath", "/" + "p" * 5000, "--output", patched.path, original)
    assert llvm.section(patched.path, ".text").offset != llvm.section(original, ".text").offset
    record = patched.record(-SIGSEGV, "-", "leaf")
    assert f"Build ID: {record.frames[0].id}\n" in llvm.tool("readelf", "-n", original)
    assert record.lines({record.frames[0].id: tmp_path / "debug"}) == LEAF


def test_a_library_with_no_build_id_has_its_hash(native, tmp_path):
    library = plugin(tmp_path / "lib.so", "x86_64", "none")
    data = library.read_bytes()
    digest = hashlib.sha256(data[:4096] + data[-4096:] + len(data).to_bytes(8)).hexdigest()
    record = native.record(-SIGSEGV, "-", "dlopen", library)
    assert (record.frames[0].id, record.lines()) == ("htl:" + digest[:32], PLUGIN)
    assert native.record(-SIGSEGV, "deleted", "dlopen", library).frames[0].id == ""


@pytest.mark.parametrize("layout", ["-Wl,--rosegment", "-Wl,--no-rosegment", "-Wl,-zseparate-code"])
def test_libraries_mapped_from_an_apk(crasher, tmp_path, layout):
    libraries = {
        name: plugin(tmp_path / f"{name}.so", crasher.architecture, "0x" + name, layout)
        for name in ("aaaaaaaa", "bbbbbbbb")
    }
    libraries[""] = plugin(tmp_path / "plain.so", crasher.architecture, "none", layout)
    apk = build_apk(tmp_path / "base.apk", {f"lib/{k}.so": v for k, v in libraries.items()})
    for name in libraries:
        offset = apk.offsets[f"lib/{name}.so"]
        record = crasher.record(-SIGSEGV, "-", "apk", apk.path, offset)
        assert (record.frames[0].id, record.frames[0].offset) == (name, offset)
        assert record.lines(libraries) == PLUGIN


@pytest.mark.parametrize(
    ("setting", "status", "times"), [("exit", 42, 1), ("once", -SIGSEGV, 1), ("recover", 0, 3)]
)
def test_the_earlier_handler_runs_as_it_asked(crasher, setting, status, times):
    done = crasher.run(setting, "leaf")
    assert (done.returncode, done.stderr.count("earlier handler\n")) == (status, times)
    assert [record.lines() for record in read_records(done.stdout)] == [LEAF] * times


def test_an_ignored_signal_is_a_crash_only_if_it_would_have_been(native):
    done = native.run("ignore", "raise", SIGSEGV.value)
    assert (done.returncode, done.stdout) == (0, "")
    assert native.record(-SIGSEGV, "ignore", "leaf").lines() == LEAF
    assert native.record(-SIGABRT, "ignore", "abort").signal == "SIGABRT"


def test_of_threads_that_crash_at_once_the_first_is_recorded(native):
    for _ in range(5):
        done = native.run("threads", "leaf")
        assert done.returncode == -SIGSEGV
        (record,) = read_records(done.stdout)
        assert (record.thread, record.unfinished) == ("a?worker", False)


def test_threads_take_turns_while_the_process_lives(crasher):
    done = crasher.run("all_threads", "leaf")
    records = read_records(done.stdout)
    assert (done.returncode, len({record.tid for record in records})) == (42, 8)
    assert all(record.frames == records[0].frames for record in records)
    assert records[0].lines() == ["leaf", "crash_leaf", "run_thread", "libc"]


def test_a_thread_frees_its_stack(native):
    assert native.run("-", "none").returncode == 0


@pytest.mark.parametrize("setting", ["no_descriptors", "closed_descriptors", "small_stack"])
def test_a_process_that_is_short_of_something(native, setting):
    assert native.record(-SIGSEGV, setting, "leaf").lines() == LEAF


@pytest.mark.parametrize("reader", ["gone", "stalled"])
def test_a_bad_pipe_does_not_change_how_the_process_ends(native, reader):
    source, sink = os.pipe2(os.O_NONBLOCK)
    with open(source) as reading, open(sink, "w") as writing:
        with contextlib.suppress(BlockingIOError):
            while reader == "stalled":
                os.write(sink, bytes(4096))
        os.set_blocking(sink, True)
        if reader == "gone":
            reading.close()
        assert native.run("once", "leaf", stdout=writing).returncode == -SIGSEGV


def test_arm32_gives_the_pc_alone(build):
    record = build("arm").record(-SIGSEGV, "-", "leaf")
    assert (record.architecture, record.lines(), record.unfinished) == ("arm", ["leaf"], True)


def test_the_crasher_would_notice_an_allocation(crasher):
    assert crasher.run("-", "allocate").returncode == 99


def test_the_handler_calls_only_what_is_safe_in_one(tmp_path):
    posix = """close fcntl fstat getpid memcmp memcpy memset open poll pthread_sigmask raise read
        sigaction sigaddset sigemptyset sigfillset sigismember strcmp strcspn strlen strspn write"""
    system_calls = "pipe2 prctl pread64 sigtimedwait syscall"
    # Clang calls bcmp for a memcmp that only tests for equality.
    compilers = "_GLOBAL_OFFSET_TABLE_ __errno_location __stack_chk_fail bcmp"
    # The linker takes from the archive what the handler needs, and no more.
    run("ld", "-r", "-u", "telesym_crash_handler_attach", ARCHIVE, "-o", tmp_path / "handler.o")
    symbols = set(llvm.tool("nm", "--undefined-only", "-j", tmp_path / "handler.o").split())
    assert {"sigaction", "write", "pread64"} <= symbols
    called = {name.removeprefix("__").removesuffix("_chk") for name in symbols}
    allowed = f"{posix} {system_calls} {compilers}".split()
    assert called <= {name.removeprefix("__") for name in allowed}
