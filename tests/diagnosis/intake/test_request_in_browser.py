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

    expect(page.get_by_label("Name")).to_be_focused()
    keys.type("diop, aissa")
    expect(page.locator("#suggestions")).to_contain_text("18 months")
    assert_accessible(page)
    keys.press("ArrowDown")
    # A late answer replaces the suggestions, and must leave the focus where it was.
    chosen = page.locator("[data-code]").element_handle()
    page.get_by_label("Name").dispatch_event("input")
    chosen.wait_for_element_state("hidden")
    expect(page.locator("[data-code]")).to_be_focused()
    for key in ("Enter", "Enter"):
        keys.press(key)
    expect(page.locator("#question")).to_contain_text(f"slide {slide['code']} is already waiting")
    expect(page.locator("#question")).to_be_focused()  # Autofocus waits for the first paint.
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
    phone.locator("#read-label").set_input_files(photo)
    expect(phone.locator("#slide-code")).to_have_text(slide["code"])
    expect(phone.locator("#about")).to_have_text("Aïssa Diop · É-1")


def test_a_scanned_label_chooses_its_patient_wherever_the_focus_is(server, api, page):
    api.post("requests", site=SITE, patient="HS-7", code="4", name="Akello Grace")
    slides = len(api.list("slides"))
    server.sign_in(page, "wanjiru")
    page.goto(f"{server.url}/sites/{SITE}/requests/new/")
    page.get_by_label("Requester").fill("Dr Sow")
    form = "[...new FormData(document.forms.request)].filter(([name]) => name !== 'patient')"
    before = page.evaluate(form)
    inputs = ("name", "patient", "age", "sex", "requester", "order_number", "code")
    for selector in (*(f"#id_{name}" for name in inputs), "#save-and-read"):
        page.fill("#id_patient", "")
        page.focus(selector)
        page.keyboard.type("\\000026HS-7\n4\n")
        expect(page.locator("#id_patient")).to_have_value("HS-7")
        assert page.locator(f"{selector}:focus").count() == (selector == "#id_age")
        assert page.evaluate(form) == before
    expect(page.locator("#suggestions")).to_contain_text("Known patient: HS-7")

    page.focus("#id_order_number")
    page.keyboard.type("ORD-1\n")
    expect(page.locator("#id_priority")).to_be_focused()
    expect(page.locator("#id_order_number")).to_have_value("ORD-1")
    assert len(api.list("slides")) == slides


def test_retyping_the_name_takes_back_the_chosen_patient(server, api, page):
    api.post("requests", site=SITE, patient="TW-1", name="Kato Mukasa", sex="male")
    server.sign_in(page, "wanjiru")
    page.goto(f"{server.url}/sites/{SITE}/requests/new/")
    page.fill("#id_name", "Kato Muk")
    page.get_by_role("button", name="TW-1").click()
    expect(page.locator("#id_patient")).to_have_value("TW-1")
    page.fill("#id_name", "Kate Mukasa")
    expect(page.locator("#id_patient")).to_have_value("")
    expect(page.locator("#id_sex")).to_have_value("")
