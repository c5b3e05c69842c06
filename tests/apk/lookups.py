"""What the APK tests share: asking about a library's every instruction, and editing ZIP records."""

import struct
import zipfile
from pathlib import Path
from typing import Any

from tests.apk.apks import Apk, Library
from tests.oracle import llvm
from tests.support.api import Api

LIB = "lib/x86_64/libplugin.so"

# Fields of a record of the central directory: where each is, and its format.
FIELDS = {
    "flags": (8, "<H"),
    "method": (10, "<H"),
    "crc": (16, "<I"),
    "packed_size": (20, "<I"),
    "size": (24, "<I"),
    "header_offset": (42, "<I"),
}


def chain(answer: dict[str, Any]) -> llvm.Chain:
    return tuple(
        llvm.Frame(f["linkage_name"], llvm.normal_path(f["file"]), f["line"], f["column"])
        for f in answer["frames"]
    )


def look_up(api: Api, module_id: str, library: Library, start: int = 0) -> dict[str, Any]:
    """Asks by file offset about each instruction of the library that starts at `start`."""
    offsets = [start + library.offset(address) for address in library.instructions]
    return api.look_up(module_id, *offsets, kind="FILE_OFFSET")


def expect_frames(api: Api, module_id: str, library: Library, start: int = 0) -> dict[str, Any]:
    """Checks the answers against llvm-symbolizer's, and returns the module's result."""
    answer = look_up(api, module_id, library, start)
    expected = llvm.symbolize(library.path, library.instructions)
    assert any(len(frames) == 2 for frames in expected)
    assert [chain(address) for address in answer["addresses"]] == expected, answer["result"]
    result: dict[str, Any] = answer["result"]
    return result


def members(reply: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Those of an uploaded APK, by name."""
    return {member["name"]: member for member in reply["builds"][0]["members"]}


def edit_record(apk: Apk, name: str, **values: int) -> None:
    data = bytearray(apk.path.read_bytes())
    record = data.rindex(name.encode()) - 46
    for field, value in values.items():
        at, form = FIELDS[field]
        struct.pack_into(form, data, record + at, value)
    apk.path.write_bytes(data)


def write_zip(path: Path, files: list[tuple[str, bytes]], method: int = zipfile.ZIP_STORED) -> Apk:
    """For the names and numbers of entries that Android's tools will not write."""
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in [("AndroidManifest.xml", b"<manifest/>"), *files]:
            archive.writestr(name, content)
    return Apk(path)
