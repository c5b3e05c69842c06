"""Makes Gsym files with llvm-gsymutil and asks it about them. Nothing here uses telesym."""

import random
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tests.oracle import llvm

# Linkage name, file and line, innermost frame first.
Chain = list[tuple[str, str, int]]


def convert(elf: Path, *flags: str, out: Path | None = None) -> Path:
    out = out or elf.with_suffix(".gsym")
    llvm.tool("gsymutil", "--quiet", "--num-threads=1", "--convert", elf, "-o", out, *flags)
    return out


def look_up(gsym: Path, addresses: Iterable[int]) -> list[Chain]:
    questions = "".join(f"{address:#x} {gsym}\n" for address in addresses)
    answers = llvm.tool("gsymutil", "--addresses-from-stdin", stdin=questions)
    frame = r"^.{20}(.*?)(?: \+ \d+)?(?: @ (.*):(\d+))?(?: \[inlined\])?$"
    return [
        [
            (name, llvm.normal_path(file), int(line or 0))
            for name, file, line in re.findall(frame, answer, re.M)
            if not name.startswith("error: ")
        ]
        for answer in answers.split("\n\n")[:-1]
    ]


def chain(answer: dict[str, Any]) -> Chain:
    """A line of `telesym symbolize --json`, in the same form."""
    return [(f["linkage_name"], llvm.normal_path(f["file"]), f["line"]) for f in answer["frames"]]


def text_addresses(elf: Path, most: int = 20_000) -> list[int]:
    """Every address of .text, or a fixed sample of them."""
    text = llvm.section(elf, ".text")
    every = range(text.address, text.address + text.size)
    return sorted(random.Random(1).sample(every, min(most, len(every))))
