"""Keeping sign-ins, password links and lockouts to their lifetimes when the clock is changed."""

from datetime import timedelta

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.sessions.models import Session
from django.utils import timezone

from labsite.accounts import links
from labsite.clock import SLACK
from labsite.models import OneTimeLink


def sweep() -> None:
    """Delete what has expired, so that no clock revives it, and cut short what is dated ahead."""
    now = timezone.now()
    for rows, column, lifetime in [
        (Session.objects, "expire_date", timedelta(seconds=settings.SESSION_COOKIE_AGE)),
        (OneTimeLink.objects, "expires_at", links.LIFETIME),
    ]:
        rows.filter(**{f"{column}__lt": now}).delete()
        rows.filter(**{f"{column}__gt": now + lifetime + SLACK}).update(**{column: now + lifetime})
    AccessAttempt.objects.filter(attempt_time__gt=now + SLACK).update(attempt_time=now)
