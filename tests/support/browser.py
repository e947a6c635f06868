"""Debian's Chromium, driven by Playwright. Import the fixtures into a conftest.

KITH_FIREFOX names a Firefox to use instead; docs/methods/console.md says which Playwright can drive it.
"""

import os
import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = os.environ.get("KITH_FIREFOX")
PATIENCE_MS = 90_000
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
NARROW = {"viewport": {"width": 390, "height": 740}}
chromium_only = pytest.mark.skipif(bool(FIREFOX), reason="needs Chromium's touch events")


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (CHROMIUM or FIREFOX):
        pytest.skip("needs chromium")
    sync_api.expect.set_options(timeout=PATIENCE_MS)
    with sync_api.sync_playwright() as playwright:
        if FIREFOX:
            launched = playwright.firefox.launch(channel="moz-firefox", executable_path=FIREFOX)
        else:
            launched = playwright.chromium.launch(executable_path=CHROMIUM)
        with launched:
            yield launched


@pytest.fixture
def visit(browser):
    """Opens an address. The test fails if a script throws or opens an alert box, or the page asks anywhere else."""
    contexts, wrongs = [], []

    def open_page(address, **options):
        contexts.append(browser.new_context(**options))
        page, own = contexts[-1].new_page(), address.partition("#")[0].partition("?")[0]
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: wrongs.append(error))
        page.on("dialog", lambda box: (wrongs.append(box.message), box.dismiss()))
        page.on("request", lambda request: request.url.startswith((own, "data:")) or wrongs.append(request.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not wrongs


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]
