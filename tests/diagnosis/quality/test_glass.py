"""Cross-checks of the glass: the monthly draw, and the blind second tally."""

from datetime import date, timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from diagnosis.models import Slide
from diagnosis.quality import cross_checks, sampling
from diagnosis.quality.models import Comparison, CrossCheck
from tests.diagnosis import lab
from tests.diagnosis.reporting import signed
from tests.diagnosis.reporting.signed import CLEAR_THICK, thick

MARCH = date(2026, 3, 1)


def in_march(site, user, *counts, **details):
    with signed.at("2026-03-10T12:00Z"):
        return [
            signed.result(site, user, f"GLASS-{n}", f"P{n}", thick=count, **details)
            for n, count in enumerate(counts)
        ]


def drawn():
    return list(CrossCheck.objects.order_by("pk").values_list("result__per_ul", flat=True))


def test_five_clear_and_five_weak_slides_are_drawn_once_in_no_telling_order(site, reviewer):
    weak, others = [thick(n) for n in range(1, 8)], [thick(500), thick(fields=20)]
    in_march(site, reviewer, *[CLEAR_THICK] * 7, *weak, *others)
    with signed.at("2026-03-31T21:00Z"):  # April in Kisumu.
        april = signed.result(site, reviewer, thick=thick(1))
    sampling.draw(site, MARCH)
    sampling.draw(site, MARCH)
    positive = [0 < per_ul <= 200 for per_ul in drawn()]
    assert (positive.count(True), drawn().count(0), len(positive)) == (5, 5, 10)
    assert positive not in (sorted(positive), sorted(positive, reverse=True))
    assert not CrossCheck.objects.filter(result=april).exists()


def test_too_few_weak_positives_are_made_up_with_the_next_weakest(site, reviewer):
    site.cross_check_negatives, site.cross_check_weak_positives = 0, 2
    in_march(site, reviewer, CLEAR_THICK, thick(500), thick(5), thick(100))
    sampling.draw(site, MARCH)
    assert sorted(drawn()) == [80, 1600]


def test_the_schedule_draws_last_month(site, reviewer):
    last_month = timezone.localtime(None, site.zone).replace(day=1) - timedelta(1)
    with signed.at(last_month.isoformat()):
        signed.result(site, reviewer, thick=thick(1))
    signed.result(site, reviewer, "S2", thick=thick(2))
    sampling.draw_due()
    assert drawn() == [16]


@pytest.mark.parametrize(
    ("first", "check", "state"),
    [
        (CLEAR_THICK, CLEAR_THICK, "agreed"),
        (CLEAR_THICK, thick(3), "disputed"),
        (thick(3), CLEAR_THICK, "disputed"),
        (thick(7), thick(12), "agreed"),
        (thick(7500, 5000), thick(10_000, 5000), "agreed"),
        (thick(7400, 5000), thick(10_000, 5000), "disputed"),
        (thick(12_500, 5000), thick(10_000, 5000), "agreed"),
        (thick(12_600, 5000), thick(10_000, 5000), "disputed"),
    ],
)
def test_the_checkers_count_is_the_reference(
    site, reviewer, admin, admin_client, first, check, state
):
    in_march(site, reviewer, first)
    sampling.draw(site, MARCH)
    reading = cross_checks.start_next(site, admin, glass=True)
    signed.count(reading, admin, thick=check)
    signed.sign(reading, admin)
    assert (CrossCheck.objects.get().state, Comparison.objects.get().agrees) == (
        state,
        state == "agreed",
    )
    assert Slide.objects.get().awaits_amendment is (state == "disputed")
    page = admin_client.get(reverse("cross-check-done", args=[site.code, reading.pk]))
    assert page.context["reread"]["headline"].startswith("Positive" if check["asexual"] else "No ")


def test_the_checker_is_told_the_code_and_nothing_else(site, reviewer, admin, admin_client):
    entered, count = {"rapid_test": "falciparum"}, thick(271, stated="seen", stated_per_ul=4321)
    (result,) = in_march(site, reviewer, count, request=entered, species=["malariae"])
    sampling.draw(site, MARCH)
    assert cross_checks.start_next(site, reviewer, glass=True) is None
    assert cross_checks.start_next(site, admin) is None  # No photos wait.
    asked = {"site": "kisumu", "glass": True}
    started = admin_client.post("/api/v1/cross-checks/next/", asked, "application/json").json()
    assert (started["slide"], started["review"]["finding"]["outcome"]) == (
        "GLASS-0",
        "inconclusive",
    )

    today = timezone.localdate(None, site.zone)
    pages = ["slides/", "slides/?show=positive", f"slides/{result.slide_id}/", "register/"]
    pages += [f"patients/{result.patient_id}/", f"exports/results.csv?start={MARCH}&end={today}"]
    lists = ["slides/", "results/", f"slides/{result.slide_id}/", f"slides/{result.slide_id}/fhir/"]
    for url in [f"/sites/kisumu/{each}" for each in pages] + [f"/api/v1/{each}" for each in lists]:
        text = admin_client.get(url).text
        assert not any(n in text for n in ("4321", "4,321", "4336", "4,336", "malariae")), url


def test_voiding_a_slide_ends_its_check(site, reviewer, admin):
    (result,) = in_march(site, reviewer, thick(3))
    sampling.draw(site, MARCH)
    reading = cross_checks.start_next(site, admin, glass=True)
    signed.voided(result, reviewer)
    assert lab.fresh(reading).finished_at
    assert not CrossCheck.objects.exists()
