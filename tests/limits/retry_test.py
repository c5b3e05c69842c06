"""Our clients ask again when they are shed, even at their first call."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.cli.subject import AT_LEAF, LEAF, frames
from tests.clients.conftest import connect, driver_command, new_user  # noqa: F401
from tests.http.web import crash_report
from tests.limits.capped import Unfinished
from tests.support.api import Api
from tests.support.minio import wait_until


def shed_twice(daemon, hold, limit, client):
    """What `client` gives, when there is no room for it until it has tried again."""
    with ThreadPoolExecutor() as pool:
        with hold():
            daemon.await_use(limit, 1)
            running = pool.submit(client)
            wait_until(lambda: running.done() or daemon.refusals(limit) >= 2)
        result = running.result()
    assert daemon.refusals(limit) >= 2
    return result


@pytest.fixture
def narrow(start, app):
    daemon = start("--max-calls", "1", "--max-uploads", "1", "--max-streams", "1")
    daemon.upload(app.path)
    daemon.await_use("max-uploads", 0)
    return daemon


def shed_call(daemon, client):
    return shed_twice(daemon, lambda: daemon.post("/v1/Symbolize", 10), "max-calls", client)


def test_a_lookup(narrow, app):
    hold = partial(Unfinished, Api(narrow), "SymbolizeLog")
    look_up = partial(narrow.symbolize, app.id, [app.symbol(LEAF)[0]])
    [answer] = shed_twice(narrow, hold, "max-streams", look_up)
    assert frames(answer) == AT_LEAF


def test_a_crash(narrow, app, tmp_path):
    (tmp_path / "crash").write_text(crash_report(app))
    done = shed_call(narrow, lambda: narrow.telesym("crash", tmp_path / "crash"))
    assert AT_LEAF[0][0] in done.stdout


def test_an_upload(narrow, pie):
    upload = partial(narrow.telesym, "upload", pie.path)
    assert (
        pie.id in shed_twice(narrow, lambda: narrow.begin_upload(10), "max-uploads", upload).stdout
    )


def test_go_and_python(narrow, app, connect):  # noqa: F811
    from tests.clients.drivers import module

    client = connect(narrow.address)
    [answer] = shed_call(narrow, lambda: client(module(app.id, [app.symbol(LEAF)[0]])))
    assert answer.addresses[0].frames[0].function == AT_LEAF[0][0]


def test_a_session_outlives_its_idle_stream(start, app, connect):  # noqa: F811
    from tests.clients.drivers import module

    daemon = start("--idle-timeout", "1s")
    daemon.upload(app.path)
    client = connect(daemon.address, session=True)
    for turn in 1, 2:
        [answer] = client(module(app.id, [app.symbol(LEAF)[0]]))
        assert answer.addresses[0].frames[0].function == AT_LEAF[0][0]
        wait_until(lambda turn=turn: daemon.refusals("idle-timeout") >= turn)
