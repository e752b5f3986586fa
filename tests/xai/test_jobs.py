"""The queue of maps. Nothing here draws one."""

import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone

from diagnosis.patients import erasure
from tests.diagnosis import lab
from xai import jobs, lock
from xai.attribution.methods import DEFAULT, METHODS, SHAP
from xai.models import Explanation


@pytest.fixture(autouse=True)
def started(monkeypatch, settings, tmp_path):
    """The command of each explainer that would have been started."""
    settings.SMEARLAB_HOME, settings.SMEARLAB_EXPLAIN_AHEAD = tmp_path, 3
    commands = []
    monkeypatch.setattr(subprocess, "Popen", lambda command, **options: commands.append(command))
    return commands


def drain():
    while row := jobs.next_in_line():
        assert jobs.claims.take(row)
        yield row


def outlive_claims():
    Explanation.objects.update(status_at=timezone.now() - jobs.CLAIM_LIFE - timedelta(seconds=1))
    jobs.sweep()


def test_a_slides_likeliest_suspects_are_queued_across_its_fields(site, reviewer):
    lab.analysed_field(site, reviewer, false_alarms=4)
    lab.analysed_field(site, reviewer, infected=2)
    lab.analysed_field(site, reviewer, "S2", "P2", infected=1)
    lab.analysed_field(site, reviewer, "S3", "P3")
    queued = [(row.analysis.field.slide.code, row.p_infected, row.method) for row in drain()]
    assert queued == [("S1", p, DEFAULT) for p in (0.6, 0.95, 0.95)] + [("S2", 0.95, DEFAULT)]


def test_maps_ahead_wait_for_the_slides_analysis_but_a_persons_do_not(site, reviewer, started):
    analysis = lab.analysed_field(site, reviewer, infected=2).analysis
    lab.upload(site, reviewer)
    jobs.sweep()
    assert started == []
    jobs.ask([(analysis, 5)], [SHAP])
    jobs.sweep()
    assert [command[-1] for command in started] == ["xai"]
    assert [row.cell for row in drain()] == [5]


def test_the_latest_request_goes_first_in_its_own_order(site, reviewer):
    analysis = lab.analysed_field(site, reviewer, infected=2).analysis
    jobs.ask([(analysis, 8), (analysis, 7)], [DEFAULT])
    jobs.ask([(analysis, 9), (analysis, 1), (analysis, 9)], [DEFAULT])
    assert [row.cell for row in drain()] == [9, 1, 8, 7, 0]


def test_one_explainer_runs_at_a_time(site, reviewer, started):
    lab.analysed_field(site, reviewer, infected=1)
    with lock.hold():
        jobs.sweep()
    assert started == []
    jobs.sweep()
    assert len(started) == 1


def test_a_job_is_taken_once_and_its_first_map_is_kept(site, reviewer):
    analysis = lab.analysed_field(site, reviewer, infected=1).analysis
    slow, rival = jobs.next_in_line(), jobs.next_in_line()
    assert (jobs.claims.take(slow), jobs.claims.take(rival)) == (True, False)
    outlive_claims()
    (second,) = drain()
    jobs.claims.fail(slow, failure="error")
    assert Explanation.objects.get().status == "running"
    jobs.store(slow, stability=0.9)
    jobs.store(second, stability=0.1)
    jobs.ask([(analysis, 0)], [DEFAULT])
    assert list(Explanation.objects.values_list("status", "stability")) == [("done", 0.9)]


def test_a_map_that_keeps_killing_its_explainer_fails_until_asked_for_again(site, reviewer):
    analysis = lab.analysed_field(site, reviewer, infected=1).analysis
    for _ in range(jobs.MAX_ATTEMPTS):
        assert len(list(drain())) == 1
        jobs.sweep()
        assert jobs.next_in_line() is None
        outlive_claims()
    assert list(Explanation.objects.values_list("status", "failure")) == [("failed", "killed")]
    jobs.ask([(analysis, 0)], [DEFAULT])
    assert [row.cell for row in drain()] == [0]
    assert Explanation.objects.get().attempts == 1


def test_signing_calls_off_what_nobody_asked_for(site, reviewer):
    field = lab.analysed_field(site, reviewer, infected=2)
    jobs.ask([(field.analysis, 1)], [DEFAULT])
    lab.read(field.slide, reviewer, parasites=2)
    assert [row.cell for row in drain()] == [1]


def test_erasing_a_patient_leaves_no_map_even_of_a_job_under_way(site, admin):
    field = lab.analysed_field(site, admin, infected=2)
    analysis, (done, running) = field.analysis, drain()
    jobs.store(done, heat=b"map")
    erasure.erase(field.slide.patient, admin)
    jobs.store(running, heat=b"map")
    jobs.ask([(analysis, 0)], list(METHODS))
    assert not Explanation.objects.exists()
