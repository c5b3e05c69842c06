"""Runs the tools that make seeds.

The other tests' helpers bring the daemon with them, which the sanitizer builds must leave out.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent.parent
FIXTURES = ROOT / "tests/fixtures"
SEEDS = ROOT / "tests/fuzz/seeds"

# Each seed by its name.
Seeds = dict[str, bytes]


def joined(*files: bytes) -> bytes:
    """Several files as one input. targets.h has the separator too."""
    return b"\n<next file>\n".join(files)


@dataclass(frozen=True)
class Workshop:
    folder: Path
    replay: Path

    def run(self, command: str, *args: str | Path, stdin: bytes = b"") -> bytes:
        """Runs in the folder, and returns the standard output."""
        done = subprocess.run(
            [*command.split(), *args],
            input=stdin,
            cwd=self.folder,
            env=os.environ | {"HOME": str(self.folder), "DEBUGINFOD_URLS": ""},
            capture_output=True,
        )
        if done.returncode != 0:
            raise RuntimeError(f"{done.args} failed:\n{done.stderr.decode(errors='replace')}")
        return done.stdout

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def link(self, command: str, *sources: str | Path, out: str = "out") -> bytes:
        """A small optimised library. Sources are fixtures by default."""
        compiler, _, flags = command.partition(" ")
        small = "-O2 -fPIC -shared -nostdlib -fno-asynchronous-unwind-tables -fno-ident"
        linker = "-B/usr/lib/llvm-19/bin -fuse-ld=lld -Wl,--build-id=sha1,-z,max-page-size=16"
        inputs = [FIXTURES / source for source in sources]
        self.run(f"{compiler} {small} {linker} {flags} -o {out}", *inputs)
        return self.read(out)

    def copy(self, flags: str, source: str = "out", out: str = "copy") -> bytes:
        self.run(f"llvm-objcopy-22 {flags} {source} {out}")
        return self.read(out)

    def encode(self, proto: str, message: str, text: str) -> bytes:
        return self.run("protoc", f"-I{ROOT}", f"--encode={message}", proto, stdin=text.encode())

    def index(self, file: bytes, job: str = "--index") -> bytes:
        (self.folder / "upload").write_bytes(file)
        self.run("", self.replay, job, "upload", "index")
        return self.read("index")
