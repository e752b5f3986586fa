"""Photos of a thick film in a review, alone and beside other counts."""

import itertools

import pytest
from playwright.sync_api import expect

from diagnosis.analysis import crops, jobs
from diagnosis.models import Label, Reading, Result, Slide
from diagnosis.review import gallery, readings
from diagnosis.review.totals import FieldTotal, Totals
from diagnosis.vision.analysis import Analysis, Cell
from tests.diagnosis import lab
from tests.diagnosis.review.bench import button, finish_pages, saved

CLEAR = {"fields": 100, "white_cells": 0, "asexual": 0, "gametocytes": 0}


def test_each_film_is_counted_against_its_own_cells(site, reviewer):
    lab.thick_field(site, reviewer, suspects=3, white_cells=8)
    slide = lab.analysed_slide(site, reviewer, red_cells=40, false_alarms=1)
    reading = readings.open_slide(slide, reviewer)
    lab.decide(reading, reviewer, parasites=2)
    state = lab.state(reading)
    thin, thick = state.finding.films.thin, state.finding.films.thick
    assert (thick.method, thick.asexual, thick.white_cells, thick.per_ul) == ("photos", 2, 8, 2000)
    assert (thin.red_cells, thin.asexual, state.finding.per_ul) == (40, 0, 2000)
    listed = [
        (e.group, e.cell.name) for e in gallery.entries(state) if e.field.film.name == "thick"
    ]
    assert listed[2:] == [("suspect", "artefact"), *[("counted", "white_cell")] * 8]


def test_the_queue_does_not_divide_thick_suspects_by_red_cells(site, reviewer):
    lab.thick_field(site, reviewer, suspects=6, white_cells=8)
    slide = lab.analysed_slide(site, reviewer, red_cells=40)
    slide.refresh_from_db()
    assert slide.suspected_percent == pytest.approx(100 * 6000 / 5_000_000)


def test_neither_count_hides_the_others_parasites(site):
    for seen in itertools.product([0, 2], repeat=7):
        white, asexual, gametocytes, set_aside, *by_eye = seen
        photo = FieldTotal(1, "", "thick", white, asexual, gametocytes, set_aside=set_aside)
        count = {"fields": 100, **dict(zip(list(CLEAR)[1:], by_eye, strict=True))}
        finding = Totals(Reading(slide=Slide(site=site), thick_count=count), [photo]).finding
        found = asexual or gametocytes or any(by_eye[1:])
        outcome = "positive" if found else "inconclusive" if set_aside else "none_seen"
        assert finding.outcome == outcome, seen
        assert bool(finding.films.thick.asexual) == bool(asexual or by_eye[1]), seen
        assert finding.has_gametocytes == bool(gametocytes or by_eye[2]), seen


def test_practice_gets_no_box_on_a_suspect(site, reviewer):
    field = lab.thick_field(site, reviewer, suspects=3, white_cells=2)
    practice = readings.start(field.slide, Reading.Kind.PRACTICE, reviewer, [field.pk])
    assert {cell.name for cell in lab.state(practice).cells} == {"white_cell", "removed"}


def test_with_none_confirmed_signing_asks_for_the_eyepiece(sit, site, reviewer, page):
    sit(page, reviewer, lab.thick_field(site, reviewer, suspects=2, white_cells=3).slide)
    expect(page.locator("#progress-text")).to_have_text("3 of 500 white cells")
    expect(page.locator("#counted-cells .tile")).to_have_count(3)
    finish_pages(page, "dismiss", lambda: page.keyboard.press("d"))
    expect(page.locator(".tile.artefact")).to_have_count(2)
    saved(page)
    page.keyboard.press("s")
    expect(page.locator("#sign-headline")).to_have_text("Inconclusive")
    page.keyboard.type("100")
    page.keyboard.press("Tab")
    expect(page.locator("#sign-headline")).to_have_text("No parasites seen")
    page.locator("#sign-confirm").click()
    page.wait_for_url("**/results/**")
    assert Result.objects.get().reading.thick_count == CLEAR


def test_a_reviewer_overrules_the_film(sit, site, reviewer, page, sent_tasks):
    field = lab.thick_field(site, reviewer, suspects=2)
    sit(page, reviewer, field.slide)

    def name_the_film(route):
        """Stand in for the explainer, with an answer that tells which analysis it is of."""
        asked = route.request.post_data_json
        said = [{"method": asked["methods"][0], "error": f"Of the {field.film} film"}]
        cells = [{"cell": ref, "explanations": said, "comparisons": []} for ref in asked["cells"]]
        route.fulfill(json=cells)

    page.route("**/explanations/**", name_the_film)
    page.keyboard.press("e")
    expect(page.locator("#maps-verdict")).to_contain_text("Of the thick film")
    page.keyboard.press("u")
    page.once("dialog", lambda question: question.accept())
    button(page, "Analyse as a thin film").click()
    expect(page.locator("#field-notes")).to_contain_text("Being analysed")
    expect(page.locator(".tile")).to_have_count(0)
    field.refresh_from_db()
    assert (field.film, Label.objects.count()) == ("thin", 0)

    # The first cell has the key that another cell had before, and must not get that one's map.
    cells = (Cell((10, 10, 40, 40), "infected", 0.9, 0.9, 0.9),)
    found = Analysis(field.width, field.height, lab.bundle().name, cells, ())
    jobs.store_analysis(field, crops.open_picture(field), found, lab.bundle())
    page.locator(".tile").click()
    expect(page.locator("#maps-verdict")).to_contain_text("Of the thin film")
