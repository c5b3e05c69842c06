"""Gsym files put together here, for what llvm-gsymutil seldom or never writes."""

import secrets
import struct

import pytest

from tests.gsym import gsymutil
from tests.gsym.gsymutil import chain

BASE = 0x8000000081000000
STRINGS = b"\0outer\0inner\0next\0/src\0a.c\0"
OUTER, INNER, NEXT, DIRECTORY, FILE = 1, 7, 13, 18, 23


def lines(first):
    """Line `first`, and from offset 4 the next."""
    return 1, bytes([0, 1, first, 2, 0, 3, 1, 2, 4, 0])


def calls(order="<", size=16, callee_size=4):
    """`inner`, called from line 30, at offset 4."""
    root = struct.pack(order + "4BI2B", 1, 0, size, 1, OUTER, 0, 0)
    return 2, root + struct.pack(order + "4BI2B", 1, 4, callee_size, 0, INNER, 1, 30) + b"\0"


def record(name, size, *parts, order="<"):
    body = b"".join(struct.pack(order + "II", kind, len(data)) + data for kind, data in parts)
    body = struct.pack(order + "II", size, name) + body + bytes(8)
    return body + bytes(-len(body) % 4)


def write(folder, functions, order="<", width=4, version=1):
    """Returns the path and the ID. A function is an offset and a record; equal ones are shared."""
    uuid = secrets.token_bytes(20)
    form = {1: "B", 2: "H", 8: "Q"}.get(width, "I")
    addresses = b"".join(struct.pack(order + form, offset) for offset, _ in functions)
    addresses += bytes(-len(addresses) % 4)
    files = struct.pack(order + "5I", 2, 0, 0, DIRECTORY, FILE)
    strings_at = 48 + len(addresses) + 4 * len(functions) + len(files)
    tail, offsets = STRINGS + b"\0", {}
    for data in dict.fromkeys(data for _, data in functions):
        offsets[data] = struct.pack(order + "I", strings_at + len(tail))
        tail += data
    fields = (0x4753594D, version, width, 20, BASE, len(functions), strings_at, len(STRINGS), uuid)
    table = b"".join(offsets[data] for _, data in functions)
    path = folder / "made.gsym"
    path.write_bytes(struct.pack(order + "IHBBQIII20s", *fields) + addresses + table + files + tail)
    return path, uuid.hex()


def ask(daemon, build_id, *offsets):
    return [chain(answer) for answer in daemon.symbolize(build_id, [BASE + o for o in offsets])]


@pytest.mark.parametrize("width", [1, 2, 4, 8])
@pytest.mark.parametrize("order", "<>")
def test_each_byte_order_and_offset_size_with_a_part_of_unknown_type(shop, order, width):
    far = 1 << 8 * width - 2
    outer = record(OUTER, 16, (77, b"odd"), lines(10), calls(order), order=order)
    functions = [(0, outer), (far, record(NEXT, 2, order=order))]
    path, build_id = write(shop.folder, functions, order, width)
    shop.upload(path)
    expected = {
        3: [("outer", "/src/a.c", 10)],
        4: [("inner", "/src/a.c", 11), ("outer", "/src/a.c", 30)],
        8: [("outer", "/src/a.c", 11)],
        16: [],
        far + 1: [("next", "", 0)],
    }
    assert gsymutil.look_up(path, [BASE + o for o in expected]) == list(expected.values())
    assert ask(shop.daemon, build_id, *expected) == list(expected.values())


def test_overlapping_functions_keep_their_own_lines(shop):
    functions = [(0, record(OUTER, 16, lines(10))), (2, record(NEXT, 3, lines(50)))]
    path, build_id = write(shop.folder, functions)
    shop.upload(path)
    assert ask(shop.daemon, build_id, 1, 4, 6) == [
        [("outer", "/src/a.c", 10)],
        [("next", "/src/a.c", 50)],
        [("outer", "/src/a.c", 11)],
    ]


ENDLESS_CALLS = 2, struct.pack("<4BI2B", 1, 0, 16, 1, INNER, 1, 30) * 100_000
DAMAGE = {
    "line table cut short": [(1, lines(10)[1][:-1])],
    "no such file": [(1, bytes([0, 1, 10, 1, 9, 2, 0, 0]))],
    "no line steps": [(1, bytes([1, 0, 10, 9, 0]))],
    "calls cut short": [lines(10), (2, calls()[1][:-3])],
    "callee outside its caller": [lines(10), calls(size=6)],
    "endless calls": [lines(10), ENDLESS_CALLS],
}


@pytest.mark.parametrize("fault", DAMAGE)
def test_a_damaged_function_keeps_only_its_name_and_spoils_no_other(shop, fault):
    functions = [(0, record(OUTER, 16, *DAMAGE[fault])), (16, record(NEXT, 8, lines(50)))]
    path, build_id = write(shop.folder, functions)
    assert "1 of the 2 Gsym functions are damaged" in shop.daemon.telesym("upload", path).stderr
    assert ask(shop.daemon, build_id, 4, 16) == [[("outer", "", 0)], [("next", "/src/a.c", 50)]]


def test_functions_that_share_a_huge_record_are_not_all_read(shop):
    huge = record(OUTER, 16, (1, bytes([0, 1, 10]) + b"\x05" * 1_000_000 + b"\0"))
    path, _ = write(shop.folder, [(16 * i, huge) for i in range(50_000)])
    assert "overlap in the file" in shop.daemon.telesym("upload", path).stderr


ONE = [(0, record(OUTER, 16))]


@pytest.mark.parametrize(
    "options, length, cause",
    [
        ({"functions": ONE, "version": 2}, None, "Gsym version 2"),
        ({"functions": ONE, "version": 2, "order": ">"}, None, "Gsym version 2"),
        ({"functions": ONE, "width": 3}, None, "offsets have 3 bytes"),
        ({"functions": []}, None, "no functions"),
        ({"functions": [(32, record(NEXT, 8)), *ONE]}, None, "out of order"),
        ({"functions": ONE}, 30, "cut short in its header"),
        ({"functions": ONE}, 54, "cut short in its address table"),
        ({"functions": ONE}, 70, "cut short in its file table"),
        ({"functions": ONE}, 80, "cut short in its string table"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(shop, options, length, cause):
    path, _ = write(shop.folder, **options)
    path.write_bytes(path.read_bytes()[:length])
    refused = shop.daemon.telesym("upload", path, check=False)
    assert refused.returncode != 0
    assert path.name in refused.stderr and cause in refused.stderr
