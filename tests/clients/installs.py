"""Installs the clients as a user would, with the commands of their manual, and with no network.

`./dev test` downloads the dependencies beforehand, and says where they are.
"""

import os
import re
import shutil
from pathlib import Path

from tests.support.daemon import run

MANUAL = Path("docs/go-and-python.md")
WHEELS = os.environ.get("TELESYM_WHEELS", "")
GO_CACHE = os.environ.get("TELESYM_GO_CACHE", "")


def block(language: str, containing: str = "") -> str:
    """The manual's one block of code in that language with that text."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", MANUAL.read_text(), re.M | re.S)
    (found,) = (text for text in blocks if containing in text)
    return str(found)


def copy_checkout(path: Path, *folders: str) -> Path:
    for folder in ("client/go", "client/python", *folders):
        shutil.copytree(folder, path / folder)
    return path


class User:
    """Someone with a home folder, a copy of the checkout, and a git host that serves it."""

    def __init__(self, home: Path) -> None:
        self.project = home / "project"
        self.project.mkdir()
        checkout = copy_checkout(home / "telesym")
        (home / ".gitconfig").write_text(
            f'[url "file://{checkout}"]\n'
            "insteadOf = https://git.example/telesym.git\n"
            "insteadOf = https://git.example/telesym\n"
            '[protocol]\nallow = never\n[protocol "file"]\nallow = always\n'
            "[user]\nname = test\nemail = test@example.invalid\n"
        )
        self.env = {
            "HOME": str(home),
            "PATH": "/usr/bin:/bin",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": WHEELS,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "GOCACHE": f"{GO_CACHE}/build",
            "GOPROXY": f"file://{GO_CACHE}/modules/cache/download",
            "GOSUMDB": "off",
            "GOFLAGS": "-trimpath -modcacherw",
            "GOTOOLCHAIN": "local",
            "CGO_ENABLED": "0",
        }
        self.shell("cd ../telesym; git init -b main; git add .; git commit -m Start")

    def shell(self, script: str) -> str:
        return run("bash", "-ec", script, cwd=self.project, env=self.env).stdout

    def install_python(self, source: str) -> Path:
        """Returns the Python of a new environment. `source` picks the manual's command."""
        self.shell("python3 -m venv venv")
        self.shell("source venv/bin/activate\n" + block("sh", source))
        return self.project / "venv/bin/python"

    def build_go(self, source: str, program: str) -> Path:
        """Returns the program, built in a new module. `source` picks the manual's commands."""
        self.env["PATH"] = f"{os.environ['GOROOT_1_26']}/bin:{self.env['PATH']}"
        (self.project / "main.go").write_text(program)
        self.shell(f"go mod init example.invalid/user\n{block('sh', source)}go build -o program")
        return self.project / "program"
