"""Short steps at the bench, for tests in a browser."""

import re

from playwright.sync_api import expect

DOUBLE_TAP_MS = 350


def button(page, name):
    return page.get_by_role("button", name=name).first


def tap(page, name):
    """A deliberate tap, which is slower than the second half of a double tap."""
    page.wait_for_timeout(DOUBLE_TAP_MS)
    button(page, name).tap()


def saved(page):
    expect(page.locator("#save-state")).to_have_class("saved")


def cut_off(page):
    """Fail the page's calls to the API."""
    page.route(re.compile("/api/v1/"), lambda route: route.abort())


def finish_pages(page, command, press):
    """Decide page after page of suspects, each once its cells have been on screen."""
    while page.locator("#undecided").inner_text() != "All decided":
        expect(page.locator(f"[data-command={command}]")).to_be_enabled()
        press()
