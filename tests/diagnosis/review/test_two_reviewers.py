"""One reviewer works with no connection, while a colleague takes the slide over."""

import pytest
from playwright.sync_api import expect

from benchmarks.harness.installation import wait_for
from diagnosis.models import Result, Slide
from diagnosis.review import leases
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis import lab
from tests.diagnosis.review.bench import button, cut_off, saved


@pytest.fixture
def field(sit, site, reviewer):
    site.minimum_cells = 10
    site.save()
    return lab.analysed_field(site, reviewer, infected=4)


@pytest.fixture
def reading(sit, field, reviewer, page):
    return sit(page, reviewer, field.slide)


@pytest.fixture
def work_offline(page, reading, reviewer):
    """Presses keys with no connection, and lets the lease run out. Gives the suspects in order."""

    def work(keys):
        suspects = lab.undecided(reading)
        page.wait_for_load_state("networkidle")
        cut_off(page)
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator("#trouble")).to_contain_text("No connection")
        leases.release(reading.slide, reviewer)
        return suspects

    return work


def names(reading, refs):
    cells = {cell.ref: cell for cell in lab.state(reading).cells}
    return [cells[ref].name if cells[ref].is_confirmed else None for ref in refs]


def test_a_dropped_connection_loses_nothing(page, reading, work_offline):
    suspects = work_offline("iiuz")
    expect(page.locator("#save-state")).to_have_text("Not saved: 4")

    # Now each save arrives but its answer does not, and then the page is reloaded.
    arrived = []
    page.route("**/api/v1/**", lambda route: route.continue_())
    page.route("**/actions/", lambda route: (arrived.append(route.fetch()), route.abort()))
    wait_for(lambda: page.wait_for_timeout(50) or arrived, "a save")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.locator(".tile.infected")).to_have_count(2)
    page.unroute_all(behavior="wait")
    saved(page)
    assert names(reading, suspects) == ["infected", "infected", None, None]


def test_clashes_are_decided_and_the_rest_is_merged(
    page, reading, admin, work_offline, assert_accessible
):
    suspects = work_offline("uuu")
    for ref in (*suspects[:2], suspects[3]):
        lab.act(reading, admin, "label", cells=[ref], name="infected")
    page.unroute_all(behavior="wait")
    expect(page.locator("#trouble")).to_contain_text(f"{admin} is working on this slide")
    leases.release(reading.slide, admin)

    clashes = page.locator(".clash")
    expect(clashes).to_have_count(2)
    button(page, "Save these answers").click()  # Nothing is chosen beforehand.
    assert names(reading, suspects) == ["infected", "infected", None, "infected"]
    assert_accessible(page)
    clashes.nth(0).get_by_label(str(admin)).check()
    clashes.nth(1).get_by_label("You").check()
    button(page, "Save these answers").click()
    saved(page)
    assert names(reading, suspects) == ["infected", "uninfected", "uninfected", "infected"]


def test_changes_to_other_cells_merge_unasked(page, reading, admin, work_offline):
    suspects = work_offline("1uz")
    lab.act(reading, admin, "label", cells=suspects[1:2], name="white_cell")
    leases.release(reading.slide, admin)
    page.unroute_all(behavior="wait")
    expect(page.locator("#news")).to_contain_text("both sets of changes")
    saved(page)
    assert names(reading, suspects) == ["infected", "white_cell", None, None]


def test_a_parasite_in_a_field_rejected_meanwhile_is_shown(
    page, reading, field, admin, work_offline
):
    work_offline("1")
    lab.act(reading, admin, "verdict", field=field.pk, name="rejected", reason="focus")
    leases.release(reading.slide, admin)
    page.unroute_all(behavior="wait")
    expect(page.locator(".clash")).to_contain_text("Rejected: Out of focus")
    page.get_by_label("Keep the field").check()
    button(page, "Save these answers").click()
    saved(page)
    assert [cell.stage for cell in lab.state(reading).parasites] == ["ring"]


def test_a_parasite_missing_from_a_signed_result_leads_to_an_amendment(
    page, reading, admin, work_offline
):
    work_offline("1u")
    assert lab.read(reading.slide, admin).outcome == "none_seen"
    page.unroute_all(behavior="wait")
    expect(page.locator("#trouble")).to_contain_text(f"{admin} signed this reading")
    expect(page.locator("#trouble")).to_contain_text("are not in it: 1")
    button(page, "Amend with my changes").click()
    page.locator(".clash").get_by_label("You").check()
    button(page, "Save these answers").click()
    saved(page)
    page.keyboard.press("s")
    page.get_by_label("Reason for the amendment").fill("A ring was missed")
    page.locator("#species").get_by_label("P. falciparum").check()
    page.locator("#sign-confirm").click()
    page.wait_for_url("**/results/**")
    assert (Slide.objects.get().result.outcome, Result.objects.count()) == ("positive", 2)


def test_an_offline_rejection_hides_no_doubt(page, reading, field, admin, work_offline):
    suspects = work_offline(["r", "Enter"])
    lab.act(reading, admin, "label", cells=suspects[:1], name="unsure")
    lab.act(reading, admin, "verdict", field=field.pk, name="checked")
    leases.release(reading.slide, admin)
    page.unroute_all(behavior="wait")
    page.get_by_label(
        "All cells checked. Keep the field. Cells called infected or unsure: 1"
    ).check()
    button(page, "Save these answers").click()
    saved(page)
    assert lab.state(reading).finding.inconclusive_because == "unsure_cells"


def test_signing_after_a_merge_keeps_the_colleagues_comment(page, reading, admin, work_offline):
    work_offline("uuuu")
    lab.act(reading, admin, "comment", text="Microfilariae seen")
    leases.release(reading.slide, admin)
    page.unroute_all(behavior="wait")
    saved(page)
    page.keyboard.press("s")
    expect(page.get_by_label("Comment")).to_have_value("Microfilariae seen")
    page.locator("#sign-confirm").click()
    page.wait_for_url("**/results/**")
    assert Result.objects.get().reading.comment.text == "Microfilariae seen"


def test_a_parasite_that_both_added_counts_once(sit, site, reviewer, admin, page):
    field = lab.store_drawing(site, reviewer, draw_field(1, red_cells=12).pixels, cells=[])
    reading = sit(page, reviewer, field.slide)
    page.wait_for_load_state("networkidle")
    page.locator("#viewer").click()
    expect(page.locator("#toast")).to_contain_text("Added")
    saved(page)
    x0, y0, x1, y1 = lab.state(reading).cells[0].box
    page.keyboard.press("z")
    saved(page)

    cut_off(page)
    page.locator("#viewer").click()
    expect(page.locator("#trouble")).to_contain_text("No connection")
    page.keyboard.press("i")
    leases.release(reading.slide, reviewer)
    shift = (x1 - x0) * 2 // 5  # Too far for the server to take the two boxes for one cell.
    box = [x0 + shift, y0, x1 + shift, y1]
    lab.act(reading, admin, "add", cell=f"{field.pk}:a1", box=box, name="infected")
    leases.release(reading.slide, admin)
    page.unroute_all(behavior="wait")
    saved(page)
    assert [cell.key for cell in lab.state(reading).parasites] == ["a1"]
