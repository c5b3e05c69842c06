"""Upstream servers that are wrong, slow, generous or down."""

import io
import itertools
import math
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.elf.programs import INNER
from tests.support.api import Api, module
from tests.support.daemon import new_token
from tests.upstream.servers import PROBE, head, refusing_url, reply, wait_until

UNKNOWN = "ab" * 20
NO_WAIT = {"max_wait": {"seconds": 0}}


def result_of(daemon, build_id):
    result = Api(daemon).look_up(build_id, kind="FILE_OFFSET")["result"]
    return result | {"status": result["status"].removeprefix("MODULE_STATUS_")}


def blobs(daemon):
    return list(daemon.store.glob("*/blobs/*/*"))


def apk_of(library):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as apk:
        apk.writestr("AndroidManifest.xml", "")
        apk.write(library, "lib/x86_64/libfirst.so")
    return data.getvalue()


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("other", "it has the ID"),
        ("no ID", "no build ID"),
        ("apk", "not an ELF file"),
        ("breakpad", "not an ELF file"),
        ("page", "not an ELF file"),
        ("empty", "not an ELF file"),
    ],
)
def test_a_wrong_file_stores_nothing(start, server, releases, wrong, cause):
    release = releases[0]
    body = {
        "other": releases[1].debug.read_bytes,
        "no ID": release.program.copy("bare", "--remove-section=.note.gnu.build-id").read_bytes,
        "apk": lambda: apk_of(release.program.path),
        "breakpad": lambda: (
            f"MODULE Linux x86_64 {'0' * 33} a\nINFO CODE_ID {release.id}\n".encode()
        ),
        "page": lambda: b"<html>Sign in</html>",
        "empty": bytes,
    }[wrong]()
    server.otherwise = reply(200, body)
    daemon = start("--upstream", server.url)
    result = result_of(daemon, release.id)
    assert result["status"] == "NOT_FOUND"
    assert cause in result["message"]
    assert blobs(daemon) == []


def test_the_next_server_makes_up_for_a_wrong_file(start, server, other, releases):
    server.otherwise = reply(200, releases[1].debug.read_bytes())
    other.offer(releases[0])
    daemon = start("--upstream", server.url, "--upstream", other.url)
    assert releases[0].inner_frames(daemon) == INNER
    assert len(blobs(daemon)) == 3


def test_a_later_server_is_not_asked_for_what_an_earlier_one_has(start, server, other, release):
    server.offer(release)
    server.set(release.id, "debuginfo", release.program.path)
    assert release.inner_frames(start("--upstream", server.url, "--upstream", other.url)) == INNER
    assert other.connections == 0
    # That debug file has the code too.
    assert f"/buildid/{release.id}/executable" not in server.requests


@pytest.mark.parametrize("announced", [True, False])
def test_a_reply_past_the_size_limit_is_dropped(start, server, release, announced):
    start_of_reply = head(200, Content_Length=1 << 40) if announced else head(200)
    server.otherwise = lambda: itertools.chain([start_of_reply], itertools.repeat(bytes(4096)))
    daemon = start("--upstream", server.url, "--upstream-max-size", "1MiB")
    result = result_of(daemon, release.id)
    assert result["status"] == "NOT_FOUND"
    assert "--upstream-max-size" in result["message"]
    assert blobs(daemon) == []


@pytest.mark.parametrize("how", ["silent", "dripping"])
def test_a_slow_reply_is_given_up(start, server, release, how):
    def drip():
        yield head(200)
        while not server.released.wait(0.05):
            yield b"x"

    server.otherwise = drip if how == "dripping" else server.held(b"")
    daemon = start("--upstream", server.url, "--upstream-timeout", "500ms")
    result = result_of(daemon, release.id)
    assert result["status"] == "UNAVAILABLE"
    assert "timed out" in result["message"]


@pytest.mark.parametrize(
    "fault", [500, 503, 429, 401, "Content_Length", "X_DEBUGINFOD_SIZE", "hang up"]
)
def test_a_fault_is_unavailable_and_not_remembered_as_a_miss(start, server, release, fault):
    whole = release.debug.read_bytes()
    server.offer(release)
    if isinstance(fault, int):
        broken = reply(fault)
    else:
        broken = b"" if fault == "hang up" else head(200, **{fault: len(whole)}) + whole[:-1]
    server.set(release.id, "debuginfo", broken)
    daemon = start("--upstream", server.url)
    assert result_of(daemon, release.id)["status"] == "UNAVAILABLE"
    assert blobs(daemon) == []
    server.offer(release)
    assert release.inner_frames(daemon) == INNER


@pytest.mark.parametrize("kind", ["debuginfo", "executable"])
@pytest.mark.parametrize("kept", [0.1, 0.9, 0.999])
def test_a_cut_file_of_unannounced_size_is_refused(start, server, release, kind, kept):
    whole = (release.debug if kind == "debuginfo" else release.stripped).read_bytes()
    server.set(release.id, kind, head(200) + whole[: int(len(whole) * kept)])
    daemon = start("--upstream", server.url)
    assert result_of(daemon, release.id)["status"] == "NOT_FOUND"
    assert blobs(daemon) == []


def test_a_failing_server_is_not_hammered_and_nor_is_the_next(start, server, other):
    server.otherwise = reply(503)
    api = Api(start("--upstream", server.url, "--upstream", other.url))
    began = time.monotonic()
    for number in range(200):
        assert api.status(f"{number % 5 + 1:040x}") == "UNAVAILABLE"
    elapsed = time.monotonic() - began
    # Each try is a request and a probe.
    assert len(server.requests) <= 2 * (1 + math.log2(1 + elapsed) + elapsed / 30)
    assert len(other.requests) == 5


@pytest.mark.parametrize("fault", [500, 503, 408, 403, "cut", "hang up", "silent"])
def test_one_files_fault_leaves_other_tenants_builds_alone(start, server, release, tmp_path, fault):
    odd = {"cut": head(200, Content_Length=9), "hang up": b"", "silent": server.held(b"")}
    server.set(UNKNOWN, "debuginfo", odd[fault] if fault in odd else reply(fault))
    server.offer(release)
    tokens = [new_token(tmp_path / "tokens", tenant, "symbolize") for tenant in "ab"]
    flags = ["--tokens", tmp_path / "tokens", "--upstream-timeout", "5s"]
    daemon = start("--upstream", server.url, *flags)
    first, second = (Api(daemon, token) for token in tokens)
    assert first.status(UNKNOWN) == "UNAVAILABLE"
    assert second.status("cd" * 20) == "NOT_FOUND"
    assert second.status(release.id) == "OK"


def test_failing_files_are_paused_and_given_up_amid_other_traffic(start, server, release):
    bad = [UNKNOWN, "cd" * 20]
    for build_id, kind in itertools.product(bad, ["debuginfo", "executable"]):
        server.set(build_id, kind, reply(500))
    server.offer(release)
    daemon = start("--upstream", server.url, "--upstream-give-up-after", "1s")
    others = (f"{number:040x}" for number in itertools.count(1))

    def given_up():
        assert "upstream" not in result_of(daemon, next(others))["message"]
        return [result_of(daemon, build_id)["status"] for build_id in bad] == ["NOT_FOUND"] * 2

    began = time.monotonic()
    assert not given_up()
    wait_until(given_up)
    tries = server.requests.count(f"/buildid/{UNKNOWN}/debuginfo")
    elapsed = time.monotonic() - began
    assert tries <= 1 + math.log2(1 + elapsed) + elapsed / 30
    assert f"keeps failing for {UNKNOWN}/debuginfo" in result_of(daemon, UNKNOWN)["message"]
    assert result_of(daemon, release.id)["status"] == "OK"


def test_a_file_that_was_given_up_is_fetched_once_it_is_mended(start, server, release):
    server.set(release.id, "debuginfo", reply(500))
    daemon = start("--upstream", server.url, "--upstream-give-up-after", "0s")
    assert result_of(daemon, release.id)["status"] == "NOT_FOUND"
    server.offer(release)
    wait_until(lambda: result_of(daemon, release.id)["status"] == "OK")


def test_a_failing_file_ends_an_outage_if_the_probe_is_answered(start, server):
    server.otherwise = reply(503)
    server.set(UNKNOWN, "debuginfo", reply(500))
    daemon = start("--upstream", server.url)
    assert "is failing: " in result_of(daemon, UNKNOWN)["message"]
    server.otherwise = reply(404)
    wait_until(lambda: "is failing for" in result_of(daemon, UNKNOWN)["message"])
    assert result_of(daemon, "cd" * 20)["status"] == "NOT_FOUND"


def test_a_rate_limit_pauses_the_server_without_a_probe(start, server):
    server.set(UNKNOWN, "debuginfo", reply(429))
    result = result_of(start("--upstream", server.url), UNKNOWN)
    assert f"{server.url} is failing: " in result["message"]
    assert PROBE not in server.requests


def test_a_server_that_stays_down_stops_holding_up_clients(start):
    with refusing_url() as dead:
        daemon = start("--upstream", dead, "--upstream-give-up-after", "1s")
        assert result_of(daemon, UNKNOWN)["status"] == "UNAVAILABLE"
        wait_until(lambda: result_of(daemon, UNKNOWN)["status"] == "NOT_FOUND")
        assert f"{dead} keeps failing" in result_of(daemon, UNKNOWN)["message"]


def test_a_server_that_was_given_up_is_used_once_it_is_back(start, server, release):
    server.otherwise = reply(503)
    daemon = start("--upstream", server.url, "--upstream-give-up-after", "0s")
    assert result_of(daemon, release.id)["status"] == "NOT_FOUND"
    server.offer(release)
    wait_until(lambda: result_of(daemon, release.id)["status"] == "OK")


def test_a_miss_is_remembered_for_its_lifetime(start, server, other, release):
    patient = start("--upstream", server.url)
    assert result_of(patient, release.id)["status"] == "NOT_FOUND"
    server.offer(release)
    # When this one asks again, the other's cache has also forgotten that the ID is unknown.
    forgetful = start("--upstream", other.url, "--upstream-miss-lifetime", "1s")
    wait_until(lambda: result_of(forgetful, release.id) and len(other.requests) > 2)
    assert result_of(patient, release.id)["status"] == "NOT_FOUND"
    assert len(server.requests) == 2


def test_only_gnu_ids_are_asked_for(start, server):
    api = Api(start("--upstream", server.url))
    for name in ("sha256:" + "ab" * 32, "apk:" + "ab" * 16, "go:a/../b", "r8:abc1234"):
        assert api.status(name) == "NOT_FOUND"
    assert server.connections == 0


def test_a_redirect_is_followed_within_the_origin(start, server, release):
    server.offer(release)
    server.set(release.id, "debuginfo", reply(302, Location="/moved"))
    server.replies["/moved"] = reply(308, Location=f"{server.url}/here")
    server.replies["/here"] = reply(200, release.debug.read_bytes())
    assert release.inner_frames(start("--upstream", server.url)) == INNER


@pytest.mark.parametrize(
    "target",
    [
        "http://{other}/x",
        "//{other}/x",
        "http://{own}@{other}/x",
        "https://{own}/x",
        "/again",
    ],
)
def test_other_redirects_are_refused(start, server, other, target):
    server.otherwise = reply(302, Location=target.format(own=server.host, other=other.host))
    result = result_of(start("--upstream", server.url), UNKNOWN)
    assert result["status"] == "NOT_FOUND"
    assert "redirects" in result["message"]
    assert other.connections == 0
    assert server.connections == (12 if target == "/again" else 2)


def test_nothing_shows_until_every_file_has_come(start, server, release):
    server.offer(release)
    server.set(release.dwz_id, "debuginfo", server.held(reply(200, release.dwz.read_bytes())))
    daemon = start("--upstream", server.url)
    api = Api(daemon)

    def status():
        answer = api.call("Symbolize", modules=[module(release.id)], options=NO_WAIT)
        return answer["modules"][0]["result"]["status"]

    wait_until(lambda: status() and len(server.requests) == 3)
    assert status() == "MODULE_STATUS_PENDING"
    assert blobs(daemon) == []
    server.released.set()
    assert release.inner_frames(daemon) == INNER
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("part", "status"), [("debug", 404), ("executable", 503), ("executable", 404), ("dwz", 503)]
)
def test_a_build_fetched_in_part_is_completed_under_a_new_generation(
    start, server, release, part, status
):
    server.offer(release)
    kind = "executable" if part == "executable" else "debuginfo"
    server.set(release.dwz_id if part == "dwz" else release.id, kind, reply(status))
    first = start("--upstream", server.url)
    poorer = result_of(first, release.id)["generation"]
    assert poorer
    first.stop()
    server.offer(release)
    daemon = start("--upstream", server.url)
    wait_until(lambda: result_of(daemon, release.id) and len(blobs(daemon)) == 3)
    wait_until(lambda: result_of(daemon, release.id)["generation"] != poorer)
    wait_until(lambda: release.inner_frames(daemon) == INNER)


def test_a_build_that_passes_the_quota_stores_none_of_its_files(start, server, release):
    server.offer(release)
    size = sum(path.stat().st_size for path in (release.debug, release.stripped, release.dwz))
    daemon = start("--upstream", server.url, "--quota", str(size - 1))
    result = result_of(daemon, release.id)
    assert result["status"] == "NOT_FOUND"
    assert "--quota" in result["message"]
    assert blobs(daemon) == []
    assert release.inner_frames(start("--upstream", server.url, "--quota", str(size))) == INNER


def test_an_uploaded_build_is_never_asked_for(start, server, releases):
    server.offer(releases[0])
    daemon = start("--upstream", server.url)
    daemon.telesym("upload", releases[0].stripped)
    assert result_of(daemon, releases[0].id)["status"] == "OK"
    assert result_of(daemon, UNKNOWN)["status"] == "NOT_FOUND"
    daemon.stop()
    assert [path.split("/")[2] for path in server.requests] == [UNKNOWN, UNKNOWN]


def test_a_loop_of_servers_makes_one_request(start, server):
    daemon = start("--upstream", server.url)
    api = Api(daemon)

    def ask_back():
        api.call("Symbolize", modules=[module(UNKNOWN)], options={"max_wait": {"seconds": 1}})
        yield reply(503)

    server.set(UNKNOWN, "debuginfo", ask_back)
    assert api.status(UNKNOWN) == "UNAVAILABLE"
    assert server.requests == [f"/buildid/{UNKNOWN}/debuginfo", PROBE]


def test_a_daemon_that_names_itself_misses_at_once(start):
    with refusing_url() as url:
        address = url.removeprefix("http://")
    daemon = start("--http", address, "--upstream", url)
    assert result_of(daemon, UNKNOWN)["status"] == "NOT_FOUND"


def test_threads_and_queue_are_bounded_and_stored_builds_do_not_wait(start, server, release):
    server.otherwise = server.held(reply(404))
    daemon = start("--upstream", server.url)
    daemon.telesym("upload", release.program.path, release.dwz)
    api = Api(daemon)
    modules = [module(f"{number + 1:040x}") for number in range(1100)]

    def refused():
        answers = api.call("Symbolize", modules=modules, options={"max_wait": {"seconds": 1}})
        return sum("too many builds" in m["result"]["message"] for m in answers["modules"])

    wait_until(lambda: refused() == 1100 - 1024)
    assert release.inner_frames(daemon) == INNER
    wait_until(lambda: len(server.requests) >= 4)
    assert len(server.requests) == 4


def test_a_tenants_full_queue_leaves_room_for_another(start, server, tmp_path):
    server.otherwise = server.held(reply(404))
    tokens = [new_token(tmp_path / "tokens", tenant, "symbolize") for tenant in "ab"]
    daemon = start("--upstream", server.url, "--tokens", tmp_path / "tokens")

    def statuses(token, count):
        modules = [module(f"{number + 1:040x}") for number in range(count)]
        options = {"max_wait": {"seconds": 1}}
        answers = Api(daemon, token).call("Symbolize", modules=modules, options=options)
        return {m["result"]["status"] for m in answers["modules"]}

    wait_until(lambda: "MODULE_STATUS_UNAVAILABLE" in statuses(tokens[0], 1100))
    assert statuses(tokens[1], 1) == {"MODULE_STATUS_PENDING"}


def test_shutdown_does_not_wait_for_fetches(start, server):
    server.otherwise = server.held(reply(404))
    daemon = start("--upstream", server.url, "--drain-timeout", "1h")
    api = Api(daemon)
    modules = [module(f"{number + 1:040x}") for number in range(50)]
    with ThreadPoolExecutor() as pool:
        call = pool.submit(api.call, "Symbolize", modules=modules)
        wait_until(lambda: len(server.requests) == 4)
        assert daemon.stop() == 0
        statuses = {m["result"]["status"] for m in call.result()["modules"]}
    assert statuses == {"MODULE_STATUS_UNAVAILABLE"}
    assert len(server.requests) == 4
