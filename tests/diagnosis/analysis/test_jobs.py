import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from unittest.mock import Mock

import pytest
from django.core.files.storage import default_storage
from django.db import OperationalError
from django.utils import timezone

from benchmarks.harness.installation import wait_for
from diagnosis import rounds, storage
from diagnosis.analysis import bundles, checks, claims, crops, deployments, jobs
from diagnosis.exceptions import Conflict
from diagnosis.models import Analysis, BundleVersion, Deployment, Field, Slide
from diagnosis.vision import bundle
from diagnosis.vision.pipeline import Analyser
from labsite.models import AuditEntry, Heartbeat
from tests.diagnosis import lab


@pytest.fixture
def field(site, microscopist):
    field = lab.upload(site, microscopist)
    Field.objects.update(film_is_given=True)
    return field


def current(field):
    return Field.objects.get(pk=field.pk)


def an_hour_passes():
    Field.objects.update(status_at=timezone.now() - timedelta(hours=1))


def test_a_second_delivery_is_harmless(field):
    for _ in range(2):
        jobs.analyse_field(field.pk)
    analysis = Analysis.objects.get()
    assert (current(field).status, current(field).attempts) == ("done", 1)
    assert analysis.bundle == bundles.configured()
    assert Slide.objects.get().red_cells == analysis.red_cells > 0


def test_a_pin_on_a_starter_that_is_gone_is_released_with_an_audit_entry(site, field):
    gone = BundleVersion.objects.create(
        name="starter-e382336abc", threshold=0.16, doubt_threshold=0.011, sensitivity=0.892
    )
    Deployment.objects.create(site=site, bundle=gone, is_pinned=True, cause="pinned")
    jobs.analyse_field(field.pk)
    assert Analysis.objects.get().bundle == bundles.configured()
    assert not deployments.live(site.pk).is_pinned
    assert AuditEntry.objects.get(action="model.new_bundle").before["bundle"] == gone.name


def test_a_starter_that_was_used_outlives_an_upgrade(site, field, monkeypatch, settings, tmp_path):
    settings.SMEARLAB_HOME = tmp_path / "home"
    jobs.analyse_field(field.pk)
    used = Analysis.objects.get().bundle
    Deployment.objects.create(site=site, bundle=used, is_pinned=True, cause="pinned")
    starter = bundle.Bundle.open(shutil.copytree(bundle.STARTER, tmp_path / "next"))
    calibration = replace(starter.calibration, threshold=0.4321)
    bundle.Bundle.seal(starter.folder, "starter", starter.design, calibration)
    monkeypatch.setattr(bundles, "_starters", lambda: {"thin": starter.folder})
    assert deployments.serving(site.pk).bundle == used != bundles.configured()
    assert bundles.open_version(used).name == used.name


def test_a_hub_bundle_stays_at_the_commit_that_was_first_fetched(
    db, monkeypatch, settings, tmp_path
):
    def locate(reference):
        if not reference.startswith("hf://"):
            return Path(reference)
        return tmp_path / (reference.partition("@")[2] or newest)

    for commit in ("a1", "b2"):
        starter = bundle.Bundle.open(shutil.copytree(bundle.STARTER, tmp_path / commit))
        bundle.Bundle.seal(starter.folder, commit, starter.design, starter.calibration)
    monkeypatch.setattr(bundle, "locate", locate)
    monkeypatch.setattr(bundles, "_configured", bundles._open)
    settings.SMEARLAB_BUNDLE = "hf://lab/models"
    for newest in ("a1", "b2"):  # noqa: B007
        assert bundles.open_version(bundles.configured()).folder.name == "a1"
    settings.SMEARLAB_BUNDLE += "@b2"
    assert bundles.open_version(bundles.configured()).folder.name == "b2"


def test_a_photo_that_cannot_be_read_fails_its_field(field):
    path = Path(default_storage.path(field.image.name))
    path.unlink()
    path.mkdir()
    for _ in range(claims.MAX_ATTEMPTS):
        jobs.analyse_field(field.pk)
    assert (current(field).status, current(field).failure) == ("failed", "file")


def test_a_late_analysis_is_dropped_with_its_files(site, microscopist, settings):
    field = lab.analysed_field(site, microscopist, infected=1)
    files = sorted(settings.MEDIA_ROOT.rglob("*.jpg"))
    jobs.store_analysis(field, crops.open_picture(field), field.analysis.unpack(), lab.bundle())
    assert (Analysis.objects.count(), sorted(settings.MEDIA_ROOT.rglob("*.jpg"))) == (1, files)


def test_a_failing_field_says_why_and_can_be_retried(field, microscopist):
    path = default_storage.path(field.image.name)
    default_storage.save("aside", default_storage.open(path))
    default_storage.delete(path)
    for _ in range(claims.MAX_ATTEMPTS + 2):
        jobs.analyse_field(field.pk)
    failed = current(field)
    assert (failed.status, failed.failure, failed.attempts) == ("failed", "file", 5)
    assert Slide.objects.get().fields_failed == 1

    default_storage.save(field.image.name, default_storage.open("aside"))
    jobs.retry(failed, microscopist)
    with pytest.raises(Conflict):
        jobs.retry(failed, microscopist)
    jobs.analyse_field(field.pk)
    assert (current(field).status, current(field).failure) == ("done", "")


def die(*arguments):
    raise SystemExit


def kill_a_try(field, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(Analyser, "observe_file", die)
        jobs.analyse_field(field.pk)
    claims.take_back_dead()
    assert current(field).status == "running"
    an_hour_passes()
    claims.take_back_dead()
    an_hour_passes()


def test_a_photo_that_kills_its_worker_ends_as_failed(field, monkeypatch):
    for _ in range(claims.MAX_ATTEMPTS):
        kill_a_try(field, monkeypatch)
    assert (current(field).status, current(field).failure) == ("failed", "killed")


def test_a_photo_that_was_only_unlucky_is_analysed(field, monkeypatch):
    for _ in range(4):
        kill_a_try(field, monkeypatch)
    jobs.analyse_waiting()
    assert current(field).status == "done"


def test_a_worker_that_dies_loading_the_models_costs_no_field_a_try(field, monkeypatch):
    monkeypatch.setattr(jobs, "_warm", set())
    monkeypatch.setattr(Analyser, "observe", die)
    with pytest.raises(SystemExit):
        jobs.analyse_waiting()
    assert (current(field).status, current(field).attempts) == ("queued", 0)


@pytest.mark.parametrize(
    ("module", "name", "error"),
    [
        (storage, "put", OSError(28, "No space left on device")),
        (storage, "read", ConnectionError("The bucket does not answer.")),
        (bundles, "analyser", ConnectionError("The bucket does not answer.")),
        (rounds, "recount", OperationalError("database or disk is full")),
    ],
    ids=["full disk", "no photo", "no bundle", "no database"],
)
def test_an_outage_of_any_length_fails_no_field(field, monkeypatch, module, name, error):
    with monkeypatch.context() as patch:
        patch.setattr(module, name, Mock(side_effect=error))
        for _ in range(claims.MAX_ATTEMPTS + 1):
            jobs.analyse_waiting()
            an_hour_passes()
    assert list(storage.names()) == [field.image.name]
    jobs.analyse_waiting()
    assert (current(field).status, current(field).attempts) == ("done", 1)


def test_a_stored_photo_that_was_cut_short_is_no_outage(field):
    storage.put(field.image.name, storage.read(field.image.name)[:2000])
    for _ in range(claims.MAX_ATTEMPTS):
        jobs.analyse_field(field.pk)
    assert (current(field).failure, "damaged" in current(field).failure_detail) == ("file", True)


def test_a_slow_analysis_keeps_its_claim(transactional_db, sent_tasks, field, monkeypatch):
    def slowly(analyser, picture):
        an_hour_passes()
        long_ago = current(field).status_at
        wait_for(lambda: current(field).status_at > long_ago and Heartbeat.is_alive(), "life", 20)
        claims.take_back_dead()
        assert current(field).status == "running"
        return analyse(analyser, picture)

    analyse = Analyser.observe_file
    monkeypatch.setattr(Analyser, "observe_file", slowly)
    monkeypatch.setattr(claims, "RENEW_AFTER", timedelta(milliseconds=20))
    jobs.analyse_field(field.pk)
    assert (current(field).status, current(field).attempts) == ("done", 1)


def test_a_field_erased_during_its_analysis_leaves_no_picture(field, monkeypatch):
    def erase_meanwhile(analyser, picture):
        Field.objects.all().delete()
        return analyse(analyser, picture)

    analyse = Analyser.observe_file
    monkeypatch.setattr(Analyser, "observe_file", erase_meanwhile)
    jobs.analyse_waiting()
    assert list(storage.names()) == [field.image.name]


def test_a_worker_whose_turn_is_over_wakes_the_next(
    field, site, microscopist, sent_tasks, monkeypatch, django_capture_on_commit_callbacks
):
    later = lab.upload(site, microscopist)
    monkeypatch.setattr(jobs, "TURN_SECONDS", 0)
    with django_capture_on_commit_callbacks(execute=True):
        jobs.analyse_waiting()
    assert (current(field).status, current(later).status) == ("done", "queued")
    assert ("worker.analyse_waiting", ()) in sent_tasks


def test_a_missing_bundle_is_named_as_the_cause(field, settings, tmp_path):
    assert checks.configured_bundle_opens() == []
    settings.SMEARLAB_BUNDLE = str(tmp_path)
    assert "not a whole bundle" in checks.configured_bundle_opens()[0].msg
    for _ in range(claims.MAX_ATTEMPTS):
        jobs.analyse_field(field.pk)
    assert current(field).failure == "bundle"
