"""A large slide is reviewed by a sample, and a clear one by a second look."""

import csv
import io
import re
from collections import Counter

import numpy as np
import pytest
from django.core.management.color import no_style
from django.db import connection
from django.utils import timezone
from playwright.sync_api import expect

from benchmarks.harness.installation import wait_for
from diagnosis.analysis import crops, jobs
from diagnosis.exceptions import Conflict
from diagnosis.films import THICK
from diagnosis.intake import photos
from diagnosis.models import Field, Label, Result
from diagnosis.results import amendments, report, signing
from diagnosis.review import readings, sampling
from diagnosis.review.questions import OPEN, YES, Candidate, Questions
from diagnosis.review.state import checked_cells
from diagnosis.vision.analysis import INFECTED, WHITE_CELL, Analysis, Cell
from tests.diagnosis import lab
from tests.diagnosis.review.bench import button, cut_off, saved, tap

CLEAR = {"fields": 100, "white_cells": 0, "asexual": 0, "gametocytes": 0}
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True}


def scanned(site, user, parasites, false_alarms, white_cells=200, flags=(), late=0):
    """A thick film in one photo. Returns its slide, and the refs of its parasites."""
    draw = np.random.default_rng(0)
    scores = [*draw.beta(5, 2, parasites), *draw.beta(2, 5, false_alarms)]
    kinds = [(INFECTED, score, "") for score in scores] + [(WHITE_CELL, 0, "")] * white_cells
    kinds += [(INFECTED, 0.01, "gametocyte")] * late
    cells = tuple(
        Cell((n % 30 * 5, n // 30 * 5, n % 30 * 5 + 4, n // 30 * 5 + 4), name, p, p, p, guess)
        for n, (name, p, guess) in enumerate(kinds)
    )
    # The sample follows from the photo's id, which would otherwise depend on earlier tests.
    ids = [{"table": Field._meta.db_table, "column": "id"}]
    connection.ops.execute_sql_flush(connection.ops.sequence_reset_by_name_sql(no_style(), ids))
    field = photos.receive(site, user, patient="P1", slide="S1", data=lab.photo(red_cells=40)).field
    found = Analysis(field.width, field.height, lab.bundle("thick").name, cells, tuple(flags))
    jobs.store_analysis(field, crops.open_picture(field), found, lab.bundle("thick"))
    return Field.objects.get(pk=field.pk).slide, {f"{field.pk}:{n}" for n in range(parasites)}


def asked(reading):
    return {cell.ref: cell for cell in lab.state(reading).undecided}


def answer(reading, user, parasites):
    """Answer page after page rightly, and return the pages."""
    pages = []
    while page := asked(reading):
        right = sorted(page.keys() & parasites)
        for ref in right[:3]:
            lab.act(reading, user, "label", cells=[ref], name="infected")
        if right[3:]:
            lab.act(reading, user, "accept", cells=right[3:])
        if rest := sorted(page.keys() - parasites):
            lab.act(reading, user, "dismiss", cells=rest)
        pages.append(page)
    return pages


def sign_positive(reading, user, **answers):
    lab.act(reading, user, "species", species=["falciparum"])
    return lab.sign(reading, user, **answers)


def test_a_heavy_slide_is_signed_from_a_sample_and_says_so(site, reviewer, reviewer_api):
    slide, parasites = scanned(site, reviewer, 500, 200)
    reading = readings.open_slide(slide, reviewer)
    *of_suspects, of_white_cells = answer(reading, reviewer, parasites)
    judged = sum(map(len, of_suspects))
    assert judged <= 72
    assert [cell.name for cell in of_white_cells.values()] == ["white_cell"] * 24
    result = sign_positive(reading, reviewer)
    finding = result.finding
    assert finding.per_ul == pytest.approx(20_000, rel=0.25)
    # Counting all 500 in 200 would give 16,937 to 23,687.
    assert finding.per_ul_high / finding.per_ul_low > 1.5
    assert finding.per_ul_low < 20_000 < finding.per_ul_high

    said, today = f"judged {judged} of 700 suspect cells", timezone.localdate(None, site.zone)
    days = {"site": site.code, "start": today, "end": today}
    table = reviewer_api.get("/api/v1/reports/results-csv/", days).content.decode("utf-8-sig")
    assert said in next(csv.DictReader(io.StringIO(table)))["sampling"]
    assert said in str(report.describe(result)["films"])
    assert said in reviewer_api.get(f"/api/v1/results/{result.pk}/fhir/").text

    # Only what was judged is a label, and together the labels stand for every suspect.
    suspects = Label.objects.exclude(name="white_cell")
    assert (suspects.count(), round(sum(each.weight for each in suspects))) == (judged, 700)
    amended = lab.sign(amendments.reopen(slide, reviewer), reviewer, reason="Nothing new")
    assert amended.finding == finding


def test_neither_an_undo_nor_a_second_reader_draws_another_sample(site, reviewer, admin):
    site.second_reader = True
    site.save()
    slide, parasites = scanned(site, reviewer, 300, 200)
    reading = readings.open_slide(slide, reviewer)
    before = asked(reading)
    lab.act(reading, reviewer, "undo", of=lab.act(reading, reviewer, "dismiss", cells=[*before]))
    assert asked(reading).keys() == before.keys()
    pages = answer(reading, reviewer, parasites)
    assert sign_positive(reading, reviewer) is None
    second = readings.open_slide(slide, admin)
    assert [page.keys() for page in answer(second, admin, parasites)] == [p.keys() for p in pages]
    assert sign_positive(second, admin).cosigner == admin


def test_parasites_that_the_reviewer_picks_out_do_not_raise_the_estimate(site, reviewer):
    slide, parasites = scanned(site, reviewer, 400, 300)
    reading = readings.open_slide(slide, reviewer)
    answer(reading, reviewer, parasites)
    estimate = lab.state(reading).finding.per_ul
    lab.act(reading, reviewer, "accept", cells=sorted(parasites)[::3])
    assert lab.state(reading).finding.per_ul == pytest.approx(estimate, rel=0.05)

    lab.act(reading, reviewer, "accept", cells=sorted(parasites))
    lab.act(reading, reviewer, "dismiss", cells=[cell.ref for cell in lab.state(reading).notable])
    finding = lab.state(reading).finding
    assert (finding.per_ul, finding.is_estimate) == (16_000, False)


def test_a_light_infection_is_not_given_up_after_one_page(site, reviewer):
    slide, _none = scanned(site, reviewer, 0, 300)
    reading = readings.open_slide(slide, reviewer)
    ranked = sorted(lab.state(reading).notable, key=lambda cell: -cell.p_infected)
    answer(reading, reviewer, {ranked[60].ref})
    assert lab.state(reading).finding.outcome == "positive"


def test_a_likely_gametocyte_is_asked_about_however_low_its_score(site, reviewer):
    slide, parasites = scanned(site, reviewer, 500, 100, white_cells=0, late=1)
    pages = answer(readings.open_slide(slide, reviewer), reviewer, parasites)
    assert f"{slide.fields.get().pk}:600" in pages[1]


def test_a_dirty_photo_does_not_take_every_place_of_the_largest_suspects():
    dirt = [Candidate(0, n, OPEN, 0.1, area=900) for n in range(10)]
    rings = [Candidate(1 + n % 20, n, OPEN, 0.9, area=25) for n in range(200)]
    crescent = Candidate(1, 200, OPEN, 0.2, area=400)
    questions = Questions([*dirt, *rings, crescent], [], is_exhaustive=False)
    assert crescent in [questions.suspects[rank] for rank in questions.plan.always]


def test_false_white_cells_in_the_sample_lower_the_whole_count(site, reviewer):
    slide, parasites = scanned(site, reviewer, 3, 0)
    reading = readings.open_slide(slide, reviewer)
    for ref in parasites:
        lab.act(reading, reviewer, "label", cells=[ref], name="infected")
    with pytest.raises(Conflict, match="24 cells are undecided"):
        sign_positive(reading, reviewer)
    page = list(asked(reading))
    lab.act(reading, reviewer, "label", cells=page[:6], name="artefact")
    lab.act(reading, reviewer, "accept", cells=page)
    thick = sign_positive(reading, reviewer).finding.films.thick
    assert (thick.asexual, thick.white_cells, thick.per_ul) == (3, 150, 160)


def test_a_microscopists_proposals_turn_the_pages_and_count_for_nothing(site, microscopist):
    slide, _parasites = scanned(site, microscopist, 500, 200)
    reading = readings.open_slide(slide, microscopist)
    lab.act(reading, microscopist, "accept", cells=[*asked(reading)])
    assert len(asked(reading)) == sampling.PAGE
    assert lab.state(reading).finding.outcome == "inconclusive"


def test_no_page_mixes_the_films_and_the_white_cells_come_last(site, reviewer):
    slide, parasites = scanned(site, reviewer, 250, 20)
    thin = lab.analysed_field(site, reviewer, infected=5)
    pages = answer(readings.open_slide(slide, reviewer), reviewer, parasites)
    kinds = [{(cell.field_id == thin.pk, cell.name) for cell in page.values()} for page in pages]
    assert kinds[-2:] == [{(True, "infected")}, {(False, "white_cell")}]
    assert all(kind == {(False, "infected")} for kind in kinds[:-2])


def test_a_clear_slide_needs_one_page_and_no_verdict(site, reviewer):
    slide, _none = scanned(site, reviewer, 0, 300, flags=["blurred"])
    reading = readings.open_slide(slide, reviewer)
    lab.act(reading, reviewer, "thick_count", count=CLEAR)
    (page,) = answer(reading, reviewer, set())
    scores = sorted(cell.p_infected for cell in lab.state(reading).notable)
    assert sorted(cell.p_infected for cell in page.values()) == scores[-24:]
    result = lab.sign(reading, reviewer)
    assert (result.finding.is_clear, Label.objects.count()) == (True, 24)
    assert "24 likeliest suspects" in str(report.describe(result)["method"])


def test_a_dirty_photo_does_not_fill_the_second_look_of_a_small_slide(site, reviewer):
    dirty = lab.thick_field(site, reviewer, suspects=40, score=0.99)
    clean = [lab.thick_field(site, reviewer, suspects=2, score=0.8) for _ in range(3)]
    reading = readings.open_slide(dirty.slide, reviewer)
    lab.act(reading, reviewer, "thick_count", count=CLEAR)
    shown = Counter(cell.field_id for cell in asked(reading).values())
    assert [shown[each.pk] for each in (dirty, *clean)] == [18, 2, 2, 2]


def test_a_parasite_in_the_second_look_makes_the_photos_count(site, reviewer):
    slide, _none = scanned(site, reviewer, 0, 300, flags=["blurred"])
    reading = readings.open_slide(slide, reviewer)
    lab.act(reading, reviewer, "thick_count", count=CLEAR)
    answer(reading, reviewer, {lab.undecided(reading)[0]})
    with pytest.raises(Conflict, match="flagged"):
        sign_positive(reading, reviewer)
    lab.act(reading, reviewer, "verdict", field=slide.fields.get().pk, name="accepted")
    assert sign_positive(reading, reviewer).per_ul == 40


def test_a_finished_positive_count_by_eye_asks_nothing_of_its_photos(site, reviewer):
    slide, _parasites = scanned(site, reviewer, 500, 200, flags=["blurred"])
    reading = readings.open_slide(slide, reviewer)
    lab.act(reading, reviewer, "thick_count", count=CLEAR | {"white_cells": 200, "asexual": 600})
    finding = sign_positive(reading, reviewer).finding
    assert (finding.per_ul, finding.other_counts) == (24_000, ())


def test_parasites_that_were_only_reported_as_seen_are_counted_in_the_photos(site, reviewer):
    slide, parasites = scanned(site, reviewer, 500, 200)
    reading = readings.open_slide(slide, reviewer)
    lab.act(reading, reviewer, "thick_count", count=CLEAR | {"fields": 0, "stated": "seen"})
    answer(reading, reviewer, parasites)
    assert sign_positive(reading, reviewer).per_ul == pytest.approx(20_000, rel=0.25)


def test_one_parasite_among_many_suspects_has_an_interval_that_they_could_fill(site, reviewer):
    slide, _none = scanned(site, reviewer, 0, 700)
    reading = readings.open_slide(slide, reviewer)
    answer(reading, reviewer, {lab.undecided(reading)[0]})
    finding = sign_positive(reading, reviewer).finding
    # Were every suspect a parasite, that would be 28,000 per µL.
    assert finding.per_ul < finding.per_ul_high < 5_000


def test_a_preliminary_result_before_any_estimate_tells_of_all_unjudged_suspects(site, reviewer):
    slide, _parasites = scanned(site, reviewer, 500, 200)
    reading = readings.open_slide(slide, reviewer)
    lab.act(reading, reviewer, "label", cells=lab.undecided(reading)[:1], name="infected")
    result = signing.send_preliminary(reading, reviewer, **lab.as_seen(reading), told="Ward 3")
    assert "699 suspect cells were still undecided" in report.describe(result)["cautions"][0]


def test_a_suspect_outside_the_sample_is_no_label_even_in_a_checked_photo(site, reviewer):
    slide, _none = scanned(site, reviewer, 0, 100)
    reading = readings.open_slide(slide, reviewer)
    lab.act(reading, reviewer, "thick_count", count=CLEAR)
    answer(reading, reviewer, set())
    lab.act(reading, reviewer, "verdict", field=slide.fields.get().pk, name="checked")
    lab.sign(reading, reviewer)
    names = [cell.name for cell in checked_cells(slide.fields.get())]
    assert (names.count("infected"), names.count("unsure")) == (0, 76)


def reviewed(scores, photos, parasites, draw):
    """The plan after a faultless review, where the first scores are the parasites'."""
    keys = draw.integers(2**40, size=len(scores))
    order = sampling.ranking(scores, keys, photos)
    truth, judged = order < parasites, np.zeros(len(scores), bool)
    while not judged[(plan := sampling.Plan(keys[order], judged, truth & judged)).asked].all():
        judged = np.isin(np.arange(len(scores)), plan.asked)
    return plan


@pytest.mark.parametrize("parasites", [0, 5, 60, 300, 1500])
def test_every_review_ends_and_its_estimate_stays_possible(parasites):
    draw = np.random.default_rng(parasites)
    for _ in range(10):
        scores = np.concatenate([draw.beta(5, 2, parasites), draw.beta(2, 5, 400)])
        plan = reviewed(scores, draw.integers(40, size=len(scores)), parasites, draw)
        assert len(set(plan.asked)) == len(plan.asked) <= 10 * sampling.PAGE
        assert sorted(plan.asked + plan.reserve) == list(range(len(scores)))
        confirmed = plan.is_parasite.sum()
        assert confirmed <= plan.estimate.value <= (confirmed and confirmed + (~plan.judged).sum())


def test_a_dirty_photo_hides_no_parasites_of_the_others():
    draw, estimates = np.random.default_rng(0), []
    for _ in range(20):
        clean = [*0.9 * draw.beta(5, 2, 50), *draw.beta(2, 5, 300)]
        photos = np.concatenate([draw.integers(40, size=len(clean)), np.zeros(100)])
        plan = reviewed(np.array(clean + [0.99] * 100), photos, 50, draw)
        assert plan.is_parasite[: sampling.PAGE].sum() >= sampling.PAGE // 2
        estimates.append(plan.estimate.value)
    assert np.mean(estimates) == pytest.approx(50, rel=0.1)


def test_photos_that_come_or_go_leave_an_urgent_estimate_standing():
    def asking(kept, answers):
        cells = [c._replace(answer=answers.get(c.ref, OPEN)) for n in kept for c in film[n]]
        return Questions(cells, [], is_exhaustive=False)

    draw = np.random.default_rng(0)
    film = [
        [Candidate(n, place, OPEN, score) for place, score in enumerate(draw.random(100))]
        for n in range(40)
    ]
    answers = {}
    while not (questions := asking(range(20), answers)).is_answered:
        answers = {cell.ref: YES for cell in questions.asked}
    for kept in [*(range(n) for n in range(15, 26)), *(range(n, 20) for n in range(1, 5))]:
        questions = asking(kept, answers)
        seen = {"asexual": int(questions.plan.is_parasite.sum()), "gametocytes": 0}
        count = questions.count(THICK, len(kept), 2 * len(kept), **seen)
        assert count.asexual == pytest.approx(100 * len(kept), rel=0.25)


def test_in_a_browser_the_reviewer_taps_the_exceptions_and_confirms(sit, site, reviewer, page):
    slide, parasites = scanned(site, reviewer, 250, 20, white_cells=30)
    page.set_viewport_size({"width": 1920, "height": 1080})
    reading = sit(page, reviewer, slide)
    confirm, guessed = (
        page.locator("[data-command=confirmPage]"),
        page.locator(".guess-yes, .guess-no"),
    )
    expect(page.locator("#suspect-cells .tile.suspect")).to_have_count(4)
    expect(confirm).to_be_hidden()
    first = page.locator(".tile").first
    for kind in ("infected", "artefact"):  # A second tap turns it back.
        first.click()
        expect(first).to_contain_class(kind)
    for tile in page.locator("#suspect-cells .tile").all()[:4]:
        tile.click()
    while waiting := saved(page) or asked(reading):
        expect(guessed).to_have_count(len(waiting))
        expect(confirm).to_contain_text(str(len(waiting)))
        for ref in waiting:
            tile = page.locator(f'#suspect-cells [data-ref="{ref}"]')
            if tile.count() and ("guess-yes" in tile.get_attribute("class")) != (ref in parasites):
                tile.click()
        page.keyboard.press("Enter")
    assert {cell.ref for cell in lab.state(reading).parasites} <= parasites
    expect(page.locator("#tally-details")).to_contain_text("estimated from a sample")
    button(page, "Judge another page").click()
    expect(page.locator("#undecided")).to_have_text("Undecided: 24")


def test_a_tap_always_turns_a_microscopists_proposal(sit, site, reviewer, microscopist, page):
    slide, _parasites = scanned(site, reviewer, 250, 20)
    reading = readings.open_slide(slide, microscopist)
    lab.act(reading, microscopist, "accept", cells=[*asked(reading)])
    lab.act(reading, microscopist, "accept", cells=[*asked(reading)])
    readings.hand_over(reading, microscopist)
    sit(page, reviewer, slide)
    tiles = page.locator("#suspect-cells .tile")
    expect(page.locator("[data-command=confirmPage]")).to_be_enabled()
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("three parasites one by one")
    for _ in range(2):
        page.keyboard.press("i")
    tiles.nth(5).click()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("i")
    tiles.nth(7).click()
    for place in (5, 7):
        expect(tiles.nth(place)).to_contain_class("artefact")
    expect(page.locator("#page-hint")).to_contain_text("whose caption is wrong")


def test_a_new_page_is_shown_though_its_photo_answers_first(sit, site, reviewer, page):
    slide, _parasites = scanned(site, reviewer, 250, 20)
    photo, review = [], []
    page.route("**/cells/?field_id=*", lambda route: photo.append(route))
    sit(page, reviewer, slide)
    page.route(re.compile(r"/reviews/\d+/(\?.*)?$"), lambda route: review.append(route))
    for tile in page.locator("#suspect-cells .tile").all()[:4]:
        tile.click()
    wait_for(lambda: page.wait_for_timeout(50) or (photo and review), "both requests")
    with page.expect_request_finished(lambda request: "field_id" in request.url):
        photo[0].continue_()
    page.wait_for_timeout(300)
    review[0].continue_()
    expect(page.locator("#undecided")).to_have_text("Undecided: 20")
    expect(page.locator("#suspect-cells .tile").nth(4)).to_be_in_viewport()
    expect(page.locator("#suspect-cells .tile.current")).to_be_in_viewport()


def test_a_page_that_a_late_photo_redraws_comes_into_view(sit, site, reviewer, page):
    slide, parasites = scanned(site, reviewer, 250, 20)
    reading = readings.open_slide(slide, reviewer)
    answer(reading, reviewer, parasites)
    white_cell = next(
        cell
        for cell in lab.state(reading).notable
        if cell.is_confirmed and cell.name == "white_cell"
    )
    lab.act(reading, reviewer, "clear", cells=[white_cell.ref])
    page.set_viewport_size({"width": 1000, "height": 600})
    sit(page, reviewer, slide)
    chosen = page.locator(".tile.current")
    expect(chosen).to_have_attribute("data-ref", white_cell.ref)
    late = lab.thick_field(site, reviewer, suspects=1, white_cells=0, score=1)
    page.mouse.move(5, 5)  # An idle page stops asking for news.
    page.evaluate("dispatchEvent(new Event('online'))")  # Spares the wait for the next renewal.
    expect(chosen).to_have_attribute("data-ref", f"{late.pk}:0")
    expect(chosen).to_be_in_viewport()
    # On so small a monitor, the finding must not be squeezed into a column that hides the tiles.
    assert page.locator("#tally-details").bounding_box()["width"] > 200
    expect(page.locator("[data-command=confirmPage]")).to_be_enabled()


def test_in_a_browser_none_of_these_signs_a_clear_slide(sit, site, reviewer, page):
    slide, _none = scanned(site, reviewer, 0, 100, flags=["blurred"])
    sit(page, reviewer, slide)
    page.keyboard.press("t")
    page.wait_for_url("**/eyepiece/*")
    saved(page)
    page.keyboard.press("x")
    expect(page.locator("#second-look canvas")).to_have_count(24)
    assert not Label.objects.exists()
    page.locator("#sign-confirm", has_text="None of these").click()
    page.wait_for_url("**/results/*/")
    assert (Result.objects.get().finding.is_clear, Label.objects.count()) == (True, 24)


def test_on_a_phone_a_page_confirms_only_captions_that_were_shown(sit, site, reviewer, new_page):
    slide, _parasites = scanned(site, reviewer, 250, 20, white_cells=30)
    reading, phone = readings.open_slide(slide, reviewer), new_page(**PHONE)
    for ref in asked(reading):
        lab.act(reading, reviewer, "label", cells=[ref], name="infected")
    # Of two rows of four, the second then has its pictures on screen, and not its captions.
    phone.set_viewport_size({"width": 360, "height": 590})
    sit(phone, reviewer, slide)
    confirm = phone.locator("[data-command=confirmPage]")
    expect(confirm).to_be_enabled()
    tap(phone, "Confirm the page")
    expect(phone.locator("#undecided")).to_have_text("Undecided: 16")
    expect(confirm).to_be_enabled()
    phone.wait_for_timeout(500)
    assert confirm.locator(".count").inner_text() == "4"

    cut_off(phone)
    while confirm.is_visible():
        expect(confirm).to_be_enabled()
        tap(phone, "Confirm the page")
    expect(phone.locator("#page-hint")).to_contain_text("Another page may follow")


def test_a_tap_in_the_second_look_confirms_no_parasite(sit, site, reviewer, new_page):
    slide, _none = scanned(site, reviewer, 0, 100)
    reading, phone = readings.open_slide(slide, reviewer), new_page(**PHONE)
    lab.act(reading, reviewer, "thick_count", count=CLEAR)
    sit(phone, reviewer, slide)
    tile = phone.locator("#suspect-cells .tile").nth(1)
    tile.tap()
    expect(tile).to_contain_class("current")
    saved(phone)
    assert not Label.objects.exists()

    # Tiles below the screen's edge are not signed away.
    phone.set_viewport_size({"width": 360, "height": 480})
    phone.locator("#finish").tap()
    expect(phone.locator("#second-look canvas").last).not_to_have_attribute("width", "1")
    phone.wait_for_timeout(1500)
    expect(phone.locator("#sign-confirm")).to_be_disabled()
    phone.locator("#sign-confirm").press("Enter")
    expect(phone.locator("#sign-confirm")).to_be_enabled()
    assert not Label.objects.exists()


def test_fields_typed_after_a_sample_show_what_the_second_look_adds(sit, site, reviewer, page):
    slide, _none = scanned(site, reviewer, 0, 300, late=3)
    reading = readings.open_slide(slide, reviewer)
    for _ in ("the best few", "the rest of their page"):
        lab.act(reading, reviewer, "dismiss", cells=[*asked(reading)])
    sit(page, reviewer, slide)
    page.keyboard.press("s")
    page.locator("#fields-read").fill("100")
    page.keyboard.press("Enter")
    # The sample's page gave three places to late stages.
    expect(page.locator("#second-look canvas")).to_have_count(3)
    expect(page.locator("#sign-error")).to_be_hidden()
    page.locator("#sign-confirm").click()
    page.wait_for_url("**/results/*/")
    assert Result.objects.get().finding.is_clear
