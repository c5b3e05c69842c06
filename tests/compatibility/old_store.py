"""Writes out the store in format1/, which is kept as text.

blobs.txt gives each blob's key, and its source in files/. log.txt has the bytes of each entry of
each build's log. The first release of telesymd wrote them, once. Never change or regenerate any of
it: if a test fails, the change under test would lose somebody's store.
"""

import hashlib
import io
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("format1")


class Entry(NamedTuple):
    key: str
    decoded: str  # The Manifest in the text format, for people.
    sealed: bytes


def contents(source: str) -> bytes:
    """A .yaml file describes an ELF file, and a .members file lists a ZIP file's."""
    path = FOLDER / "files" / source
    if path.suffix == ".yaml":
        return subprocess.run(["yaml2obj-22", path], stdout=subprocess.PIPE, check=True).stdout
    if path.suffix != ".members":
        return path.read_bytes()
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, *sources in map(str.split, path.read_text().splitlines()):
            archive.writestr(zipfile.ZipInfo(name), b"".join(map(contents, sources)))
    return data.getvalue()


def entries() -> Iterator[Entry]:
    for paragraph in (FOLDER / "log.txt").read_text().split("\n\n"):
        key, *lines = paragraph.splitlines()
        decoded = "".join(line[2:] + "\n" for line in lines if line.startswith("#"))
        sealed = bytes.fromhex("".join(line for line in lines if not line.startswith("#")))
        yield Entry(key, decoded, sealed)


def objects() -> dict[str, bytes]:
    found = {"telesym.format": b"1\n"} | {entry.key: entry.sealed for entry in entries()}
    for key, source in map(str.split, (FOLDER / "blobs.txt").read_text().splitlines()):
        found[key] = contents(source)
        digest = hashlib.sha256(found[key]).hexdigest()
        assert f"/{digest}-" in key, f"{source} no longer gives the bytes that were uploaded"
    return found
