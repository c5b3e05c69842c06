"""What the tests of supplements ask of the daemon, and how they damage files."""

import json
import re
import struct
from pathlib import Path
from typing import Any

from tests.elf.programs import Program, Workshop
from tests.oracle import llvm
from tests.support.api import Api


def everything(shop: Workshop, program: Program) -> list[Any]:
    """The frames of each byte of .text. Only the API has their declaration lines."""
    text = llvm.section(program.path, ".text")
    addresses = range(text.address, text.address + text.size)
    answers = Api(shop.daemon).look_up(program.id, *addresses)["addresses"]
    assert len(answers) == text.size
    return [answer["frames"] for answer in answers]


def show(shop: Workshop, program: Program) -> Any:
    return json.loads(shop.daemon.telesym("show", program.id, "--json").stdout)


def missing(shop: Workshop, program: Program) -> dict[str, int]:
    """How many supplements of each kind the build lacks."""
    return {m["kind"]: m["count"] for m in show(shop, program)["index"].get("missing", [])}


def truncations(file: Path, section: str, step: int = 1) -> list[bytes]:
    """Copies of a 64-bit file, each with a shorter but not empty section."""
    data = file.read_bytes()
    listing = llvm.tool("readelf", "-SW", file)
    number = int(re.findall(rf"(\d+)\] {re.escape(section)} ", listing)[0])
    field = struct.unpack_from("<Q", data, 0x28)[0] + 64 * number + 32
    sizes = range(1, llvm.section(file, section).size, step)
    return [data[:field] + struct.pack("<Q", size) + data[field + 8 :] for size in sizes]


def overwrite(file: Path, section: str, offset: int, replacement: bytes) -> None:
    start = llvm.section(file, section).offset + offset
    with file.open("r+b") as stream:
        stream.seek(start)
        stream.write(replacement)
