"""Rules that hold for every request."""

import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse

from labsite import disk_space

Handler = Callable[[HttpRequest], HttpResponse]

ACTIVITY_PRECISION_SECONDS = 30


def extend_active_sign_in(get_response: Handler) -> Handler:
    """Push back the idle sign-out when a person opens a page or changes something.

    A page that refreshes itself is not a person, so other GETs do not count.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        by_hand = request.method != "GET" or "text/html" in request.headers.get("Accept", "")
        if by_hand and request.user.is_authenticated:
            now = int(time.time())
            is_due = abs(now - request.session.get("active_at", 0)) >= ACTIVITY_PRECISION_SECONDS
            if is_due and disk_space.state() != "full":  # Results can still be read then.
                request.session["active_at"] = now  # Saving the session renews its expiry.
        return get_response(request)

    return middleware


def keep_pages_out_of_caches(get_response: Handler) -> Handler:
    """Forbid caching, so that Back on a shared computer shows no patient after signing out."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Cache-Control", "private, no-store")
        return response

    return middleware


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if "HX-Request" not in request.headers:
            return super().handle_no_permission(request, view_func)
        # Leave the page, where a redirect would swap the sign-in form into a corner of it.
        page = urlsplit(request.headers.get("HX-Current-URL", "/")).path
        return HttpResponse(status=401, headers={"HX-Redirect": redirect_to_login(page).url})
