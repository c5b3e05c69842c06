"""Builds crasher.c for a processor, runs it, and names the lines that its records point at."""

import re
import resource
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tests.oracle import llvm
from tests.support.daemon import PROGRAMS, run

HERE = Path(__file__).absolute().parent
ROOT = HERE.parents[1]
ARCHIVE = PROGRAMS / "client/agent/libtelesym_agent.a"

TRIPLES = {"x86_64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu", "arm": "arm-linux-gnueabihf"}
EMULATORS = {"arm64": ["qemu-aarch64", "-cpu", "max"], "arm": ["qemu-arm"]}

# The name of each marked line.
MARKS = {
    (source, number): match[1]
    for source in ("crasher.c", "plugin.c")
    for number, line in enumerate((HERE / source).read_text().splitlines(), 1)
    if (match := re.search(r"// @(\w+)$", line))
}


class Frame(NamedTuple):
    id: str
    path: str
    address: int
    offset: int
    is_return: int
    in_module: int


@dataclass
class Record:
    architecture: str
    signal: str
    code: str
    thread: str
    fault_address: int
    tid: int
    unfinished: int
    frames: list[Frame] = field(default_factory=list)

    def lines(self, files: dict[str, Path] | None = None) -> list[str]:
        """Each frame's mark by llvm-symbolizer. A run of frames in libc is one "libc".

        `files` has, by ID, the files to use in place of the mapped ones.
        """
        names: list[str] = []
        known: dict[Frame, str] = {}
        for frame in self.frames:
            if frame not in known:
                known[frame] = _name(frame, (files or {}).get(frame.id, Path(frame.path)))
            if known[frame] != "libc" or names[-1:] != ["libc"]:
                names.append(known[frame])
        return names


def _name(frame: Frame, file: Path) -> str:
    if not frame.in_module:
        return "no module"
    if file.name == "libc.so.6":
        return "libc"
    place = llvm.symbolize(file, [frame.address - frame.is_return])[0][0]
    return MARKS.get((Path(place.file).name, place.line), place.name or "_start")


def read_records(text: str) -> list[Record]:
    records: list[Record] = []
    for line in run(PROGRAMS / "tests/handler/read_record", input=text).stdout.splitlines():
        kind, *f = line.split("\t")
        if kind == "crash":
            records.append(Record(f[0], f[1], f[2], f[3], int(f[4]), int(f[5]), int(f[6])))
        else:
            records[-1].frames.append(Frame(f[0], f[1], *map(int, f[2:])))
    return records


def compiler(architecture: str) -> list[str]:
    signing = ["-mbranch-protection=pac-ret"] if architecture == "arm64" else []
    target = f"--target={TRIPLES[architecture]}"
    return ["clang-19", target, *signing, "-O2", "-g", "-fPIC", "-fno-omit-frame-pointer"]


def compile_agent(folder: Path, architecture: str) -> list[Path]:
    """The handler's objects, for a processor that Bazel does not build for."""
    names = ["crash_*", "head_tail", "maps_line", "reader", "sha256"]
    sources = [path for name in names for path in (ROOT / "client/agent").glob(name + ".c")]
    strict = ["-std=c11", "-Wall", "-Wextra", "-Werror"]
    run(*compiler(architecture), *strict, f"-I{ROOT}", "-c", *sources, cwd=folder)
    return [folder / f"{source.stem}.o" for source in sources]


def _limit() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))


@dataclass
class Crasher:
    architecture: str
    path: Path

    def run(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        emulator = EMULATORS.get(self.architecture, [])
        libraries = ["-L", f"/usr/{TRIPLES[self.architecture]}"] if emulator else []
        return subprocess.run(
            [*emulator, *libraries, self.path, *map(str, args)],
            **{"stdout": subprocess.PIPE, **options},
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=_limit,
            cwd=self.path.parent,
            timeout=120,
        )

    def record(self, status: int, *args: object) -> Record:
        """The only record of a run that ends with `status`."""
        done = self.run(*args)
        assert done.returncode == status, done
        (record,) = read_records(done.stdout)
        return record
