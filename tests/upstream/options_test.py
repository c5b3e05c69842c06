"""How upstream servers are named, and that their secrets stay secret."""

import base64
import os

import pytest

from tests.elf.programs import INNER
from tests.support.api import Api
from tests.support.daemon import TELESYMD, run
from tests.upstream.servers import reply

UNKNOWN = "ab" * 20


def test_without_the_flag_no_connection_is_made(start, server, release):
    server.offer(release)
    daemon = start(env=os.environ | {"DEBUGINFOD_URLS": server.url})
    assert Api(daemon).status(release.id) == "NOT_FOUND"
    daemon.stop()
    assert server.connections == 0


def test_only_the_named_server_is_contacted(start, server, other):
    variables = dict.fromkeys(["DEBUGINFOD_URLS", "http_proxy", "ALL_PROXY"], other.url)
    daemon = start("--upstream", server.url, env=os.environ | variables)
    assert Api(daemon).status(UNKNOWN) == "NOT_FOUND"
    assert (server.connections, other.connections) == (2, 0)


@pytest.mark.parametrize("spelling", ["{}", "{}/", " {}\r\n", "upper"])
def test_spellings_of_a_url(start, server, spelling):
    url = server.url.upper() if spelling == "upper" else spelling.format(server.url)
    assert Api(start("--upstream", url)).status(UNKNOWN.upper()) == "NOT_FOUND"
    assert server.requests == [f"/buildid/{UNKNOWN}/debuginfo", f"/buildid/{UNKNOWN}/executable"]


@pytest.mark.parametrize("where", ["variable", "utf-8", "utf-8-sig", "utf-16"])
def test_servers_come_from_the_environment_or_the_config_file(
    start, server, other, tmp_path, where
):
    if where == "variable":
        daemon = start(env=os.environ | {"TELESYMD_UPSTREAM": f"{server.url}  {other.url} "})
    else:
        text = f'upstream = ["{server.url}", "{other.url}"]\r\n'
        (tmp_path / "config").write_bytes(text.encode(where))
        daemon = start("--config", tmp_path / "config")
    assert Api(daemon).status(UNKNOWN) == "NOT_FOUND"
    assert len(server.requests) == len(other.requests) == 2


def test_credentials_reach_only_the_server(start, server, releases):
    release = releases[0]
    server.offer(release)
    server.set(releases[1].id, "debuginfo", reply(200, b"hush"))
    server.set(UNKNOWN, "debuginfo", reply(401, b"hush is not the password"))
    server.replies = {f"/hush-path{path}": answer for path, answer in server.replies.items()}
    url = f"http://hush-user:hush%2Fword@{server.host}/hush-path"
    daemon = start("--upstream", url, "--log-level", "debug")
    api = Api(daemon)
    assert release.inner_frames(daemon) == INNER
    replies = [api.call("GetBuild", id=release.id), *map(api.look_up, [releases[1].id, UNKNOWN])]
    assert "check the credentials" in replies[-1]["result"]["message"]
    daemon.stop()
    encoded = base64.b64encode(b"hush-user:hush/word").decode()
    assert server.authorizations == {f"Basic {encoded}"}
    stored = [path.read_bytes() for path in daemon.store.glob("*/builds/*/*/*/*")]
    for text in (daemon.log, str(replies), str(stored)):
        assert server.url in text
        assert "hush" not in text
        assert encoded not in text


@pytest.mark.parametrize(
    "url",
    [
        "",
        "127.0.0.1:1",
        "ftp://me:hush@127.0.0.1:1",
        "file:///hush",
        "http://me:hush@",
        "http://me:hu/sh@127.0.0.1:1",
        "http://127.0.0.1:1/hush@127.0.0.1:1",
        "http://127.0.0.1:1/?key=hush",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(tmp_path, url):
    flags = ["--store", tmp_path, "--listen", "127.0.0.1:0", "--upstream", url]
    done = run(TELESYMD, *flags, check=False, timeout=60)
    assert done.returncode != 0
    assert "--upstream number 1: expected http" in done.stderr
    assert "hush" not in done.stderr
