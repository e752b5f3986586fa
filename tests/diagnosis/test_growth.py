"""Pages and lists cost the same number of queries, however much they show."""

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from diagnosis.review import readings
from tests.diagnosis import lab

PAGES = [
    "queue/",
    "queue/?q=s",
    "slides/",
    "slides/?q=p&show=positive",
    "patients/?q=p",
    "patients/repeats/notice/",
    "report/",
]
LISTS = ["queue/?site=kisumu", "slides/?search=p", "patients/?search=p", "fields/", "results/"]


def test_more_slides_and_fields_take_no_more_queries(site, admin, admin_client, make_member):
    site.minimum_cells = 10
    site.save()

    def add_work(n):
        reader = make_member(f"reader{n}", site, "reviewer")
        for name, infected in (("clear", 0), ("infected", 1)):
            lab.signed_result(
                site, reader, f"S{n}{name}", f"P{n}{name}", red_cells=12, infected=infected
            )
        readings.open_slide(lab.upload(site, reader, f"S{n}", f"P{n}").slide, reader)
        return lab.analysed_slide(site, admin, "bench", "bench", red_cells=12, false_alarms=1)

    def queries(url):
        with CaptureQueriesContext(connection) as made:
            assert admin_client.get(url).status_code == 200
        return len(made)

    slide = add_work(0)
    urls = [
        *(f"/sites/kisumu/{path}" for path in PAGES),
        *(f"/api/v1/{path}" for path in LISTS),
        reverse("bench", args=[site.code, readings.open_slide(slide, admin).pk]),
        reverse("slide", args=[site.code, slide.pk]),
    ]
    few = {url: queries(url) for url in urls}
    add_work(1)
    add_work(2)
    assert {url: queries(url) for url in urls} == few
