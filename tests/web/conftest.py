import pytest
from playwright.sync_api import expect, sync_playwright

from support.needs import need_program
from support.pages import PHONE

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """It notes each request and script error, and says yes to each question."""
    with browser.new_context(viewport=PHONE) as context:
        page = context.new_page()
        page.urls, page.faults, page.dialogs = [], [], []
        page.on("request", lambda request: page.urls.append(request.url))
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("console", lambda note: "Security Policy" in note.text and page.faults.append(note))
        page.on("dialog", lambda dialog: (page.dialogs.append(dialog.type), dialog.accept()))
        yield page
