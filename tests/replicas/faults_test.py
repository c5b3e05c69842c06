"""Uploads and checks while S3 is slow, fails or holds damage, and what big jobs ask of it."""

import hashlib
import itertools
import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.cli.subject import AT_LEAF, Program, frames
from tests.housekeeping.stores import Builds, upload_all
from tests.replicas.s3_proxy import (
    Request,
    cut_short,
    cut_short_unannounced,
    error,
    hang_up,
    lose_reply,
)
from tests.support.daemon import run
from tests.support.minio import wait_until

# The client does not try this again, so it reaches the upload.
REFUSE = error(403, "QuotaExceeded")


def carry_out_and_refuse(request):
    request.forward()
    return REFUSE(request)


def in_foreground(requests):
    return [r for r in requests if not re.search("used|converters", r.path)]


def expect_whole(fleet, builds):
    """By a replica that has seen nothing, and must convert the blobs."""
    reader = fleet.start()
    assert f"{len(builds)} builds" in reader.telesym("verify").stderr
    for key in fleet.keys("indexes"):
        fleet.minio.s3.delete_object(Bucket=fleet.bucket, Key=key)
    assert all(build.answers(reader.api) for build in builds)
    for key in fleet.keys("blobs"):
        body = fleet.minio.s3.get_object(Bucket=fleet.bucket, Key=key)["Body"].read()
        assert hashlib.sha256(body).hexdigest() in key


def test_any_request_of_an_upload_may_fail_before_or_after_it_is_carried_out(fleet, app):
    proxy, builds, stored = fleet.proxy(), Builds(app), []
    replica = fleet.start(via=proxy)
    for n in itertools.count():
        build = builds.new()
        stored.append(build)
        for fault in (REFUSE, carry_out_and_refuse):
            passed = proxy.spoil(Request.forward, times=n)
            proxy.spoil(fault, times=1)
            try:
                build.upload(replica.api, replace=True)
            except grpc.RpcError as failure:
                assert failure.code().name == "UNAVAILABLE", failure.details()
            proxy.heal()
            assert replica.api.call("VerifyBuilds", page_size=1)["findings"] == []
        build.upload(replica.api)
        if passed.left:
            break
    assert n > 10
    expect_whole(fleet, stored)


def test_uploads_and_lookups_get_through_a_storm_of_faults(fleet, app):
    proxy, chance, builds = fleet.proxy(), random.Random(1), Builds(app)
    writer, reader = fleet.start(via=proxy), fleet.start(via=proxy)
    faults = [error(500, "InternalError"), error(503, "SlowDown"), hang_up, lose_reply]
    faults += [cut_short, cut_short_unannounced, proxy.delay(0.2)]
    proxy.spoil(lambda r: (chance.choice(faults) if chance.random() < 0.2 else Request.forward)(r))
    stored = [builds.new() for _ in range(8)]
    upload_all(writer.api, stored)

    def answers(build):
        status = reader.api.status(build.id)
        assert status in ("OK", "UNAVAILABLE", "PENDING")
        return status == "OK"

    for build in stored:
        wait_until(lambda build=build: answers(build))
        assert build.answers(reader.api)
    expect_whole(fleet, stored)


def test_a_stalled_request_is_sent_again_and_holds_up_no_warm_lookup(fleet, app):
    proxy, builds = fleet.proxy(), Builds(app)
    replica = fleet.start("--s3-timeout", "3s", via=proxy)
    warm, new = builds.new(), builds.new()
    upload_all(replica.api, [warm])
    wait_until(lambda: warm.answers(replica.api))
    rule = proxy.spoil(proxy.stall, "GET", new.id, times=1)
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(upload_all, replica.api, [new])
        wait_until(lambda: not rule.left)
        assert warm.answers(replica.api)
        upload.result()
    expect_whole(fleet, [warm, new])


def test_a_bad_blob_is_mended_through_a_replica_that_holds_a_sound_copy(fleet, large):
    first, second = fleet.start(), fleet.start()
    first.telesym("upload", large.path)
    [key], [index], data = fleet.keys("blobs"), fleet.keys("indexes"), large.path.read_bytes()
    fleet.minio.s3.put_object(Bucket=fleet.bucket, Key=key, Body=data.replace(b"Leaf", b"Loaf"))
    fleet.minio.s3.delete_object(Bucket=fleet.bucket, Key=index)
    assert "is damaged; upload it again" in second.leaf(large)["message"]
    finding = json.loads(first.telesym("verify", "--json", check=False).stdout)
    assert key.endswith(finding["key"])
    assert "1 file uploaded" in first.telesym("upload", large.path).stderr
    second.telesym("verify")
    wait_until(lambda: second.api.status(large.id) == "OK")
    assert frames(second.leaf(large)) == AT_LEAF


def test_verify_takes_an_outage_for_no_damage(fleet, app):
    proxy = fleet.proxy()
    replica = fleet.start(via=proxy)
    replica.api.upload(app.path)
    proxy.spoil(REFUSE, "/blobs/")
    [finding] = replica.api.call("VerifyBuilds")["findings"]
    assert finding["kind"].endswith("UNREADABLE")
    proxy.spoil(REFUSE, "telesym.format")
    with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
        replica.api.call("VerifyBuilds")


def test_a_listing_takes_one_request_a_build_and_several_at_once(fleet, app):
    proxy, builds = fleet.proxy(), Builds(app)
    upload_all(fleet.start().api, [builds.new() for _ in range(12)])
    replica, together = fleet.start(via=proxy), threading.Barrier(3, timeout=50)

    def wait_for_others(request):
        together.wait()
        return request.forward()

    proxy.spoil(wait_for_others, "/0000000001", times=3)
    proxy.requests.clear()
    assert len(replica.api.call("ListBuilds")["builds"]) == 12
    assert len(proxy.requests) == 1 + 12 and not together.broken


def test_a_check_of_a_build_takes_no_request_for_each_dwo(fleet, tmp_path):
    for number in range(8):
        source = tmp_path / f"unit{number}.c"
        source.write_text(f"int unit{number}(void) {{ return {number}; }}\n")
        run("gcc", "-g", "-gsplit-dwarf", "-c", source, "-o", source.with_suffix(".o"))
    split = Program.build(tmp_path / "split", "-gsplit-dwarf", *tmp_path.glob("*.o"))
    late, *others = tmp_path.glob("*.dwo")
    proxy = fleet.proxy()
    writer, reader = fleet.start(), fleet.start(via=proxy)
    writer.telesym("upload", *others, split.path)

    def missing():
        proxy.requests.clear()
        index = reader.api.call("GetBuild", id=split.id, wait=True)["build"]["index"]
        return sum(group["count"] for group in index["missing"])

    assert missing() == missing() == 1
    assert len(in_foreground(proxy.requests)) <= 5
    added = writer.api.upload(late)["builds"][0]["id"]
    assert missing() == 0
    writer.telesym("delete", added)
    assert missing() == 1


def test_an_upload_asks_once_for_its_index_and_its_supplements(fleet, tmp_path):
    split = Program.build(tmp_path / "split", "-gsplit-dwarf")
    proxy = fleet.proxy()
    replica = fleet.start(via=proxy)
    replica.api.upload(*tmp_path.glob("*.dwo"))
    proxy.requests.clear()
    assert replica.api.upload(split.path)["builds"][0]["index"]["has_inlined_frames"]
    assert len(proxy.seen("list-type", "/supplements/dwo/")) == 1
    assert [r.status for r in proxy.seen("GET", "/indexes/") if "list-type" not in r.path] == [404]
