from datetime import timedelta
from pathlib import Path

import pytest
from django.urls import reverse
from django.utils import timezone

from diagnosis.analysis import crops
from diagnosis.intake import photos, retention
from diagnosis.models import Analysis, Field, Reading
from labsite import clock
from tests.diagnosis import lab


@pytest.fixture
def wait(site, reviewer, monkeypatch):
    """Moves the clock on by each number of days. The lab confirms it, and takes a photo."""
    site.keep_photos_days = 30
    site.save()
    monkeypatch.setattr(retention, "KEEPERS", [])

    def wait(*steps, confirm=True):
        for days in steps:
            then = timezone.now() + timedelta(days)
            monkeypatch.setattr(timezone, "now", lambda then=then: then)
            if confirm:
                clock.confirm(actor=None)
                field = lab.upload(site, reviewer, "LATER", "LATER")
                Field.objects.filter(pk=field.pk).update(created_at=then)

    return wait


@pytest.fixture
def signed(site, reviewer):
    field = lab.analysed_field(site, reviewer, infected=2)
    lab.read(field.slide, reviewer, parasites=2)
    Field.objects.update(checked_in=None)
    return Field.objects.get()


def test_an_old_photo_goes_and_its_result_stays_whole(
    site, reviewer, reviewer_api, client, signed, wait
):
    examples = [each["box"] for each in signed.slide.result.snapshot["examples"]]
    before = [crops.cut(signed, box).tobytes() for box in examples]
    data, path = crops.read_photo(signed), Path(signed.image.path)
    wait(14, 14)
    assert retention.delete_old_photos() == 0
    wait(4)
    assert (retention.delete_old_photos(), retention.delete_old_photos()) == (1, 0)

    field = Field.objects.get(pk=signed.pk)
    assert (path.exists(), field.image.name) == (False, "")
    assert len(examples) == 2
    assert [crops.cut(field, box).tobytes() for box in examples] == before
    assert crops.cut(field, (5, 5, 40, 40)).any()
    assert reviewer_api.get(f"/api/v1/fields/{field.pk}/image/").status_code == 410
    client.force_login(reviewer)
    assert client.get(reverse("field-photo", args=[site.code, field.pk])).status_code == 200
    assert not photos.receive(site, reviewer, patient="P1", slide="S1", data=data).created


@pytest.mark.parametrize(
    "why", ["no limit", "reopened", "checked", "learning", "example", "lost tiles"]
)
def test_a_photo_that_is_needed_stays(site, reviewer, signed, wait, why):
    if why == "no limit":
        site.keep_photos_days = None
        site.save()
    elif why == "reopened":
        lab.upload(site, reviewer)
    elif why == "checked":
        Field.objects.update(checked_in=Reading.objects.get())
    elif why == "learning":
        retention.KEEPERS.append(lambda site: [signed.pk])
    elif why == "example":
        Analysis.objects.update(tiled=signed.analysis.tiled[1:])
    else:
        Path(signed.analysis.tiles.path).unlink()
    wait(14, 14, 14)
    assert retention.delete_old_photos() == 0
    assert Path(signed.image.path).exists()


def test_a_clock_that_jumps_ahead_deletes_nothing_even_once_confirmed(signed, wait):
    wait(400, confirm=False)
    assert retention.delete_old_photos() == 0
    wait(0, 1, 1)
    assert retention.delete_old_photos() == 0


def test_a_photo_taken_while_the_clock_was_years_behind_is_not_old(signed, wait):
    long_ago = timezone.now() - timedelta(6000)
    Field.objects.update(created_at=long_ago)
    Reading.objects.update(finished_at=long_ago)
    wait(1, 10)
    assert retention.delete_old_photos() == 0
