"""Importing a labelled set into a site: all of it or none, and outside the clinic's work."""

import secrets

from django.db import IntegrityError, transaction
from django.utils import timezone

from diagnosis import codes, rounds
from diagnosis.analysis import jobs
from diagnosis.datasets.label_survey import NewSlide, Survey
from diagnosis.intake.photos import film_columns
from diagnosis.intake.register import find_patient
from diagnosis.models import Field, Label, Patient, PatientIdentity, Reading, Slide, Verdict
from diagnosis.staging import Staging, staging
from labsite import audit
from labsite.models import Site


def import_labels(survey: Survey, *, dry_run: bool = False) -> None:
    """Run the survey and, unless it finds a problem, add what it found to the site."""
    site, found = survey.site, survey.found
    if site.is_demo:
        found.fail(found.path, None, "A demo site is never learnt from. Import into another site.")
        return
    with staging() as files:
        survey.run(None if dry_run else files)
        if dry_run or found.problems or not survey.slides:
            return
        try:
            _save(survey, files)
        except IntegrityError:
            found.fail(found.path, None, "The site got some of this set meanwhile. Try again.")


@transaction.atomic
def _save(survey: Survey, files: Staging) -> None:
    files.keep()
    slides = [_add_slide(survey.site, new) for new in survey.slides]
    after = {"format": survey.found.format, "slides": len(slides), "fields": len(survey.fields)}
    audit.record("labels.imported", survey.site, site=survey.site, actor=None, after=after)
    jobs.wake()


def _patient(site: Site, new: NewSlide) -> Patient:
    known = find_patient(site, new.patient_code)
    if known and known.split == new.split:
        return known
    # If another import has just made this patient with another split, the constraint refuses.
    patient = Patient.objects.create(site=site, split=new.split)
    PatientIdentity.objects.create(
        site=site, patient=patient, code=new.patient_code, code_key=codes.key(new.patient_code)
    )
    return patient


def _add_slide(site: Site, new: NewSlide) -> Slide:
    code = f"import-{secrets.token_hex(6)}"
    slide = Slide.objects.create(
        site=site,
        patient=_patient(site, new),
        code=code,
        code_key=codes.key(code),
        state=Slide.State.IMPORTED,
        last_field_number=len(new.fields),
    )
    reading = Reading.objects.create(
        site=site,
        slide=slide,
        round=slide.round,
        kind=Reading.Kind.IMPORT,
        finished_at=timezone.now(),
    )
    fields = Field.objects.bulk_create(
        Field(
            site=site,
            slide=slide,
            number=number,
            image=each.staged,
            image_sha256=each.sha256,
            fingerprint=each.photo.fingerprint,
            width=each.photo.width,
            height=each.photo.height,
            priority=Field.Priority.IMPORT,
            checked_in=reading,
            **film_columns(each.film),
        )
        for number, each in enumerate(new.fields, 1)
    )
    reading.field_ids = [field.pk for field in fields]
    reading.save(update_fields=["field_ids"])
    Verdict.objects.bulk_create(
        Verdict(reading=reading, field=field, name=Verdict.Name.CHECKED) for field in fields
    )
    for field, each in zip(fields, new.fields, strict=True):
        Label.objects.bulk_create(
            Label(
                reading=reading,
                field=field,
                key=f"a{index}",
                name=name,
                stage=stage,
                box=list(box),
                source=Label.Source.IMPORT,
            )
            for index, (box, (name, stage)) in enumerate(each.cells.items())
        )
    rounds.recount(slide)
    return slide
