"""Says in plain words what learning has changed at a site, and what will happen next."""

import math
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from continual import labels, runs, trials
from continual.method import samples
from continual.method.confusion import ConfusionCounts
from continual.method.gate import GateOutcome
from continual.models import Proposal, Run, SitePolicy, SiteStatus
from continual.progress import Progress
from diagnosis.analysis import deployments
from diagnosis.models import BlindStudy
from diagnosis.models.bundles import Deployment, Serving, SiteAdapter
from labsite.models import Site

Cause = Deployment.Cause
PACE_DAYS = 30
RUN_TONES: dict[str, str] = {
    Run.State.ACTIVE: "info",
    Run.State.HELD: "warning",
    Run.State.STOPPED: "danger",
    Run.State.FAILED: "danger",
}
OUTCOMES = {
    GateOutcome.HELPED: gettext_lazy("Better"),
    GateOutcome.UNHARMED: gettext_lazy("Not harmed"),
    GateOutcome.UNAFFECTED: gettext_lazy("Kept on its model, so not affected"),
    GateOutcome.TOO_FEW: gettext_lazy("Too few patients to tell"),
    GateOutcome.MAY_BE_CHANCE: gettext_lazy("Looks better, but it may be chance"),
    GateOutcome.NO_BETTER: gettext_lazy("No better"),
    GateOutcome.LOOKS_WORSE: gettext_lazy("Looks worse, on few patients"),
    GateOutcome.UNFIT: gettext_lazy("Too many mistakes to use"),
    GateOutcome.MISSES_MORE: gettext_lazy("Misses more parasites"),
    GateOutcome.MORE_FALSE_ALARMS: gettext_lazy("More false alarms"),
    GateOutcome.COUNTS_WORSE: gettext_lazy("Counts cells differently"),
}


def evidence(site: Site, model: Serving, cause: str) -> str:
    """Describe the test that a model passed to be put in use."""
    run = Run.objects.filter(candidate=model.bundle).first() if cause == Cause.RETRAINED else None
    if run:
        return " ".join(comparison(each) for each in run.gate_results if each["site"] == site.pk)
    return adapter_evidence(model.adapter) if model.adapter else ""


def adapter_evidence(adapter: SiteAdapter) -> str:
    """Describe an adapter's cross-validation."""
    counts = adapter.evidence
    # Release 0.3.0 also counted the patients that a retrained bundle had been trained on.
    if "patients" not in counts and adapter.bundle.parent_id:
        return ""
    alone, adapted = counts["alone"], counts["adapted"]
    text = _(
        "It was tried on %(patients)d patients, each time without learning from that patient. "
        "It suggested %(found)d of %(parasites)d confirmed parasites, and %(alarms)d other cells. "
        "Without this learning, the model suggests %(found_alone)d of those parasites, and "
        "%(alarms_alone)d other cells."
    ) % {
        "patients": counts.get("patients") or len(adapter.patients),
        "found": adapted["found"],
        "parasites": adapted["parasites"],
        "alarms": adapted["false_alarms"],
        "found_alone": alone["found"],
        "alarms_alone": alone["false_alarms"],
    }
    return " ".join([text, *_cautions(counts)])


def comparison(gate_result: dict[str, Any]) -> str:
    """Describe what the gate found at one site."""
    old, new = (
        ConfusionCounts.load(gate_result["active"]),
        ConfusionCounts.load(gate_result["candidate"]),
    )
    if not gate_result["patients"]:
        return _("There is no patient yet that it was not trained on.")
    text = _(
        "It was tried on %(patients)d patients that it was not trained on. Of %(parasites)d "
        "confirmed parasites it suggested %(found)d, and the model then in use %(old_found)d. "
        "False alarms: %(new_alarms)d against %(old_alarms)d."
    ) % {
        "patients": gate_result["patients"],
        "parasites": new.sensitivity.total,
        "found": new.found,
        "old_found": old.found,
        "new_alarms": new.false_alarms,
        "old_alarms": old.false_alarms,
    }
    return " ".join([text, *_cautions(gate_result)])


def _cautions(counts: dict[str, Any]) -> Iterator[str]:
    if counts.get("in_batch"):
        text = _("Of those parasites, %(n)d were accepted with their page, and may be wrong.")
        yield text % {"n": counts["in_batch"]}
    if counts.get("is_estimated"):
        yield _("Where a reviewer judged a sample of a slide, the counts are scaled up from it.")


def run_status(run: Run) -> tuple[str, str]:
    """Give the tone and the words for what has become of a run at its own site."""
    if run.state != Run.State.PROMOTED or not run.candidate:
        return RUN_TONES.get(run.state, ""), run.get_state_display()
    if deployments.serving(run.site_id, run.candidate.film).bundle == run.candidate:
        return "success", _("In use")
    if Proposal.objects.filter(site=run.site_id, bundle=run.candidate).exists():
        return "warning", _("Waits for the site’s admin")
    if run.candidate.deployments.filter(site=run.site_id).exists():
        return "", _("No longer in use")
    return "", _("Passed, but the site kept its model")


def next_steps(site: Site, progress: Progress) -> list[str]:
    if study := BlindStudy.running(site.pk):
        text = _(
            "A blind study has run since %(day)s. The model stays as it is until the study ends. "
            "Slides signed in it: %(signed)d."
        )
        day = date_format(study.started_at.astimezone(site.zone), "j M Y")
        return [text % {"day": day, "signed": study.slides.exclude(result=None).count()}]
    status = SiteStatus.objects.filter(site=site, film=progress.film).first()
    steps = [_next_adapter(site, status, progress)]
    if status and trials.new_starter(deployments.live(site.pk, status.film)):
        steps.append(
            _(
                "This release has a new base model. The site moves to it once it does no worse "
                "here than the model in use."
            )
        )
        if gate_result := status.trial.get("starter"):
            steps.append(f"{OUTCOMES[gate_result['outcome']]}. {comparison(gate_result)}")
    if status and (run := trials.waiting_run(status)):
        waits = _(
            "A retrained model is on trial. It is tried again as you sign slides, and is used only "
            "once it is surely better."
        )
        steps.append(f"{waits} {comparison(run.own_gate_result)}" if run.own_gate_result else waits)
    return steps


def _next_adapter(site: Site, status: SiteStatus | None, progress: Progress) -> str:
    policy = SitePolicy.of(site)
    if not policy.takes_part:
        return _("Learning is turned off at this site.")
    if status is None or status.outcome == samples.FitOutcome.TOO_FEW:
        return _too_few(site, status, progress)
    if status.outcome == samples.FitOutcome.NO_BETTER:
        return _(
            "The latest try did no better than the model in use, so nothing changed. "
            "The model tries again as you sign more slides."
        )
    if policy.approve_changes:
        return _("The model goes on learning as you sign slides. An admin approves each change.")
    return _("The model goes on learning as you sign slides, and changes only if it does better.")


def _too_few(site: Site, status: SiteStatus | None, progress: Progress) -> str:
    has, patients = (status.parasites, status.positive_patients) if status else (0, 0)
    needs = {"least": samples.LEAST_PARASITES, "least_patients": samples.LEAST_PATIENTS}
    if has >= samples.LEAST_PARASITES and patients >= samples.LEAST_PATIENTS:
        return (
            _(
                "The model adapts once it can be tried on %(least)d parasites that it sees, from "
                "%(least_patients)d patients that it was not trained on."
            )
            % needs
        )
    text = _(
        "To adapt, the model needs %(least)d confirmed parasites from at least %(least_patients)d "
        "patients. Parasites so far: %(has)d. Patients with parasites: %(patients)d. "
        "Test patients, 15 in 100, are never learnt from and do not count."
    ) % {**needs, "has": has, "patients": patients}
    recent = [
        each.decisions.parasites for each in progress.slides if each.received_at > _pace_start()
    ]
    days = [
        _day_when(site, progress, lacking, lately)
        for lacking, lately in (
            (samples.LEAST_PARASITES - has, sum(recent)),
            (samples.LEAST_PATIENTS - patients, sum(map(bool, recent))),
        )
    ]
    day = max(filter(None, days), default=None)
    return f"{text} {_about(day)}" if day else text


def next_run(site: Site, progress: Progress) -> str:
    policy = SitePolicy.of(site)
    if why := runs.obstacle(site):
        return _("Full retraining is not available. %(why)s") % {"why": why}
    if runs.in_progress().filter(site=site, parent__film=progress.film).exists():
        return _("A full retraining is in progress.")
    if deployments.live(site.pk, progress.film).is_pinned:
        return _("This site is kept on its base model, so a full retraining will not replace it.")
    slot = runs.latest_slot(policy.schedule, timezone.now().astimezone(site.zone))
    if slot is None:
        return _("A full retraining happens only when an admin asks for one.")
    if needed := runs.trial_needs(site, progress.film):
        return ngettext(
            "The next full retraining waits for this trial, for up to %(n)d more patient with "
            "parasites.",
            "The next full retraining waits for this trial, for up to %(n)d more patients with "
            "parasites.",
            needed,
        ) % {"n": needed}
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
        "A full retraining follows %(needed)d new signed photos. There are %(has)d so far, not "
        "counting those of test patients."
    ) % {
        "needed": policy.fields_needed,
        "has": has,
    }
    recent = labels.signed_fields(labels.NOT_TEST).filter(
        site=site, film=progress.film, created_at__gt=_pace_start()
    )
    day = _day_when(site, progress, policy.fields_needed - has, recent[:1000].count())
    return f"{text} {_about(day)}" if day else text


def _pace_start() -> datetime:
    return timezone.now() - timedelta(days=PACE_DAYS)


def _day_when(site: Site, progress: Progress, lacking: int, lately: int) -> date | None:
    """Estimate when `lacking` more will have come, if `lately` came in the last PACE_DAYS."""
    if lacking <= 0 or not lately or not progress.slides:
        return None
    now = timezone.now()
    days = min(max((now - progress.slides[-1].received_at).days, 1), PACE_DAYS)
    return (now + timedelta(days=math.ceil(days * lacking / lately))).astimezone(site.zone).date()


def _about(day: date) -> str:
    return _("At your present pace, that is about %(day)s.") % {"day": date_format(day, "j M Y")}
