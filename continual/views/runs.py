"""One run: its progress, its record and what the gate found."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from continual import promotion, report, runs
from continual.method.gate import Decision, SiteOutcome
from continual.method.tallies import Tally
from continual.models import STRATEGY_NAMES, Run
from continual.views.guard import learning_view
from diagnosis.responses import refusal_as_message
from labsite.access import SiteRequest
from labsite.models import Site

FINDINGS = {
    SiteOutcome.HELPED: _("Better"),
    SiteOutcome.UNHARMED: _("Not harmed"),
    SiteOutcome.UNAFFECTED: _("Pinned, so not affected"),
    SiteOutcome.TOO_FEW: _("Too few cells to tell"),
    SiteOutcome.MAY_BE_CHANCE: _("Better, but it may be chance"),
    SiteOutcome.NO_BETTER: _("No better"),
    SiteOutcome.UNFIT: _("Too many mistakes to use"),
    SiteOutcome.MISSES_MORE: _("Misses more parasites"),
    SiteOutcome.MORE_FALSE_ALARMS: _("More false alarms"),
    SiteOutcome.COUNTS_WORSE: _("Counts red cells worse"),
}
TONES = {Decision.PASS: "success", Decision.WAIT: "warning", Decision.FAIL: "danger"}


@learning_view()
@require_POST
def start(request: SiteRequest, site: Site) -> HttpResponse:
    with refusal_as_message(request):
        return redirect("run", site.code, runs.start(site, request.user).pk)
    return redirect("learning", site.code)


@learning_view()
@require_safe
def page(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, site=site, pk=pk)
    judged = Site.objects.in_bulk([each["site"] for each in run.findings])
    names = report.site_names([judged[each["site"]] for each in run.findings], request.user)
    findings = [
        {
            "name": name,
            "patients": each["patients"],
            "active": Tally(*each["active"]),
            "candidate": Tally(*each["candidate"]),
            "text": FINDINGS[each["finding"]],
            "tone": TONES[SiteOutcome(each["finding"]).verdict],
        }
        for name, each in zip(names, run.findings, strict=True)
    ]
    context = {
        "site": site,
        "is_admin": True,
        "run": run,
        "strategy": STRATEGY_NAMES[run.plan["strategy"]],
        "findings": findings,
        "obstacle": promotion.obstacle(run),
    }
    return render(request, "continual/run.html", context)


@learning_view()
@require_safe
def progress(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, site=site, pk=pk)
    if run.state != Run.State.ACTIVE:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return render(request, "continual/progress.html", {"site": site, "run": run})


@learning_view()
@require_POST
def cancel(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    with refusal_as_message(request):
        runs.cancel(get_object_or_404(Run, site=site, pk=pk), request.user)
    return redirect("run", site.code, pk)


@learning_view()
@require_POST
def override(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    with refusal_as_message(request):
        promotion.override(get_object_or_404(Run, site=site, pk=pk), request.user)
        messages.success(request, _("Every site that is not pinned now uses this bundle."))
    return redirect("run", site.code, pk)
