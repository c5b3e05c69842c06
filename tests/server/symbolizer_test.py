"""SymbolizerService: the encodings, the address kinds, the statuses and the limits."""

import io
import json
import os
from itertools import islice
from pathlib import Path

import pytest

from tests.cli.subject import AT_CALL, AT_LEAF, LEAF, Program, frames
from tests.oracle import llvm
from tests.support.api import as_dict, module
from tests.support.columns import numbers
from tests.support.daemon import run

STATUSES = {1: "OK", 2: "NO_SYMBOL", 3: "OUT_OF_RANGE"}


class ColumnReader:
    """Rebuilds the nested answers from columns, as symbolizer.proto describes them."""

    def read(self, columns):
        if columns.reset_tables:
            self.strings, self.functions = [], []
        text = io.BytesIO(columns.strings.data)
        self.strings += [text.read(size).decode() for size in numbers(columns.strings.sizes)]
        new = columns.functions
        self.functions += rows(
            new.names, new.linkage_names, new.starts, new.sizes, new.declaration_lines, new.marks
        )
        return [
            {"result": as_dict(answers.result), "addresses": list(self.addresses(answers))}
            for answers in columns.modules
        ]

    def addresses(self, answers):
        remaining = rows(
            answers.frame_functions, answers.frame_files, answers.frame_lines, answers.frame_columns
        )
        members = iter(numbers(answers.members))
        for status, count, offset in rows(
            answers.statuses, answers.frame_counts, answers.function_offsets
        ):
            found, start, size = [], 0, 0
            for function, file, line, column in islice(remaining, count):
                name, linkage, start, size, declared, marks = self.functions[function]
                found.append(
                    {
                        "function": self.strings[name],
                        "linkage_name": self.strings[linkage],
                        "file": self.strings[file],
                        "line": line,
                        "column": column,
                        "declaration_line": declared,
                        "nearest": bool(marks & 1),
                        "folded": bool(marks & 2),
                    }
                )
            yield {
                "member": next(members, 0),
                "status": f"ADDRESS_STATUS_{STATUSES[status]}",
                "frames": found,
                "function_start": str(start),
                "function_size": size,
                "function_offset": offset,
            }


def rows(*columns):
    return zip(*map(numbers, columns), strict=True)


def sample(program, count, seed=1):
    return llvm.section(program.path, ".text").sample(count, seed)


def test_the_three_calls_give_the_same_answers(api, app, libc):
    api.upload(app.path)
    api.upload(libc.path)
    requests = [
        {
            "modules": [
                module(libc.id, *sample(libc, 1000, seed), 0, 2**64 - 1),
                module("ab12", 1),
                module(app.id, *sample(app, 200, seed), return_addresses=True),
                module(libc.id),
            ],
            "options": {"linkage_names_only": seed == 2},
        }
        for seed in range(4)
    ]
    reader = ColumnReader()
    stream = api.method("SymbolizeStream", "stream_stream")(iter(requests))
    for request, streamed in zip(requests, stream, strict=True):
        nested = api.call("Symbolize", **request)["modules"]
        assert {a["status"] for a in nested[0]["addresses"]} == {
            f"ADDRESS_STATUS_{status}" for status in STATUSES.values()
        }
        assert ColumnReader().read(api.method("SymbolizeColumns")(request).columns) == nested
        assert reader.read(streamed.columns) == nested


def test_a_stream_sends_each_string_once(api, libc):
    api.upload(libc.path)
    request = {"modules": [module(libc.id, *sample(libc, 1000))]}
    first, second = api.method("SymbolizeStream", "stream_stream")(iter([request, request]))
    reader = ColumnReader()
    assert reader.read(first.columns) == reader.read(second.columns)
    assert len(set(reader.strings)) == len(reader.strings) > 500
    assert not second.columns.HasField("strings") and not second.columns.HasField("functions")


def test_every_address_kind_finds_the_same_frames(api, pie):
    api.upload(pie.path)
    start, size = pie.symbol(LEAF)
    with pie.running() as process:
        maps = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    span, _, offset = next(line.split()[:3] for line in maps if " r-xp " in line)
    low, high = (int(word, 16) for word in span.split("-"))
    absolute = {
        "kind": "ABSOLUTE_ADDRESS",
        "mapping": {"start": low, "limit": high, "file_offset": int(offset, 16)},
    }
    for answer in (
        api.look_up(pie.id, start + 1),
        api.look_up(pie.id, pie.file_offset(start) + 1, kind="FILE_OFFSET"),
        api.look_up(pie.id, process.leaf + 1, **absolute),
    ):
        (found,) = answer["addresses"]
        assert frames(found) == AT_LEAF
        assert (int(found["function_start"]), found["function_size"]) == (start, size)
        assert found["function_offset"] == 1

    answer = api.look_up(pie.id, process.return_address, low - 1, return_addresses=True, **absolute)
    assert frames(answer["addresses"][0]) == AT_CALL
    assert answer["addresses"][1]["status"] == "ADDRESS_STATUS_OUT_OF_RANGE"


def test_the_requests_segments_win(api, app):
    api.upload(app.path)
    moved = [{"file_offset": 0x9000, "virtual_address": app.symbol(LEAF)[0], "file_size": 2}]
    answer = api.look_up(app.id, 0x9000, 0x9002, kind="FILE_OFFSET", segments=moved)
    assert answer["result"]["layout_source"] == "LAYOUT_SOURCE_REQUEST"
    assert [frames(found) for found in answer["addresses"]] == [AT_LEAF, []]


def test_a_kernels_addresses_are_relative_to_stext(api, tmp_path):
    linked = Program.build(tmp_path / "linked", "-no-pie", "-Wl,--defsym=_stext=main")
    # These sections are what tells a kernel from a program.
    sections = [f"--add-section={name}={__file__}" for name in (".init.text", "__param")]
    kernel = linked.objcopy(tmp_path / "vmlinux", *sections)
    api.upload(kernel.path)
    stext = 0xFFFFFFFF9A200000
    leaf = stext + kernel.symbol(LEAF)[0] - kernel.symbol("main")[0]
    answer = api.look_up(kernel.id, leaf, kind="ABSOLUTE_ADDRESS", kernel_stext=stext)
    assert frames(answer["addresses"][0]) == AT_LEAF


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"id": "not hex"}, "not a module ID"),
        ({"id": "00000000"}, "all zeros"),
        ({"address_kind": 0}, "address_kind"),
        ({"address_kind": 77}, "address_kind"),
        ({"address_kind": 3}, "need a mapping"),
        ({"address_kind": 3, "kernel_stext": 0}, "_stext is 0"),
        ({"address_kind": 3, "kernel_stext": 4096}, "no _stext"),
        ({"address_kind": 3, "mapping": {"start": 9, "limit": 8}}, "limit"),
        ({"segments": [{}] * 257}, "limit of 256"),
    ],
)
def test_a_module_that_cannot_work_fails_alone(api, app, fields, words):
    api.upload(app.path)
    good = module(app.id, app.symbol(LEAF)[0], name="libx.so")
    bad, fine = api.call("Symbolize", modules=[good | fields, good])["modules"]
    assert bad["result"]["status"] == "MODULE_STATUS_UNSUPPORTED_INPUT"
    assert bad["result"]["message"].startswith("libx.so: ") and words in bad["result"]["message"]
    assert bad["addresses"] == []
    assert frames(fine["addresses"][0]) == AT_LEAF


def test_an_unknown_id_is_a_status_until_its_upload(api, app):
    assert api.status(app.id) == "NOT_FOUND"
    api.upload(app.path)
    assert api.status(app.id.upper()) == "OK"


def test_a_padded_id_is_an_alias_and_may_be_ambiguous(api, tmp_path):
    short = Program.build(tmp_path / "short", "-Wl,--build-id=0x1122334455667788")
    longer = Program.build(tmp_path / "longer", "-Wl,--build-id=0x112233445566778800")
    padded = "1122334455667788".ljust(40, "0")
    api.upload(short.path)
    assert api.look_up(padded)["result"]["id"] == "1122334455667788"
    api.upload(longer.path)
    assert api.status(padded) == "AMBIGUOUS"
    api.call("DeleteBuild", id=short.id)
    assert api.look_up(padded)["result"]["id"] == "112233445566778800"


def test_requests_past_a_limit_are_refused(api, libc, fails):
    api.upload(libc.path)
    with fails("INVALID_ARGUMENT", "10000"):
        api.call("Symbolize", modules=[module("ab")] * 10_001)
    with fails("INVALID_ARGUMENT", "1000000"):
        api.call("SymbolizeColumns", modules=[module(libc.id, *[1] * 1_000_001)])
    most = [module(libc.id, *sample(libc, 1_000_000))]
    with fails("RESOURCE_EXHAUSTED", "64 MiB"):
        api.call("Symbolize", modules=most)
    columns = api.method("SymbolizeColumns")({"modules": most}).columns
    assert len(numbers(columns.modules[0].statuses)) == 1_000_000


@pytest.mark.skipif(not os.environ.get("GRPCURL"), reason="grpcurl is not installed")
def test_grpcurl_needs_only_reflection(daemon, api, app):
    def grpcurl(method, request):
        command = [os.environ["GRPCURL"], "-plaintext", "-d", json.dumps(request), daemon.address]
        return json.loads(run(*command, method).stdout)

    api.upload(app.path)
    request = {"modules": [module(app.id, app.symbol(LEAF)[0])]}
    answer = grpcurl("telesym.v1.SymbolizerService/Symbolize", request)
    assert frames(answer["modules"][0]["addresses"][0]) == AT_LEAF
    kinds = ("Artifact", "Crash", "Identify", "Profile", "Symbolizer", "Verify")
    services = {f"telesym.v1.{kind}Service" for kind in kinds}
    listed = run(os.environ["GRPCURL"], "-plaintext", daemon.address, "list").stdout.split()
    assert services <= set(listed)
    for service in ("", *services):
        assert grpcurl("grpc.health.v1.Health/Check", {"service": service}) == {"status": "SERVING"}
