"""Seccomp filters for the daemon to start under, as a service manager would set them."""

import ctypes
import errno
from collections.abc import Callable, Iterable

from tests.support.daemon import run

ALLOW = 0x7FFF0000
REFUSE = 0x00050000 | errno.EPERM
PR_SET_SECCOMP = 22
SCMP_CMP_EQ = 4

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p


class Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("value", ctypes.c_uint64),
        ("unused", ctypes.c_uint64),
    )


class Filter:
    def __init__(self, default: int) -> None:
        self._context = ctypes.c_void_p(seccomp.seccomp_init(default))

    def add(self, action: int, calls: Iterable[str], first_argument: int | None = None) -> "Filter":
        """Leaves out the calls that this machine does not have."""
        condition = ctypes.byref(Comparison(0, SCMP_CMP_EQ, first_argument or 0, 0))
        count = int(first_argument is not None)
        for call in calls:
            number = seccomp.seccomp_syscall_resolve_name(call.encode())
            if number >= 0:
                added = seccomp.seccomp_rule_add_array(
                    self._context, action, number, count, condition
                )
                assert added == 0, call
        return self

    def load(self) -> None:
        """For `preexec_fn`."""
        if seccomp.seccomp_load(self._context) != 0:
            raise OSError("cannot load the filter")


def without_seccomp() -> Callable[[], None]:
    return Filter(ALLOW).add(REFUSE, ["seccomp"]).add(REFUSE, ["prctl"], PR_SET_SECCOMP).load


def systemd_calls(names: Iterable[str]) -> set[str]:
    """The system calls that the words of a SystemCallFilter stand for."""
    calls = set()
    for name in names:
        if name.startswith("@"):
            lines = run("systemd-analyze", "syscall-filter", name).stdout.splitlines()[1:]
            calls |= systemd_calls(line.strip() for line in lines if "#" not in line)
        elif name:
            calls.add(name)
    return calls
