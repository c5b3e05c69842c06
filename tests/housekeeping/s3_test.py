"""Collection on a real MinIO, whose times cannot be set back."""

import hashlib
import secrets

import pytest

from tests.housekeeping.stores import EAGER, upload_all, wait_until
from tests.support.api import Api
from tests.support.daemon import TELESYMD, Daemon, run
from tests.support.minio import ABSENT, PROGRAM, Minio

pytestmark = pytest.mark.skipif(not PROGRAM, reason=ABSENT)


def test_collection_with_no_grace_takes_nothing_that_was_acknowledged(builds, tmp_path):
    uploads = [builds.new() for _ in range(16)]
    with Minio(tmp_path / "minio") as minio:
        bucket = minio.new_bucket()
        flags = ["--store", f"s3://{bucket}/symbols", "--s3-timeout", "1m"]

        def start(name, *more):
            return Daemon(None, *flags, *more, env=minio.environment(tmp_path / name))

        def keys(folder):
            return minio.keys(bucket, f"symbols/default/{folder}/")

        with start("collector", *EAGER), start("uploader", "--quota", "1GB") as uploader:
            upload_all(Api(uploader), uploads)
            orphan = f"symbols/default/blobs/ab/{'ab' * 32}-{secrets.token_hex(8)}"
            minio.s3.put_object(Bucket=bucket, Key=orphan, Body=b"x")
            wait_until(lambda: orphan not in keys("blobs"))
        run(TELESYMD, "collect", *flags, "--collect-grace", "0s", env=minio.environment(tmp_path))

        blobs = (minio.s3.get_object(Bucket=bucket, Key=key)["Body"] for key in keys("blobs"))
        digests = [hashlib.sha256(blob.read()).hexdigest() for blob in blobs]
        assert sorted(digests) == sorted(build.sha256 for build in uploads)
        for key in keys("indexes"):
            minio.s3.delete_object(Bucket=bucket, Key=key)
        with start("reader") as reader:
            assert all(build.answers(Api(reader)) for build in uploads)
