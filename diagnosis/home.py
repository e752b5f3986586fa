"""Where signing in leads: the front page of a person's first site, or a demo."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from diagnosis import demo
from diagnosis.responses import refusal_as_message
from labsite.access import SignedInRequest
from labsite.frame import front_pages


def page(request: SignedInRequest) -> HttpResponse:
    pages = front_pages(request.user)
    return redirect(pages[0]["url"]) if pages else render(request, "diagnosis/no_site.html")


@require_POST
def load_demo(request: SignedInRequest) -> HttpResponse:
    with refusal_as_message(request):
        site = demo.load(request.user)
        messages.success(
            request, _("A day of drawn slides was added. Its photos are being analysed.")
        )
        return redirect("today", site.code)
    return redirect("home")
