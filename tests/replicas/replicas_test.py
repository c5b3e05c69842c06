"""What daemons that share a bucket promise."""

import hashlib
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.cli.subject import AT_LEAF, LEAF, Program, frames
from tests.replicas.s3_proxy import error, hang_up
from tests.support.api import upload_messages
from tests.support.minio import wait_until

UNKNOWN = "0123456789abcdef"


def test_an_upload_an_improvement_and_a_deletion_show_elsewhere_within_30_s(
    fleet, app, pie, tmp_path
):
    doomed = Program.build(tmp_path / "doomed", "-O1")
    writer, reader = fleet.start(), fleet.start()
    writer.telesym("upload", pie.objcopy(tmp_path / "bare", "--strip-debug").path, doomed.path)
    assert reader.api.status(app.id) == "NOT_FOUND"
    assert not reader.leaf(pie)["frames"][0].get("line")
    assert reader.api.status(doomed.id) == "OK"

    def change(words, shows):
        writer.telesym(*words)
        deadline = time.monotonic() + 30

        def shows_or_may_not_yet():
            asked = time.monotonic()
            shown = shows()
            assert shown or asked < deadline
            return shown

        wait_until(shows_or_may_not_yet)

    def generation(replica, build_id=pie.id):
        return replica.api.look_up(build_id)["result"]["generation"]

    bare, new_id, doomed_id = generation(reader), app.id, doomed.id
    changes = {
        ("upload", app.path): lambda: reader.api.status(new_id) == "OK",
        ("upload", pie.path): lambda: generation(reader) != bare,
        ("delete", doomed_id): lambda: reader.api.status(doomed_id) == "NOT_FOUND",
    }
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(change, changes, changes.values()))
    assert frames(reader.leaf(app)) == frames(reader.leaf(pie)) == AT_LEAF
    assert generation(reader) == generation(writer)
    assert " indexed " in writer.log
    assert " indexed " not in reader.log
    assert len(fleet.keys("indexes")) == 2


def test_an_upload_resumes_through_another_replica(fleet, large):
    first, second = fleet.start(), fleet.start()
    data = large.path.read_bytes()
    with pytest.raises(grpc.RpcError):
        first.api.send(itertools.islice(upload_messages(data), 1 + 20))
    first.process.kill()
    saved = second.api.call("GetUploadOffset", sha256=hashlib.sha256(data).hexdigest())
    assert int(saved["offset"]) == 16 << 20
    second.api.upload(large.path, offset=16 << 20)
    assert frames(second.leaf(large)) == AT_LEAF
    assert fleet.keys("uploads") == []
    (blob,) = fleet.keys("blobs")
    assert fleet.minio.s3.get_object(Bucket=fleet.bucket, Key=blob)["Body"].read() == data


def test_replicas_that_add_to_one_build_at_once_lose_no_file(fleet, app, tmp_path):
    replicas = [fleet.start() for _ in range(3)]
    files = [app.objcopy(tmp_path / f"copy{n}", f"--add-symbol=extra={n}").path for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda r, f: r.api.upload(f, no_wait=True), replicas * 2, files))
    build = replicas[0].api.call("GetBuild", id=app.id)["build"]
    assert sorted(file["name"] for file in build["files"]) == [path.name for path in files]


def outage(fleet, app, pie, fault, *flags):
    proxy = fleet.proxy()
    replica = fleet.start(*flags, via=proxy)
    replica.telesym("upload", app.path, pie.path)
    app_id, pie_id, leaf = app.id, pie.id, app.symbol(LEAF)[0]
    answer = replica.api.look_up(app_id, leaf)
    assert answer["result"]["status"] == "MODULE_STATUS_OK"

    proxy.spoil(fault or proxy.stall)
    wait_until(lambda: replica.api.status(pie_id) != "PENDING")
    replica.wait_for_log("S3 is down")
    before = len(proxy.requests)
    for build_id in (pie_id, UNKNOWN) * 5:
        assert replica.api.status(build_id) == "UNAVAILABLE"
    for call in (lambda: replica.api.upload(pie.path), lambda: replica.api.call("ListBuilds")):
        with pytest.raises(grpc.RpcError) as caught:
            call()
        assert caught.value.code().name == "UNAVAILABLE"
    # None of those calls has waited for S3.
    assert all(".probe" in str(request) for request in proxy.requests[before:])

    def answers_after_a_failed_check():
        assert replica.api.look_up(app_id, leaf) == answer
        return replica.log.count(f"reading the record of {app_id}") > 1

    wait_until(answers_after_a_failed_check)
    assert frames(replica.leaf(app)) == AT_LEAF

    proxy.heal()
    wait_until(lambda: replica.api.status(UNKNOWN) == "NOT_FOUND")
    assert frames(replica.leaf(pie)) == AT_LEAF


def test_while_s3_is_down_cached_builds_answer_and_others_are_unavailable(fleet, app, pie):
    faults = [(hang_up,), (error(503, "SlowDown"),), (None, "--s3-timeout", "3s")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda fault: outage(fleet.beside(), app, pie, *fault), faults))
