"""Addresses from real profiles: the stacks that `perf record` samples in the corpus's programs."""

import os
import re
import shlex
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.bench import corpus
from tests.oracle import llvm
from tests.support.daemon import Arg, run

LIBRARY = "/usr/lib/python3.11"
MULTIARCH = "lib/x86_64-linux-gnu"
# Debian's programs have no frame pointers, so perf copies each stack and unwinds it afterwards.
RECORD = ["perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--event=cpu-clock:u"]
RECORD += ["--freq=997", "--call-graph=dwarf,16384", "--user-callchains"]

CEPH_CONFIGURATION = """[global]
fsid = 0b9c1f0e-5a52-4a6e-9f0c-3c6f2f4d7a11
mon_host = v2:127.0.0.1:{port}
public_addr = v2:127.0.0.1:{port}
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
mon_data = {folder}/monitor
run_dir = {folder}
crash_dir = {folder}
keyring = {folder}/keyring
admin_socket =
log_file = {folder}/log
mon_cluster_log_file = {folder}/cluster-log
mon_data_avail_crit = 0
osd_erasure_code_plugins =
paxos_propose_interval = 0.001
paxos_min_wait = 0.001
"""
CEPH_CLIENT = """import json, rados, sys
with rados.Rados(conffile=sys.argv[1], conf={"client_mount_timeout": "120"}) as cluster:
    def ask(prefix, **more):
        code, _, message = cluster.mon_command(json.dumps({"prefix": prefix, **more}), b"")
        assert code == 0, (prefix, message)
    for n in range(300):
        ask("config-key set", key=f"key{n}", val="value")
        ask("osd crush add-bucket", name=f"host{n % 40}", type="host")
        ask("auth get-or-create", entity=f"client.{n % 40}", caps=["mon", "allow r"])
        ask("log", logtext=[f"message {n}"])
        for query in ("status", "health", "osd dump", "osd tree", "mon dump", "auth ls"):
            ask(query, format="json")
"""


class NoProfile(Exception):
    """Says why a program has none."""


def _line(*command: Arg) -> str:
    return shlex.join(map(str, command))


def _unpack(root: Path, *packages: str) -> None:
    for deb in corpus.download(root, *packages):
        run("dpkg", "-x", deb, root)


def _libc(program: corpus.Program, folder: Path) -> tuple[Path, str]:
    """Everyday commands. The library runs only under the loader of its own package."""
    _unpack(folder, "libc6")
    libc = folder / MULTIARCH / "libc.so.6"
    if corpus.build_id(libc) != corpus.build_id(program.binary):
        raise NoProfile("Debian no longer serves the corpus's version")
    start = _line(libc.with_name("ld-linux-x86-64.so.2"), "--library-path", libc.parent)
    return libc, f"""cat {LIBRARY}/*.py >text
        for round in 1 2 3 4 5 6 7 8; do
          {start} /usr/bin/sort text
          {start} /bin/ls -lR /usr/include
          {start} /usr/bin/find /usr/include -iname '*a*.h' -printf '%p %s %t\\n'
          {start} /bin/sed -E 's/([a-z]+)_([a-z]+)/\\2.\\1/g' text
          {start} /bin/bash -c 'for i in {{1..30000}}; do printf "%x %f" $i $i; done'
        done >output"""  # fmt: skip


def _python(program: corpus.Program, _: Path) -> tuple[Path, str]:
    """Tools of the standard library, at work on that library."""
    python = _line(program.binary)
    return program.binary, f"""export PYTHONHOME=/usr PYTHONPYCACHEPREFIX="$PWD/compiled"
        {python} -m compileall -qf {LIBRARY}
        {python} -m tabnanny {LIBRARY}/*.py
        {python} -m pydoc -w argparse asyncio decimal email.message logging tarfile typing
        {python} -m ast {LIBRARY}/_pydecimal.py >output"""  # fmt: skip


def _ceph_mon(program: corpus.Program, folder: Path) -> tuple[Path, str]:
    """One monitor on loopback, which takes 3,000 commands. Its libraries are not installed."""
    plan = run("apt-get", "-s", "install", "--no-install-recommends", "ceph-mon").stdout
    lacking = re.findall(r"^Inst (lib\S+) \(", plan, re.M)
    _unpack(folder, "python3-rados", *lacking)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "ceph.conf").write_text(CEPH_CONFIGURATION.format(folder=folder, port=port))
    (folder / "client.py").write_text(CEPH_CLIENT)
    (folder / "keyring").touch()
    monitor = _line(program.binary, "--conf", "ceph.conf", "--id", "a")
    return program.binary, f"""
        export LD_LIBRARY_PATH="$PWD/usr/{MULTIARCH}:$PWD/usr/{MULTIARCH}/ceph:$PWD/{MULTIARCH}"
        {monitor} --mkfs
        {monitor} -f &
        trap 'kill $! && wait' EXIT
        export PYTHONPATH="$PWD/usr/lib/python3/dist-packages"
        timeout 600 /usr/bin/python3 client.py ceph.conf"""  # fmt: skip


# Each prepares a folder, and gives the file that will be mapped and a script to run there.
WORKLOADS: dict[str, Callable[[corpus.Program, Path], tuple[Path, str]]] = {
    "libc": _libc,
    "python": _python,
    "ceph-mon": _ceph_mon,
}


def _sample(program: corpus.Program, folder: Path) -> list[int]:
    mapped, script = WORKLOADS[program.name](program, folder)
    options = {"cwd": folder, "env": {**os.environ, "LC_ALL": "C.UTF-8", "DEBUGINFOD_URLS": ""}}
    done = run(*RECORD, "--output=samples", "--", "sh", "-ec", script, check=False, **options)
    if done.returncode != 0:
        raise NoProfile(f"its run under perf failed: {' '.join(done.stderr.split())[-300:]}")
    fields = ["--input=samples", "--fields=ip,dso", "--no-inline"]
    stacks = run("perf", "script", *fields, check=True, **options).stdout
    # perf prints a stack's addresses as offsets into their files.
    pattern = rf"^\s+(\w+) \({re.escape(str(mapped.resolve()))}\)$"
    text = llvm.section(program.binary, ".text")
    offsets = (int(offset, 16) - text.offset for offset in re.findall(pattern, stacks, re.M))
    return [text.address + offset for offset in offsets if 0 <= offset < text.size]


def addresses(program: corpus.Program, most: int) -> list[int]:
    """The program's frames as sampled, repeats included. They are kept beside it for later runs."""
    if program.name not in WORKLOADS:
        raise NoProfile("it does not run as a process")
    kept = program.binary.with_name("profile")
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            sampled = _sample(program, Path(folder))
        if not sampled:
            raise NoProfile("perf sampled none of its frames")
        kept.write_text(" ".join(map(hex, sampled)))
    found = [int(word, 16) for word in kept.read_text().split()]
    # Runs of 100 from all over the profile, so that stacks stay together.
    runs = -(-len(found) // 100)
    chosen = sorted({number * runs // (most // 100) for number in range(most // 100)})
    return [address for number in chosen for address in found[number * 100 : number * 100 + 100]]
