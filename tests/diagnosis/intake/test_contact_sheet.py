"""The photos on a slide's page, and each photo's own page."""

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from diagnosis.intake import contact_sheet
from diagnosis.models import Field
from diagnosis.review import readings
from tests.diagnosis import lab


def url(name, pk):
    return reverse(name, args=["kisumu", pk])


def shown(page):
    return [int(pk) for pk in re.findall(r'id="photo-(\d+)"', page.text)]


def test_each_warning_is_said_once_and_its_photos_are_shown_first(
    site, reviewer, reviewer_client, monkeypatch
):
    monkeypatch.setattr(contact_sheet, "MOST_SHOWN", 4)
    flags = [[], [], ["blurred"], ["blurred", "dark"], ["blurred"]]
    fields = [lab.analysed_field(site, reviewer, red_cells=12, flags=each) for each in flags]
    ids, address = [field.pk for field in fields], url("slide", fields[0].slide_id)
    reading = readings.open_slide(fields[0].slide, reviewer)
    lab.act(reading, reviewer, "verdict", field=ids[4], name="rejected", reason="focus")

    page = reviewer_client.get(address)
    said = re.sub(r"\s+", " ", re.sub(r"<[^>]+>", "", page.text))
    assert said.count("Refocus") == 1
    assert "take it again. (3, 4)" in said
    assert "condenser. (4)" in said
    assert "Rejected Out of focus (5)" in said
    assert shown(page) == [ids[0], *ids[2:]]
    assert "Show all 5 photos" in said
    assert shown(reviewer_client.get(address, {"photos": "all"})) == ids


def test_more_photos_take_no_more_queries(site, reviewer, reviewer_client):
    def queries():
        slide = lab.analysed_slide(site, reviewer, red_cells=12, flags=["blurred"])
        with CaptureQueriesContext(connection) as made:
            reviewer_client.get(url("slide", slide.pk))
        return len(made)

    counts = [queries() for _ in range(3)]
    assert counts[2] == counts[1]


def test_a_photos_page_offers_the_other_film(site, reviewer, reviewer_client):
    field = lab.analysed_field(site, reviewer, flags=["unknown_film"])
    page = reviewer_client.get(url("field", field.pk)).text
    assert "Which film is this?" in page
    assert 'name="film" value="thick"' in page
    refused = reviewer_client.post(url("field-film", field.pk), {"film": "wet"}, follow=True)
    assert "A film is thin or thick." in refused.text
    changed = reviewer_client.post(url("field-film", field.pk), {"film": "thick"}, follow=True)
    assert "Waiting" in changed.text
    assert Field.objects.values_list("film", "status").get() == ("thick", "queued")
