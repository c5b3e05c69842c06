"""Writes crash reports as a device would, and reads what `telesym crash` makes of them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.apk.apks import Library
from tests.oracle import llvm
from tests.support.daemon import Arg, Daemon

Json = dict[str, Any]

PACKAGE = "com.example.shop"
FOLDER = f"/data/app/~~Zm9v==/{PACKAGE}-YmFy=="
BASE_APK = f"{FOLDER}/base.apk"
LIBC = "/apex/com.android.runtime/lib64/bionic/libc.so"
LIBART = "/apex/com.android.art/lib64/libart.so"


def frame(pc: int, path: str, symbol: str = "", build_id: str = "", offset: int = 0) -> str:
    """A tombstone's line, without its number."""
    parts = [
        f"pc {pc:016x}  {path}",
        offset and f"(offset {offset:#x})",
        symbol and f"({symbol})",
        build_id and f"(BuildId: {build_id})",
    ]
    return " ".join(part for part in parts if part)


def backtrace(frames: Sequence[str]) -> str:
    return "".join(f"      #{number:02} {text}\n" for number, text in enumerate(frames))


def tombstone(frames: Sequence[str], version: str = "13", abi: str = "arm64") -> str:
    return f"""\
*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
Build fingerprint: 'example/phone/phone:{version}/AB1.2/345:user/release-keys'
ABI: '{abi}'
pid: 4321, tid: 4330, name: worker  >>> {PACKAGE} <<<
uid: 10123
signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0

backtrace:
{backtrace(frames)}"""


@dataclass(frozen=True)
class Call:
    """A call instruction of plugin.c, as LLVM sees it."""

    address: int
    offset: int
    function: str
    # The device's `symbol+N`.
    symbol: str
    # Each frame's function, file and line, innermost first.
    chain: list[tuple[str, str, int]]


def calls(library: Library) -> list[Call]:
    """That of the callback, inlined into `hidden`, and that of `hidden` in `run`."""
    found = []
    functions = {symbol.name: symbol for symbol in llvm.symbols(library.path)}
    for name in ("hidden", "run"):
        start = functions[name].start & ~1
        (address,) = (
            address
            for address, mnemonic in library.instructions.items()
            if 0 <= address - start < functions[name].size
            and re.fullmatch(r"call.?|bl[rx]?", mnemonic)
        )
        chain = [
            (f.name, Path(f.file).name, f.line) for f in llvm.symbolize(library.path, [address])[0]
        ]
        found.append(
            Call(address, library.offset(address), name, f"{name}+{address - start}", chain)
        )
    return found


def crashes(daemon: Daemon, report: str, *flags: Arg) -> list[Json]:
    done = daemon.telesym("crash", "--json", *flags, "-", input=report)
    return [json.loads(line) for line in done.stdout.splitlines()]


def frames(daemon: Daemon, report: str, *flags: Arg) -> list[Json]:
    """Those of a report's only crash."""
    (crash,) = crashes(daemon, report, *flags)
    return [frame for thread in crash["threads"] for frame in thread["frames"]]


def chain(frame: Json) -> list[tuple[str, str, int]]:
    return [(f["function"], Path(f["file"]).name, f["line"]) for f in frame["frames"]]
