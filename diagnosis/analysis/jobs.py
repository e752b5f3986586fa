"""Analyses waiting fields. The database says what is to do, so a task may be lost or run twice."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from django.core.files.storage import default_storage
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, Q
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import lifecycle, rounds, signals
from diagnosis.analysis import bundles, claims, crops, deployments, frames, overlaps
from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import Analysis, BundleVersion, Edit, Field, Label, Reading, Slide, Verdict
from diagnosis.models.bundles import THIN_FILM, SiteAdapter
from diagnosis.staging import staging
from diagnosis.vision import analysis as vision
from diagnosis.vision.adapter import Adapter, Candidates, decide_adapted
from diagnosis.vision.bundle import BundleError
from diagnosis.vision.images import ImageError, Picture
from diagnosis.vision.landmarks import Landmarks
from diagnosis.vision.synthetic import draw_field
from labsite import audit, jobs
from labsite.access import require_role
from labsite.models import Role, User
from labsite.outages import is_outage
from labsite.processes.heartbeat import heartbeat

if TYPE_CHECKING:
    from diagnosis.vision.pipeline import Analyser, Observation

logger = logging.getLogger(__name__)

# Then the worker is free for its other jobs, or to stop.
TURN_SECONDS = 3

# field, previous_slide. Sent, as `field_moved` is, once the field's labels no longer hold.
analysis_discarded = Signal()

_scheduler = claims.Scheduler()
_second_thread = ThreadPoolExecutor(1)
_warm: "WeakSet[Analyser]" = WeakSet()


def wake() -> None:
    jobs.send("worker.analyse_waiting")


def analyse_waiting() -> None:
    claims.take_back_dead()
    end = time.monotonic() + TURN_SECONDS
    while field_id := _scheduler.next():
        analyse_field(field_id)
        if time.monotonic() > end:
            wake()
            return
    if overlaps.match_waiting():
        wake()


def analyse_field(field_id: int) -> None:
    field = Field.objects.filter(pk=field_id, status=Field.Status.QUEUED).first()
    if field is None:
        return
    serving = cache(partial(deployments.serving, field.site_id))

    def analyser_for(film: str) -> "Analyser":
        return _warmed_up(serving(film).bundle)

    try:
        analyser_for(field.film)
    except Exception as error:
        if claims.take(field):
            _release(field, Field.Failure.BUNDLE, error)
        return
    if not claims.take(field):
        return
    with heartbeat(claims.RENEW_AFTER, lambda: claims.renew(field)):
        try:
            started = time.perf_counter()
            is_known = field.film_is_given or field.checked_in_id
            analyser, picture, seen = observe(field, analyser_for, field.film if is_known else "")
            bundle, adapter = serving(analyser.bundle.film)
            stored = adapter.parameters if adapter else None
            adapted = Adapter.from_json(stored) if stored else None
            found, candidates = decide_adapted(analyser, adapted, picture, seen)
            seconds = time.perf_counter() - started
            if field.is_frame:
                found = frames.within_limits_for_video(found, seen.quality)
                if found.flags and frames.drop(field, found.flags):
                    return
            store_analysis(field, picture, found, bundle, seconds, adapter, candidates)
            if field.replaces and not found.flags:
                frames.drop_replaced(field)
        except BundleError as error:
            _release(field, Field.Failure.BUNDLE, error)
        except (ImageError, FileNotFoundError) as error:
            _release(field, Field.Failure.FILE, error)
        except Exception as error:
            _release(field, Field.Failure.ERROR, error)


def observe(
    field: Field, analyser_for: Callable[[str], "Analyser"], film: str
) -> tuple["Analyser", Picture, "Observation"]:
    """Run the models on a field's stored photo. Without `film`, the picture tells which."""
    from diagnosis.vision.film_classification import observe_any

    analyser, picture, seen = observe_any(crops.read_photo(field), analyser_for, film)
    if picture.width != field.width:  # Release 0.2.0 stored huge photos smaller.
        picture = crops.open_picture(field)
        seen = analyser.observe(picture)
    return analyser, picture, seen


def store_analysis(
    field: Field,
    picture: Picture,
    found: vision.Analysis,
    bundle: BundleVersion,
    seconds: float = 0,
    adapter: SiteAdapter | None = None,
    candidates: Candidates | None = None,
) -> None:
    """Keep the first analysis of a field that arrives, unless its patient was erased meanwhile."""
    finding_landmarks = _second_thread.submit(Landmarks.of, picture)
    tiled = crops.choose(found.cells, bundle.doubt_threshold)
    boxes = [found.cells[index].box for index in tiled]
    is_sharp = not boxes or crops.shows_all_detail(picture, found)
    source = picture if is_sharp else crops.open_to_crop(field)
    tiles = crops.tile(source, boxes, found.white_cell_width)
    overlaps.prepare(field.slide_id)
    with staging() as files, suppress(Field.DoesNotExist):
        analysis = Analysis(
            site_id=field.site_id,
            field=field,
            bundle=bundle,
            adapter=adapter,
            site_sensitivity=deployments.sensitivity(field.site_id, bundle),
            cells=[Analysis.pack(cell) for cell in found.cells],
            flags=list(found.flags),
            red_cells=found.red_cells,
            white_cells=0 if bundle.film == THIN_FILM else found.white_cells,
            suspects=found.infected,
            doubtful=sum(cell.is_doubtful(bundle.doubt_threshold) for cell in found.cells),
            preview=files.write(field.site_id, "previews", crops.preview(picture)),
            tiles=files.write(field.site_id, "tiles", tiles) if tiles else "",
            tiled=tiled,
            white_cell_width=found.white_cell_width,
            seconds=seconds,
        )
        landmarks = finding_landmarks.result()
        with transaction.atomic():
            slide = claims.lock_slide_of(field)
            unfinished = Field.objects.filter(pk=field.pk).exclude(status=Field.Status.DONE)
            # Somebody may have said meanwhile that it is the other film.
            if not unfinished.filter(Q(film=bundle.film) | Q(film_is_given=False)).update(
                status=Field.Status.DONE,
                film=bundle.film,
                claim=None,
                failure="",
                failure_detail="",
            ):
                return
            field.film = bundle.film
            analysis.save()
            overlaps.note(field, landmarks, slide)
            signals.field_analysed.send(
                Field, field=field, analysis=analysis, picture=picture, candidates=candidates
            )
            rounds.recount(slide)
            files.keep()


@transaction.atomic
def retry(field: Field, user: User) -> None:
    require_role(user, field.site, Role.MICROSCOPIST)
    slide = claims.lock_slide_of(field)
    if not Field.objects.filter(pk=field.pk, status=Field.Status.FAILED).update(**_queued()):
        raise Conflict("not_failed", _("Only a failed field can be tried again."))
    audit.record("field.retried", field, site=slide.site, actor=user)
    rounds.recount(slide)
    wake()


@transaction.atomic
def change_film(field: Field, user: User, film: str) -> None:
    """Overrule a field's film, and analyse it again. Its labels go, and a signed slide reopens."""
    require_role(user, field.site, Role.MICROSCOPIST)
    if film not in bundles.films():
        raise Refused("unknown_film", _("A film is thin or thick."))
    slide = claims.lock_slide_of(field)
    field.refresh_from_db()
    this = Field.objects.filter(pk=field.pk)
    if film == field.film:
        this.update(film_is_given=True)
        return
    _require_changeable(field, slide, user)
    if analysis := Analysis.objects.filter(field=field).first():
        for name in filter(None, (analysis.preview.name, analysis.tiles.name)):
            transaction.on_commit(partial(default_storage.delete, name), robust=True)
        overlaps.forget(field.pk)
        analysis.delete()
    # Labels name cells by their place in the analysis, and an undo would put them back.
    for model in (Label, Verdict):
        model.objects.filter(field=field).delete()
    unfinished = slide.readings.filter(finished_at=None)
    Edit.objects.filter(reading__in=unfinished).delete()
    unfinished.update(version=F("version") + 1)
    before = {"film": field.film}
    this.update(
        film=film, film_is_given=True, rejection="", checked_in=None, claim=None, **_queued()
    )
    analysis_discarded.send(Field, field=field, previous_slide=slide)
    lifecycle.changed(slide, Slide.AmendmentCause.DETAILS, user)
    after = {"film": film}
    audit.record(
        "field.film_changed", field, site=slide.site, actor=user, before=before, after=after
    )
    field.refresh_from_db()
    wake()


def _require_changeable(field: Field, slide: Slide, user: User) -> None:
    lifecycle.require(lifecycle.Operation.CHANGE_PHOTOS, slide, user)
    if field.photo_deleted_at:
        raise Conflict("cannot_analyse", _("This photo cannot be analysed again."))
    decided = Label.objects.filter(field=field, source=Label.Source.REVIEWER)
    if slide.result_id or slide.state != Slide.State.OPEN or decided.exists():
        require_role(user, slide.site, Role.REVIEWER)
    if slide.state == Slide.State.SIGNED and slide.result:
        current = Q(reading=slide.result.reading_id)
    else:
        current = Q(reading__round=slide.round, reading__kind__in=Reading.DIAGNOSTIC)
    if decided.filter(current, name=Label.Name.INFECTED).exists():
        raise Conflict(
            "has_parasites",
            _("This photo has confirmed parasites. Clear those labels, then change its film."),
        )
    if rounds.latest_reading(slide).marks.filter(field=field).exclude(author=user).exists():
        raise Conflict(
            "has_parasites",
            _("A colleague marked cells in this photo. Decide them, then change its film."),
        )


def _queued() -> dict[str, Any]:
    return {
        "status": Field.Status.QUEUED,
        "attempts": 0,
        "status_at": timezone.now(),
        "failure": "",
        "failure_detail": "",
    }


def _warmed_up(bundle: BundleVersion) -> "Analyser":
    """Load and try the models before a field is claimed, so that a crash costs no field a try."""
    analyser = bundles.analyser(bundle)
    if analyser not in _warm:
        analyser.observe(Picture.of(draw_field(0, red_cells=24).pixels))
        _warm.add(analyser)
    bundles.keep_starter(bundle)
    return analyser


def _release(field: Field, failure: str, error: Exception) -> None:
    """Put the field back, or fail it.

    It waits for the database, since a claim that was left to die would count against the photo.
    """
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
