"""Builds the Debian packages from programs that are built already. `./dev deb` runs it."""

import argparse
import gzip
import hashlib
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path

from deploy.debian import completions, help_text, man_page

ROOT = Path(__file__).parents[2]
# The format demands one, and the project has none.
MAINTAINER = "telesym <telesym@telesym.invalid>"


@dataclass
class Package:
    name: str
    program: str
    # A summary, and then the lines of a paragraph.
    description: list[str]
    # From a path in the checkout or among the build's outputs to a folder in the package.
    files: dict[str, str]
    depends: tuple[str, ...] = ()


PACKAGES = [
    Package(
        "telesym-server",
        "server/telesymd",
        [
            "remote symbolization daemon",
            "telesymd stores debug files, and turns build IDs and offsets into functions,",
            "files and lines. It starts on loopback, with its store in /var/lib/telesym,",
            "which is kept when the package is removed or purged.",
        ],
        {"deploy/telesymd.service": "lib/systemd/system", "deploy/telesymd.toml": "etc/telesym"},
        ("adduser",),
    ),
    Package(
        "telesym",
        "client/cli/telesym",
        [
            "command-line client for remote symbolization",
            "It uploads debug information to a telesym daemon, and has that symbolize",
            "addresses, crashes and profiles.",
        ],
        {},
    ),
    Package(
        "telesym-agent",
        "client/cli/telesym-agent",
        [
            "profiler and device library for remote symbolization",
            "The agent samples running processes, which need no symbols on the machine.",
            "Its service is off until it is enabled. The package also has the static C",
            "library that turns a process's addresses into build IDs and offsets.",
        ],
        {
            "deploy/telesym-agent.service": "lib/systemd/system",
            "deploy/agent.env": "etc/telesym",
            "deploy/debian/telesym-agent.conf": "usr/lib/tmpfiles.d",
            "client/agent/telesym_agent.h": "usr/include",
            "client/agent/libtelesym_agent.a": "usr/lib",
        },
    ),
]


def output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.check_output(command, text=True, cwd=cwd).strip()


def write(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    path.chmod(mode)


def add_files(tree: Path, package: Package, programs: Path) -> Path:
    """Returns the program."""
    program = tree / "usr/bin" / Path(package.program).name
    write(program, (programs / package.program).read_bytes(), 0o755)
    strip = ["strip", "--remove-section=.comment", "--enable-deterministic-archives"]
    output(*strip, "--strip-unneeded", program)
    for source, folder in package.files.items():
        target = tree / folder / Path(source).name
        if target.suffix == ".a":
            write(target, (programs / source).read_bytes())
            output(*strip, "--strip-debug", target)
        else:
            write(target, (ROOT / source).read_text().replace("/usr/local/bin/", "/usr/bin/"))
    return program


def add_documents(tree: Path, package: Package, program: Path, version: str, when: int) -> None:
    share, top = tree / "usr/share", help_text.read(program)
    for command in [top, *top.commands]:
        page = man_page.render(command, version, time.strftime("%F", time.gmtime(when)))
        write(share / f"man/man1/{'-'.join(command.words)}.1.gz", page)
    write(share / f"bash-completion/completions/{program.name}", completions.bash(top))
    write(share / f"zsh/vendor-completions/_{program.name}", completions.zsh(top))
    write(share / f"fish/vendor_completions.d/{program.name}.fish", completions.fish(top))
    write(
        share / f"doc/{package.name}/copyright", "telesym states no licence or copyright holder.\n"
    )
    write(
        share / f"doc/{package.name}/changelog.gz",
        f"telesym ({version}) unstable; urgency=medium\n\n  * Package telesym {version}.\n\n"
        f" -- {MAINTAINER}  {formatdate(when).replace('-0000', '+0000')}\n",
    )


def add_control(tree: Path, package: Package, program: Path, version: str) -> None:
    files = {
        str(p.relative_to(tree)): p.read_bytes() for p in sorted(tree.rglob("*")) if p.is_file()
    }
    control = tree / "DEBIAN"
    sums = (f"{hashlib.md5(data).hexdigest()}  {name}\n" for name, data in files.items())
    write(control / "md5sums", "".join(sums))
    if conffiles := "".join(f"/{name}\n" for name in files if name.startswith("etc/")):
        write(control / "conffiles", conffiles)
    for script in (ROOT / "deploy/debian").glob(f"{package.name}.*.sh"):
        write(control / script.suffixes[0][1:], script.read_text(), 0o755)
    # dpkg-shlibdeps runs only in a source package's folder.
    write(tree.parent / "debian/control", "Source: telesym\n")
    libraries = output("dpkg-shlibdeps", "--warnings=1", "-O", program, cwd=tree.parent).partition(
        "="
    )[2]
    fields = {
        "Package": package.name,
        "Source": "telesym",
        "Version": version,
        "Architecture": output("dpkg", "--print-architecture"),
        "Maintainer": MAINTAINER,
        "Installed-Size": sum(len(data) // 1024 + 1 for data in files.values()),
        "Depends": ", ".join([*package.depends, libraries]),
        "Recommends": "ca-certificates",
        "Section": "devel",
        "Priority": "optional",
        "Description": "\n ".join(package.description),
    }
    write(control / "control", "".join(f"{key}: {value}\n" for key, value in fields.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="such as bazel-bin")
    parser.add_argument("output", type=Path, help="the folder for the packages")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    os.umask(0o022)
    when = int(os.environ.setdefault("SOURCE_DATE_EPOCH", str(int(time.time()))))
    for package in PACKAGES:
        with tempfile.TemporaryDirectory() as scratch:
            tree = Path(scratch, package.name)
            program = add_files(tree, package, arguments.programs)
            version = output(program, "--version").split()[-1]
            add_documents(tree, package, program, version, when)
            add_control(tree, package, program, version)
            architecture = output("dpkg", "--print-architecture")
            target = arguments.output / f"{package.name}_{version}_{architecture}.deb"
            output("dpkg-deb", "--root-owner-group", "-z1", "--build", tree, target)
            print(target)


if __name__ == "__main__":
    main()
