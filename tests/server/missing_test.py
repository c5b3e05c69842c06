"""The builds that the store lacks: `telesym missing`, and FindMissing's claims."""

import hashlib
import json
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from tests.support.api import Api, module
from tests.support.daemon import Daemon

A, B, C = "aa" * 20, "bb" * 20, "cc" * 20


def rows(daemon, *flags):
    return [line.split() for line in daemon.telesym("missing", *flags).stdout.splitlines()]


def listed(daemon):
    return [json.loads(line) for line in daemon.telesym("missing", "--json").stdout.splitlines()]


def test_says_when_nothing_is_wanted(daemon):
    done = daemon.telesym("missing")
    assert done.stdout == ""
    assert "No lookup has wanted" in done.stderr
    assert listed(daemon) == []


def test_orders_by_addresses_over_every_kind_of_lookup(daemon, api):
    start = int(time.time())
    api.look_up(A, *range(9), name="liba.so")
    api.call("SymbolizeColumns", modules=[module(B, *range(6)), module(C, 1, name="libc.so")])
    stream = api.method("SymbolizeStream", "stream_stream")
    list(stream(iter([{"modules": [module(B.upper(), *range(4), name="libb.so")]}])))

    expected = [["10", B, "libb.so"], ["9", A, "liba.so"], ["1", C, "libc.so"]]
    assert rows(daemon) == [["ADDRESSES", "ID", "NAME"], *expected]
    assert rows(daemon, "--limit", "2")[1:] == expected[:2]
    builds = listed(daemon)
    found = [(build["address_count"], build["id"], build["name"]) for build in builds]
    assert found == [(int(count), *rest) for count, *rest in expected]
    assert start <= datetime.fromisoformat(builds[0]["last_time"]).timestamp() <= time.time()


def test_counts_only_addresses_that_lacked_a_build(daemon, api, app):
    api.upload(app.path)
    api.look_up(app.id, 1, 2)
    api.look_up("not an ID", 1, 2)
    api.look_up(A)
    api.look_up(f"apk:{A[:32]}", 1, kind="FILE_OFFSET", library={"id": "not an ID"})
    assert listed(daemon) == []


def test_wants_the_library_that_an_apk_lookup_names(daemon, api):
    api.look_up(f"apk:{A[:32]}", 1, 2, kind="FILE_OFFSET", library={"id": B})
    assert rows(daemon)[1:] == [["2", B]]


def test_drops_a_build_once_it_is_uploaded(daemon, api, app):
    api.look_up(app.id, 1, 2)
    api.look_up(A, 1)
    assert rows(daemon, "--limit", "1")[1:] == [["2", app.id]]
    daemon.telesym("upload", app.path)
    assert rows(daemon, "--limit", "1")[1:] == [["1", A]]


def test_drops_a_build_that_came_through_another_daemon(daemon, api, app):
    api.look_up(app.id, 1)
    assert len(listed(daemon)) == 1
    with Daemon(daemon.store) as other:
        other.telesym("upload", app.path)
    assert listed(daemon) == []


def test_drops_a_digest_once_another_file_answers_for_it(daemon, api, app, tmp_path):
    debug = app.objcopy(tmp_path / "debug", "--remove-section=.note.gnu.build-id")
    stripped = debug.objcopy(tmp_path / "stripped", "--strip-all")
    digest = "sha256:" + hashlib.sha256(stripped.path.read_bytes()).hexdigest()
    api.look_up(digest, 1)
    assert len(listed(daemon)) == 1
    api.upload(debug.path, id=digest)
    assert api.status(digest) == "OK"
    assert listed(daemon) == []


def test_prints_a_hostile_name_as_text(daemon, api):
    name = f'\x1b]0;title\x07\x9b2J\r\n99  {B}  "forged"\0'
    api.look_up(A, 1, name=name)
    _, row = daemon.telesym("missing").stdout.splitlines()
    assert row.isprintable()
    assert r"\x1b]0;title\x07" in row
    (line,) = daemon.telesym("missing", "--json").stdout.splitlines()
    assert line.isprintable()
    assert json.loads(line)["name"] == name


def test_each_id_goes_to_exactly_one_of_many_callers(daemon):
    ids = [secrets.token_hex(20) for _ in range(500)]
    callers = [Api(daemon) for _ in range(16)]
    for caller in callers:
        assert caller.call("FindMissing", ids=ids)["missing_ids"] == ids
    together = threading.Barrier(len(callers))

    def claim(number):
        turned = ids[number * 30 :] + ids[: number * 30]
        together.wait()
        return callers[number].call("FindMissing", ids=turned, claim=True)

    with ThreadPoolExecutor(len(callers)) as pool:
        replies = list(pool.map(claim, range(len(callers))))
    assert sorted(won for reply in replies for won in reply["missing_ids"]) == sorted(ids)
    for reply in replies:
        assert sorted(reply["missing_ids"] + reply["claimed_ids"]) == sorted(ids)


def test_a_claim_concerns_only_claimers_and_ends_with_the_upload(api, app):
    ask = {"ids": [app.id], "claim": True}
    assert api.call("FindMissing", **ask) == {"missing_ids": [app.id], "claimed_ids": []}
    assert api.call("FindMissing", **ask) == {"missing_ids": [], "claimed_ids": [app.id]}
    assert api.call("FindMissing", ids=[app.id]) == {"missing_ids": [app.id], "claimed_ids": []}
    api.upload(app.path)
    assert api.call("FindMissing", **ask) == {"missing_ids": [], "claimed_ids": []}


def test_a_caller_does_not_lose_an_id_to_itself(api):
    ids = [A, A.upper(), A]
    assert api.call("FindMissing", ids=ids, claim=True) == {"missing_ids": ids, "claimed_ids": []}


def test_a_call_that_fails_claims_nothing(api, fails):
    with fails("INVALID_ARGUMENT"):
        api.call("FindMissing", ids=[A, "not an ID"], claim=True)
    assert api.call("FindMissing", ids=[A], claim=True)["missing_ids"] == [A]
