from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from diagnosis import demo
from labsite.access import SignedInRequest, sites_for
from labsite.frame import front_page


def page(request: SignedInRequest) -> HttpResponse:
    site = sites_for(request.user).first()
    return redirect(front_page(site)) if site else render(request, "diagnosis/no_site.html")


@require_POST
def load_demo(request: SignedInRequest) -> HttpResponse:
    site = demo.load(request.user)
    messages.success(request, _("Three drawn slides were uploaded, and are being analysed."))
    return redirect("queue", site.code)
