"""Opening pages in headless Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def opened(browser, path):
    """A tab with the page drawn. Fails on any request for something else, and on any error or warning."""
    faults = []
    with browser.new_context(offline=True, viewport={"width": 1200, "height": 900}) as context:
        tab = context.new_page()
        tab.set_default_timeout(15_000)
        tab.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        tab.on("pageerror", lambda error: faults.append(error.message))
        tab.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        tab.goto(path.as_uri())
        try:
            tab.frames[-1].wait_for_selector("body[aria-busy=false]")
            yield tab
        finally:
            assert faults == [], faults
