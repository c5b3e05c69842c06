"""A daemon with several tenants, and a token for each role in each."""

import hashlib
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.cli.subject import LEAF, Program
from tests.support.api import Api, grpc, upload_messages
from tests.support.daemon import TELESYM, Arg, Daemon, run

SCOPES = ["symbolize", "contribute", "upload", "download", "admin"]
ROLES = {scope: scope for scope in SCOPES} | {
    "agent": "symbolize,contribute",
    "ci": "symbolize,upload",
}
TENANTS = ["acme", "zeta", "system"]
# What every token has in it, to search for.
SECRET = "5ec4e75ec4e7"
MIB = 1 << 20


def token(tenant: str, role: str) -> str:
    return f"tsym_{SECRET}{f'{tenant}{role}'.encode().hex()}"


def digest(data: bytes | Path) -> str:
    return (
        "sha256:"
        + hashlib.sha256(data.read_bytes() if isinstance(data, Path) else data).hexdigest()
    )


def line(secret: str, rest: str) -> str:
    return f"{digest(secret.encode())} {rest}\n"


@contextmanager
def refused(code: str, words: str = "") -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        assert (error.code().name, words in error.details()) == (code, True), error.details()
        assert SECRET not in error.details()
    else:
        raise AssertionError(f"it did not fail with {code}")


class Member(Api):
    """The holder of a token."""

    def leaf(self, program: Program, under: str = "") -> str:
        """The file that demo::Leaf is said to be in, or the status that says why there is none."""
        answer = self.look_up(under or program.id, program.symbol(LEAF)[0])
        if answer["result"]["status"] != "MODULE_STATUS_OK":
            return str(answer["result"]["status"]).removeprefix("MODULE_STATUS_")
        frames = answer["addresses"][0]["frames"]
        return str(frames[0]["file"]) if frames else ""

    def build(self, module: str) -> Any:
        return self.call("GetBuild", id=module, wait=True)["build"]

    def files(self, module: str) -> list[tuple[str, bool]]:
        """Each file's name, and whether it is a contribution."""
        return [(file["name"], file["contributed"]) for file in self.build(module)["files"]]

    def listed(self, method: str = "ListBuilds") -> list[str]:
        return [build["id"] for build in self.call(method)["builds"]]

    def lacks(self, module: str, claim: bool = False) -> bool:
        return bool(self.call("FindMissing", ids=[module], claim=claim)["missing_ids"])

    def candidates(self, name: str, program: Program) -> set[str]:
        """The builds that `identify` weighs for a module of this name."""
        reply = self.call(
            "IdentifyModule",
            modules=[{"name": name}],
            address_kind="ADDRESS_KIND_VIRTUAL_ADDRESS",
            stacks=[{"frames": [{"address": program.symbol(LEAF)[0], "role": "FRAME_ROLE_EXACT"}]}],
        )
        return {candidate["id"] for candidate in reply["modules"][0]["candidates"]}

    def abandon(self, data: bytes, **header: Any) -> None:
        """Sends all but the end of a file."""
        with refused("ABORTED", "bytes came"):
            self.send(list(upload_messages(data, **header))[:-1])


class Company(Daemon):
    def __init__(self, folder: Path, *flags: Arg, **options: Any) -> None:
        self.tokens = folder / "tokens"
        self.tokens.write_text(
            "".join(
                line(token(tenant, role), f"{tenant} {scopes} the {role} of {tenant}")
                for tenant in TENANTS
                for role, scopes in ROLES.items()
            )
        )
        access: list[Arg] = ["--tokens", self.tokens, "--shared-tenant", "system"]
        super().__init__(folder / "store", *access, *flags, **options)

    def member(self, role: str, tenant: str = "acme") -> Member:
        return Member(self, token(tenant, role))

    def command(
        self, role: str, *args: Arg, tenant: str = "acme", **options: Any
    ) -> subprocess.CompletedProcess[str]:
        variables = self.environment | {"TELESYM_TOKEN": token(tenant, role)}
        return run(TELESYM, *args, env=variables, **options)

    def reload(self, text: str | None, logged: str) -> None:
        """Saves the token file, or removes it, and has the daemon read it again."""
        if text is None:
            self.tokens.unlink()
        else:
            self.tokens.write_text(text)
        self.process.send_signal(signal.SIGHUP)
        self.wait_for_log(logged)
