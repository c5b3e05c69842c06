"""TLS and mutual TLS, between the daemon and both our client and Python's."""

import grpc
import pytest

from tests.access.company import Company, Member, refused, token
from tests.cli import pipe
from tests.cli.subject import AT_LEAF, LEAF, frames
from tests.support.daemon import TELESYM, TELESYM_AGENT, TELESYMD, Daemon, new_certificate, run

CLIENT = "--tls-ca ca.pem --tls-cert client.pem --tls-key client.key"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    authority, other = (new_certificate(folder / f"{name}.pem") for name in ("ca", "other"))
    new_certificate(folder / "server.pem", authority)
    new_certificate(folder / "client.pem", authority, "DNS:client.invalid")
    new_certificate(folder / "stranger.pem", other)
    locking = ["-aes128", "-passout", "pass:word", "-out", folder / "locked.key"]
    run("openssl", "pkey", "-in", folder / "client.key", *locking)
    return folder


def serving(keys, name="server"):
    return ["--tls-cert", keys / f"{name}.pem", "--tls-key", keys / f"{name}.key"]


@pytest.fixture(scope="module")
def daemons(keys, tmp_path_factory):
    kinds = {
        "plain": [],
        "tls": serving(keys),
        "misnamed": serving(keys, "client"),
        "mutual": [*serving(keys), "--tls-client-ca", keys / "ca.pem"],
    }
    running = {
        kind: Company(tmp_path_factory.mktemp(kind), "--log-level", "debug", *flags)
        for kind, flags in kinds.items()
    }
    yield running
    for daemon in running.values():
        daemon.stop()
        assert not any(shows_key(daemon.log, key) for key in keys.glob("*.key"))


def shows_key(text, key):
    return key.read_text().splitlines()[2] in text


def test_another_grpc_is_served_only_as_the_flags_say(daemons, keys):
    admin = token("zeta", "admin")

    def listed(kind, who=None, secret=admin):
        files = ["ca.pem", *([f"{who}.key", f"{who}.pem"] if who else [])]
        credentials = grpc.ssl_channel_credentials(*((keys / name).read_bytes() for name in files))
        return Member(daemons[kind], secret, credentials).listed()

    assert listed("tls") == listed("mutual", "client") == []
    for who in (None, "stranger"):
        with refused("UNAVAILABLE"):
            listed("mutual", who)
    with refused("UNAUTHENTICATED"):
        listed("mutual", "client", "")
    with refused("UNAVAILABLE"):
        daemons["tls"].member("admin").listed()


def test_the_main_job_over_mutual_tls(daemons, keys, pie):
    daemon = daemons["mutual"]
    daemon.command("ci", "upload", *CLIENT.split(), pie.path, cwd=keys)
    variables = daemon.environment | {
        "TELESYM_TOKEN": token("acme", "agent"),
        "TELESYM_TLS_CA": "ca.pem",
        "TELESYM_TLS_CERT": "client.pem",
        "TELESYM_TLS_KEY": "client.key",
    }
    with pie.running() as process:
        resolve = [TELESYM_AGENT, "resolve", "--pid", str(process.pid), hex(process.leaf)]
        assert "demo::Leaf(int)" in run(*resolve, env=variables, cwd=keys).stdout
    variables["TELESYM_TLS_CA"] = "other.pem"
    assert (
        pie.id in run(TELESYM, "--tls-ca", "ca.pem", "show", pie.id, env=variables, cwd=keys).stdout
    )


def test_the_systems_authorities_are_the_default(daemons, keys, monkeypatch):
    monkeypatch.setenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", str(keys / "ca.pem"))
    daemons["tls"].command("ci", "list", "--tls")
    monkeypatch.setenv("TELESYM_TLS", "1")
    daemons["tls"].command("ci", "list")
    assert (
        daemons["tls"].command("ci", "list", "--tls-ca", keys / "other.pem", check=False).returncode
    )
    monkeypatch.setenv("TELESYM_TLS", "0")
    daemons["plain"].command("ci", "list")
    monkeypatch.setenv("TELESYM_TLS", "maybe")
    assert "TELESYM_TLS must be" in daemons["plain"].command("ci", "list", check=False).stderr


@pytest.mark.parametrize(
    ("kind", "flags", "cause"),
    [
        ("tls", "", "if it serves TLS, add --tls"),
        ("plain", "--tls-ca ca.pem", "does not serve TLS"),
        ("tls", "--tls-ca other.pem", "not trusted"),
        ("misnamed", "--tls-ca ca.pem", "a certificate for other names"),
        ("mutual", "--tls-ca ca.pem", "if it wants a client certificate"),
        ("mutual", CLIENT.replace("client", "stranger"), "may not trust the client certificate"),
        ("mutual", "--tls-cert client.pem", "needs both --tls-cert and --tls-key"),
        ("mutual", "--tls-ca absent", "absent: No such file"),
        ("mutual", "--tls-ca ca.key", "ca.key: it has no certificate"),
        ("mutual", CLIENT.replace("client.key", "ca.key"), "ca.key: it is not the key"),
        ("mutual", CLIENT.replace("client.key", "locked.key"), "without a passphrase"),
    ],
)
def test_a_mismatch_is_named_once_and_not_retried(daemons, keys, app, pie, kind, flags, cause):
    upload = ["upload", app.path, pie.path, "--timeout", "1h", *flags.split()]
    done = daemons[kind].command("ci", *upload, cwd=keys, check=False, timeout=60)
    assert (done.returncode, done.stdout) == (1, "")
    first, *rest = done.stderr.splitlines()
    assert cause in first
    assert rest in ([], ["The address comes from --server or TELESYM_SERVER."])


def test_a_daemon_that_comes_back_untrusted_is_not_waited_for(keys, app, tmp_path):
    leaf = app.file_offset(app.symbol(LEAF)[0])
    with Daemon(tmp_path, *serving(keys)) as first:
        first.variables["TELESYM_TLS_CA"] = str(keys / "ca.pem")
        first.telesym("upload", app.path)
        with pipe.start(first, TELESYM, "symbolize", app.id, "--json", "--timeout", "1h") as client:
            assert frames(pipe.ask(client, leaf)) == AT_LEAF
            first.stop()
            with Daemon(tmp_path, "--listen", first.address, *serving(keys, "stranger")):
                pipe.send(client, leaf)
                assert client.wait(timeout=60) == 1
                assert "not trusted" in client.stderr.read()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tls-cert server.pem", "requires --tls-key"),
        ("--tls-client-ca ca.pem", "requires --tls-cert"),
        ("--tls-cert server.key --tls-key server.pem", "server.key: it has no certificate"),
        ("--tls-cert server.pem --tls-key client.key", "client.key: it is not the key"),
        ("--tls-cert client.pem --tls-key locked.key", "without a passphrase"),
        ("--tls-cert server.pem --tls-key absent", "error absent: No such file"),
    ],
)
def test_the_daemon_names_a_bad_file(keys, tmp_path, flags, cause):
    where = ["--listen", "127.0.0.1:0", "--store", tmp_path]
    done = run(TELESYMD, *where, *flags.split(), cwd=keys, check=False, timeout=60)
    assert done.returncode != 0
    assert cause in done.stderr


def test_a_key_in_place_of_its_path_is_not_shown(daemons, keys, tmp_path):
    key = keys / "server.key"
    variables = daemons["tls"].environment | dict.fromkeys(
        ["TELESYM_TLS_KEY", "TELESYMD_TLS_KEY"], key.read_text()
    )
    for command in ([TELESYMD, "--listen", "127.0.0.1:0", "--store", tmp_path], [TELESYM, "list"]):
        done = run(
            *command, "--tls-cert", keys / "server.pem", env=variables, check=False, timeout=60
        )
        assert "the path of a PEM file" in done.stderr
        assert not shows_key(done.stderr, key)
