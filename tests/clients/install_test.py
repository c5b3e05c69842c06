"""The manual's commands and examples, and the check that the stubs are fresh."""

import os
from pathlib import Path

import pytest

from tests.cli.subject import AT_LEAF
from tests.clients.installs import block, copy_checkout
from tests.support.daemon import run

PLUGINS = os.environ.get("TELESYM_PLUGINS")
GENERATE = Path("tools/stubs/generate.sh").absolute()
needs_plugins = pytest.mark.skipif(not PLUGINS, reason="./dev test has not installed the plugins")


@pytest.fixture
def check_example(stocked, app, leaf):
    def check(*command):
        env = {"TELESYM_SERVER": stocked.address}
        ((function, file, line),) = AT_LEAF
        assert run(*command, app.id, hex(leaf), env=env).stdout == f"{function} {file}:{line}\n"
        unknown = run(*command, "ab" * 20, "0x1", env=env, check=False)
        assert unknown.returncode == 1
        assert "ab" * 20 in unknown.stderr

    return check


@pytest.mark.parametrize("source", ["=../telesym", "GOPRIVATE"], ids=["path", "git"])
def test_go_example(new_user, check_example, source):
    check_example(new_user("go").build_go(source, block("go", "func main")))


@pytest.mark.parametrize("source", ["pip install ../", "git+https"], ids=["path", "git"])
def test_python_example(new_user, check_example, source):
    user = new_user("python")
    python = user.install_python(source)
    check_example(python, "-Ic", block("python", "sys.argv"))

    (package,) = user.project.glob("venv/lib/*/site-packages/telesym")
    assert (package / "py.typed").exists()
    for proto in Path("proto/telesym/v1").glob("*.proto"):
        assert (package / f"v1/{proto.stem}_pb2.pyi").exists()
    for stub in package.glob("v1/*.py"):
        run(python, "-IWerror", "-c", f"import telesym.v1.{stub.stem}")


def generate(checkout, mode):
    return run(GENERATE, mode, PLUGINS, cwd=checkout, check=False)


@needs_plugins
def test_the_stubs_are_fresh(tmp_path):
    done = generate(copy_checkout(tmp_path, "proto"), "check")
    assert done.returncode == 0, done.stderr


def add_field(root):
    path = root / "proto/telesym/v1/module.proto"
    path.write_text(path.read_text().replace("message Module {", "message Module { bool x = 99;"))


def add_file(root):
    text = 'syntax = "proto3"; package telesym.v1; message Novel {}\nservice NovelService {}'
    (root / "proto/telesym/v1/novel.proto").write_text(text)


def remove_file(root):
    add_file(root)
    assert generate(root, "write").returncode == 0
    (root / "proto/telesym/v1/novel.proto").unlink()


@needs_plugins
@pytest.mark.parametrize("change", [add_field, add_file, remove_file])
def test_a_change_to_the_api_fails_the_check_until_the_stubs_are_generated(tmp_path, change):
    change(copy_checkout(tmp_path, "proto"))
    stale = generate(tmp_path, "check")
    assert stale.returncode == 1
    assert "client/go/telesymv1 is stale; run ./dev stubs" in stale.stderr
    assert "client/python/src/telesym/v1 is stale" in stale.stderr
    assert generate(tmp_path, "write").returncode == 0
    assert generate(tmp_path, "check").returncode == 0
