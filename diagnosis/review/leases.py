"""A slide is with one person at a time. A lease that is not renewed runs out."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict
from diagnosis.models import Slide
from labsite.models import User

LIFE = timedelta(minutes=5)


def free_for(user: User) -> Q:
    return Q(lease_expires_at=None) | Q(lease_expires_at__lte=timezone.now()) | Q(lease_holder=user)


def take(slide: Slide, user: User) -> None:
    """Take or renew the lease, or raise Conflict naming who has it."""
    until = timezone.now() + LIFE
    row = Slide.objects.filter(pk=slide.pk)
    if not row.filter(free_for(user)).update(lease_holder=user, lease_expires_at=until):
        holder = row.get().lease_holder
        raise Conflict("leased", _("%(name)s is working on this slide.") % {"name": holder})
    slide.lease_holder, slide.lease_expires_at = user, until


def release(slide: Slide, user: User) -> None:
    Slide.objects.filter(pk=slide.pk, lease_holder=user).update(
        lease_holder=None, lease_expires_at=None
    )
