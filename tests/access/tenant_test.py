"""Tenants are apart, but for the shared one."""

import hashlib

from tests.access.company import MIB, digest, refused
from tests.apk.apks import build_apk
from tests.cli.subject import FILE
from tests.support.api import upload_messages

FORGED = "/forged/subject.cc"
APK = "apk:" + "ab" * 16


def admins(company, *tenants):
    return [company.member("admin", tenant) for tenant in tenants or ("acme", "zeta")]


def test_one_id_is_two_builds(company, app, forged):
    acme, zeta = admins(company)
    acme.upload(app.path)
    assert (acme.leaf(app), zeta.leaf(app)) == (FILE, "NOT_FOUND")
    with refused("FAILED_PRECONDITION", "same ID"):
        acme.upload(forged.path)
    zeta.upload(forged.path, replace=True)
    assert (acme.leaf(app), zeta.leaf(app)) == (FILE, FORGED)
    zeta.call("DeleteBuild", id=app.id)
    assert (acme.leaf(app), zeta.leaf(app)) == (FILE, "NOT_FOUND")
    assert (acme.listed(), zeta.listed()) == ([app.id], [])


def test_deleting_leaves_another_tenants_copy_of_the_file(company, app, tmp_path):
    acme, zeta = admins(company)
    acme.upload(app.path, no_wait=True)
    assert not zeta.upload(app.path)["already_stored"]
    zeta.call("DeleteBuild", id=app.id)
    assert acme.leaf(app) == FILE
    assert [path.parts[-4] for path in company.store.glob("*/blobs/*/*")] == ["acme"]


def test_aliases_and_names(company, app):
    acme, zeta = admins(company)
    aliases = acme.upload(app.path)["builds"][0]["aliases"]
    assert digest(app.path) in aliases
    for alias in aliases:
        assert (acme.leaf(app, alias), zeta.leaf(app, alias)) == (FILE, "NOT_FOUND")
        assert (acme.lacks(alias), zeta.lacks(alias)) == (False, True)
    assert (acme.candidates("app", app), zeta.candidates("app", app)) == ({app.id}, set())


def test_supplements(company, linked):
    acme, zeta, system = admins(company, "acme", "zeta", "system")
    whole, stripped, debug = linked
    acme.upload(stripped)
    zeta.upload(debug)
    system.upload(debug)
    assert acme.leaf(whole, digest(stripped)) == ""
    acme.upload(debug)
    assert acme.leaf(whole, digest(stripped)) == FILE


def test_mappings_and_ties(company, mapping):
    acme, zeta = admins(company)
    ours, theirs = mapping("Ours"), mapping("Theirs")
    acme.upload(ours, mapping_for=[APK])
    zeta.upload(theirs, mapping_for=[APK])
    for alias in ("r8:1234abc", APK.replace("apk", "r8")):
        assert (acme.build(alias)["id"], zeta.build(alias)["id"]) == (digest(ours), digest(theirs))


def test_wanted_builds_and_claims(company, app):
    acme, zeta = admins(company)
    acme.leaf(app)
    assert (acme.listed("ListWanted"), zeta.listed("ListWanted")) == ([app.id], [])
    assert [who.lacks(app.id, claim=True) for who in (acme, zeta, acme)] == [True, True, False]
    zeta.upload(app.path)
    assert acme.listed("ListWanted") == [app.id]


def test_unfinished_uploads(company, large):
    acme, zeta = admins(company)
    data = large.path.read_bytes()
    sha256 = hashlib.sha256(data).hexdigest()
    acme.abandon(data)
    offset = int(acme.call("GetUploadOffset", sha256=sha256)["offset"])
    assert offset > MIB
    with refused("ABORTED", "cannot resume"):
        zeta.send(upload_messages(data, offset=offset))
    zeta.abandon(bytes(len(data)), sha256=sha256)
    assert acme.send(upload_messages(data, offset=offset))["builds"][0]["id"] == large.id


def test_all_read_the_shared_tenant_and_see_its_changes_at_once(company, app, forged, tmp_path):
    acme, zeta, system = admins(company, "acme", "zeta", "system")
    stripped = app.objcopy(tmp_path / "app", "--strip-all").path

    def seen():
        ids = (app.id, digest(stripped))
        return {who.leaf(app, under) for who in (acme, zeta) for under in ids}

    assert (seen(), acme.candidates("app", app)) == ({"NOT_FOUND"}, set())
    system.upload(stripped)
    assert (seen(), acme.candidates("app", app)) == ({""}, {app.id})
    assert acme.listed("ListWanted") == []
    system.upload(app.path)
    assert seen() == {FILE}
    system.upload(forged.path, replace=True)
    assert (acme.leaf(app), acme.leaf(app, digest(stripped))) == (FORGED, "NOT_FOUND")
    system.call("DeleteBuild", id=app.id)
    assert (seen(), acme.candidates("app", app)) == ({"NOT_FOUND"}, set())


def test_a_late_supplement_in_the_shared_tenant_shows_at_once(company, linked):
    acme, system = admins(company, "acme", "system")
    whole, stripped, debug = linked
    system.upload(stripped)
    assert acme.leaf(whole, digest(stripped)) == ""
    system.upload(debug)
    assert acme.leaf(whole, digest(stripped)) == FILE


def test_a_shared_apk_answers_with_its_libraries(company, pie, tmp_path):
    acme, system = admins(company, "acme", "system")
    member = "lib/x86_64/libpie.so"
    apk = build_apk(tmp_path / "base.apk", {member: pie.path})
    system.upload(apk.path)
    offset = apk.offsets[member] + pie.file_offset(pie.symbol("main")[0])
    answer = acme.look_up(apk.id, offset, kind="FILE_OFFSET")
    assert answer["addresses"][0]["frames"][-1]["function"] == "main"


def test_a_tenants_own_build_shadows_the_shared_one(company, app, forged):
    acme, zeta, system = admins(company, "acme", "zeta", "system")
    system.upload(app.path)
    assert acme.leaf(app) == FILE
    acme.upload(forged.path)
    assert [who.leaf(app) for who in (acme, zeta, system)] == [FORGED, FILE, FILE]
    acme.call("DeleteBuild", id=app.id)
    assert acme.leaf(app) == FILE


def test_a_shared_build_is_read_only_and_hides_its_uploader(company, app):
    acme, system = admins(company, "acme", "system")
    system.upload(app.path)
    with refused("NOT_FOUND"):
        acme.call("DeleteBuild", id=app.id)
    assert acme.listed() == []
    (ours,), (theirs,) = acme.build(app.id)["files"], system.build(app.id)["files"]
    assert (ours["uploader"], ours["token_name"]) == ("", "")
    assert theirs["token_name"] == "the admin of system"
    assert " from" not in company.command("ci", "show", app.id).stdout


def test_ci_keeps_its_own_copy_of_a_shared_build_and_an_agent_sends_none(company, app):
    company.member("ci", "system").upload(app.path)
    assert not company.member("agent").lacks(app.id, claim=True)
    assert "1 file uploaded" in company.command("ci", "upload", app.path).stderr
    assert company.member("ci").listed() == [app.id]
