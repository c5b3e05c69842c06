"""Builds an obfuscated Android release from app/ and tests/apk/plugin.c, as Gradle lays one out.

Each part is built when it is first asked for, so keep one Release for a whole test session.
"""

import hashlib
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.android.dex import Dex, Vdex, assemble, build_vdex, content_id, r8_marker
from tests.apk.apks import Apk, Files, Library, build_apk, build_library

APP = Path(__file__).absolute().with_name("app")
ABI = "arm64-v8a"
SONAME = "libshop.so"
LIBRARY = f"lib/{ABI}/{SONAME}"

# What app/mapping.txt makes of some frames. The key is the method's descriptor and its line or,
# if it has no line table, its dex pc. Each chain is innermost first.
ORIGINAL: Mapping[tuple[str, int], list[tuple[str, str, int]]] = {
    ("Lb/a$a;->run()V", 1): [("com.example.pay.Gateway$Request.run", "Gateway.kt", 42)],
    ("Lb/a;->a()V", 2): [
        ("com.example.pay.Gateway.send", "Gateway.kt", 31),
        ("com.example.pay.Gateway.charge", "Gateway.kt", 15),
    ],
    ("La/a;->b()V", 3): [
        ("com.example.shop.Cart.submit", "Cart.java", 48),
        ("com.example.shop.Cart.pay", "Cart.java", 41),
    ],
    ("La/a;->a(I)I", 2): [
        ("com.example.shop.Prices.divide", "Prices.java", 7),
        ("com.example.shop.Cart.average", "Cart.java", 55),
        ("com.example.shop.Cart.checkout", "Cart.java", 21),
    ],
    ("La/a;->a(I)I", 3): [("com.example.shop.Cart.checkout", "Cart.java", 22)],
    ("La/a;->a()V", 5): [("com.example.shop.Cart.clear", "Cart.java", 30)],
    ("Lcom/example/shop/MainActivity;->onCreate(Landroid/os/Bundle;)V", 2): [
        ("com.example.shop.MainActivity.onCreate", "MainActivity.java", 12)
    ],
}


def write_zip(path: Path, files: Files, method: int = zipfile.ZIP_DEFLATED) -> Path:
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content.read_bytes() if isinstance(content, Path) else content)
    return path


@dataclass(frozen=True)
class Release:
    folder: Path
    # Without it the DEX files do not name their mapping, as with ProGuard.
    marked: bool = True

    @cached_property
    def _mapping_body(self) -> str:
        return (APP / "mapping.txt").read_text()

    @cached_property
    def _map_hash(self) -> str:
        return hashlib.sha256(self._mapping_body.encode()).hexdigest()

    @property
    def map_id(self) -> str:
        """The mapping's pg_map_id, without `r8:`."""
        return self._map_hash[:7]

    @cached_property
    def mapping(self) -> Path:
        header = [
            "compiler: R8",
            "compiler_version: 8.5.35",
            "min_api: 24",
            '{"id":"com.android.tools.r8.mapping","version":"2.2"}',
            f"pg_map_id: {self.map_id}",
            f"pg_map_hash: SHA-256 {self._map_hash}",
        ]
        path = self.folder / "mapping.txt"
        path.write_text("".join(f"# {line}\n" for line in header) + self._mapping_body)
        return path

    @property
    def mapping_id(self) -> str:
        return content_id(self.mapping.read_bytes())

    @cached_property
    def dex(self) -> dict[str, Dex]:
        """classes.dex and classes2.dex, by name."""
        strings = [r8_marker(self.map_id)] if self.marked else []
        files = {}
        for sources in (APP / "classes", APP / "classes2"):
            classes = [source.read_text() for source in sorted(sources.iterdir())]
            name = f"{sources.name}.dex"
            files[name] = assemble(self.folder / name, *classes, strings=strings)
        return files

    @cached_property
    def library(self) -> Library:
        return build_library(self.folder, ABI, f"-Wl,-soname,{SONAME}")

    @property
    def _dex_files(self) -> dict[str, Path]:
        return {name: dex.path for name, dex in self.dex.items()}

    @cached_property
    def apk(self) -> Apk:
        """Aligned and signed, with the DEX files and the stripped library stored."""
        files = self._dex_files | {LIBRARY: self.library.stripped}
        return build_apk(self.folder / "unsigned.apk", files).signed(self.folder / "app.apk")

    @cached_property
    def deflated_apk(self) -> Apk:
        """One from which a device must extract everything."""
        files = self._dex_files | {LIBRARY: self.library.stripped}
        return build_apk(self.folder / "deflated.apk", {}, deflated=files)

    @cached_property
    def splits(self) -> tuple[Apk, Apk]:
        """The base, with the DEX files, and the split with the library."""
        native = {LIBRARY: self.library.stripped}
        return (
            build_apk(self.folder / "base-master.apk", self._dex_files),
            build_apk(self.folder / "base-arm64_v8a.apk", native, split="config.arm64_v8a"),
        )

    @cached_property
    def apks(self) -> Path:
        """The splits as bundletool packs them."""
        files = {f"splits/{apk.path.name}": apk.path for apk in self.splits}
        return write_zip(self.folder / "app.apks", {"toc.pb": b"\n\0", **files}, zipfile.ZIP_STORED)

    @cached_property
    def symbols_zip(self) -> Path:
        files = {f"{ABI}/{SONAME}.dbg": self.library.debug}
        return write_zip(self.folder / "native-debug-symbols.zip", files)

    @cached_property
    def aab(self) -> Path:
        metadata = "BUNDLE-METADATA/com.android.tools.build"
        files: Files = {
            "BundleConfig.pb": b"\n\0",
            "base/manifest/AndroidManifest.xml": b"\n\0",
            **{f"base/dex/{name}": path for name, path in self._dex_files.items()},
            f"base/{LIBRARY}": self.library.stripped,
            f"{metadata}.debugsymbols/{ABI}/{SONAME}.dbg": self.library.debug,
            f"{metadata}.obfuscation/proguard.map": self.mapping,
        }
        return write_zip(self.folder / "app.aab", files)

    @cached_property
    def jar(self) -> Apk:
        """The DEX files, stored and aligned, as in the system's jars."""
        files: Files = {"META-INF/MANIFEST.MF": b"Manifest-Version: 1.0\r\n", **self._dex_files}
        raw = write_zip(self.folder / "unaligned.jar", files, zipfile.ZIP_STORED)
        return Apk(raw).aligned(self.folder / "app.jar", 4)

    @cached_property
    def vdex(self) -> Vdex:
        return build_vdex(self.folder / "base.vdex", [dex.data for dex in self.dex.values()])
