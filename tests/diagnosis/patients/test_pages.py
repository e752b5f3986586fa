from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from diagnosis.intake import details, register
from diagnosis.models import PatientIdentity, Slide
from diagnosis.patients import reminders, search
from diagnosis.patients.details import update_patient
from diagnosis.results import amendments, signing
from diagnosis.review import readings
from labsite import audit
from tests.diagnosis import lab


@pytest.fixture
def site(site):
    site.cross_check_share, site.minimum_cells = 0, 10
    site.save()
    return site


def collected(site, user, code, hours_ago, patient="P1", **drawing):
    slide = lab.analysed_slide(site, user, code, patient, **drawing)
    moment = timezone.now() - timedelta(hours=hours_ago)
    return details.update_slide(slide, user, collected_at=moment)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("", ["100%", "ÉT-7", "K-001"]),
        (" k-0 ", ["K-001"]),
        ("ét", ["ÉT-7"]),
        ("aissatou", ["K-001"]),
        ("N'DIAYE AÏSS", ["K-001"]),
        ("Ndiaye, Aissatou", ["K-001"]),
        ("ndiaye", ["K-001"]),
        ("иван", ["ÉT-7"]),
        ("slide-9", ["100%"]),
        ("%", ["100%"]),
        (".*", []),
        ("[(\\", []),
        ("a\0", []),
    ],
)
def test_search(site, other_site, reviewer, text, found):
    for code, name in [("K-001", "Aïssatou N’Diaye"), ("ÉT-7", "Иван")]:
        update_patient(register.register_patient(site, code), reviewer, name=name)
    register.register_slide(site, "100%", "SLIDE-9", reviewer)
    register.register_patient(other_site, "K-002")
    imported = register.register_slide(site, "K-003", "set-1", reviewer)
    Slide.objects.filter(pk=imported.pk).update(state=Slide.State.IMPORTED)
    assert [each.code for each in search.find(site, reviewer, text)] == found


def test_the_plot_follows_collection_and_never_draws_none_seen_as_zero(
    site, reviewer, reviewer_client
):
    clear = lab.read(collected(site, reviewer, "clear", 1, red_cells=40), reviewer)
    heavy = lab.read(collected(site, reviewer, "<b>", 48, infected=3), reviewer, parasites=3)
    lab.read(collected(site, reviewer, "few", 24, red_cells=8), reviewer)
    early = readings.open_slide(collected(site, reviewer, "early", 12, infected=2), reviewer)
    lab.decide(early, reviewer, parasites=1)
    signing.send_preliminary(early, reviewer, **lab.as_seen(early), told="Ward 3")

    page = reviewer_client.get(reverse("patient", args=[site.code, clear.patient_id]))
    counted, preliminary, limit = page.context["points"]
    assert (counted["kind"], counted["per_ul"]) == ("counted", heavy.per_ul)
    assert counted["interval"] == [heavy.finding.per_ul_low, heavy.finding.per_ul_high]
    assert preliminary["kind"] == "preliminary"
    assert limit["kind"] == "limit"
    assert limit["per_ul"] == clear.finding.missed_per_ul > 0
    assert "Inconclusive" in page.text
    assert "<b>" not in page.text


def counted(site, user, days_ago, asexual, patient="P1"):
    """Sign a thick film of 200 white cells, so that each parasite is 40 per µL."""
    slide = register.register_slide(site, patient, f"{patient}-{days_ago}", user)
    details.update_slide(slide, user, collected_at=timezone.now() - timedelta(days=days_ago))
    reading = readings.open_slide(slide, user)
    count = {"fields": 100, "white_cells": 200, "asexual": asexual, "gametocytes": 0}
    lab.act(reading, user, "thick_count", count=count)
    if asexual:
        lab.act(reading, user, "species", species=["falciparum"])
    return lab.sign(reading, user)


def test_a_severe_case_is_charted_from_its_thick_films(site, reviewer, reviewer_client):
    for days_ago, asexual in [(5, 8000), (4, 60), (2, 8)]:
        url = reverse(
            "patient", args=[site.code, counted(site, reviewer, days_ago, asexual).patient_id]
        )
    page = reviewer_client.get(url)
    assert [(p["kind"], p["per_ul"], p["day"], p["late"]) for p in page.context["points"]] == [
        ("counted", 320_000, 0, False),
        ("counted", 2400, 1, False),
        ("counted", 320, 3, True),
    ]
    assert "Down 99.9% since the first smear" in page.text
    assert "treatment may be failing" in page.text

    counted(site, reviewer, 0, 0)
    page = reviewer_client.get(url)
    assert page.context["points"][-1]["kind"] == "clear"
    assert "Down 100%" in page.text
    assert "treatment may be failing" not in page.text


def test_an_urgent_result_makes_a_follow_up_due_until_a_smear_is_taken(site, reviewer):
    urgent = counted(site, reviewer, 1, 8000)
    counted(site, reviewer, 1, 120, patient="P2")
    (reminder,) = reminders.pending(site, reviewer)
    assert (reminder.slide, reminder.is_follow_up, reminder.is_due) == (urgent.slide, True, True)
    register.register_slide(site, "P1", "next", reviewer)
    assert reminders.pending(site, reviewer) == []


def test_a_dismissed_repeat_does_not_hide_the_follow_up_of_an_urgent_amendment(site, reviewer):
    slide = counted(site, reviewer, 1, 0).slide
    reminders.dismiss(slide, reviewer, "not_wanted")
    reading = amendments.reopen(slide, reviewer)
    count = {"fields": 3, "white_cells": 200, "asexual": 8000, "gametocytes": 0}
    lab.act(reading, reviewer, "thick_count", count=count)
    lab.act(reading, reviewer, "species", species=["falciparum"])
    lab.sign(reading, reviewer, reason="Another slide was read")
    assert [each.is_follow_up for each in reminders.pending(site, reviewer)] == [True]
    reminders.dismiss(slide, reviewer, "elsewhere")
    assert reminders.pending(site, reviewer) == []


def test_an_amendment_replaces_the_point_and_ends_the_reminder(site, reviewer, reviewer_client):
    slide = collected(site, reviewer, "S1", 13, infected=1)
    lab.read(slide, reviewer, parasites=0)
    (reminder,) = reminders.pending(site, reviewer)
    assert (reminder.due_at, reminder.is_due) == (slide.collected_at + timedelta(hours=12), True)
    assert (
        "1 patient is due" in reviewer_client.get(reverse("repeat-notice", args=[site.code])).text
    )

    reading = amendments.reopen(slide, reviewer)
    lab.act(reading, reviewer, "label", cells=[lab.state(reading).cells[0].ref], name="infected")
    lab.act(reading, reviewer, "species", species=["vivax"])

    def shown():
        page = reviewer_client.get(reverse("patient", args=[site.code, slide.patient_id]))
        return [point["kind"] for point in page.context["points"]], page.context["reminders"]

    signing.send_preliminary(reading, reviewer, **lab.as_seen(reading), told="Ward 3")
    assert shown() == (["preliminary"], [])
    lab.sign(reading, reviewer, reason="Found one")
    assert shown() == (["counted"], [])


def test_a_repeat_or_parasites_in_the_thick_film_end_the_reminder(site, reviewer):
    slides = [collected(site, reviewer, code, 13, code) for code in "ABC"]
    details.state_thick_film(slides[1], reviewer, stated="seen")
    for slide in slides:
        lab.read(slide, reviewer)
    lab.upload(site, reviewer, "A-again", "A")
    assert [each.slide.code for each in reminders.pending(site, reviewer)] == ["C"]


def test_a_reminder_is_dismissed_once_with_a_reason(site, reviewer, microscopist_client):
    slide = lab.signed_result(site, reviewer).slide
    url = reverse("repeat-dismiss", args=[site.code, slide.pk])
    assert "Say why" in microscopist_client.post(url, follow=True).text
    assert not reminders.pending(site, reviewer)[0].is_due

    microscopist_client.post(url, {"reason": "elsewhere"})
    assert reminders.pending(site, reviewer) == []
    assert audit.history(slide).first().after == {"reason": "elsewhere"}
    again = microscopist_client.post(url, {"reason": "elsewhere"}, follow=True)
    assert "no longer open" in again.text


def test_an_erased_patient_keeps_results_but_has_no_reminder(site, reviewer, reviewer_client):
    result = lab.signed_result(site, reviewer)
    PatientIdentity.objects.all().delete()
    page = reviewer_client.get(reverse("patient", args=[site.code, result.patient_id]))
    assert "(erased)" in page.text
    assert (len(page.context["points"]), page.context["reminders"]) == (1, [])


def test_another_sites_patient_is_not_found_through_ones_own(site, reviewer, outsider_client):
    result = lab.signed_result(site, reviewer)
    for name, pk in [("patient", result.patient_id), ("result-pdf", result.pk)]:
        assert outsider_client.get(reverse(name, args=["thies", pk])).status_code == 404
    dismiss = reverse("repeat-dismiss", args=["thies", result.slide_id])
    assert outsider_client.post(dismiss, {"reason": "elsewhere"}).status_code == 404


def test_query_counts_do_not_grow(site, reviewer, reviewer_client):
    patient = lab.signed_result(site, reviewer).patient_id
    counted(site, reviewer, 1, 8000, "urgent")
    urls = [reverse(name, args=[site.code]) for name in ("patients", "repeats", "today")]
    urls.append(reverse("patient", args=[site.code, patient]))

    def count(url):
        with CaptureQueriesContext(connection) as queries:
            assert reviewer_client.get(url).status_code == 200
        return len(queries)

    count(urls[0])  # The first page renews the sign-in.
    before = [count(url) for url in urls]
    for n in range(2):
        lab.signed_result(site, reviewer, f"own-{n}", "P1")
        counted(site, reviewer, 1, 8000, f"urgent-{n}")
        lab.upload(site, reviewer, f"waiting-{n}", f"W{n}")
        lab.signed_result(site, reviewer, f"other-{n}", f"Q{n}")
    assert [count(url) for url in urls] == before
