"""What an agent sends ranks below uploads, and never stands in their way."""

import hashlib

import pytest

from tests.access.company import digest, refused
from tests.apk.apks import build_apk
from tests.cli.subject import FILE, Program

FORGED = "/forged/subject.cc"
MEMBER = "lib/x86_64/libapp.so"

either_order = pytest.mark.parametrize("order", [1, -1], ids=["agent-first", "ci-first"])


def send(company, order, contribution, upload, tenant="acme"):
    """Returns the uploader, of `tenant`, or of acme if that is the shared one."""
    turns = [(company.member("agent"), contribution), (company.member("ci", tenant), upload)]
    for who, path in turns[::order]:
        who.upload(path)
    return company.member("ci")


def test_a_contribution_answers_until_there_is_an_upload(company, app, forged):
    agent, ci = company.member("agent"), company.member("ci")
    agent.upload(forged.path)
    assert (agent.leaf(app), agent.lacks(app.id), ci.lacks(app.id)) == (FORGED, False, True)
    ci.upload(app.path)
    assert (agent.leaf(app), ci.lacks(app.id)) == (FILE, False)
    assert agent.leaf(app, digest(forged.path)) == "NOT_FOUND"


@either_order
@pytest.mark.parametrize("tenant", ["acme", "system"])
def test_an_upload_wins_a_conflict(company, app, forged, order, tenant):
    ci = send(company, order, forged.path, app.path, tenant)
    assert (ci.leaf(app), ci.files(app.id)) == (FILE, [("app", False)])


@either_order
def test_a_contribution_adds_nothing_to_a_poorer_upload(company, app, order, tmp_path):
    ci = send(company, order, app.path, app.objcopy(tmp_path / "stripped", "--strip-all").path)
    assert (ci.leaf(app), ci.files(app.id)) == ("", [("stripped", False)])


def test_a_tenants_contribution_shadows_a_shared_one(company, app, forged):
    company.member("agent", "system").upload(forged.path)
    company.member("agent").upload(app.path)
    assert [company.member("ci", tenant).leaf(app) for tenant in ("acme", "zeta")] == [FILE, FORGED]


@either_order
def test_the_command_makes_a_contributed_file_an_upload(company, app, order):
    for role in ["agent", "ci"][::order]:
        company.command(role, "upload", app.path)
    assert company.member("ci").files(app.id) == [("app", False)]


def test_so_it_does_when_the_file_is_in_several_builds(company, linked):
    path, ids = linked[0].path, ["aa" * 20, "bb" * 20]
    for given in ids:
        company.member("agent").upload(path, id=given)
    for given in ids:
        company.command("ci", "upload", "--id", given, path)
        assert company.member("ci").files(given) == [("whole", False)]


@either_order
def test_an_alias_goes_to_the_upload(company, mapping, order):
    real = mapping("Real")
    assert send(company, order, mapping("Forged"), real).build("r8:1234abc")["id"] == digest(real)


@either_order
def test_a_contribution_cannot_take_an_alias_as_its_own_id(company, app, order, tmp_path):
    short = Program.build(tmp_path / "short", "-no-pie", "-Wl,--build-id=0x0123456789abcdef")
    padded = short.id.ljust(40, "0")
    flags = ["-no-pie", f"-Wl,--build-id=0x{padded}"]
    squatter = Program.build(tmp_path / "squatter", *flags, source_dir="/forged")
    assert send(company, order, squatter.path, short.path).leaf(short, padded) == FILE


def test_a_contribution_under_an_uploads_digest_does_not_pass_for_it(company, app, linked):
    company.member("agent").upload(linked[0].path, id=digest(app.path))
    company.command("ci", "upload", app.path)
    assert company.member("ci").build(digest(app.path))["id"] == app.id


@either_order
def test_a_contribution_is_no_supplement_to_an_upload(company, linked, order):
    whole, stripped, debug = linked
    ci = send(company, order, debug, stripped)
    assert ci.leaf(whole, digest(stripped)) == ""
    company.command("ci", "upload", debug)
    assert ci.leaf(whole, digest(stripped)) == FILE


@either_order
@pytest.mark.parametrize("tenant", ["acme", "system"])
def test_a_name_goes_to_the_uploads(company, app, pie, order, tenant, tmp_path):
    namesake = pie.objcopy(tmp_path / "app")
    ci = send(company, order, namesake.path, app.path, tenant)
    assert ci.candidates("app", app) == {app.id}
    company.member("admin", tenant).call("DeleteBuild", id=app.id)
    assert ci.candidates("app", app) == {pie.id}


@either_order
def test_a_contributed_apks_member_gives_way(company, app, forged, order, tmp_path):
    apk = build_apk(tmp_path / "base.apk", {MEMBER: forged.path})
    ci = send(company, order, apk.path, app.path)
    assert (ci.leaf(app), ci.files(app.id)) == (FILE, [("app", False)])


@either_order
def test_an_uploaded_apks_member_wins(company, app, forged, order, tmp_path):
    apk = build_apk(tmp_path / "base.apk", {MEMBER: app.path})
    ci = send(company, order, forged.path, apk.path)
    assert (ci.leaf(app), ci.files(app.id)) == (FILE, [(f"base.apk!/{MEMBER}", False)])


def test_uploading_an_apk_again_takes_a_member_back(company, app, tmp_path):
    apk = build_apk(tmp_path / "base.apk", {MEMBER: app.path})
    company.command("ci", "upload", apk.path)
    company.member("admin").call("DeleteBuild", id=app.id)
    company.member("agent").upload(app.path)
    company.command("ci", "upload", apk.path)
    assert company.member("ci").files(app.id) == [(f"base.apk!/{MEMBER}", False)]


def test_an_agent_can_neither_replace_nor_tie(company, app, mapping):
    with refused("PERMISSION_DENIED", "needs the scope upload"):
        company.member("agent").upload(app.path, replace=True)
    with refused("PERMISSION_DENIED", "needs the scope upload"):
        company.member("agent").upload(mapping("Real"), mapping_for=["apk:" + "ab" * 16])


def test_neither_a_claim_nor_wrong_chunks_hold_up_an_upload(company, large):
    data, agent = large.path.read_bytes(), company.member("agent")
    assert agent.lacks(large.id, claim=True)
    agent.abandon(bytes(len(data)), sha256=hashlib.sha256(data).hexdigest())
    company.command("ci", "upload", large.path)
    assert agent.files(large.id) == [("large", False)]


@pytest.mark.parametrize(("role", "label"), [("agent", "Contributed"), ("ci", "Uploaded")])
def test_show_says_how_a_file_came(company, app, role, label):
    company.command(role, "upload", app.path)
    *_, how, who = company.command("ci", "show", app.id).stdout.splitlines()
    assert (how.split()[0], who.split(None, 1)) == (label, ["Token", f"the {role} of acme"])
