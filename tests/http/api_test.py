"""The API as JSON, and the plain routes."""

import codecs
import hashlib
import json
import re
from pathlib import Path

import pytest

from tests.cli.subject import AT_LEAF, FILE, LEAF, frames, line_of
from tests.http.web import crash_report, curl, leaf_module, with_id
from tests.profile import profiles
from tests.support.daemon import run

AT_LEAF_TEXT = f"demo::Leaf(int) at {FILE}:{line_of('leaf')}"
ENCODINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
}


def test_curl_uploads_and_symbolizes(web, app):
    (build,) = json.loads(curl("-T", app.path, f"{web.url}/v1/files/").stdout)["builds"]
    (file,) = build["files"]
    assert (build["id"], file["name"]) == (app.id, "app")
    assert file["sha256"] == hashlib.sha256(app.path.read_bytes()).hexdigest()
    assert file["uploader"].startswith("ipv4:127.0.0.1:")
    request = json.dumps({"modules": [leaf_module(app)]})
    (module,) = json.loads(curl("-d", request, f"{web.url}/v1/Symbolize").stdout)["modules"]
    assert frames(module["addresses"][0]) == AT_LEAF
    assert module["addresses"][0]["frames"][0]["linkage_name"] == LEAF


def test_every_unary_method_of_the_proto_files_has_a_route(web):
    text = "".join(path.read_text() for path in Path("proto").rglob("*.proto"))
    unary = set(re.findall(r"rpc (\w+)\(\w+\)\s+returns \(\w+\)", text))
    paths = [route["path"] for route in web.get("/v1/routes").json["routes"]]
    assert {path[4:] for path in paths if re.match("/v1/[A-Z]", path)} == unary > {"GetBuild"}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_bodies_are_read_however_they_were_saved(web, app, encoding):
    web.upload(app.path)
    encode = ENCODINGS[encoding]
    request = json.dumps({"modules": [leaf_module(app)]}, indent=2)
    (module,) = web.send("POST", "/v1/Symbolize", encode(request)).json["modules"]
    assert frames(module["addresses"][0]) == AT_LEAF
    assert AT_LEAF_TEXT in web.send("POST", "/v1/crash", encode(crash_report(app))).body.decode()


@pytest.mark.parametrize(
    ("verb", "path", "body", "status", "code", "words"),
    [
        ("POST", "/v1/GetBuild", '{"id": "abcd"}', 404, "NOT_FOUND", "nothing is stored"),
        ("POST", "/v1/GetBuild", '{"id": "xyz"}', 400, "INVALID_ARGUMENT", "xyz"),
        ("POST", "/v1/GetBuild", '{"idd": "abcd"}', 400, "INVALID_ARGUMENT", "idd"),
        ("POST", "/v1/GetBuild", '{"id": ', 400, "INVALID_ARGUMENT", "GetBuildRequest"),
        ("POST", "/v1/GetBuild", b'{"id": "\xff"}', 400, "INVALID_ARGUMENT", "ID"),
        ("POST", "/v1/Symbolize", '{"modules":' + "[" * 100_000, 400, "INVALID_ARGUMENT", "JSON"),
        ("POST", "/v1/FindMissing", '{"ids": ["ab", null]}', 400, "INVALID_ARGUMENT", "holds null"),
        ("POST", "/v1/FindMissing", '{"ids": [[], "ab"]}', 400, "INVALID_ARGUMENT", "holds a list"),
        (
            "POST",
            "/v1/ListBuilds",
            '{"page_size": 1, "pageSize": 2}',
            400,
            "INVALID_ARGUMENT",
            "repeats",
        ),
        ("POST", "/v1/GetBuild", '{"id":' * 100, 400, "INVALID_ARGUMENT", "too deeply"),
        ("POST", "/v1/GetBuild", r'{"id": "\\\"[null]"}', 400, "INVALID_ARGUMENT", "ID"),
        ("POST", "/v1/ListBuilds?page_size=1", "", 400, "INVALID_ARGUMENT", "in the body"),
        ("POST", "/v1/SymbolizeStream", "{}", 404, "NOT_FOUND", "/v1/routes"),
        ("GET", "/v1/DeleteBuild", None, 405, "UNIMPLEMENTED", "POST"),
        ("POST", "/v1/crash?hide=1", "", 400, "INVALID_ARGUMENT", "hide_runtime"),
        ("POST", "/v1/crash?no_infer=maybe", "", 400, "INVALID_ARGUMENT", "true or false"),
        ("POST", "/v1/crash?format=xml", "", 400, "INVALID_ARGUMENT", "text or json"),
        ("POST", "/v1/crash?with_ids=%ff", "", 400, "INVALID_ARGUMENT", "with_ids"),
        ("POST", "/v1/profile", "nonsense", 400, "INVALID_ARGUMENT", "profile"),
        ("PUT", "/v1/files/notes.txt", "nonsense", 400, "INVALID_ARGUMENT", "notes.txt"),
        ("PUT", "/v1/files/", "nonsense", 400, "INVALID_ARGUMENT", "needs a name"),
        ("PUT", f"/v1/files/a?sha256={'1' * 64}", "a", 409, "ABORTED", "SHA-256"),
        ("GET", "/v1/export/abcd", None, 404, "NOT_FOUND", "nothing is stored"),
        ("GET", "/v1/search", None, 400, "INVALID_ARGUMENT", "set q"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_have_a_status_a_code_and_a_cause(web, verb, path, body, status, code, words):
    reply = web.send(verb, path, body)
    assert reply.error == (status, code)
    assert words in reply.json["message"]


def test_every_truncation_of_a_request_is_refused(web, app):
    request = json.dumps({"modules": [leaf_module(app)]})
    statuses = {
        web.send("POST", "/v1/Symbolize", request[:n]).status for n in range(1, len(request))
    }
    assert statuses == {400}


def test_a_large_upload_is_not_held_in_memory(web, app, tmp_path):
    def peak():
        status = Path(f"/proc/{web.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10

    padded = tmp_path / "padded"
    with padded.open("wb") as file:
        file.write(app.path.read_bytes())
        file.truncate(160 << 20)
    before = peak()
    # From standard input, curl sends chunks and no length.
    with padded.open("rb") as file:
        done = curl("-T", "-", f"{web.url}/v1/files/padded", stdin=file)
    assert json.loads(done.stdout)["builds"][0]["files"][0]["size"] == str(160 << 20)
    assert peak() - before < 80 << 20


def test_an_upload_takes_options(web, app, pie):
    web.upload(app.path)
    impostor = with_id(pie, app.id)
    assert web.send("PUT", "/v1/files/b", impostor).error == (400, "FAILED_PRECONDITION")
    assert web.send("PUT", "/v1/files/b?replace=false", impostor).status == 400
    (build,) = web.send("PUT", "/v1/files/lib/b%20c?replace", impostor).json["builds"]
    assert [file["name"] for file in build["files"]] == ["lib/b c"]


def test_a_crash_comes_back_as_text_or_json(web, app):
    report = crash_report(app)
    assert re.search(
        f"^note: .*{app.id}", web.send("POST", "/v1/crash", report).body.decode(), re.M
    )
    web.upload(app.path)
    text = web.send("POST", "/v1/crash", report).body.decode()
    assert text.startswith(report) and AT_LEAF_TEXT in text
    path = f"/v1/crash?format=json&no_infer&with_ids={app.id}"
    (crash,) = web.send("POST", path, crash_report(app, with_id=False)).json["report"]["crashes"]
    assert frames(crash["threads"][0]["frames"][0]) == AT_LEAF


def test_a_profile_comes_back_symbolized(web, app, profile):
    assert web.send("POST", "/v1/profile", profile).headers["Telesym-Unresolved"] == "1"
    web.upload(app.path)
    assert profiles.frames(profiles.parse(web.send("POST", "/v1/profile", profile).body)) == {
        1: AT_LEAF
    }
    assert web.send("POST", "/v1/profile?format=json", profile).json["locations"] == {
        "symbolized": 1
    }


def test_an_export_is_a_gsym_file_that_llvm_reads(web, app, tmp_path):
    web.upload(app.path)
    curl("-o", tmp_path / "app.gsym", f"{web.url}/v1/export/{app.id}")
    address = f"--address={app.symbol(LEAF)[0]:#x}"
    shown = run("llvm-gsymutil-22", tmp_path / "app.gsym", address).stdout
    assert f"{FILE}:{line_of('leaf')}" in shown


def test_search_finds_by_id_prefix_and_name_a_page_at_a_time(web, app):
    ids = [f"abc{number:02x}".ljust(40, "7") for number in range(52)]
    others = ["abb".ljust(40, "f"), "abd".ljust(40, "0")]
    for name, group in [("libgame.so", ids), ("libother.so", others)]:
        for build_id in group:
            assert web.send("PUT", f"/v1/files/{name}", with_id(app, build_id)).status == 200

    def search(text, token=""):
        page = web.get(f"/v1/search?q={text}&page_token={token}").json
        return [build["id"] for build in page.get("builds", [])], page.get("next_page_token")

    assert search(ids[3].upper()) == ([ids[3]], None)
    assert search("ABC1") == (ids[16:32], None)
    assert search("%20abc11%20") == ([ids[17]], None)
    assert search("abd0") == (others[1:], None)
    assert search("/system/lib64/libother.so") == (others, None)
    assert search("abe0") == search("libnone.so") == ([], None)
    first, token = search("libgame.so")
    assert (first, search("libgame.so", token)) == (ids[:50], (ids[50:], None))
