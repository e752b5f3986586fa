"""The lab head's page, and the page of technical detail behind it."""

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from continual import adapters, changes, drift, field_checks, lineage, runs, sensitivity, wording
from continual.models import Proposal, Run, SiteStatus
from continual.progress import COMPARED_SLIDES, Progress
from continual.views import validation
from continual.views.guard import back_to, film_context, film_of, is_admin, learning_view
from diagnosis.analysis import bundles, deployments
from diagnosis.films import FILMS
from diagnosis.models import BlindStudy, BundleVersion, SlideCall
from diagnosis.responses import refusal_as_message
from labsite.access import SiteRequest
from labsite.models import Role, Site

CHANGES_SHOWN = 20


@learning_view(Role.REVIEWER, in_demo=True)
@require_safe
def page(request: SiteRequest, site: Site) -> HttpResponse:
    film, calls = film_of(request), SlideCall.objects.filter(site=site)
    if (
        "film" not in request.GET
        and (newest := calls.last())
        and not calls.filter(film=film).exists()
    ):
        return redirect(f"{request.path}?film={newest.film}")  # A lab that scans only thick films.
    progress, live = Progress(site, film), deployments.live(site.pk, film)
    proposal = Proposal.objects.filter(site=site, film=film).first()
    checked, next_steps = sensitivity.current(site, film), wording.next_steps(site, progress)
    if not (site.is_demo or BlindStudy.running(site.pk)):
        next_steps.append(wording.next_run(site, progress))
    plain, learnt = progress.compared()
    context = {
        **film_context(request, site),
        **validation.context(request, site),
        "film_title": _(FILMS[film].title),
        "is_admin": is_admin(request),
        "drift": drift.warnings(site) if is_admin(request) else [],
        "proposal": proposal,
        "proposal_evidence": proposal and wording.evidence(site, proposal.serving, proposal.cause),
        "checked": checked,
        "is_measured": checked.parasites >= sensitivity.LEAST_PARASITES,
        "least_checked": sensitivity.LEAST_PARASITES,
        "assumed": deployments.sensitivity(site.pk, live.bundle),
        "waiting": field_checks.waiting(site).count(),
        "live": live,
        "evidence": wording.evidence(site, live.serving, live.cause),
        "plain": plain,
        "learnt": learnt,
        "compared_slides": COMPARED_SLIDES,
        "next_steps": next_steps,
    }
    return render(request, "continual/overview.html", context)


@learning_view()
@require_safe
def details(request: SiteRequest, site: Site) -> HttpResponse:
    film = film_of(request)
    live, line = deployments.live(site.pk, film), changes.pinnable(film)
    history = deployments.history(site.pk, film).select_related("actor")[:CHANGES_SHOWN]
    restorable = changes.Restorable(site, film)
    context = {
        **film_context(request, site),
        "serving": live.serving,
        "wanted": adapters.wanted_bundle(live),
        "status": SiteStatus.objects.filter(site=site, film=film).first(),
        "history": [
            (each, restorable.allows(each) and each.serving != live.serving) for each in history
        ],
        "obstacle": runs.obstacle(site),
        "is_running": runs.in_progress().filter(site=site).exists(),
        "page": Paginator(
            Run.objects.filter(site=site, parent__film=film).select_related("site", "candidate"), 10
        ).get_page(request.GET.get("page")),
        "newest": lineage.newest(film),
        "is_pinned": live.is_pinned,
        "line": dict.fromkeys([*line, live.bundle]),
        "configured": bundles.configured(film) if settings.SMEARLAB_BUNDLE else None,
        "set_aside": not set(lineage.promoted(film)) <= restorable.learnt,
    }
    return render(request, "continual/details.html", context)


@learning_view(in_demo=True)
@require_POST
def answer(request: SiteRequest, site: Site) -> HttpResponse:
    approve = "approve" in request.POST
    with refusal_as_message(request):
        changes.answer(site, _number(request.POST, "proposal"), request.user, approve=approve)
        done = (
            _("The next photo gets the new model.") if approve else _("The model stays as it is.")
        )
        messages.success(request, done)
    return back_to("learning", request, site)


@learning_view(in_demo=True)
@require_http_methods(["GET", "HEAD", "POST"])
def roll_back(request: SiteRequest, site: Site) -> HttpResponse:
    """Ask, and then go back one step, or to `to`: an earlier change's id, or "original"."""
    film, given = film_of(request), request.POST or request.GET
    live, passed_over = deployments.live(site.pk, film), 0
    if "to" not in given:
        to, passed_over = changes.previous(site, film)
    elif given["to"] == "original":
        to = None
    else:
        to = get_object_or_404(deployments.history(site.pk, film), pk=_number(given, "to"))
    if request.method != "POST":
        model = to.serving if to else changes.original(site, film)
        context = {"live": live, "to": to, "model": model, "passed_over": passed_over}
        return render(request, "continual/go_back.html", film_context(request, site) | context)
    with refusal_as_message(request):
        changes.roll_back(site, film, request.user, _number(given, "seen"), to)
        messages.success(
            request,
            _("The earlier model is in use again. From now on, an admin approves each change."),
        )
    return back_to("learning", request, site)


@learning_view()
@require_POST
def pin(request: SiteRequest, site: Site) -> HttpResponse:
    name = request.POST.get("bundle", "")
    bundle = get_object_or_404(BundleVersion, name=name if name.isprintable() else "")
    with refusal_as_message(request):
        changes.pin(site, bundle, request.user)
        messages.success(request, _("This site now uses %(bundle)s.") % {"bundle": bundle.name})
    return back_to("learning-details", request, site)


@learning_view()
@require_POST
def unpin(request: SiteRequest, site: Site) -> HttpResponse:
    changes.unpin(site, film_of(request), request.user)
    messages.success(request, _("This site will move to a retrained model that does better."))
    return back_to("learning-details", request, site)


def _number(form: QueryDict, name: str) -> int:
    """Read an id from the form. Anything else gives 0, which no row has."""
    text = form.get(name, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0
