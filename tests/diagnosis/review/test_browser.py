"""The pages in Chromium, against the real server, worker and starter bundle."""

import itertools
import re

import cv2
import numpy as np
import pytest
import requests
from playwright.sync_api import expect

from benchmarks.harness.installation import wait_for
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field

numbers = itertools.count(1)


def drawn(infected=0, red_cells=120):
    return draw_field(next(numbers), red_cells=red_cells, infected=infected).pixels


class Lab:
    """A site on the shared server, with the reviewers ada and ben and the microscopist mia."""

    def __init__(self, server):
        self.server, self.url = server, f"{server.url}/sites/bench"
        server.run("add-site", "bench")
        self.token = server.add_user("ada", "bench", "reviewer")
        server.add_user("ben", "bench", "reviewer")
        server.add_user("mia", "bench", "microscopist")

    def send(self, slide, pixels):
        api, headers = (
            f"{self.server.url}/api/v1/fields/",
            {"Authorization": f"Bearer {self.token}"},
        )
        codes = {"site": "bench", "patient": f"P-{slide}", "slide": slide}
        sent = requests.post(api, codes, files={"image": encode(pixels)}, headers=headers).json()
        url = f"{api}{sent['id']}/"
        wait_for(lambda: requests.get(url, headers=headers).json()["status"] == "done", "analysis")

    def open(self, page, name, slide):
        self.server.sign_in(page, name)
        page.goto(f"{self.url}/queue/?q={slide}")
        page.get_by_role("button", name=re.compile(f"(Review|Continue) {slide}")).click()
        expect(page.locator(".tile[data-drawn]").first).to_be_visible()


@pytest.fixture(scope="module")
def lab(server):
    return Lab(server)


def saved(page):
    expect(page.locator("#save-state")).to_have_text("Saved")


def finish_pages(page, command, press):
    """Decide page after page, each once its cells have been on screen."""
    while page.locator("#undecided").inner_text() != "All decided":
        expect(page.locator(f"[data-command={command}]")).to_have_attribute(
            "aria-disabled", "false"
        )
        press()


def test_from_upload_to_signature(lab, page, assert_accessible):
    lab.server.sign_in(page, "ada")
    page.get_by_role("link", name="Upload", exact=True).click()
    page.get_by_label("Patient code").fill("<i>P1")
    page.get_by_label("Slide code").fill("UP")
    good = encode(drawn(infected=5))
    files = {
        "good.jpg": good,
        "report.jpg": b"%PDF-1.7",
        "again.jpg": good,
        "blank.jpg": encode(np.full((480, 640, 3), 225, np.uint8)),
    }
    page.get_by_label("Photos").set_input_files(
        [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()]
    )
    page.get_by_role("button", name="Upload", exact=True).click()
    batch = page.locator(".batch")
    expect(batch).to_contain_text("Analysed: 3 of 4. Need attention: 2.")
    for words in ("patient <i>P1", "The file is not an image", "counted once", "No red cells"):
        expect(batch).to_contain_text(words)
    expect(page.get_by_label("Patient code")).to_be_empty()
    assert_accessible(page)

    page.get_by_role("link", name="Open the slide").click()
    expect(page.locator(".field-cards > li")).to_have_count(2)
    assert_accessible(page)
    page.get_by_role("button", name="Review").click()
    saved(page)
    page.get_by_role("button", name="Ring").click()
    expect(page.locator("#headline")).to_contain_text("Parasitaemia 0.8")
    finish_pages(page, "dismiss", page.get_by_role("button", name="Dismiss page").click)

    page.get_by_role("button", name="Sign").click()
    expect(page.locator("#sign-blockers")).to_contain_text("1 field is flagged")
    page.get_by_role("button", name="Show").click()
    page.get_by_role("button", name="Reject").click()
    page.get_by_role("button", name="Not a thin smear").click()
    expect(page.locator("#field-notes")).to_contain_text("Rejected")
    page.get_by_role("button", name="Sign").click()
    page.get_by_role("button", name="No gametocytes: sign").click()
    expect(page.locator("#sign-error")).to_contain_text("Choose the species")
    page.get_by_label("P. vivax").check()
    page.get_by_role("button", name="No gametocytes: sign").click()

    expect(page.locator(".card.finding")).to_contain_text(re.compile(r"1 of 1[12]\d red cells"))
    expect(page.locator(".report")).to_contain_text("used: 1, rejected: 1")
    expect(page.locator(".examples img")).to_have_js_property("naturalWidth", 192)
    assert_accessible(page)


def test_the_demo_by_keyboard_alone(lab, page, assert_accessible):
    lab.server.sign_in(page, "ben")
    page.goto(f"{lab.url}/upload/")
    page.get_by_role("button", name="Load a demo").press("Enter")
    expect(page.locator(".banner.demo")).to_be_visible()
    expect(page.locator(".queue tbody tr")).to_have_count(3)
    expect(page.locator(".queue")).not_to_contain_text("in analysis")
    assert_accessible(page)
    press = page.keyboard.press

    def next_slide(code):
        page.wait_for_load_state()
        press("n")
        expect(page.locator("h1")).to_have_text(code)
        expect(page.locator("#gallery")).to_be_focused()

    def sign(*keys):
        press("s")
        expect(page.locator("#sign-dialog")).to_be_visible()
        for key in (*keys, "Enter"):
            press(key)
        page.wait_for_url("**/results/**")

    next_slide("DEMO-S003")
    press("Shift+A")
    expect(page.locator("#toast")).to_contain_text("Confirm three parasites")
    for _ in range(3):
        page.keyboard.down("i")  # Held down, it still confirms one cell.
    page.keyboard.up("i")
    expect(page.locator(".tile.infected")).to_have_count(1)
    press("i")
    press("i")
    finish_pages(page, "accept", lambda: press("Shift+A"))
    expect(page.locator("#urgent")).to_be_visible()
    assert_accessible(page)
    press("?")
    assert_accessible(page)
    press("Escape")
    press("s")
    expect(page.get_by_role("button", name="Show")).to_be_focused()
    press("Enter")
    press("r")
    press("Enter")
    expect(page.locator("#field-notes")).to_contain_text("Out of focus")
    sign("1")
    expect(page.locator(".card.finding")).to_contain_text(re.compile("Urgent.*P. falciparum", re.S))

    next_slide("DEMO-S001")
    press("Shift+ArrowRight")
    press("q")
    expect(page.locator(".tile.unsure")).to_have_count(2)
    press("z")
    expect(page.locator(".tile.unsure")).to_have_count(0)
    press("4")
    finish_pages(page, "dismiss", lambda: press("d"))
    sign("1")
    expect(page.locator(".card.finding")).to_contain_text("Gametocytes only")

    next_slide("DEMO-S002")
    finish_pages(page, "dismiss", lambda: press("d"))
    sign()
    expect(page.locator(".card.finding")).to_contain_text("No parasites seen in 1,3")
    page.wait_for_load_state()
    press("n")
    expect(page.locator("main")).to_contain_text("All done")


def test_boxes_by_mouse_and_keyboard(lab, page):
    pixels = drawn(infected=2)
    height, width = pixels.shape[:2]
    pixels = pixels.copy()
    cv2.circle(pixels, (width // 2, height // 2), 70, np.median(pixels[:8], (0, 1)).tolist(), -1)
    lab.send("BOX", pixels)
    lab.open(page, "ada", "BOX")

    def state():
        saved(page)
        return page.request.get(f"{page.url}sheet/").json()["state"]

    def added_box():
        return next(label["box"] for ref, label in state()["labels"].items() if ":a" in ref)

    before = state()["tally"]["red_cells"]
    page.get_by_role("button", name="Whole field").click()
    page.locator("#viewer").click()
    assert (state()["tally"]["red_cells"], state()["tally"]["positive"]) == (before + 1, False)
    x0, y0, x1, y1 = added_box()
    assert ((x0 + x1) / 2, (y0 + y1) / 2) == pytest.approx((width / 2, height / 2), abs=4)

    frame = page.locator("#viewer").bounding_box()
    x, y = frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2
    page.mouse.move(x - 4, y - 4)
    page.mouse.down()
    page.mouse.move(x + 4, y - 4, steps=3)
    page.mouse.up()
    moved = added_box()
    assert (moved[0] > x0, moved[1], moved[2] - moved[0]) == (True, y0, x1 - x0)
    page.keyboard.press("Control+ArrowDown")
    assert (added_box()[:3], added_box()[3] > y1) == (moved[:3], True)

    page.keyboard.press("i")
    expect(page.locator("#marked .tile.infected[data-drawn]")).to_have_count(1)
    page.keyboard.press("Delete")
    assert state()["tally"]["red_cells"] == before
    page.keyboard.press("Enter")
    page.keyboard.press("c")
    assert state()["tally"]["red_cells"] == before + 1
    assert [verdict["name"] for verdict in state()["verdicts"].values()] == ["checked"]


def test_by_touch_from_microscopist_to_reviewer(lab, phone, assert_accessible):
    lab.send("TAP", drawn(infected=9))

    def tap(name):
        phone.get_by_role("button", name=name).first.tap()

    lab.open(phone, "mia", "TAP")
    tap("Select")
    for place in (0, 1):
        phone.locator(".tile").nth(place).tap()
    tap("Ring")
    expect(phone.locator(".tile.proposed")).to_have_count(2)
    saved(phone)
    expect(phone.locator("#headline")).to_have_text("No parasite confirmed yet")
    assert_accessible(phone)
    tap("Hand over")
    expect(phone.locator("main")).to_contain_text("Labelled; awaits a reviewer")
    assert_accessible(phone)

    phone.context.clear_cookies()
    lab.open(phone, "ada", "TAP")
    for _ in range(3):
        tap("Ring")
    finish_pages(phone, "accept", lambda: tap("Accept page"))
    tap("Field")
    expect(phone.locator("#viewer")).to_be_visible()
    assert_accessible(phone)
    tap("Urgent")
    phone.get_by_label("P. falciparum").tap()
    phone.get_by_label("Who was told").fill("Ward 3, by phone")
    assert_accessible(phone)
    tap("Record the preliminary result")
    expect(phone.locator(".report")).to_contain_text("Ward 3, by phone")
    tap("Continue")
    saved(phone)
    tap("Sign")
    tap("No gametocytes: sign")
    expect(phone.locator(".page-head")).to_contain_text("Final result, version 2")
    assert_accessible(phone)


def test_a_dropped_connection_shows_and_loses_nothing(lab, page):
    lab.send("DROP", drawn(infected=5))
    lab.open(page, "ada", "DROP")
    page.context.set_offline(True)
    for key in "iiuz":
        page.keyboard.press(key)
    expect(page.locator("#trouble")).to_contain_text("No connection")
    expect(page.locator("#save-state")).to_have_text("Not saved: 4")
    expect(page.locator(".tile.infected")).to_have_count(2)

    # Now each save arrives but its answer does not, and then the page is reloaded.
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/actions/", lose_the_answer)
    with page.expect_event("requestfailed", lambda request: "actions" in request.url):
        page.context.set_offline(False)
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.locator("#save-state")).to_have_text("Not saved: 4")
    page.unroute_all(behavior="wait")
    saved(page)
    state = page.request.get(f"{page.url}sheet/").json()["state"]
    assert [label["name"] for label in state["labels"].values()] == ["infected"] * 2
    assert state["version"] == 4


def test_two_reviewers_at_once(lab, new_page):
    lab.send("TWO", drawn(infected=5))
    ada, ben = new_page(), new_page()
    lab.open(ada, "ada", "TWO")
    lab.server.sign_in(ben, "ben")
    ben.goto(f"{lab.url}/queue/?q=TWO")
    expect(ben.locator(".queue")).to_contain_text("With ada")
    ben.goto(ada.url)
    expect(ben.locator("#trouble")).to_contain_text("ada is working on this slide")
    expect(ben.get_by_role("group", name="Labels")).to_be_hidden()

    # Ada works on with no connection, and meanwhile gives the slide up from another tab.
    ada.route(re.compile("/(actions|lease)/"), lambda route: route.abort())
    ada.keyboard.press("i")
    expect(ada.locator("#save-state")).to_have_text("Not saved: 1")
    token = ada.locator("meta[name=csrf-token]").get_attribute("content")
    ada.request.post(f"{ada.url}leave/", headers={"X-CSRFToken": token})
    expect(ben.locator("#trouble")).to_be_hidden()
    ben.keyboard.press("ArrowRight")
    ben.keyboard.press("w")
    saved(ben)
    ben.get_by_role("button", name="Leave the bench").click()
    ben.wait_for_url("**/queue/")

    ada.unroute_all(behavior="wait")
    expect(ada.locator("#trouble")).to_contain_text("changed elsewhere")
    ada.get_by_role("button", name="Apply my changes").click()
    saved(ada)
    ada.reload()
    expect(ada.locator(".tile.infected")).to_have_count(1)
    expect(ada.locator(".tile.white_cell")).to_have_count(1)


def test_a_manual_count_on_a_slide_without_photos(lab, phone, assert_accessible):
    lab.server.sign_in(phone, "ada")
    phone.goto(f"{lab.url}/upload/")
    phone.get_by_label("Patient code").fill("P-HAND")
    phone.get_by_label("Slide code").fill("HAND")
    phone.get_by_role("button", name="Register the slide without photos").tap()
    phone.get_by_role("link", name="Edit").tap()
    phone.wait_for_url("**/details/")
    phone.get_by_label("Rapid test").select_option("falciparum")
    assert_accessible(phone)
    phone.get_by_role("button", name="Save").tap()
    phone.get_by_role("button", name="Manual count").tap()
    for label, count in [("Red cells counted", "2000"), ("asexual", "0"), ("Gametocytes", "0")]:
        phone.get_by_label(label).fill(count)
    assert_accessible(phone)
    phone.get_by_role("button", name="Save").tap()
    expect(phone.locator("#headline")).to_have_text("No parasites seen in 2,000 red cells")
    phone.locator("#finish").tap()
    phone.locator("#sign-confirm").tap()
    for words in ("7,500 parasites per µL", "Manual count", "The rapid test was reactive"):
        expect(phone.locator(".card.finding")).to_contain_text(words)
    phone.get_by_role("link", name="Slides").tap()
    phone.wait_for_url("**/slides/")
    assert_accessible(phone)


def test_the_bench_fits_a_phone_in_french(lab, new_page, assert_accessible):
    lab.send("FR", drawn(infected=2))
    phone = new_page(viewport={"width": 360, "height": 740}, has_touch=True, locale="fr")
    lab.server.sign_in(phone, "ada")
    phone.goto(f"{lab.url}/queue/?q=FR")
    phone.get_by_role("button", name="Lire FR").tap()
    expect(phone.locator("#save-state")).to_have_text("Enregistré")
    phone.get_by_role("button", name="Anneau").tap()
    expect(phone.locator("#headline")).to_contain_text("Parasitémie 0,8")
    assert_accessible(phone)
