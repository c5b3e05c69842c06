"""`telesym-agent resolve` on live processes."""

import hashlib
import json
import os
import shutil

from tests.cli import pipe
from tests.cli.subject import AFTER_CALL, AT_CALL, AT_LEAF, LEAF, Program, frames
from tests.support.daemon import TELESYM_AGENT, run


def agent(daemon, process, *arguments, **options):
    command = [TELESYM_AGENT, "resolve", "--pid", str(process.pid), *arguments]
    return run(*command, env=daemon.environment, **options)


def resolve(daemon, process, addresses, *flags):
    done = agent(daemon, process, "--json", *flags, *map(hex, addresses))
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_stripped_program_is_resolved_from_its_debug_file(daemon, pie, tmp_path):
    daemon.telesym("upload", pie.objcopy(tmp_path / "debug", "--only-keep-debug").path)
    stripped = pie.objcopy(tmp_path / "stripped", "--strip-all")
    offset = pie.file_offset(pie.symbol(LEAF)[0])
    with stripped.running() as process:
        [answer] = resolve(daemon, process, [process.leaf])
        heading, line = agent(daemon, process, hex(process.leaf)).stdout.splitlines()
    assert frames(answer) == AT_LEAF
    expected = {
        "address": hex(process.leaf),
        "module_id": pie.id,
        "path": str(stripped.path),
        "file_offset": hex(offset),
        "layout_source": "REQUEST",
    }
    assert expected.items() <= answer.items()
    assert heading == f"{stripped.path}  {pie.id}"
    assert line.startswith(f"  {process.leaf:#x}  +{offset:#x}  demo::Leaf(int) at ")


def test_the_kinds_of_address(stocked, app):
    with app.running() as process:
        for flags, expected in [
            ([], [AFTER_CALL, AFTER_CALL]),
            (["--return-addresses"], [AT_CALL, AT_CALL]),
            (["--stack"], [AFTER_CALL, AT_CALL]),
        ]:
            answers = resolve(stocked, process, [process.return_address] * 2, *flags)
            assert [frames(answer) for answer in answers] == expected


def test_a_stack_in_a_pipe_has_one_top(stocked, app):
    with app.running() as process:
        command = [TELESYM_AGENT, "resolve", "--pid", str(process.pid), "--stack", "--json"]
        with pipe.start(stocked, *command) as client:
            assert frames(pipe.ask(client, process.return_address)) == AFTER_CALL
            assert frames(pipe.ask(client, process.return_address)) == AT_CALL


def test_an_address_with_no_answer_has_a_reason(stocked, app, pie):
    with app.running() as process:
        answers = resolve(stocked, process, [0, process.leaf, process.heap])
    assert [answer["status"] for answer in answers] == ["UNMAPPED", "OK", "ANONYMOUS"]
    assert answers[0].keys() == {"address", "status", "frames", "message"}
    with pie.running() as process:
        [answer] = resolve(stocked, process, [process.leaf])
    assert (answer["status"], answer["module_id"]) == ("NOT_FOUND", pie.id)


def test_the_segments_of_a_patched_binary_win(stocked, app, leaf, tmp_path):
    patched = Program(shutil.copy(app.path, tmp_path / "patched"))
    run("patchelf", "--set-rpath", "/" + "x" * 9000, patched.path)
    moved = patched.file_offset(app.symbol(LEAF)[0])
    assert (patched.id, moved != leaf) == (app.id, True)
    with patched.running() as process:
        [answer] = resolve(stocked, process, [process.leaf])
    assert (answer["file_offset"], frames(answer)) == (hex(moved), AT_LEAF)


def test_a_binary_deleted_and_replaced_while_running(stocked, app, pie, tmp_path):
    copy = Program(shutil.copy(app.path, tmp_path / "copy"))
    with copy.running() as process:
        copy.path.unlink()
        assert frames(resolve(stocked, process, [process.leaf])[0]) == AT_LEAF
        shutil.copy(pie.path, copy.path)
        [answer] = resolve(stocked, process, [process.leaf])
    assert (answer["module_id"], frames(answer)) == (app.id, AT_LEAF)


def test_a_binary_with_no_build_id(daemon, tmp_path):
    program = Program.build(tmp_path / "app", "-Wl,--build-id=none")
    daemon.telesym("upload", program.path)
    data = program.path.read_bytes()
    digest = hashlib.sha256(data[:4096] + data[-4096:] + len(data).to_bytes(8, "big")).hexdigest()
    with program.running() as process:
        [answer] = resolve(daemon, process, [process.leaf])
    assert (answer["module_id"], frames(answer)) == (f"htl:{digest[:32]}", AT_LEAF)


def test_a_hostile_path(daemon, app, tmp_path):
    copy = Program(shutil.copy(app.path, tmp_path / os.fsdecode(b'\x1b[2J"\xff')))
    with copy.running() as process:
        [answer] = resolve(daemon, process, [process.leaf])
        done = agent(daemon, process, hex(process.leaf))
    assert answer["path"] == f'{tmp_path}/\x1b[2J"\ufffd'
    assert "\x1b" not in done.stdout + done.stderr


def test_a_process_that_has_exited_is_a_failure(daemon, app):
    with app.running() as process:
        pass
    done = agent(daemon, process, hex(process.leaf), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"telesym-agent: process {process.pid}: ")
