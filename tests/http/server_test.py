"""Limits, probes, draining and metrics."""

import re
import select
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.cli.subject import AT_LEAF, frames
from tests.http.web import Web, leaf_module, read_reply
from tests.support.daemon import TELESYMD, run

PROBE = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def families(web):
    return list(text_string_to_metric_families(web.get("/metrics").body.decode()))


def total(web, name, **labels):
    samples = [sample for family in families(web) for sample in family.samples]
    name = f"telesym_{name}"
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def test_a_port_in_use_stops_the_start(web, tmp_path):
    flags = ["--store", tmp_path, "--listen", "127.0.0.1:0", "--http", f"127.0.0.1:{web.port}"]
    done = run(TELESYMD, *flags, check=False, timeout=120)
    assert done.returncode == 1 and "Address already in use" in done.stderr


def test_it_listens_on_a_name(tmp_path):
    with Web(tmp_path, host="localhost") as web:
        assert web.get("/healthz").body == b"ok\n"


def test_bodies_past_a_limit_are_refused(tmp_path):
    with Web(tmp_path, "--max-upload-size", "1000") as web:
        for body in [bytes(1001), iter([bytes(600)] * 3)]:
            reply = web.send("PUT", "/v1/files/a", body)
            assert reply.error == (413, "RESOURCE_EXHAUSTED")
            assert "--max-upload-size" in reply.json["message"]
        assert web.send("PUT", "/v1/files/a", bytes(1000)).status == 400
        # No byte of these is sent.
        for path in ["/v1/Symbolize", "/v1/crash", "/v1/profile"]:
            assert web.send("POST", path, Content_Length=str((64 << 20) + 1)).status == 413


def test_a_connection_serves_many_requests_and_ends_when_idle(tmp_path):
    with Web(tmp_path, "--http-idle-timeout", "3s") as web, web.connect() as connection:
        connection.sendall(PROBE.replace(b"healthz", b"nothing"))
        assert read_reply(connection).status == 404
        connection.sendall(PROBE)
        assert read_reply(connection).status == 200
        assert connection.recv(1) == b""


def test_connections_past_the_limit_are_closed(tmp_path):
    with Web(tmp_path, "--http-max-connections", "1") as web, web.connect() as first:
        first.sendall(PROBE)
        assert read_reply(first).status == 200
        with web.connect() as second:
            assert select.select([second], [], [], 30)[0] and second.recv(1) == b""


def test_a_drain_finishes_requests_and_refuses_new_ones(web, app):
    data = app.path.read_bytes()
    assert web.get("/readyz").status == 200
    with web.begin_upload(len(data)) as upload, web.connect():
        web.process.terminate()
        web.wait_for_log("draining")
        assert [web.get(path).status for path in ["/readyz", "/healthz"]] == [503, 200]
        assert web.call("ListBuilds").error == (503, "UNAVAILABLE")
        upload.sendall(data)
        assert read_reply(upload).json["builds"][0]["id"] == app.id
        assert web.process.wait(timeout=25) == 0


def test_a_drain_ends_at_its_timeout(tmp_path):
    with Web(tmp_path, "--drain-timeout", "100ms") as web, web.begin_upload(1000):
        web.process.terminate()
        assert web.process.wait(timeout=50) == 0


def test_it_stays_ready_while_the_store_is_down(web, app, pie):
    web.upload(app.path)
    web.call("Symbolize", modules=[leaf_module(app)])
    assert total(web, "store_errors_total") == 0
    web.store.rename(web.store.with_name("away"))
    assert web.get("/readyz").status == 200
    cached, other = web.call("Symbolize", modules=[leaf_module(p) for p in (app, pie)]).json[
        "modules"
    ]
    assert frames(cached["addresses"][0]) == AT_LEAF
    assert other["result"]["status"] == "MODULE_STATUS_UNAVAILABLE"
    assert web.get(f"/buildid/{app.id}/debuginfo").error == (503, "UNAVAILABLE")
    assert total(web, "store_errors_total", operation="list") >= 2


def test_metrics_count_what_happened(tmp_path, app, pie):
    with Web(tmp_path, "--cache-size", "100KiB") as web:
        web.upload(app.path, pie.path)
        web.send("PUT", "/v1/files/notes", "nonsense")
        for program in [app, app, pie]:
            web.call("Symbolize", modules=[leaf_module(program)])
        web.call("Symbolize", modules=[leaf_module(app) | {"id": "abcd", "addresses": [1, 2]}])
        web.telesym("list")
        web.get("/nothing")
        assert total(web, "calls_total", method="Symbolize", code="OK") == 4
        assert total(web, "calls_total", method="Upload", code="INVALID_ARGUMENT") == 1
        assert total(web, "calls_total", method="ListBuilds") == 1
        assert total(web, "call_seconds_count", method="Upload") == 3
        assert total(web, "call_seconds_sum", method="Upload") > 0
        assert total(web, "http_requests_total", route="/v1/files/**", status="200") == 2
        assert total(web, "http_requests_total", route="other", status="404") == 1
        assert [total(web, "modules_total", status=s) for s in ["OK", "NOT_FOUND"]] == [3, 1]
        assert total(web, "addresses_total") == 5
        cache = ["hits_total", "misses_total", "evictions_total", "bytes", "capacity_bytes"]
        assert [total(web, f"cache_{name}") for name in cache] == [1, 3, 1, 64 << 10, 100 << 10]
        assert total(web, "conversions_total", kind="convert", outcome="ok") == 2
        assert total(web, "conversions_total", kind="inspect", outcome="refused") == 1
        assert total(web, "conversion_seconds_count") == 5
        assert total(web, "calls_in_flight") == total(web, "conversions_waiting") == 0
        assert total(web, "store_seconds_count") == total(web, "store_operations_total") > 0

        manual = Path("docs/http.md").read_text()
        listed = re.findall(r"^\| `(telesym_\w+?)(?:_total)?` \| (\w+)", manual, re.M)
        assert sorted(listed) == sorted((family.name, family.type) for family in families(web))
