"""Tokens, scopes and tenants on every route; other sites' pages; TLS."""

import base64
import json
from dataclasses import dataclass

import pytest

from tests.cli.subject import LEAF
from tests.http.web import Web, crash_report, curl, leaf_module, make_token, read_reply
from tests.support.daemon import TELESYMD, run

SCOPES = {"symbolize", "contribute", "upload", "download"}
SEND, BROWSE = "contribute upload", "upload download"
OPEN = ["/", "/page.css", "/page.js", "/icon.svg", "/healthz", "/readyz", "/metrics", "/v1/routes"]
MISSING = "5a" * 20
CHUNK = 8 << 20


@dataclass
class Case:
    scopes: str
    verb: str
    path: str
    body: bytes | str | None
    # What the owner of the build is told, and no other tenant. None where the reply never varies.
    mark: bytes | None


@pytest.fixture(scope="module")
def cases(app, profile):
    def rpc(name, scopes, mark, /, **fields):
        return {f"/v1/{name}": Case(scopes, "POST", f"/v1/{name}", json.dumps(fields), mark)}

    def get(pattern, rest, scopes, mark):
        path = pattern.replace("**", rest).replace("*", app.id)
        return {pattern: Case(scopes, "GET", path, None, mark)}

    def send(verb, pattern, scopes, body, mark, query=""):
        return {pattern: Case(scopes, verb, pattern.replace("**", "app") + query, body, mark)}

    ok, modules, own = b"MODULE_STATUS_OK", [leaf_module(app)], app.id.encode()
    report, data = crash_report(app), app.path.read_bytes()
    stack = {"frames": [{"address": app.symbol(LEAF)[0], "role": "FRAME_ROLE_EXACT"}]}
    unknown = {"modules": [{"name": "app"}], "address_kind": "ADDRESS_KIND_VIRTUAL_ADDRESS"}
    return (
        rpc("Symbolize", "symbolize", b"Leaf", modules=modules)
        | rpc("SymbolizeColumns", "symbolize", ok, modules=modules)
        | rpc("SymbolizeCrash", "symbolize", b"Leaf", report=encoded(report.encode()))
        | rpc("SymbolizeProfile", "symbolize", ok, profile=encoded(profile))
        | rpc("FindFunction", "symbolize", ok, id=app.id, name=LEAF)
        | rpc("IdentifyModule", "symbolize", own, stacks=[stack], **unknown)
        | rpc("FindMissing", SEND, b"{}", ids=[app.id])
        | rpc("GetUploadOffset", SEND, str(CHUNK).encode(), sha256="1" * 64)
        | rpc("GetBuild", " ".join(SCOPES), b"dwarf", id=app.id)
        | rpc("ListBuilds", BROWSE, own)
        | rpc("ListWanted", BROWSE, MISSING.encode())
        | rpc("DeleteBuild", "", b'{"id"', id=app.id)
        | rpc("VerifyBuilds", "", b'"build_count"', repair=True)
        | send("POST", "/v1/crash", "symbolize", report, b"Leaf")
        | send("POST", "/v1/profile", "symbolize", profile, ok, "?format=json")
        | send("PUT", "/v1/files/**", SEND, data, b"already_stored")
        | get("/v1/export/**", app.id, "download", b"Leaf")
        | {"/v1/search": Case(BROWSE, "GET", "/v1/search?q=app", None, own)}
        | get("/buildid/*/debuginfo", "", "download", data)
        | get("/buildid/*/executable", "", "download", data)
        | get("/buildid/*/section/**", ".text", "download", b"sections are not served")
        | get("/buildid/*/source/**", "src/subject.cc", "download", None)
    )


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    file = tmp_path_factory.mktemp("tokens") / "tokens"
    made = {scope: make_token(file, "acme", scope) for scope in [*SCOPES, "admin"]}
    return (
        made | {name: make_token(file, name, "admin") for name in ["rival", "os"]} | {"file": file}
    )


@pytest.fixture
def guarded(tmp_path, tokens, app):
    """The tenant acme has a build, a missing build and half an upload."""
    with Web(tmp_path / "store", "--tokens", tokens["file"], "--shared-tenant", "os") as web:
        web.upload(app.path, token=tokens["upload"])
        web.call("Symbolize", tokens["symbolize"], modules=[leaf_module(app) | {"id": MISSING}])
        chunk = web.store / "acme/uploads" / ("1" * 64) / ("0" * 16)
        chunk.parent.mkdir(parents=True)
        chunk.write_bytes(bytes(CHUNK))
        yield web


def ask(web, case, token="", **headers):
    return web.send(case.verb, case.path, case.body, token, **headers)


def test_no_route_is_left_out_of_these_tests(guarded, cases):
    table = guarded.get("/v1/routes").json
    assert table["needs_token"]
    assert sorted(route["path"] for route in table["routes"]) == sorted([*cases, *OPEN])


def test_every_route_needs_a_known_token(guarded, cases):
    for case in cases.values():
        for token in ["", "tsym_unknown"]:
            reply = ask(guarded, case, token)
            assert reply.error == (401, "UNAUTHENTICATED"), case.path
            assert reply.headers["WWW-Authenticate"] == "Bearer"


def test_every_route_takes_its_scopes_and_no_others(guarded, cases, tokens):
    for case in cases.values():
        for scope in SCOPES:
            reply = ask(guarded, case, tokens[scope])
            if scope in case.scopes:
                assert (case.mark or b"no source") in reply.body, (case.path, scope)
            else:
                assert reply.error == (403, "PERMISSION_DENIED"), (case.path, scope)


def test_no_route_shows_or_changes_another_tenants_builds(guarded, cases, tokens, app):
    for case in cases.values():
        if case.mark is None:
            continue
        reply = ask(guarded, case, tokens["rival"])
        assert reply.status in (200, 404) and case.mark not in reply.body, case.path
        assert case.mark in ask(guarded, case, tokens["admin"]).body, case.path
        # Some cases upload or delete.
        guarded.call("DeleteBuild", tokens["rival"], id=app.id)
        guarded.upload(app.path, token=tokens["upload"])


def test_open_routes_and_the_log_hold_nothing_private(guarded, cases, tokens, app):
    for case in cases.values():
        ask(guarded, case, tokens["admin"])
    guarded.get("/acme")
    for path in OPEN:
        reply = guarded.get(path)
        assert reply.status == 200
        assert not any(word in reply.body.decode() for word in ["acme", app.id, MISSING, "tsym_"])
    guarded.stop()
    assert "tsym_" not in guarded.log


def test_shared_builds_are_served_without_their_uploader(guarded, tokens, pie):
    guarded.upload(pie.path, token=tokens["os"])
    reply = guarded.get(f"/buildid/{pie.id}/debuginfo", token=tokens["download"])
    assert reply.body == pie.path.read_bytes()
    for tenant, shown in [("os", True), ("download", False)]:
        (build,) = guarded.get("/v1/search?q=pie", token=tokens[tenant]).json["builds"]
        assert ("uploader" in build["files"][0]) == shown


def test_a_refused_upload_is_not_asked_for(guarded):
    with guarded.connect() as connection:
        head = b"Host: a\r\nContent-Length: 1000\r\nExpect: 100-continue\r\n"
        connection.sendall(b"PUT /v1/files/a HTTP/1.1\r\n" + head + b"\r\n")
        assert read_reply(connection).status == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.rebound.example:80", "Sec_Fetch_Site": "same-origin"},
    ],
    ids=str,
)
def test_another_sites_page_can_use_no_route(web, cases, app, headers):
    web.upload(app.path)
    for case in cases.values():
        assert ask(web, case, **headers).error == (403, "PERMISSION_DENIED"), case.path
    assert web.call("GetBuild", id=app.id).status == 200


def test_the_daemons_own_names_and_links_to_its_page_work(web, guarded, tokens):
    for host in ["localhost:9", "LOCALHOST", "127.0.0.1:9", "[::1]:9", "[::1]"]:
        assert web.send("POST", "/v1/ListBuilds", Host=host, Origin=f"http://{host}").status == 200
    assert web.get("/", Sec_Fetch_Site="cross-site").status == 200
    reply = guarded.send("POST", "/v1/ListBuilds", token=tokens["admin"], Host="symbols.example")
    assert reply.status == 200


def test_http_beyond_loopback_needs_tokens(tmp_path):
    flags = ["--store", tmp_path, "--listen", "127.0.0.1:0", "--http", "0.0.0.0:0"]
    done = run(TELESYMD, *flags, check=False, timeout=120)
    assert done.returncode == 1 and "will not listen on 0.0.0.0:0" in done.stderr


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")

    def issue(name, issuer=None, purpose=None, subject=None):
        flags = ["-subj", f"/CN={subject or name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        if issuer:
            flags += ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"]
            extensions = [f"extendedKeyUsage={purpose}", "subjectAltName=IP:127.0.0.1"]
            for extension in [*extensions, "basicConstraints=CA:FALSE"]:
                flags += ["-addext", extension]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        run("openssl", "req", "-x509", *key, *flags, cwd=folder)

    issue("ca")
    issue("namesake", subject="ca")
    issue("server", "ca", "serverAuth")
    issue("client", "ca", "clientAuth")
    issue("stranger", "namesake", "clientAuth")
    return folder


def serve_tls(store, pki, *flags):
    return Web(store, "--tls-cert", pki / "server.pem", "--tls-key", pki / "server.key", *flags)


def test_tls(tmp_path, pki, app):
    with serve_tls(tmp_path, pki) as web:
        url, trust = web.url.replace("http", "https"), ["--cacert", pki / "ca.pem"]
        curl(*trust, "-T", app.path, f"{url}/v1/files/")
        curl(*trust, "-o", tmp_path / "copy", f"{url}/buildid/{app.id}/executable")
        assert (tmp_path / "copy").read_bytes() == app.path.read_bytes()
        assert curl(f"{web.url}/healthz", check=False).returncode != 0


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_mutual_tls_takes_only_the_authoritys_clients(tmp_path, pki, version):
    with serve_tls(tmp_path, pki, "--tls-client-ca", pki / "ca.pem") as web:

        def answer(name):
            flags = ["--cacert", "ca.pem", f"--tlsv{version}", "--tls-max", version]
            flags += ["--cert", f"{name}.pem", "--key", f"{name}.key"] if name else []
            url = f"https://127.0.0.1:{web.port}/healthz"
            return curl(*flags, url, check=False, cwd=pki).stdout

        assert [answer(name) for name in [None, "stranger", "server"]] == ["", "", ""]
        assert answer("client") == "ok\n"


def test_a_key_of_another_certificate_stops_the_start(tmp_path, pki):
    flags = ["--tls-cert", pki / "server.pem", "--tls-key", pki / "client.key"]
    flags += ["--store", tmp_path, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    done = run(TELESYMD, *flags, check=False, timeout=120)
    assert done.returncode == 1 and "is not the key of the first certificate" in done.stderr
