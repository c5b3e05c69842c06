"""The seeds of the text formats. Crash reports and the mapping are those of the unit tests."""

import ast
import re
from pathlib import Path

from tests.fuzz.workshop import ROOT, SEEDS, Seeds, Workshop, joined


def literals(source: Path) -> list[str]:
    """The strings of a C or C++ file, with neighbours joined."""
    plain = r'"(?:[^"\\\n]|\\.)*"'
    skipped = r"//[^\n]*|#include[^\n]*|'(?:[^'\\]|\\.)'"
    pattern = rf'{skipped}|R"(\w*)\((.*?)\)\1"|((?:{plain}\s*)+)'
    return [
        raw or ast.literal_eval("(" + quoted.replace(r"\?", "?") + ")")
        for _, raw, quoted in re.findall(pattern, source.read_text(), re.S)
        if raw or quoted
    ]


def _with_variants(name: str, text: bytes) -> Seeds:
    windows = text.decode().replace("\n", "\r\n")
    return {name: text, f"{name}-utf-16": windows.encode("utf-16")}


def breakpad(shop: Workshop) -> Seeds:
    text = (SEEDS / "module.sym").read_bytes()
    older = re.sub(rb"(?m)^(INLINE \d+ \d+) \d+", rb"\1", text)
    older = re.sub(rb"(?m)^(INLINE_ORIGIN \d+)", rb"\1 0", older)
    binary = shop.link("clang-19 -Wl,-Ttext=0x1000", "chain.c")
    head = b"".join(text.splitlines(keepends=True)[:3])
    return _with_variants("module", text) | {
        "older": re.sub(rb"INFO .*\n", b"", older),
        "with-binary": joined(head + b"FUNC 1000 4 0 probe\n1000 4 9 0\n", binary),
    }


KERNEL = """
.globl _stext
_stext: .fill 0x60
.section .init.text, "ax"
ret
.section __param, "a"
.byte 0
"""


def kallsyms(shop: Workshop) -> Seeds:
    text = (SEEDS / "kallsyms.txt").read_bytes()
    narrow = re.sub(rb"(?m)^[0f ]{8}", b"", text)
    (shop.folder / "kernel.s").write_text(KERNEL)
    kernel = shop.link("clang-19", shop.folder / "kernel.s")
    return _with_variants("kallsyms", text) | {"32-bit": narrow, "kernel": joined(text, kernel)}


def maps(_: Workshop) -> Seeds:
    return {
        "live": Path("/proc/self/maps").read_bytes(),
        "changing": b"1000-3000 r-xp 00000000 08:01 12   /a\\012b (deleted)\n"
        b"2000-4000 rw-p 00000000 00:00 0 \n2000-5000 r--p 00001000 08:01 12   [heap]\n",
    }


TRACE = b"""java.lang.NullPointerException: oops
\tat a.a.a(SourceFile:4)
\tat a.c.m(:1)
\tat a.c.a(Unknown Source:2)
\tat a.a.a(SourceFile:7)
05-06 07:08:09.010  71  71 E AndroidRuntime: Caused by: a.d: why
E/AndroidRuntime(   71): \tat app/m@1.0/a.a.b(Unknown Source) ~[x.jar]
\tat a.b.run(Native Method)
\tat a.b.run(SourceFile:1)
\tat a.a.a(SourceFile)
\tSuppressed: [CIRCULAR REFERENCE: a.d]
Exception in thread "main" a.d
\tat a.e.a (SourceFile:1)
"""


def mapping() -> bytes:
    return max(literals(ROOT / "core/r8/r8_test.cc"), key=len).encode()


def r8(_: Workshop) -> Seeds:
    bare = re.sub(rb"(?m)^ *#.*\n", b"", mapping())
    return {name: joined(text, TRACE) for name, text in _with_variants("bare", bare).items()} | {
        "with-metadata": joined(mapping(), TRACE)
    }


TOMBSTONE = """
architecture: 1 build_fingerprint: "acme/x/y:14/U1/9:user/release-keys" pid: 71 tid: 72
command_line: "com.acme" abort_message: "oops"
signal { number: 11 name: "SIGSEGV" code_name: "SEGV_MTESERR" has_fault_address: true }
causes { text: "Use After Free" memory_error { heap {
  allocation_tid: 73 allocation { relative_pc: 16 mapping: "/libc.so" }
  deallocation_tid: 71 deallocation { relative_pc: 32 mapping: "<anonymous:7943a0a000>" } } } }
threads { tid: 72 thread { name: "Game loop"
  frames { relative_pc: 16 pc: 4112 symbol: "f(int)" symbol_offset: 8 offset: 16384
           mapping: "/a/base.apk!libx.so" build_id: "00ff" }
  memory { register_name: "pc" address: 4096 content: "0123456789abcdef0123456789abcdef" } } }
"""

# What the unit tests' examples lack.
MORE_REPORTS = [
    """pid: 71, tid: 71, name: a  >>> a <<<
    lr  0000007000001000  sp  0000007fff000000  pc  0000007000001010
backtrace:
      #00 pc 0000000000000010  /libx.so
memory near pc (/libx.so):
    0000007000001000 0123456789abcdef ----------------  ................
    0000007000001010 0123456789abcdef 0123456789abcdef  ................
""",
    "pid: 71, tid: 71, name: a  >>> a <<<\n2 total frames\nbacktrace:\n"
    "  #00 pc 10  /libx.so (bool operator< <int>(A<int>) const [clone .cold]+4)\n",
    "java.lang.StackOverflowError\n" + "\tat a.b(:1)\n\tat a.c(:2)\n" * 16,
]


def crash(shop: Workshop) -> Seeds:
    texts = literals(ROOT / "core/crash/testing/reports.h")
    frame = r"(#\d+ +(pc|PC|abs|exact|return|0x)|at )"
    shapes = [text + "\n" for text in texts if re.match(frame, text)]
    # What a report is expected to mean starts with its kind.
    reports = [
        text
        for text in texts
        if re.search(rf"\n\s*{frame}", text) and not re.match(r"(native|java|dump)\s", text)
    ]
    reports += [*MORE_REPORTS, *("".join(shapes[i : i + 4]) for i in range(0, len(shapes), 4))]
    for form in (text for text in texts if "@" in text and not re.search(r"@\d", text)):
        lines = ["a.b: oops", "\tat a.b(:1)", "backtrace:", "  #00 pc 10  /libx.so"]
        reports.append("".join(form.replace("@", line) + "\n" for line in lines))
    return {str(number): text.encode() for number, text in enumerate(reports)} | {
        "utf-16": reports[0].encode("utf-16"),
        "proto": shop.encode(
            "core/crash/tombstone.proto", "telesym.crash.wire.Tombstone", TOMBSTONE
        ),
    }
