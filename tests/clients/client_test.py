"""Both clients against a real daemon, whose nested answers they must reproduce from columns."""

import socket
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest

from telesym import AddressKind, AddressStatus, ModuleStatus
from telesym.v1 import symbolizer_pb2 as pb
from tests.apk.apks import build_apk, build_library
from tests.cli.subject import AT_CALL, AT_LEAF, LEAF, Program
from tests.clients.drivers import Failure, module
from tests.clients.tap import Tap, stub_for
from tests.support.columns import fill, numbers
from tests.support.daemon import Daemon, run

UNKNOWN = "ab" * 20
OK = ModuleStatus.MODULE_STATUS_OK
both_calls = pytest.mark.parametrize("session", [False, True], ids=["unary", "stream"])


@pytest.fixture(scope="module")
def code(daemon, app):
    """Every address of a stored program's code, and some on both sides of it."""
    daemon.telesym("upload", app.path)
    start = app.symbol(LEAF)[0] & ~0xFFF
    return module(app.id, range(start - 8, start + 0x400), name="app")


@pytest.fixture(scope="module")
def one(app, code):
    return module(app.id, [app.symbol(LEAF)[0]])


@pytest.fixture(scope="module")
def nested(daemon):
    """The daemon's own answers, by the call that uses no columns."""
    stub = stub_for(daemon.address)
    return lambda *modules, **options: list(
        stub.Symbolize(pb.SymbolizeRequest(modules=modules, options=options)).modules
    )


@pytest.fixture
def tap(daemon):
    with closing(Tap(daemon.address)) as running:
        yield running


def places(address):
    return [(frame.function, frame.file, frame.line) for frame in address.frames]


@pytest.mark.parametrize("options", [{}, {"linkage_names_only": True}], ids=["all", "linkage"])
def test_answers_equal_the_nested_ones(connect, daemon, nested, app, code, one, options):
    returns = module(app.id, code.addresses, return_addresses=True)
    modules = [one, code, module(UNKNOWN, [1, 2]), module(app.id), module("?", [1]), returns]
    ask = connect(daemon.address)
    for batch_size in (10_000, 1033, 77):
        assert ask(*modules, batch_size=batch_size, **options) == nested(*modules, **options)
    assert ask() == []


def test_frames_are_those_of_the_source(connect, daemon, code, one):
    leaf, everything = connect(env={"TELESYM_SERVER": daemon.address})(one, code)
    assert places(leaf.addresses[0]) == AT_LEAF
    assert AT_CALL in map(places, everything.addresses)


@pytest.fixture(scope="module")
def latin1(daemon, tmp_path_factory):
    path = tmp_path_factory.mktemp("latin1") / "app"
    program = Program.build(path, "-no-pie", source_dir="/caf\udce9/€")
    daemon.telesym("upload", path)
    return module(program.id, [program.symbol(LEAF)[0]])


def test_bytes_that_are_not_utf8_are_replaced(connect, daemon, latin1):
    (answers,) = connect(daemon.address)(latin1)
    assert answers.addresses[0].frames[0].file == "/caf\ufffd/€/subject.cc"


@pytest.mark.parametrize("driver_command", ["go"], indirect=True)
def test_a_module_name_need_not_be_utf8(connect, daemon, one):
    (answers,) = connect(daemon.address)(one, name_suffix=b64encode(b"caf\xe9").decode())
    assert places(answers.addresses[0]) == AT_LEAF


@pytest.fixture(scope="module")
def apk(daemon, tmp_path_factory):
    """Offsets in two libraries, in a third whose build is gone, and in none."""
    folder = tmp_path_factory.mktemp("apk")
    libraries = {f"lib/x86_64/lib{name}.so": build_library(folder) for name in "abc"}
    built = build_apk(folder / "app.apk", {name: lib.path for name, lib in libraries.items()})
    daemon.telesym("upload", built.path)
    daemon.telesym("delete", libraries["lib/x86_64/libc.so"].id)
    offsets = [built.offsets[name] + lib.text.offset for name, lib in libraries.items()]
    kind = AddressKind.ADDRESS_KIND_FILE_OFFSET
    return module(built.id, [*offsets, 0, *offsets], address_kind=kind)


def test_an_apks_members_are_gathered_over_batches(connect, daemon, nested, apk):
    (answers,) = connect(daemon.address)(apk, batch_size=2)
    assert [answers] == nested(apk)
    assert [address.member for address in answers.addresses] == [1, 2, 3, 0, 1, 2, 3]
    assert answers.addresses[2].status == AddressStatus.ADDRESS_STATUS_MEMBER_FAILED


def test_marks_are_read_and_unknown_values_pass(connect, tap, one):
    def mark(columns, _):
        fill(columns.functions.marks, [marks] * len(numbers(columns.functions.marks)))
        fill(columns.modules[1].statuses, [0xF0])
        columns.modules[2].result.status = 99

    ask, tap.spoil = connect(tap.address), mark
    for marks, expected in ((1, (True, False)), (2 | 64, (False, True))):  # noqa: B007
        marked, odd_address, odd_module = ask(one, module(one.id, [0]), one)
        (frame,) = marked.addresses[0].frames
        assert (frame.nearest, frame.folded) == expected
        assert odd_address.addresses[0].status == 0xF0
        assert (odd_module.result.status, len(odd_module.addresses)) == (99, 0)


def test_one_request_is_unary_and_several_share_a_stream(connect, tap, one):
    ask, three = connect(tap.address), module(one.id, [1, 2, 3])
    ask(three, one, batch_size=4)
    ask(one, three, three, batch_size=3)
    seen = [(each.stream, each.sizes) for each in tap.seen]
    assert seen == [(0, [3, 1]), (1, [1, 2]), (1, [1, 2]), (1, [1])]


def test_more_modules_than_a_request_takes(connect, daemon, one):
    answers = connect(daemon.address)(*[one] * 10_001, batch_size=20_000)
    assert len(answers) == 10_001
    assert places(answers[-1].addresses[0]) == AT_LEAF


@pytest.mark.parametrize("driver_command", ["go", "python-current"], indirect=True)
def test_more_addresses_than_a_request_takes(connect, tap, one):
    many = module(UNKNOWN, range(1_000_001))
    _, found = connect(tap.address)(many, one, batch_size=5_000_000)
    assert places(found.addresses[0]) == AT_LEAF
    # The rest of a module that has failed is not sent.
    assert [each.sizes for each in tap.seen] == [[1_000_000], [1]]


@both_calls
@pytest.mark.parametrize("own_channel", [False, True])
def test_replies_past_grpcs_default_limit(connect, tap, nested, one, session, own_channel):
    def inflate(columns, _):
        size = (3 << 20) * len(columns.modules)
        columns.strings.data += bytes(size)
        fill(columns.strings.sizes, [*numbers(columns.strings.sizes), size])

    tap.spoil, tap.reset_tables = inflate, True
    ask = connect(tap.address, session=session, own_channel=own_channel)
    assert ask(one, one) == nested(one, one)
    # A channel that Python's caller made keeps its limit, and so needs smaller batches.
    assert own_channel or len(tap.seen) == 1


@pytest.mark.parametrize("reset_tables", [False, True])
def test_a_session_keeps_one_stream_and_its_tables(connect, tap, nested, code, one, reset_tables):
    tap.reset_tables = reset_tables
    ask = connect(tap.address, session=True)
    for lookup in (one, code, one):
        assert ask(lookup, batch_size=300) == nested(lookup)
    assert {each.stream for each in tap.seen} == {1}


def fail_module(columns, status):
    columns.modules[0].CopyFrom(pb.ModuleColumns(result={"status": status, "message": "later"}))


@pytest.mark.parametrize("status", ["MODULE_STATUS_PENDING", "MODULE_STATUS_UNAVAILABLE"])
def test_asks_again_for_just_what_was_not_ready(connect, tap, nested, code, one, status):
    tap.spoil = lambda columns, _: len(tap.seen) in (2, 4) and fail_module(columns, status)
    assert connect(tap.address)(code, one, batch_size=516) == nested(code, one)
    assert [each.sizes for each in tap.seen] == [[516], [516], [1], [516], [516]]


@pytest.mark.parametrize("limit", [{"max_wait": 0}, {"max_wait": 0.3}])
def test_a_module_that_stays_pending_is_returned_so(connect, tap, one, limit):
    tap.spoil = lambda columns, _: fail_module(columns, "MODULE_STATUS_PENDING")
    pending, ready = connect(tap.address)(one, one, **limit)
    assert (pending.result.status, ready.result.status) == (ModuleStatus.MODULE_STATUS_PENDING, OK)
    assert tap.seen[0].request.options.HasField("max_wait")
    assert tap.seen[0].request.options.max_wait.ToMilliseconds() <= limit["max_wait"] * 1000


def test_a_module_that_fails_midway_has_no_answers(connect, tap, code):
    gone = ModuleStatus.MODULE_STATUS_NOT_FOUND
    tap.spoil = lambda columns, _: len(tap.seen) == 2 and fail_module(columns, gone)
    (answers,) = connect(tap.address)(code, batch_size=10)
    assert (answers.result.status, len(answers.addresses), len(tap.seen)) == (gone, 0, 2)


def test_a_reply_that_is_too_large_halves_the_batch(connect, tap, nested, code, one):
    def refuse(_, context):
        if sum(tap.seen[-1].sizes) > most:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "too large")

    ask, tap.spoil, most = connect(tap.address), refuse, 200
    assert ask(code, one) == nested(code, one)
    most = 0
    with pytest.raises(Failure, match="^RESOURCE_EXHAUSTED.*too large"):
        ask(code, one)


@pytest.mark.parametrize(
    "outage",
    [
        (grpc.StatusCode.UNAVAILABLE, "stopping"),
        (grpc.StatusCode.CANCELLED, "stopping"),
        (grpc.StatusCode.INTERNAL, "Received RST_STREAM with error code 2"),
    ],
)
def test_a_broken_stream_goes_on_from_the_unanswered_request(connect, tap, nested, code, outage):
    tap.spoil = lambda _, context: len(tap.seen) == 2 and context.abort(*outage)
    assert connect(tap.address)(code, batch_size=400) == nested(code)
    seen = [(each.stream, each.sizes) for each in tap.seen]
    assert seen == [(1, [400]), (1, [400]), (2, [400]), (2, [232])]


@both_calls
def test_outlives_a_restart_of_the_daemon(connect, daemon, nested, code, one, session):
    with Daemon(daemon.store) as first:
        ask = connect(first.address, session=session)
        assert ask(one) == nested(one)
    with ThreadPoolExecutor(1) as pool:
        answers = pool.submit(ask, code)
        with Daemon(daemon.store, "--listen", first.address):
            assert answers.result() == nested(code)


@both_calls
def test_a_late_reply_is_never_taken_for_the_next(connect, tap, nested, code, one, session):
    ask = connect(tap.address, session=session)
    ask(one)
    released = threading.Event()
    tap.spoil = lambda *_: released.wait(60)
    with pytest.raises(Failure, match="^DEADLINE_EXCEEDED"):
        ask(code, timeout=0.2)
    released.set()
    assert ask(one) == nested(one)


def damages():
    """Ways to spoil the reply for `one`, with the cause that each must be refused for."""

    def put(path, value, width=4):
        def spoil(columns):
            part, name = path.split(".")
            owner = columns.modules[0] if part == "module" else getattr(columns, part)
            column = getattr(owner, name)
            fill(column, value(numbers(column)) if callable(value) else value, width)

        return spoil

    def with_member(spoil):
        return lambda columns: (columns.modules[0].result.members.add(), spoil(columns))

    def beyond(column):
        return [0xFFFFFFFF] * len(column)

    def longer(column):
        return [*column, 1]

    yield "one result for each module", lambda columns: columns.Clear()
    yield "one result for each module", lambda columns: columns.modules.add()
    yield "one result for each module", lambda columns: columns.modules[0].ClearField("result")
    for change in (beyond, longer, lambda column: column[:-1]):
        yield "a string ends out of place", put("strings.sizes", change)
    for name in ("names", "linkage_names", "starts", "sizes", "declaration_lines", "marks"):
        yield "function columns differ", put(f"functions.{name}", [])
    for name in ("names", "linkage_names"):
        yield "name was never sent", put(f"functions.{name}", beyond)
    for path, width in (("strings.sizes", 3), ("functions.starts", 16), ("module.frame_lines", 8)):
        yield "the wrong width", put(path, list, width)
    yield "the wrong width", lambda columns: setattr(columns.modules[0].statuses, "width", 0)
    yield "the wrong width", lambda columns: setattr(columns.modules[0].statuses, "width", 2)
    for name in ("statuses", "function_offsets", "frame_counts"):
        yield "one answer for each address", put(f"module.{name}", [])
    yield "do not fit its status", put("module.statuses", [2])
    yield "do not fit its status", put("module.frame_counts", [0])
    yield "frame columns differ", put("module.frame_counts", beyond)
    for name in ("functions", "files", "lines", "columns"):
        yield "frame columns differ", put(f"module.frame_{name}", longer)
    for name in ("functions", "files"):
        yield "function or file was never sent", put(f"module.frame_{name}", beyond)
    yield "a member was never sent", put("module.members", [1])
    yield "a member was never sent", with_member(put("module.members", [2]))
    yield "one member for each address", with_member(put("module.members", []))
    nameless = pb.ModuleColumns(
        result={"status": OK},
        statuses=pb.Column(data=b"\5", width=1),
        function_offsets=pb.Column(data=b"\0", width=1),
        frame_counts=pb.Column(data=b"\0", width=1),
    )
    yield "failed member is not named", lambda columns: columns.modules[0].CopyFrom(nameless)


@both_calls
def test_a_malformed_reply_is_refused_and_harms_no_later_one(connect, tap, nested, one, session):
    ask = connect(tap.address, session=session)
    tap.reset_tables = True
    for cause, damage in damages():
        tap.spoil = lambda columns, _, damage=damage: damage(columns)
        with pytest.raises(Failure, match=f"^DATA_LOSS.*malformed.*{cause}"):
            ask(one)
    tap.spoil = lambda *_: None
    assert ask(one) == nested(one)


def test_damaged_tables_end_a_sessions_stream(connect, tap, nested, code, one):
    ask = connect(tap.address, session=True)
    tap.spoil = lambda columns, _: len(tap.seen) == 1 and columns.functions.ClearField("marks")
    with pytest.raises(Failure, match="^DATA_LOSS"):
        ask(code)
    assert ask(one) == nested(one)


def test_a_daemon_that_never_answered_fails_without_retries(connect, one):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Failure, match="^UNAVAILABLE.*refused"):
            connect(f"127.0.0.1:{closed.getsockname()[1]}")(one, timeout=3600)


@pytest.mark.parametrize("server", ["localhost", "http://localhost:1", "localhost:65536"])
def test_a_malformed_address_is_refused(connect, one, server):
    with pytest.raises(Failure, match="write HOST:PORT"):
        connect(env={"TELESYM_SERVER": server})(one)


def test_a_proxy_is_used_only_when_asked_for(connect, tap, one, request):
    # Go spares loopback the proxy, but does not know it by this spelling.
    host = "LOCALHOST" if request.node.callspec.params["driver_command"] == "go" else "127.0.0.1"
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor(1) as pool:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = {"https_proxy": url, "HTTPS_PROXY": url, "grpc_proxy": url}
        assert connect(f"{host}:{tap.port}", env)(one)[0].result.status == OK
        proxy.settimeout(60)
        lookup = pool.submit(connect(f"{host}:{tap.port}", env, use_proxy=True), one)
        with proxy.accept()[0] as connection:
            assert connection.recv(8, socket.MSG_WAITALL) == b"CONNECT "
        proxy.close()
        assert "UNAVAILABLE" in str(lookup.exception())


@both_calls
def test_the_token_is_sent_if_there_is_one(connect, tap, one, session, tmp_path):
    (tmp_path / "token").write_text("\ufefffrom-file\r\n")
    file = {"TELESYM_TOKEN_FILE": str(tmp_path / "token")}
    env = file | {"TELESYM_TOKEN": "from-env\r\n"}
    connect(tap.address, session=session)(one)
    connect(tap.address, file, session=session)(one)
    connect(tap.address, env, session=session)(one)
    connect(tap.address, env, session=session, token="given")(one)
    sent = [each.metadata.get("authorization") for each in tap.seen]
    assert sent == [None, "Bearer from-file", "Bearer from-env", "Bearer given"]


def test_the_variables_mean_what_they_do_to_the_commands(connect, tap, one, tmp_path):
    (tmp_path / "token").write_text("\r\n")
    with pytest.raises(Failure, match="it has no token"):
        connect(tap.address, {"TELESYM_TOKEN_FILE": str(tmp_path / "token")})(one)
    with pytest.raises(Failure, match="not the token itself") as caught:
        connect(tap.address, {"TELESYM_TOKEN_FILE": "tsym_secret"})(one)
    assert "tsym_secret" not in str(caught.value)
    connect(tap.address, {"TELESYM_TLS": "No"})(one)
    assert len(tap.seen) == 1


@both_calls
@pytest.mark.parametrize(
    ("ids", "hint"),
    [
        ([" 0xAB-CD\n"], "abcd"),
        (["GO:a-B/c"], "go:a-b/c"),
        (["abcd", "abce"], None),
        (["é\n1"], None),
        (["ab" * 200], None),
    ],
)
def test_a_request_for_one_module_names_it_in_a_header(connect, tap, session, ids, hint):
    connect(tap.address, session=session)(*map(module, ids))
    assert tap.seen[0].metadata.get("telesym-module") == hint


def test_a_malformed_token_is_refused_and_not_shown(connect, tap, one):
    with pytest.raises(Failure, match="not printable ASCII") as caught:
        connect(tap.address, {"TELESYM_TOKEN": "\ufeffsecret"})(one)
    assert "secret" not in str(caught.value)


def test_tls(connect, daemon, nested, one, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", *curve, *subject, "-out", certificate)
    credentials = grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])
    with closing(Tap(daemon.address, credentials)) as tap:
        assert connect(tap.address, authority=str(certificate), token="t")(one) == nested(one)
        assert tap.seen[0].metadata["authorization"] == "Bearer t"

    pair, authority = (key.read_bytes(), certificate.read_bytes()), certificate.read_bytes()
    mutual = grpc.ssl_server_credentials([pair], authority, require_client_auth=True)
    files = {"CA": certificate, "CERT": certificate, "KEY": key}
    env = {f"TELESYM_TLS_{name}": str(path) for name, path in files.items()}
    with closing(Tap(daemon.address, mutual)) as tap:
        assert connect(tap.address, env)(one) == nested(one)


def test_a_client_that_is_told_to_use_tls_sends_nothing_in_plain_text(connect, tap, one):
    with pytest.raises(Failure):
        connect(tap.address, {"TELESYM_TLS": "1", "TELESYM_TOKEN": "secret"})(one)
    with pytest.raises(Failure, match="TELESYM_TLS must be 1 or 0"):
        connect(tap.address, {"TELESYM_TLS": "surely"})(one)
    assert tap.seen == []
