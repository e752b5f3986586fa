"""What the server does with a scan's frames: it drops the poor ones, and later the spare ones."""

from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest
from django.urls import reverse
from django.utils import timezone

from continual.models import FieldCheck
from diagnosis.analysis import crops, frames, jobs
from diagnosis.capture import spare_frames
from diagnosis.intake import photos, retention
from diagnosis.intake.register import register_slide
from diagnosis.models import Field, Reading, Slide
from diagnosis.quality.models import CrossCheck, MonthlySample
from diagnosis.review import readings
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field
from labsite import clock
from tests.diagnosis import lab

GRAIN = 6


def send(site, user, data, slide="S1", **options):
    return photos.receive(site, user, patient="P1", slide=slide, data=data, **options).field


def stored_files(settings):
    return {path for path in Path(settings.MEDIA_ROOT).rglob("*") if path.is_file()}


def sound(seed):
    return encode(draw_field(seed, red_cells=40).pixels)


def blurred(seed):
    return encode(cv2.GaussianBlur(draw_field(seed, red_cells=40).pixels, (0, 0), 4))


@pytest.mark.starter
def test_a_blurred_frame_is_dropped_and_a_blurred_photo_is_not(site, reviewer, settings):
    photo = send(site, reviewer, blurred(1))
    sharp = send(site, reviewer, sound(2), is_frame=True)
    for field in (photo, sharp):
        jobs.analyse_field(field.pk)
    before = stored_files(settings)
    poor = send(site, reviewer, blurred(3), is_frame=True)
    jobs.analyse_field(poor.pk)

    assert set(Field.objects.all()) == {photo, sharp}
    assert stored_files(settings) == before
    assert frames.why_dropped(site, [sharp.pk, poor.pk]) == {poor.pk: ["blurred"]}
    slide = Slide.objects.get()
    assert (slide.fields_total, slide.fields_waiting) == (2, 0)


@pytest.mark.starter
def test_a_frame_may_have_more_grain_than_a_photo_but_not_any_amount(site, reviewer):
    def flags(grain, seed, is_frame):
        pixels = draw_field(4, red_cells=40).pixels
        noise = np.random.default_rng(seed).normal(0, grain, (*pixels.shape[:2], 1))
        data = encode((pixels + noise).clip(0, 255).astype(np.uint8))
        field = send(site, reviewer, data, is_frame=is_frame)
        jobs.analyse_field(field.pk)
        return Field.objects.filter(pk=field.pk).values_list("analysis__flags", flat=True).first()

    assert [flags(GRAIN, 1, False), flags(GRAIN, 2, True)] == [["noisy"], []]
    assert flags(3 * GRAIN, 3, True) is None


@pytest.mark.starter
def test_a_thick_films_frame_may_be_softer_than_a_photo_but_not_any_amount(site, reviewer):
    def flags(blur, seed, is_frame):
        pixels = cv2.resize(draw_thick_field(seed, parasites=30).pixels, None, None, 1.25, 1.25)
        data = encode(cv2.GaussianBlur(pixels, (0, 0), blur))
        field = send(site, reviewer, data, is_frame=is_frame)
        jobs.analyse_field(field.pk)
        return Field.objects.filter(pk=field.pk).values_list("analysis__flags", flat=True).first()

    assert [flags(2, 1, False), flags(2, 2, True), flags(6, 3, True)] == [["blurred"], [], None]


def test_a_sharper_frame_replaces_only_a_frame_of_its_slide_that_nobody_judged(site, reviewer):
    softer = send(site, reviewer, lab.photo(), key="softer", is_frame=True)
    photo = send(site, reviewer, lab.photo(), key="photo")
    elsewhere = send(site, reviewer, lab.photo(), "S2", key="elsewhere", is_frame=True)
    judged = send(site, reviewer, lab.photo(), key="judged", is_frame=True)
    lab.act(
        readings.open_slide(judged.slide, reviewer),
        reviewer,
        "verdict",
        field=judged.pk,
        name="rejected",
        reason="focus",
    )
    for key in ("softer", "photo", "elsewhere", "judged", "unknown"):
        frames.drop_replaced(send(site, reviewer, lab.photo(), is_frame=True, replaces=key))
    earlier = [softer.pk, photo.pk, elsewhere.pk, judged.pk]
    assert set(Field.objects.filter(pk__in=earlier)) == {photo, elsewhere, judged}


@pytest.mark.starter
def test_a_frame_is_replaced_only_by_one_that_has_no_fault(site, reviewer):
    softer = send(site, reviewer, sound(2), key="softer", is_frame=True)
    jobs.analyse_field(send(site, reviewer, blurred(3), is_frame=True, replaces="softer").pk)
    assert list(Field.objects.all()) == [softer]
    send(site, reviewer, sound(4), key="sharper", is_frame=True, replaces="softer")
    sharpest = send(site, reviewer, sound(5), is_frame=True, replaces="sharper")
    jobs.analyse_field(sharpest.pk)
    assert list(Field.objects.all()) == [sharpest]
    assert Slide.objects.get().frames_dropped == 1


def test_the_reader_and_the_signer_are_told_when_most_frames_were_dropped(
    site, reviewer, reviewer_client
):
    slide = lab.analysed_slide(site, reviewer)
    Field.objects.update(is_frame=True)
    reading = readings.open_slide(slide, reviewer)

    def told():
        asked = {"site": site.code, "slides": [{"id": slide.pk, "shown": True}]}
        answers = (
            reviewer_client.post(reverse("capture-check"), asked, content_type="application/json"),
            reviewer_client.get(reverse("slide", args=[site.code, slide.pk])),
            reviewer_client.get(f"/api/v1/reviews/{reading.pk}/"),
        )
        return [b"Most frames of the scan were dropped (3 of 4)" in a.content for a in answers]

    for _ in range(3):
        assert told() == [False] * 3
        frames.drop(send(site, reviewer, lab.photo(), is_frame=True), ["crowded"])
    assert told() == [True] * 3


@pytest.mark.parametrize(
    ("fates", "is_told"),
    [("kkkkkkkxxxxxx", True), ("xxxxxxkkkkkkk", True), ("kkkxxxxxkkkxk", False)],
)
def test_losing_one_film_is_told_however_many_frames_the_other_has(site, reviewer, fates, is_told):
    for fate in fates:
        frame = send(site, reviewer, lab.photo(), is_frame=True)
        if fate == "x":
            frames.drop(frame, ["crowded"])
    Field.objects.update(status=Field.Status.DONE)
    said = frames.warning(Slide.objects.get())
    assert said.startswith("The scan dropped 6 frames in a row") if is_told else said == ""


@pytest.mark.starter
def test_the_frames_of_a_very_heavy_infection_are_kept(site, reviewer):
    drawings = draw_field(1, red_cells=90, infected=60), draw_thick_field(1, parasites=140)
    for drawn in drawings:
        jobs.analyse_field(send(site, reviewer, encode(drawn.pixels), is_frame=True).pk)
    kept = Field.objects.values_list("film", "analysis__flags")
    assert list(kept) == [("thin", []), ("thick", [])]


def test_the_next_slide_after_a_scan_is_scanned_once_it_is_on_the_stage(
    site, reviewer, reviewer_client
):
    signed = lab.signed_result(site, reviewer, infected=1)
    following = register_slide(site, "P2", "S2", reviewer)
    url = reverse("eyepiece-next", args=[site.code, signed.reading_id])
    page = reviewer_client.post(f"{url}?scan", follow=True)
    setup = page.context["scan_setup"]
    assert (setup["slide"]["serverId"], setup["asksFirst"]) == (following.pk, True)
    assert "/scan/" not in reviewer_client.post(url).url


@pytest.fixture
def scan(site, reviewer, monkeypatch):
    """A signed slide: a frame with parasites, one with a false alarm, a clear one, and a photo."""
    monkeypatch.setattr(retention, "KEEPERS", [])
    site.cross_check_weak_positives = 0
    site.save()
    drawings = ({"infected": 2}, {"false_alarms": 1}, {}, {})
    ids = [lab.analysed_field(site, reviewer, **drawing).pk for drawing in drawings]
    lab.read(Slide.objects.get(), reviewer, parasites=2)
    Field.objects.update(checked_in=None)
    FieldCheck.objects.all().delete()
    Field.objects.filter(pk__in=ids[:3]).update(is_frame=True)
    return list(Field.objects.all())


@pytest.fixture
def wait(monkeypatch):
    def wait(months):
        then = timezone.now().replace(day=15) + timedelta(30 * months)
        monkeypatch.setattr(timezone, "now", lambda: then)
        clock.confirm(actor=None)

    return wait


def whole():
    return list(Field.objects.filter(photo_deleted_at=None))


def test_spare_frames_go_after_their_month_and_the_result_stays_whole(scan, wait, settings):
    positive, dismissed, clear, photo = scan
    examples = [each["box"] for each in positive.slide.result.snapshot["examples"]]
    shown = [crops.cut(positive, box).tobytes() for box in examples]
    judged = dismissed.analysis.tiled[:1]
    assert spare_frames.clear_due() == 0
    wait(1)
    assert (spare_frames.clear_due(), spare_frames.clear_due()) == (3, 0)

    assert whole() == [photo]
    positive, dismissed, clear, photo = Field.objects.all()
    assert len(examples) == 2
    assert [crops.cut(positive, box).tobytes() for box in examples] == shown
    assert sorted(map(list, crops.tiled_boxes(positive.analysis))) == sorted(examples)
    assert (dismissed.analysis.tiled, clear.analysis.tiled) == (judged, [])
    files = [photo.image, positive.analysis.tiles, dismissed.analysis.tiles, photo.analysis.tiles]
    files += [field.analysis.preview for field in (positive, dismissed, clear, photo)]
    assert stored_files(settings) == {Path(file.path) for file in files}
    assert max(cv2.imread(clear.analysis.preview.path).shape) == crops.THUMBNAIL_SIDE


def test_frames_wait_for_the_cross_checks_of_their_month(site, reviewer, scan, wait):
    other = lab.signed_result(site, reviewer, "S2", "P2", infected=1)
    wait(1)
    month = (timezone.now() - timedelta(30)).date().replace(day=1)
    sample = MonthlySample.objects.create(site=site, month=month)
    CrossCheck.objects.create(site=site, slide=other.slide, result=other, sample=sample)
    assert spare_frames.clear_due() == 0
    CrossCheck.objects.update(state=CrossCheck.State.AGREED)
    assert spare_frames.clear_due() == 3


@pytest.mark.parametrize("why", ["keeps all", "reopened", "cross-check", "checked", "drawn"])
def test_frames_that_are_needed_stay(site, reviewer, scan, wait, why):
    slide = scan[0].slide
    if why == "keeps all":
        site.keep_scan_frames = True
        site.save()
    elif why == "reopened":
        lab.analysed_field(site, reviewer)
    elif why == "cross-check":
        CrossCheck.objects.create(site=site, slide=slide, result=slide.result)
    elif why == "checked":
        Field.objects.update(checked_in=Reading.objects.get())
    else:
        for frame in scan:
            FieldCheck.objects.get_or_create(site=site, field=frame)
    wait(6)
    assert spare_frames.clear_due() == 0


def test_learning_keeps_the_frames_with_most_labels_up_to_its_limit(scan, wait, monkeypatch):
    retention.KEEPERS.append(lambda site: [each.pk for each in scan])
    size = scan[0].image.size + scan[0].analysis.preview.size + scan[0].analysis.tiles.size
    wait(1)
    for limit, kept in ((size, [scan[0], scan[3]]), (size - 1, [scan[3]])):
        monkeypatch.setattr(spare_frames, "BYTES_FOR_LEARNING", limit)
        spare_frames.clear_due()
        assert whole() == kept
