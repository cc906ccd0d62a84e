"""One small way to drive a page in Chromium and in Firefox.

Playwright cannot drive Debian's Firefox, so that one goes through Mozilla's Marionette.
"""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PATIENCE = 120
LAPTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 800}
_SWIPE_STEPS = 10


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the browser never got there"
        time.sleep(0.05)
    return value


class Page:
    """A subclass gives `evaluate`, `click`, `save` and `touch`."""

    def of(self, selector, expression):
        """Evaluates the expression with each matching element as `it`."""
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"Array.from({found}, (it) => {expression})")

    def texts(self, selector):
        return self.of(selector, "it.textContent")

    def rows(self, table):
        return self.of(f"{table} tbody tr", "Array.from(it.cells, (cell) => cell.textContent)")

    def set(self, selector, value, event="change"):
        """A slider fires "input" while it is dragged, and "change" only on release."""
        fire = f"it.dispatchEvent(new Event('{event}'))"
        assert self.of(selector, f"(it.value = {value}, {fire})") == [True]

    def settle(self):
        eventually(lambda: not self.of("#view:not([aria-busy=false])", "1"))

    def rest(self):
        """A touch during a fling only stops it, and one before a paint hits the last frame."""
        still = """(async () => {
            const before = scrollY;
            for (let frame = 0; frame < 10; frame++) await new Promise(requestAnimationFrame);
            return scrollY === before;
        })()"""
        eventually(lambda: self.evaluate(still))

    def swipe(self, selector, right=0, up=0):
        """Moves a finger from the element's middle. Returns how far the page was scrolled then."""
        self.rest()
        self.of(selector, "it.scrollIntoView({block: 'center'}) ?? null")
        self.rest()
        [box] = self.of(selector, "it.getBoundingClientRect().toJSON()")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        scrolled, shares = self.evaluate("scrollY"), range(_SWIPE_STEPS + 1)
        self.touch([(x + right * k / _SWIPE_STEPS, y - up * k / _SWIPE_STEPS) for k in shares])
        return scrolled


class ChromiumPage(Page):
    def __init__(self, page):
        self.page, self.evaluate, self.click = page, page.evaluate, page.click

    def save(self, button):
        with self.page.expect_download() as download:
            self.click(button)
        return download.value.suggested_filename, download.value.path().read_bytes()

    def touch(self, path):
        session = self.page.context.new_cdp_session(self.page)
        for k, (x, y) in enumerate(path):
            event = {"type": "touchMove" if k else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            session.send("Input.dispatchTouchEvent", event)
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class FirefoxPage(Page):
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def save(self, button):
        before = set(self.downloads.iterdir())
        self.click(button)

        def finished():
            new = set(self.downloads.iterdir()) - before
            whole = len(new) == 1 and (file := new.pop()).suffix != ".part"
            return whole and file.stat().st_size and (file.name, file.read_bytes())

        return eventually(finished)

    def touch(self, path):
        """WebDriver's own touches reach a page's listeners but never scroll, unlike native ones."""
        left, top = self.evaluate("[mozInnerScreenX, mozInnerScreenY]")
        send = "window.windowUtils.sendNativeTouchPoint(0, ...arguments, 1, 90, null)"
        contact, lifted = 2, 4
        with self.driver.using_context("chrome"):
            for state, (x, y) in [*((contact, place) for place in path), (lifted, path[-1])]:
                self.driver.execute_script(send, [state, round(left + x), round(top + y)])


@contextmanager
def chromium():
    """Gives a function that opens a file, and fails on any console error or network request."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        software_gl = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=program, args=software_gl)

        def open_file(path, phone=False):
            screen = {
                "viewport": PHONE if phone else LAPTOP,
                "has_touch": phone,
                "is_mobile": phone,
            }
            page = browser.new_page(offline=True, **screen)
            page.set_default_timeout(1000 * PATIENCE)
            page.on("pageerror", faults.append)
            page.on("console", lambda line: line.type == "error" and faults.append(line.text))
            local = "file:", "data:", "blob:"
            page.on("request", lambda each: each.url.startswith(local) or faults.append(each.url))
            page.goto(Path(path).resolve().as_uri())
            return page

        yield open_file
        browser.close()
    assert faults == []


@contextmanager
def _display():
    """Headless Firefox has no WebGL, so it gets an X server of its own."""
    command = "Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x1000x24"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
                patch.delenv("WAYLAND_DISPLAY", raising=False)
                yield
        finally:
            server.terminate()


@contextmanager
def firefox(folder, phone):
    if not ((program := shutil.which("firefox-esr")) and shutil.which("Xvfb")):
        pytest.skip("needs Debian's firefox-esr and xvfb")
    marionette = pytest.importorskip("marionette_driver.marionette")
    (downloads := folder / "downloads").mkdir()
    coarse, fine_and_hovering = 1, 6
    prefs = {
        "network.dns.disabled": True,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "webgl.force-enabled": True,
        "dom.w3c_touch_events.enabled": int(phone),
        "ui.primaryPointerCapabilities": coarse if phone else fine_and_hovering,
        "ui.allPointerCapabilities": coarse if phone else fine_and_hovering,
    }
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    files = {"workspace": str(folder), "gecko_log": str(folder / "firefox.log")}
    with _display():
        driver = marionette.Marionette(bin=program, port=port, prefs=prefs, **files)
        try:
            driver.start_session()
            driver.timeout.script = PATIENCE
            with driver.using_context("chrome"):
                # Firefox's own toolbar would keep the window wider than a phone.
                driver.execute_script("document.documentElement.style.minWidth = 0")
            driver.set_window_rect(**(PHONE if phone else LAPTOP))
            yield FirefoxPage(driver, downloads)
        finally:
            driver.cleanup()
