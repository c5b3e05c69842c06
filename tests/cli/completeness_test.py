"""What `telesym upload` says that builds have and lack, and `--require`."""

import shutil

import pytest

from tests.cli.subject import Program
from tests.cli.table import table
from tests.support.daemon import run


@pytest.fixture(scope="module")
def shared(app, pie, tmp_path_factory):
    """A folder with `app` and `pie` after dwz, and their `common` file."""
    folder = tmp_path_factory.mktemp("dwz")
    for program in (app, pie):
        shutil.copy(program.path, folder)
    run("dwz", "-m", "common", "app", "pie", cwd=folder)
    return folder


def test_require_is_judged_at_the_end(daemon, app, pie, tmp_path):
    plain = app.objcopy(tmp_path / "plain", "--strip-debug").path
    daemon.telesym("upload", "--require", "names", plain)
    for what, lack in [("lines", "lines"), ("inlined", "inlined frames")]:
        done = daemon.telesym("upload", "--require", what, plain, pie.path, check=False)
        assert done.returncode == 1
        assert f"{app.id} (plain) has no {lack}\n" in done.stderr
        assert pie.id not in done.stderr
    daemon.telesym("upload", "--require", "inlined", plain, app.path)


def test_a_missing_dwz_file_is_named(daemon, app, shared):
    daemon.telesym("upload", "--require", "names", shared / "app")
    done = daemon.telesym("upload", "--require", "lines", shared / "app", check=False)
    assert (done.returncode, table(done)[0][5:]) == (1, ["a dwz file", "app"])
    assert f"{app.id} (app) lacks a dwz file" in done.stderr
    assert (
        f"a dwz file (ID {Program(shared / 'common').id})" in daemon.telesym("show", app.id).stdout
    )


@pytest.mark.parametrize("order", ["app common pie", "app pie common", "common app pie"])
def test_the_table_is_true_in_any_order(daemon, app, pie, shared, order):
    done = daemon.telesym("upload", "--require", "inlined", *order.split(), cwd=shared)
    assert [(row[0], *row[2:]) for row in table(done)] == [
        (app.id, "yes", "yes", "yes", "app"),
        (pie.id, "yes", "yes", "yes", "pie"),
    ]
    assert done.stdout.endswith("\n1 supplement (dwz, .dwo or .dwp) stored\n")
    assert "warning" not in done.stderr


def test_missing_dwo_files_are_counted(daemon, tmp_path):
    split = Program.build(tmp_path / "split", "-gsplit-dwarf").path
    assert table(daemon.telesym("upload", split))[0][5] == "1 .dwo file or a .dwp"
    done = daemon.telesym("upload", "--require", "inlined", split, *tmp_path.glob("*.dwo"))
    assert table(done)[0][2:] == ["yes", "yes", "yes", "split"]


def test_many_long_names_leave_the_table_narrow(daemon, app, tmp_path):
    paths = [tmp_path / f"{'x' * 200}{n}" for n in range(5)]
    for n, path in enumerate(paths):
        path.write_bytes(app.path.read_bytes() + bytes(n))
    for done in (daemon.telesym("upload", *paths), daemon.telesym("list")):
        files = table(done)[0][-1]
        assert files.endswith("x2 and 2 more") and len(files) < 170


def test_a_stripped_programs_imports_do_not_pass_for_names(daemon, app, tmp_path):
    stripped = app.objcopy(tmp_path / "stripped", "--strip-all")
    done = daemon.telesym("upload", "--require", "names", stripped.path, check=False)
    assert done.returncode == 1 and "no names but its exports" in done.stderr
    assert table(done)[0][2:5] == ["exports", "no", "no"]
