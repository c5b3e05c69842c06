"""Excess load is shed with a status that says to ask again, and tenants get their shares."""

import re
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.cli.relay import Relay
from tests.cli.subject import AT_LEAF, frames
from tests.http.web import leaf_module, read_reply, with_id
from tests.limits.capped import MIB, Unfinished
from tests.support.api import Api, grpc, module, upload_messages
from tests.support.daemon import TELESYMD, new_certificate, new_token, run
from tests.support.minio import wait_until

BUSY = "the server is busy"
# A method that takes each kind of place.
PLACES = {"max-calls": "Symbolize", "max-uploads": "Upload", "max-streams": "SymbolizeLog"}


@pytest.fixture
def tenants(tmp_path, start):
    """Starts a daemon, and gives the tokens of its tenants `greedy` and `modest`."""
    file = tmp_path / "tokens"
    tokens = [new_token(file, name, "admin") for name in ("greedy", "modest")]
    return lambda *flags: (start("--tokens", file, *flags), *tokens)


def use(api, limit, app):
    """Makes a whole call that needs a place under `limit`."""
    if limit == "max-uploads":
        assert api.upload(app.path)["builds"][0]["id"] == app.id
    else:
        with Unfinished(api, PLACES[limit]) as call:
            call.ask({})


def assert_shed(reply, status, flag):
    assert reply.error == (status, "UNAVAILABLE") and reply.headers["Retry-After"] == "1"
    assert reply.json["message"].startswith(BUSY) and flag in reply.json["message"]


def build_ids(count):
    return [f"{number + 1:040x}" for number in range(count)]


@pytest.mark.parametrize("limit", PLACES)
def test_one_more_than_the_limit_is_shed(start, keep, app, fails, limit):
    daemon = start(f"--{limit}", "3")
    api = Api(daemon)
    held = [keep(Unfinished(api, PLACES[limit])) for _ in range(3)]
    daemon.await_use(limit, 3)
    with daemon.within(), fails("UNAVAILABLE", BUSY, "limit of 3", f"--{limit}"):
        use(api, limit, app)
    assert (daemon.refusals(limit), daemon.metric("limit_capacity", limit)) == (1, 3)
    for other in PLACES.keys() - {limit}:
        use(api, other, app)
    held[0].call.cancel()
    daemon.await_use(limit, 2)
    use(api, limit, app)


def test_both_transports_count_towards_one_limit(start, keep, app, fails):
    daemon = start("--max-calls", "2", "--max-uploads", "1")
    keep(Unfinished(Api(daemon), "Symbolize"))
    keep(daemon.post("/v1/Symbolize", 10))
    keep(daemon.begin_upload(10))
    daemon.await_use("max-calls", 2)
    assert_shed(daemon.call("Symbolize"), 503, "--max-calls")
    assert_shed(daemon.get(f"/buildid/{app.id}/debuginfo"), 503, "--max-calls")
    assert_shed(daemon.send("PUT", "/v1/files/app", b"x"), 503, "--max-uploads")
    with fails("UNAVAILABLE", "--max-uploads"):
        Api(daemon).upload(app.path)
    assert [daemon.get(path).status for path in ("/healthz", "/readyz")] == [200, 200]


@pytest.mark.parametrize("limit", PLACES)
def test_a_tenant_leaves_room_for_another(tenants, keep, app, fails, limit):
    daemon, greedy, modest = tenants(f"--{limit}", "8")
    api = Api(daemon, greedy)
    for _ in range(20):
        keep(Unfinished(api, PLACES[limit]))
    wait_until(lambda: daemon.refusals(limit) == 14)
    with fails("UNAVAILABLE", "the tenant has its share of the limit of 8"):
        use(api, limit, app)
    if limit == "max-calls":
        assert_shed(daemon.call("Symbolize", greedy), 429, limit)
    use(Api(daemon, modest), limit, app)


def test_a_lone_tenant_has_everything_until_another_comes(start, keep, tmp_path, fails):
    file = tmp_path / "tokens"
    token = new_token(file, "first", "admin")
    daemon = start("--tokens", file, "--max-calls", "4")
    api = Api(daemon, token)
    held = [keep(Unfinished(api, "Symbolize")) for _ in range(4)]
    daemon.await_use("max-calls", 4)
    new_token(file, "second", "admin")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("read 2 tokens")
    held[0].call.cancel()
    daemon.await_use("max-calls", 3)
    with fails("UNAVAILABLE", "its share"):
        api.call("Symbolize")


def test_a_rate_is_kept_for_each_tenant(tenants):
    daemon, greedy, modest = tenants("--max-rate", "2,Modest=0")
    began, replies = time.monotonic(), []
    while not replies or replies[-1].status == 200:
        replies.append(daemon.call("Symbolize", greedy))
    assert 2 <= len(replies) - 1 <= 2 + 2 * (time.monotonic() - began)
    assert_shed(replies[-1], 429, "limit of 2 requests a second (telesymd's --max-rate)")
    assert all(daemon.call("Symbolize", modest).status == 200 for _ in range(30))
    wait_until(lambda: daemon.call("Symbolize", greedy).status == 200)


def test_a_stream_is_slowed_to_the_rate(start):
    daemon = start("--max-rate", "20")
    began = time.monotonic()
    with Unfinished(Api(daemon), "SymbolizeLog") as stream:
        for number in range(40):
            assert stream.ask({"text": f"line {number}\n"}).report.text == f"line {number}\n"
    assert time.monotonic() - began >= 0.95


def test_messages_in_memory_are_limited_but_small_ones_pass(tenants, keep, app, fails):
    daemon, greedy, modest = tenants("--max-message-memory", "128MiB")
    for _ in range(2):
        keep(daemon.post("/v1/profile", 64 * MIB, bytes(48 * MIB), greedy))
    daemon.await_use("max-message-memory", 96 * MIB)
    large = {"report": b"text\n" * 20_000}
    with fails("UNAVAILABLE", "its share", "--max-message-memory"):
        Api(daemon, greedy).call("SymbolizeCrash", **large)
    assert_shed(daemon.send("POST", "/v1/crash", large["report"], greedy), 429, "message-memory")
    # These requests are small, and their replies are not.
    unknown = {"modules": [module("ab")] * 2000}
    with fails("UNAVAILABLE", "--max-message-memory"):
        Api(daemon, greedy).call("Symbolize", **unknown)
    assert_shed(daemon.call("Symbolize", greedy, **unknown), 429, "--max-message-memory")
    assert Api(daemon, greedy).status(app.id) == "NOT_FOUND"
    assert len(Api(daemon, modest).call("SymbolizeCrash", **large)["report"]["text"]) == 100_000


def test_a_request_without_a_token_is_not_taken_in(tenants, fails):
    daemon, _, _ = tenants()
    with fails("UNAUTHENTICATED"), Unfinished(Api(daemon), "Symbolize") as headers_only:
        next(headers_only.call)
    with daemon.within(mib=30), fails("UNAUTHENTICATED"):
        Api(daemon).method("SymbolizeCrash")({"report": bytes(60 * MIB)})


def test_requests_that_are_half_received_cannot_fill_the_memory(start, keep):
    daemon = start("--max-message-memory", "128MiB")
    request = {"report": bytes(40 * MIB)}
    with daemon.within(10, 350):
        calls = []
        for _ in range(12):
            relay = keep(Relay(daemon.address, ("up", 39 * MIB), stall=True))
            api = Api(SimpleNamespace(address=relay.address))
            calls.append(keep(Unfinished(api, "SymbolizeCrash", request)).call)
            wait_until(lambda relay=relay: relay.passed["up"] > 38 * MIB or calls[-1].done())
        wait_until(lambda: sum(call.done() for call in calls) >= 8)
    for call in filter(lambda call: call.done(), calls):
        assert call.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        # The C++ client knows it by this, and asks again.
        assert call.details() == "Buffers full" or call.details().startswith("Received RST_STREAM")
    assert Api(daemon).status("ab") == "NOT_FOUND"


def test_connections_are_limited(start, keep):
    daemon = start("--max-connections", "2")
    host, port = daemon.address.split(":")
    first, _ = (keep(socket.create_connection((host, port))) for _ in range(2))
    daemon.await_use("max-connections", 2)
    done = daemon.telesym("list", check=False)
    assert done.returncode != 0 and "--max-connections" in done.stderr
    assert daemon.refusals("max-connections") > 0
    first.close()
    daemon.await_use("max-connections", 1)
    daemon.telesym("list")


def test_uploads_of_tenants_take_turns_at_the_workers(tenants, keep, app, libc):
    daemon, greedy, modest = tenants("--workers", "1")
    api, pool = Api(daemon, greedy), keep(ThreadPoolExecutor(10))
    uploads = [pool.submit(api.upload, libc.path)]
    with daemon.stopped_worker():
        uploads += [pool.submit(api.send, upload_messages(with_id(app, i))) for i in build_ids(8)]
        wait_until(lambda: daemon.metric("conversions_waiting") == 8)
        uploads.append(pool.submit(Api(daemon, modest).upload, app.path))
        wait_until(lambda: daemon.metric("conversions_waiting") == 9)
    assert all(upload.result()["builds"] for upload in uploads)
    daemon.wait_for_log(r"(?s)(stored \S+ in .*?){10}")
    assert re.findall(r"stored \S+ in \w+ for (\w+)", daemon.log).index("modest") < 4


def test_queued_loads_are_limited_and_take_turns(tenants, app, libc, tmp_path):
    daemon, greedy, modest = tenants()
    ids = build_ids(10)
    for build_id in ids:
        Api(daemon, greedy).send(upload_messages(with_id(app, build_id)))
    Api(daemon, greedy).upload(libc.path)
    Api(daemon, modest).upload(app.path)
    daemon.stop()
    for indexes in list((tmp_path / "store").rglob("indexes")):
        shutil.rmtree(indexes)

    daemon, _, _ = tenants("--workers", "1", "--max-queued-loads", "12")

    def results(token, *wanted):
        modules = [module(build_id) for build_id in wanted]
        reply = Api(daemon, token).call("Symbolize", modules=modules, options={"max_wait": {}})
        return [entry["result"] for entry in reply["modules"]]

    results(greedy, libc.id)
    with daemon.stopped_worker():
        *queued, shed, _ = results(greedy, *ids)
        assert {result["status"] for result in queued} == {"MODULE_STATUS_PENDING"}
        assert shed["status"] == "MODULE_STATUS_UNAVAILABLE"
        assert "its share of the limit of 12" in shed["message"]
        assert results(modest, app.id)[0]["status"] == "MODULE_STATUS_PENDING"
    daemon.await_use("max-queued-loads", 0)
    daemon.wait_for_log(r"(?s)(indexed \w+ in .*?){10}")
    assert re.findall(r"indexed (\w+) in", daemon.log).index(app.id) < 4
    again = Api(daemon, greedy).call("Symbolize", modules=[leaf_module(app) | {"id": ids[-1]}])
    assert frames(again["modules"][0]["addresses"][0]) == AT_LEAF


def test_a_flood_gets_right_answers_or_refusals(start, app):
    daemon = start("--max-calls", "2")
    daemon.upload(app.path)
    symbolize = Api(daemon).method("Symbolize")
    request = {"modules": [leaf_module(app) | {"addresses": leaf_module(app)["addresses"] * 500}]}
    answered = 0
    for call in [symbolize.future(request) for _ in range(500)]:
        if call.code() == grpc.StatusCode.OK:
            assert call.result().modules[0].addresses[-1].frames[0].function == AT_LEAF[0][0]
            answered += 1
        else:
            assert (call.code(), call.details()[: len(BUSY)]) == (grpc.StatusCode.UNAVAILABLE, BUSY)
    assert answered == 500 - daemon.refusals("max-calls") > 0
    for limit in "max-calls", "max-message-memory":
        daemon.await_use(limit, 0)


def test_a_refused_body_frees_its_place_at_once(start, keep):
    daemon = start()
    connection = keep(daemon.connect())
    head = b"POST /v1/crash HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    connection.sendall(head + b"%x\r\n" % (17 * MIB) + bytes(MIB))
    daemon.await_use("max-message-memory", MIB)
    connection.sendall(bytes(16 * MIB))
    for limit in "max-calls", "max-message-memory":
        daemon.await_use(limit, 0)
    connection.sendall(b"\r\n0\r\n\r\n")
    assert read_reply(connection).status == 413


@pytest.mark.parametrize(
    "flag",
    ["max-calls=0", "max-rate=fast", "max-rate=a/b=1", "max-message-memory=127MiB"],
)
def test_a_senseless_limit_stops_the_start(tmp_path, flag):
    where = ["--store", tmp_path, "--listen", "127.0.0.1:0"]
    done = run(TELESYMD, *where, f"--{flag}", check=False, timeout=120)
    assert done.returncode == 2 and flag.split("=")[0] in done.stderr


def test_a_weak_certificate_stops_the_start(tmp_path):
    certificate = new_certificate(tmp_path / "server.pem")
    key = certificate.with_suffix(".key")
    weak = ["-newkey", "rsa:512", "-nodes", "-subj", "/CN=weak"]
    run("openssl", "req", "-x509", *weak, "-keyout", key, "-out", certificate)
    flags = ["--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", key]
    done = run(TELESYMD, "--store", tmp_path / "store", *flags, check=False, timeout=120)
    assert done.returncode == 1 and "not strong enough" in done.stderr
