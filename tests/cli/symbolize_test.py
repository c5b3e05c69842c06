"""`telesym symbolize`: its answers, and the lists that it reads."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.cli import pipe
from tests.cli.subject import (
    AFTER_CALL,
    AT_CALL,
    AT_LEAF,
    FILE,
    LEAF,
    SOURCE,
    Program,
    frames,
    line_of,
)
from tests.support.daemon import TELESYM, run


def test_a_json_line_has_the_documented_fields(stocked, app, leaf):
    start, size = app.symbol(LEAF)
    oracle = run("llvm-symbolizer-22", "--output-style=JSON", "-e", app.path, hex(start + 1))
    column = json.loads(oracle.stdout)[0]["Symbol"][0]["Column"]
    assert stocked.telesym("symbolize", app.id, "--json", hex(leaf + 1)).stdout == (
        f'{{"address":"{leaf + 1:#x}","status":"OK","frames":[{{"function":"demo::Leaf(int)",'
        f'"linkage_name":"{LEAF}","file":"{FILE}","line":{line_of("leaf")},"column":{column}}}],'
        f'"function_start":"{start:#x}","function_size":{size},"function_offset":1,'
        '"layout_source":"BINARY"}\n'
    )


def test_return_addresses_give_the_call(stocked, app):
    with app.running() as process:
        address = process.return_address
    [exact] = stocked.symbolize(app.id, [address])
    assert frames(exact) == AFTER_CALL
    assert "layout_source" not in exact
    assert frames(stocked.symbolize(app.id, [address], "--return-addresses")[0]) == AT_CALL
    flags = ["--input", "virtual-address", "--return-addresses"]
    text = stocked.telesym("symbolize", app.id, *flags, hex(address), "0").stdout
    assert re.sub(r":\d+( \(|\n)", r"\1", text).splitlines() == [
        f"{address:#x}  demo::Inner() at {FILE}:{line_of('inner')} (inlined)",
        f"{' ' * len(hex(address))}  demo::Outer() at {FILE}:{line_of('outer')}",
        "0x0  OUT_OF_RANGE",
    ]


def test_absolute_addresses_with_a_mapping(daemon, pie):
    daemon.telesym("upload", pie.path)
    with pie.running() as process:
        maps = Path(f"/proc/{process.pid}/maps").read_text()
    span, offset = re.search(r"(\S+) r-xp (\w+) .*/pie$", maps, re.MULTILINE).groups()
    flags = ["--mapping", f"{span}@{offset}"]
    [answer] = daemon.symbolize(pie.id, [process.leaf], *flags, kind="absolute-address")
    assert frames(answer) == AT_LEAF


def test_absolute_addresses_with_a_kernels_stext(daemon, tmp_path):
    program = Program.build(tmp_path / "app", "-no-pie", f"-Wl,--defsym=_stext={LEAF}")
    # A kernel is known by these sections.
    sections = [f"--add-section={name}={SOURCE}" for name in (".init.text", "__param")]
    kernel = program.objcopy(tmp_path / "kernel", *sections)
    daemon.telesym("upload", kernel.path)
    stext = 0xFFFFFFFF9A000000
    flags = ["--kernel-stext", hex(stext)]
    [answer] = daemon.symbolize(kernel.id, [stext], *flags, kind="absolute-address")
    assert frames(answer) == AT_LEAF


def test_a_symbol_table_alone_gives_no_file_or_line(daemon, app, leaf, tmp_path):
    daemon.telesym("upload", app.objcopy(tmp_path / "plain", "--strip-debug").path)
    [answer] = daemon.symbolize(app.id, [leaf], kind="file-offset")
    assert frames(answer) == [("demo::Leaf(int)", "", 0)]
    text = daemon.telesym("symbolize", app.id, hex(leaf + 1)).stdout
    assert text == f"{leaf + 1:#x}  demo::Leaf(int)+0x1\n"


def test_an_unknown_module_is_served_and_explained_once(daemon):
    done = daemon.telesym("symbolize", "abcd", "--json", input="0x1\n" * 25_000)
    [line] = set(done.stdout.splitlines())
    answer = json.loads(line)
    assert done.stderr == f"telesym: {answer.pop('message')}\n"
    assert answer == {"address": "0x1", "status": "NOT_FOUND", "frames": []}


def test_hostile_symbols_and_paths(daemon, tmp_path):
    hostile = os.fsdecode(b'\x1b[2J"\\\xff')
    program = Program.build(tmp_path / "app", source_dir=f"/{hostile}")
    address = program.symbol(LEAF)[0]
    renamed = program.objcopy(tmp_path / "renamed", "-g", f"--redefine-sym={LEAF}={hostile}")
    for upload, field in ((renamed, "function"), (program, "file")):
        daemon.telesym("upload", upload.path)
        assert '\x1b[2J"\\\ufffd' in daemon.symbolize(program.id, [address])[0]["frames"][0][field]
        text = daemon.telesym("symbolize", program.id, hex(address)).stdout
        assert '\\x1b[2J"\\\ufffd' in text and "\x1b" not in text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_lists_as_people_save_them(stocked, app, leaf, tmp_path, encoding):
    text = f"# Größe\r\n\r\n{leaf:#x}, {leaf + 1:#X}\r{leaf + 2:016x}  # hot\n\t{leaf:#x}"
    (tmp_path / "list").write_bytes(text.encode(encoding))
    with (tmp_path / "list").open() as file:
        done = stocked.telesym("symbolize", app.id, "--json", stdin=file)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [int(answer["address"], 16) - leaf for answer in answers] == [0, 1, 2, 0]
    assert all(frames(answer) == AT_LEAF for answer in answers)


@pytest.mark.parametrize("title", ["Addresses", "add", "2024", "20240131", "12:00:01 0x1"])
def test_a_title_is_refused_by_its_line(stocked, app, leaf, tmp_path, title):
    (tmp_path / "list").write_text(f"\n{title}\n{leaf:#x}\n")
    with (tmp_path / "list").open() as file:
        done = stocked.telesym("symbolize", app.id, stdin=file, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f'telesym: line 2: "{title.split()[0]}"')


def test_an_empty_list_is_served(daemon):
    done = daemon.telesym("symbolize", "abcd", input="# nothing\n")
    assert (done.stdout, done.stderr) == ("", "telesym: standard input has no addresses\n")


def test_an_endless_line_is_refused(daemon):
    with open("/dev/zero") as zeros:
        done = daemon.telesym("symbolize", "abcd", stdin=zeros, check=False)
    assert done.returncode == 1
    assert "line 1: it is longer than" in done.stderr


def test_a_pipe_is_answered_line_by_line(daemon, app, leaf):
    with pipe.start(daemon, TELESYM, "symbolize", app.id, "--json") as client:
        assert pipe.ask(client, leaf)["status"] == "NOT_FOUND"
        daemon.telesym("upload", app.path)
        assert frames(pipe.ask(client, leaf)) == AT_LEAF
        assert frames(pipe.ask(client, leaf)) == AT_LEAF
    assert client.returncode == 0


def test_memory_does_not_grow_with_the_input(stocked, app, leaf, tmp_path):
    def peak_kib(count):
        (tmp_path / "list").write_text(f"{leaf:#x}\n" * count)
        with pipe.start(stocked, TELESYM, "symbolize", app.id) as client:
            # This process keeps the pipe open, so the client is still there to be measured.
            with subprocess.Popen(["cat", tmp_path / "list"], stdout=client.stdin):
                for _ in range(count):
                    assert "demo::Leaf" in client.stdout.readline()
            status = Path(f"/proc/{client.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1])

    assert peak_kib(2_000_000) < peak_kib(50_000) + 8192
