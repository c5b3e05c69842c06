"""Fetches the benchmark's real programs from Debian, each with its debug file."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

LARGE = ("vmlinux", "ceph-mon")


@dataclass(frozen=True)
class Program:
    name: str
    binary: Path
    debug: Path
    large: bool


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build_id(elf: Path) -> str:
    return str(re.findall(r"Build ID: (\w+)", _output("llvm-readelf-22", "-n", elf))[0])


def debug_file(root: Path, binary: Path) -> Path:
    """Where a Debian -dbg package unpacked under `root` keeps the binary's debug file."""
    hex_id = build_id(binary)
    return root / "usr/lib/debug/.build-id" / hex_id[:2] / f"{hex_id[2:]}.debug"


def download(folder: Path, *packages: str) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["apt-get", "-qq", "download", *packages], cwd=folder, check=True)
    return sorted(folder.glob("*.deb"))


def _fetch(folder: Path, packages: list[str], binary_pattern: str, separate_debug: bool) -> None:
    """Leaves `binary` and `debug` in `folder`, which appears only when it is complete."""
    work = folder.with_suffix(".partial")
    shutil.rmtree(work, ignore_errors=True)
    root = work / "unpacked"
    for deb in download(root, *packages):
        subprocess.run(["dpkg", "-x", deb, root], check=True)
    (binary,) = root.glob(binary_pattern)
    (work / "debug").hardlink_to(debug_file(root, binary) if separate_debug else binary)
    (work / "binary").hardlink_to(binary)
    shutil.rmtree(root)
    work.rename(folder)


def fetch(cache: Path) -> list[Program]:
    depends = _output("apt-cache", "depends", "linux-image-cloud-amd64-dbg")
    sources = {
        "libc": (["libc6", "libc6-dbg"], "lib/x86_64-linux-gnu/libc.so.6"),
        "python": (["python3.11-minimal", "python3.11-dbg"], "usr/bin/python3.11"),
        "vmlinux": (re.findall(r"Depends: (\S+)", depends), "usr/lib/debug/boot/vmlinux-*"),
        "ceph-mon": (["ceph-mon", "ceph-mon-dbg"], "usr/bin/ceph-mon"),
    }
    programs = []
    for name, (packages, pattern) in sources.items():
        folder = cache / "corpus" / name
        if not folder.exists():
            _fetch(folder, packages, pattern, separate_debug=name != "vmlinux")
        programs.append(Program(name, folder / "binary", folder / "debug", name in LARGE))
    return programs
