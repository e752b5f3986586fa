from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from diagnosis import rounds
from diagnosis.exceptions import Conflict
from diagnosis.intake import register
from diagnosis.models import Slide
from diagnosis.review import queue, readings
from labsite.accounts import people
from labsite.models import Role
from tests.diagnosis import lab
from tests.diagnosis.api import calls


def waited(slide, **time):
    slide.waiting_since = timezone.now() - timedelta(**time)
    slide.save()
    rounds.recount(slide)


def order(site, user):
    return [slide.code for slide in queue.entries(site, user)]


def test_heavy_infections_first_then_doubt_and_waiting(site, reviewer):
    old = lab.analysed_slide(site, reviewer, "old")
    clean = lab.analysed_slide(site, reviewer, "clean")
    lab.analysed_slide(site, reviewer, "doubtful", false_alarms=2, flags=["blurred"])
    heavy = lab.analysed_slide(site, reviewer, "heavy", infected=8)
    waited(old, hours=3)
    waited(clean, minutes=5)
    assert order(site, reviewer) == ["heavy", "old", "doubtful", "clean"]
    assert queue.reasons(heavy, site)[0] == ("danger", "Suspected parasitaemia 20.0%")


def test_a_run_of_heavy_infections_does_not_starve_the_rest(site, reviewer):
    waited(lab.analysed_slide(site, reviewer, "overdue"), days=1)
    for n in range(5):
        lab.analysed_slide(site, reviewer, f"heavy{n}", infected=4)
    taken = []
    while reading := queue.take_next(site, reviewer):
        taken.append(reading.slide.code)
        lab.read(reading.slide, reviewer)
    assert taken == ["heavy0", "heavy1", "heavy2", "overdue", "heavy3", "heavy4"]


def test_reviewers_at_once_never_share_a_slide(transactional_db, site, make_member, sent_tasks):
    people = [make_member(f"r{n}", site, Role.REVIEWER) for n in range(6)]
    for n in range(4):
        lab.analysed_slide(site, people[0], f"S{n}")

    def take(user):
        try:
            return queue.take_next(site, user)
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        taken = [reading.slide_id for reading in pool.map(take, people) if reading]
    assert len(taken) == len(set(taken)) == 4


def test_a_lease_keeps_others_out_until_it_expires(site, reviewer, admin):
    slide = lab.analysed_slide(site, reviewer, false_alarms=2)
    reading = queue.take_next(site, reviewer)
    assert queue.take_next(site, admin) is None
    with pytest.raises(Conflict, match="reviewer is working"):
        lab.decide(reading, admin)
    Slide.objects.update(lease_expires_at=timezone.now())
    assert queue.take_next(site, admin).slide == slide
    with pytest.raises(Conflict, match="admin is working"):
        lab.decide(reading, reviewer)


def test_all_done_differs_from_others_are_on_the_rest(site, reviewer, admin, microscopist):
    assert queue.availability(site, admin) == "all_done"
    slide = lab.analysed_slide(site, reviewer)
    assert queue.availability(site, admin) == "available"
    reading = queue.take_next(site, microscopist)
    assert queue.availability(site, admin) == "with_others"
    readings.hand_over(reading, microscopist)
    assert queue.availability(site, microscopist) == "for_others"
    lab.read(slide, reviewer)
    assert queue.availability(site, admin) == "all_done"
    lab.upload(site, reviewer, "S2")
    assert (queue.availability(site, admin), queue.take_next(site, admin)) == ("analysing", None)


def test_skipping_lets_go_of_the_slide(site, reviewer, admin):
    first, second = (lab.analysed_slide(site, reviewer, code) for code in "AB")
    assert queue.take_next(site, reviewer).slide == first
    assert queue.take_next(site, reviewer, skip=first.pk).slide == second
    assert queue.take_next(site, admin).slide == first


def test_search_takes_text_as_text(site, reviewer):
    lab.analysed_slide(site, reviewer, "50%", "Émile")
    lab.analysed_slide(site, reviewer, "S2", "P2")
    for text in ("%", " éMI"):
        assert [slide.code for slide in Slide.objects.search(text, reviewer)] == ["50%"]
    assert not Slide.objects.search("\0", reviewer)


def test_an_urgent_request_comes_first_with_or_without_photos(site, reviewer, reviewer_api):
    lab.analysed_slide(site, reviewer, "heavy", infected=8)
    register.register_slide(site, "P2", "routine", reviewer)
    urgent = register.register_slide(site, "P3", "urgent", reviewer)
    Slide.objects.filter(pk=urgent.pk).update(priority="urgent")
    listed = calls.get(reviewer_api, "queue", site=site.code)["results"]
    assert [each["code"] for each in listed] == ["urgent", "heavy", "routine"]
    assert [slide.code for slide in queue.available(site, reviewer)] == order(site, reviewer)
    assert queue.take_next(site, reviewer).slide == urgent


def test_a_lease_taken_under_a_wrong_clock_holds_nobody_up(site, reviewer, admin):
    slide = readings.open_slide(lab.analysed_slide(site, reviewer), reviewer).slide
    Slide.objects.update(lease_expires_at=timezone.now() + timedelta(days=365))
    assert queue.take_next(site, admin).slide == slide


def test_a_removed_person_gives_up_their_slide(site, reviewer, admin):
    slide = readings.open_slide(lab.analysed_slide(site, reviewer), reviewer).slide
    people.remove(reviewer.memberships.get(), actor=admin)
    assert queue.take_next(site, admin).slide == slide
