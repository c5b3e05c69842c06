"""The comparison with llvm-symbolizer, on the installed C library."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.bench.corpus import debug_file
from tests.oracle.compare import Oracle, ask_telesym, unexplained
from tests.oracle.llvm import Frame
from tests.oracle.rules import Verdict
from tests.support.daemon import Daemon, run

LIBC = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
DEBUG = debug_file(Path("/"), LIBC)


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    return Oracle(DEBUG, tmp_path_factory.mktemp("oracle"))


@pytest.fixture(scope="module")
def outcomes(oracle, tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon") / "store") as daemon:
        return oracle.judge(ask_telesym(daemon, LIBC, DEBUG, oracle.sample(20_000)))


def test_no_difference_is_unexplained(outcomes):
    assert [str(outcome) for outcome in unexplained(outcomes)] == []


def test_most_answers_are_equal_and_many_are_inlined(outcomes):
    equal = [outcome for outcome in outcomes if outcome.verdict is Verdict.EQUAL]
    assert len(equal) > 0.9 * len(outcomes)
    assert sum(len(outcome.oracle) > 1 for outcome in equal) > 0.1 * len(outcomes)


def with_frame(answer, **fields):
    return replace(answer, chain=(answer.chain[0]._replace(**fields), *answer.chain[1:]))


FAULTS = {
    "name": lambda a: with_frame(a, name="abort_"),
    "another function's name": lambda a: with_frame(a, name="gnu_get_libc_release"),
    "file": lambda a: with_frame(a, file=a.chain[0].file + "c"),
    "line": lambda a: with_frame(a, line=a.chain[0].line + 1),
    "column": lambda a: with_frame(a, column=a.chain[0].column + 1),
    "lost frame": lambda a: replace(a, chain=a.chain[1:]),
    "extra frame": lambda a: replace(a, chain=a.chain[:1] + a.chain),
    "nearest mark": lambda a: replace(a, nearest=not a.nearest),
    "function's range": lambda a: replace(a, function=range(a.address + 1, a.address + 2)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_answer_is_noticed_whatever_explained_the_right_one(oracle, outcomes, fault):
    right = {(o.verdict, len(o.oracle)): o.ours for o in outcomes if o.ours.chain}
    assert {Verdict.EQUAL, Verdict.SYMBOL} <= {verdict for verdict, _ in right}
    wrong = [FAULTS[fault](answer) for answer in right.values()]
    assert {outcome.verdict for outcome in oracle.judge(wrong)} == {Verdict.UNEXPLAINED}


def test_a_frame_in_padding_is_noticed(oracle, outcomes):
    right = next(o.ours for o in outcomes if o.verdict is Verdict.PADDING)
    function = range(right.address, right.address + 1)
    wrong = replace(right, chain=(Frame("malloc", "", 0, 0),), function=function)
    assert unexplained(oracle.judge([wrong]))


def test_folded_marks_on_functions_with_one_name_are_noticed(oracle, outcomes):
    marked = [replace(o.ours, folded=True) for o in outcomes[:100] if o.ours.chain]
    assert unexplained(oracle.judge(marked))
