"""The Learning page's figures, against counts by hand."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from continual import field_checks, runs, schedule
from continual.models import SitePolicy
from continual.progress import ReviewCounts
from diagnosis.analysis import deployments
from diagnosis.models import Analysis
from diagnosis.results import amendments
from diagnosis.review import readings
from tests.continual import sites
from tests.diagnosis import lab

LEARNING = "/sites/kisumu/learning/"


def compared(client):
    context = client.get(LEARNING).context
    return context["plain"], context["learnt"]


def test_a_slide_counts_by_the_model_that_read_it_whenever_it_was_signed(site, admin, admin_client):
    fields = [sites.with_features(site, admin) for _ in range(4)]
    for field in fields:
        sites.sign(field, admin, range(sites.PARASITES), dismissed=range(sites.PARASITES, 20))
        schedule.do_what_is_due()
    adapter = deployments.serving(site.pk).adapter
    lab.sign(amendments.reopen(fields[0].slide, admin), admin, reason="The requester")
    # In each, 2 of 8 parasites were suspects, 5 were accepted together, and 1 was dismissed.
    plain = ReviewCounts(slides=4, parasites=32, in_batch=20, missed=24, dismissed=4)
    assert compared(admin_client) == (plain, ReviewCounts())

    lab.signed_result(site, admin, "plain", infected=3)
    taught = lab.signed_result(site, admin, "taught", infected=2)
    Analysis.objects.filter(field__slide=taught.slide).update(adapter=adapter)
    assert compared(admin_client) == (
        plain._replace(slides=5, parasites=35),
        ReviewCounts(slides=1, parasites=2),
    )


def test_suspects_accepted_in_bulk_are_shown_as_such(site, admin, admin_client):
    reading = readings.open_slide(
        lab.analysed_slide(site, admin, infected=4, false_alarms=6), admin
    )
    lab.decide(reading, admin, parasites=3)
    dismissed = [cell.ref for cell in lab.state(reading).notable if cell.name != "infected"]
    lab.act(reading, admin, "label", cells=dismissed[:7], name="infected")
    lab.sign(reading, admin)
    assert compared(admin_client)[0] == ReviewCounts(slides=1, parasites=10, in_batch=7)


def test_a_missing_second_patient_is_named(site, admin, admin_client):
    sites.checked(site, admin, infected=11)
    schedule.do_what_is_due()
    assert "Parasites so far: 11. Patients with parasites: 1." in admin_client.get(LEARNING).text


def test_a_field_check_or_an_amendment_is_no_new_photo(site, admin, few_fields_suffice, finish):
    SitePolicy.objects.create(site=site, random_share=1)
    field = sites.teach(site, admin)
    assert runs.new_fields(site, 9) == 1
    finish(runs.start(site, admin))
    assert field_checks.waiting(site)
    sites.check_next(site, admin)
    lab.sign(amendments.reopen(field.slide, admin), admin, reason="The requester")
    assert runs.new_fields(site, 9) == 0


def test_more_slides_cost_no_more_queries(site, admin, admin_client):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            admin_client.get(LEARNING)
        return len(captured)

    lab.signed_result(site, admin, infected=3)
    few = [queries(), queries()][1]
    for number in range(2, 5):
        lab.signed_result(site, admin, f"S{number}", f"P{number}", infected=3)
    assert queries() == few
