"""Noticing a wrong clock, which is ordinary on a computer with no internet and a dead battery.

The database keeps the latest time that was believed. A clock that shows an earlier time, or a much
later one, is doubted until it is set right or a person confirms it.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from labsite import audit
from labsite.models import AuditEntry, ClockMark, Site, User

# Machines differ a little, and a time server corrects a clock by small steps.
SLACK = timedelta(minutes=5)
# Longer than a lab's computer is off for a weekend or a public holiday.
LONG_JUMP = timedelta(days=7)
# The mark is written at most this often.
PRECISION = timedelta(minutes=1)


class WrongClock(Exception):
    """Its text says what is wrong and what to do, in the active language and time zone."""


@dataclass(frozen=True)
class Doubt:
    now: datetime
    trusted_at: datetime

    @property
    def is_behind(self) -> bool:
        return self.now < self.trusted_at

    @property
    def message(self) -> str:
        if self.is_behind:
            text = _(
                "The server’s clock says %(now)s, but it had already reached %(then)s. "
                "No result can be signed until the clock is corrected or confirmed."
            )
        else:
            text = _(
                "The server’s clock says %(now)s, but Smearlab last ran on %(then)s. "
                "No result can be signed until the clock is corrected or confirmed."
            )
        return text % {"now": _local(self.now), "then": _local(self.trusted_at)}


def doubt() -> Doubt | None:
    """Why the clock is not believed now, if it is not."""
    now = timezone.now()
    trusted_at = _trusted_at(now)
    return None if -SLACK <= now - trusted_at <= LONG_JUMP else Doubt(now, trusted_at)


def check() -> None:
    """Raise WrongClock if the clock is in doubt. Call before dating what can never be changed."""
    if found := doubt():
        raise WrongClock(found.message)
    # After the commit, so that two signers never wait for each other on the mark's row.
    transaction.on_commit(advance, robust=True)


def advance() -> None:
    """Move the mark up to now, unless the clock is in doubt. The worker calls this regularly."""
    now = timezone.now()
    # Django calls this only if it makes the row.
    first = {"trusted_at": lambda: _trusted_at(now)}
    mark, _created = ClockMark.objects.get_or_create(pk=1, defaults=first)
    if now - mark.trusted_at > PRECISION and not doubt():
        ClockMark.objects.filter(pk=1, trusted_at=mark.trusted_at).update(trusted_at=now)


@transaction.atomic
def confirm(*, actor: User | None) -> None:
    """Believe the clock as it is now. Records that were dated by a wrong clock keep their dates."""
    now = timezone.now()
    before = {"time": _trusted_at(now)}
    mark, _created = ClockMark.objects.update_or_create(pk=1, defaults={"trusted_at": now})
    for site in Site.objects.all():
        audit.record(
            "clock.confirmed", mark, site=site, actor=actor, before=before, after={"time": now}
        )


def _trusted_at(now: datetime) -> datetime:
    mark = ClockMark.objects.values_list("trusted_at", flat=True).first()
    newest = AuditEntry.objects.values_list("at", flat=True).first()
    if mark is None:
        return max(now, newest or now)
    # The newest record covers a time with no worker, unless it was itself made after a long jump.
    return newest if newest and mark < newest <= mark + LONG_JUMP else mark


def _local(moment: datetime) -> str:
    return date_format(timezone.localtime(moment), "j F Y, H:i")
