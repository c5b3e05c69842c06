"""Compiles and runs each version of a library, and asks LLVM what lies at its addresses."""

import bisect
import hashlib
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.bench.identify_programs.history import Sources, versions
from tests.oracle import llvm
from tests.support.daemon import run

HERE = Path(__file__).absolute().parent
ROOT = HERE.parents[2]
LIBRARY = "libsubject.so"


@dataclass(frozen=True)
class Target:
    flags: tuple[str, ...]
    emulator: tuple[str, ...] = ()


TARGETS = {
    "x86_64": Target(("--target=x86_64-linux-gnu",)),
    "arm64": Target(
        ("--target=aarch64-linux-gnu",), ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
    ),
    "arm": Target(
        ("--target=armv7a-linux-gnueabihf", "-mthumb"),
        ("qemu-arm", "-L", "/usr/arm-linux-gnueabihf"),
    ),
}


@dataclass(frozen=True)
class Subject:
    """A library, with its versions from the oldest."""

    versions: list[Sources]
    flags: tuple[str, ...]
    workload: str
    argument: str
    # The fewest return addresses in a stack that is used.
    min_depth: int


def agent_library(count: int) -> Subject:
    """It is shallow, so it is built with no inlining, and a trial pools several of its stacks."""
    files = sorted((ROOT / "client/agent").glob("*.[ch]"))
    sources = {f"client/agent/{path.name}": path.read_text() for path in files}
    return Subject(list(versions(sources, count, 1)), ("-fno-inline",), "agent_workload.c", "", 3)


def lua(cache: Path, count: int) -> Subject:
    """Two releases, as the crate lua-src has them, each followed by commits."""
    releases = {"546.0.2": "lua-5.4.6", "547.0.0": "lua-5.4.7"}
    package = cache / "lua"
    if not (package / "vendor").exists():
        package.mkdir(parents=True, exist_ok=True)
        (package / "lib.rs").write_text("")
        (package / "Cargo.toml").write_text(
            '[package]\nname = "sources"\nversion = "0.0.0"\n[lib]\npath = "lib.rs"\n[workspace]\n'
            "[dependencies]\n"
            + "".join(f'v{v[:3]} = {{package = "lua-src", version = "={v}"}}\n' for v in releases)
        )
        run("cargo", "vendor", "--versioned-dirs", "partial", cwd=package)
        (package / "partial").rename(package / "vendor")
    history: list[Sources] = []
    for seed, (crate, folder) in enumerate(releases.items()):
        files = sorted((package / f"vendor/lua-src-{crate}" / folder).glob("*.[ch]"))
        history += versions({path.name: path.read_text() for path in files}, count // 2, seed)
    script = (HERE / "workload.lua").read_text()
    return Subject(history, ("-Dluai_makeseed(L)=0",), "lua_workload.c", script, 8)


@dataclass(frozen=True)
class Frame:
    address: int  # Virtual.
    exact: bool
    calls_previous: bool


Stack = tuple[Frame, ...]


@dataclass(frozen=True)
class Call:
    size: int
    callee: str  # Empty for an indirect call.


class Build:
    def __init__(self, folder: Path, min_depth: int) -> None:
        self.path = folder / LIBRARY
        self.id = folder.name
        self._min_depth = min_depth

    @cached_property
    def text(self) -> llvm.Section:
        return llvm.section(self.path, ".text")

    @cached_property
    def calls(self) -> dict[int, Call]:
        """By return address."""
        lines = (self.path.parent / "calls").read_text().splitlines()
        fields = (line.split(" ") for line in lines)
        return {int(end): Call(int(size), callee) for end, size, callee in fields}

    @cached_property
    def _functions(self) -> list[tuple[int, int, str]]:
        symbols = llvm.symbols(self.path)
        return sorted({(s.start & ~1, s.size, s.name) for s in symbols if s.kind == "FUNC"})

    def code_at(self, frame: Frame) -> tuple[str, int, Call | None] | None:
        """The function, the offset in it and the call, if the frame is a caller's."""
        inside = frame.address - (not frame.exact)
        start, size, name = self._functions[bisect.bisect(self._functions, (inside + 1,)) - 1]
        call = None if frame.exact else self.calls.get(frame.address)
        return (name, inside - start, call) if start <= inside < start + size else None

    @cached_property
    def stacks(self) -> list[Stack]:
        """The distinct ones, less any that the unwinder got wrong."""
        stacks = []
        for line in sorted(set((self.path.parent / "stacks").read_text().splitlines())):
            words = line.split()
            stack = tuple(
                Frame(int(word.lstrip("="), 16), word[0] == "=", previous != "-")
                for previous, word in zip(["-", *words], words, strict=False)
                if word != "-"
            )
            callers = [frame.address for frame in stack if not frame.exact]
            if len(callers) >= self._min_depth and all(a in self.calls for a in callers):
                stacks.append(stack)
        return stacks


def disassemble(binary: Path, *flags: str) -> str:
    # It would take an installed debug file, which has no code, in the binary's place.
    return llvm.tool("objdump", "-d", "--debug-file-directory=/nonexistent", *flags, binary)


def list_calls(binary: Path, *flags: str) -> dict[int, Call]:
    """What llvm-objdump takes for calls, by return address."""
    conditions = "eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le"
    mnemonic = rf"(?:notrack\s+)?(?:call[lq]|blr|blx?(?:{conditions})?)"
    pattern = rf"^ *(\w+): ([0-9a-f ]+)\t{mnemonic}\t(?:0x\w+ <(.*?)>)?"
    calls = {}
    for address, code, callee in re.findall(pattern, disassemble(binary, *flags), re.M):
        size = len(code.replace(" ", "")) // 2
        calls[int(address, 16) + size] = Call(size, callee)
    return calls


def _digest(*parts: object) -> str:
    return hashlib.sha1(repr(parts).encode()).hexdigest()


def _objects(compiler: Sequence[str], sources: Sources, work: Path, cache: Path) -> list[Path]:
    """Compiles only the files that no earlier version had."""
    headers = {name: text for name, text in sources.items() if name.endswith(".h")}
    objects = []
    for name in sorted(sources.keys() - headers.keys()):
        objects.append(cache / f"{_digest(compiler, name, sources[name], headers)}.o")
        if not objects[-1].exists():
            run(*compiler, "-include", "commits.h", "-c", name, "-o", "new.o", cwd=work)
            (work / "new.o").rename(objects[-1])
    return objects


def _make(subject: Subject, sources: Sources, target: Target, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        work = Path(temporary)
        driver = {name: (HERE / name).read_text() for name in ("sampler.c", subject.workload)}
        sources = sources | {"commits.h": (HERE / "commits.h").read_text()}
        for name, text in (sources | driver).items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_text(text)
        compiler = ["clang-19", *target.flags, *subject.flags, "-O2", "-gline-tables-only", "-I."]
        compiler += ["-fPIC", "-funwind-tables", "-fdebug-compilation-dir=/src"]
        objects = _objects(compiler, sources, work, folder.parent)
        headers = {name: text for name, text in sources.items() if name.endswith(".h")}
        driver_objects = _objects(compiler, headers | driver, work, folder.parent)

        out = work / "out"
        out.mkdir()
        link = ["clang-19", *target.flags, "-fuse-ld=lld"]
        options = [f"--wrap={name}" for name in ("malloc", "calloc", "realloc", "free")]
        options += [f"-soname={LIBRARY}", f"--build-id=0x{folder.name}"]
        run(*link, "-shared", *objects, "-Wl," + ",".join(options), "-lm", "-o", out / LIBRARY)
        run(*link, *driver_objects, out / LIBRARY, f"-Wl,-rpath,{out}", "-o", work / "sampler")
        seed = str(int(folder.name[:6], 16))
        stacks = run(*target.emulator, work / "sampler", seed, subject.argument).stdout
        (out / "stacks").write_text(stacks)
        calls = list_calls(out / LIBRARY).items()
        (out / "calls").write_text("".join(f"{end} {c.size} {c.callee}\n" for end, c in calls))
        out.rename(folder)


def make_builds(subject: Subject, architecture: str, cache: Path) -> list[Build]:
    """One for each version. They are kept in `cache`, under a hash of all that goes into them."""
    cache.mkdir(parents=True, exist_ok=True)
    target = TARGETS[architecture]
    driver = [(HERE / name).read_text() for name in ("sampler.c", subject.workload)]
    builds = []
    for number, sources in enumerate(subject.versions):
        folder = cache / _digest(number, sources, target, subject.flags, subject.argument, driver)
        if not folder.exists():
            _make(subject, sources, target, folder)
        builds.append(Build(folder, subject.min_depth))
    return builds
