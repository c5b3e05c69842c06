"""Each fuzz target's seeds, and the files of the parsers that it is meant to reach."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.fuzz import binary_seeds, text_seeds
from tests.fuzz.workshop import ROOT, Seeds, Workshop


@dataclass(frozen=True)
class Target:
    seeds: Callable[[Workshop], Seeds]
    # Patterns, with blanks between.
    sources: str
    # The longest input, in bytes.
    max_size: int = 8192

    def files(self) -> list[Path]:
        found = (path for pattern in self.sources.split() for path in ROOT.glob(pattern))
        return sorted(path for path in found if not path.stem.endswith("_test"))

    def write_seeds(self, shop: Workshop, folder: Path) -> list[Path]:
        folder.mkdir()
        for name, seed in self.seeds(shop).items():
            (folder / name).write_bytes(seed)
        return sorted(folder.iterdir())

    def dictionary(self) -> str:
        """The parsers' short strings and the words of their patterns, in libFuzzer's form.

        libFuzzer learns nothing from comparisons inside RE2 and Abseil, which are not instrumented.
        """
        words = {"\n"}
        for path in self.files():
            for text in text_seeds.literals(path):
                if "\\" in text or "(?" in text:
                    words.update(re.findall(r"(?<!\\)[A-Za-z][\w :=]{2,30}", text))
                elif len(text) <= 24:
                    words.add(text)
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words if word)
        return "".join(f'"{word}"\n' for word in sorted(escaped))


TARGETS = {
    "breakpad": Target(text_seeds.breakpad, "core/breakpad/*.cc"),
    "crash": Target(text_seeds.crash, "core/crash/*.cc core/crash/grouping/*.cc", 4096),
    "dex": Target(binary_seeds.dex, "core/dex/*.cc"),
    "dwarf": Target(binary_seeds.dwarf, "core/dwarf/*.cc", 16384),
    "elf": Target(
        binary_seeds.elf,
        "core/elf/*.cc core/identify/scanner.cc core/identify/*_branches.cc "
        "client/agent/elf_headers.c",
        16384,
    ),
    "go": Target(binary_seeds.go, "core/golang/*.cc core/convert/go_source.cc"),
    "gsym": Target(binary_seeds.gsym, "core/gsym/*.cc"),
    "index": Target(
        binary_seeds.index,
        "core/index/index.cc core/index/find.cc core/r8/mapping.cc core/identify/code_map.cc",
    ),
    "kallsyms": Target(text_seeds.kallsyms, "core/kernel/*.cc"),
    "maps": Target(text_seeds.maps, "client/agent/maps_*.c", 32768),
    "profile": Target(
        binary_seeds.profile,
        "core/perf/*.cc core/profile/pprof_file.cc core/profile/call_*.cc "
        "core/profile/frame_names.cc",
        32768,
    ),
    "r8": Target(text_seeds.r8, "core/r8/*.cc"),
    "zip": Target(
        binary_seeds.zip_files, "core/archive/*.cc core/convert/apk_source.cc client/agent/zip_id.c"
    ),
}
