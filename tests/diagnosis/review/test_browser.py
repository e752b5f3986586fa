"""The bench in Chromium. The models' answers are the drawn truth, so no bundle is needed."""

import cv2
import pytest
from playwright.sync_api import expect

from diagnosis.intake import refiling
from diagnosis.models import Label, Note, Reading, Result
from diagnosis.review import readings
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis import lab
from tests.diagnosis.review.bench import button, finish_pages, saved, tap


def test_from_suspects_to_signature_by_keyboard(sit, site, reviewer, page, assert_accessible):
    lab.analysed_field(site, reviewer, infected=9, doubtful=3, white_cells=1)
    slide = lab.analysed_slide(site, reviewer, white_cells=0, flags=["blurred"])
    sit(page, reviewer, slide)
    press = page.keyboard.press
    expect(page.locator("#gallery")).to_be_focused()
    expect(page.locator("#headline")).to_have_text("No parasite confirmed yet")
    expect(page.locator("#other-cells .tile")).to_have_text(["White cell?"])
    press("Shift+A")
    expect(page.locator("#toast")).to_contain_text("Confirm three parasites")
    for _ in range(3):
        page.keyboard.down("i")  # Held down, it still confirms one cell.
    page.keyboard.up("i")
    expect(page.locator(".tile.infected")).to_have_count(1)
    for key in ("Shift+ArrowRight", "q"):
        press(key)
    expect(page.locator(".tile.unsure")).to_have_count(2)
    for key in "zii":
        press(key)
    finish_pages(page, "accept", lambda: press("Shift+A"))
    expect(page.locator("#urgent")).to_be_visible()

    # One more key decides the doubtful cells and the white cell, and nothing else.
    shown = page.locator(".tile:is(.doubtful, .other)").count()
    expect(page.locator("[data-command=dismiss] .count")).to_have_text(str(shown))
    press("d")
    saved(page)
    others = Label.objects.exclude(name="infected")
    assert (others.count(), {label.how for label in others}) == (shown, {"batch"})
    assert others.filter(name="white_cell").count() == 1
    assert_accessible(page)

    press("s")
    expect(button(page, "Show")).to_be_focused()
    press("Enter")
    expect(page.locator("#reject-others .count")).to_have_text("1")
    press("r")
    expect(page.locator("#sign-cautions")).to_contain_text("Field 2 is rejected (Out of focus)")
    button(page, "No gametocytes: sign").click()
    expect(page.locator("#sign-error")).to_contain_text("Choose the species")
    for key in "12":
        page.get_by_label("P. ovale", exact=False).first.focus()
        press(key)
    page.get_by_role("group", name="Stages of P. vivax").get_by_label("Schizont").check()
    page.get_by_label("Comment").fill("Pigment seen")
    assert_accessible(page)
    page.get_by_label("Who did you tell?").fill("Sister Awino")
    press("Enter")
    page.wait_for_url("**/results/**")
    result = Result.objects.get()
    assert (result.finding.films.thin.asexual, result.species) == (9, ["falciparum", "vivax"])
    assert result.reading.stages == {"vivax": ["schizont"]}
    assert {note.text for note in Note.objects.all()} == {"Pigment seen", "Sister Awino"}


def test_boxes_by_mouse_and_keyboard(sit, site, reviewer, page):
    drawn = draw_field(1, red_cells=12, cell_size=40)
    height, width = drawn.pixels.shape[:2]
    drawn.pixels[:, : width // 8] = 5
    cv2.circle(drawn.pixels, (width // 2, height // 2), 30, (220, 220, 220), -1)
    field = lab.store_drawing(site, reviewer, drawn.pixels, cells=[])
    reading = sit(page, reviewer, field.slide)

    def added():
        saved(page)
        return [cell for cell in lab.state(reading).cells if cell.name != "removed"]

    frame = page.locator("#viewer").bounding_box()
    x, y = frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2
    page.wait_for_load_state("networkidle")
    page.mouse.click(x - 0.45 * width * min(frame["width"] / width, frame["height"] / height), y)
    page.mouse.click(x, y)
    expect(page.locator("#toast")).to_contain_text("Added as “Uninfected”")
    [cell] = added()  # The click on the black surround added nothing.
    x0, y0, x1, y1 = cell.box
    assert ((x0 + x1) / 2, (y0 + y1) / 2) == pytest.approx((width / 2, height / 2), abs=4)

    page.mouse.move(x - 4, y - 4)
    page.mouse.down()
    page.mouse.move(x + 4, y - 4, steps=3)
    page.mouse.up()
    moved = added()[0].box
    assert (moved[0] > x0, moved[1], moved[2] - moved[0]) == (True, y0, x1 - x0)
    page.keyboard.press("Control+ArrowDown")
    assert (added()[0].box[:3], added()[0].box[3] > y1) == (moved[:3], True)
    page.keyboard.press("i")
    expect(page.locator("#marked-cells .tile.infected[data-drawn]")).to_have_count(1)
    for key in "zzzz":
        page.keyboard.press(key)
    assert added() == []


def test_by_touch_from_microscopist_to_reviewer(sit, site, microscopist, reviewer, phone):
    slide = lab.analysed_slide(site, reviewer, infected=9)
    sit(phone, microscopist, slide)
    tap(phone, "Select")
    for place in (0, 1):
        phone.locator(".tile").nth(place).tap()
    tap(phone, "Ring")
    expect(phone.locator(".tile.proposed")).to_have_count(2)
    tap(phone, "Hand over")
    expect(phone.locator("main")).to_contain_text("Labelled; awaits a reviewer")

    sit(phone, reviewer, slide)
    button(phone, "Ring").evaluate("(ring) => { ring.click(); ring.click(); }")
    expect(phone.locator(".tile.infected:not(.proposed)")).to_have_count(1)
    tap(phone, "Ring")
    tap(phone, "Ring")
    finish_pages(phone, "accept", lambda: tap(phone, "All infected"))
    tap(phone, "Urgent")
    phone.get_by_label("Who was told").fill("Ward 3, by phone")
    tap(phone, "Record the preliminary result")
    phone.wait_for_url("**/results/**")
    assert (Result.objects.get().status, Result.objects.get().finding.films.thin.asexual) == (
        "preliminary",
        9,
    )


def test_a_first_reader_can_warn_the_ward_after_signing(sit, site, reviewer, page):
    site.second_reader = True
    site.save()
    reading = sit(page, reviewer, lab.analysed_slide(site, reviewer, infected=3))
    lab.read(reading.slide, reviewer, parasites=3)
    page.reload()
    button(page, "Urgent").click()
    page.get_by_label("Who was told").fill("Ward 3")
    page.keyboard.press("Enter")
    page.wait_for_url("**/results/**")
    assert Result.objects.get().status == "preliminary"


def test_a_large_gallery_draws_only_what_is_in_view(sit, site, reviewer, page):
    slide = lab.analysed_slide(site, reviewer, red_cells=300, doubtful=290)
    sit(page, reviewer, slide)
    expect(page.locator("#doubtful-cells .tile[data-drawn]").first).to_be_in_viewport()
    assert page.locator(".tile").count() < 60
    count = page.locator("[data-command=dismiss] .count")
    expect(count).not_to_have_text("0")
    page.locator("#gallery").evaluate("(gallery) => (gallery.scrollTop = gallery.scrollHeight)")
    expect(page.locator("#doubtful-cells .tile[data-drawn]").last).to_be_in_viewport()
    page.keyboard.press("d")
    saved(page)
    assert 0 < Label.objects.count() < 80  # The cells that were scrolled past were never seen.


def test_a_count_by_eye_hides_no_parasite_of_the_photos(sit, site, reviewer, page):
    reading = readings.open_slide(lab.analysed_slide(site, reviewer, infected=1), reviewer)
    count = {"red_cells": 1200, "asexual": 90, "gametocytes": 0}
    key = lab.act(reading, reviewer, "manual_count", count=count)
    sit(page, reviewer, reading=reading)
    expect(page.locator("#progress-text")).to_have_text("1,200 red cells: enough photos")

    lab.act(reading, reviewer, "undo", of=key)
    lab.act(reading, reviewer, "manual_count", count=count | {"asexual": 0})
    sit(page, reviewer, reading=reading)
    expect(page.locator("#progress-text")).to_have_text("1,200 of 5,000 red cells")
    page.keyboard.press("i")
    expect(page.locator("#headline")).to_have_text("Positive")


def test_a_moved_slide_is_signed_under_the_patient_shown(sit, site, reviewer, page):
    slide = lab.analysed_slide(site, reviewer)
    sit(page, reviewer, slide)
    page.keyboard.press("s")
    expect(page.locator("#sign-subject")).to_have_text("Slide S1, patient P1")
    refiling.move_slide(slide, reviewer, patient="P2", reason="Wrong tube")
    page.locator("#sign-confirm").click()
    expect(page.locator("#news")).to_contain_text("now belongs to patient P2. It was under P1")
    assert not Result.objects.exists()

    # The signature now arrives, but its answer does not.
    page.route("**/sign/", lambda route: (route.fetch(), route.abort()))
    page.keyboard.press("s")
    expect(page.locator("#sign-subject")).to_have_text("Slide S1, patient P2")
    page.locator("#sign-confirm").click()
    page.wait_for_url("**/results/**")
    assert Result.objects.get().patient.code == "P2"


def test_a_field_check_shows_no_result(sit, site, reviewer, page):
    result = lab.signed_result(site, reviewer, infected=2)
    fields = result.snapshot["counted_fields"]
    check = readings.start(result.slide, Reading.Kind.FIELD_CHECK, reviewer, fields)
    sit(page, reviewer, reading=check)
    for key in "iis":
        page.locator("#gallery").press(key)
    saved(page)
    for absent in ("#tally", "#finish", "#sign-dialog", "[data-command=manual]"):
        expect(page.locator(absent)).to_be_hidden()
    button(page, "All cells checked").click()
    button(page, "Sign").click()
    expect(page.locator("#sign-headline")).to_have_text("Sign your check of this field")
    expect(page.locator("#species")).to_be_hidden()


def test_everything_is_in_reach_on_a_small_phone_in_french(
    sit, site, reviewer, new_page, assert_accessible
):
    field = lab.analysed_field(site, reviewer, infected=3, flags=["blurred", "dark"])
    phone = new_page(viewport={"width": 360, "height": 640}, has_touch=True, locale="fr")
    sit(phone, reviewer, field.slide)
    phone.context.set_offline(True)
    phone.locator("[data-stage=trophozoite]").tap()
    expect(phone.locator("#trouble")).to_be_visible()
    is_cut = "(each) => each.scrollWidth > each.clientWidth"
    assert not any(caption.evaluate(is_cut) for caption in phone.locator(".caption").all())
    phone.locator("[data-command=showField]").tap()
    is_on_top = """(button) => {
        const { x, y, width, height } = button.getBoundingClientRect();
        return [0.1, 0.9].every((down) =>
            button.contains(document.elementFromPoint(x + width / 2, y + down * height)));
    }"""
    for each in phone.locator(":is(.labels, .toolbar, .zoom) button:visible").all():
        assert each.evaluate(is_on_top), each.inner_text()
    assert_accessible(phone)
