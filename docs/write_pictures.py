"""Writes rules.png and tree.png from the example data. It needs Chromium on the PATH."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import duckmine

DOCS = Path(__file__).parent
EXAMPLES = DOCS.parent / "examples"

pages = {
    "rules": duckmine.rules(EXAMPLES / "receipts.csv", basket="receipt", item="product").plot(),
    "tree": duckmine.tree(EXAMPLES / "customers.csv", target="churned", max_depth=3).plot(),
}
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for name, page in pages.items():
        tab = browser.new_page(viewport={"width": 1060, "height": 900}, offline=True)
        tab.set_content(page.html)
        tab.wait_for_selector("body[aria-busy=false]")
        tab.locator("figure").first.screenshot(path=DOCS / f"{name}.png")
