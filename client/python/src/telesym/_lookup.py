"""Cuts a lookup of any size into requests, and puts the replies together."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

import grpc

from telesym._answers import Answer, Error, ModuleAnswers
from telesym._columns import Tables, require
from telesym.v1 import module_pb2
from telesym.v1.module_pb2 import Module, ModuleResult
from telesym.v1.symbolizer_pb2 import Columns, ModuleColumns, SymbolizeOptions

# The API's limits on one request.
_MAX_MODULES = 10_000
_MAX_ADDRESSES = 1_000_000
_MAX_SERVER_WAIT = 60

# How much of the timeout may go on waiting for modules. The rest is kept for answering.
_WAITING_SHARE = 0.8
_WORTH_ASKING_AGAIN = (module_pb2.MODULE_STATUS_PENDING, module_pb2.MODULE_STATUS_UNAVAILABLE)


@dataclass(frozen=True)
class Batch:
    modules: list[Module]
    whole: bool  # The lookup needs no other request, if this one goes well.
    linkage_names_only: bool
    wait_until: float
    deadline: float

    def options(self) -> SymbolizeOptions:
        options = SymbolizeOptions(linkage_names_only=self.linkage_names_only)
        wait = min(max(self.wait_until - time.monotonic(), 0), _MAX_SERVER_WAIT)
        options.max_wait.FromMicroseconds(int(wait * 1e6))
        return options


# Sends one batch, and appends the reply to the tables that it returns.
Exchange = Callable[[Batch], tuple[Columns, Tables]]


class Backoff:
    """Pauses that grow from 50 ms to 2 s, with jitter."""

    def __init__(self) -> None:
        self._next = 0.05

    def pause(self, until: float) -> bool:
        """False, at once, if no time would be left for another try."""
        pause = self._next * random.uniform(0.5, 1)
        if time.monotonic() + 2 * pause >= until:
            return False
        time.sleep(pause)
        self._next = min(2 * self._next, 2)
        return True


def _copy(result: ModuleResult) -> ModuleResult:
    """A part of a message would keep the whole reply in memory."""
    copy = ModuleResult()
    copy.CopyFrom(result)
    return copy


class _Progress:
    """How far one module has got."""

    def __init__(self, module: Module) -> None:
        self.addresses = module.addresses
        self._header = Module(
            **{field.name: value for field, value in module.ListFields()} | {"addresses": ()}
        )
        self.answers: list[Answer] = []  # For the first of the addresses.
        self._result = ModuleResult()  # Of the requests that gave those.
        self.failure: ModuleResult | None = None  # Of the last request.

    @property
    def unanswered(self) -> int:
        return len(self.addresses) - len(self.answers)

    def next_part(self, room: int) -> Module:
        start = len(self.answers)
        part = Module(addresses=self.addresses[start : start + room])
        part.MergeFrom(self._header)
        return part

    def record(self, tables: Tables, columns: ModuleColumns, address_count: int) -> None:
        require(columns.HasField("result"), "it does not have one result for each module")
        if columns.result.status != module_pb2.MODULE_STATUS_OK:
            self.failure = _copy(columns.result)
            return
        self.failure = None
        if not self.answers:
            self._result = _copy(columns.result)
        known = {member.file_offset for member in self._result.members}
        self._result.members.extend(m for m in columns.result.members if m.file_offset not in known)
        self.answers += tables.answers(columns, address_count)

    def outcome(self) -> ModuleAnswers:
        if self.failure is not None:
            return ModuleAnswers(self.failure, [])
        return ModuleAnswers(self._result, self.answers)


class Lookup:
    def __init__(
        self,
        exchange: Exchange,
        timeout: float,
        max_wait: float | None,
        batch_size: int,
        linkage_names_only: bool,
    ) -> None:
        now, wait = time.monotonic(), timeout * _WAITING_SHARE
        self._exchange = exchange
        self._deadline = now + timeout
        self._wait_until = now + (wait if max_wait is None else min(wait, max_wait))
        self._linkage_names_only = linkage_names_only
        self._max_modules = _MAX_MODULES
        self._max_addresses = min(max(batch_size, 1), _MAX_ADDRESSES)

    def run(self, modules: Iterable[Module]) -> list[ModuleAnswers]:
        waiting = everything = [_Progress(module) for module in modules]
        backoff = Backoff()
        while True:
            self._ask_all(deque(waiting))
            waiting = [p for p in waiting if p.failure and p.failure.status in _WORTH_ASKING_AGAIN]
            if not waiting or not backoff.pause(self._wait_until):
                return [progress.outcome() for progress in everything]

    def _ask_all(self, queue: deque[_Progress]) -> None:
        """Goes on until each module is answered in full or has failed."""
        while queue:
            batch = self._next_batch(queue)
            try:
                reply, tables = self._exchange(batch)
            except Error as error:
                if error.code == grpc.StatusCode.RESOURCE_EXHAUSTED and self._halve(batch):
                    continue
                raise
            require(
                len(reply.modules) == len(batch.modules),
                "it does not have one result for each module",
            )
            for part, columns in zip(batch.modules, reply.modules, strict=True):
                progress = queue[0]
                progress.record(tables, columns, len(part.addresses))
                # Only the last module of a batch can have been cut short.
                if progress.failure is not None or progress.unanswered == 0:
                    queue.popleft()

    def _next_batch(self, queue: deque[_Progress]) -> Batch:
        parts = []
        room = self._max_addresses
        for progress in islice(queue, self._max_modules):
            parts.append(progress.next_part(room))
            room -= progress.unanswered
            if room <= 0:
                break
        whole = room >= 0 and len(parts) == len(queue)
        return Batch(parts, whole, self._linkage_names_only, self._wait_until, self._deadline)

    def _halve(self, batch: Batch) -> bool:
        """Lowers the limits to half of `batch`, unless it cannot be split."""
        addresses = sum(len(module.addresses) for module in batch.modules)
        if addresses > 1:
            self._max_addresses = addresses // 2
        if len(batch.modules) > 1:
            self._max_modules = len(batch.modules) // 2
        return addresses > 1 or len(batch.modules) > 1
