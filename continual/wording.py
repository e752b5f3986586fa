"""Says in plain words what learning has changed at a site, and what will happen next."""

import math
from datetime import date, datetime, timedelta
from typing import Any

from django.utils import timezone
from django.utils.formats import date_format, number_format
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from continual import labels, runs
from continual.method import samples
from continual.method.gate import SiteOutcome
from continual.method.tallies import Tally
from continual.models import SitePolicy, SiteStatus
from continual.progress import Figures, Progress
from diagnosis.analysis import deployments
from diagnosis.models.bundles import SiteAdapter
from labsite.formats import share
from labsite.models import Site

PACE_DAYS = 30
FINDINGS = {
    SiteOutcome.HELPED: gettext_lazy("Better"),
    SiteOutcome.UNHARMED: gettext_lazy("Not harmed"),
    SiteOutcome.UNAFFECTED: gettext_lazy("Kept on its model, so not affected"),
    SiteOutcome.TOO_FEW: gettext_lazy("Too few cells to tell"),
    SiteOutcome.MAY_BE_CHANCE: gettext_lazy("Better, but it may be chance"),
    SiteOutcome.NO_BETTER: gettext_lazy("No better"),
    SiteOutcome.LOOKS_WORSE: gettext_lazy("Looks worse, on few cells"),
    SiteOutcome.UNFIT: gettext_lazy("Too many mistakes to use"),
    SiteOutcome.MISSES_MORE: gettext_lazy("Misses more parasites"),
    SiteOutcome.MORE_FALSE_ALARMS: gettext_lazy("More false alarms"),
    SiteOutcome.COUNTS_WORSE: gettext_lazy("Counts cells differently"),
}


def headline(progress: Progress) -> list[str]:
    before, after = progress.compared()
    if not progress.slides:
        return [_("The model learns from every slide that you sign. None has been signed yet.")]
    if not after.slides:
        waits = [_("The model has just changed. Your next slides will show what that does.")]
        return _sentences(before, None) + (waits if progress.began else [])
    return _sentences(after, before if before.slides else None)


def evidence(adapter: SiteAdapter) -> str:
    """Describe an adapter's cross-validation."""
    alone, adapted = adapter.evidence["alone"], adapter.evidence["adapted"]
    return _(
        "Tried on patients that it had not learnt from, it suggested %(found)d of %(parasites)d "
        "confirmed parasites, with %(alarms)d false alarms. Without this learning, the model "
        "suggests %(found_alone)d, with %(alarms_alone)d."
    ) % {
        "found": adapted["found"],
        "parasites": adapted["parasites"],
        "alarms": adapted["false_alarms"],
        "found_alone": alone["found"],
        "alarms_alone": alone["false_alarms"],
    }


def comparison(finding: dict[str, Any]) -> str:
    """Describe what the gate found at one site."""
    old, new = Tally(*finding["active"]), Tally(*finding["candidate"])
    return _(
        "The new model found %(new)s of the parasites (%(found)d of %(parasites)d), and the model "
        "in use %(old)s. False alarms: %(new_alarms)d against %(old_alarms)d."
    ) % {
        "new": share(new.sensitivity.value, 0),
        "old": share(old.sensitivity.value, 0),
        "found": new.found,
        "parasites": new.sensitivity.total,
        "new_alarms": new.false_alarms,
        "old_alarms": old.false_alarms,
    }


def next_adapter(site: Site, progress: Progress) -> str:
    policy, status = (
        SitePolicy.of(site),
        SiteStatus.objects.filter(site=site, film=progress.film).first(),
    )
    if not policy.takes_part:
        return _("Learning is turned off at this site.")
    if status is None or status.outcome == SiteStatus.Outcome.TOO_FEW:
        has = status.parasites if status else 0
        text = _(
            "The model starts to adapt once you have confirmed %(least)d parasites, from at least "
            "%(patients)d patients. It has %(has)d so far."
        ) % {"least": samples.LEAST_PARASITES, "patients": samples.LEAST_PATIENTS, "has": has}
        recent = Figures.of(each for each in progress.slides if each.signed_at > _pace_start())
        day = _day_when(site, progress, samples.LEAST_PARASITES - has, recent.parasites)
        return f"{text} {_about(day)}" if day else text
    if status.outcome == SiteStatus.Outcome.NO_BETTER:
        return _(
            "The latest try did no better than the model in use, so nothing changed. "
            "The model tries again as you sign more slides."
        )
    if policy.approve_changes:
        return _("The model goes on learning as you sign slides. An admin approves each change.")
    return _("The model goes on learning as you sign slides, and changes only if it does better.")


def next_run(site: Site, progress: Progress) -> str:
    policy = SitePolicy.of(site)
    if why := runs.obstacle(site):
        return _("Full retraining is not available. %(why)s") % {"why": why}
    if runs.in_progress().filter(site=site, parent__film=progress.film).exists():
        return _("A full retraining is in progress.")
    if deployments.pinned_bundle(site.pk, progress.film):
        return _("This site is kept on its base model, so a full retraining will not replace it.")
    slot = runs.latest_slot(policy.schedule, timezone.now().astimezone(site.zone))
    if slot is None:
        return _("A full retraining happens only when an admin asks for one.")
    if not SiteStatus.objects.filter(
        site=site, film=progress.film, parasites__gte=runs.LEAST_PARASITES
    ).exists():
        return _("A full retraining comes later, once there are enough confirmed parasites.")
    has = runs.new_fields(site, policy.fields_needed, progress.film)
    if has >= policy.fields_needed:
        waits: dict[str, int] = {SitePolicy.Schedule.NIGHTLY: 1, SitePolicy.Schedule.WEEKLY: 7}
        when = date_format(slot + timedelta(days=waits.get(policy.schedule, 0)), "j M Y, H:i")
        return _("The next full retraining is due on %(when)s.") % {"when": when}
    text = _(
        "A full retraining follows %(needed)d new signed photos. There are %(has)d so far."
    ) % {
        "needed": policy.fields_needed,
        "has": has,
    }
    recent = labels.signed_fields(labels.NOT_TEST).filter(
        site=site, film=progress.film, created_at__gt=_pace_start()
    )
    day = _day_when(site, progress, policy.fields_needed - has, recent[:1000].count())
    return f"{text} {_about(day)}" if day else text


def _sentences(now: Figures, before: Figures | None) -> list[str]:
    values = {"n": now.slides, "now": now.in_ten, "alarms": _alarms(now)}
    if now.in_ten is None:
        found = ngettext(
            "Your last slide had no parasite in its photos.",
            "Your last %(n)d slides had no parasite in their photos.",
            now.slides,
        )
    else:
        found = ngettext(
            "On your last slide, the model suggested %(now)d in 10 of the parasites that you "
            "confirmed.",
            "On your last %(n)d slides, the model suggested %(now)d in 10 of the parasites that "
            "you confirmed.",
            now.slides,
        )
    sentences = [found % values]
    if before and before.in_ten is not None and now.in_ten is not None:
        sentences.append(_change(before.in_ten, now.in_ten) % {"before": before.in_ten})
    sentences.append(_("False alarms on each slide: %(alarms)s.") % values)
    if before:
        change = _change(round(before.alarms_a_slide, 1), round(now.alarms_a_slide, 1))
        sentences.append(change % {"before": _alarms(before)})
    return sentences


def _change(before: float, now: float) -> str:
    if now == before:
        return _("That is the same as before it learnt.")
    return _("That is up from %(before)s.") if now > before else _("That is down from %(before)s.")


def _alarms(figures: Figures) -> str:
    value = round(figures.alarms_a_slide, 1)
    return number_format(value, 0 if value.is_integer() else 1)


def _pace_start() -> datetime:
    return timezone.now() - timedelta(days=PACE_DAYS)


def _day_when(site: Site, progress: Progress, lacking: int, lately: int) -> date | None:
    """Estimate when `lacking` more will have come, if `lately` came in the last PACE_DAYS."""
    if lacking <= 0 or not lately or not progress.slides:
        return None
    now = timezone.now()
    days = min(max((now - progress.slides[0].signed_at).days, 1), PACE_DAYS)
    return (now + timedelta(days=math.ceil(days * lacking / lately))).astimezone(site.zone).date()


def _about(day: date) -> str:
    return _("At your present pace, that is about %(day)s.") % {"day": date_format(day, "j M Y")}
