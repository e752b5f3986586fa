"""Real runs, of a few steps on drawn fields."""

import os
import random
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import psutil
import pytest
from django.db import connection

from benchmarks.harness import servers
from benchmarks.harness.installation import wait_for
from continual import buffer, promotion, report, runs, trainer
from continual.method.confusion import ConfusionCounts
from continual.models import NetworkPolicy, RefitRequest, Run, SitePolicy
from diagnosis.analysis import bundles, deployments
from diagnosis.models import Analysis, Field, Result
from diagnosis.vision.boxes import centres, contain
from diagnosis.vision.bundle import STARTER, Bundle
from labsite import jobs
from labsite.models import User
from tests.continual import sites

DRAWING = {"red_cells": 24, "infected": 5, "cell_size": 48}
SMALL_GATE = {"pk": 1, "least_parasites": 20, "least_healthy_cells": 100}


def start_small(site, admin, film="thin", **plan):
    run = runs.start(site, admin, film)
    Run.objects.update(plan=run.plan | {"tiles": 2, "crops": 32, **plan})
    return Run.objects.get(pk=run.pk)


@pytest.mark.starter
@pytest.mark.embedded
def test_the_gate_stops_a_run_fed_with_scrambled_labels(site, admin, few_fields_suffice):
    NetworkPolicy.objects.create(**SMALL_GATE)
    shuffle = random.Random(0)
    for _ in range(3):
        field = sites.analysed(site, admin, **DRAWING | {"infected": 12})
        parasites = shuffle.sample(range(24), 12)
        sites.sign(field, admin, parasites, dismissed=set(range(24)) - set(parasites))
    for _ in range(6):
        sites.checked(site, admin, "validation", **DRAWING)
    run = start_small(site, admin, steps=20, learning_rate=0.002, retention=0)
    trainer.carry_out(run)

    run.refresh_from_db()
    assert (run.state, deployments.serving(site.pk).bundle) == ("stopped", run.parent)
    old, new = (ConfusionCounts(*run.gate_results[0][side]) for side in ("active", "candidate"))
    assert (old.sensitivity.total, run.outcome.status) == (30, "fail")
    assert new.found <= old.found


@pytest.mark.embedded
def test_a_run_that_learns_nothing_changes_nothing(site, admin, few_fields_suffice):
    NetworkPolicy.objects.create(**SMALL_GATE)
    for split in ["train"] + ["validation"] * 4:
        sites.checked(site, admin, split, **DRAWING | {"red_cells": 30})
    run = start_small(site, admin, steps=1, learning_rate=0)
    trainer.carry_out(run)

    run.refresh_from_db()
    (gate_result,) = run.gate_results
    assert (run.state, deployments.serving(site.pk).bundle) == ("stopped", run.parent)
    assert (gate_result["active"], gate_result["patients"]) == (gate_result["candidate"], 4)
    assert run.candidate.threshold == run.parent.threshold


def test_a_thick_film_run_trains_on_ordinary_decisions(site, admin, few_fields_suffice):
    sites.teach(site, admin, film="thick")
    run = start_small(site, admin, "thick", steps=1)
    trainer.carry_out(run)
    run.refresh_from_db()
    assert (run.state, run.candidate.film, run.outcome) == ("held", "thick", "too_few")


def test_a_cancelled_run_stops_at_its_next_step_and_leaves_nothing(
    site, admin, few_fields_suffice, monkeypatch
):
    sites.checked(site, admin, **DRAWING)
    run, real = start_small(site, admin), trainer.update

    def cancel_at_step_two(*arguments):
        def on_step(done, total):
            if done == 2:
                runs.cancel(run, admin)
            arguments[-1](done, total)

        return real(*arguments[:-1], on_step)

    monkeypatch.setattr(trainer, "update", cancel_at_step_two)
    trainer.carry_out(run)
    run.refresh_from_db()
    assert (run.state, run.stage, run.done, run.candidate) == ("cancelled", "training", 1, None)
    assert not runs.work_folder().exists()


def test_a_lost_photo_fails_the_run_with_a_cause(site, admin, few_fields_suffice, admin_client):
    field = sites.checked(site, admin)
    field.image.storage.delete(field.image.name)
    run = start_small(site, admin)
    trainer.carry_out(run)
    assert (
        "could not be trained on" in admin_client.get(f"/sites/kisumu/learning/runs/{run.pk}/").text
    )


def database_url():
    db = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"sqlite:///{db['NAME']}"
    user, password, host = (quote(db[key] or "", safe="") for key in ("USER", "PASSWORD", "HOST"))
    return f"postgres://{user}:{password}@{host}:{db['PORT']}/{db['NAME']}"


@pytest.fixture
def served(installation, settings, transactional_db, copy_of_starter, tmp_path, request):
    """`smearlab up` on the test's own database, with a bundle that misses every parasite.

    On servers, the test and the worker share no folder for photos or learnt bundles.
    """
    starter = Bundle.open(STARTER).calibration
    blind = replace(starter, threshold=0.999999, doubt_threshold=0.999999, fusion=(0.1, 0.1, -3))
    settings.SMEARLAB_BUNDLE = str(copy_of_starter(tmp_path / "blind", "blind", blind).folder)
    if servers.ON_SERVERS:
        installation.environment |= request.getfixturevalue("bucket")
        settings.CELERY_BROKER_URL = installation.environment["REDIS_URL"]
    else:
        settings.MEDIA_ROOT = installation.home / "media"
        settings.CELERY_BROKER_URL = "filesystem://localhost"
        settings.CELERY_BROKER_TRANSPORT = "labsite.processes.folder_broker:Transport"
        settings.CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(installation.home / "queue")}
    installation.environment["SMEARLAB_BUNDLE"] = settings.SMEARLAB_BUNDLE
    installation.environment["DATABASE_URL"] = database_url()
    jobs.sender.cache_clear()
    installation.start()
    yield installation
    installation.stop()
    jobs.sender.cache_clear()


def analysis_of(field):
    return wait_for(Analysis.objects.filter(field=field).first, "the analysis")


def correct(field, drawn, user):
    """Label the drawn parasites among the cells that the models found."""
    boxes = np.array([row[:4] for row in analysis_of(field).cells])
    parasites = np.array([cell.box for cell in drawn if cell.label == "infected"])
    indices = np.flatnonzero(contain(parasites, centres(boxes)).any(0))
    return sites.sign(Field.objects.get(pk=field.pk), user, indices.tolist())


def trainer_process(installation):
    for process in installation.descendants():
        with suppress(psutil.NoSuchProcess):
            if process.cmdline()[-1:] == ["continual"]:
                return process
    return None


@pytest.mark.starter
def test_the_whole_loop_through_the_real_worker(served, site, admin):
    NetworkPolicy.objects.create(**SMALL_GATE, steps=2)
    splits = ["train"] * runs.LEAST_FIELDS + ["validation"] * 4 + ["test"]
    SitePolicy.objects.create(site=site, approve_changes=True)
    uploads = [sites.upload(site, admin, split, **DRAWING) for split in splits]
    results = [correct(field, drawn, admin) for field, drawn in uploads]
    signed = list(Result.objects.order_by("pk").values())
    assert {reason for _, reason in buffer.contents(site, "confidence_replay")} == {"missed"}

    SitePolicy.objects.update(approve_changes=False, schedule="at_once", fields_needed=10)
    RefitRequest.send(site.pk, changed_patient=results[0].patient_id)
    run = wait_for(Run.objects.filter(attempts=1).first, "the schedule to start a run")
    first = trainer_process(served)
    assert first.nice() == min(os.nice(0) + 19, 19)
    first.suspend()
    meanwhile = analysis_of(sites.upload(site, admin, "train", **DRAWING)[0])
    assert (meanwhile.bundle, meanwhile.adapter.bundle) == (run.parent, run.parent)
    assert 3 <= meanwhile.suspects <= 6
    first.kill()
    wait_for(lambda: not trainer_process(served), "the trainer to die")
    jobs.send("worker.train_when_due")  # Spares the wait for the scheduler's next turn.

    run = wait_for(Run.objects.exclude(state="active").first, "the run to end")
    assert (run.started_by, run.outcome != "helped") == (None, True), served.log.read_text()
    promotion.override(run, User.objects.create_superuser("network"))
    after = analysis_of(sites.upload(site, admin, "train", **DRAWING)[0])
    assert (after.bundle, after.adapter.bundle) == (run.candidate, run.candidate)
    if servers.ON_SERVERS:
        assert bundles.open_version(run.candidate).folder.is_relative_to(bundles.learnt_folder())
        assert not (served.home / "media").exists()
    assert 3 <= after.suspects <= 6
    assert list(Result.objects.order_by("pk").values()) == signed
    assert results[0].snapshot["bundles"] == [run.parent.name]
    (before,), (now,) = report.build(site, admin).shares("cell_sensitivity")
    assert (before.count, now.total) == (0, 5)
