"""Breakpad symbol files: those of real programs, and small ones whose answers can be read off."""

import secrets

import pytest

from tests.breakpad.dump import dump, functions, load_address, module_id
from tests.elf.programs import GCC, INNER, name_only, places
from tests.oracle import llvm

BODY = """\
FILE 1 /src/main.cc
FILE 12 /src/my util.h
INLINE_ORIGIN 0 util::twice(int, char)
INLINE_ORIGIN 1 util::once()
FUNC 1000 40 0 demo::run(int, char const*)
INLINE 0 11 1 0 1010 20
INLINE 1 21 12 1 1018 8
1000 10 10 1
1010 8 20 12
1018 8 30 12
1020 10 22 12
1030 8 12 1
FUNC m 1040 10 0 twin()
1040 10 40 1
PUBLIC 1060 0 written_in_assembly
FUNC 1080 10 0 last()
1080 10 50 12
PUBLIC m 10a0 0 _fini
STACK CFI INIT 1000 40 .cfa: $rsp 8 + .ra: .cfa -8 + ^
"""
MAIN, UTIL = "/src/main.cc", "/src/my util.h"
RUN, TWICE = "demo::run(int, char const*)", "util::twice(int, char)"
ANSWERS = {
    0x0FFF: [],
    0x1000: [(RUN, MAIN, 10)],
    0x1010: [(TWICE, UTIL, 20), (RUN, MAIN, 11)],
    0x1018: [("util::once()", UTIL, 30), (TWICE, UTIL, 21), (RUN, MAIN, 11)],
    0x102F: [(TWICE, UTIL, 22), (RUN, MAIN, 11)],
    0x1030: [(RUN, MAIN, 12)],
    0x1038: name_only(RUN),
    0x1040: [("twin()", MAIN, 40)],
    0x1050: [],
    0x107F: name_only("written_in_assembly"),
    0x1080: [("last()", UTIL, 50)],
    0x1090: [],
    0x10A0: name_only("_fini"),
    0x10A1: [],
}


class Sample:
    """A symbol file with an ID of its own."""

    def __init__(self, shop, body=BODY):
        self.daemon = shop.daemon
        self.id = secrets.token_hex(20)
        self.path = shop.folder / f"{self.id}.sym"
        self.text = (
            f"MODULE Linux x86_64 {module_id(self.id)} demo\nINFO CODE_ID {self.id.upper()}\n{body}"
        )

    def upload(self, *flags, encoding="utf-8", check=True):
        """Returns what the command printed to standard error."""
        self.path.write_bytes(self.text.encode(encoding))
        done = self.daemon.telesym("upload", *flags, self.path, check=check)
        assert (done.returncode == 0) == check
        return done.stderr

    def answers(self, module=None):
        found = self.daemon.symbolize(module or self.id, ANSWERS)
        return dict(zip(ANSWERS, map(places, found), strict=True))


def upload_dump(shop, program, **options):
    file = program.path.with_suffix(".sym")
    file.write_text(dump(program, **options))
    shop.upload(file)


@pytest.mark.parametrize("older_form", [False, True])
def test_a_dump_gives_the_frames_of_the_dwarf(shop, older_form):
    program = shop.build(GCC, "chain.c")
    upload_dump(shop, program, older_form=older_form)
    addresses = [a for f in functions(program) for a in range(f.start, f.start + f.size)]
    ours = [places(answer) for answer in shop.daemon.symbolize(program.id, addresses)]
    theirs = llvm.symbolize(program.path, addresses)
    assert ours == [[f[:3] if f.line else (f.name, "", 0) for f in chain] for chain in theirs]
    assert INNER in ours


@pytest.mark.parametrize("binary_first", [False, True])
def test_the_binary_gives_the_load_address_and_the_layout(shop, binary_first):
    program = shop.build(f"{GCC} -no-pie", "chain.c")
    assert load_address(program) != 0
    stripped = program.copy("stripped", "--strip-all")
    if binary_first:
        shop.upload(stripped)
    upload_dump(shop, program)
    if not binary_first:
        offset = program.offset(program.call("probe_inner").address)
        assert shop.at_offset(program, offset)["status"] == "LAYOUT_UNKNOWN"
        shop.upload(stripped)
    assert shop.caller_of(program, "probe_inner") == INNER


def test_records_give_frames_and_marks(shop):
    sample = Sample(shop)
    assert "warning" not in sample.upload()
    assert sample.answers() == ANSWERS
    marks = [
        (frame.get("nearest", False), frame.get("folded", False))
        for answer in shop.daemon.symbolize(sample.id, [0x1000, 0x1040, 0x1060, 0x10A0])
        for frame in answer["frames"]
    ]
    assert marks == [(False, False), (False, True), (True, False), (True, True)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_under_a_title_is_the_same(shop, encoding):
    sample = Sample(shop)
    sample.text = f"$ dump_syms demo\n\n{sample.text}\n".replace("\n", " \r\n")
    assert "warning" not in sample.upload(encoding=encoding)
    assert sample.answers() == ANSWERS


def test_a_section_s_mark_ends_a_symbol_and_names_nothing(shop):
    marks = "".join(f"PUBLIC {a} 0 <.plt ELF section in demo>\n" for a in ("1070", "401070"))
    sample = Sample(shop, BODY + marks)
    sample.upload()
    assert sample.answers() == ANSWERS | {0x107F: []}


def test_without_a_code_id_the_module_id_is_an_alias(shop):
    sample = Sample(shop)
    sample.text = sample.text.replace("INFO CODE_ID", "INFO GENERATOR")
    sample.upload()
    assert sample.answers(module_id(sample.id)) == ANSWERS
    assert "carries the ID" in sample.upload("--id", secrets.token_hex(20), check=False)
    sample.upload("--id", sample.id)
    assert sample.answers() == ANSWERS


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Linux", "windows", "is for windows"),
        ("Linux", "mac", "is for mac"),
        ("CODE_ID ", "CODE_ID 00", "does not agree"),
        ("CODE_ID ", "CODE_ID x", "line 2: CODE_ID is not a build ID"),
    ],
)
def test_a_bad_header_is_refused_with_the_cause(shop, old, new, cause):
    sample = Sample(shop)
    sample.text = sample.text.replace(old, new)
    assert cause in sample.upload(check=False)


def test_a_dump_for_another_architecture_conflicts_with_the_binary(shop):
    program = shop.serve(GCC, "chain.c")
    file = shop.folder / "other.sym"
    file.write_text(dump(program).replace("x86_64", "arm64", 1))
    assert "arm64" in shop.daemon.telesym("upload", file, check=False).stderr


def test_other_text_that_says_module_is_skipped(shop):
    sample = Sample(shop)
    sample.upload()
    (shop.folder / "solver.f90").write_text("MODULE solver ! a b c\nEND MODULE solver\n")
    assert "solver" not in shop.daemon.telesym("upload", shop.folder).stderr


def says_no_more_than(ours, truth):
    """Whether the frames are the true ones, or the outer ones with no line for the innermost."""
    outer = truth[len(truth) - len(ours) :]
    return ours in (truth, []) or (outer != [] and ours == name_only(outer[0][0]) + outer[1:])


@pytest.mark.parametrize(
    ("old", "new", "line", "lost"),
    [
        ("FUNC m 1040 10", "FUNC m 1040 1g", 15, [0x1040]),
        ("FUNC m 1040", "FUNK m 1040", 15, [0x1040]),
        ("FUNC m 1040 10 0 twin()\n", "", 15, [0x1040]),
        ("FUNC 1080 10", "FUNC ? 10", 18, [0x1080]),
        ("1010 8 20 12", "1010 8 20", 11, [0x1010]),
        ("1010 8 20 12", "1010 8 20 7", 11, [0x1010]),
        ("1010 8 20 12", "1010 9 20 12", 7, [0x1018]),
        ("INLINE 0 11 1 0 1010 20\n", "", 7, [0x1018]),
        ("INLINE 0 11 1 0 1010 20", "INLINE 0 11 1 0 1010", 8, [0x1010, 0x1018]),
        ("INLINE 1 21 12 1 ", "INLINE 1 21 12 9 ", 9, [0x1018]),
        ("INLINE 1 21", "INLINE 600 21", 9, [0x1018]),
        ("INLINE 1 21", "INLIME 1 21", 9, [0x1018]),
        ("FILE 12 ", "FILE 1 ", 4, [0x1000]),
        ("FUNC 1080", "MODULE Linux x86 0 other\nFUNC 1080", 18, [0x1080]),
    ],
)
def test_a_malformed_line_is_a_warning_and_gives_no_wrong_frame(shop, old, new, line, lost):
    sample = Sample(shop, BODY.replace(old, new))
    assert f"line {line}: " in sample.upload()
    ours = sample.answers()
    if old == "INLINE 0 11 1 0 1010 20\n":
        # Where no deeper call gives it away, nothing shows that a whole record is missing.
        del ours[0x1010], ours[0x102F]
    assert all(says_no_more_than(ours[address], ANSWERS[address]) for address in ours)
    assert all(ours[address] != ANSWERS[address] for address in lost)
