from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from diagnosis.analysis import claims
from diagnosis.models import Field
from tests.diagnosis import lab


def order_of_service():
    scheduler, served = claims.Scheduler(), []
    while field_id := scheduler.next():
        served.append(field := Field.objects.get(pk=field_id))
        assert claims.take(field)
    return served


def test_sites_take_turns_and_each_keeps_its_order(site, other_site, microscopist, outsider):
    archive = [lab.upload(site, microscopist) for _ in range(5)]
    patients = [lab.upload(other_site, outsider) for _ in range(2)]
    turns = [archive[0], patients[0], archive[1], patients[1], *archive[2:]]
    assert order_of_service() == turns


def test_an_imported_set_waits_for_every_patient(site, other_site, microscopist, outsider):
    imported = [lab.upload(site, microscopist) for _ in range(2)]
    Field.objects.update(priority=Field.Priority.IMPORT)
    patients = [lab.upload(site, microscopist), lab.upload(other_site, outsider)]
    assert order_of_service() == patients + imported


def test_the_next_field_is_read_from_an_index_with_no_sorting(site, microscopist):
    lab.upload(site, microscopist)
    with CaptureQueriesContext(connection) as queries:
        claims.Scheduler().next()
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # It would read so small a table whole.
            cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off")
        cursor.execute(f"{connection.ops.explain_query_prefix()} {queries[0]['sql']}")
        plan = str(cursor.fetchall())
    assert "field_in_line" in plan
    assert "Sort" not in plan
    assert "TEMP B-TREE" not in plan


def test_only_one_worker_gets_a_field(site, microscopist):
    ours = lab.upload(site, microscopist)
    theirs = Field.objects.get()
    assert (claims.take(ours), claims.take(theirs)) == (True, False)
    claims.give_up(theirs, Field.Failure.ERROR)
    claims.postpone(theirs)
    assert Field.objects.get().claim == ours.claim


def test_a_field_that_keeps_failing_lets_the_others_pass(site, microscopist):
    bad, good = lab.upload(site, microscopist), lab.upload(site, microscopist)
    for _ in range(2):
        claims.take(bad)
        claims.give_up(bad, Field.Failure.ERROR)
    assert order_of_service() == [good]


@pytest.mark.parametrize("running", [True, False])
def test_a_clock_that_was_set_back_strands_no_field(site, microscopist, running):
    field = lab.upload(site, microscopist)
    if running:
        claims.take(field)
    Field.objects.update(status_at=timezone.now() + timedelta(days=9000))
    claims.take_back_dead()
    claims.follow_clock()
    assert order_of_service() == [field]
