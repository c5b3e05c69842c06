"""The demo shows an inlined stack, and leaves nothing behind."""

import os
from pathlib import Path

from tests.support.daemon import PROGRAMS, run

DEMO = Path(__file__).parents[2] / "demo"


def line_with(text):
    lines = (DEMO / "calc.cc").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_the_demo(tmp_path):
    scratch = tmp_path / "with a blank"
    scratch.mkdir()
    # It returns only when every process that inherited its output has ended.
    done = run(DEMO / "run.sh", PROGRAMS, env={**os.environ, "TMPDIR": str(scratch)})
    stack = done.stdout.split("telesym-agent resolve")[1].splitlines()[2:]
    assert "calc::Fault() at " in stack[0]
    assert f"calc::Divide(long, long) at ./calc.cc:{line_with('divisor == 0')}:" in stack[1]
    assert stack[1].endswith(" (inlined)")
    assert f"main at ./calc.cc:{line_with('argv[i]')}:" in stack[-1]
    assert list(scratch.iterdir()) == []


def test_missing_programs_are_named(tmp_path):
    done = run(DEMO / "run.sh", tmp_path, check=False)
    assert done.returncode == 1
    assert "bazel build //server:telesymd" in done.stderr
