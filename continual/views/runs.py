"""One run: its progress, its record and what the gate found."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from continual import promotion, report, runs, wording
from continual.method.confusion import ConfusionCounts
from continual.method.gate import GateOutcome, GateStatus
from continual.models import STRATEGY_NAMES, Run
from continual.views.guard import back_to, film_of, learning_view
from diagnosis.responses import refusal_as_message
from labsite.access import SiteRequest
from labsite.models import Site

TONES = {GateStatus.PASS: "success", GateStatus.WAIT: "warning", GateStatus.FAIL: "danger"}


@learning_view()
@require_POST
def start(request: SiteRequest, site: Site) -> HttpResponse:
    with refusal_as_message(request):
        return redirect("run", site.code, runs.start(site, request.user, film_of(request)).pk)
    return back_to("learning-details", request, site)


@learning_view()
@require_safe
def page(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, site=site, pk=pk)
    judged = Site.objects.in_bulk([each["site"] for each in run.gate_results])
    names = report.site_names([judged[each["site"]] for each in run.gate_results], request.user)
    gate_results = [
        {
            "name": name,
            "patients": each["patients"],
            "against": each.get("against"),
            "active": ConfusionCounts.load(each["active"]),
            "candidate": ConfusionCounts.load(each["candidate"]),
            "text": wording.OUTCOMES[each["outcome"]],
            "tone": TONES[GateOutcome(each["outcome"]).status],
        }
        for name, each in zip(names, run.gate_results, strict=True)
    ]
    context = {
        "site": site,
        "run": run,
        "strategy": STRATEGY_NAMES[run.plan["strategy"]],
        "gate_results": gate_results,
        "obstacle": promotion.obstacle(run),
        "outcome": wording.OUTCOMES[run.outcome],
        "comparison": wording.comparison(run.own_gate_result) if run.own_gate_result else "",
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
        run = get_object_or_404(Run, site=site, pk=pk)
        if "decline" in request.POST:
            promotion.decline(run, request.user)
        else:
            promotion.override(run, request.user)
            messages.success(request, wording.run_status(run)[1])
    return redirect("run", site.code, pk)
