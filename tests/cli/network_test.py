"""The clients when the daemon is absent, restarts, or is behind a bad connection."""

import hashlib
import json
import os
import select
import socket

import pytest

from tests.cli import pipe
from tests.cli.relay import Relay
from tests.cli.subject import AT_LEAF, frames
from tests.support.daemon import TELESYM, Daemon, run

MIB = 1 << 20


@pytest.fixture
def closed_port():
    """An address that is ours, and refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def test_an_absent_daemon_fails_long_before_the_timeout(closed_port, app, pie):
    for command in (["list"], ["symbolize", "abcd", "0x1"], ["upload", app.path, pie.path]):
        flags = ["--server", closed_port, "--timeout", "1h"]
        done = run(TELESYM, *command, *flags, check=False, timeout=60)
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr.count(f"cannot reach the daemon at {closed_port}") == 1
        assert "start telesymd" in done.stderr


def test_the_flag_wins_over_the_environment(daemon, closed_port):
    environment = {**os.environ, "TELESYM_SERVER": closed_port}
    run(TELESYM, "list", "--server", daemon.address, env=environment)
    run(TELESYM, "--server", daemon.address, "list", env=environment)
    assert closed_port in run(TELESYM, "list", env=environment, check=False).stderr


def test_no_proxy_is_contacted(daemon):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = dict.fromkeys(["grpc_proxy", "https_proxy", "http_proxy"], url)
        run(TELESYM, "list", "--server", daemon.address, env=environment)
        assert select.select([proxy], [], [], 0)[0] == []


@pytest.mark.parametrize("killed", [False, True])
def test_a_pipe_survives_a_restart(stocked, app, leaf, killed):
    with pipe.start(stocked, TELESYM, "symbolize", app.id, "--json") as client:
        assert frames(pipe.ask(client, leaf)) == AT_LEAF
        if killed:
            stocked.process.kill()
        stocked.stop()
        pipe.send(client, leaf)
        assert "retrying" in client.stderr.readline()
        with Daemon(stocked.store, "--listen", stocked.address):
            assert frames(pipe.receive(client)) == AT_LEAF
            client.stdin.close()
            assert client.wait() == 0


def test_a_cut_stream_loses_and_repeats_nothing(stocked, app, leaf):
    addresses = [leaf if i % 3 else 2**40 + i for i in range(50_000)]
    with Relay(stocked.address, fault=("down", 150_000)) as relay:
        answers = stocked.symbolize(
            app.id, addresses, "--server", relay.address, kind="file-offset"
        )
    assert relay.connections == 2
    assert [(int(answer["address"], 16), frames(answer)) for answer in answers] == [
        (address, AT_LEAF if address == leaf else []) for address in addresses
    ]


def test_a_stalled_stream_ends_at_the_timeout(stocked, app, leaf):
    with Relay(stocked.address, fault=("down", 10_000), stall=True) as relay:
        flags = ["--server", relay.address, "--timeout", "2"]
        done = stocked.telesym("symbolize", app.id, *flags, *[hex(leaf)] * 5000, check=False)
    assert done.returncode == 1
    assert f"{relay.address} did not answer in time" in done.stderr


def test_a_cut_upload_resumes(daemon, large):
    with Relay(daemon.address, fault=("up", 36 * MIB)) as relay:
        daemon.telesym("upload", large.path, "--server", relay.address)
    assert relay.connections == 2
    assert relay.passed["up"] < 70 * MIB
    [file] = json.loads(daemon.telesym("show", large.id, "--json").stdout)["files"]
    assert file["sha256"] == hashlib.sha256(large.path.read_bytes()).hexdigest()


def test_a_stored_file_is_not_sent_again(daemon, large):
    first = daemon.telesym("upload", large.path)
    with Relay(daemon.address) as relay:
        second = daemon.telesym("upload", large.path, "--server", relay.address)
    assert relay.passed["up"] < 10_000
    assert second.stdout == first.stdout
    assert "1 already stored" in second.stderr
