"""The lab head's page, and the page of technical detail behind it."""

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from continual import audits, changes, drift, field_checks, promotion, runs, wording
from continual.models import Proposal, Run, SiteStatus
from continual.progress import Progress
from continual.views import plots
from continual.views.guard import back_to, film_context, film_of, is_admin, learning_view
from diagnosis.analysis import bundles, deployments
from diagnosis.models import BundleVersion
from diagnosis.responses import refusal_as_message
from labsite.access import SiteRequest
from labsite.models import Role, Site

CHANGES_SHOWN = 20


@learning_view(Role.REVIEWER, in_demo=True)
@require_safe
def page(request: SiteRequest, site: Site) -> HttpResponse:
    film = film_of(request)
    progress, serving = Progress(site, film), deployments.serving(site.pk, film)
    proposal = Proposal.objects.filter(site=site, film=film).select_related("adapter").first()
    audited, next_steps = audits.current(site, film), [wording.next_adapter(site, progress)]
    if not site.is_demo:
        next_steps.append(wording.next_run(site, progress))
    context = {
        **film_context(request, site),
        "is_admin": is_admin(request),
        "headline": wording.headline(progress),
        "plots": plots.of(progress.points()),
        "next_steps": next_steps,
        "proposal": proposal,
        "proposal_evidence": _evidence(proposal) if proposal else "",
        "change": changes.history(site, film).first(),
        "has_learnt": serving.adapter or serving.bundle.parent_id,
        "evidence": wording.evidence(serving.adapter) if serving.adapter else "",
        "audited": audited,
        "is_measured": audited.parasites >= audits.LEAST_PARASITES,
        "least_audited": audits.LEAST_PARASITES,
        "assumed": deployments.sensitivity(site.pk, serving.bundle),
        "waiting": field_checks.waiting(site).count(),
        "drift": drift.warnings(site) if is_admin(request) else [],
    }
    return render(request, "continual/overview.html", context)


@learning_view()
@require_safe
def details(request: SiteRequest, site: Site) -> HttpResponse:
    film = film_of(request)
    serving, newest = deployments.serving(site.pk, film), bundles.newest(film)
    line, history = promotion.pinnable(film), list(changes.history(site, film)[:CHANGES_SHOWN])
    measured = Progress(site, film).after_each([change.created_at for change in history])
    restorable = changes.Restorable(site, film)
    left_out = (
        BundleVersion.objects.filter(film=film)
        .exclude(promoted_at=None)
        .exclude(pk__in=[b.pk for b in line])
    )
    context = {
        **film_context(request, site),
        "serving": serving,
        "wanted": deployments.wanted_bundle(site.pk, film),
        "status": SiteStatus.objects.filter(site=site, film=film).first(),
        "history": [
            (
                change,
                measured[change.created_at],
                restorable.allows(change) and (change.bundle, change.adapter) != serving,
            )
            for change in history
        ],
        "change": history[0] if history else None,
        "obstacle": runs.obstacle(site),
        "page": Paginator(
            Run.objects.filter(site=site, parent__film=film).select_related("site"), 10
        ).get_page(request.GET.get("page")),
        "newest": newest,
        "is_pinned": deployments.pinned_bundle(site.pk, film),
        "line": dict.fromkeys([*line, serving.bundle]),
        "configured": bundles.configured(film) if settings.SMEARLAB_BUNDLE else None,
        "set_aside": left_out.exists(),
    }
    return render(request, "continual/details.html", context)


@learning_view(in_demo=True)
@require_POST
def answer(request: SiteRequest, site: Site) -> HttpResponse:
    approve = "approve" in request.POST
    with refusal_as_message(request):
        changes.answer(site, _number(request, "proposal"), request.user, approve=approve)
        done = (
            _("The next photo gets the new model.") if approve else _("The model stays as it is.")
        )
        messages.success(request, done)
    return back_to("learning", request, site)


@learning_view(in_demo=True)
@require_POST
def roll_back(request: SiteRequest, site: Site) -> HttpResponse:
    """Go back one step, or to the form's `to`: an earlier change's id, or "original"."""
    film = film_of(request)
    if "to" not in request.POST:
        to = changes.previous(site, film)
    elif request.POST["to"] == "original":
        to = None
    elif (to := changes.history(site, film).filter(pk=_number(request, "to")).first()) is None:
        raise Http404
    with refusal_as_message(request):
        changes.roll_back(site, film, request.user, _number(request, "seen"), to)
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
        promotion.pin(site, bundle, request.user)
        messages.success(request, _("This site now uses %(bundle)s.") % {"bundle": bundle.name})
    return back_to("learning-details", request, site)


@learning_view()
@require_POST
def unpin(request: SiteRequest, site: Site) -> HttpResponse:
    promotion.unpin(site, film_of(request), request.user)
    messages.success(request, _("This site will move to a retrained model that does better."))
    return back_to("learning-details", request, site)


def _evidence(proposal: Proposal) -> str:
    run = Run.objects.filter(candidate=proposal.bundle_id).first()
    if run and proposal.cause == changes.Cause.RETRAINED:
        findings = (each for each in run.findings if each["site"] == proposal.site_id)
        return " ".join(map(wording.comparison, findings))
    return wording.evidence(proposal.adapter) if proposal.adapter else ""


def _number(request: SiteRequest, name: str) -> int:
    """Read an id from the form. Anything else gives 0, which no row has."""
    text = request.POST.get(name, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0
