"""The token file: `telesymd token`, its format, and SIGHUP."""

import os
import re
import signal
from queue import SimpleQueue

import pytest

from tests.access.company import SECRET, Company, Member, digest, line, refused, token
from tests.support.api import module, upload_messages
from tests.support.daemon import TELESYMD, Daemon, new_token, run

ONE, OTHER = f"tsym_{SECRET}01", f"tsym_{SECRET}02"
LOOKUP = {"modules": [module("abcd", 1)]}


def test_the_command_prints_a_token_and_keeps_only_its_hash(tmp_path, app):
    file = tmp_path / "tokens"
    first = new_token(file, "Acme", "UPLOAD,symbolize", "--name", "night\nly CI")
    file.write_text(file.read_text() + "# no newline")
    second = new_token(file, "zeta", "admin")
    assert len(first) == len("tsym_") + 64
    assert file.read_text().splitlines(keepends=True) == [
        line(first, r"acme symbolize,upload night\x0aly CI"),
        "# no newline\n",
        line(second, "zeta admin"),
    ]
    assert file.stat().st_mode & 0o007 == 0
    with Daemon(tmp_path / "store", "--tokens", file) as daemon:
        Member(daemon, first).upload(app.path)
        assert [Member(daemon, each).listed() for each in (first, second)] == [[app.id], []]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tokens t", "--scopes is required"),
        ("--scopes admin", "--tokens is required"),
        ("--tokens t --scopes root", "the scopes must be among"),
        (f"--tokens t --scopes {ONE}", "the scopes must be among"),
        ("--tokens t --scopes admin --tenant ../acme", "a tenant's name"),
    ],
)
def test_the_command_refuses_bad_arguments(tmp_path, flags, cause):
    done = run(TELESYMD, "token", *flags.split(), cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (2, "", [])
    assert cause in done.stderr
    assert SECRET not in done.stderr


@pytest.mark.parametrize("data", [b"notes\n", line(ONE, "acme admin").encode("utf-16")])
def test_the_command_leaves_a_file_that_it_would_spoil(tmp_path, data):
    (tmp_path / "t").write_bytes(data)
    done = run(TELESYMD, "token", "--tokens", "t", "--scopes", "admin", cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout, (tmp_path / "t").read_bytes()) == (1, "", data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_may_be_saved_in_any_way(tmp_path, encoding):
    text = f"# Tokens\r\n\r\n  {digest(ONE.encode()).upper()}\tACME  Upload \r\n"
    (tmp_path / "tokens").write_bytes((text + line(OTHER, "zeta admin").strip()).encode(encoding))
    with Daemon(tmp_path / "store", "--tokens", tmp_path / "tokens") as daemon:
        assert [Member(daemon, each).listed() for each in (ONE, OTHER)] == [[], []]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{OTHER} acme admin\n", "expected sha256:HASH"),
        (line(OTHER, "acme"), "expected sha256:HASH"),
        (line(OTHER, f"{OTHER}.. admin"), "a tenant's name"),
        (line(OTHER, f"acme {OTHER}"), "the scopes must be"),
        (line(OTHER, "acme symbolize, upload"), "the scopes must be"),
        (line(ONE, "zeta admin"), "an earlier line has the same hash"),
        (line("", "acme admin"), "it has the hash of an empty token"),
    ],
)
def test_a_bad_line_is_named_and_not_quoted(tmp_path, text, cause):
    (tmp_path / "tokens").write_text(line(ONE, "acme admin") + text)
    flags = ["--listen", "127.0.0.1:0", "--store", "store", "--tokens", "tokens"]
    done = run(TELESYMD, *flags, cwd=tmp_path, check=False, timeout=60)
    assert done.returncode == 1
    assert f"error tokens: line 2: {cause}" in done.stderr
    assert SECRET not in done.stderr


def test_a_limit_for_a_tenant_with_no_token_is_pointed_out(tmp_path):
    (tmp_path / "tokens").write_text(line(ONE, "acme admin"))
    flags = ["--tokens", tmp_path / "tokens", "--quota=1GB,acme=2GB,acne=3GB", "--max-rate=ci=5"]
    with Daemon(tmp_path / "store", *flags) as daemon:
        warned = re.findall(r"(\S+) names the tenant (\w+)", daemon.log)
    assert warned == [("--quota", "acne"), ("--max-rate", "ci")]


def test_sighup_adds_and_withdraws_tokens(company):
    old, new = company.member("admin"), Member(company, ONE)
    assert old.listed() == []
    with refused("UNAUTHENTICATED"):
        new.listed()
    company.reload(line(ONE, "newcomer admin"), "read 1 tokens")
    assert new.listed() == []
    with refused("UNAUTHENTICATED", "no longer"):
        old.listed()
    company.reload("", "read 0 tokens")
    for who in (new, Member(company)):
        with refused("UNAUTHENTICATED"):
            who.listed()


@pytest.mark.parametrize("text", [line(ONE, "acme admin") + OTHER, None], ids=["broken", "gone"])
def test_sighup_keeps_the_tokens_if_the_file_is_bad(company, text):
    company.reload(text, "the earlier tokens stand")
    assert company.log.count(str(company.tokens)) == 1
    assert company.member("admin").listed() == []
    with refused("UNAUTHENTICATED"):
        Member(company, ONE).listed()


def test_sighup_without_a_token_file_changes_nothing(tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("no --tokens file")
        assert Member(daemon).listed() == []


@pytest.mark.parametrize(
    ("secret", "rest", "code"),
    [
        (ONE, "acme admin", "UNAUTHENTICATED"),
        (token("acme", "ci"), "acme upload", "PERMISSION_DENIED"),
        (token("acme", "ci"), "zeta symbolize,upload", "UNAVAILABLE"),
    ],
    ids=["withdrawn", "narrowed", "moved"],
)
def test_an_open_stream_ends_with_its_token(company, secret, rest, code):
    requests = SimpleQueue()
    stream = company.member("ci").method("SymbolizeStream", "stream_stream")
    replies = stream(iter(requests.get, None))
    requests.put(LOOKUP)
    next(replies)
    company.reload(line(secret, rest), "read 1 tokens")
    requests.put(LOOKUP)
    with refused(code):
        next(replies)
    requests.put(None)


def test_an_upload_ends_with_its_token(company, app):
    def messages():
        header, data = upload_messages(app.path.read_bytes())
        yield header
        company.reload(line(ONE, "acme admin"), "read 1 tokens")
        yield data

    with refused("UNAUTHENTICATED"):
        company.member("ci").send(messages())
    assert Member(company, ONE).listed() == []


def test_no_token_reaches_the_log_or_the_store(tmp_path, app):
    tracing = {**os.environ, "GRPC_TRACE": "all", "GRPC_VERBOSITY": "debug"}
    with Company(tmp_path, "--log-level", "debug", env=tracing) as company:
        company.member("ci").upload(app.path)
        with refused("UNAUTHENTICATED"):
            Member(company, ONE).listed()
    assert "stored app" in company.log
    assert SECRET not in company.log
    stored = [path.read_bytes() for path in company.store.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in data for data in stored)
