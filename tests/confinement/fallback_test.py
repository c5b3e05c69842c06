"""A build whose DWARF does not fit in a worker's memory."""

import os
import time

import pytest

from tests.cli.subject import AT_LEAF, LEAF, Program, frames
from tests.support.api import Api
from tests.support.daemon import TELESYMD, Daemon, run

SMALL = ("--worker-memory", "32MiB")
NAME_ONLY = [("demo::Leaf(int)", "", 0)]
NOTICE = (
    "the DWARF of large: left out: reading it takes more than the limit of 32 MiB of memory; "
    "raise telesymd's --worker-memory"
)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A program whose strings inflate to 48 MiB."""
    folder = tmp_path_factory.mktemp("large")
    plain, strings = Program.build(folder / "plain"), folder / "strings"
    plain.objcopy(folder / "copy", f"--dump-section=.debug_str={strings}")
    os.truncate(strings, 48 << 20)
    padded = plain.objcopy(folder / "padded", f"--update-section=.debug_str={strings}")
    return padded.objcopy(folder / "large", "--compress-debug-sections=zlib")


@pytest.fixture
def small(tmp_path):
    with Daemon(tmp_path / "store", *SMALL) as daemon:
        yield daemon


def at_leaf(daemon, program):
    return frames(daemon.symbolize(program.id, [program.symbol(LEAF)[0]])[0])


def index_of(daemon, program):
    return Api(daemon).call("GetBuild", id=program.id, wait=True)["build"]["index"]


@pytest.mark.parametrize("flags", [[], ["--no-wait"]])
def test_the_symbol_table_answers_and_everything_says_so(small, large, flags):
    assert (NOTICE in small.telesym("upload", *flags, large.path).stderr) == (not flags)
    assert at_leaf(small, large) == NAME_ONLY
    assert NOTICE in small.telesym("show", large.id).stdout
    assert small.telesym("symbolize", large.id, "0x1000").stderr.count(NOTICE) == 1
    result = Api(small).look_up(large.id)["result"]
    assert (result["status"], result["message"]) == ("MODULE_STATUS_OK", NOTICE)
    assert result["symbol_source"] == "SYMBOL_SOURCE_SYMBOL_TABLE"


def test_an_upload_that_requires_lines_fails(small, large):
    done = small.telesym("upload", "--require", "lines", large.path, check=False)
    assert (done.returncode, "has no lines" in done.stderr) == (1, True)


def test_another_format_still_gives_lines(small, large, tmp_path):
    start, size = large.symbol(LEAF)
    (tmp_path / "large.sym").write_text(
        f"MODULE Linux unknown {'0' * 33} large\n"
        f"INFO CODE_ID {large.id}\nFILE 0 leaf.cc\n"
        f"FUNC {start:x} {size:x} 0 leaf\n{start:x} {size:x} 7 0\n"
    )
    small.telesym("upload", tmp_path / "large.sym", large.path)
    assert at_leaf(small, large) == [("leaf", "leaf.cc", 7)]


@pytest.mark.parametrize("order", [1, -1], ids=["large-last", "large-first"])
def test_a_file_that_is_too_large_costs_no_other_its_lines(small, large, order, tmp_path):
    # The file with the most .debug_info is read first, and no other is read if it is sound.
    padded, info = Program(large.path.with_name("padded")), tmp_path / "info"
    padded.objcopy(tmp_path / "copy", f"--dump-section=.debug_info={info}")
    os.truncate(info, info.stat().st_size + 16)
    longer = padded.objcopy(tmp_path / "longer", f"--update-section=.debug_info={info}")
    richest = longer.objcopy(tmp_path / "large", "--compress-debug-sections=zlib")
    for path in [large.path.with_name("plain"), richest.path][::order]:
        small.telesym("upload", "--no-wait", path)
    assert at_leaf(small, large) == AT_LEAF
    assert "large: left out" in Api(small).look_up(large.id)["result"]["message"]


def test_a_file_with_no_other_names_is_refused(small, large, tmp_path):
    debug = large.objcopy(tmp_path / "debug", "--only-keep-debug")
    nameless = debug.objcopy(tmp_path / "nameless", "--strip-all", "--keep-section=.debug_*")
    done = small.telesym("upload", nameless.path, check=False)
    assert (done.returncode, "32 MiB of memory" in done.stderr) == (1, True)
    assert Api(small).status(large.id) == "NOT_FOUND"


def test_the_fallback_outlives_a_restart_and_a_collection(small, large):
    small.telesym("upload", large.path)
    small.stop()
    (index,) = small.store.glob("default/indexes/*/*/*/*")
    outdated = index.with_stem("0" * 32)
    outdated.write_bytes(index.read_bytes())
    for path in (index, outdated):
        os.utime(path, (time.time() - 1e7,) * 2)
    run(TELESYMD, "collect", "--store", small.store)
    assert (index.exists(), outdated.exists()) == (True, False)
    with Daemon(small.store, *SMALL) as again:
        assert index_of(again, large)["warnings"] == [NOTICE]
    assert "indexed" not in again.log


def test_the_fallback_does_not_outlive_a_raised_limit(small, large):
    small.telesym("upload", large.path)
    small.stop()
    with Daemon(small.store, "--worker-memory", "40MiB") as larger:
        assert "40 MiB" in index_of(larger, large)["warnings"][0]
    with Daemon(small.store) as roomy:
        assert at_leaf(roomy, large) == AT_LEAF
        assert Api(roomy).look_up(large.id)["result"]["message"] == ""


def test_a_replica_takes_the_full_index_that_another_made(small, large):
    small.telesym("upload", large.path)
    assert at_leaf(small, large) == NAME_ONLY
    before = index_of(small, large)
    with Daemon(small.store) as roomy:
        full = index_of(roomy, large)
    assert full["has_lines"]
    assert full["generation"] != before["generation"]
    # This reads the store as the cache's periodic check does, while the fallback is open.
    assert index_of(small, large) == full
    with Daemon(small.store, *SMALL) as fresh:
        assert at_leaf(fresh, large) == AT_LEAF
