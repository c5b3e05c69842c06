"""Turns addresses into frames by asking a telesym daemon.

`Client` batches, retries and decodes the columns. `telesym.v1` has the stubs for the whole API.
"""

from telesym._answers import Answer, Error, Frame, ModuleAnswers
from telesym._channel import open_channel
from telesym._client import Client, Session
from telesym.v1.module_pb2 import AddressKind, Module, ModuleStatus
from telesym.v1.symbolizer_pb2 import AddressStatus

__all__ = [
    "AddressKind",
    "AddressStatus",
    "Answer",
    "Client",
    "Error",
    "Frame",
    "Module",
    "ModuleAnswers",
    "ModuleStatus",
    "Session",
    "open_channel",
]
