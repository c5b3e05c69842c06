"""The Debian packages, built and then unpacked outside the checkout."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.support import daemon
from tests.support.daemon import PROGRAMS, Daemon, run

NAMES = ["telesym", "telesym-agent", "telesymd"]
SOURCE = """\
#include <stdio.h>
#include <telesym_agent.h>
int answer(void) { return 42; }
int main(void) { printf("%p\\n", (void*)answer); }
"""


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run(sys.executable, "-B", "-m", "deploy.debian.build", PROGRAMS, folder)
    return {path.name.split("_")[0]: path for path in folder.iterdir()}


@pytest.fixture(scope="module")
def root(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    for package in packages.values():
        run("dpkg-deb", "--extract", package, folder)
    return folder


def test_main_job(root, tmp_path, monkeypatch):
    monkeypatch.setattr(daemon, "TELESYMD", root / "usr/bin/telesymd")
    monkeypatch.setattr(daemon, "TELESYM", root / "usr/bin/telesym")
    monkeypatch.chdir(tmp_path)
    Path("app.c").write_text(SOURCE)
    library = ["-Wl,--whole-archive", "-ltelesym_agent", "-Wl,--no-whole-archive"]
    where = [f"-I{root}/usr/include", f"-L{root}/usr/lib"]
    run("gcc", "-g", "-no-pie", "-Wl,--build-id=0xc0ffee00c0ffee00", *where, "app.c", *library)
    address = run("./a.out").stdout.strip()
    with Daemon(tmp_path / "store", "--config", root / "etc/telesym/telesymd.toml") as server:
        server.telesym("upload", "a.out")
        done = server.telesym("symbolize", "c0ffee00c0ffee00", "--input=virtual-address", address)
    assert re.search(r"answer.*app\.c:3", done.stdout, re.S)


def test_control_files(packages):
    def info(name, *member):
        return run("dpkg-deb", "--info", packages[name], *member).stdout

    assert info("telesym-server", "conffiles") == "/etc/telesym/telesymd.toml\n"
    assert info("telesym-agent", "conffiles") == "/etc/telesym/agent.env\n"
    assert "helper enable" in info("telesym-server", "postinst")
    assert "helper enable" not in info("telesym-agent", "postinst")
    for name, package in packages.items():
        assert re.search(r"Depends: .*libc6 \(>= .*libgrpc", info(name, "control"))
        # dpkg removes only what a package lists.
        assert "./var/" not in run("dpkg-deb", "--contents", package).stdout


def test_programs_are_stripped(root):
    for name in NAMES:
        sections = run("readelf", "-SW", root / "usr/bin" / name).stdout
        assert ".text" in sections and ".symtab" not in sections


def test_units_start_packaged_programs(root):
    units = [path.read_text() for path in root.glob("lib/systemd/system/*")]
    programs = sorted(re.search(r"^ExecStart=(\S+)", unit, re.M)[1] for unit in units)
    assert programs == ["/usr/bin/telesym-agent", "/usr/bin/telesymd"]


@pytest.mark.parametrize("name", NAMES)
def test_man_pages_have_all_of_the_help(root, name):
    def help_of(*words):
        return run(root / "usr/bin" / name, *words, "--help").stdout

    commands = re.findall(r"^  ([a-z][\w-]*)  ", help_of(), re.M)
    assert commands
    for words in [[], *([command] for command in commands)]:
        settings = {"PATH": os.defpath, "MANWIDTH": "200", "LC_ALL": "C.UTF-8"}
        title = "-".join([name, *words])
        page = run("man", "--warnings", "-M", root / "usr/share/man", title, env=settings)
        assert page.stderr == ""
        wanted = re.findall(r"--[a-z][\w-]*|TELESYMD?_\w+| [a-z]{3,}\b", help_of(*words))
        assert [word for word in wanted if word.strip() not in page.stdout] == []


def bash(root, line):
    script = """
        source "$1/usr/share/bash-completion/completions/$2"
        COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2))
        read -r _ _ _ _ function _ < <(complete -p "$2")
        "$function" "$2" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    return run("bash", "-c", script, "bash", root, *line.split()).stdout.split()


def fish(root, line):
    script = "source $argv[1]; complete -C $argv[2]"
    file = root / f"usr/share/fish/vendor_completions.d/{line.split()[0]}.fish"
    done = run("fish", "-c", script, file, line, env={"PATH": os.defpath, "HOME": str(root)})
    return [row.split("\t")[0] for row in done.stdout.splitlines()]


def zsh(root, line):
    # Zsh completes only at a terminal. The line becomes the arguments of a function that prints.
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -fi
        zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -uD; bindkey -e"
        zpty -w shell "${2%% *}() { print -r \"<\${@[-1]%=}>\"; exit }"
        zpty -w shell "$2"$'\t'
        zpty -r shell
    """
    done = run(
        "zsh", "-fc", script, "zsh", root / "usr/share/zsh/vendor-completions", line, timeout=120
    )
    return re.findall(r"<([\w-]+)>", done.stdout)


@pytest.mark.parametrize("shell", [bash, fish, zsh])
@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("telesym sym", "symbolize"),
        ("telesym upload --repl", "--replace"),
        ("telesym-agent record --freq", "--frequency"),
        ("telesymd --log-level warn", "warning"),
        ("telesymd token --sco", "--scopes"),
    ],
)
def test_completion(root, shell, line, word):
    assert shell(root, line) == [word]
