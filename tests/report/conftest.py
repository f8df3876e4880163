"""Headless Chromium. A test that uses it is marked slow."""

import shutil

import pytest

from tests.support.needs import lacking

QUIET = "--disable-background-networking --disable-component-update --disable-quic --disable-sync --no-first-run"


@pytest.fixture(scope="module")  # no longer, since Playwright holds the thread's event loop while it is open
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        lacking("browser", "no Chromium is on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET.split())


@pytest.fixture
def visit(browser):
    """Opens a file, and afterwards fails the test on any console message, dialog or request for anything else."""
    trouble, pages = [], []

    def open_page(path, address="", **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happening: trouble.append(str(happening)))
        page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or trouble.append(r.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []
