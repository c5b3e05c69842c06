"""A process runs libraries straight from an APK, and the agent names them."""

import hashlib
import json
import platform
import re
import subprocess
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from tests.apk.apks import PLUGIN, Apk, build_apk, build_library, package
from tests.apk.lookups import LIB, chain, write_zip
from tests.oracle import llvm
from tests.support.api import _messages, as_dict
from tests.support.daemon import PROGRAMS, TELESYM, TELESYM_AGENT, run

HOST = {"x86_64": "x86_64", "aarch64": "arm64-v8a"}[platform.machine()]
OTHER = "lib/x86_64/libother.so"
LINES = [line.strip() for line in PLUGIN.read_text().splitlines()]
CALLBACK = [
    ("notify", LINES.index("callback();") + 1),
    ("hidden", LINES.index("notify(callback);") + 1),
]


@dataclass
class Process:
    pid: int
    addresses: list[str]
    # What the agent library says inside it: the request's modules, and a word for each address.
    modules: list[dict]
    words: list[str]


@contextmanager
def running(apk, *steps):
    command = [PROGRAMS / "tests/apk/loader", apk.path, *steps]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        addresses, by_query, by_text = (child.stdout.readline().rstrip() for _ in range(3))
        assert addresses and by_query == by_text
        request, *words = by_query.split(" ")
        modules = as_dict(_messages()["SymbolizeRequest"].FromString(bytes.fromhex(request)))
        yield Process(child.pid, addresses.split(), modules["modules"], words)


def resolve(daemon, process):
    flags = ["--pid", str(process.pid), "--json", "--return-addresses"]
    done = run(TELESYM_AGENT, "resolve", *flags, *process.addresses, env=daemon.environment)
    return [json.loads(line) for line in done.stdout.splitlines()]


def places(answer):
    return [(frame.name, frame.line) for frame in chain(answer)]


def return_offset(library):
    """Where in the library's file the callback returns to."""
    addresses = list(library.instructions)
    chains = llvm.symbolize(library.path, addresses)
    last = max(i for i, frames in enumerate(chains) if frames[0].line == CALLBACK[0][1])
    return library.offset(addresses[last + 1])


def segments(library):
    text = llvm.tool("readelf", "-lW", library.stripped)
    return [
        {
            "file_offset": str(int(o, 16)),
            "virtual_address": str(int(a, 16)),
            "file_size": str(int(n, 16)),
        }
        for o, a, n in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", text)
    ]


@pytest.fixture
def app(tmp_path):
    """Every mapping of the small library shows its header. The large one's code is 2 MB past it."""
    libraries = {
        LIB: build_library(tmp_path, HOST),
        OTHER: build_library(tmp_path, HOST, "-DLARGE=2000000", page=16384),
    }
    files = {name: library.stripped for name, library in libraries.items()}
    apk = build_apk(tmp_path / "base.apk", files | {"assets/data": bytes(20000)}, 16384)
    return apk, libraries, [f"run={apk.offsets[name]}" for name in libraries]


def test_each_library_is_a_module_with_the_apks_id(app):
    apk, libraries, steps = app
    # The second copy of a library is the same module.
    with running(apk, *steps, steps[1]) as process:
        words = [f"{library.id}@{apk.offsets[name]}" for name, library in libraries.items()]
        assert process.words == [*words, words[1]]
        for module, name, copies in zip(process.modules, libraries, (1, 2), strict=True):
            library, start = libraries[name], apk.offsets[name]
            assert (module["id"], module["name"]) == (apk.id, str(apk.path))
            assert module["library"] == {"id": library.id, "file_offset": str(start)}
            assert module["segments"] == segments(library)
            assert module["addresses"] == [str(start + return_offset(library))] * copies


@pytest.mark.parametrize("apk_is_stored", [True, False])
def test_resolve_needs_only_the_debug_files(daemon, app, apk_is_stored):
    apk, libraries, steps = app
    daemon.telesym(
        "upload", *(lib.debug for lib in libraries.values()), *[apk.path] * apk_is_stored
    )
    with running(apk, *steps) as process:
        answers = resolve(daemon, process)
    assert [places(answer) for answer in answers] == [CALLBACK] * 2
    if apk_is_stored:
        assert [answer["member"] for answer in answers] == list(libraries)


def test_a_library_with_no_build_id_is_resolved_through_the_apk(daemon, tmp_path):
    library = build_library(tmp_path, HOST, build_id="")
    apk = build_apk(tmp_path / "base.apk", {LIB: library.path})
    with running(apk, f"run={apk.offsets[LIB]}") as process:
        (module,) = process.modules
        assert (module["id"], module["segments"], module.get("library")) == (apk.id, [], None)
        assert resolve(daemon, process)[0]["status"] == "NOT_FOUND"
        daemon.telesym("upload", apk.path)
        assert places(resolve(daemon, process)[0]) == CALLBACK
    with running(apk, f"run={apk.offsets[LIB]}", "hide") as process:
        assert process.words == ["NO_ID"]


def test_a_header_counts_only_for_its_own_segments(app):
    apk, libraries, steps = app
    small, large, data = (apk.offsets[name] for name in (LIB, OTHER, "assets/data"))
    # Later mappings lie lower, so the libraries come before these in memory and in the file.
    maps = [f"map={data},20000", f"map={large + 16384},4096", f"map={small},{data - small}"]
    with running(apk, *maps, *steps) as process:
        assert process.words[:6] == ["OK"] * 4 + [f"{libraries[LIB].id}@{small}", "OK"]
        bare = process.modules[0]
        assert (bare["id"], bare["segments"], bare.get("library")) == (apk.id, [], None)
        offsets = [data, data + 19999, large + 16384, large + 20479, data - 1]
        assert bare["addresses"] == [str(offset) for offset in offsets]


@pytest.mark.parametrize("trouble", ["hidden", "hidden with its start mapped", "truncated"])
def test_without_the_apk_a_library_is_sent_alone(api, app, trouble):
    apk, libraries, steps = app
    steps = [*steps, f"map={apk.offsets['assets/data'] if trouble == 'hidden' else 0},100"]
    if trouble == "truncated":
        apk.path.write_bytes(apk.path.read_bytes()[:-1])
    with running(apk, *steps, *["hide"] * (trouble != "truncated")) as process:
        assert (
            process.words == ["OK"] * 2 + ["UNREADABLE" if trouble == "hidden" else "NOT_ELF"] * 2
        )
    for module, library in zip(process.modules, libraries.values(), strict=True):
        assert (module["id"], module.get("library")) == (library.id, None)
        assert module["segments"] == segments(library)
        assert module["addresses"] == [str(return_offset(library))]


def commented(path, comment):
    write_zip(path, [])
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = comment
    return Apk(path)


SHAPES = {
    "zip64": lambda path: package(path, {"assets/a": b"a"}, "-fz"),
    "a long directory": lambda path: write_zip(path, [(f"res/{n}", b"") for n in range(1000)]),
    "a comment that crosses a block": lambda path: commented(path, b"c" * 4085),
    "the longest comment": lambda path: commented(path, b"c" * 65535),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_id_is_hashlibs(tmp_path, shape):
    apk = SHAPES[shape](tmp_path / "base.apk")
    with running(apk, "map=0,1") as process:
        assert [module["id"] for module in process.modules] == [apk.id]


def test_an_end_record_in_the_comment_misleads_neither_agent_nor_client(tmp_path):
    apk = commented(tmp_path / "base.apk", b"PK\5\6" + bytes(18) + b"and more")
    data = apk.path.read_bytes()
    expected = "apk:" + hashlib.sha256(data[data.index(b"PK\1\2") :]).hexdigest()[:32]
    with running(apk, "map=0,1") as process:
        assert process.modules[0]["id"] == run(TELESYM, "id", apk.path).stdout.strip() == expected
