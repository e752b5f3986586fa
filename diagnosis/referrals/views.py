"""The sender's pages and the recipient's. Each works under the address of their own site."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis.models import Slide
from diagnosis.referrals import evidence, operations
from diagnosis.referrals.forms import OpinionForm, ReferralForm
from diagnosis.referrals.models import Referral
from diagnosis.responses import refusal_as_message, refusal_on_form
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site

ENDED_SHOWN = 30


@site_view(Role.REVIEWER)
@require_safe
def overview(request: SiteRequest, site: Site) -> HttpResponse:
    sent = Referral.objects.visible_to(request.user).filter(site=site).for_showing()
    is_open = Q(ended_at=None) | Referral.UNREAD
    received = Referral.objects.shared_with(request.user).filter(recipient_site=site)
    context = {
        "site": site,
        "received": received.for_showing().order_by("id"),
        "sent": [*sent.filter(is_open), *sent.exclude(is_open)[:ENDED_SHOWN]],
    }
    return render(request, "referrals/overview.html", context)


@site_view(Role.REVIEWER)
def refer(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = get_object_or_404(Slide.objects.visible_to(request.user), site=site, pk=pk)
    form = ReferralForm(site, request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusal_on_form(form):
            sent = operations.refer(slide, request.user, **form.cleaned_data)
            messages.success(
                request, _("The slide is referred to %(name)s.") % {"name": sent.recipient}
            )
            return redirect("slide", site.code, slide.pk)
    return render(request, "referrals/refer.html", {"site": site, "slide": slide, "form": form})


@site_view(Role.REVIEWER)
@require_POST
def withdraw(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    referral = _sent(request, site, pk)
    with refusal_as_message(request):
        operations.withdraw(referral, request.user)
    return redirect("slide", site.code, referral.slide_id)


@site_view(Role.REVIEWER)
@require_POST
def mark_read(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    referral = _sent(request, site, pk)
    operations.mark_read(referral, request.user)
    return redirect("slide", site.code, referral.slide_id)


@site_view(Role.REVIEWER)
def opinion(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    referral = _received(request, site, pk)
    form = OpinionForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusal_on_form(form):
            operations.answer(referral, request.user, **form.cleaned_data)
            messages.success(
                request, _("Your opinion is sent to %(site)s.") % {"site": referral.site}
            )
            return redirect("referrals", site.code)
    operations.record_opening(referral, request.user)
    context = {"site": site, "referral": referral, "form": form, "shown": evidence.gather(referral)}
    return render(request, "referrals/opinion.html", context)


@site_view(Role.REVIEWER)
@require_safe
def photo(
    request: SiteRequest, site: Site, pk: int, field_id: int, small: bool
) -> HttpResponseBase:
    return evidence.photo(request, _received(request, site, pk), field_id, small=small)


@site_view(Role.REVIEWER)
@require_safe
def cell(request: SiteRequest, site: Site, pk: int, field_id: int, key: str) -> HttpResponse:
    return evidence.cell(_received(request, site, pk), field_id, key)


def _sent(request: SiteRequest, site: Site, pk: int) -> Referral:
    return get_object_or_404(Referral.objects.visible_to(request.user), site=site, pk=pk)


def _received(request: SiteRequest, site: Site, pk: int) -> Referral:
    received = Referral.objects.shared_with(request.user).for_showing()
    return get_object_or_404(received, recipient_site=site, pk=pk)
