"""One daemon on S3: its set-up, its disk cache, and servers that misbehave."""

import json
import re
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import grpc
import pytest

from tests.cli.subject import AT_LEAF, frames
from tests.replicas.fleet import PREFIX, Fleet
from tests.replicas.s3_proxy import (
    Request,
    answer,
    cut_short,
    cut_short_unannounced,
    error,
    lose_reply,
)
from tests.support.daemon import run
from tests.support.minio import Minio

POLICY = Path(__file__).parents[2] / "deploy/s3-policy.json"
NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}


def refusal(fleet, *flags, **options):
    with pytest.raises(RuntimeError) as caught:
        fleet.start(*flags, **options)
    assert fleet.minio.secret_key not in str(caught.value)
    return str(caught.value)


def session(fleet, without=""):
    """Temporary credentials, with only the shipped policy's rights."""
    policy = json.loads(
        POLICY.read_text().replace("BUCKET", fleet.bucket).replace("PREFIX", PREFIX)
    )
    policy["Statement"] = [s for s in policy["Statement"] if without not in s["Action"]]
    granted = fleet.minio.client("sts").assume_role(
        RoleArn="arn:minio:iam:::role/any", RoleSessionName="test", Policy=json.dumps(policy)
    )["Credentials"]
    return {
        "AWS_ACCESS_KEY_ID": granted["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": granted["SecretAccessKey"],
        "AWS_SESSION_TOKEN": granted["SessionToken"],
    }


def unfinished_uploads(fleet):
    return fleet.minio.s3.list_multipart_uploads(Bucket=fleet.bucket).get("Uploads", [])


def test_a_wrong_set_up_is_refused_with_its_cause(fleet, tmp_path):
    assert "NoSuchBucket" in refusal(fleet, "--store", "s3://no-such-bucket")
    assert "SignatureDoesNotMatch" in refusal(fleet, AWS_SECRET_ACCESS_KEY="wrong")
    assert "InvalidAccessKeyId" in refusal(fleet, AWS_ACCESS_KEY_ID="wrong")
    assert "S3 needs credentials" in refusal(fleet, **NO_KEYS)
    assert "AccessDenied" in refusal(fleet, **session(fleet, without="s3:ListBucket"))
    assert "needs --store s3://" in refusal(fleet, "--store", tmp_path, via=fleet.proxy())
    (tmp_path / "file").touch()
    assert "disk cache" in refusal(fleet, "--disk-cache", tmp_path / "file")


def test_a_server_that_ignores_if_none_match_is_refused(fleet):
    proxy = fleet.proxy()
    proxy.spoil(answer(200, "", etag='"any"'), "PUT")
    assert "ignores If-None-Match" in refusal(fleet, via=proxy)


def test_no_redirect_or_proxy_variable_is_followed(fleet):
    proxy, elsewhere = fleet.proxy(), fleet.proxy()
    fleet.start(via=proxy, http_proxy=elsewhere.endpoint, ALL_PROXY=elsewhere.endpoint, no_proxy="")
    headers = {"location": elsewhere.endpoint, "x-amz-bucket-region": "eu-west-9"}
    proxy.spoil(answer(307, "", **headers))
    assert "region is eu-west-9" in refusal(fleet, via=proxy)
    assert elsewhere.connections == 0


def test_the_bucket_may_be_in_the_host_name(fleet, app):
    proxy = fleet.proxy()
    endpoint = proxy.endpoint.replace("127.0.0.1", "localhost")
    fleet.start("--s3-endpoint", endpoint, "--s3-addressing", "virtual").api.upload(app.path)
    assert all(r.headers["host"].startswith(f"{fleet.bucket}.localhost") for r in proxy.requests)
    assert frames(fleet.start().leaf(app)) == AT_LEAF


@pytest.mark.usefixtures("minio")
def test_tls_needs_a_trusted_certificate(app, tmp_path):
    certificate = tmp_path / "public.crt"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=minio"
    files = ["-keyout", tmp_path / "private.key", "-out", certificate]
    run("openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files)
    with Minio(tmp_path / "minio", certificates=tmp_path) as minio, ExitStack() as stack:
        fleet = Fleet(minio, tmp_path, stack)
        assert "certificate" in refusal(fleet)
        fleet.start("--s3-ca", certificate).api.upload(app.path)
        assert frames(fleet.start(AWS_CA_BUNDLE=str(certificate)).leaf(app)) == AT_LEAF


def test_session_tokens_in_a_rotated_file_do_with_the_shipped_policy(fleet, large, tmp_path):
    path, proxy = tmp_path / "credentials", fleet.proxy()

    def rotate():
        keys = session(fleet)
        path.write_text("[ci]\n" + "".join(f"{k.lower()} = {v}\n" for k, v in keys.items()))
        return keys

    old = rotate()
    chosen = {"AWS_SHARED_CREDENTIALS_FILE": str(path), "AWS_PROFILE": "ci"}
    replica = fleet.start(via=proxy, **NO_KEYS, **chosen)
    replica.api.upload(large.path)
    new = rotate()
    replica.telesym("delete", large.id)
    assert fleet.keys("blobs") == fleet.keys("indexes") == []
    assert proxy.requests[-1].headers["x-amz-security-token"] == new["AWS_SESSION_TOKEN"]

    proxy.spoil(error(400, "ExpiredToken", " ".join(new.values())))
    result = replica.api.look_up(large.id)["result"]
    assert "ExpiredToken" in result["message"]
    replica.stop()
    for secret in (*old.values(), *new.values()):
        assert secret[:40] not in replica.log + result["message"]


def test_no_fault_of_a_read_is_taken_for_absence_or_for_an_outage(fleet, app):
    proxy = fleet.proxy()
    replica = fleet.start(via=proxy)
    replica.api.upload(app.path)
    faults = [
        (error(403, "AccessDenied"), "list-type"),
        (error(404, "NoSuchBucket"), "list-type"),
        (error(404, "NoSuchBucket"), "/indexes/"),
        (answer(404, "<html>Not Found</html>"), "/indexes/"),
        (answer(200, "<html>Welcome</html>"), "/indexes/"),
        (error(500, "InternalError"), "/indexes/"),
    ]
    for fault, word in faults:
        proxy.spoil(fault, "GET", word)
        assert replica.api.status(app.id) == "UNAVAILABLE"
        proxy.heal()
    assert frames(replica.leaf(app)) == AT_LEAF
    assert replica.log.count(" indexed ") == 1
    assert "S3 is down" not in replica.log


def torn_document(request: Request):
    reply = cut_short(request)
    return replace(reply, headers={"content-length": str(len(reply.body))})


def test_reads_that_fail_for_a_moment_are_tried_again(fleet, app):
    fleet.start().api.upload(app.path)
    proxy = fleet.proxy()
    replica = fleet.start(via=proxy)
    rules = [
        proxy.spoil(fault, "GET", word, times=1)
        for word, faults in {
            "list-type": [torn_document, error(200, "InternalError"), answer(200, "")],
            "/0000000001": [cut_short, cut_short_unannounced, error(503, "SlowDown")],
            "/indexes/": [cut_short, cut_short_unannounced, answer(429, "")],
        }.items()
        for fault in faults
    ]
    assert replica.api.status(app.id) == "OK"
    assert not any(rule.left for rule in rules)
    assert frames(replica.leaf(app)) == AT_LEAF
    assert " indexed " not in replica.log


def test_a_write_whose_reply_is_lost_is_not_taken_for_another_writers(fleet, large):
    proxy = fleet.proxy()
    replica = fleet.start(via=proxy)
    rules = [
        proxy.spoil(error(500, "InternalError"), "partNumber=2", times=1),
        proxy.spoil(error(200, "InternalError"), "POST", "uploadId", times=1),
        proxy.spoil(lose_reply, "POST", "uploadId", times=1),
        proxy.spoil(error(409, "ConditionalRequestConflict"), "PUT", "/builds/", times=1),
        proxy.spoil(lose_reply, "PUT", "/builds/", times=1),
    ]
    assert not replica.api.upload(large.path)["already_stored"]
    assert not any(rule.left for rule in rules)
    assert len(fleet.keys("builds")) == len(fleet.keys("blobs")) == 1
    assert frames(fleet.start().leaf(large)) == AT_LEAF


def test_an_upload_in_parts_is_aborted_when_a_part_fails(fleet, large):
    proxy, unfinished = fleet.proxy(), []
    replica = fleet.start(via=proxy, **session(fleet))

    def refuse(request):
        unfinished.extend(unfinished_uploads(fleet))
        return error(403, "QuotaExceeded")(request)

    proxy.spoil(refuse, "partNumber=2")
    with pytest.raises(grpc.RpcError, match="QuotaExceeded"):
        replica.api.upload(large.path)
    assert len(unfinished) == 1
    assert unfinished_uploads(fleet) == fleet.keys("blobs") == []


def test_the_disk_cache_is_filled_by_an_upload_and_outlasts_the_daemon(fleet, app, tmp_path):
    proxy, cache = fleet.proxy(), tmp_path / "cache"

    with fleet.start("--disk-cache", cache, via=proxy) as first:
        first.api.upload(app.path)
    again = fleet.start("--disk-cache", cache, via=proxy)
    assert frames(again.leaf(app)) == AT_LEAF
    fetches = proxy.seen("GET", "/blobs/") + proxy.seen("GET", "/indexes/")
    # One byte is read to see that a blob is there.
    whole = [
        r for r in fetches if "list-type" not in r.path and r.headers.get("range") != "bytes=0-0"
    ]
    assert {r.status for r in whole} == {304, 404}

    shutil.rmtree(cache)
    assert frames(again.leaf(app)) == AT_LEAF
    again.api.upload(app.objcopy(tmp_path / "bare", "--strip-all").path)
    assert frames(again.leaf(app)) == AT_LEAF


def test_a_daemon_works_with_no_room_in_its_disk_cache(fleet, app):
    replica = fleet.start("--disk-cache-size", "0")
    replica.api.upload(app.path)
    assert frames(replica.leaf(app)) == AT_LEAF
    assert (replica.home / ".cache/telesymd").is_dir()
    assert not any(path.is_file() for path in replica.home.rglob("*"))


def test_a_damaged_index_is_mended_for_every_replica(fleet, app):
    fleet.start().api.upload(app.path)
    (key,) = fleet.keys("indexes")
    sound = fleet.minio.s3.get_object(Bucket=fleet.bucket, Key=key)["Body"].read()
    fleet.minio.s3.put_object(Bucket=fleet.bucket, Key=key, Body=sound[:-1] + b"\xa5")
    mender = fleet.start()
    assert frames(mender.leaf(app)) == AT_LEAF
    assert mender.log.count(" indexed ") == 1
    assert fleet.minio.s3.get_object(Bucket=fleet.bucket, Key=key)["Body"].read() == sound
    later = fleet.start("--disk-cache", mender.home / ".cache/telesymd")
    assert frames(later.leaf(app)) == AT_LEAF
    assert "made again" not in later.log


def test_a_cold_lookup_takes_three_requests_and_keeps_its_connection(fleet, app):
    fleet.start().api.upload(app.path)
    proxy = fleet.proxy()
    replica = fleet.start(via=proxy)
    proxy.requests.clear()
    proxy.connections = 0
    assert frames(replica.leaf(app)) == AT_LEAF
    # The records of use are written in the background, on a connection of their own.
    paths = [r.path for r in proxy.requests if not re.search("used|converters", r.path)]
    assert len(paths) == 3, "\n".join(paths)
    assert proxy.connections <= 2
