"""Builds programs to profile, records them, and reads the profiles without telesym."""

import ctypes
import gzip
import importlib
import os
import platform
import re
import signal
import struct
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from tests.oracle import llvm
from tests.support.daemon import TELESYM_AGENT, Arg, run

SOURCES = Path("tests/record").absolute()
FREQUENCY = 1000
# A step runs for 100 ms, so 100 samples are due. A virtual machine's timer can miss many.
ENOUGH = 20
NO_DAEMON = {key: value for key, value in os.environ.items() if key != "TELESYM_SERVER"}


def may_sample(pid: int = 0, kernel: bool = False) -> bool:
    """Asks the kernel itself. A `pid` of -1 is the whole machine."""
    flags = 1 | 1 << 6 | (0 if kernel else 1 << 5)
    attr = struct.pack("IIQQQQQ", 1, 64, 0, 0, 0, 0, flags).ljust(64, b"\0")
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    fd = ctypes.CDLL(None).syscall(number, attr, pid, 0, -1, 0)
    if fd >= 0:
        os.close(fd)
    return bool(fd >= 0)


def kernel_symbol(name: str) -> int:
    """0 if addresses are hidden."""
    found = re.search(rf"^(\w+) . {name}$", Path("/proc/kallsyms").read_text(), re.M)
    return int(found[1], 16) if found else 0


@dataclass(frozen=True)
class Binary:
    path: Path

    @classmethod
    def build(cls, path: Path, source: str, *flags: str) -> "Binary":
        run("gcc", "-g", "-O0", "-w", "-Wl,--build-id", *flags, SOURCES / source, "-o", path)
        return cls(path)

    @classmethod
    def plugin(cls, path: Path, function: str, *flags: str) -> "Binary":
        return cls.build(path, "plugin.c", "-shared", "-fPIC", f"-DNAME={function}", *flags)

    @cached_property
    def id(self) -> str:
        return str(re.findall(r"Build ID: (\w+)", run("readelf", "-n", self.path).stdout)[0])

    @cached_property
    def functions(self) -> dict[str, range]:
        """Each function's file offsets."""
        text = llvm.section(self.path, ".text")
        shift = text.offset - text.address
        return {
            symbol.name: range(symbol.start + shift, symbol.start + shift + symbol.size)
            for symbol in llvm.symbols(self.path)
            if symbol.kind == "FUNC"
        }


@dataclass(frozen=True)
class Frame:
    path: str
    id: str
    offset: int
    # Innermost first.
    lines: tuple[tuple[str, int], ...]

    @property
    def function(self) -> str:
        return self.lines[-1][0] if self.lines else ""

    def is_in(self, binary: Binary, function: str) -> bool:
        return self.path == str(binary.path) and self.offset in binary.functions[function]


@dataclass(frozen=True)
class Sample:
    frames: tuple[Frame, ...]
    values: tuple[int, ...]
    pid: int
    tid: int
    process: str = ""
    thread: str = ""


@cache
def _profile_class() -> Any:
    with tempfile.NamedTemporaryFile() as out:
        run("protoc", f"-o{out.name}", "core/profile/pprof.proto")
        descriptors: Any = importlib.import_module("google.protobuf.descriptor_pb2")
        files = descriptors.FileDescriptorSet.FromString(out.read()).file
    factory: Any = importlib.import_module("google.protobuf.message_factory")
    return factory.GetMessages(files)["telesym.pprof.Profile"]


class Profile:
    def __init__(self, path: Path) -> None:
        self.message = message = _profile_class().FromString(gzip.decompress(path.read_bytes()))
        text = [string.decode(errors="replace") for string in message.string_table]
        self.types = [f"{text[t.type]}/{text[t.unit]}" for t in message.sample_type]
        self.comments = [text[number] for number in message.comment]
        self.mappings = {text[mapping.filename]: mapping for mapping in message.mapping}
        by_id = {mapping.id: mapping for mapping in message.mapping}
        names = {function.id: text[function.name] for function in message.function}
        frames = {}
        for location in message.location:
            lines = tuple((names[line.function_id], line.line) for line in location.line)
            frames[location.id] = Frame("", "", location.address, lines)
            if m := by_id.get(location.mapping_id):
                assert m.memory_start <= location.address < m.memory_limit
                offset = location.address - m.memory_start + m.file_offset
                frames[location.id] = Frame(text[m.filename], text[m.build_id], offset, lines)
        self.samples = []
        for sample in message.sample:
            labels: Any = {text[label.key]: text[label.str] or label.num for label in sample.label}
            stack = tuple(frames[number] for number in sample.location_id)
            self.samples += [Sample(stack, tuple(sample.value), **labels)] * sample.value[0]

    def inside(self, binary: Binary, function: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.frames[0].is_in(binary, function)]

    def leaves(self, path: str) -> list[Frame]:
        return [sample.frames[0] for sample in self.samples if sample.frames[0].path == path]

    def self_counts(self, path: str) -> Counter[str]:
        return Counter(frame.function for frame in self.leaves(path))


def said(output: str) -> list[tuple[str, int]]:
    """What the subject printed."""
    return [(key, int(value)) for key, value in map(str.split, output.splitlines())]


def record_command(out: Path, *args: Arg) -> list[Arg]:
    return [TELESYM_AGENT, "record", "-F", str(FREQUENCY), "-o", out, *args]


def record(out: Path, *args: Arg, **options: Any) -> subprocess.CompletedProcess[str]:
    return run(*record_command(out, *args), env=NO_DAEMON, **options)


class Running:
    """A process whose output a test follows. It ends with the `with` block."""

    def __init__(self, command: Sequence[Arg]) -> None:
        pipe = subprocess.PIPE
        self.process: Any = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=NO_DAEMON
        )
        self.messages = ""

    def value(self, key: str) -> int:
        """Waits until the subject says `key`."""
        for line in self.process.stdout:
            if line.startswith(key + " "):
                return int(line.split()[1])
        raise RuntimeError(f"nothing said {key}:\n{self.process.stderr.read()}")

    def message(self, pattern: str) -> re.Match[str]:
        for line in self.process.stderr:
            self.messages += line
            if match := re.search(pattern, line):
                return match
        raise RuntimeError(f"no message matched {pattern!r}:\n{self.messages}")

    def resume(self) -> None:
        """Ends one `wait` step."""
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def finish(self) -> int:
        self.process.stdin.close()
        self.messages += self.process.stderr.read()
        return int(self.process.wait())

    def interrupt(self) -> int:
        """Stops the agent, while a subject that waits is still running."""
        self.process.send_signal(signal.SIGINT)
        self.message("wrote ")
        return self.finish()

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.__exit__(*error)


def record_alive(out: Path, *args: Arg) -> Profile:
    """Ends the recording when the subject has taken its steps, and before it exits."""
    with Running(record_command(out, *args, "say=done", "wait")) as agent:
        agent.value("done")
        assert agent.interrupt() == 0, agent.messages
    return Profile(out)
