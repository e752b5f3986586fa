"""Starting, scheduling and cancelling runs. `trainer` does their work, in a process of its own."""

import secrets
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from datetime import datetime, time, timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from continual import buffer, checked_fields
from continual.method.strategies import STRATEGIES
from continual.models import NetworkPolicy, Run, SitePolicy
from diagnosis.analysis import bundles
from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import Field
from diagnosis.vision.bundle import BundleError
from labsite import audit, jobs
from labsite.access import has_role, is_network_admin, require_role
from labsite.db import locks
from labsite.models import Role, Site, User

LEAST_FIELDS = 10
LEAST_PARASITES = 10
# In a row, with no progress between them.
MAX_ATTEMPTS = 5
NIGHT = time(2)
# So that a run which fails or is cancelled is not started again at once.
LEAST_PAUSE = timedelta(hours=1)


def require_admin(user: User, site: Site) -> None:
    if not is_network_admin(user):
        require_role(user, site, Role.ADMIN)


def in_progress() -> QuerySet[Run]:
    return Run.objects.filter(state=Run.State.ACTIVE)


def new_fields(site: Site) -> QuerySet[Field]:
    """The training fields that were checked since the site's last run to reach the gate."""
    return _unlearnt().filter(site=site)


def obstacle(site: Site) -> str:
    """Why no run can be made of the site now. Empty if one can."""
    if not checked_fields.training_sites().filter(pk=site.pk).exists():
        return _("This site’s fields are not trained on.")
    if not STRATEGIES[NetworkPolicy.get().strategy].trains:
        return _("The network admin has turned learning off.")
    if in_progress().exists():
        return _("A run is in progress on this server, and there is one at a time.")
    fields = checked_fields.for_training().filter(site=site)
    counts = {"fields": fields.count(), "parasites": buffer.parasites(fields).count()}
    if counts["fields"] < LEAST_FIELDS or counts["parasites"] < LEAST_PARASITES:
        return _(
            "Too little to learn from yet. Checked training fields: %(fields)d of "
            "%(least_fields)d. Infected cells in them: %(parasites)d of %(least_parasites)d."
        ) % {**counts, "least_fields": LEAST_FIELDS, "least_parasites": LEAST_PARASITES}
    return ""


@transaction.atomic
def start(site: Site, user: User | None) -> Run:
    """Fix a run's data, seed, settings and parent. `user` is None for the schedule."""
    if user:
        require_admin(user, site)
    policy = NetworkPolicy.locked()
    if why := obstacle(site):
        raise Conflict("cannot_train", why)
    try:
        parent = bundles.newest()
    except BundleError as error:
        raise Refused("bundle", str(Run.Failure.BUNDLE.label)) from error
    learnt = Run.objects.filter(candidate__in=bundles.lineage(parent)).values("site")
    earlier = checked_fields.training_sites().filter(pk__in=learnt).exclude(pk=site.pk)
    keys = [e.key for other in earlier for e, _why in buffer.contents(other, policy.strategy)]
    fields = checked_fields.for_training()
    run = Run.objects.create(
        site=site,
        started_by=user,
        parent=parent,
        plan=asdict(policy.plan(seed=secrets.randbelow(2**24))),
        tolerance=asdict(policy.tolerance),
        new_fields=list(fields.filter(site=site).values_list("pk", "checked_in")),
        recalled_fields=list(fields.filter(pk__in=keys).values_list("pk", "checked_in")),
    )
    run.sources.add(site, *earlier.filter(pk__in=fields.filter(pk__in=keys).values("site")))
    audit.record("run.started", run, site=site, actor=user, after={"parent": parent.pk})
    jobs.send("worker.train_when_due")
    return run


@transaction.atomic
def cancel(run: Run, user: User) -> None:
    require_admin(user, run.site)
    if not cancel_all(in_progress().filter(pk=run.pk), user):
        raise Conflict("finished", _("This run has already ended."))


def cancel_all(runs: QuerySet[Run], user: User | None) -> bool:
    """The trainer notices at its next step."""
    NetworkPolicy.locked()
    found = list(runs)
    for run in found:
        Run.objects.filter(pk=run.pk).update(state=Run.State.CANCELLED, finished_at=timezone.now())
        # Another site's trail is not told who works at this one.
        actor = user if is_network_admin(user) or has_role(user, run.site, Role.ADMIN) else None
        audit.record("run.cancelled", run, site=run.site, actor=actor)
    return bool(found)


def is_due(site: Site, now: datetime) -> bool:
    """Counts the fields checked before the latest slot, so that a missed night is made up for."""
    policy = SitePolicy.of(site)
    slot = _latest_slot(policy.schedule, now.astimezone(site.zone))
    if slot is None:
        return False
    if Run.objects.filter(site=site, created_at__gte=min(slot, now - LEAST_PAUSE)).exists():
        return False
    return (
        new_fields(site).filter(checked_in__finished_at__lte=slot).count() >= policy.fields_needed
    )


def start_due() -> None:
    """Rules most sites out with one query, since this runs several times a minute."""
    counts = dict(_unlearnt().order_by().values_list("site").annotate(Count("pk")))
    policies = {policy.site_id: policy for policy in SitePolicy.objects.all()}
    for site in checked_fields.training_sites().filter(pk__in=counts):
        enough = counts[site.pk] >= policies.get(site.pk, SitePolicy()).fields_needed
        if enough and not in_progress().exists() and is_due(site, timezone.now()):
            with suppress(Refused):
                start(site, None)


def wake_trainer() -> None:
    """Start the trainer, unless one is alive. This is also what resumes a run after a kill."""
    try:
        with trainers_lock(wait=False):
            if not in_progress().exists():
                shutil.rmtree(work_folder(), ignore_errors=True)
                return
    except BlockingIOError:
        return
    # It stays in the worker's process group, and so ends with it.
    subprocess.Popen([sys.executable, "-P", "-m", "continual"], stdin=subprocess.DEVNULL)


def take_up() -> Run | None:
    """The run in progress, for the holder of the trainer's lock. One that keeps dying is failed."""
    in_progress().update(attempts=F("attempts") + 1)
    fail(in_progress().filter(attempts__gt=MAX_ATTEMPTS), Run.Failure.KILLED)
    return in_progress().select_related("site", "parent").first()


def fail(runs: QuerySet[Run], failure: Run.Failure) -> None:
    runs.update(state=Run.State.FAILED, failure=failure, finished_at=timezone.now())


def trainers_lock(*, wait: bool) -> AbstractContextManager[None]:
    return locks.hold("training", wait=wait)


def work_folder() -> Path:
    return settings.SMEARLAB_HOME / "training"


def _unlearnt() -> QuerySet[Field]:
    learnt = Run.objects.filter(
        site=OuterRef("site"),
        candidate__isnull=False,
        created_at__gte=OuterRef("checked_in__finished_at"),
    )
    return checked_fields.for_training().filter(~Exists(learnt))


def _latest_slot(schedule: str, now: datetime) -> datetime | None:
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
