"""Fetching from Debian's debuginfod, and what becomes of the fetched files."""

import hashlib
import json
import os
import shutil

import pytest

from tests.elf.programs import INNER
from tests.support.api import Api
from tests.support.daemon import TELESYM, TELESYMD, run
from tests.upstream.servers import Debuginfod, refusing_url


@pytest.fixture(scope="module")
def debuginfod(releases, tmp_path_factory):
    files = tmp_path_factory.mktemp("files")
    for release in releases:
        for path in (release.debug, release.stripped, release.dwz):
            shutil.copy(path, files)
    server = Debuginfod(files, tmp_path_factory.mktemp("state"))
    try:
        for release in releases:
            server.wait_for(release.id, "debuginfo")
            server.wait_for(release.id, "executable")
            server.wait_for(release.dwz_id, "debuginfo")
        yield server
    finally:
        server.stop()


def files_of(daemon, build_id):
    return Api(daemon).call("GetBuild", id=build_id)["build"]["files"]


def test_a_lookup_fetches_the_debug_file_the_executable_and_the_dwz_file(
    start, debuginfod, release
):
    daemon = start("--upstream", debuginfod.url)
    assert release.inner_frames(daemon) == INNER
    result = Api(daemon).look_up(release.id, kind="FILE_OFFSET")["result"]
    assert result["layout_source"] == "LAYOUT_SOURCE_BINARY"
    files = files_of(daemon, release.id) + files_of(daemon, release.dwz_id)
    assert [(f["name"], f["sha256"], f["contributed"], f["uploader"]) for f in files] == [
        (path.name, hashlib.sha256(path.read_bytes()).hexdigest(), True, f"{kind} from {url}")
        for url in [debuginfod.url]
        for path, kind in [
            (release.debug, "debuginfo"),
            (release.stripped, "executable"),
            (release.dwz, "debuginfo"),
        ]
    ]
    daemon.stop()
    assert release.inner_frames(start()) == INNER


def test_a_dwz_file_is_fetched_once(start, debuginfod, releases):
    daemon = start("--upstream", debuginfod.url)
    assert [release.inner_frames(daemon) for release in releases] == [INNER, INNER]
    daemon.stop()
    assert daemon.log.count(f"fetched {releases[0].dwz_id}") == 1


def test_a_build_that_it_lacks_is_not_found(start, debuginfod):
    api = Api(start("--upstream", debuginfod.url))
    for size in (1, 8, 20, 64, 120):
        assert api.status("ab" * size) == "NOT_FOUND"


def test_servers_that_are_down_or_lack_the_build_are_passed_over(
    start, debuginfod, server, release
):
    with refusing_url() as dead:
        daemon = start("--upstream", dead, "--upstream", server.url, "--upstream", debuginfod.url)
        assert release.inner_frames(daemon) == INNER
    assert len(server.requests) == 3


def test_an_upload_takes_the_place_of_fetched_files(start, debuginfod, release):
    daemon = start("--upstream", debuginfod.url)
    assert release.inner_frames(daemon) == INNER
    daemon.telesym("upload", release.program.path)
    assert [f["name"] for f in files_of(daemon, release.id)] == [release.program.path.name]
    # The fetched dwz file has the inlined functions' names, and serves no uploaded build.
    assert [name for name, _, _ in release.inner_frames(daemon)] == ["", "", "outer"]
    daemon.telesym("upload", release.dwz)
    assert release.inner_frames(daemon) == INNER


def test_a_deleted_build_is_fetched_again(start, debuginfod, release):
    daemon = start("--upstream", debuginfod.url)
    assert release.inner_frames(daemon) == INNER
    Api(daemon).call("DeleteBuild", id=release.id)
    assert release.inner_frames(daemon) == INNER


@pytest.mark.parametrize(
    ("flags", "holders"), [([], {"red", "blue"}), (["--shared-tenant", "system"], {"system"})]
)
def test_files_go_to_the_shared_tenant_or_else_to_the_one_that_asked(
    start, debuginfod, release, tmp_path, flags, holders
):
    file = tmp_path / "tokens"
    tokens = [
        run(TELESYMD, "token", "--tokens", file, "--tenant", tenant, "--scopes", "symbolize").stdout
        for tenant in ("red", "blue", "green")
    ]
    daemon = start("--upstream", debuginfod.url, "--tokens", file, *flags)
    address = hex(release.program.call("probe_inner").address)
    for token in tokens[:2]:
        environment = os.environ | daemon.environment | {"TELESYM_TOKEN": token.strip()}
        command = ["symbolize", release.id, "--json", "--input", "virtual-address", address]
        answer = json.loads(run(TELESYM, *command, env=environment).stdout)
        assert [frame["function"] for frame in answer["frames"]] == [name for name, _, _ in INNER]
    assert {path.parent.name for path in daemon.store.glob("*/blobs")} == holders
