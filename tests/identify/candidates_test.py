"""Which builds are candidates, and what is stored and cached for them."""

import hashlib
import re
import shutil
import zipfile

import pytest

from tests.elf.programs import Workshop
from tests.identify.libraries import Shelf, answered, frames, outcome, stack_of
from tests.support.daemon import Daemon


def candidates(reply):
    return {candidate["id"] for candidate in reply["candidates"]}


@pytest.fixture
def own_shelf(tmp_path):
    with Daemon(tmp_path / "store") as daemon:
        yield Shelf(Workshop(tmp_path, daemon))


def test_a_build_is_found_by_its_file_name_or_soname(shelf):
    stem = shelf.name.removesuffix(".so")
    names = [f"out/{stem}.so", f"C:\\out\\{stem}.so", f"{stem}.sym.so"]
    names += [f"{stem}.so.{suffix}" for suffix in ("sym", "dbg", "debug")]
    wanted = {shelf.put(shelf.build().path, name) for name in names}
    wanted.add(shelf.put(shelf.build(f"-Wl,-soname,{shelf.name}").path, "renamed"))
    member = shelf.build()
    with zipfile.ZipFile(shelf.shop.folder / "app.apk", "w") as apk:
        apk.writestr("AndroidManifest.xml", "")
        apk.write(member.path, f"lib/x86_64/{shelf.name}")
    shelf.put(shelf.shop.folder / "app.apk", "app.apk")
    wanted.add(member.id)
    for name in (f"x{shelf.name}", f"{shelf.name}.1", f"{shelf.name}/x"):
        shelf.put(shelf.build().path, name)

    for module in (
        {"name": shelf.name},
        {"name": f"/data/app/base.apk!/lib/x86_64/{shelf.name}"},
        {"name": f"/data/app/base.apk!{shelf.name}"},
        {"name": f"/lib/{shelf.name} (deleted)"},
        {"name": "base.apk", "soname": shelf.name},
    ):
        assert candidates(shelf.ask(modules=[module])) == wanted
    reply = shelf.ask(modules=[{"name": "../" * 2000 + "no such name"}])
    assert outcome(reply) == "NOT_FOUND"
    assert "telesym upload" in reply["message"]


def test_the_architecture_or_a_list_narrows_the_candidates(shelf):
    x86, arm = shelf.store(), shelf.store(target="arm64")
    assert candidates(shelf.ask()) == {x86.id, arm.id}
    assert outcome(shelf.ask(frames(stack_of(arm)))) == arm.id
    assert candidates(shelf.ask(architecture="arm64")) == {arm.id}
    assert outcome(shelf.ask(architecture="arm")) == "NOT_FOUND"
    listed = {"name": "other", "candidate_ids": [x86.id, x86.id.upper(), "0123456789abcdef"]}
    reply = shelf.ask(frames(stack_of(x86)), modules=[listed])
    assert (outcome(reply), len(reply["candidates"])) == (x86.id, 1)


def test_calls_of_another_architecture_are_not_read(shelf):
    shelf.store(target="riscv64")
    assert shelf.ask()["candidates"][0]["without_code"]


def test_uploads_and_deletes_show_at_once(shelf):
    build, twin = shelf.build(), shelf.build()
    stack = frames(stack_of(build))
    assert outcome(shelf.ask(stack)) == "NOT_FOUND"
    shelf.put(build.path)
    assert outcome(shelf.ask(stack)) == build.id
    shelf.put(twin.path)
    assert outcome(shelf.ask(stack)) == "AMBIGUOUS"
    shelf.api.call("DeleteBuild", id=build.id)
    assert outcome(shelf.ask(stack)) == twin.id
    other = shelf.build("-DEDIT=1", build_id=twin.id)
    shelf.put(other.path, replace=True)
    assert outcome(shelf.ask(stack)) == "NOT_FOUND"
    assert outcome(shelf.ask(frames(stack_of(other)))) == twin.id
    # Its pointer stays, and its manifest no longer has the name.
    shelf.put(twin.path, "another name", replace=True)
    assert shelf.ask(stack)["candidates"] == []


@pytest.mark.parametrize("linked", [False, True], ids=["unstripped", "debuglink"])
def test_copies_of_a_binary_with_no_build_id_are_one_candidate(shelf, linked):
    build = shelf.build(build_id="")
    debug = build.copy("x.debug", "--only-keep-debug") if linked else build.path
    link = [f"--add-gnu-debuglink={debug}"] if linked else []
    stripped = shelf.put(build.copy("stripped", "--strip-all", *link))
    rich = shelf.put(debug)
    reply = shelf.ask(frames(stack_of(build)))
    assert outcome(reply) == (stripped if linked else rich)
    assert answered(reply) == list(range(9))


def test_a_binary_with_no_section_headers_is_read(shelf):
    build = shelf.build()
    shelf.put(build.copy("bare", "--strip-sections"))
    assert outcome(shelf.ask(frames(stack_of(build)))) == build.id


def test_the_code_is_mapped_once_and_only_for_a_vote(own_shelf):
    shelf = own_shelf
    store = shelf.shop.daemon.store
    build = shelf.store()
    stack = frames(stack_of(build))
    assert not (store / "default/code").exists()
    (pointer,) = (p.relative_to(store) for p in store.glob("default/names/*/*/*"))
    assert re.fullmatch(rf"default/names/\w\w/[0-9a-f]{{32}}/gnu-{build.id}", str(pointer))

    assert outcome(shelf.ask(stack, max_wait={"seconds": 0})) == "PENDING"
    assert outcome(shelf.ask(stack)) == build.id
    (code_map,) = store.glob("default/code/gnu/*/*/*")
    sound = code_map.read_bytes()
    for damage in (False, True):
        copy = shutil.copytree(store, store.with_name(f"copy-{damage}"))
        if damage:
            (copy / code_map.relative_to(store)).unlink()
            (copy / code_map.relative_to(store)).write_bytes(sound[:-9] + b"different")
        with Daemon(copy) as other:
            replica = Shelf(Workshop(shelf.shop.folder, other))
            assert outcome(replica.ask(stack, modules=[{"name": shelf.name}])) == build.id
        assert ("mapped the code" in other.log) == damage
        assert (copy / code_map.relative_to(store)).read_bytes() == sound

    shelf.api.call("DeleteBuild", id=build.id)
    assert not code_map.exists()


def test_a_candidate_that_cannot_be_loaded_lets_none_win(own_shelf):
    shelf = own_shelf
    build, other = shelf.store(), shelf.store("-DEDIT=1")
    (entry,) = shelf.shop.daemon.store.glob(f"default/builds/gnu/*/{other.id}/*")
    entry.unlink()
    entry.write_bytes(b"damaged")
    stack = frames(stack_of(build))
    reply = shelf.ask(stack)
    assert (outcome(reply), reply["addresses"]) == ("AMBIGUOUS", [])
    assert other.id in reply["message"]
    shelf.api.call("DeleteBuild", id=other.id)
    assert outcome(shelf.ask(stack)) == build.id


def test_a_store_that_cannot_be_read_is_not_taken_for_an_empty_one(own_shelf):
    shelf = own_shelf
    build = shelf.store()
    (folder,) = shelf.shop.daemon.store.glob("default/names/*/*")
    saved = folder.rename(folder.with_name("saved"))
    folder.symlink_to(folder.name)
    stack = frames(stack_of(build))
    assert outcome(shelf.ask(stack)) == "UNAVAILABLE"
    folder.unlink()
    saved.rename(folder)
    assert outcome(shelf.ask(stack)) == build.id


def test_past_the_limit_on_candidates_none_wins(own_shelf):
    shelf = own_shelf
    build, other = shelf.store(), shelf.store(target="arm64")
    # Copies of its records under other IDs take far less time than as many uploads.
    store = shelf.shop.daemon.store / "default"
    (names,) = store.glob("names/*/*")
    (entry,) = store.glob(f"builds/gnu/*/{other.id}/*")
    sealed = entry.read_bytes()
    for number in range(1, 512):
        new_id = f"{number:040x}"
        copy = sealed.replace(other.id.encode(), new_id.encode())
        # A tag, a two-byte length and the manifest; then a tag, a length and its SHA-256.
        copy = copy[:-32] + hashlib.sha256(copy[3:-34]).digest()
        (store / "builds/gnu/00" / new_id).mkdir(parents=True)
        (store / "builds/gnu/00" / new_id / entry.name).write_bytes(copy)
        (names / f"gnu-{new_id}").touch()
    stack = frames(stack_of(build))
    reply = shelf.ask(stack)
    assert (outcome(reply), reply["addresses"]) == ("AMBIGUOUS", [])
    assert "limit of 512" in reply["message"]
    assert outcome(shelf.ask(stack, architecture="x86_64")) == build.id
