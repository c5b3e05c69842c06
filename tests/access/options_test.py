"""The daemon's flags, variables and config file, its JSON log, and where it will listen."""

import json
import os
from datetime import datetime

import pytest

from tests.access.company import Member, line, refused
from tests.support.api import upload_messages
from tests.support.daemon import TELESYMD, Daemon, run


def fail(folder, *flags, **variables):
    """Runs a daemon that cannot come to listen, even if it is not refused: its store is a file."""
    (folder / "store").touch()
    flags = ["--store", "store", *flags]
    return run(TELESYMD, *flags, cwd=folder, env=os.environ | variables, check=False, timeout=60)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "0", "[::ffff:0.0.0.0]"])
def test_it_will_not_listen_beyond_loopback_without_tokens(tmp_path, host):
    done = fail(tmp_path, "--listen", f"{host}:0")
    assert done.returncode == 1
    assert f"will not listen on {host}:0" in done.stderr
    assert "--allow-anonymous" in done.stderr


@pytest.mark.parametrize(
    ("flags", "variables", "allowed"),
    [
        ("--allow-anonymous", {}, True),
        ("--tokens tokens", {}, True),
        ("", {"TELESYMD_ALLOW_ANONYMOUS": "true"}, True),
        ("", {"TELESYMD_ALLOW_ANONYMOUS": "false"}, False),
        ("", {"TELESYMD_ALLOW_ANONYMOUS": "0"}, False),
        ("", {"TELESYMD_TOKENS": ""}, False),
        ("--config off.toml", {}, False),
    ],
)
def test_what_lifts_the_refusal(tmp_path, flags, variables, allowed):
    (tmp_path / "tokens").write_text(line("t", "acme admin"))
    (tmp_path / "off.toml").write_text("allow-anonymous = false\n")
    log = fail(tmp_path, "--listen", "0.0.0.0:0", *flags.split(), **variables).stderr
    assert ("the store cannot be opened" in log, "will not listen" in log) == (allowed, not allowed)
    assert ("tokens reach 0.0.0.0:0 in plain text" in log) == ("--tokens" in flags)


def test_an_empty_flag_does_not_turn_tokens_off(tmp_path):
    done = fail(tmp_path, "--tokens", "")
    assert done.returncode == 2
    assert "--tokens: the value is empty" in done.stderr


@pytest.mark.parametrize("winner", ["flag", "variable", "file"])
def test_a_flag_wins_over_a_variable_and_that_over_the_file(tmp_path, winner):
    (tmp_path / "config").write_text('store = "file"\n')
    variables = {"TELESYMD_CONFIG": "config", "TELESYMD_STORE": "variable" * (winner != "file")}
    flags = ["--store", "flag"] if winner == "flag" else []
    with Daemon(None, *flags, cwd=tmp_path, env=os.environ | variables):
        assert set(os.listdir(tmp_path)) == {"config", winner}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_config_file_may_be_saved_in_any_way(tmp_path, encoding):
    (tmp_path / "the tokens").write_text(line("t", "acme admin"))
    text = 'Tokens = "the tokens"  # hashes\r\n\r\n# A limit\r\n  max_upload_size=1KiB'
    (tmp_path / "config").write_bytes(text.encode(encoding))
    with Daemon(tmp_path / "store", "--config", "config", cwd=tmp_path) as daemon:
        with refused("UNAUTHENTICATED"):
            Member(daemon).listed()
        with refused("RESOURCE_EXHAUSTED", "limit of 1024"):
            Member(daemon, "t").send(upload_messages(bytes(1025)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('tokenz = "t"', "tokenz"),
        ('[server]\ntokens = "t"', "server."),
        ('tokens = ""', "--tokens"),
        ('cache-size = "much"', "--cache-size"),
        ('tls-cert = "c"', "--tls-key"),
    ],
)
def test_a_mistake_in_the_config_file_is_named(tmp_path, text, cause):
    (tmp_path / "config").write_text(text + "\n")
    done = fail(tmp_path, "--config", "config")
    assert done.returncode == 2
    assert cause in done.stderr


def test_a_config_file_that_was_named_must_exist(tmp_path):
    for done in (fail(tmp_path, "--config", "absent"), fail(tmp_path, TELESYMD_CONFIG="absent")):
        assert done.returncode == 2
        assert "absent" in done.stderr


def test_each_line_of_a_json_log_is_an_object(tmp_path):
    flags = ["--log-format", "json", "--log-level", "debug"]
    with Daemon(tmp_path, *flags) as daemon, refused("INVALID_ARGUMENT"):
        Member(daemon).send(upload_messages(b"notes", 'a"\\\n%v{}é'))
    entries = [json.loads(text) for text in daemon.log.splitlines()]
    assert {tuple(entry) for entry in entries} == {("time", "level", "message")}
    assert all(datetime.fromisoformat(entry["time"]).tzinfo for entry in entries)
    (warning,) = [entry["message"] for entry in entries if entry["level"] == "warning"]
    assert warning.startswith('refused a"\\\\x0a%v{}é: ')
