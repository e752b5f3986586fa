from datetime import datetime, timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError
from django.forms import model_to_dict

from continual import adapters, runs
from continual.models import NetworkPolicy, Run, SitePolicy
from diagnosis.analysis import deployments
from diagnosis.exceptions import Conflict
from diagnosis.models import Reading
from labsite import extras
from tests.continual import sites


def test_too_little_data_is_a_message_and_no_run(site, admin, admin_client):
    sites.checked(site, admin, infected=2)
    page = admin_client.post("/sites/kisumu/learning/runs/", follow=True)
    assert "photos: 1 of 10. Confirmed parasites in them: 2 of 10." in page.text
    assert not Run.objects.exists()


@pytest.mark.usefixtures("few_fields_suffice")
class TestWithData:
    def test_a_run_records_its_data_and_recalls_the_buffers_of_earlier_sites(
        self, site, admin, other_site, outsider, finish
    ):
        sites.checked(other_site, outsider, infected=1)
        doubted = sites.checked(other_site, outsider, infected=1, doubt=0.4)
        own = sites.checked(site, admin)
        sites.checked(site, admin, "test")
        first = finish(runs.start(other_site, outsider))
        assert first.replayed_fields == []

        run = Run.objects.get(pk=runs.start(site, admin).pk)
        assert run.new_fields == [[own.pk, own.checked_in_id]]
        assert run.replayed_fields == [[doubted.pk, doubted.checked_in_id]]
        assert (run.parent, run.plan["strategy"]) == (first.candidate, "confidence_replay")
        assert (run.plan["retention"], set(run.sources.all())) == (0.1, {site, other_site})

    def test_opting_out_cancels_a_run_that_recalls_the_site(
        self, site, admin, other_site, outsider, outsider_client, finish
    ):
        for each, user in [(other_site, outsider)] * 2 + [(site, admin)]:
            sites.checked(each, user)
        finish(runs.start(other_site, outsider))
        run = runs.start(site, admin)
        values = model_to_dict(SitePolicy(), exclude=["id", "site", "takes_part"])
        outsider_client.post("/sites/thies/learning/settings/", values)
        assert finish(run).state == "cancelled"
        assert runs.start(site, admin).replayed_fields == []
        with pytest.raises(Conflict, match="not used for retraining"):
            runs.start(other_site, outsider)

    def test_there_is_one_run_at_a_time_and_only_an_admin_starts_it(self, site, admin, reviewer):
        sites.checked(site, admin)
        with pytest.raises(PermissionDenied):
            runs.start(site, reviewer)
        runs.cancel(runs.start(site, admin), admin)
        run = runs.start(site, admin)
        with pytest.raises(Conflict, match="one at a time"):
            runs.start(site, admin)
        run.pk = None
        with pytest.raises(IntegrityError):
            run.save()

    def test_a_runs_seed_follows_from_the_sites_own_history(
        self, site, admin, other_site, outsider
    ):
        sites.checked(site, admin)
        sites.checked(other_site, outsider)
        seeds = []
        for each, user in ((site, admin), (other_site, outsider), (site, admin)):
            run = runs.start(each, user)
            seeds.append(run.plan["seed"])
            runs.cancel(run, user)
        assert seeds == [0, 0, 1]

    def test_the_baseline_starts_no_run(self, site, admin):
        sites.checked(site, admin)
        NetworkPolicy.objects.create(pk=1, strategy="baseline")
        with pytest.raises(Conflict, match="turned retraining off"):
            runs.start(site, admin)

    def test_without_the_learning_tools_no_run_is_queued(
        self, site, admin, admin_client, monkeypatch
    ):
        sites.checked(site, admin)
        monkeypatch.setattr(extras, "has_learn", lambda: False)
        page = admin_client.post("/sites/kisumu/learning/runs/", follow=True)
        assert "needs the learning tools" in page.text
        assert not Run.objects.exists()

    def test_a_run_that_keeps_dying_is_failed(self, site, admin):
        sites.checked(site, admin)
        run = runs.start(site, admin)
        assert [runs.take_up() for _ in range(6)] == [run] * 5 + [None]
        assert (Run.objects.get().state, Run.objects.get().failure) == ("failed", "killed")

    def test_a_trainer_is_started_only_for_a_run_that_has_none(self, site, admin, monkeypatch):
        started = []
        monkeypatch.setattr(runs, "start_module", lambda *args, **kwargs: started.append(args))
        runs.wake_trainer()
        sites.checked(site, admin)
        runs.start(site, admin)
        with runs.trainers_lock(wait=False):
            runs.wake_trainer()
        assert started == []
        runs.wake_trainer()
        assert len(started) == 1

    def test_the_schedule_starts_one_run_and_then_waits_for_new_fields(self, site, admin, finish):
        SitePolicy.objects.create(site=site, schedule="at_once", fields_needed=2)
        for expected in (0, 1):
            sites.checked(site, admin)
            adapters.refit_now(site)
            runs.start_due()
            assert Run.objects.count() == expected
        run = finish(Run.objects.get(started_by=None))
        assert not runs.is_due(site, run.created_at + timedelta(days=1))
        assert deployments.serving(site.pk).bundle == run.candidate


@pytest.mark.parametrize(
    ("schedule", "now", "due"),
    [
        ("nightly", "2026-03-04T23:00", False),
        ("nightly", "2026-03-05T01:59", False),
        ("nightly", "2026-03-05T02:00", True),
        ("nightly", "2026-03-05T09:00", True),
        ("weekly", "2026-03-07T23:00", False),
        ("weekly", "2026-03-08T02:00", True),
        ("at_once", "2026-03-04T15:01", True),
        ("by_hand", "2027-01-01T02:00", False),
    ],
)
def test_a_run_is_due_at_the_sites_own_time(site, reviewer, schedule, now, due):
    def local(text):
        return datetime.fromisoformat(text).replace(tzinfo=site.zone)

    SitePolicy.objects.create(site=site, schedule=schedule, fields_needed=1)
    sites.checked(site, reviewer)
    Reading.objects.update(kind="import", finished_at=local("2026-03-04T15:00"))
    assert runs.is_due(site, local(now)) == due


def test_retraining_is_not_offered_while_the_sites_run_is_in_progress(
    site, admin, admin_client, few_fields_suffice
):
    sites.checked(site, admin)
    assert "Retrain now" in admin_client.get("/sites/kisumu/learning/details/").text
    runs.start(site, admin)
    assert "Retrain now" not in admin_client.get("/sites/kisumu/learning/details/").text


@pytest.mark.parametrize(("stored", "expected"), [((1, 1e-4), (0.1, 3e-4)), ((2, 1e-4), (2, 1e-4))])
def test_an_upgrade_changes_how_runs_train_only_where_no_admin_chose(db, stored, expected):
    NetworkPolicy.objects.create(pk=1, retention=stored[0], learning_rate=stored[1])
    import_module("continual.migrations.0006_faster_retraining").adopt_defaults(apps, None)
    assert NetworkPolicy.objects.values_list("retention", "learning_rate").get() == expected
