"""Makes pprof profiles and takes them apart, with Python's protobuf and Google's pprof."""

import gzip
import importlib
import re
import sys
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from tests.support.daemon import Arg, run

GOROOT = Path("/usr/lib/go-1.19")
# Where the tests' programs are mapped, from file offset 0.
BASE = 0x55AA00000000


@cache
def messages() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        run("protoc", "-Icore/profile", f"--python_out={folder}", "core/profile/pprof.proto")
        sys.path.append(folder)
        return importlib.import_module("pprof_pb2")


def parse(data: bytes) -> Any:
    return messages().Profile.FromString(gzip.decompress(data))


def frames(profile: Any) -> dict[int, list[tuple[str, str, int]]]:
    """Each location's functions, files and lines, by its ID."""
    text = [string.decode() for string in profile.string_table]
    functions = {f.id: (text[f.name], text[f.filename]) for f in profile.function}
    return {
        location.id: [(*functions[line.function_id], line.line) for line in location.line]
        for location in profile.location
    }


def flags(mapping: Any) -> set[str]:
    return {field.name[4:] for field, _ in mapping.ListFields() if field.name.startswith("has_")}


class Builder:
    """Its methods give the number or ID of what they add."""

    def __init__(self, *types: str) -> None:
        self.profile = messages().Profile(string_table=[b""])
        self._strings = {b"": 0}
        self._named: dict[tuple[tuple[str | bytes, ...], int], int] = {}
        for name, unit in (text.split("/") for text in types or ["samples/count"]):
            self.profile.sample_type.add(type=self.string(name), unit=self.string(unit))

    def string(self, text: str | bytes) -> int:
        data = text.encode() if isinstance(text, str) else text
        if data not in self._strings:
            self._strings[data] = len(self._strings)
            self.profile.string_table.append(data)
        return self._strings[data]

    def mapping(self, filename: str | bytes, build_id: str = "", **fields: int) -> int:
        number = len(self.profile.mapping) + 1
        start = fields.get("memory_start", BASE)
        place = {"memory_start": start, "memory_limit": start + (1 << 28)} | fields
        names = {"filename": self.string(filename), "build_id": self.string(build_id)}
        self.profile.mapping.add(id=number, **names, **place)
        return number

    def location(self, mapping: int, address: int) -> int:
        number = len(self.profile.location) + 1
        self.profile.location.add(id=number, mapping_id=mapping, address=address)
        return number

    def named(self, *names: str | bytes, mapping: int = 0) -> int:
        """A location that has frames already, outermost first."""
        if (names, mapping) not in self._named:
            self._named[names, mapping] = self.location(mapping, 0)
            for name in reversed(names):
                number = len(self.profile.function) + 1
                self.profile.function.add(id=number, name=self.string(name))
                self.profile.location[-1].line.add(function_id=number)
        return self._named[names, mapping]

    def sample(self, locations: Iterable[int], *values: int, **labels: int | str) -> None:
        """The innermost location comes first."""
        sample = self.profile.sample.add(location_id=locations, value=values or [1])
        for key, value in labels.items():
            field = {"str": self.string(value)} if isinstance(value, str) else {"num": value}
            sample.label.add(key=self.string(key), **field)

    def stack(self, text: str, *values: int, **labels: int | str) -> None:
        """In "a b+c", a calls b, into which c is inlined."""
        locations = [self.named(*names.split("+")) for names in text.split()]
        self.sample(reversed(locations), *values, **labels)

    def data(self) -> bytes:
        return bytes(self.profile.SerializeToString())

    def save(self, path: Path) -> Path:
        path.write_bytes(gzip.compress(self.data(), compresslevel=1))
        return path


def go(folder: Path, *args: Arg, **more: str) -> str:
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "GOPROXY": "off", "GOENV": "off"}
    return run(GOROOT / "bin/go", *args, env=environment | more, cwd=folder).stdout


def pprof(profile: Path, *options: str) -> str:
    """What Google's pprof makes of the frames that a profile has."""
    return go(profile.parent, "tool", "pprof", "-symbolize=none", *options, profile)


def pprof_top(profile: Path, *options: str) -> dict[str, tuple[int, int]]:
    """Each function's flat and cumulative count."""
    text = pprof(profile, "-top", "-nodefraction=0", *options)
    pattern = r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*?)(?: \((?:partial-)?inline\))?$"
    return {name: (int(flat), int(total)) for flat, total, name in re.findall(pattern, text, re.M)}
