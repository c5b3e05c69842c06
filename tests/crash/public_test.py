"""Other projects' reports, with the answers that they publish."""

import gzip
import json
import os
import re
from pathlib import Path

import pytest

from tests.crash.reports import crashes

DATA = Path(os.environ.get("TELESYM_CONFORMANCE_DIR", ""))
pytestmark = pytest.mark.skipif(not DATA.name, reason="TELESYM_CONFORMANCE_DIR is not set")
CASES = sorted(path.parent.name for path in DATA.glob("r8-retrace/*/input.txt"))


def all_frames(found):
    return [f for crash in found for thread in crash["threads"] for f in thread["frames"]]


@pytest.mark.parametrize("case", CASES)
def test_the_text_equals_r8s(daemon, case):
    folder = DATA / "r8-retrace" / case
    flags = []
    if (folder / "mapping.txt").read_text().strip():
        daemon.telesym("upload", folder / "mapping.txt")
        flags = ["--with", folder / "mapping.txt"]
    done = daemon.telesym("crash", *flags, folder / "input.txt")
    assert done.stdout == (folder / "expected.txt").read_text()


@pytest.mark.parametrize(
    "name",
    [
        "ndk-stack/hwasan.txt",
        "ndk-stack/multiple.txt",
        "sentry-java/thread_dump.txt",
        "sentry-java/thread_dump_native_only.txt",
        "sentry-java/thread_dump_no_stacktrace.txt",
    ],
)
def test_every_frame_is_accounted_for(daemon, name):
    text = (DATA / name).read_text()
    lines = enumerate(text.split("\n"), 1)
    expected = [n for n, line in lines if re.search(r"#\d+ (pc|0x)|^\s+at \S+\(", line)]
    found = all_frames(crashes(daemon, text))
    assert sorted(f["reported"]["report_line"] for f in found) == expected
    assert all(f["message"] for f in found)
    assert daemon.telesym("crash", DATA / name).stdout.rstrip("\n") == text.rstrip("\n")


def test_a_protobuf_tombstone_reads_as_its_own_text_does(daemon, tmp_path):
    path = tmp_path / "tombstone.pb"
    path.write_bytes(gzip.decompress((DATA / "sentry-java/tombstone.pb.gz").read_bytes()))
    direct = json.loads(daemon.telesym("crash", "--json", path).stdout)
    (again,) = crashes(daemon, daemon.telesym("crash", path).stdout)

    def summary(crash):
        keys = ("pc", "path", "symbol", "id")
        stacks = [[f["reported"].get(key) for key in keys] for f in all_frames([crash])]
        return crash["android_version"], crash["signal"], crash["fingerprint"], stacks

    assert direct["android_version"] == 16 and len(all_frames([direct])) > 100
    assert summary(again) == summary(direct)
