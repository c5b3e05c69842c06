"""Upstream servers that speak TLS."""

import os
from contextlib import ExitStack

import pytest

from tests.elf.programs import INNER
from tests.support.api import Api
from tests.support.daemon import TELESYMD, new_certificate, run
from tests.upstream.servers import Scripted, reply


@pytest.fixture
def authority(tmp_path):
    (tmp_path / "trusted").mkdir()
    return new_certificate(tmp_path / "trusted/ca-certificates.crt")


@pytest.fixture
def serve(authority, release, tmp_path):
    with ExitStack() as stack:

        def serve_one(names="IP:127.0.0.1"):
            server = Scripted(new_certificate(tmp_path / "server.pem", authority, names))
            stack.callback(server.stop)
            server.offer(release)
            return server

        yield serve_one


@pytest.fixture
def trusting(authority, tmp_path):
    """A telesymd with mounts of its own, in which `authority` is the system's trust store."""
    wrapper = tmp_path / "telesymd"
    wrapper.write_text(f"""#!/bin/sh
        exec unshare --map-root-user --mount sh -c \\
          'mount --bind "{authority.parent}" /etc/ssl/certs && exec "$@"' sh "{TELESYMD}" "$@"
        """)
    wrapper.chmod(0o755)
    tried = run(wrapper, "--version", check=False)
    if tried.returncode != 0:
        pytest.skip(f"a process cannot have a trust store of its own: {tried.stderr}")
    return wrapper


def test_a_build_is_fetched_from_a_trusted_server(start, serve, trusting, release):
    daemon = start("--upstream", serve().url, executable=trusting)
    assert release.inner_frames(daemon) == INNER


def test_an_unknown_authority_is_refused_whatever_the_variables(start, serve, authority, release):
    server = serve()
    variables = dict.fromkeys(["CURL_CA_BUNDLE", "SSL_CERT_FILE"], str(authority))
    daemon = start("--upstream", server.url, env=os.environ | variables)
    result = Api(daemon).look_up(release.id)["result"]
    assert result["status"] == "MODULE_STATUS_UNAVAILABLE"
    assert "certificate" in result["message"]
    assert server.requests == []


def test_a_certificate_for_another_name_is_refused(start, serve, trusting, release):
    server = serve("DNS:other.invalid")
    daemon = start("--upstream", server.url, executable=trusting)
    assert "subject name" in Api(daemon).look_up(release.id)["result"]["message"]
    assert server.requests == []


def test_a_redirect_to_plain_text_is_refused(start, serve, trusting, release):
    server = serve()
    server.replies = {}
    server.otherwise = reply(302, Location=f"http://{server.host}/plain")
    daemon = start("--upstream", server.url, executable=trusting)
    assert "redirects to another scheme" in Api(daemon).look_up(release.id)["result"]["message"]
