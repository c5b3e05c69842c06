"""`telesym report`, as text, JSON and folded stacks."""

import json
import os
import random
import re
import socket

import pytest

from tests.elf.programs import GCC
from tests.profile.profiles import BASE, Builder, pprof, pprof_top
from tests.support.daemon import TELESYM, run


@pytest.fixture
def report(tmp_path):
    """Runs the command on a builder's profile, with an address where no daemon listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"--server=127.0.0.1:{unused.getsockname()[1]}"
        yield lambda builder, *flags, check=True: run(
            TELESYM, "report", server, builder.save(tmp_path / "cpu.pb.gz"), *flags, check=check
        )


def costs(text):
    return {f["function"]: (f["self"], f["total"]) for f in json.loads(text)["functions"]}


def arcs(text, side):
    functions = json.loads(text)["functions"]
    return {
        (function["function"], functions[arc["id"]]["function"]): arc["weight"]
        for function in functions
        for arc in function[side]
    }


@pytest.fixture
def small():
    builder = Builder("samples/count", "cpu/nanoseconds")
    main = {"pid": 7, "tid": 7, "process": "app", "thread": "app"}
    builder.stack("main walk walk walk+visit", 5, 50_000_000, **main)
    builder.stack("main walk", 2, 20_000_000, **main)
    builder.stack("start walk+visit", 3, 30_000_000, **main | {"tid": 8, "thread": "worker"})
    return builder


def test_the_text(report, small):
    done = report(small, "--sample-type=samples")
    assert done.stderr == ""
    assert (
        done.stdout
        == """\
Total samples: 10

Flat profile

               SELF               TOTAL  FUNCTION
          8   80.0%           8   80.0%  visit
          2   20.0%          10  100.0%  walk
          0    0.0%           7   70.0%  main
          0    0.0%           3   30.0%  start

Call graph: callers (<-) and callees (->), with the weight of each arc

               SELF               TOTAL  FUNCTION
                              7   70.0%    <- main
                              5   50.0%    <- walk
                              3   30.0%    <- start
          2   20.0%          10  100.0%  walk
                              8   80.0%    -> visit (inlined)
                              5   50.0%    -> walk

                              8   80.0%    <- walk (inlined)
          8   80.0%           8   80.0%  visit

          0    0.0%           7   70.0%  main
                              7   70.0%    -> walk

          0    0.0%           3   30.0%  start
                              3   30.0%    -> walk

Call tree: app (pid 7), app (tid 7)

               SELF               TOTAL  FUNCTION
          0    0.0%           7   70.0%  (all)
          0    0.0%           7   70.0%    main
          2   20.0%           7   70.0%      walk
          0    0.0%           5   50.0%        walk
          0    0.0%           5   50.0%          walk
          5   50.0%           5   50.0%            visit (inlined)

Call tree: app (pid 7), worker (tid 8)

               SELF               TOTAL  FUNCTION
          0    0.0%           3   30.0%  (all)
          0    0.0%           3   30.0%    start
          0    0.0%           3   30.0%      walk
          3   30.0%           3   30.0%        visit (inlined)
"""
    )


def test_sections_and_small_entries_can_be_left_out(report, small):
    text = report(small, "--sections=flat", "--min-percent=50").stdout
    assert re.findall(r"% +(\w+)$", text, re.M) == ["visit", "walk", "main"]
    assert text.startswith("Total cpu: 100.00 ms\n") and "under 50% of the total" in text


def test_the_json_has_each_threads_tree(report, small):
    whole = json.loads(report(small, "--json", "--sample-type=samples").stdout)
    assert (whole["sample_type"], whole["unit"], whole["total"]) == ("samples", "count", 10)
    worker = whole["threads"][1]
    tree = [
        (whole["functions"][n["id"]]["function"], n["depth"], n["inlined"], n["self"], n["total"])
        for n in worker.pop("tree")
    ]
    assert worker == {"pid": 7, "tid": 8, "process": "app", "thread": "worker", "total": 3}
    assert tree == [("start", 0, False, 0, 3), ("walk", 1, False, 0, 3), ("visit", 2, True, 3, 3)]


def test_folded_stacks(report, small):
    assert report(small, "--folded", "--sample-type=samples").stdout.splitlines() == [
        "main;walk 2",
        "main;walk;walk;walk;visit 5",
        "start;walk;visit 3",
    ]
    lines = report(small, "--folded", "--by-thread").stdout.splitlines()
    assert lines[-1] == "app (pid 7), worker (tid 8);start;walk;visit 30000000"


@pytest.mark.parametrize("drop", ["", "f1|f2.*"])
def test_the_figures_agree_with_googles_pprof(report, tmp_path, drop):
    dice = random.Random(5)
    builder = Builder()
    builder.profile.drop_frames = builder.string(drop)
    builder.profile.keep_frames = builder.string("f21")
    for _ in range(400):
        names = "".join(f"{dice.choice('  +')}f{dice.randrange(30)}" for _ in range(12))
        builder.stack(f"main top{names}", dice.randrange(1, 100), tid=dice.randrange(4))
    text = report(builder, "--json").stdout
    assert costs(text) == pprof_top(tmp_path / "cpu.pb.gz")
    theirs = {}
    tree = pprof(tmp_path / "cpu.pb.gz", "-tree", "-nodefraction=0", "-edgefraction=0")
    for block in re.split(r"-+\+-+\n", tree)[2:-1]:
        name, below = re.findall(r"% +\| (\w+).*\n((?:.*\n)*)", block)[0]
        for weight, callee in re.findall(r"(\d+) +\S+% \|   (\w+)", below):
            theirs[name, callee] = int(weight)
    callees = arcs(text, "callees")
    # pprof draws no arc from a function to itself.
    assert {ends: weight for ends, weight in callees.items() if ends[0] != ends[1]} == theirs
    assert {(b, a): weight for (a, b), weight in arcs(text, "callers").items()} == callees


def test_the_sample_type_is_the_profiles_default_or_its_last(report, small):
    assert json.loads(report(small, "--json").stdout)["sample_type"] == "cpu"
    small.profile.default_sample_type = small.string("samples")
    assert json.loads(report(small, "--json").stdout)["sample_type"] == "samples"
    done = report(small, "--sample-type=wall", check=False)
    assert done.returncode == 1 and 'no sample type "wall"; it has samples, cpu' in done.stderr


def test_one_name_in_two_modules_is_two_functions(report):
    builder = Builder()
    for path in ("/a/liba.so", "/b/libb.so", "/other/root/liba.so"):
        builder.sample([builder.named("init", mapping=builder.mapping(path))])
    functions = json.loads(report(builder, "--json").stdout)["functions"]
    assert [(f["module"], f["self"]) for f in functions] == [("liba.so", 2), ("libb.so", 1)]


def test_names_stay_text(report):
    builder = Builder()
    builder.sample([builder.named(b'a;b\n\x1b[2J"\xff')], thread="t\r\n")
    assert report(builder, "--folded").stdout == 'a:b\\x0a\\x1b[2J"\ufffd 1\n'
    assert not re.search("[\x1b\r]", report(builder).stdout)
    as_json = report(builder, "--json").stdout
    assert as_json.isascii()
    assert costs(as_json) == {'a;b\n\x1b[2J"\ufffd': (1, 1)}


def test_a_very_deep_stack(report):
    builder = Builder()
    builder.stack("main" + " even odd" * 50_000)
    assert costs(report(builder, "--json").stdout)["even"] == (0, 1)
    assert report(builder).stdout.splitlines()[-1].split()[-3:] == ["(depth", "100001)", "odd"]


def test_no_samples_no_stack_and_a_difference(report, tmp_path):
    builder = Builder()
    assert report(builder).stdout == "Total samples: 0\n"
    builder.sample([], 2)
    builder.stack("main shrunk", -3)
    assert report(builder, "--folded").stdout == "[no stack] 2\nmain;shrunk -3\n"
    assert re.search(r"-3 +-60.0% +shrunk", report(builder).stdout)
    done = report(builder, "--flamegraph", tmp_path / "page", check=False)
    assert done.returncode == 1 and "negative" in done.stderr
    builder.stack("main", 2**63 - 1)
    assert "64 bits" in report(builder, check=False).stderr


@pytest.mark.parametrize(
    "flags", [["--json", "--folded"], ["--sections=flat,top"], ["--min-percent=nan"]]
)
def test_usage_errors(report, small, flags):
    done = report(small, *flags, check=False)
    assert done.returncode == 2 and flags[0].partition("=")[0] in done.stderr


def test_missing_frames_come_from_the_daemon(report, daemon, chain, tmp_path):
    builder = Builder()
    address = BASE + chain.offset(chain.call("probe_inner").address)
    builder.sample([builder.location(builder.mapping("/bin/chain", chain.id), address)])
    done = report(builder, check=False)
    assert done.returncode == 1 and "cpu.pb.gz is not symbolized" in done.stderr
    assert report(builder, "--folded", "--no-symbolize").stdout == "[chain] 1\n"
    done = daemon.telesym("report", "--folded", tmp_path / "cpu.pb.gz")
    assert (done.stdout, done.stderr) == ("outer;middle;inner 1\n", "")
    builder.stack("named")
    done = report(builder, "--folded")
    assert done.stdout == "[chain] 1\nnamed 1\n" and "stay unresolved" in done.stderr


def test_a_thunk_is_an_ordinary_frame(shop):
    (shop.folder / "a.cc").write_text(
        "struct A { virtual void a(); }; struct B { virtual void b(); };"
        "struct C : A, B { void b() override; };"
        "void A::a() {} void B::b() {} void C::b() {} int main() {}"
    )
    program = shop.serve("g++ -O0", shop.folder / "a.cc")
    builder = Builder()
    mapping = builder.mapping("a", program.id)
    offsets = [program.offset(program.symbols[s].start) for s in ("_ZThn8_N1C1bEv", "main")]
    builder.sample([builder.location(mapping, BASE + offset) for offset in offsets])
    done = shop.daemon.telesym("report", "--folded", builder.save(shop.folder / "in"))
    assert done.stdout == "main;non-virtual thunk to C::b() 1\n"


def test_perf_data_whole_and_cut_short(shop):
    (shop.folder / "a.c").write_text(
        "volatile int sink; void spin(void) { for (int i = 0; i < 1 << 27; ++i) sink = i; }"
        "int main(void) { spin(); }"
    )
    program = shop.serve(f"{GCC} -O0", shop.folder / "a.c")
    data, out = shop.folder / "perf.data", shop.folder / "out.pb.gz"
    options = ["-g", "--user-callchains", "-e", "cpu-clock:u", "-N", "--buildid-mmap", "-o", data]
    # Each CPU's records are written apart, so on two a cut could lose the program's mapping.
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    if run(*one_cpu, "perf", "record", *options, program.path, check=False).returncode != 0:
        pytest.skip("this machine does not let perf sample")
    shop.daemon.telesym("profile", data, "-o", out)
    ours = costs(shop.daemon.telesym("report", "--json", "--sample-type=samples", data).stdout)
    theirs = pprof_top(out, "-sample_index=samples")
    assert ours["spin"][0] > 10
    assert (ours["spin"], ours["main"]) == (theirs["spin"], theirs["main"])
    offset, size = (int.from_bytes(data.read_bytes()[at : at + 8], "little") for at in (40, 48))
    data.write_bytes(data.read_bytes()[: offset + size // 2])
    done = shop.daemon.telesym("report", "--json", "--sample-type=samples", data)
    assert f"{data}: " in done.stderr
    assert 0 < costs(done.stdout)["spin"][0] < ours["spin"][0]
