"""Builds that hold files of several formats, some of which do not belong together."""

import pytest

from tests.apk.apks import build_apk, build_library
from tests.breakpad.dump import dump
from tests.elf.programs import GCC, INNER, Workshop, name_only, places
from tests.oracle import llvm
from tests.support.api import Api
from tests.support.daemon import run


@pytest.fixture
def shop(tmp_path, daemon):
    return Workshop(tmp_path, daemon)


def as_gsym(program, source=None):
    path = program.path.with_suffix(".gsym")
    llvm.tool("gsymutil", "--convert", source or program.path, "--out-file", path)
    return path


def as_breakpad(program):
    path = program.path.with_suffix(".sym")
    path.write_text(dump(program))
    return path


def at_call(shop, program):
    return places(shop.at(program, program.call("probe_inner").address))


@pytest.mark.parametrize("convert", [as_gsym, as_breakpad])
def test_the_symbol_file_of_another_link_is_left_out(shop, convert):
    program = shop.build(GCC, "chain.c")
    other = shop.build(f"{GCC} -O0", "chain.c", build_id=program.id)
    done = shop.daemon.telesym("upload", program.copy("symbols", "--strip-debug"), convert(other))
    assert "of another link" in done.stderr
    assert at_call(shop, program) == name_only("outer")


def test_patchelf_does_not_move_a_breakpad_files_functions(shop):
    program = shop.build(f"{GCC} -no-pie", "chain.c")
    patched = program.copy("patched", "--strip-all")
    run("patchelf", "--set-rpath", "/a/long/path/to/some/libraries", patched)
    assert "0x00000000003ff000" in llvm.tool("readelf", "-lW", patched)
    shop.upload(patched, as_breakpad(program))
    assert at_call(shop, program) == INNER


def test_a_breakpad_file_alone_is_never_taken_for_linked_addresses(shop):
    program = shop.build(f"{GCC} -no-pie", "chain.c")
    shop.upload(as_breakpad(program))
    segments = [{"virtual_address": 0x400000, "file_size": 0x2000}]
    status = Api(shop.daemon).status(program.id, kind="FILE_OFFSET", segments=segments)
    assert status == "LAYOUT_UNKNOWN"
    refused = shop.daemon.telesym("export", program.id, "-o", shop.folder / "out", check=False)
    assert refused.returncode == 1 and "upload the binary" in refused.stderr

    names = as_gsym(program, program.copy("symbols", "--strip-debug"))
    assert "beside a Gsym file" in shop.daemon.telesym("upload", names).stderr
    assert at_call(shop, program) == name_only("outer")


def test_a_kallsyms_listing_does_not_disable_a_gsym_file(shop):
    program = shop.build(GCC, "chain.c")
    shop.upload(as_gsym(program))
    listing = "ffffffff81000000 T _stext\nffffffff81000100 T f\nffffffff81001000 T _etext\n"
    assert (
        "left out" in shop.daemon.telesym("upload", "--id", program.id, "-", input=listing).stderr
    )
    assert at_call(shop, program) == INNER


def test_a_gsym_file_wins_over_dwarf_that_lacks_its_dwz_file(shop):
    program, twin = shop.build(GCC, "chain.c"), shop.build(GCC, "chain.c")
    gsym = as_gsym(program)
    run("dwz", "-m", shop.folder / "common", program.path, twin.path)
    shop.upload(program.path)
    assert at_call(shop, program) != INNER
    shop.upload(gsym)
    assert at_call(shop, program) == INNER


def test_an_offset_in_an_apks_symbol_file_is_in_no_library(daemon, tmp_path):
    library = build_library(tmp_path)
    files = {"lib/x86_64/libx.so": library.stripped, "assets/x.debug": library.debug}
    apk = build_apk(tmp_path / "base.apk", files)
    daemon.telesym("upload", apk.path)
    code = library.offset(min(library.instructions))
    assert code < library.debug.stat().st_size
    answers = daemon.symbolize(apk.id, [apk.offsets[n] + code for n in files], kind="file-offset")
    assert [answer["status"] for answer in answers] == ["OK", "NO_MEMBER"]
