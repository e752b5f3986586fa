from datetime import timedelta
from unittest.mock import Mock

import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.db import OperationalError
from django.utils import timezone

from benchmarks.harness.installation import wait_for
from diagnosis import demo, rounds, storage
from diagnosis.analysis import bundles, checks, claims, crops, jobs
from diagnosis.exceptions import Conflict
from diagnosis.intake import photos
from diagnosis.models import Analysis, BundlePin, BundleVersion, Field, Slide
from diagnosis.vision.pipeline import Analyser
from labsite.models import Heartbeat
from tests.diagnosis import lab


@pytest.fixture
def field(site, microscopist):
    return lab.upload(site, microscopist)


def current(field):
    return Field.objects.get(pk=field.pk)


def an_hour_passes():
    Field.objects.update(status_at=timezone.now() - timedelta(hours=1))


def test_a_second_delivery_is_harmless(field):
    for _ in range(2):
        jobs.analyse_field(field.pk)
    analysis = Analysis.objects.get()
    assert (current(field).status, current(field).attempts) == ("done", 1)
    assert analysis.bundle == bundles.active(field.site_id)
    assert Slide.objects.get().red_cells == analysis.red_cells > 0


@pytest.mark.parametrize("name", ["starter-e382336abc"])
def test_a_site_pinned_to_an_earlier_releases_starter_goes_on_with_it(site, microscopist, name):
    version = BundleVersion.objects.create(
        name=name, reference="", threshold=0.16, doubt_threshold=0.011, sensitivity=0.892
    )
    BundlePin.objects.create(site=site, bundle=version)
    data = lab.photo(1, red_cells=30, infected=3, cell_size=48)
    jobs.analyse_field(
        photos.receive(site, microscopist, patient="P", slide="S", data=data).field.pk
    )
    analysis = Analysis.objects.get()
    assert (analysis.bundle, analysis.red_cells, analysis.suspects) == (version, 30, 3)
    assert bundles.newest() != version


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
        patch.setattr(Analyser, "analyse", die)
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
    monkeypatch.setattr(jobs, "_proven", set())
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

    analyse = Analyser.analyse
    monkeypatch.setattr(Analyser, "analyse", slowly)
    monkeypatch.setattr(claims, "RENEW_AFTER", timedelta(milliseconds=20))
    jobs.analyse_field(field.pk)
    assert (current(field).status, current(field).attempts) == ("done", 1)


def test_a_field_erased_during_its_analysis_leaves_no_picture(field, monkeypatch):
    def erase_meanwhile(analyser, picture):
        Field.objects.all().delete()
        return analyse(analyser, picture)

    analyse = Analyser.analyse
    monkeypatch.setattr(Analyser, "analyse", erase_meanwhile)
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


def test_a_site_follows_promotions_unless_pinned(site, other_site):
    starter = bundles.active(site.pk)
    BundleVersion.objects.filter(pk=lab.bundle().pk).update(promoted_at=timezone.now())
    BundlePin.objects.create(site=site, bundle=starter)
    assert (bundles.active(site.pk), bundles.active(other_site.pk)) == (starter, lab.bundle())


def test_each_tile_shows_its_own_cell(site, microscopist):
    field = lab.analysed_field(site, microscopist, infected=11)
    picture = crops.open_picture(field)
    assert len(field.analysis.tiled) == 11 + crops.RUNNERS_UP
    for index in field.analysis.tiled:
        box = field.analysis.cells[index][:4]
        difference = crops.cut(field, box).astype(int) - picture.crop(box)
        assert np.abs(difference).mean() < 2


def test_the_demo_keeps_to_a_marked_site_of_its_own(site, microscopist, monkeypatch):
    monkeypatch.setattr(demo, "RED_CELLS_A_FIELD", 20)
    first, again = demo.load(microscopist), demo.load(microscopist)
    assert first == again != site
    assert first.is_demo
    assert Slide.objects.filter(site=first).count() == Slide.objects.count() == 6
