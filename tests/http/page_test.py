"""The web page, in headless Chromium. Screenshots go among the test's outputs."""

import base64
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from selenium.webdriver import ActionChains, Chrome, ChromeOptions, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

from tests.cli.relay import Relay
from tests.cli.subject import FILE, line_of
from tests.http.web import Web, crash_report, leaf_module, make_token, with_id
from tests.profile.flame_graph_test import CHROMIUM_FLAGS

AT_LEAF = f"demo::Leaf(int) at {FILE}:{line_of('leaf')}"
MARKUP = "<img src=x onerror=alert(1)><b>bold"


class Page:
    def __init__(self, chrome):
        self.chrome = chrome

    def open(self, web, view):
        self.chrome.get(f"{web.url}/#{view}")

    def element(self, name):
        return self.chrome.find_element("id", name)

    def all(self, selector):
        return self.chrome.find_elements("css selector", selector)

    def shows(self, name, text):
        WebDriverWait(self.chrome, 40, 0.05).until(lambda _: text in self.element(name).text)
        return self.element(name).text

    def press(self, *keys):
        ActionChains(self.chrome).send_keys(*keys).perform()

    def paste(self, text):
        self.element("report").clear()
        self.element("report").click()
        self.chrome.execute_cdp_cmd("Input.insertText", {"text": text})

    def drop(self, name, data):
        script = """
            const dataTransfer = new DataTransfer();
            const bytes = Uint8Array.from(atob(arguments[1]), (c) => c.charCodeAt(0));
            dataTransfer.items.add(new File([bytes], arguments[0]));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));"""
        self.chrome.execute_script(script, name, base64.b64encode(data).decode())

    def theme(self, name):
        features = [{"name": "prefers-color-scheme", "value": name}]
        self.chrome.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        return self.all("body")[0].value_of_css_property("background-color")

    def photograph(self, name):
        if folder := os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR"):
            self.chrome.save_screenshot(f"{folder}/{name}.png")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """It can reach 127.0.0.1, and nothing else."""
    options = ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag.replace("~NOTFOUND", "~NOTFOUND, EXCLUDE 127.0.0.1"))
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    home = str(tmp_path_factory.mktemp("home"))
    service = Service("/usr/bin/chromedriver", env={"PATH": "/usr/bin:/bin", "HOME": home})
    with Chrome(service=service, options=options) as chrome:
        yield chrome


@pytest.fixture
def page(browser):
    page = Page(browser)
    page.theme("light")
    yield page
    # Script errors and breaches of the content security policy come here.
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def test_a_pasted_crash_is_symbolized_from_the_keyboard(page, web, app):
    web.upload(app.path)
    page.open(web, "crash")
    page.paste(crash_report(app) + MARKUP)
    page.press(Keys.TAB, Keys.ENTER)
    assert MARKUP in page.shows("symbolized", AT_LEAF)
    (mark,) = page.all("mark")
    assert AT_LEAF in mark.text
    assert "1 frame in 1 crash" in page.element("crash-status").text
    assert not page.all("main img, main b") and not page.element("token-form").is_displayed()
    page.photograph("crash")
    assert page.theme("light") != page.theme("dark")
    page.photograph("crash-dark")


def test_ids_and_hiding_the_runtime_apply(page, web, app):
    web.send("PUT", "/v1/files/app", app.path.read_bytes())
    runtime = "/apex/com.android.art/lib64/libart.so (art_quick_invoke_stub+548)"
    page.open(web, "crash")
    page.paste(crash_report(app, with_id=False) + f"      #01 pc 0000000000001000  {runtime}\n")
    page.element("with").send_keys("xyz", Keys.ENTER)
    page.shows("crash-status", "with_ids")
    page.element("with").clear()
    page.element("with").send_keys(f"{app.id}, ", Keys.ENTER)
    assert runtime in page.shows("symbolized", AT_LEAF)
    page.element("hide-runtime").click()
    assert runtime not in page.shows("symbolized", AT_LEAF)


def test_a_dropped_report_is_sent_as_it_is(page, web, app):
    web.upload(app.path)
    page.open(web, "crash")
    page.drop("tombstone_00", crash_report(app).encode("utf-16"))
    page.shows("symbolized", AT_LEAF)


def test_dropped_and_chosen_files_are_uploaded(page, web, app, pie):
    page.open(web, "upload")
    page.drop(f"{MARKUP} #1?", app.path.read_bytes())
    page.drop("notes.txt", b"nonsense")
    page.element("files").send_keys(str(pie.path))
    text = page.shows("uploads", pie.id)
    assert app.id in text and "notes.txt: " in text and not page.all("main img, main b")
    assert web.call("GetBuild", id=app.id).json["build"]["files"][0]["name"] == f"{MARKUP} #1?"
    page.photograph("upload")


@pytest.fixture
def huge(tmp_path):
    """Far more than the daemon reads of a body that it refuses."""
    path = tmp_path / "huge"
    path.touch()
    os.truncate(path, 200 << 20)
    return str(path)


@pytest.mark.parametrize("limit", ["--quota", "--max-upload-size"])
def test_the_refusal_of_a_large_file_names_the_limit(page, tmp_path, huge, limit):
    with Web(tmp_path / "store", limit, "1MiB") as web:
        page.open(web, "upload")
        page.element("files").send_keys(huge)
        page.shows("uploads", limit)


class Cutter(Relay):
    """Hangs up on each large body. Whether a browser sees the daemon's own refusal is a race."""

    def _pump(self, source, sink, direction, _):
        limit = self.passed["up"] + (1 << 20) if direction == "up" else None
        super()._pump(source, sink, direction, limit)


def test_a_hidden_refusal_is_told_from_a_daemon_that_is_gone(page, web, huge):
    with Cutter(f"127.0.0.1:{web.port}") as relay:
        page.chrome.get(f"http://{relay.address}/#upload")
        page.element("files").send_keys(huge)
        assert "--quota or --max-upload-size" in page.shows("uploads", "The daemon is up")
        page.photograph("refused")
    page.open(web, "crash")
    web.stop()
    page.element("report-file").send_keys(huge)
    page.shows("crash-status", "The daemon did not answer.")


def test_the_refusal_of_a_large_report_names_the_limit(page, web, huge):
    page.open(web, "crash")
    page.element("report-file").send_keys(huge)
    assert re.search("16 MiB|16777216 bytes", page.shows("crash-status", " 16"))


def test_builds_are_listed_searched_and_opened(page, web, app, pie):
    web.send("PUT", f"/v1/files/{quote(MARKUP)}", pie.path.read_bytes())
    for number in range(51):
        web.send("PUT", "/v1/files/libgame.so", with_id(app, f"ab{number:02x}".ljust(40, "7")))
    page.open(web, "builds")
    page.shows("builds-status", "The first 50 builds")
    page.element("more").send_keys(Keys.ENTER)
    page.shows("builds-status", "52 builds")
    assert MARKUP in page.element("build-list").text and not page.all("main img, main b")
    for query, words in [("libnone.so", "No build"), ("libgame.so", "first 50"), ("ab07", "1 b")]:
        page.element("query").clear()
        page.element("query").send_keys(query, Keys.ENTER)
        page.shows("builds-status", words)
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    page.shows("build-list", "function names, files and lines, inlined frames")
    page.photograph("builds")


def test_missing_builds_are_ranked(page, web, app):
    modules = [{"id": "11" * 20, "name": MARKUP}, {"id": "22" * 20, "addresses": [*range(1500)]}]
    web.call("Symbolize", modules=[leaf_module(app) | module for module in modules])
    page.open(web, "crash")
    page.press(*[Keys.TAB] * 4, Keys.ENTER)
    page.shows("wanted", "1,500")
    rows = [[cell.text for cell in page.all(f"tr:nth-child({n}) td")][:3] for n in (1, 2)]
    assert rows == [["", "22" * 20, "1,500"], [MARKUP, "11" * 20, "1"]]
    page.photograph("missing")


def test_a_token_is_asked_for_and_kept(page, tmp_path, app):
    token = make_token(tmp_path / "tokens", "acme", "upload")
    with Web(tmp_path / "store", "--tokens", tmp_path / "tokens") as web:
        web.upload(app.path, token=token)
        page.open(web, "builds")
        page.shows("builds-status", "needs a token")
        page.photograph("token")
        page.element("token").send_keys("wrong", Keys.ENTER)
        page.shows("builds-status", "does not know the token")
        page.element("token").send_keys(f" {token} ", Keys.ENTER)
        page.shows("build-list", app.id)
        page.chrome.refresh()
        page.shows("build-list", app.id)


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<title>Another origin</title>")


def test_a_page_of_another_origin_cannot_delete_a_build(page, web, app):
    web.upload(app.path)
    script = """const [url, body, done] = arguments;
        fetch(url, {method: "POST", mode: "no-cors", body}).catch(() => {}).then(() => done());"""
    request = [f"{web.url}/v1/DeleteBuild", f'{{"id": "{app.id}"}}']
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.chrome.get(f"http://127.0.0.1:{other.server_port}/")
        page.chrome.execute_async_script(script, *request)
        other.shutdown()
    assert b'route="/v1/DeleteBuild",status="403"} 1' in web.get("/metrics").body
    page.open(web, "crash")
    assert web.call("GetBuild", id=app.id).status == 200
    page.chrome.execute_async_script(script, *request)
    assert web.call("GetBuild", id=app.id).status == 404
