"""Uploading what a release build leaves: APKs, splits, a bundle, a jar and the symbols zip."""

import itertools

import pytest

from tests.android.answers import expect_methods, refusal
from tests.android.release import LIBRARY, write_zip
from tests.apk.apks import build_apk
from tests.cli.table import ids, show, table
from tests.oracle import llvm


def expect_native_lines(daemon, library, module, start=0):
    addresses = list(library.instructions)
    offsets = [start + library.offset(address) for address in addresses]
    answers = daemon.symbolize(module, offsets, kind="file-offset")
    assert [[(f["function"], f["line"]) for f in answer["frames"]] for answer in answers] == [
        [(frame.name, frame.line) for frame in chain]
        for chain in llvm.symbolize(library.path, addresses)
    ]


def expect_dex_members(daemon, release, apk):
    for name, dex in release.dex.items():
        expect_methods(daemon, apk.id, dex.methods, apk.offsets[name])


def dex_ids(release):
    return [dex.id for dex in release.dex.values()]


@pytest.mark.parametrize("order", list(itertools.permutations(["apk", "symbols", "mapping"]))[::2])
def test_an_apk_with_its_symbols_and_mapping_answers_in_any_order(daemon, release, order):
    apk = release.apk
    paths = {"apk": apk.path, "symbols": release.symbols_zip, "mapping": release.mapping}
    done = daemon.telesym("upload", "--require", "inlined", *(paths[name] for name in order))
    assert set(ids(done)) == {apk.id, release.library.id, release.mapping_id, *dex_ids(release)}
    expect_dex_members(daemon, release, apk)
    expect_native_lines(daemon, release.library, apk.id, apk.offsets[LIBRARY])


def test_show_says_which_mapping_an_apk_names_and_whether_it_is_stored(daemon, release):
    daemon.telesym("upload", release.apk.path)
    assert show(daemon, release.apk.id)["mapping_ids"] == [f"r8:{release.map_id}"]
    assert f"r8:{release.map_id}, not stored" in daemon.telesym("show", release.apk.id).stdout
    daemon.telesym("upload", release.mapping)
    for build in (release.apk.id, release.dex["classes2.dex"].id):
        shown = daemon.telesym("show", build).stdout
        assert f"r8:{release.map_id}, stored as {release.mapping_id}" in shown


def test_deflated_dex_files_are_members_with_no_offset(daemon, release):
    daemon.telesym("upload", release.deflated_apk.path)
    members = {m["name"]: m for m in show(daemon, release.deflated_apk.id)["members"]}
    for name, dex in release.dex.items():
        assert members[name]["id"] == dex.id
        assert "file_offset" not in members[name]
        expect_methods(daemon, dex.id, dex.methods)


def test_a_damaged_dex_file_does_not_block_the_others(daemon, release, tmp_path):
    first, second = release.dex.values()
    apk = build_apk(
        tmp_path / "a.apk", {"classes.dex": first.data[:-9], "classes2.dex": second.path}
    )
    assert "a.apk!/classes.dex: the DEX file is truncated" in refusal(daemon, apk.path)
    expect_methods(daemon, apk.id, second.methods, apk.offsets["classes2.dex"])


def test_a_jar_of_dex_files_is_as_an_apk_and_one_of_classes_is_not(daemon, release, tmp_path):
    assert ids(daemon.telesym("upload", release.jar.path)) == [release.jar.id, *dex_ids(release)]
    assert show(daemon, release.jar.id)["files"][0]["format"] == "jar"
    expect_dex_members(daemon, release, release.jar)
    files = {"A.class": b"\xca\xfe\xba\xbe", "libshop.so": release.library.path}
    assert ids(daemon.telesym("upload", write_zip(tmp_path / "a.jar", files))) == [
        release.library.id
    ]


def test_a_bundle_gives_its_code_symbols_and_mapping(daemon, release):
    assert table(daemon.telesym("upload", "--require", "lines", release.aab)) == [
        *([dex.id, "dex", "yes", "yes", "-", name] for name, dex in release.dex.items()),
        [release.library.id, "arm64", "yes", "yes", "yes", "libshop.so, libshop.so.dbg"],
        [release.mapping_id, "-", "-", "-", "-", "proguard.map"],
    ]
    expect_native_lines(daemon, release.library, release.library.id)
    assert show(daemon, f"r8:{release.map_id}")["id"] == release.mapping_id


@pytest.mark.parametrize("packed", [False, True], ids=["loose", "apks"])
def test_each_split_answers_by_its_own_id(daemon, release, packed):
    base, native = release.splits
    paths = [release.apks] if packed else [base.path, native.path]
    daemon.telesym("upload", *paths, release.symbols_zip)
    expect_dex_members(daemon, release, base)
    expect_native_lines(daemon, release.library, native.id, native.offsets[LIBRARY])


def test_a_symbols_zip_may_hold_only_symbol_tables(daemon, release, tmp_path):
    library, sym = release.library, tmp_path / "libshop.so.sym"
    llvm.tool("objcopy", "--strip-debug", library.path, sym)
    archive = write_zip(tmp_path / "native-debug-symbols.zip", {"arm64-v8a/libshop.so.sym": sym})
    assert table(daemon.telesym("upload", "--require", "names", archive)) == [
        [library.id, "arm64", "yes", "no", "no", "libshop.so.sym"]
    ]
