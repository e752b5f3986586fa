"""A person's own name, password and device tokens."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from labsite import access, audit
from labsite.access import SignedInRequest
from labsite.accounts import links, tokens
from labsite.accounts.forms import ChangePasswordForm, NameForm, TokenForm
from labsite.models import Role, User


def account(request: SignedInRequest) -> HttpResponse:
    user = request.user
    form = TokenForm(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        site, name = form.cleaned_data["site"], form.cleaned_data["name"]
        secret = tokens.issue(user, site, name, scope=form.instance.scope, actor=user)
        return render(request, "labsite/new_token.html", {"secret": secret, "name": name})
    context = {
        "form": form,
        "memberships": access.memberships(user, Role.CLINICIAN).select_related("site"),
        "tokens": user.tokens.filter(revoked_at=None).select_related("site"),
    }
    return render(request, "labsite/account.html", context)


def change_name(request: SignedInRequest) -> HttpResponse:
    user = request.user
    # A copy, so that the frame does not show a name that was refused.
    copy = User.objects.get(pk=user.pk)
    form = NameForm(request.POST if request.method == "POST" else None, instance=copy)
    if not form.is_valid():
        context = {"form": form, "title": _("Change your name")}
        return render(request, "labsite/account_form.html", context)
    if form.has_changed():
        with transaction.atomic():
            copy.save(update_fields=["full_name"])
            before, after = {"full_name": user.full_name}, {"full_name": copy.full_name}
            audit.record_at_each_site("person.renamed", copy, before=before, after=after)
    return redirect("account")


def change_password(request: SignedInRequest) -> HttpResponse:
    form = ChangePasswordForm(request.user, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        context = {"form": form, "title": _("Change your password")}
        return render(request, "labsite/account_form.html", context)
    links.set_password(request.user, form.cleaned_data["new_password1"])
    update_session_auth_hash(request, request.user)
    messages.success(
        request,
        _(
            "Your password is changed. You are signed out everywhere else, and your "
            "phones and tokens no longer work."
        ),
    )
    return redirect("account")


@require_POST
def revoke_token(request: SignedInRequest, token_id: int) -> HttpResponse:
    tokens.revoke(get_object_or_404(request.user.tokens, pk=token_id), actor=request.user)
    messages.success(request, _("The token is revoked."))
    return redirect("account")
