"""Every RPC with no token, with each scope, and with another tenant's token."""

import hashlib

import pytest

from tests.access.company import SCOPES, Company, Member, refused, token
from tests.cli.subject import LEAF
from tests.support.api import Api, all_methods, module, upload_messages

SYMBOLIZE = {"symbolize"}
SEND = {"contribute", "upload"}
BROWSE = {"upload", "download"}
# The scopes that admit to each method, beside admin.
NEEDS = {
    "Symbolize": SYMBOLIZE,
    "SymbolizeColumns": SYMBOLIZE,
    "SymbolizeStream": SYMBOLIZE,
    "SymbolizeCrash": SYMBOLIZE,
    "SymbolizeLog": SYMBOLIZE,
    "SymbolizeProfile": SYMBOLIZE,
    "FindFunction": SYMBOLIZE,
    "IdentifyModule": SYMBOLIZE,
    "FindMissing": SEND,
    "GetUploadOffset": SEND,
    "Upload": SEND,
    "GetBuild": {"symbolize", "contribute", "upload", "download"},
    "ListBuilds": BROWSE,
    "ListWanted": BROWSE,
    "ExportBuild": {"download"},
    "DeleteBuild": set(),
    "VerifyBuilds": set(),
}
WANTED = "ab" * 20
UNFINISHED = bytes(20 << 20)


def encode(*fields):
    """A protobuf message of (number, value), where a value is an integer or bytes."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return b"".join(
        varint(n << 3) + varint(v)
        if isinstance(v, int)
        else varint(n << 3 | 2) + varint(len(v)) + v
        for n, v in fields
    )


@pytest.fixture(scope="module")
def probes(app):
    """For each method: requests about what acme has, and a sign of it in the replies' text."""
    leaf = app.symbol(LEAF)[0]
    lookup = [{"modules": [module(app.id, leaf)]}]
    report = f"backtrace:\n      #00 pc {leaf:016x}  /data/app (BuildId: {app.id})\n"
    profile = encode(
        (3, encode((1, 1), (2, 0), (3, 1 << 20), (5, 1), (6, 2))),
        (4, encode((1, 1), (2, 1), (3, app.file_offset(leaf)))),
        *((6, text) for text in (b"", b"app", app.id.encode())),
    )
    evidence = {
        "modules": [{"name": "app"}],
        "address_kind": "ADDRESS_KIND_VIRTUAL_ADDRESS",
        "stacks": [{"frames": [{"address": leaf, "role": "FRAME_ROLE_EXACT"}]}],
    }
    return {
        "Symbolize": (lookup, "Leaf"),
        "SymbolizeColumns": (lookup, "Leaf"),
        "SymbolizeStream": (lookup, "Leaf"),
        "SymbolizeCrash": ([{"report": report.encode()}], "Leaf"),
        "SymbolizeLog": ([{"text": report, "last": True}], "Leaf"),
        "SymbolizeProfile": ([{"profile": profile}], "symbolized: 1"),
        "FindFunction": ([{"id": app.id, "name": LEAF}], "demo::Leaf"),
        "IdentifyModule": ([evidence], app.id),
        "FindMissing": ([{"ids": [app.id]}], "[]"),
        "GetUploadOffset": ([{"sha256": hashlib.sha256(UNFINISHED).hexdigest()}], "offset"),
        "Upload": (list(upload_messages(app.path.read_bytes())), "already_stored"),
        "GetBuild": ([{"id": app.id}], "files"),
        "ListBuilds": ([{}], app.id),
        "ListWanted": ([{}], WANTED),
        "ExportBuild": ([{"id": app.id}], "Leaf"),
        "DeleteBuild": ([{"id": app.id}], app.id),
        "VerifyBuilds": ([{"repair": True}], "build_count: 1"),
    }


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    with Company(tmp_path_factory.mktemp("company")) as daemon:
        daemon.member("admin").look_up(WANTED, 1)
        daemon.member("admin").abandon(UNFINISHED)
        yield daemon


def ask(api, name, requests):
    """The text of the replies."""
    method = all_methods()[name]
    sides = (method.client_streaming, method.server_streaming)
    call = api.method(name, "_".join("stream" if side else "unary" for side in sides))
    replies = call(iter(requests) if method.client_streaming else requests[0])
    return str(list(replies) if method.server_streaming else [replies])


def test_no_method_is_left_out(probes):
    assert set(all_methods()) == set(NEEDS) == set(probes)


@pytest.mark.parametrize("name", NEEDS)
def test_a_method_needs_a_known_token(company, probes, name):
    with refused("UNAUTHENTICATED", "needs a token"):
        ask(Api(company), name, probes[name][0])
    with refused("UNAUTHENTICATED", "does not know the token"):
        ask(Api(company, token("acme", "nobody")), name, probes[name][0])


@pytest.mark.parametrize("name", NEEDS)
def test_a_method_needs_its_scope(company, app, probes, name):
    requests, sign = probes[name]
    company.member("admin").upload(app.path)
    for scope in SCOPES:
        if scope in NEEDS[name] | {"admin"}:
            assert sign in ask(company.member(scope), name, requests)
        else:
            with refused("PERMISSION_DENIED", f"the token has {scope}"):
                ask(company.member(scope), name, requests)


@pytest.mark.parametrize("name", NEEDS)
def test_a_method_shows_another_tenant_nothing(company, app, probes, name):
    requests, sign = probes[name]
    owner, stranger = company.member("admin"), company.member("admin", "zeta")
    owner.upload(app.path)
    if name in ("GetBuild", "ExportBuild", "DeleteBuild"):
        with refused("NOT_FOUND"):
            ask(stranger, name, requests)
    else:
        assert sign not in ask(stranger, name, requests)
    if name == "Upload":
        stranger.call("DeleteBuild", id=app.id)
    assert sign in ask(owner, name, requests)


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer ", "Basic {}", "{}", "Bearer {}0"])
def test_a_malformed_header_admits_nobody(company, header):
    api = Member(company)
    api.metadata = [("authorization", header.format(token("acme", "admin")))]
    with refused("UNAUTHENTICATED"):
        api.listed()


def test_the_hash_is_not_a_token(company):
    stored = company.tokens.read_text().split()[0]
    for text in (stored, stored.removeprefix("sha256:")):
        with refused("UNAUTHENTICATED"):
            Member(company, text).status(WANTED)


def test_a_probe_of_health_needs_no_token(company):
    check = Api(company).channel.unary_unary("/grpc.health.v1.Health/Check")
    assert check(b"") == encode((1, 1))  # SERVING


def test_an_agent_can_neither_download_nor_list(company, app, tmp_path):
    company.member("ci").upload(app.path)
    out = tmp_path / "out"
    for command in (["export", app.id, "-o", out], ["list"], ["missing"], ["delete", app.id]):
        done = company.command("agent", *command, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert "needs the scope" in done.stderr
    assert not out.exists()
