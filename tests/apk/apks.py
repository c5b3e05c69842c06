"""Makes APKs and their libraries with Android's tools, and finds out about them without telesym."""

import hashlib
import re
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.oracle import llvm
from tests.support.daemon import run

PLUGIN = Path(__file__).absolute().with_name("plugin.c")
FRAMEWORK = "/usr/share/android-framework-res/framework-res.apk"

# Each ABI's target for clang.
ABIS = {
    "arm64-v8a": "aarch64-linux-android24",
    "armeabi-v7a": "thumbv7a-linux-androideabi24",
    "x86": "i686-linux-android24",
    "x86_64": "x86_64-linux-android24",
    "riscv64": "riscv64-linux-android35",
}

# What goes into an APK, by its name there.
Files = Mapping[str, Path | bytes]


@dataclass(frozen=True)
class Library:
    # With code and DWARF.
    path: Path
    id: str

    def _copy(self, suffix: str, flag: str) -> Path:
        llvm.tool("objcopy", flag, self.path, self.path.with_suffix(suffix))
        return self.path.with_suffix(suffix)

    @cached_property
    def stripped(self) -> Path:
        return self._copy(".stripped", "--strip-all")

    @cached_property
    def debug(self) -> Path:
        return self._copy(".debug", "--only-keep-debug")

    @cached_property
    def gsym(self) -> Path:
        llvm.tool("gsymutil", "--convert", self.path, "-o", self.path.with_suffix(".gsym"))
        return self.path.with_suffix(".gsym")

    @cached_property
    def text(self) -> llvm.Section:
        return llvm.section(self.path, ".text")

    @cached_property
    def instructions(self) -> dict[int, str]:
        """The mnemonic at each address of plugin.c's functions."""
        text = llvm.tool("objdump", "-d", "--no-show-raw-insn", "-j", ".text", self.path)
        found = {int(a, 16): name for a, name in re.findall(r"^ +(\w+): +\t(\S+)", text, re.M)}
        spans = [(s.start & ~1, s.size) for s in llvm.symbols(self.path) if s.kind == "FUNC"]
        return {a: name for a, name in found.items() if any(0 <= a - s < n for s, n in spans)}

    def offset(self, address: int) -> int:
        return address - self.text.address + self.text.offset


def build_library(
    folder: Path, abi: str = "x86_64", *flags: str, page: int = 4096, build_id: str | None = None
) -> Library:
    """Each has code of its own and, unless `build_id` is "", a build ID of its own."""
    build_id = secrets.token_hex(20) if build_id is None else build_id
    path = folder / f"lib{secrets.token_hex(4)}.so"
    compile_flags = [f"--target={ABIS[abi]}", "-O2", "-g", "-fPIC"]
    link = f"-Wl,-e,run,-z,max-page-size={page},--build-id={build_id and '0x' + build_id or 'none'}"
    link_flags = ["-shared", "-nostdlib", "-fuse-ld=lld", link]
    seed = f"-DSEED={secrets.randbelow(1 << 30) + (1 << 20)}"
    run("clang-19", *compile_flags, *link_flags, seed, *flags, PLUGIN, "-o", path)
    return Library(path, build_id)


@dataclass(frozen=True)
class Apk:
    path: Path

    @property
    def id(self) -> str:
        with zipfile.ZipFile(self.path) as archive, self.path.open("rb") as file:
            file.seek(archive.start_dir)
            return "apk:" + hashlib.sha256(file.read()).hexdigest()[:32]

    @cached_property
    def offsets(self) -> dict[str, int]:
        """Where each entry's data starts. zipalign cannot read zip64."""
        text = run("zipalign", "-c", "-v", "4", self.path, check=False).stdout
        return {name: int(at) for at, name in re.findall(r"^ *(\d+) (.*) \(.*\)$", text, re.M)}

    def aligned(self, path: Path, alignment: int = 4096) -> "Apk":
        run("zipalign", "-f", str(alignment), self.path, path)
        return Apk(path)

    def signed(self, path: Path) -> "Apk":
        """With a signing block before the directory, and no new entries."""
        key, certificate = path.with_suffix(".pk8"), path.with_suffix(".pem")
        curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        subject = ["-x509", "-subj", "/CN=test", "-out", str(certificate)]
        pem = run("openssl", "req", *curve, *subject, "-keyout", "-").stdout
        run("openssl", "pkcs8", "-topk8", "-nocrypt", "-outform", "DER", "-out", key, input=pem)
        flags = ["--v1-signing-enabled", "false", "--min-sdk-version", "24", "--out", str(path)]
        run("apksigner", "sign", "--key", key, "--cert", certificate, *flags, self.path)
        return Apk(path)


def package(
    path: Path, files: Files, *zip_flags: str, split: str = "", deflated: Files | None = None
) -> Apk:
    """An APK that is not yet aligned: aapt's manifest, then `deflated`, then `files`, stored."""
    with tempfile.TemporaryDirectory(dir=path.parent) as name:
        folder = Path(name)
        manifest = folder / "AndroidManifest.xml"
        attribute = f'split="{split}"' if split else ""
        manifest.write_text(f'<manifest package="org.example.app" {attribute}/>')
        run("aapt", "package", "-f", "-M", manifest, "-I", FRAMEWORK, "-F", path)
        for level, group in (("-6", deflated or {}), ("-0", files)):
            for member, content in group.items():
                (folder / member).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, Path):
                    shutil.copyfile(content, folder / member)
                else:
                    (folder / member).write_bytes(content)
            if group:
                names = "\n".join(group)
                run("zip", level, "-X", *zip_flags, path.absolute(), "-@", cwd=folder, input=names)
    return Apk(path)


def build_apk(
    path: Path, files: Files, alignment: int = 4096, split: str = "", deflated: Files | None = None
) -> Apk:
    raw = package(path.with_suffix(".unaligned"), files, split=split, deflated=deflated)
    apk = raw.aligned(path, alignment)
    raw.path.unlink()
    return apk
