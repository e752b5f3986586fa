import os
from datetime import timedelta

import pytest
from django.db import OperationalError, connections, transaction
from django.utils import timezone

from benchmarks.harness.installation import wait_for
from diagnosis import staging, storage
from diagnosis.models import Field
from diagnosis.models.staging import Batch
from tests.diagnosis import lab


def stored():
    return list(storage.names())


def sweep_an_hour_later():
    Batch.objects.update(touched_at=timezone.now() - timedelta(hours=1))
    staging.sweep()


@pytest.fixture(params=["disk", "bucket"])
def either_store(request, db):
    if request.param == "bucket":
        request.getfixturevalue("bucket")


def test_a_dead_writers_files_are_swept_and_no_others(either_store, site, microscopist):
    photo = lab.upload(site, microscopist).image.name
    dead = staging.Staging()
    name = dead.write(site.pk, "fields", b"pixels")
    storage.put(f"{name}.0a1b2c3d.partial", b"pix")
    staging.sweep()
    assert name in stored()
    sweep_an_hour_later()
    assert (stored(), Batch.objects.count()) == ([photo], 0)


def test_a_writer_that_was_taken_for_dead_cannot_keep_its_files(site):
    slow = staging.Staging()
    slow.write(site.pk, "fields", b"pixels")
    sweep_an_hour_later()
    with pytest.raises(TimeoutError), transaction.atomic():
        slow.keep()


def test_a_slow_writer_is_not_taken_for_dead(transactional_db, monkeypatch):
    monkeypatch.setattr(staging, "RENEW_AFTER", timedelta(milliseconds=20))
    with staging.staging() as files:
        name, long_ago = files.write(1, "fields", b"pixels"), timezone.now() - timedelta(hours=1)
        Batch.objects.update(touched_at=long_ago)
        wait_for(Batch.objects.filter(touched_at__gt=long_ago).exists, "a sign of life", 20)
        staging.sweep()
        with transaction.atomic():
            files.keep()
    assert stored() == [name]


def test_a_database_restored_from_the_middle_of_an_upload_deletes_nothing(either_store, site):
    with staging.staging() as files:
        name = files.write(site.pk, "fields", b"pixels")
        backed_up = Batch.objects.get()
        files.keep()
    backed_up.save()
    sweep_an_hour_later()
    assert (stored(), Batch.objects.count()) == ([name], 0)


def test_another_database_deletes_nothing_even_after_a_crash(either_store, site):
    name = staging.Staging().write(site.pk, "fields", b"pixels")
    Batch.objects.all().delete()
    sweep_an_hour_later()
    assert stored() == [name]


def test_a_stray_file_among_the_markers_does_not_stop_the_sweep(site):
    storage.put("staging/.DS_Store", b"")
    staging.Staging().write(site.pk, "fields", b"pixels")
    sweep_an_hour_later()
    assert stored() == ["staging/.DS_Store"]


@pytest.mark.parametrize("went_through", [True, False])
def test_a_photo_follows_its_row_when_the_answer_to_a_commit_is_lost(
    transactional_db, site, microscopist, sent_tasks, monkeypatch, went_through
):
    connection = connections["default"]
    commit = connection.commit

    def lose_the_answer():
        if not Field.objects.exists():
            return commit()
        monkeypatch.setattr(connection, "commit", commit)
        if went_through:
            commit()
        raise OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(connection, "commit", lose_the_answer)
    with pytest.raises(OperationalError):
        lab.upload(site, microscopist)
    assert stored() == [field.image.name for field in Field.objects.all()]
    assert (len(stored()), Batch.objects.count()) == (int(went_through), 0)


def test_files_go_with_a_transaction_that_was_quietly_rolled_back(site):
    with staging.staging() as files:
        files.write(site.pk, "fields", b"pixels")
        with transaction.atomic():
            files.keep()
            transaction.set_rollback(True)
    assert (stored(), Batch.objects.count()) == ([], 0)


def test_files_cannot_be_kept_apart_from_their_rows(transactional_db):
    with pytest.raises(transaction.TransactionManagementError), staging.staging() as files:  # noqa: PT012
        files.write(1, "fields", b"pixels")
        files.keep()
    assert stored() == []


def test_a_full_disk_keeps_nothing(site, microscopist, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        lab.upload(site, microscopist)
    assert (stored(), Field.objects.count(), Batch.objects.count()) == ([], 0, 0)
