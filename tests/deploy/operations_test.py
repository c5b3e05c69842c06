"""Runs the steps of docs/operations.md, with loopback's addresses in place of its own."""

import os
import re
import shutil
import socket
import subprocess
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cli.conftest import app  # noqa: F401
from tests.cli.subject import AT_LEAF, LEAF, frames
from tests.replicas import haproxy
from tests.support.daemon import TELESYM, TELESYMD, Daemon, run
from tests.support.minio import ABSENT, PROGRAM, Minio

PAGE = (Path(__file__).parents[2] / "docs/operations.md").read_text()


def block(word, places=None):
    """The one example that has `word`."""
    (text,) = [text for text in re.findall(r"```\w+\n(.*?)```", PAGE, re.S) if word in text]
    for theirs, ours in (places or {}).items():
        assert theirs in text
        text = text.replace(theirs, ours)
    return textwrap.dedent(text)


@pytest.mark.skipif(not PROGRAM, reason=ABSENT)
def test_the_set_up(tmp_path, app):  # noqa: F811
    shutil.copy(app.path, tmp_path / "app")
    (tmp_path / "deploy").symlink_to(haproxy.CONFIGURATION.absolute().parent)
    with ExitStack() as stack:
        minio = stack.enter_context(Minio(tmp_path / "minio"))
        minio.new_bucket(re.search(r"s3://(\S+)", block("aws s3 mb"))[1])
        path = f"{TELESYM.parent}:{TELESYMD.parent}:{os.environ['PATH']}:/usr/sbin"
        variables = minio.environment(tmp_path) | {"PATH": path, "no_proxy": "*"}
        here = {"cwd": tmp_path, "env": variables}

        def shell(script):
            return run("sh", "-ec", script, **here).stdout

        shell(block("openssl req", {"10.0.0.1": "127.0.0.1"}))
        shell(block("telesymd token"))
        config = block("s3-region", {"0.0.0.0:7433": "127.0.0.1:0", "0.0.0.0:7434": "127.0.0.1:0"})
        (tmp_path / "telesymd.toml").write_text(config)
        flags = block("telesymd --config").split()[1:]
        first, second = (stack.enter_context(Daemon(None, *flags, **here)) for _ in range(2))

        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        places = {
            "10.0.0.9:7433": f"fd@{listener.fileno()}",
            "10.0.0.1:7433": first.address,
            "10.0.0.2:7433": second.address,
            "haproxy -f": "exec haproxy -dW -f",
        }
        script = block("TELESYM_BIND", places)
        proxy = subprocess.Popen(["bash", "-ec", script], pass_fds=[listener.fileno()], **here)
        stack.enter_context(proxy)
        stack.callback(proxy.kill)

        front = f"127.0.0.1:{listener.getsockname()[1]}"
        client = block("TELESYM_SERVER", {"symbols.example.com:7433": front})
        assert app.id in shell(client)
        web = second.wait_for_log(r"serving HTTP\w* on ([\d.:]+)")[1]
        shell(block("--cacert", {"10.0.0.1:7434": web}))
        assert (tmp_path / "app.debug").read_bytes() == app.path.read_bytes()
        shell(f"{client.splitlines()[0]}\ntelesym --token-file operator.token delete {app.id}")


def test_recovery_from_a_backup(tmp_path, app):  # noqa: F811
    def copy(source, target):
        for kind in ("blobs", "builds"):
            shutil.copytree(
                source / "default" / kind, target / "default" / kind, dirs_exist_ok=True
            )

    def leaf(daemon):
        return frames(daemon.symbolize(app.id, [app.symbol(LEAF)[0]])[0])

    store, backup, empty = (tmp_path / name for name in ("store", "backup", "empty"))
    with Daemon(store) as daemon:
        daemon.telesym("upload", app.path)
        copy(store, backup)
        daemon.telesym("delete", app.id)

    for target in (store, empty):
        copy(backup, target)
        run(TELESYMD, "collect", "--store", target)
    with Daemon(empty) as daemon:
        assert leaf(daemon) == AT_LEAF
    with Daemon(store) as daemon:
        assert daemon.telesym("show", app.id, check=False).returncode != 0
        (blob,) = backup.glob("default/blobs/*/*")
        assert run(TELESYM, "id", blob).stdout.strip() == app.id
        daemon.telesym("upload", blob)
        assert leaf(daemon) == AT_LEAF
