"""Fixtures that drive the system's Chromium."""

import os
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from benchmarks.harness.browser import NO_BACKGROUND_NETWORKING
from benchmarks.harness.installation import PLAIN_HOST

PLAIN_HOST_IS_LOCAL = [f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1", "--no-proxy-server"]
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

# Many waits are for a real worker, on cores that other tests share.
expect.set_options(timeout=120_000)


# Not for the session: Django refuses the database while Playwright's event loop is running.
@pytest.fixture
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Browser tests need Chromium on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable, args=[*NO_BACKGROUND_NETWORKING, *PLAIN_HOST_IS_LOCAL]
        )
        yield browser
        browser.close()


@pytest.fixture
def new_page(browser):
    """Opens a page with cookies of its own. A script error or a policy violation fails the test."""
    faults = []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(**options):
        # A request can slip past a route if a service worker takes over the page, or if Chromium
        # begins to intercept only then. So there is no worker, and it intercepts from the start.
        context = browser.new_context(**{"locale": "en-GB", "service_workers": "block", **options})
        context.route("about:nothing", lambda route: route.continue_())
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", note)
        return page

    yield open_page
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page(viewport={"width": 1280, "height": 800})


@pytest.fixture
def phone(new_page):
    return new_page(**PHONE)


@pytest.fixture
def assert_accessible():
    """Fails on a serious axe-core finding, or on a page that is wider than its window."""

    def check(page):
        options = {"resultTypes": ["violations"], "preload": False}
        serious = [
            (violation["id"], [node["html"] for node in violation["nodes"]])
            for violation in Axe().run(page, options=options).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
        assert serious == [], page.url
        width = page.evaluate("document.documentElement.scrollWidth")
        assert width <= page.viewport_size["width"], page.url

    return check
