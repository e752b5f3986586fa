from datetime import timedelta

import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from diagnosis import bundles, checks, crops, demo, jobs
from diagnosis.models import Analysis, BundlePin, BundleVersion, Field, Slide
from diagnosis.refusals import Conflict
from diagnosis.vision.pipeline import Analyser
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


def test_a_late_analysis_is_dropped_with_its_files(site, microscopist, settings):
    field = lab.analysed_field(site, microscopist, infected=1)
    files = sorted(settings.MEDIA_ROOT.rglob("*.jpg"))
    jobs.store_analysis(field, crops.open_picture(field), field.analysis.unpack(), lab.bundle())
    assert (Analysis.objects.count(), sorted(settings.MEDIA_ROOT.rglob("*.jpg"))) == (1, files)


def test_a_failing_field_says_why_and_can_be_retried(field, microscopist):
    path = default_storage.path(field.image.name)
    default_storage.save("aside", default_storage.open(path))
    default_storage.delete(path)
    for _ in range(jobs.MAX_ATTEMPTS + 2):
        jobs.analyse_field(field.pk)
    failed = current(field)
    assert (failed.status, failed.failure, failed.attempts) == ("failed", "file", 3)
    assert Slide.objects.get().fields_failed == 1

    default_storage.save(field.image.name, default_storage.open("aside"))
    jobs.retry(failed, microscopist)
    with pytest.raises(Conflict):
        jobs.retry(failed, microscopist)
    jobs.analyse_field(field.pk)
    assert (current(field).status, current(field).failure) == ("done", "")


def test_a_photo_that_kills_its_worker_ends_as_failed(field, monkeypatch):
    def die(self, picture):
        raise SystemExit

    monkeypatch.setattr(Analyser, "analyse", die)
    for _ in range(jobs.MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            jobs.analyse_field(field.pk)
        jobs.sweep()
        assert current(field).status == "running"
        an_hour_passes()
        jobs.sweep()
    assert (current(field).status, current(field).failure) == ("failed", "killed")


def test_the_sweep_sends_what_the_broker_lost_once(
    field, sent_tasks, django_capture_on_commit_callbacks
):
    an_hour_passes()
    with django_capture_on_commit_callbacks(execute=True):
        jobs.sweep()
        jobs.sweep()
    assert sent_tasks == [("worker.analyse_field", (field.pk,))]


def test_a_missing_bundle_is_named_as_the_cause(field, settings, tmp_path):
    assert checks.configured_bundle_opens() == []
    settings.SMEARLAB_BUNDLE = str(tmp_path)
    assert "not a whole bundle" in checks.configured_bundle_opens()[0].msg
    for _ in range(jobs.MAX_ATTEMPTS):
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
