"""How the commands take a token, and the headers that they send."""

import os
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.access.company import SECRET, Company, token
from tests.cli.subject import LEAF
from tests.support.daemon import TELESYM, TELESYM_AGENT, run

GOOD, UNKNOWN = token("acme", "admin"), token("acme", "nobody")


@pytest.fixture(scope="module")
def company(tmp_path_factory, app):
    with Company(tmp_path_factory.mktemp("company")) as daemon:
        daemon.member("ci").upload(app.path)
        yield daemon


def telesym(company, *args, **variables):
    done = run(TELESYM, *args, env=company.environment | variables, check=False, timeout=60)
    assert SECRET not in done.stdout + done.stderr
    return done


def test_every_way_of_calling_sends_the_token(company, app, tmp_path):
    leaf = app.symbol(LEAF)[0]
    report = tmp_path / "report"
    report.write_text(f"backtrace:\n      #00 pc {leaf:016x}  /data/app (BuildId: {app.id})\n")
    virtual = ["--input", "virtual-address"]
    for command in (
        ["symbolize", app.id, *virtual, hex(leaf)],
        ["symbolize", app.id, *virtual, *[hex(leaf)] * 10_001],
        ["crash", report],
        ["identify", "--name", "app", *virtual, hex(leaf)],
        ["export", app.id, "-o", tmp_path / "gsym"],
        ["upload", "--replace", app.path],
        ["missing"],
    ):
        assert "TELESYM_TOKEN" in telesym(company, *command).stderr
        assert telesym(company, *command, TELESYM_TOKEN=GOOD).returncode == 0, command[0]


def test_a_pasted_token_works(company, app):
    assert app.id in telesym(company, "list", TELESYM_TOKEN=f" \t{GOOD} \r\n").stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_may_come_from_a_file(company, app, tmp_path, encoding):
    file = tmp_path / "token"
    file.write_bytes(f"{GOOD} \r\n\r\n".encode(encoding))
    assert app.id in telesym(company, "list", TELESYM_TOKEN_FILE=str(file)).stdout
    assert app.id in telesym(company, "--token-file", file, "list", TELESYM_TOKEN=UNKNOWN).stdout
    assert telesym(company, "list", TELESYM_TOKEN=UNKNOWN, TELESYM_TOKEN_FILE=str(file)).returncode


def test_a_token_may_come_from_a_pipe(company, app):
    assert app.id in company.telesym("list", "--token-file", "/dev/stdin", input=GOOD).stdout


@pytest.mark.parametrize(
    "text",
    [f"\u200b{GOOD}", f"Bearer {GOOD}", f"{GOOD}\n{GOOD}", f"{GOOD}\x1b", GOOD * 200],
    ids=["invisible", "scheme", "two", "control", "long"],
)
def test_a_malformed_token_is_refused_and_not_shown(company, tmp_path, text):
    (tmp_path / "token").write_text(text)
    for source, done in {
        "TELESYM_TOKEN": telesym(company, "list", TELESYM_TOKEN=text),
        str(tmp_path / "token"): telesym(company, "list", "--token-file", tmp_path / "token"),
    }.items():
        assert done.returncode == 2
        assert f"{source}: the token " in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--token", GOOD], "`ps`"),
        ([f"--token={GOOD}"], "`ps`"),
        (["--token-file", GOOD], "not the token itself"),
        (["--token-file", ""], "the value is empty"),
        (["--token-file", os.devnull], "it has no token"),
        (["--token-file", "/dev/zero"], "not printable"),
        (["--token-file", "absent"], "absent: No such file"),
        (["--token-file", "."], "Is a directory"),
    ],
)
def test_a_misplaced_token_is_a_usage_error(company, flags, cause):
    done = telesym(company, "list", *flags)
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("secret", "flags", "cause"),
    [
        ("", [], "needs a token; set TELESYM_TOKEN"),
        (UNKNOWN, [], "does not know the token"),
        (token("acme", "symbolize"), [], "needs the scope contribute or upload"),
        (token("acme", "agent"), ["--replace"], "needs the scope upload"),
    ],
    ids=["none", "unknown", "scope", "replace"],
)
def test_upload_stops_at_the_first_refusal(company, app, pie, secret, flags, cause):
    upload = ["upload", "--timeout", "1h", *flags, app.path, pie.path]
    done = telesym(company, *upload, TELESYM_TOKEN=secret)
    assert (done.returncode, done.stdout) == (1, "")
    (message,) = done.stderr.splitlines()
    assert cause in message


def test_grpcs_traces_do_not_show_the_token(company):
    tracing = {"GRPC_TRACE": "all", "GRPC_VERBOSITY": "debug"}
    assert telesym(company, "list", TELESYM_TOKEN=GOOD, **tracing).returncode == 0


@pytest.mark.parametrize("command", [[TELESYM, "list"], [TELESYM_AGENT, "record"]])
def test_the_help_names_the_options(command):
    text = run(*command, "--help").stdout
    assert all(word in text for word in ("--token-file", "TELESYM_TOKEN", "--tls-ca", "--tls-cert"))


@pytest.fixture
def hints(tmp_path):
    """Runs a command against a server that fails each call, and gives the hints that it saw."""
    seen = []

    class Recorder(grpc.GenericRpcHandler):
        def service(self, details):
            hint = dict(details.invocation_metadata).get("telesym-module")
            seen.append((details.method.rpartition("/")[2], hint))

    server = grpc.server(ThreadPoolExecutor(1), [Recorder()])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()

    def call(*command):
        seen.clear()
        run(TELESYM, *command, "--server", address, check=False)
        return seen

    yield call
    server.stop(None).wait()


def test_a_request_for_one_module_names_it_in_a_header(hints):
    assert hints("symbolize", "AB-CD", "0x1") in (
        [("SymbolizeColumns", "abcd")],
        [("SymbolizeStream", "abcd")],
    )
    assert hints("symbolize", "ABCD", *["0x1"] * 10_001) == [("SymbolizeStream", "abcd")]
    assert hints("find", "0xABCD", "main") == [("FindFunction", "abcd")]
    assert hints("show", "GO:a-B/c") == [("GetBuild", "go:a-b/c")]
    assert hints("list") == [("ListBuilds", None)]
