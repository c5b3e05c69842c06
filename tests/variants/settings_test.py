"""PEM and config files as people save them. Other text inputs are tested with their features."""

import os

import pytest

from tests.support.daemon import TELESYMD, Daemon, new_certificate, run

SAVED = {
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "unended": lambda text: text.rstrip().encode(),
    "title": lambda text: f"Bag Attributes\n    friendlyName: Größe\n\n{text}".encode("latin-1"),
    "blank-lines": lambda text: text.replace("\n", " \n\n").encode(),
    "indented": lambda text: f"\n{text}".replace("\n", "\n    ").encode(),
}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    authority = new_certificate(folder / "ca.pem")
    for name in ("server", "client"):
        new_certificate(folder / f"{name}.pem", authority)
    return folder


@pytest.mark.parametrize("way", SAVED)
def test_both_ends_take_pem_files_saved_in_any_way(tmp_path, keys, way):
    for file in keys.iterdir():
        (tmp_path / file.name).write_bytes(SAVED[way](file.read_text()))
    flags = ["--tls-cert", "server.pem", "--tls-key", "server.key", "--tls-client-ca", "ca.pem"]
    with Daemon(tmp_path / "store", *flags, cwd=tmp_path) as daemon:
        flags = ["--tls-cert", "client.pem", "--tls-key", "client.key", "--tls-ca", "ca.pem"]
        assert daemon.telesym("list", *flags, cwd=tmp_path, check=False).returncode == 0


def collect(folder, config):
    (folder / "config").write_text(config, encoding="utf-8")
    command = [TELESYMD, "collect", "--config", "config"]
    return run(*command, cwd=folder, env={"HOME": folder}, check=False)


@pytest.mark.parametrize("value", ['"a#b"', "'a#b'", '\u00a0"a"', "\u201ca\u201d", '"a'])
def test_a_value_that_would_be_misread_is_refused(tmp_path, value):
    done = collect(tmp_path, f"store ={value}\n")
    assert (done.returncode, os.listdir(tmp_path)) == (2, ["config"])
    assert "config: store has a # between quotes, a no-break space, or a curly" in done.stderr


def test_a_quote_inside_a_value_stays(tmp_path):
    (tmp_path / "Ann's, at home").mkdir()
    assert collect(tmp_path, 'store = "Ann\'s, at home"  # "old"\n').returncode == 0
    assert (tmp_path / "Ann's, at home" / "telesym.format").exists()
