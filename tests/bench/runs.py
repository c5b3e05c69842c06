"""One run of telesym and its peers, in turn, on one corpus file."""

import json
import os
import re
import tempfile
from pathlib import Path

from tests.apk.apks import build_apk
from tests.bench import corpus
from tests.oracle import llvm
from tests.support.daemon import PROGRAMS, TELESYM, Arg, Daemon, run

ADDRESSES = 100_000
MEMBER = "lib/x86_64/libsubject.so"

Figures = dict[str, float]


def cost(*command: Arg) -> tuple[float, float]:
    """A command's CPU milliseconds and peak resident MiB."""
    report = run("/usr/bin/time", "-f", "%U %S %M", *command).stderr.splitlines()[-1]
    user, system, peak_kib = map(float, report.split())
    return (user + system) * 1000, peak_kib / 1024


def cost_of_workers(daemon: Daemon) -> tuple[float, float]:
    """The same for all the workers of the daemon's one upload."""
    daemon.wait_for_log("stored ")
    workers = re.findall(r"a worker took (\S+) s of CPU and (\d+) KiB", daemon.log)
    return sum(float(cpu) for cpu, _ in workers) * 1000, max(int(k) for _, k in workers) / 1024


def race(kind: str, file: Path, module: str, addresses: list[int], peers: Path) -> Figures:
    """Has telesym convert `file`, then times both sides' lookups in it."""
    with tempfile.TemporaryDirectory() as folder:
        store, listed = Path(folder, "store"), Path(folder, "addresses")
        listed.write_text("".join(f"{address:#x}\n" for address in addresses))
        with Daemon(store, "--log-level", "debug") as daemon:
            # llvm-gsymutil does not find a kernel's build ID.
            daemon.telesym("upload", "--id", module, file)
            convert_ms, convert_mib = cost_of_workers(daemon)
            server = [daemon.address, str(daemon.process.pid), module]
            ours = run(PROGRAMS / "tests/bench/measure", listed, store, *server)
        indexes = (path for path in store.glob("*/indexes/**/*") if path.is_file())
        figures: Figures = json.loads(ours.stdout)
        return figures | {
            "blazesym_ns": min(json.loads(run(peers, kind, file, listed).stdout).values()),
            "convert_ms": convert_ms,
            "convert_mib": convert_mib,
            "index_size": sum(path.stat().st_size for path in indexes) / 2**20,
        }


def race_in_apk(program: corpus.Program, addresses: list[int], peers: Path) -> Figures:
    """blazesym needs the DWARF inside the APK, so the library there is the unstripped one."""
    with tempfile.TemporaryDirectory() as folder:
        whole = program.binary
        if not whole.samefile(program.debug):
            whole = Path(folder, "whole")
            run("eu-unstrip", program.binary, program.debug, "-o", whole)
        apk = build_apk(Path(folder, "base.apk"), {MEMBER: whole})
        text = llvm.section(whole, ".text")
        shift = apk.offsets[MEMBER] + text.offset - text.address
        return race("apk", apk.path, apk.id, [address + shift for address in addresses], peers)


def run_once(program: corpus.Program, peers: Path) -> Figures:
    module = corpus.build_id(program.debug)
    addresses = llvm.section(program.debug, ".text").sample(ADDRESSES)
    figures = race("elf", program.debug, module, addresses, peers)
    with tempfile.TemporaryDirectory() as folder:
        gsym = Path(folder, "gsym")
        flags = ["--quiet", "--num-threads=1", f"--convert={program.debug}", f"--out-file={gsym}"]
        figures["gsym_ms"], figures["gsym_mib"] = cost("llvm-gsymutil-22", *flags)
        figures["gsym_size"] = gsym.stat().st_size / 2**20
        others = {"gsym": race("gsym", gsym, module, addresses, peers)}
    others["apk"] = race_in_apk(program, addresses, peers)
    for kind, more in others.items():
        figures |= {f"{kind}_{key}": more[key] for key in ("lookup_ns", "blazesym_ns")}
    return figures


def upload_large_apk(program: corpus.Program) -> Figures:
    """Each process's peak resident MiB, for an APK of one library and 1 GB of assets."""
    with tempfile.TemporaryDirectory() as folder:
        asset = Path(folder, "asset")
        asset.write_bytes(os.urandom(1_000_000))
        assets = {f"assets/{number}.bin": asset for number in range(1000)}
        apk = build_apk(Path(folder, "base.apk"), {MEMBER: program.binary, **assets})
        with Daemon(Path(folder, "store"), "--log-level", "debug") as daemon:
            _, client = cost(TELESYM, "upload", "--server", daemon.address, apk.path)
            status = Path(f"/proc/{daemon.process.pid}/status").read_text()
            peak = int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) / 1024
            return {"client": client, "daemon": peak, "workers": cost_of_workers(daemon)[1]}
