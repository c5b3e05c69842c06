"""Lets real stacks vote, and scores the replies against what LLVM says of the build that ran."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from tests.bench.identify_programs.builds import LIBRARY, Build, Frame, Stack
from tests.oracle import llvm
from tests.support.api import Api, Fields, as_dict

MIN_FRAMES = 8
ABSOLUTE_ADDRESSES = 16
JUNK_ADDRESSES = 2


def _frame(address: int, role: str, calls_previous: bool) -> Fields:
    return {"address": address, "role": f"FRAME_ROLE_{role}", "calls_previous": calls_previous}


class Trial:
    """Some evidence from one build. `truth` has the real frame behind each that is sent."""

    def __init__(self, build: Build, kind: str, links_in_doubt: bool) -> None:
        self.build = build
        self.truth: list[Frame | None] = []
        self.frames: list[Fields] = []
        self.load_address: int | None = None
        self.fields = {"address_kind": f"ADDRESS_KIND_{kind}", "links_in_doubt": links_in_doubt}

    def add(self, truth: Frame | None, sent: Fields, index: int | None = None) -> None:
        index = len(self.frames) if index is None else index
        self.truth.insert(index, truth)
        self.frames.insert(index, sent)

    def request(self, architecture: str, candidates: Sequence[Build] = ()) -> Fields:
        module = {"name": LIBRARY, "candidate_ids": [build.id for build in candidates]}
        stacks = [{"frames": self.frames}]
        return {"modules": [module], "architecture": architecture, "stacks": stacks} | self.fields

    def same_code_in(self, other: Build) -> bool:
        return all(other.code_at(f) == self.build.code_at(f) for f in self.truth if f is not None)


def _callers(stacks: Sequence[Stack]) -> list[Frame]:
    return [frame for stack in stacks for frame in stack if not frame.exact]


def _draw(build: Build, generator: random.Random, enough: Callable[[list[Frame]], bool]) -> Stack:
    """Whole stacks, end to end, until their callers are enough."""
    stacks: list[Stack] = []
    for stack in generator.sample(build.stacks, len(build.stacks)):
        stacks.append(stack)
        if enough(_callers(stacks)):
            return tuple(frame for stack in stacks for frame in stack)
    raise RuntimeError(f"{build.path} gave too few stacks")


def _draw_one(build: Build, generator: random.Random) -> Stack:
    return _draw(build, generator, lambda callers: len(callers) >= MIN_FRAMES)


def listed(build: Build, generator: random.Random) -> Trial:
    """Return addresses as `telesym identify` sends them: file offsets that may be one stack."""
    trial = Trial(build, "FILE_OFFSET", links_in_doubt=True)
    for frame in _callers([_draw_one(build, generator)]):
        offset = frame.address - build.text.address + build.text.offset
        trial.add(frame, _frame(offset, "RETURN_ADDRESS", True))
    return trial


def with_junk(build: Build, generator: random.Random) -> Trial:
    """The worst junk: aligned addresses from anywhere in the code."""
    trial = listed(build, generator)
    for _ in range(JUNK_ADDRESSES):
        offset = (build.text.offset + generator.randrange(build.text.size)) & ~3
        index = generator.randrange(len(trial.frames) + 1)
        trial.add(None, _frame(offset, "RETURN_ADDRESS", True), index)
    return trial


def tombstone(build: Build, generator: random.Random, step: Callable[[int], int]) -> Trial:
    """The faulting instruction and its callers, stepped back, with no symbols and no bytes."""
    trial = Trial(build, "VIRTUAL_ADDRESS", links_in_doubt=False)
    for frame in _draw_one(build, generator):
        back = 0 if frame.exact else step(build.calls[frame.address].size)
        role = "EXACT" if frame.exact else "STEPPED_BACK"
        trial.add(frame, _frame(frame.address - back, role, frame.calls_previous))
    return trial


def absolute(build: Build, generator: random.Random) -> Trial:
    """Distinct return addresses in no order, at a random load address."""
    trial = Trial(build, "ABSOLUTE_ADDRESS", links_in_doubt=False)
    trial.load_address = generator.randrange(0x40000, 0xF0000) << 12
    drawn = _draw(build, generator, lambda c: len({f.address for f in c}) >= ABSOLUTE_ADDRESSES)
    for frame in list({f.address: f for f in _callers([drawn])}.values())[:ABSOLUTE_ADDRESSES]:
        trial.add(frame, _frame(trial.load_address + frame.address, "RETURN_ADDRESS", False))
    return trial


class Scorer:
    """Its counts are keyed by the kind of evidence, the situation and the outcome."""

    def __init__(self, api: Api, architecture: str, builds: list[Build]) -> None:
        self.counts: Counter[tuple[str, str, str]] = Counter()
        self._api = api
        self._identify = api.method("IdentifyModule")
        self._architecture = architecture
        self._builds = builds
        self._step = {"x86_64": 1, "arm64": 4, "arm": 2}[architecture]

    def run(self, trials_per_build: int, seed: int) -> None:
        generator = random.Random(seed)
        kinds: dict[str, Callable[[Build, random.Random], Trial]] = {
            "return addresses": listed,
            "tombstone": lambda build, g: tombstone(build, g, self._tombstone_step),
            "junk": with_junk,
            "absolute": absolute,
        }
        for number, build in enumerate(self._builds):
            others = [other for other in self._builds if other is not build]
            neighbour = self._builds[number - 1 if number else 1]
            inside = sorted({self._inside(frame) for stack in build.stacks for frame in stack})
            chains = dict(zip(inside, llvm.symbolize(build.path, inside), strict=True))
            for kind, make in kinds.items():
                for _ in range(trials_per_build):
                    trial = make(build, generator)
                    self._score(kind, "stored", trial, [], chains)
                    self._score(kind, "not stored", trial, others, chains)
                    self._score(kind, "lone neighbour", trial, [neighbour], chains)

    def _tombstone_step(self, call_size: int) -> int:
        return call_size if self._architecture == "arm" else self._step

    def _inside(self, frame: Frame) -> int:
        return frame.address - (0 if frame.exact else self._step)

    def _score(
        self,
        kind: str,
        situation: str,
        trial: Trial,
        candidates: list[Build],
        chains: dict[int, llvm.Chain],
    ) -> None:
        reply = as_dict(self._identify(trial.request(self._architecture, candidates)))["modules"][0]
        if reply["status"] in ("MODULE_STATUS_PENDING", "MODULE_STATUS_UNAVAILABLE"):
            raise RuntimeError(reply["message"])
        rivals = [other for other in candidates or self._builds if other is not trial.build]
        twins = {other.id for other in rivals if trial.same_code_in(other)}
        outcomes = ["trials", "same code" if twins else "differ"]
        if reply["id"] == trial.build.id:
            outcomes += ["right build"] + ([] if twins else ["right build where they differ"])
        elif reply["id"]:
            outcomes.append("same-code neighbour named" if reply["id"] in twins else "other named")
        if trial.load_address is not None and "load_address" in reply:
            right = int(reply["load_address"]) == trial.load_address
            outcomes.append("right load address" if right else "wrong load address")
        outcomes += ["frames"] * sum(frame is not None for frame in trial.truth)
        outcomes += self._judge_frames(trial, reply, chains)
        self.counts.update((kind, situation, outcome) for outcome in outcomes)

    def _judge_frames(
        self, trial: Trial, reply: Fields, chains: dict[int, llvm.Chain]
    ) -> list[str]:
        answers = [(trial.truth[a["frame"]], int(a["virtual_address"])) for a in reply["addresses"]]
        real = [(truth, address) for truth, address in answers if truth is not None]
        if not real:
            return []
        found: Any = self._api.look_up(reply["lookup_id"], *(address for _, address in real))
        outcomes = []
        for (truth, _), answer in zip(real, found["addresses"], strict=True):
            given = [(frame["linkage_name"], frame["line"]) for frame in answer["frames"]]
            wanted = [(frame.name, frame.line) for frame in chains[self._inside(truth)]]
            if not given:
                continue
            outcomes.append("frames given")
            if [name for name, _ in given] != [name for name, _ in wanted]:
                outcomes.append("wrong function")
            elif given != wanted:
                outcomes.append("wrong line")
        return outcomes
