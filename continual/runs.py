"""Starts, schedules and cancels retraining runs. `trainer` does their work, in its own process."""

import shutil
from collections import Counter
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from datetime import datetime, time, timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import F, Max, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from continual import buffer, changes, labels, lineage
from continual.method.gate import choose_holdout
from continual.method.strategies import STRATEGIES
from continual.models import NetworkPolicy, Run, SitePolicy, SiteStatus
from diagnosis.analysis import bundles
from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import BlindStudy, Reading, Result
from diagnosis.models.bundles import THIN_FILM, BundleVersion
from diagnosis.vision.bundle import BundleError
from labsite import audit, extras, jobs
from labsite.access import has_role, is_network_admin
from labsite.db import locks
from labsite.models import Role, Site, User
from labsite.processes.children import start_module

LEAST_FIELDS = 10
LEAST_PARASITES = 10
# In a row, with no progress between them.
MAX_ATTEMPTS = 5
NIGHT = time(2)
# So that a run which fails or is cancelled is not started again at once.
LEAST_PAUSE = timedelta(hours=1)
# The gate needs about a dozen patients with parasites to be sure of a gain.
TRIAL_PATIENTS = 15


def in_progress() -> QuerySet[Run]:
    return Run.objects.filter(state=Run.State.ACTIVE)


def new_fields(site: Site, most: int, film: str = THIN_FILM, before: datetime | None = None) -> int:
    """Count, up to `most`, the fields first signed or imported since the last finished run.

    A run that was rolled back does not count, so its fields are new again.
    """
    judged = Run.objects.filter(site=site, candidate__film=film)
    since = judged.exclude(state=Run.State.ROLLED_BACK).aggregate(last=Max("created_at"))["last"]
    fields = labels.signed_fields(labels.NOT_TEST).filter(site=site, film=film)
    found: set[int] = set()
    first_results = Result.objects.filter(site=site, status=Result.Status.FINAL)
    # One query for each way of being labelled, so that both start from an index of times.
    for column, events, time_column in (
        ("slide__results", first_results, "signed_at"),
        ("checked_in", Reading.objects.filter(site=site, kind=Reading.Kind.IMPORT), "finished_at"),
    ):
        bounds = {f"{time_column}__gt": since, f"{time_column}__lte": before}
        within = events.filter(**{name: bound for name, bound in bounds.items() if bound})
        labelled = fields.filter(**{f"{column}__in": within})
        found.update(labelled.order_by().values_list("pk", flat=True)[:most])
    return min(len(found), most)


def obstacle(site: Site) -> str:
    """Say why the site cannot be retrained on at all, whatever it has signed. Empty if it can."""
    if not labels.training_sites().filter(pk=site.pk).exists():
        return _("This site’s slides are not used for retraining.")
    if BlindStudy.running(site.pk):
        return str(changes.FIXED)
    if not STRATEGIES[NetworkPolicy.get().strategy].trains:
        return _("The network admin has turned retraining off.")
    if not extras.has_learn():
        return str(extras.NEEDS_LEARN)
    return ""


@transaction.atomic
def start(site: Site, user: User | None, film: str = THIN_FILM) -> Run:
    """Fix a run's data, seed, settings and parent. `user` is None for the schedule."""
    if user:
        changes.require_admin(user, site)
    policy = NetworkPolicy.locked()
    if why := obstacle(site):
        raise Conflict("cannot_train", why)
    if in_progress().exists():
        message = _("A run is in progress on this server, and there is one at a time.")
        raise Conflict("cannot_train", message)
    try:
        parent = lineage.newest(film)
    except BundleError as error:
        raise Refused("bundle", str(Run.Failure.BUNDLE.label)) from error
    own = _training_fields(site, parent, policy.least_parasites)
    learnt = Run.objects.filter(candidate__in=bundles.lineage(parent)).values("site")
    earlier = labels.training_sites().filter(pk__in=learnt).exclude(pk=site.pk)
    keys = [e.key for other in earlier for e, _why in buffer.contents(other, policy.strategy, film)]
    replayed = labels.load(keys)
    run = Run.objects.create(
        site=site,
        started_by=user,
        parent=parent,
        # A second try draws other batches, yet the same history always gives the same run.
        plan=asdict(policy.plan(seed=Run.objects.filter(site=site).count())),
        tolerance=asdict(policy.tolerance),
        new_fields=[[field.pk, field.reading_id] for field in own],
        replayed_fields=[[field.pk, field.reading_id] for field in replayed],
    )
    run.sources.add(site, *{field.site_id for field in replayed})
    audit.record("run.started", run, site=site, actor=user, after={"parent": parent.pk})
    jobs.send("worker.train_when_due")
    return run


@transaction.atomic
def cancel(run: Run, user: User) -> None:
    changes.require_admin(user, run.site)
    if not cancel_all(in_progress().filter(pk=run.pk), user):
        raise Conflict("finished", _("This run has already ended."))


def cancel_all(runs: QuerySet[Run], user: User | None) -> bool:
    """Mark the runs as cancelled. The trainer notices at its next step."""
    NetworkPolicy.locked()
    found = list(runs)
    for run in found:
        Run.objects.filter(pk=run.pk).update(state=Run.State.CANCELLED, finished_at=timezone.now())
        # Another site's trail is not told who works at this one.
        actor = user if is_network_admin(user) or has_role(user, run.site, Role.ADMIN) else None
        audit.record("run.cancelled", run, site=run.site, actor=actor)
    return bool(found)


def trial_needs(site: Site, film: str) -> int:
    """Count the patients with parasites that a trial still gets before the schedule goes on.

    A new run ends the trial and trains on its patients, so nightly runs would never prove a gain.
    """
    run = Run.objects.filter(site=site, parent__film=film, state=Run.State.HELD).first()
    if run is None:
        return 0
    return max(TRIAL_PATIENTS - labels.positive_patients(site, film, run.created_at), 0)


def is_due(site: Site, now: datetime, film: str = THIN_FILM) -> bool:
    """Whether enough fields were signed before the latest slot. This makes up a missed night."""
    policy = SitePolicy.of(site)
    slot = latest_slot(policy.schedule, now.astimezone(site.zone))
    if slot is None or trial_needs(site, film):
        return False
    if Run.objects.filter(
        site=site, parent__film=film, created_at__gte=min(slot, now - LEAST_PAUSE)
    ).exists():
        return False
    return new_fields(site, policy.fields_needed, film, slot) >= policy.fields_needed


def start_due() -> None:
    """Start a run for the first site that is due.

    This runs several times a minute, so a site is tried again only once its labels have changed.
    """
    if not extras.has_learn() or in_progress().exists():
        return
    now = timezone.now()
    ready = SiteStatus.objects.filter(
        parasites__gte=LEAST_PARASITES, site__in=labels.training_sites()
    )
    for status in ready.select_related("site").order_by("site"):
        slot = latest_slot(SitePolicy.of(status.site).schedule, now.astimezone(status.site.zone))
        tried = status.run_tried_at
        if slot is None or (tried and tried > max(status.checked_at, min(slot, now - LEAST_PAUSE))):
            continue
        SiteStatus.objects.filter(pk=status.pk).update(run_tried_at=now)
        if is_due(status.site, now, status.film):
            with suppress(Refused):
                start(status.site, None, status.film)
                return


def wake_trainer() -> None:
    """Start the trainer, unless one is alive. This is also what resumes a run after a kill."""
    try:
        with trainers_lock(wait=False):
            if not extras.has_learn():
                fail(in_progress(), Run.Failure.NO_TOOLS)
            if not in_progress().exists():
                shutil.rmtree(work_folder(), ignore_errors=True)
                return
    except BlockingIOError:
        return
    start_module("continual")


def take_up() -> Run | None:
    """Give the run in progress to the holder of the trainer's lock. One that keeps dying fails."""
    in_progress().update(attempts=F("attempts") + 1)
    fail(in_progress().filter(attempts__gt=MAX_ATTEMPTS), Run.Failure.KILLED)
    return in_progress().select_related("site", "parent").first()


def fail(runs: QuerySet[Run], failure: Run.Failure) -> None:
    runs.update(state=Run.State.FAILED, failure=failure, finished_at=timezone.now())


def trainers_lock(*, wait: bool) -> AbstractContextManager[None]:
    return locks.hold("training", wait=wait)


def work_folder() -> Path:
    return settings.SMEARLAB_HOME / "training"


def latest_slot(schedule: str, now: datetime) -> datetime | None:
    if schedule == SitePolicy.Schedule.BY_HAND:
        return None
    if schedule == SitePolicy.Schedule.AT_ONCE:
        return now
    slot = datetime.combine(now.date(), NIGHT, now.tzinfo)
    if slot > now:
        slot -= timedelta(days=1)
    if schedule == SitePolicy.Schedule.WEEKLY:
        slot -= timedelta(days=slot.isoweekday() % 7)
    return slot


def _training_fields(site: Site, parent: BundleVersion, wanted: int) -> list[labels.ReviewedField]:
    """List the site's fields to train on, less those of patients who are kept for the gate."""
    fields = labels.load(list(labels.for_training(site, parent.film).values_list("pk", flat=True)))
    parasites = Counter[int]()
    for field in labels.load(labels.window(site, parent.film)):
        parasites[field.patient_id] += len(field.parasites)
    trainable = {field.patient_id for field in fields}
    holdout = choose_holdout(parasites, trainable, lineage.trained_patients(parent), wanted)
    fields = [field for field in fields if field.patient_id not in holdout]
    counts = {"fields": len(fields), "parasites": sum(len(field.parasites) for field in fields)}
    if counts["fields"] < LEAST_FIELDS or counts["parasites"] < LEAST_PARASITES:
        message = _(
            "Too little to retrain on yet. Reviewed photos: %(fields)d of %(least_fields)d. "
            "Confirmed parasites in them: %(parasites)d of %(least_parasites)d."
        ) % {**counts, "least_fields": LEAST_FIELDS, "least_parasites": LEAST_PARASITES}
        raise Conflict("cannot_train", message)
    return fields
