"""Builds and stores variants of stack.c, and lets evidence vote among them."""

import secrets
from pathlib import Path
from typing import Any

from tests.elf.programs import TARGETS, Program, Workshop
from tests.support.api import Api, Fields, upload_messages

SOURCE = Path(__file__).absolute().with_name("stack.c")
STEPS = [f"step{n}" for n in range(1, 10)]


def stack_of(program: Program) -> list[int]:
    """The return addresses in step1 to step9, as linked."""
    return [program.calls_in(step)[-1].return_address for step in STEPS]


def start_of(program: Program, function: str) -> int:
    return program.symbols[function].start & ~1


def frames(addresses: list[int], linked: bool = False, **fields: Any) -> list[Fields]:
    return [{"address": address, "calls_previous": linked} | fields for address in addresses]


def votes(reply: Fields, program: Program, kind: str = "total") -> tuple[int, int]:
    (candidate,) = (c for c in reply["candidates"] if c["id"] == program.id)
    return candidate[kind]["supporting"], candidate[kind]["contradicting"]


def outcome(reply: Fields) -> str:
    """The winner's ID, or else the status."""
    return str(reply["id"] or reply["status"].removeprefix("MODULE_STATUS_"))


def answered(reply: Fields) -> list[int]:
    return [answer["frame"] for answer in reply["addresses"]]


class Shelf:
    """Libraries under a name of their own, so that tests can share a daemon."""

    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.api = Api(shop.daemon)
        self.name = f"lib{secrets.token_hex(6)}.so"

    def build(self, flags: str = "", target: str = "x86_64", **options: Any) -> Program:
        return self.shop.build(f"{TARGETS[target]} -shared -fPIC {flags}", SOURCE, **options)

    def put(self, file: Path, name: str | None = None, **header: Any) -> str:
        reply = self.api.send(upload_messages(file.read_bytes(), name or self.name, **header))
        return str(reply["builds"][0]["id"])

    def store(self, flags: str = "", target: str = "x86_64") -> Program:
        program = self.build(flags, target)
        self.put(program.path)
        return program

    def ask(self, *stacks: list[Fields], kind: str = "VIRTUAL_ADDRESS", **fields: Any) -> Fields:
        request = {
            "modules": [{"name": self.name}],
            "address_kind": f"ADDRESS_KIND_{kind}",
            "stacks": [{"frames": stack} for stack in stacks],
        }
        first: Fields = self.api.call("IdentifyModule", **request | fields)["modules"][0]
        return first
