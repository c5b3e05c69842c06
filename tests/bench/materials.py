"""What the measurements of one corpus file work with. Each thing is made when first needed."""

import random
import re
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from tests.apk.apks import build_apk
from tests.bench import corpus, real_profiles, sides
from tests.bench.sides import Reply, Side, Span
from tests.oracle import llvm
from tests.support.daemon import Arg, Daemon, run

ADDRESSES = 100_000
# How many passes a side can make without asking for any address twice.
FRESH_PASSES = 6
MEMBER = "lib/x86_64/libsubject.so"


def indexes_in(store: Path) -> set[Path]:
    return {path for path in store.glob("*/indexes/**/*") if path.is_file()}


class Materials(ExitStack):
    def __init__(self, program: corpus.Program, cache: Path, count: int = ADDRESSES) -> None:
        super().__init__()
        self.program = program
        self.cache = cache
        self.module = corpus.build_id(program.debug)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.fresh = [Span(number * count, count) for number in range(FRESH_PASSES)]
        self.uniform = self.fresh[0]
        self.profile: Span | None = None
        # Counts the runs, from 0.
        self.turn = 0
        # Sentences on the sides whose work was not comparable with telesym's.
        self.mismatches: set[str] = set()
        self._sides: dict[tuple[str, bool], Side] = {}
        self._first_passes: dict[tuple[str, bool, Span], Reply] = {}
        text = llvm.section(program.debug, ".text")
        code = range(text.address, text.address + text.size)
        self._addresses = random.Random(1).sample(code, count * FRESH_PASSES)

    def add_profile(self) -> list[int]:
        """Comes before any side starts. Raises NoProfile."""
        sampled = real_profiles.addresses(self.program, self.uniform.size)
        self.profile = Span(len(self._addresses), len(sampled))
        self._addresses += sampled
        return sampled

    def _listed(self, name: str, addresses: Iterable[int]) -> Path:
        (self.folder / name).write_text("".join(f"{address:#x}\n" for address in addresses))
        return self.folder / name

    @cached_property
    def addresses(self) -> Path:
        return self._listed("addresses", self._addresses)

    @cached_property
    def relative_addresses(self) -> Path:
        """A symcache's addresses count from the first segment."""
        segments = llvm.tool("readelf", "-lW", self.program.binary)
        base = int(re.findall(r"LOAD +\w+ (\w+)", segments)[0], 16)
        return self._listed("relative", (address - base for address in self._addresses))

    def to_gsym(self, out: Path) -> list[Arg]:
        files = [f"--convert={self.program.debug}", f"--out-file={out}"]
        return ["llvm-gsymutil-22", "--quiet", "--num-threads=1", *files]

    def to_symcache(self, out: Path) -> list[Arg]:
        return [self.cache / "peers/release/symcache", self.program.debug, out]

    @cached_property
    def gsym(self) -> Path:
        tool = Path("/usr/bin/llvm-gsymutil-22")
        return sides.made(self.program.debug.with_name("gsym"), [tool], self.to_gsym)

    @cached_property
    def symcache(self) -> Path:
        tool = self.cache / "peers/release/symcache"
        return sides.made(self.program.debug.with_name("symcache"), [tool], self.to_symcache)

    @cached_property
    def apk(self) -> tuple[Path, str, Path]:
        """An APK, its ID, and the addresses as offsets. blazesym needs the DWARF inside it."""
        whole = self.program.binary
        if not whole.samefile(self.program.debug):
            whole = self.folder / "whole"
            run("eu-unstrip", self.program.binary, self.program.debug, "-o", whole)
        apk = build_apk(self.folder / "base.apk", {MEMBER: whole})
        text = llvm.section(whole, ".text")
        shift = apk.offsets[MEMBER] + text.offset - text.address
        return apk.path, apk.id, self._listed("offsets", (a + shift for a in self._addresses))

    def _stored(self, file: Path, module: str) -> Path:
        store = self.folder / f"store-of-{file.name}"
        with Daemon(store) as daemon:
            # llvm-gsymutil does not find a kernel's build ID.
            daemon.telesym("upload", "--id", module, file)
        return store

    @cached_property
    def store(self) -> Path:
        """Holds the debug file and its index."""
        return self._stored(self.program.debug, self.module)

    def engine(self, **more: object) -> list[Arg]:
        where = {"addresses": self.addresses, "store": self.store, "module": self.module}
        return sides.measure("engine", **where, **more)

    def client_of(self, daemon: Daemon, job: str, **more: object) -> Side:
        return sides.client_of(daemon, job, addresses=self.addresses, module=self.module, **more)

    def command(self, side: str, demangle: bool = False) -> list[Arg]:
        lookup, debug = self.cache / "peers/release/lookup", self.program.debug
        flags = ["demangle"] if demangle else []
        match side.split("-"):
            case ["telesym"]:
                return self.engine(demangle=int(demangle))
            case ["telesym", kind]:
                file, module, listed = (
                    self.apk if kind == "apk" else (self.gsym, self.module, self.addresses)
                )
                store = self._stored(file, module)
                return sides.measure("engine", addresses=listed, store=store, module=module)
            case ["gsymreader"]:
                return [sides.gsym_reader(self.cache), self.gsym, self.addresses, *flags]
            case ["symcache", *_]:
                return [lookup, side, self.symcache, self.relative_addresses, *flags]
            case ["blazesym", "gsym", _]:
                return [lookup, side, self.gsym, self.addresses, *flags]
            case ["blazesym", "apk", _]:
                return [lookup, side, self.apk[0], self.apk[2], *flags]
        return [lookup, side, debug, self.addresses, *flags]

    def side(self, name: str, demangle: bool = False) -> Side:
        """It stays open from run to run."""
        if (name, demangle) not in self._sides:
            self._sides[name, demangle] = self.enter_context(Side(*self.command(name, demangle)))
        return self._sides[name, demangle]

    def warmed(self, name: str, span: Span, demangle: bool = False) -> Reply:
        """What a side read in its first pass over `span`, which parses what a lazy peer needs."""
        if (name, demangle, span) not in self._first_passes:
            self._first_passes[name, demangle, span] = self.side(name, demangle).ask(span)
        return self._first_passes[name, demangle, span]
