"""`telesym upload` of archives, compressed files and streams."""

import gzip
import io
import os
import random
import shutil
import tarfile
import zipfile

import pytest

from tests.cli.subject import AT_LEAF, SOURCE, frames
from tests.cli.table import ids, names
from tests.support.daemon import TELESYM, run

RPM_SPEC = """
Name: pkg
Version: 1
Release: 1
Summary: -
License: MIT
AutoReqProv: no
%define __spec_install_post %nil
%define _build_id_links none
%define _rpmfilename pkg.rpm
%description
%install
cp -a %{tree}/usr %{buildroot}
%files
/usr/lib/*
"""


@pytest.fixture
def tree(app, tmp_path):
    """A program, and three things to skip."""
    folder = tmp_path / "tree/usr/lib"
    folder.mkdir(parents=True)
    shutil.copy(app.path, folder / "é.debug")
    (folder / "link").symlink_to("é.debug")
    (folder / "notes").write_text("notes\n")
    run("ar", "rc", folder / "lib.a", app.path)
    return tmp_path / "tree"


def tar_of(members, form=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def zip_of(members, compression=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


@pytest.fixture
def upload(daemon, tmp_path):
    """Uploads some bytes as the file `a`."""

    def call(data, *flags):
        (tmp_path / "a").write_bytes(data)
        return daemon.telesym("upload", *flags, "a", cwd=tmp_path, check=False)

    return call


def check_package(daemon, app, leaf, path):
    # With no programs to find, none can be started.
    done = run(TELESYM, "upload", path, env={"TELESYM_SERVER": daemon.address, "PATH": "/none"})
    assert done.stderr == "1 file uploaded, 3 skipped (no known format)\n"
    assert names(daemon, app.id) == [f"{path.name}!/usr/lib/é.debug"]
    assert frames(daemon.symbolize(app.id, [leaf], kind="file-offset")[0]) == AT_LEAF
    assert "0 files uploaded, 1 already stored" in daemon.telesym("upload", path).stderr


@pytest.mark.parametrize("flag", ["--no-auto-compress", "--gzip", "--bzip2", "--xz", "--zstd"])
def test_tar(daemon, app, leaf, tree, flag):
    run("tar", "-c", flag, "-f", tree.parent / "no-suffix", "-C", tree, ".")
    check_package(daemon, app, leaf, tree.parent / "no-suffix")


@pytest.mark.parametrize("flag", ["-0", "-9", "-fz"])
def test_zip(daemon, app, leaf, tree, flag):
    run("zip", "-ry", flag, "../symbols.zip", ".", cwd=tree)
    check_package(daemon, app, leaf, tree.parent / "symbols.zip")


@pytest.mark.parametrize("compression", ["xz", "zstd", "none"])
def test_deb(daemon, app, leaf, tree, compression):
    (tree / "DEBIAN").mkdir(mode=0o755)
    (tree / "DEBIAN/control").write_text("Package: pkg\nVersion: 1\nArchitecture: all\n")
    path = tree.parent / "pkg.ddeb"
    run("dpkg-deb", f"-Z{compression}", "--build", tree, path)
    check_package(daemon, app, leaf, path)
    run("ar", "d", path, run("ar", "t", path).stdout.split()[-1])
    assert "has no data.tar" in daemon.telesym("upload", path, check=False).stderr


def test_rpm(daemon, app, leaf, tree, tmp_path):
    (tmp_path / "pkg.spec").write_text(RPM_SPEC)
    places = [
        f"--define={name} {tmp_path}" for name in ("_topdir", "_rpmdir", "_tmppath", "_dbpath")
    ]
    run("rpmbuild", "-bb", *places, f"--define=tree {tree}", tmp_path / "pkg.spec")
    check_package(daemon, app, leaf, tmp_path / "pkg.rpm")


def test_a_compressed_file_keeps_its_name(daemon, app, pie, tmp_path):
    run("zstd", app.path, "-o", tmp_path / "app.zst")
    (tmp_path / "pie.gz").write_bytes(gzip.compress(pie.path.read_bytes()))
    daemon.telesym("upload", tmp_path / "app.zst", tmp_path / "pie.gz")
    assert names(daemon, app.id) + names(daemon, pie.id) == ["app.zst", "pie.gz"]


def test_archives_nest_in_archives_and_directories(daemon, app, tmp_path):
    # The noise puts the program, and the zip's directory, far past the heads of the archives.
    inner = zip_of(
        {"noise": random.Random(1).randbytes(1 << 20), "lib/ü.so": app.path.read_bytes()}
    )
    (tmp_path / "out").mkdir()
    (tmp_path / "out/all.tgz").write_bytes(gzip.compress(tar_of({"x/inner.zip": inner})))
    (tmp_path / "out/zeros").write_bytes(bytes(4096))
    done = daemon.telesym("upload", tmp_path / "out")
    assert done.stderr == "1 file uploaded, 2 skipped (no known format)\n"
    assert names(daemon, app.id) == ["all.tgz!/x/inner.zip!/lib/ü.so"]


def test_an_unlinked_object_is_skipped(upload, app, tmp_path):
    run("g++", "-c", "-g", SOURCE, "-o", tmp_path / "x.o")
    done = upload(tar_of({"x.o": (tmp_path / "x.o").read_bytes(), "app": app.path.read_bytes()}))
    assert done.stderr == "1 file uploaded, 1 skipped (no known format)\n"


def test_replace_keeps_every_member(stocked, upload, app, tmp_path):
    flags = {"stripped": "--strip-all", "debug": "--only-keep-debug"}
    files = {name: app.objcopy(tmp_path / name, flags[name]).path.read_bytes() for name in flags}
    assert upload(zip_of(files), "--replace").returncode == 0
    assert names(stocked, app.id) == ["a!/stripped", "a!/debug"]


def test_streams(daemon, app, pie, tmp_path):
    script = 'tar -czC "$1" app | "$0" upload - <(cat "$2") /proc/version'
    command = ["bash", "-c", script, TELESYM, app.path.parent, pie.path]
    done = run(*command, env=daemon.environment, check=False)
    assert ids(done) == [app.id, pie.id]
    assert names(daemon, app.id) == ["stdin!/app"]
    # Its size is 0, and yet it was read.
    assert "/proc/version: " in done.stderr and 'starts with "Linux' in done.stderr


def test_member_names_never_become_paths(daemon, app, pie, tmp_path):
    spool = tmp_path / "deep/spool"
    spool.mkdir(parents=True)
    long = "ü" * 3000 + "/pie"
    hostile = {
        "../\x1b[2J\udcff": app.path.read_bytes(),
        f"{spool}/{long}": pie.path.read_bytes(),
        f"{spool}/\x1b]0;\n": app.path.read_bytes()[:1000],
    }
    (tmp_path / "a").write_bytes(tar_of(hostile, tarfile.GNU_FORMAT))
    environment = {**daemon.environment, "TMPDIR": str(spool)}
    done = run(TELESYM, "upload", tmp_path / "a", env=environment, cwd=spool, check=False)
    assert list((tmp_path / "deep").rglob("*")) == [spool]
    assert "\x1b" not in done.stdout + done.stderr
    assert "1 file could not be uploaded" in done.stderr
    assert names(daemon, app.id) == ["a!/../\x1b[2J\ufffd"]
    [name] = names(daemon, pie.id)
    assert name.startswith("a!/") and name.endswith("ü/pie") and len(name.encode()) <= 1024


def test_bad_members_are_reported_and_the_rest_kept(upload, app, pie):
    data = app.path.read_bytes()
    members = {"flipped": data, "cut": data[:1000], "cut.gz": gzip.compress(data)[:1000]}
    archive = zip_of({**members, "pie": pie.path.read_bytes()}, zipfile.ZIP_STORED)
    done = upload(archive.replace(b"subject.cc", b"subjekt.cc", 1))
    assert (done.returncode, ids(done)) == (1, [pie.id])
    assert all(f"telesym: a!/{name}: " in done.stderr for name in members)
    assert "bad CRC" in done.stderr and "3 files could not be uploaded" in done.stderr


@pytest.mark.parametrize("pack", [tar_of, zip_of, lambda files: gzip.compress(tar_of(files))])
def test_a_truncated_archive_keeps_what_came_before(upload, app, pack):
    noise = random.Random(1).randbytes(1 << 20)
    archive = pack({"app": app.path.read_bytes(), "noise": noise})
    done = upload(archive[: len(archive) // 2])
    assert (done.returncode, ids(done)) == (1, [app.id])
    assert done.stderr.count("cannot unpack") == 1


def test_a_tar_cut_between_members_is_reported(upload, app):
    data = app.path.read_bytes()
    done = upload(
        tar_of({"app": data, "b": b"b"}, tarfile.GNU_FORMAT)[: 512 - len(data) // -512 * 512]
    )
    assert (done.returncode, ids(done)) == (1, [app.id])
    assert "a: cannot unpack: the archive is truncated" in done.stderr


def test_every_truncation_ends_in_a_message(daemon, tmp_path):
    files = {"a": b"notes\n" * 9, "b": b"more\n"}
    (tmp_path / "debian-binary").write_text("2.0\n")
    (tmp_path / "data.tar.gz").write_bytes(gzip.compress(tar_of(files)))
    run("ar", "rc", "deb", "debian-binary", "data.tar.gz", cwd=tmp_path)
    plain = tar_of(files, tarfile.GNU_FORMAT)[:2560]
    whole = [zip_of(files), plain, gzip.compress(plain), (tmp_path / "deb").read_bytes()]
    cuts = {f"{n}-{size}": data[:size] for n, data in enumerate(whole) for size in range(len(data))}
    (tmp_path / "cuts").write_bytes(tar_of(cuts, tarfile.GNU_FORMAT))
    done = daemon.telesym("upload", tmp_path / "cuts", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("files could not be uploaded\n")
    for n, data in enumerate(whole):
        assert f"cuts!/{n}-{len(data) // 3}" in done.stderr


@pytest.mark.parametrize("wrap", [gzip.compress, lambda data: zip_of({"z": data})])
def test_nesting_is_limited(upload, app, pie, wrap):
    def nested(program, depth):
        return wrap(nested(program, depth - 1)) if depth else program.path.read_bytes()

    done = upload(tar_of({"deep": nested(app, 8), "fine": nested(pie, 7)}))
    assert (done.returncode, ids(done)) == (1, [pie.id])
    assert "nested deeper than the limit of 8" in done.stderr


def test_members_are_limited_across_nested_archives(upload, app):
    inner = zip_of({f"{n}": b"" for n in range(10)})
    archive = tar_of({"app": app.path.read_bytes(), "one": inner, "two": inner})
    assert upload(archive, "--max-members=23").returncode == 0
    done = upload(archive, "--max-members=22")
    assert (done.returncode, ids(done)) == (1, [app.id])
    assert "a: it has more members than the limit of 22 (--max-members)" in done.stderr


def test_skipped_members_count_towards_the_total(upload, app):
    bomb = zip_of({f"{n}": b"x" * (1 << 20) for n in range(8)})
    for _ in range(4):
        bomb = zip_of({f"{n}": bomb for n in range(16)})
    done = upload(zip_of({"app": app.path.read_bytes(), "b": bomb}), "--max-inflated-size=20MiB")
    assert (done.returncode, ids(done)) == (1, [app.id])
    assert done.stderr.count("more than the limit of 20.0 MiB (--max-inflated-size)") == 1


@pytest.mark.parametrize("wrap", [gzip.compress, lambda data: zip_of({"z": data})])
def test_a_member_is_limited_whether_or_not_it_states_its_size(upload, app, wrap):
    archive = tar_of({"bomb": wrap(b"\x7fELF" + bytes(4 << 20)), "app": app.path.read_bytes()})
    done = upload(archive, "--max-member-size=1MiB")
    assert (done.returncode, ids(done)) == (1, [app.id])
    assert "larger than the limit of 1.0 MiB (--max-member-size)" in done.stderr


def test_a_stream_is_limited(daemon):
    done = daemon.telesym("upload", "--max-member-size=1KiB", "-", input="x" * 1025, check=False)
    assert "stdin: it is larger than the limit" in done.stderr


@pytest.mark.parametrize(("gibibytes", "limit"), [(17, "16.0 GiB"), (1000, "64.0 GiB")])
def test_a_huge_hole_is_refused_unread(daemon, tmp_path, gibibytes, limit):
    with open(tmp_path / "hole", "wb") as hole:
        hole.truncate(gibibytes << 30)
    run("tar", "-cSf", "a", "--remove-files", "hole", cwd=tmp_path)
    assert f"the limit of {limit}" in daemon.telesym("upload", tmp_path / "a", check=False).stderr


def test_memory_does_not_grow_with_a_member(daemon, app, tmp_path):
    shutil.copy(app.path, tmp_path / "large")
    os.truncate(tmp_path / "large", 96 << 20)
    run("tar", "--zstd", "-cf", "a", "large", cwd=tmp_path)
    command = ["time", "-f", "%M", TELESYM, "upload", tmp_path / "a"]
    done = run(*command, env=daemon.environment)
    assert ids(done) == [app.id]
    assert int(done.stderr.split()[-1]) < 80 << 10
