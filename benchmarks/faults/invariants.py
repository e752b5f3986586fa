"""What must be true once the faults are over. Each check yields the ways in which it is not."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from django.apps import apps
from django.core.files.storage import default_storage
from django.db.models import FileField

from benchmarks.faults.reviewer import SavedReview
from benchmarks.harness.clients import Upload
from continual.models import Run
from diagnosis import storage
from diagnosis.analysis import bundles, claims, deployments
from diagnosis.models import Analysis, Field, Label, Patient, Result, Slide, Verdict
from diagnosis.vision.bundle import BundleError
from diagnosis.vision.images import decode


class AfterKill(NamedTuple):
    state: str
    # "parent", "candidate" or "another".
    active: str
    is_whole: bool


def one_analysis_each(uploads: list[Upload]) -> Iterator[str]:
    acknowledged = {upload.field_id: upload for upload in uploads if upload.field_id}
    for field_id, times in Counter(upload.field_id for upload in uploads).items():
        if field_id and times > 1:
            yield f"{times} photos were acknowledged as field {field_id}"
    fields = Field.objects.select_related("slide").in_bulk(acknowledged)
    for field_id, upload in acknowledged.items():
        field, fingerprint = fields.get(field_id), decode(upload.data).fingerprint()
        if field is None or (field.slide.code, field.fingerprint) != (upload.slide, fingerprint):
            yield f"field {field_id} is gone, or is another photo"
            continue
        analyses = Analysis.objects.filter(field=field).count()
        if (field.status, analyses) != (Field.Status.DONE, 1):
            yield f"field {field_id} is {field.status}, with {analyses} analyses"
        name = field.image.name or ""
        if default_storage.exists(name) and _checksum(name) != field.image_sha256:
            yield f"the photo of field {field_id} is damaged"
    for name in sorted(_named_files() - set(storage.names())):
        yield f"{name} is missing"
    for slide in Slide.objects.all():
        counted = Analysis.objects.filter(field__slide=slide).values_list("red_cells", flat=True)
        if (slide.red_cells, slide.fields_waiting) != (sum(counted), 0):
            yield f"slide {slide.pk} is miscounted, or still waits"


def no_review_lost(reviews: list[SavedReview]) -> Iterator[str]:
    for saved in reviews:
        of_reading = {"reading": saved.reading_id}
        labels = {f"{x.field_id}:{x.key}": x.name for x in Label.objects.filter(**of_reading)}
        if not saved.labels.items() <= labels.items():
            yield f"review {saved.reading_id} has lost a label"
        accepted = Verdict.objects.filter(**of_reading, name=Verdict.Name.ACCEPTED)
        if not set(saved.accepted_fields) <= set(accepted.values_list("field", flat=True)):
            yield f"review {saved.reading_id} has lost a verdict"
        if saved.signed and (results := Result.objects.filter(**of_reading).count()) != 1:
            yield f"review {saved.reading_id} was signed, and has {results} results"


def nothing_left_behind(uploads: list[Upload], temporary: Path) -> Iterator[str]:
    refused = [upload.patient for upload in uploads if upload.refused]
    for patient in Patient.objects.filter(identity__code__in=refused):
        yield f"patient {patient.pk} comes from a refused upload"
    for patient in Patient.objects.filter(slides=None):
        yield f"patient {patient.pk} has no slide"
    for slide in Slide.objects.filter(fields=None):
        yield f"slide {slide.pk} has no field"
    for name in sorted(files_without_a_row()):
        yield f"no row names {name}"
    for path in temporary.rglob("*"):
        if path.is_file():
            yield f"the temporary file {path.name} is still there"


def poison_fails(field_id: int, kills: int) -> Iterator[str]:
    field = Field.objects.get(pk=field_id)
    if (field.status, field.failure) != (Field.Status.FAILED, Field.Failure.KILLED):
        yield f"the photo that kills workers is {field.status} {field.failure}".strip()
    if not 0 < kills <= claims.MAX_ATTEMPTS:
        yield f"it killed {kills} workers"


def after_kill(run: Run, candidate: str) -> AfterKill:
    run.refresh_from_db()
    active = deployments.serving(run.site_id).bundle
    try:
        is_whole = bool(bundles.open_version(active))
    except BundleError:
        is_whole = False
    which = {run.parent.name: "parent", candidate: "candidate"}.get(active.name, "another")
    return AfterKill(run.state, which, is_whole)


def one_whole_bundle(kills: list[AfterKill]) -> Iterator[str]:
    sound = {(Run.State.ACTIVE, "parent", True), (Run.State.PROMOTED, "candidate", True)}
    yield from (f"a kill left {found}" for found in kills if found not in sound)
    if not any(found.state == Run.State.PROMOTED for found in kills):
        yield "no promotion got through"


def files_without_a_row() -> set[str]:
    return set(storage.names()) - _named_files()


def photos_without_a_row() -> set[str]:
    named = set(Field.objects.values_list("image", flat=True))
    root = Path(default_storage.path(""))
    return {str(path.relative_to(root)) for path in root.glob("sites/*/fields/*/*")} - named


def _named_files() -> set[str]:
    return {
        name
        for model in apps.get_models()
        for column in model._meta.fields
        if isinstance(column, FileField)
        for name in model._default_manager.values_list(column.name, flat=True)
        if name
    }


def _checksum(name: str) -> str:
    return hashlib.sha256(storage.read(name)).hexdigest()
