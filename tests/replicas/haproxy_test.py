"""Three replicas behind deploy/haproxy.cfg."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli import pipe
from tests.cli.subject import AT_LEAF, LEAF, Program, frames
from tests.replicas.haproxy import Haproxy
from tests.support.api import Api, module
from tests.support.daemon import TELESYM
from tests.support.minio import wait_until


@pytest.fixture
def replicas(fleet):
    return [fleet.start("--log-level", "info") for _ in range(3)]


@pytest.fixture
def front(replicas, tmp_path):
    with Haproxy(replicas, tmp_path) as haproxy:
        yield haproxy


def test_calls_for_one_module_go_to_one_replica_and_others_take_turns(front):
    symbolize = Api(front).method("Symbolize")

    def spread(*ids, hint=True):
        before = front.counts("lbtot")
        for name in ids:
            metadata = [("telesym-module", name)] if hint else []
            symbolize({"modules": [module(name)]}, metadata=metadata)
        return sorted(now - then for now, then in zip(front.counts("lbtot"), before, strict=True))

    assert spread(*["ab12cd34"] * 9) == [0, 0, 9]
    assert spread(*(f"ab12cd{n:02x}" for n in range(60)))[0] > 0
    assert spread(*["ab12cd34"] * 60, hint=False)[0] > 0


def test_no_call_fails_or_errs_when_a_replica_is_killed_under_load(front, replicas, tmp_path):
    # Each has its leaf at another address and in another file, so a mix-up would show.
    programs = {}
    for number in range(4):
        flags = ["-no-pie", f"-Wl,-Ttext-segment={(number + 4) << 20:#x}"]
        program = Program.build(tmp_path / f"app{number}", *flags, source_dir=f"/src{number}")
        front.telesym("upload", program.path)
        truth = [(AT_LEAF[0][0], f"/src{number}/subject.cc", AT_LEAF[0][2])]
        programs[number] = (program.id, program.symbol(LEAF)[0], truth)

    done, calls = threading.Event(), []

    def load(build_id, leaf, truth, count):
        while not done.is_set():
            answers = front.symbolize(build_id, [leaf] * count)
            assert [frames(answer) for answer in answers] == [truth] * count
            calls.append(build_id)

    # A client that stays open tells which replica serves its module.
    build_id, leaf, truth = programs[0]
    words = ["symbolize", build_id, "--json", "--input", "virtual-address"]
    with pipe.start(front, TELESYM, *words) as session, ThreadPoolExecutor(8) as pool:
        before = front.counts("lbtot")
        assert frames(pipe.ask(session, leaf)) == truth
        victim = next(i for i, now in enumerate(front.counts("lbtot")) if now > before[i])
        loads = [pool.submit(load, *p, count) for p in programs.values() for count in (1, 12_000)]

        def go_on(condition):
            wait_until(lambda: condition() or any(job.done() for job in loads))

        try:
            go_on(lambda: len(calls) >= 20)
            # Frozen first, so that it surely dies with calls in its hands.
            replicas[victim].process.send_signal(signal.SIGSTOP)
            pipe.send(session, leaf)
            go_on(lambda: front.counts("scur")[victim] >= 2 or is_down(front, victim))
            replicas[victim].process.kill()
            killed_at = len(calls)
            answer = session.stdout.readline()
            assert answer, session.stderr.read()
            assert frames(json.loads(answer)) == truth
            go_on(lambda: is_down(front, victim) and calls[killed_at:].count(build_id) >= 10)
        finally:
            done.set()
            replicas[victim].process.kill()
        for job in loads:
            job.result()
        session.stdin.close()
        assert session.wait() == 0


def is_down(front, number):
    return front.column("status")[number].startswith("DOWN")


def test_an_upload_outlives_its_replica(fleet, large, tmp_path):
    proxies = [fleet.proxy() for _ in range(3)]
    replicas = [fleet.start(via=each) for each in proxies]
    killed = threading.Event()

    def kill_once(replica):
        def fault(request):
            if killed.is_set():
                return request.forward()
            killed.set()
            replica.process.kill()
            return None

        return fault

    for each, replica in zip(proxies, replicas, strict=True):
        each.spoil(kill_once(replica), "PUT", "/uploads/", f"{16 << 20:016x}")
    with Haproxy(replicas, tmp_path) as front:
        front.telesym("upload", large.path)
        assert frames(front.symbolize(large.id, [large.symbol(LEAF)[0]])[0]) == AT_LEAF
    assert killed.is_set()
    assert sum(len(each.seen("PUT", "/uploads/", f"/{0:016x}")) for each in proxies) == 1
