"""A site admin's pages for the people and devices of the site."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from labsite import access
from labsite.access import SiteRequest, site_view
from labsite.accounts import links, people, tokens
from labsite.accounts.forms import MembershipForm, PersonForm
from labsite.models import Membership, Role, Site, User


def people_view(view: Callable[..., HttpResponse]) -> access.View:
    """Guard a view that manages people. Demo sites are refused, as anyone can be their admin."""

    @site_view(Role.ADMIN, or_network_admin=True)
    @wraps(view)
    def guarded(request: SiteRequest, site: Site, **kwargs: Any) -> HttpResponse:
        if site.is_demo:
            raise PermissionDenied(_("People cannot be managed on a demo site."))
        return view(request, site, **kwargs)

    return guarded


@site_view(Role.ADMIN, or_network_admin=True)
def overview(request: SiteRequest, site: Site) -> HttpResponse:
    context = {
        "site": site,
        "memberships": site.memberships.select_related("user").order_by("user__username"),
        "former": people.former_members(site),
        "tokens": site.tokens.filter(revoked_at=None).select_related("user"),
    }
    return render(request, "labsite/site_people.html", context)


@people_view
def add(request: SiteRequest, site: Site) -> HttpResponse:
    form = PersonForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            user = people.add(site, actor=request.user, **form.cleaned_data).user
        except ValidationError as error:
            form.add_error("username", ValidationError(error.messages))
        else:
            if not user.has_usable_password():
                return _issue_password_link(request, site, user)
            messages.success(request, _("%(name)s now works at this site.") % {"name": user})
            return redirect("site-people", site.code)
    return render(request, "labsite/site_add_person.html", {"site": site, "form": form})


@people_view
def person(request: SiteRequest, site: Site, user_id: int) -> HttpResponse:
    membership = _membership(site, user_id)
    data = request.POST if request.method == "POST" else None
    form = MembershipForm(
        data, initial={"role": membership.role, "takes_referrals": membership.takes_referrals}
    )
    if form.is_valid():
        try:
            people.change_role(membership, form.cleaned_data["role"], actor=request.user)
        except ValidationError as error:
            form.add_error("role", error)
        else:
            takes = form.cleaned_data["takes_referrals"]
            people.set_takes_referrals(membership, takes, actor=request.user)
            messages.success(request, _("The role is saved."))
            stepped_down = membership.user == request.user
            return redirect("home") if stepped_down else redirect("site-people", site.code)
    context = {
        "site": site,
        "person": membership.user,
        "form": form,
        "may_reset": people.may_take_over(request.user, membership.user),
    }
    return render(request, "labsite/site_person.html", context)


@people_view
@require_POST
def remove(request: SiteRequest, site: Site, user_id: int) -> HttpResponse:
    membership = _membership(site, user_id)
    try:
        people.remove(membership, actor=request.user)
    except ValidationError as error:
        messages.error(request, error.messages[0])
    else:
        messages.success(request, _("%(name)s is removed.") % {"name": membership.user})
    return redirect("site-people", site.code)


@people_view
@require_POST
def bring_back(request: SiteRequest, site: Site, user_id: int) -> HttpResponse:
    for user, role in people.former_members(site).items():
        if user.pk == user_id:
            people.bring_back(site, user, role, actor=request.user)
            return _issue_password_link(request, site, user)
    raise Http404


@people_view
def password_link(request: SiteRequest, site: Site, user_id: int) -> HttpResponse:
    """POST issues a link. GET shows it to the admin who issued it, for as long as it works."""
    user = _membership(site, user_id).user
    if request.method == "POST":
        return _issue_password_link(request, site, user)
    path = request.session.get(_session_key(user))
    if not (path and links.still_works(path)):
        messages.info(request, _("That link was used or replaced. You can issue a new one."))
        return redirect("site-person", site.code, user.pk)
    context = {
        "site": site,
        "person": user,
        "link": request.build_absolute_uri(path),
        "days": links.LIFETIME.days,
    }
    return render(request, "labsite/password_link.html", context)


@people_view
@require_POST
def revoke_token(request: SiteRequest, site: Site, token_id: int) -> HttpResponse:
    tokens.revoke(get_object_or_404(site.tokens, pk=token_id), actor=request.user)
    messages.success(request, _("The token is revoked."))
    return redirect("site-people", site.code)


def _membership(site: Site, user_id: int) -> Membership:
    return get_object_or_404(site.memberships, user_id=user_id)


def _issue_password_link(request: SiteRequest, site: Site, user: User) -> HttpResponse:
    path = links.issue_for_password(user, site=site, actor=request.user)
    request.session[_session_key(user)] = path
    return redirect("site-password-link", site.code, user.pk)


def _session_key(user: User) -> str:
    return f"password-link-{user.pk}"
