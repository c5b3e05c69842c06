"""Assembles DEX files with smali, packs them as ART does, and reads them with dexdump."""

import hashlib
import re
import struct
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.support.daemon import run


def content_id(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Method:
    # As a tombstone has it: "a.a.b".
    name: str
    # "La/a;->b()V".
    descriptor: str
    file: str
    # Where its first instruction is in the DEX file, and the size of them all, in bytes.
    start: int
    size: int
    # The dex pc of each instruction.
    pcs: tuple[int, ...]
    # Each entry of its line table: a dex pc and a line.
    positions: tuple[tuple[int, int], ...]

    def offset(self, pc: int) -> int:
        return self.start + 2 * pc

    def line(self, pc: int) -> int:
        """As ART finds it: the first entry at `pc`, else the last before it, else 0."""
        exact = [line for at, line in self.positions if at == pc]
        before = [line for at, line in self.positions if at < pc]
        return (exact[:1] + before[-1:] + [0])[0]

    def pc_of_line(self, line: int) -> int:
        return next(pc for pc, other in self.positions if other == line)


def _read_methods(text: str) -> list[Method]:
    methods = []
    for listing in re.split(r"^Class #", text, flags=re.M)[1:]:
        source = re.findall(r"^  source_file_idx +: (?:-1 .*|\d+ \((.*)\))$", listing, re.M)[0]
        for item in re.split(r"^    #\d+ +: \(in ", listing, flags=re.M)[1:]:
            heading = re.search(r"^\w+: +\|\[(\w+)\] (.*):(\(.*)$", item, re.M)
            if heading is None:
                continue
            owner, name = re.findall(r"^(.*)\)\n +name +: '(.*)'", item)[0]
            positions = re.findall(r"^ +0x(\w+) line=(\d+)$", item, re.M)
            method = Method(
                name=heading[2],
                descriptor=f"{owner}->{name}{heading[3]}",
                file=source,
                start=int(heading[1], 16) + 16,
                size=2 * int(re.findall(r"insns size +: (\d+)", item)[0]),
                pcs=tuple(int(pc, 16) for pc in re.findall(r"^\w+: [^|\n]*\|(\w+): ", item, re.M)),
                positions=tuple((int(pc, 16), int(line)) for pc, line in positions),
            )
            methods.append(method)
    return methods


@dataclass(frozen=True)
class Dex:
    path: Path

    @cached_property
    def data(self) -> bytes:
        return self.path.read_bytes()

    @property
    def id(self) -> str:
        return content_id(self.data)

    @cached_property
    def methods(self) -> list[Method]:
        """Those that have code."""
        return _read_methods(run("dexdump", "-d", self.path, errors="replace").stdout)

    def method(self, name: str) -> Method:
        """By its name or, for an overload, its descriptor."""
        (found,) = (method for method in self.methods if name in (method.name, method.descriptor))
        return found


def r8_marker(map_id: str, backend: str = "dex") -> str:
    fields = f'"backend":"{backend}","compilation-mode":"release","pg-map-id":"{map_id}"'
    return f'~~R8{{{fields},"r8-mode":"full","version":"8.5.35"}}'


def assemble(path: Path, *classes: str, strings: Sequence[str] = (), api: int = 24) -> Dex:
    """From the smali of each class. `strings` go into the string table, as markers do."""
    holder = [f".class L{path.stem}/Strings;", ".super Ljava/lang/Object;"]
    for number, text in enumerate(strings):
        quoted = text.replace('"', '\\"')
        holder.append(f'.field static s{number}:Ljava/lang/String; = "{quoted}"')
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate([*classes, "\n".join(holder)]):
            Path(folder, f"{number}.smali").write_text(text)
        done = run("smali", "assemble", "-j", "1", "-a", str(api), "-o", path, folder)
    # smali exits with 0 after a syntax error.
    if not path.exists():
        raise RuntimeError(done.stderr)
    return Dex(path)


def with_checksum(data: bytes) -> bytes:
    """An edited DEX file with its checksum mended."""
    return data[:8] + struct.pack("<I", zlib.adler32(data[12:])) + data[12:]


@dataclass(frozen=True)
class Vdex:
    path: Path
    # Where each DEX file starts.
    offsets: tuple[int, ...]

    @property
    def id(self) -> str:
        return content_id(self.path.read_bytes())


def build_vdex(path: Path, files: Sequence[bytes], version: str = "027") -> Vdex:
    """As in ART's vdex_file.h: 019 is of Android 9, 021 of 10 and 11, and 027 of 12 and later."""
    checksums = b"".join(struct.pack("<I", zlib.crc32(file)) for file in files)
    verifier_deps = bytes(8)
    section, starts = b"", []
    for file in files:
        section += b"" if version == "027" else bytes(4)
        starts.append(len(section))
        section += file + bytes(-len(file) % 4)
    head = f"vdex{version}\0".encode()
    if version == "027":
        head += struct.pack("<I", 4)
        offset = len(head) + 4 * 12
        for kind, part in enumerate([checksums, section, verifier_deps, b""]):
            head += struct.pack("<3I", kind, offset, len(part))
            offset += len(part)
        head += checksums
    else:
        head += (b"002\0" if files else b"000\0") + struct.pack("<2I", len(files), 8)
        head += (bytes(8) if version == "021" else b"") + checksums
        head += struct.pack("<3I", len(section), 0, 0) if files else b""
    path.write_bytes(head + section + verifier_deps)
    return Vdex(path, tuple(len(head) + start for start in starts))
