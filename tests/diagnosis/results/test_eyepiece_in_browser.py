"""The tally, in a browser, against a real server."""

import pytest
import requests
from playwright.sync_api import expect

# Playwright's own blocking misses the save that a page sends as it unloads.
FAILING_SAVES = """
const send = fetch;
window.fetch = (url, options) =>
  sessionStorage.down && url.endsWith("/actions/") ? Promise.reject() : send(url, options);
"""


@pytest.fixture
def lab(server):
    """A site with a reviewer and three requests. Gives its address and an API caller."""
    code = "eyepiece"
    server.run("add-site", code)
    token = server.add_user(code, code, "reviewer")

    def api(method, path, **data):
        headers = {"Authorization": f"Bearer {token}"}
        reply = requests.request(method, f"{server.url}/api/v1/{path}", json=data, headers=headers)
        assert reply.ok, reply.text
        return reply.json()

    for number in (1, 2, 3):
        api("POST", "slides/", site=code, code=f"S{number}", patient=f"P{number}")
    return code, api


def total(page, name):
    return page.locator(f".pad:visible [data-total={name}]")


def type_totals(page, **totals):
    page.locator("#type-totals").click()
    for name, value in totals.items():
        page.locator(f"#totals input:visible[id$={name}]").fill(str(value))
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#totals")).to_be_hidden()


def test_a_morning_at_the_microscope(server, lab, phone, assert_accessible):
    page, (code, api) = phone, lab
    page.add_init_script(FAILING_SAVES)
    page.on("dialog", lambda dialog: dialog.accept())
    server.sign_in(page, code)
    page.goto(f"{server.url}/sites/{code}/queue/")

    # A clear slide takes three actions, and the next one opens.
    page.locator("#next-slide").tap()
    page.get_by_role("button", name="No parasites seen in 100 fields").tap()
    page.get_by_role("button", name="Sign and open the next slide").tap()
    expect(page.locator("h1")).to_have_text("S2")
    expect(page.get_by_text("Slide S1 is signed: No parasites seen.")).to_be_visible()

    # Counting goes on with no connection, and survives a reload before it is saved.
    expect(page.locator("#save-state")).to_have_text("Saved")
    page.evaluate("sessionStorage.down = 'yes'")
    for step in ("parasite", "cell", "cell", "field"):
        page.locator(f".pad:visible [data-step={step}]").tap()
    for key in ("1", "3", "Backspace", "Space"):
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("#trouble")).to_contain_text("No connection")
    expect(page.locator(".pad:visible [data-total]")).to_have_text(["2", "2", "0", "2"])
    page.locator("#undo").tap()
    expect(total(page, "fields")).to_have_text("1")
    assert_accessible(page)

    # A count that was saved elsewhere meanwhile replaces neither, nor is replaced, unasked.
    review = f"reviews/{page.url.split('/')[-3]}/"
    other = {"fields": 100, "white_cells": 0, "asexual": 0, "gametocytes": 0}
    version = api("GET", review)["version"]
    api("POST", f"{review}actions/", id="other", version=version, type="thick_count", count=other)
    page.evaluate("sessionStorage.clear()")
    page.locator("#finish").tap()
    expect(page.locator(".clash")).to_contain_text("Fields: 100")
    page.get_by_label("Asexual parasites: 2").check()
    page.get_by_role("button", name="Save these answers").tap()
    expect(page.locator("#save-state")).to_have_text("Saved")
    assert api("GET", review)["thick_count"]["asexual"] == 2

    # The stopping rule is the server's, whenever the hundredth parasite came.
    type_totals(page, asexual=99, white_cells=330)
    expect(page.locator("#progress-text")).to_have_text("330 of 500 white cells")
    page.keyboard.press("1")
    expect(page.locator("#signal")).to_have_text("Enough. Now look for a second species.")
    type_totals(page, asexual=9000, white_cells=200)
    expect(page.locator("#signal")).to_contain_text("count in the thin film")
    page.get_by_role("button", name="Thin film").tap()
    type_totals(page, asexual=80, red_cells=990)
    page.keyboard.press("Space")
    expect(page.locator("#signal")).to_contain_text("Enough")

    # The answer to the signature is lost, and the page still finds the result.
    page.locator("#finish").tap()
    page.locator("#species").get_by_label("P. falciparum").check()
    page.get_by_role("group", name="Stages of P. falciparum").get_by_label("Ring").check()
    page.get_by_label("Comment").fill("Pigment seen.")
    page.get_by_label("Who did you tell?").fill("Dr Okello")
    assert_accessible(page)
    page.route("**/sign/", lambda route: (route.fetch(), route.abort()))
    page.get_by_role("button", name="Sign", exact=True).tap()
    finding = page.locator(".card.finding")
    expect(finding).to_contain_text("400,000 parasites per µL")
    for text in ("Urgent", "P. falciparum (ring)", "Pigment seen."):
        expect(finding).to_contain_text(text)
    expect(page.get_by_text("told Dr Okello")).to_be_visible()
    assert_accessible(page)
    assert page.evaluate("localStorage.length") == 0

    # A parasite that was not saved before a colleague signed is offered to an amendment.
    page.locator("#next-slide").tap()
    expect(page.locator("#save-state")).to_have_text("Saved")
    page.evaluate("sessionStorage.down = 'yes'")
    page.keyboard.press("1")
    review = f"reviews/{page.url.split('/')[-3]}/"
    seen = api("POST", f"{review}actions/", id="other", version=0, type="thick_count", count=other)
    api("POST", f"{review}sign/", version=seen["version"], revision=seen["revision"])
    page.reload()
    page.evaluate("sessionStorage.clear()")
    expect(page.locator("#trouble")).to_contain_text("Your last count is not in it")
    page.get_by_role("button", name="Amend with my changes").tap()
    page.get_by_role("button", name="Compare and decide").tap()
    expect(page.locator(".clash")).to_contain_text("Asexual parasites: 1")
