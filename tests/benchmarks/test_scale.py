from datetime import date

import pytest
from django.db import connection
from django.utils import timezone

from benchmarks.scale import rows
from diagnosis import rounds
from diagnosis.models import Field, Result, Slide
from diagnosis.reporting.site_report.report import site_report
from diagnosis.review.state import ReviewState
from labsite.models import Site, User

COUNTERS = ("fields_total", "fields_waiting", "fields_flagged", "red_cells", "suspects")


@pytest.mark.skipif(connection.vendor != "postgresql", reason="Needs PostgreSQL")
def test_the_generated_rows_are_what_the_product_would_make_of_them(db):
    rows.generate(slides=60, sites=2, password="unused")
    connection.check_constraints()
    assert (Slide.objects.count(), Field.objects.count()) == (60, 600)

    generated = list(Slide.objects.order_by("pk").values_list(*COUNTERS))
    for slide in Slide.objects.all():
        rounds.recount(slide)
    assert list(Slide.objects.order_by("pk").values_list(*COUNTERS)) == generated

    result = Result.objects.filter(outcome="positive", slide__fields_flagged=0).earliest("pk")
    assert len(ReviewState(result.reading).parasites) == result.finding.films.thin.asexual

    site, admin = Site.objects.get(code="site-1"), User.objects.get(username="admin-1-site-1")
    report = site_report(site, admin, date(2000, 1, 1), timezone.localdate(None, site.zone))
    assert report["totals"]["received"] == Slide.objects.filter(site=site).count()
    assert report["images"]["rejected"]["whole"] == 10 * report["totals"]["signed"]
