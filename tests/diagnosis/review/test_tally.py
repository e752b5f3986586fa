"""The tally in Chromium, for a reader whose eyes are on the microscope."""

import pytest
from playwright.sync_api import expect

from diagnosis.intake import refiling
from diagnosis.models import Result
from diagnosis.review import leases, readings
from tests.diagnosis import lab
from tests.diagnosis.results import eyepiece
from tests.diagnosis.review.bench import button, cut_off, saved

STORED = "JSON.stringify([localStorage, sessionStorage])"


@pytest.fixture
def slide(sit, site, reviewer):
    return eyepiece.request(site, reviewer)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def totals(page):
    return page.locator(".pad:visible [data-total]")


def test_a_microscopist_proposes_a_species_and_hands_over(sit, slide, microscopist, reviewer, page):
    reading = sit(page, microscopist, slide)
    for key in ("Enter", "Space"):  # Either key changes the film, and then Space counts again.
        button(page, "Thick film").click()
        button(page, "Thin film").press(key)
        press(page, *"111111", *["Space"] * 5)
    press(page, "2", "2", "2", "Enter")
    page.locator("#species").get_by_label("P. vivax").check()
    page.get_by_label("Comment").fill("Amina has pigment")
    assert "Amina" not in page.evaluate(STORED)
    button(page, "Go on counting").click()
    press(page, "Space", "Enter")
    button(page, "Hand over to a reviewer").click()
    page.wait_for_url("**/queue/")
    assert lab.fresh(reading).manual_count == {"red_cells": 125, "asexual": 12, "gametocytes": 0}

    sit(page, reviewer, slide)
    expect(totals(page)).to_have_text(["12", "125", "0"])
    press(page, "Enter")
    expect(page.locator("#species")).to_contain_text("Proposed by microscopist")
    expect(page.locator("#species")).to_contain_text("second species")
    page.locator("#sign-next").press("Space")  # As a reader would who had not meant to finish.
    page.locator("#sign-confirm").click()
    page.wait_for_url("**/results/**")
    result = Result.objects.get()
    assert (result.species, result.reading.comment.text) == (["vivax"], "Amina has pigment")


def test_no_parasites_seen_saves_its_fields_only_by_signing(sit, slide, reviewer, page):
    reading = sit(page, reviewer, slide)
    press(page, "Space", "x")
    expect(page.locator("#sign-headline")).to_have_text("No parasites seen")
    page.reload()
    expect(totals(page).last).to_have_text("1")
    press(page, "Enter")
    expect(page.locator("#sign-headline")).to_have_text("Inconclusive")
    assert lab.fresh(reading).thick_count["fields"] == 1
    press(page, "Escape", "x")
    expect(page.locator("#sign-next")).to_be_focused()
    press(page, "Enter")
    page.wait_for_url("**/queue/")
    assert Result.objects.get().finding.is_clear


@pytest.mark.parametrize("locale", ["en-GB", "fr"])
def test_no_trouble_moves_or_covers_a_button(sit, slide, reviewer, admin, new_page, locale):
    phone = new_page(viewport={"width": 360, "height": 640}, has_touch=True, locale=locale)
    reading = sit(phone, reviewer, slide)
    places = """() => [...document.querySelectorAll(":is(.pad:not([hidden]), .finish) button")]
        .map((button) => {
            const { x, y, width, height } = button.getBoundingClientRect();
            return [x, y, width, height, button.contains(document.elementFromPoint(x + 20, y + 2))];
        })"""
    before = phone.evaluate(places)
    cut_off(phone)
    phone.locator(".pad:visible .parasite").tap()
    phone.evaluate("dispatchEvent(new Event('online'))")
    expect(phone.locator("#trouble")).to_be_visible()
    assert phone.evaluate(places) == before

    leases.release(slide, reviewer)
    lab.act(reading, admin, "thick_count", count=eyepiece.NOTHING | {"fields": 7})
    leases.release(slide, admin)
    phone.unroute_all(behavior="wait")
    expect(phone.locator("#compare")).to_be_visible()
    assert phone.evaluate(places) == before
    press(phone, "1")
    expect(totals(phone).first).to_have_text("2")


def test_an_outcome_without_counts_stays_until_it_is_removed(sit, slide, reviewer, page):
    reading = readings.open_slide(slide, reviewer)
    stated = eyepiece.NOTHING | {"stated": "seen", "stated_per_ul": 300_000}
    lab.act(reading, reviewer, "thick_count", count=stated)
    sit(page, reviewer, reading=reading)
    expect(page.locator("#stated")).to_contain_text("Parasites seen, 300,000 per µL")
    expect(page.locator("#none-seen")).to_be_disabled()
    press(page, "1", "t")
    page.locator("#thick-white_cells").fill("10")
    page.get_by_label("Measured white cells").fill("4000")
    press(page, "Enter")
    expect(page.locator("#density")).to_have_text("400 per µL")
    counted = {"asexual": 1, "white_cells": 10}
    assert lab.fresh(reading).thick_count == stated | counted
    page.locator("#remove-stated").click()
    saved(page)
    assert lab.fresh(reading).thick_count == eyepiece.NOTHING | counted


def test_of_two_counts_far_apart_the_signer_chooses(sit, slide, reviewer, phone, assert_accessible):
    reading = eyepiece.count(slide, reviewer, {"stated": "seen", "stated_per_ul": 300_000})
    thin = {"red_cells": 2000, "asexual": 4, "gametocytes": 0}
    lab.act(reading, reviewer, "manual_count", count=thin)
    sit(phone, reviewer, reading=reading)
    phone.locator("#finish").tap()
    expect(phone.locator("#count-choices label")).to_have_count(2)
    expect(phone.locator("#count-choices :checked")).to_have_count(0)
    expect(phone.locator("#count-choices label", has_text="300,000")).to_contain_text("Urgent")
    assert_accessible(phone)
    phone.locator("#sign-confirm").tap()
    expect(phone.locator("#count-choices input").first).to_be_focused()
    phone.locator("#count-choices label", has_text="10,000").tap()
    expect(phone.locator("#sign-urgent")).to_be_hidden()
    phone.locator("#sign-confirm").tap()
    phone.wait_for_url("**/results/**")
    assert Result.objects.get().per_ul == 10_000


def test_a_void_slide_offers_no_amendment(sit, slide, reviewer, admin, page):
    sit(page, reviewer, slide)
    cut_off(page)
    press(page, "1")
    leases.release(slide, reviewer)
    eyepiece.read(slide, admin, eyepiece.CLEAR)
    refiling.void_slide(slide, admin, reason="Wrong patient")
    page.unroute_all(behavior="wait")
    expect(page.locator("#trouble")).to_contain_text("This slide is void")
    expect(page.locator("#carry-over")).to_be_hidden()


def test_a_count_made_offline_brings_a_withdrawn_slide_back(sit, slide, microscopist, admin, page):
    sit(page, microscopist, slide)
    cut_off(page)
    press(page, "1")
    leases.release(slide, microscopist)
    refiling.withdraw_slide(slide, admin, reason="Empty")
    page.unroute_all(behavior="wait")
    with page.expect_navigation():
        button(page, "Bring it back with my changes").click()
    expect(totals(page).first).to_have_text("1")
    saved(page)
    assert slide.readings.get(finished_at=None).thick_count["asexual"] == 1


def test_a_third_reader_is_shown_both_others_first(sit, slide, reviewer, admin, make_member, page):
    slide.site.second_reader = True
    slide.site.save()
    eyepiece.read(slide, admin, eyepiece.HEAVY)
    eyepiece.read(slide, make_member("second", slide.site, "reviewer"), eyepiece.LIGHT)
    sit(page, reviewer, slide)
    press(page, "x")
    page.locator("#sign-confirm").click()
    expect(page.locator("#sign-error")).to_contain_text("320,000 parasites per µL")
    assert not Result.objects.exists()
    page.locator("#sign-confirm").click()
    expect(page.locator(".report .finding")).to_contain_text("Another reader found this")


def test_a_tally_that_was_walked_away_from_stops_renewing_its_lease(sit, slide, reviewer, page):
    page.clock.install()
    sit(page, reviewer, slide)
    page.wait_for_load_state("networkidle")
    page.clock.fast_forward("03:00")
    page.evaluate("""() => {
        const send = fetch;
        window.calls = 0;
        window.fetch = (...given) => (calls++, send(...given));
    }""")
    page.clock.run_for("01:00")
    assert page.evaluate("calls") == 0
    with page.expect_request("**/lease/"):
        press(page, "Shift")
        page.clock.run_for(1000)
