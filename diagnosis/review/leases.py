"""Leases, which give a slide to one person at a time. A lease that is not renewed runs out."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict
from diagnosis.models import Slide
from diagnosis.models.slides import LONGEST_LEASE
from labsite.models import Site, User

# Servers' clocks differ a little, so a lease is shorter than the longest that holds.
LIFE = LONGEST_LEASE - timedelta(minutes=1)


def free_for(user: User) -> Q:
    now = timezone.now()
    return (
        Q(lease_expires_at=None)
        | Q(lease_expires_at__lte=now)
        | Q(lease_expires_at__gt=now + LONGEST_LEASE)
        | Q(lease_holder=user)
    )


def take(slide: Slide, user: User) -> None:
    """Take or renew the lease, or raise Conflict naming who has it."""
    until = timezone.now() + LIFE
    row = Slide.objects.filter(pk=slide.pk)
    if not row.filter(free_for(user)).update(lease_holder=user, lease_expires_at=until):
        holder = row.get().lease_holder
        raise Conflict("leased", _("%(name)s is working on this slide.") % {"name": holder})
    slide.lease_holder, slide.lease_expires_at = user, until


def release(slide: Slide, user: User) -> None:
    release_all(Slide.objects.filter(pk=slide.pk), user)


def release_all(slides: QuerySet[Slide], user: User) -> None:
    slides.filter(lease_holder=user).update(lease_holder=None, lease_expires_at=None)


def release_at_site(user: User, site: Site, **kwargs: object) -> None:
    """Free the slides of a person who can no longer review at a site."""
    release_all(Slide.objects.filter(site=site).in_queue(), user)
