"""A site's way to its next run, its runs so far, and the bundle that it uses."""

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from continual import buffer, checked_fields, drift, field_checks, promotion, runs
from continual.models import NetworkPolicy, Run, SitePolicy
from continual.views.guard import is_admin, learning_view
from diagnosis.analysis import bundles
from diagnosis.models import BundlePin, BundleVersion, Field, Patient
from diagnosis.responses import refusal_as_message
from labsite.access import SiteRequest
from labsite.models import Role, Site


@learning_view(Role.REVIEWER)
@require_safe
def page(request: SiteRequest, site: Site) -> HttpResponse:
    active, newest = bundles.active(site.pk), bundles.newest()
    line = list(promotion.pinnable())
    validation = [field.pk for field in checked_fields.held_out(site, Patient.Split.VALIDATION)]
    left_out = BundleVersion.objects.exclude(promoted_at=None).exclude(pk__in=[b.pk for b in line])
    context = {
        "site": site,
        "is_admin": is_admin(request),
        "policy": SitePolicy.of(site),
        "new_fields": runs.new_fields(site).count(),
        "waiting": field_checks.waiting(site).count(),
        "parasites": buffer.parasites(Field.objects.filter(pk__in=validation)).count(),
        "least_parasites": NetworkPolicy.get().least_parasites,
        "obstacle": runs.obstacle(site),
        "drift": drift.warnings(site) if is_admin(request) else [],
        "page": Paginator(Run.objects.filter(site=site), 10).get_page(request.GET.get("page")),
        "active": active,
        "newest": newest,
        "previous": active.parent if active.parent in line else None,
        "is_pinned": BundlePin.objects.filter(site=site).exists(),
        "line": line,
        "configured": bundles.configured() if settings.SMEARLAB_BUNDLE else None,
        "set_aside": left_out.exists(),
    }
    return render(request, "continual/overview.html", context)


@learning_view()
@require_POST
def pin(request: SiteRequest, site: Site) -> HttpResponse:
    name = request.POST.get("bundle", "")
    bundle = get_object_or_404(BundleVersion, name=name if name.isprintable() else "")
    with refusal_as_message(request):
        promotion.pin(site, bundle, request.user)
        messages.success(request, _("This site now uses %(bundle)s.") % {"bundle": bundle.name})
    return redirect("learning", site.code)


@learning_view()
@require_POST
def unpin(request: SiteRequest, site: Site) -> HttpResponse:
    promotion.unpin(site, request.user)
    messages.success(request, _("This site now follows the newest bundle."))
    return redirect("learning", site.code)
