"""`telesym upload` of compressed files that are damaged, or made to waste its time."""

import bz2
import gzip
import lzma
import struct
import subprocess
import zlib

import pytest

from tests.cli.archive_test import tar_of, zip_of
from tests.cli.table import ids
from tests.limits.capped import MIB
from tests.support.daemon import TELESYM, run


def zstd(data):
    return subprocess.run(["zstd", "-q"], input=data, capture_output=True, check=True).stdout


def lzip(data):
    settings = [{"id": lzma.FILTER_LZMA1, "dict_size": 1 << 20}]
    member = b"LZIP\1\x14" + lzma.compress(data, lzma.FORMAT_RAW, filters=settings)
    return member + struct.pack("<IQQ", zlib.crc32(data), len(data), len(member) + 20)


def lz4(data):
    """A frame with one stored block."""
    return (
        b"\x04\x22\x4d\x18\x60\x70\x73" + struct.pack("<I", len(data) | 1 << 31) + data + bytes(4)
    )


COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "zstd": zstd,
    "lzip": lzip,
    "lz4": lz4,
}


@pytest.fixture
def upload(start, tmp_path):
    """Uploads some bytes, with 10 seconds of CPU and 512 MiB."""
    daemon = start()

    def call(data, *flags):
        (tmp_path / "a").write_bytes(data)
        command = ["prlimit", "--cpu=10", f"--data={512 * MIB}", TELESYM, "upload", *flags, "a"]
        return run(*command, env=daemon.environment, cwd=tmp_path, check=False)

    return call


def test_every_compression_alone_and_stacked(upload, app):
    stacked = plain = tar_of({"app": app.path.read_bytes()})
    for name, compress in COMPRESSORS.items():
        stacked = compress(stacked)
        for data in compress(plain), stacked:
            done = upload(data)
            assert (done.returncode, ids(done)) == (0, [app.id]), (name, done.stderr)


def test_gzip_in_several_members_and_with_padding(upload, app):
    plain = tar_of({"app": app.path.read_bytes()})
    parts = [gzip.compress(part) for part in (plain[:3], b"", plain[3:])]
    done = upload(b"".join(parts) + bytes(512))
    assert (done.returncode, ids(done)) == (0, [app.id])


def bomb_of_nothing():
    """Three layers of gzip. The innermost is a gigabyte of members that hold nothing."""
    return gzip.compress(gzip.compress(gzip.compress(b"") * 500_000) * 100)


@pytest.mark.parametrize("wrap", [bytes, lambda data: tar_of({"b": data})])
def test_layers_that_yield_nothing_are_refused(upload, wrap):
    done = upload(wrap(bomb_of_nothing()))
    assert done.returncode == 1 and "more padding than the limit of 64 MiB" in done.stderr


def test_skippable_frames_are_padding_too(upload):
    skipped = struct.pack("<II", 0x184D2A50, MIB) + bytes(MIB)
    done = upload(gzip.compress(gzip.compress(skipped * 8) * 10_000, compresslevel=1))
    assert done.returncode == 1 and "more padding than the limit of 64 MiB" in done.stderr


def test_what_failed_members_inflate_counts_towards_the_total(upload):
    bomb = bomb_of_nothing()
    done = upload(zip_of({f"{n}": bomb for n in range(1000)}), "--max-inflated-size=50MiB")
    assert done.stderr.count("more than the limit of 50.0 MiB (--max-inflated-size)") == 1


def test_the_total_at_its_limit_and_past_it(upload, app):
    plain = tar_of({"app": app.path.read_bytes(), "zeros": bytes(MIB)})
    done = upload(gzip.compress(plain), f"--max-inflated-size={len(plain)}")
    assert (done.returncode, ids(done)) == (0, [app.id])
    done = upload(gzip.compress(plain), f"--max-inflated-size={MIB}")
    assert done.returncode == 1 and "limit of 1.0 MiB (--max-inflated-size)" in done.stderr


@pytest.mark.parametrize("wrap", [bytes, lambda data: tar_of({"app": data})])
def test_nothing_is_sent_from_gzip_with_a_wrong_crc(upload, app, wrap):
    stored = gzip.compress(wrap(app.path.read_bytes() + bytes(MIB)), compresslevel=0)
    done = upload(stored.replace(b"subject.cc", b"subjekt.cc"))
    assert (done.returncode, ids(done)) == (1, [])
    assert "gzip: incorrect data check" in done.stderr


def test_a_checksum_after_a_tars_end_is_read(upload, app):
    whole = zstd(tar_of({"app": app.path.read_bytes()}) + bytes(MIB))
    done = upload(whole[:-1] + bytes([whole[-1] ^ 1]))
    assert done.returncode == 1 and "checksum" in done.stderr
