from datetime import timedelta

import pytest
from django.utils import timezone

from continual import field_checks, sensitivity
from continual.models import FieldCheck, SitePolicy
from diagnosis.analysis import bundles, deployments
from diagnosis.exceptions import Conflict
from diagnosis.intake import refiling
from diagnosis.models import Field, Reading, Result, Slide
from diagnosis.results import amendments
from diagnosis.review import readings
from diagnosis.review.state import checked_cells
from labsite.models import Role, Site
from tests.continual import sites
from tests.diagnosis import lab


@pytest.fixture(autouse=True)
def _every_slide_is_drawn(site, monkeypatch):
    SitePolicy.objects.create(site=site, random_share=1)
    monkeypatch.setattr(field_checks, "NEGATIVE_SHARE", 1)
    Site.objects.update(minimum_cells=1)


def signed(site, user, split="train", doubts=(0.01,), infected=0):
    codes = {"patient": sites.patient_in(split, site)}
    codes["slide"] = f"S-{codes['patient']}"
    fields = [sites.analysed(site, user, doubt=d, infected=infected, **codes) for d in doubts]
    lab.read(fields[0].slide, user, parasites=infected * len(fields))
    return fields


def offers():
    return list(FieldCheck.objects.values_list("field", flat=True))


def checked():
    return Field.objects.filter(checked_in__isnull=False, slide__state="signed")


def test_positive_slides_are_drawn_more_often_and_weigh_less(site, reviewer, monkeypatch):
    SitePolicy.objects.update(random_share=0.5)
    monkeypatch.setattr(field_checks, "NEGATIVE_SHARE", 0.1)
    for draw, infected in [(0.6, 1), (0.4, 1), (0.06, 0), (0.04, 0)]:
        monkeypatch.setattr(field_checks.lottery, "random", lambda draw=draw: draw)
        signed(site, reviewer, doubts=(0.01, 0.01), infected=infected)
    assert [check.weight for check in FieldCheck.objects.order_by("pk")] == [4, 40]


def test_weighted_checks_give_the_sensitivity_that_results_quote(site, reviewer, monkeypatch):
    monkeypatch.setattr(sensitivity, "LEAST_PARASITES", 16)
    bundle = bundles.configured()
    for weight, found_late in [(3, []), (1, [20, 21])]:
        assert deployments.sensitivity(site.pk, bundle) == bundle.unseen_sensitivity
        field = sites.teach(site, reviewer)
        reading = field_checks.open_next(site, reviewer)
        for index in found_late:
            lab.act(reading, reviewer, "label", cells=[f"{field.pk}:{index}"], name="infected")
        sites.mark(reading, reviewer, field)
        lab.sign(reading, reviewer)
        FieldCheck.objects.filter(field=field).update(weight=weight)
        sensitivity.measure(site, "thin")
    # Two suggested in each, of 8 and of 10: 8 in 34 when weighted.
    healthy = sum(len(field.analysis.cells) for field in checked()) - 18
    assert sensitivity.current(site, "thin") == (2, 4, 18, 2, healthy, 8 / 34)
    assumed = sites.with_features(site, reviewer).analysis.sensitivity
    assert assumed == round((18 * 8 / 34 + 1) / (18 + 2), 3)


def test_a_check_starts_from_the_signed_labels_and_needs_the_whole_field(site, reviewer):
    (field,) = signed(site, reviewer, infected=2)
    reading = field_checks.open_next(site, reviewer)
    assert field_checks.open_next(site, reviewer) == reading
    lab.act(reading, reviewer, "label", cells=[f"{field.pk}:5"], name="white_cell")
    with pytest.raises(Conflict, match="every cell"):
        lab.sign(reading, reviewer)
    assert not checked()

    sites.mark(reading, reviewer, field)
    lab.sign(reading, reviewer)
    names = [cell.name for cell in checked_cells(checked().get())]
    assert (names.count("infected"), names[5]) == (2, "white_cell")
    assert field_checks.open_next(site, reviewer) is None
    assert Slide.objects.get().state == "signed"


def test_a_parasite_found_in_a_check_reopens_a_slide_signed_with_none(
    site, reviewer, reviewer_client
):
    (field,) = signed(site, reviewer)
    reading = field_checks.open_next(site, reviewer)
    lab.act(reading, reviewer, "label", cells=[f"{field.pk}:3"], name="infected")
    sites.mark(reading, reviewer, field)
    lab.sign(reading, reviewer)

    slide = Slide.objects.get()
    assert (slide.state, slide.amendment_cause, slide.result.outcome) == (
        "open",
        "check",
        "none_seen",
    )
    page = reviewer_client.get(f"/sites/kisumu/learning/checks/{reading.pk}/done/", follow=True)
    assert "differs from the signed result" in page.text
    assert not checked()
    amendment = readings.open_slide(slide, reviewer)
    lab.act(amendment, reviewer, "species", species=["vivax"])
    assert (
        lab.sign(amendment, reviewer, reason="Found on a full check").finding.films.thin.asexual
        == 1
    )
    assert checked().get().checked_in == amendment


def test_a_rejected_field_leaves_the_queue_and_the_result_alone(site, reviewer):
    (field,) = signed(site, reviewer)
    reading = field_checks.open_next(site, reviewer)
    sites.mark(reading, reviewer, field, "rejected", "focus")
    lab.sign(reading, reviewer)
    assert not field_checks.waiting(site)
    assert not checked()
    assert Slide.objects.get().state == "signed"


def test_an_amendment_outdates_an_open_check_and_keeps_a_finished_one_if_its_labels_stay(
    site, reviewer
):
    (field,) = signed(site, reviewer)
    outdated = field_checks.open_next(site, reviewer)
    sites.mark(outdated, reviewer, field)
    lab.sign(amendments.reopen(field.slide, reviewer), reviewer, reason="Again")
    with pytest.raises(Conflict, match="out of date"):
        lab.sign(outdated, reviewer)

    check = field_checks.open_next(site, reviewer)
    lab.act(check, reviewer, "label", cells=[f"{field.pk}:5"], name="white_cell")
    sites.mark(check, reviewer, field)
    lab.sign(check, reviewer)
    lab.sign(amendments.reopen(field.slide, reviewer), reviewer, reason="The requester's name")
    assert checked_cells(checked().get())[5].name == "white_cell"

    changed = amendments.reopen(field.slide, reviewer)
    lab.act(changed, reviewer, "label", cells=[f"{field.pk}:2"], name="artefact")
    lab.sign(changed, reviewer, reason="A platelet")
    lab.sign(amendments.reopen(field.slide, reviewer), reviewer, reason="And again")
    assert (checked().count(), field_checks.waiting(site).count()) == (0, 1)


def test_a_moved_field_is_no_longer_offered(site, reviewer):
    (field,) = signed(site, reviewer)
    reading = field_checks.open_next(site, reviewer)
    refiling.move_field(field, reviewer, patient="other", slide="other", reason="Misfiled")
    assert offers() == []
    assert lab.fresh(reading).finished_at


def test_one_reviewer_has_a_check_until_they_leave_it_for_an_hour(site, reviewer, make_member):
    signed(site, reviewer)
    colleague = make_member("colleague", site, Role.REVIEWER)
    left = field_checks.open_next(site, reviewer)
    assert field_checks.open_next(site, colleague) is None
    Reading.objects.update(created_at=timezone.now() - timedelta(hours=2))
    assert field_checks.open_next(site, colleague).reader == colleague
    assert lab.fresh(left).finished_at


def test_a_slide_that_awaits_its_cross_check_is_offered_to_its_signer_alone(
    site, reviewer, make_member
):
    Site.objects.update(cross_check_share=1)
    signed(site, reviewer)
    assert not field_checks.available(site, make_member("colleague", site, Role.REVIEWER))
    assert field_checks.available(site, reviewer)


def test_a_demo_site_is_offered_nothing(site, reviewer):
    Site.objects.update(is_demo=True)
    signed(Site.objects.get(), reviewer)
    assert offers() == []


def test_the_result_page_leads_to_the_bench_and_back(site, reviewer, reviewer_client):
    (field,) = signed(site, reviewer)
    offer = f"/sites/kisumu/learning/checks/of/{field.slide_id}/"
    assert (
        offer
        in reviewer_client.get(f"/sites/kisumu/slides/results/{Result.objects.get().pk}/").text
    )
    assert "Check it now" in reviewer_client.get(offer).text
    assert "Look at every cell" in reviewer_client.post(f"{offer}open/", follow=True).text
    sites.check_next(site, reviewer)
    assert reviewer_client.get(offer).text.strip() == ""
