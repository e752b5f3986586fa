"""The pages that need no sign-in: first set-up, and choosing a password from a link."""

from collections.abc import Callable
from functools import wraps

from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from labsite import sites
from labsite.accounts import links, people
from labsite.accounts.forms import NetworkAdminForm, SetPasswordForm
from labsite.forms import NewSiteForm
from labsite.models import OneTimeLink, Role, Site, User


def link_view(
    view: Callable[[HttpRequest, OneTimeLink], HttpResponse],
) -> Callable[..., HttpResponse]:
    """Guard a view by a one-time link. A GET leaves it usable, since chat apps fetch previews."""

    @login_not_required
    @wraps(view)
    def guarded(request: HttpRequest, secret: str) -> HttpResponse:
        try:
            return view(request, links.find(secret))
        except links.LinkSpent:
            return render(request, "labsite/link_spent.html", status=404)

    return guarded


@link_view
def setup(request: HttpRequest, link: OneTimeLink) -> HttpResponse:
    if link.user is not None:
        raise links.LinkSpent
    data = request.POST if request.method == "POST" else None
    admin_form = NetworkAdminForm(data)
    site_form = None if Site.objects.filter(is_demo=False).exists() else NewSiteForm(data)
    if not admin_form.is_valid() or (site_form and not site_form.is_valid()):
        context = {"admin_form": admin_form, "site_form": site_form}
        return render(request, "labsite/setup.html", context)
    user = admin_form.save(commit=False)
    user.is_superuser = True
    with transaction.atomic():
        links.spend(link)
        user.save()
        if site_form:
            site = sites.create(site_form.instance, actor=user)
            people.add(site, user.username, Role.ADMIN, actor=user)
    _sign_in(request, user)
    return redirect("home" if site_form else "network")


@link_view
def set_password(request: HttpRequest, link: OneTimeLink) -> HttpResponse:
    if link.user is None:
        raise links.LinkSpent
    form = SetPasswordForm(link.user, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "labsite/set_password.html", {"form": form, "person": link.user})
    with transaction.atomic():
        links.spend(link)
        links.set_password(link.user, form.cleaned_data["new_password1"])
    _sign_in(request, link.user)
    messages.success(request, _("Your password is set."))
    return redirect("home")


def _sign_in(request: HttpRequest, user: User) -> None:
    auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")
