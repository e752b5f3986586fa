"""Analysing fields. The database says what is to do, so every task can be lost or run twice."""

import logging
import time
import uuid
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import bundles, crops, signals, storage
from diagnosis.models import Analysis, BundleVersion, Field, Slide
from diagnosis.refusals import Conflict
from diagnosis.review import rounds
from diagnosis.vision import analysis as vision
from diagnosis.vision.images import ImageError, Picture
from labsite import audit, jobs
from labsite.access import require_role
from labsite.models import Role, User

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
# A claim this old is taken for dead. If its worker does finish, the analysis is still kept.
CLAIM_LIFE = timedelta(minutes=2)
RESEND_AFTER = timedelta(seconds=30)
SWEEP_BATCH = 500


def send(field_id: int) -> None:
    jobs.send("worker.analyse_field", field_id)


def analyse_field(field_id: int) -> None:
    claim = uuid.uuid4()
    claimed = Field.objects.filter(pk=field_id, status=Field.Status.QUEUED).update(
        status=Field.Status.RUNNING,
        claim=claim,
        attempts=F("attempts") + 1,
        status_at=timezone.now(),
    )
    if not claimed:
        return
    field = Field.objects.get(pk=field_id)
    field.claim = claim
    failure = Field.Failure.BUNDLE
    try:
        bundle = bundles.active(field.site_id)
        analyser = bundles.analyser(bundle)
        failure = Field.Failure.FILE
        started = time.perf_counter()
        picture = crops.open_picture(field)
        failure = Field.Failure.ERROR
        found = analyser.analyse(picture)
        store_analysis(field, picture, found, bundle, seconds=time.perf_counter() - started)
    except Exception as error:
        # A bundle's error names no patient, so its text may go to the log.
        why = error if failure == Field.Failure.BUNDLE else failure
        logger.exception("Field %d could not be analysed: %s", field_id, why)
        detail = str(error) if isinstance(error, ImageError) else type(error).__name__
        _give_up_claim(field, failure, detail)


def store_analysis(
    field: Field,
    picture: Picture,
    found: vision.Analysis,
    bundle: BundleVersion,
    seconds: float = 0,
) -> None:
    """Keep the first analysis of a field that arrives, and drop any other."""
    tiled = crops.choose(found.cells, bundle.doubt_threshold)
    boxes = [found.cells[index].box for index in tiled]
    with storage.staging() as files:
        analysis = Analysis(
            site_id=field.site_id,
            field=field,
            bundle=bundle,
            cells=[Analysis.pack(cell) for cell in found.cells],
            flags=list(found.flags),
            red_cells=found.red_cells,
            suspects=found.infected,
            doubtful=sum(
                cell.label != vision.INFECTED and cell.p_infected >= bundle.doubt_threshold
                for cell in found.cells
            ),
            preview=files.write(field.site_id, "previews", crops.preview(picture)),
            tiles=files.write(field.site_id, "tiles", crops.tile(picture, boxes)) if boxes else "",
            tiled=tiled,
            seconds=seconds,
        )
        with transaction.atomic():
            slide = lock_slide_of(field)
            unfinished = Field.objects.filter(pk=field.pk).exclude(status=Field.Status.DONE)
            if not unfinished.update(
                status=Field.Status.DONE, claim=None, failure="", failure_detail=""
            ):
                return
            analysis.save()
            signals.field_analysed.send(Field, field=field, analysis=analysis, picture=picture)
            rounds.recount(slide)
        files.keep()


def sweep() -> None:
    """Take back the claims of dead workers, and send again what the broker may have lost."""
    now = timezone.now()
    waiting = Field.objects.filter(status__in=Field.WAITING).order_by("status_at")
    for field in waiting.filter(status=Field.Status.RUNNING, status_at__lt=now - CLAIM_LIFE):
        _give_up_claim(field, Field.Failure.KILLED, "")
    unsent = waiting.filter(status=Field.Status.QUEUED, status_at__lt=now - RESEND_AFTER)
    field_ids = list(unsent.values_list("pk", flat=True)[:SWEEP_BATCH])
    unsent.filter(pk__in=field_ids).update(status_at=now)
    for field_id in field_ids:
        send(field_id)


@transaction.atomic
def retry(field: Field, user: User) -> None:
    require_role(user, field.site, Role.MICROSCOPIST)
    slide = lock_slide_of(field)
    if not Field.objects.filter(pk=field.pk, status=Field.Status.FAILED).update(
        status=Field.Status.QUEUED,
        attempts=0,
        status_at=timezone.now(),
        failure="",
        failure_detail="",
    ):
        raise Conflict("not_failed", _("Only a failed field can be tried again."))
    audit.record("field.retried", field, site=slide.site, actor=user)
    rounds.recount(slide)
    send(field.pk)


def lock_slide_of(field: Field) -> Slide:
    """Lock the slide that holds the field now, which a move may just have changed."""
    while True:
        slide = Slide.objects.locked(field.slide_id)
        field.refresh_from_db(fields=["slide"])
        if field.slide_id == slide.pk:
            return slide


@transaction.atomic
def _give_up_claim(field: Field, failure: str, detail: str) -> None:
    slide = lock_slide_of(field)
    held = Field.objects.filter(pk=field.pk, status=Field.Status.RUNNING, claim=field.claim)
    if field.attempts < MAX_ATTEMPTS:
        if held.update(status=Field.Status.QUEUED, claim=None, status_at=timezone.now()):
            send(field.pk)
    elif held.update(
        status=Field.Status.FAILED, claim=None, failure=failure, failure_detail=detail[:300]
    ):
        rounds.recount(slide)
