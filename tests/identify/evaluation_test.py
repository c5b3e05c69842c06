"""A small version of tests/bench/identify.py, and the scanners against llvm-objdump."""

import random
import re
from pathlib import Path

import pytest

from tests.bench.identify_programs import builds, trials
from tests.support.api import Api
from tests.support.daemon import Daemon


@pytest.fixture
def api(tmp_path):
    with Daemon(tmp_path / "store") as daemon:
        yield Api(daemon)


@pytest.mark.parametrize("architecture", builds.TARGETS)
def test_real_stacks_find_their_build_and_no_wrong_function(api, tmp_path, architecture):
    stored = builds.make_builds(builds.agent_library(6), architecture, tmp_path / "builds")
    for build in stored:
        api.upload(build.path)
    scorer = trials.Scorer(api, architecture, stored)
    scorer.run(trials_per_build=4, seed=1)
    counts = scorer.counts
    assert {key: n for key, n in counts.items() if key[2] == "wrong function"} == {}
    for kind in ("return addresses", "tombstone"):
        differ = counts[kind, "stored", "differ"]
        assert counts[kind, "stored", "right build where they differ"] >= 0.9 * differ > 0
    assert counts["absolute", "stored", "right load address"] >= 23


def votes_on(api, library, role, addresses):
    reply = api.call(
        "IdentifyModule",
        modules=[{"name": library.name}],
        address_kind="ADDRESS_KIND_VIRTUAL_ADDRESS",
        stacks=[{"frames": [{"address": a, "role": f"FRAME_ROLE_{role}"} for a in addresses]}],
    )
    return reply["modules"][0]["candidates"][0]["addresses"]


@pytest.mark.parametrize(
    "folder",
    ["/lib/x86_64-linux-gnu", "/usr/aarch64-linux-gnu/lib", "/usr/arm-linux-gnueabihf/lib"],
)
def test_every_call_in_libc_is_found(api, folder):
    libc = Path(folder) / "libc.so.6"
    api.upload(libc)
    calls = builds.list_calls(libc, *(["--triple=thumbv7"] if "arm-" in folder else []))
    assert len(calls) > 5000
    found = votes_on(api, libc, "RETURN_ADDRESS", calls)
    # With no mapping symbols, llvm-objdump takes some of ARM's data for calls.
    assert found["contradicting"] <= (len(calls) // 50 if "arm-" in folder else 0)
    others = [address + 4 for address in calls if address + 4 not in calls]
    assert votes_on(api, libc, "RETURN_ADDRESS", others)["supporting"] <= len(others) // 50


def test_x86_instructions_start_where_llvm_has_them(api):
    libc = Path("/lib/x86_64-linux-gnu/libc.so.6")
    api.upload(libc)
    listing = builds.disassemble(libc, "-z", "-j.text", "--no-show-raw-insn")
    lines = re.findall(r"^ *(\w+): +\t(\S+)(.*)", listing, re.M)
    # It prints these on a line of their own.
    after_prefix = {
        int(a, 16) + 1 for a, name, rest in lines if name == "lock" and not rest.strip()
    }
    starts = {int(address, 16) for address, _, _ in lines} - after_prefix
    sample = random.Random(1).sample(range(min(starts), max(starts)), 60_000)
    inside = [address for address in sample if address not in starts]
    assert votes_on(api, libc, "EXACT", starts.intersection(sample))["contradicting"] == 0
    assert votes_on(api, libc, "EXACT", inside) == {"supporting": 0, "contradicting": len(inside)}
