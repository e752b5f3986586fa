"""Analysing fields. The database says what is to do, so every task can be lost or run twice."""

import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakSet

from django.db import InterfaceError, OperationalError, connection, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import rounds, signals
from diagnosis.analysis import bundles, claims, crops
from diagnosis.exceptions import Conflict
from diagnosis.models import Analysis, BundleVersion, Field
from diagnosis.staging import staging
from diagnosis.vision import analysis as vision
from diagnosis.vision.images import ImageError, Picture
from diagnosis.vision.synthetic import draw_field
from labsite import audit, jobs
from labsite.access import require_role
from labsite.models import Role, User
from labsite.outages import is_outage
from labsite.processes.heartbeat import heartbeat

if TYPE_CHECKING:
    from diagnosis.vision.pipeline import Analyser

logger = logging.getLogger(__name__)

# Then the worker is free for its other jobs, or to stop.
TURN_SECONDS = 3

_line = claims.Line()
_proven: "WeakSet[Analyser]" = WeakSet()


def wake() -> None:
    jobs.send("worker.analyse_waiting")


def analyse_waiting() -> None:
    claims.take_back_dead()
    end = time.monotonic() + TURN_SECONDS
    while field_id := _line.next():
        analyse_field(field_id)
        if time.monotonic() > end:
            wake()
            return


def analyse_field(field_id: int) -> None:
    field = Field.objects.filter(pk=field_id, status=Field.Status.QUEUED).first()
    if field is None:
        return
    try:
        bundle = bundles.active(field.site_id)
        analyser = _proven_analyser(bundle)
    except Exception as error:
        if claims.take(field):
            _release(field, Field.Failure.BUNDLE, error)
        return
    if not claims.take(field):
        return
    with heartbeat(claims.RENEW_AFTER, lambda: claims.renew(field)):
        failure = Field.Failure.FILE
        try:
            started = time.perf_counter()
            picture = crops.open_picture(field)
            failure = Field.Failure.ERROR
            found = analyser.analyse(picture)
            store_analysis(field, picture, found, bundle, seconds=time.perf_counter() - started)
        except Exception as error:
            _release(field, failure, error)


def store_analysis(
    field: Field,
    picture: Picture,
    found: vision.Analysis,
    bundle: BundleVersion,
    seconds: float = 0,
) -> None:
    """Keep the first analysis of a field that arrives, unless its patient was erased meanwhile."""
    tiled = crops.choose(found.cells, bundle.doubt_threshold)
    boxes = [found.cells[index].box for index in tiled]
    with staging() as files, suppress(Field.DoesNotExist):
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
            slide = claims.lock_slide_of(field)
            unfinished = Field.objects.filter(pk=field.pk).exclude(status=Field.Status.DONE)
            if not unfinished.update(
                status=Field.Status.DONE, claim=None, failure="", failure_detail=""
            ):
                return
            analysis.save()
            signals.field_analysed.send(Field, field=field, analysis=analysis, picture=picture)
            rounds.recount(slide)
            files.keep()


@transaction.atomic
def retry(field: Field, user: User) -> None:
    require_role(user, field.site, Role.MICROSCOPIST)
    slide = claims.lock_slide_of(field)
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
    wake()


def _proven_analyser(bundle: BundleVersion) -> "Analyser":
    """Tried on a drawn field first, so a worker that dies loading the models holds no patient's."""
    analyser = bundles.analyser(bundle)
    if analyser not in _proven:
        analyser.observe(Picture.of(draw_field(0, red_cells=24).pixels))
        _proven.add(analyser)
    return analyser


def _release(field: Field, failure: str, error: Exception) -> None:
    """Waits for the database, since a claim that was left to die would count against the photo."""
    # A decoder's complaint about a photo is an OSError too.
    outage = not isinstance(error, ImageError) and is_outage(error)
    if outage:
        logger.warning("Field %d waits for the database or the storage: %s", field.pk, error)
    else:
        # A bundle's error names no patient, so its text may go to the log.
        why = error if failure == Field.Failure.BUNDLE else failure
        logger.error("Field %d could not be analysed: %s", field.pk, why, exc_info=error)
    detail = str(error) if isinstance(error, ImageError) else type(error).__name__
    while True:
        try:
            return claims.postpone(field) if outage else claims.give_up(field, failure, detail)
        except (OperationalError, InterfaceError):
            connection.close()
            time.sleep(1)
