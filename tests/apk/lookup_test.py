"""An APK's ID and an offset into it give the frames that LLVM gives for the library."""

import hashlib
import zipfile

import pytest

from tests.apk.apks import ABIS, Apk, build_apk, build_library, package
from tests.apk.lookups import LIB, chain, expect_frames, look_up, members, write_zip
from tests.oracle import llvm
from tests.support.daemon import TELESYM, run


@pytest.fixture(scope="module")
def universal(tmp_path_factory, daemon):
    """A signed APK with a library for every ABI, uploaded as a user would."""
    folder = tmp_path_factory.mktemp("universal")
    libraries = {f"lib/{abi}/libplugin.so": build_library(folder, abi) for abi in ABIS}
    files = {"assets/before": b"x" * 5000} | {name: lib.path for name, lib in libraries.items()}
    apk = build_apk(folder / "aligned.apk", files).signed(folder / "base.apk")
    assert b"APK Sig Block 42" in apk.path.read_bytes()
    daemon.telesym("upload", apk.path)
    return apk, libraries


def test_the_id_and_the_members_are_those_of_hashlib_and_zipalign(api, universal):
    apk, libraries = universal
    assert run(TELESYM, "id", apk.path).stdout == apk.id + "\n"
    listed = api.call("GetBuild", id=apk.id)["build"]["members"]
    assert {m["name"]: (m["id"], int(m["file_offset"]), int(m["size"])) for m in listed} == {
        name: (library.id, apk.offsets[name], library.path.stat().st_size)
        for name, library in libraries.items()
    }


@pytest.mark.parametrize("abi", ABIS)
def test_every_instruction_of_each_abi(api, universal, abi):
    apk, libraries = universal
    name = f"lib/{abi}/libplugin.so"
    (member,) = expect_frames(api, apk.id, libraries[name], apk.offsets[name])["members"]
    assert (member["name"], int(member["file_offset"])) == (name, apk.offsets[name])
    assert member["result"]["id"] == libraries[name].id


def test_return_addresses_step_back_by_each_members_architecture(daemon, universal):
    apk, libraries = universal
    offsets, expected = [], []
    for name, library in libraries.items():
        addresses = list(library.instructions)
        chains = llvm.symbolize(library.path, addresses)
        (call,) = (
            i
            for i, address in enumerate(addresses)
            if library.instructions[address].startswith(("call", "bl", "jalr"))
            and chains[i][0].name == "notify"
        )
        assert chains[call] != chains[call + 1]
        offsets.append(apk.offsets[name] + library.offset(addresses[call + 1]) + ("v7a" in name))
        expected.append((name, chains[call]))
    answers = daemon.symbolize(apk.id, offsets, "--return-addresses", kind="file-offset")
    assert [(answer["member"], chain(answer)) for answer in answers] == expected


def test_an_offset_outside_the_code_has_a_reason(daemon, universal):
    apk, libraries = universal
    start, size = apk.offsets[LIB], libraries[LIB].path.stat().st_size
    outside = [0, apk.offsets["assets/before"], start - 1, start + size, 1 << 40, (1 << 64) - 1]
    answers = daemon.symbolize(apk.id, [*outside, start, start + size - 1], kind="file-offset")
    assert [a["status"] for a in answers] == ["NO_MEMBER"] * len(outside) + ["OUT_OF_RANGE"] * 2


def test_an_apk_has_no_virtual_addresses(api, universal):
    result = api.look_up(universal[0].id, 0x1000)["result"]
    assert result["status"] == "MODULE_STATUS_UNSUPPORTED_INPUT"
    assert "APK" in result["message"]


def test_an_absolute_address_goes_through_its_mapping(api, universal):
    apk, libraries = universal
    library, base = libraries[LIB], 0x7F0000000000
    addresses = [base + library.offset(address) for address in library.instructions]
    mapping = {"start": base, "file_offset": apk.offsets[LIB]}
    answer = api.look_up(apk.id, *addresses, kind="ABSOLUTE_ADDRESS", mapping=mapping)
    expected = llvm.symbolize(library.path, library.instructions)
    assert [chain(address) for address in answer["addresses"]] == expected


def test_split_apks_are_builds_of_their_own(api, daemon, tmp_path):
    name, library = "lib/arm64-v8a/libplugin.so", build_library(tmp_path, "arm64-v8a")
    folder = tmp_path / "splits"
    folder.mkdir()
    base = build_apk(folder / "base.apk", {"assets/a": b"no code"})
    split = build_apk(folder / "split.apk", {name: library.path}, split="config.arm64_v8a")
    daemon.telesym("upload", folder)
    expect_frames(api, split.id, library, split.offsets[name])
    answer = look_up(api, base.id, library, split.offsets[name])
    assert {address["status"] for address in answer["addresses"]} == {"ADDRESS_STATUS_NO_MEMBER"}


def test_a_realigned_apk_has_another_id_and_other_offsets(api, tmp_path):
    library = build_library(tmp_path, "x86_64", "-DLARGE=50000", page=16384)
    small = build_apk(tmp_path / "4k.apk", {LIB: library.path})
    large = small.aligned(tmp_path / "16k.apk", 16384)
    assert (small.offsets[LIB], large.offsets[LIB]) == (4096, 16384)
    assert small.id != large.id
    for apk in (small, large):
        assert api.upload(apk.path)["builds"][0]["id"] == apk.id
    for apk in (small, large):
        expect_frames(api, apk.id, library, apk.offsets[LIB])


def zip64(path, files):
    apk = package(path, files, "-fz")
    assert b"PK\6\6" in path.read_bytes()
    return apk


def zip64_offsets(path, files):
    """Every size and offset is in a zip64 field, as they are past 4 GiB."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 20)
        return write_zip(path, [(name, file.read_bytes()) for name, file in files.items()])


def many_entries(count):
    def write(path, files):
        fillers = [(f"res/{n}", b"") for n in range(count - 1 - len(files))]
        return write_zip(path, fillers + [(name, f.read_bytes()) for name, f in files.items()])

    return write


def descriptors(path, files):
    apk = package(path, files, "-fd")
    assert b"PK\7\10" in path.read_bytes()
    return apk


def unsorted(path, files):
    package(path, files)
    with zipfile.ZipFile(path, "a") as archive:
        archive.filelist.reverse()
        archive.comment = b"rewritten"
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist()[-1] == "AndroidManifest.xml"
    return Apk(path)


def comments(path, files):
    package(path, files)
    with zipfile.ZipFile(path, "a") as archive:
        for entry in archive.filelist:
            entry.comment = b"PK\1\2 about " + entry.filename.encode()
        archive.comment = b"c" * 65535
    return Apk(path)


SHAPES = {f.__name__: f for f in (zip64, zip64_offsets, descriptors, unsorted, comments)} | {
    "65535_entries": many_entries(65535),
    "65536_entries": many_entries(65536),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_zip(api, tmp_path, library, shape):
    other = build_library(tmp_path, "x86")
    apk = SHAPES[shape](tmp_path / "base.apk", {"lib/x86/libz.so": other.path, LIB: library.path})
    assert api.upload(apk.path)["builds"][0]["id"] == apk.id
    for each in (library, other):
        expect_frames(api, apk.id, each, apk.path.read_bytes().index(each.path.read_bytes()))


def test_a_deflated_library_is_found_by_its_build_id_and_never_by_offset(api, tmp_path):
    library = build_library(tmp_path, "x86_64", "-DLARGE=1000000")
    apk = build_apk(tmp_path / "base.apk", {}, deflated={LIB: library.path})
    reply = api.upload(apk.path)
    assert "file_offset" not in members(reply)[LIB]
    (file,) = reply["builds"][1]["files"]
    assert file["name"] == f"base.apk!/{LIB}"
    assert file["sha256"] == hashlib.sha256(library.path.read_bytes()).hexdigest()
    expect_frames(api, library.id, library)
    answer = look_up(api, apk.id, library, apk.offsets[LIB])
    assert {address["status"] for address in answer["addresses"]} == {"ADDRESS_STATUS_NO_MEMBER"}


def test_members_are_known_by_content_and_archives_are_not_entered(api, tmp_path, library):
    nested = build_apk(tmp_path / "nested.apk", {LIB: build_library(tmp_path).path})
    tiny = write_zip(tmp_path / "tiny.apk", [])
    files = {"assets/n.apk": nested.path, "assets/t.apk": tiny.path, "lib/x86/libtext.so": b"text"}
    apk = build_apk(tmp_path / "base.apk", files | {"assets/engine.bin": library.path})
    assert list(members(api.upload(apk.path))) == ["assets/engine.bin"]
    expect_frames(api, apk.id, library, apk.offsets["assets/engine.bin"])


def test_a_library_with_no_build_id(api, tmp_path):
    library = build_library(tmp_path, build_id="")
    apk = build_apk(tmp_path / "base.apk", {LIB: library.path})
    digest = hashlib.sha256(library.path.read_bytes()).hexdigest()
    assert members(api.upload(apk.path))[LIB]["id"] == f"sha256:{digest}"
    expect_frames(api, apk.id, library, apk.offsets[LIB])


def test_a_gsym_beside_a_stripped_library(api, tmp_path, library):
    apk = build_apk(
        tmp_path / "base.apk", {LIB: library.stripped}, deflated={"assets/sym": library.gsym}
    )
    assert {member["id"] for member in members(api.upload(apk.path)).values()} == {library.id}
    answer = look_up(api, apk.id, library, apk.offsets[LIB])
    assert answer["result"]["members"][0]["result"]["symbol_source"] == "SYMBOL_SOURCE_GSYM"
    # Gsym has no columns.
    assert [[frame[:3] for frame in chain(address)] for address in answer["addresses"]] == [
        [frame[:3] for frame in frames]
        for frames in llvm.symbolize(library.path, library.instructions)
    ]


@pytest.mark.parametrize("debug_first", [True, False])
def test_a_debug_file_uploaded_before_or_after(api, tmp_path, library, debug_first):
    apk = build_apk(tmp_path / "base.apk", {LIB: library.stripped})
    if debug_first:
        api.upload(library.debug)
    api.upload(apk.path)
    if not debug_first:
        answers = look_up(api, apk.id, library, apk.offsets[LIB])["addresses"]
        assert {chain(a) for a in answers} == {(), (llvm.Frame("run", "", 0, 0),)}
        api.upload(library.debug)
    expect_frames(api, apk.id, library, apk.offsets[LIB])


def test_uploading_the_apk_again_restores_a_deleted_member(api, daemon, tmp_path, library):
    apk = build_apk(tmp_path / "base.apk", {LIB: library.path})
    daemon.telesym("upload", apk.path)
    daemon.telesym("delete", library.id)
    answer = look_up(api, apk.id, library, apk.offsets[LIB])
    assert {a["status"] for a in answer["addresses"]} == {"ADDRESS_STATUS_MEMBER_FAILED"}
    assert answer["result"]["members"][0]["result"]["status"] == "MODULE_STATUS_NOT_FOUND"
    daemon.telesym("upload", apk.path)
    expect_frames(api, apk.id, library, apk.offsets[LIB])


def test_the_library_outlives_its_apk(api, tmp_path, library):
    apk = build_apk(tmp_path / "base.apk", {LIB: library.path})
    api.upload(apk.path)
    api.call("DeleteBuild", id=apk.id)
    assert api.status(apk.id, kind="FILE_OFFSET") == "NOT_FOUND"
    expect_frames(api, library.id, library)
