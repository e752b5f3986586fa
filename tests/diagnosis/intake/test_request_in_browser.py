"""The "New request" form against the real server."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.diagnosis.api.remote import Remote

SITE = "requests"


@pytest.fixture(scope="module")
def api(server):
    server.run("add-site", SITE)
    return Remote(server.url, server.add_user("wanjiru", SITE, "reviewer"))


def test_people_who_save_at_once_get_different_lab_numbers(api):
    def register(n):
        return api.post("requests", site=SITE, patient=f"at-once-{n}")["code"]

    with ThreadPoolExecutor(6) as people:
        assert len(set(people.map(register, range(12)))) == 12


def test_requests_by_keyboard_alone_and_a_label_that_the_phone_reads(
    server, api, page, phone, assert_accessible
):
    server.sign_in(page, "wanjiru")
    page.goto(f"{server.url}/sites/{SITE}/requests/new/")
    keys = page.keyboard
    expect(page.get_by_label("Name")).to_be_focused()
    for text in ("Aïssa Diop", "É-1", "18", "m", "", "f"):
        keys.type(text)
        keys.press("Tab")
    keys.press("Enter")
    expect(page.locator("#saved")).to_contain_text("Aïssa Diop")
    (slide,) = api.list("slides", patient="É-1")
    page.evaluate("document.querySelector('.slide-label').style.zoom = 4")  # As a camera sees it.
    label = page.locator(".slide-label").screenshot()

    keys.type("diop, aissa")
    expect(page.locator("#suggestions")).to_contain_text("18 months")
    assert_accessible(page)
    for key in ("ArrowDown", "Enter", "Enter"):
        keys.press(key)
    expect(page.locator("#question")).to_contain_text(f"slide {slide['code']} is already waiting")
    for key in ("Tab", "Enter"):
        keys.press(key)
    expect(page.locator("#saved")).to_be_visible()
    assert len(api.list("slides", patient="É-1")) == 2

    page.goto(f"{server.url}/sites/{SITE}/capture/")
    page.get_by_role("button", name="Show a QR code").click()
    phone.goto(page.locator("code.secret").inner_text())
    phone.get_by_role("button", name="Pair", exact=True).tap()
    expect(phone.get_by_role("heading", name="Which slide?")).to_be_visible()
    photo = {"name": "label.png", "mimeType": "image/png", "buffer": label}
    phone.locator("#scan-label").set_input_files(photo)
    expect(phone.locator("#slide-code")).to_have_text(slide["code"])
    expect(phone.locator("#about")).to_have_text("Aïssa Diop")
