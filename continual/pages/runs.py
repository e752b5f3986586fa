"""One run: its progress, its record and what the gate found."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from continual import promotion, report, runs
from continual.method.gate import Finding, Verdict
from continual.method.tallies import Tally
from continual.models import STRATEGY_NAMES, Run
from continual.pages.guard import learning_view
from diagnosis.pages.replies import refusal_as_message
from labsite.access import SiteRequest
from labsite.models import Site

FINDINGS = {
    Finding.HELPED: _("Better"),
    Finding.UNHARMED: _("Not harmed"),
    Finding.UNAFFECTED: _("Pinned, so not affected"),
    Finding.TOO_FEW: _("Too few cells to tell"),
    Finding.MAY_BE_CHANCE: _("Better, but it may be chance"),
    Finding.NO_BETTER: _("No better"),
    Finding.UNFIT: _("Too many mistakes to use"),
    Finding.MISSES_MORE: _("Misses more parasites"),
    Finding.MORE_FALSE_ALARMS: _("More false alarms"),
    Finding.COUNTS_WORSE: _("Counts red cells worse"),
}
TONES = {Verdict.PASS: "success", Verdict.WAIT: "warning", Verdict.FAIL: "danger"}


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
            "tone": TONES[Finding(each["finding"]).verdict],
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
