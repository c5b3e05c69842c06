"""Makes libraries of any size from one generated source, which tells the frames at their marks.

The source is compiled once. Its names have a unit's number and a build's, and copies of the object
and of the library get others, so no two functions anywhere have one name.
"""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from tests.support.daemon import run

FUNCTIONS_PER_UNIT = 500
PLACEHOLDER_ID = "5a" * 20

Frames = list[tuple[str, str, int]]


def unit_source() -> str:
    """Function N is on line 2N + 2, and the one that is inlined at its mark on the line before."""
    return "".join(
        f"static inline __attribute__((always_inline)) int inner_b00000_u00000_{n}(int x) "
        f'{{ __asm__ volatile("mark_u00000_{n}: nop"); return x * {n + 3}; }}\n'
        f"int outer_b00000_u00000_{n}(int x) {{ return inner_b00000_u00000_{n}(x) + {n}; }}\n"
        for n in range(FUNCTIONS_PER_UNIT)
    )


def build_id(build: int) -> str:
    return hashlib.sha1(b"%d" % build).hexdigest()


@dataclass(frozen=True)
class Mark:
    address: int  # Virtual, and also the file offset.
    unit: int
    function: int

    def frames(self, build: int) -> Frames:
        name, file = f"b{build:05}_u{self.unit:05}_{self.function}", f"/src/u{self.unit:05}.c"
        line = 2 * self.function + 1
        return [(f"inner_{name}", file, line), (f"outer_{name}", file, line + 1)]


class Template:
    def __init__(self, folder: Path, units: int) -> None:
        unit = folder / "u00000.o"
        if not unit.exists():
            (folder / "u00000.c").write_text(unit_source())
            flags = ["-O1", "-g", "-gz=none", "-fPIC", f"-ffile-prefix-map={folder.resolve()}=/src"]
            run("gcc", *flags, "-c", "u00000.c", cwd=folder.resolve())
        objects = [folder / f"{number}.o" for number in range(units)]
        for number, path in enumerate(objects):
            path.write_bytes(unit.read_bytes().replace(b"u00000", b"u%05d" % number))
        library = folder / "template.so"
        run("ld", "-shared", f"--build-id=0x{PLACEHOLDER_ID}", *objects, "-o", library)
        found = re.findall(r"^(\w+) t mark_u(\d+)_(\d+)$", run("nm", "-n", library).stdout, re.M)
        self.marks = [Mark(int(address, 16), int(u), int(n)) for address, u, n in found]
        assert len(self.marks) == units * FUNCTIONS_PER_UNIT
        run("objcopy", "--wildcard", "--strip-symbol=mark_*", library)
        self._data = library.read_bytes()
        for path in [*objects, library]:
            path.unlink()

    def write(self, path: Path, build: int) -> Path:
        named = self._data.replace(b"b00000", b"b%05d" % build)
        old, new = map(bytes.fromhex, (PLACEHOLDER_ID, build_id(build)))
        path.write_bytes(named.replace(old, new))
        return path


def tombstone(build: int, marks: list[Mark], first: int = 0) -> list[str]:
    """A frame's line for each mark."""
    where = f"/data/local/tmp/lib{build}.so (BuildId: {build_id(build)})"
    return [f"      #{n:02} pc {m.address:016x}  {where}\n" for n, m in enumerate(marks, first)]
