"""Today's daemon on a store that the first release wrote. The answers are in format1/files."""

import hashlib
import subprocess

import pytest

from tests.compatibility.old_store import contents, entries, objects
from tests.support.api import Api, upload_messages
from tests.support.daemon import TELESYMD, Daemon, new_token, run


def digest(source):
    return "sha256:" + hashlib.sha256(contents(source)).hexdigest()


CART = "0102030405060708090a0b0c0d0e0f1011121314"
APK = "apk:09272f2044ba368f3ccd3704678b390e"
SPLIT, REPLACED, DELETED = "aa00" * 10, "bb" * 20, "cc" * 20
CONTRIBUTED, KERNEL = "dd" * 20, "ee" * 20
DWO, STRIPPED, MAPPING = map(digest, ["split.dwo.yaml", "stripped.yaml", "mapping.txt"])
TOTAL = [("total", "/src/cart.c", 12)]


class Tenant(Api):
    def __init__(self, daemon, token):
        super().__init__(daemon, token)
        self.daemon, self.token = daemon, token

    def frames(self, module, address, **fields):
        answer = self.look_up(module, address, **fields)
        assert answer["result"]["status"] == "MODULE_STATUS_OK", answer["result"]["message"]
        return [(f["function"], f["file"], f["line"]) for f in answer["addresses"][0]["frames"]]

    def names(self, module, address, **fields):
        return [name for name, _, _ in self.frames(module, address, **fields)]

    def listing(self):
        builds = self.call("ListBuilds")["builds"]
        return {build["id"]: [file["name"] for file in build["files"]] for build in builds}

    def files(self, module):
        return self.call("GetBuild", id=module)["build"]["files"]

    def add(self, source, **header):
        return self.send(upload_messages(contents(source), source, **header))

    def telesym(self, *arguments, **options):
        self.daemon.variables["TELESYM_TOKEN"] = self.token
        return self.daemon.telesym(*arguments, **options).stdout


@pytest.fixture(scope="module")
def kept():
    return objects()


@pytest.fixture
def store(tmp_path, kept):
    """As it is after a backup has been restored."""
    folder = tmp_path / "store"
    for key, data in kept.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(data)
    run(TELESYMD, "collect", "--store", folder)
    return folder


@pytest.fixture
def tenants(tmp_path, store):
    file = tmp_path / "tokens"
    tokens = [new_token(file, name, "symbolize,upload,admin") for name in ("acme", "zeta")]
    with Daemon(store, "--tokens", file) as daemon:
        yield [Tenant(daemon, token) for token in tokens]


@pytest.fixture
def acme(tenants):
    return tenants[0]


def test_every_entry_still_decodes_to_what_it_meant():
    def protoc(flag, data):
        command = ["protoc", "-I.", flag, "server/catalog/manifest.proto"]
        return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout

    def quoted(data):
        return '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'

    for entry in entries():
        manifest = protoc("--encode=telesym.Manifest", entry.decoded.encode())
        seal = f"manifest: {quoted(manifest)} sha256: {quoted(hashlib.sha256(manifest).digest())}"
        assert protoc("--encode=telesym.SealedManifest", seal.encode()) == entry.sealed, entry.key


def test_collection_takes_nothing_however_old(store, kept):
    run("find", store, "-type", "f", "-exec", "touch", "-d", "2000-01-01", "{}", "+")
    run(TELESYMD, "collect", "--store", store)
    assert {key: (store / key).read_bytes() for key in kept} == kept


def test_each_tenant_lists_its_own_builds(tenants):
    acme, zeta = tenants
    assert acme.listing() == {
        CART: ["libcart.so", "libcart.so.sym"],
        APK: ["shop.apk"],
        SPLIT: ["split"],
        DWO: ["split.dwo"],
        STRIPPED: ["stripped"],
        MAPPING: ["mapping.txt"],
        KERNEL: ["kallsyms.txt"],
        REPLACED: ["second.sym"],
        CONTRIBUTED: ["contributed.sym"],
    }
    assert zeta.listing() == {REPLACED: ["first.sym"]}
    assert (zeta.names(REPLACED, 0x10), zeta.status(CART)) == (["first"], "NOT_FOUND")
    file = acme.files(CART)[0]
    assert (file["token_name"], file["contributed"], file["format"]) == ("ci", False, "elf")
    assert "sha256:" + file["sha256"] == digest("libcart.so.yaml")
    assert file["upload_time"].startswith("2026-12-25T")


def test_every_build_answers(acme):
    assert acme.frames(CART, 0x1110) == acme.frames(CART, 0x110, kind="FILE_OFFSET") == TOTAL
    member = contents("shop.apk.members").index(b"\x7fELF")
    assert acme.frames(APK, member + 0x110, kind="FILE_OFFSET") == TOTAL
    assert acme.names(SPLIT, 0x1110) == ["in_dwo"]
    stext = 0xFFFFFFFF81000000
    at_boot = {"kind": "ABSOLUTE_ADDRESS", "kernel_stext": stext}
    assert acme.names(KERNEL, stext + 0x180, **at_boot) == ["schedule"]
    assert acme.names(REPLACED, 0x10) == ["second"]
    assert acme.names(CONTRIBUTED, 0x10) == ["contributed"]
    assert [f["contributed"] for f in acme.files(CONTRIBUTED)] == [True]
    for gone in (DELETED, digest("deleted.sym"), digest("first.sym")):
        assert acme.status(gone) == "NOT_FOUND"


def test_aliases_ties_and_names_lead_to_their_builds(acme):
    breakpad, htl = "0403020106050807090a0b0c0d0e0f10", "htl:7ea7088efb4b1addba85212842439214"
    for alias in (breakpad, htl, digest("libcart.so.sym")):
        assert acme.frames(alias, 0x1110) == TOTAL
    trace = "java.lang.Error\n\tat a.a.a(SourceFile:1)\n"
    for name in (MAPPING, "r8:5b46fdc", APK):
        retraced = acme.telesym("crash", "--with", name, "-", input=trace)
        assert "com.example.shop.Cart.checkout(Cart.java:20)" in retraced
    (named,) = acme.call(
        "IdentifyModule",
        modules=[{"name": "libcart.so"}],
        address_kind="ADDRESS_KIND_FILE_OFFSET",
        stacks=[{"frames": [{"address": 0x105, "role": "FRAME_ROLE_RETURN_ADDRESS"}]}],
    )["modules"]
    assert [candidate["id"] for candidate in named["candidates"]] == [CART]


def test_new_uploads_join_the_old_ones(acme):
    # Reading a file again must not find it in conflict with its old record.
    for source in ("libcart.so.yaml", "libcart.so.sym", "mapping.txt", "split.dwo.yaml"):
        assert acme.add(source)["already_stored"]
    assert acme.add("kallsyms.txt", id=KERNEL)["already_stored"]
    assert acme.add("shop.apk.members")["builds"][0]["id"] == APK

    assert acme.names(STRIPPED, 0x1110) == []
    acme.add("stripped.debug.yaml")
    assert acme.names(STRIPPED, 0x1110) == ["linked"]
    acme.add("deleted.sym")
    assert acme.names(DELETED, 0x10) == ["deleted"]
    acme.add("contributed.sym")
    assert [f["contributed"] for f in acme.files(CONTRIBUTED)] == [False]
    acme.add("first.sym", replace=True)
    assert acme.names(REPLACED, 0x10) == ["first"]
    acme.call("DeleteBuild", id=DWO)
    assert acme.names(SPLIT, 0x1110) == []
