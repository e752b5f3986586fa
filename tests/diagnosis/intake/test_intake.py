import errno
import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from diagnosis import codes, storage
from diagnosis.analysis import crops, jobs
from diagnosis.intake import photos
from diagnosis.models import Field, Patient, Slide
from diagnosis.vision.images import ImageError
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis import lab
from tests.diagnosis.smears import starter


def post(client, data, key=None, **form):
    form = {"site": "kisumu", "patient": "P1", "slide": "S1", **form}
    form["image"] = SimpleUploadedFile("photo.jpg", data)
    return client.post("/api/v1/fields/", form, headers={"Idempotency-Key": key} if key else {})


@pytest.fixture
def stored(settings):
    """How many patients, slides, fields and files there are."""

    def count():
        files = [path for path in settings.MEDIA_ROOT.rglob("*") if path.is_file()]
        return Patient.objects.count(), Slide.objects.count(), Field.objects.count(), len(files)

    return count


def test_upload_is_stored_and_sent_to_the_worker_on_commit(
    microscopist_api, sent_tasks, django_capture_on_commit_callbacks, stored
):
    with django_capture_on_commit_callbacks(execute=True):
        response = post(microscopist_api, lab.photo())
        assert sent_tasks == []
    field = Field.objects.get()
    assert (response.status_code, response.json()) == (201, {"id": field.pk, "status": "queued"})
    assert sent_tasks == [("worker.analyse_waiting", ())]
    assert stored() == (1, 1, 1, 1)


def test_served_photo_is_upright_and_has_no_tags(microscopist_api):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (1.0, 2.0, 3.0)
    Image.new("RGB", (120, 80), "pink").save(buffer := io.BytesIO(), "JPEG", exif=exif)
    pk = post(microscopist_api, buffer.getvalue()).json()["id"]
    url = microscopist_api.get(f"/api/v1/fields/{pk}/").json()["image_url"]
    served = Image.open(io.BytesIO(microscopist_api.get(url).getvalue()))
    assert (served.size, dict(served.getexif())) == ((80, 120), {})
    assert post(microscopist_api, microscopist_api.get(url).getvalue()).json()["id"] == pk


def test_a_cameras_data_is_stored_as_it_came(site, microscopist):
    data = lab.photo()
    tagged = data[:2] + b"\xff\xfe\x00\x08Ward 3" + data[2:]
    field = photos.receive(site, microscopist, patient="P", slide="S", data=tagged).field
    assert crops.read_photo(field) == data


def test_a_photo_that_an_earlier_release_encoded_again_counts_once(microscopist_api, stored):
    data = lab.photo()
    post(microscopist_api, data)
    pixels = np.asarray(Image.open(io.BytesIO(data)))
    fingerprint = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
    again = cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes()
    Path(Field.objects.get().image.path).write_bytes(again)
    Field.objects.update(fingerprint=fingerprint, image_sha256=hashlib.sha256(again).hexdigest())
    assert [post(microscopist_api, each).status_code for each in (data, again)] == [200, 200]
    assert stored() == (1, 1, 1, 1)
    assert crops.read_photo(Field.objects.get()) == again


def lose(file, how):
    path = Path(file.path)
    path.unlink()
    if how == "damaged":
        path.write_bytes(b"\xff\xd8 damaged")
    elif how == "unreadable":
        path.mkdir()


@pytest.mark.parametrize("key", ["", "k"])
@pytest.mark.parametrize("how", ["missing", "damaged", "unreadable"])
def test_sending_a_photo_again_restores_its_file(microscopist_api, stored, how, key):
    data = lab.photo()
    pk = post(microscopist_api, data, key).json()["id"]
    lose(Field.objects.get().image, how)
    for path in ("image/", "crop/?x0=0&y0=0&x1=9&y1=9"):
        assert microscopist_api.get(f"/api/v1/fields/{pk}/{path}").status_code == 404
    with pytest.raises((FileNotFoundError, ImageError)):  # Neither makes the worker wait.
        crops.open_picture(Field.objects.get())
    Field.objects.update(status=Field.Status.FAILED, failure=Field.Failure.FILE)

    again = post(microscopist_api, data, key)
    assert (again.status_code, again.json()) == (200, {"id": pk, "status": "queued"})
    assert microscopist_api.get(f"/api/v1/fields/{pk}/image/").getvalue() == data
    assert stored() == (1, 1, 1, 1)


@pytest.mark.parametrize("how", ["missing", "unreadable"])
def test_lost_previews_and_tiles_are_drawn_again(site, microscopist, client, how):
    field = lab.analysed_field(site, microscopist, infected=2)
    client.force_login(microscopist)
    cells = ",".join(f"{field.pk}:{index}" for index in field.analysis.tiled)
    urls = [reverse("field-preview", args=[site.code, field.pk])]
    urls += [reverse("tiles", args=[site.code], query={"cells": cells})]
    before = [client.get(url).getvalue() for url in urls]
    assert min(map(len, before)) > 1000
    for file in (field.analysis.preview, field.analysis.tiles):
        lose(file, how)
    assert [client.get(url).getvalue() for url in urls] == before
    assert client.get(reverse("field-thumbnail", args=[site.code, field.pk])).status_code == 200
    assert crops.cut(field, crops.tiled_boxes(field.analysis)[0]).any()


def test_a_read_only_disk_is_named(microscopist_api, stored, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.EROFS, "Read-only file system")

    assert storage.is_writable()
    monkeypatch.setattr(FileSystemStorage, "_save", refuse)
    assert not storage.is_writable()
    assert post(microscopist_api, lab.photo()).json()["code"] == "storage_read_only"
    assert stored() == (0, 0, 0, 0)


def test_a_photo_of_another_patient_says_where_it_is(microscopist_api):
    post(microscopist_api, lab.photo(1))
    answer = post(microscopist_api, lab.photo(1), patient="P2", slide="S2").json()
    assert "field 1 of slide S1, patient P1" in answer["detail"]


def test_an_uploader_can_refuse_to_reopen_a_slide_or_remake_a_patient(
    site, reviewer, microscopist_api
):
    slide = lab.analysed_slide(site, reviewer)
    lab.read(slide, reviewer)
    for form in ({"reopen_round": 0}, {"patient": "P2", "slide": "S2", "patient_id": 10**6}):
        assert post(microscopist_api, lab.photo(), **form).json()["code"] == "codes_changed"
    assert (Patient.objects.count(), Slide.objects.get().state) == (1, Slide.State.SIGNED)
    agreed = {"reopen_round": slide.round, "patient_id": slide.patient_id}
    assert post(microscopist_api, lab.photo(), **agreed).status_code == 201


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "empty"),
        (b"%PDF-1.7 report", "not_an_image"),
        (b"just text", "not_an_image"),
        (lab.photo(1)[: len(lab.photo(1)) * 6 // 10], "damaged"),
    ],
    ids=["empty", "pdf", "text", "cut off"],
)
def test_a_bad_file_is_refused_by_cause_and_leaves_nothing(microscopist_api, stored, data, code):
    response = post(microscopist_api, data)
    assert (response.status_code, response.json()["code"]) == (400, code)
    assert stored() == (0, 0, 0, 0)


@pytest.mark.parametrize("code", [" ", "x" * 65, "two\nlines", "zero\u200bwidth"])
def test_a_bad_code_is_refused(microscopist_api, stored, code):
    assert post(microscopist_api, lab.photo(), patient=code).status_code == 400
    assert stored() == (0, 0, 0, 0)


def test_codes_are_equal_up_to_case_and_spaces(microscopist_api, stored):
    post(microscopist_api, lab.photo(), patient="Éa-007", slide="s1")
    post(microscopist_api, lab.photo(), patient=" éA-007 ", slide="S1 ")
    assert stored() == (1, 1, 2, 2)
    assert Patient.objects.get().code == "Éa-007"


@given(st.text("abcXYZ019-éÉ", min_size=1, max_size=12))
def test_a_patient_has_one_split_however_the_code_is_typed(code):
    assert codes.split_for("a", code) == codes.split_for("a", f" {code.swapcase()} ")


def test_splits_have_their_shares():
    splits = [codes.split_for("kisumu", f"P{n}") for n in range(4000)]
    assert splits.count("train") / 4000 == pytest.approx(0.7, abs=0.03)
    assert splits.count("test") / 4000 == pytest.approx(0.15, abs=0.02)


@pytest.mark.parametrize("slide", ["S1", "S2"])
def test_a_patients_photo_counts_once(microscopist_api, stored, slide):
    first = post(microscopist_api, lab.photo(1))
    again = post(microscopist_api, lab.photo(1) + b"trailing tags", slide=slide)
    assert (again.status_code, again.json()["id"]) == (200, first.json()["id"])
    assert stored() == (1, 1, 1, 1)


def test_our_own_copy_sent_back_counts_once(microscopist_api, stored):
    pk = post(microscopist_api, lab.photo()).json()["id"]
    copy = microscopist_api.get(f"/api/v1/fields/{pk}/image/").getvalue()
    assert post(microscopist_api, copy, slide="S2").status_code == 200
    assert post(microscopist_api, copy, patient="P2", slide="S2").status_code == 409
    assert stored() == (1, 1, 1, 1)


@pytest.mark.parametrize(
    ("seed", "slide", "code"),
    [(1, "S2", "photo_of_another_patient"), (2, "s1", "slide_of_another_patient")],
)
def test_what_belongs_to_another_patient_is_refused(microscopist_api, stored, seed, slide, code):
    post(microscopist_api, lab.photo(1))
    response = post(microscopist_api, lab.photo(seed), patient="P2", slide=slide)
    assert (response.status_code, response.json()["code"]) == (409, code)
    assert stored() == (1, 1, 1, 1)


def test_another_site_may_use_the_same_codes_photo_and_key(microscopist_api, outsider_api):
    post(microscopist_api, lab.photo(1), key="k")
    assert post(outsider_api, lab.photo(1), key="k", site="thies").status_code == 201


def test_a_key_stands_for_one_upload(microscopist_api, stored):
    statuses = [
        post(microscopist_api, lab.photo(seed), key).status_code
        for seed, key in [(1, "a"), (1, "a"), (2, "a"), (1, "b"), (2, "b")]
    ]
    assert statuses == [201, 200, 409, 200, 409]
    assert stored() == (1, 1, 1, 1)


@pytest.mark.parametrize("key", ["k", ""])
def test_parallel_repeats_make_one_field_and_one_job(
    transactional_db, site, microscopist, sent_tasks, stored, key
):
    data = lab.photo()

    def send(_):
        try:
            return photos.receive(site, microscopist, patient="P", slide="S", data=data, key=key)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(send, range(8)))
    assert sum(receipt.created for receipt in receipts) == len(sent_tasks) == 1
    assert stored() == (1, 1, 1, 1)


@pytest.mark.parametrize(
    ("free", "total", "taken"), [(499, 10**6, False), (501, 10**6, True), (30, 1000, True)]
)
def test_photos_leave_room_for_reviews(microscopist_api, stored, monkeypatch, free, total, taken):
    megabytes = SimpleNamespace(free=free * 2**20, total=total * 2**20)
    monkeypatch.setattr("shutil.disk_usage", lambda path: megabytes)
    response = post(microscopist_api, lab.photo())
    expected = (201, None) if taken else (500, "disk_full")
    assert (response.status_code, response.json().get("code")) == expected
    assert stored() == (int(taken),) * 4


def test_a_large_upload_waits_in_no_file_that_could_outlive_the_server(
    microscopist_api, settings, tmp_path, monkeypatch
):
    def look(data):
        seen.extend([list(tmp_path.iterdir()), data])
        return prepare(data)

    settings.FILE_UPLOAD_TEMP_DIR = str(tmp_path)
    seen, prepare, large = [], photos.prepare, lab.photo() + bytes(3 * 2**20)
    monkeypatch.setattr(photos, "prepare", look)
    assert post(microscopist_api, large).status_code == 201
    assert seen == [[], large]


def test_analysis_has_the_published_shape(site, microscopist, microscopist_api):
    field = lab.analysed_field(site, microscopist, infected=3)
    body = microscopist_api.get(f"/api/v1/fields/{field.pk}/").json()
    analysis = body["analysis"]
    assert (body["status"], analysis["red_cells"], analysis["infected"]) == ("done", 40, 3)
    assert set(analysis["cells"][0]) == {"box", "label", "p_infected"}
    assert (analysis["bundle"], analysis["adapter"], analysis["film"]) == (
        "drawn-truth",
        None,
        "thin",
    )


def test_an_outsider_finds_nothing(site, microscopist, outsider_api, client):
    pk = lab.upload(site, microscopist).pk
    assert post(outsider_api, lab.photo()).status_code == 404
    for url in (f"/api/v1/fields/{pk}/", f"/api/v1/fields/{pk}/image/"):
        assert (outsider_api.get(url).status_code, client.get(url).status_code) == (404, 401)


def test_the_uploader_may_name_the_film_and_change_it(microscopist_api):
    assert post(microscopist_api, lab.photo(), film="medium").status_code == 400
    post(microscopist_api, lab.photo())
    pk = post(microscopist_api, lab.photo(), film="thick").json()["id"]
    films = Field.objects.values_list("film", "film_is_given")
    assert list(films) == [("thin", False), ("thick", True)]
    url = f"/api/v1/fields/{pk}/film/"
    changed = microscopist_api.post(url, {"film": "thin"}, content_type="application/json")
    assert changed.json()["film"] == "thin"


@pytest.mark.parametrize(("kind", "cell_size"), [("JPEG", 130), ("PNG", 40)])
def test_the_server_makes_the_calls_that_the_commands_make(microscopist_api, kind, cell_size):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    drawn = Image.fromarray(draw_field(5, red_cells=20, infected=3, cell_size=cell_size).pixels)
    # Large enough for a JPEG to be analysed at half its size.
    image = Image.new("RGB", (2900, 2900) if kind == "JPEG" else drawn.size)
    image.paste(drawn)
    image.save(file := io.BytesIO(), kind, exif=exif)
    pk = post(microscopist_api, file.getvalue(), film="thin").json()["id"]
    jobs.analyse_field(pk)
    served = microscopist_api.get(f"/api/v1/fields/{pk}/").json()["analysis"]
    direct = starter().analyse_file(file.getvalue()).as_json()
    assert direct["cells"]
    for name in ("width", "height", "flags", "cells"):
        assert served[name] == direct[name]
