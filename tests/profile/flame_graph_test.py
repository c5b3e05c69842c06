"""The flame graph, in headless Chromium."""

import pytest
from selenium.webdriver import ActionChains, Chrome, ChromeOptions, Keys
from selenium.webdriver.chrome.service import Service

from tests.profile.profiles import Builder
from tests.support.daemon import TELESYM, run

ROW = 20
CHROMIUM_FLAGS = [
    "--headless=new",
    # Chromium's own sandbox does not start as root, or in most containers.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1200,700",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    home = str(tmp_path_factory.mktemp("home"))
    service = Service("/usr/bin/chromedriver", env={"PATH": "/usr/bin:/bin", "HOME": home})
    with Chrome(service=service, options=options) as chrome:
        yield chrome


class Page:
    def __init__(self, browser, folder):
        self.browser = browser
        self.folder = folder

    def open(self, builder, name="cpu.pb.gz"):
        page = self.folder / "flame.html"
        run(TELESYM, "report", builder.save(self.folder / name), "--flamegraph", page)
        self.browser.get(page.as_uri())

    def element(self, name):
        return self.browser.find_element("id", name)

    def text(self, name):
        return self.element(name).text

    def selected(self):
        return self.text("status").partition(": ")[2]

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def point(self, fraction, row):
        """Moves the mouse to a row, some way across the graph."""
        box = self.element("canvas").rect
        actions = ActionChains(self.browser, duration=0)
        x, y = box["x"] + fraction * box["width"], box["y"] + (row + 0.5) * ROW
        actions.w3c_actions.pointer_action.move_to_location(x, y)
        actions.perform()
        return self.text("tooltip").splitlines()

    def click(self, fraction, row):
        self.point(fraction, row)
        ActionChains(self.browser).click().perform()

    def pixel(self, fraction, row):
        script = """const [canvas, x, y] = arguments;
            return [...canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data]"""
        return self.browser.execute_script(script, self.element("canvas"), fraction, row * ROW + 4)


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == []


@pytest.fixture
def small():
    builder = Builder("cpu/nanoseconds")
    builder.stack("main parse+lex", 20_000_000)
    builder.stack("main walk walk", 60_000_000)
    builder.stack("main walk", 20_000_000)
    return builder


def test_widths_tooltips_and_zoom(page, small):
    page.open(small)
    assert page.text("total") == "cpu: 100 ms"
    assert page.point(0.19, 3) == ["lex (inlined)", "Total 20 ms (20.00%), self 20 ms (20.00%)"]
    assert page.point(0.21, 2) == ["walk", "Total 80 ms (80.00%), self 20 ms (20.00%)"]
    assert page.point(0.9, 3) == []
    assert (page.pixel(0.7, 3)[3], page.pixel(0.9, 3)[3]) == (255, 0)
    page.click(0.1, 2)
    assert page.point(0.9, 3)[0] == "lex (inlined)"
    page.element("reset").click()
    assert page.point(0.9, 2)[0] == "walk"


def test_the_keyboard(page, small):
    page.open(small)
    page.press(Keys.DOWN, Keys.DOWN)
    assert page.selected() == "walk"
    page.press(Keys.LEFT, Keys.ENTER)
    assert (page.selected(), page.point(0.9, 2)[0]) == ("parse", "parse")
    page.press(Keys.BACKSPACE, Keys.RIGHT)
    assert page.selected() == "walk"
    page.press(Keys.UP)
    assert page.selected() == "main"
    page.press(Keys.ESCAPE)
    assert page.selected() == "all" and not page.element("reset").is_enabled()


def test_search_counts_recursion_once(page, small):
    page.open(small)
    page.press("/", "WAL")
    assert page.text("matches") == "2 matches, 80.00%"
    assert page.pixel(0.5, 2) == page.pixel(0.5, 3) != page.pixel(0.15, 2)
    page.press(Keys.ENTER, "n")
    assert page.text("status").startswith("Total 60 ms")
    page.press(Keys.ESCAPE)
    assert page.text("matches") == ""


def test_the_theme_follows_the_system_and_the_button(page, small):
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    page.open(small)
    in_dark = sum(page.pixel(0.5, 1)[:3])
    page.element("theme").click()
    assert in_dark < 384 < sum(page.pixel(0.5, 1)[:3])


def test_names_stay_text(page):
    name = "</script><!--<script><img src=x onerror=alert(1)>&amp;\\\"'PROFILE_AS_JSON"
    builder = Builder("<b>type/<i>unit")
    builder.sample([builder.named(name)])
    page.open(builder, "<h2>file")
    assert page.point(0.5, 1)[0] == name
    assert (page.text("title"), page.text("total")) == ("<h2>file", "<b>type: 1 <i>unit")
    assert page.browser.find_elements("css selector", "img, b, i, h2") == []


def test_no_samples(page):
    page.open(Builder())
    page.press(Keys.DOWN, Keys.ENTER)
    assert page.text("total") == "No samples"


def test_a_frame_is_found_among_100000_and_at_a_depth_of_20000(page):
    builder = Builder()
    for first in range(100):
        for second in range(50):
            builder.stack(f"a{first} b{second}" + " c" * 19)
    builder.stack("deep " * 20_000 + "needle")
    page.open(builder)
    page.press("/", "needle", Keys.ENTER)
    assert page.selected() == "needle"
    graph = page.element("graph")
    row = 20_001 - graph.get_property("scrollTop") / ROW
    assert 0 <= row < graph.rect["height"] / ROW
    assert page.point(0.5, row)[0] == "needle"
