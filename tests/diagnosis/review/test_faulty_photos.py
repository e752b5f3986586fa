"""The bench's page of photos to keep or reject, in Chromium."""

from dataclasses import replace

from playwright.sync_api import expect

from diagnosis.models import Field
from diagnosis.review import blockers, gallery, readings
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis import lab
from tests.diagnosis.review.bench import button, saved


def fields_with(site, user, *flags, **drawing):
    return [lab.analysed_field(site, user, red_cells=12, flags=each, **drawing) for each in flags]


def verdicts(reading):
    return {each.field.number: (each.name, each.reason) for each in reading.verdicts.all()}


def test_all_faults_are_decided_by_keys_on_the_way_to_signing(
    sit, site, reviewer, page, assert_accessible
):
    flags = ["blurred"], ["dark"], ["blurred", "dark"], ["unknown_film"], []
    reading = sit(page, reviewer, fields_with(site, reviewer, *flags)[0].slide)
    page.keyboard.press("s")
    expect(page.locator("#sign-blockers")).to_contain_text("4 fields are flagged")
    page.locator("#sign-blockers button").press("Enter")
    expect(page.locator("#faults h3")).to_have_text(
        [
            "Blurred Refocus, hold the phone still and take it again.",
            "Too dark Turn the lamp up or open the condenser.",
            "Which film is this? It is not clearly a thin or a thick film. "
            "Say which it is, or take it again.",
        ]
    )
    expect(page.locator("#reject-others .count")).to_have_text("4")
    assert_accessible(page)
    for key in ("k", "z", "ArrowLeft", "r", "Shift+K", "k"):
        page.keyboard.press(key)
    # Neither way of keeping says which film the last one is.
    expect(page.locator("#faults-left")).to_have_text("Undecided: 1")
    page.keyboard.press("m")
    expect(page.locator("#sign-confirm")).to_be_visible()
    kept = ("accepted", "")
    assert verdicts(reading) == {1: ("rejected", "focus"), 2: kept, 3: kept, 4: kept}


def test_rejecting_the_others_spares_unseen_photos_and_confirmed_parasites(
    sit, site, reviewer, page
):
    [positive] = fields_with(site, reviewer, ["blurred"], infected=1)
    fields_with(site, reviewer, *[["blurred"]] * 7)
    page.set_viewport_size({"width": 360, "height": 640})
    reading = sit(page, reviewer, positive.slide)
    for key in "iv":
        page.keyboard.press(key)
    expect(page.locator(".fault-card").first).to_contain_text("Called infected or unsure: 1")
    expect(page.locator(".fault-card .suspect")).to_have_count(1)
    expect(page.locator("#reject-others .count")).to_have_text("3")
    button(page, "Reject the others").click()
    saved(page)
    assert set(verdicts(reading)) == {2, 3, 4}
    for key in ("Escape", "s"):
        page.keyboard.press(key)
    expect(page.locator("#sign-cautions")).to_contain_text("Fields 2, 3, 4 are rejected (Out of")


def test_naming_the_other_film_has_the_photo_analysed_again(sit, site, reviewer, page):
    [field] = fields_with(site, reviewer, ["unknown_film"])
    reading = sit(page, reviewer, field.slide)
    page.keyboard.press("k")
    page.locator("#faults").get_by_role("button", name="Thick film").click()
    expect(page.locator("#faults-dialog")).to_be_hidden()
    assert Field.objects.values_list("film", "film_is_given").get() == ("thick", True)
    assert not verdicts(reading)


def test_a_cell_that_the_models_dispute_is_shown_and_blocks_nothing(site, reviewer):
    drawn = draw_field(7, red_cells=40, cell_size=24)
    cells = [replace(cell, p_infected=0.01) for cell in drawn.cells]
    cells[5] = replace(cells[5], p_infected=0, detector_score=0.95, classifier_score=0.01)
    field = lab.store_drawing(site, reviewer, drawn.pixels, cells)
    state = lab.state(readings.open_slide(field.slide, reviewer))
    assert {each.cell.key: each.group for each in gallery.entries(state)}["5"] == gallery.DOUBTFUL
    assert 5 in field.analysis.tiled
    assert blockers.find(state) == []
