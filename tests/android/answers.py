"""Compares telesym's answers for DEX code with dexdump's."""

from collections.abc import Collection, Sequence
from pathlib import Path

from tests.android.dex import Method
from tests.support.daemon import Daemon


def expect_methods(
    daemon: Daemon,
    module: str,
    methods: Sequence[Method],
    start: int = 0,
    folded: Collection[str] = (),
) -> None:
    """Checks every instruction of a DEX file that lies at `start` of `module`."""
    places = [(method, pc) for method in methods for pc in method.pcs]
    offsets = [start + method.offset(pc) for method, pc in places]
    assert offsets
    answers = daemon.symbolize(module, offsets, kind="file-offset")
    for (method, pc), answer in zip(places, answers, strict=True):
        frame = {
            "function": method.name,
            "linkage_name": method.descriptor,
            "file": method.file,
            "line": method.line(pc),
            "column": 0,
        }
        expected = [frame | ({"folded": True} if method.descriptor in folded else {})]
        assert answer["frames"] == expected, (answer, expected)
        assert (answer["function_offset"], answer["function_size"]) == (2 * pc, method.size)


def refusal(daemon: Daemon, path: Path, *flags: str | Path) -> str:
    done = daemon.telesym("upload", *flags, path, check=False)
    assert done.returncode != 0
    return done.stderr
