"""The daemon as a process: its start, its workers' limits, its cache, faults and its end."""

import os
import queue
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from tests.cli.subject import AT_LEAF, LEAF, frames
from tests.support.api import Api, module, upload_messages
from tests.support.daemon import TELESYMD, Daemon, run

DEBUG = ("--log-level", "debug")


def at_leaf(api, program):
    return frames(api.look_up(program.id, program.symbol(LEAF)[0])["addresses"][0])


def indexes(store):
    return [path for path in store.glob("default/indexes/**/*") if path.is_file()]


def test_the_default_store_is_in_the_users_data_directory(tmp_path, app):
    with Daemon(None, env={"HOME": str(tmp_path)}) as daemon:
        Api(daemon).upload(app.path)
    assert (tmp_path / ".local/share/telesym/telesym.format").read_text() == "1\n"


def test_a_bad_start_says_why(daemon, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "later").mkdir()
    (tmp_path / "later/telesym.format").write_text("2\n")
    for flags, status, words in [
        (["--listen", daemon.address], 1, "in use"),
        (["--listen", "127.0.0.1"], 1, "HOST:PORT"),
        (["--store", tmp_path / "file"], 1, "Not a directory"),
        (["--store", tmp_path / "later"], 1, "use a later telesymd"),
        (["--cache-size", "lots"], 2, "--cache-size"),
        (["--worker-timeout", "5"], 2, "such as 30s"),
    ]:
        done = run(TELESYMD, *flags, check=False, env={"HOME": str(tmp_path)}, timeout=60)
        assert (done.returncode, words in done.stderr) == (status, True), done.stderr


def test_an_acknowledged_upload_survives_sigkill(daemon, api, app):
    api.upload(app.path, no_wait=True)
    daemon.process.kill()
    with Daemon(daemon.store) as again:
        assert at_leaf(Api(again), app) == AT_LEAF


def test_a_hundred_cold_requests_read_the_store_once(daemon, api, libc):
    api.upload(libc.path)
    with Daemon(daemon.store, *DEBUG) as cold, ThreadPoolExecutor(100) as pool:
        assert set(pool.map(Api(cold).status, [libc.id] * 100)) == {"OK"}
    assert cold.log.count("reading the record of") == cold.log.count("opened the index") == 1
    assert "a worker" not in cold.log


def test_a_small_cache_evicts_and_still_answers(daemon, api, app, pie):
    api.upload(app.path)
    api.upload(pie.path)
    with Daemon(daemon.store, "--cache-size", "1", *DEBUG) as small:
        assert [at_leaf(Api(small), p) for p in (app, app, pie, app)] == [AT_LEAF] * 4
    assert small.log.count("opened the index") == 3


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b[:-1] + b"\xaa", lambda b: b""])
def test_a_damaged_index_is_made_again(daemon, api, app, damage):
    api.upload(app.path)
    (index,) = indexes(daemon.store)
    sound = index.read_bytes()
    index.write_bytes(damage(sound))
    assert at_leaf(api, app) == AT_LEAF
    assert index.read_bytes() == sound


def test_a_store_that_is_away_is_not_an_empty_one(daemon, api, app, pie, fails):
    api.upload(app.path)
    api.upload(pie.path)
    assert api.status(app.id) == "OK"
    away = daemon.store.rename(daemon.store.with_name("away"))
    assert (api.status(app.id), api.status(pie.id)) == ("OK", "UNAVAILABLE")
    with fails("UNAVAILABLE"):
        api.call("FindMissing", ids=[pie.id])
    away.rename(daemon.store)
    assert api.status(pie.id) == "OK"


def nameless(libc, tmp_path):
    """With no symbol table to fall back to."""
    return libc.objcopy(tmp_path / "nameless", "--strip-all", "--keep-section=.debug_*")


def test_a_file_past_the_memory_limit_fails_alone(tmp_path, app, libc, fails):
    libc = nameless(libc, tmp_path)
    with Daemon(tmp_path / "store", "--worker-memory", "8MiB") as daemon:
        api = Api(daemon)
        with fails("RESOURCE_EXHAUSTED", libc.path.name, "8 MiB"):
            api.upload(libc.path)
        assert api.status(libc.id) == "NOT_FOUND"
        api.upload(app.path)
        assert at_leaf(api, app) == AT_LEAF
    assert len(list(daemon.store.glob("default/blobs/*/*"))) == 1


def test_a_file_that_fails_in_the_background_hides_no_other(tmp_path, libc):
    symbols = libc.objcopy(tmp_path / "symbols", "--strip-debug")
    libc = nameless(libc, tmp_path)
    with Daemon(tmp_path / "store", "--worker-memory", "8MiB") as daemon:
        api = Api(daemon)
        api.upload(libc.path, no_wait=True)
        assert api.status(libc.id) == "MALFORMED"
        index = api.upload(symbols.path)["builds"][0]["index"]
        assert index["symbol_source"] == "SYMBOL_SOURCE_SYMBOL_TABLE"
        assert index["warnings"][0].startswith(f"the DWARF of {libc.path.name}: left out: ")
        assert api.status(libc.id) == "OK"
    with Daemon(daemon.store) as roomy:
        assert Api(roomy).call("GetBuild", id=libc.id, wait=True)["build"]["index"]["has_lines"]


def test_a_file_past_the_time_limit_is_refused(tmp_path, libc, fails):
    with (
        Daemon(tmp_path / "store", "--worker-timeout", "1ms") as daemon,
        fails("RESOURCE_EXHAUSTED", libc.path.name, "1ms"),
    ):
        Api(daemon).upload(libc.path)


def test_a_worker_that_crashes_fails_that_upload_only(daemon, api, libc, fails):
    upload = api.method("Upload", "stream_unary").future(
        upload_messages(libc.path.read_bytes(), "libc.debug")
    )
    os.kill(daemon.stop_a_worker(), signal.SIGKILL)
    with fails("INTERNAL", "libc.debug", "crashed"):
        upload.result()
    assert api.status(libc.id) == "NOT_FOUND"
    assert api.upload(libc.path)["builds"][0]["index"]["has_lines"]


def test_workers_are_copies_of_one_process_until_it_or_a_worker_dies(daemon, api, app, pie, libc):
    assert daemon.children() == []
    api.upload(app.path)
    [first] = daemon.children()
    assert Path(f"/proc/{first}/environ").read_bytes().count(b"\0") == 1
    api.upload(app.path)
    assert daemon.children() == [first]

    os.kill(first, signal.SIGKILL)
    api.upload(pie.path)
    assert at_leaf(api, pie) == AT_LEAF
    assert len(daemon.children()) == 1 and daemon.children() != [first]

    upload = api.method("Upload", "stream_unary").future(upload_messages(libc.path.read_bytes()))
    os.kill(daemon.stop_a_worker(), signal.SIGKILL)
    assert upload.exception() and daemon.children() == []


def test_a_job_that_the_workers_source_dies_without_reading_goes_to_the_next(daemon, api, app, pie):
    api.upload(app.path)
    [first] = daemon.children()
    os.kill(first, signal.SIGSTOP)
    upload = api.method("Upload", "stream_unary").future(upload_messages(pie.path.read_bytes()))
    with pytest.raises(grpc.FutureTimeoutError):
        upload.result(timeout=1)
    os.kill(first, signal.SIGKILL)
    upload.result()
    assert at_leaf(api, pie) == AT_LEAF


def test_a_slow_conversion_is_pending_and_holds_up_nothing_else(daemon, api, app, libc):
    api.upload(app.path)
    api.upload(libc.path)
    next(path for path in indexes(daemon.store) if libc.id in str(path)).unlink()
    slow = api.method("Symbolize").future({"modules": [module(libc.id)]})
    worker = daemon.stop_a_worker()
    assert at_leaf(api, app) == AT_LEAF

    both = {"modules": [module(libc.id), module(app.id)]}
    for reply in (
        api.method("Symbolize")(both | {"options": {"max_wait": {}}}),
        api.method("Symbolize")(both, timeout=4),
    ):
        assert [answer.result.status for answer in reply.modules] == [3, 1]  # PENDING, OK
    os.kill(worker, signal.SIGCONT)
    assert slow.result().modules[0].result.status == 1


def test_sigterm_lets_an_upload_finish_and_ends_an_idle_stream(daemon, api, libc, fails):
    requests = queue.Queue()
    stream = api.method("SymbolizeStream", "stream_stream")(iter(requests.get, None))
    requests.put({})
    next(stream)
    upload = api.method("Upload", "stream_unary").future(upload_messages(libc.path.read_bytes()))
    worker = daemon.stop_a_worker()

    daemon.process.terminate()
    with fails("UNAVAILABLE", "shutting down"):
        next(stream)
    requests.put(None)
    assert daemon.process.poll() is None
    os.kill(worker, signal.SIGCONT)
    assert upload.result().builds[0].index.has_lines
    assert daemon.process.wait(timeout=20) == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(daemon.address.split(":"))


def test_a_drain_ends_at_its_limit_and_leaves_no_worker(tmp_path, libc, fails):
    with Daemon(tmp_path / "store", "--drain-timeout", "100ms") as daemon:
        api = Api(daemon)
        upload = api.method("Upload", "stream_unary").future(
            upload_messages(libc.path.read_bytes())
        )
        worker = daemon.stop_a_worker()
        assert daemon.stop() == 0
    with fails("UNAVAILABLE"):
        upload.result()
    assert not Path(f"/proc/{worker}").exists()
